"""`scan`: from a repository's address, through its files and their history, to its report."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ragaskit import limits
from ragaskit.checks.evidence import Evidence
from ragaskit.claims import verdicts
from ragaskit.claims.link import Repository, link
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.privacy import shown_path
from ragaskit.report.record import AuditInputs
from ragaskit.report.report import Report
from ragaskit.scanning import experiments, git, search
from ragaskit.study import Run, Study, fingerprint
from ragaskit.wording import Phrase, Wording, phrase

# A copy or a corpus that is passed over changes no verdict. These might have.
_MAY_MATTER = [
    f"scan.why.{why}" for why in ("unreadable", "lfs", "large", "link", "name", "too_many")
]


def scan(source: str | os.PathLike[str], *, lang: str = "en") -> Report:
    """Find a repository's results and the numbers that it publishes, and check one by the other.

    Nothing in the repository is run or changed, and no link in it is followed.

    Parameters
    ----------
    source : str or Path
        A folder, or the URL of a git repository.
    lang : {"en", "zh"}, default "en"
        The report's language.

    Returns
    -------
    Report

    Examples
    --------
    >>> import ragaskit as rk
    >>> report = rk.scan("data/repository")
    >>> sorted(set(report.claims["document"]))
    ['README.md', 'notebooks/pilot.ipynb']
    """
    Wording(lang)  # an unknown language is refused before the clone
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a folder or a git URL, not {type(source).__name__}")
    address = os.fspath(source)
    if address.startswith("file://"):
        address = unquote(urlsplit(address).path)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if git.URL.match(address):
            folder, shown = Path(scratch, "clone"), git.without_credentials(address)
            git.clone(address, folder)
        else:
            folder, shown = Path(address).expanduser(), shown_path(address)
        with error_context(shown):
            return _audit(folder, shown, Path(scratch), lang)


def _audit(folder: Path, shown: str, scratch: Path, lang: str) -> Report:
    if not folder.is_dir():
        raise InputError(
            "there is no such folder. Give a folder, or a URL that starts with https://. "
            "For one file of results, use audit"
        )
    if git.is_bare(folder):
        found = _search_latest_commit(folder, scratch)
    else:
        found = search.Search(folder, root=folder)
    study, copies = experiments.combine(found.results)
    for name, original in copies.items():
        found.passed_over[name] = phrase("scan.why.copy", original=original)
    claims = found.read_claims(study)
    study = experiments.merge_replays(study, claims)
    repository = Repository(found.root, lambda: _earlier_runs(folder, found, study, scratch))
    claims = link(claims, study, repository=repository)

    published = sorted({claim.passage.document for claim in claims if claim.passage.document})
    hashes = {found.root / name: fingerprint.of_file(found.folder / name) for name in published}
    groups = experiments.find_experiments(study)
    study = replace(study, notes=tuple(_notes(found, groups, has_claims=bool(claims))))
    evidence = Evidence(study, published=verdicts.published(claims), experiments=groups)
    request = AuditInputs(documents=hashes, scanned=shown, passed_over=found.passed_over)
    return Report(evidence, verdicts.check(claims, evidence), request, lang)


def _search_latest_commit(git_dir: Path, scratch: Path) -> search.Search:
    """Write out a bare repository's data files and documents, and search those."""
    objects = git.Objects(git_dir, scratch / "latest.git")
    blobs = list(objects.files())
    limits.require_within("the number of files", len(blobs), limits.SCAN_FILES)
    wanted, passed_over = [], {}
    for blob in blobs:
        if blob.path.lower().endswith(search.ENDINGS) and search.is_project_file(blob.path):
            if blob.is_link:
                passed_over[blob.path] = phrase("scan.why.link")
            elif blob.size > limits.SCAN_FILE_BYTES:
                passed_over[blob.path] = search.TOO_LARGE
            else:
                wanted.append(blob)
    search.require_total_size(blob.size for blob in wanted)
    tree = scratch / "tree"
    for blob, content in objects.contents(wanted):
        try:
            _write(tree / blob.path, content)
        except OSError as error:  # a name that this system does not allow
            passed_over[blob.path] = phrase("scan.why.unreadable", cause=error.strerror)
    # The report outlives the temporary files, so it names them from the repository's root.
    found = search.Search(tree, root=Path())
    found.passed_over |= passed_over
    return found


def _earlier_runs(
    folder: Path, found: search.Search, today: Study, scratch: Path
) -> Iterator[tuple[str, Run]]:
    """The runs in earlier versions of the files, each with the commit that brought it."""
    try:
        objects = git.find_objects(folder, scratch / "history.git")
        if not objects:
            return
        read = 0
        for blob, content in objects.contents(_earlier_versions(objects, found)):
            path = found.root / blob.path
            if search.names_a_metric(content, path.suffix.lower()):
                read += 1
                if read > limits.SCAN_RESULTS:
                    return
                for run in _read_version(content, path, scratch):
                    yield blob.commit, replace(run, config=_name_today(run, today))
    except InputError as error:
        found.passed_over[".git"] = phrase("scan.why.history", cause=str(error))


def _earlier_versions(objects: git.Objects, found: search.Search) -> list[git.Blob]:
    """Choose versions within the limits: first of today's results, then of deleted files."""
    names = [name for name in found.opened if name.lower().endswith(search.RESULT_ENDINGS)]
    current = {git.blob_id((found.folder / name).read_bytes()) for name in names}
    blobs = [blob for blob in objects.versions(search.RESULT_ENDINGS) if blob.id not in current]
    blobs.sort(key=lambda blob: (blob.path not in found.results, blob.path.endswith(".ipynb")))
    chosen, room = [], limits.HISTORY_BYTES
    for blob in blobs:
        if search.is_project_file(blob.path) and blob.size <= min(room, limits.SCAN_FILE_BYTES):
            chosen.append(blob)
            room -= blob.size
    return chosen


def _read_version(content: bytes, path: Path, scratch: Path) -> tuple[Run, ...]:
    with suppress(Exception):  # a version that cannot be read reproduces nothing
        copy = scratch / "versions" / path.name
        _write(copy, content)
        return search.read_results(copy, shown_as=path).runs
    return ()


def _name_today(run: Run, today: Study) -> str:
    """The name that an earlier run's configuration has today, which may include its folder."""
    for other in today.runs:
        if other.origin.path == run.origin.path and f"/{other.config}".endswith(f"/{run.config}"):
            return other.config
    return run.config


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _notes(found: search.Search, groups: dict[str, str], has_claims: bool) -> Iterator[Phrase]:
    """Say what the scan did not find, did not compare or could not read."""
    if not found.results:
        yield phrase("scan.no_results", n=found.file_count)
    if not has_claims:
        yield phrase("scan.no_claims")
    if len(set(groups.values())) > 1:
        yield phrase("scan.experiments", n=len(set(groups.values())))
    missed = [name for name, why in found.passed_over.items() if why.key in _MAY_MATTER]
    if missed:
        key = "scan.missed" if len(missed) == 1 else "scan.missed_several"
        yield phrase(key, n=len(missed), first=missed[0], why=found.passed_over[missed[0]])
