"""Tie each published number to the rows that it means.

Numbers are tied a series at a time: by name, then by value, place, repetition and history. A number
that agrees with its rows is confirmed later. One that differs stays tied, and so is called wrong,
only if the rule in `doubts` allows it.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ragaskit.catalogue import Metric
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
from ragaskit.claims.link.matching import (
    ConfigNames,
    ConfigRows,
    Match,
    RowsIndex,
    Series,
    specific_words,
    spelling,
)
from ragaskit.claims.parse.keywords import GLUE
from ragaskit.errors import InputError
from ragaskit.privacy import shown_path
from ragaskit.stats import ALPHA
from ragaskit.study import Run, Study
from ragaskit.text import plain_name
from ragaskit.wording import phrase

_MAX_LABEL_WORDS = 3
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
    """Set the `tie` of each number, or its `doubt` if no rows are safe, and return the claims.

    For a repository, the averages that are stored beside its rows are added as claims.
    """
    scanned = repository is not None
    names = ConfigNames(study.configs, labels or {})
    index = _index([(None, run) for run in study.runs], study, repository)
    stored = _stored_claims(study, index) if repository else []
    already_stored = set(map(_identity, stored))
    claims = [claim for claim in claims if _identity(claim) not in already_stored]

    by_document: dict[str | None, list[Claim]] = defaultdict(list)
    sizes = set(map(len, study.runs))
    for claim in claims:
        if claim.passage.kind == "typed" and claim.metric in index.by_name:
            raise InputError(f"{claim.metric!r} is a configuration, not a metric. {HOW_TO_WRITE}")
        by_document[claim.passage.document].append(claim)
        # A section on several runs may state the count of any one of them.
        if claim.passage.document and len(sizes) > 1 and claim.questions in sizes:
            claim.count_is_remote = True

    documents = [_gather_series(own, names, index) for own in by_document.values()]
    for document in documents:
        _tie_by_name(document, names, index)
        _tie_by_value(document, index)
        _tie_by_place(document, index, scanned)
    doubts.mark_doubts([series for document in documents for series in document], scanned)
    earlier = None
    for document in documents:
        _tie_by_repetition(document)
        if repository and not all(series.all_agree for series in document):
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
    """Index runs, each given with its commit, or with None if it is today's."""
    rows: dict[tuple[str | None, str], ConfigRows] = {}
    scales = dict(study.metrics)
    for commit, run in versions:
        path, file = run.origin.path, None
        if path and repository:
            file = path.relative_to(repository.root).as_posix()
        elif path:
            file = shown_path(path)
        for metric in run.scores.columns:  # an earlier version may have had others
            scales.setdefault(metric, Metric(metric))
        empty = ConfigRows(run.config, {}, scales, commit)
        rows.setdefault((commit, run.config), empty).runs[run] = file
    return RowsIndex(list(rows.values()), scales)


def _stored_claims(study: Study, index: RowsIndex) -> list[Claim]:
    """The stored averages, each as a claim of the file that holds it."""
    claims = stored_claims(study)
    for claim in claims:
        claim.passage.document = claim.place
        rows = index.by_name[claim.quotes[0].label or ""]
        claim.quotes[0].tie = Tie(rows.config, phrase("claims.tie.stored"), rows.file, scanned=True)
    return claims


def _identity(claim: Claim) -> tuple[str | None, str, str]:
    return claim.passage.document, claim.metric, claim.quotes[0].number.text


def _gather_series(claims: Sequence[Claim], names: ConfigNames, index: RowsIndex) -> list[Series]:
    """Group one document's numbers by passage and label."""
    # A change in a table shares its quotes with the table's levels.
    passages = {quote: claim.passage for claim in claims for quote in claim.quotes}
    document: dict[tuple[Passage, str | None, int], Series] = {}
    seen: Counter[tuple[Passage, str | None, str]] = Counter()
    for quote, passage in passages.items():
        if not names.find(quote.label):
            _relabel(quote, passage, names, index)
        # A second value of one metric under one label starts another series.
        seen[passage, quote.name, quote.metric] += 1
        key = (passage, quote.label, seen[passage, quote.name, quote.metric])
        document.setdefault(key, Series(passage, quote.label)).quotes.append(quote)
    return list(document.values())


def _relabel(quote: Quote, passage: Passage, names: ConfigNames, index: RowsIndex) -> None:
    """Correct a label, now that it is known which words are configurations and which categories."""
    if quote.label and not quote.category and passage.kind != "sentence":
        pieces = quote.label.split(" / ")
        for piece in pieces:
            if plain_name(piece) in index.categories:
                pieces.remove(piece)
                quote.category = piece
                quote.label = " / ".join(pieces) or None
                break
    elif not quote.label and names.find(quote.category):
        quote.label, quote.category = quote.category, None
    if quote.label in (None, BEFORE, AFTER) and names.find(quote.hint):
        quote.label = quote.hint
    if not quote.label:
        titles = [section.name for section in passage.section.chain()]
        quote.label = next(filter(names.find, titles), None)


