"""Which rows each published number means.

Numbers are linked a `series` at a time, by its name or by one of the `ties`. The numbers that
agree with the rows are then confirmed. One that disagrees stays tied, and so is called wrong, only
where the document clearly means those rows.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ragaskit import catalogue
from ragaskit.claims import ties
from ragaskit.claims.claim import AFTER, BEFORE, HOW_TO_WRITE, Claim, Tie, stored_claims
from ragaskit.claims.config_names import ConfigNames
from ragaskit.claims.series import Series, gather
from ragaskit.claims.values import Entry, Match, Pool, Rows
from ragaskit.errors import InputError
from ragaskit.privacy import shown_path
from ragaskit.stats import ALPHA
from ragaskit.study import Run, Study
from ragaskit.text import plain_name
from ragaskit.wording import Phrase, phrase

_ANOTHER_MEASURE = 0.15  # a gap past which a loosely named metric may be something else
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
        tie = Tie(rows.config, phrase("claims.tie.stored"), rows.file)
        claims.append(replace(claim, quotes=(replace(quote, tie=tie),)))
    return claims


def _tied(document: list[Series], pool: Pool, scanned: bool) -> list[Series]:
    rest = document
    document = []
    while rest:
        ties.by_value(rest, pool)
        document += rest
        rest = list(filter(None, map(ties.split_off, rest)))
    ties.by_place(document, pool, scanned)
    if document and document[0].passage.document:
        _doubt_rivals(document, scanned)
    if scanned:
        _doubt_the_unclear(document)
    return document


# Doubts


def _doubt_rivals(document: list[Series], scanned: bool) -> None:
    """Where a document gives one run different numbers, some are probably another run's."""
    tied = {series: series.match for series in document if series.match}
    stated: dict[tuple[Rows, str, str | None], dict[tuple[int, float], Series]] = {}
    for series, found in tied.items():
        for entry in series.entries:
            key = (found.rows, entry.metric, entry.quote.category)
            stated.setdefault(key, {})[_rank(series), round(entry.value, 2)] = series
    leading = {key: sorted(values, reverse=True)[:2] for key, values in stated.items()}
    for series, found in tied.items():
        # The user put this document beside these rows, and the name fits.
        is_firm = series.how == "name" and not scanned
        if series.how == "mapped" or (is_firm and series.passage.kind == "sentence"):
            continue
        is_a_slip = len(found.hits) > 2 * len(found.misses)
        for entry in found.misses:
            key = (found.rows, entry.metric, entry.quote.category)
            (rank, value), *second = leading[key]
            leader = stated[key][rank, value]
            is_outdone = leader.is_whole and (leader.passage is series.passage or not is_a_slip)
            is_disputed = value != round(entry.value, 2) or (second and second[0][0] == rank)
            if is_outdone or (is_disputed and not is_firm and not is_a_slip):
                series.doubt = "elsewhere"


def _rank(series: Series) -> int:
    """Of series that give one run different numbers, how strong a claim this has to be that run."""
    if series.is_whole:
        return 3
    if series.passage.kind == "sentence":
        return 0
    return 1 if series.passage.section.name and series.how == "only" else 2


def _doubt_the_unclear(document: list[Series]) -> None:
    """In a repository, a name or a place alone is not always enough to accuse."""
    sizes = Counter(series.passage for series in document)
    tied = Counter(series.passage for series in document if series.match)
    for series in document:
        found, passage = series.match, series.passage
        if not found or not found.misses or series.doubt:
            continue
        is_lone = tied[passage] == 1 and (sizes[passage] > 1 or len(series.entries) == 1)
        is_aside = ties.RECORD.search(passage.document or "") or passage.kind == "sentence"
        if passage.kind == "output":
            series.doubt = "output"  # a program does not mistype, so it printed another run
        elif len(found.hits) > len(found.misses) and found.chance < ALPHA:
            continue
        elif _states_another_count(found):
            series.doubt = "count"
        elif is_lone or is_aside or not found.rows.is_near(passage.document):
            series.doubt = "unclear"


def _states_another_count(found: Match) -> bool:
    entries = [entry for entry in found.misses if not entry.quote.category]
    stated = {entry.claim.questions for entry in entries if not entry.claim.count_is_remote}
    scored = {mean.scored for entry in entries for mean in found.rows.means(entry.metric)}
    return bool(stated - scored - {None, *map(len, found.rows.runs)})


def _may_be_another_measure(entry: Entry, rows: Rows) -> bool:
    """`Recall` or `Context recall (lexical)`, far from the rows' mean, need not be RAGAS's."""
    written, listed = entry.claim.written, catalogue.METRICS.get(entry.metric)
    columns = {plain_name(run.origin.columns.get(entry.metric, entry.metric)) for run in rows.runs}
    if not entry.claim.passage.document or not listed or plain_name(written) in columns:
        return False
    gap = abs(entry.value - rows.means(entry.metric, entry.quote.category)[0].value)
    is_loose = not listed.judged or (len(written) > 2 and not catalogue.canonical(written))
    return is_loose and gap > _ANOTHER_MEASURE * entry.span


# The outcome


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
        elif entry in found.misses and not doubt and _may_be_another_measure(entry, rows):
            doubt = "measure"
        elif category and not rows.part(category):
            doubt = "category"
        if doubt:
            reason = phrase(f"claims.doubt.{doubt}", where=file or rows.config)
            entry.quote = replace(entry.quote, doubt=reason)
        else:
            tie = Tie(rows.config, grounds, file, rows.part(category), commit, series.stale)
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
        quotes=tuple(entry.quote for entry in entries),
        count_is_remote=claim.count_is_remote or may_be_anothers,
    )
