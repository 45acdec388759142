"""Which of a repository's files hold results or publish numbers, and why the others do not."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath

from ahocorasick_rs import BytesAhoCorasick

from ragaskit import catalogue, documents, limits
from ragaskit.documents.notebooks import Notebook, read_notebook
from ragaskit.files import error_context
from ragaskit.privacy import cause_of
from ragaskit.readers import configs, formats, names
from ragaskit.readers.columns import Choices
from ragaskit.readers.paths import read_file, study_of
from ragaskit.readers.sheet import NotResultsError, Sheet
from ragaskit.study import Study, fingerprint
from ragaskit.wording import Phrase, phrase

RESULT_ENDINGS = (*formats.ENDINGS, ".ipynb")
ENDINGS = (*formats.ENDINGS, *documents.ENDINGS)
TOO_LARGE = phrase("scan.why.large", mb=limits.SCAN_FILE_BYTES // limits.MB)

_PACKED = (".xlsx", ".parquet", *documents.PACKED_ENDINGS)
_INSTALLED = ("node_modules", "site-packages", "__pycache__", "__MACOSX")
_LFS_POINTER = b"version https://git-lfs"
_HEADER_BYTES = 2**16
_FEW_PAPERS = 5
_CORPUS = re.compile(r"(?i)(?:^|[\W_])(?:data|corpus|papers|pdfs|knowledge|uploads|references)\b")
_OWN_WORK = re.compile(r"(?i)report|result|eval|ragas|thesis|readme|summary|报告|评[测估]")
_OUR_REPORT = re.compile(r'(?:Made by|由) ragaskit \d|"ragaskit": ?"\d'.encode())


@dataclass
class Found:
    """What a search found. Files go by their paths from the root."""

    searched: int = 0
    pdfs: Counter[PurePosixPath] = field(default_factory=Counter)  # by folder
    results: dict[str, Study] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)  # as Markdown
    summaries: list[str] = field(default_factory=list)  # tables that have no row per question
    passed_over: dict[str, Phrase] = field(default_factory=dict)


def search(root: Path) -> Found:
    """Read every file below `root` that names a metric. No file's fault stops the search."""
    found = Found()
    sizes = dict(_walk(root, found))
    require_searchable(sizes.values())
    found.pdfs.update(PurePosixPath(name).parent for name in sizes if name.lower().endswith(".pdf"))
    for name, size in sizes.items():
        try:
            reason = _read(root / name, name, size, found)
        except Exception as error:  # a stranger's file may trip any of the libraries
            cause = cause_of(error).replace(f"{root / name}: ", "")
            reason = phrase("scan.why.unreadable", cause=cause.rstrip("."))
        if reason:
            found.passed_over[name] = reason
    return found


def require_searchable(sizes: Iterable[int]) -> None:
    read = sum(size for size in sizes if size <= limits.SCAN_FILE_BYTES)
    limits.require_within("the size of its data files and documents", read, limits.SCAN_BYTES)


def _walk(root: Path, found: Found) -> Iterator[tuple[str, int]]:
    """The files that could be read, with their sizes. No link is followed."""
    for folder, subfolders, files in os.walk(root):
        prefix = "".join(f"{step}/" for step in Path(folder).relative_to(root).parts)
        if prefix and ("pyvenv.cfg" in files or "conda-meta" in subfolders):
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(is_the_authors, subfolders), key=names.natural)
        found.searched += len(files)
        limits.require_within("the number of files", found.searched, limits.SCAN_FILES)
        readable = [name for name in files if name.lower().endswith(ENDINGS)]
        for name in [*sorted(readable, key=names.natural), *subfolders]:
            path = Path(folder, name)
            if path.is_symlink():
                found.passed_over[prefix + name] = phrase("scan.why.link")
            elif path.is_file() and not name.startswith(("._", "~$")):
                yield prefix + name, path.stat().st_size


def is_the_authors(folder: str) -> bool:
    """Whether a folder is neither hidden nor installed. DeepEval keeps its runs in a hidden one."""
    return folder == ".deepeval" or not (folder.startswith(".") or folder in _INSTALLED)


def _read(path: Path, name: str, size: int, found: Found) -> Phrase | None:
    """Put a file among what was found, or say why not. An unrelated file needs no reason."""
    ending = path.suffix.lower()
    is_table, is_too_large = ending in (".csv", ".tsv"), size > limits.SCAN_FILE_BYTES
    with path.open("rb") as file:
        content = file.read(
            _HEADER_BYTES if is_table or is_too_large or ending in _PACKED else size
        )
    if content.startswith(_LFS_POINTER):
        return phrase("scan.why.lfs")
    if not names_a_metric(content, ending) and (is_table or not is_too_large):
        return None
    if is_too_large:
        return TOO_LARGE
    if b"ragaskit" in content and ending != ".ipynb" and _OUR_REPORT.search(content):
        return phrase("scan.why.own_report")
    if ending in formats.ENDINGS:
        return _read_data(path, name, found)
    if ending == ".ipynb":
        return _read_notebook(path, name, found)
    if _is_corpus(PurePosixPath(name), found):
        return phrase("scan.why.corpus")
    _keep_document(documents.to_markdown(path), name, found)
    return None


