"""`evaluate`: from rows to a Study of scores."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, cast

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
from ragaskit.running.preflight import require_scorable
from ragaskit.running.screening import Exclude, Screening, screen
from ragaskit.study import Run, Study
from ragaskit.study.history import named_run, stored_name
from ragaskit.study.run import EXCLUDED, SETTLED, Provenance

DEFAULT_STORE = "ragaskit.db"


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
    ragas = _RagasOptions.read(ragas_options)
    if isinstance(judge, list | tuple):  # RAGAS takes the metrics second, and the LLM third
        judge, metrics, llm = None, judge, llm or cast("UserLLM | None", metrics)
    if (source is None) == (ragas.dataset is None):
        raise InputError("evaluate needs the rows to score, once: as source or as dataset")
    if judge is not None and llm is not None:
        raise InputError("name the judge once: as judge or as llm")
    study = load(ragas.dataset if source is None else source, {**ragas.columns, **(columns or {})})
    study = _recorded(study, settings or {}, Provenance.now(note or ragas.experiment_name))
    path = None if store is None else Path(store).expanduser()
    study, baseline = with_baseline(study, baseline, path)
    _require_rule(until, baseline, margin, study)
    if judge is not None and not isinstance(judge, Judge):
        judge = Judge(judge)
    specs = specify(usual_metrics(study, judge) if metrics is None else metrics)
    runs = screen(study, specs, exclude, replays)
    require_scorable(runs)
    # What an earlier run said of its scores is not true of these.
    notes = tuple(said for said in study.notes if not said.key.startswith("running."))
    if all(spec.is_ruler for spec in specs):
        return Study(tuple(map(_measured, runs)), notes=notes)

    judge = ragas.limited(_judge_of(specs, judge, llm, embeddings))
    if local_model(judge):
        _require_local_ability(judge, runs)
    try:
        from ragaskit.running.session import judge_study
    except ImportError as error:
        raise JudgeError(
            f"RAGAS cannot be imported ({error}); run: "
            'pip install "ragas>=0.4.3,<0.5" "langchain-community<0.4.2"'
        ) from error
    rule = (baseline, margin) if until and baseline else None
    judged = judge_study(runs, judge, path, progress and ragas.show_progress, rule)
    if ragas.raise_exceptions:
        _require_no_failure(judged)
    titles = {spec.name: spec.title for spec in specs if spec.title}
    return Study(judged.runs, notes=notes + judged.notes, _titles=titles)


@dataclass(frozen=True)
class _RagasOptions:
    """The other arguments of `ragas.evaluate`."""

    dataset: Any = None
    run_config: Any = None
    column_map: dict[str, str] | None = None
    experiment_name: str | None = None
    batch_size: int | None = None
    raise_exceptions: bool = False
    show_progress: bool = True
    allow_nest_asyncio: bool = True  # either way, asyncio is left alone

    @classmethod
    def read(cls, options: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name, value in options.items():
            is_ragas = name in ("callbacks", "token_usage_parser", "return_executor")
            if is_ragas and value:
                raise InputError(
                    f"evaluate takes no {name}: the result has each verdict and the tokens used"
                )
            if not is_ragas and name not in known:
                raise InputError(f"evaluate has no argument {name!r}")
        return cls(**{name: value for name, value in options.items() if name in known})

    @property
    def columns(self) -> dict[str, str]:
        """`column_map` the way round that `load` takes it."""
        return {theirs: ours for ours, theirs in (self.column_map or {}).items()}

    def limited(self, judge: Judge) -> Judge:
        """The judge within the limits of `run_config` and `batch_size`."""
        config = self.run_config
        if config:
            workers = config.max_workers if config.max_workers > 0 else judge.workers
            judge = replace(
                judge, workers=workers, timeout=config.timeout, retries=config.max_retries
            )
        return replace(judge, workers=min(judge.workers, self.batch_size or judge.workers))


def with_baseline(
    study: Study, baseline: str | None, store: Path | None
) -> tuple[Study, str | None]:
    """The study with the baseline's rows, from the store if it lacks them, and its name there."""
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


def _require_rule(until: str | None, baseline: str | None, margin: float, study: Study) -> None:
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


def _recorded(study: Study, settings: Mapping[str, Mapping[str, Any]], made: Provenance) -> Study:
    """The study with its settings and provenance, and no key in them or in its errors."""
    made = replace(made, note=made.note and redact(str(made.note)))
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


def _measured(screening: Screening) -> Run:
    """A run whose metrics all need no judge."""
    tables = {metric.name: screening.unjudged(metric) for metric in screening.metrics}
    scores = pd.DataFrame({name: table["score"] for name, table in tables.items()})
    causes = pd.DataFrame({name: table["cause"] for name, table in tables.items()})
    return replace(screening.run, scores=scores, causes=causes)


def _judge_of(
    metrics: Sequence[MetricSpec], judge: Judge | None, llm: Any, embeddings: Any
) -> Judge:
    """The judge that was named. Else, as in RAGAS, a metric's own model comes before `llm`."""
    if judge is not None:
        return replace(judge, embedding_model=embeddings or judge.embedding_model)
    chat = _one_model([metric for metric in metrics if metric.chats], "llm", llm)
    embeddings = _one_model([m for m in metrics if m.embeds], "embeddings", embeddings)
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


def _one_model(metrics: Sequence[MetricSpec], attribute: str, usual: Any) -> Any:
    """The model that all these metrics would use, however often it was wrapped for RAGAS."""
    wrapped = "langchain_llm" if attribute == "llm" else "embeddings"
    models = [getattr(metric.given, attribute, None) or usual for metric in metrics]
    distinct = {id(getattr(model, wrapped, model)): model for model in models if model}
    if len(distinct) > 1:
        raise InputError(
            f"a run has one judge, but these metrics would use several as their {attribute}; "
            "pass one for all as judge=, or make a call for each"
        )
    return next(iter(distinct.values()), usual)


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
