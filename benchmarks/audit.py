"""Time whole audits beside the least that reading the same files takes without ragaskit.

    python -m benchmarks.audit [start] [read] [scale] [scores] [configs] [claims]

Each figure is the best of three fresh processes, or nine for `read`.
The data is constructed, and seeded.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
METRICS = ["context_recall", "faithfulness", "context_precision", "answer_relevancy"]
WORDS = {
    "plain": [f"w{number:05}" for number in range(5000)],
    "prose": [
        *(f"w{number:05}" for number in range(300)),
        "it's",
        '"so"',
        "a\nb",
        "café",
        "合同价款",
    ],
}

AUDIT = "import ragaskit as rk; rk.audit", "str(rk.audit(path))"
READ = (
    "import ast, pandas as pd",
    "[pd.read_csv(file).retrieved_contexts.map(ast.literal_eval) "
    "for file in (path.rglob('*.csv') if path.is_dir() else [path])]",
)
TIMED = """
import pathlib, sys, time
{}
path, start = pathlib.Path(sys.argv[1]), time.perf_counter()
{}
print(time.perf_counter() - start)
"""


def scores(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    statements = rng.integers(1, 6, (2, n))
    columns = [*(rng.binomial(statements, 0.7) / statements), *rng.beta(6, 2, (2, n))]
    return {
        m: np.where(rng.random(n) < 0.01, np.nan, c) for m, c in zip(METRICS, columns, strict=True)
    }


def runs(questions: int, style: str) -> Iterator[pd.DataFrame]:
    """Four configurations of three replays, with five contexts of about 450 characters."""
    rng = np.random.default_rng(0)
    words = np.array(WORDS[style], dtype=object)

    def texts(count: int, length: int) -> list[str]:
        return [" ".join(row) for row in words[rng.integers(len(words), size=(count, length))]]

    asked = {"user_input": texts(questions, 14), "reference": texts(questions, 60)}
    for config in range(4):
        chunks = texts(5 * questions, 65)
        contexts = [repr(chunks[at : at + 5]) for at in range(0, len(chunks), 5)]
        inputs = {**asked, "retrieved_contexts": contexts, "response": texts(questions, 70)}
        for replay in range(3):
            labels = {"config": f"c{config}", "replay": replay}
            yield pd.DataFrame({**labels, **inputs, **scores(rng, questions)})


def write(path: Path, questions: int, style: str) -> int:
    """Write one long file, or a folder with a file per run, and return the size in bytes."""
    for at, run in enumerate(runs(questions, style)):
        if path.suffix:
            run.to_csv(path, mode="a", header=not at, index=False)
        else:
            (folder := path / run.config[0]).mkdir(parents=True, exist_ok=True)
            run.iloc[:, 2:].to_csv(folder / f"{at}.csv", index=False)
    return sum(file.stat().st_size for file in (path.rglob("*.csv") if path.is_dir() else [path]))


def process(*arguments: object) -> tuple[float, str, int]:
    """Wall seconds, output, and peak memory in MB of one Python process."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, output, usage.ru_maxrss // 1024


def command(*arguments: object) -> float:
    return round(min(process(*arguments)[0] for _ in range(3)), 2)


def timed(code: tuple[str, str], path: Path) -> tuple[float, int]:
    """Seconds without the imports, and peak MB with them."""
    results = [process("-c", TIMED.format(*code), path) for _ in range(3)]
    return round(min(float(output) for _, output, _ in results), 2), min(mb for *_, mb in results)


def start(_: Path) -> Iterator[dict[str, object]]:
    legal = ROOT / "data" / "legal"
    audit = command("-m", "ragaskit", "audit", legal / "results", "--claims", legal / "post.md")
    ragas = command("-c", "import ragas")
    yield {"audit_s": audit, "import_ragas_s": ragas, "speedup": round(ragas / audit, 2)}
    yield {"help_s": command("-m", "ragaskit", "--help")}


def read(folder: Path) -> Iterator[dict[str, object]]:
    for style in WORDS:
        for path in (folder / f"{style}.csv", folder / style):
            size = write(path, 2500, style) // 10**6
            # In turns, so that a slow spell of the machine does not fall on one side alone.
            rounds = [(timed(AUDIT, path)[0], timed(READ, path)[0]) for _ in range(3)]
            audit, pandas = map(min, zip(*rounds, strict=True))
            figures = {"audit_s": audit, "pandas_s": pandas, "speedup": round(pandas / audit, 2)}
            yield {"input": path.name, "mb": size, **figures}


def scale(folder: Path) -> Iterator[dict[str, object]]:
    for questions in (2500, 25_000):
        size = write(path := folder / f"{questions}.csv", questions, "prose") // 2**20
        seconds, peak = timed(AUDIT, path)
        yield {
            "mb": size,
            "audit_s": seconds,
            "peak_mb": peak,
            "times_input": round(peak / size, 2),
        }


def _scores_only(path: Path, configs: int, questions: int) -> Path:
    rng = np.random.default_rng(0)
    ids = [f"q{at}" for at in range(questions)]
    tables = (
        pd.DataFrame({"config": f"c{at}", "id": ids, **scores(rng, questions)})
        for at in range(configs)
    )
    pd.concat(tables).to_csv(path, index=False)
    return path


def score_rows(folder: Path) -> Iterator[dict[str, object]]:
    for configs in (1, 4):
        path = _scores_only(folder / "scores.csv", configs, 10**6 // configs)
        audit = ("-m", "ragaskit", "audit", path)
        yield {
            "rows": 10**6,
            "configs": configs,
            "text_s": command(*audit),
            "json_s": command(*audit, "--json"),
        }


def configs(folder: Path) -> Iterator[dict[str, object]]:
    for questions in (100, 2500):
        audit = ("-m", "ragaskit", "audit", _scores_only(folder / "thirty.csv", 30, questions))
        lines = process(*audit)[1].count("\n")
        yield {"configs": 30, "questions": questions, "text_s": command(*audit), "lines": lines}


def claims(folder: Path) -> Iterator[dict[str, object]]:
    path = _scores_only(folder / "thirty.csv", 30, 1000)
    means = pd.read_csv(path).groupby("config")[METRICS].mean()
    rows = [
        f"| {name} | {' | '.join(f'{m + 0.004:.3f}' for m in row)} |"
        for name, row in means.iterrows()
    ]
    header = [f"| System | {' | '.join(METRICS)} |", "|---" * 5 + "|"]
    (post := folder / "post.md").write_text("\n".join([*header, *rows]), encoding="utf-8")
    audit = ("-m", "ragaskit", "audit", path, "--baseline", "c0")
    yield {
        "wrong_claims": means.size,
        "with_s": command(*audit, "--claims", post),
        "without_s": command(*audit),
    }
    figures = np.random.default_rng(0).random((2000, len(METRICS)))
    rows = [f"| c{n} | {' | '.join(f'{x:.3f}' for x in row)} |" for n, row in enumerate(figures)]
    post.write_text("\n".join([*header, *rows]), encoding="utf-8")
    yield {"claims": figures.size, "with_s": command(*audit, "--claims", post)}


PARTS = {
    "start": start,
    "read": read,
    "scale": scale,
    "scores": score_rows,
    "configs": configs,
    "claims": claims,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            for figures in PARTS[name](Path(scratch)):
                print(name, json.dumps(figures), flush=True)
