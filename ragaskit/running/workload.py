"""What a call has to do: its models and metrics, the scores that are left, and their order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.catalogue import ID, QUESTION, REFERENCE
from ragaskit.running.endpoint import Endpoint, EndpointChat, EndpointEmbedder
from ragaskit.running.estimate import chain_length
from ragaskit.running.judge import Family, Judge, embedding_address, local_model
from ragaskit.running.local_judge import LocalChat
from ragaskit.running.metrics import MetricSpec, prompt_family
from ragaskit.running.ragas_adapter import RAGAS_VERSION, Scorer, silence_telemetry
from ragaskit.running.requests import Chat, Embedder
from ragaskit.running.screening import Mask, Screening
from ragaskit.running.user_models import UserModel
from ragaskit.store import reading
from ragaskit.store.writing import Result, ScoreKey, Store, key_of
from ragaskit.study.history import stored_name
from ragaskit.study.run import Run, Stopping
from ragaskit.study.study import part_of

# A question's fingerprint, and how many earlier rows of its run ask the same.
QuestionKey = tuple[int, int]


def chat_of(judge: Judge, family: Family) -> Chat:
    local = local_model(judge)
    if local:
        return LocalChat(local)
    if isinstance(judge.model, str):
        return EndpointChat(judge, family)
    return UserModel(judge.model)


class Models:
    """A Judge made ready for a run: its clients, its metrics, and the record that identifies it."""

    def __init__(self, judge: Judge, metrics: Sequence[MetricSpec]) -> None:
        silence_telemetry()
        self.judge, self.family = judge, prompt_family(judge, metrics)
        self.scorers = {m.name: Scorer(m, self.family) for m in metrics if not m.is_ruler}
        if local_model(judge):  # it takes the whole processor, and as long as it needs
            self.judge = replace(judge, workers=1, timeout=1e9)
        self.chat = chat_of(judge, self.family)
        self.embedder: Embedder
        if isinstance(judge.embedding_model, str):
            self.embedder = EndpointEmbedder(embedding_address(judge))
        else:
            self.embedder = UserModel(judge.embedding_model)

    @property
    def endpoints(self) -> list[Endpoint]:
        """The servers that these metrics will call."""
        used = {kind for scorer in self.scorers.values() for kind in scorer.spec.uses}
        clients = {"chat": self.chat, "embeddings": self.embedder}
        return [c for kind, c in clients.items() if kind in used and isinstance(c, Endpoint)]

    @property
    def identity(self) -> dict[str, Any]:
        """What is equal only where a stored score can stand for a fresh one."""
        prompts: str = self.family
        if self._changed:
            prompts += ", with a changed " + ", ".join(map(" ".join, sorted(self._changed.items())))
        models = key_of(self.chat.identity, self.embedder.identity).hex()
        return {"models": models, "prompts": prompts, "ragas": RAGAS_VERSION}

    @property
    def record(self) -> dict[str, Any]:
        """What a run says of its judge."""
        if not any(scorer.spec.uses for scorer in self.scorers.values()):
            return {}
        sampling = dict(self.chat.sampling)
        if not local_model(self.judge):
            sampling["embedding_model"] = self.embedder.name
        record = {
            "model": self.chat.name,
            "prompts": self.family,
            "sampling": sampling,
            "ragas_version": RAGAS_VERSION,
            "prompt_hashes": {name: scorer.signature for name, scorer in self.scorers.items()},
            "uses": {name: scorer.spec.uses for name, scorer in self.scorers.items()},
        }
        if self._changed:
            record["changed"] = self._changed
        return record

    @property
    def _changed(self) -> dict[str, str]:
        return {name: s.signature for name, s in self.scorers.items() if s.is_changed}


class Workload:
    """One run's part of the work. Making one stores the scores that need no judge."""

    def __init__(self, store: Store, config: int, screening: Screening, run: Run) -> None:
        self._store, self._screening = store, screening
        self.config, self.run, self.metrics = config, run, screening.metrics
        self.left: dict[str, Mask] = {}
        self.tried: dict[str, set[int]] = {}  # the rows that an earlier call could not score
        self.kept = 0  # scores that an earlier call made
        for metric in self.metrics:
            self._open(metric)

    def _open(self, metric: MetricSpec) -> None:
        known = self._screening.unjudged(metric).dropna(how="all")
        results = []
        for row, score, cause in known.itertuples():
            result = Result(cause=cause) if isinstance(cause, str) else Result(score)
            results.append((self.cell(metric.name, row), result))
        self._store.add_results(results)
        outcomes = self._store.outcomes(self.config, self.run.replay, metric.name)
        wanted = self._screening.to_judge(metric)
        done = np.zeros(len(wanted), dtype=bool)
        done[[row for row, scored in outcomes.items() if scored]] = True
        self.left[metric.name] = wanted & ~done
        self.tried[metric.name] = {row for row, scored in outcomes.items() if not scored}
        self.kept += int((wanted & done).sum())

    def cell(self, metric: str, row: int) -> ScoreKey:
        return ScoreKey(self.config, self.run.replay, metric, row)

    @cached_property
    def questions(self) -> list[QuestionKey]:
        run = self._screening.run
        asked = pd.Series(run.digests.get(QUESTION, run.rows[ID]))
        return list(zip(asked.tolist(), asked.groupby(asked).cumcount().tolist(), strict=True))

    def inputs(self, metric: MetricSpec, row: int) -> dict[str, Any]:
        read = (*metric.reads, *metric.optional)
        inputs: dict[str, Any] = {}
        for name, column in self._columns.items():
            parent, _, key = name.partition(".")
            if name in read:
                inputs[name] = column[row].as_py()
            elif parent in read and parent not in self._columns and column[row].is_valid:
                inputs.setdefault(parent, {})[key] = column[row].as_py()
        if REFERENCE in metric.optional and self.run.empty_reference[row]:
            inputs[REFERENCE] = None  # a placeholder must not be taken for the truth
        return inputs

    @cached_property
    def _columns(self) -> Mapping[str, Any]:
        read = {name for metric in self.metrics for name in (*metric.reads, *metric.optional)}
        names = [name for name in self.run.rows.columns if {name, name.partition(".")[0]} & read]
        return {name: pa.array(self.run.rows[name]) for name in names}

    def scored(self) -> Run:
        """The run, with the results that the store has for it now."""
        run = reading.scored(self._store.database, self.config, self.run, list(self.left))
        if self.run.provenance.superseded:  # only a look at the whole store numbers the versions
            return replace(run, provenance=self.run.provenance)
        return run

    def part(self, metric: str, rows: Mask) -> Run:
        """The run with only these rows, and their stored results for one metric."""
        run = reading.results(self._store.database, self.config, self.run, [metric], {})
        return part_of(run, rows, [metric])

    def is_whole(self, metric: str) -> bool:
        """Whether every question has been judged, and counts."""
        return not self.left[metric].any() and self.sample(metric) is None

    def sample(self, metric: str) -> list[int] | None:
        """The only rows that count, if the metric was stopped early."""
        rows: list[int] | None = self._facts("samples").get(metric)
        return rows

    def stopping(self, metric: str) -> Stopping | None:
        rule = self._facts("stopping").get(metric)
        return Stopping(**rule) if rule else None

    def set_stopping(self, metric: str, rule: Stopping | None, rows: list[int] | None) -> None:
        self._store.set_stopping(self.config, self.run.replay, metric, rule, rows)

    def _facts(self, kind: str) -> dict[str, Any]:
        return dict(self._store.facts(self.config, self.run.replay).get(kind, {}))


