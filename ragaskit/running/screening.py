"""Which questions of a run each metric can score, and what stands in the way of the others."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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

EMPTY_RETRIEVAL = "empty_retrieval"
_BLANK = r"[\s\x{a0}\x{3000}\x{200b}]*"


@dataclass(frozen=True, eq=False)
class Screening:
    """One run's rows, held against the metrics that are to score them."""

    run: Run
    metrics: Sequence[MetricSpec]
    exclude_unusable: bool = False
    excluded_ids: Collection[str] = ()
    awaited: Collection[str] = ()  # columns that a bare test set is not expected to have yet

    @cached_property
    def failed(self) -> Mask:
        return ruler.failed(self.run.rows)

    @cached_property
    def excluded(self) -> Mask:
        return self.run.rows[ID].isin(list(self.excluded_ids)).to_numpy()

    @cached_property
    def empty_retrieval(self) -> Mask:
        if CONTEXTS not in self.run.rows:
            return self._none
        lists = pa.array(self.run.rows[CONTEXTS])
        has_text = pc.invert(pc.match_substring_regex(pc.list_flatten(lists), f"^{_BLANK}$"))
        empty: Mask = self.run.rows[CONTEXTS].notna().to_numpy(copy=True)
        empty[np.asarray(pc.list_parent_indices(lists).filter(has_text))] = False
        return empty & ~self.failed

    def absent(self, metric: MetricSpec) -> list[str]:
        """The columns that the metric reads and the run lacks."""
        if metric.is_ruler and ruler.is_by_id(self.run.rows, metric.name):
            return []
        outputs = OUTPUTS if self.failed.all() else ()
        # A dict is spread over columns such as `rubrics.score1`.
        nested = [name.partition(".")[0] for name in self.run.rows.columns]
        present = {*self.run.rows, *nested, *self.awaited, *outputs}
        return [name for name in metric.reads if name not in present]

    @cached_property
    def problems(self) -> dict[str, dict[str, Mask]]:
        """For each metric and each kind of problem, the rows that have it."""
        columns = {column for metric in self.metrics for column in metric.reads}
        flaws = {name: self._flaws(name) for name in columns if name in self.run.rows}
        found = {}
        for metric in self.metrics:
            own: dict[str, Mask] = {}
            if not metric.is_ruler:
                for name in metric.reads:
                    for code, rows in flaws.get(name, {}).items():
                        own[code] = rows | own.get(code, self._none)
            elif not self.absent(metric):
                own = ruler.unusable(self.run.rows, metric.name)
            asked = ~self.failed & ~self.excluded
            found[metric.name] = {code: rows & asked for code, rows in own.items()}
        return found

    def unusable(self, metric: MetricSpec) -> Mask:
        rows = np.full(len(self.run), bool(self.absent(metric)))
        for flawed in self.problems[metric.name].values():
            rows |= flawed
        return rows

    def unjudged(self, metric: MetricSpec) -> pd.DataFrame:
        """Each row's `score` or `cause` where no judge is needed for it; else neither."""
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
        causes[self.unusable(metric) | self.excluded] = EXCLUDED
        scores[pd.notna(causes)] = np.nan
        return pd.DataFrame({"score": scores, "cause": pd.array(causes, dtype="str")})

    def to_judge(self, metric: MetricSpec) -> Mask:
        return self.unjudged(metric).isna().all(axis="columns").to_numpy()

    @cached_property
    def duplicates(self) -> Mask:
        if QUESTION not in self.run.rows:
            return self._none
        asked = pd.Series(self.run.digests[QUESTION])
        return asked.duplicated(keep=False).to_numpy() & ~self._blank(QUESTION)

    @cached_property
    def compound(self) -> dict[int, list[str]]:
        """The rows whose reference holds several requirements in one sentence, with its points."""
        if REFERENCE not in self.run.rows or all(REFERENCE not in m.reads for m in self.metrics):
            return {}
        points = map(references.compound_points, self.run.rows[REFERENCE].fillna(""))
        return {row: found for row, found in enumerate(points) if found}

    def ids(self, rows: Mask | list[int]) -> list[str]:
        return list(self.run.rows[ID].iloc[rows])

    @property
    def _none(self) -> Mask:
        return np.zeros(len(self.run), dtype=bool)

    def _blank(self, name: str) -> Mask:
        return self.run.rows[name].fillna("").str.fullmatch(_BLANK).to_numpy(dtype=bool)

    def _flaws(self, name: str) -> dict[str, Mask]:
        column = self.run.rows[name]
        if name == REFERENCE:
            no_answer = references.says_no_answer(column)
            return {"empty_reference": self.run.empty_reference | no_answer}
        if name == QUESTION:
            return {"empty_question": self._blank(name)}
        if name == ANSWER:
            return {"empty_answer": self._blank(name)}
        code = "missing_contexts" if name == CONTEXTS else "missing_input"
        return {code: column.isna().to_numpy()}


def screen(
    study: Study,
    metrics: Sequence[MetricSpec],
    exclude: Exclude,
    replays: int,
    awaited: Sequence[str] = (),
) -> list[Screening]:
    """One screening for each run that is to be made. Given runs take turns to fill the replays."""
    require_count("replays", replays)
    ids = _excluded_ids(study, exclude)
    scales = {metric.name: metric.scale for metric in metrics if metric.scale}
    screenings = []
    for config in study.configs:
        given = [run for run in study.runs if run.config == config]
        for replay in range(max(replays, len(given))):
            run = _unscored(given[replay % len(given)])
            run = replace(run, replay=replay + 1, scales=scales)
            screenings.append(Screening(run, metrics, exclude is True, ids, awaited))
    return screenings


def _unscored(run: Run) -> Run:
    """The run's rows and settings, without anything that an earlier judge made of them."""
    columns = {
        ours: theirs for ours, theirs in run.origin.columns.items() if ours not in run.scores
    }
    origin = replace(run.origin, columns=columns)
    bare = Run(run.config, run.rows, run.scores[[]], settings=run.settings, origin=origin)
    return replace(bare, provenance=run.provenance)


def _excluded_ids(study: Study, exclude: Exclude) -> set[str]:
    if isinstance(exclude, bool) or not exclude:
        return set()
    ids = {str(exclude)} if isinstance(exclude, str | int) else set(map(str, exclude))
    unknown = ids.difference(*(run.rows[ID] for run in study.runs))
    if unknown:
        examples = ", ".join(study.runs[0].rows[ID][:5])
        raise InputError(f"no question has the id {min(unknown)!r}; ids look like {examples}")
    return ids
