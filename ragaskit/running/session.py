"""Judging what is left of a study, and saying how it went."""

import asyncio
import math
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ragaskit.background import wait_for
from ragaskit.privacy import cause_of, redact
from ragaskit.running import replies
from ragaskit.running.endpoint import Endpoint
from ragaskit.running.judge import Judge, JudgeError, local_model
from ragaskit.running.preflight import warnings_on
from ragaskit.running.ragas_adapter import Scorer
from ragaskit.running.replies import ChatRequest
from ragaskit.running.requests import (
    CURRENT_JOB,
    Asker,
    EmbeddingBatcher,
    Job,
    NotEmbeddedError,
    ReplyPool,
)
from ragaskit.running.retry import CallError, RequestLimiter, log
from ragaskit.running.screening import Screening
from ragaskit.running.settling import Settling, lift_samples
from ragaskit.running.workload import (
    Assignment,
    Models,
    Workload,
    assignments,
    chat_of,
    open_workloads,
)
from ragaskit.store.database import one_at_a_time, writing
from ragaskit.store.reading import partial_note
from ragaskit.store.writing import Result, Store, Verdict, key_of
from ragaskit.study import Study
from ragaskit.study.run import cause_phrase
from ragaskit.wording import Phrase, Wording, phrase

# More assignments are open than there are workers, since some only wait for embeddings.
_ASSIGNMENTS_PER_WORKER = 4
# A run gives up after many failures in a row, or after a few that took a long time.
MANY_FAILURES, FEW_FAILURES, LONG_SECONDS = 200, 10, 120
_SECONDS_BETWEEN_LOG_LINES = 30
_METRIC_FAILED = "metric_failed: "


def judge_study(
    runs: Sequence[Screening],
    judge: Judge,
    path: Path | None,
    progress: bool,
    until: tuple[str, float] | None = None,
) -> Study:
    """Score runs that have passed the pre-flight, through the store at `path`.

    With `until`, a baseline and a margin, each comparison is judged only until it is settled.
    """
    models = Models(judge, runs[0].metrics)
    for endpoint in models.endpoints:
        endpoint.require_key()
    if progress:
        for warning in warnings_on(runs):
            log.warning(warning)
    with writing(path) as database, one_at_a_time(path, key_of(models.chat.identity)):
        store = Store(database)
        workloads = open_workloads(store, models, runs)
        settling = Settling(workloads, *until) if until else None
        session = Session(models, store, workloads, settling)
        _show_while_running(session, progress)
        lift_samples(workloads, settling)
        scored = [work.scored() for work in workloads]
    notes = [*session.notes(path.name if path else ""), *partial_note(scored)]
    if progress:
        for note in notes:
            log.warning(Wording()(note))
    return Study(tuple(scored), notes=(*notes, *session.account()))


def ask(judge: Judge, prompts: Sequence[str]) -> list[str | None]:
    """Put plain prompts to a judge, and keep nothing. None stands where some request failed."""
    if local_model(judge):
        raise JudgeError("the local judge cannot write; name an LLM")
    chat, limiter = chat_of(judge, "current"), RequestLimiter(judge)
    causes = []

    async def reply_to(prompt: str) -> str | None:
        try:
            async with limiter.worker:
                completion = await limiter.send(lambda: chat.complete(ChatRequest(prompt, None), 1))
            return replies.read(b"", ChatRequest(prompt, None), completion.samples[0]).text
        except CallError as error:
            causes.append(error.cause)
            return None

    async def reply_to_all() -> list[str | None]:
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(reply_to(prompt)) for prompt in prompts]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            if isinstance(chat, Endpoint):
                await chat.close()
        if causes and len(causes) == len(tasks):
            raise JudgeError(f"the judge answered no request. Cause: {causes[-1]}")
        return [task.result() for task in tasks]

    if isinstance(chat, Endpoint):
        chat.require_key()
    return wait_for(reply_to_all())


class _GaveUpError(Exception):
    """Ends the run's tasks, but not the call: what was scored is still returned."""


