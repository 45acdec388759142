"""Published numbers gathered into series, each of which a passage gives as one run's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ragaskit import catalogue
from ragaskit.claims.claim import AFTER, BEFORE, Claim, Passage, Quote
from ragaskit.claims.config_names import ConfigNames
from ragaskit.claims.values import Entry, Match, Pool, match
from ragaskit.stats import ALPHA
from ragaskit.text import plain_name


@dataclass(eq=False)
class Series:
    """A table's row or column, a list, or a printed dict."""

    passage: Passage
    label: str | None
    entries: list[Entry] = field(default_factory=list)
    match: Match | None = None  # with the rows that it is tied to
    how: str = ""  # the grounds of that tie, by their key in the wording
    doubt: str | None = None  # why its misses are not called wrong, likewise
    earlier: Match | None = None  # with an earlier version of some rows
    stale: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether today's rows give all its numbers."""
        return bool(self.match and self.match.is_whole)

    @property
    def is_confirmed(self) -> bool:
        """Whether they do so more closely than chance would explain."""
        return bool(self.match and self.match.is_whole and self.match.chance < ALPHA)


def gather(
    claims: Sequence[Claim], names: ConfigNames, pool: Pool
) -> tuple[list[Series], dict[Claim, list[Entry]]]:
    """One document's series, tied where a label names a configuration; and each claim's entries."""
    named = names.named({quote.label for claim in claims for quote in claim.quotes if quote.label})
    found: dict[tuple[Passage, str | None, int], Series] = {}
    seen: dict[tuple[Passage, str | None, str], dict[str, Entry]] = {}
    entries: dict[Claim, list[Entry]] = {claim: [] for claim in claims}
    for claim in claims:
        metric = pool.metrics.get(claim.metric) or catalogue.Metric(claim.metric)
        for written in claim.quotes:
            quote = _reread(written, claim.passage, names, named, pool)
            alike = seen.setdefault((claim.passage, quote.name, claim.metric), {})
            if quote.number.text not in alike:
                # A second value of one metric under one label starts another series.
                key = (claim.passage, quote.label, len(alike))
                value, unit = map(float, quote.number.on_scale(metric))
                entry = Entry(claim, quote, claim.metric, value, unit, metric.span)
                found.setdefault(key, Series(claim.passage, quote.label)).entries.append(entry)
                alike[quote.number.text] = entry
            entries[claim].append(alike[quote.number.text])
    for series in found.values():
        if series.label in named:
            series.match = match(series.entries, pool.named[named[series.label]])
            series.how = "mapped" if names.mapped(series.label) else "name"
    return list(found.values()), entries


def _reread(
    quote: Quote, passage: Passage, names: ConfigNames, named: dict[str, str], pool: Pool
) -> Quote:
    """The quote, now that it is known which words are configurations and which categories.

    A label that turns out to name a configuration is added to `named`.
    """
    if quote.label in named:
        return quote
    pieces = quote.label.split(" / ") if quote.label else []
    categories = [piece for piece in pieces if plain_name(piece) in pool.categories]
    if categories and not quote.category and passage.kind != "sentence":
        label = " / ".join(piece for piece in pieces if piece != categories[0])
        quote = replace(quote, label=label or None, hint=label or None, category=categories[0])
    elif quote.category and not quote.label and names.named([quote.category]):
        quote = replace(quote, hint=quote.category, category=None)
    hints = [quote.hint] if quote.label in (None, BEFORE, AFTER, quote.hint) else []
    if not quote.label:
        hints += [section.name for section in passage.section.chain()]
    for hint in filter(None, hints):
        if hint not in named:
            named.update(names.named([hint]))
        if hint in named:
            return replace(quote, label=hint)
    return quote
