"""Running a test set through a live system."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, QUESTION, TITLES
from ragaskit.errors import InputError, PreflightError, require_count
from ragaskit.privacy import cause_of, recordable
from ragaskit.readers.sources import UNNAMED, Columns, load
from ragaskit.retrieval import calling, scoring
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval.chunks import CONTENT, TITLE, Chunk, read_chunk
from ragaskit.retrieval.tables import cell_text
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.wording import phrase

BASELINE = "baseline"

_OUTPUTS = (CONTEXTS, TITLES, ANSWER, LATENCY, ERROR)
_RESULT_LISTS = ("result", "results", "records", "documents", "chunks", "contexts")
_ANSWER_FIELDS = ("answer", "response", "content", "output", "result", "text")


@dataclass
class _Outcome:
    chunks: list[Chunk] | None = None
    answer: str | None = None
    latency: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class _System:
    retrieve: Callable[..., Any] | None
    respond: Callable[..., Any] | None
    wants_contexts: bool
    top_k: int | None

    def rows(self, cases: pd.DataFrame, workers: int, label: str | None) -> pd.DataFrame:
        """The cases with this system's outputs in place of any that they had."""
        given = (CONTEXTS, TITLES) if self.wants_contexts and not self.retrieve else ()
        rows = cases.drop(columns=[c for c in _OUTPUTS if c not in given], errors="ignore")
        asked = list(zip(rows[QUESTION], metrics.lists(rows, CONTEXTS), strict=True))
        outcomes = calling.for_each(lambda case: self._ask(*case), asked, workers, label)
        if self.retrieve:
            rows = with_chunks(rows, [outcome.chunks for outcome in outcomes])
        if self.respond:
            rows[ANSWER] = pd.Series([outcome.answer for outcome in outcomes], dtype="str")
        rows[LATENCY] = pd.Series([outcome.latency for outcome in outcomes], dtype=float)
        rows[ERROR] = pd.Series([outcome.error for outcome in outcomes], dtype="str")
        return rows

    def _ask(self, question: str, contexts: list[str]) -> _Outcome:
        outcome, started = _Outcome(), time.perf_counter()
        try:
            if self.retrieve:
                outcome.chunks = _chunks(calling.settled(self.retrieve(question)))[: self.top_k]
                contexts = [chunk[CONTENT] for chunk in outcome.chunks]
            if self.respond:
                reply = self.respond(question, *[contexts] * self.wants_contexts)
                outcome.answer = cell_text(_answer_text(calling.settled(reply)))
        except Exception as error:
            outcome.error = cause_of(error)
        else:
            outcome.latency = time.perf_counter() - started
        return outcome


def collect(
    testset: object,
    retriever: object = None,
    answer: object = None,
    *,
    name: str = UNNAMED,
    settings: Mapping[str, Any] | None = None,
    top_k: int | None = None,
    replays: int = 1,
    workers: int = 8,
    progress: bool = True,
    columns: Columns | None = None,
) -> Study:
    """Ask a live system every question, and return the rows for `ruler` or `evaluate` to score.

    `retriever(question)` returns ranked strings, dicts or LangChain documents, of which the first
    `top_k` are kept, or all. `answer(question, contexts)`, or `answer(question)`, returns text.
    With no retriever, the contexts are the test set's. Either function may be async. A call that
    raises is recorded in the column `error`.

    >>> import ragaskit as rk
    >>> study = rk.collect(["How do I reset it?"], lambda question: ["Hold Reset."], name="faq")
    >>> study.rows[["config", "user_input", "retrieved_contexts"]]
      config          user_input retrieved_contexts
    0    faq  How do I reset it?    ['Hold Reset.']
    """
    if retriever is None and answer is None:
        raise InputError("collect needs a retriever, an answering function, or both")
    counts = {"replays": replays, "workers": workers} | ({} if top_k is None else {"top_k": top_k})
    for parameter, count in counts.items():
        require_count(parameter, count)
    cases = read_cases(testset, columns)
    own = getattr(retriever, "settings", None)
    recorded = {**(own if isinstance(own, Mapping) else {}), **(settings or {})}
    if top_k is not None:
        recorded["kept" if "top_k" in recorded else "top_k"] = top_k
    blank = replace(cases, config=name, settings=recordable(recorded))
    retrieve = None if retriever is None else calling.function_of(retriever, "retriever")
    respond = None if answer is None else calling.function_of(answer, "answer")
    system = _System(retrieve, respond, bool(respond and calling.takes_two(respond)), top_k)
    runs = [
        replace(blank, replay=n, rows=system.rows(cases.rows, workers, name if progress else None))
        for n in range(1, replays + 1)
    ]
    notes = [note for run in runs for note in scoring.faults(run)]
    if ANSWER in cases.rows:
        notes.append(phrase("retrieval.answers_dropped"))
    return Study(tuple(runs), notes=tuple({repr(note): note for note in notes}.values()))


