"""Earlier versions of a repository's results, for a table that today's files do not give."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ragaskit import limits
from ragaskit.scanning import search
from ragaskit.scanning.git import Objects
from ragaskit.study import Run, Study


def earlier_runs(
    objects: Objects, today: Study, root: Path, scratch: Path
) -> Iterator[tuple[str, Run]]:
    """Each earlier run with the commit that brought it: today's files first, then deleted ones."""
    known = {run.origin.sha256 for run in today.runs}
    paths = {run.origin.path for run in today.runs}
    versions = objects.versions(search.RESULT_ENDINGS)
    versions.sort(key=lambda blob: (root / blob.path not in paths, blob.path.endswith(".ipynb")))
    wanted, size = [], 0
    for blob in versions:
        is_the_authors = all(map(search.is_the_authors, PurePosixPath(blob.path).parent.parts))
        fits = blob.size <= limits.SCAN_FILE_BYTES and size + blob.size <= limits.HISTORY_BYTES
        if is_the_authors and fits:
            wanted.append(blob)
            size += blob.size

    parsed = 0
    for blob, content in objects.contents(wanted):
        copy = scratch / PurePosixPath(blob.path).name
        if not search.names_a_metric(content, copy.suffix.lower()):
            continue
        if hashlib.sha256(content).hexdigest() in known:
            continue
        parsed += 1
        if parsed > limits.SCAN_RESULTS:
            return
        runs: tuple[Run, ...] = ()
        with suppress(Exception):  # a version that cannot be read reproduces nothing
            copy.write_bytes(content)
            runs = search.read_results(copy).runs
            copy.unlink()
        for run in runs:
            yield blob.commit, _as_today(run, root / blob.path, today)


def _as_today(run: Run, path: Path, today: Study) -> Run:
    """The run at its place in the repository, under the name that it has today if it has one."""
    here = [other.config for other in today.runs if other.origin.path == path]
    same = [config for config in here if f"/{config}".endswith(f"/{run.config}")]
    return replace(
        run, config=same[0] if same else run.config, origin=replace(run.origin, path=path)
    )
