"""The mean over questions: scores lined up with a row per question and a column per replay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeVar

import numpy as np

from ragaskit.catalogue import QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError
from ragaskit.stats import TOLERANCE, Flags, Floats, Indices, lattice
from ragaskit.stats.intervals import mean_interval
from ragaskit.stats.replays import Moments
from ragaskit.study import Run, Study, fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.study.pairing import QuestionSet, Rows, agreed, judged_apart
from ragaskit.study.run import EXCLUDED, SETTLED, JudgeUsed

_MOST_STATEMENTS = {"ratio": 200, "unknown": 10, "continuous": 1}
_NEARLY_ALL = 0.85

Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Level:
    """One configuration's mean on one metric, with its count and its 95% interval."""

    config: str
    metric: str
    questions: int  # distinct, and asked
    scored: int
    excluded: int
    missing: int
    mean: float
    low: float
    high: float
    floor: float  # the mean over every question asked, had each unscored one got the lowest score
    ceiling: float


class RowScores:
    """What one metric has for each of some rows.

    Rows that were never to be scored (an empty reference, the user's exclusion, or a comparison
    that was settled) are out of scope. Scores outside the metric's range count as missing.
    """

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self.raw = rows.scores(metric.name)
        self.causes = np.full(len(rows), "", dtype=object)  # as recorded, for missing scores
        self.reused, self.settled, self.excluded = np.zeros((3, len(rows)), dtype=bool)
        for run in rows.runs:
            if metric.name in run.shared:
                self.reused[rows.of(run)] = run.shared[metric.name]
            if metric.name in run.causes:
                causes = run.causes[metric.name].astype("str").fillna("")
                self.causes[rows.of(run)] = causes
                self.settled[rows.of(run)] = causes.str.startswith(SETTLED)
                self.excluded[rows.of(run)] = causes.str.startswith((EXCLUDED, SETTLED))
        self.out_of_scope = self.excluded | (rows.empty_reference & (REFERENCE in metric.reads))
        lowest = -1 if metric.cosine else metric.low
        self.out_of_range = (self.raw < lowest - TOLERANCE) | (self.raw > metric.high + TOLERANCE)
        # From 0 to 1, with NaN for the scores that do not count.
        self.usable = (self.raw - metric.low) / metric.span
        self.usable[self.out_of_scope | self.out_of_range] = np.nan


