"""Which rows give a series of published numbers, and how easily chance could do the same."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from ragaskit.catalogue import CATEGORY, CONFIG, ID, INPUTS, Metric
from ragaskit.claims.claim import JOINED, Passage, Quote, joined_run
from ragaskit.claims.link.config_names import specific_words
from ragaskit.stats import ALPHA, TOLERANCE
from ragaskit.study import Run
from ragaskit.text import plain_name

_USUAL_RANGE = 0.25  # the means of related runs crowd into about this share of a scale
# Runs of one system have means closer together than the chances allow for, so this is strict.
_SURE = 0.0001  # the chance of a coincidence below which values alone may accuse
_MOST_CATEGORIES = 100
_MOST_TRIED = 12  # of the configurations that give some number of a series


class Mean(NamedTuple):
    value: float
    scored: int
    file: str | None


def _coincidence(quote: Quote, mean: Mean, metric: Metric) -> float | None:
    """The chance that an unrelated mean prints as the quote does. None if this mean does not."""
    value, unit = map(float, quote.number.on_scale(metric))
    gap, step = mean.value - value, unit / metric.span
    if abs(gap) > unit / 2 + 1e-9:
        is_cut_off = 0 < gap < unit - 1e-9 and step < 0.1
        if not is_cut_off:
            return None
        step *= 2
    share = mean.value / metric.span
    # Means that move in whole questions, or halves or thirds, coincide whatever their digits.
    for steps in (1, *range(mean.scored, 6 * mean.scored + 1, mean.scored)):
        if abs(share * steps - round(share * steps)) < TOLERANCE:
            step = max(step, 1 / steps)
            break
    return min(step / _USUAL_RANGE, 0.5)


@dataclass(eq=False)
class ConfigRows:
    """One configuration's runs and the file of each, today or at a commit."""

    config: str
    runs: dict[Run, str | None]
    scales: Mapping[str, Metric]
    commit: str | None = None
    is_joined: bool = False
    _means: dict[tuple[str, str | None], list[Mean]] = field(default_factory=dict)

    @property
    def file(self) -> str | None:
        return next(iter(self.runs.values()))

    @cached_property
    def metrics(self) -> set[str]:
        return {name for run in self.runs for name in run.scores}

    @cached_property
    def categories(self) -> dict[str, tuple[str, str]]:
        """Each category's column and value, by its plain name."""
        found: dict[str, tuple[str, str]] = {}
        for run in self.runs:
            for column in sorted(run.rows.columns, key=lambda name: name != CATEGORY):
                if column in (ID, CONFIG, "metric", *INPUTS) or run.rows[column].dtype.kind == "f":
                    continue
                values = run.rows[column].dropna().map(str).unique()
                if 1 < len(values) <= min(_MOST_CATEGORIES, len(run) - 1):
                    for value in values:
                        found.setdefault(plain_name(value), (column, value))
        return found

    def part(self, category: str | None) -> tuple[str, str] | None:
        """The column and value that select a category's rows."""
        if category:
            return self.categories.get(plain_name(category))
        return JOINED if self.is_joined else None

    def means(self, metric: str, category: str | None = None) -> list[Mean]:
        """The means that an author may have taken: of each run, and of all together."""
        if (metric, category) not in self._means:
            self._means[metric, category] = self._measure(metric, category)
        return self._means[metric, category]

    def _measure(self, metric: str, category: str | None) -> list[Mean]:
        means, with_zeros = [], []
        for run, file in self.runs.items():
            if metric not in run.scores:
                continue
            scores = run.scores[metric].to_numpy(dtype=float)
            if category:
                column, value = self.part(category) or (None, None)
                if column not in run.rows:
                    continue
                scores = scores[(run.rows[column].astype(object).map(str) == value).to_numpy(bool)]
            total, count = float(np.nansum(scores)), int(np.count_nonzero(~np.isnan(scores)))
            if count:
                means.append(Mean(total / count, count, file))
            if 0 < count < len(scores):
                with_zeros.append(Mean(total / len(scores), len(scores), file))
        if len(means) > 1:
            values, counts, _ = zip(*means, strict=True)
            means.append(Mean(sum(values) / len(values), sum(counts), self.file))
        return means + with_zeros

    def match(self, quotes: Iterable[Quote]) -> "Match":
        """Which of these numbers the rows give."""
        hits, misses, chance = {}, [], 1.0
        for quote in quotes:
            means = self.means(quote.metric, quote.category)
            for mean in means:
                coincidence = _coincidence(quote, mean, scale_of(quote, self.scales))
                if coincidence is not None:
                    hits[quote] = mean.file
                    chance *= min(coincidence * len(means), 1)
                    break
            if means and quote not in hits:
                misses.append(quote)
        ways = min(math.comb(len(hits) + len(misses), len(hits)), 10**300)
        return Match(self, hits, misses, min(chance * ways, 1))

    def chance_as(self, quote: Quote, metric: str) -> float:
        """The chance of a coincidence if the number is read as another metric; 1 if it differs."""
        return self.match([replace(quote, metric=metric)]).chance

    def has_words_of(self, label: str | None) -> bool:
        """Whether the configuration's name or path has all the words of a label."""
        words = set(specific_words(label or ""))
        own = {*specific_words(self.config), *specific_words(self.file or "")}
        return bool(words) and words <= own

    def is_near(self, document: str | None) -> bool:
        """Whether the file lies in the part of a repository that a document speaks for."""
        home = PurePosixPath(document or "").parent
        while home.name.lower().rstrip("s") in ("doc", "report", "notebook", "paper", "result"):
            home = home.parent
        return PurePosixPath(self.file or "").is_relative_to(home)


