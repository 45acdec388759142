"""What the name of a row, a column or a JSON key says about the figures under it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ragaskit import catalogue
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import Metrics, pattern

_LONGEST_NAME = 160
_UNIT = pattern(
    r"[(\[] ?(?:%|[01] ?[-–~] ?\d+|(?:higher|lower) (?:is|=) better) ?[)\]]|[↑↓⬆⬇*†‡★]|(?<!\d)%$",
    r"\(?(?:mean|avg) ?(?:±|\+/-) ?(?:std|sd)\w*\)?",
)
_SHARE = re.compile(r"\((\d+) ?/ ?\d+\)")  # of the questions, as in `Refusals (3/20)`
ALL_ROWS = pattern(rf"\W*(?:(?:{keywords.WHOLE}|{keywords.MEAN})\W*)+")
_MEAN = pattern(rf"\W*(?:{keywords.MEAN}|total|sum|[合总]计)\W*")


@dataclass(frozen=True)
class Caption:
    metric: str | None = None
    written: str = ""
    label: str | None = None
    hint: str | None = None
    category: str | None = None
    questions: int | None = None
    percent: bool = False
    is_level: bool = True  # False for a spread, a difference, a target or a single question
    is_delta: bool = False


@lru_cache(maxsize=2**14)
def read_caption(name: str, metrics: Metrics, glosses: bool = True) -> Caption:
    """With `glosses`, words in brackets after a metric explain it, and are not a label."""
    if len(name) > _LONGEST_NAME or keywords.COUNT_NAME.fullmatch(name):
        return Caption(is_level=False)
    counts, rest = keywords.take_counts(_SHARE.sub(r"(n=\1)", name), certain=True)
    rest = " ".join(re.sub(r"\([ ,]*\)|, *(?=\))", "", _UNIT.sub(" ", rest)).split())
    about = Caption(questions=keywords.only(counts), percent=bool(re.search(r"(?<!\d)%", name)))
    metric = keywords.metric_named(rest, metrics)
    if metric:
        return replace(about, metric=metric, written=rest)
    mentions = catalogue.mentions(rest, metrics)
    for mention in reversed(mentions):
        about = replace(about, metric=mention.metric, written=rest[mention.start : mention.end])
        rest = f"{rest[: mention.start]} {rest[mention.end :]}".strip("_ ")
    if len({mention.metric for mention in mentions}) > 1:
        return Caption(is_level=False)
    # `max_tokens_512` and `threshold=0.5` are configurations, whatever their words.
    is_setting = not mentions and re.search(r"[a-z][_=]\d", rest)
    if not is_setting and (keywords.NOT_A_LEVEL.search(rest) or keywords.PART.search(rest)):
        return replace(about, is_level=False, is_delta=bool(keywords.DELTA.search(rest)))
    if not mentions:
        return replace(about, label=None if keywords.is_plain(rest) and len(rest) != 1 else rest)
    gloss = re.search(r"\(([^()\d]*)\)", rest) if glosses else None
    if gloss:
        about = replace(about, hint=gloss[1], written=f"{about.written} {gloss[0]}")
        rest = rest.replace(gloss[0], "")
    return replace(about, label=keywords.name_in(rest))


def combined(captions: Sequence[Caption]) -> Caption:
    """What holds for a figure under all these captions, the outermost first."""
    named = [caption for caption in captions if caption.metric]
    counts = [caption.questions for caption in captions if caption.questions]
    not_levels = [caption for caption in captions if not caption.is_level]
    return Caption(
        metric=named[-1].metric if named else None,
        written=named[-1].written if named else "",
        label=_joined(caption.label for caption in captions),
        hint=_joined(caption.hint for caption in captions),
        category=_joined(caption.category for caption in captions),
        questions=counts[-1] if counts else None,
        percent=any(caption.percent for caption in captions),
        is_level=not not_levels and len({caption.metric for caption in named}) < 2,
        is_delta=bool(not_levels) and all(caption.is_delta for caption in not_levels),
    )


def _joined(names: Iterable[str | None]) -> str | None:
    return " / ".join(dict.fromkeys(filter(None, names))) or None


def read_edge(names: Sequence[str], metrics: Metrics) -> list[Caption]:
    """The captions along one edge of a table, each read in the light of the others."""
    read = {name: read_caption(name, metrics) for name in names}
    alike = Counter(c.metric for c in read.values() if c.metric and c.is_level)
    named = set(alike)
    hinted = {name: keywords.metric_hinted(c.label, metrics) for name, c in read.items() if c.label}
    # Beside `Faithfulness`, and with no `Context recall` in sight, `Recall` is context recall.
    among_metrics = named or len(set(filter(None, hinted.values()))) > 2
    for name, caption in read.items():
        if caption.metric and alike[caption.metric] > 1:
            read[name] = read_caption(name, metrics, glosses=False)
        elif among_metrics and not caption.metric and hinted.get(name) not in (None, *named):
            read[name] = replace(caption, metric=hinted[name], written=name, label=None)
    return [read[name] for name in names]


def among_rivals(names: Sequence[str], captions: Sequence[Caption]) -> list[Caption]:
    """Beside named configurations, `RAG` is a name too, and `Average` is nobody's score."""
    rivals = {caption.label for caption in captions if caption.is_level} - {None}
    reread = []
    for name, caption in zip(names, captions, strict=True):
        if rivals and caption.is_level and not (caption.label or caption.metric):
            if _MEAN.fullmatch(name) and len(rivals) > 1:
                caption = Caption(is_level=False)
            elif not ALL_ROWS.fullmatch(name):
                caption = replace(caption, label=name or None)
        reread.append(caption)
    return reread


def read_category(cell: str) -> Caption:
    caption = read_caption(cell, ())
    if _MEAN.fullmatch(cell):
        # It may be the mean of the categories' means.
        return Caption(category=cell)
    if ALL_ROWS.fullmatch(cell):
        return Caption()
    return Caption(category=caption.label or cell, questions=caption.questions)
