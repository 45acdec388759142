"""`knowledge_base`: chunks graded on authority, content quality and structure."""

import re
from collections.abc import Callable, Iterable, Mapping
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
from ragaskit.files import paths_in
from ragaskit.retrieval import words
from ragaskit.retrieval.chunks import (
    AUTHOR,
    CONTENT,
    EDITION,
    ISBN,
    PAGE,
    PUBLISHER,
    SECTION,
    TITLE,
    Source,
    read_corpus,
)
from ragaskit.retrieval.collect import read_cases
from ragaskit.retrieval.ruler_metrics import absent, expected_keywords, folded
from ragaskit.scorecards.card import Scorecard
from ragaskit.scorecards.grading import TARGET, Grading, Issue, Mean, Measured, weighted
from ragaskit.scorecards.rules import GivenRules, Rules
from ragaskit.stats import Flags
from ragaskit.text import means_missing
from ragaskit.wording import phrase

# A full stop, perhaps inside quotes; or a last line that is a list item, a table row or a fence.
_ENDS_WHOLE = r"""([.!?。！？…]["'”’)\]）」』》*_]*|(^|\n) *([-*•|]|\d+[.)、]|```)[^\n]*)\s*$"""
_STARTS_MIDWAY = r"^\s*([a-z]+[\s,.;]|[,.;:，。；：、])"
_ISBN_LABEL = re.compile(r"^\s*isbn(-1[03])?[:：\s]*", re.I)


def knowledge_base(
    chunks: Source,
    *,
    topics: Source | None = None,
    authority: bool = True,
    target: str = TARGET,
    pass_mark: str | float = "general",
    rules: GivenRules = None,
    lang: str = "en",
) -> Scorecard:
    """Grade chunks on authority, content quality and structure. A heuristic: it reads no meaning.

    Parameters
    ----------
    chunks : path, DataFrame or list
        A table, a folder of Markdown or text files, or a list of strings, dicts or LangChain
        documents.
    topics : list of str, path or DataFrame, optional
        What the chunks should cover: words, or a test set with expected keywords.
    authority : bool, default True
        Switch it off for internal documents, which have no publisher or ISBN.
    target : str, default "default"
        What is graded, which groups its cards.
    pass_mark : str or float, default "general"
        `general` (50), `professional` (70), `medical` or `legal` (80), `enterprise` (85), or a
        number from 0 to 100.
    rules : dict or path, optional
        Your own weights, thresholds and lists, or a TOML file of them.
    lang : {"en", "zh"}, default "en"
        The language that the card shows itself in.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset.", "Hold Reset."], authority=False)
    >>> card.dimension("structure").issues[-1]
    '1 of 2 chunks repeats an earlier one (chunk 2).'
    """
    grading = Grading("knowledge_base", target, pass_mark, rules, lang)
    own = grading.rules["knowledge_base"]
    parts = _Parts(read_corpus(chunks), _read_topics(topics), own)
    dimensions = [
        _dimension(name, own["points"][name], weight, parts)
        for name, weight in own["weights"].items()
        if authority or name != "authority"
    ]
    scores = pd.DataFrame([{each.name: each.mean.score for each in dimensions}])
    grading.sources += paths_in(chunks, topics)
    grading.measures = parts.counts
    grading.sentences.append(phrase("scorecards.counted", **parts.counts))
    return grading.finish(Mean(float(weighted(scores, own["weights"]).iloc[0])), dimensions)


@dataclass(frozen=True)
class _Share:
    """How much of a part was earned, from 0 to 1, and the facts for its sentence."""

    share: float
    facts: dict[str, Any]
    code: str | None = None  # its wording's key, where that is not the part's name


