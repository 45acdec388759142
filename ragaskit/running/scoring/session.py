"""Judging what is left of a study."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from typing import Any

from ragaskit.privacy import cause_of
from ragaskit.running.asking.chat import Asker
from ragaskit.running.asking.embeddings import Embeddings
from ragaskit.running.asking.job import CURRENT, Job, NotEmbeddedError, Round
from ragaskit.running.asking.replies import NO_STATEMENTS
from ragaskit.running.asking.traffic import Traffic
from ragaskit.running.scoring import verdicts
from ragaskit.running.scoring.ragas_metrics import Scorer
from ragaskit.running.scoring.schedule import Assignment, Workload, assignments
from ragaskit.running.scoring.setup import Setup
from ragaskit.store.writing import Cell, Result, Store, key_of
from ragaskit.wording import Phrase, phrase

# More rounds are open than there are workers, since some only wait for a batch of embeddings.
_ROUNDS_PER_WORKER = 4
# A run gives up after many failures in a row, or after a few that took a long time.
MANY_FAILURES, FEW_FAILURES, LONG_SECONDS = 200, 10, 120


class _HopelessError(Exception):
    """Ends the run's tasks, but not the call: what was scored is still returned."""


class Session:
    def __init__(self, setup: Setup, store: Store, workloads: Sequence[Workload]) -> None:
        self._setup, self._store, self._workloads = setup, store, workloads
        self._traffic = Traffic(setup.judge)
        self._asker = Asker(setup.chat, self._traffic, store)
        self._tasks = asyncio.TaskGroup()
        self._embeddings = Embeddings(
            setup.embedder, setup.embedding_identity, self._traffic, store, self._tasks
        )
        self._judge = key_of(setup.chat_identity).hex()
        self._failures_in_a_row, self._last_success = 0, time.monotonic()
        self._gave_up, self._last_failure = 0, ""
        self.total = sum(int(left.sum()) for work in workloads for left in work.left.values())
        self.done = self.failed = 0
        self.reused = sum(work.kept for work in workloads)

    async def run(self) -> None:
        workers = self._setup.judge.workers
        waiting = assignments(self._workloads, workers)
        try:
            async with AsyncExitStack() as stack:
                await self._setup.connect(stack)
                async with self._tasks:
                    for _ in range(min(_ROUNDS_PER_WORKER * workers, self.total)):
                        self._tasks.create_task(self._work_through(waiting))
                        await asyncio.sleep(0)  # the first requests leave while prompts are built
        except ExceptionGroup as errors:
            if not isinstance(errors.exceptions[0], _HopelessError):
                raise errors.exceptions[0] from None
        self._store.confirm()

    def notes(self, store: str) -> Iterator[Phrase]:
        if self.reused:
            total = self.total + sum(work.kept for work in self._workloads)
            yield phrase("running.notes.reused", reused=self.reused, total=total, store=store)
        if self._setup.judge.local_model:
            yield phrase("running.notes.local")
        if self._traffic.timeouts:
            yield self._traffic.diagnosis
        if self._gave_up:
            yield phrase("running.notes.gave_up", n=self._gave_up)
        if self.failed:
            yield phrase("running.notes.failed", n=self.failed, cause=self._last_failure)

    def account(self) -> Iterator[Phrase]:
        if not self._traffic.requests or self._setup.judge.local_model:
            return
        yield phrase(
            "running.notes.account",
            requests=self._traffic.requests,
            prompt=self._asker.prompt_tokens,
            completion=self._asker.completion_tokens,
            embedding=self._embeddings.tokens,
        )

    async def _work_through(self, waiting: Iterator[Assignment]) -> None:
        for task in waiting:
            scope = f"{self._judge} {task.replay} {task.question} {task.metric.name}"
            shared = Round(scope, self._asker, self._embeddings, self._tasks)
            jobs = [self._judge_row(shared, task, work, row) for work, row in task.rows]
            await asyncio.wait([self._tasks.create_task(job) for job in jobs])

    async def _judge_row(self, shared: Round, task: Assignment, work: Workload, row: int) -> None:
        name = task.metric.name
        job = Job(Cell(work.config, task.replay, name, row), shared)
        CURRENT.set(job)
        result = await _result(job, self._setup.scorers[name], work.inputs(task.metric, row))
        self._store.add_results([(job.cell, result)])
        self._store.confirm()
        self.done += 1
        self.reused += not shared.reused.isdisjoint(reply.key for reply in job.replies)
        if job.failure is None:
            self._failures_in_a_row, self._last_success = 0, time.monotonic()
        else:
            self._count_failure(job.failure.cause, is_new=row not in work.tried[name])

    def _count_failure(self, cause: str, is_new: bool) -> None:
        self.failed += 1
        self._last_failure = cause
        # Questions that always fail must not keep a resumed run from reaching the others.
        self._failures_in_a_row += is_new
        is_long = time.monotonic() - self._last_success > LONG_SECONDS
        if self._failures_in_a_row >= (FEW_FAILURES if is_long else MANY_FAILURES):
            self._gave_up = self._failures_in_a_row
            raise _HopelessError


async def _result(job: Job, scorer: Scorer, inputs: dict[str, Any]) -> Result:
    score, cause = math.nan, "metric_failed: its result is not a number"
    try:
        score = await _score(job, scorer, inputs)
    except Exception as error:  # a metric may raise anything, and one row must not end the run
        cause = f"metric_failed: {cause_of(error)}"
    if job.failure:
        return Result(cause=job.failure.cause, unusable_reply=job.failure.reply)
    if verdicts.lacks_statements(job.replies):
        return Result(cause=NO_STATEMENTS)
    if not math.isfinite(score):
        return Result(cause=cause)
    rulings = verdicts.behind(scorer.chosen.name, job.replies)
    return Result(score, verdicts=rulings, replies=[reply.key for reply in job.replies])


async def _score(job: Job, scorer: Scorer, inputs: dict[str, Any]) -> float:
    while True:
        try:
            return float(await scorer.score(inputs))
        except NotEmbeddedError as error:
            await job.embed(error.texts)
            job.start_again()
