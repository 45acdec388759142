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
from ragaskit.readers.load import load
from ragaskit.running.clients.faults import JudgeError
from ragaskit.running.judge import LOCAL_METRICS, LOCAL_MODEL, Judge, as_judge
from ragaskit.running.metrics import Chosen, Family, choose
from ragaskit.running.preflight import Exclude, passed, screen, usual_metrics
from ragaskit.running.preflight.readiness import Readiness
from ragaskit.running.preflight.screening import Screening
from ragaskit.study import Run, Study

DEFAULT_STORE = "ragaskit.db"


def evaluate(
    source: object,
    judge: object = None,
    metrics: object = None,
    *,
    replays: int = 1,
    store: str | os.PathLike[str] | None = DEFAULT_STORE,
    exclude: Exclude = False,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    columns: Mapping[str, str] | None = None,
    progress: bool = True,
) -> Study:
    """Score rows with RAGAS, keeping every verdict and the cause of every missing score.

    `source` is anything that `load` reads, such as a dict from configuration name to rows; it
    must pass `preflight`, whose `exclude` this shares. `judge` is a Judge, a model's name, a RAGAS
    LLM, or "local". `metrics` are names or RAGAS objects, by default RAGAS's classic four; the
    ruler's need no judge. Each of the `replays` asks the judge afresh. Replies go to `store` as
    they arrive, so the same call again only finishes what is left; None keeps nothing.
    `settings` records what each configuration was: `{"dense": {"top_k": 5}}`.

    >>> import ragaskit as rk
    >>> rows = [{"question": "Reset?", "expected_keywords": "hold, PIN", "contexts": ["Hold it."]}]
    >>> rk.evaluate(rows, metrics=["keyword_hit_rate"]).scores["score"].tolist()
    [0.5]
    """
    study = _with_settings(load(source, columns), settings or {})
    given = None if judge is None else as_judge(judge)
    if metrics is None:
        metrics = LOCAL_METRICS if given and given.local_model else usual_metrics(study)
    chosen = choose(metrics)
    report = passed(Readiness(screen(study, chosen, exclude, replays)))
    # What an earlier run said of its scores is not true of these.
    notes = tuple(note for note in study.notes if not note.key.startswith("running."))
    if all(metric.is_ruler for metric in chosen):
        return Study(tuple(map(_measured, report.runs)), notes=notes)

    given = given or _judge_of(chosen)
    family = _family(given, chosen)
    if given.local_model:
        _require_local_ability(given, report.runs)
    try:
        from ragaskit.running.scoring.whole_study import judge_study
    except ImportError as error:
        raise JudgeError(
            f"RAGAS cannot be imported ({error}); run: "
            'pip install "ragas>=0.4.3,<0.5" "langchain-community<0.4.2"'
        ) from error
    path = None if store is None else Path(store).expanduser()
    judged = judge_study(report, given, family, path, progress)
    return replace(judged, notes=notes + judged.notes)


def _with_settings(study: Study, settings: Mapping[str, Mapping[str, Any]]) -> Study:
    if not isinstance(settings, Mapping):
        raise InputError("settings must be a dict such as {'dense': {'top_k': 5}}")
    for config, values in settings.items():
        require_choice("a configuration in settings", config, study.configs)
        if not isinstance(values, Mapping):
            raise InputError(
                f"the settings of {config!r} must be a dict, not {type(values).__name__}"
            )
    runs = (_keyless(run, settings.get(run.config, {})) for run in study.runs)
    return replace(study, runs=tuple(runs))


def _keyless(run: Run, settings: Mapping[str, Any]) -> Run:
    rows = run.rows
    if ERROR in rows and rows[ERROR].notna().any():  # a failed query's message may quote its URL
        rows = rows.assign(**{ERROR: rows[ERROR].map(redact, na_action="ignore")})
    return replace(run, rows=rows, settings=recordable({**run.settings, **settings}))


def _measured(screening: Screening) -> Run:
    settled = {metric.name: screening.settled(metric) for metric in screening.metrics}
    scores, causes = (
        pd.DataFrame({name: table[part] for name, table in settled.items()})
        for part in ("score", "cause")
    )
    return replace(screening.run, scores=scores, causes=causes)


def _judge_of(metrics: Sequence[Chosen]) -> Judge:
    """The judge that the user's metric objects bring with them."""

    def brought(part: str) -> list[Any]:
        models = (getattr(metric.given, part, None) for metric in metrics)
        return list({id(model): model for model in models if model is not None}.values())

    llms, embeddings = brought("llm"), brought("embeddings")
    if len(llms) > 1 or len(embeddings) > 1:
        raise InputError("a run has one judge, but these metrics bring several; pass judge=")
    wanting = [m.name for m in metrics if (m.chats and not llms) or (m.embeds and not embeddings)]
    if wanting:
        raise InputError(
            f"{wanting[0]} needs a judge; pass one, such as judge=rk.Judge('gpt-4o-mini'), "
            "or judge='local' to try it with no key"
        )
    models = {"model": llms, "embedding_model": embeddings}
    return Judge(**{name: found[0] for name, found in models.items() if found})


def _family(judge: Judge, metrics: Sequence[Chosen]) -> Family:
    families = {family for family in (judge.prompts, *(m.family for m in metrics)) if family}
    if len(families) > 1:
        raise InputError(
            "a run uses RAGAS's current prompts or its legacy ones, whose scores differ, but this "
            "one has both. Take every metric from one family, or give the metrics by name"
        )
    return families.pop() if families else "current"


def _require_local_ability(judge: Judge, runs: Sequence[Screening]) -> None:
    for metric in runs[0].metrics:
        if not metric.is_ruler:
            require_choice("a metric for the local judge", metric.name, LOCAL_METRICS)
    texts = (s.run.rows[c].fillna("") for s in runs for c in (REFERENCE, ANSWER) if c in s.run.rows)
    if judge.local_model == LOCAL_MODEL and any(
        (2 * text.str.count(r"[^\x00-ɏ]") > text.str.len()).any() for text in texts
    ):
        raise InputError(
            "the local judge's own model reads only English, but some of these texts are in "
            "another script. Name a multilingual NLI model, as judge='local:NAME', or use an LLM"
        )
