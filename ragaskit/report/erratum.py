"""The erratum: what was published, what the evidence shows, and what may be cited."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from ragaskit.claims.checking import ClaimResult
from ragaskit.render.blocks import Block, Card, Fold, Heading, Paragraph, Point, Table, Tone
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
    rulings = audit.results
    flawed = sorted(
        (r for r in rulings if r.remedy in _ORDER), key=lambda r: _ORDER.index(r.remedy)
    )
    if flawed:
        yield Heading(say("erratum.heading"))
        yield from _corrections(flawed, say)
    if unknown := [ruling for ruling in rulings if ruling.remedy == "unknown"]:
        yield Heading(say("erratum.uncheckable"))
        yield from _uncheckable(unknown, say)
    if audit.evidence.published and (flawed or len(unknown) < len(rulings)):
        yield Heading(say("erratum.stands"))
        yield from _standing(rulings, say)


def impact(ruling: ClaimResult, say: Wording) -> str:
    """Whether the conclusion changes, or only the digits."""
    far_off = ruling.remedy == "correct" and ruling.far_off
    return say(f"erratum.impact.{'replace' if far_off else ruling.remedy}")


def _published(ruling: ClaimResult, say: Wording) -> str:
    claim = ruling.claim
    return say("erratum.quoted_at" if claim.source else "erratum.quoted", **vars(claim))


def _gist(ruling: ClaimResult) -> str:
    quotes = ruling.claim.quotes
    sides = [" ".join(filter(None, [q.config or q.label, q.number.text])) for q in quotes]
    return f"{ruling.claim.metric}, {' → '.join(sides)}"


def _located(ruling: ClaimResult, say: Wording) -> str:
    source = ruling.claim.source
    return say("erratum.located", gist=_gist(ruling), source=source) if source else _gist(ruling)


def _card(ruling: ClaimResult, say: Wording) -> Card:
    title = say(
        "erratum.title",
        gist=_gist(ruling),
        verdict=phrase(f"erratum.verdict.{ruling.verdict}"),
        remedy=phrase(f"erratum.remedy.{ruling.remedy}"),
    )
    texts = {
        "published": _published(ruling, say),
        "wrong": say(ruling.problem),
        "evidence": say.sentences(*ruling.evidence),
        "instead": say(ruling.cite_as) if ruling.cite_as else "",
        "impact": impact(ruling, say),
    }
    tone: Tone = "error" if ruling.failed else "warning"
    return Card(tone, title, fields=[(say(f"erratum.field.{k}"), v) for k, v in texts.items() if v])


def _corrections(flawed: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    kinds: dict[tuple[str, str | None], list[ClaimResult]] = {}
    for ruling in flawed:
        kinds.setdefault((ruling.verdict, ruling.cause), []).append(ruling)
    for alike in kinds.values():
        # A table of results tends to repeat one mistake: show it once, and list the rest.
        shown = len(alike) if len(alike) <= _MOST_CARDS else 1
        yield from _cards(alike[:shown], say)
        if rest := alike[shown:]:
            rows = [[_gist(r), say(r.problem), say(r.cite_as) if r.cite_as else ""] for r in rest]
            yield Table(say.template("erratum.likewise_header"), rows)
            yield Fold(say("erratum.in_full", n=len(rest)), partial(_cards, rest, say))


def _cards(rulings: Sequence[ClaimResult], say: Wording) -> list[Card]:
    return [_card(ruling, say) for ruling in rulings]


def _uncheckable(rulings: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    groups: dict[tuple[str, str], list[ClaimResult]] = {}
    for ruling in rulings:
        # Hints about a denominator come from all the numbers of a metric, and are said once.
        hint = say(ruling.evidence[0]) if ruling.evidence[1:] else ""
        groups.setdefault((say(ruling.problem), hint), []).append(ruling)
    for (problem, _), group in groups.items():
        hints = [[say(hint) for hint in ruling.evidence] for ruling in group]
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


def _kept(ruling: ClaimResult, say: Wording) -> list[str]:
    verdict = say(f"erratum.verdict.{ruling.cause or ruling.verdict}")
    return [_located(ruling, say), verdict, say(ruling.cite_as or ruling.problem)]


def _standing(rulings: Sequence[ClaimResult], say: Wording) -> Iterator[Block]:
    kept = [ruling for ruling in rulings if ruling.remedy == "keep"]
    if kept:
        yield Table(say.template("erratum.standing_header"), [_kept(r, say) for r in kept])
    else:
        yield Paragraph(say("erratum.none_stands"))
    corrected = [
        say(r.cite_as) for r in rulings if r.failed and r.cite_as and len(r.claim.quotes) == 1
    ]
    if corrected and len(corrected) <= _MOST_CITATIONS:
        yield Card("good", say("erratum.cite_as"), list(dict.fromkeys(corrected)))


def points(audit: Audit, say: Wording) -> Iterator[Point]:
    """What the conclusion says of the claims."""
    changes = [ruling for ruling in audit.results if len(ruling.claim.quotes) == 2]
    withdrawn = [ruling for ruling in changes if ruling.remedy == "withdraw"]
    for ruling in withdrawn[:_MOST_NAMED]:
        a, b = (quote.number.text for quote in ruling.claim.quotes)
        facts = {"metric": ruling.claim.metric, "a": a, "b": b, "why": ruling.problem}
        yield Point("error", say("conclusion.withdraw", **facts))
    if withdrawn[_MOST_NAMED:]:
        yield Point("error", say("conclusion.withdraw_too", n=len(withdrawn) - _MOST_NAMED))
    remedies = Counter(ruling.remedy for ruling in audit.results)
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
        shortfalls = (_shortfall(ruling, say) for ruling in audit.results)
        yield from (Point("warning", text) for text in dict.fromkeys(shortfalls) if text)
    if remedies["keep"]:
        key = "conclusion.stand" if audit.evidence.published else "conclusion.stored_stand"
        yield Point("good", say(key, n=remedies["keep"]))


def _shortfall(ruling: ClaimResult, say: Wording) -> str:
    """That the digits fit fewer questions than were stated, with any reason to doubt the fit."""
    hints = {hint.key.removeprefix("claims.printed."): hint for hint in ruling.evidence}
    return say.sentences(hints["short"], hints.get("weak")) if "short" in hints else ""


def table(audit: Audit, say: Wording) -> pd.DataFrame:
    return pd.DataFrame([_claim(result, say) for result in audit.results], columns=_FIELDS).astype(
        {"questions": "Int64"}
    )


def _claim(ruling: ClaimResult, say: Wording) -> dict[str, Any]:
    claim, level = ruling.claim, len(ruling.claim.quotes) == 1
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
        "measured": ruling.measured,
        "verdict": ruling.verdict,
        "cause": ruling.cause,
        "remedy": ruling.remedy,
        "problem": say(ruling.problem),
        "evidence": say.sentences(*ruling.evidence),
        "impact": impact(ruling, say),
        "cite_as": say(ruling.cite_as) if ruling.cite_as else None,
    }
