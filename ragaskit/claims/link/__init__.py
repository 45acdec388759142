"""Which rows each published number means.

Numbers are tied a series at a time: by name, value, place, repetition or history. Those that agree
with the rows are then confirmed. One that differs stays tied, and so is called wrong, only if
`doubts` finds no reason to spare it.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ragaskit.claims.claim import (
    AFTER,
    BEFORE,
    HOW_TO_WRITE,
    Claim,
    Passage,
    Quote,
    Section,
    Tie,
    stored_claims,
)
from ragaskit.claims.link import doubts
from ragaskit.claims.link.config_names import ConfigNames, specific_words, spelling
from ragaskit.claims.link.matching import ConfigRows, Match, RowsIndex, Series
from ragaskit.claims.parse.keywords import GLUE
from ragaskit.errors import InputError
from ragaskit.privacy import shown_path
from ragaskit.stats import ALPHA
from ragaskit.study import Run, Study
from ragaskit.text import plain_name
from ragaskit.wording import phrase

_LONGEST_LABEL = 3  # words
_RARE = ALPHA / 5  # the chance of a coincidence that may put a number under another metric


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
    """Tie each number to its rows where that can be done safely, and give back the claims.

    For a repository, the averages that are stored beside its rows are added as claims.
    """
    scanned = repository is not None
    names = ConfigNames(study.configs, labels or {})
    index = _index([(None, run) for run in study.runs], study, repository)
    sizes = set(map(len, study.runs))
    by_document: dict[str | None, list[Claim]] = {}
    stored = []
    if repository:
        stored = _stored(study, index)
        known = set(map(_identity, stored))
        claims = [claim for claim in claims if _identity(claim) not in known]
    for claim in claims:
        if claim.passage.kind == "typed" and claim.metric in index.by_name:
            raise InputError(f"{claim.metric!r} is a configuration, not a metric. {HOW_TO_WRITE}")
        by_document.setdefault(claim.passage.document, []).append(claim)
        # A section on several runs may state the count of any one of them.
        if claim.passage.document and len(sizes) > 1 and claim.questions in sizes:
            claim.count_is_remote = True

    documents = [_tie_by_name(own, names, index) for own in by_document.values()]
    for document in documents:
        _tie_by_value(document, index)
        _tie_by_place(document, index, scanned)
    doubts.mark(documents, scanned)
    earlier = None
    for document in documents:
        _tie_by_repetition(document)
        if repository and not all(series.is_whole for series in document):
            earlier = earlier or _index(repository.earlier(), study, repository)
            _tie_by_history(document, earlier, index)
        for series in document:
            if series.match:
                _set_ties(series, series.match, scanned)
            else:
                _explain_untied(series, study.configs, scanned)
    return [*claims, *stored]


def _index(
    versions: Iterable[tuple[str | None, Run]], study: Study, repository: Repository | None
) -> RowsIndex:
    rows: dict[tuple[str | None, str], ConfigRows] = {}
    for commit, run in versions:
        path, file = run.origin.path, None
        if path and repository:
            file = path.relative_to(repository.root).as_posix()
        elif path:
            file = shown_path(path)
        empty = ConfigRows(run.config, {}, study.metrics, commit)
        rows.setdefault((commit, run.config), empty).runs[run] = file
    return RowsIndex(list(rows.values()), study.metrics)


def _stored(study: Study, index: RowsIndex) -> list[Claim]:
    """The stored averages, each as a claim of the file that holds it."""
    claims = stored_claims(study)
    for claim in claims:
        claim.passage.document = (claim.source or "").partition(": ")[0]
        rows = index.by_name[claim.quotes[0].label or ""]
        claim.quotes[0].tie = Tie(rows.config, phrase("claims.tie.stored"), rows.file, scanned=True)
    return claims


def _identity(claim: Claim) -> tuple[str | None, str, str]:
    return claim.passage.document, claim.metric, claim.quotes[0].number.text


# By name


def _tie_by_name(claims: Sequence[Claim], names: ConfigNames, index: RowsIndex) -> list[Series]:
    """Gather one document's numbers into series, tied where a label names a configuration."""
    # A change in a table shares its quotes with the table's levels.
    passages = {quote: claim.passage for claim in claims for quote in claim.quotes}
    contested = names.contested({quote.label for quote in passages if quote.label})
    document: dict[tuple[Passage, str | None, int], Series] = {}
    seen: Counter[tuple[Passage, str | None, str]] = Counter()
    for quote, passage in passages.items():
        if not names.find(quote.label or ""):
            _relabel(quote, passage, names, index)
        # A second value of one metric under one label starts another series.
        seen[passage, quote.name, quote.metric] += 1
        key = (passage, quote.label, seen[passage, quote.name, quote.metric])
        document.setdefault(key, Series(passage, quote.label)).quotes.append(quote)
    for series in document.values():
        label = series.label or ""
        config = names.find(label)
        if config and label not in contested:
            how = "mapped" if names.mapped(label) else "name"
            series.tie(index.by_name[config].match(series.quotes), how)
    return list(document.values())


