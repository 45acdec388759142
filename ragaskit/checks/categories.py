"""Means and differences by category, and which category really stands out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ragaskit.catalogue import CATEGORY, ID
from ragaskit.checks.comparisons import Pairs, Sides
from ragaskit.errors import InputError, require_choice
from ragaskit.stats import TOLERANCE, Floats, Indices, subgroups
from ragaskit.stats.intervals import estimate, mean_interval
from ragaskit.study import Study
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel, by_config
from ragaskit.study.run import TEXTS

MOST_CATEGORIES = 200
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
    """The column to group by: `by`, under our name or the file's, or else any `category`."""
    if by is None:
        found = [run.rows[CATEGORY] for run in study.runs if CATEGORY in run.rows]
        return CATEGORY if found and 0 < pd.concat(found).nunique() <= MOST_CATEGORIES else None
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
        own, self.names = _labels(question_sets, by)
        if len(self.names) > MOST_CATEGORIES:
            raise InputError(
                f"by={by!r} makes {len(self.names):,} categories; the limit is {MOST_CATEGORIES}"
            )
        keys = np.concatenate([questions.keys for questions in question_sets])
        self._questions = int(keys.max()) + 1
        by_key = np.full(self._questions, -1)
        by_key[keys[own >= 0][::-1]] = own[own >= 0][::-1]
        ends = np.cumsum([len(questions) for questions in question_sets])[:-1]
        # Each question's place in `names`, or -1.
        self.codes: dict[QuestionSet, Indices] = dict(
            zip(question_sets, np.split(np.where(own >= 0, own, by_key[keys]), ends), strict=True)
        )

    def of(self, questions: QuestionSet) -> pd.Series:
        """Each question's category, in the questions's order."""
        return (
            pd.Series([*self.names, None], dtype="str")
            .iloc[self.codes[questions]]
            .reset_index(drop=True)
        )

    def levels(self) -> pd.DataFrame:
        """The audited mean of each configuration, metric and category."""
        rows = []
        for panel in self.panels:
            for name, scores, groups in self._split(panel.questions, panel.means):
                known = scores[~np.isnan(scores)]
                figures = (known.mean() if len(known) else np.nan, *mean_interval(scores, groups))
                whose = (panel.config, panel.metric.name, self.by, name)
                rows.append((*whose, len(known), *map(panel.to_scale, figures), len(scores)))
        return pd.DataFrame(rows, columns=LEVEL_COLUMNS)

    def changes(self) -> pd.DataFrame:
        """Each pair's difference within each category. The categories are those of side `a`."""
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
        columns = []
        for panel in current:
            worse = 1 if panel.metric.lower_is_better else -1
            side = worse if panel.metric.direction_known else 0
            columns.append(self._grouped(panel.questions, panel.means, side))
        found: list[Standout] = []
        for outlier in subgroups.outliers(columns, _ALPHA_OF_LEVELS):
            panel = current[outlier.column]
            scores = panel.metric.low + panel.means * panel.metric.span
            found += self._standout((panel.config,), panel, scores, outlier.group)
        return found

    @cached_property
    def uneven(self) -> list[Standout]:
        """The categories in which a pair's difference is really unlike that in the rest."""
        pairs = list(self._differences.items())
        columns = [self._grouped(a.questions, (changes + 1) / 2, 0) for (a, _), changes in pairs]
        found: list[Standout] = []
        for outlier in subgroups.outliers(columns, _ALPHA_OF_CHANGES):
            (a, b), changes = pairs[outlier.column]
            found += self._standout((a.config, b.config), a, changes * a.metric.span, outlier.group)
        return found

    def _split(
        self, questions: QuestionSet, values: Floats
    ) -> Iterator[tuple[str | None, Floats, Indices | None]]:
        """Each category's name, values and groups of related questions; last those of none."""
        places = pd.Series(values).groupby(self.codes[questions]).indices
        for code, name in (*enumerate(self.names), (-1, None)):
            if code in places:
                groups = self._related(questions)
                yield name, values[places[code]], None if groups is None else groups[places[code]]

    def _related(self, questions: QuestionSet) -> Indices | None:
        return None if self.by == "group" else questions.groups

    def _grouped(self, questions: QuestionSet, scores: Floats, side: int) -> subgroups.Grouped:
        """Scores spread over all the study's questions, so that every column lines up."""
        codes, related = self.codes[questions], self._related(questions)
        if related is not None:
            # Paraphrases rise and fall together, so within a category they count as one question.
            together = pd.Series(scores).groupby([related, codes])
            scores = together.transform("mean").where(together.cumcount() == 0).to_numpy()
        spread, groups = np.full(self._questions, np.nan), np.full(self._questions, -1)
        spread[questions.keys], groups[questions.keys] = scores, codes
        return subgroups.Grouped(spread, groups, side)

    def _standout(
        self, configs: tuple[str, ...], panel: Panel, values: Floats, code: int
    ) -> Iterator[Standout]:
        known, members = ~np.isnan(values), self.codes[panel.questions] == code
        inside, outside = values[known & members], values[known & ~members]
        gap = inside.mean() - outside.mean()
        if abs(gap) >= self.margin * panel.metric.span - TOLERANCE:
            order = np.argsort(-np.sign(gap) * inside, kind="stable")
            ids = panel.questions.ids_of(np.flatnonzero(known & members)[order])
            means = (float(inside.mean()), float(outside.mean()))
            name = self.names[code]
            yield Standout(configs, panel.metric.name, name, *means, len(inside), len(outside), ids)


def _labels(question_sets: list[QuestionSet], by: str) -> tuple[Indices, list[str]]:
    """Each cell's category, or -1, and their names: in order of appearance, or of size."""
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
