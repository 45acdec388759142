"""The three evaluations that can be asked for, and the worker processes that carry them out.

Grading keeps Python busy, so in a thread it would slow every other request.
"""

import multiprocessing
import os
import pkgutil
import secrets
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from tqdm import tqdm

from ragaskit import scorecards
from ragaskit.errors import RagaskitError
from ragaskit.privacy import cause_of
from ragaskit.retrieval import bm25
from ragaskit.retrieval.chunks import CONTENT, read_corpus
from ragaskit.retrieval.system import Function, System
from ragaskit.running.judge import Judge, JudgeError
from ragaskit.scorecards.card import FOLDER, Scorecard, scorecard
from ragaskit.scorecards.grading import NoScoresError
from ragaskit.server.workspace import Workspace, cause_in, chat_assistant, refusal
from ragaskit.wording import Wording, phrase

WORKERS, MOST_AT_ONCE = 4, 32  # evaluations that run; and those that run or wait
MOST_TESTS, MOST_DIALOGUES = 200, 100

_REMEMBERED = 500  # evaluations whose progress can still be asked for


class Order(BaseModel):
    """What every evaluation is told."""

    model_config = ConfigDict(extra="forbid")

    kb_id: str = Field(max_length=200, examples=["example"], description="A knowledge base's id.")
    pass_mark: Literal["general", "professional", "medical", "legal", "enterprise"] = "general"


class KnowledgeOrder(Order):
    include_authority: bool = True
    include_quality: bool = True


class AssistantOrder(Order):
    expert_id: str | None = Field(
        None, max_length=200, examples=[None], description="A name in assistants.toml."
    )


class ExpertOrder(AssistantOrder):
    num_tests: int = Field(20, ge=1, le=MOST_TESTS)


class Opening(BaseModel):
    """A question, and the situation that it is asked in."""

    model_config = ConfigDict(extra="forbid")

    question: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)
    ] = Field(examples=["How do I reset it?"])
    context: str | None = Field(None, max_length=1000, examples=["customer support"])


class DialogueOrder(AssistantOrder):
    test_dialogues: list[Opening] = Field(min_length=1, max_length=MOST_DIALOGUES)


@dataclass(frozen=True)
class Task:
    """An order, with all that a worker needs to carry it out."""

    order: Order
    folder: Path
    knowledge: Path
    rules: Path | None
    assistant: dict[str, str] | None
    judge: Judge | None
    tally: Path  # exists once the work has begun, and grows by a byte for each question asked


@dataclass(frozen=True)
class Evaluation:
    """A task that was handed to the workers. Its result is the id of the card."""

    id: str
    task: Task
    future: Future[str]

    def result(self) -> str:
        try:
            return self.future.result()
        except BrokenProcessPool as error:
            raise refusal(502, "crashed") from error


class Workers:
    """Runs a few evaluations at once, lets some more wait, and refuses the rest."""

    def __init__(self, workspace: Workspace, judge: Judge | None, scratch: Path) -> None:
        self.workspace, self.judge, self._scratch = workspace, judge, scratch
        self.evaluations: dict[str, Evaluation] = {}
        self._pool, self._lock = _pool(), threading.Lock()

    def start(self, order: Order) -> Evaluation:
        """Check an order and queue it. It may start a process, so keep it off the event loop."""
        space = self.workspace
        knowledge = space.knowledge_base(order.kb_id)
        name = order.expert_id if isinstance(order, AssistantOrder) else None
        if name and name not in space.assistants:
            raise refusal(404, "no_assistant", id=name, ids=list(space.assistants) or ["–"])
        if isinstance(order, DialogueOrder) and self.judge is None:
            raise refusal(422, "no_judge")
        assistant, tally = space.assistants.get(name or ""), self._scratch / secrets.token_hex(8)
        task = Task(order, space.folder, knowledge, space.rules, assistant, self.judge, tally)
        with self._lock:
            return self._queue(task)

    def _queue(self, task: Task) -> Evaluation:
        finished = [each for each in self.evaluations.values() if each.future.done()]
        if len(self.evaluations) - len(finished) >= MOST_AT_ONCE:
            raise refusal(429, "busy", n=MOST_AT_ONCE)
        for old in finished[:-_REMEMBERED]:
            self.evaluations.pop(old.id).task.tally.unlink(missing_ok=True)
        try:
            future = self._pool.submit(carry_out, task)
        except BrokenProcessPool:  # an assistant crashed its process
            self._pool = _pool()
            future = self._pool.submit(carry_out, task)
        evaluation = self.evaluations[task.tally.name] = Evaluation(task.tally.name, task, future)
        return evaluation

    def stop(self) -> None:
        """End the workers without waiting. A card is written whole or not at all."""
        for process in multiprocessing.active_children():
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def carry_out(task: Task) -> str:
    """Grade, keep the card, and return its id. This runs in a worker."""
    task.tally.touch()
    try:
        card = _graded(task)
        card.keep(task.folder / FOLDER)
    except RagaskitError as error:
        status = 502 if isinstance(error, JudgeError | NoScoresError) else 422
        raise refusal(status, "cause", cause=cause_in(error, task.folder)) from None
    return card.evaluation_id


