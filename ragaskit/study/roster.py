"""One configuration's distinct questions: which are related, and which replays are copies."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit import references
from ragaskit.catalogue import REFERENCE
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.study import Run, Study
from ragaskit.study.fingerprint import BLANK, Digests

Places = NDArray[np.intp]

_GROUP = "group"
# Three words or five Chinese characters: many unrelated questions have the answer "Yes".
_MORE_THAN_BARE = re.compile(r"\S\s+\S+\s+\S|(?:[一-鿿].*?){5}", re.DOTALL)
_FEW_FLIPS = 5  # replays that differ on fewer scores than this may well be equal by chance


def _blank(run: Run) -> pd.Series:
    return pd.Series(None, run.rows.index, "str")


class Roster:
    """One configuration's distinct questions, and where each run's rows fall among them."""

    def __init__(self, config: str, study: Study) -> None:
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
        """Equal between rosters that hold the same questions."""
        return np.sort(self.keys).tobytes()

    def column(self, name: str) -> pd.Series:
        """Each question's cell, from the first row that asked it."""
        runs = self.runs if self._first_rows[-1] >= len(self.runs[0]) else self.runs[:1]
        cells = [run.rows[name] if name in run.rows else _blank(run) for run in runs]
        stacked: pd.Series = pd.concat(cells)
        return stacked.iloc[self._first_rows].reset_index(drop=True)

    def named(self, which: Flags | Places) -> list[str]:
        return list(self.ids[which])

    def find(self, keys: np.ndarray) -> Places:
        """The place of each of these questions, or -1 where it was not asked."""
        return self._place_of.take(keys, mode="clip")

    @cached_property
    def _place_of(self) -> Places:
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
    def groups(self) -> Places | None:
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
