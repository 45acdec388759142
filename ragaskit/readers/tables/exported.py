"""A table that `Study.save` wrote. It says what each column holds, so nothing is guessed."""

from dataclasses import replace

import pandas as pd

from ragaskit.catalogue import ID
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.cells.lists import read_lists
from ragaskit.readers.cells.scores import read_scores
from ragaskit.readers.tables import choices
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.groups import find_groups
from ragaskit.readers.tables.metrics import Scored
from ragaskit.readers.tables.runs import Reading, runs_of
from ragaskit.study import Run, export

_INPUTS = set(names.ROLES) - {names.CONFIG, names.REPLAY, names.JUDGE, names.RAGAS_VERSION}


def read_exported(table: pd.DataFrame, chosen: Columns) -> list[Run]:
    needed = (names.CONFIG, names.REPLAY, ID, export.ROW_RECORD)
    if absent := [name for name in needed if name not in table]:
        raise InputError(f"it was saved by ragaskit, but its column {absent[0]!r} is gone")
    records = table[[export.ROW_RECORD, export.RUN_RECORD]]
    body = table.drop(columns=records.columns)
    groups = find_groups(body, [names.CONFIG], names.REPLAY, "")
    runs = runs_of(body, _reading(table, chosen), groups)
    return [_whole(run, records.iloc[group.rows]) for run, group in zip(runs, groups, strict=True)]


def _reading(table: pd.DataFrame, chosen: Columns) -> Reading:
    saved = {*_INPUTS, *export.saved_metrics(table)} - {*chosen.values()}
    meanings = {name: name for name in table.columns if name in saved} | dict(chosen)
    inputs = {role: name for name, role in meanings.items() if role in _INPUTS}
    metrics = {
        metric: Scored(name, read_scores(table[name]))
        for name, metric in choices.chosen_metrics(meanings).items()
    }
    return Reading(inputs, metrics, [names.CONFIG], names.REPLAY, {})


def _whole(run: Run, records: pd.DataFrame) -> Run:
    kinds = export.saved_kinds(records)
    typed = {name: _typed(run.rows, name, kinds[name]) for name in kinds if name in run.rows}
    return export.restored(replace(run, rows=run.rows.assign(**typed)), records)


def _typed(rows: pd.DataFrame, name: str, kind: str) -> pd.Series:
    """A column of the user's own, which CSV has turned into text."""
    if kind == export.LISTS:
        return read_lists(rows[name], rows[ID])
    numbers = pd.Series(read_scores(rows[name]).values)
    if kind == export.NUMBERS or not numbers.map(float.is_integer).all():
        return numbers
    return numbers.astype(bool if kind == export.FLAGS else int)