def _graded(task: Task) -> Scorecard:
    order = task.order
    common: dict[str, Any] = {
        "target": order.kb_id,
        "pass_mark": order.pass_mark,
        "rules": task.rules,
    }
    if isinstance(order, KnowledgeOrder):
        common |= {"authority": order.include_authority, "quality": order.include_quality}
        return scorecards.knowledge_base(task.knowledge, **common)
    corpus = read_corpus(task.knowledge)
    answer = _assistant(task, corpus)
    common |= {"knowledge": corpus, "judge": task.judge, "progress": False}
    if isinstance(order, DialogueOrder):
        openings = [opening.model_dump() for opening in order.test_dialogues]
        card = scorecards.dialogues(openings, assistant=answer, store=None, **common)
    else:
        assert isinstance(order, ExpertOrder)
        card = scorecards.assistant(answer, n=order.num_tests, **common)
    return _naming(card, order.expert_id)


def _assistant(task: Task, corpus: pd.DataFrame) -> Callable[..., Any]:
    """The task's assistant as a function of the question, which counts its calls."""
    system = System(None, _function_of(task))
    search = bm25.Retriever(corpus) if system.wants_contexts else None

    def answer(question: str, *, situation: str = "") -> Any:
        contexts = [chunk[CONTENT] for chunk in search(question)] if search else []
        try:
            outcome = system.ask(question, contexts, situation)
        except SystemExit:
            raise RagaskitError("the assistant called sys.exit") from None
        with task.tally.open("ab") as tally:
            tally.write(b".")
        if outcome.error:
            raise RagaskitError(cause_in(outcome.error, task.folder))
        return {"answer": outcome.answer, "contexts": outcome.chunks}

    return answer


def _function_of(task: Task) -> Function:
    if task.assistant is None:
        return _quote
    if "function" not in task.assistant:
        return chat_assistant(task.assistant)
    if str(task.folder) not in sys.path:
        sys.path.insert(0, str(task.folder))
    try:
        function: Function = pkgutil.resolve_name(task.assistant["function"])
    except (Exception, SystemExit) as error:
        raise NoScoresError(f"the assistant cannot be loaded: {cause_of(error)}") from None
    return function


def _quote(question: str, contexts: list[str]) -> str:
    """The built-in assistant."""
    if contexts:
        return contexts[0]
    return Wording("en" if question.isascii() else "zh")("server.nothing_found")


def _naming(card: Scorecard, expert_id: str | None) -> Scorecard:
    """The card, saying whose answers it grades."""
    whose = phrase("server.named" if expert_id else "server.built_in", name=expert_id)
    measures = card.measures | {"expert_id": expert_id or None}
    grades = {}
    for lang, grade in card._grades.items():
        summary = Wording(lang).sentences(whose, grade.summary)
        grades[lang] = replace(grade, summary=summary, measures=measures)
    return scorecard(grades, card.lang, study=card.study)


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _prepare_worker)


def _prepare_worker() -> None:
    if sys.platform != "win32":
        os.nice(5)  # so that busy workers leave the server its share of the processor
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    threading.Thread(target=_end_with_the_server, daemon=True).start()


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
