"""Compare published labels and numbers with the saved runs.

A label matches a configuration by its spelling. A number matches if it prints like the mean of the
rows, and each such match comes with the chance that it is a coincidence.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from ragaskit.catalogue import CATEGORY, CONFIG, ID, INPUTS, Metric
from ragaskit.claims.claim import JOINED, Passage, Quote, joined_run
from ragaskit.claims.parse.keywords import GENERIC
from ragaskit.errors import InputError, require_choice
from ragaskit.readers import names
from ragaskit.stats import ALPHA, TOLERANCE
from ragaskit.study import Run
from ragaskit.text import plain_name

_USUAL_RANGE = 0.25  # the means of related runs crowd into about this share of a scale
_MAX_CATEGORIES = 100
_MAX_CANDIDATES = 12  # configurations that are compared in full with one series

# Punctuation with a meaning: `Full − rerank` is not `Full + rerank`, and `RAG++` is not `RAG`.
_SIGN = re.compile(r"(?:^|\s)[-–]\s?(?=\w)|−|\+(?=\+*\s*$)|[✗✘❌]")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")


# Labels


@lru_cache(maxsize=2**14)
def spelling(label: str) -> str:
    """A label without its case and punctuation, except where punctuation has a meaning."""
    return plain_name(_SIGN.sub(" sign ", _BETWEEN_DIGITS.sub(" point ", label)))


@lru_cache(maxsize=2**14)
def specific_words(label: str) -> tuple[str, ...]:
    """A label's words, without those such as `results` that any configuration might have."""
    spaced = " ".join(names.words(_SIGN.sub(" sign ", label)))
    return tuple(GENERIC.sub(" ", spaced).casefold().split())


class ConfigNames:
    """Finds the configuration that a label names. `mapping` is the user's, and comes first."""

    def __init__(self, configs: Sequence[str], mapping: Mapping[str, str]) -> None:
        for label, config in mapping.items():
            if not configs:
                raise InputError(f"the label {label!r} cannot be mapped, as no results were given")
            require_choice(f"the configuration for the label {label!r}", config, configs)
        self._mapping = {spelling(label): config for label, config in mapping.items()} | {**mapping}
        words = [set(specific_words(config)) for config in configs]
        self._shared_words = set.intersection(*words) if words else set()
        self._configs: dict[tuple[int, str], list[str]] = defaultdict(list)
        for config in configs:
            for looseness, form in enumerate(self._forms(config)):
                self._configs[looseness, form].append(config)

    def mapped(self, label: str) -> str | None:
        """The configuration that the user gave for a label."""
        return self._mapping.get(label) or self._mapping.get(spelling(label))

    def find(self, label: str | None) -> str | None:
        """The configuration that a label names. None if it fits none, or several equally well."""
        if not label:
            return None
        if self.mapped(label):
            return self.mapped(label)
        for looseness, form in enumerate(self._forms(label)):
            configs = self._configs.get((looseness, form))
            if form and configs:
                return configs[0] if len(configs) == 1 else None
        return None

    def _forms(self, name: str) -> list[str]:
        """A name in the forms that are compared, from the strictest to the loosest."""
        words = specific_words(name)
        unshared = [word for word in words if word not in self._shared_words]
        return [name, spelling(name), "".join(words), "".join(unshared)]


# Numbers


class RowsMean(NamedTuple):
    value: float
    scored: int
    file: str | None


def _chance_of_match(quote: Quote, mean: RowsMean, metric: Metric) -> float | None:
    """The chance that an unrelated mean prints like the quote. None if this mean does not."""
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
    """One configuration's runs, each with its file: today's, or those at a commit."""

    config: str
    runs: dict[Run, str | None]
    scales: Mapping[str, Metric]
    commit: str | None = None
    is_joined: bool = False  # all the configurations of one file, taken as a single run
    _means: dict[tuple[str, str | None], list[RowsMean]] = field(default_factory=dict)

    @property
    def file(self) -> str | None:
        return next(iter(self.runs.values()))

    @cached_property
    def metrics(self) -> set[str]:
        return {name for run in self.runs for name in run.scores.columns}

    @cached_property
    def categories(self) -> dict[str, tuple[str, str]]:
        """Each category's column and value, by its plain name."""
        found: dict[str, tuple[str, str]] = {}
        for run in self.runs:
            for column in sorted(run.rows.columns, key=lambda name: name != CATEGORY):
                if column in (ID, CONFIG, "metric", *INPUTS) or run.rows[column].dtype.kind == "f":
                    continue
                values = run.rows[column].dropna().map(str).unique()
                if 1 < len(values) <= min(_MAX_CATEGORIES, len(run) - 1):
                    for value in values:
                        found.setdefault(plain_name(value), (column, value))
        return found

    def part(self, category: str | None) -> tuple[str, str] | None:
        """The column and value that select a category's rows."""
        if category:
            return self.categories.get(plain_name(category))
        return JOINED if self.is_joined else None

    def means(self, metric: str, category: str | None = None) -> list[RowsMean]:
        """The means that an author may have taken: each run's, their mean, and missing as 0."""
        if (metric, category) not in self._means:
            self._means[metric, category] = self._compute_means(metric, category)
        return self._means[metric, category]

    def _compute_means(self, metric: str, category: str | None) -> list[RowsMean]:
        means, with_zeros = [], []
        column, value = self.part(category) or (None, None)
        for run, file in self.runs.items():
            if metric not in run.scores or (category and column not in run.rows):
                continue
            scores = run.scores[metric].to_numpy(dtype=float)
            if category:
                scores = scores[(run.rows[column].astype(object).map(str) == value).to_numpy(bool)]
            total, count = float(np.nansum(scores)), int(np.count_nonzero(~np.isnan(scores)))
            if count:
                means.append(RowsMean(total / count, count, file))
            if 0 < count < len(scores):
                with_zeros.append(RowsMean(total / len(scores), len(scores), file))
        if len(means) > 1:
            values, counts, _ = zip(*means, strict=True)
            means.append(RowsMean(sum(values) / len(values), sum(counts), self.file))
        return means + with_zeros

    def match(self, quotes: Iterable[Quote]) -> "Match":
        """Sort numbers into those that these rows give and those that they do not."""
        hits, misses, chance = {}, [], 1.0
        for quote in quotes:
            means = self.means(quote.metric, quote.category)
            for mean in means:
                own_chance = _chance_of_match(quote, mean, self.scales[quote.metric])
                if own_chance is not None:
                    hits[quote] = mean.file
                    chance *= min(own_chance * len(means), 1)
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
        """Whether the file lies in the part of a repository that a document is about."""
        home = PurePosixPath(document or "").parent
        while home.name.lower().rstrip("s") in ("doc", "report", "notebook", "paper", "result"):
            home = home.parent
        return PurePosixPath(self.file or "").is_relative_to(home)


