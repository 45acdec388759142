"""Claims in a short form, a sentence or a printed dict.

A sentence is cut at the names of its metrics, and each piece at its figures. The words between a
name and its figure must be a link such as `is` or `rose to`, with at most a short label among
them, so that `faithfulness held while latency fell from 0.9 to 0.7` states nothing.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ragaskit import catalogue
from ragaskit.catalogue import Mention
from ragaskit.claims.claim import AFTER, BEFORE, Quote, parse_number
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import (
    ARROW,
    FIGURE,
    MOVEMENT,
    MOVES,
    NUMBER,
    PART,
    SPREAD,
    UNREAL,
    Metrics,
    any_of,
    name_in,
    narrow,
    pattern,
)

LONGEST_SENTENCE = 1000
_LONGEST_LINK = 70
_MOST_WORDS = 4  # in a label that stands between a metric and its figure

_SHORT_FORM = pattern(r"([^:]{1,80}): ?(.{1,400}?)(?:,? \(?n ?= ?([1-9]\d{0,8})\)?)?")
_SIDE = re.compile(rf"(?:(.{{1,160}}?) )??({NUMBER}){SPREAD}")
_CONFIG = re.compile(r"(?!.*\bn ?=)\w[^\s,;:]*(?: [^\s,;:]+){0,4}")
_IDENTIFIER = re.compile(r"(?=.*_)[^\W\d][\w.=/+@-]*")
_CUSTOM_METRIC = re.compile(r"[^\W\d][\w@.()=-]*(?: [\w@.-]+){0,2}")
_DICT = re.compile(r"\{([^{}]{1,4000})\}")
_DICT_ENTRY = re.compile(
    r"""['"]([^'"\n]{1,80})['"] ?: ?(?:np\.float\d\d\()?(\d{1,3}(?:\.\d+)?)(?![\w.])"""
)
_ONE_ANSWER = pattern(r"""['"](?:question|query|user_input|answer|response)['"] ?: ?['"]""")

_NOISE = pattern(r"\( *\)|(?<=ragas) v?\d\.\d+(?:\.\w+)?(?![\d%])(?= [a-z]|,)")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_CLAUSE = re.compile(r"[,;|·](?!\d)")
_METRIC_LIST = re.compile(r"\s*(?:,|,? ?and|&|[/、和与及])\s*")
_FIGURE_FIRST = re.compile(rf"{FIGURE.pattern}(?: (?:(?:on|in|for) )?| ?的 ?)$")
_AMOUNT = pattern(r"\bby [\d.]+ ?(?:%|pp|(?:percentage )?points?)?,?")
_FROM = pattern(any_of("from", "[从由]"))
_TO = pattern(rf"\bto\b|{ARROW}|[^\W!-~]{{0,4}}[到至]|[变升降][为成]")
_JOINT = pattern(r",? ?\b(?:and|(vs\b\.?|versus|against|compared (?:to|with)))|[,;、和与]")
_INEXACT = pattern(
    any_of(
        r"over above below under about around approx\w* roughly nearly almost by than",
        "[~≈约] 超过 接近 以[上下]",
    )
)
_ROUGHLY = re.compile(r"[~≈] ?$")
_SETTING = pattern(
    any_of(
        "temperature latency version alpha top.?[kp] cost time similarity rate hallucinations? "
        "high(?=:) while but because whereas and or vs",
        "温度 延迟 耗时 但 [,;|。]",
    ),
    r"\b(?:in|on|with|using|via|for) $|[-+−] ?$(?<! [-−] )|(?<!\w)[-+−]\d*\.\d",
)
_WHOSE = pattern(
    r"\s*(?:\((?P<aside>[^()]{1,60})\)|(?:(?:with|for|using|under|via|(?P<on>[oi]n))\s|(?=without))"
    r"(?P<name>.{1,80}?)(?=[,;:]|\s[-–—]|\s(?:but|while|whereas|after|which|because|when)\b|$))"
)
# What follows a figure that is a bound, a range, an amount of something else, or a definition.
_NOT_A_SCORE = pattern(
    rf"\s*(?:{ARROW}|[-–~] ?\d|to \d|[到至] ?\d|\d|/ ?(?:[2-9]|1\d)|out of (?:[2-9]|1\d)|"
    r"or (?:higher|more|above|better|lower|less|below)|and (?:above|up|higher)|"
    r"\(?(?:target|threshold|goal|minimum)s?(?:\)|(?!:? ?[\d<>≥]))|"
    r"(?:is|as) (?:the |our |an? )?(?:considered|target|threshold|goal|minimum|required)|"
    r"(?:would|ms|s|seconds|x|times|samples|questions|weight|higher|lower|better|worse|points?|"
    r"means|indicates|pp|of|gain|improvement|increase|drop)\b|"
    r"以[上下]|之间|不等|左右|表示|意味|代表|为(?:合格|及格|阈值|目标)|秒|倍|个百分点)|\+"
)
_LIST_GOES_ON = pattern(r"\s*(?:$|[^\w\s]|(?:and|with|for|using|on|in|vs|respectively)\b|[和与上])")
_SWITCH = pattern(r"(?:\bfrom |[从由])([^,;]{1,60}?)(?: to |[切改]?[换为][到成为]?)([^,;]+)")
_COMPARED = pattern(
    r"(?:compared (?:to|with)|relative to|versus|against|相比于?|相较于?)\s?(.+)|[与和](.+)相比"
)


class Statement(NamedTuple):
    """A claim, but for its place in a document."""

    metric: str
    written: str
    quotes: tuple[Quote, ...]
    questions: int | None = None


def _change(before: Quote, after: Quote) -> tuple[Quote, Quote]:
    return replace(before, label=before.label or BEFORE), replace(after, label=after.label or AFTER)


# The short form


def read_short_form(text: str, metrics: Metrics, any_metric: bool = False) -> Statement | None:
    """Read `METRIC: [CONFIG] VALUE [-> [CONFIG] VALUE] [n=N]`, if the whole text is that."""
    form = _SHORT_FORM.fullmatch(" ".join(narrow(text).split()))
    if not form:
        return None
    name = form[1].strip()
    metric = keywords.metric_named(name, metrics)
    if not metric and any_metric and _may_be_a_metric(name, metrics):
        metric = keywords.metric_hinted(name, metrics) or name
    if not metric:
        return None
    sides = [_side(side.strip(), metrics) for side in re.split(ARROW, form[2])]
    quotes = tuple(side for side in sides if side)
    if len(quotes) < len(sides) or len(quotes) > 2:
        return None
    if len(quotes) == 2:
        quotes = _change(*quotes)
    return Statement(metric, name, quotes, int(form[3]) if form[3] else None)


def _may_be_a_metric(name: str, metrics: Metrics) -> bool:
    if catalogue.mentions(name, metrics) or UNREAL.search(name):
        return False
    return bool(_CUSTOM_METRIC.fullmatch(name)) and name.lower() not in ("temperature", "version")


def _side(text: str, metrics: Metrics) -> Quote | None:
    side = _SIDE.fullmatch(text)
    if not side:
        return None
    label, number = side[1], parse_number(side[2])
    if not label or len(label) == 1 or _IDENTIFIER.fullmatch(label):
        return Quote(number, label) if not label or label[0].isalnum() else None
    is_prose = (
        not _CONFIG.fullmatch(label)
        or any(FIGURE.fullmatch(word) for word in label.split())
        or any(cue.search(label) for cue in (_FROM, _TO, _INEXACT, UNREAL, MOVEMENT))
        or catalogue.mentions(label, metrics)
    )
    if is_prose:
        return None
    # `faithfulness: mean 0.8` names no configuration.
    return (
        Quote(number, label) if keywords.GLUE.sub("", label).strip() else Quote(number, None, label)
    )


# Printed dicts


def read_dicts(text: str, metrics: Metrics) -> Iterator[tuple[int, str, list[Statement]]]:
    """Each dict of scores in a text: how many lines down it starts, its words, and its levels."""
    line = done = 0
    for found in _DICT.finditer(text):
        line, done = line + text.count("\n", done, found.start()), found.start()
        *above, lead = text[max(done - 300, 0) : done].split("\n")
        lead = re.split(r"[{}]", lead)[-1].strip(" \t#>,")
        before = lead or (above[-1].strip() if above else "")
        is_code = before.endswith(("=", "(", "[", ","))
        is_other = keywords.UNREAL_TITLE.search(before) or PART.search(before)
        if is_code or is_other or _ONE_ANSWER.search(found[1]):
            continue
        label = name_in(keywords.GENERIC.sub("", lead)[-80:]) if lead.endswith(":") else None
        counts = keywords.take_counts(lead, certain=True)[0]
        statements = []
        for name, figure in _DICT_ENTRY.findall(found[1]):
            metric, rest = keywords.metric_named(name, metrics), ""
            if not metric:
                metric, rest = catalogue.split_name(name)
            if metric and keywords.is_plain(rest.replace("_", " ")):
                quote = Quote(parse_number(figure[:22]), label, name_in(before[-80:]))
                statements.append(Statement(metric, name, (quote,), keywords.only(counts)))
        if statements:
            yield line, found[0], statements


# Sentences


def read_sentence(sentence: str, metrics: Metrics) -> list[Statement]:
    """The levels and changes that a sentence states."""
    text = narrow(sentence)
    if len(text) > LONGEST_SENTENCE or not FIGURE.search(text) or text.endswith("?"):
        return []
    if not catalogue.mentions(text, metrics):
        return []
    counts, text = keywords.take_counts(text, certain=True)
    text = " ".join(_NOISE.sub("", text).split()).rstrip(".。!")
    groups = _groups(text, metrics)
    if not groups:
        return []
    ends = [group[0].start for group in groups[1:]] + [len(text)]
    tails = [text[group[-1].end : end] for group, end in zip(groups, ends, strict=True)]
    lead = text[: groups[0][0].start]
    if _FIGURE_FIRST.search(lead) and not _read_tail(tails[-1], is_last=True)[0]:
        found = _figures_first(lead, groups, tails)
    else:
        found = _metrics_first(lead, groups, tails)
    return [
        Statement(mention.metric, _written(text, mention), quotes, keywords.only(counts))
        for mention, quotes in _with_last_label(found)
    ]


def _written(text: str, mention: Mention) -> str:
    """A metric's name as it stands, with any words in brackets that qualify it."""
    gloss = re.match(r" ?\([^()\d]*\)", text[mention.end :])
    return text[mention.start : mention.end] + (gloss[0] if gloss else "")


Found = list[tuple[Mention, tuple[Quote, ...]]]


def _groups(text: str, metrics: Metrics) -> list[list[Mention]]:
    """The metrics named, with those that are listed together in one group."""
    groups: list[list[Mention]] = []
    for mention in catalogue.mentions(text, metrics):
        previous = groups[-1][-1] if groups else None
        gap = text[previous.end : mention.start] if previous else ""
        if previous and previous.metric == mention.metric and gap.strip() in ("", "("):
            # `Faithfulness (忠实度)` is one mention.
            groups[-1][-1] = previous._replace(end=mention.end + gap.count("("))
        elif previous and _METRIC_LIST.fullmatch(gap):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return groups


def _metrics_first(lead: str, groups: list[list[Mention]], tails: list[str]) -> Found:
    """`Hybrid has a faithfulness of 0.85, and its context recall rose from 0.7 to 0.8`."""
    found: Found = []
    subject = None
    for at, (group, tail) in enumerate(zip(groups, tails, strict=True)):
        if _is_doubtful(lead):
            break
        subject = _subject(lead, follows_a_figure=at > 0) or subject
        quotes, is_change, rest = _read_tail(tail, is_last=at == len(groups) - 1)
        # `citation_faithfulness` is another metric, and `raises faithfulness 6%` is an amount.
        is_another = lead.endswith("_") and not keywords.is_plain(re.split(r"\W", lead)[-1])
        is_amount = MOVES.search(lead[-12:]) and FIGURE.match(tail.lstrip(" 了"))
        if not quotes or is_another or (is_amount and not is_change):
            pass
        elif is_change and len(group) == 1:
            found.append((group[0], _with_agents(quotes, lead)))
        elif not is_change:
            quotes = [replace(quote, label=quote.label or subject) for quote in quotes]
            found += _shared_out(group, quotes, tail)
        lead = rest
    return found


def _figures_first(lead: str, groups: list[list[Mention]], tails: list[str]) -> Found:
    """`Hybrid reaches 0.85 faithfulness and 91% context recall`."""
    found: Found = []
    subject = None
    for group, before, tail in zip(groups, [lead, *tails], tails, strict=False):
        figure = _FIGURE_FIRST.search(before)
        if not figure or len(group) > 1:
            break
        words = before[: figure.start()]
        around = f"{words} {_CLAUSE.split(FIGURE.split(tail)[0])[0]}"
        if any(cue.search(around) for cue in (UNREAL, PART, MOVEMENT, MOVES, _INEXACT, FIGURE)):
            break
        subject = name_in(_CLAUSE.split(words)[-1]) or subject
        if tail is tails[-1] and not subject:
            subject = name_in(_CLAUSE.split(tail)[0])
        found.append((group[0], (Quote(parse_number(figure[1]), subject),)))
    return found


def _is_doubtful(lead: str) -> bool:
    lead = _BRACKETS.sub("", lead)
    movement = re.search(r"(\w+) (?:in|of)(?: the)? $", lead)
    is_amount = movement and MOVEMENT.fullmatch(movement[1])
    return bool(UNREAL.search(lead) or PART.search(lead) or is_amount)


def _subject(lead: str, follows_a_figure: bool) -> str | None:
    """Whom the words before a metric are about."""
    clauses = _CLAUSE.split(_BRACKETS.sub("", lead) if follows_a_figure else lead)
    if follows_a_figure and len(clauses) > 1:
        del clauses[0]  # it still comments on that figure
    # An earlier clause says whose the figure is only with a word such as `with`.
    clauses[:-1] = [c for c in clauses[:-1] if re.match(r"(?i) ?(?:with|using|for|on|使用|在)", c)]
    for clause in reversed(clauses):
        name = name_in(re.split(r"(?<=\w) (?:that|which) we ", clause)[0])
        if name and not (_COMPARED.search(clause) or FIGURE.search(clause)):
            return name
    return None


def _with_agents(quotes: list[Quote], lead: str) -> tuple[Quote, Quote]:
    """`Compared with Dense, Hybrid lifts recall from…` may say whose both sides are."""
    switch = _SWITCH.search(lead)  # `Switching from Dense to Hybrid`
    if switch:
        before, after = switch[1], MOVES.split(switch[2])[0]
    else:
        *earlier, clause = _CLAUSE.split(lead)
        compared = _COMPARED.search(earlier[-1]) if earlier else None
        before = compared[1] or compared[2] if compared else ""
        after = MOVES.split(clause)[0] if MOVES.search(clause) else ""
    return _change(
        replace(quotes[0], hint=quotes[0].hint or name_in(before)),
        replace(quotes[1], hint=quotes[1].hint or name_in(after)),
    )


def _shared_out(group: list[Mention], quotes: list[Quote], tail: str) -> Found:
    """Metrics that are listed together take the figures in turn."""
    if len(group) == 1:
        return [(group[0], (quote,)) for quote in quotes]
    if len(quotes) == 1 and re.match(r"\W*(?:(?:are|were) )?(?:all|both|都|均)", tail):
        quotes = [replace(quotes[0]) for _ in group]
    if len(group) != len(quotes):
        return []
    return [(mention, (quote,)) for mention, quote in zip(group, quotes, strict=True)]


def _with_last_label(found: Found) -> Found:
    """In `faithfulness 0.8 and recall 0.7 with Hybrid`, both are Hybrid's."""
    quotes = [quote for _, stated in found for quote in stated]
    one_each = len({mention.metric for mention, _ in found}) == len(quotes)
    if not quotes or not one_each or any(quote.label for quote in quotes[:-1]):
        return found
    label = quotes[-1].label
    return [(mention, (replace(stated[0], label=label),)) for mention, stated in found]


# The words after a metric's name


def _read_tail(tail: str, is_last: bool) -> tuple[list[Quote], bool, str]:
    """The figures that belong to the metric, whether they are a change, and the words after."""
    pieces = FIGURE.split(_AMOUNT.sub("", tail))
    gaps, figures = pieces[::2], pieces[1::2]
    asides = " ".join(_BRACKETS.findall(gaps[0]))
    gaps[0] = _BRACKETS.sub(" ", gaps[0])
    if not figures or not _is_link(gaps[0]) or keywords.NOT_A_LEVEL.search(asides):
        return [], False, tail
    quotes = _read_change(gaps, figures)
    is_change = bool(quotes)
    if not is_change:
        quotes = _read_levels(gaps, figures, is_last)
    count = len(quotes)
    rest = "".join(pieces[2 * count :])
    is_partial = any(PART.search(re.split("[,;]", gap)[0]) for gap in gaps[1 : count + 1])
    if not quotes or is_partial or _NOT_A_SCORE.match(rest):
        return [], False, tail
    quotes[0] = replace(quotes[0], hint=quotes[0].hint or name_in(asides))
    whose = _WHOSE.match(gaps[count])
    return quotes, is_change, rest[whose.end() :] if whose else rest


def _is_link(gap: str) -> bool:
    blocked, gap = (UNREAL, PART, _INEXACT, _SETTING), _ROUGHLY.sub("", gap)
    return len(gap) <= _LONGEST_LINK and not any(cue.search(gap) for cue in blocked)


def _quote(figure: str, lead: str, tail: str, one_of_several: bool = False) -> Quote:
    """A figure with the label before it, or after it: `with Hybrid`, `(Hybrid)`."""
    quote = Quote(parse_number(figure), name_in(lead), is_rough=bool(_ROUGHLY.search(lead)))
    whose = _WHOSE.match(tail)
    if quote.label or not whose:
        return replace(quote, hint=name_in(re.split("[,;]", tail)[0][:60]))
    name = name_in(whose["aside"] or whose["name"])
    # Brackets after a lone figure may hold any remark.
    if whose["aside"] and not (one_of_several and whose["aside"][0].isalpha()):
        return replace(quote, hint=name)
    return replace(quote, label=name)


def _read_change(gaps: list[str], figures: list[str]) -> list[Quote]:
    if len(figures) < 2 or len(gaps[1]) > _LONGEST_LINK or UNREAL.search(gaps[1]):
        return []
    start, to, back = _FROM.search(gaps[0]), _TO.search(gaps[1]), _FROM.search(gaps[1])
    bracketed = "(" in gaps[1] and ")" in gaps[1]
    if to and (start or re.search(ARROW, gaps[1])):
        lead = gaps[0][start.end() :] if start else MOVEMENT.sub("", MOVES.sub("", gaps[0]))
        before = _quote(figures[0], lead, gaps[1][: to.start()], one_of_several=True)
        after = _quote(figures[1], gaps[1][to.end() :], gaps[2], bracketed)
        # `from 0.0 to 1.0` is the scale.
        is_scale = before.number.value == 0 and after.number.value == 1 and "→" not in gaps[1]
        return [] if is_scale else [before, after]
    if back and not start:
        tail = MOVES.sub("", gaps[1][: back.start()]).strip(" ,(")
        if not tail or _WHOSE.fullmatch(tail):
            after = _quote(figures[0], MOVES.sub("", gaps[0]), tail, one_of_several=True)
            return [_quote(figures[1], gaps[1][back.end() :], gaps[2], bracketed), after]
    return []


def _read_levels(gaps: list[str], figures: list[str], is_last: bool) -> list[Quote]:
    # `rose 5%` is an amount, and `rose to 5%` a level.
    moves = MOVES.search(gaps[0]) or MOVEMENT.search(gaps[0])
    if _FROM.search(gaps[0]) or (moves and not re.search(r"\b(?:to|at)\b|[到至为]", gaps[0])):
        return []
    leads, tails = [re.sub("[到至]", "", MOVES.sub("", gaps[0]))], []
    if len((name_in(leads[0]) or "").split()) > _MOST_WORDS:
        return []
    contrasted = False
    for at in range(1, len(figures)):
        joint = _JOINT.search(gaps[at])
        if not joint or ("%" in figures[at]) != ("%" in figures[0]):
            break
        tail, lead = gaps[at][: joint.start()].rstrip(), gaps[at][joint.end() :]
        is_next_metrics = not is_last and at == len(figures) - 1 and not gaps[-1].strip()
        # `Dense 0.71, Hybrid 0.78` goes on in kind. `0.85, MRR 0.9` has changed the subject.
        is_in_kind = _is_link(lead) and (name_in(leads[0]) or not name_in(lead))
        ends_well = (not tail or _WHOSE.fullmatch(tail)) and _LIST_GOES_ON.match(gaps[at + 1])
        if is_next_metrics or not is_in_kind or not ends_well:
            break
        leads.append(lead)
        tails.append(tail)
        contrasted |= bool(joint[1])
    tails.append(gaps[len(leads)])
    quotes = [
        _quote(figure, lead, tail, one_of_several=len(leads) > 1)
        for figure, lead, tail in zip(figures, leads, tails, strict=False)
    ]
    # Beside a rival, a figure with no label of its own must not pass for the subject's.
    if (contrasted or any(q.label for q in quotes)) and not all(q.label for q in quotes[1:]):
        return quotes[:1]
    return quotes
