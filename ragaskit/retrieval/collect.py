"""`collect` and `sweep`: running a test set through a live system."""

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, QUESTION, TITLES
from ragaskit.errors import InputError, PreflightError, require_count
from ragaskit.privacy import cause_of, recordable
from ragaskit.readers.configs import UNNAMED, setting_name
from ragaskit.readers.load import Columns, Source, load
from ragaskit.retrieval import ruler_metrics
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, TITLE, Chunk
from ragaskit.retrieval.ruler_metrics import RETRIEVED_IDS, failed, lists, texts
from ragaskit.retrieval.system import Function, Outcome, System
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.wording import phrase

BASELINE = "baseline"

_PROGRESS_DELAY = 1  # seconds; a run that is over by then shows no bar
# Each column of results, and the field of a chunk that it lists.
_FIELDS = {CONTEXTS: CONTENT, TITLES: TITLE, RETRIEVED_IDS: CHUNK_ID}


def collect(
    testset: Source,
    retriever: Function | None = None,
    answer: Function | None = None,
    *,
    name: str = UNNAMED,
    settings: Mapping[str, Any] | None = None,
    top_k: int | None = None,
    replays: int = 1,
    workers: int = 8,
    progress: bool = True,
    columns: Columns | None = None,
    resume: Source | None = None,
) -> Study:
    """Ask a live system every question, and return the rows for `ruler` or `evaluate` to score.

    A call that raises is recorded in the column `error`, and the others go on. Ctrl-C saves
    what is finished to a file, and names it.

    Parameters
    ----------
    testset : path, DataFrame, list of dict, list of str or Study
        The questions, with whatever they expect.
    retriever : callable, optional
        `retriever(question)` returns ranked strings, dicts or LangChain documents. It may be
        async, a `Service`, or a LangChain or LlamaIndex object. It may also be your whole system,
        and return `{"answer": …, "contexts": […]}` or `(answer, contexts)`.
    answer : callable, optional
        `answer(question, contexts)` or `answer(question)` returns text, or both as above. With
        no retriever, it is given the test set's contexts.
    name : str, default "results"
        The configuration's name.
    settings : dict, optional
        What to record of the configuration, besides the retriever's own `.settings`.
    top_k : int, optional
        Keep only this many of each question's results.
    replays : int, default 1
        How often each question is asked.
    workers : int, default 8
        How many questions are in flight. With 1, calls are made in your own thread.
    progress : bool, default True
        Whether to show a bar.
    columns : dict, optional
        What a column of the test set holds, where its name does not say.
    resume : path or Study, optional
        An earlier collection. Only the questions that failed or were not reached are asked.

    Returns
    -------
    Study
        With contexts, titles, answers and latency, and no scores yet.

    Examples
    --------
    >>> import ragaskit as rk
    >>> study = rk.collect(["How do I reset it?"], lambda question: ["Hold Reset."], name="faq")
    >>> study.rows[["config", "user_input", "retrieved_contexts"]]
      config          user_input retrieved_contexts
    0    faq  How do I reset it?    ['Hold Reset.']
    """
    system = System(retriever, answer, top_k)
    cases = read_cases(testset, columns)
    with _Collection(cases, replays, workers, progress, resume) as collection:
        collection.add(name, system, settings or {})
    return collection.study()


def sweep(
    testset: Source,
    build: Callable[..., Function],
    baseline: Mapping[str, Any],
    vary: Mapping[str, Iterable[Any]],
    *,
    answer: Function | None = None,
    settings: Mapping[str, Any] | None = None,
    top_k: int | None = None,
    replays: int = 1,
    workers: int = 8,
    progress: bool = True,
    columns: Columns | None = None,
    resume: Source | None = None,
) -> Study:
    """Collect a baseline, then change one setting at a time, and score what the ruler can.

    A configuration that cannot be built is left out, with a note of why.

    Parameters
    ----------
    testset : path, DataFrame, list of dict or Study
        The questions, with whatever they expect.
    build : callable
        `build(**settings)` returns a retriever.
    baseline : dict
        The settings of the configuration `baseline`.
    vary : dict
        Other values for each setting. Each is a configuration, named like `top_k=5`.
    answer, settings, top_k, replays, workers, progress, columns, resume : optional
        As in `collect`.

    Returns
    -------
    Study

    Examples
    --------
    >>> import ragaskit as rk
    >>> cases = [{"query": "How do I reset it?", "expected_keywords": "hold, five seconds"}]
    >>> def build(top_k):
    ...     return lambda question: ["Hold Reset.", "Wait five seconds."][:top_k]
    >>> rk.sweep(cases, build, {"top_k": 1}, {"top_k": [2]}).scores[["config", "score"]]
         config  score
    0  baseline    0.5
    1   top_k=2    1.0
    """
    cases = read_cases(testset, columns)
    ruler_metrics.require_scorable(Study((cases,)))
    with _Collection(cases, replays, workers, progress, resume) as collection:
        for name, chosen in _configurations(baseline, vary).items():
            try:
                system = System(build(**chosen), answer, top_k)
            except Exception as error:
                if name == BASELINE:  # nothing is lost yet, and nothing could be compared
                    raise
                note = phrase("retrieval.not_built", config=name, cause=cause_of(error))
                collection.notes.append(note)
            else:
                collection.add(name, system, {**(settings or {}), **chosen})
    return ruler_metrics.add_scores(collection.study())


