"""Claims in a document's blocks, each read under the headings and lines that introduce it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ragaskit.claim import Claim
from ragaskit.claims.reading.captions import Caption
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import FIGURE, agree, narrow, only
from ragaskit.claims.reading.labels import UNSURE
from ragaskit.claims.reading.outline import PARAGRAPH, TITLE, Block, place
from ragaskit.claims.reading.printouts import printed_parts
from ragaskit.claims.reading.scopes import Scope, find_scopes
from ragaskit.claims.reading.sentences import LONGEST_SENTENCE, read_sentence, sentences
from ragaskit.claims.reading.short_form import read_short_form
from ragaskit.claims.reading.tables import Table, read_table

_PERCENT = re.compile(r"\(%\)|\bin %|percent|百分")


@dataclass(eq=False)
class _Found:
    claim: Claim
    scope: Scope
    in_passing: bool  # in running text, not in a table or a list

    @property
    def label(self) -> str | None:
        return self.claim.quotes[0].label

    def relabel(self, label: str | None) -> None:
        self.claim = replace(self.claim, quotes=(replace(self.claim.quotes[0], label=label),))


def read_blocks(blocks: list[Block], file: str | None, known: Known) -> list[Claim]:
    scopes, counts = find_scopes(blocks)
    readable = [at for at, scope in enumerate(scopes) if scope.holds_results]
    claims = {
        at: read_table(table, known, _above(scopes[at], known))
        for at in readable
        if (table := blocks[at].table)
    }
    known.labels.meet(
        {q.label for each in claims.values() for c in each for q in c.quotes if q.label}
    )
    found = [
        _Found(claim, scopes[at], blocks[at].depth <= PARAGRAPH)
        for at in readable
        for claim in claims.get(at) or _read_text(blocks[at], scopes[at], file, known)
    ]
    _label_by_titles([each for each in found if not each.label], known)
    return [_counted(each.claim, each.scope, counts) for each in found]


def _above(scope: Scope, known: Known) -> Caption:
    """What the nearest titles say of the figures below them."""
    titled = [each for each in scope.chain if each.title][:2]
    named = (known.metrics.named(each.name or "") for each in titled)
    percent = any(_PERCENT.search(each.title) for each in titled)
    return Caption(metric=next(filter(None, named), None), percent=percent)


def _read_text(block: Block, scope: Scope, file: str | None, known: Known) -> Iterator[Claim]:
    if block.language is None:
        parts = sentences(block.text)
    else:
        titles = " ".join(each.title for each in scope.chain[:2])
        parts = printed_parts(block.text, block.language, titles)
    for down, text in parts:
        if len(text) <= LONGEST_SENTENCE and re.search(r"\d", text):
            for claim in (
                _short(text, known) or read_sentence(text, known) or _entry(text, scope, known)
            ):
                yield replace(claim, source=place(file, block.line + down))


def _short(text: str, known: Known) -> list[Claim]:
    claim = read_short_form(text, known)
    # In a document, `Faithfulness: step 1` is not a score.
    sure = claim and (
        FIGURE.search(narrow(text)) or known.labels.knows(claim.quotes[0].label or "")
    )
    return [claim] if claim and sure else []


def _entry(text: str, scope: Scope, known: Known) -> list[Claim]:
    """`Dense: 0.71`, under a title that names the metric."""
    name, _, value = narrow(text).partition(":")
    above = _above(scope, known) if FIGURE.search(value) else Caption()
    return read_table(Table([name], [[value]], [None]), known, above) if above.metric else []


def _label_by_titles(unlabelled: list[_Found], known: Known) -> None:
    """A level is its title's if that is a known name, or if it must be told from other levels."""
    disputed = {each.scope for group in _disputes(unlabelled) for each in group}
    scopes = {each.scope for each in unlabelled}
    labels = {scope: _title_label(scope, scope in disputed, known) for scope in scopes}
    for each in unlabelled:
        each.relabel(labels[each.scope])
    # Levels that still disagree cannot all be the only configuration's. Running text gives way.
    for group in _disputes(each for each in unlabelled if not each.label):
        listed = [each for each in group if not each.in_passing]
        settled = listed[0] if listed and not _disputes(listed) else None
        for each in group:
            if not settled or not _agree(each, settled):
                each.relabel(UNSURE)


def _disputes(levels: Iterable[_Found]) -> list[list[_Found]]:
    """The levels of each metric that is given different values in different places."""
    by_metric: dict[str, list[_Found]] = {}
    for each in levels:
        by_metric.setdefault(each.claim.metric, []).append(each)
    return [group for group in by_metric.values() if any(_clash(each, group[0]) for each in group)]


def _clash(a: _Found, b: _Found) -> bool:
    return a.claim.text != b.claim.text and not _agree(a, b)


def _agree(a: _Found, b: _Found) -> bool:
    return agree(a.claim.quotes[0].number, b.claim.quotes[0].number)


def _title_label(scope: Scope, disputed: bool, known: Known) -> str | None:
    named = {
        each.name: each.depth
        for each in scope.chain
        if each.name and not any(known.metrics.mentions(each.name))
    }
    label = next(filter(known.labels.knows, named), None)
    nearest = next((name for name, depth in named.items() if depth > TITLE), label)
    # Under `Hybrid`, a subheading such as `k = 10` or `Without reranking` may be another run.
    return " / ".join(filter(None, [label, nearest])) if disputed and nearest != label else label


def _counted(claim: Claim, scope: Scope, everywhere: set[int]) -> Claim:
    nearest = next((each.counts for each in scope.chain if each.counts), everywhere)
    return claim if claim.questions else replace(claim, questions=only(nearest))
