"""A folder, a file, or the sheets of one, as a Study."""

import re
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ragaskit import catalogue, limits, store
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, INPUTS, QUESTION
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers import configs, names
from ragaskit.readers.averages import AVERAGES, figures_of, stored_averages
from ragaskit.readers.columns import Choices, chosen_in
from ragaskit.readers.formats import ENDINGS, read_sheets
from ragaskit.readers.runs import plain_table, read_runs
from ragaskit.readers.sheet import NotResultsError, SavedNumber, Sheet
from ragaskit.study import Run, Study, export, fingerprint, scales
from ragaskit.text import plain_name

Key = TypeVar("Key")

# Hidden files, Excel's locks, caches and installed packages.
_NOT_THE_USERS = (".", "~$", "__", "node_modules", "venv", "site-packages")
_DEEPEST = 3  # levels of subfolders
_NAMES_NO_SYSTEM = re.compile(
    r"((ragas|rag|eval|evaluation|test|my|all|raw|final)?(results?|out|outputs?|runs|scores|reports?"
    r"|evals?|evaluations?|experiments?|benchmarks?|ablations?|artifacts|data|logs|metrics)"
    r"|(评测|评估|实验|测试)?(结果|输出)|实验|数据)"
)
# What says when a run was made: a time stamp, a weekday or its turn.
_OCCASION = re.compile(
    r"20\d\d[\W_]?[01]\d[\W_]?[0-3]\d[\dTZ_:. -]*|1\d{9,}"
    r"|(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|(周|星期)[一二三四五六日]"
    r"|first|second|third|again|rerun|第[一二三四五][次轮]",
    re.I,
)


class _Opened(NamedTuple):
    """A file that another thread is reading and hashing."""

    path: Path
    sheets: Future[list[Sheet]]
    sha256: Future[str]


def read_path(path: Path, choices: Choices, name: str | None = None) -> Study:
    """Read a file or a folder. `name`, when given, is the configuration that it belongs to."""
    with error_context(path):
        is_folder = path.is_dir()
    if is_folder:
        return _read_folder(path, choices, name)
    return configs.named(read_file(path, choices), name)


def read_file(path: Path, choices: Choices | None = None) -> Study:
    """Read one file. A sound file that holds no results raises NotResultsError."""
    choices = choices or Choices()
    with closing(_read_ahead([path], choices.encoding)) as files:
        return _study_in(next(files), choices)


def _study_in(opened: _Opened, choices: Choices) -> Study:
    path = opened.path
    with error_context(path):
        if store.is_store(path):
            study = store.read_study(path)
        else:
            study = study_of(opened.sheets.result(), choices, configs.config_name(path), path.name)
            if all(map(_is_a_row_of_means, study.runs)):
                raise NotResultsError(AVERAGES)
        sha256 = opened.sha256.result()
    runs = (replace(r, origin=replace(r.origin, path=path, sha256=sha256)) for r in study.runs)
    return replace(study, runs=tuple(runs))


def study_of(sheets: Sequence[Sheet], choices: Choices, default: str, file: str = "") -> Study:
    """The sheets that are most like results. `default` names a configuration that has no name."""
    limits.require_within("the number of tables", len(sheets), limits.RUNS)
    read, refusals = {}, []
    for at, sheet in enumerate(sheets):
        try:
            with error_context(sheet.name if len(sheets) > 1 else None):
                read[at] = _read_sheet(sheet, choices)
        except NotResultsError as error:
            refusals.append(error)
    if not read:
        raise refusals[0]

    taken = _likeliest({at: own_runs for at, (own_runs, _) in read.items()})
    runs = []
    figures = [figure for sheet in sheets for figure in sheet.figures]
    for at in taken:
        own_runs, own_figures = read[at]
        label = (sheets[at].name or "") if len(taken) > 1 else ""
        is_one_config = len({run.config for run in own_runs}) == 1
        for run in own_runs:
            # A sheet's name is its configuration's, or comes first if the sheet has several.
            steps = [names.without_replay(label), run.config]
            config = steps[0] if steps[0] and is_one_config else "/".join(filter(None, steps))
            runs.append(replace(run, config=config or default))
        for figure in own_figures:
            where = f"{label}, {figure.where}" if label else figure.where
            figures.append(SavedNumber((label, *figure.route), figure.text, where))
    left = [sheet for at, sheet in enumerate(sheets) if at not in taken]
    figures += [figure for sheet in left for figure in figures_of(sheet)]
    study = configs.joined([Study(tuple(runs))])
    study = replace(study, claims=stored_averages(figures, study.runs, file))
    return configs.noting(study, "skipped", [sheet.name for sheet in left if sheet.name])


