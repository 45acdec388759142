"""When a number that its rows do not give may still be right, and so must be left unchecked.

A document that the user gives is about the rows, unless it gives one run several numbers. One that
a scan finds may be about any run. There a number is called wrong only as a slip among numbers that
agree, or where no word around it could point to another run. As there is no end to such words,
every sentence counts as one unless it is known to do something else.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ragaskit import catalogue
from ragaskit.claims.claim import BEFORE, Passage, Quote, Section
from ragaskit.claims.link.matching import ConfigRows, Match, Series, scale_of
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.markdown import without_file_pointers
from ragaskit.stats import ALPHA
from ragaskit.text import plain_name

_ANOTHER_MEASURE = 0.15  # a gap past which a loosely named metric may be something else
_SENTENCE, _UNDER_A_NAME, _TABLE, _AGREES = range(4)  # how strong a claim a series has to its rows
_SAMPLE_FILE = keywords.pattern(keywords.any_of("samples? fixtures? smoke mock dummy debug pilot"))
_HISTORY_FILE = keywords.pattern(
    r"change.?log|history|news|release|journ|archive|\d{4}-?\d\d-?\d\d"
)
_PICTURE_CAPTION = keywords.pattern(r"(?:fig(?:ure)?\.?|图) ?\d* ?[:.]")


def mark(documents: Sequence[Sequence[Series]], scanned: bool) -> None:
    """Give a doubt to each tied series whose misses must not be called wrong."""
    right_in_readme = set()
    for document in documents:
        for series in document:
            if series.match and series.is_confirmed and series.passage.is_in_readme:
                right_in_readme.add(series.match.rows)
    for document in documents:
        differing = {each: each.match for each in document if each.match and each.match.misses}
        if not differing:
            continue
        context = _Document(document)
        for series, found in differing.items():
            if context.has_rival(series, found, scanned):
                series.doubt = "elsewhere"
            elif series.is_tentative:
                series.doubt = "partly"
            elif scanned:
                is_superseded = found.rows in right_in_readme and not series.passage.is_in_readme
                series.doubt = _doubt_in_scan(series, found, context, is_superseded)


def _doubt_in_scan(
    series: Series, found: Match, context: "_Document", is_superseded: bool
) -> str | None:
    if series.passage.kind == "output":
        return "output"  # a program does not mistype, so it printed another run
    if any(map(_has_caveat, _own_sections(series.passage))):
        return "unclear"
    if context.is_slip(series, found):
        return None
    if _states_another_count(found):
        return "count"
    if is_superseded or not context.is_plain_result(series, found.rows):
        return "unclear"
    return None


def about_number(quote: Quote, series: Series, found: Match) -> str | None:
    """Why one number of a tied series is left unchecked, if it is."""
    if quote in found.hits and found.chance < ALPHA and series.doubt != "elsewhere":
        return None
    if quote.category and not found.rows.part(quote.category):
        return "category"
    if series.doubt or quote not in found.misses:
        return series.doubt
    if quote.is_rough:
        return "rough"
    if series.passage.document and _may_be_another_measure(quote, found.rows):
        return "measure"
    return None


def is_headline(passage: Passage) -> bool:
    """Whether a README gives these numbers as its present result."""
    return passage.is_in_readme and not _is_about_another_run(passage)


def is_given_as(series: Series, rows: ConfigRows) -> bool:
    """Whether a series is presented as what these rows give today."""
    if series.label == BEFORE or _HISTORY_FILE.search(series.passage.document or ""):
        return False
    if series.match and series.match.rows is rows and not series.doubt:
        return True
    return is_headline(series.passage) and (not series.label or rows.has_words_of(series.label))


class _Document:
    """The other numbers and the text of the document that a series stands in."""

    def __init__(self, every: Sequence[Series]) -> None:
        self._passages: dict[Passage, list[Series]] = {}
        self._labels: set[str] = set()  # its names for the configurations that have rows
        self._stated: dict[tuple[ConfigRows, str, str | None], dict[float, int]] = {}
        self._qualifying: dict[Section, bool] = {}
        for series in every:
            self._passages.setdefault(series.passage, []).append(series)
            if not series.match:
                continue
            if plain_name(series.label or ""):
                self._labels.add(plain_name(series.label or ""))
            for quote in series.quotes:
                ranks = self._stated.setdefault(
                    (series.match.rows, quote.metric, quote.category), {}
                )
                ranks[quote.rounded] = max(ranks.get(quote.rounded, _SENTENCE), _rank(series))

    def has_rival(self, series: Series, found: Match, scanned: bool) -> bool:
        """Whether the document gives these rows other numbers, with as strong a claim to them."""
        least = _rank(series)
        if series.how == "mapped" or not series.passage.document:
            return False
        if series.how == "name" and len(found.hits) > 2 * len(found.misses):
            return False
        if series.how == "name" and not scanned:
            # The user put this document beside these rows, and the name fits.
            if least == _SENTENCE:
                return False
            least = _AGREES
        for quote in found.misses:
            for value, rank in self._stated[found.rows, quote.metric, quote.category].items():
                if rank == _AGREES or (rank >= least and value != quote.rounded):
                    return True
        return False

    def is_slip(self, series: Series, found: Match) -> bool:
        """Whether the numbers around a miss agree so well that they must be of these rows."""
        hits, misses = len(found.hits), len(found.misses)
        # Another generator behind the same retriever gets the same scores for its contexts.
        agree = {"context" in quote.metric for quote in found.hits}
        differ = {"context" in quote.metric for quote in found.misses}
        if hits < misses or found.chance >= 0.5 or (agree == {True} and differ == {False}):
            return False
        if hits > misses and found.chance < ALPHA:
            return True
        others = self._passages[series.passage]
        return series.how == "name" and any(other.is_confirmed for other in others)

    def is_plain_result(self, series: Series, rows: ConfigRows) -> bool:
        """Whether nothing around a table or list allows that it is of other rows than these."""
        passage, others = series.passage, self._passages[series.passage]
        tied = [other for other in others if other.match]
        is_lone = len(tied) == 1 and (len(others) > 1 or len(series.quotes) == 1)
        if is_lone or passage.kind == "sentence" or _is_about_another_run(passage):
            return False
        if not rows.is_near(passage.document) or _SAMPLE_FILE.search(rows.file or ""):
            return False
        path, own = PurePosixPath(passage.document or ""), _own_sections(passage)
        titles = []
        if not passage.is_in_readme and path.suffix != ".ipynb":
            titles.append(path.stem)
        if series.label and series.how != "name":
            titles.append(series.label)
        whole = passage.section.chain()[-1]
        sections = [whole, *whole.outline]
        if self._points_to(passage, rows):
            # Only a section that speaks of the same file can still disown it.
            sections = own + [each for each in sections if _mentions(each, rows.file or "")]
            titles += re.findall(r"\((.*?)\)", own[0].title)  # `Results (Gemini)`
        else:
            titles += [each.title for each in own if each.level != 1]
        is_titled = all(_may_name(title, rows) for title in titles)
        return is_titled and not any(map(self._may_qualify, sections))

    def _points_to(self, passage: Passage, rows: ConfigRows) -> bool:
        """Whether a section of results names the file or, in a report, compares the rows."""
        heading = passage.section.heading
        if heading.title and not keywords.RESULTS_TITLE.search(heading.title):
            return False
        if PurePosixPath(rows.file or "").name in {PurePosixPath(f).name for f in heading.files}:
            return True
        # A README may explain the saved files in any section. A report is about its experiment.
        is_compared = any(self._count_labels(text) > 1 for text in heading.sentences)
        return is_compared and not passage.is_in_readme

    def _may_qualify(self, section: Section) -> bool:
        """Whether its text does more than introduce results, point to a file or discuss scores."""
        if section not in self._qualifying:
            said = list(map(without_file_pointers, section.sentences))
            others = [text for text in said if not self._is_neutral(text)]
            # Where the metrics are discussed, a remark on one of several rows is part of that.
            if len(self._labels) > 1 and any(map(catalogue.mentions, said)):
                others = [text for text in others if not self._count_labels(text)]
            self._qualifying[section] = bool(others) or _has_caveat(section)
        return self._qualifying[section]

    def _is_neutral(self, sentence: str) -> bool:
        metrics = len(catalogue.mentions(sentence))
        if metrics == 1:
            return bool(keywords.FIGURE.search(sentence) or self._count_labels(sentence))
        words = re.sub(r"\d", "", keywords.take_counts(sentence, certain=True)[1])
        return metrics > 1 or keywords.is_plain(words) or bool(_PICTURE_CAPTION.match(sentence))

    def _count_labels(self, sentence: str) -> int:
        folded = plain_name(sentence)
        return sum(label in folded for label in self._labels)


def _rank(series: Series) -> int:
    if series.is_whole:
        return _AGREES
    if series.passage.kind == "sentence":
        return _SENTENCE
    return _UNDER_A_NAME if series.passage.section.name and series.how == "only" else _TABLE


def _own_sections(passage: Passage) -> list[Section]:
    """The headed sections around a passage, without the document's title if there is another."""
    around = [each for each in passage.section.chain() if each.level not in (None, 0, 1)]
    return around or [passage.section.heading]


