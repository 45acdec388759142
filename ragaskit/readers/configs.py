"""Runs gathered into a Study, each configuration under a name of its own."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ragaskit import catalogue
from ragaskit.catalogue import ID, QUESTION
from ragaskit.claim import Claim
from ragaskit.study import Run, Study
from ragaskit.wording import phrase

Key = TypeVar("Key")

UNNAMED = "results"


def config_name(source: object, name: str | None = None) -> str:
    """A configuration's name: the one that was given, else its file's, else `results`."""
    if name is not None:
        return str(name)
    if isinstance(source, str | os.PathLike):
        return Path(source).stem
    return UNNAMED


def setting_name(setting: str, value: object) -> str:
    """The name of a configuration that differs from the others in one setting: `top_k=5`."""
    return f"{setting}={value}"


def joined(studies: Iterable[Study]) -> Study:
    """One study, in which the runs of a configuration are its replays 1, 2, 3…"""
    parts = list(studies)
    replays: dict[str, list[Run]] = {}
    for run in (run for study in parts for run in study.runs):
        replays.setdefault(run.config, []).append(run)
    return Study(
        tuple(replace(run, replay=n) for runs in replays.values() for n, run in enumerate(runs, 1)),
        tuple(claim for study in parts for claim in study.claims),
        tuple(note for study in parts for note in study.notes),
    )


def named(study: Study, name: str | None) -> Study:
    """The study as the configuration `name`. Several configurations become `name/dense`…"""
    if name is None:
        return study
    several = len(study.configs) > 1
    return _renamed(study, {own: f"{name}/{own}" if several else name for own in study.configs})


def told_apart(studies: Sequence[Study]) -> list[Study]:
    """Rename what would clash, such as `a/results.csv` and `b/results.csv`, to keep them apart."""
    counts = Counter(config for study in studies for config in study.configs)
    for way in range(3):
        new = [
            {c: _longer_names(c, study, n)[way] if counts[c] > 1 else c for c in study.configs}
            for n, study in enumerate(studies, 1)
        ]
        if len({name for part in new for name in part.values()}) == counts.total():
            break
    return [_renamed(study, part) for study, part in zip(studies, new, strict=True)]


def likeliest(parts: Mapping[Key, Sequence[Run]]) -> list[Key]:
    """Of a file's tables or a folder's files, those most like results."""
    best = max(map(_likeness, parts.values()))
    return [key for key, runs in parts.items() if _likeness(runs) == best]


def noting(study: Study, topic: str, names: Sequence[str]) -> Study:
    """The study with a note of what was left out of it, if anything was."""
    note = phrase(f"reading.{topic}", names=list(names))
    return replace(study, notes=(*study.notes, note)) if names else study


def _likeness(runs: Sequence[Run]) -> int:
    """Results come first, then test sets, then numbers that nothing ties to questions."""
    metrics = {metric for run in runs for metric in run.scores.columns}
    has_questions = any(run.origin.columns.keys() & {ID, QUESTION} for run in runs)
    if metrics and (has_questions or metrics & catalogue.METRICS.keys()):
        return 2
    return int(has_questions)


def _longer_names(config: str, study: Study, number: int) -> tuple[str, str, str]:
    """A configuration's name with its folder's, with its file's, and with its number."""
    if not study._inputs:
        return config, config, f"{config}#{number}"
    file = study._inputs[0].absolute()
    by_file = file.name if config == file.stem else f"{file.name}/{config}"
    return f"{file.parent.name}/{config}", by_file, f"{config}#{number}"


def _renamed(study: Study, new: Mapping[str, str]) -> Study:
    runs = tuple(replace(run, config=new[run.config]) for run in study.runs)
    return replace(study, runs=runs, claims=tuple(_requoted(claim, new) for claim in study.claims))


def _requoted(claim: Claim, new: Mapping[str, str]) -> Claim:
    """A stored average has one quote, tied to its configuration."""
    name = new.get(claim.quotes[0].config or "")
    return replace(claim, quotes=(replace(claim.quotes[0], label=name, config=name),))
