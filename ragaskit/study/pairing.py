"""Which rows are the same question, across runs; and the questions of each configuration.

A question has a *key*, which is the same throughout a study, and a *place* among the questions of
one configuration. A *table* has a row for each place and a column for each run.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit import references
from ragaskit.catalogue import GROUP, ID, QUESTION, REFERENCE, STAGES
from ragaskit.stats import TOLERANCE, Flags, Floats, Indices
from ragaskit.study import fingerprint
from ragaskit.study.fingerprint import BLANK, Digests
from ragaskit.study.run import Run

if TYPE_CHECKING:
    from ragaskit.study.study import Study

_NON_BREAKING = "[\xa0\u2007\u202f]"
# Three words or five Chinese characters: many unrelated questions have the answer "Yes".
_LONG_ANSWER = re.compile(r"\S\s+\S+\s+\S|(?:[一-鿿].*?){5}", re.DOTALL)
_FEW_FLIPS = 5  # replays that differ on fewer scores than this may well be equal by chance


def question_keys(runs: Sequence[Run]) -> list[Indices]:
    """Number the questions 0, 1, 2… across all runs: by their text, else by their id."""
    lengths = [len(run) for run in runs]
    keys = texts = _loose_digests(runs, QUESTION)
    if all(REFERENCE in run.digests for run in runs if QUESTION in run.digests):
        # "What does it cost?" is several questions if one run asks it with several references.
        asked = fingerprint.combine([np.repeat(np.arange(len(runs), dtype="u8"), lengths), texts])
        versions = is_first(fingerprint.combine([asked, _digests(runs, REFERENCE)]))
        repeated = texts[versions][~is_first(asked[versions])]
        if repeated.any():
            with_reference = fingerprint.combine([texts, _loose_digests(runs, REFERENCE)])
            keys = np.where(np.isin(texts, repeated), with_reference, texts)

    unsaved, blank = texts == 0, texts == BLANK
    if unsaved.any() or blank.any():
        ids = np.concatenate([_id_digests(run) for run in runs])
        keys = np.where(unsaved | blank, ids, keys)
        # A run with no question text takes its keys from the first that has both id and text.
        known = np.flatnonzero(~unsaved)[is_first(ids[~unsaved])]
        match = pd.Index(ids[known]).get_indexer(pd.Index(ids))
        found = unsaved & (match >= 0)
        keys[found] = keys[known[match[found]]]
    return np.split(pd.factorize(keys)[0], np.cumsum(lengths)[:-1])


def question_ids(keys: Mapping[Run, Indices]) -> NDArray[np.object_]:
    """Give each key an id of its own: the one that it has in the first run that asks it.

    Test sets tend to number their questions from 1, so an id that is taken becomes `config:id`.
    """
    ids: dict[str, None] = {}  # a set that keeps its order
    for run, own_keys in keys.items():
        is_new = own_keys >= len(ids)  # keys are numbered in order of appearance
        if is_new.any():
            for id_ in run.rows[ID][is_new & is_first(own_keys)].tolist():
                if id_ in ids:
                    id_ = f"{run.config}:{id_}"
                while id_ in ids:
                    id_ = f"{id_}:{len(ids) + 1}"
                ids[id_] = None
    return np.array(list(ids), dtype=object)


def has_only_row_numbers(run: Run) -> bool:
    """Whether a run has neither question text nor ids of its own."""
    return QUESTION not in run.digests and ID not in run.origin.columns


def is_first(values: np.ndarray) -> Flags:
    """Flag the first time that each value occurs."""
    return np.asarray(~pd.Index(values).duplicated())


def agreed(table: Digests) -> Digests:
    """Return each question's fingerprint where all the runs that have one agree on it, else 0."""
    highest = table.max(1)
    return np.asarray(highest * ((table == highest[:, None]) | (table == 0)).all(1))


def _id_digests(run: Run) -> Digests:
    return fingerprint.digest(run.rows[ID]) if ID in run.origin.columns else run.places


def _digests(runs: Sequence[Run], name: str) -> Digests:
    return np.concatenate([run.digests.get(name, np.zeros(len(run), np.uint64)) for run in runs])


