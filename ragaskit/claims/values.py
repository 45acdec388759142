"""Which rows give a series of published numbers, and how easily chance could do the same."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from ragaskit.catalogue import CATEGORY, CONFIG, ID, INPUTS, Metric
from ragaskit.claims.claim import JOINED, Claim, Quote, joined_run
from ragaskit.stats import TOLERANCE
from ragaskit.study import Run
from ragaskit.text import plain_name

_USUAL_RANGE = 0.25  # the means of related runs crowd into about this share of a scale
_MOST_CATEGORIES = 100
_MOST_TRIED = 12  # of the configurations that give some number of a series


class Mean(NamedTuple):
    value: float
    scored: int
    file: str | None


@dataclass(eq=False)
class Entry:
    """One published number."""

    claim: Claim
    quote: Quote
    metric: str
    value: float
    unit: float  # the worth of its last digit
    span: float  # of the metric's scale

    def chance(self, mean: Mean) -> float | None:
        """The chance that an unrelated mean prints like this one; None if this one does not."""
        gap = mean.value - self.value
        is_rounded = abs(gap) <= self.unit / 2 + 1e-9
        if not is_rounded and not (0 < gap < self.unit - 1e-9 and self.unit < self.span / 10):
            return None
        step = self.unit / self.span * (1 if is_rounded else 2)
        share = mean.value / self.span
        if abs(share - round(share)) < TOLERANCE:
            return 0.5  # a mean of 0 or 1 is common
        # Means that move in whole questions, or halves or thirds, coincide whatever their digits.
        for steps in range(mean.scored, 6 * mean.scored + 1, mean.scored):
            if abs(share * steps - round(share * steps)) < TOLERANCE:
                step = max(step, 1 / steps)
                break
        return min(step / _USUAL_RANGE, 0.5)


@dataclass(eq=False)
class Rows:
    """One configuration's runs and the file of each, today or at a commit."""

    config: str
    runs: dict[Run, str | None]
    commit: str | None = None
    is_joined: bool = False
    _means: dict[tuple[str, str | None], list[Mean]] = field(default_factory=dict)

    @property
    def file(self) -> str | None:
        return next(iter(self.runs.values()))

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.scores.columns))

    @cached_property
    def categories(self) -> dict[str, tuple[str, str]]:
        """Each category's column and value, by its plain name."""
        found: dict[str, tuple[str, str]] = {}
        for run in self.runs:
            columns = [
                name for name in run.rows.columns if name not in (ID, CONFIG, "metric", *INPUTS)
            ]
            for column in sorted(columns, key=lambda name: name != CATEGORY):
                if run.rows[column].dtype.kind == "f":
                    continue
                values = run.rows[column].dropna().map(str).unique()
                if 1 < len(values) <= _MOST_CATEGORIES and len(values) < len(run):
                    found = {plain_name(value): (column, value) for value in values} | found
        return found

    def part(self, category: str | None) -> tuple[str, str] | None:
        if category:
            return self.categories.get(plain_name(category))
        return JOINED if self.is_joined else None

    def means(self, metric: str, category: str | None = None) -> list[Mean]:
        """The means that an author may have taken: of each run, and of all together."""
        if (metric, category) not in self._means:
            self._means[metric, category] = self._measure(metric, category)
        return self._means[metric, category]

    def _measure(self, metric: str, category: str | None) -> list[Mean]:
        part = self.part(category) if category else None
        means, with_zeros = [], []
        for run, file in self.runs.items():
            if metric not in run.scores or (category and not part):
                continue
            scores = run.scores[metric].to_numpy(dtype=float)
            if part:
                scores = scores[rows_in(run, part)]
            count = int(np.count_nonzero(~np.isnan(scores)))
            if count:
                means.append(Mean(float(np.nansum(scores)) / count, count, file))
            if 0 < count < len(scores):
                with_zeros.append(Mean(float(np.nansum(scores)) / len(scores), len(scores), file))
        if len(means) > 1:
            pooled = sum(mean.value for mean in means) / len(means)
            means.append(Mean(pooled, sum(mean.scored for mean in means), self.file))
        return means + with_zeros

    def is_near(self, document: str | None) -> bool:
        """Whether the file lies in the part of a repository that a document speaks for."""
        home = PurePosixPath(document or "").parent
        while home.name.lower().rstrip("s") in ("doc", "report", "notebook", "paper", "result"):
            home = home.parent
        return PurePosixPath(self.file or "").is_relative_to(home)


