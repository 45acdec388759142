"""Judging what the store lacks of a study, and saying how it went."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ragaskit.background import wait_for
from ragaskit.running import replies
from ragaskit.running.clients import ChatEndpoint, Client, EmbeddingEndpoint
from ragaskit.running.judge import CallError, Family, Judge, JudgeError, local_model
from ragaskit.running.local_judge import LocalJudge
from ragaskit.running.metrics import MetricSpec, prompt_family
from ragaskit.running.ragas_adapter import METRIC_FAILED, RAGAS_VERSION, Scorer, silence_telemetry
from ragaskit.running.requests import (
    EmbeddingFetcher,
    Job,
    ReplyFetcher,
    RequestLimiter,
    SharedRequests,
    log,
)
from ragaskit.running.schedule import Schedule, Task, Workload
from ragaskit.running.screening import Screening, runs_by_config
from ragaskit.running.user_models import UserModel
from ragaskit.store import Store, key_of, lock_for_judge, open_store, unfinished_note
from ragaskit.study import Study
from ragaskit.study.history import stored_name
from ragaskit.study.run import cause_phrase
from ragaskit.wording import Phrase, Wording, phrase

# A run gives up after many failures in a row, or after a few that took a long time.
MANY_FAILURES, FEW_FAILURES, LONG_SECONDS = 200, 10, 120


def judge_study(
    screenings: Sequence[Screening],
    judge: Judge,
    path: Path | None,
    progress: bool,
    until: tuple[str, float] | None,
) -> Study:
    """Score rows that have passed the pre-flight, through the store at `path`.

    With `until`, a baseline and a margin, each comparison is judged only until it is settled.
    """
    models = Models(judge, screenings[0].metrics)
    for client in models.in_use:
        client.require_key()
    with open_store(path) as store, lock_for_judge(path, key_of(models.chat.identity)):
        schedule = Schedule(_register_runs(store, models, screenings), models.judge.workers)
        if until:
            schedule.stop_when_settled(*until)
        session = Session(models, store, schedule)
        _run_with_progress(session, schedule, progress)
        runs = [work.stored.read(list(work.left)) for work in schedule.workloads]
    notes = [*session.notes(path.name if path else ""), *unfinished_note(runs)]
    if progress:
        for note in notes:
            log.warning(Wording()(note))
    return Study(tuple(runs), notes=(*notes, *session.usage_note()))


def ask(judge: Judge, prompts: Sequence[str]) -> list[str | None]:
    """Put plain prompts to a judge, and store nothing. None stands where a request failed."""
    if local_model(judge):
        raise JudgeError("the local judge cannot write; name an LLM")
    chat, limiter = _chat_client(judge, "current"), RequestLimiter(judge)
    chat.require_key()
    texts: list[str | None] = [None] * len(prompts)
    causes = []

    async def ask_one(index: int, request: replies.ChatRequest) -> None:
        try:
            async with limiter.worker:
                completion = await limiter.send(lambda: chat.complete(request, 1))
            texts[index] = replies.read(request, completion.samples[0]).text
        except CallError as error:
            causes.append(error.cause)

    async def ask_all() -> None:
        async with _running(asyncio.TaskGroup(), [chat]) as tasks:
            for index, prompt in enumerate(prompts):
                tasks.create_task(ask_one(index, replies.ChatRequest(prompt, None)))

    wait_for(ask_all())
    if causes and len(causes) == len(prompts):
        raise JudgeError(f"the judge answered no request. Cause: {causes[-1]}")
    return texts


class Models:
    """A Judge made ready for a run: its clients, its metrics, and what identifies it."""

    def __init__(self, judge: Judge, metrics: Sequence[MetricSpec]) -> None:
        silence_telemetry()
        self.judge, self.family = judge, prompt_family(judge, metrics)
        if local_model(judge):  # it takes the whole processor, and as long as it needs
            self.judge = replace(judge, workers=1, timeout=1e9)
        self.scorers = {m.name: Scorer(m, self.family) for m in metrics if not m.is_ruler}
        self.changed = {name: s.signature for name, s in self.scorers.items() if s.is_changed}
        self.chat = _chat_client(judge, self.family)
        if isinstance(judge.embedding_model, str):
            self.embedder: Client = EmbeddingEndpoint(judge)
        else:
            self.embedder = UserModel(judge.embedding_model)
        clients = {"chat": self.chat, "embeddings": self.embedder}
        used = {kind for scorer in self.scorers.values() for kind in scorer.spec.uses}
        self.in_use = [client for kind, client in clients.items() if kind in used]

    def identity(self) -> dict[str, Any]:
        """Give what must be equal for a stored score to stand for a fresh one."""
        prompts: str = self.family
        if self.changed:
            prompts += ", with a changed " + ", ".join(map(" ".join, sorted(self.changed.items())))
        models = key_of(self.chat.identity, self.embedder.identity).hex()
        return {"models": models, "prompts": prompts, "ragas": RAGAS_VERSION}

    def record(self) -> dict[str, Any]:
        """Give what a run says of its judge, as `Run.judge`."""
        if not self.in_use:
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
        if self.changed:
            record["changed"] = self.changed
        return record


def _chat_client(judge: Judge, family: Family) -> Client:
    nli_model = local_model(judge)
    if nli_model:
        return LocalJudge(nli_model)
    if isinstance(judge.model, str):
        return ChatEndpoint(judge, family)
    return UserModel(judge.model)


def _register_runs(store: Store, models: Models, screenings: Sequence[Screening]) -> list[Workload]:
    """Add each configuration to the store, and see what is left to do for its runs."""
    workloads: list[Workload] = []
    for config, screening_of in runs_by_config(screenings).items():
        runs = [replace(run, judge=models.record()) for run in screening_of]
        signatures = {}
        for metric in screenings[0].metrics:
            # Leaving out other questions makes it another metric.
            rows = [np.flatnonzero(s.left_out[metric.name]).tolist() for s in screening_of.values()]
            own = None if metric.is_ruler else models.scorers[metric.name].signature
            signatures[metric.name] = key_of(own, list(dict.fromkeys(map(tuple, rows)))).hex()
        name = stored_name(config, runs[0].provenance)
        stored = store.add_config(name, runs, models.identity(), signatures)
        workloads += map(Workload, stored, screening_of.values())
    return workloads


@asynccontextmanager
async def _running(
    tasks: asyncio.TaskGroup, clients: Sequence[Client]
) -> AsyncIterator[asyncio.TaskGroup]:
    """Wait for a group of tasks, raise the first error among them, and close the clients."""
    try:
        async with tasks:
            yield tasks
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        for client in clients:
            await client.close()


class _GaveUpError(Exception):
    """Ends the run's tasks, but not the call: what was scored is still returned."""


