"""Check claims that have no rows, by their digits and their stated count of questions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ragaskit import catalogue
from ragaskit.catalogue import Metric
from ragaskit.claims.claim import Claim, ClaimResult
from ragaskit.stats import ALPHA
from ragaskit.stats.intervals import holm, padded_t
from ragaskit.stats.lattice import (
    PrintedValue,
    coincidence,
    fitting_counts,
    is_attainable,
)
from ragaskit.study import scales
from ragaskit.wording import Phrase, phrase

_MAX_COUNT = 1000  # past this many questions, almost any digits fit
_UNSTATED_COUNT = 100
_NEARLY_CERTAIN = 0.9


def check_digits(claims: Sequence[Claim]) -> dict[Claim, ClaimResult]:
    """What each claim's own digits and stated count show."""
    results: dict[Claim, ClaimResult] = {}
    # The numbers of one metric on one stated count are clues to a single denominator.
    groups: dict[tuple[Metric, int | None, str | None], list[Claim]] = defaultdict(list)
    changes: dict[Claim, int] = {}
    no_count = phrase("claims.printed.no_count")
    for claim in claims:
        if not claim.is_change:
            groups[_scale(claim), claim.questions, claim.passage.document].append(claim)
        elif claim.questions and not claim.count_is_remote:
            changes[claim] = claim.questions
        else:
            results[claim] = ClaimResult(claim, "uncheckable", "unknown", no_count)
    for (metric, stated, _), group in groups.items():
        hints = list(_count_hints(metric, stated, {_on_unit_scale(claim)[0] for claim in group}))
        results |= {claim: _check_level(claim, hints) for claim in group}
    adjusted = holm([_p_range(claim, n, rounded=True)[1] for claim, n in changes.items()])
    for (claim, n), p in zip(changes.items(), adjusted, strict=True):
        results[claim] = _check_change(claim, n, supported=p < ALPHA)
    return results


def _scale(claim: Claim) -> Metric:
    listed = catalogue.METRICS.get(claim.metric)
    return listed or scales.infer(claim.metric, [[float(q.number.value) for q in claim.quotes]])


def _on_unit_scale(claim: Claim) -> list[PrintedValue]:
    metric = _scale(claim)
    low, span = int(metric.low), max(int(metric.span), 1)
    numbers = (quote.number.on_scale(metric) for quote in claim.quotes)
    return [((value - low) / span, unit / span) for value, unit in numbers]


def _check_level(claim: Claim, hints: list[Phrase]) -> ClaimResult:
    result = ClaimResult(claim, "uncheckable", "unknown", phrase("claims.printed.no_rows"), hints)
    n = claim.questions
    if not n:
        return result
    metric, (number,) = _scale(claim), _on_unit_scale(claim)
    total = min(max(float(number[0]), 0), 1) * n
    low, high = (metric.low + end * metric.span for end in padded_t(n, total, total)[:2])
    quote = claim.quotes[0]
    facts = {"n": n, "low": low, "high": high, "metric": claim.metric, "value": quote.number.text}
    widest = phrase("claims.printed.widest", **facts, question=metric.span / n)
    steps = n * (metric.grades or 0)
    is_possible = not steps or any(is_attainable(number, steps, cut) for cut in (False, True))
    if not is_possible and not claim.count_is_remote:
        problem = phrase("claims.printed.impossible", **facts)
        return replace(
            result, verdict="misstated", remedy="recount", problem=problem, cause="count"
        )
    whose = phrase("claims.cite.whose", config=quote.name) if quote.name else ""
    cite = phrase("claims.cite.printed", **facts, whose=whose)
    return replace(result, evidence=[*hints, widest], cite_as=cite)


def _count_hints(metric: Metric, stated: int | None, values: set[PrintedValue]) -> Iterator[Phrase]:
    """Which counts of questions could have given these numbers of one metric."""
    most = stated or _UNSTATED_COUNT
    may_be_binary = metric.lattice != "continuous" and metric.span == 1
    if not (metric.grades or may_be_binary) or most > _MAX_COUNT:
        yield phrase("claims.printed.says_nothing")
        return
    grades = metric.grades or 1
    counts = fitting_counts(values, most, grades)
    cut = [] if counts else fitting_counts(values, most, grades, truncated=True)
    fits = counts or cut
    if not fits:
        finer = ((g, fitting_counts(values, most, g)) for g in range(grades + 1, 7))
        grades, fits = next((fit for fit in finer if fit[1]), (0, []))
        example = phrase("claims.printed.example", grades=grades, counts=fits) if fits else ""
        yield phrase("claims.printed.no_fit", most=most, example=example)
        return
    premise = phrase("claims.printed.if_graded" if metric.grades else "claims.printed.if_binary")
    facts = {"premise": premise, "counts": fits, "most": most, "short": most - fits[-1]}
    yield phrase(f"claims.printed.{_describe_fit(stated, fits)}", **facts)
    if cut:
        yield phrase("claims.printed.truncated")
    chance = coincidence(values, most, grades)
    if chance > _NEARLY_CERTAIN:
        yield phrase("claims.printed.worthless")
        return
    shown = np.format_float_positional(max(chance, 1e-9), 2, fractional=False, trim="-")
    yield phrase(f"claims.printed.{'weak' if chance > ALPHA else 'strong'}", chance=shown)


def _describe_fit(stated: int | None, fits: list[int]) -> str:
    """The key in the wording for how a stated count stands to the counts that fit."""
    if not stated:
        return "unstated"
    if stated in fits:
        return "fits"
    return "short" if len(fits) == 1 else "several"


def _p_range(claim: Claim, n: int, rounded: bool) -> tuple[float, float]:
    """A change's least and greatest p, however its questions may have paired up.

    At best the gap is spread evenly over the questions. At worst it is the net of as many wins and
    losses as possible. With `rounded`, each also takes the unprinted digits that push it further.
    """
    (a, unit_a), (b, unit_b) = ((float(v), float(u)) for v, u in _on_unit_scale(claim))
    slack = (unit_a + unit_b) / 2 if rounded else 0.0
    most_changed = min(min(a + b, 2 - a - b) + slack, 1)

    def p(gap: float, changed: float) -> float:
        return float(padded_t(n, n * gap, n * max(changed, gap**2), -1.0).p)

    return p(min(abs(b - a) + slack, 1), 0), p(max(abs(b - a) - slack, 0), most_changed)


def _check_change(claim: Claim, n: int, supported: bool) -> ClaimResult:
    (a, _), (b, _) = _on_unit_scale(claim)
    best, worst = _p_range(claim, n, rounded=False)
    questions = float(abs(b - a)) * n
    evidence = [phrase("claims.printed.pairings", n=n, questions=questions, best=best, worst=worst)]
    if supported:
        return ClaimResult(claim, "supported", "keep", phrase("claims.printed.supported"), evidence)
    best, worst = _p_range(claim, n, rounded=True)
    if best >= ALPHA and a != b:
        before, after = (quote.number.text for quote in claim.quotes)
        cite = phrase("claims.cite.printed_change", metric=claim.metric, a=before, b=after, n=n)
        problem = phrase("claims.printed.hopeless")
        return ClaimResult(claim, "inconclusive", "withdraw", problem, evidence, cite)
    why = "one_of_many" if worst < ALPHA else "depends"
    return ClaimResult(claim, "uncheckable", "unknown", phrase(f"claims.printed.{why}"), evidence)
