"""What the first screen says of the claims: a tally, then an entry for each table or document."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

from rich.cells import cell_len

from ragaskit.claims.claim import AFTER, BEFORE, ClaimResult, Quote
from ragaskit.render.blocks import Block, Card, Heading, Point, Points, Tone
from ragaskit.wording import Phrase, Wording, phrase

Results = Sequence[ClaimResult]
Key = TypeVar("Key", bound=Hashable)

FLAWS = ("withdraw", "correct", "relabel", "recount", "qualify")  # remedies, the gravest first
WHOLE_TABLE = ("stale", "other_run")  # causes that are a passage's, and not one number's
_LINES, _COLUMNS = 14, 92


def points(results: Results, published: bool, say: Wording) -> Iterator[Point]:
    """What the conclusion says of the claims. A number that is repeated counts once."""
    distinct = _distinct(results)
    levels = [result for result in distinct if not result.claim.is_change]
    changes = [result for result in distinct if result.claim.is_change]
    if levels:
        text = _tally(levels, "number" if published else "average", say)
        failed = Counter(result.claim.passage.document for result in levels if result.failed)
        worst = [document for document, _ in failed.most_common() if document]
        if worst:
            is_known = any(result.failed and _outcome(result) != "differ" for result in levels)
            key = "erratum.worst" if is_known else "erratum.differs"
            text = say.sentences(phrase(key, document=worst[0], n=len(worst)), text)
        yield Point(tone(levels), say.sentences(text, *_reversals(levels)[:1]))
    if len(changes) == 1 and changes[0].remedy == "withdraw":
        a, b = (quote.number.text for quote in changes[0].claim.quotes)
        facts = {"metric": changes[0].claim.metric, "a": a, "b": b, "why": changes[0].problem}
        yield Point("error", say("erratum.withdraw", **facts))
    elif changes:
        yield Point(tone(changes), _tally(changes, "difference", say))
    typed = [result for result in levels if not result.claim.passage.document]
    if _digits_show(typed):
        yield Point("warning", say.sentences(*_digits_show(typed)))


def _distinct(results: Results) -> Results:
    return [alike[0] for alike in grouped(results, _identity).values()]


def _identity(result: ClaimResult) -> tuple[object, ...]:
    numbers = [(quote.name, quote.number.value) for quote in result.claim.quotes]
    return result.claim.metric, result.remedy, *numbers


def _outcome(result: ClaimResult) -> str:
    """The remedy, or `differ` where a scan knows only that a whole table does not follow."""
    tie = result.claim.quotes[0].tie
    return "differ" if result.cause == "other_run" and tie and tie.scanned else result.remedy


def _tally(results: Results, noun: str, say: Wording) -> str:
    counts: Counter[str] = Counter(map(_outcome, results))
    total = len(results)
    remedies = [r for r in (*FLAWS, "differ", "keep", "unknown") if r in counts]
    things = phrase(f"erratum.noun.{noun}", n=total)
    if len(remedies) > 1:
        parts = [phrase("erratum.some", n=counts[r], do=_do(r, counts[r])) for r in remedies]
        return say("erratum.mixed", n=total, things=things, parts=parts)
    if remedies == ["unknown"] and total > 1:
        return say("erratum.none", n=total, things=things)
    return _sentence(_share(total, total, noun, remedies[0]), say)


def _share(count: int, total: int, noun: str, remedy: str) -> Phrase:
    """`3 of 8 numbers are wrong`, or `both numbers are wrong`."""
    key = "share" if count < total else {1: "one", 2: "both"}.get(total, "all")
    things = phrase(f"erratum.noun.{noun}", n=total)
    return phrase(f"erratum.{key}", n=count, total=total, things=things, do=_do(remedy, count))


def _sentence(clause: Phrase, say: Wording) -> str:
    text = say("erratum.sentence", clause=clause)
    return text[0].upper() + text[1:]


def _do(remedy: str, count: int) -> Phrase:
    return phrase(f"erratum.do.{remedy}", n=count)


def _digits_show(results: Results) -> list[Phrase]:
    """The most telling thing that the digits of unchecked numbers show."""
    unchecked = [result for result in results if result.remedy == "unknown"]
    every = [{hint.key.rpartition(".")[2]: hint for hint in r.evidence} for r in unchecked]
    for result, hints in zip(unchecked, every, strict=True):
        # A fit that means little is worth saying only of numbers that the user asked about.
        if "short" in hints and ("strong" in hints or not result.claim.passage.document):
            return [hints[key] for key in ("short", "weak", "worthless") if key in hints]
    return [hints["widest"] for hints in every if "widest" in hints][:1]


def summary(results: Results, say: Wording) -> Iterator[Block]:
    """An entry for each passage that needs a correction, then one for the rest of a document."""
    passages = flawed_passages(results)
    entries: list[Card | Point] = []
    seen: set[tuple[object, ...]] = set()
    for flawed, whole in passages:
        if not seen.issuperset(map(_identity, flawed)):
            entries.append(entry(flawed, whole, say))
            seen.update(map(_identity, flawed))
    if len(entries) < len(passages):
        entries.append(Point("note", say("erratum.repeated", n=len(passages) - len(entries))))
    listed = {flawed[0].claim.passage for flawed, _ in passages}
    rest = [r for r in results if r.claim.passage not in listed and not r.claim.is_change]
    rest.sort(key=lambda result: not result.claim.passage.is_in_readme)
    for document, own in grouped(rest, lambda result: result.claim.passage.document).items():
        if document:
            is_rest = any(passage.document == document for passage in listed)
            label = say("erratum.rest_of", document=document) if is_rest else document
            entries.append(_unflawed(label, _distinct(own), say))
    heights = accumulate(map(_height, entries))
    shown = entries[: max(sum(height <= _LINES for height in heights), 1)]
    if len(shown) < len(entries):
        shown.append(Point("note", say("erratum.more", n=len(entries) - len(shown))))
    if shown:
        yield Heading(say("erratum.heading" if passages else "erratum.documents"))
    yield from (each for each in shown if isinstance(each, Card))
    if any(isinstance(each, Point) for each in shown):
        yield Points([each for each in shown if isinstance(each, Point)])


def _height(shown: Card | Point) -> int:
    texts = [shown.label + shown.text] if isinstance(shown, Point) else ["", "", *shown.lines]
    return sum(cell_len(text) // _COLUMNS + 1 for text in texts)


def entry(flawed: Results, whole: Results, say: Wording) -> Card:
    """What is wrong in one passage: a line for each kind of flaw."""
    claim = whole[0].claim
    lines = [say(result.problem) for result in flawed if result.cause in WHOLE_TABLE][:1]
    for (is_change, remedy), alike in grouped(
        flawed, lambda r: (r.claim.is_change, _outcome(r))
    ).items():
        total = sum(result.claim.is_change == is_change for result in whole)
        if is_change and remedy == "withdraw" and all(map(_is_bold, alike)):
            a, b = (quote.name for quote in alike[0].claim.quotes)
            key = "erratum.bold_several" if alike[1:] else "erratum.bold"
            lines.append(say(key, n=len(alike), a=a, b=b, metric=alike[0].claim.metric))
        elif alike[1:]:
            share = _share(len(alike), total, "difference" if is_change else "figure", remedy)
            example = say("erratum.such_as", example=_example(alike[0], say))
            lines.append(say.sentences(_sentence(share, say), example))
        else:
            lines.append(say.sentences(_example(alike[0], say), _what_to_cite(alike[0])))
    title = place(whole) or say("erratum.quoted", text=claim.text)
    if claim.passage.rows:
        title = say("erratum.table_at", place=title, n=sum(not r.claim.is_change for r in whole))
    return Card(tone(flawed), title, [*lines, *map(say, _reversals(flawed)[:1])])


def _what_to_cite(result: ClaimResult) -> Phrase | None:
    cite = result.cite_as
    if result.remedy == "correct" and cite and cite.key == "claims.cite.level":
        return phrase("erratum.cite", **cite.facts)
    return None


def _is_bold(result: ClaimResult) -> bool:
    """Whether a difference is claimed by its winner's bold type."""
    loser, winner = result.claim.quotes
    if not (loser.cell and winner.cell) or loser.cell == winner.cell:
        return False
    row, column = winner.cell
    is_ahead = winner.number.value > loser.number.value
    return is_ahead and "**" in result.claim.passage.rows[row][column]