@dataclass(frozen=True)
class _Parts:
    """A method for each part that the rules give points to."""

    chunks: pd.DataFrame
    topics: list[str] | None
    rules: Rules

    @property
    def counts(self) -> dict[str, int]:
        return {"chunks": len(self.chunks), "documents": len(set(self._titles) - {""})}

    def publisher(self) -> _Share:
        return self._of_documents(PUBLISHER, _test_for(self.rules["publishers"]))

    def author(self) -> _Share:
        return self._of_documents(AUTHOR, _test_for(self.rules["authors"]))

    def isbn(self) -> _Share:
        return self._of_documents(ISBN, lambda text: isbn.is_valid(_ISBN_LABEL.sub("", text)))

    def edition(self) -> _Share:
        return self._of_documents(EDITION, _is_stated)

    def volume(self) -> _Share:
        return _towards(int(self._sizes[self._first].sum()), self.rules["full_volume"])

    def chunk_size(self) -> _Share:
        limits = {name: self.rules[name] for name in ("smallest_chunk", "largest_chunk")}
        return _passing(self._well_sized, median=int(np.median(self._sizes)), **limits)

    def coverage(self) -> _Share:
        if self.topics:
            nowhere = absent(self.topics, self.chunks[CONTENT].tolist())
            missing = [topic for topic in self.topics if topic in nowhere]
            facts = {"n": len(missing), "total": len(self.topics), "topics": missing}
            return _Share(1 - len(missing) / len(self.topics), facts, "topics")
        # Only well-sized chunks count, or words cut in half would pass for new ones.
        vocabulary: set[str] = set()
        for text in self.chunks[CONTENT][self._well_sized & self._first]:
            vocabulary.update(term for term in words.terms(text) if term.isalpha())
            if len(vocabulary) >= self.rules["full_vocabulary"]:
                break
        return _towards(len(vocabulary), self.rules["full_vocabulary"])

    def metadata(self) -> _Share:
        page, section = self._each(PAGE, _is_stated), self._each(SECTION, _is_stated)
        facts = {"pages": int((~page).sum()), "sections": int((~section).sum()), "total": len(page)}
        return _Share(float(page.mean() + section.mean()) / 2, facts)

    def continuity(self) -> _Share:
        ends = np.asarray(pc.match_substring_regex(self._texts, _ENDS_WHOLE))
        starts = np.asarray(pc.match_substring_regex(self._texts, _STARTS_MIDWAY))
        return _passing(ends & ~starts)

    def diversity(self) -> _Share:
        return _passing(self._first)

    @cached_property
    def _texts(self) -> pa.Array:
        return pa.array(self.chunks[CONTENT].tolist(), pa.large_string())

    @cached_property
    def _titles(self) -> pd.Series:
        """Each chunk's document, however the title's case and spaces were typed."""
        titles = self.chunks[TITLE]
        return titles.map({t: " ".join(folded(t).split()) for t in titles.unique()})

    @cached_property
    def _sizes(self) -> NDArray[np.int64]:
        """Lengths, with a Chinese character counted as two, since it says about as much."""
        texts = pc.utf8_trim_whitespace(self._texts)
        # Such a character takes three bytes, which is far quicker to count than to match.
        letters, size = np.asarray(pc.utf8_length(texts)), np.asarray(pc.binary_length(texts))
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

    def _of_documents(self, field: str, test: Callable[[str], bool]) -> _Share:
        """A chunk that is silent on its publisher, say, has that of its document's other chunks."""
        own, titles = self._each(field, test), self._titles
        vouched = titles.isin(set(titles[own]) - {""}).to_numpy()
        return _passing(own | (vouched & ~self._each(field, _is_stated)))


def _passing(good: Flags, **facts: Any) -> _Share:
    bad = (np.flatnonzero(~good) + 1).tolist()
    return _Share(float(good.mean()), {"n": len(bad), "total": len(good), "ids": bad, **facts})


def _towards(amount: int, full: float) -> _Share:
    return _Share(min(1.0, amount / full), {"amount": amount, "full": full})


def _is_stated(text: str) -> bool:
    return not means_missing(text) and text.strip().lower() not in ("unknown", "未知")


def _test_for(names: Iterable[str]) -> Callable[[str], bool]:
    """A test for any of the names as whole words: `Manning` is not in `Manningham`."""
    known = [_spaced(name) for name in names if name.strip()]

    def has_a_name(text: str) -> bool:
        spaced = _spaced(text)
        return any(name in spaced for name in known)

    return has_a_name


def _spaced(text: str) -> str:
    apart = words.HAN.sub(r" \g<0> ", folded(text))
    return re.sub(r"[\W_]+", " ", f" {apart} ")


def _read_topics(topics: Source | None) -> list[str] | None:
    if topics is None:
        return None
    if isinstance(topics, list | tuple | set) and all(isinstance(each, str) for each in topics):
        listed = [topic.strip() for topic in topics if topic.strip()]
    else:
        listed = [word for case in expected_keywords(read_cases(topics).rows) for word in case]
    if not listed:
        raise InputError("topics must be a list of words, or a test set with expected_keywords")
    return list(dict.fromkeys(listed))


def _dimension(name: str, points: Mapping[str, float], weight: float, parts: _Parts) -> Measured:
    total = sum(points.values())
    earned, issues, breakdown = {}, [], []
    for part, most in points.items():
        if not most:
            continue
        found: _Share = getattr(parts, part)()
        earned[part] = most * found.share
        label = phrase(f"scorecards.part.{part}")
        breakdown.append(phrase("scorecards.points", name=label, earned=earned[part], most=most))
        if found.share < 1:
            problem = phrase(f"scorecards.issue.{found.code or part}", **found.facts)
            fix = phrase(f"scorecards.fix.{found.code or part}", **found.facts)
            issues.append(Issue(problem, fix, 100 * (most - earned[part]) / total))
    score = Mean(100 * sum(earned.values()) / total)
    return Measured(name, score, weight, phrase("scorecards.list", items=breakdown), issues, earned)
