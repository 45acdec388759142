"""Configurations' scores on one metric, joined by question."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE, STAGES
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.stats.replays import Moments
from ragaskit.study.panel import Panel

Sides = tuple[Panel, Panel]

# What a changed score can be put down to. The first that applies is named.
BLAMES = ("testset", "retrieval_and_answer", "retrieval", "answer", "judge", "unknown")


def by_test_set(panels: list[Panel]) -> list[list[Panel]]:
    """Groups in which every panel has a question in common with the first."""
    groups: list[list[Panel]] = []
    for panel in panels:
        for group in groups:
            if (group[0].questions.find(panel.questions.keys) >= 0).any():
                group.append(panel)
                break
        else:
            groups.append([panel])
    return groups


def pairs_of(family: Sequence[Sides]) -> Iterator["Pairs"]:
    """The pairs in their order, with neighbours that share their first side taken together."""
    for a, neighbours in groupby(family, key=itemgetter(0)):
        yield Pairs(a, [b for _, b in neighbours])


class Pairs:
    """One configuration against several others at once, since a sweep has thousands of pairs.

    Each array has a row for each of the others, and a column for each question of the first.
    """

    def __init__(self, a: Panel, others: Sequence[Panel]) -> None:
        self.a, self.others, self.metric = a, others, a.metric
        places = np.array([b.questions.find(a.questions.keys) for b in others])
        starts = np.cumsum([0, *(b.rows.size for b in others[:-1])])[:, None]
        self._at = np.where(places >= 0, starts + places, -1)
        self.in_scope: Flags = a.ever_in_scope & self.lined_up([b.ever_in_scope for b in others])
        theirs = map(self.lined_up, zip(*(b.moments for b in others), strict=True))
        self.before = a.moments.only(self.in_scope)
        self.after = Moments(*theirs).only(self.in_scope)
        self.means = self.before.means, self.after.means
        self.differences: Floats = self.means[1] - self.means[0]  # NaN where unpaired
        self.paired: Flags = ~np.isnan(self.differences)
        self.changed: Flags = np.abs(self.differences) > TOLERANCE
        self.lost: Flags = self.changed & ((self.differences > 0) == a.metric.lower_is_better)

    def lined_up(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """An array of each of the others, by the first's questions; 0 where they did not ask."""
        return np.concatenate([*arrays, np.zeros(1, arrays[0].dtype)]).take(self._at)

    def ids_of(self, which: Flags) -> list[str]:
        """The ids of the questions that one row flags."""
        return self.a.questions.ids_of(which)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """How many scores the first side lacks, and how many the others do."""
        theirs = self.lined_up([b.gap_counts for b in self.others])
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

    @property
    def same_verdicts(self) -> Flags:
        """For each pair, whether the same questions have a full score in every replay of both."""
        full = self.a.times_full + self.lined_up([b.times_full for b in self.others])
        runs = len(self.a.runs) + np.array([len(b.runs) for b in self.others])[:, None]
        return np.asarray(((full == 0) | (full == runs) | ~self.in_scope).all(1))

    @cached_property
    def _inputs(self) -> dict[str, Flags]:
        """By stage, where the metric's inputs differ; and under "same", where none can."""
        # A metric that does not say what it reads may read any of these.
        reads = set(self.metric.reads or (REFERENCE, CONTEXTS, ANSWER)) - {QUESTION}
        found = {"same": self.in_scope & bool(reads.difference(STAGES["testset"]))}
        for stage, names in STAGES.items():
            found[stage] = np.zeros_like(self.in_scope)
            for name in reads.intersection(names):
                saved = np.zeros((len(self.others), 1), dtype=bool)
                if name in self.a.rows.saved:
                    saved[:, 0] = [name in b.rows.saved for b in self.others]
                    ours = self.a.rows.common_digest(name)
                    theirs = self.lined_up([b.rows.common_digest(name) for b in self.others])
                    found[stage] |= saved & ((ours != theirs) | (ours == 0))
                found["same"] &= (saved | (stage == "testset")) & ~found[stage]
        return found

    @property
    def same_inputs(self) -> Flags:
        """Where the metric was given the same on both sides, so that the true difference is 0."""
        return self._inputs["same"]

    @cached_property
    def blame(self) -> np.ndarray:
        """For each question, the place in BLAMES of what differs among the metric's inputs."""
        testset, retrieval, answer = (self._inputs[s] & bool(self.metric.reads) for s in STAGES)
        judge = self.same_inputs & self.metric.judged
        causes = [testset, retrieval & answer, retrieval, answer, judge]
        return np.select(causes, np.arange(len(causes), dtype=np.int8), np.int8(len(causes)))

    @cached_property
    def shared(self) -> Flags:
        """Where both sides' scores are one reply, so that their agreement shows nothing."""
        if not self.a.shared.any():
            return np.zeros_like(self.in_scope)
        both = self.a.shared & self.lined_up([b.shared for b in self.others]) & self.in_scope
        return np.asarray(both & (self.blame >= BLAMES.index("judge")) & ~self.changed)
