"""`evaluate`: from rows to a Study of scores."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.catalogue import ANSWER, ERROR, REFERENCE
from ragaskit.errors import InputError, require_choice
from ragaskit.privacy import recordable, redact
from ragaskit.readers.load import Source, load
from ragaskit.running.judge import (
    LOCAL_METRICS,
    LOCAL_MODEL,
    Judge,
    JudgeError,
    UserLLM,
    local_model,
)
from ragaskit.running.metrics import GivenMetrics, MetricSpec, specify, usual_metrics
from ragaskit.running.preflight import require_scorable
from ragaskit.running.screening import Exclude, Screening, screen
from ragaskit.study import Run, Study

DEFAULT_STORE = "ragaskit.db"


def evaluate(
    source: Source,
    judge: "Judge | str | UserLLM | None" = None,
    metrics: "GivenMetrics | None" = None,
    *,
    replays: int = 1,
    store: str | os.PathLike[str] | None = DEFAULT_STORE,
    exclude: Exclude = False,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    columns: Mapping[str, str] | None = None,
    progress: bool = True,
) -> Study:
    """Score rows with RAGAS, keeping every verdict and the cause of every missing score.

    Parameters
    ----------
    source : path, DataFrame, list of dict, Study, or dict of these
        The rows, in any form that `load` reads. A dict names several configurations.
    judge : Judge, str or RAGAS LLM, optional
        A name stands for `Judge(name)`, and "local" needs no key. The ruler's metrics need no
        judge, and metric objects may bring their own.
    metrics : list of str, Rubric or RAGAS metric, optional
        By default, RAGAS's classic four.
    replays : int, default 1
        How many times each question is judged afresh. Two or more measure the judge's noise.
    store : path or None, default "ragaskit.db"
        Keeps each reply as it arrives, so that the same call again only finishes what is left.
        None keeps nothing.
    exclude : bool or list of str, default False
        True leaves a question out of the metrics whose input it lacks. A list of ids leaves those
        questions out of all.
    settings : dict of str to dict, optional
        What each configuration was, for the record: `{"dense": {"top_k": 5}}`.
    columns : dict of str to str, optional
        What a column holds, as in `load`.
    progress : bool, default True
        Whether to show a progress bar and warnings.

    Returns
    -------
    Study

    Raises
    ------
    PreflightError
        Before any call, if a question lacks an input that a metric reads.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = [{"question": "Reset?", "expected_keywords": "hold, PIN", "contexts": ["Hold it."]}]
    >>> rk.evaluate(rows, metrics=["keyword_hit_rate"]).scores["score"].tolist()
    [0.5]
    """
    study = _with_settings(load(source, columns), settings or {})
    if judge is not None and not isinstance(judge, Judge):
        judge = Judge(judge)
    specs = specify(usual_metrics(study, judge) if metrics is None else metrics)
    runs = screen(study, specs, exclude, replays)
    require_scorable(runs)
    # What an earlier run said of its scores is not true of these.
    notes = tuple(note for note in study.notes if not note.key.startswith("running."))
    if all(spec.is_ruler for spec in specs):
        return Study(tuple(map(_measured, runs)), notes=notes)

    judge = judge or _judge_of(specs)
    if local_model(judge):
        _require_local_ability(judge, runs)
    try:
        from ragaskit.running.session import judge_study
    except ImportError as error:
        raise JudgeError(
            f"RAGAS cannot be imported ({error}); run: "
            'pip install "ragas>=0.4.3,<0.5" "langchain-community<0.4.2"'
        ) from error
    path = None if store is None else Path(store).expanduser()
    judged = judge_study(runs, judge, path, progress)
    return replace(judged, notes=notes + judged.notes)


def _with_settings(study: Study, settings: Mapping[str, Mapping[str, Any]]) -> Study:
    """The study with the settings that the user stated, and no key in them or in its errors."""
    if not isinstance(settings, Mapping):
        raise InputError("settings must be a dict such as {'dense': {'top_k': 5}}")
    for config, values in settings.items():
        require_choice("a configuration in settings", config, study.configs)
        if not isinstance(values, Mapping):
            raise InputError(
                f"the settings of {config!r} must be a dict, not {type(values).__name__}"
            )
    runs = []
    for run in study.runs:
        rows = run.rows
        if ERROR in rows and rows[ERROR].notna().any():
            rows = rows.assign(**{ERROR: rows[ERROR].map(redact, na_action="ignore")})
        stated = recordable({**run.settings, **settings.get(run.config, {})})
        runs.append(replace(run, rows=rows, settings=stated))
    return replace(study, runs=tuple(runs))


def _measured(screening: Screening) -> Run:
    """A run whose metrics all need no judge."""
    tables = {metric.name: screening.unjudged(metric) for metric in screening.metrics}
    scores = pd.DataFrame({name: table["score"] for name, table in tables.items()})
    causes = pd.DataFrame({name: table["cause"] for name, table in tables.items()})
    return replace(screening.run, scores=scores, causes=causes)


def _judge_of(metrics: Sequence[MetricSpec]) -> Judge:
    """The judge that the user's metric objects bring with them."""
    llm, embeddings = _brought(metrics, "llm"), _brought(metrics, "embeddings")
    for metric in metrics:
        if (metric.chats and llm is None) or (metric.embeds and embeddings is None):
            raise InputError(
                f"{metric.name} needs a judge; pass one, such as judge=rk.Judge('gpt-4o-mini'), "
                "or judge='local' to try it with no key"
            )
    return Judge(llm or Judge.model, embedding_model=embeddings or Judge.embedding_model)


def _brought(metrics: Sequence[MetricSpec], attribute: str) -> Any:
    models = [getattr(metric.given, attribute, None) for metric in metrics]
    distinct = {id(model): model for model in models if model is not None}
    if len(distinct) > 1:
        raise InputError("a run has one judge, but these metrics bring several; pass judge=")
    return next(iter(distinct.values()), None)


def _require_local_ability(judge: Judge, runs: Sequence[Screening]) -> None:
    for metric in runs[0].metrics:
        if not metric.is_ruler:
            require_choice("a metric for the local judge", metric.name, LOCAL_METRICS)
    if local_model(judge) != LOCAL_MODEL:
        return
    for screening in runs:
        for column in screening.run.rows.columns.intersection([REFERENCE, ANSWER]):
            texts = screening.run.rows[column].fillna("")
            if (2 * texts.str.count(r"[^\x00-ɏ]") > texts.str.len()).any():
                raise InputError(
                    "the local judge's own model reads only English, but some of these texts are "
                    "in another script. Name a multilingual NLI model, as judge='local:NAME', or "
                    "use an LLM"
                )