def _loose_digests(runs: Sequence[Run], name: str) -> Digests:
    """Return each row's fingerprint of a text, with non-breaking spaces taken for ordinary ones."""
    codes, digests = pd.factorize(_digests(runs, name))
    texts = _cells(runs, name, is_first(codes)).astype("str")
    odd = texts.str.contains(_NON_BREAKING).to_numpy()
    if odd.any():
        digests[odd] = fingerprint.digest(texts[odd].str.replace(_NON_BREAKING, " ", regex=True))
    return np.asarray(digests[codes])


def _cells(runs: Sequence[Run], name: str, which: Flags) -> pd.Series:
    # Run by run, since taking all of a run's rows, or none, copies no text.
    parts, end = [], 0
    for run in runs:
        own, end = which[end : end + len(run)], end + len(run)
        if name not in run.rows:
            parts.append(pd.Series(None, range(own.sum()), "str"))
        elif own.all():
            parts.append(run.rows[name])
        elif own.any() or not parts:
            parts.append(pd.Series(run.rows[name].array[own]))
    return pd.concat(parts, ignore_index=True)


class Rows:
    """The rows of some runs of one configuration, one run after another, and tables of them.

    `places` has the place of each row's question, and `size` is the number of questions.
    """

    def __init__(self, places: Mapping[Run, Indices], size: int) -> None:
        self.runs, self.size = list(places), size
        # For each row: its question's place, and its run's place in `runs`.
        self.question = np.concatenate(list(places.values()))
        self.replay = np.repeat(range(len(places)), [len(run) for run in places])
        self._starts = np.cumsum([0, *map(len, places)]).tolist()
        self._cell = self.replay * size + self.question
        self.counts = self.sum(None)  # how often each run asks each question
        self.has_repeats = bool(self.counts.max() > 1)
        self.empty_reference = np.concatenate([run.empty_reference for run in places])
        # The inputs that every run has.
        self.saved = frozenset.intersection(*(frozenset(run.digests) for run in places))
        self._common: dict[str, Digests] = {}

    def __len__(self) -> int:
        return len(self.question)

    def of(self, run: Run) -> slice:
        """Find one run's rows."""
        at = self.runs.index(run)
        return slice(self._starts[at], self._starts[at + 1])

    def cells(self, name: str, which: Flags) -> pd.Series:
        """Return a column's cells in the rows `which`; missing for a run that lacks the column."""
        return _cells(self.runs, name, which)

    def digests(self, name: str) -> Digests:
        """Return each row's fingerprint of an input; 0 where it was not saved."""
        return _digests(self.runs, name)

    def scores(self, metric: str) -> Floats:
        """Return each row's score as it was read; NaN where there is none."""
        scores = np.full(len(self), np.nan)
        for run in self.runs:
            if metric in run.scores:
                scores[self.of(run)] = run.scores[metric].to_numpy(dtype=float)
        return scores

    def sum(self, values: np.ndarray | None) -> Floats:
        """Make a table of the rows' values, added up where a run repeats a question."""
        sums = np.bincount(self._cell, values, self.size * len(self.runs))
        # Transposed, each run's column is contiguous, and sums across runs are far quicker.
        return sums.reshape(-1, self.size).T.astype(float, copy=False)

    def mean(self, values: Floats) -> Floats:
        """Make a table of the rows' values, averaged where a run repeats a question."""
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):  # 0/0 is NaN, as wanted
            return self.sum(np.where(known, values, 0)) / self.sum(known)

    def digest_table(self, digests: Digests) -> Digests:
        """Make a table of the rows' fingerprints; 0 where a run did not ask the question."""
        cells = self._cell
        if self.has_repeats:
            # A repeated question's fingerprint covers each of its versions once, in any order.
            first = is_first(fingerprint.combine([digests, cells.astype(np.uint64)]))
            cells, digests = cells[first], digests[first]
        table = np.zeros(self.size * len(self.runs), np.uint64)
        np.add.at(table, cells, digests)
        return table.reshape(-1, self.size).T

    def common_digest(self, name: str) -> Digests:
        """Return each question's fingerprint of an input where the runs agree on it, else 0."""
        if name not in self._common:
            self._common[name] = agreed(self.digest_table(self.digests(name)))
        return self._common[name]


