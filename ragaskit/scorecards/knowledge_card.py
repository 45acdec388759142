"""`knowledge_base`: chunks graded on authority, content quality and structure."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from stdnum import isbn

from ragaskit.errors import InputError
from ragaskit.files import paths_in
from ragaskit.readers.load import Source
from ragaskit.retrieval import bm25
from ragaskit.retrieval.chunks import (
    AUTHOR,
    CONTENT,
    EDITION,
    ISBN,
    PAGE,
    PUBLISHER,
    SECTION,
    TITLE,
    read_corpus,
)
from ragaskit.retrieval.collect import read_cases
from ragaskit.retrieval.ruler_metrics import absent_from, expected_keywords, fold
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
    quality: bool = True,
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
        Whether to grade authority, which internal documents lack.
    quality : bool, default True
        Whether to grade content quality.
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
    corpus = read_corpus(chunks)
    # A document is the same however its title's case and spaces were typed.
    corpus[TITLE] = corpus[TITLE].map({t: _spaced(t).strip() for t in set(corpus[TITLE])})
    parts = _authority(corpus, own) | _form(corpus, _read_topics(topics), own)
    wanted = {"authority": authority, "content_quality": quality, "structure": True}
    dimensions = [
        _dimension(name, own["points"][name], weight, parts)
        for name, weight in own["weights"].items()
        if wanted[name]
    ]
    scores = pd.DataFrame([{each.name: each.mean.score for each in dimensions}])
    grading.sources += paths_in(chunks, topics)
    grading.measures = {"chunks": len(corpus), "documents": len(set(corpus[TITLE]) - {""})}
    grading.sentences.append(phrase("scorecards.counted", **grading.measures))
    empty = [number for number, text in enumerate(corpus[CONTENT], 1) if not text.strip()]
    if empty:
        grading.warnings.append(phrase("scorecards.empty", n=len(empty), ids=empty))
    return grading.finish(Mean(float(weighted(scores, own["weights"]).iloc[0])), dimensions)


@dataclass(frozen=True)
class _Share:
    """How much of a part was earned, from 0 to 1, and the facts for its sentence."""

    share: float
    facts: dict[str, Any]
    code: str | None = None  # its wording's key, where that is not the part's name


def _authority(chunks: pd.DataFrame, rules: Rules) -> dict[str, _Share]:
    """A chunk that is silent on its publisher, say, has that of its document's other chunks."""
    tests: dict[str, Callable[[str], bool]] = {
        PUBLISHER: partial(_has_a_name, [_spaced(name) for name in rules["publishers"]]),
        AUTHOR: partial(_has_a_name, [_spaced(name) for name in rules["authors"]]),
        ISBN: lambda text: isbn.is_valid(_ISBN_LABEL.sub("", text)),
        EDITION: _is_stated,
    }
    shares = {}
    for field, test in tests.items():
        own = _each(chunks[field], test)
        vouched = chunks[TITLE].isin(set(chunks[TITLE][own]) - {""}).to_numpy()
        shares[field] = _passing(own | (vouched & ~_each(chunks[field], _is_stated)))
    return shares


def _form(chunks: pd.DataFrame, topics: list[str] | None, rules: Rules) -> dict[str, _Share]:
    """The parts of content quality and of structure."""
    texts = pc.utf8_trim_whitespace(pa.array(chunks[CONTENT].tolist(), pa.large_string()))
    # A Chinese character says about as much as two letters, and takes three bytes.
    letters, size = np.asarray(pc.utf8_length(texts)), np.asarray(pc.binary_length(texts))
    sizes = letters + (size - letters) // 2
    well_sized = (rules["smallest_chunk"] <= sizes) & (sizes <= rules["largest_chunk"])
    plain = [hash("".join(text.casefold().split())) for text in chunks[CONTENT]]
    is_new = ~pd.Index(plain).duplicated()
    page, section = _each(chunks[PAGE], _is_stated), _each(chunks[SECTION], _is_stated)
    lacking = {"pages": int((~page).sum()), "sections": int((~section).sum()), "total": len(page)}
    ends = np.asarray(pc.match_substring_regex(texts, _ENDS_WHOLE))
    starts = np.asarray(pc.match_substring_regex(texts, _STARTS_MIDWAY))
    if topics:
        coverage = _of_topics(topics, chunks[CONTENT].tolist())
    else:
        # Only well-sized chunks count, or words cut in half would pass for new ones.
        coverage = _of_vocabulary(chunks[CONTENT][well_sized & is_new], rules["full_vocabulary"])
    return {
        "volume": _towards(int(sizes[is_new].sum()), rules["full_volume"]),
        "chunk_size": _passing(well_sized, median=int(np.median(sizes)), **rules),
        "coverage": coverage,
        "metadata": _Share(float(page.mean() + section.mean()) / 2, lacking),
        "continuity": _passing(ends & ~starts),
        "diversity": _passing(is_new),
    }


def _of_topics(topics: list[str], texts: list[str]) -> _Share:
    nowhere = absent_from(texts, topics)
    missing = [topic for topic in topics if topic in nowhere]
    facts = {"n": len(missing), "total": len(topics), "topics": missing}
    return _Share(1 - len(missing) / len(topics), facts, "topics")


def _of_vocabulary(texts: Iterable[str], full: int) -> _Share:
    vocabulary: set[str] = set()
    for text in texts:
        vocabulary.update(term for term in bm25.stems(text) if term.isalpha())
        if len(vocabulary) >= full:
            break
    return _towards(len(vocabulary), full)


def _each(column: pd.Series, test: Callable[[str], bool]) -> Flags:
    return column.map({text: test(text) for text in column.unique()}).to_numpy(dtype=bool)


def _passing(good: Flags, **facts: Any) -> _Share:
    bad = (np.flatnonzero(~good) + 1).tolist()
    return _Share(float(good.mean()), {"n": len(bad), "total": len(good), "ids": bad, **facts})


def _towards(amount: int, full: float) -> _Share:
    return _Share(min(1.0, amount / full), {"amount": amount, "full": full})


def _is_stated(text: str) -> bool:
    return not means_missing(text) and text.strip().lower() not in ("unknown", "未知")


def _has_a_name(names: list[str], text: str) -> bool:
    """Whether any of the names is there as whole words: `Manning` is not in `Manningham`."""
    spaced = _spaced(text)
    return any(name in spaced for name in names if name.strip())


def _spaced(text: str) -> str:
    apart = bm25.CHINESE.sub(r" \g<0> ", fold(text))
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


def _dimension(
    name: str, points: Mapping[str, float], weight: float, parts: Mapping[str, _Share]
) -> Measured:
    total = sum(points.values())
    earned, issues, breakdown = {}, [], []
    for part, most in points.items():
        if not most:
            continue
        found = parts[part]
        earned[part] = most * found.share
        label = phrase(f"scorecards.part.{part}")
        breakdown.append(phrase("scorecards.points", name=label, earned=earned[part], most=most))
        if found.share < 1:
            problem = phrase(f"scorecards.issue.{found.code or part}", **found.facts)
            fix = phrase(f"scorecards.fix.{found.code or part}", **found.facts)
            issues.append(Issue(problem, fix, 100 * (most - earned[part]) / total))
    score = Mean(100 * sum(earned.values()) / total)
    return Measured(name, score, weight, phrase("scorecards.list", items=breakdown), issues, earned)
