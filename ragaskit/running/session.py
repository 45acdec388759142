"""Judging what is left of a study, and saying how it went."""

import asyncio
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ragaskit.calls.background import wait_for
from ragaskit.privacy import cause_of, redact
from ragaskit.running import replies
from ragaskit.running.judge import Judge, local_model
from ragaskit.running.preflight import warnings_on
from ragaskit.running.ragas_adapter import Scorer
from ragaskit.running.requests import (
    CURRENT_JOB,
    Asker,
    EmbeddingBatcher,
    Job,
    NotEmbeddedError,
    ReplyPool,
    RequestLimiter,
    log,
)
from ragaskit.running.screening import Screening
from ragaskit.running.workload import Assignment, Models, Workload, assignments, open_workloads
from ragaskit.store.database import writing
from ragaskit.store.reading import partial_note
from ragaskit.store.writing import Result, Store, key_of
from ragaskit.study import Study
from ragaskit.wording import Phrase, Wording, phrase

# More assignments are open than there are workers, since some only wait for embeddings.
_ASSIGNMENTS_PER_WORKER = 4
# A run gives up after many failures in a row, or after a few that took a long time.
MANY_FAILURES, FEW_FAILURES, LONG_SECONDS = 200, 10, 120
_SECONDS_BETWEEN_LOG_LINES = 30


def judge_study(
    runs: Sequence[Screening], judge: Judge, path: Path | None, progress: bool
) -> Study:
    """Score runs that have passed the pre-flight, through the store at `path`."""
    models = Models(judge, runs[0].metrics)
    for endpoint in models.endpoints:
        endpoint.require_key()
    if progress:
        for warning in warnings_on(runs):
            log.warning(warning)
    with writing(path) as database:
        store = Store(database)
        workloads = open_workloads(store, models, runs)
        session = Session(models, store, workloads)
        _show_while_running(session, progress)
        scored = [work.scored() for work in workloads]
    notes = [*session.notes(path.name if path else ""), *partial_note(scored)]
    if progress:
        for note in notes:
            log.warning(Wording()(note))
    return Study(tuple(scored), notes=(*notes, *session.account()))


class _GaveUpError(Exception):
    """Ends the run's tasks, but not the call: what was scored is still returned."""


