"""`evaluate`: from rows to a Study of scores."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, cast

import pandas as pd

from ragaskit.catalogue import ANSWER, ERROR, ID, REFERENCE
from ragaskit.errors import InputError, require_choice
from ragaskit.privacy import recordable, redact
from ragaskit.readers.load import Source, load
from ragaskit.running.judge import (
    LOCAL_METRICS,
    LOCAL_MODEL,
    Judge,
    JudgeError,
    UserEmbeddings,
    UserLLM,
    local_model,
)
from ragaskit.running.metrics import GivenMetrics, MetricSpec, specify, usual_metrics
from ragaskit.running.preflight import log_warnings, require_scorable
from ragaskit.running.screening import Exclude, Screening, runs_by_config, screen
from ragaskit.study import Run, Study
from ragaskit.study.history import named_run, stored_name
from ragaskit.study.run import EXCLUDED, SETTLED, Provenance

DEFAULT_STORE = "ragaskit.db"

# The other arguments of `ragas.evaluate`.
_RAGAS_DEFAULTS = {
    "dataset": None,
    "run_config": None,
    "column_map": None,
    "experiment_name": None,
    "batch_size": None,
    "raise_exceptions": False,
    "show_progress": True,
    "allow_nest_asyncio": True,  # either way, asyncio is left alone
}
_RAGAS_REFUSED = ("callbacks", "token_usage_parser", "return_executor")


def evaluate(
    source: Source | None = None,
    judge: "Judge | str | UserLLM | None" = None,
    metrics: "GivenMetrics | None" = None,
    embeddings: "UserEmbeddings | None" = None,
    *,
    baseline: str | None = None,
    until: Literal["settled"] | None = None,
    margin: float = 0.05,
    replays: int = 1,
    store: str | os.PathLike[str] | None = "ragaskit.db",
    exclude: Exclude = False,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    columns: Mapping[str, str] | None = None,
    note: str | None = None,
    progress: bool = True,
    llm: "UserLLM | None" = None,
    **ragas_options: Any,
) -> Study:
    """Score rows with RAGAS, keeping every verdict and the cause of every missing score.

    Parameters
    ----------
    source : path, DataFrame, list of dict, Study, or dict of these
        The rows, in any form that `load` reads. A dict names several configurations.
    judge : Judge, str or RAGAS LLM, optional
        A name stands for `Judge(name)`, and "local" needs no key. The ruler's metrics need no
        judge, and metric objects may bring their own.
    metrics : list of str, function, Rubric or RAGAS metric, optional
        The metrics to score; by default, RAGAS's classic four. A function is given the columns
        that its parameters name, and returns a number.
    embeddings : RAGAS or LangChain embeddings, optional
        In place of the judge's embedding model.
    baseline : str, optional
        The configuration that the others are compared with, among the rows or in the store.
    until : {"settled"}, optional
        Stop judging a metric of a configuration once it is shown to differ from the baseline, or
        to be equivalent. Without it, every question is judged.
    margin : float, default 0.05
        The largest difference that does not matter, as a share of a metric's range.
    replays : int, default 1
        How many times each question is judged afresh. Two or more measure the judge's noise.
    store : path or None, default "ragaskit.db"
        Keeps each reply as it arrives, so that the same call again only finishes what is left.
        None keeps nothing.
    exclude : bool or list of str, default False
        Leave a question out of the metrics whose input it lacks. A list of ids leaves those
        questions out of all.
    settings : dict of str to dict, optional
        What each configuration was, for the record: `{"dense": {"top_k": 5}}`.
    columns : dict of str to str, optional
        What a column holds, as in `load`.
    note : str, optional
        What is new in this run, which the store keeps with the time and the git commit.
    progress : bool, default True
        Show a progress bar and warnings.
    llm : RAGAS or LangChain LLM, optional
        In place of `judge`, as `ragas.evaluate` takes it and with its prompts.
    **ragas_options
        The other arguments of `ragas.evaluate`: `dataset`, `run_config`, `column_map`,
        `raise_exceptions`, `show_progress`, `batch_size` and `experiment_name`.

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
    ragas = _read_ragas_options(ragas_options)
    if isinstance(judge, list | tuple):  # RAGAS takes the metrics second, and the LLM third
        judge, metrics, llm = None, judge, llm or cast("UserLLM | None", metrics)
    if (source is None) == (ragas.dataset is None):
        raise InputError("evaluate needs the rows to score, once: as source or as dataset")
    if judge is not None and llm is not None:
        raise InputError("name the judge once: as judge or as llm")
    if judge is not None and not isinstance(judge, Judge):
        judge = Judge(judge)
    renamed = {theirs: ours for ours, theirs in (ragas.column_map or {}).items()}
    study = load(ragas.dataset if source is None else source, {**renamed, **(columns or {})})
    study = _add_settings(study, settings or {}, note or ragas.experiment_name)
    path = None if store is None else Path(store).expanduser()
    study, baseline = with_baseline(study, baseline, path)
    _require_stopping_rule(until, baseline, margin, study)
    specs = specify(usual_metrics(study, judge) if metrics is None else metrics)
    screenings = screen(study, specs, exclude, replays)
    require_scorable(screenings)
    # What an earlier run said of its scores is not true of these.
    notes = tuple(said for said in study.notes if not said.key.startswith("running."))
    if all(spec.is_ruler for spec in specs):
        return Study(tuple(_unjudged_runs(screenings)), notes=notes)

    judge = _choose_judge(specs, judge, llm, embeddings)
    judge = _apply_ragas_limits(judge, ragas.run_config, ragas.batch_size)
    if local_model(judge):
        _require_local_judge_fits(judge, specs, study)
    try:
        from ragaskit.running.session import judge_study
    except ImportError as error:
        raise JudgeError(
            f"RAGAS cannot be imported ({error}); run: "
            'pip install "ragas>=0.4.3,<0.5" "langchain-community<0.4.2"'
        ) from error
    progress = progress and ragas.show_progress
    if progress:
        log_warnings(screenings)
    rule = (baseline, margin) if until and baseline else None
    judged = judge_study(screenings, judge, path, progress, rule)
    if ragas.raise_exceptions:
        _require_no_failure(judged)
    titles = {spec.name: spec.title for spec in specs if spec.title}
    return Study(judged.runs, notes=notes + judged.notes, _titles=titles)


