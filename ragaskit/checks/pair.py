"""Configurations' scores on one metric, joined by question."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import methodcaller

import numpy as np
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE, STAGES
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.stats.replays import Moments
from ragaskit.study.pairing import common_places
from ragaskit.study.panel import Panel

Sides = tuple[Panel, Panel]

BLAMES = ("testset", "retrieval_and_answer", "retrieval", "answer", "judge", "unknown")


def by_test_set(panels: list[Panel]) -> list[list[Panel]]:
    """Groups in which every panel has a question in common with the first."""
    groups = []
    while panels:
        groups.append(
            [p for p in panels if len(common_places(panels[0].questions, p.questions)[0])]
        )
        panels = [panel for panel in panels if panel not in groups[-1]]
    return groups


def pairs_of(family: Sequence[Sides]) -> Iterator["Pairs"]:
    """The pairs in their order, with neighbours that share their first side taken together."""
    for a, neighbours in groupby(family, key=lambda sides: sides[0]):
        yield Pairs(a, [b for _, b in neighbours])


class Pairs:
    """One configuration against several others.

    Each array has a row for each of the others, and a column for each question of the first.
    """

    def __init__(self, a: Panel, others: Sequence[Panel]) -> None:
        self.a, self.others, self.metric = a, others, a.metric
        places = np.array([b.questions.find(a.questions.keys) for b in others])
        starts = np.cumsum([0, *(len(b.questions) for b in others[:-1])])[:, None]
        self.asked: Flags = places >= 0
        self._at = np.where(self.asked, starts + places, -1)
        self.in_scope: Flags = a.ever_in_scope & self.theirs(lambda b: b.ever_in_scope)
        self.before = self._scoped(a.moments)
        self.after = self._scoped([self.theirs(lambda b, i=i: b.moments[i]) for i in range(3)])
        self.means = self.before.means, self.after.means
        self.differences: Floats = self.means[1] - self.means[0]  # NaN where unpaired

    def theirs(self, values_of: Callable[..., np.ndarray]) -> np.ndarray:
        """Line up an array of each of the others. It is 0 where they did not ask a question."""
        joined = np.concatenate([values_of(b) for b in self.others])
        return np.append(joined, joined.dtype.type(0)).take(self._at)

    def _scoped(self, moments: Sequence[np.ndarray]) -> Moments:
        return Moments(*(values * self.in_scope for values in moments))

    def ids_of(self, which: Flags) -> list[str]:
        """The ids of the questions that one row flags."""
        return self.a.questions.ids_of(which)

    @cached_property
    def paired(self) -> Flags:
        return ~np.isnan(self.differences)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """How many scores the first side lacks, and how many the others do."""
        theirs = self.theirs(lambda b: b.gap_counts)
        return self.a.gap_counts * self.in_scope, theirs * self.in_scope

    @cached_property
    def groups(self) -> np.ndarray | None:
        """Which questions are related, as the first side that knows has it."""
        for panel in (self.a, *self.others):
            if panel.questions.groups is not None:
                places = panel.questions.find(self.a.questions.keys)
                alone = -1 - np.arange(len(places))
                return np.where(places >= 0, panel.questions.groups[places], alone)
        return None

    @cached_property
    def changed(self) -> Flags:
        return np.abs(self.differences) > TOLERANCE

    @cached_property
    def lost(self) -> Flags:
        worse = self.differences if self.metric.lower_is_better else -self.differences
        return worse > TOLERANCE

    @property
    def same_verdicts(self) -> Flags:
        """For each pair, whether the same questions have a full score in every replay of both."""
        full = self.a.times_full + self.theirs(lambda b: b.times_full)
        runs = np.array([[len(self.a.runs) + len(b.runs)] for b in self.others])
        return np.asarray(((full == 0) | (full == runs) | ~self.in_scope).all(1))

    def _differs(self, names: Iterable[str]) -> Flags:
        """Where any of these inputs was saved on both sides, and is not the same in every run."""
        differs = np.zeros(self.asked.shape, dtype=bool)
        for name in self.a.questions.saved.intersection(names):
            differs |= self._differing[name]
        return differs

    @cached_property
    def _differing(self) -> dict[str, Flags]:
        found = {}
        for name in self.a.questions.saved.intersection(self._reads):
            ours, theirs = self.a.steady(name), self.theirs(methodcaller("steady", name))
            found[name] = self._saved([name]) & ((ours != theirs) | (ours == 0))
        return found

    @property
    def _reads(self) -> list[str]:
        """The inputs besides the question. A metric that does not say may read any of three."""
        reads = self.metric.reads or (REFERENCE, CONTEXTS, ANSWER)
        return [name for name in reads if name != QUESTION]

    def _saved(self, names: Sequence[str]) -> Flags:
        """For each pair, whether both sides saved all of these inputs."""
        wanted = self.a.questions.saved.issuperset(names)
        return np.array([[wanted and b.questions.saved.issuperset(names)] for b in self.others])

    @cached_property
    def same_inputs(self) -> Flags:
        """Where the metric was given the same on both sides, so that the true difference is 0."""
        produced = [name for name in self._reads if name not in STAGES["testset"]]
        same = self.in_scope & self._saved(produced) & ~self._differs(self._reads)
        return same & bool(produced)

    @cached_property
    def blame(self) -> NDArray[np.intp]:
        """For each question, the place in BLAMES of what differs among the metric's inputs."""
        reads = [name for name in self.metric.reads if name != QUESTION]
        testset, retrieval, answer = (
            self._differs([name for name in names if name in reads]) for names in STAGES.values()
        )
        judge = self.same_inputs & self.metric.judged
        causes = [testset, retrieval & answer, retrieval, answer, judge]
        return np.select(causes, range(len(causes)), BLAMES.index("unknown"))

    @cached_property
    def shared(self) -> Flags:
        """Where both sides' scores are one reply, so that their agreement shows nothing."""
        if not self.a.shared.any():
            return np.zeros_like(self.in_scope)
        both = self.a.shared & self.theirs(lambda b: b.shared) & self.in_scope
        return np.asarray(both & (self.blame >= BLAMES.index("judge")) & ~self.changed)
