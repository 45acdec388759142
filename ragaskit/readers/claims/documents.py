"""Claims in a document's blocks, each read under the headings and lines that introduce it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ragaskit.claim import Claim, Quote
from ragaskit.readers.claims import cues
from ragaskit.readers.claims.captions import Caption
from ragaskit.readers.claims.drafts import Known
from ragaskit.readers.claims.figures import FIGURE, agree, narrow, only, take_counts
from ragaskit.readers.claims.outline import PARAGRAPH, TITLE, Block, place
from ragaskit.readers.claims.sentences import read_sentence, sentences
from ragaskit.readers.claims.short_form import read_short_form
from ragaskit.readers.claims.tables import Table, read_table

_NUMBERING = re.compile(
    r"^\W*(?:(?:table |表 ?)?\d+(?:\.\d+)*[.:)、]? |[一二三四五六七八九十]+、)", re.I
)
_PRINTED_DICT = re.compile(
    r"^[ \t#>]{0,20}(?:[\w \[\]]{1,40}: ?)?"
    r"""\{(?:[\s#]{0,40}['"][^'"\n]{1,80}['"]: ?[\w.()]{1,40},?){1,40}[\s.]{0,20}\}""",
    re.MULTILINE,
)
# `Results against targets` holds results too.
_RESULTS_BESIDE = re.compile(r"\b(?:vs|versus|against|and)\b|[与和及]|对比", re.IGNORECASE)
_SHORT_TITLE = 60


@dataclass(eq=False)
class _Scope:
    """A block, as the setting of the blocks that belong to it."""

    depth: int
    title: str = ""
    parent: "_Scope | None" = None
    counts: set[int] = field(default_factory=set)

    @cached_property
    def chain(self) -> "list[_Scope]":
        """This scope and those around it, the nearest first."""
        return [self, *(self.parent.chain if self.parent else [])]

    @cached_property
    def name(self) -> str | None:
        return cues.name_in(take_counts(_NUMBERING.sub("", self.title), certain=True)[1])

    @cached_property
    def holds_results(self) -> bool:
        """False under `Targets` or `By category`, whose figures are not the test set's means."""
        title = "" if self.depth == TITLE else self.title
        wished = cues.UNREAL_TITLE.search(title) and not _RESULTS_BESIDE.search(title)
        inherited = not self.parent or self.parent.holds_results
        return inherited and not wished and not cues.PART.search(title)


def read_blocks(blocks: list[Block], file: str | None, known: Known) -> list[Claim]:
    scopes, counts = _scopes(blocks)
    readable = [at for at, scope in enumerate(scopes) if scope.holds_results]
    found = {
        at: read_table(table, known, _above(scopes[at], known))
        for at in readable
        if (table := blocks[at].table)
    }
    known.labels.meet(
        {q.label for claims in found.values() for c in claims for q in c.quotes if q.label}
    )
    for at in readable:
        if at not in found and FIGURE.search(narrow(blocks[at].text)):
            found[at] = list(_read_text(blocks[at], scopes[at], file, known))
    placed = [(claim, scopes[at]) for at in readable for claim in found.get(at, ())]
    disputed = _disputed(placed)
    return [
        _counted(_labelled(claim, scope, scope in disputed, known), scope, counts)
        for claim, scope in placed
    ]


def _scopes(blocks: list[Block]) -> tuple[list[_Scope], set[int]]:
    """The scope that each block lies in, and every count of questions that the document states."""
    scope = root = _Scope(TITLE - 1)
    scopes, counts = [], set()
    for block in blocks:
        while scope.parent and scope.depth >= block.depth:
            scope = scope.parent
        scopes.append(scope)
        if block.table or block.language is not None:
            continue
        said = [narrow(sentence) for _, sentence in sentences(block.text)]
        stated = {count for sentence in said for count in take_counts(sentence)[0]}
        title = said[-1] if said else ""
        introduces = title.endswith(":") or (
            len(said) == 1 and len(title) <= _SHORT_TITLE and title[-1] not in ".。"
        )
        scope = _Scope(block.depth, title * (introduces or block.depth < PARAGRAPH), scope, stated)
        section = next((each for each in scope.chain if each.depth < PARAGRAPH), root)
        section.counts |= stated
        counts |= stated
    return scopes, counts


def _above(scope: _Scope, known: Known) -> Caption:
    """What the nearest titles say of the figures below them."""
    titled = [each for each in scope.chain if each.title][:2]
    named = (known.metrics.named(each.name or "") for each in titled)
    percent = any(re.search(r"\(%\)|\bin %|percent|百分", each.title) for each in titled)
    return Caption(metric=next(filter(None, named), None), percent=percent)


def _read_text(block: Block, scope: _Scope, file: str | None, known: Known) -> Iterator[Claim]:
    pieces = sentences(block.text) if block.language is None else _printed(block, scope)
    for down, sentence in pieces:
        short = read_short_form(sentence, known)
        claims = [short] if short else read_sentence(sentence, known)
        for claim in claims or _entry(sentence, scope, known):
            yield replace(claim, source=place(file, block.line + down))


def _entry(text: str, scope: _Scope, known: Known) -> list[Claim]:
    """`Dense: 0.71`, under a title that names the metric."""
    name, colon, value = narrow(text).partition(":")
    above = _above(scope, known) if colon else Caption()
    if not above.metric:
        return []
    return read_table(Table([name], [[value]], [None]), known, above)


def _printed(block: Block, scope: _Scope) -> Iterator[tuple[int, str]]:
    """The parts of a code block that a program printed. Settings are not claims."""
    code, line, done = block.text, 0, 0
    dicts = list(_PRINTED_DICT.finditer(code))
    for found in dicts:
        line, done = line + code.count("\n", done, found.start()), found.start()
        above = code[max(done - 200, 0) : done].rstrip().rpartition("\n")[2]
        if not cues.UNREAL_TITLE.search(above) and not above.endswith(("=", "(", "[", ",")):
            yield line, found[0].lstrip("#> \t")
    titles = " ".join(each.title for each in scope.chain[:2])
    is_output = not block.language and cues.RESULTS_TITLE.search(f"{titles} {code[:200]}")
    if is_output and not dicts and not re.search("[{}]", code):
        yield from _printed_lines(code)


def _printed_lines(code: str) -> Iterator[tuple[int, str]]:
    """Each line of figures, behind the line of words that heads it."""
    heading = ""
    for line, text in enumerate(code.split("\n")):
        if FIGURE.search(text):
            entry = f"{heading}, {text.strip()}" if heading else text.strip()
            yield from ((line, sentence) for _, sentence in sentences(entry) if len(entry) < 200)
        elif re.search(r"[^\W_]", text):
            heading = cues.name_in(text[:200]) or ""


def _disputed(placed: list[tuple[Claim, _Scope]]) -> set[_Scope]:
    """The scopes whose unlabelled figures cannot all be one configuration's."""
    by_metric: dict[str, list[tuple[Quote, _Scope]]] = {}
    for claim, scope in placed:
        if not claim.quotes[0].label:
            by_metric.setdefault(claim.metric, []).append((claim.quotes[0], scope))
    return {
        scope
        for stated in by_metric.values()
        if len({scope for _, scope in stated}) > 1
        and not all(agree(quote.number, stated[0][0].number) for quote, _ in stated)
        for _, scope in stated
    }


def _labelled(claim: Claim, scope: _Scope, disputed: bool, known: Known) -> Claim:
    """An unlabelled level is its heading's, if that is a known name or must tell it from others."""
    if claim.quotes[0].label:
        return claim
    named = [
        each.name
        for each in scope.chain
        if each.name and not any(known.metrics.mentions(each.name))
    ]
    inner = [each.name for each in scope.chain if each.depth > TITLE and each.name in named]
    label = next(filter(known.labels.knows, named), None)
    # Under `Hybrid`, a subheading such as `k = 10` or `Without reranking` may be another run.
    if disputed and inner and inner[0] != label:
        label = " / ".join(filter(None, [label, inner[0]]))
    return replace(claim, quotes=(replace(claim.quotes[0], label=label),))


def _counted(claim: Claim, scope: _Scope, everywhere: set[int]) -> Claim:
    nearest = next((each.counts for each in scope.chain if each.counts), everywhere)
    return claim if claim.questions else replace(claim, questions=only(nearest))