class Panel:
    """One configuration's scores on one metric, rescaled to run from 0 to 1.

    This is where every mean comes from. `by_row` has the scores as they were read. The tables
    have a row per question and a column per replay, and average a question that a run repeats.
    `means` then averages the replays, and `level` the questions.
    """

    def __init__(self, questions: QuestionSet, metric: Metric) -> None:
        self.questions, self.metric, self.config = questions, metric, questions.config
        self.where = (self.config, metric.name)  # how findings and tables refer to it
        self.runs = [run for run in questions.runs if metric.name in run.scores]
        rows = questions.rows
        if self.runs != rows.runs:
            rows = Rows({run: questions.places[run] for run in self.runs}, rows.size)
        self.rows, self.by_row = rows, RowScores(rows, metric)
        self.judge = self._only_judge()
        self.stopping = self.runs[0].stopping.get(metric.name)
        # Whether the same inputs always get the same score.
        self.deterministic = not metric.judged or all(
            run.judge.get("sampling") == {"deterministic": True} for run in self.runs
        )

        # Tables, by question and replay.
        self.scores = rows.mean(self.by_row.usable)
        self.asked: Flags = rows.counts > 0
        self.in_scope: Flags = rows.sum(~self.by_row.out_of_scope) > 0
        self.gaps: Flags = self.in_scope & np.isnan(self.scores)
        self.merit = 1 - self.scores if metric.lower_is_better else self.scores  # higher is better
        self.full: Flags = self.merit >= 1 - TOLERANCE
        self.zero: Flags = self.merit <= TOLERANCE
        copied = self._copied()
        self.draws = self.scores.copy(order="K")  # the scores without the copies
        self.draws[copied] = np.nan

        # By question.
        self.moments = Moments.of(self.draws)
        self.means = self.moments.means
        self.scored: Flags = self.moments.n > 0
        self.ever_in_scope: Flags = self.in_scope.sum(1) > 0
        self.gap_counts: Indices = (self.gaps & ~copied).sum(1)
        self.times_full: Indices = self.full.sum(1)
        self.settled = self._any(self.by_row.settled)  # not judged, as the answer was clear
        self.shared = self._any(self.by_row.reused)  # rests on a reply that another run also used

        self.count = int(self.scored.sum())
        self.mean = float(self.means[self.scored].mean()) if self.count else np.nan
        # How far one whole question moves the mean.
        self.one_question = metric.span / self.count if self.count else np.nan
        # Whether a rerun gives the very same scores, so far as can be told.
        self.repeatable = self.deterministic and not self.moments.variances.any()
        # Whether the scores are, or are nearly all, 0 or 1.
        extreme = np.count_nonzero(self.full | self.zero) / max(self.moments.n.sum(), 1)
        self.all_or_nothing = bool(extreme >= (_NEARLY_ALL if metric.lattice == "ratio" else 1))

    def _only_judge(self) -> JudgeUsed | None:
        judges = {run.judge_of(self.metric.name) for run in self.runs} - {None}
        if len(judges) > 1:
            raise InputError(
                f"the runs of {self.config} had different judges or prompts, so they are not "
                f"replays; give each its own name. They had: {sorted(map(str, judges))}"
            )
        return judges.pop() if judges else None

    def _copied(self) -> Flags:
        """Flag the scores that are an earlier replay's over again, and not judged anew."""
        copied = np.zeros_like(self.asked)
        if self.deterministic:
            return copied
        copied[:, [run in self.questions.copies for run in self.runs]] = True
        if self.by_row.reused.any():
            reused = self.rows.sum(self.by_row.reused) > 0
            for old, new in combinations(range(len(self.runs)), 2):
                if not judged_apart(self.runs[old], self.runs[new]):
                    equal = self.scores[:, old] == self.scores[:, new]
                    copied[:, new] |= equal & (reused[:, old] | reused[:, new])
        return copied

    def _any(self, rows: Flags) -> Flags:
        """Flag the questions that have any of these rows."""
        return np.bincount(self.rows.question[rows], minlength=self.rows.size) > 0

    def ids_of(self, rows: Flags) -> list[str]:
        """Return the question's id for each of these rows."""
        return self.questions.ids_of(self.rows.question[rows])

    def judged_unlike(self, other: "Panel") -> bool:
        """Whether the two are known to have had different judges."""
        return None not in (self.judge, other.judge) and self.judge != other.judge

    def rows_scored(self, run: Run) -> int:
        """Count a run's rows that have a number. RAGAS's mean is over these."""
        return int(np.count_nonzero(~np.isnan(self.by_row.raw[self.rows.of(run)])))

    def to_scale(self, unit: float) -> float:
        """Put a figure that runs from 0 to 1 back on the metric's own scale."""
        return self.metric.low + float(unit) * self.metric.span

    @cached_property
    def level(self) -> Level:
        """The mean, with its count and interval."""
        asked, total = len(self.questions), self.means[self.scored].sum()
        excluded = int((~self.ever_in_scope).sum())
        low, high = mean_interval(self.means, self.questions.groups)
        return Level(
            *self.where,
            questions=asked,
            scored=self.count,
            excluded=excluded,
            missing=asked - self.count - excluded,
            mean=self.to_scale(self.mean),
            low=self.to_scale(low),
            high=self.to_scale(high),
            floor=self.to_scale(total / asked),
            ceiling=self.to_scale((total + asked - self.count) / asked),
        )

    @property
    def replay_means(self) -> Floats:
        """The audited mean of each replay that has a score, on the metric's own scale."""
        means = Moments.of(self.scores.T).means
        return self.metric.low + means[~np.isnan(means)] * self.metric.span

    @cached_property
    def printed_means(self) -> list[float]:
        """Each run's mean as RAGAS prints it: over every row that has a number."""
        return [float(run.scores[self.metric.name].mean()) for run in self.runs]

    @cached_property
    def grades(self) -> int | None:
        """The finest division of one question's score; None when scores are continuous."""
        return lattice.finest_denominator(self.by_row.usable, _MOST_STATEMENTS[self.metric.lattice])

    @cached_property
    def row_inputs(self) -> Digests | None:
        """Each row's fingerprint of exactly what the metric reads; None unless all was saved."""
        reads = [name for name in self.metric.reads if name != QUESTION]
        if not reads or not self.rows.saved.issuperset(reads):
            return None
        keys = self.questions.keys[self.rows.question].astype(np.uint64)
        return fingerprint.combine([keys, *map(self.rows.digests, reads)])

    @cached_property
    def inputs(self) -> Digests | None:
        """The same for each question; 0 where its replays were given different inputs."""
        return None if self.row_inputs is None else agreed(self.rows.digest_table(self.row_inputs))


def panels_of(study: Study) -> list[Panel]:
    """Make every panel: metric by metric, and then in the order of the configurations."""
    question_sets = [QuestionSet(config, study) for config in study.configs]
    return [
        Panel(questions, metric)
        for metric in study.metrics.values()
        for questions in question_sets
        if metric.name in questions.metrics
    ]


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Collect the items that have the same key, in their order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_metric(panels: Iterable[Panel]) -> dict[str, list[Panel]]:
    return group_by(panels, lambda panel: panel.metric.name)


def by_config(panels: Iterable[Panel]) -> dict[QuestionSet, list[Panel]]:
    return group_by(panels, lambda panel: panel.questions)


def by_test_set(panels: list[Panel]) -> list[list[Panel]]:
    """Make groups in which every panel has a question in common with the first."""
    groups: list[list[Panel]] = []
    for panel in panels:
        for group in groups:
            if (group[0].questions.places_of(panel.questions) >= 0).any():
                group.append(panel)
                break
        else:
            groups.append([panel])
    return groups