def _tie_by_name(document: Sequence[Series], names: ConfigNames, index: RowsIndex) -> None:
    """Tie each series whose label names a configuration."""
    spellings: dict[str | None, set[str]] = defaultdict(set)
    for series in document:
        spellings[names.find(series.label)].add(spelling(series.label or ""))
    for series in document:
        label, config = series.label or "", names.find(series.label)
        if not config:
            continue
        if names.mapped(label):
            series.tie(index.by_name[config].match(series.quotes), "mapped")
        # If two labels fit one configuration, only its exact name is safe.
        elif len(spellings[config]) == 1 or spelling(label) == spelling(config):
            series.tie(index.by_name[config].match(series.quotes), "name")


def _tie_by_value(document: Sequence[Series], index: RowsIndex) -> None:
    """Tie each series whose values agree with some rows more than chance would explain."""
    taken = {(each.passage, each.match.rows) for each in document if each.match}
    unsettled = [each for each in document if not each.all_agree and each.how != "mapped"]
    for series, match in index.match_by_value(unsettled).items():
        if _outweighs_name(match, series, is_taken=(series.passage, match.rows) in taken):
            series.tie(match, "value")
    for series in document:
        if series.match and series.match.hits:
            _rename_metrics(series.quotes, series.match)


def _outweighs_name(match: Match, series: Series, is_taken: bool) -> bool:
    """Whether values count for more than a name: `Hybrid` may be `hybrid_v2`, but not `dense`."""
    named = series.match
    if not named or not (named.hits or named.misses):
        return True
    if not match.all_agree or not series.passage.document:
        return False
    is_nameless = not any(map(str.isalpha, specific_words(match.rows.config)))
    if is_nameless or match.rows.has_words_of(series.label):
        return True
    return not is_taken and spelling(series.label or "") != spelling(named.rows.config)


def _rename_metrics(quotes: Sequence[Quote], match: Match) -> None:
    """Where the rows lack a number's metric but give it under another name, take that name."""
    rows = match.rows
    unused = rows.metrics - {quote.metric for quote in quotes}
    for quote in quotes:
        if quote.metric in rows.metrics:
            continue
        fitting = []
        for metric in unused:
            chance = rows.chance_as(quote, metric)
            # A column named `relevancy` is likelier than any other to be answer relevancy.
            if chance * len(unused) < _RARE or (chance < 1 and metric in quote.metric):
                fitting.append(metric)
        if len(fitting) == 1:
            quote.metric = fitting[0]
            match.hits.update(rows.match([quote]).hits)


def _tie_by_place(document: Sequence[Series], index: RowsIndex, scanned: bool) -> None:
    """Tie what is left to the file that is named beside it, or to the only configuration."""
    values: dict[tuple[Section, str, str | None], set[float]] = defaultdict(set)
    for series in document:
        for section in series.passage.section.chain():
            for quote in series.quotes:
                values[section, quote.metric, quote.category].add(quote.rounded)
    for series in document:
        if (series.match and not doubts.is_weakly_tied(series)) or series.label in (BEFORE, AFTER):
            continue
        chain = series.passage.section.chain()
        section = next((each for each in chain if each.files), chain[-1])
        # A place says nothing if a metric has several values there.
        is_alone = all(len(values[section, q.metric, q.category]) == 1 for q in series.quotes)
        nearby = index.in_files(section.files or {series.passage.document or ""})
        if len(nearby) == 1 and is_alone and (scanned or len(index.rows) > 1):
            match = nearby.pop().match(series.quotes)
            if not series.match or series.match.rows is match.rows:
                series.tie(match, "nearby")
        elif index.only and (not series.match or series.match.rows is index.only):
            match = index.only.match(series.quotes)
            if (not scanned and not series.label) or (is_alone and _agrees_enough(series, match)):
                series.tie(match, "only")


def _agrees_enough(series: Series, match: Match) -> bool:
    """Whether the only run gives enough of a series to be its run."""
    if series.passage.rows or series.passage.kind in ("table", "list"):
        return match.chance < 1
    return _is_headline(series.passage) and not series.label and match.chance < 0.5


def _is_headline(passage: Passage) -> bool:
    """Whether a README gives these numbers as its present result."""
    return passage.is_in_readme and not doubts.is_about_another_run(passage)


