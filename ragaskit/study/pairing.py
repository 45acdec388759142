"""Which rows, in which runs, are the same question."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import references
from ragaskit.catalogue import ID, QUESTION, REFERENCE
from ragaskit.stats import TOLERANCE, Flags, Floats, Indices
from ragaskit.study import fingerprint
from ragaskit.study.fingerprint import BLANK, Digests
from ragaskit.study.run import Run

if TYPE_CHECKING:
    from ragaskit.study.study import Study

_NON_BREAKING = "[\xa0\u2007\u202f]"


def question_keys(runs: Sequence[Run]) -> list[NDArray[np.intp]]:
    """Number the questions 0, 1, 2… across all runs: by their text, else by their id."""
    worded = [run for run in runs if QUESTION in run.digests]
    texts = {run: _wording(run, QUESTION) for run in worded}
    homonyms = _homonyms(texts)
    keys = {run: _by_text(run, texts[run], homonyms) for run in worded}
    unworded = [run for run in runs if run not in keys]
    if unworded:
        keys |= _through_ids(unworded, keys)
    codes, _ = pd.factorize(np.concatenate([keys[run] for run in runs]))
    return np.split(codes, np.cumsum([len(run) for run in runs])[:-1])


def question_ids(keys: Mapping[Run, NDArray[np.intp]]) -> NDArray[np.object_]:
    """Give each key an id of its own: the one that it has in the first run that asks it.

    Test sets tend to number their questions from 1, so an id that is taken becomes `config:id`.
    """
    ids: list[str] = []
    taken: set[str] = set()
    for run, own_keys in keys.items():
        # Keys are numbered in order of appearance, so a first appearance is a new highest.
        highest = np.maximum.accumulate(np.append(len(ids) - 1, own_keys))
        for own in run.rows[ID].iloc[np.flatnonzero(np.diff(highest))].tolist():
            id_ = own
            if id_ in taken:
                id_ = f"{run.config}:{own}"
            while id_ in taken:
                id_ = f"{id_}:{len(ids) + 1}"
            ids.append(id_)
            taken.add(id_)
    return np.array(ids, dtype=object)


def has_only_row_numbers(run: Run) -> bool:
    return QUESTION not in run.digests and ID not in run.origin.columns


def _wording(run: Run, column: str) -> Digests:
    """A column's fingerprints, were its non-breaking spaces ordinary ones, as they look."""
    texts = run.rows[column].astype("str")
    odd = ~np.asarray(pc.string_is_ascii(pa.array(texts)).fill_null(True))
    if odd.any():
        odd[odd] = texts[odd].str.contains(_NON_BREAKING).to_numpy()
    if not odd.any():
        return run.digests[column]
    digests = run.digests[column].copy()
    digests[odd] = fingerprint.digest(texts[odd].str.replace(_NON_BREAKING, " ", regex=True))
    return digests


def _homonyms(texts: dict[Run, Digests]) -> Digests:
    """Wordings, such as "What does it cost?", that one run asks with different references."""
    found = [np.empty(0, np.uint64)]
    if all(REFERENCE in run.digests for run in texts):
        for run, text in texts.items():
            if pd.Index(text).is_unique:
                continue
            pairs = pd.DataFrame({QUESTION: text, REFERENCE: run.digests[REFERENCE]})
            asked = pairs.drop_duplicates()[QUESTION]
            found.append(asked[asked.duplicated()].to_numpy())
    return np.concatenate(found)


def _by_text(run: Run, text: Digests, homonyms: Digests) -> Digests:
    keys = text
    if len(homonyms):
        told_apart = fingerprint.combine([text, _wording(run, REFERENCE)])
        keys = np.where(np.isin(text, homonyms), told_apart, text)
    blank = text == fingerprint.BLANK
    return np.where(blank, _by_id(run), keys) if blank.any() else keys


def _by_id(run: Run) -> Digests:
    return fingerprint.digest(run.rows[ID]) if ID in run.origin.columns else run.places


def _through_ids(runs: list[Run], worded: dict[Run, Digests]) -> dict[Run, Digests]:
    """Keys for runs with no question text, borrowed from a run that has both id and text."""
    keys = {run: _by_id(run) for run in runs}
    for lender, lent in worded.items():
        known, first = np.unique(_by_id(lender), return_index=True)
        for run, ids in keys.items():
            at = pd.Index(known).get_indexer(pd.Index(ids))
            keys[run] = np.where(at >= 0, lent[first[at]], ids)
    return keys


_GROUP = "group"
# Three words or five Chinese characters: many unrelated questions have the answer "Yes".
_MORE_THAN_BARE = re.compile(r"\S\s+\S+\s+\S|(?:[一-鿿].*?){5}", re.DOTALL)
_FEW_FLIPS = 5  # replays that differ on fewer scores than this may well be equal by chance


def _blank(run: Run) -> pd.Series:
    return pd.Series(None, run.rows.index, "str")


