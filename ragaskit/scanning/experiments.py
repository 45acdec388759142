"""Making one Study of a repository's runs: drop copies, name each, and group like with like."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from ragaskit.catalogue import ID, INPUTS, METRICS, QUESTION
from ragaskit.claims.claim import Claim
from ragaskit.readers import configs
from ragaskit.readers.copies import find_copies
from ragaskit.readers.names import without_replay
from ragaskit.study import Run, Study

_SHARED_QUESTIONS = 0.8  # the share that two runs of one test set have in common, at least


def combine(results: Mapping[str, Study]) -> tuple[Study, dict[str, str]]:
    """Give one study of the files' distinct runs, and the original of each file that is a copy."""
    files = {run: name for name, study in results.items() for run in study.runs}
    originals = find_copies(sorted(files, key=_completeness, reverse=True), _is_same_run)
    distinct = [run for run in files if run not in originals]
    names = _unique_names({(files[run], run.config) for run in distinct})
    used_files = {files[run] for run in distinct}
    copied_files = {}
    for copy, original in originals.items():
        names.setdefault((files[copy], copy.config), names[files[original], original.config])
        if files[copy] not in used_files:
            copied_files[files[copy]] = files[original]

    runs = [replace(run, config=names[files[run], run.config]) for run in distinct]
    averages = []
    for file, study in results.items():
        folder = file.removesuffix(PurePosixPath(file).name)
        for average in study.claims:
            config = names[file, average.config]
            averages.append(replace(average, config=config, source=folder + average.source))
    return configs.concat([Study(tuple(runs), tuple(averages))]), copied_files


def _path(run: Run) -> Path:
    assert run.origin.path
    return run.origin.path


def _completeness(run: Run) -> tuple[int, ...]:
    """Rank a run among its copies. The highest is kept."""
    path = _path(run)
    return (
        len(METRICS.keys() & set(run.scores)),
        path.suffix != ".ipynb",
        path.suffix != ".json",  # which is often a dump for debugging
        len([name for name in INPUTS if name in run.rows and run.rows[name].count()]),
        -len(path.stem),  # a copy's name tends to be the original's with something added
    )


def _is_same_run(run: Run, other: Run) -> bool:
    """Whether two runs with equal scores are one, going by their files and their inputs."""
    path, other_path = _path(run), _path(other)
    if path.suffix == ".ipynb":
        return True
    if path.with_suffix("") == other_path.with_suffix(""):
        return path != other_path
    distinct_scores = run.scores.filter(list(METRICS)).nunique()
    if any(METRICS[str(metric)].cosine and n > 2 for metric, n in distinct_scores.items()):
        return True  # no two runs give the same cosines
    for stage, ours in run.fingerprints.items():
        if ours and other.fingerprints[stage] not in (None, ours):
            return False
    return path.stem == other_path.stem or bool(distinct_scores.max() > 4)


def _unique_names(keys: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Name each (file, configuration) with as much of its path as makes it unique."""
    candidates = {key: _names_for(*key) for key in keys}
    counts = Counter(name for names in candidates.values() for name in set(names))
    # `min` gives the first name that is not shared, or else the first.
    return {key: min(names, key=lambda name: counts[name] > 1) for key, names in candidates.items()}


def _names_for(file: str, config: str) -> list[str]:
    """A configuration's possible names, shortest first: `dense`, `v2/dense`, `v2/dense.csv`."""
    path = PurePosixPath(file)
    parts = [*path.parent.parts, config]
    if not config.startswith(path.stem):
        parts.insert(-1, path.stem)
    shortest = 1 if without_replay(config) else 2  # `run1` says nothing without its folder
    names = ["/".join(parts[-length:]) for length in range(shortest, len(parts) + 1)]
    return [*names, file if config == path.stem else f"{file}/{config}"]


def merge_replays(study: Study, claims: Sequence[Claim]) -> Study:
    """Make `run1` and `run2` replays, if they scored the same answers or their mean is published.

    Otherwise such names are as likely to be successive versions of a system.
    """
    families = defaultdict(list)
    for run in study.runs:
        key = _path(run).parent, without_replay(run.config), run.fingerprints["testset"]
        families[key].append(run)
    renamed: dict[str, str] = {}
    for (_, name, _), runs in families.items():
        members = {run.config for run in runs}
        if len(members) == 1 or name in {*study.configs, *renamed.values()} - members:
            continue
        if _scored_same_answers(runs) or _is_mean_published(runs, claims):
            renamed |= dict.fromkeys(members, name or runs[0].config)
    if not renamed:
        return study
    runs = [replace(run, config=renamed.get(run.config, run.config)) for run in study.runs]
    averages = [replace(c, config=renamed.get(c.config, c.config)) for c in study.claims]
    return configs.concat([Study(tuple(runs), tuple(averages))])


def _scored_same_answers(runs: list[Run]) -> bool:
    outputs = {(run.fingerprints["retrieval"], run.fingerprints["answers"]) for run in runs}
    return len(outputs) == 1 and all(outputs.pop())


def _is_mean_published(runs: list[Run], claims: Sequence[Claim]) -> bool:
    """Whether one row or list gives the runs' mean, and no single run's, on several metrics."""
    table = pd.DataFrame([run.scores.mean() for run in runs])
    means = {metric: [table[metric].mean(), *table[metric]] for metric in table}
    matching_metrics = defaultdict(set)
    for claim in claims:
        if claim.metric in means:
            quote = claim.quotes[-1]
            value, slack = float(quote.number.value), float(quote.number.unit) / 2 + 1e-9
            overall, *single = (abs(mean - value) <= slack for mean in means[claim.metric])
            if overall and not any(single):
                matching_metrics[claim.passage, quote.label].add(claim.metric)
    return any(len(metrics) > 1 for metrics in matching_metrics.values())


def find_experiments(study: Study) -> dict[str, str]:
    """Map each configuration to the first of its experiment. Only those of one are compared."""
    experiments: dict[str, str] = {}
    firsts: dict[Run, set[int]] = {}  # each experiment's first run, with its questions
    for run in study.runs:
        if run.config in experiments:
            continue
        questions = set(study.keys[run].tolist())
        for first, theirs in firsts.items():
            needed = _SHARED_QUESTIONS * max(len(questions), len(theirs))
            if len(questions & theirs) >= needed and _are_saved_together(run, first):
                experiments[run.config] = first.config
                break
        else:
            firsts[run] = questions
            experiments[run.config] = run.config
    return experiments


def _are_saved_together(a: Run, b: Run) -> bool:
    """Whether runs lie side by side, or under one name in neighbouring folders."""
    first, second = _path(a), _path(b)
    if first == second:
        return True
    # With neither ids nor questions, rows pair only by their order, so the files must be alike.
    is_keyed = all(run.origin.columns.keys() & {ID, QUESTION} for run in (a, b))
    if not is_keyed and (first.suffix == ".ipynb" or a.origin.columns != b.origin.columns):
        return False
    are_neighbours = first.parent.parent == second.parent.parent and first.name == second.name
    return first.parent == second.parent or are_neighbours
