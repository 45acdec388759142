"""Check a claim such as "recall is 0.400" against its rows, and name the mistake in a wrong one."""

import math
import re
from collections import Counter, defaultdict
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
_MANY_WRONG = 4  # this many wrong numbers in one passage are not typos
_FEW, _VERY_FEW = 0.5, 0.2  # shares of the questions that have a score
# An author's statement that a row without a score was counted as 0.
_MISSING_AS_ZERO = re.compile(
    r"(?:(?<![a-z])(?:nan|null|missing|fail|error)|缺失|失败|空值).{0,60}"
    r"(?:(?<![\d.])0(?:\.0+)?(?!\.?\d)|zero|零)|fillna\(0",
    re.IGNORECASE,
)


class _FairMean(NamedTuple):
    """One fair way to take a mean of the rows."""

    value: float
    counts: set[int]  # of the rows or questions that it is over
    replay: int | None = None


class _Mistake(NamedTuple):
    """A mistake, and the number that it would give."""

    cause: str
    source: Panel  # whose rows give the number
    value: float
    scored: int | None = None  # the count that the author would then state


def check_levels(levels: Mapping[Claim, Panel], evidence: Evidence) -> dict[Claim, ClaimResult]:
    """A result for each claim, against the panel that it is tied to."""
    results: dict[Claim, ClaimResult] = {}
    wrong: dict[Claim, float] = {}  # each with the width of the range that it might have fallen in
    passages: dict[Passage, list[Claim]] = defaultdict(list)
    together = Counter((claim.passage, panel) for claim, panel in levels.items())
    for claim, panel in levels.items():
        passages[claim.passage].append(claim)
        if not panel.count:
            problem = phrase("claims.level.unscored", config=panel.config, metric=claim.metric)
            results[claim] = ClaimResult(claim, "uncheckable", "unknown", problem)
            wrong[claim] = panel.metric.span
            continue
        is_alone = together[claim.passage, panel] == 1
        result = _check_equal(claim, panel, is_alone) or _check_with_zeros(claim, panel)
        if not result:
            result, wrong[claim] = _check_different(claim, panel, evidence)
        results[claim] = result
    for claim, mistake in _find_mistakes(wrong, levels, evidence.panels).items():
        results[claim] = _with_mistake(results[claim], mistake)
    for claims in passages.values():
        results.update(_mark_another_run([results[claim] for claim in claims]))
        results.update(_mark_reversed_winners([results[claim] for claim in claims], levels))
    return results


def _number(claim: Claim, panel: Panel) -> PrintedValue:
    return claim.quotes[0].number.on_scale(panel.metric)


def _means(panel: Panel) -> list[_FairMean]:
    """Each run's mean, then the mean of those, then the audited mean."""
    runs = [
        _FairMean(mean, {panel.rows_scored(run)}, run.replay)
        for run, mean in zip(panel.runs, panel.printed_means, strict=True)
        if not math.isnan(mean)
    ]
    counts = {count for run in runs for count in run.counts}
    pooled = _FairMean(sum(run.value for run in runs) / len(runs), counts)
    return [*runs, pooled, _FairMean(panel.to_scale(panel.mean), {panel.count})]


def _citation(panel: Panel, claim: Claim, one_replay: bool = False) -> Phrase:
    """The audited mean in a sentence, with its denominator and interval.

    With `one_replay`, the claim's figure is one that only one of the replays gave.
    """
    level, (quote,) = panel.level, claim.quotes
    decimals = deserved_decimals(level.low, level.high)
    mean, low, high = (f"{value:.{decimals}f}" for value in (level.mean, level.low, level.high))
    both = phrase("claims.cite.one_replay", value=quote.number.text, mean=mean)
    means = panel.means[panel.scored]
    whole = panel.metric.span == 1 and np.abs(means - means.round()).max() <= TOLERANCE
    counts = {"passed": round(means.sum()), "scored": level.scored, "asked": level.questions}
    return phrase(
        "claims.cite.level",
        metric=level.metric,
        config=" / ".join(filter(None, [level.config, quote.category])),
        mean=both if one_replay else mean,
        low=low,
        high=high,
        counts=phrase("claims.cite.passed" if whole else "claims.cite.scored", **counts),
        replays=phrase("claims.cite.replays", n=len(panel.runs)) if panel.runs[1:] else "",
    )