def read_cases(testset: Source, columns: Columns | None = None) -> Run:
    """Read a test set from anything that `load` reads, or from a list of questions."""
    if isinstance(testset, list | tuple) and testset and all(isinstance(q, str) for q in testset):
        if columns:
            raise InputError("columns would be ignored: the test set is a list of questions")
        runs: Sequence[Run] = [Run.from_table(UNNAMED, {QUESTION: testset})]
    else:
        runs = load(testset, columns).runs
    if len({run.fingerprints["testset"] for run in runs}) > 1:
        names = ", ".join(dict.fromkeys(run.config for run in runs))
        raise InputError(f"expected one test set, not several ({names}); use .select()")
    rows = runs[0].rows
    require_questions(rows)
    return Run(runs[0].config, rows, rows[[]], origin=runs[0].origin)


def require_questions(rows: pd.DataFrame) -> None:
    """Refuse rows that have no question."""
    if QUESTION not in rows:
        raise InputError("a test set needs a column of questions, such as `query` or `user_input`")
    blank = [not question.strip() for question in texts(rows, QUESTION)]
    if any(blank):
        ids = ", ".join(rows[ID][blank])
        raise PreflightError(f"every row needs a question; fill in or remove these: {ids}")


class _Collection:
    """The runs collected so far. If an exception ends the `with` block, they are saved."""

    def __init__(
        self, cases: Run, replays: int, workers: int, progress: bool, resume: Source | None
    ) -> None:
        require_count("replays", replays)
        require_count("workers", workers)
        self.cases, self.replays, self.workers, self.progress = cases, replays, workers, progress
        earlier = () if resume is None else load(resume).runs
        self.earlier = {(run.config, run.replay): run for run in earlier}
        self.runs: dict[tuple[str, int], Run] = {}
        self.notes = [phrase("retrieval.answers_dropped")] if ANSWER in cases.rows else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or all(failed(run.rows).all() for run in self.runs.values()):
            return
        study = Study(tuple((self.earlier | self.runs).values()))
        name = f"ragaskit-unfinished-{datetime.now():%Y%m%d-%H%M%S}.parquet"
        folder = Path() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
        path = study.save(folder / name).as_posix()
        print(f"Stopped. To go on from here, pass resume={path!r}", file=sys.stderr)

    def add(self, name: str, system: System, settings: Mapping[str, Any]) -> None:
        """Collect each replay of one configuration."""
        recorded = recordable(system.settings(settings))
        for replay in range(1, self.replays + 1):
            run = replace(self.cases, config=name, replay=replay, settings=recorded)
            self._collect(run, system)

    def study(self) -> Study:
        if self.earlier and not self.earlier.keys() & self.runs.keys():
            self.notes.append(phrase("retrieval.not_resumed"))
        runs = tuple(self.runs.values())
        return Study(runs, notes=(*ruler_metrics.wiring_warnings(runs), *self.notes))

    def _collect(self, run: Run, system: System) -> None:
        """Ask the questions that have no answer yet. What is finished is kept, even on Ctrl-C."""
        questions, contexts = texts(run.rows, QUESTION), lists(run.rows, CONTEXTS)
        outcomes = _earlier_outcomes(run, self.earlier.get((run.config, run.replay)))

        def ask(at: int) -> None:
            outcomes[at] = system.ask(questions[at], contexts[at])

        unanswered = [at for at, outcome in enumerate(outcomes) if outcome.error]
        try:
            _run_jobs(ask, unanswered, self.workers, run.config if self.progress else None)
        finally:
            # A copy, because a call that is still in flight may yet write to the list.
            rows = _with_outcomes(run.rows, outcomes.copy(), system)
            self.runs[run.config, run.replay] = replace(run, rows=rows)