def _tie_by_repetition(document: Sequence[Series]) -> None:
    """Tie each series that only repeats the numbers of a tied one, as a summary does."""
    tied: dict[tuple[str, str | None, float], dict[ConfigRows, Quote]] = defaultdict(dict)
    taken, untied = set(), []
    for series in document:
        if series.match and not series.doubt:
            taken.add((series.passage, series.match.rows))
            for quote in series.quotes:
                tied[quote.metric, quote.category, quote.rounded][series.match.rows] = quote
        elif series.passage.document and {quote.rounded for quote in series.quotes} - {0, 1}:
            untied.append(series)
    for series in untied:
        sources = []
        for quote in series.quotes:
            others = tied[quote.metric, quote.category, quote.rounded]
            sources.append({r for r in others if others[r].number.agrees_with(quote.number)})
        common = set.intersection(*sources)
        # One number under a name of its own may well be another run's.
        is_named = series.label not in (None, BEFORE, AFTER) and len(series.quotes) == 1
        if len(common) == 1 and not is_named and (series.passage, *common) not in taken:
            match = common.pop().match(series.quotes)
            if match.all_agree or series.passage.kind != "output":
                series.tie(match, "repeat")


def _tie_by_history(document: Sequence[Series], earlier: RowsIndex, today: RowsIndex) -> None:
    """Look in earlier versions of the files for the numbers that today's do not give.

    Such a series is stale if it is given as the result. It stands if it is one step of a history.
    """
    unsettled = [series for series in document if not series.all_agree]
    past = {s: match for s, match in earlier.match_by_value(unsettled).items() if match.all_agree}
    commits: dict[str, set[str | None]] = defaultdict(set)  # whose numbers the document gives
    for series in document:
        match = past.get(series, series.match)
        if match and match.is_confirmed:
            commits[match.rows.config].add(match.rows.commit)
        elif match and series.doubt in (None, "unclear"):
            _find_swapped_headings(series, match.rows, earlier)
    for series, match in past.items():
        series.commit = match.rows.commit
        current = today.by_name.get(match.rows.config)
        is_history = len(commits[match.rows.config]) > 1
        if current and not is_history and _is_stale(series, match.rows, current):
            series.tie(current.match(series.quotes), "earlier")
        else:
            series.tie(match, "earlier")


def _is_stale(series: Series, earlier: ConfigRows, current: ConfigRows) -> bool:
    """Whether the numbers of an earlier version are passed off as those of the file today."""
    if earlier.file not in current.runs.values() or not _is_given_as_result(series, current):
        return False
    return not doubts.may_record_an_earlier_run(series, earlier, current)


def _is_given_as_result(series: Series, rows: ConfigRows) -> bool:
    """Whether a series is presented as what these rows give today."""
    if series.label == BEFORE or doubts.HISTORY_FILE.search(series.passage.document or ""):
        return False
    if series.match and series.match.rows is rows and not series.doubt:
        return True
    return _is_headline(series.passage) and (not series.label or rows.has_words_of(series.label))


def _find_swapped_headings(series: Series, rows: ConfigRows, earlier: RowsIndex) -> None:
    """Mark a series as stale if only an earlier version has its numbers, under other metrics."""
    if len(series.quotes) < 2 or not _is_given_as_result(series, rows):
        return
    if _chance_in_any_order(series.quotes, rows) < 1:
        return
    for version in earlier.rows:  # the file may have had another name
        if _chance_in_any_order(series.quotes, version) * len(earlier.rows) < _RARE:
            is_swapped = bool(version.match(series.quotes).misses)
            if is_swapped and not doubts.may_record_an_earlier_run(series, version, rows):
                series.how, series.commit, series.doubt = "shuffled", version.commit, None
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


def _set_ties(series: Series, match: Match, scanned: bool) -> None:
    """Give each number of a tied series its tie, or the reason why it is left unchecked."""
    rows, commit = match.rows, series.commit
    stale = bool(commit) and not rows.commit
    agreeing = len(series.quotes) if stale else len(match.hits)
    how = phrase(f"claims.tie.{series.how}", label=series.label, n=agreeing, commit=commit)
    for quote in series.quotes:
        file, part = match.hits.get(quote, rows.file), rows.part(quote.category)
        doubt = doubts.doubt_of_number(quote, series, match, scanned)
        if doubt:
            quote.tie = None
            quote.doubt = phrase(f"claims.doubt.{doubt}", where=file or rows.config)
        else:
            quote.tie = Tie(rows.config, how, file, part, commit, stale, scanned)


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
    is_fragment = len(label.split()) > _MAX_LABEL_WORDS and GLUE.search(label)
    for quote in series.quotes:
        quote.doubt = reason
        if is_fragment and series.passage.kind == "sentence":
            quote.label = None