def _reversals(results: Results) -> list[Phrase]:
    return [r.impact for r in results if r.impact and r.impact.key.endswith("reversed")]


def _example(result: ClaimResult, say: Wording) -> Phrase:
    claim, quote = result.claim, result.claim.quotes[0]
    if claim.is_change:
        a, b = (_side(each, say) for each in claim.quotes)
        return phrase("erratum.example.change", of=claim.metric, a=a, b=b, why=result.problem)
    whose = phrase("claims.cite.whose", config=quote.name) if quote.name else ""
    facts = {"of": claim.metric, "whose": whose, "printed": quote.number.text}
    key = result.problem.key.rpartition(".")[2]
    if key in say.template("erratum.why"):
        why = phrase(f"erratum.why.{key}", **result.problem.facts)
    elif result.remedy == "qualify":
        return phrase("erratum.example.qualified", **facts, why=result.problem)
    else:
        miscounts = [hint for hint in result.evidence if hint.key == "claims.level.count"]
        key, counts = ("miscounted", miscounts[0].facts) if miscounts else ("wrong", {})
        why = phrase(f"erratum.why.{key}", value=reprinted(result), **counts)
    return phrase("erratum.example.level", **facts, why=why)


def _unflawed(label: str, results: Results, say: Wording) -> Point:
    kept = [result for result in results if result.remedy == "keep"]
    said = []
    if kept:
        ties = [result.claim.quotes[0].tie for result in kept]
        files = list(dict.fromkeys(tie.file or tie.config for tie in ties if tie))
        where = files[0] if len(files) == 1 else phrase("erratum.files", n=len(files))
        if files == [kept[0].claim.passage.document]:
            where = phrase("erratum.own_rows")
        key = "kept_past" if any(result.cause == "past" for result in kept) else "kept"
        said.append(phrase(f"erratum.{key}", n=len(kept), where=where))
    if len(kept) < len(results):
        said += [phrase("erratum.loose", n=len(results) - len(kept)), *_digits_show(results)]
    return Point("good" if len(kept) == len(results) else "note", say.sentences(*said), label)


