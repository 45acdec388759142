"""Which questions of a run each metric can score, and what stands in the way of the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue, references
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.retrieval import ruler_metrics as ruler
from ragaskit.running.metrics import Chosen
from ragaskit.study import Run
from ragaskit.study.run import EXCLUDED

Mask = NDArray[np.bool_]

EMPTY_RETRIEVAL = "empty_retrieval"
_BLANK = r"[\s\x{a0}\x{3000}\x{200b}]*"


@dataclass(frozen=True, eq=False)
class Screening:
    run: Run
    metrics: Sequence[Chosen]
    exclude_unusable: bool = False
    excluded_ids: Collection[str] = ()
    awaited: Collection[str] = ()  # columns that a bare test set is not expected to have yet

    @cached_property
    def failed(self) -> Mask:
        return ruler.failed(self.run.rows)

    @cached_property
    def named(self) -> Mask:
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

    def absent(self, metric: Chosen) -> list[str]:
        """The columns that the metric reads and the run lacks."""
        outputs = (ANSWER, CONTEXTS, catalogue.TITLES) if self.failed.all() else ()
        return [c for c in metric.reads if c not in (*self.run.rows, *self.awaited, *outputs)]

    @cached_property
    def problems(self) -> dict[str, dict[str, Mask]]:
        """For each metric and each kind of problem, the rows that have it."""
        columns = {column for metric in self.metrics for column in metric.reads}
        flaws = {name: self._flaws(name) for name in columns if name in self.run.rows}
        found = {}
        for metric in self.metrics:
            if metric.is_ruler:
                own = {} if self.absent(metric) else ruler.unusable(self.run.rows, metric.name)
            else:
                own = {k: v for name in metric.reads for k, v in flaws.get(name, {}).items()}
            asked = ~self.failed & ~self.named
            found[metric.name] = {code: rows & asked for code, rows in own.items()}
        return found

    def unusable(self, metric: Chosen) -> Mask:
        everywhere = self._none | bool(self.absent(metric))
        return reduce(np.logical_or, self.problems[metric.name].values(), everywhere)

    def settled(self, metric: Chosen) -> pd.DataFrame:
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
        causes[self.unusable(metric) | self.named] = EXCLUDED
        scores[pd.notna(causes)] = np.nan
        return pd.DataFrame({"score": scores, "cause": pd.array(causes, dtype="str")})

    def to_judge(self, metric: Chosen) -> Mask:
        return self.settled(metric).isna().all(axis="columns").to_numpy()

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
        if name in (QUESTION, ANSWER):
            return {"empty_question" if name == QUESTION else "empty_answer": self._blank(name)}
        return {
            "missing_contexts" if name == CONTEXTS else "missing_input": column.isna().to_numpy()
        }