class QuestionSet:
    """One configuration's distinct questions, whose places follow their order of appearance."""

    def __init__(self, config: str, study: "Study") -> None:
        self.config, self._metrics = config, study.metrics
        self.runs = [run for run in study.runs if run.config == config]
        self.keys = pd.unique(np.concatenate([study.keys[run] for run in self.runs]))
        self.ids = study._ids[self.keys]
        self._index, self._order = pd.Index(self.keys), self.keys.tobytes()
        # For each run, the place of each row's question.
        self.places = {run: self._index.get_indexer(pd.Index(study.keys[run])) for run in self.runs}
        self.rows = Rows(self.places, len(self))
        self.metrics = list(dict.fromkeys(name for run in self.runs for name in run.scores.columns))
        self.testset = np.sort(self.keys).tobytes()  # equal wherever the questions are the same
        self.has_group_column = any(GROUP in run.rows for run in self.runs)

    def __len__(self) -> int:
        return len(self.keys)

    def places_of(self, other: "QuestionSet") -> Indices:
        """Return the place here of each of another's questions, or -1 where it was not asked."""
        if other._order == self._order:
            return np.arange(len(self))
        return np.asarray(self._index.get_indexer(other._index))

    def ids_of(self, which: Flags | Indices) -> list[str]:
        """Return the ids of the questions at these places."""
        return list(self.ids[which].tolist())

    def column(self, name: str) -> pd.Series:
        """Return each question's cell, from the first row that asked it."""
        return self.rows.cells(name, is_first(self.rows.question))

    def digests(self, name: str) -> Digests | None:
        """Return the table of an input's fingerprints; None unless every run saved it."""
        return self.rows.digest_table(self.rows.digests(name)) if name in self.rows.saved else None

    def edited_since(self, other: "QuestionSet") -> Indices:
        """Find the questions whose reference, keywords or document differ in `other`."""
        theirs, ours = common_places(other, self)
        edited = np.zeros(len(ours), dtype=bool)
        for name in set(STAGES["testset"]) - {QUESTION}:
            before, after = other.digests(name), self.digests(name)
            if before is not None and after is not None:
                edited |= before.max(1)[theirs] != after.max(1)[ours]
        return ours[edited]

    @cached_property
    def groups(self) -> Indices | None:
        """A number per question, equal for those that are related; None if none are.

        Related questions have one value in a `group` column, or else one reference.
        """
        table = self.digests(REFERENCE)
        if self.has_group_column:
            codes, names = pd.factorize(self.column(GROUP).astype("str").replace("", None))
        elif table is not None:
            codes, names = pd.factorize(table.max(1))
            shared = np.bincount(codes)[codes] > 1
            if not shared.any():
                return None
            texts = self.column(REFERENCE)[shared].fillna("")
            is_long = np.array([bool(_LONG_ANSWER.search(text)) for text in texts])
            shared[shared] = is_long & ~references.says_no_answer(texts)
            codes[~shared] = -1
        else:
            return None
        alone = codes < 0
        codes[alone] = len(names) + np.arange(alone.sum())
        codes = pd.factorize(codes)[0]
        return codes if 1 < codes.max() + 1 < len(self) else None

    @cached_property
    def copies(self) -> list[Run]:
        """The replays whose judged scores are all an earlier replay's, and so add nothing."""
        judged = [name for name in self.metrics if self._metrics[name].judged]
        if len(self.runs) < 2 or not judged:
            return []
        table = np.concatenate([self.rows.mean(self.rows.scores(name)) for name in judged])
        table[~np.isfinite(table)] = -9  # so that two gaps are equal
        scores = dict(zip(self.runs, table.T, strict=True))
        originals: list[Run] = []
        for run in self.runs:
            for old in originals:
                flips = np.count_nonzero(np.abs(scores[run] - scores[old]) > TOLERANCE)
                if old is self.runs[0] and 0 < flips < _FEW_FLIPS:
                    return []
                if not flips and not judged_apart(old, run):
                    break
            else:
                originals.append(run)
        return [run for run in self.runs if run not in originals]


def judged_apart(a: Run, b: Run) -> bool:
    """Whether two runs are on record as different replays, each with replies of its own."""
    return len({a.provenance.replay, b.provenance.replay} - {None}) == 2


def common_places(a: QuestionSet, b: QuestionSet) -> tuple[Indices, Indices]:
    """Find the questions that both asked: their places in each, in the order of the first."""
    in_b = b.places_of(a)
    return np.flatnonzero(in_b >= 0), in_b[in_b >= 0]
