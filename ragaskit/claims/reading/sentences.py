"""Claims in a sentence, or in RAGAS's printed dict: which metrics it names, and whose they are."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ragaskit.claim import Claim, Quote
from ragaskit.claims.reading import cues, drafts
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import FIGURE, narrow, only, take_counts
from ragaskit.claims.reading.metric_names import Mention
from ragaskit.claims.reading.phrases import BRACKETS, MOVES, Statement, read_phrase

LONGEST_SENTENCE = 1000

_END = re.compile(
    r"[。！？]|(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\b[Aa]ns)(?<!\b[Cc]tx)[.!?](?=\s+[^\sa-z\d:=(]|\s+[a-z]+_)"
)
_NOISE = re.compile(r"\( *\)|np\.float\d\d|(?<=ragas) v?\d\.\d+(?:\.\w+)?", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;|](?!\d)")
_METRIC_LIST = re.compile(r"\s*(?:,|,? ?and|&|[/、和与及])\s*")
_FIGURE_FIRST = re.compile(rf"{FIGURE.pattern} (?:(?:on|in|for) )?$|{FIGURE.pattern} ?的 ?$")
_INEXACT = re.compile(
    cues.any_of("over above below under about around nearly to by than", "[~约] 超过 以[上下]"),
    re.I,
)
_SWITCH = re.compile(
    r"(?:\bfrom |[从由])([^,;]{1,60}?)(?: to |[切改]?[换为][到成为]?)([^,;]+)", re.I
)
_COMPARED = re.compile(
    r"(?:compared (?:to|with)|relative to|versus|against|相比于?|相较于?)\s?(.+)|[与和](.+)相比",
    re.I,
)


def sentences(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence that is short enough to be one, and how many lines down it starts."""
    start = line = 0
    for end in [*(found.end() for found in _END.finditer(text)), len(text)]:
        piece = text[start:end]
        sentence = piece.strip()
        if 0 < len(sentence) <= LONGEST_SENTENCE:
            yield line + piece.count("\n", 0, piece.index(sentence[0])), sentence
        start, line = end, line + piece.count("\n")


def read_sentence(sentence: str, known: Known) -> list[Claim]:
    if not FIGURE.search(text := narrow(sentence)) or text.endswith("?"):
        return []
    counts, text = take_counts(text, certain=True)
    text = " ".join(_NOISE.sub("", text).split()).rstrip(".。!")
    claims = []
    for metric, statement in _statements(text, _groups(text, known), known):
        if statement.is_change:
            before, after = statement.quotes
            claims.append(drafts.change(sentence, metric, before, after, only(counts)))
            continue
        for quote in statement.quotes:
            in_dict = "{" in text
            shown = drafts.entry_text(metric, quote.label, quote.number.text)
            claims.append(drafts.level(shown if in_dict else sentence, metric, quote, only(counts)))
    return claims


def _groups(text: str, known: Known) -> list[list[Mention]]:
    """The metrics named, with those that are listed together in one group."""
    groups: list[list[Mention]] = []
    for mention in known.metrics.mentions(text):
        previous = groups[-1][-1] if groups else None
        gap = text[previous.end : mention.start] if previous else ""
        if previous and previous.metric == mention.metric and gap.strip() in ("", "("):
            # `Faithfulness (忠实度)` is one mention.
            groups[-1][-1] = replace(previous, end=mention.end + ("(" in gap))
        elif previous and _METRIC_LIST.fullmatch(gap):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return groups


def _statements(
    text: str, groups: list[list[Mention]], known: Known
) -> list[tuple[str, Statement]]:
    if not groups:
        return []
    ends = [*(group[0].start for group in groups[1:]), len(text)]
    tails = [text[group[-1].end : end] for group, end in zip(groups, ends, strict=True)]
    lead = text[: groups[0][0].start]
    if _FIGURE_FIRST.search(lead) and not read_phrase(tails[-1], known.labels, last=True):
        return _figures_first(lead, groups, tails)
    found: list[tuple[str, Statement]] = []
    subject = None
    for at, (group, tail) in enumerate(zip(groups, tails, strict=True)):
        if _is_doubtful(lead):
            break
        statement = read_phrase(tail, known.labels, last=at == len(groups) - 1)
        subject = _subject(lead, known, follows_a_figure=at > 0) or subject
        # `citation_faithfulness` is another metric.
        if lead.endswith("_") and subject and not known.labels.knows(subject):
            statement = subject = None
        if statement and statement.is_change:
            found += [(group[0].metric, _with_agent(statement, lead, known))] * (len(group) == 1)
        elif statement:
            found += _shared_out(group, statement, subject)
        lead = statement.rest if statement else tail
    return _with_last_label(found)


