"""The rule for calling a number wrong.

A number that its rows do not give may be right about another run, and calling a right number wrong
is worse than leaving it unchecked. So a miss is called wrong only on one of three grounds:

1. The user gave both the document and the rows.
2. Most of the numbers beside it agree with the rows.
3. Its section cites the rows, and says nothing else that could qualify them.

`_doubt` is that rule, and the rest of this module defines its terms. A repeat of a wrong number is
wrong too, and so is a result that the repository's history shows to be stale.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from ragaskit import catalogue
from ragaskit.claims.claim import Passage, Quote, Section
from ragaskit.claims.link.matching import ConfigRows, Match, Series
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import any_of, pattern
from ragaskit.stats import ALPHA
from ragaskit.text import plain_name

# Runs of one system have means closer together than the chances allow for, so this is strict.
_STRICT_ALPHA = 0.0001
_FAR = 0.15  # of the scale: a loosely named metric that is off by more may be another measure

_SAMPLE_FILE = pattern(any_of("samples? fixtures? smoke mock dummy debug pilot"))
HISTORY_FILE = pattern(r"change.?log|history|news|release|journ|archive|\d{4}-?\d\d-?\d\d")
_PICTURE_CAPTION = pattern(r"(?:fig(?:ure)?\.?|图) ?\d* ?[:.]")
# In a title: the numbers below it are somebody else's, or an earlier run's.
_ANOTHER_RUN = pattern(
    any_of(
        r"v\d 20\d\d before previous(?:ly)? earlier initial old(?:er)? legacy archived? history "
        r"original papers? literature published reported related prior first~(?:run|attempt) "
        "for~(?:comparison|reference)",
        "旧 之前 早期 历史 初[始版] 优化前 上一?[版次] 论文 文献",
    )
)
_IN_THE_PAST = pattern(
    any_of("before previously earlier initially originally used~to", "之前 此前 最初 原来 优化前")
)
# In running text: the numbers near it are not the plain means of one saved run.
_CAVEAT = pattern(
    r"^(?:[*†‡]|(?:note|备?注意?) ?:)",
    r"\b(?:averag\w+|mean) (?:\w+ )?(?:over|across|of) (?:\w+ ){0,2}(?:runs|seeds|trials)\b",
    r"\b(?:previous|earlier|older) (?:run|version|experiment)|\b(?:from|in) the (?:\w+ )?paper\b",
    r"[次轮][^,.。]{0,6}(?:平均|均值)",
    any_of(r"medians? exclud\w+ subset illustrative et~al", "中位数 [剔排]除 子集 旧版 示意 论文"),
)
# Beside the name of a data file: words that only say where the rows are.
_POINTER_WORDS = pattern(
    any_of(
        "see they can be from into source files? rows? save[ds]? stored written writes? "
        "exported available located computed generated full raw complete details? detailed "
        "breakdown per~(?:question|query|sample) running script",
        "[详参]?见 保存 存放 写入 输出 位于 来自 逐[条题] 完整 原始 详细 明细 文件 [到至于]",
    )
)

# How clearly a series is presented as the result of its rows, from least to most.
_SENTENCE, _UNDER_A_NAME, _TABLE, _AGREES = range(4)


class _Context:
    """What the documents say about the rows, apart from any one series."""

    def __init__(self, every: Sequence[Series], scanned: bool) -> None:
        self.scanned = scanned
        self.passages: dict[Passage, list[Series]] = defaultdict(list)
        self.confirmed_in_readme: set[ConfigRows] = set()
        # The values that a document gives for one mean, each with its highest rank.
        self.values: dict[tuple[object, ...], dict[float, int]] = defaultdict(dict)
        for series in every:
            self.passages[series.passage].append(series)
            if not series.match:
                continue
            if series.match.is_confirmed and series.passage.is_in_readme:
                self.confirmed_in_readme.add(series.match.rows)
            for quote in series.quotes:
                ranks = self.values[_mean_key(series, series.match, quote)]
                ranks[quote.rounded] = max(ranks.get(quote.rounded, _SENTENCE), _rank(series))


def mark_doubts(every: Sequence[Series], scanned: bool) -> None:
    """Set the `doubt` of each tied series whose misses must not be called wrong."""
    context = _Context(every, scanned)
    for series in every:
        if series.match and series.match.misses:
            series.doubt = _doubt(series, series.match, context)


def _doubt(series: Series, match: Match, context: _Context) -> str | None:
    """Why the misses of a series are left unchecked, or None if they are wrong."""
    if _has_other_values(series, match, context):
        return "elsewhere"
    if is_weakly_tied(series):
        return "partly"
    if not context.scanned:
        return None
    if series.passage.kind == "output":
        return "output"  # a program does not mistype, so it printed another run
    if any(map(_has_caveat, _own_sections(series.passage))):
        return "unclear"
    if _mostly_agrees(series, match, context):
        return None
    if _states_another_count(match):
        return "count"
    if _cites_the_rows(series, match.rows, context):
        return None
    return "unclear"


def doubt_of_number(quote: Quote, series: Series, match: Match, scanned: bool) -> str | None:
    """Why one number of a tied series is left unchecked, if it is."""
    if quote in match.hits and match.chance < ALPHA and series.doubt != "elsewhere":
        return None
    if quote.category and not match.rows.part(quote.category):
        return "category"
    if series.doubt or quote not in match.misses:
        return series.doubt
    if quote.is_rough:
        return "rough"
    # `0.91 (corrected)`, beside right numbers that have no such words
    is_set_apart = quote.hint and not all(other.hint for other in match.hits)
    if scanned and (is_set_apart or quote.has_note):
        return "remark"
    if series.passage.document and _may_be_another_measure(quote, match.rows):
        return "measure"
    return None


def is_weakly_tied(series: Series) -> bool:
    """Whether only some of its values tie a series, and too few to call the rest wrong."""
    match = series.match
    if not match or not match.misses or series.how != "value":
        return False
    return match.chance >= _STRICT_ALPHA or len(match.hits) <= len(match.misses)


def is_about_another_run(passage: Passage) -> bool:
    """Whether a passage's document or titles speak of an earlier run, or of somebody else's."""
    titles = [each.title for each in passage.section.chain() if each.level != 1]
    is_history = HISTORY_FILE.search(passage.document or "")
    return bool(is_history) or any(map(_ANOTHER_RUN.search, titles))


def may_record_an_earlier_run(series: Series, earlier: ConfigRows, today: ConfigRows) -> bool:
    """Whether numbers that an earlier version gives may be meant as that version's."""
    if max(map(len, today.runs)) < max(map(len, earlier.runs)):
        return True  # a quick test may have overwritten the full run
    for section in _own_sections(series.passage):
        if _has_caveat(section) or any(map(_IN_THE_PAST.search, section.sentences)):
            return True
    if series.how == "name":
        return False
    titles = " ".join(section.title for section in _own_sections(series.passage))
    is_baseline = keywords.BASELINE.search(titles) and not keywords.BASELINE.search(today.config)
    return bool(is_baseline) or _has_another_name(series, today)


