"""`knowledge_base`: chunks graded on authority, content quality and structure."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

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
from ragaskit.scorecards.grading import (
    TARGET,
    CardBuilder,
    DimensionDraft,
    GivenRules,
    Issue,
    MeanScore,
    Rules,
    weighted_mean,
)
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
    builder = CardBuilder("knowledge_base", target, pass_mark, rules, lang)
    builder.sources += paths_in(chunks, topics)
    corpus = read_corpus(chunks)
    # A document is the same however its title's case and spaces were typed.
    corpus[TITLE] = corpus[TITLE].map({t: _spaced_words(t).strip() for t in set(corpus[TITLE])})
    parts = _authority_parts(corpus, builder.rules) | _text_parts(corpus, topics, builder.rules)
    wanted = {"authority": authority, "content_quality": quality, "structure": True}
    weights = builder.rules["weights"]
    for name, points in builder.rules["points"].items():
        if wanted[name]:
            builder.dimensions[name] = _dimension(points, weights[name], parts)
    builder.measures = {"chunks": len(corpus), "documents": len(set(corpus[TITLE]) - {""})}
    builder.sentences.append(phrase("scorecards.counted", **builder.measures))
    builder.warn_of("empty", [n for n, text in enumerate(corpus[CONTENT], 1) if not text.strip()])
    scores = pd.DataFrame([{name: draft.mean.score for name, draft in builder.dimensions.items()}])
    return builder.build(MeanScore(float(weighted_mean(scores, weights).iloc[0])))


class _Part(NamedTuple):
    """One part of a dimension, as it was measured."""

    share: float  # of its points, from 0 to 1
    facts: dict[str, Any]  # for its sentences
    wording: str | None = None  # their key, where that is not the part's name


def _dimension(
    points: Mapping[str, float], weight: float, parts: Mapping[str, _Part]
) -> DimensionDraft:
    total = sum(points.values())
    earned, issues, breakdown = {}, [], []
    for name, most in points.items():
        if not most:
            continue
        share, facts, wording = parts[name]
        earned[name] = most * share
        label = phrase(f"scorecards.part.{name}")
        breakdown.append(phrase("scorecards.points", name=label, earned=earned[name], most=most))
        if share < 1:
            problem = phrase(f"scorecards.issue.{wording or name}", **facts)
            fix = phrase(f"scorecards.fix.{wording or name}", **facts)
            issues.append(Issue(problem, fix, 100 * (most - earned[name]) / total))
    score = MeanScore(100 * sum(earned.values()) / total)
    return DimensionDraft(score, weight, phrase("scorecards.list", items=breakdown), issues, earned)


def _authority_parts(chunks: pd.DataFrame, rules: Rules) -> dict[str, _Part]:
    """Measure authority. A chunk that states no publisher, say, takes its document's."""
    tests: dict[str, Callable[[str], bool]] = {
        PUBLISHER: partial(_has_a_name, [_spaced_words(name) for name in rules["publishers"]]),
        AUTHOR: partial(_has_a_name, [_spaced_words(name) for name in rules["authors"]]),
        ISBN: lambda text: isbn.is_valid(_ISBN_LABEL.sub("", text)),
        EDITION: _is_stated,
    }
    parts = {}
    for field, test in tests.items():
        passes = _test_cells(chunks[field], test)
        document_passes = chunks[TITLE].isin(set(chunks[TITLE][passes]) - {""}).to_numpy()
        is_blank = ~_test_cells(chunks[field], _is_stated)
        parts[field] = _share_passing(passes | (is_blank & document_passes))
    return parts


def _text_parts(chunks: pd.DataFrame, topics: Source | None, rules: Rules) -> dict[str, _Part]:
    """Measure content quality and structure."""
    texts = pc.utf8_trim_whitespace(pa.array(chunks[CONTENT].tolist(), pa.large_string()))
    # A Chinese character says about as much as two letters, and takes three bytes.
    letters, size = np.asarray(pc.utf8_length(texts)), np.asarray(pc.binary_length(texts))
    sizes = letters + (size - letters) // 2
    well_sized = (rules["smallest_chunk"] <= sizes) & (sizes <= rules["largest_chunk"])
    hashes = [hash("".join(text.casefold().split())) for text in chunks[CONTENT]]
    is_new = ~pd.Index(hashes).duplicated()
    page, section = (_test_cells(chunks[field], _is_stated) for field in (PAGE, SECTION))
    lacking = {"pages": int((~page).sum()), "sections": int((~section).sum()), "total": len(page)}
    ends_whole = np.asarray(pc.match_substring_regex(texts, _ENDS_WHOLE))
    starts_midway = np.asarray(pc.match_substring_regex(texts, _STARTS_MIDWAY))
    if topics is None:
        # Only well-sized chunks count, or words cut in half would pass for new ones.
        coverage = _vocabulary(chunks[CONTENT][well_sized & is_new], rules["full_vocabulary"])
    else:
        coverage = _topic_coverage(chunks[CONTENT], topics)
    return {
        "volume": _share_of(int(sizes[is_new].sum()), rules["full_volume"]),
        "chunk_size": _share_passing(well_sized, median=int(np.median(sizes)), **rules),
        "coverage": coverage,
        "metadata": _Part(float(page.mean() + section.mean()) / 2, lacking),
        "continuity": _share_passing(ends_whole & ~starts_midway),
        "diversity": _share_passing(is_new),
    }


def _topic_coverage(texts: pd.Series, source: Source) -> _Part:
    if isinstance(source, list | tuple | set) and all(isinstance(each, str) for each in source):
        listed = [topic.strip() for topic in source if topic.strip()]
    else:
        listed = [word for case in expected_keywords(read_cases(source).rows) for word in case]
    if not listed:
        raise InputError("topics must be a list of words, or a test set with expected_keywords")
    topics, absent = dict.fromkeys(listed), absent_from(texts.tolist(), listed)
    facts = {"n": len(absent), "total": len(topics), "topics": [t for t in topics if t in absent]}
    return _Part(1 - len(absent) / len(topics), facts, "topics")


def _vocabulary(texts: pd.Series, full: int) -> _Part:
    vocabulary: set[str] = set()
    for text in texts:
        vocabulary.update(stem for stem in bm25.stems(text) if stem.isalpha())
        if len(vocabulary) >= full:
            break
    return _share_of(len(vocabulary), full)


def _share_passing(passes: Flags, **facts: Any) -> _Part:
    ids = (np.flatnonzero(~passes) + 1).tolist()
    return _Part(float(passes.mean()), {"n": len(ids), "total": len(passes), "ids": ids, **facts})


def _share_of(amount: int, full: float) -> _Part:
    return _Part(min(1.0, amount / full), {"amount": amount, "full": full})


def _test_cells(column: pd.Series, test: Callable[[str], bool]) -> Flags:
    """Apply a test to a column, once for each distinct text."""
    return column.map({text: test(text) for text in column.unique()}).to_numpy(dtype=bool)


def _is_stated(text: str) -> bool:
    return not means_missing(text) and text.strip().lower() not in ("unknown", "未知")


def _has_a_name(names: list[str], text: str) -> bool:
    """Whether any of the names is there as whole words: `Manning` is not in `Manningham`."""
    spaced = _spaced_words(text)
    return any(name in spaced for name in names if name.strip())


def _spaced_words(text: str) -> str:
    """Fold a text, and put one space on each side of every word and Chinese character."""
    apart = bm25.CHINESE.sub(r" \g<0> ", fold(text))
    return re.sub(r"[\W_]+", " ", f" {apart} ")
