"""Two configurations' scores on one metric, joined by question."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import QUESTION, STAGES
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.study.panel import Panel, Places, Roster

BLAMES = (*STAGES, "judge", "unknown")


def common_places(a: Roster, b: Roster) -> tuple[Places, Places]:
    """Where the questions that both asked stand in each, in the order of the first."""
    if np.array_equal(a.keys, b.keys):
        return np.arange(len(a)), np.arange(len(b))
    in_b = pd.Index(b.keys).get_indexer(pd.Index(a.keys))
    return np.flatnonzero(in_b >= 0), in_b[in_b >= 0]


def by_test_set(panels: list[Panel]) -> list[list[Panel]]:
    """Groups in which every panel has a question in common with the first."""
    groups = []
    while panels:
        groups.append([p for p in panels if len(common_places(panels[0].roster, p.roster)[0])])
        panels = [panel for panel in panels if panel not in groups[-1]]
    return groups


@dataclass(frozen=True)
class Pair:
    """The arrays line up, with an entry for each question that is in scope on both sides."""

    a: Panel
    b: Panel
    in_a: Places
    in_b: Places
    differences: Floats  # b - a, and NaN where either has no score

    @classmethod
    def of(cls, a: Panel, b: Panel) -> "Pair":
        in_a, in_b = common_places(a.roster, b.roster)
        fair = a.ever_in_scope[in_a] & b.ever_in_scope[in_b]
        in_a, in_b = in_a[fair], in_b[fair]
        return cls(a, b, in_a, in_b, b.means[in_b] - a.means[in_a])

    @cached_property
    def paired(self) -> Flags:
        return ~np.isnan(self.differences)

    @property
    def judges_differ(self) -> bool:
        return None not in (self.a.judge, self.b.judge) and self.a.judge != self.b.judge

    @cached_property
    def changed(self) -> Flags:
        return np.abs(self.differences) > TOLERANCE

    @property
    def lost(self) -> Flags:
        worse = self.differences if self.a.metric.lower_is_better else -self.differences
        return worse > TOLERANCE

    @property
    def gained(self) -> Flags:
        return self.changed & ~self.lost

    def named(self, which: Flags) -> list[str]:
        return self.a.roster.named(self.in_a[which])

    @property
    def same_verdicts(self) -> bool:
        """Whether the same questions have a full score in every replay of both."""
        full = self.a.times_full[self.in_a] + self.b.times_full[self.in_b]
        return bool(((full == 0) | (full == len(self.a.runs) + len(self.b.runs))).all())

    def differs(self, name: str) -> Flags | None:
        """Where an input is not the same in every run of both; None if it was not saved."""
        a, b = self.a.steady(name), self.b.steady(name)
        if a is None or b is None:
            return None
        differing: Flags = (a[self.in_a] != b[self.in_b]) | (a[self.in_a] == 0)
        return differing

    @cached_property
    def blame(self) -> NDArray[np.intp]:
        """For each question, the place in BLAMES of the metric's first input that differs."""
        reads = self.a.metric.reads
        differing = {name: self.differs(name) for name in reads if name != QUESTION}
        all_known = differing and all(flags is not None for flags in differing.values())
        last = "judge" if all_known and self.a.metric.judged else "unknown"
        blame = np.full(len(self.differences), BLAMES.index(last))
        for place, columns in reversed(list(enumerate(STAGES.values()))):
            for flags in (differing.get(name) for name in columns):
                if flags is not None:
                    blame[flags] = place
        return blame

    @cached_property
    def shared(self) -> Flags:
        """Where both sides' scores are one reply, so that their agreement shows nothing."""
        both = self.a.shared[self.in_a] & self.b.shared[self.in_b]
        same_inputs = self.blame >= BLAMES.index("judge")
        return both & same_inputs & ~self.changed