def _is_doubtful(lead: str) -> bool:
    lead = BRACKETS.sub("", lead)
    a_movement = re.search(r"(\w+) (?:in|of)(?: the)? $", lead)
    return bool(
        cues.UNREAL.search(lead)
        or cues.PART.search(lead)
        or (a_movement and cues.MOVEMENT.fullmatch(a_movement[1]))
    )


def _subject(lead: str, known: Known, follows_a_figure: bool = False) -> str | None:
    """Whom the words before a metric are about."""
    clauses = _CLAUSE.split(BRACKETS.sub("", lead) if follows_a_figure else lead)
    if follows_a_figure:
        # The first clause still comments on that figure, and others may hold figures of their own.
        clauses = [c for c in clauses[len(clauses) > 1 :] if not re.search(r"\d\.\d|\bnan\b", c)]
    clauses = [c for c in clauses if not _COMPARED.search(c) and "%" not in c]
    names = list(filter(None, map(cues.name_in, clauses)))
    if not names:
        return None
    parts = [name for part in names[-1].split(":") if (name := cues.name_in(part))]
    return parts[-1] if parts and known.labels.knows(parts[-1]) else names[-1]


def _with_agent(statement: Statement, lead: str, known: Known) -> Statement:
    """`Compared with Dense, Hybrid lifts recall from…` says whose both sides are."""
    sides = [name if name and known.labels.knows(name) else None for name in _sides(lead)]
    quotes = [
        replace(quote, label=quote.label or name)
        for quote, name in zip(statement.quotes, sides, strict=True)
    ]
    return replace(statement, quotes=quotes)


def _sides(lead: str) -> tuple[str | None, str | None]:
    if switch := _SWITCH.search(lead):  # `Switching from Dense to Hybrid`
        return cues.name_in(switch[1]), cues.name_in(MOVES.split(switch[2])[0])
    *earlier, clause = _CLAUSE.split(lead)
    compared = _COMPARED.search(earlier[-1]) if earlier else None
    verb = MOVES.search(clause)
    return (
        cues.name_in(compared[1] or compared[2]) if compared else None,
        cues.name_in(clause[: verb.start()]) if verb else None,
    )


def _shared_out(
    group: list[Mention], statement: Statement, subject: str | None
) -> list[tuple[str, Statement]]:
    """Metrics that are listed together take the figures in turn."""
    quotes = [replace(q, label=q.label or subject or statement.where) for q in statement.quotes]
    if len(group) == 1:
        return [(group[0].metric, replace(statement, quotes=quotes))]
    if len(group) != len(quotes):
        return []
    return [(m.metric, replace(statement, quotes=[q])) for m, q in zip(group, quotes, strict=True)]


def _with_last_label(found: list[tuple[str, Statement]]) -> list[tuple[str, Statement]]:
    """In `faithfulness 0.8 and recall 0.7 with Hybrid`, both are Hybrid's."""
    quotes = [quote for _, statement in found for quote in statement.quotes]
    one_each = len({metric for metric, _ in found}) == len(quotes)
    if not quotes or not one_each or any(quote.label for quote in quotes[:-1]):
        return found
    label = quotes[-1].label
    return [(m, replace(s, quotes=[Quote(s.quotes[0].number, label)])) for m, s in found]


def _figures_first(
    lead: str, groups: list[list[Mention]], tails: list[str]
) -> list[tuple[str, Statement]]:
    """`Hybrid reaches 0.85 faithfulness and 91% context recall`."""
    found: list[tuple[str, Statement]] = []
    subject = None
    for group, before, tail in zip(groups, [lead, *tails], tails, strict=False):
        figure = _FIGURE_FIRST.search(before)
        if not figure or len(group) > 1:
            break
        words = before[: figure.start()]
        doubts = (cues.UNREAL, cues.PART, cues.MOVEMENT, MOVES, _INEXACT, FIGURE)
        if any(
            doubt.search(f"{words} {_CLAUSE.split(FIGURE.split(tail)[0])[0]}") for doubt in doubts
        ):
            break
        subject = cues.name_in(_CLAUSE.split(words)[-1]) or subject
        if tail is tails[-1] and not subject:
            subject = cues.name_in(_CLAUSE.split(tail)[0])
        quote = drafts.quote(figure[1] or figure[2], subject)
        found.append((group[0].metric, Statement([quote], tail)))
    return _with_last_label(found)
