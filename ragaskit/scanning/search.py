"""Finding the files of a repository that hold results or publish numbers."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath

from ahocorasick_rs import BytesAhoCorasick

from ragaskit import catalogue, documents, limits
from ragaskit.claims.claim import Claim
from ragaskit.claims.parse import SUMMARY_ENDINGS, read_document, read_summary
from ragaskit.documents.notebooks import Notebook, read_notebook
from ragaskit.files import error_context
from ragaskit.privacy import cause_of
from ragaskit.readers import configs, formats, names
from ragaskit.readers.columns import ReadOptions
from ragaskit.readers.runs import read_file, study_of
from ragaskit.readers.sheet import NotResultsError, Sheet
from ragaskit.study import Study, fingerprint
from ragaskit.wording import Phrase, phrase

RESULT_ENDINGS = (*formats.ENDINGS, ".ipynb")
ENDINGS = (*formats.ENDINGS, *documents.ENDINGS)
TOO_LARGE = phrase("scan.why.large", mb=limits.SCAN_FILE_BYTES // limits.MB)

_PACKED = (".xlsx", ".parquet", *documents.PACKED_ENDINGS)
_INSTALLED = ("node_modules", "site-packages", "__pycache__", "__MACOSX")
_LFS_POINTER = b"version https://git-lfs"
_BLOCK_BYTES = 2**16
_OVERLAP_BYTES = 256  # so that no name, with what stands around it, is cut between blocks
_FEW_PAPERS = 5
_CORPUS = re.compile(r"(?i)(?:^|[\W_])(?:data|corpus|papers|pdfs|knowledge|uploads|references)\b")
_OWN_WORK = re.compile(r"(?i)report|result|eval|ragas|thesis|readme|summary|报告|评[测估]")
_OUR_REPORT = re.compile(r'(?:Made by|由) ragaskit \d|"ragaskit": ?"\d'.encode())


class Search:
    """Reads every file below `folder` that names a metric. No file's fault stops it.

    Files are known by their names from the folder. A run's path is its name joined to `root`.
    """

    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root = folder, root
        self.file_count = 0
        self.opened: list[str] = []  # the files that name a metric
        self.results: dict[str, Study] = {}
        self.passed_over: dict[str, Phrase] = {}  # with the reason
        self._documents: dict[str, str] = {}  # as Markdown
        self._summaries: list[str] = []  # tables that have no row per question

        sizes = dict(self._walk())
        require_total_size(sizes.values())
        pdfs = [name for name in sizes if name.lower().endswith(".pdf")]
        self._pdfs_by_folder = Counter(PurePosixPath(name).parent for name in pdfs)
        for name, size in sizes.items():
            try:
                reason = self._read(name, size)
            except Exception as error:  # a stranger's file may trip any of the libraries
                reason = self._unreadable(name, error)
            if reason:
                self.passed_over[name] = reason

    def read_claims(self, study: Study) -> list[Claim]:
        """The numbers that the documents and summaries give for the study's metrics."""
        claims = []
        for name in [*self._documents, *self._summaries]:
            try:
                if name in self._documents:
                    claims += read_document(self._documents[name], name, study.metrics)
                elif name.lower().endswith(SUMMARY_ENDINGS):
                    summary = read_summary(self.folder / name, name, study.metrics)
                    # A program wrote the file's deltas, and nobody has claimed them.
                    claims += [claim for claim in summary if not claim.is_change]
            except Exception as error:
                self.passed_over[name] = self._unreadable(name, error)
        return claims

    def _walk(self) -> Iterator[tuple[str, int]]:
        """The name and size of each data file and document. No link is followed."""
        for folder, subfolders, files in os.walk(self.folder):
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(self.folder).parts)
            if prefix and ("pyvenv.cfg" in files or "conda-meta" in subfolders):
                subfolders.clear()
                continue
            subfolders[:] = sorted(filter(_is_project_folder, subfolders), key=names.natural)
            self.file_count += len(files)
            limits.require_within("the number of files", self.file_count, limits.SCAN_FILES)
            readable = [name for name in files if name.lower().endswith(ENDINGS)]
            for name in [*sorted(readable, key=names.natural), *subfolders]:
                path = Path(folder, name)
                shown = (prefix + name).encode(errors="replace").decode()
                if shown != prefix + name:  # no report could hold this name
                    self.passed_over[shown] = phrase("scan.why.name")
                elif path.is_symlink():
                    self.passed_over[prefix + name] = phrase("scan.why.link")
                elif path.is_file() and not name.startswith(("._", "~$")):
                    yield prefix + name, path.stat().st_size

    def _read(self, name: str, size: int) -> Phrase | None:
        """Keep what a file holds, or give the reason not to. An unrelated file needs no reason."""
        path = self.folder / name
        ending = path.suffix.lower()
        is_table, is_too_large = ending in (".csv", ".tsv"), size > limits.SCAN_FILE_BYTES
        only_start = is_table or is_too_large or ending in _PACKED
        with path.open("rb") as file:
            content = file.read(_BLOCK_BYTES if only_start else size)
        if content.startswith(_LFS_POINTER):
            return phrase("scan.why.lfs")
        if is_too_large and not is_table:  # only a table's start shows that it is unrelated
            return TOO_LARGE
        if not names_a_metric(content, ending):
            return None
        if is_too_large:
            return TOO_LARGE
        self.opened.append(name)
        if ending == ".ipynb":
            return self._read_notebook(name)
        if b"ragaskit" in content and _OUR_REPORT.search(content):
            return phrase("scan.why.own_report")
        if ending in formats.ENDINGS:
            try:
                return self._keep_results(name, read_results(path, self.root / name))
            except NotResultsError:
                self._summaries.append(name)
        elif self._is_corpus(PurePosixPath(name)):
            return phrase("scan.why.corpus")
        else:
            self._keep_document(name, documents.to_markdown(path))
        return None

    def _read_notebook(self, name: str) -> Phrase | None:
        path = self.folder / name
        notebook = read_notebook(path)
        self._keep_document(name, notebook.markdown)
        if any(table.is_whole for table in notebook.tables):
            return self._keep_results(name, _notebook_results(notebook, path, self.root / name))
        return phrase("scan.why.partial") if notebook.tables else None

    def _keep_document(self, name: str, markdown: str) -> None:
        if names_a_metric(markdown.encode(errors="replace"), ".md"):
            limits.require_within("the length of its text", len(markdown), limits.SCAN_TEXT)
            self._documents[name] = markdown

    def _keep_results(self, name: str, study: Study) -> Phrase | None:
        if all(len(run) == 1 for run in study.runs):
            return phrase("scan.why.one_question")
        if len(self.results) >= limits.SCAN_RESULTS:
            return phrase("scan.why.too_many", n=limits.SCAN_RESULTS)
        self.results[name] = study
        return None

    def _is_corpus(self, path: PurePosixPath) -> bool:
        """Whether a document is one of other people's that the project retrieves from."""
        if path.suffix.lower() not in (".pdf", ".txt") or _OWN_WORK.search(path.name):
            return False
        if path.suffix.lower() == ".pdf" and self._pdfs_by_folder[path.parent] > _FEW_PAPERS:
            return True
        return bool(_CORPUS.search(str(path.parent)) and not _OWN_WORK.search(str(path.parent)))

    def _unreadable(self, name: str, error: Exception) -> Phrase:
        cause = cause_of(error).replace(f"{self.folder / name}: ", "")
        return phrase("scan.why.unreadable", cause=cause.rstrip("."))


