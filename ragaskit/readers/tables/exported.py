"""A table that `Study.save` wrote. It says what each column holds, so nothing is guessed."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from ragaskit import catalogue
from ragaskit.catalogue import ID
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.cells import read_scores
from ragaskit.readers.printed_lists import read_lists
from ragaskit.readers.tables.choices import Columns, chosen_metrics
from ragaskit.readers.tables.groups import find_groups
from ragaskit.readers.tables.metrics import Scored
from ragaskit.readers.tables.runs import Reading, runs_of
from ragaskit.study import Run
from ragaskit.study.export import FLAGS, FORMAT, LISTS, NUMBERS, ROW_RECORD, RUN_RECORD
from ragaskit.study.run import VERDICT_COLUMNS

_INPUTS = set(names.ROLES) - {
    catalogue.CONFIG,
    catalogue.REPLAY,
    catalogue.JUDGE,
    catalogue.RAGAS_VERSION,
}


def read_exported(table: pd.DataFrame, chosen: Columns) -> list[Run]:
    if absent := [
        n for n in (catalogue.CONFIG, catalogue.REPLAY, ID, ROW_RECORD) if n not in table
    ]:
        raise InputError(f"it was saved by ragaskit, but its column {absent[0]!r} is gone")
    body = table.drop(columns=[ROW_RECORD, RUN_RECORD])
    groups = find_groups(body, [catalogue.CONFIG], catalogue.REPLAY, "")
    try:
        abouts = [_about(table[RUN_RECORD].iloc[group.rows[0]]) for group in groups]
        metrics = {name for about in abouts for name in about["metrics"]}
        runs = runs_of(body, _reading(body, metrics, chosen), groups)
        return [
            _restored(
                run, about, list(map(json.loads, table[ROW_RECORD].iloc[group.rows].tolist()))
            )
            for run, about, group in zip(runs, abouts, groups, strict=True)
        ]
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"its {ROW_RECORD} or {RUN_RECORD} column is damaged ({error}). "
            "Delete both to read it as a plain table"
        ) from error


def _about(cell: str) -> Any:
    about = json.loads(cell)
    if about["format"] != FORMAT:
        raise InputError(f"it has export format {about['format']}; upgrade ragaskit to read it")
    return about


def _reading(table: pd.DataFrame, metrics: set[str], chosen: Columns) -> Reading:
    saved = {*_INPUTS, *metrics} - {*chosen.values()}
    meanings = {name: name for name in table.columns if name in saved} | dict(chosen)
    inputs = {role: name for name, role in meanings.items() if role in _INPUTS}
    scored = {m: Scored(n, read_scores(table[n])) for n, m in chosen_metrics(meanings).items()}
    return Reading(inputs, scored, [catalogue.CONFIG], catalogue.REPLAY, {})


def _restored(run: Run, about: dict[str, Any], records: list[dict[str, Any]]) -> Run:
    """The run with what the two JSON columns say of it and of its rows."""
    kinds = about.get("kinds", {})
    rows = run.rows.assign(**{n: _typed(run.rows, n, kinds[n]) for n in kinds if n in run.rows})
    rows = _own(_with_blanks(rows, records), about["columns"])
    scores = _own(run.scores, about["metrics"])
    gone = {*run.rows, *run.scores} - {*rows, *scores} | ({ID} if about.get("numbered") else set())
    columns = {ours: name for ours, name in run.origin.columns.items() if ours not in gone}
    verdicts = [{"row": at, **v} for at, row in enumerate(records) for v in row.get("verdicts", ())]
    return replace(
        run.with_facts(about),
        rows=rows,
        scores=scores,
        causes=pd.DataFrame([row.get("causes", {}) for row in records]),
        shared=pd.DataFrame([dict.fromkeys(row.get("shared", ()), 1) for row in records]).notna(),
        verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
        judge=dict(about["judge"]),
        settings=dict(about["settings"]),
        origin=replace(run.origin, columns=columns),
    )


def _typed(rows: pd.DataFrame, name: str, kind: str) -> pd.Series:
    """A column of the user's own, which CSV has turned into text."""
    if kind == LISTS:
        return read_lists(rows[name], rows[ID])
    numbers = pd.Series(read_scores(rows[name]).values)
    if kind == NUMBERS or not numbers.map(float.is_integer).all():
        return numbers
    return numbers.astype(bool if kind == FLAGS else int)


def _own(table: pd.DataFrame, saved: list[str]) -> pd.DataFrame:
    """The run's columns in their order, without those that only another run had."""
    added = [name for name in table.columns if name not in saved and table[name].notna().any()]
    return table[[*(name for name in saved if name in table), *added]]


def _with_blanks(rows: pd.DataFrame, records: list[dict[str, Any]]) -> pd.DataFrame:
    """CSV writes an empty text and a missing one alike."""
    for name in {name for record in records for name in record.get("blank", ())} & {*rows}:
        was_blank = pd.Series([name in record.get("blank", ()) for record in records])
        rows = rows.assign(**{name: rows[name].mask(was_blank & rows[name].isna(), "")})
    return rows
