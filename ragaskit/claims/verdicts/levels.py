"""Claims such as "recall is 0.400" against their rows, and the slips that explain a wrong one."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ragaskit.checks import denominator
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.noise import looks_cached
from ragaskit.claims.claim import Claim, ClaimResult, Passage, Remedy
from ragaskit.stats import ALPHA, TOLERANCE, Floats
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.stats.lattice import PrintedValue, is_attainable, prints_as
from ragaskit.stats.replays import rerun_band, unmeasured_band
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

_VISIBLE = 0.005  # a shift that shows in the two decimals that people quote
_A_TABLE = 4  # this many wrong numbers in one passage are not slips of the pen
_FEW, _VERY_FEW = 0.5, 0.2  # shares of the questions that have a score
# An author's statement that a row without a score was counted as 0.
_MISSING_AS_ZERO = re.compile(
    r"(?:(?<![a-z])(?:nan|null|missing|fail|error)|缺失|失败|空值).{0,60}"
    r"(?:(?<![\d.])0(?:\.0+)?(?!\.?\d)|zero|零)|fillna\(0",
    re.IGNORECASE,
)


class _Reading(NamedTuple):
    """One honest way to get a mean from the rows."""

    mean: float
    counts: set[int]  # of the rows or questions that it is over
    replay: int | None = None


class _Slip(NamedTuple):
    """A mistake, and the number that it would give."""

    cause: str
    source: Panel  # whose rows give the number
    mean: float
    scored: int | None = None  # that the author would then state


def check_levels(levels: Mapping[Claim, Panel], evidence: Evidence) -> dict[Claim, ClaimResult]:
    """A result for each claim, against the panel that it is tied to."""
    siblings: dict[str, list[Panel]] = {}  # by configuration
    for panel in evidence.panels:
        siblings.setdefault(panel.config, []).append(panel)
    results: dict[Claim, ClaimResult] = {}
    reaches: dict[Claim, float] = {}  # how wide a range a wrong number might have fallen in
    passages: dict[Passage, list[Claim]] = {}
    together = Counter((claim.passage, panel) for claim, panel in levels.items())
    for claim, panel in levels.items():
        passages.setdefault(claim.passage, []).append(claim)
        number, span = _number(claim, panel), panel.metric.span
        matched = _matched(claim, number, panel) if panel.count else None
        if matched and matched.cause == "best_replay" and together[claim.passage, panel] > 1:
            # Beside the other replays' numbers, the best one hides nothing.
            problem = phrase("claims.level.reproduced")
            results[claim] = replace(matched, remedy="keep", problem=problem, cause=None)
        elif matched:
            results[claim] = matched
        elif not panel.count:
            problem = phrase("claims.level.unscored", config=panel.config, metric=claim.metric)
            results[claim] = ClaimResult(claim, "uncheckable", "unknown", problem)
            reaches[claim] = span
        else:
            band, basis = _band(number, panel, siblings[panel.config], evidence)
            results[claim] = _unmatched(claim, panel, band, basis, evidence.margin)
            is_near = results[claim].verdict == "not_reproduced"
            reaches[claim] = min(2 * band, span) if is_near else span
    for claim, slip in _slips(reaches, levels, evidence.panels).items():
        results[claim] = _explained(results[claim], slip)
    for claims in passages.values():
        results |= _from_another_run([results[claim] for claim in claims])
        results |= _reversed_winners([results[claim] for claim in claims], levels)
    return results


def _number(claim: Claim, panel: Panel) -> PrintedValue:
    return claim.quotes[0].number.on_scale(panel.metric)


def _readings(panel: Panel) -> list[_Reading]:
    """Each run's mean, then the mean of those, then the audited mean."""
    runs = [
        _Reading(mean, {panel.rows_scored(run)}, run.replay)
        for run, mean in zip(panel.runs, panel.printed_means, strict=True)
        if not math.isnan(mean)
    ]
    counts = {count for run in runs for count in run.counts}
    pooled = _Reading(sum(run.mean for run in runs) / len(runs), counts)
    return [*runs, pooled, _Reading(panel.to_scale(panel.mean), {panel.count})]


