"""Which questions each metric can score, and what stands in the way of the others."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue, references
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.errors import InputError, require_count
from ragaskit.finding import Severity
from ragaskit.retrieval import ruler_metrics as ruler
from ragaskit.running.metrics import OUTPUTS, MetricSpec
from ragaskit.study import Run, Study
from ragaskit.study.run import EXCLUDED

Mask = NDArray[np.bool_]
Exclude = bool | Iterable[str | int]
# A question's fingerprint, and how many earlier rows of its table ask the same.
QuestionKey = tuple[int, int]

_EMPTY_RETRIEVAL = "empty_retrieval"
_EMPTY_CODES = {
    QUESTION: "empty_question",
    REFERENCE: "empty_reference",
    ANSWER: "empty_answer",
    CONTEXTS: "missing_contexts",
}
_BLANK = r"[\s\x{a0}\x{3000}\x{200b}]*"


class Problem(NamedTuple):
    """Something in the rows that the user should know of. `code` is a key of its wording."""

    code: str
    severity: Severity
    questions: tuple[str, ...] = ()
    column: str = ""
    metrics: tuple[str, ...] = ()
    configs: tuple[str, ...] = ()  # empty when all have it


class Screening:
    """One table of rows, checked against the metrics that are to score it.

    `replays` are the numbers of the runs that will judge it. `awaited` are the columns that a bare
    test set is not expected to have yet.
    """

    def __init__(
        self,
        run: Run,
        replays: range,
        metrics: Sequence[MetricSpec],
        exclude: bool | set[str],
        awaited: Collection[str],
    ) -> None:
        self.run, self.replays, self.metrics, self._awaited = run, replays, metrics, awaited
        self._columns_read = {column for metric in metrics for column in metric.reads}
        self._empty = {name: _empty_cells(run, name) for name in self._columns_read & {*run.rows}}
        self._excluded = run.rows[ID].isin(exclude if isinstance(exclude, set) else []).to_numpy()
        self._failed = ruler.failed(run.rows)
        self._empty_retrieval = np.zeros(len(run), dtype=bool)
        if CONTEXTS in self._columns_read and CONTEXTS in run.rows:
            self._empty_retrieval = _has_no_text(run.rows[CONTEXTS]) & ~self._failed
        # What keeps questions from being scored, and the metrics that it affects.
        self.obstacles: dict[Problem, list[str]] = {}
        # The rest are by metric, and have an entry for each row.
        self.left_out: dict[str, Mask] = {}
        self.scores: dict[str, NDArray[np.float64]] = {}  # those that need no judge
        self.causes: dict[str, NDArray[Any]] = {}  # why a row will have no score, or None
        self.to_judge: dict[str, Mask] = {}
        for metric in metrics:
            self._find_obstacles(metric, "note" if exclude is True else "error")
            self._score_without_judge(metric)

    def _find_obstacles(self, metric: MetricSpec, severity: Severity) -> None:
        missing = self._missing_columns(metric)
        problems = [Problem("missing_column", "error", column=name) for name in missing]
        flaws: dict[str, Mask] = {}
        if not metric.is_ruler:
            for name in metric.reads:
                if name in self._empty:
                    code = _EMPTY_CODES.get(name, "missing_input")
                    flaws[code] = self._empty[name] | flaws.get(code, False)
        elif not missing:
            flaws = ruler.unusable(self.run.rows, metric.name)
        self.left_out[metric.name] = self._excluded | bool(missing)
        for code, rows in flaws.items():
            rows = rows & ~self._failed & ~self._excluded
            if rows.any():
                problems.append(Problem(code, severity, self._ids(rows)))
                self.left_out[metric.name] |= rows
        for problem in problems:
            self.obstacles.setdefault(problem, []).append(metric.name)

    def _missing_columns(self, metric: MetricSpec) -> list[str]:
        if metric.is_ruler and ruler.is_by_id(self.run.rows, metric.name):
            return []
        # A dict is spread over columns such as `rubrics.score1`.
        parents = [name.partition(".")[0] for name in self.run.rows.columns]
        present = {*self.run.rows, *parents, *self._awaited}
        if self._failed.all():
            present.update(OUTPUTS)
        return [name for name in metric.reads if name not in present]

    def _score_without_judge(self, metric: MetricSpec) -> None:
        scores = np.full(len(self.run), np.nan)
        causes = np.full(len(self.run), None, dtype=object)
        if metric.is_ruler:
            scores = ruler.score(self.run.rows, metric.name).copy()
        elif CONTEXTS in metric.reads and metric.name in catalogue.METRICS:
            # Where lower is better, a 0 would reward the failure.
            if catalogue.METRICS[metric.name].lower_is_better:
                causes[self._empty_retrieval] = _EMPTY_RETRIEVAL
            else:
                scores[self._empty_retrieval] = catalogue.METRICS[metric.name].low
        if self._failed.any():
            causes[self._failed] = ruler.failure_causes(self.run.rows)[self._failed]
        causes[self.left_out[metric.name]] = EXCLUDED
        scores[pd.notna(causes)] = np.nan
        self.scores[metric.name], self.causes[metric.name] = scores, causes
        self.to_judge[metric.name] = np.isnan(scores) & pd.isna(causes)

    def problems(self) -> Iterator[Problem]:
        """Give the obstacles, and then what is worth knowing but stops nothing."""
        # A missing column comes first, as excluding rows cannot make up for it.
        for problem in sorted(self.obstacles, key=lambda problem: not problem.column):
            yield problem._replace(metrics=tuple(self.obstacles[problem]))
        warnings = {
            ruler.QUERY_FAILED: self._ids(self._failed),
            _EMPTY_RETRIEVAL: self._ids(self._empty_retrieval),
            "duplicate_questions": self._duplicate_questions(),
            "compound_reference": tuple(self.compound_references),
        }
        for code, ids in warnings.items():
            if ids:
                yield Problem(code, "warning", ids)
        if self._excluded.any():
            yield Problem("excluded", "note", self._ids(self._excluded))
        awaited = [name for name in self._awaited if name in self._columns_read - {*self.run.rows}]
        if awaited:
            yield Problem("awaited", "note", column=", ".join(awaited))

    def _ids(self, rows: Mask) -> tuple[str, ...]:
        return tuple(self.run.rows[ID][rows].tolist())

    def _duplicate_questions(self) -> tuple[str, ...]:
        if QUESTION not in self.run.rows:
            return ()
        is_repeated = pd.Series(self.run.digests[QUESTION]).duplicated(keep=False).to_numpy()
        return self._ids(is_repeated & ~_empty_cells(self.run, QUESTION))

    @cached_property
    def compound_references(self) -> dict[str, list[str]]:
        """By question id, the points of each reference that holds several in one sentence."""
        if REFERENCE not in self.run.rows or REFERENCE not in self._columns_read:
            return {}
        points = map(references.compound_points, self.run.rows[REFERENCE].fillna(""))
        by_id = zip(self.run.rows[ID].tolist(), points, strict=True)
        return {question: found for question, found in by_id if found}

    @cached_property
    def questions(self) -> dict[QuestionKey, int]:
        """The row of each question, by a key that is the same in every configuration."""
        asked = pd.Series(self.run.digests.get(QUESTION, self.run.rows[ID]))
        keys = zip(asked.tolist(), asked.groupby(asked).cumcount().tolist(), strict=True)
        return {key: row for row, key in enumerate(keys)}

    def inputs(self, metric: MetricSpec, row: int) -> dict[str, Any]:
        """Give the cells of one row that a metric reads."""
        read = (*metric.reads, *metric.optional)
        inputs: dict[str, Any] = {}
        for name, column in self._input_columns.items():
            parent, _, key = name.partition(".")
            if name in read:
                inputs[name] = column[row].as_py()
            elif parent in read and parent not in self._input_columns and column[row].is_valid:
                inputs.setdefault(parent, {})[key] = column[row].as_py()
        if REFERENCE in metric.optional and self.run.empty_reference[row]:
            inputs[REFERENCE] = None  # a placeholder must not be taken for the truth
        return inputs

    @cached_property
    def _input_columns(self) -> dict[str, Any]:
        read = self._columns_read.union(*(metric.optional for metric in self.metrics))
        names = [name for name in self.run.rows.columns if {name, name.partition(".")[0]} & read]
        return {name: pa.array(self.run.rows[name]) for name in names}


def screen(
    study: Study,
    metrics: Sequence[MetricSpec],
    exclude: Exclude,
    replays: int,
    awaited: Sequence[str] = (),
) -> list[Screening]:
    """Screen each of the study's runs. A configuration's runs take turns to fill its replays."""
    require_count("replays", replays)
    excluded = exclude is True or _excluded_ids(study, exclude)
    scales = {metric.name: metric.scale for metric in metrics if metric.scale}
    screenings = []
    for config in study.configs:
        given = [run for run in study.runs if run.config == config]
        for first, run in enumerate(given, 1):
            turns = range(first, max(replays, len(given)) + 1, len(given))
            bare = replace(_without_scores(run), scales=scales)
            screenings.append(Screening(bare, turns, metrics, excluded, awaited))
    return screenings


def runs_by_config(screenings: Sequence[Screening]) -> dict[str, dict[Run, Screening]]:
    """Give each configuration's runs in the order of their replays, each with its screening."""
    configs: dict[str, dict[Run, Screening]] = {s.run.config: {} for s in screenings}
    for replay in range(1, max(screening.replays[-1] for screening in screenings) + 1):
        for screening in screenings:
            if replay in screening.replays:
                configs[screening.run.config][replace(screening.run, replay=replay)] = screening
    return configs


