"""Which rows each published number means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ragaskit.claims.claim import AFTER, BEFORE, HOW_TO_WRITE, Claim, Quote, Tie
from ragaskit.claims.config_names import ConfigNames
from ragaskit.errors import InputError
from ragaskit.study import Study
from ragaskit.wording import phrase


def link(
    claims: Sequence[Claim], study: Study, labels: Mapping[str, str] | None = None
) -> list[Claim]:
    """The claims with their numbers tied to configurations."""
    names = ConfigNames(study.configs, labels or {})
    quotes = [(quote, claim.passage) for claim in claims for quote in claim.quotes]
    named = names.named({quote.label for quote, _ in quotes if quote.label})
    values: dict[str, set[str]] = {}
    for claim in claims:
        if claim.passage.kind == "typed" and claim.metric in study.configs:
            raise InputError(f"{claim.metric!r} is a configuration, not a metric. {HOW_TO_WRITE}")
        if not claim.quotes[0].label:
            values.setdefault(claim.metric, set()).add(claim.quotes[0].number.text)

    def tied(quote: Quote, claim: Claim) -> Quote:
        config = named.get(quote.label or "")
        if quote.label in (None, BEFORE, AFTER) and not config:
            titles = [section.name for section in claim.passage.section.chain()]
            hints = [hint for hint in (quote.hint, *titles[: 0 if quote.label else None]) if hint]
            hinted = [pair for hint in hints for pair in names.named([hint]).items()]
            if hinted:
                quote, config = replace(quote, label=hinted[0][0]), hinted[0][1]
        if not quote.label and not config and len(study.configs) == 1:
            is_given = claim.passage.document is None
            is_plain = claim.passage.kind != "sentence" and not claim.passage.section.name
            if is_given or is_plain or len(values[claim.metric]) == 1:
                config = study.configs[0]
        if not config or quote.category:
            return quote
        return replace(quote, tie=Tie(config, phrase("claims.tie.name")))

    return [replace(c, quotes=tuple(tied(quote, c) for quote in c.quotes)) for c in claims]