class Session:
    """One call's work on the event loop."""

    def __init__(
        self, models: Models, store: Store, workloads: Sequence[Workload], settling: Settling | None
    ) -> None:
        self._models, self._store, self._workloads = models, store, workloads
        self.settling = settling
        self._tasks = asyncio.TaskGroup()
        self._limiter = RequestLimiter(models.judge)
        self._asker = Asker(models.chat, self._limiter, store)
        self._embeddings = EmbeddingBatcher(models.embedder, self._limiter, store, self._tasks)
        self._judge = key_of(models.chat.identity).hex()
        self._failures_in_a_row, self._last_success = 0, time.monotonic()
        self._gave_up, self._last_failure = False, ""
        self._kept = sum(work.kept for work in workloads)
        self._reused = 0
        self._broken: dict[str, list[str]] = {}  # by metric, why it failed by itself
        self.total = sum(int(left.sum()) for work in workloads for left in work.left.values())
        self.done = self.failed = 0

    async def run(self) -> None:
        workers = self._models.judge.workers
        waiting, lanes = assignments(self._workloads, workers), _ASSIGNMENTS_PER_WORKER * workers
        if self.settling:
            # What is under way when a comparison settles is paid for in vain, so it is kept small.
            waiting, lanes = self.settling.assignments(), workers + 1
        try:
            async with self._tasks:
                for _ in range(min(lanes, self.total)):
                    self._tasks.create_task(self._work_through(waiting))
                    await asyncio.sleep(0)  # the first requests leave while prompts are built
        except ExceptionGroup as errors:
            if not isinstance(errors.exceptions[0], _GaveUpError):
                raise errors.exceptions[0] from None
        finally:
            for endpoint in self._models.endpoints:
                await endpoint.close()
            if self._adapted:
                for work in self._workloads:
                    self._store.add_to_judge(work.config, {"adapted": self._adapted})
        if self.settling:
            self.settling.finish()
        self._store.confirm()

    @property
    def _adapted(self) -> dict[str, Any]:
        """How the requests that were sent differ from those that were meant."""
        changes = getattr(self._models.chat, "adapted", {})
        return {name: "left out" if value is None else value for name, value in changes.items()}

    def notes(self, store: str) -> Iterator[Phrase]:
        """What the user should know about these scores."""
        reused, total = self._kept + self._reused, self._kept + self.done
        if reused:
            yield phrase("running.notes.reused", reused=reused, total=total, store=store)
        if local_model(self._models.judge):
            yield phrase("running.notes.local")
        if self._adapted:
            changes = [f"{name}: {value}" for name, value in self._adapted.items()]
            yield phrase("running.notes.adapted", changes=changes)
        if self._limiter.timeouts:
            yield self._limiter.diagnosis
        if self._gave_up:
            yield phrase("running.notes.gave_up", n=self._failures_in_a_row)
        if self.failed:
            yield phrase("running.notes.failed", n=self.failed, cause=self._last_failure)
        for metric, causes in self._broken.items():
            yield phrase("running.notes.broken", n=len(causes), metric=metric, cause=causes[-1])

    def account(self) -> Iterator[Phrase]:
        """What this call paid for."""
        tokens = {
            "prompt": self._asker.prompt_tokens,
            "completion": self._asker.completion_tokens,
            "embedding": self._embeddings.tokens,
        }
        counted = [phrase(f"running.tokens.{kind}", n=n) for kind, n in tokens.items() if n]
        if counted:
            yield phrase("running.notes.account", requests=self._limiter.requests, tokens=counted)

    async def _work_through(self, waiting: Iterator[Assignment]) -> None:
        for task in waiting:
            rows = task.rows
            if self.settling:
                rows = await self.settling.needed(task, lead=self._models.judge.workers)
            if not rows:
                continue
            scope = f"{self._judge} {task.replay} {task.question} {task.metric.name}"
            pool = ReplyPool(scope, self._asker, self._tasks)
            jobs = [self._judge_row(pool, task, work, row) for work, row in rows]
            await asyncio.wait([self._tasks.create_task(job) for job in jobs])
            if self.settling:
                self.settling.look(task.metric.name)

    async def _judge_row(self, pool: ReplyPool, task: Assignment, work: Workload, row: int) -> None:
        name = task.metric.name
        job = Job(work.cell(name, row), pool, self._embeddings, self._limiter)
        CURRENT_JOB.set(job)
        result = await _result(job, self._models.scorers[name], work.inputs(task.metric, row))
        self._store.add_results([(job.cell, result)])
        self._store.confirm()
        work.left[name][row] = False
        self.done += 1
        if any(reply.key in pool.reused for reply in job.replies):
            self._reused += 1
        if result.cause and result.cause.startswith(_METRIC_FAILED):
            self._broken.setdefault(name, []).append(result.cause.removeprefix(_METRIC_FAILED))
        if job.failure is None:
            self._failures_in_a_row, self._last_success = 0, time.monotonic()
        else:
            self._count_failure(job.failure.cause, is_new=row not in work.tried[name])

    def _count_failure(self, cause: str, is_new: bool) -> None:
        if cause.startswith(replies.PROMPT_CUT) and not self.failed:
            log.warning("A score is missing: %s.", Wording()(cause_phrase(cause)))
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
    score, cause = math.nan, _METRIC_FAILED + "its result is not a number"
    try:
        score, rulings = await _score(job, scorer, inputs)
    except CallError as error:
        cause = error.cause
    except Exception as error:  # a metric may raise anything, and one row must not end the run
        cause = _METRIC_FAILED + cause_of(error)
    if job.failure:
        return Result(cause=job.failure.cause, unusable_reply=job.failure.reply)
    if replies.lacks_statements(job.replies):
        return Result(cause=replies.NO_STATEMENTS)
    if not math.isfinite(score):
        return Result(cause=cause)
    verdicts = [(statement, verdict, redact(reason)) for statement, verdict, reason in rulings]
    return Result(score, verdicts=verdicts, replies=[reply.key for reply in job.replies])


async def _score(job: Job, scorer: Scorer, inputs: dict[str, Any]) -> tuple[float, list[Verdict]]:
    while True:
        try:
            return await scorer.score(inputs)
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
            counts: dict[str, object] = {"failed": session.failed} if session.failed else {}
            if session.settling and progress:
                while session.settling.news:
                    bar.clear()
                    print(Wording()(session.settling.news.pop(0)), file=sys.stderr)
                bar.total = session.done + session.settling.left()
                stopped = [bool(contest.stopped_at) for contest in session.settling.contests]
                counts["settled"] = f"{sum(stopped)}/{len(stopped)}"
            bar.set_postfix(counts, refresh=False)
            bar.update(session.done - bar.n)

        wait_for(session.run(), show)
        show()