# Words for results, which the whole erratum uses too


def tone(results: Results) -> Tone:
    if any(result.failed for result in results):
        return "error"
    return "good" if all(result.remedy == "keep" for result in results) else "warning"


def gist(result: ClaimResult, say: Wording) -> str:
    """A claim in a few words: `context_recall, dense 0.35 → hybrid 0.40`."""
    sides = " → ".join(_side(quote, say) for quote in result.claim.quotes)
    return say("erratum.gist", metric=result.claim.metric, sides=sides)


def _side(quote: Quote, say: Wording) -> str:
    name = say(f"claims.side.{quote.name}") if quote.name in (BEFORE, AFTER) else quote.name
    return f"{name} {quote.number.text}" if name else quote.number.text


def reprinted(result: ClaimResult) -> str:
    """What the rows give, in the form in which the author printed the number."""
    printed = result.claim.quotes[0].number.text
    digits = printed.rstrip("% ").replace(",", ".").partition(".")[2]
    if printed.endswith("%"):
        text = f"{result.measured * (100 if result.measured <= 1 else 1):.{len(digits)}f}%"
    else:
        text = f"{result.measured:.{max(len(digits), 2)}f}"
    return text.replace(".", ",") if "," in printed else text


def place(results: Results) -> str:
    """Where a passage's first number stands."""
    return (results[0].claim.source or "").partition(": ")[0]


def grouped(
    results: Iterable[ClaimResult], key: Callable[[ClaimResult], Key]
) -> dict[Key, list[ClaimResult]]:
    groups: dict[Key, list[ClaimResult]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def flawed_passages(results: Results) -> list[tuple[Results, Results]]:
    """Each flawed passage as its flaws and all its results: a README first, then the gravest."""

    def gravity(result: ClaimResult) -> tuple[bool, int]:
        # A difference that only a table's bold type or delta implies comes after wrong numbers.
        is_implied = result.claim.is_change and bool(result.claim.passage.rows)
        return is_implied, FLAWS.index(result.remedy)

    def place_in_report(flawed: Results) -> tuple[bool, tuple[bool, int], int]:
        is_front_page = flawed[0].failed and flawed[0].claim.passage.is_in_readme
        return not is_front_page, gravity(flawed[0]), -len(flawed)

    passages: list[tuple[Results, Results]] = []
    for whole in grouped(results, lambda result: result.claim.passage).values():
        flawed = sorted((result for result in whole if result.remedy in FLAWS), key=gravity)
        if flawed:
            passages.append((flawed, whole))
    return sorted(passages, key=lambda passage: place_in_report(passage[0]))
