"""The ten parts of a knowledge base's grade, each as a share from 0 to 1."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from stdnum import isbn

from ragaskit.errors import InputError
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval import words
from ragaskit.retrieval.attainable import absent
from ragaskit.retrieval.chunks import (
    AUTHOR,
    CONTENT,
    EDITION,
    ISBN,
    PAGE,
    PUBLISHER,
    SECTION,
    TITLE,
)
from ragaskit.retrieval.collect import read_cases
from ragaskit.scorecards.rules import Rules

Flags = NDArray[np.bool_]

# A full stop, perhaps inside quotes; or a last line that is a list item, a table row or a fence.
_ENDS_WHOLE = r"""([.!?。！？…]["'”’)\]）」』》*_]*|(^|\n) *([-*•|]|\d+[.)、]|```)[^\n]*)\s*$"""
_STARTS_MIDWAY = r"^\s*([a-z]+[\s,.;]|[,.;:，。；：、])"
_PLACEHOLDERS = metrics.PLACEHOLDERS | {"unknown", "未知"}
_ISBN_LABEL = re.compile(r"^\s*isbn(-1[03])?[:：\s]*", re.I)


@dataclass(frozen=True)
class Part:
    share: float
    facts: dict[str, Any]
    code: str | None = None  # its wording's key, where that is not the part's name


def read_topics(topics: object) -> list[str] | None:
    if topics is None:
        return None
    if isinstance(topics, list | tuple | set) and all(isinstance(each, str) for each in topics):
        listed = [topic.strip() for topic in topics]
    else:
        listed = [
            word for case in metrics.expected_keywords(read_cases(topics).rows) for word in case
        ]
    if not any(listed):
        raise InputError("topics must be a list of words, or a test set with expected_keywords")
    return list(dict.fromkeys(filter(None, listed)))


@dataclass(frozen=True)
class Parts:
    """A method for each part that the rules give points to."""

    chunks: pd.DataFrame
    topics: list[str] | None
    rules: Rules

    @property
    def counts(self) -> dict[str, int]:
        return {"chunks": len(self.chunks), "documents": len(set(self._titles) - {""})}

    def publisher(self) -> Part:
        return self._of_documents(PUBLISHER, _is_among(self.rules["publishers"]))

    def author(self) -> Part:
        return self._of_documents(AUTHOR, _is_among(self.rules["authors"]))

    def isbn(self) -> Part:
        return self._of_documents(ISBN, lambda text: isbn.is_valid(_ISBN_LABEL.sub("", text)))

    def edition(self) -> Part:
        return self._of_documents(EDITION, _is_stated)

    def volume(self) -> Part:
        return _towards(int(self._sizes[self._first].sum()), self.rules["full_volume"])

    def chunk_size(self) -> Part:
        limits = {name: self.rules[name] for name in ("smallest_chunk", "largest_chunk")}
        return _passing(self._well_sized, median=int(np.median(self._sizes)), **limits)

    def coverage(self) -> Part:
        if self.topics:
            nowhere = absent(self.topics, self.chunks[CONTENT].tolist())
            missing = [topic for topic in self.topics if topic in nowhere]
            facts = {"n": len(missing), "total": len(self.topics), "topics": missing}
            return Part(1 - len(missing) / len(self.topics), facts, "topics")
        # Only well-sized chunks count, or words cut in half would pass for new ones.
        vocabulary: set[str] = set()
        for text in self.chunks[CONTENT][self._well_sized & self._first]:
            vocabulary.update(term for term in words.terms(text) if term.isalpha())
            if len(vocabulary) >= self.rules["full_vocabulary"]:
                break
        return _towards(len(vocabulary), self.rules["full_vocabulary"])

    def metadata(self) -> Part:
        page, section = (self._each(field, _is_stated) for field in (PAGE, SECTION))
        facts = {"pages": int((~page).sum()), "sections": int((~section).sum()), "total": len(page)}
        return Part(float(page.mean() + section.mean()) / 2, facts)

    def continuity(self) -> Part:
        ends, starts = (
            np.asarray(pc.match_substring_regex(self._texts, pattern))
            for pattern in (_ENDS_WHOLE, _STARTS_MIDWAY)
        )
        return _passing(ends & ~starts)

    def diversity(self) -> Part:
        return _passing(self._first)

    @cached_property
    def _texts(self) -> pa.Array:
        return pa.array(self.chunks[CONTENT].tolist(), pa.large_string())

    @cached_property
    def _titles(self) -> pd.Series:
        """Each chunk's document, however the title's case and spaces were typed."""
        titles = self.chunks[TITLE]
        return titles.map({t: " ".join(metrics.folded(t).split()) for t in titles.unique()})

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        """Lengths, with a Chinese character counted as two, since it says about as much."""
        texts = pc.utf8_trim_whitespace(self._texts)
        # Such a character takes three bytes, which is far quicker to count than to match.
        letters, size = (np.asarray(count(texts)) for count in (pc.utf8_length, pc.binary_length))
        return np.asarray(letters + (size - letters) // 2)

    @cached_property
    def _well_sized(self) -> Flags:
        least, most = self.rules["smallest_chunk"], self.rules["largest_chunk"]
        return np.asarray((least <= self._sizes) & (self._sizes <= most))

    @cached_property
    def _first(self) -> Flags:
        """Which chunks repeat no earlier one, case and spacing aside."""
        plain = (hash("".join(text.casefold().split())) for text in self.chunks[CONTENT])
        return ~pd.Index(np.fromiter(plain, np.int64)).duplicated()

    def _each(self, field: str, test: Callable[[str], bool]) -> Flags:
        codes, values = pd.factorize(self.chunks[field])
        return np.array(list(map(test, values)), dtype=bool)[codes]

    def _of_documents(self, field: str, test: Callable[[str], bool]) -> Part:
        """A chunk that is silent on its publisher, say, has that of its document's other chunks."""
        own, titles = self._each(field, test), self._titles
        vouched = titles.isin(set(titles[own]) - {""}).to_numpy()
        return _passing(own | (vouched & ~self._each(field, _is_stated)))


def _passing(good: Flags, **facts: Any) -> Part:
    bad = (np.flatnonzero(~good) + 1).tolist()
    return Part(float(good.mean()), {"n": len(bad), "total": len(good), "ids": bad, **facts})


def _towards(amount: int, full: float) -> Part:
    return Part(min(1.0, amount / full), {"amount": amount, "full": full})


def _is_stated(text: str) -> bool:
    return text.strip().lower() not in _PLACEHOLDERS


def _is_among(names: Iterable[str]) -> Callable[[str], bool]:
    """A test for any of the names as whole words: `Manning` is not in `Manningham`."""

    def spaced(text: str) -> str:
        apart = words.HAN.sub(r" \g<0> ", metrics.folded(text))
        return re.sub(r"[\W_]+", " ", f" {apart} ")

    known = [spaced(name) for name in names if name.strip()]
    return lambda text: any(map(spaced(text).__contains__, known))