def rows_in(run: Run, part: tuple[str, str]) -> np.ndarray:
    """Which of a run's rows have this value in this column."""
    column, value = part
    if column not in run.rows:
        return np.zeros(len(run), dtype=bool)
    return (run.rows[column].astype(object).map(str) == value).to_numpy(dtype=bool)


@dataclass(frozen=True)
class Match:
    """A series held against one configuration. Numbers that it has no mean for are in neither."""

    rows: Rows
    hits: dict[Entry, Mean]
    misses: list[Entry]
    chance: float  # that so many would agree by coincidence

    @property
    def is_whole(self) -> bool:
        return bool(self.hits) and not self.misses


def match(entries: Iterable[Entry], rows: Rows) -> Match:
    hits, misses, chance = {}, [], 1.0
    for entry in entries:
        means = rows.means(entry.metric, entry.quote.category)
        for mean in means:
            coincidence = entry.chance(mean)
            if coincidence is not None:
                hits[entry] = mean
                chance *= min(coincidence * len(means), 1)
                break
        if means and entry not in hits:
            misses.append(entry)
    ways = min(math.comb(len(hits) + len(misses), len(hits)), 10**300)
    return Match(rows, hits, misses, min(chance * ways, 1))


class Pool:
    """Configurations, indexed by their means."""

    def __init__(self, rows: Sequence[Rows], metrics: Mapping[str, Metric]) -> None:
        self.rows, self.metrics = rows, metrics
        self.named = {each.config: each for each in rows}
        self._means: dict[str, list[tuple[float, int]]] = {}
        self._files: dict[str, list[Rows]] = {}
        for at, each in enumerate(rows):
            for file in filter(None, each.runs.values()):
                self._files.setdefault(PurePosixPath(file).name, []).append(each)
            for metric in each.metrics:
                means = self._means.setdefault(metric, [])
                means += [(mean.value, at) for mean in each.means(metric)]
        for means in self._means.values():
            means.sort()

    @cached_property
    def categories(self) -> set[str]:
        return {name for each in self.rows for name in each.categories}

    @cached_property
    def only(self) -> Rows | None:
        """The only configuration, or the whole of one file whose configurations are categories."""
        if len(self.rows) == 1:
            return self.rows[0]
        files = {each.file for each in self.rows}
        if len(files) != 1:
            return None
        whole = joined_run([run for each in self.rows for run in each.runs])
        return Rows(whole.config, {whole: files.pop()}, is_joined=True) if whole else None

    def in_files(self, paths: Iterable[str]) -> list[Rows]:
        """The configurations that are saved under one of these files' names."""
        names = [PurePosixPath(path).name for path in paths]
        return list(dict.fromkeys(rows for name in names for rows in self._files.get(name, ())))

    def matches(self, entries: Sequence[Entry]) -> list[Match]:
        """The configurations that give most of these numbers, in the pool's order."""
        votes: Counter[int] = Counter()
        for entry in entries:
            if entry.quote.category:
                votes.update(at for at, r in enumerate(self.rows) if r.part(entry.quote.category))
                continue
            means = self._means.get(entry.metric, [])
            ends = (entry.value - entry.unit / 2 - 1e-9, entry.value + entry.unit + 1e-9)
            first, last = (bisect_left(means, (end, 0)) for end in ends)
            votes.update(at for _, at in means[first:last])
        tried = sorted(at for at, _ in votes.most_common(_MOST_TRIED))
        matches = (match(entries, self.rows[at]) for at in tried)
        return [each for each in matches if each.hits]