class QuestionSet:
    """One configuration's distinct questions, and where each run's rows fall among them."""

    def __init__(self, config: str, study: "Study") -> None:
        self.config = config
        self.runs = [run for run in study.runs if run.config == config]
        places, self.keys = pd.factorize(np.concatenate([study.keys[run] for run in self.runs]))
        self.ids = study._ids[self.keys]
        ends = np.cumsum([len(run) for run in self.runs])
        self.places = dict(zip(self.runs, np.split(places, ends[:-1]), strict=True))
        # Places are numbered in order of appearance, so a first appearance is a new highest.
        self._first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
        self._digests: dict[str, Digests] = {}
        self._scales = study.metrics

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.scores.columns))

    @cached_property
    def testset(self) -> bytes:
        """Equal between question_sets that hold the same questions."""
        return np.sort(self.keys).tobytes()

    def column(self, name: str) -> pd.Series:
        """Each question's cell, from the first row that asked it."""
        runs = self.runs if self._first_rows[-1] >= len(self.runs[0]) else self.runs[:1]
        cells = [run.rows[name] if name in run.rows else _blank(run) for run in runs]
        stacked: pd.Series = pd.concat(cells)
        return stacked.iloc[self._first_rows].reset_index(drop=True)

    def ids_of(self, which: Flags | Indices) -> list[str]:
        return list(self.ids[which])

    def find(self, keys: np.ndarray) -> Indices:
        """The place of each of these questions, or -1 where it was not asked."""
        return self._place_of.take(keys, mode="clip")

    @cached_property
    def _place_of(self) -> Indices:
        places = np.full(self.keys.max() + 2, -1)  # the last stands for every higher key
        places[self.keys] = np.arange(len(self))
        return places

    @cached_property
    def saved(self) -> frozenset[str]:
        """The inputs that every run has."""
        return frozenset.intersection(*(frozenset(run.digests) for run in self.runs))

    @property
    def has_group_column(self) -> bool:
        return any(_GROUP in run.rows for run in self.runs)

    @cached_property
    def groups(self) -> Indices | None:
        """A number per question, equal for those that are related; None if none are.

        Related questions have one value in a `group` column, or else one reference.
        """
        if self.has_group_column:
            labels = self.column(_GROUP).astype("str").replace("", None)
        else:
            labels = self._common_references()
        codes, names = pd.factorize(labels)
        alone = codes < 0
        codes[alone] = len(names) + np.arange(alone.sum())
        return codes if 1 < codes.max() + 1 < len(self) else None

    def _common_references(self) -> pd.Series:
        """The references that several questions share, where they say enough to relate them."""
        labels = pd.Series(None, range(len(self)), dtype=object)
        digests = self.digests(REFERENCE)
        if digests is None:
            return labels
        digest = pd.Series(digests.max(1))
        repeated = digest.duplicated(keep=False) & (digest != BLANK)
        if repeated.any():
            texts = self.column(REFERENCE)[repeated].fillna("")
            texts = texts[~references.says_no_answer(texts)]
            telling = texts.index[[bool(_MORE_THAN_BARE.search(text)) for text in texts]]
            labels[telling] = digest[telling].astype(object)
        return labels

    @cached_property
    def copies(self) -> list[Run]:
        """The replays whose judged scores are all an earlier replay's, and so add nothing."""
        if len(self.runs) < 2:
            return []
        judged = [name for name in self.metrics if self._scales[name].judged]
        scores = {run: self._judged_scores(run, judged) for run in self.runs}
        originals: list[Run] = []
        copies = []
        for run in self.runs:
            equal = (old for old in originals if not _count_unequal(scores[old], scores[run]))
            if judged and any(not judged_apart(old, run) for old in equal):
                copies.append(run)
            else:
                originals.append(run)
        flips = (_count_unequal(scores[originals[0]], scores[run]) for run in originals[1:])
        return [] if any(0 < count < _FEW_FLIPS for count in flips) else copies

    def _judged_scores(self, run: Run, metrics: list[str]) -> Floats:
        scores = np.full((len(metrics), len(self)), np.nan)
        for at, name in enumerate(metrics):
            if name in run.scores:
                scores[at] = self.average(run, run.scores[name].to_numpy(dtype=float))
        return scores

    def average(self, run: Run, values: Floats) -> Floats:
        """Each question's mean of the values of the run's rows, leaving out NaN."""
        counts = self.count(run, ~np.isnan(values))
        return self.count(run, np.nan_to_num(values)) / np.where(counts > 0, counts, np.nan)

    def count(self, run: Run, weights: np.ndarray | None = None) -> Floats:
        """The sum of `weights`, or the number of rows, that the run has for each question."""
        return np.bincount(self.places[run], weights, len(self)).astype(float)

    def digests(self, name: str) -> Digests | None:
        """An input's fingerprint by question and replay: 0 if not asked, None if not saved."""
        if name not in self.saved:
            return None
        if name not in self._digests:
            self._digests[name] = np.column_stack([self._digest(run, name) for run in self.runs])
        return self._digests[name]

    def _digest(self, run: Run, name: str) -> Digests:
        places, digests = self.places[run], run.digests[name]
        if self.count(run).max() > 1:
            # A repeated question's fingerprint covers each of its versions once, in any order.
            first = ~pd.MultiIndex.from_arrays([places, digests]).duplicated()
            places, digests = places[first], digests[first]
        column = np.zeros(len(self), np.uint64)
        np.add.at(column, places, digests)
        return column


def judged_apart(a: Run, b: Run) -> bool:
    """Whether two runs are on record as different replays, each with replies of its own."""
    return len({a.provenance.replay, b.provenance.replay} - {None}) == 2


def _count_unequal(a: Floats, b: Floats) -> int:
    return int((~np.isclose(a, b, rtol=0, atol=TOLERANCE, equal_nan=True)).sum())


def common_places(a: QuestionSet, b: QuestionSet) -> tuple[Indices, Indices]:
    """Where the questions that both asked stand in each, in the order of the first."""
    if np.array_equal(a.keys, b.keys):
        return np.arange(len(a)), np.arange(len(b))
    in_b = pd.Index(b.keys).get_indexer(pd.Index(a.keys))
    return np.flatnonzero(in_b >= 0), in_b[in_b >= 0]
