"""The three evaluations that can be asked for, and the worker processes that run them.

Grading keeps Python busy, so in a thread it would slow every other request.
"""

import multiprocessing
import os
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
from ragaskit.retrieval import bm25
from ragaskit.retrieval.chunks import CONTENT, read_corpus
from ragaskit.retrieval.system import System
from ragaskit.running.judge import Judge, JudgeError
from ragaskit.scorecards.card import Scorecard
from ragaskit.scorecards.grading import NoScoresError
from ragaskit.server.workspace import Workspace, refusal, without_folder
from ragaskit.wording import Wording, phrase

WORKERS, MAX_UNFINISHED = 4, 32  # evaluations that run; and those that run or wait
MAX_TESTS, MAX_DIALOGUES = 200, 100

_MAX_FINISHED = 500  # evaluations whose progress can still be asked for


class EvaluationRequest(BaseModel):
    """The fields that every evaluation takes."""

    model_config = ConfigDict(extra="forbid")

    kb_id: str = Field(max_length=200, examples=["example"], description="A knowledge base's id.")
    pass_mark: Literal["general", "professional", "medical", "legal", "enterprise"] = "general"


class KnowledgeRequest(EvaluationRequest):
    include_authority: bool = True
    include_quality: bool = True


class AssistantRequest(EvaluationRequest):
    expert_id: str | None = Field(
        None, max_length=200, examples=[None], description="A name in assistants.toml."
    )


class ExpertRequest(AssistantRequest):
    num_tests: int = Field(20, ge=1, le=MAX_TESTS)


class DialogueQuestion(BaseModel):
    """A question, and the situation that it is asked in."""

    model_config = ConfigDict(extra="forbid")

    question: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)
    ] = Field(examples=["How do I reset it?"])
    context: str | None = Field(None, max_length=1000, examples=["customer support"])


class DialogueRequest(AssistantRequest):
    test_dialogues: list[DialogueQuestion] = Field(min_length=1, max_length=MAX_DIALOGUES)


@dataclass(frozen=True)
class Evaluation:
    """An evaluation that was handed to the workers."""

    spec: EvaluationRequest
    progress: Path  # exists once the work has begun, and grows by a byte for each question asked
    future: Future[str]

    @property
    def id(self) -> str:
        return self.progress.name

    def card_id(self) -> str:
        """Wait for the card, or raise the refusal that the work ended in."""
        try:
            return self.future.result()
        except BrokenProcessPool as error:
            raise refusal(502, "crashed") from error


class Workers:
    """Runs a few evaluations at once, lets some more wait, and refuses the rest."""

    def __init__(self, workspace: Workspace, judge: Judge | None, scratch: Path) -> None:
        self.workspace, self.judge, self._scratch = workspace, judge, scratch
        self.evaluations: dict[str, Evaluation] = {}
        self._pool, self._lock = _make_pool(), threading.Lock()

    def start(self, spec: EvaluationRequest) -> Evaluation:
        """Check a request and queue it. It may start a process, so keep it off the event loop."""
        self.workspace.knowledge_base(spec.kb_id)  # a 404 unless it exists
        names = list(self.workspace.assistants)
        if isinstance(spec, AssistantRequest) and spec.expert_id and spec.expert_id not in names:
            raise refusal(404, "no_assistant", id=spec.expert_id, ids=names or ["–"])
        if isinstance(spec, DialogueRequest) and self.judge is None:
            raise refusal(422, "no_judge")
        progress = self._scratch / secrets.token_hex(8)
        with self._lock:
            finished = [each for each in self.evaluations.values() if each.future.done()]
            if len(self.evaluations) - len(finished) >= MAX_UNFINISHED:
                raise refusal(429, "busy", n=MAX_UNFINISHED)
            for old in finished[:-_MAX_FINISHED]:
                self.evaluations.pop(old.id).progress.unlink(missing_ok=True)
            try:
                future = self._pool.submit(_run, spec, self.workspace, self.judge, progress)
            except BrokenProcessPool:  # an assistant crashed its process
                self._pool = _make_pool()
                future = self._pool.submit(_run, spec, self.workspace, self.judge, progress)
            evaluation = Evaluation(spec, progress, future)
            self.evaluations[evaluation.id] = evaluation
        return evaluation

    def stop(self) -> None:
        """End the workers without waiting. A card is written whole or not at all."""
        for process in multiprocessing.active_children():
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def _make_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _prepare_worker)


# All that follows runs in a worker.


def _prepare_worker() -> None:
    if sys.platform != "win32":
        os.nice(5)  # so that busy workers leave the server its share of the processor
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    threading.Thread(target=_exit_with_the_server, daemon=True).start()


def _exit_with_the_server() -> None:
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(1)


def _run(spec: EvaluationRequest, workspace: Workspace, judge: Judge | None, progress: Path) -> str:
    """Grade, keep the card, and return its id."""
    progress.touch()
    try:
        card = _grade(spec, workspace, judge, progress)
        card.keep(workspace.cards)
    except RagaskitError as error:
        status = 502 if isinstance(error, JudgeError | NoScoresError) else 422
        raise refusal(status, "cause", cause=without_folder(error, workspace.folder)) from None
    return card.evaluation_id


def _grade(
    spec: EvaluationRequest, workspace: Workspace, judge: Judge | None, progress: Path
) -> Scorecard:
    path = workspace.knowledge_base(spec.kb_id)
    options: dict[str, Any] = {
        "target": spec.kb_id,
        "pass_mark": spec.pass_mark,
        "rules": workspace.rules,
    }
    if isinstance(spec, KnowledgeRequest):
        return scorecards.knowledge_base(
            path, authority=spec.include_authority, quality=spec.include_quality, **options
        )
    assert isinstance(spec, ExpertRequest | DialogueRequest)
    corpus = read_corpus(path)
    answer = _answering_function(spec.expert_id, workspace, corpus, progress)
    options |= {"knowledge": corpus, "judge": judge, "progress": False}
    if isinstance(spec, DialogueRequest):
        questions = [question.model_dump() for question in spec.test_dialogues]
        card = scorecards.dialogues(questions, assistant=answer, store=None, **options)
    else:
        card = scorecards.assistant(answer, n=spec.num_tests, **options)
    return _with_assistant_name(card, spec.expert_id)


def _answering_function(
    name: str | None, workspace: Workspace, corpus: pd.DataFrame, progress: Path
) -> Callable[..., Any]:
    """Wrap an assistant, so that it gets contexts if it takes them, and its calls are counted."""
    system = System(None, workspace.load_assistant(name))
    search = bm25.Retriever(corpus) if system.wants_contexts else None

    def answer(question: str, *, situation: str = "") -> Any:
        contexts = [chunk[CONTENT] for chunk in search(question)] if search else []
        try:
            outcome = system.ask(question, contexts, situation)
        except SystemExit:
            raise RagaskitError("the assistant called sys.exit") from None
        with progress.open("ab") as file:
            file.write(b".")
        if outcome.error:
            raise RagaskitError(without_folder(outcome.error, workspace.folder))
        return {"answer": outcome.answer, "contexts": outcome.chunks}

    return answer


def _with_assistant_name(card: Scorecard, expert_id: str | None) -> Scorecard:
    """The card, saying whose answers it grades."""
    whose = phrase("server.named" if expert_id else "server.built_in", name=expert_id)
    measures = card.measures | {"expert_id": expert_id or None}
    grades = {}
    for lang, grade in card._grades.items():
        summary = Wording(lang).sentences(whose, grade.summary)
        grades[lang] = replace(grade, summary=summary, measures=measures)
    return Scorecard._from_grades(grades, card.lang, study=card.study)