def scale_of(quote: Quote, scales: Mapping[str, Metric]) -> Metric:
    return scales.get(quote.metric) or Metric(quote.metric)


class Match(NamedTuple):
    """Numbers held against one configuration. Those that it has no mean for are left out."""

    rows: ConfigRows
    hits: dict[Quote, str | None]  # with the file that gives each
    misses: list[Quote]
    chance: float  # that so many would agree by coincidence

    @property
    def is_whole(self) -> bool:
        return bool(self.hits) and not self.misses


@dataclass(eq=False)
class Series:
    """The numbers that a passage gives as one run's: a table's row or column, a list or a dict."""

    passage: Passage
    label: str | None
    quotes: list[Quote] = field(default_factory=list)
    match: Match | None = None  # with the rows that it is tied to
    how: str = ""  # the grounds of that tie, by their key in the wording
    doubt: str | None = None  # why its misses are not called wrong, likewise
    commit: str | None = None  # at which the rows gave its numbers, if they do not today

    def tie(self, match: Match, how: str) -> None:
        self.match, self.how, self.doubt = match, how, None

    @property
    def is_whole(self) -> bool:
        """Whether its rows give all its numbers."""
        return bool(self.match and self.match.is_whole)

    @property
    def is_confirmed(self) -> bool:
        """Whether they do so more closely than chance would explain."""
        return bool(self.match and self.match.is_whole and self.match.chance < ALPHA)

    @property
    def is_tentative(self) -> bool:
        """Whether only some of its values tie it, and too few to call the rest wrong."""
        if not self.match or not self.match.misses or self.how != "value":
            return False
        return self.match.chance >= _SURE or len(self.match.hits) <= len(self.match.misses)


class RowsIndex:
    """Configurations, to be looked up by name, file or mean."""

    def __init__(self, rows: Sequence[ConfigRows], scales: Mapping[str, Metric]) -> None:
        self.rows, self.scales = rows, scales
        self.by_name: dict[str, ConfigRows] = {}
        self._by_file: dict[str, set[ConfigRows]] = {}
        self._means: dict[str, list[tuple[float, int]]] = {}
        for at, each in enumerate(rows):
            self.by_name[each.config] = each
            for file in filter(None, each.runs.values()):
                self._by_file.setdefault(PurePosixPath(file).name, set()).add(each)
            for metric in each.metrics:
                for mean in each.means(metric):
                    self._means.setdefault(metric, []).append((mean.value, at))
        for means in self._means.values():
            means.sort()

    @cached_property
    def categories(self) -> set[str]:
        return {name for each in self.rows for name in each.categories}

    @cached_property
    def only(self) -> ConfigRows | None:
        """The only configuration, or the whole of one file whose configurations are categories."""
        if len(self.rows) == 1:
            return self.rows[0]
        files = {each.file for each in self.rows}
        if len(files) == 1:
            whole = joined_run([run for each in self.rows for run in each.runs])
            if whole:
                return ConfigRows(whole.config, {whole: files.pop()}, self.scales, is_joined=True)
        return None

    def in_files(self, paths: Iterable[str]) -> set[ConfigRows]:
        """The configurations that are saved under one of these files' names."""
        found: set[ConfigRows] = set()
        for path in paths:
            found.update(self._by_file.get(PurePosixPath(path).name, ()))
        return found

    def unlikely_matches(self, every: Sequence[Series]) -> dict[Series, Match]:
        """Each series' best match, if chance would not explain it even in so many tries."""
        best = {}
        for series in every:
            found = self._best_match(series)
            if found and (found.is_whole or len(found.hits) > 1):
                best[series] = found
        tries = 1 + len(every) - sum(found.is_whole for found in best.values())
        unlikely = {}
        for series, found in best.items():
            chance = found.chance * tries
            if not found.rows.has_words_of(series.label):
                chance *= len(self.rows)
            if chance < ALPHA:
                unlikely[series] = found._replace(chance=chance)
        return unlikely

    def _best_match(self, series: Series) -> Match | None:
        votes: Counter[int] = Counter()
        for quote in series.quotes:
            if quote.category:
                votes.update(at for at, rows in enumerate(self.rows) if rows.part(quote.category))
            else:
                means = self._means.get(quote.metric, [])
                value, unit = map(float, quote.number.on_scale(scale_of(quote, self.scales)))
                first = bisect_left(means, (value - unit / 2 - 1e-9, 0))
                last = bisect_left(means, (value + unit + 1e-9, 0))
                votes.update(at for _, at in means[first:last])

        def merit(found: Match) -> tuple[int, bool, bool, bool]:
            is_near = found.rows.is_near(series.passage.document)
            return len(found.hits), found.is_whole, found.rows.has_words_of(series.label), is_near

        tried = sorted(votes.most_common(_MOST_TRIED))
        return max((self.rows[at].match(series.quotes) for at, _ in tried), key=merit, default=None)
