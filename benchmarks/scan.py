"""Time `ragaskit scan`, start-up included, on constructed trees and on any real repositories.

python -m benchmarks.scan [FOLDER_OF_REPOSITORIES]

Times are seconds of CPU, git's included.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.audit import ROOT, process
from tests.scanning.repositories import commit, means_table, rows, save

# Words that a quick look for metrics must not mistake for them.
WORDS = ["relevant", "context", "recall", "answer", "precision", "similarity", "faith", "score"]
WORDS += [f"w{number:04}" for number in range(500)]
FILE_BYTES = 100_000


def unrelated() -> dict[str, str]:
    """About 100 kB of data of each kind that a scan has to look into."""
    rng = np.random.default_rng(0)
    lines = [" ".join(rng.choice(WORDS, 16)) for _ in range(FILE_BYTES // 100)]
    records = [{"id": at, "text": line} for at, line in enumerate(lines)]
    cells = [{"cell_type": "markdown", "source": line} for line in lines]
    return {
        "csv": "id,text\n" + "".join(f"{at},{line}\n" for at, line in enumerate(lines)),
        "json": json.dumps(records),
        "jsonl": "\n".join(map(json.dumps, records)),
        "md": "\n\n".join(lines),
        "txt": "\n".join(lines),
        "ipynb": json.dumps({"cells": cells}),
    }


def timed(folder: Path) -> tuple[float, int]:
    before = os.times()
    *_, peak = process("-m", "ragaskit", "scan", folder)
    after = os.times()
    return round(sum(after[2:4]) - sum(before[2:4]), 1), peak


def results(seed: int, questions: int, words: int) -> pd.DataFrame:
    """A run with five contexts of so many words for each question."""
    texts = np.random.default_rng(seed).choice(WORDS, (5, words))
    contexts = [[f"{at} " + " ".join(text) for text in texts] for at in range(questions)]
    return rows(seed, questions).assign(retrieved_contexts=contexts)


def many_runs(root: Path) -> None:
    """240 small runs, all made again since the README, so that history is searched."""
    for first_seed in (0, 240):
        runs = {f"system{at}": results(first_seed + at, 50, 30) for at in range(240)}
        for at, (name, run) in enumerate(runs.items()):
            save(root, f"results/{at // 30}/{name}.csv", run)
        if not first_seed:
            (root / "README.md").write_text(means_table(**dict(list(runs.items())[::6])))
        commit(root)


def large_json(root: Path) -> None:
    """24 runs of 12 MB each."""
    root.mkdir()
    runs = {f"system{at}": results(at, 1000, 400) for at in range(24)}
    for name, run in runs.items():
        run.to_json(root / f"{name}.json", orient="records", indent=2)
    (root / "README.md").write_text(means_table(**runs))


def growth(root: Path) -> None:
    shutil.copytree(ROOT / "data" / "repository", root)
    kinds, written, size = list(unrelated().items()), 0, 0
    for files in (0, 2500, 5000, 10_000):
        for at in range(written, files):
            ending, text = kinds[at % len(kinds)]
            path = root / "corpus" / str(at // 100) / f"{at}.{ending}"
            path.parent.mkdir(parents=True, exist_ok=True)
            size += path.write_text(text, encoding="utf-8")
        written = files
        seconds, peak = timed(root)
        print(json.dumps({"files": files, "mb": size // 10**6, "s": seconds, "peak_mb": peak}))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        for repository in sorted(filter(Path.is_dir, Path(sys.argv[1]).iterdir())):
            print(json.dumps({"repository": repository.name, "s": timed(repository)[0]}))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            growth(Path(scratch) / "tree")
            for make in (many_runs, large_json):
                folder = Path(scratch) / make.__name__
                make(folder)
                print(json.dumps({"repository": folder.name, "s": timed(folder)[0]}))