def citation(panel: Panel, claim: Claim, one_replay: bool = False) -> Phrase:
    """The audited level in a sentence, with its denominator and interval.

    With `one_replay`, the claim's figure is one that only one of the replays gave.
    """
    level, (quote,) = panel.level, claim.quotes
    decimals = deserved_decimals(level.low, level.high)
    mean, low, high = (f"{value:.{decimals}f}" for value in (level.mean, level.low, level.high))
    means = panel.means[panel.scored]
    whole = panel.metric.span == 1 and np.abs(means - means.round()).max() <= TOLERANCE
    counts = {"passed": round(means.sum()), "scored": level.scored, "asked": level.questions}
    return phrase(
        "claims.cite.level",
        metric=level.metric,
        config=" / ".join(filter(None, [level.config, quote.category])),
        mean=phrase("claims.cite.one_replay", value=quote.number.text, mean=mean)
        if one_replay
        else mean,
        low=low,
        high=high,
        counts=phrase("claims.cite.passed" if whole else "claims.cite.scored", **counts),
        replays=phrase("claims.cite.replays", n=len(panel.runs)) if panel.runs[1:] else "",
    )


def _recomputed(claim: Claim, panel: Panel) -> Phrase:
    unit = claim.quotes[0].number.unit
    decimals = min(max(len(str(unit.denominator)) - 1, 3), 6)
    means = [f"{mean:.{decimals}f}" for mean in panel.printed_means if not math.isnan(mean)]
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
        return _with_zeros(claim, number, panel)
    *runs, pooled, audited = readings
    evidence = [_recomputed(claim, panel)]
    if truncated:
        evidence.append(phrase("claims.level.truncated"))
    one_replay = len(panel.runs) > 1 and all(fit.replay for fit in fits)
    cite = citation(panel, claim, one_replay)
    problem = phrase("claims.level.reproduced")
    result = ClaimResult(claim, "reproduced", "keep", problem, evidence, cite, None, audited.mean)

    counts = {count for fit in fits for count in fit.counts}
    share = panel.count / max(panel.count + panel.level.missing, 1)
    if share < _FEW and claim.questions not in counts and claim.passage.kind != "stored":
        problem = phrase("claims.level.few", scored=panel.count, asked=panel.level.questions)
        if claim.quotes[0].category:
            return replace(result, remedy="qualify", problem=problem, cause="few")
        remedy: Remedy = "withdraw" if share < _VERY_FEW else "recount"
        return replace(result, verdict="misstated", remedy=remedy, problem=problem, cause="count")
    if _misstates_count(claim, panel, counts):
        problem = phrase("claims.level.count", stated=claim.questions, scored=sorted(counts))
        return replace(
            result, verdict="misstated", remedy="recount", problem=problem, cause="count"
        )
    means = [run.mean for run in runs]
    best = min(means) if panel.metric.lower_is_better else max(means)
    if one_replay and all(fit.mean == best for fit in fits):
        problem = phrase("claims.level.best_replay", n=len(panel.runs))
        return replace(result, remedy="qualify", problem=problem, cause="best_replay")
    if audited not in fits and abs(pooled.mean - audited.mean) > _VISIBLE * panel.metric.span:
        problem = phrase("claims.level.unfair_rows", mean=audited.mean)
        return replace(result, remedy="qualify", problem=problem, cause="unfair_rows")
    return replace(result, cause="truncated") if truncated else result


def _with_zeros(claim: Claim, number: PrintedValue, panel: Panel) -> ClaimResult | None:
    """A mean with the missing rows as 0 is right, if its author may have meant it so."""
    means = [float(np.nan_to_num(panel.raw(run)).mean()) for run in panel.runs]
    if not any(prints_as(mean, number) for mean in means):
        return None
    said = [
        text for each in claim.passage.section.chain() for text in (each.title, *each.sentences)
    ]
    tie = claim.quotes[0].tie
    # A repository may declare it anywhere. Only a count of the scored rows says otherwise.
    is_denied = claim.questions == panel.count and not claim.count_is_remote
    may_be_declared = tie is not None and tie.scanned and not is_denied
    if not may_be_declared and not any(map(_MISSING_AS_ZERO.search, said)):
        return None
    cause, evidence = "missing_as_zero", [_recomputed(claim, panel)]
    problem, cite = phrase(f"claims.mistake.{cause}"), citation(panel, claim)
    measured = panel.to_scale(panel.mean)
    return ClaimResult(claim, "reproduced", "qualify", problem, evidence, cite, cause, measured)


def _misstates_count(claim: Claim, panel: Panel, counts: set[int]) -> bool:
    # A count from another section is the claim's only if it is that of the questions asked.
    is_meant = not claim.count_is_remote or claim.questions == panel.level.questions
    return is_meant and claim.questions is not None and claim.questions not in counts