def _is_corpus(path: PurePosixPath, found: Found) -> bool:
    """A RAG project keeps other people's papers to search in. Their numbers are not its claims."""
    if path.suffix.lower() not in (".pdf", ".txt") or _OWN_WORK.search(path.name):
        return False
    if path.suffix.lower() == ".pdf" and found.pdfs[path.parent] > _FEW_PAPERS:
        return True
    return bool(_CORPUS.search(str(path.parent)) and not _OWN_WORK.search(str(path.parent)))


def _read_data(path: Path, name: str, found: Found) -> Phrase | None:
    try:
        study = read_results(path)
    except NotResultsError:
        found.summaries.append(name)
        return None
    return _keep_results(study, name, found)


def _read_notebook(path: Path, name: str, found: Found) -> Phrase | None:
    notebook = read_notebook(path)
    _keep_document(notebook.markdown, name, found)
    if any(table.is_whole for table in notebook.tables):
        return _keep_results(_shown_results(notebook, path), name, found)
    return phrase("scan.why.partial") if notebook.tables else None


def _keep_document(markdown: str, name: str, found: Found) -> None:
    if names_a_metric(markdown.encode(errors="replace"), ".md"):
        limits.require_within("the length of its text", len(markdown), limits.SCAN_TEXT)
        found.documents[name] = markdown


def _keep_results(study: Study, name: str, found: Found) -> Phrase | None:
    if all(len(run) == 1 for run in study.runs):
        return phrase("scan.why.one_question")
    if len(found.results) >= limits.SCAN_RESULTS:
        return phrase("scan.why.too_many", n=limits.SCAN_RESULTS)
    found.results[name] = study
    return None


def read_results(path: Path) -> Study:
    """The runs in a file or notebook that have a score of RAGAS's. With none, NotResultsError."""
    if path.suffix.lower() == ".ipynb":
        return _shown_results(read_notebook(path), path)
    study = read_file(path)
    listed = catalogue.METRICS.keys()
    runs = [r for r in study.runs if r.scores[list(listed & set(r.scores))].count().any()]
    if not runs:
        raise NotResultsError("it has no scores")
    kept = {run.config for run in runs}
    return Study(tuple(runs), tuple(claim for claim in study.claims if claim.config in kept))


def _shown_results(notebook: Notebook, path: Path) -> Study:
    whole = [table for table in notebook.tables if table.is_whole]
    parts = []
    for table in whole:
        name = path.stem if len(whole) == 1 else f"{path.stem} cell {table.cell}"
        with error_context(f"cell {table.cell}"):
            parts.append(study_of([Sheet(table.rows)], Choices(), name))
    sha256 = fingerprint.of_file(path)
    runs = [run for study in configs.told_apart(parts) for run in study.runs]
    return Study(
        tuple(replace(r, origin=replace(r.origin, path=path, sha256=sha256)) for r in runs)
    )


def names_a_metric(content: bytes, ending: str) -> bool:
    """A quick look at a file's bytes, so that gigabytes of other data are never parsed."""
    if ending in _PACKED:
        return True
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16", "replace").encode()
    content = content.lower()
    places = _metric_names().find_matches_as_indexes(content)
    if ending not in formats.JSON_ENDINGS:
        return bool(places) or (ending in documents.ENDINGS and b"ragas" in content)
    # In JSON it must be a key or a name, and not a word in a text.
    around = ((content[max(at - 30, 0) : at], content[end : end + 30]) for _, at, end in places)
    return any(b'"' in before and b'"' in after for before, after in around)


@cache
def _metric_names() -> BytesAhoCorasick:
    spellings = set()
    named = [name for m in catalogue.METRICS.values() for name in (m.name, *m.aliases)]
    for name in [*named, *chain(*catalogue.IN_PRINT.values()), "ctx_prec", "ctx_rec", "ans_rel"]:
        for joiner in ("_", " ", "-", "", "\\_"):
            text = joiner.join(re.split("[_ ]", name))
            spellings |= {text.encode(), text.encode("gb18030"), json.dumps(text)[1:-1].encode()}
    return BytesAhoCorasick(sorted({spelling.lower() for spelling in spellings}))
