"""`scan`: from a repository's address to its report."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ragaskit import limits
from ragaskit.checks.evidence import Evidence
from ragaskit.claims import verdicts
from ragaskit.claims.claim import Claim
from ragaskit.claims.link import Repository, link
from ragaskit.claims.parse import SUMMARY_ENDINGS, read_document, read_summary
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.privacy import cause_of, shown_path
from ragaskit.report.report import Report, Request
from ragaskit.scanning import git, search
from ragaskit.scanning.experiments import experiments, gathered, with_replays
from ragaskit.scanning.versions import earlier_runs
from ragaskit.study import Run, Study, fingerprint
from ragaskit.wording import Phrase, Wording, phrase

_MAY_MATTER = [f"scan.why.{why}" for why in ("unreadable", "lfs", "large", "link", "too_many")]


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
    Wording(lang)  # a slip in it is refused before the clone
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a folder or a git URL, not {type(source).__name__}")
    address = os.fspath(source)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary)
        if git.is_url(address):
            folder, shown = scratch / "clone", git.shown_url(address)
            git.clone(address, folder)
        else:
            is_file_url = address.startswith("file://")
            folder = Path(unquote(urlsplit(address).path) if is_file_url else address).expanduser()
            shown = shown_path(folder)
        with error_context(shown):
            return _audit(folder, shown, scratch, lang)


def _audit(folder: Path, shown: str, scratch: Path, lang: str) -> Report:
    if not folder.is_dir():
        raise InputError(
            "there is no such folder. Give a folder, or a URL that starts with https://. "
            "For one file of results, use audit"
        )
    (scratch / "versions").mkdir()
    objects, tree, root = None, folder, folder
    left_out: dict[str, Phrase] = {}
    if git.is_bare(folder):
        objects = git.Objects(folder, scratch / "git")
        # The report outlives the temporary files, so it names them from the repository's root.
        tree, root = scratch / "tree", Path()
        left_out = _write_files(objects, tree)

    found = search.search(tree)
    found.passed_over |= left_out
    study, copies = gathered({n: _moved(s, root / n) for n, s in found.results.items()})
    for name, original in copies.items():
        found.passed_over[name] = phrase("scan.why.copy", original=original)
    claims = _read_claims(found, tree, study)
    study = with_replays(study, claims)

    def earlier() -> Iterator[tuple[str, Run]]:
        try:
            history = objects or git.Objects.around(folder, scratch / "git")
            if history:
                yield from earlier_runs(history, study, root, scratch / "versions")
        except InputError as error:
            found.passed_over[".git"] = phrase("scan.why.history", cause=str(error).strip())

    claims = link(claims, study, repository=Repository(root, earlier))
    published = sorted({claim.passage.document or "" for claim in claims} - {""})
    hashes = {root / name: fingerprint.of_file(tree / name) for name in published}
    groups = experiments(study)
    study = replace(study, notes=tuple(_notes(found, study, groups, bool(claims))))
    evidence = Evidence(study, published=verdicts.published(claims), experiments=groups)
    request = Request(documents=hashes, scanned=shown, passed_over=found.passed_over)
    return Report(evidence, verdicts.check(claims, evidence), request, lang)


def _write_files(objects: git.Objects, tree: Path) -> dict[str, Phrase]:
    """Write the latest commit's data files and documents. Give those that were left out."""
    blobs = objects.files()
    limits.require_within("the number of files", len(blobs), limits.SCAN_FILES)
    wanted, left_out = [], {}
    for blob in blobs:
        folders = PurePosixPath(blob.path).parent.parts
        if blob.path.lower().endswith(search.ENDINGS) and all(map(search.is_the_authors, folders)):
            if blob.is_link:
                left_out[blob.path] = phrase("scan.why.link")
            elif blob.size > limits.SCAN_FILE_BYTES:
                left_out[blob.path] = search.TOO_LARGE
            else:
                wanted.append(blob)
    search.require_searchable([blob.size for blob in wanted])
    tree.mkdir()
    for blob, content in objects.contents(wanted):
        try:
            (tree / blob.path).parent.mkdir(parents=True, exist_ok=True)
            (tree / blob.path).write_bytes(content)
        except OSError as error:  # a name that this system does not allow
            left_out[blob.path] = phrase("scan.why.unreadable", cause=error.strerror)
    return left_out


def _moved(study: Study, path: Path) -> Study:
    runs = (replace(run, origin=replace(run.origin, path=path)) for run in study.runs)
    return replace(study, runs=tuple(runs))


def _read_claims(found: search.Found, tree: Path, study: Study) -> list[Claim]:
    summaries = [name for name in found.summaries if name.lower().endswith(SUMMARY_ENDINGS)]
    claims = []
    for name in [*found.documents, *summaries]:
        try:
            if name in found.documents:
                claims += read_document(found.documents[name], name, study.metrics)
            else:
                summary = read_summary(tree / name, name, study.metrics)
                # A program wrote the file's deltas, and nobody has claimed them.
                claims += [claim for claim in summary if not claim.is_change]
        except Exception as error:  # as in the search, one file must not stop the rest
            found.passed_over[name] = phrase("scan.why.unreadable", cause=cause_of(error))
    return claims


def _notes(
    found: search.Found, study: Study, groups: dict[str, str], has_claims: bool
) -> Iterator[Phrase]:
    if not study.runs:
        yield phrase("scan.no_results", n=found.searched)
    if not has_claims and not study.claims:
        yield phrase("scan.no_claims")
    if len(set(groups.values())) > 1:
        yield phrase("scan.experiments", n=len(set(groups.values())))
    # A copy or a corpus changes no verdict. These might have.
    missed = [name for name, why in found.passed_over.items() if why.key in _MAY_MATTER]
    if missed:
        key = "scan.missed" if len(missed) == 1 else "scan.missed_several"
        yield phrase(key, n=len(missed), first=missed[0], why=found.passed_over[missed[0]])
