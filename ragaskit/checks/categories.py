"""Means and differences by category, and which category really stands out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import CATEGORY, GROUP, ID
from ragaskit.checks.comparisons import Pairs, Sides
from ragaskit.errors import InputError, require_choice
from ragaskit.stats import TOLERANCE, Floats, Indices, subgroups
from ragaskit.stats.intervals import estimate, mean_interval
from ragaskit.study import Study
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel, by_config
from ragaskit.study.run import TEXTS

_MOST_CATEGORIES = 200
LEVEL_COLUMNS = ["config", "metric", "by", "category", "scored", "mean", "low", "high", "questions"]
CHANGE_COLUMNS = ["metric", "a", "b", "by", "category", "paired", "delta", "low", "high"]

# The two searches share a 4% chance of naming a category that is like the others.
_ALPHA_OF_LEVELS, _ALPHA_OF_CHANGES = 0.03, 0.01
_MOST_CONFIGS = 6
_MOST_NUMBERS = 12  # a column with more distinct numbers is cut into quarters


@dataclass(frozen=True)
class Standout:
    """A category whose mean, or whose change between two configurations, is unlike the rest's."""

    configs: tuple[str, ...]
    metric: str
    category: str
    inside: float
    outside: float
    count: int
    others: int
    ids: list[str]  # its scored questions, those that stand out most first


def column_named(study: Study, by: str | None) -> str | None:
    """Choose the column to group by: `by`, under our name or the file's, or else any `category`."""
    if by is None:
        found = [run.rows[CATEGORY] for run in study.runs if CATEGORY in run.rows]
        return CATEGORY if found and 0 < pd.concat(found).nunique() <= _MOST_CATEGORIES else None
    names: dict[str, str] = {}
    for run in study.runs:
        usable = [name for name in run.rows.columns if name != ID and run.rows[name].dtype != TEXTS]
        names |= {run.origin.columns.get(name, name): name for name in usable}
        names |= {name: name for name in usable}
    if not names:
        raise InputError(f"there is no column to group by, so none named {by!r}")
    require_choice("by", by, names)
    return names[by]


