"""Which questions each metric can score, and what stands in the way of the others."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue, references
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.errors import InputError, require_count
from ragaskit.retrieval import ruler_metrics as ruler
from ragaskit.running.metrics import OUTPUTS, MetricSpec
from ragaskit.study import Run, Study
from ragaskit.study.run import EXCLUDED

Mask = NDArray[np.bool_]
Exclude = bool | Iterable[str | int]
# A question's fingerprint, and how many earlier rows of its table ask the same.
QuestionKey = tuple[int, int]

EMPTY_RETRIEVAL = "empty_retrieval"
_BLANK = r"[\s\x{a0}\x{3000}\x{200b}]*"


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
        self.run, self.replays, self.metrics, self.awaited = run, replays, metrics, awaited
        self.columns_read = {column for metric in metrics for column in metric.reads}
        self.excludes_unusable = exclude is True
        self.excluded = run.rows[ID].isin(exclude if isinstance(exclude, set) else []).to_numpy()
        self.failed = ruler.failed(run.rows)
        self.empty_retrieval = _has_empty_contexts(run) & ~self.failed
        # Each of these is by metric.
        self.missing_columns: dict[str, list[str]] = {}
        self.flaws: dict[str, dict[str, Mask]] = {}  # for each kind of flaw, the rows that have it
        self.left_out: dict[str, Mask] = {}
        self.scores: dict[str, NDArray[np.float64]] = {}  # those that need no judge
        self.causes: dict[str, NDArray[Any]] = {}  # why a row will have no score, or None
        self.to_judge: dict[str, Mask] = {}
        for metric in metrics:
            self._find_flaws(metric)
            self._score_without_judge(metric)

    def _find_flaws(self, metric: MetricSpec) -> None:
        missing = self._find_missing_columns(metric)
        flaws: dict[str, Mask] = {}
        if not metric.is_ruler:
            for column in metric.reads:
                if column in self.run.rows:
                    code, rows = self._empty_cells[column]
                    flaws[code] = rows | flaws.get(code, False)
        elif not missing:
            flaws = ruler.unusable(self.run.rows, metric.name)
        flaws = {code: rows & ~self.failed & ~self.excluded for code, rows in flaws.items()}
        self.missing_columns[metric.name], self.flaws[metric.name] = missing, flaws
        self.left_out[metric.name] = np.any([self.excluded, *flaws.values()], 0) | bool(missing)

    def _find_missing_columns(self, metric: MetricSpec) -> list[str]:
        if metric.is_ruler and ruler.is_by_id(self.run.rows, metric.name):
            return []
        # A dict is spread over columns such as `rubrics.score1`.
        parents = [name.partition(".")[0] for name in self.run.rows.columns]
        present = {*self.run.rows, *parents, *self.awaited}
        if self.failed.all():
            present.update(OUTPUTS)
        return [name for name in metric.reads if name not in present]

    @cached_property
    def _empty_cells(self) -> dict[str, tuple[str, Mask]]:
        """For each column that is read, the name of its flaw and the rows that have it."""
        found = {}
        for name in self.columns_read.intersection(self.run.rows.columns):
            column = self.run.rows[name]
            if name == REFERENCE:
                is_empty = self.run.empty_reference | references.says_no_answer(column)
                found[name] = "empty_reference", is_empty
            elif name in (QUESTION, ANSWER):
                code = "empty_question" if name == QUESTION else "empty_answer"
                found[name] = code, _is_blank(column)
            else:
                code = "missing_contexts" if name == CONTEXTS else "missing_input"
                found[name] = code, column.isna().to_numpy()
        return found

    def _score_without_judge(self, metric: MetricSpec) -> None:
        scores = np.full(len(self.run), np.nan)
        causes = np.full(len(self.run), None, dtype=object)
        if metric.is_ruler:
            scores = ruler.score(self.run.rows, metric.name).copy()
        elif CONTEXTS in metric.reads and metric.name in catalogue.METRICS:
            # Where lower is better, a 0 would reward the failure.
            if catalogue.METRICS[metric.name].lower_is_better:
                causes[self.empty_retrieval] = EMPTY_RETRIEVAL
            else:
                scores[self.empty_retrieval] = catalogue.METRICS[metric.name].low
        if self.failed.any():
            causes[self.failed] = ruler.failure_causes(self.run.rows)[self.failed]
        causes[self.left_out[metric.name]] = EXCLUDED
        scores[pd.notna(causes)] = np.nan
        self.scores[metric.name], self.causes[metric.name] = scores, causes
        self.to_judge[metric.name] = np.isnan(scores) & pd.isna(causes)

    def ids(self, rows: Mask) -> tuple[str, ...]:
        return tuple(self.run.rows[ID][rows].tolist())

    def duplicate_questions(self) -> tuple[str, ...]:
        if QUESTION not in self.run.rows:
            return ()
        is_repeated = pd.Series(self.run.digests[QUESTION]).duplicated(keep=False).to_numpy()
        return self.ids(is_repeated & ~_is_blank(self.run.rows[QUESTION]))

    @cached_property
    def compound_references(self) -> dict[str, list[str]]:
        """By question id, the points of each reference that holds several in one sentence."""
        if REFERENCE not in self.run.rows or REFERENCE not in self.columns_read:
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
        read = self.columns_read.union(*(metric.optional for metric in self.metrics))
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


def _is_blank(texts: pd.Series) -> Mask:
    return texts.fillna("").str.fullmatch(_BLANK).to_numpy(dtype=bool)


def _has_empty_contexts(run: Run) -> Mask:
    """Find the rows whose contexts are a list with no text in it. A null is not one."""
    if CONTEXTS not in run.rows:
        return np.zeros(len(run), dtype=bool)
    lists = pa.array(run.rows[CONTEXTS])
    has_text = pc.invert(pc.match_substring_regex(pc.list_flatten(lists), f"^{_BLANK}$"))
    is_empty: Mask = run.rows[CONTEXTS].notna().to_numpy(copy=True)
    is_empty[np.asarray(pc.list_parent_indices(lists).filter(has_text))] = False
    return is_empty