# Other numbers


def _mean_key(series: Series, match: Match, quote: Quote) -> tuple[object, ...]:
    return series.passage.document, match.rows, quote.metric, quote.category


def _rank(series: Series) -> int:
    if series.all_agree:
        return _AGREES
    if series.passage.kind == "sentence":
        return _SENTENCE
    return _UNDER_A_NAME if series.passage.section.name and series.how == "only" else _TABLE


def _has_other_values(series: Series, match: Match, context: _Context) -> bool:
    """Whether the document gives these rows other numbers, at least as clearly as these."""
    if series.how == "mapped" or not series.passage.document:
        return False
    own_rank = _rank(series)
    if series.how == "name" and len(match.hits) > 2 * len(match.misses):
        return False
    if series.how == "name" and not context.scanned:
        # The user put this document beside these rows, so only a right table can outrank it.
        if own_rank == _SENTENCE:
            return False
        own_rank = _AGREES
    for quote in match.misses:
        for value, rank in context.values[_mean_key(series, match, quote)].items():
            if rank == _AGREES or (rank >= own_rank and value != quote.rounded):
                return True
    return False


def _mostly_agrees(series: Series, match: Match, context: _Context) -> bool:
    """Whether the numbers around a miss agree so well that they must be of these rows."""
    hits, misses = len(match.hits), len(match.misses)
    if hits < misses or match.chance >= 0.5:
        return False
    # Another generator behind the same retriever gets the same scores for its contexts.
    only_contexts_agree = all("context" in quote.metric for quote in match.hits)
    if only_contexts_agree and not any("context" in quote.metric for quote in match.misses):
        return False
    if hits > misses and match.chance < ALPHA:
        return True
    # Half of a named row is enough, if another row of its table is confirmed.
    rows = context.passages[series.passage]
    return series.how == "name" and any(row.match and row.match.is_confirmed for row in rows)


def _states_another_count(match: Match) -> bool:
    counts = set(map(len, match.rows.runs))
    for quote in match.misses:
        counts.update(mean.scored for mean in match.rows.means(quote.metric))
    stated = {quote.questions for quote in match.misses if quote.questions and not quote.category}
    return not stated <= counts