class Categories:
    """The questions of some panels, grouped by the column `by`.

    A configuration that was saved without the column takes each question's category from another.
    `sides` are the comparisons to split. A category stands out only by `margin` or more.
    """

    def __init__(
        self, panels: Sequence[Panel], by: str, sides: Sequence[Sides] = (), margin: float = 0.05
    ) -> None:
        self.panels, self.by, self.margin = list(panels), by, margin
        # Every pair of many configurations would be too many to read, or to search.
        if len({panel.config for pair in sides for panel in pair}) > _MOST_CONFIGS:
            sides = [(a, b) for a, b in sides if a.config == sides[0][0].config]
        self._differences = {(a, b): Pairs(a, [b]).differences[0] for a, b in sides}
        question_sets = list(by_config(self.panels))
        codes, self.names = _labels(question_sets, by)
        if len(self.names) > _MOST_CATEGORIES:
            raise InputError(
                f"by={by!r} makes {len(self.names):,} categories; the limit is {_MOST_CATEGORIES}"
            )
        keys = np.concatenate([questions.keys for questions in question_sets])
        self._size = int(keys.max()) + 1
        known = pd.Series(codes).where(codes >= 0)
        codes = known.fillna(known.groupby(keys).transform("first")).fillna(-1).to_numpy(dtype=int)
        ends = np.cumsum([len(questions) for questions in question_sets])[:-1]
        # Each question's place in `names`, or -1.
        self.codes = dict(zip(question_sets, np.split(codes, ends), strict=True))

    def of(self, questions: QuestionSet) -> pd.Series:
        """Return each question's category."""
        return pd.Series(np.array([*self.names, None])[self.codes[questions]], dtype="str")

    def levels(self) -> pd.DataFrame:
        """Tabulate the audited mean of each configuration, metric and category."""
        rows = []
        for panel in self.panels:
            for name, scores, groups in self._split(panel.questions, panel.means):
                known = scores[~np.isnan(scores)]
                figures = (known.mean() if len(known) else np.nan, *mean_interval(scores, groups))
                whose = (*panel.where, self.by, name)
                rows.append((*whose, len(known), *map(panel.to_scale, figures), len(scores)))
        return pd.DataFrame(rows, columns=LEVEL_COLUMNS)

    def changes(self) -> pd.DataFrame:
        """Tabulate each pair's difference within each category of side `a`."""
        rows = []
        for (a, b), whole in self._differences.items():
            for name, differences, groups in self._split(a.questions, whole):
                known = differences[~np.isnan(differences)]
                if len(known):
                    figures = np.array([known.mean(), *estimate(differences, -1, groups)[:2]])
                    whose = (a.metric.name, a.config, b.config, self.by, name)
                    rows.append((*whose, len(known), *figures * a.metric.span))
        return pd.DataFrame(rows, columns=CHANGE_COLUMNS)

    @cached_property
    def behind(self) -> list[Standout]:
        """The categories that really do worse than the rest, the clearest first."""
        current = [panel for panel in self.panels if not panel.runs[0].provenance.superseded]
        return self._search({(panel,): panel.means for panel in current}, _ALPHA_OF_LEVELS)

    @cached_property
    def uneven(self) -> list[Standout]:
        """The categories in which a pair's difference is really unlike that in the rest."""
        return self._search(self._differences, _ALPHA_OF_CHANGES)

    def _search(self, series: dict[Any, Floats], alpha: float) -> list[Standout]:
        """Find what stands out in one panel's means, or in two panels' differences."""
        columns = [self._grouped(panels, values) for panels, values in series.items()]
        standouts = []
        for column, code, _ in subgroups.outliers(columns, alpha):
            panels, values = list(series.items())[column]
            questions, metric = panels[0].questions, panels[0].metric
            values = values * metric.span + (metric.low if len(panels) == 1 else 0)
            members = np.flatnonzero(~np.isnan(values) & (self.codes[questions] == code))
            inside, outside = values[members], pd.Series(np.delete(values, members)).dropna()
            gap = inside.mean() - outside.mean()
            if abs(gap) >= self.margin * metric.span - TOLERANCE:
                ids = questions.ids_of(members[np.argsort(-np.sign(gap) * inside, kind="stable")])
                whose = (tuple(panel.config for panel in panels), metric.name, self.names[code])
                means = (float(inside.mean()), float(outside.mean()))
                standouts.append(Standout(*whose, *means, len(inside), len(outside), ids))
        return standouts

    def _grouped(self, panels: tuple[Panel, ...], values: Floats) -> subgroups.Grouped:
        """Spread the values over all the study's questions, so that every column lines up."""
        questions, metric, side = panels[0].questions, panels[0].metric, 0
        if len(panels) == 2:
            values = (values + 1) / 2
        elif metric.direction_known:
            side = 1 if metric.lower_is_better else -1
        codes, related = self.codes[questions], self._related(questions)
        if related is not None:
            # Paraphrases rise and fall together, so within a category they count as one question.
            together = pd.Series(values).groupby([related, codes])
            values = together.transform("mean").where(together.cumcount() == 0).to_numpy()
        spread, groups = np.full(self._size, np.nan), np.full(self._size, -1)
        spread[questions.keys], groups[questions.keys] = values, codes
        return subgroups.Grouped(spread, groups, side)

    def _split(
        self, questions: QuestionSet, values: Floats
    ) -> Iterator[tuple[str | None, Floats, Indices | None]]:
        """Yield each category's name, values and related groups; last, those with no category."""
        places = pd.Series(values).groupby(self.codes[questions]).indices
        groups = self._related(questions)
        for code, name in (*enumerate(self.names), (-1, None)):
            if code in places:
                yield name, values[places[code]], None if groups is None else groups[places[code]]

    def _related(self, questions: QuestionSet) -> Indices | None:
        return None if self.by == GROUP else questions.groups


def _labels(question_sets: list[QuestionSet], by: str) -> tuple[Indices, list[str]]:
    """Number each cell's category, or -1, and name them: in order of appearance, or of value."""
    texts = pd.concat(
        [questions.column(by).astype("str") for questions in question_sets]
    ).str.strip()
    codes, names = pd.factorize(texts.mask(texts == ""))
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(dtype=float)
    if not len(names) or not np.isfinite(numbers).all():
        return codes, list(names)
    cells = pd.Series(np.where(codes >= 0, numbers[codes], np.nan))
    bins = cells
    if by != CATEGORY and len(names) > _MOST_NUMBERS:
        bins = (cells.rank() - 0.5) * 4 // cells.count()  # equal numbers stay together
    ranges = cells.groupby(bins).agg(["min", "max"])
    return ranges.index.get_indexer(pd.Index(bins)), [_range(*ends) for ends in ranges.to_numpy()]


def _range(low: float, high: float) -> str:
    return f"{low:.15g}" if low == high else f"{low:g}–{high:g}"