def is_project_file(name: str) -> bool:
    """Whether a file lies in no hidden folder and no installed package."""
    return all(map(_is_project_folder, PurePosixPath(name).parent.parts))


def _is_project_folder(folder: str) -> bool:
    # DeepEval keeps its runs in a hidden folder.
    return folder == ".deepeval" or not (folder.startswith(".") or folder in _INSTALLED)


def require_total_size(sizes: Iterable[int]) -> None:
    total = sum(size for size in sizes if size <= limits.SCAN_FILE_BYTES)
    limits.require_within("the size of its data files and documents", total, limits.SCAN_BYTES)


def read_results(path: Path, shown_as: Path) -> Study:
    """Read the runs that have a score on a listed metric, and give them the path `shown_as`."""
    if path.suffix.lower() == ".ipynb":
        return _notebook_results(read_notebook(path), path, shown_as)
    study = read_file(path)
    runs = []
    for run in study.runs:
        if any(run.scores[name].count() for name in run.scores if name in catalogue.METRICS):
            runs.append(replace(run, origin=replace(run.origin, path=shown_as)))
    if not runs:
        raise NotResultsError("it has no scores")
    kept = {run.config for run in runs}
    return Study(tuple(runs), tuple(claim for claim in study.claims if claim.config in kept))


def _notebook_results(notebook: Notebook, path: Path, shown_as: Path) -> Study:
    """The runs in the whole tables that a notebook's outputs show."""
    tables = [table for table in notebook.tables if table.is_whole]
    parts = []
    for table in tables:
        name = path.stem if len(tables) == 1 else f"{path.stem} cell {table.cell}"
        with error_context(f"cell {table.cell}"):
            parts.append(study_of([Sheet(table.rows)], ReadOptions(), name))
    sha256 = fingerprint.of_file(path)
    runs = [run for study in configs.with_unique_names(parts) for run in study.runs]
    return Study(
        tuple(replace(r, origin=replace(r.origin, path=shown_as, sha256=sha256)) for r in runs)
    )


def names_a_metric(content: bytes, ending: str) -> bool:
    """Take a quick look at a file's bytes, so that gigabytes of other data are never parsed."""
    if ending in _PACKED:
        return True
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = content.decode("utf-16", "replace").encode()
    for offset in range(0, len(content), _BLOCK_BYTES):
        block = content[offset : offset + _BLOCK_BYTES + _OVERLAP_BYTES].lower()
        if ending in documents.ENDINGS and b"ragas" in block:
            return True
        for _, start, end in _metric_spellings().find_matches_as_indexes(block):
            # In JSON it must be a key or a name, and not a word in a text.
            is_quoted = b'"' in block[max(start - 30, 0) : start] and b'"' in block[end : end + 30]
            if is_quoted or ending not in formats.JSON_ENDINGS:
                return True
    return False


@cache
def _metric_spellings() -> BytesAhoCorasick:
    """A searcher for each metric's names, however their words are joined and encoded."""
    spellings = set()
    listed = [name for m in catalogue.METRICS.values() for name in (m.name, *m.aliases)]
    for name in [*listed, *chain(*catalogue.IN_PRINT.values()), "ctx_prec", "ctx_rec", "ans_rel"]:
        for joiner in ("_", " ", "-", "", "\\_"):
            text = joiner.join(re.split("[_ ]", name))
            spellings |= {text.encode(), text.encode("gb18030"), json.dumps(text)[1:-1].encode()}
    return BytesAhoCorasick(sorted({spelling.lower() for spelling in spellings}))
