"""Time `ragaskit scan`, start-up included, on constructed trees and on any real repositories.

python -m benchmarks.scan [FOLDER_OF_REPOSITORIES]
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.audit import ROOT, process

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
    seconds, _, peak = min(process("-m", "ragaskit", "scan", folder) for _ in range(2))
    return round(seconds, 2), peak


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
