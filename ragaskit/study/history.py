"""A study's configurations as runs over time: their order, and how a user names one."""

import re

from ragaskit.errors import InputError, require_choice
from ragaskit.study.run import Provenance
from ragaskit.study.study import Study

_SHORTEST_COMMIT = 7


def provenances(study: Study) -> dict[str, Provenance]:
    """When each configuration was first run. Oldest first if all say so, else as given."""
    first: dict[str, Provenance] = {}
    for run in study.runs:
        first.setdefault(run.config, run.provenance)
    if not all(made.made_at for made in first.values()):
        return first
    return dict(sorted(first.items(), key=lambda item: (item[1].made_at, item[1].version or 0)))


def stored_name(config: str, made: Provenance) -> str:
    """The name that a run was stored under: `hybrid` for `hybrid@2`."""
    return re.sub(r"@\d+@*$", "", config) if made.superseded else config


def named_run(study: Study, name: str) -> str:
    """The configuration that is meant by its name, `NAME@VERSION`, `NAME@previous` or a commit."""
    if name in study.configs:
        return name
    runs = provenances(study)
    stem, _, wanted = str(name).rpartition("@")
    versions = {
        made.version: config
        for config, made in runs.items()
        if made.version and stored_name(config, made) == stem
    }
    if wanted == "previous" and versions:
        earlier = [version for version, config in versions.items() if runs[config].superseded]
        if not earlier:
            raise InputError(f"the store has only one run of {stem}, so none is {name}")
        return versions[max(earlier)]
    if wanted.isdecimal() and int(wanted) in versions:
        return versions[int(wanted)]
    at_commit = [
        config
        for config, made in runs.items()
        if _is_commit(wanted, made) and stem in ("", stored_name(config, made))
    ]
    if len(at_commit) > 1:
        raise InputError(f"several runs were made at {wanted}; choose from {', '.join(at_commit)}")
    config = at_commit[0] if at_commit else name
    require_choice("baseline", config, study.configs)
    return config


def _is_commit(given: str, made: Provenance) -> bool:
    commit = (made.commit or "").removesuffix("-dirty")
    shared = min(len(given), len(commit))
    return shared >= _SHORTEST_COMMIT and given[:shared] == commit[:shared]
