"""`columns=`: what the user says a column holds, which overrides any recognition."""

from collections.abc import Iterable, Mapping

import pandas as pd

from ragaskit import catalogue
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.study import Run
from ragaskit.text import plain_name

Columns = Mapping[str, str]

IGNORE = "ignore"
JOINER = " + "  # between the columns that together name a configuration


def for_table(table: pd.DataFrame, columns: Columns) -> dict[str, str]:
    """The choices that concern this table, by column. A pair may be written either way round."""
    chosen = {
        name: _meaning(meaning)
        for name, meaning in ((a, b) if a in table else (b, a) for a, b in columns.items())
        if name in table
    }
    claimed: dict[str, str] = {}
    for name, meaning in chosen.items():
        if meaning not in (IGNORE, catalogue.CONFIG) and claimed.setdefault(meaning, name) != name:
            raise InputError(
                f"only one column can be {meaning}, not {claimed[meaning]!r} and {name!r}"
            )
    return chosen


def chosen_metrics(chosen: Columns) -> dict[str, str]:
    return {
        name: meaning for name, meaning in chosen.items() if meaning not in (*names.ROLES, IGNORE)
    }


def require_used(columns: Columns, runs: Iterable[Run]) -> None:
    """A choice that no table had a column for is a slip, and must not pass unnoticed."""
    seen = {
        part: None
        for run in runs
        for name in (*run.origin.columns.values(), *run.origin.ignored)
        for part in (name, *name.split(JOINER))
    }
    for name, meaning in columns.items():
        if name not in seen and meaning not in seen:
            raise InputError(f"no column is named {name!r}; there are: {', '.join(seen)}")


def ambiguity(first: str, second: str, meaning: str) -> InputError:
    if first.strip() == second.strip():
        return InputError(f"two columns are named {first!r}, and they differ. Rename or delete one")
    return InputError(
        f"the columns {first!r} and {second!r} both name {meaning}, and they differ. Choose with "
        f"columns={{{second!r}: 'ignore'}}, or --column '{second}=ignore' on the command line"
    )


def _meaning(given: str | None) -> str:
    if not given or given.lower() == IGNORE:
        return IGNORE
    if plain_name(given) in ("config", "configuration"):
        return catalogue.CONFIG
    role = names.role_of(given)
    return catalogue.canonical(given) or (role.role if role and role.is_exact else given)