def _has_caveat(section: Section) -> bool:
    return any(map(keywords.CAVEAT.search, [section.title, *section.sentences]))


def _mentions(section: Section, file: str) -> bool:
    """Whether a section's text names a file or its folder."""
    path, text = PurePosixPath(file), " ".join(section.sentences)
    return path.name in text or (bool(path.parent.name) and f"{path.parent.name}/" in text)


def _is_about_another_run(passage: Passage) -> bool:
    """Whether a passage's document or titles speak of an earlier run, or of somebody else's."""
    titles = [each.title for each in passage.section.chain() if each.level != 1]
    is_history = _HISTORY_FILE.search(passage.document or "")
    return bool(is_history) or any(map(keywords.ANOTHER_RUN.search, titles))


def _may_name(title: str, rows: ConfigRows) -> bool:
    """Whether a title has only words such as `Our results on 20 questions`, or these rows' name."""
    words = keywords.take_counts(title.replace("_", " "), certain=True)[1]
    words = re.sub(r"\bv?\d+\b", "", keywords.RESULTS_TITLE.sub("", words))
    return keywords.is_plain(words) or rows.has_words_of(keywords.name_in(words))


def _states_another_count(found: Match) -> bool:
    stated, counts = set(), set(map(len, found.rows.runs))
    for quote in found.misses:
        if quote.questions and not quote.category:
            stated.add(quote.questions)
        counts.update(mean.scored for mean in found.rows.means(quote.metric))
    return not stated <= counts


def _may_be_another_measure(quote: Quote, rows: ConfigRows) -> bool:
    """`Recall` or `Context recall (lexical)`, far from the rows' mean, need not be RAGAS's."""
    written, listed = quote.written, catalogue.METRICS.get(quote.metric)
    columns = {plain_name(run.origin.columns.get(quote.metric, quote.metric)) for run in rows.runs}
    if not listed or plain_name(written) in columns:
        return False
    scale, mean = scale_of(quote, rows.scales), rows.means(quote.metric, quote.category)[0]
    gap = abs(quote.number.on_scale(scale)[0] - mean.value)
    is_loose = not listed.judged or (len(written) > 2 and not catalogue.canonical(written))
    return is_loose and gap > _ANOTHER_MEASURE * scale.span