def _without_scores(run: Run) -> Run:
    """Keep a run's rows and settings, but nothing that an earlier judge made of them."""
    columns = {ours: name for ours, name in run.origin.columns.items() if ours not in run.scores}
    return Run(
        run.config,
        run.rows,
        run.scores[[]],
        settings=run.settings,
        origin=replace(run.origin, columns=columns),
        provenance=run.provenance,
    )


def _excluded_ids(study: Study, exclude: Exclude) -> set[str]:
    if isinstance(exclude, bool) or not exclude:
        return set()
    ids = {str(exclude)} if isinstance(exclude, str | int) else set(map(str, exclude))
    unknown = ids.difference(*(run.rows[ID] for run in study.runs))
    if unknown:
        examples = ", ".join(study.runs[0].rows[ID][:5])
        raise InputError(f"no question has the id {min(unknown)!r}; ids look like {examples}")
    return ids


def _empty_cells(run: Run, name: str) -> Mask:
    column = run.rows[name]
    if name == REFERENCE:
        return run.empty_reference | references.says_no_answer(column)
    if name in (QUESTION, ANSWER):
        return column.fillna("").str.fullmatch(_BLANK).to_numpy(dtype=bool)
    return column.isna().to_numpy()


def _has_no_text(contexts: pd.Series) -> Mask:
    """Find the cells that are a list with no text in it. A null is not one."""
    lists = pa.array(contexts)
    has_text = pc.invert(pc.match_substring_regex(pc.list_flatten(lists), f"^{_BLANK}$"))
    is_empty: Mask = contexts.notna().to_numpy(copy=True)
    is_empty[np.asarray(pc.list_parent_indices(lists).filter(has_text))] = False
    return is_empty
