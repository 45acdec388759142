"""`collect` and `sweep`: running a test set through a live system."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, QUESTION, TITLES
from ragaskit.errors import InputError, PreflightError, require_count
from ragaskit.privacy import recordable
from ragaskit.readers.configs import UNNAMED, joined, setting_name
from ragaskit.readers.load import Columns, Source, load
from ragaskit.retrieval import ruler_metrics
from ragaskit.retrieval.chunks import CONTENT, TITLE, Chunk
from ragaskit.retrieval.ruler_metrics import lists, texts
from ragaskit.retrieval.system import Function, Outcome, System, for_each
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.wording import Phrase, phrase

BASELINE = "baseline"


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
) -> Study:
    """Ask a live system every question, and return the rows for `ruler` or `evaluate` to score.

    A call that raises is recorded in the column `error`, and the others go on.

    Parameters
    ----------
    testset : path, DataFrame, list of dict, list of str or Study
        The questions, with whatever they expect.
    retriever : callable, optional
        `retriever(question)` returns ranked strings, dicts or LangChain documents. It may be
        async, or a LangChain or LlamaIndex object.
    answer : callable, optional
        `answer(question, contexts)` or `answer(question)` returns text. With no retriever, the
        contexts are the test set's.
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
    require_count("replays", replays)
    require_count("workers", workers)
    system = System(retriever, answer, top_k)
    cases = read_cases(testset, columns)
    blank = replace(cases, config=name, settings=recordable(system.settings(settings or {})))
    asked = list(zip(cases.rows[QUESTION], lists(cases.rows, CONTEXTS), strict=True))
    runs = []
    for replay in range(1, replays + 1):
        outcomes = for_each(system.ask, asked, workers, name if progress else None)
        runs.append(replace(blank, replay=replay, rows=_rows(cases.rows, outcomes, system)))
    notes = [note for run in runs for note in ruler_metrics.faults(run)]
    if ANSWER in cases.rows:
        notes.append(phrase("retrieval.answers_dropped"))
    return Study(tuple(runs), notes=_distinct(notes))


def sweep(
    testset: Source,
    build: Callable[..., Function],
    baseline: Mapping[str, Any],
    vary: Mapping[str, Iterable[Any]],
    *,
    columns: Columns | None = None,
    **options: Any,
) -> Study:
    """Collect a baseline, then change one setting at a time, and score what the ruler can.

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
    columns : dict, optional
        What a column of the test set holds, where its name does not say.
    **options
        Those of `collect`, such as `answer` and `workers`.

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
    cases = Study((read_cases(testset, columns),))
    ruler_metrics.require_scorable(cases)
    common = options.pop("settings", None) or {}
    studies = []
    for name, settings in _configurations(baseline, vary).items():
        recorded = {**common, **settings}
        studies.append(collect(cases, build(**settings), name=name, settings=recorded, **options))
    study = joined(studies)
    return ruler_metrics.scored(replace(study, notes=_distinct(study.notes)))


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
    """The rows with their contexts and, unless the retriever gives none, their titles."""
    rows = rows.drop(columns=[CONTEXTS, TITLES], errors="ignore")
    chunks = [chunk for found in results for chunk in found or []]
    fields = {CONTEXTS: CONTENT}
    if not chunks or any(chunk.get(TITLE) for chunk in chunks):
        fields[TITLES] = TITLE
    for column, field in fields.items():
        cells = [_each(found, field) for found in results]
        rows[column] = pd.Series(cells, rows.index, TEXTS)
    return rows


def _each(chunks: list[Chunk] | None, field: str) -> list[str] | None:
    return None if chunks is None else [chunk.get(field, "") for chunk in chunks]


def _rows(cases: pd.DataFrame, outcomes: list[Outcome], system: System) -> pd.DataFrame:
    """The cases with this system's outputs in place of any that they had."""
    rows = cases.drop(columns=[ANSWER, LATENCY, ERROR], errors="ignore")
    if system.retrieve:
        rows = with_chunks(rows, [outcome.chunks for outcome in outcomes])
    elif not system.wants_contexts:
        rows = rows.drop(columns=[CONTEXTS, TITLES], errors="ignore")
    if system.respond:
        rows[ANSWER] = pd.Series([outcome.answer for outcome in outcomes], dtype="str")
    rows[LATENCY] = pd.Series([outcome.latency for outcome in outcomes], dtype=float)
    rows[ERROR] = pd.Series([outcome.error for outcome in outcomes], dtype="str")
    return rows


def _distinct(notes: Iterable[Phrase]) -> tuple[Phrase, ...]:
    return tuple({repr(note): note for note in notes}.values())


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