def _run_jobs(
    job: Callable[[int], None], items: list[int], workers: int, label: str | None
) -> None:
    """Call `job` on each item, `workers` at a time. With no `label` there is no progress bar."""
    bar: dict[str, Any] = {"desc": label, "disable": not label, "delay": _PROGRESS_DELAY}
    if workers == 1:  # in this thread, for systems that cannot be used from another
        for item in tqdm(items, **bar):
            job(item)
        return
    futures: dict[int, Future[None]] = {item: Future() for item in items}
    waiting = deque(items)

    def work() -> None:
        with suppress(IndexError):  # nothing is waiting
            while True:
                item = waiting.popleft()
                try:
                    job(item)
                    futures[item].set_result(None)
                except BaseException as error:
                    futures[item].set_exception(error)

    try:
        # Unlike a ThreadPoolExecutor's, these threads do not hold up the exit after Ctrl-C.
        for _ in range(min(workers, len(items))):
            threading.Thread(target=work, daemon=True).start()
        for future in tqdm(as_completed(futures.values()), total=len(items), **bar):
            future.result()
    finally:
        waiting.clear()


def _earlier_outcomes(run: Run, earlier: Run | None) -> list[Outcome]:
    """Give each case what an earlier run got for it, or else an error that says it is unasked."""
    done = {}
    if earlier is not None:
        if dict(earlier.settings) != run.settings:
            raise InputError(
                f"{run.config} cannot be resumed: it had the settings {dict(earlier.settings)}, "
                f"and now has {run.settings}"
            )
        for row in pa.Table.from_pandas(earlier.rows[~failed(earlier.rows)]).to_pylist():
            outcome = Outcome(answer=row.get(ANSWER), latency=row.get(LATENCY))
            if row.get(CONTEXTS) is not None:
                results = zip_longest(*(row.get(column) or [] for column in _FIELDS), fillvalue="")
                outcome.chunks = [dict(zip(_FIELDS.values(), r, strict=True)) for r in results]
            done[row[ID], row[QUESTION]] = outcome
    cases = zip(run.rows[ID], run.rows[QUESTION], strict=True)
    return [done.get(case, Outcome(error="stopped before it was answered")) for case in cases]


def _with_outcomes(cases: pd.DataFrame, outcomes: list[Outcome], system: System) -> pd.DataFrame:
    """Put this system's outputs in place of any that the cases had."""
    rows = cases.drop(columns=[ANSWER, LATENCY, ERROR], errors="ignore")
    results = [outcome.chunks for outcome in outcomes]
    answers = pd.Series([outcome.answer for outcome in outcomes], dtype="str")
    if system.retrieve or any(chunks is not None for chunks in results):
        rows = with_chunks(rows, results)
    elif not system.wants_contexts:
        rows = rows.drop(columns=list(_FIELDS), errors="ignore")
    if system.respond or answers.notna().any():
        rows[ANSWER] = answers
    rows[LATENCY] = pd.Series([outcome.latency for outcome in outcomes], dtype=float)
    rows[ERROR] = pd.Series([outcome.error for outcome in outcomes], dtype="str")
    return rows


def with_chunks(rows: pd.DataFrame, results: list[list[Chunk] | None]) -> pd.DataFrame:
    """Add each row's contexts and, unless the retriever gives none, their titles and ids."""
    rows = rows.drop(columns=list(_FIELDS), errors="ignore")
    for column, field in _FIELDS.items():
        cells = []
        for chunks in results:
            cells.append(None if chunks is None else [chunk.get(field, "") for chunk in chunks])
        is_required = column == CONTEXTS or (column == TITLES and not any(results))
        if is_required or any(any(cell) for cell in cells if cell):
            rows[column] = pd.Series(cells, rows.index, TEXTS)
    return rows


def _configurations(
    baseline: Mapping[str, Any], vary: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Name the baseline and each change of one setting, and give all the settings of each."""
    configurations = {BASELINE: dict(baseline)}
    for setting, values in vary.items():
        if isinstance(values, Mapping) or not pd.api.types.is_list_like(values):
            values = [values]
        for value in values:
            if setting in baseline and value == baseline[setting]:
                continue
            name = setting_name(setting, recordable({setting: value})[setting])
            if name in configurations:  # objects of one class are recorded alike
                name += f" #{len(configurations)}"
            configurations[name] = {**baseline, setting: value}
    return configurations
