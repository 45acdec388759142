"""A folder of files as a Study: which files hold results, and which are replays of one system."""

import re
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers import configs, names
from ragaskit.readers.columns import ReadOptions
from ragaskit.readers.copies import is_copy
from ragaskit.readers.formats import ENDINGS, read_sheets, require_readable
from ragaskit.readers.runs import most_like_results, study_in_file, with_source
from ragaskit.readers.sheet import NotResultsError, Sheet
from ragaskit.study import Study, fingerprint
from ragaskit.text import plain_name

# Hidden files, Excel's locks, caches and installed packages.
_SKIPPED_PREFIXES = (".", "~$", "__", "node_modules", "venv", "site-packages")
_DEEPEST = 3  # levels of subfolders
_GENERIC_FOLDER = re.compile(
    r"((ragas|rag|eval|evaluation|test|my|all|raw|final)?(results?|out|outputs?|runs|scores|reports?"
    r"|evals?|evaluations?|experiments?|benchmarks?|ablations?|artifacts|data|logs|metrics)"
    r"|(评测|评估|实验|测试)?(结果|输出)|实验|数据)"
)
# What says when a run was made: a time stamp, a weekday or its turn.
_WHEN_RUN = re.compile(
    r"20\d\d[\W_]?[01]\d[\W_]?[0-3]\d[\dTZ_:. -]*|1\d{9,}"
    r"|(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|(周|星期)[一二三四五六日]"
    r"|first|second|third|again|rerun|第[一二三四五][次轮]",
    re.I,
)


def read_folder(folder: Path, options: ReadOptions, name: str | None) -> Study:
    """Each file is a configuration, or a replay of one. A folder given a name holds its replays."""
    files = _files_in(folder, 0 if name else _DEEPEST)
    studies, unreadable = _read_files(files, options)
    if not studies:
        raise NotResultsError(
            f"{folder}: no file of per-question results ({', '.join(ENDINGS)}) is in the folder"
            + ("" if name else f", or up to {_DEEPEST} levels below. `ragaskit scan` looks further")
        )
    taken = most_like_results({path: study.runs for path, study in studies.items()})
    copies = _copies({path: studies[path] for path in taken})
    results = {path: studies[path] for path in taken if path not in copies}
    if name:
        study = configs.concat(configs.named(part, name) for part in results.values())
    else:
        study = configs.concat(configs.with_unique_names(_by_system(results, folder)))
    skipped = [path for path in files if path not in taken and path not in unreadable]
    for topic, paths in {"skipped": skipped, "unreadable": unreadable, "copies": copies}.items():
        study = configs.with_note(study, topic, [p.relative_to(folder).as_posix() for p in paths])
    return study


def _read_files(files: list[Path], options: ReadOptions) -> tuple[dict[Path, Study], list[Path]]:
    """The study in each file that has one, and the broken files that can be done without."""
    studies, unreadable = {}, []
    pool = ThreadPoolExecutor(1)
    hashes = {path: pool.submit(_sha256, path) for path in files}
    try:
        for path, reading in _read_ahead(files, options.encoding):
            try:
                with error_context(path):
                    study = study_in_file(path, reading.result(), options)
                    studies[path] = with_source(study, path, hashes[path].result())
            except NotResultsError:
                continue
            except InputError:
                if _starts_like_results(path):
                    raise
                unreadable.append(path)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return studies, unreadable


def _sha256(path: Path) -> str:
    require_readable(path)  # a file that is refused for its size must not hold up the others
    return fingerprint.of_file(path)


def _read_ahead(
    files: list[Path], encoding: str | None
) -> Iterator[tuple[Path, Future[list[Sheet]]]]:
    """Each file with its sheets to come. The next is read while this one is made into runs."""
    with ThreadPoolExecutor(1) as pool:
        waiting = []
        for path in files:
            waiting.append((path, pool.submit(read_sheets, path, encoding)))
            if len(waiting) > 1:
                yield waiting.pop(0)
        yield from waiting


def _files_in(folder: Path, levels: int) -> list[Path]:
    with error_context(folder):
        entries = [path for path in folder.iterdir() if not path.name.startswith(_SKIPPED_PREFIXES)]
    files = []
    for path in sorted(entries, key=lambda path: (names.natural(path.stem), path.suffix)):
        if path.is_dir() and levels:
            files += _files_in(path, levels - 1)
        elif path.is_file() and path.suffix.lower() in ENDINGS:
            files.append(path)
    return files


def _starts_like_results(path: Path) -> bool:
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


def _systems_in(folder: Path, files: dict[Path, Study], is_below_top: bool) -> dict[Path, Study]:
    """`dense_run1` and `dense_run2` are replays of `dense`; `run1` and `2` of the folder.

    A folder right below the top gives its name to a lone system, too.
    """
    by_name: dict[str, list[Path]] = {}
    for path in files:
        name = names.without_replay(path.stem)
        if re.fullmatch(rf"(?:{re.escape(folder.name)}[\W_]?)?\d{{0,3}}", name):
            name = folder.name
        by_name.setdefault(name, []).append(path)
    is_numbered = any(len(by_name[name]) > 1 for name in by_name.keys() - {folder.name})
    is_one_system = len(by_name) > 1 and not is_numbered and _are_replays(files, folder)
    if is_one_system or (len(by_name) == 1 and is_below_top):
        by_name = {folder.name: list(files)}
    systems = {}
    for name, paths in by_name.items():
        given = name if len(paths) > 1 or name == folder.name else None
        systems[paths[0]] = configs.concat(configs.named(files[path], given) for path in paths)
    return systems


def _are_replays(files: Mapping[Path, Study], folder: Path) -> bool:
    """Whether a subfolder's files are replays of one system. It takes two signs of three."""
    folder_names_a_system = not _GENERIC_FOLDER.fullmatch(plain_name(folder.name))
    names_say_only_when = len({plain_name(_WHEN_RUN.sub("", path.stem)) for path in files}) == 1
    first, *others = (study.runs[0] for study in files.values())
    outputs_agree = all(
        np.isin(run.digests[name], first.digests[name]).mean() >= 0.9
        for run in others
        for name in {CONTEXTS, ANSWER} & run.digests.keys() & first.digests.keys()
    )
    return folder_names_a_system + names_say_only_when + outputs_agree >= 2


def _copies(studies: dict[Path, Study]) -> list[Path]:
    """`run.csv` beside `run.json` is one run saved twice, and would pass for a noiseless replay."""

    def completeness(path: Path) -> tuple[int, int]:
        run = studies[path].runs[0]
        return len(run.scores.columns), len(run.origin.columns)

    fullest: dict[Path, Study] = {}  # by the path without its ending
    copies = []
    for path in sorted(studies, key=completeness, reverse=True):
        study = studies[path]
        original = fullest.setdefault(path.with_suffix(""), study)
        if original is not study and is_copy(study, original):
            copies.append(path)
    return copies