def _result(
    claim: Claim, panel: Panel, verdict: str, remedy: Remedy, problem: Phrase, *more: Phrase
) -> ClaimResult:
    """A result whose evidence is what the rows give, and then any `more`."""
    decimals = min(max(len(str(claim.quotes[0].number.unit.denominator)) - 1, 3), 6)
    means = [f"{mean:.{decimals}f}" for mean in panel.printed_means if not math.isnan(mean)]
    key = "claims.level.replays" if len(means) > 1 else "claims.level.rows"
    rows = phrase(key, config=panel.config, means=means, over=denominator.counts_phrase(panel))
    cite, measured = _citation(panel, claim), panel.to_scale(panel.mean)
    return ClaimResult(claim, verdict, remedy, problem, [rows, *more], cite, measured=measured)


def _check_equal(claim: Claim, panel: Panel, is_alone: bool) -> ClaimResult | None:
    """The result if some fair mean prints as the claim does, with any flaw that remains.

    `is_alone` is False if the passage gives other numbers of these rows, such as each replay's.
    """
    means = _means(panel)
    fits, cause = _fitting_means(_number(claim, panel), means, panel)
    if not fits:
        return None
    result = _result(claim, panel, "reproduced", "keep", phrase("claims.level.reproduced"))
    if cause:
        evidence = [*result.evidence, phrase(f"claims.level.{cause}")]
        result = replace(result, evidence=evidence, cause=cause)
    one_replay = len(panel.runs) > 1 and all(fit.replay for fit in fits)
    if one_replay:
        result = replace(result, cite_as=_citation(panel, claim, one_replay=True))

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
    *runs, pooled, audited = means
    values = [run.value for run in runs]
    best = min(values) if panel.metric.lower_is_better else max(values)
    if one_replay and is_alone and all(fit.value == best for fit in fits):
        problem = phrase("claims.level.best_replay", n=len(panel.runs))
        return replace(result, remedy="qualify", problem=problem, cause="best_replay")
    if audited not in fits and abs(pooled.value - audited.value) > _VISIBLE * panel.metric.span:
        problem = phrase("claims.level.unfair_rows", mean=audited.value)
        return replace(result, remedy="qualify", problem=problem, cause="unfair_rows")
    return result


def _fitting_means(
    number: PrintedValue, means: list[_FairMean], panel: Panel
) -> tuple[list[_FairMean], str | None]:
    """The means that give a number, and the cause if they give it only nearly."""
    fits = [mean for mean in means if prints_as(mean.value, number)]
    if fits:
        return fits, None
    value, unit = map(float, number)
    fits = [mean for mean in means if prints_as(mean.value, number, truncated=True)]
    # Cutting off the second digit would let 0.8 pass for 0.89.
    if fits and unit < panel.metric.span / 10:
        return fits, "truncated"
    slack = unit / 2 + _rounding_error(panel)
    return [mean for mean in means if abs(mean.value - value) <= slack], "rounded_rows"


def _rounding_error(panel: Panel) -> float:
    """How far the mean may have moved, if the scores were rounded when they were saved."""
    scores = panel.by_row.raw[~np.isnan(panel.by_row.raw)]
    # Scores such as 0.5, 0.75 and 0.8 are exact as they stand.
    inexact = scores[np.abs(scores * 20 - np.round(scores * 20)) > 1e-7]
    for decimals in range(2, 7):
        if np.all(np.abs(inexact - inexact.round(decimals)) < 1e-9):
            # Equal scores are off in the same direction. The errors of the others mostly cancel.
            _, counts = np.unique(inexact, return_counts=True)
            at_worst, at_random = len(inexact) / 2, math.hypot(*counts)
            return min(at_worst, at_random) / 10.0**decimals / len(scores)
    return 0.0


def _misstates_count(claim: Claim, panel: Panel, counts: set[int]) -> bool:
    # A count from another section is the claim's only if it is that of the questions asked.
    is_meant = not claim.count_is_remote or claim.questions == panel.level.questions
    return is_meant and claim.questions is not None and claim.questions not in counts


def _check_with_zeros(claim: Claim, panel: Panel) -> ClaimResult | None:
    """The result if the claim counts missing rows as 0, and its author may have meant it so."""
    means = [float(np.nan_to_num(run.scores[panel.metric.name]).mean()) for run in panel.runs]
    if not any(prints_as(mean, _number(claim, panel)) for mean in means):
        return None
    sections, tie = claim.passage.section.chain(), claim.quotes[0].tie
    texts = [text for section in sections for text in (section.title, *section.sentences)]
    # A repository may declare it anywhere. Only a count of the scored rows says otherwise.
    is_denied = claim.questions == panel.count and not claim.count_is_remote
    may_be_declared = tie and tie.scanned and not is_denied
    if not may_be_declared and not any(map(_MISSING_AS_ZERO.search, texts)):
        return None
    problem = phrase("claims.mistake.missing_as_zero")
    return replace(_result(claim, panel, "reproduced", "qualify", problem), cause="missing_as_zero")


