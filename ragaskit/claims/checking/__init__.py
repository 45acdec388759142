"""A verdict on each published claim."""

from collections.abc import Sequence
from dataclasses import replace

from ragaskit.checks.evidence import Evidence, Published
from ragaskit.claim import Claim, Printed, Quote
from ragaskit.claims.checking import changes, levels, printed
from ragaskit.claims.checking.ruling import ClaimResult, Panels

__all__ = ["ClaimResult", "check", "published"]


def published(claims: Sequence[Claim]) -> list[Published]:
    """The claims' numbers, as the checks and the figures take them."""
    return [
        Published(
            claim.metric,
            tuple(quote.config for quote in claim.quotes),
            tuple(float(quote.number.value) for quote in claim.quotes),
            tuple(quote.number.text for quote in claim.quotes),
        )
        for claim in claims
    ]


def check(claims: Sequence[Claim], evidence: Evidence) -> list[ClaimResult]:
    """The user's claims, then the stored averages. Beside the former, only failures matter."""
    averages = [
        Claim(
            a.text, a.metric, (Quote(Printed.parse(a.value), a.config, a.config),), None, a.source
        )
        for a in evidence.study.claims
    ]
    asked, stored = _results(claims, evidence), _results(averages, evidence)
    return asked + [result for result in stored if result.failed or not asked]


def _results(claims: Sequence[Claim], evidence: Evidence) -> list[ClaimResult]:
    """Rulings in the order of the claims. A change is followed by its two numbers as levels."""
    expanded = _with_levels(claims)
    panels: Panels = {(panel.config, panel.metric.name): panel for panel in evidence.panels}
    single = [claim for claim in expanded if len(claim.quotes) == 1]
    double = [claim for claim in expanded if len(claim.quotes) == 2]
    rulings = levels.rule_on(single, panels, evidence.noise, evidence.margin)
    rulings |= changes.rule_on(double, panels, evidence)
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
