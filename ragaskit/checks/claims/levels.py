"""Claims such as "recall is 0.400", checked against the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ragaskit.checks import denominator
from ragaskit.checks.claims import mistakes
from ragaskit.checks.claims.ruling import Panels, Ruling, as_printed, citation
from ragaskit.checks.noise import Noise, looks_cached
from ragaskit.checks.panel import Panel
from ragaskit.claim import Claim
from ragaskit.stats.lattice import prints_as
from ragaskit.stats.replays import rerun_band, unmeasured_band
from ragaskit.wording import Phrase, phrase

_VISIBLE = 0.005  # a shift that shows in the two decimals that people quote


class Reading(NamedTuple):
    """One honest way to get a mean from the rows."""

    mean: float
    counts: set[int]  # of the rows or questions that it is over
    replay: int | None = None


def rule_on(
    claims: Sequence[Claim], panels: Panels, noise: Mapping[Panel, Noise]
) -> dict[Claim, Ruling]:
    """Rulings on the claims that can be tied to rows."""
    tied = {claim: panels.get((claim.quotes[0].config, claim.metric)) for claim in claims}
    rulings: dict[Claim, Ruling] = {}
    doubted: list[mistakes.Doubt] = []
    for claim, panel in tied.items():
        if panel is None:
            continue
        if matched := _matched(claim, panel):
            rulings[claim] = matched
            continue
        # A mean that moves in whole questions is coarser than its printed digits.
        jump = panel.metric.span / panel.count if panel.all_or_nothing else 0
        band = _band(panel, noise) + max(float(claim.quotes[0].number.unit), jump) / 2
        rulings[claim] = _unmatched(claim, panel, band, noise[panel])
        reach = 2 * band if rulings[claim].verdict == "not_reproduced" else panel.metric.span
        doubted.append(mistakes.Doubt(claim, panel, min(reach, panel.metric.span)))
    for claim, mistake in mistakes.explain(doubted, list(panels.values())).items():
        rulings[claim] = mistake.ruling(rulings[claim])
    return rulings


def _readings(panel: Panel) -> list[Reading]:
    runs = [
        Reading(mean, {panel.rows_scored(run)}, run.replay)
        for run, mean in zip(panel.runs, panel.printed_means, strict=True)
        if not np.isnan(mean)
    ]
    if not runs or not panel.count:
        return runs
    counts = set().union(*(run.counts for run in runs))
    pooled = Reading(float(np.mean([run.mean for run in runs])), counts)
    return [*runs, pooled, Reading(panel.level(panel.mean), {panel.count})]


def _recomputed(claim: Claim, panel: Panel) -> Phrase:
    unit = claim.quotes[0].number.unit
    decimals = min(max(len(str(unit.denominator)) - 1, 3), 6)
    means = [f"{mean:.{decimals}f}" for mean in panel.printed_means if not np.isnan(mean)]
    key = "claims.level.replays" if len(means) > 1 else "claims.level.rows"
    return phrase(key, config=panel.config, means=means, over=denominator.counts_phrase([panel]))


def _matched(claim: Claim, panel: Panel) -> Ruling | None:
    printed, readings = claim.quotes[0].number, _readings(panel)
    rounded = [r for r in readings if prints_as(r.mean, as_printed(printed))]
    fits = rounded or [
        r for r in readings if prints_as(r.mean, as_printed(printed), truncated=True)
    ]
    if not fits or not panel.count:
        return None
    evidence = [_recomputed(claim, panel), *[phrase("claims.level.truncated")] * (not rounded)]
    one_replay = len(panel.runs) > 1 and all(fit.replay for fit in fits)
    cite = citation(panel, printed.text if one_replay else None)
    problem, measured = phrase("claims.level.reproduced"), panel.level(panel.mean)
    ruling = Ruling(claim, "reproduced", "keep", problem, evidence, cite, measured=measured)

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
    return ruling


def _band(panel: Panel, noise: Mapping[Panel, Noise]) -> float:
    if not panel.count:
        return 0.0
    own, span = noise[panel], panel.metric.span
    siblings = [noise[p] for p in noise if p.roster is panel.roster and p.metric.judged]
    # Replays that may have come from a cache must not narrow the band.
    if own.basis == "replays" and not looks_cached(siblings):
        return rerun_band(own.sd / span, panel.count, own.replays, own.replays) * span
    return unmeasured_band(panel.mean, panel.count) * span


def _unmatched(claim: Claim, panel: Panel, band: float, noise: Noise) -> Ruling:
    if not panel.count:
        problem = phrase("claims.level.unscored", config=panel.config, metric=claim.metric)
        return Ruling(claim, "uncheckable", "unknown", problem)
    value = float(claim.quotes[0].number.value)
    gap = min(abs(value - reading.mean) for reading in _readings(panel) if reading.replay is None)
    verdict = "not_reproduced" if gap <= band else "contradicted"
    basis = "measured" if noise.basis == "replays" else "assumed"
    evidence = [
        _recomputed(claim, panel),
        phrase("claims.level.gap", gap=gap, question=panel.metric.span / panel.count),
        phrase(f"claims.level.band_{basis}", band=band),
    ]
    problem = phrase(f"claims.level.{verdict}", value=claim.quotes[0].number.text)
    measured = panel.level(panel.mean)
    return Ruling(claim, verdict, "correct", problem, evidence, citation(panel), measured=measured)