def _relabel(quote: Quote, passage: Passage, names: ConfigNames, index: RowsIndex) -> None:
    """Correct a label, now that it is known which words are configurations and which categories."""
    if quote.label and not quote.category and passage.kind != "sentence":
        pieces = quote.label.split(" / ")
        for piece in pieces:
            if plain_name(piece) in index.categories:
                pieces.remove(piece)
                quote.category = piece
                quote.label = quote.hint = " / ".join(pieces) or None
                break
    elif quote.category and not quote.label and names.find(quote.category):
        quote.label, quote.category = quote.category, None
    hints = []
    if quote.label in (None, BEFORE, AFTER):
        hints.append(quote.hint)
    if not quote.label:
        hints += [section.name for section in passage.section.chain()]
    quote.label = next(filter(names.find, filter(None, hints)), quote.label)


# By value


def _tie_by_value(document: list[Series], index: RowsIndex) -> None:
    """Tie each series whose values agree with some rows more than chance would explain."""
    taken = {(each.passage, each.match.rows) for each in document if each.match}
    unsettled = [each for each in document if not each.is_whole and each.how != "mapped"]
    for series, found in index.unlikely_matches(unsettled).items():
        if _outweighs_name(found, series, is_taken=(series.passage, found.rows) in taken):
            series.tie(found, "value")
    # Retrieval and generation are often scored into two files, so one series may need both.
    rests = list(filter(None, map(_unscored_rest, document)))
    if rests:
        _tie_by_value(rests, index)
        document += [rest for rest in rests if rest.match]


def _outweighs_name(found: Match, series: Series, is_taken: bool) -> bool:
    """Whether values count for more than a name: `Hybrid` may be `hybrid_v2`, but not `dense`."""
    named = series.match
    if not named or not (named.hits or named.misses):
        return True
    if not found.is_whole or not series.passage.document:
        return False
    is_nameless = not any(map(str.isalpha, specific_words(found.rows.config)))
    if is_nameless or found.rows.has_words_of(series.label):
        return True
    return not is_taken and spelling(series.label or "") != spelling(named.rows.config)


def _unscored_rest(series: Series) -> Series | None:
    """The numbers of a series whose metrics its rows lack, as a series of their own.

    A number that one of the rows' other metrics gives is that metric under another name.
    """
    if not series.match:
        return None
    rows, rest = series.match.rows, []
    spare = rows.metrics - {quote.metric for quote in series.quotes}
    for quote in series.quotes:
        if quote.metric in rows.metrics:
            continue
        fitting = []
        for metric in spare:
            chance = rows.chance_as(quote, metric)
            # A column named `relevancy` is likelier than any other to be answer relevancy.
            if chance * len(spare) < _RARE or (chance < 1 and metric in quote.metric):
                fitting.append(metric)
        if len(fitting) == 1 and series.match.hits:
            quote.metric = fitting[0]
            series.match.hits.update(rows.match([quote]).hits)
        else:
            rest.append(quote)
    if 0 < len(rest) < len(series.quotes):
        return Series(series.passage, series.label, rest)
    return None


# By place and repetition


def _tie_by_place(document: Sequence[Series], index: RowsIndex, scanned: bool) -> None:
    """Tie what is left to the file that is named beside it, or to the only configuration."""
    stated: dict[tuple[Section, str, str | None], set[float]] = {}
    for series in document:
        for section in series.passage.section.chain():
            for quote in series.quotes:
                stated.setdefault((section, quote.metric, quote.category), set()).add(quote.rounded)
    for series in document:
        if (series.match and not series.is_tentative) or series.label in (BEFORE, AFTER):
            continue
        chain = series.passage.section.chain()
        section = next((each for each in chain if each.files), chain[-1])
        # A place says nothing if a metric has several values there.
        is_alone = all(len(stated[section, q.metric, q.category]) == 1 for q in series.quotes)
        beside = index.in_files(section.files or {series.passage.document or ""})
        if len(beside) == 1 and is_alone and (scanned or len(index.rows) > 1):
            found = beside.pop().match(series.quotes)
            if not series.match or series.match.rows is found.rows:
                series.tie(found, "nearby")
        elif index.only and (not series.match or series.match.rows is index.only):
            found = index.only.match(series.quotes)
            is_given = not scanned and not series.label
            counts = {quote.questions for quote in series.quotes}
            is_counted = scanned and not section.files and counts == set(map(len, found.rows.runs))
            if is_given or (is_alone and (is_counted or _is_borne_out(series, found))):
                series.tie(found, "only")


def _is_borne_out(series: Series, found: Match) -> bool:
    """Whether the only run gives enough of a series for that to be its run."""
    if series.passage.kind in ("table", "list"):
        return found.chance < 1
    return doubts.is_headline(series.passage) and not series.label and found.chance < 0.5


