"""Which rows each published number means.

Numbers are linked a `series` at a time, by its name or by one of the `ties`. The numbers that
agree with the rows are then confirmed. One that disagrees stays tied, and so is called wrong, only
where the document clearly means those rows and leaves none of the `doubts`.
"""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ragaskit.claims import doubts, ties
from ragaskit.claims.claim import AFTER, BEFORE, HOW_TO_WRITE, Claim, Quote, Tie, stored_claims
from ragaskit.claims.config_names import ConfigNames
from ragaskit.claims.keywords import GLUE
from ragaskit.claims.series import Series, gather
from ragaskit.claims.values import Entry, Pool, Rows
from ragaskit.errors import InputError
from ragaskit.privacy import shown_path
from ragaskit.stats import ALPHA
from ragaskit.study import Run, Study
from ragaskit.wording import Phrase, phrase

_LONGEST_LABEL = 3  # words
_FEW_CONFIGS = 3  # among so few, a number is known again even in another document


@dataclass(frozen=True)
class Repository:
    """Where a scan found its files. Nobody has said that its documents are about them."""

    root: Path
    # Earlier versions of the results, newest first, each with its commit.
    earlier: Callable[[], Iterable[tuple[str, Run]]] = tuple


def link(
    claims: Sequence[Claim],
    study: Study,
    labels: Mapping[str, str] | None = None,
    repository: Repository | None = None,
) -> list[Claim]:
    """The claims, with each number tied to its rows where that can be done safely.

    For a repository, the averages that are stored beside its rows are added as claims.
    """
    names = ConfigNames(study.configs, labels or {})
    pool = _pool([(None, run) for run in study.runs], study, repository)
    stored = _stored(study, pool) if repository else []
    known = {(c.passage.document, c.metric, c.quotes[0].number) for c in stored}
    by_document: dict[str | None, list[Claim]] = {}
    for claim in claims:
        if claim.passage.kind == "typed" and claim.metric in pool.named:
            raise InputError(f"{claim.metric!r} is a configuration, not a metric. {HOW_TO_WRITE}")
        if (claim.passage.document, claim.metric, claim.quotes[0].number) not in known:
            by_document.setdefault(claim.passage.document, []).append(claim)
    documents: list[list[Series]] = []
    entries: dict[Claim, list[Entry]] = {}
    for own in by_document.values():
        document, its_entries = gather(own, names, pool)
        documents.append(_tied(document, pool, scanned=bool(repository)))
        entries |= its_entries
    every = [series for document in documents for series in document]
    in_readme = [each.match for each in every if each.is_confirmed and each.passage.is_in_readme]
    on_front_page = {found.rows for found in in_readme if found}
    for document in documents if repository else ():
        doubts.doubt_the_unclear(document, on_front_page)
    for group in [every] if len(pool.rows) <= _FEW_CONFIGS else documents:
        ties.by_repetition(group)
    if repository and not all(series.is_whole for series in every):
        earlier = _pool(repository.earlier(), study, repository)
        for document in documents:
            ties.by_history(document, earlier, pool)
    for series in every:
        _settle(series, None if repository else study.configs)
    sizes = set(map(len, study.runs))
    return [_linked(claim, entries[claim], sizes) for claim in claims if claim in entries] + stored


def _pool(
    versions: Iterable[tuple[str | None, Run]], study: Study, repository: Repository | None
) -> Pool:
    rows: dict[tuple[str | None, str], Rows] = {}
    for commit, run in versions:
        path = run.origin.path
        file = shown_path(path) if path else None
        if path and repository:
            file = path.relative_to(repository.root).as_posix()
        rows.setdefault((commit, run.config), Rows(run.config, {}, commit)).runs[run] = file
    return Pool(list(rows.values()), study.metrics)


def _stored(study: Study, pool: Pool) -> list[Claim]:
    """The stored averages, each as a claim of the file that holds it."""
    claims = []
    for claim in stored_claims(study):
        (quote,) = claim.quotes
        claim.passage.document = (claim.source or "").partition(": ")[0]
        rows = pool.named[quote.label or ""]
        tie = Tie(rows.config, phrase("claims.tie.stored"), rows.file, scanned=True)
        claims.append(replace(claim, quotes=(replace(quote, tie=tie),)))
    return claims


def _tied(rest: list[Series], pool: Pool, scanned: bool) -> list[Series]:
    document: list[Series] = []
    while rest:
        ties.by_value(rest, pool)
        document += rest
        rest = list(filter(None, map(ties.split_off, rest)))
    ties.by_place(document, pool, scanned)
    if document and document[0].passage.document:
        doubts.doubt_rivals(document, scanned)
    return document


def _settle(series: Series, configs: list[str] | None) -> None:
    """Give each number its tie, or the reason why it has none."""
    found, commit = series.match, series.earlier.rows.commit if series.earlier else None
    if series.earlier and not series.stale:
        found, series.how, series.doubt = series.earlier, "earlier", None
    if not found:
        reason = _why_untied(series.label, configs)
        for entry in series.entries:
            entry.quote = replace(entry.quote, doubt=reason)
        return
    rows, agreeing = found.rows, len((series.earlier or found).hits)
    grounds = phrase(f"claims.tie.{series.how}", label=series.label, n=agreeing, commit=commit)
    for entry in series.entries:
        category, doubt = entry.quote.category, series.doubt
        file = found.hits[entry].file if entry in found.hits else rows.file
        if entry in found.hits and found.chance < ALPHA and doubt != "elsewhere":
            doubt = None
        elif entry in found.misses and not doubt and doubts.may_be_another_measure(entry, rows):
            doubt = "measure"
        elif entry in found.misses and entry.quote.is_rough:
            doubt = "rough"
        elif category and not rows.part(category):
            doubt = "category"
        if doubt:
            reason = phrase(f"claims.doubt.{doubt}", where=file or rows.config)
            entry.quote = replace(entry.quote, doubt=reason)
        else:
            part, scanned = rows.part(category), configs is None
            tie = Tie(rows.config, grounds, file, part, commit, series.stale, scanned)
            entry.quote = replace(entry.quote, tie=tie)


def _why_untied(label: str | None, configs: list[str] | None) -> Phrase:
    """`configs` are those to which the user could map the label."""
    if configs is None:
        return phrase("claims.untied.no_rows")
    if not label:
        return phrase("claims.untied.unlabelled", configs=configs)
    shown = phrase(f"claims.side.{label}") if label in (BEFORE, AFTER) else label
    flag = shlex.quote(f"{label}=NAME")
    return phrase("claims.untied.label", label=shown, flag=flag, configs=configs)


def _linked(claim: Claim, entries: list[Entry], sizes: set[int]) -> Claim:
    # A section on several runs may state the count of any one of them.
    may_be_anothers = bool(claim.passage.document) and len(sizes) > 1 and claim.questions in sizes
    return replace(
        claim,
        metric=entries[-1].metric,
        quotes=tuple(_without_fragment(entry.quote, claim) for entry in entries),
        count_is_remote=claim.count_is_remote or may_be_anothers,
    )


def _without_fragment(quote: Quote, claim: Claim) -> Quote:
    """A long label that was cut from a sentence, and names no rows, is seldom a name."""
    label = quote.label or ""
    is_long = len(label.split()) > _LONGEST_LABEL and bool(GLUE.search(label))
    if is_long and not quote.tie and claim.passage.kind == "sentence" and not claim.is_change:
        return replace(quote, label=None)
    return quote
