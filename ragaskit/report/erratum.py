"""The erratum: what was published, what the evidence shows, and what may be cited."""

from collections.abc import Iterator, Sequence
from functools import partial

from ragaskit.checks.evidence import Evidence
from ragaskit.claims.checking import ClaimResult
from ragaskit.render.blocks import Block, Card, Fold, Heading, Paragraph, Table, Tone
from ragaskit.wording import Wording, phrase

_ORDER = ("withdraw", "correct", "relabel", "recount", "qualify")
_MOST_CARDS = 3
_MOST_CITATIONS = 6


def blocks(evidence: Evidence, say: Wording) -> Iterator[Block]:
    rulings = evidence.rulings
    flawed = sorted(
        (r for r in rulings if r.remedy in _ORDER), key=lambda r: _ORDER.index(r.remedy)
    )
    if flawed:
        yield Heading(say("erratum.heading"))
        yield from _corrections(flawed, say)
    if unknown := [ruling for ruling in rulings if ruling.remedy == "unknown"]:
        yield Heading(say("erratum.uncheckable"))
        yield from _uncheckable(unknown, say)
    if evidence.published and (flawed or len(unknown) < len(rulings)):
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