def _tie_by_repetition(document: Sequence[Series]) -> None:
    """Tie each series that only repeats the numbers of one that is tied, as a summary does."""
    stated: dict[tuple[str, str | None, float], dict[ConfigRows, Quote]] = {}
    taken, untied = set(), []
    for series in document:
        if series.match and not series.doubt:
            taken.add((series.passage, series.match.rows))
            for quote in series.quotes:
                key = (quote.metric, quote.category, quote.rounded)
                stated.setdefault(key, {})[series.match.rows] = quote
        elif series.passage.document and {quote.rounded for quote in series.quotes} - {0, 1}:
            untied.append(series)
    for series in untied:
        sources = []
        for quote in series.quotes:
            others = stated.get((quote.metric, quote.category, quote.rounded), {})
            sources.append({r for r in others if others[r].number.agrees_with(quote.number)})
        common = set.intersection(*sources)
        # One number under a name of its own may well be another run's.
        is_named = series.label not in (None, BEFORE, AFTER) and len(series.quotes) == 1
        if len(common) == 1 and not is_named and (series.passage, *common) not in taken:
            found = common.pop().match(series.quotes)
            if found.is_whole or series.passage.kind != "output":
                series.tie(found, "repeat")


# By history


def _tie_by_history(document: Sequence[Series], earlier: RowsIndex, today: RowsIndex) -> None:
    """Find in earlier versions of the files what today's do not give.

    Such a series is stale where it is given as the result, and not as one step of a history.
    """
    unsettled = [series for series in document if not series.is_whole]
    past = {s: found for s, found in earlier.unlikely_matches(unsettled).items() if found.is_whole}
    versions: dict[str, set[str | None]] = {}  # that the document gives; None is today's
    for series in document:
        found = past.get(series, series.match)
        if found and found.is_whole and found.chance < ALPHA:
            versions.setdefault(found.rows.config, set()).add(found.rows.commit)
        elif found and not series.doubt:
            _find_swapped_headings(series, found.rows, earlier)
    for series, found in past.items():
        current = today.by_name.get(found.rows.config)
        is_kept = current and found.rows.file in current.runs.values()
        is_history = len(versions[found.rows.config]) > 1
        series.commit = found.rows.commit
        if current and is_kept and not is_history and doubts.is_given_as(series, current):
            series.tie(current.match(series.quotes), "earlier")
        else:
            series.tie(found, "earlier")


def _find_swapped_headings(series: Series, rows: ConfigRows, earlier: RowsIndex) -> None:
    """Name the commit, if only an earlier version has a series' numbers, under other metrics."""
    if len(series.quotes) < 2 or _chance_in_any_order(series.quotes, rows) < 1:
        return
    for version in earlier.rows:  # the file may have had another name
        if _chance_in_any_order(series.quotes, version) * len(earlier.rows) < _RARE:
            if version.match(series.quotes).misses:
                series.how, series.commit = "shuffled", version.commit
            return


def _chance_in_any_order(quotes: Sequence[Quote], rows: ConfigRows) -> float:
    """The chance that the rows give each number under some metric; 1 if they do not."""
    chance = 1.0
    for quote in quotes:
        least = min(rows.chance_as(quote, metric) for metric in rows.metrics)
        if least == 1:
            return 1
        chance *= min(least * len(rows.metrics), 1)
    return chance


# The outcome for each number


def _set_ties(series: Series, found: Match, scanned: bool) -> None:
    """Give each number of a tied series its tie, or the reason why it is left unchecked."""
    rows, commit = found.rows, series.commit
    stale = bool(commit) and not rows.commit
    agreeing = len(series.quotes) if stale else len(found.hits)
    how = phrase(f"claims.tie.{series.how}", label=series.label, n=agreeing, commit=commit)
    for quote in series.quotes:
        file, doubt = found.hits.get(quote, rows.file), doubts.about_number(quote, series, found)
        quote.tie = Tie(rows.config, how, file, rows.part(quote.category), commit, stale, scanned)
        if doubt:
            quote.tie, quote.doubt = (
                None,
                phrase(f"claims.doubt.{doubt}", where=file or rows.config),
            )


def _explain_untied(series: Series, configs: list[str], scanned: bool) -> None:
    """Say why a series has no rows and, unless a scan found it, how to give it some."""
    label = series.label or ""
    if scanned:
        reason = phrase("claims.untied.no_rows")
    elif label:
        shown = phrase(f"claims.side.{label}") if label in (BEFORE, AFTER) else label
        flag = shlex.quote(f"{label}=NAME")
        reason = phrase("claims.untied.label", label=shown, flag=flag, configs=configs)
    else:
        reason = phrase("claims.untied.unlabelled", configs=configs)
    # A long label that was cut from a sentence, and names no rows, is seldom a name.
    is_fragment = len(label.split()) > _LONGEST_LABEL and GLUE.search(label)
    for quote in series.quotes:
        quote.doubt = reason
        if is_fragment and series.passage.kind == "sentence":
            quote.label = None