def _read_ragas_options(options: dict[str, Any]) -> SimpleNamespace:
    for name, value in options.items():
        if name not in (*_RAGAS_DEFAULTS, *_RAGAS_REFUSED):
            raise InputError(f"evaluate has no argument {name!r}")
        if name in _RAGAS_REFUSED and value:
            raise InputError(
                f"evaluate takes no {name}: the result has each verdict and the tokens used"
            )
    return SimpleNamespace(**_RAGAS_DEFAULTS | options)


def _apply_ragas_limits(judge: Judge, config: Any, batch_size: int | None) -> Judge:
    if config:
        workers = config.max_workers if config.max_workers > 0 else judge.workers
        judge = replace(judge, workers=workers, timeout=config.timeout, retries=config.max_retries)
    return replace(judge, workers=min(judge.workers, batch_size or judge.workers))


def with_baseline(
    study: Study, baseline: str | None, store: Path | None
) -> tuple[Study, str | None]:
    """Add the baseline's rows from the store if the study lacks them. Also give its name there."""
    if baseline is None or baseline in study.configs:
        return study, baseline
    if store is None or not store.exists():
        choices = ", ".join(map(repr, study.configs))
        raise InputError(
            f"baseline must be one of {choices} or a run in the store, not {baseline!r}"
        )
    stored = load(store)
    name = baseline.removesuffix("@previous")
    if name in study.configs and name in stored.configs and not _is_resumed(name, study, stored):
        baseline = name  # the store's latest is about to become the previous
    runs = stored.select(named_run(stored, baseline)).runs
    if runs[0].config in study.configs:
        earlier = replace(runs[0].provenance, superseded=True)
        name = f"{runs[0].config}@{earlier.version}"
        runs = tuple(replace(run, config=name, provenance=earlier) for run in runs)
    return replace(study, runs=(*runs, *study.runs)), runs[0].config


def _is_resumed(name: str, study: Study, stored: Study) -> bool:
    """Whether these rows are the latest of their name in the store already, after others."""
    ours, theirs = study.select(name).runs[0], stored.select(name).runs[0]
    is_same = (ours.fingerprints, ours.settings) == (theirs.fingerprints, theirs.settings)
    earlier = [run for run in stored.runs if run.provenance.superseded]
    return is_same and any(stored_name(run.config, run.provenance) == name for run in earlier)


