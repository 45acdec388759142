"""The erratum: what was published, what the evidence shows, and what may be cited.

It is arranged as the author wrote: by document, and within one by table, list or sentence.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from ragaskit.claims.claim import ClaimResult
from ragaskit.render.blocks import (
    Block,
    Card,
    Code,
    Fold,
    Heading,
    Paragraph,
    Table,
)
from ragaskit.report.corrections import (
    WHOLE_TABLE,
    Results,
    entry,
    flawed_passages,
    gist,
    group_by,
    place,
    reprinted,
    tone,
)
from ragaskit.wording import Phrase, Wording, phrase

_MAX_CARDS = 3
_MAX_CITATIONS = 6
_MAX_FILES = 12
_FIELDS = [
    "text", "source", "document", "kind", "metric", "config", "category", "value", "a", "b",
    "questions", "file", "commit", "tied_by", "measured", "verdict", "cause", "remedy", "problem",
    "evidence", "impact", "cite_as",
]  # fmt: skip


def table(results: Results, say: Wording) -> pd.DataFrame:
    """One row per claim."""
    rows = [_record(result, say) for result in results]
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


def blocks(results: Results, published: bool, say: Wording) -> Iterator[Block]:
    """The corrections, what could not be checked, and what still stands."""
    passages = flawed_passages(results)
    if passages:
        yield Heading(say("erratum.heading"))
    for flawed, whole in passages:
        yield from _corrections(flawed, whole, say)
    unknown = [result for result in results if result.remedy == "unknown"]
    if unknown:
        yield Heading(say("erratum.uncheckable"))
        yield from _uncheckable(unknown, say)
    if published and len(unknown) < len(results):
        yield Heading(say("erratum.stands"))
        yield from _standing(results, say)


def _corrections(flawed: Results, whole: Results, say: Wording) -> Iterator[Block]:
    """One passage: a card for each of its first flaws, its corrected table, and the other flaws."""
    wrong = [result for result in flawed if result.remedy == "correct"]
    if any(result.cause in WHOLE_TABLE for result in flawed):
        ties = dict.fromkeys(_tied(result, say) for result in wrong)
        fields = [(say("erratum.field.tied"), say.sentences(*ties))]
        yield replace(entry(flawed, whole, say), fields=fields)
        shown: Results = ()
    else:
        shown = flawed if len(flawed) <= _MAX_CARDS else flawed[:1]
    yield from _cards(shown, say)
    if wrong and wrong[0].claim.passage.rows:
        yield Paragraph(say("erratum.corrected"), muted=True)
        yield Code(_corrected_table(wrong))
    rest = flawed[len(shown) :]
    if rest:
        rows = [[gist(r, say), say(r.problem), say(r.cite_as) if r.cite_as else ""] for r in rest]
        if shown or not wrong[0].claim.passage.rows:
            yield Table(say.template("erratum.likewise_header"), rows)
        yield Fold(say("erratum.in_full", n=len(rest)), partial(_cards, rest, say))


def _corrected_table(wrong: Results) -> str:
    """The table in Markdown as its author wrote it, with the numbers that the rows give."""
    rows = [list(row) for row in wrong[0].claim.passage.rows]
    for result in wrong:
        quote = result.claim.quotes[0]
        if quote.cell:
            row, column = quote.cell
            old, new = quote.number.text.rstrip("% "), reprinted(result).rstrip("%")
            rows[row][column] = rows[row][column].replace(old, new, 1)
    rows.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in rows)


def _cards(results: Results, say: Wording) -> list[Card]:
    return [_card(result, say) for result in results]


def _card(result: ClaimResult, say: Wording) -> Card:
    claim = result.claim
    title = say(
        "erratum.title",
        gist=gist(result, say),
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
    return Card(tone([result]), title, fields=fields)


def _uncheckable(results: Results, say: Wording) -> Iterator[Block]:
    """A card for each reason in each document, with a line for each passage."""
    reasons = group_by(results, lambda r: (r.claim.passage.document, say(r.problem)))
    for (_, problem), group in reasons.items():
        lines = []
        for own in group_by(group, lambda r: r.claim.passage).values():
            gists = say.format_field([gist(result, say) for result in own], "clauses")
            lines.append(_located(gists, own[0].claim.source, say))
        fields = []
        for metric, own in group_by(group, lambda r: r.claim.metric).items():
            hints = dict.fromkeys(say(hint) for r in own[:_MAX_CARDS] for hint in r.evidence)
            if hints:
                fields.append((metric, say.sentences(*hints)))
        yield Card("warning", problem, lines, fields)


def _standing(results: Results, say: Wording) -> Iterator[Block]:
    """The claims that stand, and what to cite for those that do not."""
    kept = [result for result in results if result.remedy == "keep"]
    if not kept:
        yield Paragraph(say("erratum.none_stands"))
    elif len(kept) <= 2 * _MAX_CITATIONS:
        yield from _standing_table(kept, say)
    else:
        rows = [
            [
                place(own),
                f"{len(own):,}",
                say.sentences(*dict.fromkeys(_tied(r, say) for r in own)),
            ]
            for own in group_by(kept, lambda r: r.claim.passage).values()
        ]
        yield Table(say.template("erratum.passages_header"), rows)
        yield Fold(say("erratum.in_full", n=len(kept)), partial(_standing_table, kept, say))
    corrected = [
        say(r.cite_as) for r in results if r.failed and r.cite_as and not r.claim.is_change
    ]
    if 0 < len(corrected) <= _MAX_CITATIONS:
        yield Card("good", say("erratum.cite_as"), list(dict.fromkeys(corrected)))


def _standing_table(results: Results, say: Wording) -> list[Block]:
    rows = []
    for result in results:
        verdict = say(f"erratum.verdict.{result.cause or result.verdict}")
        tied = _tied(result, say) if result.claim.passage.document else ""
        cite = say.sentences(result.cite_as or result.problem, tied)
        rows.append([_located(gist(result, say), result.claim.source, say), verdict, cite])
    return [Table(say.template("erratum.standing_header"), rows)]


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


# The files that a scan did not use


def passed_over_table(files: Mapping[str, Phrase], say: Wording) -> pd.DataFrame:
    """One row per file, with the reason."""
    rows = [(file, why.key.rpartition(".")[2], say(why)) for file, why in sorted(files.items())]
    return pd.DataFrame(rows, columns=["file", "code", "reason"])


def passed_over_blocks(files: Mapping[str, Phrase], say: Wording) -> list[Block]:
    if not files:
        return []
    rows = [[file, say(why)] for file, why in sorted(files.items())]
    listed = Table(say.template("scan.header"), rows)
    folded = Fold(say("scan.title", n=len(rows)), lambda: [listed])
    shown = folded if len(rows) > _MAX_FILES else listed
    return [Heading(say("scan.heading")), shown, Paragraph(say("scan.others"), muted=True)]
