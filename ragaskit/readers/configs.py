"""Naming configurations, and gathering their runs into one Study."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ragaskit.catalogue import ID, QUESTION
from ragaskit.readers.sheet import is_unnamed
from ragaskit.study import Run, Study
from ragaskit.text import plain_name
from ragaskit.wording import phrase

UNNAMED = "results"


def config_name(source: object, name: str | None = None) -> str:
    """A configuration's name: the one that was given, else its file's, else `results`."""
    if name is not None:
        return str(name)
    if isinstance(source, str | os.PathLike):
        return Path(source).stem
    return UNNAMED


def nested_name(outer: str, inner: str) -> str:
    """The name of a configuration within another, such as `hybrid/top_k=5`. Either may be empty."""
    return f"{outer}/{inner}" if outer and inner else outer or inner


def setting_name(setting: str, value: object) -> str:
    """The name of a configuration that differs from the others in one setting: `top_k=5`."""
    return f"{setting}={value}"


def concat(studies: Iterable[Study]) -> Study:
    """One study, in which the runs of a configuration are its replays 1, 2, 3…"""
    parts = list(studies)
    by_config: dict[str, list[Run]] = {}
    spellings: dict[str, str] = {}
    for run in _with_shared_index([run for study in parts for run in study.runs]):
        run = _with_first_spellings(run, spellings)
        replays = by_config.setdefault(run.config, [])
        replays.append(replace(run, replay=len(replays) + 1))
    claims = [claim for study in parts for claim in study.claims]
    return Study(
        tuple(run for replays in by_config.values() for run in replays),
        tuple(replace(c, metric=spellings.get(plain_name(c.metric), c.metric)) for c in claims),
        tuple(note for study in parts for note in study.notes),
    )


def named(study: Study, name: str | None) -> Study:
    """The study as the configuration `name`. Several configurations become `name/dense`…"""
    if name is None:
        return study
    if len(study.configs) == 1:
        return _renamed(study, {study.configs[0]: name})
    return _renamed(study, {config: f"{name}/{config}" for config in study.configs})


def with_unique_names(studies: Sequence[Study]) -> list[Study]:
    """Rename what would clash, such as `a/results.csv` and `b/results.csv`, to keep them apart."""
    counts = Counter(config for study in studies for config in study.configs)
    for way in ("folder", "file", "number"):
        renamings = []
        for number, study in enumerate(studies, 1):
            new = {config: config for config in study.configs}
            for config in study.configs:
                if counts[config] > 1:
                    new[config] = _longer_name(config, study, number, way)
            renamings.append(new)
        if len({name for new in renamings for name in new.values()}) == counts.total():
            break
    return [_renamed(study, new) for study, new in zip(studies, renamings, strict=True)]


def with_note(study: Study, topic: str, names: Sequence[str]) -> Study:
    """The study with a note of what was left out of it, if anything was."""
    if not names:
        return study
    return replace(study, notes=(*study.notes, phrase(f"reading.{topic}", names=list(names))))


def _with_first_spellings(run: Run, spellings: dict[str, str]) -> Run:
    """The run with each metric as it was first spelt: `MY_SCORE` and `my_score` are one."""
    new: dict[str, str] = {}
    for name in run.scores.columns:
        first = spellings.setdefault(plain_name(name), name)
        if first not in (*run.scores.columns, *new.values()):
            new[name] = first
    if not new:
        return run

    def rekeyed(about: Any) -> Any:
        if not isinstance(about, Mapping):
            return about
        return {new.get(key, key): rekeyed(value) for key, value in about.items()}

    return replace(
        run,
        scores=run.scores.rename(columns=new),
        causes=run.causes.rename(columns=new),
        shared=run.shared.rename(columns=new),
        verdicts=run.verdicts.replace({"metric": new}),
        scales={key: replace(metric, name=key) for key, metric in rekeyed(run.scales).items()},
        judge=rekeyed(run.judge),
        stopping=rekeyed(run.stopping),
        origin=replace(run.origin, columns=rekeyed(run.origin.columns)),
    )


def _longer_name(config: str, study: Study, number: int, way: str) -> str:
    path = study.runs[0].origin.path
    if way == "number":
        return f"{config}#{number}"
    if path is None:
        return config
    if way == "folder":
        return f"{path.absolute().parent.name}/{config}"
    return path.name if config == path.stem else f"{path.name}/{config}"


def _renamed(study: Study, new: Mapping[str, str]) -> Study:
    runs = tuple(replace(run, config=new[run.config]) for run in study.runs)
    claims = tuple(replace(claim, config=new[claim.config]) for claim in study.claims)
    return replace(study, runs=runs, claims=claims)


def _with_shared_index(runs: list[Run]) -> list[Run]:
    """Where one run's ids are the positions that pandas saved, let the whole runs pair with it."""
    indexed = [run for run in runs if is_unnamed(run.origin.columns.get(ID, ""))]
    index = [run.origin.columns[ID] for run in indexed if run.rows[ID].str.isdigit().all()]
    if not index:
        return runs
    paired = []
    for run in runs:
        if not run.origin.columns.keys() & {ID, QUESTION}:
            ignored = tuple(name for name in run.origin.ignored if name != index[0])
            columns = {ID: index[0], **run.origin.columns}
            run = replace(run, origin=replace(run.origin, columns=columns, ignored=ignored))
        paired.append(run)
    return paired
