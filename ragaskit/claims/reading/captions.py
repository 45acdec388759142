"""What the name of a row, a column or a JSON key says about the figures under it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ragaskit.claims.reading import cues
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import COUNT_NAME, only, take_counts

_LONGEST_NAME = 160
_COUNT = re.compile(rf"{COUNT_NAME}|count|(?:n[ _])?(?:scored|valid)|rows|数量|条数", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[] ?(?:%|[01] ?[-–~] ?\d+|(?:higher|lower) (?:is|=) better) ?[)\]]|[↑↓⬆⬇*†‡]|(?<!\d)%$|"
    r"\(?(?:mean|avg) ?(?:±|\+/-) ?(?:std|sd)\w*\)?",
    re.IGNORECASE,
)
_GLOSS = re.compile(r"\(([^()\d]*)\)")


@dataclass(frozen=True)
class Caption:
    metric: str | None = None
    label: str | None = None
    questions: int | None = None
    percent: bool = False
    is_level: bool = True  # False for a spread, a difference, a target or a part of the test set


def names_a_count(name: str) -> bool:
    return bool(_COUNT.fullmatch(name.strip()))


def whole_number(cell: str) -> int | None:
    found = re.fullmatch(r"([1-9]\d{0,8})(?:[.,]0{1,2}|\.0+)?", cell)
    return int(found[1]) if found else None


def read_caption(name: str, known: Known, glosses: bool = True) -> Caption:
    """With `glosses`, words in brackets after a metric explain it, and are not a label."""
    if len(name) > _LONGEST_NAME or names_a_count(name):
        return Caption(is_level=False)
    counts, rest = take_counts(name, certain=True)
    rest = " ".join(re.sub(r"\([ ,]*\)", "", _UNIT.sub(" ", rest)).split())
    about = Caption(questions=only(counts), percent=bool(re.search(r"(?<!\d)%", name)))
    mentions = list(known.metrics.mentions(rest))
    if not mentions and (metric := known.metrics.named(rest)):
        return replace(about, metric=metric)
    if known.labels.knows(rest) and not (mentions and known.metrics.named(rest)):
        return replace(about, label=rest)
    metrics = {mention.metric for mention in mentions}
    for mention in reversed(mentions):
        rest = f"{rest[: mention.start]} {rest[mention.end :]}"
    if len(metrics) > 1 or cues.NOT_A_LEVEL.search(rest.strip()) or cues.PART.search(rest):
        return Caption(metric=min(metrics, default=None), is_level=False)
    if not metrics:
        return replace(about, label=None if cues.is_plain(rest) and len(rest) != 1 else rest)
    if glosses:
        rest = _GLOSS.sub(lambda gloss: gloss[0] * known.labels.knows(gloss[1]), rest)
    return replace(about, metric=metrics.pop(), label=cues.name_in(rest.strip("_ ")))


def read_captions(names: list[str], known: Known) -> list[Caption]:
    """The captions along one edge of a table, each read in the light of the others."""
    read = {name: read_caption(name, known) for name in dict.fromkeys(names)}
    alike: dict[tuple[str, str | None], list[str]] = {}
    for name, caption in read.items():
        if caption.metric and caption.is_level:
            alike.setdefault((caption.metric, caption.label), []).append(name)
    for name in (name for group in alike.values() if len(group) > 1 for name in group):
        read[name] = read_caption(name, known, glosses=False)
    # Beside `Faithfulness`, and with no `Context recall` in sight, `Recall` is context recall.
    named = {metric for metric, _ in alike}
    for name, caption in read.items():
        metric = known.metrics.half_named(caption.label) if named and caption.label else None
        if metric and metric not in named and not caption.metric and not known.labels.knows(name):
            read[name] = replace(caption, metric=metric, label=None)
    return [read[name] for name in names]


def combined(captions: Iterable[Caption]) -> Caption:
    """What holds for a figure under all these captions, the outermost first."""
    parts = list(captions)
    metrics = {part.metric for part in parts if part.metric}
    return Caption(
        min(metrics, default=None),
        " / ".join(dict.fromkeys(part.label for part in parts if part.label)) or None,
        next((part.questions for part in reversed(parts) if part.questions), None),
        any(part.percent for part in parts),
        len(metrics) < 2 and all(part.is_level for part in parts),
    )
