"""Claims such as "recall is 0.400", checked against the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ragaskit.checks import denominator
from ragaskit.checks.noise import Noise, looks_cached
from ragaskit.claim import Claim
from ragaskit.claims.checking import mistakes
from ragaskit.claims.checking.ruling import ClaimResult, Panels, citation, on_scale
from ragaskit.stats import TOLERANCE
from ragaskit.stats.lattice import PrintedValue, prints_as
from ragaskit.stats.replays import rerun_band, unmeasured_band
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

_VISIBLE = 0.005  # a shift that shows in the two decimals that people quote


class Reading(NamedTuple):
    """One honest way to get a mean from the rows."""

    mean: float
    counts: set[int]  # of the rows or questions that it is over
    replay: int | None = None


class Band(NamedTuple):
    """How far a rerun may lie from the rows."""

    width: float
    basis: Literal["measured", "assumed"]


def rule_on(
    claims: Sequence[Claim], panels: Panels, noise: Mapping[Panel, Noise], margin: float
) -> dict[Claim, ClaimResult]:
    """Rulings on the claims that can be tied to rows."""
    rulings: dict[Claim, ClaimResult] = {}
    doubted: list[mistakes.Doubt] = []
    for claim in claims:
        if not (panel := panels.get((claim.quotes[0].config, claim.metric))):
            continue
        number, reach = on_scale(claim.quotes[0].number, panel.metric), panel.metric.span
        if not panel.count:
            problem = phrase("claims.level.unscored", config=panel.config, metric=claim.metric)
            rulings[claim] = ClaimResult(claim, "uncheckable", "unknown", problem)
        elif matched := _matched(claim, number, panel):
            rulings[claim] = matched
            continue
        else:
            band = _band(number, panel, noise)
            rulings[claim] = _unmatched(claim, number, panel, band, margin)
            if rulings[claim].verdict == "not_reproduced":
                reach = min(2 * band.width, reach)
        doubted.append(mistakes.Doubt(claim, number, panel, reach))
    for claim, mistake in mistakes.explain(doubted, list(panels.values())).items():
        rulings[claim] = mistake.ruling(rulings[claim])
    return rulings


def _readings(panel: Panel) -> list[Reading]:
    """Each run's mean, then the mean of those, then the audited mean."""
    runs = [
        Reading(mean, {panel.rows_scored(run)}, run.replay)
        for run, mean in zip(panel.runs, panel.printed_means, strict=True)
        if not np.isnan(mean)
    ]
    counts = set().union(*(run.counts for run in runs))
    pooled = Reading(float(np.mean([run.mean for run in runs])), counts)
    return [*runs, pooled, Reading(panel.to_scale(panel.mean), {panel.count})]


def _recomputed(claim: Claim, panel: Panel) -> Phrase:
    unit = claim.quotes[0].number.unit
    decimals = min(max(len(str(unit.denominator)) - 1, 3), 6)
    means = [f"{mean:.{decimals}f}" for mean in panel.printed_means if not np.isnan(mean)]
    key = "claims.level.replays" if len(means) > 1 else "claims.level.rows"
    return phrase(key, config=panel.config, means=means, over=denominator.counts_phrase([panel]))


def _matched(claim: Claim, number: PrintedValue, panel: Panel) -> ClaimResult | None:
    readings = _readings(panel)
    fits = [reading for reading in readings if prints_as(reading.mean, number)]
    # Cutting off the second digit would let 0.8 pass for 0.89.
    truncated = not fits and float(number[1]) < panel.metric.span / 10
    if truncated:
        fits = [reading for reading in readings if prints_as(reading.mean, number, truncated=True)]
    if not fits:
        return None
    evidence = [_recomputed(claim, panel)]
    if truncated:
        evidence.append(phrase("claims.level.truncated"))
    one_replay = len(panel.runs) > 1 and all(fit.replay for fit in fits)
    cite = citation(panel, claim.quotes[0].number.text if one_replay else None)
    problem, measured = phrase("claims.level.reproduced"), panel.to_scale(panel.mean)
    ruling = ClaimResult(claim, "reproduced", "keep", problem, evidence, cite, measured=measured)

    counts = set().union(*(fit.counts for fit in fits))
    if claim.questions is not None and claim.questions not in counts:
        problem = phrase("claims.level.count", stated=claim.questions, scored=sorted(counts))
        return replace(
            ruling, verdict="misstated", remedy="recount", problem=problem, cause="count"
        )
    best = (min if panel.metric.lower_is_better else max)(r.mean for r in readings if r.replay)
    if one_replay and all(fit.mean == best for fit in fits):
        problem = phrase("claims.level.best_replay", n=len(panel.runs))
        return replace(ruling, remedy="qualify", problem=problem, cause="best_replay")
    *_, pooled, audited = readings
    if audited not in fits and abs(pooled.mean - audited.mean) > _VISIBLE * panel.metric.span:
        problem = phrase("claims.level.unfair_rows", mean=audited.mean)
        return replace(ruling, remedy="qualify", problem=problem, cause="unfair_rows")
    return replace(ruling, cause="truncated") if truncated else ruling


def _band(number: PrintedValue, panel: Panel, noise: Mapping[Panel, Noise]) -> Band:
    own, span = noise[panel], panel.metric.span
    # A mean that moves in whole questions is coarser than its printed digits.
    slack = max(float(number[1]), panel.question if panel.all_or_nothing else 0) / 2
    siblings = [noise[p] for p in noise if p.roster is panel.roster and p.metric.judged]
    # Replays that may have come from a cache must not narrow the band.
    if own.basis == "replays" and not looks_cached(siblings):
        width = rerun_band(own.sd / span, panel.count, own.replays, own.replays)
        return Band(min(width * span + slack, span), "measured")
    return Band(min(unmeasured_band(panel.mean, panel.count) * span + slack, span), "assumed")


def _unmatched(
    claim: Claim, number: PrintedValue, panel: Panel, band: Band, margin: float
) -> ClaimResult:
    gap = min(abs(float(number[0]) - r.mean) for r in _readings(panel) if r.replay is None)
    verdict = "not_reproduced" if gap <= band.width else "contradicted"
    harmless = min(max(margin * panel.metric.span, panel.question), band.width)
    return ClaimResult(
        claim,
        verdict,
        "correct",
        phrase(f"claims.level.{verdict}", value=claim.quotes[0].number.text),
        evidence=[
            _recomputed(claim, panel),
            phrase("claims.level.gap", gap=gap, question=panel.question),
            phrase(f"claims.level.band_{band.basis}", band=band.width),
        ],
        cite_as=citation(panel),
        measured=panel.to_scale(panel.mean),
        far_off=gap > harmless + TOLERANCE,
    )
