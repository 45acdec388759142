"""Small constructed inputs that many tests use."""

from pathlib import Path

import pandas as pd

import ragaskit as rk

ROOT = Path(__file__).parent.parent
LEGAL = ROOT / "data" / "legal"


def rows(scores, metric="context_recall", **columns):
    """A run with these scores. A string column is that text plus the row's number."""
    n = len(scores)
    inputs = {
        name: [f"{value} {at}" for at in range(1, n + 1)] if isinstance(value, str) else value
        for name, value in {"user_input": "Question", **columns}.items()
    }
    return pd.DataFrame({**inputs, metric: pd.Series(scores, dtype=float)})


def full_rows(scores, metric="context_recall", **columns):
    inputs = {"reference": "Reference", "retrieved_contexts": "Context", "response": "Answer"}
    return rows(scores, metric, **(inputs | columns))


def passing(count, of=20):
    return [1.0] * count + [0.0] * (of - count)


def findings(report, code):
    return [finding for finding in report.to_dict()["findings"] if finding["code"] == code]


def comparison(a, b, **options):
    (row,) = rk.audit({"a": a, "b": b}, **options).to_dict()["comparisons"]
    return row


def flowing(text):
    """Terminal text without its line wrapping."""
    return " ".join(str(text).split())
