"""The mean over questions: scores lined up with a row per question and a column per replay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError
from ragaskit.stats import TOLERANCE, Flags, Floats, Indices, lattice
from ragaskit.stats.intervals import mean_interval
from ragaskit.stats.replays import Moments
from ragaskit.study import Run, Study, fingerprint
from ragaskit.study.fingerprint import BLANK, Digests
from ragaskit.study.pairing import QuestionSet, judged_apart
from ragaskit.study.run import EXCLUDED, SETTLED, JudgeUsed, Stopping

_MOST_STATEMENTS = {"ratio": 200, "unknown": 10, "continuous": 1}
_NEARLY_ALL = 0.85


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


@dataclass(eq=False)
class Panel:
    """One configuration's scores on one metric, rescaled to run from 0 to 1.

    Repeated questions are averaged. Rows that were never to be scored (an empty reference, the
    user's exclusion, or a comparison that was settled) are out of scope; scores outside the
    metric's range count as missing.
    """

    questions: QuestionSet
    metric: Metric

    def __post_init__(self) -> None:
        self.config = self.questions.config
        self.runs = [run for run in self.questions.runs if self.metric.name in run.scores]
        self.judge = self._only_judge()
        self._raw = {run: run.scores[self.metric.name].to_numpy(dtype=float) for run in self.runs}
        self.scores, in_scope = np.empty((2, len(self.questions), len(self.runs)))
        for at, run in enumerate(self.runs):
            self.scores[:, at] = self.questions.average(run, self.usable(run))
            in_scope[:, at] = self.questions.count(run, ~self.out_of_scope(run))
        self.in_scope: Flags = in_scope > 0
        self.ever_in_scope: Flags = in_scope.sum(1) > 0
        self.gaps: Flags = self.in_scope & np.isnan(self.scores)
        fresh = self._fresh()
        self.draws: Floats = np.where(fresh, self.scores, np.nan)  # the scores, without copies
        self.gap_counts: Indices = (self.gaps & fresh).sum(1)
        self.moments = Moments.of(self.draws)
        self.means = self.moments.means
        self.scored: Flags = self.moments.n > 0
        self._steady: dict[str, Digests] = {}

    def _only_judge(self) -> JudgeUsed | None:
        judges = {run.judge_of(self.metric.name) for run in self.runs} - {None}
        if len(judges) > 1:
            raise InputError(
                f"the runs of {self.config} had different judges or prompts, so they are not "
                f"replays; give each its own name. They had: {sorted(map(str, judges))}"
            )
        return judges.pop() if judges else None

    def _fresh(self) -> Flags:
        """Which scores are judgings of their own, and not another replay's over again."""
        fresh = np.ones(self.scores.shape, dtype=bool)
        if self.deterministic:
            return fresh
        for at, run in enumerate(self.runs):
            fresh[:, at] = run not in self.questions.copies
            for earlier, old in enumerate(self.runs[:at]):
                reused = self._reused(old) | self._reused(run)
                if reused.any() and not judged_apart(old, run):
                    fresh[reused & (self.scores[:, earlier] == self.scores[:, at]), at] = False
        return fresh

    def judged_unlike(self, other: "Panel") -> bool:
        """Whether the two are known to have had different judges."""
        return None not in (self.judge, other.judge) and self.judge != other.judge

    @cached_property
    def stopping(self) -> Stopping | None:
        return self.runs[0].stopping.get(self.metric.name)

    @cached_property
    def repeatable(self) -> bool:
        """Whether a rerun gives the very same scores, so far as can be told."""
        return self.deterministic and not self.moments.variances.any()

    @cached_property
    def unjudged(self) -> bool:
        """Whether the scores are repeatable, and no embedding model has a say in them either."""
        return self.repeatable and not self.metric.cosine

    @cached_property
    def deterministic(self) -> bool:
        """Whether the same inputs always get the same score."""
        settings = (run.judge.get("sampling") for run in self.runs)
        return not self.metric.judged or all(s == {"deterministic": True} for s in settings)

    def raw(self, run: Run) -> Floats:
        """The run's scores row by row, as they were read."""
        return self._raw[run]

    def usable(self, run: Run) -> Floats:
        """The run's scores row by row, from 0 to 1, with NaN for those that do not count."""
        unit = (self.raw(run) - self.metric.low) / self.metric.span
        return np.where(self.out_of_scope(run) | self.out_of_range(run), np.nan, unit)

    def rows_scored(self, run: Run) -> int:
        return int(np.count_nonzero(~np.isnan(self.raw(run))))

    def has_cause(self, run: Run, *codes: str) -> Flags:
        """Which rows are recorded to have no score for one of these causes."""
        if self.metric.name not in run.causes:
            return np.zeros(len(run), dtype=bool)
        causes = run.causes[self.metric.name].astype("str")
        return causes.str.startswith(codes).to_numpy(dtype=bool, na_value=False)

    def excluded(self, run: Run) -> Flags:
        """Which rows were left unscored on purpose."""
        return self.has_cause(run, EXCLUDED, SETTLED)

    @property
    def settled(self) -> Flags:
        """Which questions were not judged because the answer was already clear."""
        counts = [self.questions.count(run, self.has_cause(run, SETTLED)) for run in self.runs]
        return np.asarray(np.any(counts, axis=0))

    def out_of_scope(self, run: Run) -> Flags:
        return self.excluded(run) | (run.empty_reference & (REFERENCE in self.metric.reads))

    def needs_no_judge(self, run: Run) -> Flags:
        """Which rows give the metric an empty answer or no context, which leaves no choice."""
        empty = np.zeros(len(run), dtype=bool)
        for name in {ANSWER, CONTEXTS}.intersection(self.metric.reads, run.digests):
            empty |= run.digests[name] == BLANK
        return empty

    def out_of_range(self, run: Run) -> Flags:
        lowest = -1 if self.metric.cosine else self.metric.low
        return (self.raw(run) < lowest - TOLERANCE) | (self.raw(run) > self.metric.high + TOLERANCE)

    def to_scale(self, unit: float) -> float:
        """Put a figure that runs from 0 to 1 back on the metric's own scale."""
        return self.metric.low + float(unit) * self.metric.span

    @cached_property
    def level(self) -> Level:
        asked, total = len(self.questions), self.means[self.scored].sum()
        excluded = int((~self.ever_in_scope).sum())
        low, high = mean_interval(self.means, self.questions.groups)
        return Level(
            self.config,
            self.metric.name,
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
    def asked(self) -> Flags:
        return np.column_stack([self.questions.count(run) > 0 for run in self.runs])

    @property
    def replay_means(self) -> Floats:
        """The audited mean of each replay that has a score, on the metric's own scale."""
        means = Moments.of(self.scores.T).means
        return self.metric.low + means[~np.isnan(means)] * self.metric.span

    @cached_property
    def count(self) -> int:
        return int(self.scored.sum())

    @property
    def one_question(self) -> float:
        """How far one whole question moves the mean."""
        return self.metric.span / self.count if self.count else np.nan

    @cached_property
    def mean(self) -> float:
        return float(self.means[self.scored].mean()) if self.count else np.nan

    @cached_property
    def printed_means(self) -> list[float]:
        """Each run's mean as RAGAS prints it: over every row that has a number."""
        return [float(run.scores[self.metric.name].mean()) for run in self.runs]

    @cached_property
    def merit(self) -> Floats:
        """The scores turned so that higher is better."""
        return 1 - self.scores if self.metric.lower_is_better else self.scores

    @cached_property
    def full(self) -> Flags:
        return self.merit >= 1 - TOLERANCE

    @cached_property
    def times_full(self) -> Indices:
        return np.asarray(self.full.sum(1))

    @cached_property
    def zero(self) -> Flags:
        return self.merit <= TOLERANCE

    @cached_property
    def all_or_nothing(self) -> bool:
        """Whether scores are, or are nearly all, 0 or 1."""
        share = (self.full | self.zero).sum() / max(self.moments.n.sum(), 1)
        return bool(share >= (_NEARLY_ALL if self.metric.lattice == "ratio" else 1))

    @cached_property
    def grades(self) -> int | None:
        """The finest division of one question's score; None when scores are continuous."""
        unit = np.concatenate([self.usable(run) for run in self.runs])
        return lattice.finest_denominator(unit, _MOST_STATEMENTS[self.metric.lattice])

    def digests(self, name: str) -> Digests | None:
        table = self.questions.digests(name)
        return (
            None if table is None else table[:, [run in self.runs for run in self.questions.runs]]
        )

    def steady(self, name: str) -> Digests:
        """Each question's fingerprint of an input where it was saved and never varies, else 0."""
        if name not in self._steady:
            table = self.digests(name)
            if table is None:
                table = np.zeros((len(self.questions), 1), np.uint64)
            self._steady[name] = agreed(table, table != 0)
        return self._steady[name]

    @cached_property
    def inputs(self) -> Digests | None:
        """The fingerprint of exactly what the metric reads; None unless all of it was saved."""
        tables = [self.digests(name) for name in self.metric.reads if name != QUESTION]
        known = [table for table in tables if table is not None]
        if not tables or len(known) < len(tables):
            return None
        return fingerprint.combine([*known, self.questions.keys.astype(np.uint64)[:, None]])

    @cached_property
    def shared(self) -> Flags:
        """Which questions' scores rest on a reply that another configuration also used."""
        return np.asarray(np.any([self._reused(run) for run in self.runs], axis=0))

    def _reused(self, run: Run) -> Flags:
        if self.metric.name not in run.shared:
            return np.zeros(len(self.questions), dtype=bool)
        return self.questions.count(run, run.shared[self.metric.name].to_numpy(dtype=bool)) > 0


def agreed(table: Digests, asked: Flags) -> Digests:
    """Each question's fingerprint where every replay that asked it agrees, else 0."""
    highest = np.where(asked, table, 0).max(1)
    alike = ((table == highest[:, None]) | ~asked).all(1)
    return np.where(alike, highest, 0).astype(np.uint64)


def panels_of(study: Study) -> list[Panel]:
    """Metric by metric, and within a metric in the order of the configurations."""
    question_sets = [QuestionSet(config, study) for config in study.configs]
    return [
        Panel(questions, metric)
        for metric in study.metrics.values()
        for questions in question_sets
        if metric.name in questions.metrics
    ]


def by_metric(panels: list[Panel]) -> dict[str, list[Panel]]:
    groups: dict[str, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.metric.name, []).append(panel)
    return groups


def by_config(panels: list[Panel]) -> dict[QuestionSet, list[Panel]]:
    groups: dict[QuestionSet, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.questions, []).append(panel)
    return groups