class Match(NamedTuple):
    """Numbers compared with one configuration. Those that it has no mean for are left out."""

    rows: ConfigRows
    hits: dict[Quote, str | None]  # with the file that gives each
    misses: list[Quote]
    chance: float  # that so many would agree by coincidence

    @property
    def all_agree(self) -> bool:
        return bool(self.hits) and not self.misses

    @property
    def is_confirmed(self) -> bool:
        """Whether all the numbers agree, more closely than chance would explain."""
        return self.all_agree and self.chance < ALPHA


@dataclass(eq=False)
class Series:
    """The numbers that a passage gives for one run: a table's row or column, a list or a dict."""

    passage: Passage
    label: str | None
    quotes: list[Quote] = field(default_factory=list)
    match: Match | None = None  # with the rows that it is tied to
    how: str = ""  # the grounds of that tie: a key of `claims.tie` in the wording
    doubt: str | None = None  # why its misses are not called wrong: a key of `claims.doubt`
    commit: str | None = None  # at which the rows gave its numbers, if they do not today

    def tie(self, match: Match, how: str) -> None:
        self.match, self.how, self.doubt = match, how, None

    @property
    def all_agree(self) -> bool:
        return bool(self.match and self.match.all_agree)


class RowsIndex:
    """Configurations, to be looked up by name, file or mean."""

    def __init__(self, rows: Sequence[ConfigRows], scales: Mapping[str, Metric]) -> None:
        self.rows, self.scales = rows, scales
        self.by_name = {each.config: each for each in rows}
        self._by_file: dict[str, set[ConfigRows]] = defaultdict(set)
        # For each metric, every mean with the position of its configuration, in order of size.
        self._means: dict[str, list[tuple[float, int]]] = defaultdict(list)
        for position, each in enumerate(rows):
            for file in filter(None, each.runs.values()):
                self._by_file[PurePosixPath(file).name].add(each)
            for metric in each.metrics:
                self._means[metric] += [(mean.value, position) for mean in each.means(metric)]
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
        return {rows for path in paths for rows in self._by_file[PurePosixPath(path).name]}

    def match_by_value(self, document: Sequence[Series]) -> dict[Series, Match]:
        """Each series' best match, if chance would not explain it even in so many tries."""
        best = {}
        for series in document:
            match = self._best_match(series)
            if match and (match.all_agree or len(match.hits) > 1):
                best[series] = match
        tries = 1 + len(document) - sum(match.all_agree for match in best.values())
        significant = {}
        for series, match in best.items():
            chance = match.chance * tries
            if not match.rows.has_words_of(series.label):
                chance *= len(self.rows)
            if chance < ALPHA:
                significant[series] = match._replace(chance=chance)
        return significant

    def _best_match(self, series: Series) -> Match | None:
        votes: Counter[int] = Counter()  # how many of the numbers each configuration may give
        for quote in series.quotes:
            if quote.category:
                votes.update(at for at, rows in enumerate(self.rows) if rows.part(quote.category))
            elif quote.metric in self._means:
                means = self._means[quote.metric]
                value, unit = map(float, quote.number.on_scale(self.scales[quote.metric]))
                first = bisect_left(means, (value - unit / 2 - 1e-9, 0))
                last = bisect_left(means, (value + unit + 1e-9, 0))
                votes.update(at for _, at in means[first:last])

        def quality(match: Match) -> tuple[int, bool, bool, bool]:
            is_near = match.rows.is_near(series.passage.document)
            return len(match.hits), match.all_agree, match.rows.has_words_of(series.label), is_near

        candidates = [self.rows[at] for at, _ in sorted(votes.most_common(_MAX_CANDIDATES))]
        return max((rows.match(series.quotes) for rows in candidates), key=quality, default=None)