class Session:
    """One call's work on the event loop."""

    def __init__(self, models: Models, store: Store, schedule: Schedule) -> None:
        self._models, self._store, self._schedule = models, store, schedule
        self._tasks, self._limiter = asyncio.TaskGroup(), RequestLimiter(models.judge)
        self._fetcher = ReplyFetcher(models.chat, self._limiter, store, self._tasks)
        self._embeddings = EmbeddingFetcher(models.embedder, self._limiter, store, self._tasks)
        self.done = 0
        self.failures: list[str] = []  # the cause of each score that the judge failed to give
        self._metric_errors: dict[str, list[str]] = {}  # by metric, why it failed by itself
        self._reused = 0  # new scores that rest on a stored reply
        self._failures_in_a_row, self._last_success = 0, time.monotonic()
        self._gave_up = False

    async def run(self) -> None:
        schedule = self._schedule
        queue = schedule.tasks()
        try:
            with suppress(_GaveUpError):
                async with _running(self._tasks, self._models.in_use):
                    for _ in range(min(schedule.open_tasks, schedule.count_left())):
                        self._tasks.create_task(self._work_through(queue))
                        await asyncio.sleep(0)  # the first requests leave while prompts are built
        finally:
            if self._adapted():
                for work in schedule.workloads:
                    work.stored.add_to_judge({"adapted": self._adapted()})
        schedule.finish()
        self._store.confirm()

    async def _work_through(self, queue: Iterator[Task]) -> None:
        judge = key_of(self._models.chat.identity).hex()
        for task in queue:
            metric, question, replay = task
            scope = f"{judge} {replay} {question} {metric}"
            shared: SharedRequests = {}
            scoring = []
            for work, row in await self._schedule.rows_to_judge(task):
                job = Job(self._fetcher, self._embeddings, work.stored, scope, shared)
                scoring.append(self._tasks.create_task(self._score(job, work, metric, row)))
            if scoring:
                await asyncio.wait(scoring)
                self._schedule.take_looks(metric)

    async def _score(self, job: Job, work: Workload, metric: str, row: int) -> None:
        scorer = self._models.scorers[metric]
        result = await scorer.score(job, work.screening.inputs(scorer.spec, row))
        work.stored.add_results(metric, {row: result})
        self._store.confirm()
        work.left[metric][row] = False
        self.done += 1
        if self._fetcher.reused.intersection(job.keys):
            self._reused += 1
        code, _, detail = (result.cause or "").partition(": ")
        if code == METRIC_FAILED:
            self._metric_errors.setdefault(metric, []).append(detail)
        if job.failure:
            self._count_failure(job.failure, is_new=row not in work.tried[metric])
        else:
            self._failures_in_a_row, self._last_success = 0, time.monotonic()

    def _count_failure(self, failure: CallError, is_new: bool) -> None:
        if failure.code == replies.PROMPT_CUT and not self.failures:
            log.warning("A score is missing: %s.", Wording()(cause_phrase(failure.cause)))
        self.failures.append(failure.cause)
        # Questions that always fail must not keep a resumed run from reaching the others.
        if is_new:
            self._failures_in_a_row += 1
        is_long = time.monotonic() - self._last_success > LONG_SECONDS
        if self._failures_in_a_row >= (FEW_FAILURES if is_long else MANY_FAILURES):
            self._gave_up = True
            raise _GaveUpError

    def _adapted(self) -> dict[str, Any]:
        """Say how the requests that were sent differ from those that were meant."""
        changes = self._models.chat.adapted
        return {name: "left out" if value is None else value for name, value in changes.items()}

    def notes(self, store: str) -> Iterator[Phrase]:
        """Give what the user should know about these scores."""
        kept = sum(work.kept for work in self._schedule.workloads)
        reused, total = kept + self._reused, kept + self.done
        if reused:
            yield phrase("running.notes.reused", reused=reused, total=total, store=store)
        if local_model(self._models.judge):
            yield phrase("running.notes.local")
        if self._adapted():
            changes = [f"{name}: {value}" for name, value in self._adapted().items()]
            yield phrase("running.notes.adapted", changes=changes)
        if self._limiter.timed_out:
            yield self._limiter.timeout_note
        if self._gave_up:
            yield phrase("running.notes.gave_up", n=self._failures_in_a_row)
        if self.failures:
            yield phrase("running.notes.failed", n=len(self.failures), cause=self.failures[-1])
        for metric, causes in self._metric_errors.items():
            yield phrase("running.notes.broken", n=len(causes), metric=metric, cause=causes[-1])

    def usage_note(self) -> Iterator[Phrase]:
        """Give a note on what this call paid for, if anything."""
        counts = self._limiter.tokens.items()
        tokens = [phrase(f"running.tokens.{kind}", n=n) for kind, n in counts if n]
        if tokens:
            yield phrase("running.notes.account", requests=self._limiter.requests, tokens=tokens)


def _run_with_progress(session: Session, schedule: Schedule, progress: bool) -> None:
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = 0.2 if is_watched else 30  # a log file gets a line for each update
    bar = tqdm(
        desc="Judging",
        total=schedule.count_left(),
        unit="score",
        disable=not progress,
        delay=max(interval, 1),
        mininterval=interval,
        miniters=0,
        smoothing=0,
    )

    def update() -> None:
        counts: dict[str, object] = {"failed": len(session.failures)} if session.failures else {}
        if schedule.contests and progress:
            while schedule.news:
                bar.clear()
                print(Wording()(schedule.news.pop(0)), file=sys.stderr)
            bar.total = session.done + schedule.count_left()
            stopped = [bool(contest.stopped_at) for contest in schedule.contests]
            counts["settled"] = f"{sum(stopped)}/{len(stopped)}"
        bar.set_postfix(counts, refresh=False)
        bar.update(session.done - bar.n)

    with bar:
        wait_for(session.run(), update)
        update()
