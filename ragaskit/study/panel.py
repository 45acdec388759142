"""The mean over questions: scores lined up with a row per question and a column per replay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit.catalogue import ID, QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError, require_choice
from ragaskit.stats import TOLERANCE, Flags, Floats, lattice
from ragaskit.stats.intervals import mean_interval
from ragaskit.stats.replays import Moments
from ragaskit.study import Run, Study, fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.study.run import EXCLUDED, JudgeUsed

Places = NDArray[np.intp]

_MOST_STATEMENTS = {"ratio": 200, "unknown": 10, "continuous": 1}
_NEARLY_ALL = 0.85


def _blank(run: Run) -> pd.Series:
    return pd.Series(None, run.rows.index, "str")


class Roster:
    """One configuration's distinct questions, and where each run's rows fall among them."""

    def __init__(self, config: str, study: Study) -> None:
        self.config = config
        self.runs = [run for run in study.runs if run.config == config]
        places, self.keys = pd.factorize(np.concatenate([study.keys[run] for run in self.runs]))
        ends = np.cumsum([len(run) for run in self.runs])
        self.places = dict(zip(self.runs, np.split(places, ends[:-1]), strict=True))
        # Places are numbered in order of appearance, so a first appearance is a new highest.
        self._first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
        self._digests: dict[str, Digests] = {}

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def ids(self) -> NDArray[np.object_]:
        return self.column(ID).to_numpy(dtype=object)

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

    def count(self, run: Run, weights: np.ndarray | None = None) -> Floats:
        """The sum of `weights`, or the number of rows, that the run has for each question."""
        return np.bincount(self.places[run], weights, len(self)).astype(float)

    def digests(self, name: str) -> Digests | None:
        """An input's fingerprint by question and replay: 0 if not asked, None if not saved."""
        if not all(name in run.digests for run in self.runs):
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

    Repeated questions are averaged. Rows that could never be scored (an empty reference, or the
    user's exclusion) are out of scope; scores outside the metric's range count as missing.
    """

    roster: Roster
    metric: Metric

    def __post_init__(self) -> None:
        self.config = self.roster.config
        self.runs = [run for run in self.roster.runs if self.metric.name in run.scores]
        self.judge = self._only_judge()
        self._raw = {run: run.scores[self.metric.name].to_numpy(dtype=float) for run in self.runs}
        self.scores, in_scope = np.empty((2, len(self.roster), len(self.runs)))
        for at, run in enumerate(self.runs):
            unit = (self.raw(run) - self.metric.low) / self.metric.span
            fair = ~self.out_of_scope(run)
            usable = fair & ~np.isnan(unit) & ~self.out_of_range(run)
            counts = self.roster.count(run, usable)
            totals = self.roster.count(run, np.where(usable, unit, 0))
            self.scores[:, at] = totals / np.where(counts > 0, counts, np.nan)
            in_scope[:, at] = self.roster.count(run, fair)
        self.in_scope: Flags = in_scope > 0
        self.ever_in_scope: Flags = in_scope.sum(1) > 0
        self.gaps: Flags = self.in_scope & np.isnan(self.scores)
        self.moments = Moments.of(self.scores)
        self.means = self.moments.means
        self.scored: Flags = self.moments.n > 0
        self._steady: dict[str, Digests | None] = {}

    def _only_judge(self) -> JudgeUsed | None:
        judges = {run.judge_of(self.metric.name) for run in self.runs} - {None}
        if len(judges) > 1:
            raise InputError(
                f"the runs of {self.config} had different judges or prompts, so they are not "
                f"replays; give each its own name. They had: {sorted(map(str, judges))}"
            )
        return judges.pop() if judges else None

    @property
    def deterministic(self) -> bool:
        """Whether the same inputs always get the same score."""
        settings = (run.judge.get("sampling") for run in self.runs)
        return not self.metric.judged or all(s == {"deterministic": True} for s in settings)

    def raw(self, run: Run) -> Floats:
        """The run's scores row by row, as they were read."""
        return self._raw[run]

    def rows_scored(self, run: Run) -> int:
        return int(np.count_nonzero(~np.isnan(self.raw(run))))

    def excluded(self, run: Run) -> Flags:
        if self.metric.name not in run.causes:
            return np.zeros(len(run), dtype=bool)
        causes = run.causes[self.metric.name].astype("str")
        return causes.str.startswith(EXCLUDED).to_numpy(dtype=bool, na_value=False)

    def out_of_scope(self, run: Run) -> Flags:
        return self.excluded(run) | (run.empty_reference & (REFERENCE in self.metric.reads))

    def out_of_range(self, run: Run) -> Flags:
        lowest = -1 if self.metric.cosine else self.metric.low
        return (self.raw(run) < lowest - TOLERANCE) | (self.raw(run) > self.metric.high + TOLERANCE)

    def to_scale(self, unit: float) -> float:
        """Put a figure that runs from 0 to 1 back on the metric's own scale."""
        return self.metric.low + float(unit) * self.metric.span

    @cached_property
    def level(self) -> Level:
        asked, total = len(self.roster), self.means[self.scored].sum()
        excluded = int((~self.ever_in_scope).sum())
        low, high = mean_interval(self.means)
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
        return np.column_stack([self.roster.count(run) > 0 for run in self.runs])

    @property
    def replay_means(self) -> Floats:
        """The audited mean of each replay that has a score, on the metric's own scale."""
        means = Moments.of(self.scores.T).means
        return self.metric.low + means[~np.isnan(means)] * self.metric.span

    @cached_property
    def count(self) -> int:
        return int(self.scored.sum())

    @property
    def question(self) -> float:
        """How far one whole question moves the mean."""
        return self.metric.span / self.count if self.count else np.nan

    @cached_property
    def mean(self) -> float:
        return float(self.means[self.scored].mean()) if self.count else np.nan

    @cached_property
    def printed_means(self) -> list[float]:
        """Each run's mean as RAGAS prints it: over every row that has a number."""
        return [float(run.scores[self.metric.name].mean()) for run in self.runs]

    def filled(self, score: float) -> Moments:
        """The moments had every missing score been this one."""
        n, total, squares = self.moments
        gaps = self.gaps.sum(1)
        return Moments(n + gaps, total + score * gaps, squares + score**2 * gaps)

    @cached_property
    def merit(self) -> Floats:
        """The scores turned so that higher is better."""
        return 1 - self.scores if self.metric.lower_is_better else self.scores

    @cached_property
    def full(self) -> Flags:
        return self.merit >= 1 - TOLERANCE

    @cached_property
    def times_full(self) -> Places:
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
        fair = [self.raw(r)[~self.out_of_scope(r) & ~self.out_of_range(r)] for r in self.runs]
        unit = (np.concatenate(fair) - self.metric.low) / self.metric.span
        return lattice.finest_denominator(unit, _MOST_STATEMENTS[self.metric.lattice])

    def digests(self, name: str) -> Digests | None:
        table = self.roster.digests(name)
        return None if table is None else table[:, [run in self.runs for run in self.roster.runs]]

    def steady(self, name: str) -> Digests | None:
        """Each question's fingerprint of an input where all replays agree on it, else 0."""
        if name not in self._steady:
            table = self.digests(name)
            self._steady[name] = None if table is None else agreed(table, table != 0)
        return self._steady[name]

    @cached_property
    def inputs(self) -> Digests | None:
        """The fingerprint of exactly what the metric reads; None unless all of it was saved."""
        tables = [self.digests(name) for name in self.metric.reads if name != QUESTION]
        known = [table for table in tables if table is not None]
        if not tables or len(known) < len(tables):
            return None
        return fingerprint.combine([*known, self.roster.keys.astype(np.uint64)[:, None]])

    @cached_property
    def shared(self) -> Flags:
        """Which questions' scores rest on a reply that another configuration also used."""
        flags = np.zeros(len(self.roster), dtype=bool)
        for run in (run for run in self.runs if self.metric.name in run.shared):
            flags |= self.roster.count(run, run.shared[self.metric.name].to_numpy(dtype=bool)) > 0
        return flags


def agreed(table: Digests, asked: Flags) -> Digests:
    """Each question's fingerprint where every replay that asked it agrees, else 0."""
    highest = np.where(asked, table, 0).max(1)
    alike = ((table == highest[:, None]) | ~asked).all(1)
    return np.where(alike, highest, 0).astype(np.uint64)


def panels_of(study: Study) -> list[Panel]:
    """Metric by metric, and within a metric in the order of the configurations."""
    rosters = [Roster(config, study) for config in study.configs]
    return [
        Panel(roster, metric)
        for metric in study.metrics.values()
        for roster in rosters
        if metric.name in roster.metrics
    ]


def levels_of(study: Study) -> dict[tuple[str, str], Level]:
    """Each mean of a study, by configuration and metric."""
    return {(panel.config, panel.metric.name): panel.level for panel in panels_of(study)}


def level_of(study: Study, config: str, metric: str) -> Level:
    """One configuration's mean on one metric, with replays and repeats averaged by question."""
    require_choice("config", config, study.configs)
    roster = Roster(config, study)
    require_choice("metric", metric, roster.metrics)
    return Panel(roster, study.metrics[metric]).level


def by_metric(panels: list[Panel]) -> dict[str, list[Panel]]:
    groups: dict[str, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.metric.name, []).append(panel)
    return groups


def by_roster(panels: list[Panel]) -> dict[Roster, list[Panel]]:
    groups: dict[Roster, list[Panel]] = {}
    for panel in panels:
        groups.setdefault(panel.roster, []).append(panel)
    return groups
