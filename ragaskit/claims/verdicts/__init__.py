"""Give each linked claim a verdict.

A change is checked here, against its pair's comparison. `levels` checks a single number against its
rows, and `digits` examines what has no rows.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ragaskit.checks.comparisons import DECIDED, Comparison
from ragaskit.checks.evidence import Evidence, Published
from ragaskit.claims.claim import JOINED, Claim, ClaimResult, Quote, Remedy, Tie, joined_run
from ragaskit.claims.verdicts import digits
from ragaskit.claims.verdicts.levels import check_levels
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.study import Study
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

# What the rows can say of a change, by its key in the wording: the verdict, and the remedy.
_OUTCOMES: dict[str, tuple[str, Remedy]] = {
    "supported": ("supported", "keep"),
    "negligible": ("supported", "keep"),
    "likely": ("likely", "keep"),
    "overstated": ("supported", "qualify"),
    "this_set_only": ("this_set_only", "qualify"),
    "equivalent": ("equivalent", "withdraw"),
    "chance": ("inconclusive", "withdraw"),
    "missing": ("inconclusive", "withdraw"),
    "multiplicity": ("inconclusive", "withdraw"),
    "unchanged_inputs": ("inconclusive", "withdraw"),
    "reversed": ("inconclusive", "withdraw"),
    "contradicted": ("contradicted", "withdraw"),
    "tie_equivalent": ("equivalent", "keep"),
    "tie_inconclusive": ("inconclusive", "qualify"),
    "tie_contradicted": ("contradicted", "withdraw"),
}


def published(claims: Sequence[Claim], part: tuple[str, str] | None = None) -> list[Published]:
    """The numbers of linked claims, as the checks and the figures take them."""

    def config(tie: Tie | None) -> str | None:
        return tie.config if tie and tie.part == part and not tie.is_past else None

    return [
        Published(
            claim.metric,
            tuple(config(quote.tie) for quote in claim.quotes),
            tuple(float(quote.number.value) for quote in claim.quotes),
            tuple(quote.number.text for quote in claim.quotes),
        )
        for claim in claims
        if not _is_unasked(claim)
    ]


def check(claims: Sequence[Claim], evidence: Evidence) -> list[ClaimResult]:
    """A result for each linked claim. A change is followed by its two numbers as levels."""
    claims = _with_levels(claims)
    by_part: dict[tuple[str, str] | None, list[Claim]] = defaultdict(list)
    results: dict[Claim, ClaimResult] = {}
    for claim in claims:
        tie = claim.quotes[0].tie
        if tie and all(quote.tie and not quote.tie.is_past for quote in claim.quotes):
            by_part[tie.part].append(claim)
        elif tie and not claim.is_change:
            problem = phrase("claims.level.past", file=tie.file, commit=tie.commit)
            results[claim] = ClaimResult(claim, "reproduced", "keep", problem, cause="past")
    for part, own in by_part.items():
        results |= _check_against(own, _evidence_of(part, own, evidence) if part else evidence)
    _qualify_changes(results)
    for claim, result in digits.check_digits([c for c in claims if c not in results]).items():
        results[claim] = _explain_unchecked(result) if evidence.study.configs else result

    # Beside claims that the user asked about, a stored average matters only if it fails.
    if not all(map(_is_unasked, claims)):
        claims = [claim for claim in claims if not _is_unasked(claim) or results[claim].failed]
    return [_with_judge_caveat(results[claim], evidence) for claim in claims]


def _is_unasked(claim: Claim) -> bool:
    """Whether a claim is an average that `audit` came across beside the rows."""
    return claim.passage.kind == "stored" and not claim.passage.document


def _key(claim: Claim, quote: Quote) -> tuple[str | None, ...]:
    """What is equal for two places where a document states the same number."""
    return claim.passage.document, claim.metric, quote.name, quote.number.text


def _with_levels(claims: Sequence[Claim]) -> list[Claim]:
    """Follow each change with its two numbers as levels, unless they are stated elsewhere."""
    stated = {_key(claim, claim.quotes[0]) for claim in claims if not claim.is_change}
    expanded = []
    for claim in claims:
        expanded.append(claim)
        for quote in claim.quotes:
            if _key(claim, quote) not in stated:
                stated.add(_key(claim, quote))
                expanded.append(replace(claim, quotes=(quote,)))
    return expanded


def _evidence_of(part: tuple[str, str], claims: list[Claim], evidence: Evidence) -> Evidence:
    """The evidence of one category's rows, or of all the configurations' rows together."""
    whole = joined_run(evidence.study.runs) if part == JOINED else None
    configs = sorted({quote.config for claim in claims for quote in claim.quotes if quote.config})
    study = Study((whole,)) if whole else evidence.study.select(configs, None, **dict([part]))
    numbers = published(claims, part)
    return Evidence(
        study, margin=evidence.margin, published=numbers, experiments=evidence.experiments
    )


def _panels(claim: Claim, evidence: Evidence) -> list[Panel | None]:
    """The scores behind a claim's first and last number."""
    return [evidence.panel(claim.quotes[end].config, claim.metric) for end in (0, -1)]


def _check_against(claims: list[Claim], evidence: Evidence) -> dict[Claim, ClaimResult]:
    levels: dict[Claim, Panel] = {}
    results: dict[Claim, ClaimResult] = {}
    for claim in claims:
        a, b = _panels(claim, evidence)
        if a and not claim.is_change:
            levels[claim] = a
        elif a and b and a is not b:
            results[claim] = _check_change(claim, a, b, evidence.compare(a, b))
    return results | check_levels(levels, evidence)