def sweep(
    testset: object,
    build: Callable[..., object],
    baseline: Mapping[str, Any],
    vary: Mapping[str, Iterable[Any]],
    *,
    columns: Columns | None = None,
    **options: Any,
) -> Study:
    """Collect a baseline, then change one setting at a time. Scores what the ruler can.

    `build(**settings)` returns a retriever. The configurations are named `baseline` and, for
    each value in `vary`, such as `top_k=5`. `options` are those of `collect`.

    >>> import ragaskit as rk
    >>> cases = [{"query": "How do I reset it?", "expected_keywords": "hold, five seconds"}]
    >>> def build(top_k):
    ...     return lambda question: ["Hold Reset.", "Wait five seconds."][:top_k]
    >>> rk.sweep(cases, build, {"top_k": 1}, {"top_k": [2]}).scores[["config", "score"]]
         config  score
    0  baseline    0.5
    1   top_k=2    1.0
    """
    cases = Study((read_cases(testset, columns),))
    scoring.require_scorable(cases)
    common = options.pop("settings", None) or {}
    studies = [
        collect(cases, build(**settings), name=name, settings={**common, **settings}, **options)
        for name, settings in _configurations(baseline, vary).items()
    ]
    runs = tuple(run for study in studies for run in study.runs)
    notes = {repr(note): note for study in studies for note in study.notes}
    return scoring.scored(Study(runs, notes=tuple(notes.values())))


def read_cases(testset: object, columns: Columns | None = None) -> Run:
    """A test set, from anything that `load` reads or from a list of questions."""
    if isinstance(testset, list | tuple) and testset and all(isinstance(q, str) for q in testset):
        testset = [{QUESTION: question, ID: n} for n, question in enumerate(testset, 1)]
    first, *others = load(testset, columns).runs
    if any(run.fingerprints["testset"] != first.fingerprints["testset"] for run in others):
        names = ", ".join(dict.fromkeys(run.config for run in (first, *others)))
        raise InputError(f"expected one test set, not several ({names}); pick one with .select()")
    if QUESTION not in first.rows:
        raise InputError("a test set needs a column of questions, such as `query` or `user_input`")
    require_questions(first.rows)
    return Run(first.config, first.rows, first.rows[[]], origin=first.origin)


def require_questions(rows: pd.DataFrame) -> None:
    blank = [not question.strip() for question in metrics.texts(rows, QUESTION)]
    if any(blank):
        ids = ", ".join(rows[ID][blank])
        raise PreflightError(f"every row needs a question; fill in or remove these: {ids}")


def _configurations(
    baseline: Mapping[str, Any], vary: Mapping[str, Iterable[Any]]
) -> dict[str, dict[str, Any]]:
    configurations = {BASELINE: dict(baseline)}
    for setting, values in vary.items():
        listed = values if pd.api.types.is_list_like(values) else [values]
        for value in [listed] if isinstance(listed, Mapping) else listed:
            if setting in baseline and value == baseline[setting]:
                continue
            name = f"{setting}={recordable({setting: value})[setting]}"
            name += f" #{len(configurations)}" * (name in configurations)
            configurations[name] = {**baseline, setting: value}
    return configurations


def _chunks(results: Any) -> list[Chunk]:
    if isinstance(results, Mapping):
        inner = (results[key] for key in _RESULT_LISTS if isinstance(results.get(key), list))
        results = next(inner, [results])
    elif isinstance(results, pd.DataFrame):
        results = results.to_dict("records")
    elif isinstance(results, str):
        results = [results] if results.strip() else []
    if not isinstance(results, Iterable):
        raise InputError(f"a retriever must return a list, not {type(results).__name__}")
    return list(map(read_chunk, results))


def _answer_text(reply: Any) -> str:
    if isinstance(reply, str):
        return reply
    for field in _ANSWER_FIELDS:
        text = reply.get(field) if isinstance(reply, Mapping) else getattr(reply, field, None)
        if isinstance(text, str):
            return text
    raise InputError(f"an answer must be text, not {type(reply).__name__}")


def with_chunks(rows: pd.DataFrame, results: list[list[Chunk] | None]) -> pd.DataFrame:
    """The rows with their contexts and, unless the retriever gives none, their titles."""

    def column(field: str) -> pd.Series:
        cells = [None if found is None else [c.get(field, "") for c in found] for found in results]
        return pd.Series(cells, rows.index, TEXTS)

    chunks = [chunk for found in results for chunk in found or []]
    rows = rows.assign(**{CONTEXTS: column(CONTENT)})
    untitled = chunks and not any(chunk.get(TITLE) for chunk in chunks)
    return rows if untitled else rows.assign(**{TITLES: column(TITLE)})