def _check_different(claim: Claim, panel: Panel, evidence: Evidence) -> tuple[ClaimResult, float]:
    """The result for a number that the rows do not give, and the width of the range it is in."""
    *_, pooled, audited = _means(panel)
    (value, unit), span = map(float, _number(claim, panel)), panel.metric.span
    gap = min(abs(value - pooled.value), abs(value - audited.value))
    band, basis = _rerun_band(unit, panel, evidence)
    verdict = "not_reproduced" if gap <= band else "contradicted"
    facts = [
        phrase("claims.level.gap", gap=gap, question=panel.one_question),
        phrase(f"claims.level.band_{basis}", band=band),
    ]
    if _misstates_count(claim, panel, pooled.counts | audited.counts):
        scored = sorted(pooled.counts)
        facts.insert(0, phrase("claims.level.count", stated=claim.questions, scored=scored))
    problem = phrase(f"claims.level.{verdict}", value=claim.quotes[0].number.text)
    result = _result(claim, panel, verdict, "correct", problem, *facts)
    harmless = min(max(evidence.margin * span, panel.one_question), band)
    if gap > harmless + TOLERANCE:
        result = replace(result, impact=phrase("erratum.impact.replace"))
    return result, min(2 * band, span) if gap <= band else span


def _rerun_band(unit: float, panel: Panel, evidence: Evidence) -> tuple[float, str]:
    """How far a rerun may lie from the rows, and whether that was `measured` or `assumed`."""
    noise, span = evidence.noise[panel], panel.metric.span
    width, basis = unmeasured_band(panel.mean, panel.count), "assumed"
    if noise.basis == "replays":
        judged = [p for p in evidence.panels if p.config == panel.config and p.metric.judged]
        # Replays that may have come from a cache must not narrow the band.
        if not looks_cached([evidence.noise[each] for each in judged]):
            width = rerun_band(noise.sd / span, panel.count, noise.replays, noise.replays)
            basis = "measured"
    # A mean that moves in whole questions is coarser than its printed digits.
    slack = max(unit, panel.one_question if panel.all_or_nothing else 0) / 2
    return min(width * span + slack, span), basis


# Whole tables


def _mark_another_run(results: list[ClaimResult]) -> Iterator[tuple[Claim, ClaimResult]]:
    """Give a cause to the wrong numbers of a passage that is stale, or nearly all wrong."""
    wrong = [result for result in results if result.remedy == "correct" and not result.cause]
    is_another = len(wrong) >= _MANY_WRONG and 4 * len(wrong) > 3 * len(results)
    for result in wrong:
        tie = result.claim.quotes[0].tie
        if tie and (tie.stale or is_another):
            cause = "stale" if tie.stale else "other_run"
            kind = phrase("claims.kind.table" if result.claim.passage.rows else "claims.kind.text")
            key = "shuffled" if tie.how.key.endswith("shuffled") else cause
            problem = phrase(f"claims.level.{key}", commit=tie.commit, kind=kind)
            yield result.claim, replace(result, cause=cause, problem=problem)


def _mark_reversed_winners(
    results: list[ClaimResult], levels: Mapping[Claim, Panel]
) -> Iterator[tuple[Claim, ClaimResult]]:
    """Mark the wrong numbers of each metric on which the rows have another winner than a table."""
    by_metric: dict[str, list[ClaimResult]] = defaultdict(list)
    for result in results:
        if not math.isnan(result.measured) and result.claim.passage.rows:
            by_metric[result.claim.metric].append(result)
    for metric, own in by_metric.items():
        best = min if levels[own[0].claim].metric.lower_is_better else max
        claimed = best(own, key=lambda result: result.claim.quotes[0].number.value)
        actual = best(own, key=lambda result: result.measured)
        a, b = claimed.claim.quotes[0], actual.claim.quotes[0]
        if a.number.value != b.number.value and claimed.measured != actual.measured:
            impact = phrase("erratum.impact.reversed", metric=metric, a=a.name, b=b.name)
            for result in (claimed, actual):
                if result.remedy == "correct":
                    yield result.claim, replace(result, impact=impact)


# Mistakes


