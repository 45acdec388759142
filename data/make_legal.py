"""Construct the tables in legal/ from legal_source.toml: `python make_legal.py [FOLDER]`.

No retriever, model or judge is involved. The source says what each would have done, and the scores
follow from that by RAGAS's formulas.
"""

import random
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.references import compound_points
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS, VERDICT_COLUMNS

HERE = Path(__file__).parent
SOURCE = tomllib.loads((HERE / "legal_source.toml").read_text(encoding="utf-8"))
CATEGORY = {int(n): name for name, part in SOURCE["articles"].items() for n in part}
ARTICLES = {
    int(n): f"Article {n}. {text}"
    for part in SOURCE["articles"].values()
    for n, text in part.items()
}
TOP_K = 5


@dataclass(frozen=True)
class Row:
    """One question, as one pipeline answered it."""

    pipeline: str
    number: int
    question: dict[str, Any]
    rank: int  # of the right article; 0 when it was missed
    embellished: bool

    @property
    def gist(self) -> str:
        return self.question.get("answer", self.question["reference"])

    @property
    def covered(self) -> bool:
        return self.rank > 0 and "omitted" not in self.question


def rows_of(name: str) -> list[Row]:
    pipeline = SOURCE["pipelines"][name]
    asked = zip(SOURCE["testsets"][pipeline["testset"]], pipeline["ranks"], strict=True)
    return [
        Row(name, number, question, rank, number in pipeline["embellished"])
        for number, (question, rank) in enumerate(asked, 1)
    ]


def chance(*key: object) -> float:
    """A number between 0 and 1 that depends on the key alone, in every version of Python."""
    return random.Random(repr(key)).random()


def contexts(row: Row) -> list[str]:
    right = row.question["article"]
    found = sorted(
        (n for n in ARTICLES if n != right),
        key=lambda n: (CATEGORY[n] != CATEGORY[right], chance(row.pipeline, row.number, n)),
    )
    if row.rank:
        found.insert(row.rank - 1, right)
    return [ARTICLES[n] for n in found[:TOP_K]]


def response(row: Row) -> str:
    article = row.question["article"]
    form = SOURCE["pipelines"][row.pipeline]["answer" if row.rank else "decline"]
    text = form.format(answer=row.gist, article=article)
    return f"{text} {SOURCE['asides'][CATEGORY[article]]}" if row.embellished else text


def inputs(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "user_input": row.question["user_input"],
            "retrieved_contexts": contexts(row),
            "response": response(row),
            "reference": row.question["reference"],
            "category": CATEGORY[row.question["article"]],
        }
        for row in rows
    )


def context_recall(row: Row, run: dict[str, Any]) -> float:
    if not row.question["reference"]:
        return np.nan
    if row.number in run.get("split", ()):
        statements = len(compound_points(row.question["reference"]))
        return (statements - 1) / statements
    return float(row.covered)


def context_precision(row: Row, run: dict[str, Any]) -> float:
    usual = [row.rank] if row.rank and row.question["reference"] else []
    ranks = run.get("useful", {}).get(str(row.number), usual)
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / (len(ranks) + 1e-10)


def faithfulness(row: Row, run: dict[str, Any]) -> float:
    supported = (len(compound_points(row.gist)) or 1) if row.rank else 1
    caught = row.embellished and row.number not in run.get("overlooked", ())
    return supported / (supported + caught)


def answer_relevancy(row: Row, run: dict[str, Any]) -> float:
    if not row.rank:
        return run.get("committal", {}).get(str(row.number), 0.0)
    usual = 0.80 + 0.16 * chance(row.pipeline, row.number)
    return usual + 0.03 * (chance(run["file"], row.number) - 0.5)


def results(run: dict[str, Any]) -> pd.DataFrame:
    rows = rows_of(run["pipeline"])
    metrics = (context_recall, context_precision, faithfulness, answer_relevancy)
    return inputs(rows).assign(**{m.__name__: [m(row, run) for row in rows] for m in metrics})


def reason(row: Row) -> str:
    article = row.question["article"]
    if not row.rank:
        return "None of the retrieved articles deals with this."
    if not row.covered:
        return f"Article {article} covers part of this, but not {row.question['omitted']}."
    return row.question.get("reason", f"Article {article} states all of this.")


def replay(number: int) -> Run:
    plan = SOURCE["replays"]
    rows = rows_of(plan["pipeline"])
    table = inputs(rows).astype({"retrieved_contexts": TEXTS})
    table.insert(0, "question_id", [str(row.number) for row in rows])
    rulings = [
        (
            row.number - 1,
            "context_recall",
            row.question["reference"],
            int(row.covered != (plan["flip"] == {"question": row.number, "replay": number})),
            reason(row),
        )
        for row in rows
        if row.question["reference"]
    ]
    verdicts = pd.DataFrame(rulings, columns=VERDICT_COLUMNS)
    recall = verdicts.groupby("row")["verdict"].mean().reindex(table.index)
    return Run(
        plan["pipeline"],
        table,
        scores=pd.DataFrame({"context_recall": recall}),
        replay=number,
        causes=pd.DataFrame({"context_recall": np.where(recall.isna(), "empty_reference", None)}),
        verdicts=verdicts,
        judge={"model": "constructed example (no real judge)"},
    )


def main(folder: Path) -> None:
    tables = {
        folder / "results" / file: results(run | {"file": file})
        for file, run in SOURCE["runs"].items()
    }
    tables[folder / "testset.csv"] = inputs(rows_of("hybrid"))
    for path, table in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False, lineterminator="\n")
    replays = tuple(replay(number + 1) for number in range(SOURCE["replays"]["count"]))
    Study(replays).save(folder / "replays.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE / "legal")
