"""Claims such as "recall rose from 0.35 to 0.40", checked against the rows."""

import math
from collections.abc import Iterator, Sequence

from ragaskit.checks.comparisons import DECIDED, Comparison, Sides
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.pair import Pair
from ragaskit.claim import Claim
from ragaskit.claims.checking.ruling import ClaimResult, Panels, Remedy, on_scale
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.wording import Phrase, phrase

# What the rows can say of a claim, by its key in the wording: the verdict, and the remedy.
_OUTCOMES: dict[str, tuple[str, Remedy]] = {
    "supported": ("supported", "keep"),
    "negligible": ("supported", "keep"),
    "overstated": ("supported", "qualify"),
    "this_set_only": ("this_set_only", "qualify"),
    "equivalent": ("equivalent", "withdraw"),
    "inconclusive": ("inconclusive", "withdraw"),
    "undone_by_gaps": ("inconclusive", "withdraw"),
    "reversed": ("inconclusive", "withdraw"),
    "contradicted": ("contradicted", "withdraw"),
    "tie_equivalent": ("equivalent", "keep"),
    "tie_inconclusive": ("inconclusive", "qualify"),
    "tie_contradicted": ("contradicted", "withdraw"),
}


def rule_on(
    claims: Sequence[Claim], panels: Panels, evidence: Evidence
) -> dict[Claim, ClaimResult]:
    """Rulings on the claims whose two sides can both be tied to rows."""
    tied: dict[Claim, Sides] = {}
    for claim in claims:
        a, b = (panels.get((quote.config, claim.metric)) for quote in claim.quotes)
        if a and b and a is not b:
            tied[claim] = (a, b)
    return {
        claim: _ruling(claim, Pair.of(*sides), evidence.compare(*sides))
        for claim, sides in tied.items()
    }


def _ruling(claim: Claim, pair: Pair, row: Comparison) -> ClaimResult:
    names = {"a": row.a, "b": row.b, "metric": row.metric, "paired": row.paired}
    if row.verdict == "uncheckable":
        why = "judges_differ" if pair.judges_differ else "unpaired"
        return ClaimResult(claim, "uncheckable", "unknown", phrase(f"claims.change.{why}", **names))
    (before, unit_a), (after, unit_b) = (on_scale(q.number, pair.a.metric) for q in claim.quotes)
    claimed, slack = float(after - before), float(unit_a + unit_b) / 2
    outcome = _change_outcome(row, claimed, slack) if claimed else _tie_outcome(row)
    verdict, remedy = _OUTCOMES[outcome]
    decimals = deserved_decimals(row.low, row.high)
    figures = {name: f"{getattr(row, name):+z.{decimals}f}" for name in ("delta", "low", "high")}
    cite = phrase(f"claims.cite.{verdict}", result=phrase("claims.cite.change", **names, **figures))
    problem, evidence = phrase(f"claims.change.{outcome}"), list(_evidence(pair, row, claimed))
    return ClaimResult(claim, verdict, remedy, problem, evidence, cite, measured=row.delta)


def _change_outcome(row: Comparison, claimed: float, slack: float) -> str:
    if claimed * row.delta < 0 and row.verdict in DECIDED:
        return "contradicted" if row.verdict == "supported" else "reversed"
    if row.verdict == "supported" and abs(claimed) - slack > max(-row.low, row.high):
        return "overstated"
    return "undone_by_gaps" if row.undone_by_gaps else row.label


def _tie_outcome(row: Comparison) -> str:
    if row.negligible:
        return "tie_equivalent"
    return "tie_contradicted" if row.verdict == "supported" else "tie_inconclusive"


def _evidence(pair: Pair, row: Comparison, claimed: float) -> Iterator[Phrase]:
    span = pair.a.metric.span
    questions = abs(claimed) * row.paired / span
    yield phrase("claims.change.claimed", claimed=claimed, questions=questions, paired=row.paired)
    p = "< 0.001" if row.p < 0.001 else f"= {row.p:.3f}"
    yield phrase("claims.change.measured", **vars(row) | {"p": p})
    if row.same_verdicts and (passes := int((pair.a.times_full[pair.in_a] > 0).sum())):
        yield phrase("claims.change.same_verdicts", n=passes)
    if not math.isnan(row.in_noise) and row.delta and claimed:
        yield phrase("claims.change.noise", times=row.in_noise * abs(claimed / row.delta))
    if row.undone_by_gaps:
        yield phrase("claims.change.filled", low=row.filled_low, high=row.filled_high)
    elif row.verdict == "supported":
        yield phrase("claims.change.fragility", n=row.fragility)
    elif claimed and row.verdict != "equivalent":
        needed = row.spread.questions_needed(min(abs(claimed) / span, 1))
        yield phrase("claims.change.needed", detectable=row.detectable, needed=needed)