def _band(
    number: PrintedValue, panel: Panel, siblings: list[Panel], evidence: Evidence
) -> tuple[float, str]:
    """How far a rerun may lie from the rows, and whether that was `measured` or `assumed`."""
    own, span = evidence.noise[panel], panel.metric.span
    # A mean that moves in whole questions is coarser than its printed digits.
    slack = max(float(number[1]), panel.one_question if panel.all_or_nothing else 0) / 2
    judged = [evidence.noise[sibling] for sibling in siblings if sibling.metric.judged]
    # Replays that may have come from a cache must not narrow the band.
    if own.basis == "replays" and not looks_cached(judged):
        width, basis = rerun_band(own.sd / span, panel.count, own.replays, own.replays), "measured"
    else:
        width, basis = unmeasured_band(panel.mean, panel.count), "assumed"
    return min(width * span + slack, span), basis


def _unmatched(claim: Claim, panel: Panel, band: float, basis: str, margin: float) -> ClaimResult:
    *_, pooled, audited = _readings(panel)
    miscount = []
    if _misstates_count(claim, panel, pooled.counts | audited.counts):
        miscount = [
            phrase("claims.level.count", stated=claim.questions, scored=sorted(pooled.counts))
        ]
    value = float(_number(claim, panel)[0])
    gap = min(abs(value - pooled.mean), abs(value - audited.mean))
    verdict = "not_reproduced" if gap <= band else "contradicted"
    harmless = min(max(margin * panel.metric.span, panel.one_question), band)
    return ClaimResult(
        claim,
        verdict,
        "correct",
        phrase(f"claims.level.{verdict}", value=claim.quotes[0].number.text),
        evidence=[
            _recomputed(claim, panel),
            *miscount,
            phrase("claims.level.gap", gap=gap, question=panel.one_question),
            phrase(f"claims.level.band_{basis}", band=band),
        ],
        cite_as=citation(panel, claim),
        measured=audited.mean,
        impact=phrase("erratum.impact.replace") if gap > harmless + TOLERANCE else None,
    )


# Whole tables


def _from_another_run(results: list[ClaimResult]) -> dict[Claim, ClaimResult]:
    """The wrong numbers of a passage that is stale, or of which next to nothing follows."""
    wrong = [result for result in results if result.remedy == "correct" and not result.cause]
    is_another = len(wrong) >= _A_TABLE and 4 * len(wrong) > 3 * len(results)
    marked = {}
    for result in wrong:
        tie = result.claim.quotes[0].tie
        if tie and (tie.stale or is_another):
            cause = "stale" if tie.stale else "other_run"
            kind = phrase("claims.kind.table" if result.claim.passage.rows else "claims.kind.text")
            key = "shuffled" if tie.how.key.endswith("shuffled") else cause
            problem = phrase(f"claims.level.{key}", commit=tie.commit, kind=kind)
            marked[result.claim] = replace(result, cause=cause, problem=problem)
    return marked


def _reversed_winners(
    results: list[ClaimResult], levels: Mapping[Claim, Panel]
) -> dict[Claim, ClaimResult]:
    """The wrong numbers of each metric on which a table's rows put another configuration first."""
    by_metric: dict[str, list[ClaimResult]] = {}
    for result in results:
        if not math.isnan(result.measured) and result.claim.passage.rows:
            by_metric.setdefault(result.claim.metric, []).append(result)
    marked: dict[Claim, ClaimResult] = {}
    for metric, rivals in by_metric.items():
        sign = -1 if levels[rivals[0].claim].metric.lower_is_better else 1
        said = max(rivals, key=lambda r: sign * r.claim.quotes[0].number.value)
        found = max(rivals, key=lambda r: sign * r.measured)
        before, after = said.claim.quotes[0], found.claim.quotes[0]
        if before.number.value != after.number.value and said.measured != found.measured:
            impact = phrase("erratum.impact.reversed", metric=metric, a=before.name, b=after.name)
            wrong = (result for result in (said, found) if result.remedy == "correct")
            marked |= {result.claim: replace(result, impact=impact) for result in wrong}
    return marked


# Slips


