"""Read claims from a short form, a printed dict or a sentence.

A sentence is cut at the names of its metrics, and each piece at its figures. The words between a
name and its figure must be a link such as `is` or `rose to`, with at most a short label among
them, so that `faithfulness held while latency fell from 0.9 to 0.7` states nothing.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ragaskit import catalogue
from ragaskit.catalogue import Mention
from ragaskit.claims.claim import AFTER, BEFORE, Quote, parse_number
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import (
    ARROW,
    FIGURE,
    MOVEMENT_NOUN,
    MOVEMENT_VERB,
    NOT_A_RESULT,
    NUMBER,
    SPREAD,
    SUBSET,
    Metrics,
    any_of,
    name_in,
    narrow,
    pattern,
)

# The numbers of one claim: a level, or the two sides of a change.
Statement = tuple[Quote, ...]

_MAX_SENTENCE = 1000
_MAX_LINK = 70  # characters between a metric and its figure
_MAX_LABEL_WORDS = 4

_SHORT_FORM = pattern(r"([^:]{1,80}): ?(.{1,400}?)(?:,? \(?n ?= ?([1-9]\d{0,8})\)?)?")
_SIDE = re.compile(rf"(?:(.{{1,160}}?) )??({NUMBER}){SPREAD}")
_CONFIG = re.compile(r"(?!.*\bn ?=)\w[^\s,;:]*(?: [^\s,;:]+){0,4}")
_IDENTIFIER = re.compile(r"[^\W_]|(?=.*_)[^\W\d][\w.=/+@-]*")
_CUSTOM_METRIC = pattern(r"(?!(?:temperature|version)$)[^\W\d][\w@.()=-]*(?: [\w@.-]+){0,2}")

_DICT = re.compile(r"\{([^{}]{1,4000})\}")
_DICT_ENTRY = re.compile(
    r"""['"]([^'"\n]{1,80})['"] ?: ?(?:np\.float\d\d\()?(\d{1,3}(?:\.\d+)?)(?![\w.])"""
)
_ONE_ANSWER = pattern(r"""['"](?:question|query|user_input|answer|response)['"] ?: ?['"]""")

# Empty brackets, where a count was taken out, and the version in `RAGAS 0.4.3`.
_NOISE = pattern(r"\( *\)|(?<=ragas) v?\d\.\d+(?:\.\w+)?(?![\d%])(?= [a-z]|,)")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_CLAUSE_END = re.compile(r"[,;|·](?!\d)")
_BETWEEN_METRICS = re.compile(r"\s*(?:,|,? ?and|&|[/、和与及])\s*")
_BETWEEN_FIGURES = pattern(
    r",? ?\b(?:and|(?P<versus>vs\b\.?|versus|against|compared (?:to|with)))|[,;、和与]"
)
_FIGURE_FIRST = re.compile(rf"{FIGURE.pattern}(?: (?:(?:on|in|for) )?| ?的 ?)$")
_BY_AMOUNT = pattern(r"\bby [\d.]+ ?(?:%|pp|(?:percentage )?points?)?,?")
_FROM = pattern(any_of("from", "[从由]"))
_TO = pattern(rf"\bto\b|{ARROW}|[^\W!-~]{{0,4}}[到至]|[变升降][为成]")
_INEXACT = pattern(
    any_of(
        r"over above below under about around approx\w* roughly nearly almost by than",
        "[~≈约] 超过 接近 以[上下]",
    )
)
_ROUGHLY = re.compile(r"[~≈] ?$")
# Between a metric and a figure: the figure is about something else.
_OTHER_SUBJECT = pattern(
    any_of(
        "temperature latency version alpha top.?[kp] cost time similarity rate hallucinations? "
        "high(?=:) while but because whereas and or vs",
        "温度 延迟 耗时 但 [,;|。]",
    ),
    r"\b(?:in|on|with|using|via|for) $|[-+−] ?$(?<! [-−] )|(?<!\w)[-+−]\d*\.\d",
)
# After a figure: `(Hybrid)` or `with Hybrid`.
_LABEL_AFTER = pattern(
    r"\s*(?:\((?P<aside>[^()]{1,60})\)|(?:(?:with|for|using|under|via|[oi]n)\s|(?=without))"
    r"(?P<name>.{1,80}?)(?=[,;:]|\s[-–—]|\s(?:but|while|whereas|after|which|because|when)\b|$))"
)
# After a figure: it is a bound, a range, an amount of something else, or a definition.
_NOT_A_SCORE = pattern(
    rf"\s*(?:{ARROW}|[-–~] ?\d|to \d|[到至] ?\d|\d|/ ?(?:[2-9]|1\d)|out of (?:[2-9]|1\d)|"
    r"or (?:higher|more|above|better|lower|less|below)|and (?:above|up|higher)|"
    r"\(?(?:target|threshold|goal|minimum)s?(?:\)|(?!:? ?[\d<>≥]))|"
    r"(?:is|as) (?:the |our |an? )?(?:considered|target|threshold|goal|minimum|required)|"
    r"(?:would|ms|s|seconds|x|times|samples|questions|weight|higher|lower|better|worse|points?|"
    r"means|indicates|pp|of|gain|improvement|increase|drop)\b|"
    r"以[上下]|之间|不等|左右|表示|意味|代表|为(?:合格|及格|阈值|目标)|秒|倍|个百分点)|\+"
)
_AFTER_A_LIST_ITEM = pattern(
    r"\s*(?:$|[^\w\s]|(?:and|with|for|using|on|in|vs|respectively)\b|[和与上])"
)
_COMPARED_WITH = pattern(r"compared (?:to|with)|relative to|versus|against|相[比较]")


def _has_any(text: str, *patterns: re.Pattern[str]) -> bool:
    return any(each.search(text) for each in patterns)


def _change(before: Quote, after: Quote) -> Statement:
    return replace(before, label=before.label or BEFORE), replace(after, label=after.label or AFTER)


# The short form


def read_short_form(text: str, metrics: Metrics, any_metric: bool = False) -> Statement:
    """Read `METRIC: [CONFIG] VALUE [-> [CONFIG] VALUE] [n=N]`. Empty if the text is not that.

    With `any_metric`, METRIC need not be a name that is known.
    """
    form = _SHORT_FORM.fullmatch(" ".join(narrow(text).split()))
    if not form:
        return ()
    name = form[1].strip()
    metric = keywords.metric_named(name, metrics)
    is_custom = any_metric and _CUSTOM_METRIC.fullmatch(name) and not NOT_A_RESULT.search(name)
    if not metric and is_custom and not catalogue.mentions(name, metrics):
        metric = keywords.metric_abbreviated(name, metrics) or name
    sides = [_SIDE.fullmatch(side.strip()) for side in re.split(ARROW, form[2])]
    if not metric or len(sides) > 2:
        return ()
    count, quotes = int(form[3]) if form[3] else None, []
    for side in sides:
        if not side or (side[1] and not _is_label(side[1], metrics)):
            return ()
        quote = Quote(parse_number(side[2]), side[1], metric=metric, written=name, questions=count)
        # `faithfulness: mean 0.8` names no configuration.
        if len(side[1] or "") > 1 and not keywords.GLUE.sub("", side[1]).strip():
            quote.label, quote.hint = None, side[1]
        quotes.append(quote)
    return _change(*quotes) if len(quotes) == 2 else tuple(quotes)


def _is_label(text: str, metrics: Metrics) -> bool:
    """Whether the words before a short form's value are a name, and not a piece of a sentence."""
    if _IDENTIFIER.fullmatch(text):
        return True
    if not _CONFIG.fullmatch(text) or any(map(FIGURE.fullmatch, text.split())):
        return False
    is_prose = _has_any(text, _FROM, _TO, _INEXACT, NOT_A_RESULT, MOVEMENT_NOUN)
    return not is_prose and not catalogue.mentions(text, metrics)


# Printed dicts


def read_dicts(text: str, metrics: Metrics) -> Iterator[tuple[int, str, list[Quote]]]:
    """Each dict of scores in a text: how many lines down it starts, its text, and its numbers."""
    line = start = 0
    for found in _DICT.finditer(text):
        line, start = line + text.count("\n", start, found.start()), found.start()
        *above, lead = text[max(start - 300, 0) : start].split("\n")
        lead = re.split(r"[{}]", lead)[-1].strip(" \t#>,")
        before = lead or (above[-1].strip() if above else "")
        is_code = before.endswith(("=", "(", "[", ","))
        is_other = _has_any(before, keywords.NOT_A_RESULT_TITLE, SUBSET)
        if is_code or is_other or _ONE_ANSWER.search(found[1]):
            continue
        label = name_in(keywords.GENERIC.sub("", lead)[-80:]) if lead.endswith(":") else None
        hint, count = name_in(before[-80:]), keywords.stated_count(lead)
        quotes = []
        for name, figure in _DICT_ENTRY.findall(found[1]):
            metric, rest = keywords.metric_named(name, metrics), ""
            if not metric:
                metric, rest = catalogue.split_name(name)
            if metric and keywords.is_filler(rest.replace("_", " ")):
                quotes.append(
                    Quote(
                        parse_number(figure[:22]),
                        label,
                        hint,
                        metric=metric,
                        written=name,
                        questions=count,
                    )
                )
        if quotes:
            yield line, found[0], quotes


# Sentences


def read_sentence(sentence: str, metrics: Metrics) -> list[Statement]:
    """The levels and changes that a sentence states."""
    text = narrow(sentence)
    if len(text) > _MAX_SENTENCE or not FIGURE.search(text) or text.endswith("?"):
        return []
    counts, text = keywords.take_counts(text, certain=True)
    text = " ".join(_NOISE.sub("", text).split()).rstrip(".。!")
    groups = _metric_groups(text, metrics)
    if not groups:
        return []
    # The words before the first group of metrics, and those after each.
    lead = text[: groups[0][0].start]
    ends = [group[0].start for group in groups[1:]] + [len(text)]
    tails = [text[group[-1].end : end] for group, end in zip(groups, ends, strict=True)]
    if _FIGURE_FIRST.search(lead) and not _read_tail(tails[-1], is_last=True)[0]:
        found = list(_read_figures_first(lead, groups, tails))
    else:
        found = list(_read_metrics_first(lead, groups, tails))

    quotes = []
    for mention, statement in found:
        qualifier = re.match(r" ?\([^()\d]*\)", text[mention.end :])  # `Recall (lexical)`
        written = text[mention.start : mention.end] + (qualifier[0] if qualifier else "")
        for quote in statement:
            quote.metric, quote.written = mention.metric, written
            quote.questions = keywords.only(counts)
            quotes.append(quote)
    # In `faithfulness 0.8 and recall 0.7 with Hybrid`, both are Hybrid's.
    one_each = len({quote.metric for quote in quotes}) == len(quotes)
    if one_each and not any(quote.label for quote in quotes[:-1]):
        for quote in quotes:
            quote.label = quotes[-1].label
    return [statement for _, statement in found]


def _metric_groups(text: str, metrics: Metrics) -> list[list[Mention]]:
    """The metrics that a text names. Those that are listed together make one group."""
    groups: list[list[Mention]] = []
    for mention in catalogue.mentions(text, metrics):
        previous = groups[-1][-1] if groups else None
        gap = text[previous.end : mention.start] if previous else ""
        if previous and previous.metric == mention.metric and gap.strip() in ("", "("):
            # `Faithfulness (忠实度)` is one mention.
            groups[-1][-1] = previous._replace(end=mention.end + gap.count("("))
        elif previous and _BETWEEN_METRICS.fullmatch(gap):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return groups


def _read_figures_first(
    lead: str, groups: list[list[Mention]], tails: list[str]
) -> Iterator[tuple[Mention, Statement]]:
    """Read `Hybrid reaches 0.85 faithfulness and 91% context recall`."""
    subject = None
    for group, before, tail in zip(groups, [lead, *tails], tails, strict=False):
        figure = _FIGURE_FIRST.search(before)
        if not figure or len(group) > 1:
            return
        words = before[: figure.start()]
        around = f"{words} {_CLAUSE_END.split(FIGURE.split(tail)[0])[0]}"
        if _has_any(around, NOT_A_RESULT, SUBSET, MOVEMENT_NOUN, MOVEMENT_VERB, _INEXACT, FIGURE):
            return
        subject = name_in(_CLAUSE_END.split(words)[-1]) or subject
        if group is groups[-1] and not subject:
            subject = name_in(_CLAUSE_END.split(tail)[0])
        yield group[0], (Quote(parse_number(figure[1]), subject),)


def _read_metrics_first(
    lead: str, groups: list[list[Mention]], tails: list[str]
) -> Iterator[tuple[Mention, Statement]]:
    """Read `Hybrid has a faithfulness of 0.85, and its context recall rose from 0.7 to 0.8`."""
    subject = None
    for group, tail in zip(groups, tails, strict=True):
        if _rules_out_a_result(lead):
            return
        subject = _subject(lead, follows_a_figure=group is not groups[0]) or subject
        quotes, is_change, rest = _read_tail(tail, is_last=group is groups[-1])
        # `citation_faithfulness` is another metric, and `raises faithfulness 6%` is an amount.
        is_another = lead.endswith("_") and not keywords.is_filler(re.split(r"\W", lead)[-1])
        is_amount = MOVEMENT_VERB.search(lead[-12:]) and FIGURE.match(tail.lstrip(" 了"))
        if is_change and not is_another and len(group) == 1:
            yield group[0], _change(*quotes)
        elif not (is_change or is_another or is_amount):
            for mention, quote in _pair_up(group, quotes, tail):
                yield mention, (replace(quote, label=quote.label or subject),)
        lead = rest


def _rules_out_a_result(lead: str) -> bool:
    """Whether the words before a metric make it a target, a subset's, or `the gain in` it."""
    lead = _BRACKETS.sub("", lead)
    noun = re.search(r"(\w+) (?:in|of)(?: the)? $", lead)
    return _has_any(lead, NOT_A_RESULT, SUBSET) or bool(noun and MOVEMENT_NOUN.fullmatch(noun[1]))


def _subject(lead: str, follows_a_figure: bool) -> str | None:
    """The configuration that the words before a metric name, if any."""
    clauses = _CLAUSE_END.split(_BRACKETS.sub("", lead) if follows_a_figure else lead)
    if follows_a_figure and len(clauses) > 1:
        del clauses[0]  # it still comments on that figure
    # An earlier clause says whose the figure is only with a word such as `with`.
    clauses[:-1] = [c for c in clauses[:-1] if re.match(r"(?i) ?(?:with|using|for|on|使用|在)", c)]
    for clause in reversed(clauses):
        name = name_in(re.split(r"(?<=\w) (?:that|which) we ", clause)[0])
        if name and not _has_any(clause, _COMPARED_WITH, FIGURE):
            return name
    return None


def _pair_up(group: list[Mention], quotes: list[Quote], tail: str) -> list[tuple[Mention, Quote]]:
    """Give each figure its metric. Metrics that are listed together take the figures in turn."""
    if len(group) == 1:
        group = group * len(quotes)
    elif len(quotes) == 1 and re.match(r"\W*(?:(?:are|were) )?(?:all|both|都|均)", tail):
        quotes = quotes * len(group)
    return list(zip(group, quotes, strict=True)) if len(group) == len(quotes) else []


# The words after a metric's name. `gaps` are the words before, between and after the `figures`.


def _read_tail(tail: str, is_last: bool) -> tuple[list[Quote], bool, str]:
    """The figures that belong to the metric, whether they are a change, and the words left over."""
    pieces = FIGURE.split(_BY_AMOUNT.sub("", tail))
    gaps, figures = pieces[::2], pieces[1::2]
    asides = " ".join(_BRACKETS.findall(gaps[0]))
    gaps[0] = _BRACKETS.sub(" ", gaps[0])
    if not figures or not _is_link(gaps[0]) or keywords.NOT_A_LEVEL.search(asides):
        return [], False, tail
    change = _read_change(gaps, figures)
    quotes = change or _read_levels(gaps, figures, is_last)
    count = len(quotes)
    rest = "".join(pieces[2 * count :])
    is_subset = any(SUBSET.search(re.split("[,;]", gap)[0]) for gap in gaps[1 : count + 1])
    if not quotes or is_subset or _NOT_A_SCORE.match(rest):
        return [], False, tail
    quotes[0].hint = quotes[0].hint or name_in(asides)
    label = _LABEL_AFTER.match(gaps[count])
    return quotes, bool(change), rest[label.end() :] if label else rest


def _is_link(gap: str) -> bool:
    """Whether these words can join a metric to its score."""
    gap = _ROUGHLY.sub("", gap)
    if len(gap) > _MAX_LINK:
        return False
    return not _has_any(gap, NOT_A_RESULT, SUBSET, _INEXACT, _OTHER_SUBJECT)


def _quote(figure: str, before: str, after: str, one_of_several: bool) -> Quote:
    """A figure with the label that stands before it, or after it: `with Hybrid`, `(Hybrid)`."""
    quote = Quote(parse_number(figure), name_in(before), is_rough=bool(_ROUGHLY.search(before)))
    label = _LABEL_AFTER.match(after)
    if quote.label or not label:
        quote.hint = name_in(re.split("[,;]", after)[0][:60])
    elif label["name"] or (one_of_several and label["aside"][0].isalpha()):
        quote.label = name_in(label["name"] or label["aside"])
    else:
        quote.hint = name_in(label["aside"])  # brackets after a lone figure may hold any remark
    if keywords.FOOTNOTE_MARK.match(after):
        quote.hint = quote.hint or after[0]
    return quote


def _read_change(gaps: list[str], figures: list[str]) -> list[Quote]:
    """Read `from 0.7 to 0.8`, `0.7 → 0.8` or `0.8, up from 0.7`."""
    if len(figures) < 2 or len(gaps[1]) > _MAX_LINK or NOT_A_RESULT.search(gaps[1]):
        return []
    start, to, back = _FROM.search(gaps[0]), _TO.search(gaps[1]), _FROM.search(gaps[1])
    bracketed = "(" in gaps[1] and ")" in gaps[1]
    without_verb = MOVEMENT_VERB.sub("", gaps[0])
    if to and (start or re.search(ARROW, gaps[1])):
        lead = gaps[0][start.end() :] if start else MOVEMENT_NOUN.sub("", without_verb)
        before = _quote(figures[0], lead, gaps[1][: to.start()], one_of_several=True)
        after = _quote(figures[1], gaps[1][to.end() :], gaps[2], bracketed)
        # `from 0.0 to 1.0` is the scale.
        is_scale = before.number.value == 0 and after.number.value == 1 and "→" not in gaps[1]
        return [] if is_scale else [before, after]
    if back and not start:
        tail = MOVEMENT_VERB.sub("", gaps[1][: back.start()]).strip(" ,(")
        if not tail or _LABEL_AFTER.fullmatch(tail):
            after = _quote(figures[0], without_verb, tail, one_of_several=True)
            return [_quote(figures[1], gaps[1][back.end() :], gaps[2], bracketed), after]
    return []


def _read_levels(gaps: list[str], figures: list[str], is_last: bool) -> list[Quote]:
    """Read one figure, or a list such as `Dense 0.71, Hybrid 0.78`."""
    # `rose 5%` is an amount, and `rose to 5%` a level.
    moves = _has_any(gaps[0], MOVEMENT_VERB, MOVEMENT_NOUN)
    if _FROM.search(gaps[0]) or (moves and not re.search(r"\b(?:to|at)\b|[到至为]", gaps[0])):
        return []
    leads, tails = [re.sub("[到至]", "", MOVEMENT_VERB.sub("", gaps[0]))], []
    if len((name_in(leads[0]) or "").split()) > _MAX_LABEL_WORDS:
        return []
    is_versus = False
    for at in range(1, len(figures)):
        joint = _BETWEEN_FIGURES.search(gaps[at])
        if not joint or ("%" in figures[at]) != ("%" in figures[0]):
            break
        tail, lead = gaps[at][: joint.start()].rstrip(), gaps[at][joint.end() :]
        is_the_next_metrics = not is_last and at == len(figures) - 1 and not gaps[-1].strip()
        # `Dense 0.71, Hybrid 0.78` goes on alike. `0.85, MRR 0.9` has changed the subject.
        is_alike = _is_link(lead) and (name_in(leads[0]) or not name_in(lead))
        has_other_words = tail and not _LABEL_AFTER.fullmatch(tail)
        is_item = _AFTER_A_LIST_ITEM.match(gaps[at + 1])
        if is_the_next_metrics or has_other_words or not is_alike or not is_item:
            break
        leads.append(lead)
        tails.append(tail)
        is_versus |= bool(joint["versus"])
    tails.append(gaps[len(leads)])
    quotes = [
        _quote(figure, lead, tail, one_of_several=len(leads) > 1)
        for figure, lead, tail in zip(figures, leads, tails, strict=False)
    ]
    # Beside another configuration's, a figure with no label must not pass for the subject's.
    if (is_versus or any(q.label for q in quotes)) and not all(q.label for q in quotes[1:]):
        return quotes[:1]
    return quotes
