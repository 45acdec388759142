"""The claims of a table's cells: `0.584 ±0.274`, `0.35 → 0.40`, `0.40 (+0.05)`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from ragaskit.claim import Claim, Printed, Quote
from ragaskit.claims.reading import cues, drafts
from ragaskit.claims.reading.captions import Caption
from ragaskit.claims.reading.figures import (
    ARROW,
    NUMBER,
    SPREAD,
    narrow,
    only,
    scale_of,
    take_counts,
)

_ORNAMENT = r"[^\w<>≤≥~≈+\-−–±.,(\[/$¥€↑↓▲▼]{0,6}"
_CELL = re.compile(
    rf"{_ORNAMENT}(?:(?P<before>{NUMBER}) ?{ARROW} ?)?(?P<figure>{NUMBER}){SPREAD}{_ORNAMENT}"
    rf"(?P<aside>[(\[].{{0,80}}[)\]]|[↑↓▲▼] ?(?:{NUMBER})?)?{_ORNAMENT}"
)
_DELTA = re.compile(rf"[(\[]? ?([+↑▲]|[-−–↓▼]) ?\+?({NUMBER}) ?(pp|pts?)?(?![\d/-])")
_EXPONENT = re.compile(r"\d(?:\.\d{1,17})?[eE](?:-\d\d?|\+0+)|0\.\d{21,}")
_BASELINE = re.compile(r"baseline|\bbase\b|before|基线|基准|优化前", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    text: str
    caption: Caption
    source: str | None


@dataclass(frozen=True)
class _Reading:
    claim: Claim
    aside: str

    @property
    def quote(self) -> Quote:
        return self.claim.quotes[-1]


def holds_a_figure(text: str) -> bool:
    return bool(_CELL.fullmatch(_written_out(text)))


def is_score(cell: str) -> bool:
    """Whether the cell holds a figure that is not just a whole number."""
    text = narrow(cell).strip()
    return holds_a_figure(text) and not text.isdigit()


def read_cells(cells: list[Cell]) -> list[Claim]:
    """A level for each cell, then the changes that their deltas state."""
    readings = list(filter(None, map(_read, cells)))
    # Several figures that nothing tells apart are single questions' scores.
    unlabelled = Counter(r.claim.metric for r in readings if not r.quote.label)
    readings = [r for r in readings if r.quote.label or unlabelled[r.claim.metric] == 1]
    by_metric: dict[str, list[_Reading]] = {}
    for reading in readings:
        if len(reading.claim.quotes) == 1:
            by_metric.setdefault(reading.claim.metric, []).append(reading)
    changes = [claim for rivals in by_metric.values() for claim in _changes(rivals)]
    return [reading.claim for reading in readings] + changes


def _read(cell: Cell) -> _Reading | None:
    about, found = cell.caption, _CELL.fullmatch(_written_out(cell.text))
    if not found or not about.metric or not about.is_level:
        return None
    aside = found["aside"] or ""
    if cues.UNREAL.search(aside) and not re.search(r"\d", aside):
        return None

    def quote(figure: str, label: str | None) -> Quote:
        unmarked = about.percent and "%" not in figure
        scaled = unmarked and Printed.parse(figure).value > min(scale_of(metric)[1], 1)
        return drafts.quote(figure + "%" * scaled, label)

    metric, text = about.metric, drafts.entry_text(about.metric, about.label, cell.text)
    questions = only(take_counts(aside, certain=True)[0]) or about.questions
    if found["before"]:
        # Under a label, the change is that configuration's own, from one version to the next.
        sides = [about.label and f"{about.label} {side}" for side in ("before", "after")]
        before, after = map(quote, found.group("before", "figure"), sides)
        claim = drafts.change(text, metric, before, after, questions)
    else:
        claim = drafts.level(text, metric, quote(found["figure"], about.label), questions)
    return _Reading(replace(claim, source=cell.source), aside)


def _written_out(text: str) -> str:
    return f"{Decimal(text):f}"[:22] if _EXPONENT.fullmatch(text) else text


def _changes(rivals: list[_Reading]) -> Iterator[Claim]:
    """A delta is against the baseline, the cell with no delta or the one before: whichever fits."""
    named = [r for r in rivals if _BASELINE.search(r.quote.label or "")][:2]
    plain = [r for r in rivals if not _DELTA.match(r.aside)][:2]
    for at, reading in enumerate(rivals):
        if not (delta := _DELTA.match(reading.aside)):
            continue
        for candidates in (named, plain, rivals[max(at - 1, 0) : at]):
            fitting = [
                other.quote
                for other in candidates
                if other is not reading and _fits(other.quote.number, reading.quote.number, delta)
            ]
            if len(fitting) == 1:
                yield _change(fitting[0], reading)
            if fitting:
                break


def _fits(before: Printed, after: Printed, delta: re.Match[str]) -> bool:
    stated = Printed.parse(delta[2])
    in_points = "%" not in delta[2] and (delta[3] or "%" in after.text)
    size, unit = (part / (100 if in_points else 1) for part in (stated.value, stated.unit))
    signed = size if delta[1] in "+↑▲" else -size
    slack, gap = (before.unit + after.unit + unit) / 2, after.value - before.value
    relative = "%" in delta[2] and abs(gap - signed * before.value) <= slack
    return relative or abs(gap - signed) <= slack


def _change(before: Quote, reading: _Reading) -> Claim:
    claim, after = reading.claim, reading.quote
    sides = (f"{quote.label or ''} {quote.number.text}" for quote in (before, after))
    text = f"{claim.metric}: {' → '.join(sides)} {reading.aside}"
    change = drafts.change(text, claim.metric, before, after, claim.questions)
    return replace(change, source=claim.source)
