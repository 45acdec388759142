"""`collect` and `sweep`: running a test set through a live system."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, QUESTION, TITLES
from ragaskit.errors import InputError, PreflightError, require_count
from ragaskit.privacy import cause_of, recordable
from ragaskit.readers.configs import UNNAMED, setting_name
from ragaskit.readers.load import Columns, Source, load
from ragaskit.retrieval import ruler_metrics
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, TITLE, Chunk
from ragaskit.retrieval.ruler_metrics import RETRIEVED_IDS, failed, lists, texts
from ragaskit.retrieval.system import Function, Outcome, System, as_they_finish
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.wording import phrase

BASELINE = "baseline"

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
    return ruler_metrics.scored(collection.study())


class _Collection:
    """The runs so far. If anything stops it, it saves them to a file before passing that on."""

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
        """Ask one configuration whatever has no answer yet."""
        rows = self.cases.rows
        blank = replace(self.cases, config=name, settings=recordable(system.settings(settings)))
        asked = list(zip(rows[QUESTION], lists(rows, CONTEXTS), strict=True))
        for replay in range(1, self.replays + 1):
            outcomes = _outcomes_so_far(blank, self.earlier.get((name, replay)))
            jobs = {at: partial(system.ask, *asked[at]) for at, o in enumerate(outcomes) if o.error}
            finishing = as_they_finish(jobs, self.workers, name if self.progress else None)
            try:
                for at, outcome in finishing:
                    outcomes[at] = outcome
            finally:
                finishing.close()
                run = replace(blank, replay=replay, rows=_rows(rows, outcomes, system))
                self.runs[name, replay] = run

    def study(self) -> Study:
        if self.earlier and not self.earlier.keys() & self.runs.keys():
            self.notes.append(phrase("retrieval.not_resumed"))
        faults = [note for run in self.runs.values() for note in ruler_metrics.faults(run)]
        notes = {repr(note): note for note in [*faults, *self.notes]}
        return Study(tuple(self.runs.values()), notes=tuple(notes.values()))


def _outcomes_so_far(blank: Run, earlier: Run | None) -> list[Outcome]:
    """For each case, what an earlier run got for the same question; else that it is unasked."""
    done = {}
    if earlier is not None:
        if dict(earlier.settings) != blank.settings:
            raise InputError(
                f"{blank.config} cannot be resumed: it had the settings {dict(earlier.settings)}, "
                f"and now has {blank.settings}"
            )
        rows = earlier.rows[~failed(earlier.rows)]
        for row in pa.Table.from_pandas(rows).to_pylist():
            outcome = Outcome(_chunks_of(row), row.get(ANSWER), row.get(LATENCY))
            done[row[ID], row[QUESTION]] = outcome
    cases = zip(blank.rows[ID], blank.rows[QUESTION], strict=True)
    return [done.get(case, Outcome(error="stopped before it was answered")) for case in cases]


def read_cases(testset: Source, columns: Columns | None = None) -> Run:
    """A test set, from anything that `load` reads or from a list of questions."""
    if isinstance(testset, list | tuple) and testset and all(isinstance(q, str) for q in testset):
        if columns:
            raise InputError("columns would be ignored: the test set is a list of questions")
        first = Run.from_table(UNNAMED, {QUESTION: testset})
    else:
        study = load(testset, columns)
        first = study.runs[0]
        if len({run.fingerprints["testset"] for run in study.runs}) > 1:
            names = ", ".join(study.configs)
            raise InputError(f"expected one test set, not several ({names}); use .select()")
    if QUESTION not in first.rows:
        raise InputError("a test set needs a column of questions, such as `query` or `user_input`")
    require_questions(first.rows)
    return Run(first.config, first.rows, first.rows[[]], origin=first.origin)


def require_questions(rows: pd.DataFrame) -> None:
    """Refuse rows whose question is blank."""
    blank = [not question.strip() for question in texts(rows, QUESTION)]
    if any(blank):
        ids = ", ".join(rows[ID][blank])
        raise PreflightError(f"every row needs a question; fill in or remove these: {ids}")


def with_chunks(rows: pd.DataFrame, results: list[list[Chunk] | None]) -> pd.DataFrame:
    """The rows with their contexts and, unless the retriever gives none, their titles and ids."""
    rows = rows.drop(columns=list(_FIELDS), errors="ignore")
    chunks = [chunk for found in results for chunk in found or []]
    for column, field in _FIELDS.items():
        is_usual = column == CONTEXTS or (column == TITLES and not chunks)
        if is_usual or any(chunk.get(field) for chunk in chunks):
            cells = [_each(found, field) for found in results]
            rows[column] = pd.Series(cells, rows.index, TEXTS)
    return rows


def _each(chunks: list[Chunk] | None, field: str) -> list[str] | None:
    return None if chunks is None else [chunk.get(field, "") for chunk in chunks]


def _chunks_of(row: Mapping[str, Any]) -> list[Chunk] | None:
    """The way back from `with_chunks`."""
    if row.get(CONTEXTS) is None:
        return None
    chunks: list[Chunk] = [{} for _ in row[CONTEXTS]]
    for column, field in _FIELDS.items():
        for chunk, text in zip(chunks, row.get(column) or [], strict=False):
            chunk[field] = text
    return chunks


def _rows(cases: pd.DataFrame, outcomes: list[Outcome], system: System) -> pd.DataFrame:
    """The cases with this system's outputs in place of any that they had."""
    rows = cases.drop(columns=[ANSWER, LATENCY, ERROR], errors="ignore")
    results = [outcome.chunks for outcome in outcomes]
    answers = pd.Series([outcome.answer for outcome in outcomes], dtype="str")
    if system.retrieve or any(found is not None for found in results):
        rows = with_chunks(rows, results)
    elif not system.wants_contexts:
        rows = rows.drop(columns=list(_FIELDS), errors="ignore")
    if system.respond or answers.notna().any():
        rows[ANSWER] = answers
    rows[LATENCY] = pd.Series([outcome.latency for outcome in outcomes], dtype=float)
    rows[ERROR] = pd.Series([outcome.error for outcome in outcomes], dtype="str")
    return rows


def _configurations(
    baseline: Mapping[str, Any], vary: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    configurations = {BASELINE: dict(baseline)}
    for setting, values in vary.items():
        if isinstance(values, Mapping) or not pd.api.types.is_list_like(values):
            values = [values]
        for value in values:
            if setting in baseline and value == baseline[setting]:
                continue
            name = setting_name(setting, recordable({setting: value})[setting])
            if name in configurations:
                name += f" #{len(configurations)}"
            configurations[name] = {**baseline, setting: value}
    return configurations