def _qualify_changes(results: dict[Claim, ClaimResult]) -> None:
    """Qualify each change that holds, but not between the numbers that were published."""
    wrong = {_key(c, c.quotes[0]) for c in results if results[c].remedy in ("correct", "relabel")}
    for claim, result in results.items():
        holds = claim.is_change and result.remedy == "keep" and result.verdict != "equivalent"
        if holds and any(_key(claim, quote) in wrong for quote in claim.quotes):
            problem = phrase("claims.change.other_numbers")
            results[claim] = replace(result, remedy="qualify", problem=problem)


def _explain_unchecked(result: ClaimResult) -> ClaimResult:
    """Where there are rows, but none for this claim, say what is missing."""
    claim = result.claim
    untied = [quote for quote in claim.quotes if not quote.tie]
    if untied:
        problem = untied[0].doubt or result.problem
    elif any(quote.tie and quote.tie.is_past for quote in claim.quotes):
        problem = phrase("claims.untied.past")
    elif claim.is_change and claim.quotes[0].config == claim.quotes[1].config:
        problem = phrase("claims.untied.same")
    else:
        problem = phrase("claims.untied.metric", metric=claim.metric)
    return ClaimResult(claim, "uncheckable", "unknown", problem, result.evidence, result.cite_as)


def _with_judge_caveat(result: ClaimResult, evidence: Evidence) -> ClaimResult:
    """Qualify a result whose judge disagrees with people's labels."""
    a, b = _panels(result.claim, evidence)
    caveat = evidence.judge_check.caveat(a, b) if a and b else None
    if not caveat or not result.cite_as or result.claim.quotes[0].category:
        return result
    cite_as = phrase("agreement.cite.qualified", cite=result.cite_as, caveat=caveat)
    if result.remedy == "keep":
        return replace(result, cite_as=cite_as, remedy="qualify", problem=caveat)
    return replace(result, cite_as=cite_as)


# Changes


def _check_change(claim: Claim, a: Panel, b: Panel, row: Comparison) -> ClaimResult:
    names = {"a": row.a, "b": row.b, "metric": row.metric, "paired": row.paired}
    if row.reason == "unpaired" and a.questions.testset == b.questions.testset:
        problem = phrase("claims.change.unscored", **names)
        return ClaimResult(claim, "uncheckable", "withdraw", problem)
    if row.reason:
        problem = phrase(f"claims.change.{row.reason}", **names)
        return ClaimResult(claim, "uncheckable", "unknown", problem)
    (before, unit_a), (after, unit_b) = (q.number.on_scale(a.metric) for q in claim.quotes)
    claimed, slack = float(after - before), float(unit_a + unit_b) / 2
    outcome = _change_outcome(row, claimed, slack) if claimed else _no_change_outcome(row)
    verdict, remedy = _OUTCOMES[outcome]
    decimals = deserved_decimals(row.low, row.high)
    figures = {name: f"{getattr(row, name):+z.{decimals}f}" for name in ("delta", "low", "high")}
    cite = phrase(f"claims.cite.{verdict}", result=phrase("claims.cite.change", **names, **figures))
    evidence = list(_change_evidence(row, claimed, a.metric.span))
    problem = phrase(f"claims.change.{outcome}")
    return ClaimResult(claim, verdict, remedy, problem, evidence, cite, measured=row.delta)


def _change_outcome(row: Comparison, claimed: float, slack: float) -> str:
    """The outcome for a claimed difference, which rounding may have moved by `slack`."""
    if claimed * row.delta < 0 and row.verdict in DECIDED:
        return "contradicted" if row.wins else "reversed"
    if row.verdict == "supported" and abs(claimed) - slack > max(-row.low, row.high):
        return "overstated"
    if row.verdict == "inconclusive":
        return "unchanged_inputs" if row.doubt == "same_inputs" else row.doubt or "chance"
    return row.label


def _no_change_outcome(row: Comparison) -> str:
    """The outcome for a claim that two configurations score the same."""
    if row.negligible:
        return "tie_equivalent"
    return "tie_contradicted" if row.wins else "tie_inconclusive"


def _change_evidence(row: Comparison, claimed: float, span: float) -> Iterator[Phrase]:
    questions = abs(claimed) * row.paired / span
    yield phrase("claims.change.claimed", claimed=claimed, questions=questions, paired=row.paired)
    yield phrase("claims.change.measured", **vars(row))
    if row.same_verdicts and row.passes:
        yield phrase("claims.change.same_verdicts", n=row.passes)
    if not math.isnan(row.in_noise) and row.delta and claimed:
        yield phrase("claims.change.noise", times=row.in_noise * abs(claimed / row.delta))
    if row.undone_by_gaps:
        yield phrase("claims.change.filled", low=row.filled_low, high=row.filled_high)
    elif row.verdict == "supported":
        yield phrase("claims.change.fragility", n=row.fragility)
    elif claimed and row.verdict not in ("equivalent", "likely"):
        needed = row.spread.questions_needed(min(abs(claimed) / span, 1))
        yield phrase(
            "claims.change.needed", metric=row.metric, detectable=row.detectable, needed=needed
        )
