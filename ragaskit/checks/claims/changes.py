"""Claims such as "recall rose from 0.35 to 0.40", checked against the rows."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ragaskit.checks.claims.ruling import Panels, Remedy, Ruling
from ragaskit.checks.comparisons import Comparison, Sides, compare, spread_of
from ragaskit.checks.noise import Noise
from ragaskit.checks.pair import Pair
from ragaskit.checks.panel import Panel
from ragaskit.claim import Claim
from ragaskit.stats import ALPHA
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.wording import Phrase, phrase

_REMEDIES: dict[str, Remedy] = {"supported": "keep", "this_set_only": "qualify"}


def rule_on(
    claims: Sequence[Claim], panels: Panels, noise: Mapping[Panel, Noise], margin: float
) -> dict[Claim, Ruling]:
    """Rulings on the claims whose two sides can both be tied to rows."""
    tied: dict[Claim, Sides] = {}
    for claim in claims:
        a, b = (panels.get((quote.config, claim.metric)) for quote in claim.quotes)
        if a and b and a is not b:
            tied[claim] = (a, b)
    family = list(dict.fromkeys(tied.values()))
    compared = dict(zip(family, compare(family, noise, margin), strict=True))
    return {
        claim: _ruling(claim, Pair.of(*sides), compared[sides]) for claim, sides in tied.items()
    }


def _ruling(claim: Claim, pair: Pair, row: Comparison) -> Ruling:
    names = {"a": row.a, "b": row.b, "metric": row.metric, "paired": row.paired}
    if row.verdict == "uncheckable":
        why = "judges_differ" if pair.judges_differ else "unpaired"
        return Ruling(claim, "uncheckable", "unknown", phrase(f"claims.change.{why}", **names))
    claimed = float(claim.quotes[-1].number.value - claim.quotes[0].number.value)
    verdict = row.verdict
    if claimed * row.delta <= 0 and verdict == "supported":
        verdict = "equivalent" if row.negligible and not claimed else "contradicted"
    elif claimed * row.delta <= 0 and verdict == "this_set_only":
        verdict = "inconclusive"
    remedy = _REMEDIES.get(verdict, "withdraw")
    if not claimed and verdict != "contradicted":
        remedy = "keep" if verdict == "equivalent" else "qualify"
    decimals = deserved_decimals(row.low, row.high)
    figures = {name: f"{getattr(row, name):+z.{decimals}f}" for name in ("delta", "low", "high")}
    key = "negligible" if verdict == "supported" and row.negligible else verdict
    cite = phrase(f"claims.cite.{verdict}", result=phrase("claims.cite.change", **names, **figures))
    evidence = list(_evidence(pair, row, claimed))
    problem = phrase(
        f"claims.change.{key}"
        if claimed or remedy == "withdraw"
        else f"claims.change.tie_{verdict}"
    )
    return Ruling(claim, verdict, remedy, problem, evidence, cite, measured=row.delta)


def _evidence(pair: Pair, row: Comparison, claimed: float) -> Iterator[Phrase]:
    span = pair.a.metric.span
    questions = abs(claimed) * row.paired / span
    yield phrase("claims.change.claimed", claimed=claimed, questions=questions, paired=row.paired)
    yield phrase("claims.change.measured", **vars(row))
    if row.same_verdicts and (passes := int((pair.a.times_full[pair.in_a] > 0).sum())):
        yield phrase("claims.change.same_verdicts", n=passes)
    if not math.isnan(row.in_noise) and row.delta and claimed:
        yield phrase("claims.change.noise", times=row.in_noise * abs(claimed / row.delta))
    if row.p < ALPHA <= row.p_filled:
        yield phrase("claims.change.filled", low=row.filled_low, high=row.filled_high)
    elif row.verdict == "supported":
        yield phrase("claims.change.fragility", n=row.fragility)
    elif claimed and row.verdict != "equivalent":
        needed = spread_of(pair).questions_needed(min(abs(claimed) / span, 1))
        yield phrase("claims.change.needed", detectable=row.detectable, needed=needed)
