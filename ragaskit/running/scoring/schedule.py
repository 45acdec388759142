"""The scores that are left to judge, in the order that keeps every worker busy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.catalogue import ID, QUESTION, REFERENCE
from ragaskit.running.metrics import Chosen
from ragaskit.running.preflight.estimate import chain_length
from ragaskit.running.preflight.screening import Mask, Screening
from ragaskit.store.writing import Cell, Result, Store

# A question's fingerprint, and how many earlier rows of its run ask the same.
Question = tuple[int, int]


@dataclass(eq=False)
class Workload:
    """One run's part of the work."""

    config: int
    screening: Screening
    left: dict[str, Mask]
    tried: dict[str, set[int]]  # the rows that an earlier call could not score
    kept: int  # scores that an earlier call made

    @classmethod
    def open(cls, store: Store, config: int, screening: Screening) -> "Workload":
        """Store the scores that need no judge, and see which of the rest are there already."""
        work, replay = cls(config, screening, {}, {}, 0), screening.run.replay
        for metric in screening.metrics:
            store.add_results(
                (Cell(config, replay, metric.name, row), _result(score, cause))
                for row, score, cause in screening.settled(metric).dropna(how="all").itertuples()
            )
            outcomes = store.outcomes(config, replay, metric.name)
            wanted = screening.to_judge(metric)
            done = np.zeros(len(wanted), dtype=bool)
            done[[row for row, scored in outcomes.items() if scored]] = True
            work.left[metric.name] = wanted & ~done
            work.tried[metric.name] = {row for row, scored in outcomes.items() if not scored}
            work.kept += int((wanted & done).sum())
        return work

    @property
    def questions(self) -> Iterator[Question]:
        run = self.screening.run
        asked = pd.Series(run.digests.get(QUESTION, run.rows[ID]))
        return zip(asked.tolist(), asked.groupby(asked).cumcount().tolist(), strict=True)

    def inputs(self, metric: Chosen, row: int) -> dict[str, Any]:
        names = [name for name in (*metric.reads, *metric.optional) if name in self._columns]
        inputs = {name: self._columns[name][row].as_py() for name in names}
        if REFERENCE in metric.optional and self.screening.run.empty_reference[row]:
            inputs[REFERENCE] = None  # a placeholder must not be taken for the truth
        return inputs

    @cached_property
    def _columns(self) -> Mapping[str, Any]:
        rows = self.screening.run.rows
        read = {name for m in self.screening.metrics for name in (*m.reads, *m.optional)}
        return {name: pa.array(rows[name]) for name in read if name in rows}


@dataclass(frozen=True)
class Assignment:
    """One metric on one question in one replay, with the row of each run that needs it."""

    replay: int
    question: Question
    metric: Chosen
    rows: Sequence[tuple[Workload, int]]


def assignments(workloads: Sequence[Workload], workers: int) -> Iterator[Assignment]:
    metrics = sorted(workloads[0].screening.metrics, key=chain_length, reverse=True)
    for replay in sorted({work.screening.run.replay for work in workloads}):
        places: dict[Question, list[tuple[Workload, int]]] = {}
        for work in (work for work in workloads if work.screening.run.replay == replay):
            for row, question in enumerate(work.questions):
                places.setdefault(question, []).append((work, row))
        # Question by question, so that a run cut short has whole rows. The last ones go metric by
        # metric, longest first, so that no chain of calls is left to run on alone at the end.
        questions, ending = list(places), 2 * workers
        early = ((question, metric) for question in questions[:-ending] for metric in metrics)
        late = ((question, metric) for metric in metrics for question in questions[-ending:])
        for order in (early, late):
            for question, metric in order:
                if rows := [(w, row) for w, row in places[question] if w.left[metric.name][row]]:
                    yield Assignment(replay, question, metric, rows)


def _result(score: float, cause: str | float) -> Result:
    return Result(cause=cause) if isinstance(cause, str) else Result(score)