def _require_stopping_rule(
    until: str | None, baseline: str | None, margin: float, study: Study
) -> None:
    require_choice("until", until, (None, "settled"))
    if not 0 < margin < 1:
        raise InputError(f"margin must lie between 0 and 1, not {margin}")
    if until and (baseline is None or len(study.configs) < 2):
        raise InputError(
            "to stop once it is settled, name a baseline (--baseline) and give at least one other "
            "configuration to compare with it"
        )


def _require_no_failure(study: Study) -> None:
    scores = study.scores.dropna(subset="cause")
    failed = scores[~scores["cause"].isin([EXCLUDED, SETTLED])]
    if len(failed):
        first = failed.iloc[0]
        raise JudgeError(
            f"{first['metric']} has no score on question {first[ID]}: {first['cause']}"
        )


def _add_settings(
    study: Study, settings: Mapping[str, Mapping[str, Any]], note: str | None
) -> Study:
    """Give each run its settings and provenance, with no key in them or in its errors."""
    made = Provenance.now(note and redact(str(note)))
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
        runs.append(replace(run, rows=rows, settings=stated, provenance=made))
    return replace(study, runs=tuple(runs))


def _unjudged_runs(screenings: Sequence[Screening]) -> Iterator[Run]:
    """Give the runs of a study whose metrics all need no judge."""
    for runs in runs_by_config(screenings).values():
        for run, screening in runs.items():
            causes = pd.DataFrame(screening.causes, dtype="str")
            yield replace(run, scores=pd.DataFrame(screening.scores), causes=causes)


def _choose_judge(
    metrics: Sequence[MetricSpec], judge: Judge | None, llm: Any, embeddings: Any
) -> Judge:
    """Take the judge that was named. Else, as in RAGAS, a metric's own model comes before `llm`."""
    if judge is not None:
        return replace(judge, embedding_model=embeddings or judge.embedding_model)
    chat = _common_model([metric for metric in metrics if metric.chats], "llm", llm)
    embeddings = _common_model([m for m in metrics if m.embeds], "embeddings", embeddings)
    judge = Judge(chat or Judge.model, embedding_model=embeddings or Judge.embedding_model)
    if llm is not None:
        # Called as `ragas.evaluate` is, it sends the same prompts.
        is_current = any(metric.family == "current" for metric in metrics)
        return replace(judge, prompts="current" if is_current else "legacy")
    for metric in metrics:
        if (metric.chats and chat is None) or (metric.embeds and embeddings is None):
            raise InputError(
                f"{metric.name} needs a judge; pass one, such as "
                "judge=rk.Judge('gpt-4o-mini'), or judge='local' to try it with no key"
            )
    return judge


def _common_model(metrics: Sequence[MetricSpec], attribute: str, usual: Any) -> Any:
    """Give the model that all these metrics would use, however often it was wrapped for RAGAS."""
    wrapped = "langchain_llm" if attribute == "llm" else "embeddings"
    models = [getattr(metric.given, attribute, None) or usual for metric in metrics]
    distinct = {id(getattr(model, wrapped, model)): model for model in models if model}
    if len(distinct) > 1:
        raise InputError(
            f"a run has one judge, but these metrics would use several as their {attribute}; "
            "pass one for all as judge=, or make a call for each"
        )
    return next(iter(distinct.values()), usual)


def _require_local_judge_fits(judge: Judge, metrics: Sequence[MetricSpec], study: Study) -> None:
    for metric in metrics:
        if not metric.is_ruler:
            require_choice("a metric for the local judge", metric.name, LOCAL_METRICS)
    if local_model(judge) != LOCAL_MODEL:
        return
    for run in study.runs:
        for column in run.rows.columns.intersection([REFERENCE, ANSWER]):
            texts = run.rows[column].fillna("")
            if (2 * texts.str.count(r"[^\x00-ɏ]") > texts.str.len()).any():
                raise InputError(
                    "the local judge's own model reads only English, but some of these texts are "
                    "in another script. Name a multilingual NLI model, as judge='local:NAME', or "
                    "use an LLM"
                )