def _find_mistakes(
    wrong: Mapping[Claim, float], levels: Mapping[Claim, Panel], panels: Sequence[Panel]
) -> dict[Claim, _Mistake]:
    """The mistake behind each wrong number, if only one fits and chance would not explain it."""
    means = {p: {mean.value for mean in _means(p)[:-1]} for p in panels if p.count and wrong}
    possible = {own: list(_possible_mistakes(own, means)) for own in {levels[c] for c in wrong}}
    values = {own: np.array([each.value for each in possible[own]]) for own in possible}
    # The numbers that point to the same mistake, each with its chance of a coincidence.
    groups: dict[tuple[str, str, str], dict[Claim, tuple[_Mistake, float]]] = defaultdict(dict)
    for claim, width in wrong.items():
        panel, tie = levels[claim], claim.quotes[0].tie
        number = _number(claim, panel)
        near = np.flatnonzero(np.abs(values[panel] - float(number[0])) <= float(number[1]))
        fits = [possible[panel][at] for at in near if prints_as(values[panel][at], number)]
        if len({(fit.cause, fit.source) for fit in fits}) == 1 and tie and not tie.stale:
            chance = min(1.0, _covered_width(number, panel, values[panel]) / width)
            if fits[0].scored and fits[0].scored == claim.questions:
                chance /= len(panel.questions)  # the stated count fits the mistake too
            groups[panel.config, fits[0].cause, fits[0].source.config][claim] = (fits[0], chance)
    wrong_in = Counter(claim.passage for claim in wrong)
    found: dict[Claim, _Mistake] = {}
    for group in groups.values():
        # Several metrics that point to one mistake are far less likely to be chance than one.
        chances = {claim.metric: chance for claim, (_, chance) in group.items()}
        # Among many wrong numbers, one or another will fit some mistake.
        tries = max(wrong_in[claim.passage] for claim in group)
        is_lone = len(group) == 1 and tries >= _MANY_WRONG
        if math.prod(chances.values()) * max(tries / len(group), 1) < ALPHA and not is_lone:
            found |= {claim: mistake for claim, (mistake, _) in group.items()}
    return found


def _possible_mistakes(own: Panel, means: Mapping[Panel, set[float]]) -> Iterator[_Mistake]:
    """The numbers that one mistake would give. Two at once would explain almost anything."""
    for run in own.runs:
        scores = own.by_row.raw[own.rows.of(run)]
        total, above_zero = float(np.nansum(scores)), int((scores > 0).sum())
        if np.isnan(scores).any():
            yield _Mistake("missing_as_zero", own, total / len(scores))
        if (scores == 0).any() and 0 < total < above_zero:
            yield _Mistake("zeros_left_out", own, total / above_zero, above_zero)
    for other, values in means.items():
        if other is own:
            continue
        if other.questions is own.questions:
            yield from (_Mistake("other_metric", other, value) for value in values)
        elif other.metric is own.metric:
            same_set = other.questions.testset == own.questions.testset
            cause = "other_config" if same_set else "other_testset"
            yield from (_Mistake(cause, other, value) for value in values)


def _covered_width(number: PrintedValue, panel: Panel, candidates: Floats) -> float:
    """How much of the scale prints like one of the candidates."""
    means = np.unique(candidates.round(6))
    covered = len(means) * float(number[1])
    if panel.all_or_nothing and panel.count and is_attainable(number, panel.count):
        # Means that move in whole questions coincide far more often than their digits suggest.
        on_lattice = np.abs(means - np.round(means * panel.count) / panel.count) < TOLERANCE
        covered = max(covered, on_lattice.sum() / panel.count)
    return covered


def _with_mistake(result: ClaimResult, mistake: _Mistake) -> ClaimResult:
    """The result for a wrong number, now that its cause is known."""
    source, cause = mistake.source, mistake.cause
    names = {"metric": source.metric.name, "config": source.config, "asked": len(source.questions)}
    problem = phrase(f"claims.mistake.{cause}", **names, n=mistake.scored)
    result = replace(result, problem=problem, evidence=result.evidence[:1], cause=cause)
    if mistake.scored and mistake.scored == result.claim.questions:
        # The author said which rows were left out, so the number is right as far as it goes.
        return replace(result, verdict="reproduced", remedy="qualify", impact=None)
    cite = _citation(source, result.claim) if source.count else None
    if not cause.startswith("other_"):
        return replace(result, verdict="misstated", remedy="correct", cite_as=cite)
    if result.cite_as:
        result = replace(result, evidence=[phrase("claims.mistake.own", cite=result.cite_as)])
    return replace(result, verdict="misstated", remedy="relabel", cite_as=cite, impact=None)