class Session:
    """One call's work on the event loop."""

    def __init__(self, models: Models, store: Store, workloads: Sequence[Workload]) -> None:
        self._models, self._store, self._workloads = models, store, workloads
        self._tasks = asyncio.TaskGroup()
        self._limiter = RequestLimiter(models.judge)
        self._asker = Asker(models.chat, self._limiter, store)
        self._embeddings = EmbeddingBatcher(models.embedder, self._limiter, store, self._tasks)
        self._judge = key_of(models.chat.identity).hex()
        self._failures_in_a_row, self._last_success = 0, time.monotonic()
        self._gave_up, self._last_failure = False, ""
        self._kept = sum(work.kept for work in workloads)
        self._reused = 0
        self.total = sum(int(left.sum()) for work in workloads for left in work.left.values())
        self.done = self.failed = 0

    async def run(self) -> None:
        workers = self._models.judge.workers
        waiting = assignments(self._workloads, workers)
        try:
            async with self._tasks:
                for _ in range(min(_ASSIGNMENTS_PER_WORKER * workers, self.total)):
                    self._tasks.create_task(self._work_through(waiting))
                    await asyncio.sleep(0)  # the first requests leave while prompts are built
        except ExceptionGroup as errors:
            if not isinstance(errors.exceptions[0], _GaveUpError):
                raise errors.exceptions[0] from None
        finally:
            for endpoint in self._models.endpoints:
                await endpoint.close()
        self._store.confirm()

    def notes(self, store: str) -> Iterator[Phrase]:
        """What the user should know about these scores."""
        reused, total = self._kept + self._reused, self._kept + self.total
        if reused:
            yield phrase("running.notes.reused", reused=reused, total=total, store=store)
        if local_model(self._models.judge):
            yield phrase("running.notes.local")
        if self._limiter.timeouts:
            yield self._limiter.diagnosis
        if self._gave_up:
            yield phrase("running.notes.gave_up", n=self._failures_in_a_row)
        if self.failed:
            yield phrase("running.notes.failed", n=self.failed, cause=self._last_failure)

    def account(self) -> Iterator[Phrase]:
        """What this call paid for."""
        if self._limiter.requests and not local_model(self._models.judge):
            yield phrase(
                "running.notes.account",
                requests=self._limiter.requests,
                prompt=self._asker.prompt_tokens,
                completion=self._asker.completion_tokens,
                embedding=self._embeddings.tokens,
            )

    async def _work_through(self, waiting: Iterator[Assignment]) -> None:
        for task in waiting:
            scope = f"{self._judge} {task.replay} {task.question} {task.metric.name}"
            pool = ReplyPool(scope, self._asker, self._tasks)
            jobs = [self._judge_row(pool, task, work, row) for work, row in task.rows]
            await asyncio.wait([self._tasks.create_task(job) for job in jobs])

    async def _judge_row(self, pool: ReplyPool, task: Assignment, work: Workload, row: int) -> None:
        name = task.metric.name
        job = Job(work.cell(name, row), pool, self._embeddings)
        CURRENT_JOB.set(job)
        result = await _result(job, self._models.scorers[name], work.inputs(task.metric, row))
        self._store.add_results([(job.cell, result)])
        self._store.confirm()
        self.done += 1
        if any(reply.key in pool.reused for reply in job.replies):
            self._reused += 1
        if job.failure is None:
            self._failures_in_a_row, self._last_success = 0, time.monotonic()
        else:
            self._count_failure(job.failure.cause, is_new=row not in work.tried[name])

    def _count_failure(self, cause: str, is_new: bool) -> None:
        self.failed += 1
        self._last_failure = cause
        # Questions that always fail must not keep a resumed run from reaching the others.
        if is_new:
            self._failures_in_a_row += 1
        is_long = time.monotonic() - self._last_success > LONG_SECONDS
        if self._failures_in_a_row >= (FEW_FAILURES if is_long else MANY_FAILURES):
            self._gave_up = True
            raise _GaveUpError


async def _result(job: Job, scorer: Scorer, inputs: dict[str, Any]) -> Result:
    """Run a metric on one row, and give its score or the cause of its absence."""
    score, cause = math.nan, "metric_failed: its result is not a number"
    try:
        score = await _score(job, scorer, inputs)
    except Exception as error:  # a metric may raise anything, and one row must not end the run
        cause = f"metric_failed: {cause_of(error)}"
    if job.failure:
        return Result(cause=job.failure.cause, unusable_reply=job.failure.reply)
    if replies.lacks_statements(job.replies):
        return Result(cause=replies.NO_STATEMENTS)
    if not math.isfinite(score):
        return Result(cause=cause)
    rulings = replies.verdicts_behind(scorer.spec.name, job.replies)
    verdicts = [(statement, verdict, redact(reason)) for statement, verdict, reason in rulings]
    return Result(score, verdicts=verdicts, replies=[reply.key for reply in job.replies])


async def _score(job: Job, scorer: Scorer, inputs: dict[str, Any]) -> float:
    while True:
        try:
            return float(await scorer.score(inputs))
        except NotEmbeddedError as error:
            await job.embed(error.texts)
            job.start_again()


def _show_while_running(session: Session, progress: bool) -> None:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = 0.2 if watched else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(
        desc="Judging",
        total=session.total,
        unit="score",
        disable=not progress,
        delay=max(interval, 1),
        mininterval=interval,
        miniters=0,
        smoothing=0,
    ) as bar:

        def show() -> None:
            if session.failed:
                bar.set_postfix(failed=session.failed, refresh=False)
            bar.update(session.done - bar.n)

        wait_for(session.run(), show)
        show()