def open_workloads(store: Store, models: Models, runs: Sequence[Screening]) -> list[Workload]:
    """Register each configuration in the store, and see what is left to do for it."""
    workloads = []
    for name in dict.fromkeys(screening.run.config for screening in runs):
        replays = [screening for screening in runs if screening.run.config == name]
        judged = [replace(screening.run, judge=models.record) for screening in replays]
        signatures = _signatures(models, replays)
        stored_as = stored_name(name, judged[0].provenance)
        config = store.add_config(stored_as, judged, models.identity, signatures)
        for screening, run in zip(replays, judged, strict=True):
            workloads.append(Workload(store, config, screening, run))
    return workloads


def _signatures(models: Models, replays: Sequence[Screening]) -> dict[str, str]:
    """Each metric's identity in the store. Leaving out other questions makes it another metric."""
    distinct = {id(screening.run.rows): screening for screening in replays}.values()
    signatures = {}
    for metric in replays[0].metrics:
        left_out = [np.flatnonzero(s.unusable(metric) | s.excluded).tolist() for s in distinct]
        own = None if metric.is_ruler else models.scorers[metric.name].signature
        signatures[metric.name] = key_of(own, list(dict.fromkeys(map(tuple, left_out)))).hex()
    return signatures


@dataclass(frozen=True)
class Assignment:
    """One metric on one question in one replay, with the row of each run that needs it."""

    replay: int
    question: QuestionKey
    metric: MetricSpec
    rows: Sequence[tuple[Workload, int]]


def assignments(workloads: Sequence[Workload], workers: int) -> Iterator[Assignment]:
    """All that is left, question by question, so that a run cut short has whole rows."""
    metrics = longest_first(workloads[0].metrics)
    for replay in sorted({work.run.replay for work in workloads}):
        places = places_of_questions([work for work in workloads if work.run.replay == replay])
        # The last ones go metric by metric, longest first, so that no chain of calls ends alone.
        questions, ending = list(places), 2 * workers
        order = [(question, metric) for question in questions[:-ending] for metric in metrics]
        order += [(question, metric) for metric in metrics for question in questions[-ending:]]
        for question, metric in order:
            rows = [(work, row) for work, row in places[question] if work.left[metric.name][row]]
            if rows:
                yield Assignment(replay, question, metric, rows)


def longest_first(metrics: Sequence[MetricSpec]) -> list[MetricSpec]:
    return sorted(metrics, key=chain_length, reverse=True)


def places_of_questions(
    workloads: Sequence[Workload],
) -> dict[QuestionKey, list[tuple[Workload, int]]]:
    """For each question, its row in each run that asks it."""
    places: dict[QuestionKey, list[tuple[Workload, int]]] = {}
    for work in workloads:
        for row, question in enumerate(work.questions):
            places.setdefault(question, []).append((work, row))
    return places
