"""The erratum: what was published, what the evidence shows, and what may be cited.

It is arranged as the author wrote: by document, and within one by table, list or sentence.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from rich.cells import cell_len

from ragaskit.claims.claim import AFTER, BEFORE, Quote
from ragaskit.claims.result import ClaimResult
from ragaskit.render.blocks import (
    Block,
    Card,
    Code,
    Fold,
    Heading,
    Paragraph,
    Point,
    Points,
    Table,
    Tone,
)
from ragaskit.report.parts import Audit
from ragaskit.wording import Phrase, Wording, phrase

Results = Sequence[ClaimResult]
Key = TypeVar("Key", bound=Hashable)

_ORDER = ("withdraw", "correct", "relabel", "recount", "qualify")  # of remedies, the gravest first
_MOST_CARDS = 3
_MOST_CITATIONS = 6
_SUMMARY_LINES, _SUMMARY_COLUMNS = 12, 92
_FIELDS = [
    "text", "source", "document", "kind", "metric", "config", "category", "value", "a", "b",
    "questions", "file", "commit", "tied_by", "measured", "verdict", "cause", "remedy", "problem",
    "evidence", "impact", "cite_as",
]  # fmt: skip


def table(audit: Audit, say: Wording) -> pd.DataFrame:
    """One row per claim."""
    rows = [_record(result, say) for result in audit.results]
    return pd.DataFrame(rows, columns=_FIELDS).astype({"questions": "Int64"})


def _record(result: ClaimResult, say: Wording) -> dict[str, Any]:
    claim, quote = result.claim, result.claim.quotes[-1]
    names = [each.config or each.label for each in claim.quotes]
    if claim.is_change:
        about = {"kind": "comparison", "a": names[0], "b": names[1]}
    else:
        about = {"kind": "level", "config": names[0], "value": quote.number.text}
    if quote.tie:
        about |= {"file": quote.tie.file, "commit": quote.tie.commit, "tied_by": say(quote.tie.how)}
    return about | {
        "text": claim.text,
        "source": claim.source,
        "document": claim.passage.document,
        "metric": claim.metric,
        "category": quote.category,
        "questions": claim.questions,
        "measured": result.measured,
        "verdict": result.verdict,
        "cause": result.cause,
        "remedy": result.remedy,
        "problem": say(result.problem),
        "evidence": say.sentences(*result.evidence),
        "impact": _impact(result, say),
        "cite_as": say(result.cite_as) if result.cite_as else None,
    }


# The conclusion


def points(audit: Audit, say: Wording) -> Iterator[Point]:
    """What the conclusion says of the claims."""
    levels = [result for result in audit.results if not result.claim.is_change]
    changes = [result for result in audit.results if result.claim.is_change]
    withdrawn = [result for result in changes if result.remedy == "withdraw"]
    if levels:
        key = "numbers" if audit.evidence.published else "stored"
        yield Point(_tone(levels), say(f"erratum.{key}", n=len(levels), tally=_tally(levels)))
    if len(changes) == len(withdrawn) == 1:
        a, b = (quote.number.text for quote in changes[0].claim.quotes)
        facts = {"metric": changes[0].claim.metric, "a": a, "b": b, "why": changes[0].problem}
        yield Point("error", say("erratum.withdraw", **facts))
    elif changes:
        yield Point(_tone(changes), say("erratum.changes", n=len(changes), tally=_tally(changes)))
    for result in audit.results if not audit.evidence.panels else ():
        # The digits may fit fewer questions than were stated.
        hints = {hint.key.rpartition(".")[2]: hint for hint in result.evidence}
        if "short" in hints:
            doubt = hints.get("weak") or hints.get("worthless")
            yield Point("warning", say.sentences(hints["short"], doubt))
            break


def _tally(results: Results) -> list[Phrase]:
    counts: Counter[str] = Counter(result.remedy for result in results)
    remedies = [remedy for remedy in (*_ORDER, "keep", "unknown") if remedy in counts]
    return [phrase(f"erratum.tally.{remedy}", n=counts[remedy]) for remedy in remedies]


def _tone(results: Results) -> Tone:
    if any(result.failed for result in results):
        return "error"
    return "good" if all(result.remedy == "keep" for result in results) else "warning"


# The first screen


def summary(audit: Audit, say: Wording) -> Iterator[Block]:
    """A few lines for each passage that needs a correction, then one for the rest of a document."""
    passages = _flawed_passages(audit.results)
    are_few = sum(len(flawed) for flawed, _ in passages) <= _MOST_CITATIONS
    said = []
    for flawed, whole in passages:
        if _is_one_entry(flawed):
            said.append(Point("error", _table_problem(flawed, whole, say), _place(whole)))
        elif are_few:
            said += [Point(_tone([r]), _correction(r, say), _place([r])) for r in flawed]
        else:
            more = say("erratum.also", tally=_tally(flawed[1:])) if flawed[1:] else ""
            text = say.sentences(_correction(flawed[0], say), more)
            said.append(Point(_tone(flawed), text, _place(whole)))
    for document, results in _grouped(audit.results, lambda r: r.claim.passage.document).items():
        rest = [r for r in results if r.remedy not in _ORDER and not r.claim.is_change]
        if document and rest:
            said.append(_document_point(document, rest, say))
    if not said:
        return
    shown: list[Point] = []
    lines = 0
    for point in said:
        lines += cell_len(point.label + point.text) // _SUMMARY_COLUMNS + 1
        if lines > _SUMMARY_LINES and shown:
            shown.append(Point("note", say("erratum.more", n=len(said) - len(shown))))
            break
        shown.append(point)
    yield Heading(say("erratum.heading" if passages else "erratum.documents"))
    yield Points(shown)


def _correction(result: ClaimResult, say: Wording) -> str:
    """One result in a sentence: what to do, to what, and why."""
    why: Phrase | str = result.problem
    if result.remedy == "correct" and not result.cause:
        why = say.sentences(*(each for each in result.evidence[:2] if ".gap" not in each.key))
    if result.impact and result.impact.key.endswith("reversed"):
        why = say.sentences(why, result.impact)
    remedy = phrase(f"erratum.remedy.{result.remedy}")
    return say("erratum.correction", remedy=remedy, gist=_gist(result, say), why=why)


def _document_point(document: str, results: Results, say: Wording) -> Point:
    kept = [result for result in results if result.remedy == "keep"]
    loose = [result for result in results if result.remedy == "unknown"]
    said = []
    if kept:
        ties = [result.claim.quotes[0].tie for result in kept]
        files = list(dict.fromkeys(tie.file or tie.config for tie in ties if tie))
        where = files[0] if len(files) == 1 else phrase("erratum.files", n=len(files))
        key = "kept_past" if any(result.cause == "past" for result in kept) else "kept"
        said.append(phrase(f"erratum.{key}", n=len(kept), where=where))
    if loose:
        said.append(phrase("erratum.loose", n=len(loose)))
    return Point("note" if loose else "good", say.sentences(*said), document)


# The whole erratum


def blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    """The corrections, what could not be checked, and what still stands."""
    results = audit.results
    passages = _flawed_passages(results)
    if passages:
        yield Heading(say("erratum.heading"))
    for flawed, whole in passages:
        yield from _corrections(flawed, whole, say)
    unknown = [result for result in results if result.remedy == "unknown"]
    if unknown:
        yield Heading(say("erratum.uncheckable"))
        yield from _uncheckable(unknown, say)
    if audit.evidence.published and len(unknown) < len(results):
        yield Heading(say("erratum.stands"))
        yield from _standing(results, say)


def _corrections(flawed: Results, whole: Results, say: Wording) -> Iterator[Block]:
    wrong = [result for result in flawed if result.remedy == "correct"]
    if _is_one_entry(flawed):
        ties = dict.fromkeys(_tied(result, say) for result in wrong)
        fields = [(say("erratum.field.tied"), say.sentences(*ties))]
        yield Card("error", _place(whole), [_table_problem(flawed, whole, say)], fields)
        shown: Results = ()
    else:
        shown = flawed if len(flawed) <= _MOST_CARDS else flawed[:1]
    yield from _cards(shown, say)
    if wrong and wrong[0].claim.passage.rows:
        yield Paragraph(say("erratum.corrected"), muted=True)
        yield Code(_corrected_table(wrong))
    rest = flawed[len(shown) :]
    if rest:
        rows = [[_gist(r, say), say(r.problem), say(r.cite_as) if r.cite_as else ""] for r in rest]
        if shown or not wrong[0].claim.passage.rows:
            yield Table(say.template("erratum.likewise_header"), rows)
        yield Fold(say("erratum.in_full", n=len(rest)), partial(_cards, rest, say))


def _is_one_entry(flawed: Results) -> bool:
    return any(result.cause in ("stale", "other_run") for result in flawed)


def _table_problem(flawed: Results, whole: Results, say: Wording) -> str:
    """What is wrong with a passage that is stale, or that comes from another run."""
    wrong = [result for result in flawed if result.cause in ("stale", "other_run")]
    ties = [result.claim.quotes[0].tie for result in wrong]
    commits = list(dict.fromkeys(tie.commit[:7] for tie in ties if tie and tie.commit))
    today = [
        phrase("erratum.today", gist=_gist(result, say), value=_reprinted(result))
        for result in wrong[:2]
    ]
    facts = {
        "kind": phrase(
            "erratum.kind.table" if wrong[0].claim.passage.rows else "erratum.kind.text"
        ),
        "n": len(wrong),
        "total": sum(not result.claim.is_change for result in whole),
    }
    problem = phrase(f"erratum.{'stale' if commits else 'other_run'}", **facts, commits=commits)
    reversals = [r.impact for r in wrong if r.impact and r.impact.key.endswith("reversed")]
    return say.sentences(problem, phrase("erratum.rows_give", today=today), *reversals[:1])


def _corrected_table(wrong: Results) -> str:
    """The table in Markdown as its author wrote it, with the numbers that the rows give."""
    rows = [list(row) for row in wrong[0].claim.passage.rows]
    for result in wrong:
        quote = result.claim.quotes[0]
        if quote.cell:
            row, column = quote.cell
            old, new = quote.number.text.rstrip("% "), _reprinted(result).rstrip("%")
            rows[row][column] = rows[row][column].replace(old, new, 1)
    rows.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in rows)


def _reprinted(result: ClaimResult) -> str:
    """What the rows give, in the form in which the author printed the number."""
    printed = result.claim.quotes[0].number.text
    digits = printed.rstrip("% ").replace(",", ".").partition(".")[2]
    if printed.endswith("%"):
        text = f"{result.measured * (100 if result.measured <= 1 else 1):.{len(digits)}f}%"
    else:
        text = f"{result.measured:.{max(len(digits), 2)}f}"
    return text.replace(".", ",") if "," in printed else text


def _cards(results: Results, say: Wording) -> list[Card]:
    return [_card(result, say) for result in results]


def _card(result: ClaimResult, say: Wording) -> Card:
    claim = result.claim
    title = say(
        "erratum.title",
        gist=_gist(result, say),
        verdict=phrase(f"erratum.verdict.{result.verdict}"),
        remedy=phrase(f"erratum.remedy.{result.remedy}"),
    )
    quoted = (
        claim.text if claim.passage.kind == "stored" else say("erratum.quoted", text=claim.text)
    )
    texts = {
        "published": _located(quoted, claim.source, say),
        "wrong": say(result.problem),
        "evidence": say.sentences(*result.evidence),
        "tied": _tied(result, say) if claim.passage.document else "",
        "instead": say(result.cite_as) if result.cite_as else "",
        "impact": _impact(result, say),
    }
    fields = [(say(f"erratum.field.{name}"), text) for name, text in texts.items() if text]
    return Card(_tone([result]), title, fields=fields)


def _uncheckable(results: Results, say: Wording) -> Iterator[Block]:
    """A card for each reason in each document, with a line for each passage."""
    reasons = _grouped(results, lambda r: (r.claim.passage.document, say(r.problem)))
    for (_, problem), group in reasons.items():
        lines = []
        for own in _grouped(group, lambda r: r.claim.passage).values():
            gists = say.format_field([_gist(result, say) for result in own], "clauses")
            lines.append(_located(gists, own[0].claim.source, say))
        fields = []
        for metric, own in _grouped(group, lambda r: r.claim.metric).items():
            hints = dict.fromkeys(say(hint) for r in own[:_MOST_CARDS] for hint in r.evidence)
            if hints:
                fields.append((metric, say.sentences(*hints)))
        yield Card("warning", problem, lines, fields)


def _standing(results: Results, say: Wording) -> Iterator[Block]:
    kept = [result for result in results if result.remedy == "keep"]
    if not kept:
        yield Paragraph(say("erratum.none_stands"))
    elif len(kept) <= 2 * _MOST_CITATIONS:
        yield from _kept(kept, say)
    else:
        rows = [
            [
                _place(own),
                f"{len(own):,}",
                say.sentences(*dict.fromkeys(_tied(r, say) for r in own)),
            ]
            for own in _grouped(kept, lambda r: r.claim.passage).values()
        ]
        yield Table(say.template("erratum.passages_header"), rows)
        yield Fold(say("erratum.in_full", n=len(kept)), partial(_kept, kept, say))
    corrected = [
        say(r.cite_as) for r in results if r.failed and r.cite_as and not r.claim.is_change
    ]
    if 0 < len(corrected) <= _MOST_CITATIONS:
        yield Card("good", say("erratum.cite_as"), list(dict.fromkeys(corrected)))


def _kept(results: Results, say: Wording) -> list[Block]:
    rows = []
    for result in results:
        verdict = say(f"erratum.verdict.{result.cause or result.verdict}")
        tied = _tied(result, say) if result.claim.passage.document else ""
        cite = say.sentences(result.cite_as or result.problem, tied)
        rows.append([_located(_gist(result, say), result.claim.source, say), verdict, cite])
    return [Table(say.template("erratum.standing_header"), rows)]


# Words for one result, and for a passage


def _gist(result: ClaimResult, say: Wording) -> str:
    def side(quote: Quote) -> str:
        name = say(f"claims.side.{quote.name}") if quote.name in (BEFORE, AFTER) else quote.name
        return f"{name} {quote.number.text}" if name else quote.number.text

    sides = " → ".join(map(side, result.claim.quotes))
    return say("erratum.gist", metric=result.claim.metric, sides=sides)


def _tied(result: ClaimResult, say: Wording) -> str:
    """Which rows a claim was held against, and why those."""
    ties = [quote.tie for quote in result.claim.quotes if quote.tie]
    said = (say("erratum.tied", where=tie.file or tie.config, how=tie.how) for tie in ties)
    return say.sentences(*dict.fromkeys(said))


def _impact(result: ClaimResult, say: Wording) -> str:
    """Whether the conclusion changes, or only the digits."""
    return say(result.impact or f"erratum.impact.{result.remedy}")


def _located(text: str, source: str | None, say: Wording) -> str:
    return say("erratum.located", gist=text, source=source) if source else text


def _place(results: Results) -> str:
    """Where a passage starts."""
    return (results[0].claim.source or "").partition(": ")[0]


def _grouped(
    results: Iterable[ClaimResult], key: Callable[[ClaimResult], Key]
) -> dict[Key, list[ClaimResult]]:
    groups: dict[Key, list[ClaimResult]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def _flawed_passages(results: Results) -> list[tuple[Results, Results]]:
    """For each passage with a flaw, its flawed results and all of them. The gravest come first."""

    def gravity(result: ClaimResult) -> tuple[bool, int]:
        # A difference that only a table's bold type or delta implies comes after wrong numbers.
        is_implied = result.claim.is_change and bool(result.claim.passage.rows)
        return is_implied, _ORDER.index(result.remedy)

    passages: list[tuple[Results, Results]] = []
    for whole in _grouped(results, lambda r: r.claim.passage).values():
        flawed = sorted((result for result in whole if result.remedy in _ORDER), key=gravity)
        if flawed:
            passages.append((flawed, whole))
    return sorted(passages, key=lambda passage: gravity(passage[0][0]))
