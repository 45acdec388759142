"""What printed numbers give away when there are no rows to check them against."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ragaskit import catalogue
from ragaskit.checks.claims.ruling import Panels, Ruling, as_printed
from ragaskit.claim import Claim
from ragaskit.stats import ALPHA
from ragaskit.stats.intervals import padded_t
from ragaskit.stats.lattice import (
    PrintedValue,
    coincidence,
    fitting_counts,
    is_attainable,
    prints_as,
)
from ragaskit.wording import Phrase, phrase

_MOST_COUNTS = 1000  # past this many questions, almost any digits fit
_UNSTATED_COUNT = 100


def rule_on(claims: Sequence[Claim], panels: Panels) -> dict[Claim, Ruling]:
    peers: dict[tuple[str, int | None], set[PrintedValue]] = {}
    for claim in claims:
        values = peers.setdefault((claim.metric, claim.questions), set())
        values.update(_unit_scale(claim))
    hints = {key: list(_count_hints(*key, values)) for key, values in peers.items()}
    rulings = {}
    for claim in claims:
        single = len(claim.quotes) == 1
        ruling = _level(claim, hints[claim.metric, claim.questions]) if single else _change(claim)
        rulings[claim] = _untied(ruling, panels) if panels else ruling
    return rulings


def _scale(claim: Claim) -> catalogue.Metric:
    values = [float(quote.number.value) for quote in claim.quotes]
    return catalogue.describe(claim.metric, min(values), max(values))


def _unit_scale(claim: Claim) -> list[PrintedValue]:
    metric = _scale(claim)
    low, span = int(metric.low), max(int(metric.span), 1)
    return [((q.number.value - low) / span, q.number.unit / span) for q in claim.quotes]


def _untied(ruling: Ruling, panels: Panels) -> Ruling:
    """There are rows, but not for this claim. Say what is missing, and never guess."""
    claim = ruling.claim
    configs = list(dict.fromkeys(config for config, _ in panels))
    loose = [quote for quote in claim.quotes if quote.config is None]
    if not loose:
        key = "same" if len({q.config for q in claim.quotes}) < len(claim.quotes) else "metric"
        problem = phrase(f"claims.untied.{key}", metric=claim.metric)
    else:
        key = "label" if loose[0].label else "unlabelled"
        problem = phrase(f"claims.untied.{key}", label=loose[0].label, configs=configs)
    alike = [
        config
        for (config, metric), panel in panels.items()
        if metric == claim.metric and len(loose) == len(claim.quotes) == 1
        if any(prints_as(mean, as_printed(loose[0].number)) for mean in panel.printed_means)
    ]
    evidence = [phrase("claims.untied.alike", configs=alike)] if alike else ruling.evidence
    return Ruling(claim, "uncheckable", "unknown", problem, evidence)


def _level(claim: Claim, hints: list[Phrase]) -> Ruling:
    ruling = Ruling(claim, "uncheckable", "unknown", phrase("claims.printed.no_rows"), hints)
    if not (n := claim.questions):
        return ruling
    metric, (number,) = _scale(claim), _unit_scale(claim)
    total = min(max(float(number[0]), 0), 1) * n
    low, high = (metric.low + end * metric.span for end in padded_t(n, total, total)[:2])
    quote = claim.quotes[0]
    facts = {"n": n, "low": low, "high": high, "metric": claim.metric, "value": quote.number.text}
    widest = phrase("claims.printed.widest", **facts, question=metric.span / n)
    steps = n * (metric.grades or 0)
    if steps and not (is_attainable(number, steps) or is_attainable(number, steps, truncated=True)):
        problem = phrase("claims.printed.impossible", **facts)
        return replace(
            ruling, verdict="misstated", remedy="recount", problem=problem, cause="count"
        )
    whose = phrase("claims.cite.whose", config=quote.label) if quote.label else ""
    cite = phrase("claims.cite.printed", **facts, whose=whose)
    return replace(ruling, evidence=[*hints, widest], cite_as=cite)


def _count_hints(name: str, stated: int | None, values: set[PrintedValue]) -> Iterator[Phrase]:
    """Which counts of questions could have given these numbers of one metric."""
    metric, most = catalogue.describe(name), stated or _UNSTATED_COUNT
    if metric.lattice == "continuous" or most > _MOST_COUNTS:
        yield phrase("claims.printed.says_nothing")
        return
    grades = metric.grades or 1
    counts = fitting_counts(values, most, grades)
    cut = [] if counts else fitting_counts(values, most, grades, truncated=True)
    if not (fits := counts or cut):
        finer = ((g, fitting_counts(values, most, g)) for g in range(grades + 1, 7))
        grades, fits = next((fit for fit in finer if fit[1]), (0, []))
        example = phrase("claims.printed.example", grades=grades, counts=fits) if fits else ""
        yield phrase("claims.printed.no_fit", most=most, example=example)
        return
    premise = phrase("claims.printed.if_graded" if metric.grades else "claims.printed.if_binary")
    key = (
        "unstated"
        if not stated
        else "fits"
        if stated in fits
        else "short"
        if len(fits) == 1
        else "several"
    )
    short = most - fits[-1]
    yield phrase(f"claims.printed.{key}", premise=premise, counts=fits, most=most, short=short)
    if cut:
        yield phrase("claims.printed.truncated")
    chance = coincidence(values, most, grades)
    shown = np.format_float_positional(max(chance, 1e-9), 2, fractional=False, trim="-")
    yield phrase(f"claims.printed.{'weak' if chance > ALPHA else 'strong'}", chance=shown)


def _change(claim: Claim) -> Ruling:
    if not (n := claim.questions):
        return Ruling(claim, "uncheckable", "unknown", phrase("claims.printed.no_count"))
    (a, unit_a), (b, unit_b) = ((float(v), float(u)) for v, u in _unit_scale(claim))
    gap, slack = abs(b - a), (unit_a + unit_b) / 2

    def p(gap: float, squares: float) -> float:
        return padded_t(n, n * gap, max(squares, n * gap**2), -1.0).p

    # The gap could be spread evenly over the questions, or be the net of many wins and losses.
    best, worst = (
        p(min(gap + slack, 1), 0),
        p(max(gap - slack, 0), n * min(min(a + b, 2 - a - b) + slack, 1)),
    )
    facts = {
        "n": n,
        "questions": gap * n,
        "best": p(gap, 0),
        "worst": p(gap, n * min(a + b, 2 - a - b)),
    }
    evidence = [phrase("claims.printed.pairings", **facts)]
    if worst < ALPHA:
        return Ruling(claim, "supported", "keep", phrase("claims.printed.supported"), evidence)
    if best >= ALPHA and gap:
        before, after = (quote.number.text for quote in claim.quotes)
        cite = phrase("claims.cite.printed_change", metric=claim.metric, a=before, b=after, n=n)
        return Ruling(
            claim, "inconclusive", "withdraw", phrase("claims.printed.hopeless"), evidence, cite
        )
    return Ruling(claim, "uncheckable", "unknown", phrase("claims.printed.depends"), evidence)
