"""What every reader of claims works with, and the claims that it makes before labels are tied."""

from dataclasses import dataclass

from ragaskit.claim import Claim, Printed, Quote
from ragaskit.claims.reading.labels import AFTER, BEFORE, Labels
from ragaskit.claims.reading.metric_names import MetricNames

_LONGEST_TEXT = 200


@dataclass(frozen=True)
class Known:
    metrics: MetricNames
    labels: Labels


def quote(figure: str, label: str | None = None) -> Quote:
    return Quote(Printed.parse(figure), label or None)


def level(text: str, metric: str, stated: Quote, questions: int | None = None) -> Claim:
    return Claim(_shortened(text), metric, (stated,), questions)


def change(
    text: str, metric: str, before: Quote, after: Quote, questions: int | None = None
) -> Claim:
    sides = Quote(before.number, before.label or BEFORE), Quote(after.number, after.label or AFTER)
    return Claim(_shortened(text), metric, sides, questions)


def entry_text(metric: str, label: str | None, printed: str) -> str:
    """How a figure with no sentence of its own is shown: `faithfulness, Hybrid: 0.58 ±0.27`."""
    return f"{metric}, {label}: {printed}" if label else f"{metric}: {printed}"


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_TEXT else line[:_LONGEST_TEXT] + "…"
