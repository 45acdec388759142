"""The erratum: what was published, what the evidence shows, and what may be cited."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from ragaskit.claims.result import ClaimResult
from ragaskit.render.blocks import Block, Card, Fold, Heading, Paragraph, Point, Points, Table, Tone
from ragaskit.report.parts import Audit
from ragaskit.wording import Wording, phrase

_ORDER = ("withdraw", "correct", "relabel", "recount", "qualify")
_MOST_CARDS = 3
_MOST_NAMED = 3
_FIELDS = [
    "text", "source", "kind", "metric", "config", "value", "a", "b", "questions", "measured",
    "verdict", "cause", "remedy", "problem", "evidence", "impact", "cite_as",
]  # fmt: skip
_MOST_CITATIONS = 6


def blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    results = audit.results
    flawed = sorted(
        (r for r in results if r.remedy in _ORDER), key=lambda r: _ORDER.index(r.remedy)
    )
    if flawed:
        yield Heading(say("erratum.heading"))
        yield from _corrections(flawed, say)
    if unknown := [result for result in results if result.remedy == "unknown"]:
        yield Heading(say("erratum.uncheckable"))
        yield from _uncheckable(unknown, say)
    if audit.evidence.published and (flawed or len(unknown) < len(results)):
        yield Heading(say("erratum.stands"))
        yield from _standing(results, say)


def summary(audit: Audit, say: Wording) -> Iterator[Block]:
    """The corrections, in short, for the first screen."""
    flawed = [result for result in audit.results if result.remedy in _ORDER]
    flawed.sort(key=lambda result: _ORDER.index(result.remedy))
    if flawed:
        yield Heading(say("erratum.heading"))
        yield Points([_correction(result, say) for result in flawed[:_MOST_CITATIONS]])


def _correction(result: ClaimResult, say: Wording) -> Point:
    text = say.sentences(say("erratum.line", gist=_gist(result)), result.cite_as or result.problem)
    tone: Tone = "error" if result.failed else "warning"
    return Point(tone, text, say(f"erratum.remedy.{result.remedy}"))


def impact(result: ClaimResult, say: Wording) -> str:
    """Whether the conclusion changes, or only the digits."""
    return say(result.impact or f"erratum.impact.{result.remedy}")


def _published(result: ClaimResult, say: Wording) -> str:
    claim = result.claim
    return say("erratum.quoted_at" if claim.source else "erratum.quoted", **vars(claim))


def _gist(result: ClaimResult) -> str:
    quotes = result.claim.quotes
    sides = [" ".join(filter(None, [q.config or q.label, q.number.text])) for q in quotes]
    return f"{result.claim.metric}, {' → '.join(sides)}"


def _located(result: ClaimResult, say: Wording) -> str:
    source = result.claim.source
    return say("erratum.located", gist=_gist(result), source=source) if source else _gist(result)


def _card(result: ClaimResult, say: Wording) -> Card:
    title = say(
        "erratum.title",
        gist=_gist(result),
        verdict=phrase(f"erratum.verdict.{result.verdict}"),
        remedy=phrase(f"erratum.remedy.{result.remedy}"),
    )
    texts = {
        "published": _published(result, say),
        "wrong": say(result.problem),
        "evidence": say.sentences(*result.evidence),
        "instead": say(result.cite_as) if result.cite_as else "",
        "impact": impact(result, say),
    }
    tone: Tone = "error" if result.failed else "warning"
    return Card(tone, title, fields=[(say(f"erratum.field.{k}"), v) for k, v in texts.items() if v])


def _corrections(flawed: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    kinds: dict[tuple[str, str | None], list[ClaimResult]] = {}
    for result in flawed:
        kinds.setdefault((result.verdict, result.cause), []).append(result)
    for alike in kinds.values():
        # A table of results tends to repeat one mistake: show it once, and list the rest.
        shown = len(alike) if len(alike) <= _MOST_CARDS else 1
        yield from _cards(alike[:shown], say)
        if rest := alike[shown:]:
            rows = [[_gist(r), say(r.problem), say(r.cite_as) if r.cite_as else ""] for r in rest]
            yield Table(say.template("erratum.likewise_header"), rows)
            yield Fold(say("erratum.in_full", n=len(rest)), partial(_cards, rest, say))


def _cards(results: Sequence[ClaimResult], say: Wording) -> list[Card]:
    return [_card(result, say) for result in results]


def _uncheckable(results: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    groups: dict[tuple[str, str], list[ClaimResult]] = {}
    for result in results:
        # Hints about a denominator come from all the numbers of a metric, and are said once.
        hint = say(result.evidence[0]) if result.evidence[1:] else ""
        groups.setdefault((say(result.problem), hint), []).append(result)
    for (problem, _), group in groups.items():
        hints = [[say(hint) for hint in result.evidence] for result in group]
        common = [hint for hint in hints[0] if all(hint in others for others in hints)]
        lines = [
            say.sentences(
                say("erratum.line", gist=_located(r, say)),
                *(hint for hint in own if hint not in common),
            )
            for r, own in zip(group, hints, strict=True)
        ]
        fields = [(say("erratum.field.evidence"), say.sentences(*common))] if common else []
        yield Card("warning", problem, list(dict.fromkeys(lines)), fields)


def _kept(result: ClaimResult, say: Wording) -> list[str]:
    verdict = say(f"erratum.verdict.{result.cause or result.verdict}")
    return [_located(result, say), verdict, say(result.cite_as or result.problem)]


def _standing(results: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    kept = [result for result in results if result.remedy == "keep"]
    if kept:
        yield Table(say.template("erratum.standing_header"), [_kept(r, say) for r in kept])
    else:
        yield Paragraph(say("erratum.none_stands"))
    corrected = [
        say(r.cite_as) for r in results if r.failed and r.cite_as and len(r.claim.quotes) == 1
    ]
    if corrected and len(corrected) <= _MOST_CITATIONS:
        yield Card("good", say("erratum.cite_as"), list(dict.fromkeys(corrected)))


def points(audit: Audit, say: Wording) -> Iterator[Point]:
    """What the conclusion says of the claims."""
    changes = [result for result in audit.results if len(result.claim.quotes) == 2]
    withdrawn = [result for result in changes if result.remedy == "withdraw"]
    for result in withdrawn[:_MOST_NAMED]:
        a, b = (quote.number.text for quote in result.claim.quotes)
        facts = {"metric": result.claim.metric, "a": a, "b": b, "why": result.problem}
        yield Point("error", say("conclusion.withdraw", **facts))
    if withdrawn[_MOST_NAMED:]:
        yield Point("error", say("conclusion.withdraw_too", n=len(withdrawn) - _MOST_NAMED))
    remedies = Counter(result.remedy for result in audit.results)
    wrong = [
        phrase(f"conclusion.remedy.{remedy}", n=remedies[remedy])
        for remedy in ("correct", "recount", "relabel")
        if remedies[remedy]
    ]
    if wrong:
        numbers = remedies.total() - len(changes)
        yield Point("error", say("conclusion.wrong", wrong=wrong, n=numbers))
    if remedies["qualify"]:
        yield Point("warning", say("conclusion.qualified", n=remedies["qualify"]))
    if remedies["unknown"]:
        yield Point("warning", say("conclusion.uncheckable", n=remedies["unknown"]))
    if not audit.evidence.panels:
        shortfalls = (_shortfall(result, say) for result in audit.results)
        yield from (Point("warning", text) for text in dict.fromkeys(shortfalls) if text)
    if remedies["keep"]:
        key = "conclusion.stand" if audit.evidence.published else "conclusion.stored_stand"
        yield Point("good", say(key, n=remedies["keep"]))


def _shortfall(result: ClaimResult, say: Wording) -> str:
    """That the digits fit fewer questions than were stated, with any reason to doubt the fit."""
    hints = {hint.key.removeprefix("claims.printed."): hint for hint in result.evidence}
    return say.sentences(hints["short"], hints.get("weak")) if "short" in hints else ""


def table(audit: Audit, say: Wording) -> pd.DataFrame:
    return pd.DataFrame([_claim(result, say) for result in audit.results], columns=_FIELDS).astype(
        {"questions": "Int64"}
    )


def _claim(result: ClaimResult, say: Wording) -> dict[str, Any]:
    claim, level = result.claim, len(result.claim.quotes) == 1
    names = [quote.config or quote.label for quote in claim.quotes]
    return {
        "text": claim.text,
        "source": claim.source,
        "kind": "level" if level else "comparison",
        "metric": claim.metric,
        "config": names[0] if level else None,
        "value": claim.quotes[0].number.text if level else None,
        "a": None if level else names[0],
        "b": None if level else names[1],
        "questions": claim.questions,
        "measured": result.measured,
        "verdict": result.verdict,
        "cause": result.cause,
        "remedy": result.remedy,
        "problem": say(result.problem),
        "evidence": say.sentences(*result.evidence),
        "impact": impact(result, say),
        "cite_as": say(result.cite_as) if result.cite_as else None,
    }