def _may_be_another_measure(quote: Quote, rows: ConfigRows) -> bool:
    """`Recall` or `Context recall (lexical)`, far from the rows' mean, need not be RAGAS's."""
    written, listed = quote.written, catalogue.METRICS.get(quote.metric)
    columns = {plain_name(run.origin.columns.get(quote.metric, quote.metric)) for run in rows.runs}
    if not listed or plain_name(written) in columns:
        return False
    scale, mean = rows.scales[quote.metric], rows.means(quote.metric, quote.category)[0]
    gap = abs(quote.number.on_scale(scale)[0] - mean.value)
    is_loose = not listed.judged or (len(written) > 2 and not catalogue.canonical(written))
    return is_loose and gap > _FAR * scale.span


# The words around the numbers


def _cites_the_rows(series: Series, rows: ConfigRows, context: _Context) -> bool:
    """Whether a table or list is given as the result of these very rows, with no reservation."""
    passage, table = series.passage, context.passages[series.passage]
    heading, file = passage.section.heading, PurePosixPath(rows.file or "")
    if passage.kind == "sentence" or len(series.quotes) < 2 or not all(row.match for row in table):
        return False
    if not rows.is_near(passage.document) or _SAMPLE_FILE.search(str(file)):
        return False
    if rows in context.confirmed_in_readme and not passage.is_in_readme:
        return False
    if heading.title and not keywords.RESULTS_TITLE.search(heading.title):
        return False
    if is_about_another_run(passage) or _has_another_name(series, rows):
        return False

    labels = {plain_name(row.label or "") for row in table} - {""}
    names_the_file = any(_is_path_of(path, file) for path in heading.files)
    compares_the_rows = any(_count_labels(text, labels) > 1 for text in heading.sentences)
    # A report is about its experiment, but a README may disown the saved files in any section.
    if not names_the_file and (passage.is_in_readme or not compares_the_rows):
        return False
    document = passage.section.chain()[-1]
    about_the_file = [each for each in (document, *document.outline) if _mentions(each, file)]
    return not any(_has_remark(each, labels) for each in _own_sections(passage) + about_the_file)


def _is_path_of(written: str, file: PurePosixPath) -> bool:
    """Whether a path, written from any folder, can be this file's."""
    parts = [part for part in PurePosixPath(written).parts if part not in ("..", "/")]
    shared = min(len(parts), len(file.parts))
    return tuple(parts[-shared:]) == file.parts[-shared:]


def _has_another_name(series: Series, rows: ConfigRows) -> bool:
    """Whether the document's name, the label or `Results (Gemini)` names something but the rows."""
    passage, path = series.passage, PurePosixPath(series.passage.document or "")
    names = re.findall(r"\((.*?)\)", _own_sections(passage)[0].title)
    if not passage.is_in_readme and path.suffix != ".ipynb":
        names.append(path.stem)
    if series.label and series.how != "name":
        names.append(series.label)
    for name in names:
        words = keywords.take_counts(name.replace("_", " "), certain=True)[1]
        words = re.sub(r"\bv?\d+\b", "", keywords.RESULTS_TITLE.sub("", words))
        if not keywords.is_filler(words) and not rows.has_words_of(keywords.name_in(words)):
            return True
    return False


def _has_remark(section: Section, labels: set[str]) -> bool:
    """Whether a section does more than introduce results, point to a file or discuss the scores.

    There is no end to the ways of saying "this is another run". So every sentence counts as one,
    unless it is known to do something else.
    """
    sentences = list(map(_without_pointer_words, section.sentences))
    is_comparison = len(labels) > 1 and any(map(catalogue.mentions, sentences))
    for sentence in sentences:
        metrics, is_about_a_row = len(catalogue.mentions(sentence)), _count_labels(sentence, labels)
        if metrics > 1 or (metrics and keywords.FIGURE.search(sentence)):
            continue
        if is_about_a_row and (metrics or is_comparison):
            continue
        words = re.sub(r"\d", "", keywords.take_counts(sentence, certain=True)[1])
        if not keywords.is_filler(words) and not _PICTURE_CAPTION.match(sentence):
            return True
    return _has_caveat(section)


def _without_pointer_words(sentence: str) -> str:
    """What a sentence says besides `see scores.csv` or `the rows are saved in scores.csv`."""
    if not keywords.DATA_FILE.search(sentence):
        return sentence
    return _POINTER_WORDS.sub("", keywords.DATA_FILE.sub("", sentence))


def _has_caveat(section: Section) -> bool:
    return any(map(_CAVEAT.search, [section.title, *section.sentences]))


def _count_labels(sentence: str, labels: set[str]) -> int:
    folded = plain_name(sentence)
    return sum(label in folded for label in labels)


def _own_sections(passage: Passage) -> list[Section]:
    """The headed sections around a passage, without the document's title if there is another."""
    around = [each for each in passage.section.chain() if each.level not in (None, 0, 1)]
    return around or [passage.section.heading]


def _mentions(section: Section, file: PurePosixPath) -> bool:
    """Whether a section's text names a file or its folder."""
    text = " ".join(section.sentences)
    return file.name in text or (bool(file.parent.name) and f"{file.parent.name}/" in text)
