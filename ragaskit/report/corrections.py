"""What the first screen says of the claims: a tally, then an entry for each table or document."""

from collections import Counter, defaultdict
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
_LINES, _COLUMNS = 14, 92  # the room that the entries have on the first screen


# The conclusion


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
    if _digit_hints(typed):
        yield Point("warning", say.sentences(*_digit_hints(typed)))


def _distinct(results: Results) -> Results:
    return [same[0] for same in group_by(results, _identity).values()]


def _identity(result: ClaimResult) -> tuple[object, ...]:
    numbers = [(quote.name, quote.number.value) for quote in result.claim.quotes]
    return result.claim.metric, result.remedy, *numbers


def _outcome(result: ClaimResult) -> str:
    """The remedy, or `differ` where a scan knows only that a whole table does not follow."""
    tie = result.claim.quotes[0].tie
    return "differ" if result.cause == "other_run" and tie and tie.scanned else result.remedy


def _tally(results: Results, noun: str, say: Wording) -> str:
    """A sentence such as `Of 4 published numbers, 1 is wrong and 3 stand as published`."""
    counts, total = Counter(map(_outcome, results)), len(results)
    outcomes = [each for each in (*FLAWS, "differ", "keep", "unknown") if each in counts]
    things = phrase(f"erratum.noun.{noun}", n=total)
    if len(outcomes) > 1:
        parts = [phrase("erratum.some", n=counts[o], do=_verb(o, counts[o])) for o in outcomes]
        return say("erratum.mixed", n=total, things=things, parts=parts)
    if outcomes == ["unknown"] and total > 1:
        return say("erratum.none", n=total, things=things)
    return _share(total, total, noun, outcomes[0], say)


def _share(count: int, total: int, noun: str, outcome: str, say: Wording) -> str:
    """A sentence such as `3 of 8 numbers are wrong`, or `Both numbers are wrong`."""
    key = "share" if count < total else {1: "one", 2: "both"}.get(total, "all")
    things = phrase(f"erratum.noun.{noun}", n=total)
    clause = phrase(f"erratum.{key}", n=count, total=total, things=things, do=_verb(outcome, count))
    text = say("erratum.sentence", clause=clause)
    return text[0].upper() + text[1:]


def _verb(outcome: str, count: int) -> Phrase:
    return phrase(f"erratum.do.{outcome}", n=count)


def _digit_hints(results: Results) -> list[Phrase]:
    """The most informative thing that the digits of unchecked numbers show."""
    unchecked = [result for result in results if result.remedy == "unknown"]
    every = [{hint.key.rpartition(".")[2]: hint for hint in r.evidence} for r in unchecked]
    for result, hints in zip(unchecked, every, strict=True):
        # A fit that means little is worth saying only of numbers that the user asked about.
        if "short" in hints and ("strong" in hints or not result.claim.passage.document):
            return [hints[key] for key in ("short", "weak", "worthless") if key in hints]
    return [hints["widest"] for hints in every if "widest" in hints][:1]


# The entries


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
    for document, own in group_by(rest, lambda result: result.claim.passage.document).items():
        if document:
            is_rest = any(passage.document == document for passage in listed)
            label = say("erratum.rest_of", document=document) if is_rest else document
            entries.append(_document_entry(label, _distinct(own), say))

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
    lines = [say(result.problem) for result in flawed if result.cause in WHOLE_TABLE][:1]
    kinds = group_by(flawed, lambda result: (result.claim.is_change, _outcome(result)))
    for (is_change, outcome), same in kinds.items():
        first, cite = same[0], same[0].cite_as
        if is_change and outcome == "withdraw" and all(map(_is_bold_lead, same)):
            a, b = (quote.name for quote in first.claim.quotes)
            key = "erratum.bold_several" if len(same) > 1 else "erratum.bold"
            lines.append(say(key, n=len(same), a=a, b=b, metric=first.claim.metric))
        elif len(same) > 1:
            total = sum(result.claim.is_change == is_change for result in whole)
            share = _share(len(same), total, "difference" if is_change else "figure", outcome, say)
            lines.append(say.sentences(share, say("erratum.such_as", example=_flaw(first, say))))
        elif first.remedy == "correct" and cite and cite.key == "claims.cite.level":
            lines.append(say.sentences(_flaw(first, say), phrase("erratum.cite", **cite.facts)))
        else:
            lines.append(say(_flaw(first, say)))
    title = place(whole) or say("erratum.quoted", text=whole[0].claim.text)
    if whole[0].claim.passage.rows:
        title = say("erratum.table_at", place=title, n=sum(not r.claim.is_change for r in whole))
    return Card(tone(flawed), title, [*lines, *map(say, _reversals(flawed)[:1])])


def _is_bold_lead(result: ClaimResult) -> bool:
    """Whether a difference is claimed by its winner's bold type."""
    loser, winner = result.claim.quotes
    if not winner.cell or winner.number.value <= loser.number.value:
        return False
    row, column = winner.cell
    return "**" in result.claim.passage.rows[row][column]


def _reversals(results: Results) -> list[Phrase]:
    return [r.impact for r in results if r.impact and r.impact.key.endswith("reversed")]


def _flaw(result: ClaimResult, say: Wording) -> Phrase:
    """One flaw in a sentence: `recall of hybrid is given as 0.40, but the rows give 0.35`."""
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


def _document_entry(label: str, results: Results, say: Wording) -> Point:
    """How many of a document's numbers follow from the rows, and how many are unchecked."""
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
        said += [phrase("erratum.loose", n=len(results) - len(kept)), *_digit_hints(results)]
    return Point("good" if len(kept) == len(results) else "note", say.sentences(*said), label)


# Shared with the full erratum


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
    return results[0].claim.place


def group_by(
    results: Iterable[ClaimResult], key: Callable[[ClaimResult], Key]
) -> dict[Key, list[ClaimResult]]:
    groups: dict[Key, list[ClaimResult]] = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def flawed_passages(results: Results) -> list[tuple[Results, Results]]:
    """Each flawed passage as its flaws and all its results: a README first, then the gravest."""

    def severity(result: ClaimResult) -> tuple[bool, int]:
        # A difference that only a table's bold type or delta implies comes after wrong numbers.
        is_implied = result.claim.is_change and bool(result.claim.passage.rows)
        return is_implied, FLAWS.index(result.remedy)

    def place_in_report(flawed: Results) -> tuple[bool, tuple[bool, int], int]:
        is_front_page = flawed[0].failed and flawed[0].claim.passage.is_in_readme
        return not is_front_page, severity(flawed[0]), -len(flawed)

    passages: list[tuple[Results, Results]] = []
    for whole in group_by(results, lambda result: result.claim.passage).values():
        flawed = sorted((result for result in whole if result.remedy in FLAWS), key=severity)
        if flawed:
            passages.append((flawed, whole))
    return sorted(passages, key=lambda passage: place_in_report(passage[0]))
