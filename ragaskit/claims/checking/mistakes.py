"""The slip behind a number that its rows do not give, named only when chance is unlikely."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ragaskit.claim import Claim
from ragaskit.claims.checking.ruling import ClaimResult, citation
from ragaskit.stats import ALPHA, TOLERANCE
from ragaskit.stats.lattice import PrintedValue, is_attainable, prints_as
from ragaskit.study.panel import Panel
from ragaskit.wording import phrase

Cause = Literal["missing_as_zero", "other_metric", "other_config", "other_testset"]


class Doubt(NamedTuple):
    claim: Claim
    number: PrintedValue
    panel: Panel
    reach: float  # the width of the range in which the number might have fallen by chance


@dataclass(frozen=True)
class Mistake:
    cause: Cause
    source: Panel  # whose rows give the number
    mean: float

    def ruling(self, unexplained: ClaimResult) -> ClaimResult:
        source, moved = self.source, self.cause != "missing_as_zero"
        names = {"metric": source.metric.name, "config": source.config}
        problem = phrase(f"claims.mistake.{self.cause}", **names, asked=len(source.roster))
        evidence = unexplained.evidence[:1]
        if moved and unexplained.cite_as:
            evidence = [phrase("claims.mistake.own", cite=unexplained.cite_as)]
        return replace(
            unexplained,
            verdict="misstated",
            remedy="relabel" if moved else "correct",
            problem=problem,
            evidence=evidence,
            cite_as=citation(source) if source.count else None,
            cause=self.cause,
        )


def explain(doubts: Sequence[Doubt], panels: Sequence[Panel]) -> dict[Claim, Mistake]:
    suspects: dict[tuple[str, Cause, str], dict[Claim, tuple[Mistake, float]]] = {}
    for doubt in doubts:
        candidates = list(_candidates(doubt.panel, panels))
        fits = [mistake for mistake in candidates if prints_as(mistake.mean, doubt.number)]
        # A number that two different slips would both give says little about either.
        if len({(mistake.cause, mistake.source) for mistake in fits}) == 1:
            slip = (doubt.panel.config, fits[0].cause, fits[0].source.config)
            suspects.setdefault(slip, {})[doubt.claim] = (fits[0], _chance(doubt, candidates))
    explained: dict[Claim, Mistake] = {}
    for matches in suspects.values():
        # Several metrics that point to one slip are far less likely to be chance than each alone.
        chances = {claim.metric: chance for claim, (_, chance) in matches.items()}
        if math.prod(chances.values()) < ALPHA:
            explained |= {claim: mistake for claim, (mistake, _) in matches.items()}
    return explained


def _candidates(own: Panel, panels: Sequence[Panel]) -> Iterator[Mistake]:
    """The numbers that one slip would give. Two slips at once would explain almost anything."""
    for run in own.runs:
        if np.isnan(scores := own.raw(run)).any():
            yield Mistake("missing_as_zero", own, float(np.nansum(scores)) / len(scores))
    for other in panels:
        if other is not own and other.count and (cause := _mix_up(own, other)):
            means = [mean for mean in other.printed_means if not math.isnan(mean)]
            yield from (Mistake(cause, other, mean) for mean in {*means, float(np.mean(means))})


def _mix_up(own: Panel, other: Panel) -> Cause | None:
    if other.roster is own.roster:
        return "other_metric"
    if other.metric is not own.metric:
        return None
    return "other_config" if other.roster.testset == own.roster.testset else "other_testset"


def _chance(doubt: Doubt, candidates: list[Mistake]) -> float:
    """How likely an unrelated number was to print like one of the candidates."""
    number, panel = doubt.number, doubt.panel
    means = np.unique(np.round([mistake.mean for mistake in candidates], 6))
    covered = len(means) * float(number[1])
    if panel.all_or_nothing and panel.count and is_attainable(number, panel.count):
        # Means that move in whole questions coincide far more often than their digits suggest.
        on_lattice = np.abs(means - np.round(means * panel.count) / panel.count) < TOLERANCE
        covered = max(covered, on_lattice.sum() / panel.count)
    return min(1.0, covered / doubt.reach)