def _slips(
    reaches: Mapping[Claim, float], levels: Mapping[Claim, Panel], panels: Sequence[Panel]
) -> dict[Claim, _Slip]:
    """The slip behind each wrong number, where one alone fits and chance would not explain it."""
    means = {p: {r.mean for r in _readings(p)[:-1]} for p in panels if p.count and reaches}
    possible = {own: list(_possible_slips(own, means)) for own in {levels[c] for c in reaches}}
    values = {own: np.array([slip.mean for slip in slips]) for own, slips in possible.items()}
    suspects: dict[tuple[str, str, str], dict[Claim, tuple[_Slip, float]]] = {}
    for claim, reach in reaches.items():
        panel, tie = levels[claim], claim.quotes[0].tie
        number = _number(claim, panel)
        near = np.flatnonzero(np.abs(values[panel] - float(number[0])) <= float(number[1]))
        fits = [possible[panel][at] for at in near if prints_as(values[panel][at], number)]
        # A number that two different slips would both give says little about either.
        if len({(slip.cause, slip.source) for slip in fits}) == 1 and tie and not tie.stale:
            chance = min(1.0, _covered(number, panel, values[panel]) / reach)
            if fits[0].scored and fits[0].scored == claim.questions:
                chance /= len(panel.questions)  # the stated count fits the slip too
            kind = (panel.config, fits[0].cause, fits[0].source.config)
            suspects.setdefault(kind, {})[claim] = (fits[0], chance)
    wrong = Counter(claim.passage for claim in reaches)
    explained: dict[Claim, _Slip] = {}
    for matches in suspects.values():
        # Several metrics that point to one slip are far less likely to be chance than each alone.
        chances = {claim.metric: chance for claim, (_, chance) in matches.items()}
        # Among many wrong numbers, some one will fit a slip.
        tries = max(wrong[claim.passage] for claim in matches)
        is_lone = len(matches) == 1 and tries >= _A_TABLE
        if math.prod(chances.values()) * max(tries / len(matches), 1) < ALPHA and not is_lone:
            explained |= {claim: slip for claim, (slip, _) in matches.items()}
    return explained


def _possible_slips(own: Panel, means: Mapping[Panel, set[float]]) -> Iterator[_Slip]:
    """The numbers that one slip would give. Two slips at once would explain almost anything."""
    for run in own.runs:
        scores = own.raw(run)
        total, above_zero = float(np.nansum(scores)), int((scores > 0).sum())
        if np.isnan(scores).any():
            yield _Slip("missing_as_zero", own, total / len(scores))
        if (scores == 0).any() and 0 < total < above_zero:
            yield _Slip("zeros_left_out", own, total / above_zero, above_zero)
    for other, its_means in means.items():
        cause = _mix_up(own, other)
        if cause:
            yield from (_Slip(cause, other, mean) for mean in its_means)


def _mix_up(own: Panel, other: Panel) -> str | None:
    if other is own:
        return None
    if other.questions is own.questions:
        return "other_metric"
    if other.metric is not own.metric:
        return None
    return "other_config" if other.questions.testset == own.questions.testset else "other_testset"


def _covered(number: PrintedValue, panel: Panel, candidates: Floats) -> float:
    """How much of the scale prints like one of the candidates."""
    means = np.unique(candidates.round(6))
    covered = len(means) * float(number[1])
    if panel.all_or_nothing and panel.count and is_attainable(number, panel.count):
        # Means that move in whole questions coincide far more often than their digits suggest.
        on_lattice = np.abs(means - np.round(means * panel.count) / panel.count) < TOLERANCE
        covered = max(covered, on_lattice.sum() / panel.count)
    return covered


def _explained(result: ClaimResult, slip: _Slip) -> ClaimResult:
    source, is_mix_up = slip.source, slip.cause.startswith("other_")
    names = {"metric": source.metric.name, "config": source.config, "asked": len(source.questions)}
    problem = phrase(f"claims.mistake.{slip.cause}", **names, n=slip.scored)
    result = replace(result, problem=problem, evidence=result.evidence[:1], cause=slip.cause)
    if slip.scored and slip.scored == result.claim.questions:
        # The author said which rows were left out, so the number is right as far as it goes.
        return replace(result, verdict="reproduced", remedy="qualify", impact=None)
    if is_mix_up and result.cite_as:
        result = replace(result, evidence=[phrase("claims.mistake.own", cite=result.cite_as)])
    return replace(
        result,
        verdict="misstated",
        remedy="relabel" if is_mix_up else "correct",
        cite_as=citation(source, result.claim) if source.count else None,
        impact=None if is_mix_up else result.impact,
    )
