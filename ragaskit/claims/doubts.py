"""Why a number that its rows do not give may still be right, and so must be left unchecked."""

import re
from collections import Counter
from pathlib import PurePosixPath

from ragaskit import catalogue
from ragaskit.claims import keywords, ties
from ragaskit.claims.claim import Passage
from ragaskit.claims.remarks import Remarks
from ragaskit.claims.series import Series
from ragaskit.claims.values import Entry, Match, Rows
from ragaskit.stats import ALPHA
from ragaskit.text import plain_name

_ANOTHER_MEASURE = 0.15  # a gap past which a loosely named metric may be something else
_ASIDE = re.compile(r"\(([^()]*)\)")
_STAND_IN = keywords.pattern(keywords.any_of("samples? fixtures? smoke mock dummy debug pilot"))


def doubt_rivals(document: list[Series], scanned: bool) -> None:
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
            # Variants of a system share many scores, so under another name a miss is no slip.
            names = {_whose(leader), _whose(series)} - {None}
            is_variant = leader.passage is series.passage or len(names) > 1
            is_outdone = leader.is_whole and (is_variant or not is_a_slip)
            is_disputed = value != round(entry.value, 2) or (second and second[0][0] == rank)
            if is_outdone or (is_disputed and not is_firm and not is_a_slip):
                series.doubt = "elsewhere"


def _whose(series: Series) -> str | None:
    return series.label or series.passage.section.heading.name


def _rank(series: Series) -> int:
    """Of series that give one run different numbers, how strong a claim this has to be that run."""
    if series.is_whole:
        return 3
    if series.passage.kind == "sentence":
        return 0
    return 1 if series.passage.section.name and series.how == "only" else 2


def doubt_the_unclear(document: list[Series], on_front_page: set[Rows]) -> None:
    """In a repository, a name or a place alone is not always enough to accuse.

    `on_front_page` are the rows of which a README gives the right numbers.
    """
    sizes = Counter(series.passage for series in document)
    tied = Counter(series.passage for series in document if series.match)
    vouched = {series.passage for series in document if series.is_confirmed}
    remarks = Remarks({series.label for series in document if series.match and series.label})
    for series in document:
        found, passage = series.match, series.passage
        if not found or not found.misses or series.doubt:
            continue
        is_lone = tied[passage] == 1 and (sizes[passage] > 1 or len(series.entries) == 1)
        is_superseded = found.rows in on_front_page and not passage.is_in_readme
        is_meant = not remarks.say_more(passage) or _points_to(passage, found.rows, remarks)
        if passage.kind == "output":
            series.doubt = "output"  # a program does not mistype, so it printed another run
        elif _is_a_slip(found):
            continue
        elif _states_another_count(found):
            series.doubt = "count"
        elif series.how == "name" and passage in vouched and passage.kind == "table":
            is_clear = _is_half_right(found) or (
                is_meant and not remarks.may_set_all_apart(passage)
            )
            if not is_clear or remarks.may_set_apart(series.label or "", passage):
                series.doubt = "unclear"
        elif is_lone or is_superseded or not (is_meant and _is_result(series, found.rows, remarks)):
            series.doubt = "unclear"


def _names_the_file(passage: Passage, rows: Rows) -> bool:
    names = {PurePosixPath(file).name for file in passage.section.heading.files}
    return PurePosixPath(rows.file or "").name in names


def _points_to(passage: Passage, rows: Rows, remarks: Remarks) -> bool:
    """Whether numbers that mostly differ, as another run's would, are still shown to be these."""
    if remarks.mention_elsewhere(rows.file or "", passage):
        return False
    # A README may explain the saved files in any section. A report is about its experiment.
    is_compared = not passage.is_in_readme and remarks.compare_the_rows(passage.section.heading)
    return is_compared or _names_the_file(passage, rows)


def _is_a_slip(found: Match) -> bool:
    """Whether the values that agree show that these rows are meant."""
    return len(found.hits) > len(found.misses) and found.chance < ALPHA and _is_half_right(found)


def _is_half_right(found: Match) -> bool:
    # Another generator behind the same retriever gets the same scores for its contexts.
    agree = {"context" in entry.metric for entry in found.hits}
    differ = {"context" in entry.metric for entry in found.misses}
    is_another_generator = agree == {True} and differ == {False}
    return len(found.hits) >= len(found.misses) and found.chance < 0.5 and not is_another_generator


def _states_another_count(found: Match) -> bool:
    entries = [entry for entry in found.misses if not entry.quote.category]
    stated = {entry.claim.questions for entry in entries}
    scored = {mean.scored for entry in entries for mean in found.rows.means(entry.metric)}
    return bool(stated - scored - {None, *map(len, found.rows.runs)})


def _is_result(series: Series, rows: Rows, remarks: Remarks) -> bool:
    """Whether the words around the numbers present them as the means of these very rows."""
    passage, heading = series.passage, series.passage.section.heading
    if passage.kind == "sentence" or ties.is_about_another_run(passage):
        return False
    if not rows.is_near(passage.document) or _STAND_IN.search(rows.file or ""):
        return False
    is_named = series.how == "name"
    if not is_named and not (_may_mean(series.label or "", rows) and _is_about(passage, rows)):
        return False
    if remarks.may_set_all_apart(passage) or keywords.HEDGE.search(heading.title):
        return False
    # `Results (Gemini)` says which run it gives. With the right count, that is this one.
    is_counted = all(entry.claim.questions for entry in series.entries)
    if not is_counted and not all(_may_mean(each, rows) for each in _ASIDE.findall(heading.title)):
        return False
    if all(_may_mean(each.title, rows) for each in passage.section.headings()):
        return True
    # `Results with Llama` may be any run's, unless the text below names the rows as well.
    is_named = remarks.compare_the_rows(heading) or (series.how == "nearby" and bool(heading.files))
    return is_named and bool(keywords.RESULTS_TITLE.search(heading.title))


def _telling(title: str) -> str:
    """What a title or a file's name says, beyond words such as `Our results on 20 questions`."""
    words = keywords.take_counts(title.replace("_", " "), certain=True)[1]
    words = re.sub(r"\(.*\)|\bv?\d+\b", "", keywords.RESULTS_TITLE.sub("", words))
    return "" if keywords.is_plain(words) else words


def _may_mean(title: str, rows: Rows) -> bool:
    return not _telling(title) or ties.is_akin(keywords.name_in(_telling(title)), rows)


def _is_about(passage: Passage, rows: Rows) -> bool:
    """Whether a document's own name allows that it gives these rows. `PLAN.md` does not."""
    path = PurePosixPath(passage.document or "")
    return passage.is_in_readme or path.suffix == ".ipynb" or _may_mean(path.stem, rows)


def may_be_another_measure(entry: Entry, rows: Rows) -> bool:
    """`Recall` or `Context recall (lexical)`, far from the rows' mean, need not be RAGAS's."""
    written, listed = entry.claim.written, catalogue.METRICS.get(entry.metric)
    columns = {plain_name(run.origin.columns.get(entry.metric, entry.metric)) for run in rows.runs}
    if not entry.claim.passage.document or not listed or plain_name(written) in columns:
        return False
    gap = abs(entry.value - rows.means(entry.metric, entry.quote.category)[0].value)
    is_loose = not listed.judged or (len(written) > 2 and not catalogue.canonical(written))
    return is_loose and gap > _ANOTHER_MEASURE * entry.span
