"""What the words after a metric's name state: a level, several levels, or a change.

The text is cut at its figures. Each piece between them must be one that is known to fit, so that
`faithfulness held while latency fell from 0.9 to 0.7` states nothing.
"""

import re
from dataclasses import dataclass

from ragaskit.claim import Quote
from ragaskit.claims.reading import cues, drafts
from ragaskit.claims.reading.cues import any_of
from ragaskit.claims.reading.figures import ARROW, FIGURE
from ragaskit.claims.reading.labels import Labels


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


MOVES = _pattern(
    any_of(
        r"r[io]ses? risen rais(?:es?|ed) improv(?:es?|ed|ing) (?:in|de)creas(?:es?|ed) f[ae]lls? "
        "fallen drop(?:s|ped)? declin(?:es|ed) jump(?:s|ed) climb(?:s|ed) gr[eo]ws? went goes "
        "gone mov(?:es|ed) lift(?:s|ed) boost(?:s|ed) push(?:es|ed) t(?:ook|akes) cuts? "
        "br(?:ought|ings) reduc(?:es|ed) lower(?:s|ed) slipped dipped regressed changed up down "
        "slightly significantly sharply substantially markedly dramatically further",
        "提[升高] 上[升涨] 增[长加] 下[降滑跌] 降低 跃升 显著 大幅 明显 "
        "略微? 直接 已经? [把将使让升涨降跌掉推提]",
    )
)
BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_AMOUNT = _pattern(r"\bby [\d.]+ ?(?:%|pp|(?:percentage )?points?)?,?")
_MARKS = r"""[\s'"“”‘’`*:=()\[\-–—|.·✅]*"""
_LINK = _pattern(rf"{_MARKS}(?:[到至]{_MARKS})?")
_OF = _pattern(r"\s*(?:for|of|with|using|under)\s+(.{1,60}?)(?:\s(?:is|was|reache[sd])|:)\s*")
_FROM = _pattern(r"([^;]{0,60}?)(?:\bfrom\b|[从由])([^,;]{0,60})")
_TO = _pattern(
    rf"(.{{0,60}}?)(?:\bto\b|{ARROW}|[^\W!-~]{{0,4}}[到至]|[变升降][为成])([^,;]{{0,60}})"
)
_ARROW = _pattern(rf"(.{{0,60}}?){ARROW}([^,;]{{0,60}})")
_UP_FROM = _pattern(r"(.{0,60}?)[,(]? ?(?:(?:up|down) )?\bfrom\b([^,;]{0,60})")
_AND = _pattern(
    r"(.{0,60}?)(?:,? ?\band\b|[,;、和与]|(?P<versus>,? ?\b(?:vs\b\.?|versus|against|compared "
    r"(?:to|with))))([^,;]{0,60})"
)
_WHOSE = _pattern(
    r"\s*(?:\((?P<aside>[^()]{1,60})\)|(?:(?:with|for|using|under|via|(?P<on>[oi]n))\s|(?=without))"
    r"(?P<name>.{1,80}?)(?=[,;:]|\s[-–—]|\s(?:but|while|whereas|after|which|"
    r"because|when)\b|$))"
)
# What follows a figure that is a bound, a range, an amount of something else, or a definition.
_NOT_A_SCORE = _pattern(
    rf"\s*(?:{ARROW}|[-–~] ?\d|to \d|[到至] ?\d|\d|/ ?(?:[2-9]|1\d)|out of (?:[2-9]|1\d)|"
    r"or (?:higher|more|above|better|lower|less|below)|and (?:above|up|higher)|\(?(?:target|"
    r"threshold|goal|minimum)s?(?:\)|(?!:? ?[\d<>≥]))|"
    r"(?:is|as) (?:the |our |an? )?(?:considered|target|"
    r"threshold|goal|minimum|required)|(?:means|indicates|would|ms|s|seconds|x|times|samples|"
    r"questions|weight|higher|lower|better|worse|points?|pp|of|gain|improvement|increase|drop)\b|"
    r"以[上下]|之间|不等|左右|表示|意味|代表|为(?:合格|及格|阈值|目标)|秒|倍|个百分点)|\+"
)
_LIST_GOES_ON = _pattern(
    r"\s*(?:$|[^\w\s]|(?:and|with|for|using|on|in|vs|respectively)\b|[和与上])"
)


@dataclass(frozen=True)
class Statement:
    quotes: list[Quote]
    rest: str  # what follows the last figure and its label
    is_change: bool = False
    where: str | None = None  # `on HotpotQA`: a label only if there is no better one


def read_phrase(text: str, labels: Labels, last: bool) -> Statement | None:
    """`text` runs from a metric's name to the next one's, or to the end if it is the `last`."""
    pieces = FIGURE.split(_AMOUNT.sub("", text))
    gaps, figures = pieces[::2], pieces[1::2]
    if not figures:
        return None
    gaps[0] = BRACKETS.sub(lambda aside: _unless_gloss(aside[0], labels), gaps[0])
    if cues.UNREAL.search(gaps[0]) or cues.PART.search(gaps[0]):
        return None

    def after(count: int) -> str:
        return "".join(pieces[2 * count :])

    if len(figures) > 1 and (sides := _change(gaps, figures, labels)):
        whole_scale = [quote.number.value for quote in sides] == [0, 1] and "→" not in gaps[1]
        if whole_scale or _NOT_A_SCORE.match(after(2)) or _is_partial(gaps[1:3]):
            return None
        return Statement(sides, after(2), is_change=True)
    quotes = _levels(gaps, figures, labels, last)
    count = len(quotes)
    if not quotes or _NOT_A_SCORE.match(after(count)) or _is_partial(gaps[1 : count + 1]):
        return None
    whose = _WHOSE.match(gaps[count])
    where = cues.name_in(whose["name"]) if whose and whose["on"] else None
    return Statement(quotes, after(count)[whose.end() if whose else 0 :], where=where)