def _read_sheet(sheet: Sheet, choices: Choices) -> tuple[list[Run], list[SavedNumber]]:
    table = plain_table(sheet.table)
    choices.seen += list(table.columns)
    chosen = chosen_in(table, choices.columns)
    if export.RUN_RECORD in table:
        runs = export.read_exported(table, chosen)
        if not runs:
            raise NotResultsError("it has no rows")
        return runs, []
    for column in table.columns:
        if plain_name(column) in choices.scaled and not names.is_familiar(column):
            chosen.setdefault(column, column)  # whatever is given a scale is a metric
    # What the file itself calls a metric is one, whatever its name.
    for column in sorted(sheet.scales, key=len):
        name = column.removeprefix("scores.")
        listed = catalogue.canonical(name)
        if column in table:
            chosen.setdefault(column, listed if listed and listed not in chosen.values() else name)
    runs, figures = read_runs(table, chosen, choices)
    return [_with_declared_scales(run, sheet) for run in runs], figures


def _with_declared_scales(run: Run, sheet: Sheet) -> Run:
    declared = {}
    for metric in run.scores.columns:
        ends = sheet.scales.get(run.origin.columns[metric])
        if ends:
            declared[metric] = scales.declared(metric, *ends)
    return replace(run, scales=declared)


def _is_a_row_of_means(run: Run) -> bool:
    """One row with no question is how people save what RAGAS prints."""
    return len(run) == 1 and not run.origin.columns.keys() & {ID, *INPUTS}


def _likeliest(parts: Mapping[Key, Sequence[Run]]) -> list[Key]:
    """Of a file's tables or a folder's files, those most like results."""
    best = max(map(_likeness, parts.values()))
    return [key for key, runs in parts.items() if _likeness(runs) == best]


def _likeness(runs: Sequence[Run]) -> int:
    """Results come first, then test sets, then numbers that nothing ties to questions."""
    metrics = {metric for run in runs for metric in run.scores.columns}
    has_questions = any(run.origin.columns.keys() & {ID, QUESTION} for run in runs)
    if metrics and (has_questions or metrics & catalogue.METRICS.keys()):
        return 2
    return int(has_questions)


def _read_folder(folder: Path, choices: Choices, name: str | None) -> Study:
    """Each file is a configuration, or a replay of one. A folder given a name holds its replays."""
    files = _files_in(folder, 0 if name else _DEEPEST)
    read, unreadable = {}, []
    for opened in _read_ahead(files, choices.encoding):
        path = opened.path
        try:
            read[path] = _study_in(opened, choices)
        except NotResultsError:
            continue
        except InputError:
            if _is_meant_as_results(path):
                raise
            unreadable.append(path)
    if not read:
        raise NotResultsError(
            f"{folder}: no file of per-question results ({', '.join(ENDINGS)}) is in the folder"
            + ("" if name else f", or up to {_DEEPEST} levels below. `ragaskit scan` looks further")
        )
    taken = _likeliest({path: study.runs for path, study in read.items()})
    copies = _copies({path: read[path] for path in taken})
    results = {path: read[path] for path in taken if path not in copies}
    if name:
        study = configs.joined(configs.named(part, name) for part in results.values())
    else:
        study = configs.joined(configs.told_apart(_by_system(results, folder)))
    skipped = [path for path in files if path not in taken and path not in unreadable]
    for topic, paths in {"skipped": skipped, "unreadable": unreadable, "copies": copies}.items():
        study = configs.noting(study, topic, [p.relative_to(folder).as_posix() for p in paths])
    return study


def _read_ahead(files: list[Path], encoding: str | None) -> Generator[_Opened, None, None]:
    """Open each file in turn. The next is read while this one is being made into runs."""
    with ThreadPoolExecutor(1) as pool:
        waiting = []
        for path in files:
            sheets = pool.submit(read_sheets, path, encoding)
            waiting.append(_Opened(path, sheets, pool.submit(fingerprint.of_file, path)))
            if len(waiting) > 1:
                yield waiting.pop(0)
        yield from waiting


