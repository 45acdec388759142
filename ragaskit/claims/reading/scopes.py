"""The headings and introductory lines that a block stands under, and what they say of it."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from ragaskit.claims.reading import cues
from ragaskit.claims.reading.figures import narrow, take_counts
from ragaskit.claims.reading.outline import PARAGRAPH, TITLE, Block
from ragaskit.claims.reading.sentences import sentences

_NUMBERING = re.compile(
    r"^\W{0,9}(?:(?:table |表 ?)?\d+(?:\.\d+)*[.:)、]? |[一二三四五六七八九十]+、)", re.IGNORECASE
)
_RESULTS_OF = re.compile(
    cues.any_of("results? scores metrics evaluation ragas", "评[测估] 结果 成绩 指标"),
    re.IGNORECASE,
)
_BESIDE = re.compile(cues.any_of("vs versus against and", "[与和及] 对比"), re.IGNORECASE)
_SHORT_TITLE = 60


@dataclass(eq=False)
class Scope:
    """A block, as the setting of the blocks that belong to it."""

    depth: int
    title: str = ""
    parent: "Scope | None" = None
    counts: set[int] = field(default_factory=set)

    @cached_property
    def chain(self) -> "list[Scope]":
        """This scope and those around it, the nearest first."""
        return [self, *(self.parent.chain if self.parent else [])]

    @cached_property
    def _words(self) -> str:
        return take_counts(_NUMBERING.sub("", self.title), certain=True)[1]

    @cached_property
    def name(self) -> str | None:
        """`Hybrid`, for the title `2.1 Results for Hybrid (23 questions)`."""
        return cues.name_in(_RESULTS_OF.sub("", self._words))

    @cached_property
    def holds_results(self) -> bool:
        """False under `Targets` or `By category`, whose figures are not the test set's means."""
        title = "" if self.depth == TITLE else self._words
        # `Results against targets` holds results too.
        both = cues.RESULTS_TITLE.search(title) and _BESIDE.search(title)
        wished = cues.UNREAL_TITLE.search(title) and not both
        inherited = not self.parent or self.parent.holds_results
        return inherited and not wished and not cues.PART.search(title)


def find_scopes(blocks: list[Block]) -> tuple[list[Scope], set[int]]:
    """The scope that each block lies in, and every count of questions that the document states."""
    scope = root = Scope(TITLE - 1)
    scopes, counts = [], set()
    for block in blocks:
        while scope.parent and scope.depth >= block.depth:
            scope = scope.parent
        scopes.append(scope)
        if block.table or block.language is not None:
            continue
        said = [narrow(sentence) for _, sentence in sentences(block.text)]
        stated = {count for sentence in said for count in take_counts(sentence)[0]}
        scope = Scope(block.depth, _title(said, block.depth), scope, stated)
        section = next((each for each in scope.chain if each.depth < PARAGRAPH), root)
        section.counts |= stated
        counts |= stated
    return scopes, counts


def _title(said: list[str], depth: int) -> str:
    """A heading, or the words with which a paragraph introduces what follows it."""
    if depth < PARAGRAPH:
        return " ".join(said)[:200]
    last = said[-1] if said else "."
    is_caption = len(said) == 1 and len(last) <= _SHORT_TITLE and last[-1] not in ".。"
    return last if is_caption or last.endswith(":") else ""