def _unless_gloss(aside: str, labels: Labels) -> str:
    """Brackets after a metric's name explain it, unless they say whose it is or what it is not."""
    return aside if labels.knows(aside) or cues.NOT_A_LEVEL.search(aside) else " "


def _is_partial(tails: list[str]) -> bool:
    return any(cues.PART.search(re.split("[,;]", tail)[0]) for tail in tails)


def _is_link(gap: str) -> bool:
    bare = cues.GLUE.sub("", cues.GENERIC.sub("", MOVES.sub("", gap)))
    # `rose 5%` is an amount, and `rose to 5%` a level.
    an_amount = MOVES.search(gap) and not re.search(r"\bto\b|\bat\b|[到至为]", gap)
    return (
        bool(_LINK.fullmatch(bare))
        and not an_amount
        and not re.search(r"\b(?:and|over|under)\b|\b(?:in|on|with|using|via|for) $", gap)
    )


def _whose(tail: str, labels: Labels, one_of_several: bool) -> str | None:
    """The label that follows a figure: `with Hybrid`, `(Hybrid)` or `Hybrid`."""
    found = _WHOSE.match(tail)
    if not found:
        bare = cues.name_in(re.split("[,;]", tail)[0])
        return bare if bare and labels.knows(bare) else None
    name = cues.name_in(found["aside"] or found["name"])
    sure = found["name"] and not found["on"]
    likely = one_of_several and found["aside"] and not re.match(r"[\W\d]", found["aside"])
    return name if name and (sure or likely or labels.knows(name)) else None


def _change(gaps: list[str], figures: list[str], labels: Labels) -> list[Quote] | None:
    def side(at: int, lead: str | None, tail: str) -> Quote:
        # Brackets after the second figure are a remark, unless the first has them too.
        return drafts.quote(
            figures[at], lead or _whose(tail, labels, one_of_several=at == 0 or "(" in gaps[1])
        )

    start = _FROM.fullmatch(gaps[0])
    if start and _is_link(MOVES.sub("", start[1]).replace(",", "")):
        to = _TO.fullmatch(gaps[1])
        if to and not cues.UNREAL.search(to[1]):
            return [side(0, cues.name_in(start[2]), to[1]), side(1, cues.name_in(to[2]), gaps[2])]
        return None
    linked, label = _link(MOVES.sub("", gaps[0]), labels)
    if linked and (to := _ARROW.fullmatch(gaps[1])):
        return [side(0, label, to[1]), side(1, cues.name_in(to[2]), gaps[2])]
    if _link(gaps[0], labels)[0] and (back := _UP_FROM.fullmatch(gaps[1])):
        tail = back[1].strip(" ,(")
        if not tail or _WHOSE.fullmatch(tail):
            return [side(1, cues.name_in(back[2]), gaps[2]), side(0, label, tail)]
    return None


def _link(gap: str, labels: Labels) -> tuple[bool, str | None]:
    """Whether the gap leads from a metric to its value, and any label on the way."""
    if _is_link(gap):
        return True, None
    of = _OF.fullmatch(gap)
    name = cues.name_in(of[1] if of else gap)
    return bool(of or (name and labels.knows(name) and _is_link(gap.replace(name, "")))), name


def _levels(gaps: list[str], figures: list[str], labels: Labels, last: bool) -> list[Quote]:
    linked, label = _link(gaps[0], labels)
    if not linked:
        return []
    leads, tails, contrasted = [label], [], False
    for at in range(1, len(figures)):
        joint = _AND.fullmatch(gaps[at])
        if not joint or ("%" in figures[at]) != ("%" in figures[0]):
            break
        lead = cues.name_in(joint[3])
        belongs_to_next_metric = not last and at == len(figures) - 1 and not gaps[-1].strip()
        if (
            not (labels.knows(lead) if lead else _is_link(joint[3]))
            or (joint[1].strip() and not _WHOSE.fullmatch(joint[1].rstrip()))
            or not _LIST_GOES_ON.match(gaps[at + 1])
            or belongs_to_next_metric
        ):
            break
        leads.append(lead)
        tails.append(joint[1])
        contrasted |= bool(joint["versus"])
    tails.append(gaps[len(leads)])
    quotes = [
        drafts.quote(figure, lead or _whose(tail, labels, len(leads) > 1))
        for figure, lead, tail in zip(figures, leads, tails, strict=False)
    ]
    # Beside a rival, a figure with no label of its own must not pass for the subject's.
    if (contrasted or any(q.label for q in quotes)) and not all(q.label for q in quotes[1:]):
        return quotes[:1]
    return quotes
