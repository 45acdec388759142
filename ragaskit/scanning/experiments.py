"""A repository's runs put in order: copies dropped, each named, and like grouped with like."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ragaskit.catalogue import ID, METRICS, QUESTION
from ragaskit.claims.claim import Claim, Passage
from ragaskit.readers import configs
from ragaskit.readers.names import without_replay
from ragaskit.study import Run, Study

_ROUNDING = 6e-4  # one copy is often saved with three decimals
_UNSCORED = -9.0
_MOSTLY = 0.8  # the share of their questions that two runs of one test set have in common


def gathered(results: Mapping[str, Study]) -> tuple[Study, dict[str, str]]:
    """One study of the files' distinct runs; and for each file that only repeats another, which."""
    files = {run: name for name, study in results.items() for run in study.runs}
    originals = _originals(files)
    distinct = [run for run in files if originals[run] is run]
    new_names = _names({(files[run], run.config) for run in distinct})
    config_of = {run: new_names[files[kept], kept.config] for run, kept in originals.items()}
    averages = []
    for name, study in results.items():
        renamed = {run.config: config_of[run] for run in study.runs}
        folder = name.removesuffix(PurePosixPath(name).name)
        for stored in study.claims:
            averages.append(
                replace(stored, config=renamed[stored.config], source=folder + stored.source)
            )
    runs = tuple(replace(run, config=config_of[run]) for run in distinct)
    used = {files[run] for run in distinct}
    copies = {files[run]: files[kept] for run, kept in originals.items() if files[run] not in used}
    return configs.joined([Study(runs, tuple(averages))]), copies


def _originals(files: Mapping[Run, str]) -> dict[Run, Run]:
    """For each run, the fullest one with the same rows: itself, unless it is a copy."""

    def fullness(run: Run) -> tuple[int, ...]:
        is_saved = not files[run].endswith(".ipynb")
        is_table = not files[run].endswith(".json")  # which is often a dump for debugging
        metrics = len(METRICS.keys() & set(run.scores))
        # A copy's name tends to be the original's with something added.
        return metrics, is_saved, is_table, len(run.digests), -len(PurePosixPath(files[run]).stem)

    scores = {
        run: {m: np.sort(run.scores[m].fillna(_UNSCORED)) for m in run.scores.columns}
        for run in files
    }
    originals: dict[Run, Run] = {}
    by_length: dict[int, list[Run]] = {}
    for run in sorted(files, key=fullness, reverse=True):
        fuller = by_length.setdefault(len(run), [])
        equal = (kept for kept in fuller if _has_the_scores(scores[kept], scores[run]))
        originals[run] = next((kept for kept in equal if _is_copy(run, kept, files)), run)
        if originals[run] is run:
            fuller.append(run)
    return originals


def _has_the_scores(full: Mapping[str, np.ndarray], other: Mapping[str, np.ndarray]) -> bool:
    for metric in METRICS.keys() & other.keys():
        # A copy may have a metric under another name.
        names = [metric] if metric in full else full.keys() - other.keys()
        if not any(_are_close(full[name], other[metric]) for name in names):
            return False
    return bool(full.keys() & other.keys())


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    return not (abs(a - b) > _ROUNDING).any()


def _is_copy(run: Run, kept: Run, files: Mapping[Run, str]) -> bool:
    """Whether equal scores mean the same run. Two systems can well pass the same questions."""
    ours, theirs = PurePosixPath(files[run]), PurePosixPath(files[kept])
    if ours.suffix == ".ipynb" or (
        ours != theirs and ours.with_suffix("") == theirs.with_suffix("")
    ):
        return True
    if ours == theirs:
        return False
    listed = run.scores[[metric for metric in run.scores if metric in METRICS]]
    distinct = listed.nunique()
    if any(METRICS[str(metric)].cosine and count > 2 for metric, count in distinct.items()):
        return True  # no two runs give the same cosines
    pairs = [(run.fingerprints[stage], kept.fingerprints[stage]) for stage in run.fingerprints]
    if any(a and b and a != b for a, b in pairs):
        return False
    return ours.stem == theirs.stem or bool(distinct.max() > 4)