def _files_in(folder: Path, levels: int) -> list[Path]:
    with error_context(folder):
        entries = [path for path in folder.iterdir() if not path.name.startswith(_NOT_THE_USERS)]
    files = []
    for path in sorted(entries, key=lambda path: (names.natural(path.stem), path.suffix)):
        if path.is_dir() and levels:
            files += _files_in(path, levels - 1)
        elif path.is_file() and path.suffix.lower() in ENDINGS:
            files.append(path)
    return files


def _is_meant_as_results(path: Path) -> bool:
    """Whether a broken file starts like results, which an audit must not go on without."""
    with error_context(path), path.open("rb") as file:
        start = file.read(2**16).replace(b"\0", b"").decode(errors="replace")
    return start.startswith(("PK", "PAR1")) or bool(catalogue.mentions(start))


def _by_system(results: Mapping[Path, Study], top: Path) -> list[Study]:
    """A study for each file at the top and each system in a subfolder, in order of name."""
    systems: dict[Path, Study] = {}  # by the first of its files
    for folder in {path.parent for path in results}:
        files = {path: study for path, study in results.items() if path.parent == folder}
        systems |= files if folder == top else _systems_in(folder, files, folder.parent == top)
    return [systems[path] for path in results if path in systems]


def _systems_in(folder: Path, files: dict[Path, Study], is_near: bool) -> dict[Path, Study]:
    """`dense_run1` and `dense_run2` are replays of `dense`; `run1` and `2` of the folder.

    A folder that `is_near` the top gives its name to a lone system, too.
    """
    by_name: dict[str, list[Path]] = {}
    for path in files:
        name = names.without_replay(path.stem)
        if re.fullmatch(rf"(?:{re.escape(folder.name)}[\W_]?)?\d{{0,3}}", name):
            name = folder.name
        by_name.setdefault(name, []).append(path)
    is_numbered = any(len(by_name[name]) > 1 for name in by_name.keys() - {folder.name})
    is_one_system = len(by_name) > 1 and not is_numbered and _are_replays(files, folder)
    if is_one_system or (len(by_name) == 1 and is_near):
        by_name = {folder.name: list(files)}
    systems = {}
    for name, paths in by_name.items():
        given = name if len(paths) > 1 or name == folder.name else None
        systems[paths[0]] = configs.joined(configs.named(files[path], given) for path in paths)
    return systems


def _are_replays(files: Mapping[Path, Study], folder: Path) -> bool:
    """Whether a subfolder's files are replays of one system. It takes two signs of three."""
    folder_names_a_system = not _NAMES_NO_SYSTEM.fullmatch(plain_name(folder.name))
    names_say_only_when = len({plain_name(_OCCASION.sub("", path.stem)) for path in files}) == 1
    first, *others = (study.runs[0] for study in files.values())
    outputs_agree = all(
        np.isin(run.digests[name], first.digests[name]).mean() >= 0.9
        for run in others
        for name in {CONTEXTS, ANSWER} & run.digests.keys() & first.digests.keys()
    )
    return folder_names_a_system + names_say_only_when + outputs_agree >= 2


def _copies(read: dict[Path, Study]) -> list[Path]:
    """`run.csv` beside `run.json` is one run saved twice, and would pass for a noiseless replay."""
    kept: dict[Path, Study] = {}
    copies = []
    for path in sorted(read, key=lambda path: -len(read[path].runs[0].origin.columns)):
        fullest = kept.setdefault(path.with_suffix(""), read[path])
        if fullest is not read[path] and _have_equal_scores(fullest, read[path]):
            copies.append(path)
    return copies


def _have_equal_scores(first: Study, second: Study) -> bool:
    if list(map(len, first.runs)) != list(map(len, second.runs)):
        return False
    pairs = [
        (ours.scores[metric], theirs.scores[metric])
        for ours, theirs in zip(first.runs, second.runs, strict=True)
        for metric in ours.scores.columns.intersection(theirs.scores.columns)
    ]
    # One of the two is often rounded.
    return bool(pairs) and all(np.allclose(a, b, atol=1e-3, equal_nan=True) for a, b in pairs)
