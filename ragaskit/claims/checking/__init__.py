"""A verdict on each published claim."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ragaskit.checks.noise import Noise
from ragaskit.claim import Claim
from ragaskit.claims.checking import changes, levels, printed
from ragaskit.claims.checking.ruling import ClaimResult, Panels
from ragaskit.study.panel import Panel

__all__ = ["ClaimResult", "rule_on"]


def rule_on(
    claims: Sequence[Claim], noise: Mapping[Panel, Noise], margin: float
) -> list[ClaimResult]:
    """Rulings in the order of the claims. A change is followed by its two numbers as levels."""
    expanded = _with_levels(claims)
    panels: Panels = {(panel.config, panel.metric.name): panel for panel in noise}
    single = [claim for claim in expanded if len(claim.quotes) == 1]
    double = [claim for claim in expanded if len(claim.quotes) == 2]
    rulings = levels.rule_on(single, panels, noise, margin)
    rulings |= changes.rule_on(double, panels, noise, margin)
    rulings |= printed.rule_on([claim for claim in expanded if claim not in rulings], panels)
    return [rulings[claim] for claim in expanded]


def _with_levels(claims: Sequence[Claim]) -> list[Claim]:
    def gist(claim: Claim) -> tuple[object, ...]:
        numbers = [(q.config or q.label, q.number.value, q.number.unit) for q in claim.quotes]
        return claim.metric, claim.questions, *numbers

    expanded, said = [], {gist(claim) for claim in claims}
    for claim in dict.fromkeys(claims):
        expanded.append(claim)
        for quote in claim.quotes if len(claim.quotes) == 2 else ():
            level = replace(claim, quotes=(quote,))
            if gist(level) not in said:
                said.add(gist(level))
                expanded.append(level)
    return expanded