def _names(named: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each file's configuration its own name, with as much of its path as makes it unique."""
    choices = {}
    for file, config in named:
        path = PurePosixPath(file)
        steps = [*path.parent.parts, *([] if config.startswith(path.stem) else [path.stem]), config]
        longer = ["/".join(steps[start:]) for start in reversed(range(len(steps)))]
        if not without_replay(config):  # `run1` says nothing without its folder
            longer = longer[1:]
        choices[file, config] = [*longer, file if config == path.stem else f"{file}/{config}"]
    counts = Counter(name for names in choices.values() for name in set(names))
    return {key: min(names, key=lambda name: counts[name] > 1) for key, names in choices.items()}


def with_replays(study: Study, claims: Sequence[Claim]) -> Study:
    """`run1` and `run2` as replays, if they scored the same answers or their mean is published.

    Otherwise such names are as likely to be successive versions of a system.
    """
    families: dict[tuple[Path, str, object], list[Run]] = {}
    for run in study.runs:
        assert run.origin.path
        key = (run.origin.path.parent, without_replay(run.config), run.fingerprints["testset"])
        families.setdefault(key, []).append(run)
    renamed: dict[str, str] = {}
    for (_, name, _), runs in families.items():
        if len({run.config for run in runs}) < 2:
            continue
        inputs = {(run.fingerprints["retrieval"], run.fingerprints["answers"]) for run in runs}
        is_rescored = len(inputs) == 1 and all(inputs.pop())
        is_free = name not in {*study.configs, *renamed.values()} - {run.config for run in runs}
        if is_free and (is_rescored or _is_mean_published(runs, claims)):
            renamed |= {run.config: name or runs[0].config for run in runs}
    runs = [replace(run, config=renamed.get(run.config, run.config)) for run in study.runs]
    stored = [replace(c, config=renamed.get(c.config, c.config)) for c in study.claims]
    return configs.joined([Study(tuple(runs), tuple(stored))]) if renamed else study


def _is_mean_published(runs: list[Run], claims: Sequence[Claim]) -> bool:
    """Whether one row or list gives the runs' mean, and no single run's, on several metrics."""
    means = pd.DataFrame([run.scores.mean() for run in runs])
    lists = {metric: [means[metric].mean(), *means[metric]] for metric in means}
    agreeing: dict[tuple[Passage, str | None], set[str]] = {}
    for claim in (claim for claim in claims if claim.metric in lists):
        quote = claim.quotes[-1]
        value, slack = float(quote.number.value), float(quote.number.unit) / 2 + 1e-9
        together, *alone = (abs(mean - value) <= slack for mean in lists[claim.metric])
        if together and not any(alone):
            agreeing.setdefault((claim.passage, quote.label), set()).add(claim.metric)
    return any(len(metrics) > 1 for metrics in agreeing.values())


def experiments(study: Study) -> dict[str, str]:
    """Each configuration's experiment, named after its first. Only those of one are compared."""
    firsts: list[Run] = []
    groups: dict[str, str] = {}
    questions = {run: set(keys.tolist()) for run, keys in study.keys.items()} if study.runs else {}
    for run in study.runs:
        if run.config in groups:
            continue
        for first in firsts:
            common = len(questions[run] & questions[first])
            is_same_set = common >= _MOSTLY * max(len(questions[run]), len(questions[first]))
            if is_same_set and _belong_together(run, first):
                groups[run.config] = first.config
                break
        else:
            firsts.append(run)
            groups[run.config] = run.config
    return groups


def _belong_together(a: Run, b: Run) -> bool:
    """Saved side by side, or under one name in neighbouring folders, as `dense/scores.csv`."""
    assert a.origin.path and b.origin.path
    first, second = a.origin.path, b.origin.path
    if first == second:
        return True
    are_paired_by_place = not all(run.origin.columns.keys() & {ID, QUESTION} for run in (a, b))
    if are_paired_by_place and (first.suffix == ".ipynb" or a.origin.columns != b.origin.columns):
        return False
    are_cousins = first.parent.parent == second.parent.parent and first.name == second.name
    return first.parent == second.parent or are_cousins
