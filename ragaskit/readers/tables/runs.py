"""Runs, built from a table once it is known what each column holds."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import limits
from ragaskit.catalogue import (
    CONFIG,
    CONTEXTS,
    ERROR,
    ID,
    JUDGE,
    KEYWORDS,
    LATENCY,
    RAGAS_VERSION,
    REFERENCE,
    REPLAY,
    TITLES,
)
from ragaskit.readers.cells import LIST_TYPES, are_blank, read_scores, read_texts
from ragaskit.readers.printed_lists import as_lists, read_list, read_lists, split_keywords
from ragaskit.readers.sheet import is_unnamed
from ragaskit.readers.tables.choices import JOINER
from ragaskit.readers.tables.groups import Group
from ragaskit.readers.tables.inputs import Inputs
from ragaskit.readers.tables.metrics import Metrics
from ragaskit.study import Origin, Run
from ragaskit.study.run import TEXTS
from ragaskit.wording import Phrase

_ABOUT_THE_JUDGE = {JUDGE: "model", RAGAS_VERSION: RAGAS_VERSION}


@dataclass(frozen=True)
class Reading:
    """What each column of a table holds."""

    inputs: Inputs
    metrics: Metrics
    configs: list[str]
    replay: str | None
    sources: Mapping[str, str]  # each column's name in the file
    notes: tuple[Phrase, ...] = ()

    def unused(self, table: pd.DataFrame) -> list[str]:
        scored = (column.column for column in self.metrics.values())
        used = {*self.inputs.values(), *scored, *self.configs, self.replay}
        unused = (name for name in table.columns if name not in used)
        return [name for name in unused if not (is_unnamed(name) and are_blank(table[name]).all())]

    def origin(self, unused: list[str]) -> Origin:
        scored = {metric: column.column for metric, column in self.metrics.items()}
        read = self.inputs | scored | {CONFIG: JOINER.join(self.configs), REPLAY: self.replay}
        return Origin(
            columns={ours: self.sources.get(name, name) for ours, name in read.items() if name},
            ignored=tuple(self.sources.get(name, name) for name in unused),
            notes=self.notes,
        )


def runs_of(table: pd.DataFrame, reading: Reading, groups: list[Group]) -> list[Run]:
    unused = reading.unused(table)
    origin = reading.origin(unused)
    ids = _ids(table, reading.inputs, groups)
    inputs = {
        role: _input(role, table[name], ids) for role, name in reading.inputs.items() if role != ID
    }
    about = {key: inputs.pop(role) for role, key in _ABOUT_THE_JUDGE.items() if role in inputs}
    reserved = {ID, CONFIG, REPLAY, *inputs, *reading.metrics}
    extras = {
        n: kept for n in unused if n not in reserved and (kept := _extra(table[n])) is not None
    }
    rows = pd.DataFrame({ID: ids, **inputs, **extras}, copy=False)
    scores = pd.DataFrame(
        {metric: column.scores.values for metric, column in reading.metrics.items()}, rows.index
    )
    causes = _causes(reading.metrics, inputs.get(ERROR), rows.index)
    return [
        Run(
            group.config,
            _part(rows, group.rows),
            _part(scores, group.rows),
            causes=_part(causes, group.rows).dropna(axis="columns", how="all"),
            judge=_judge(about, group.rows),
            origin=origin,
        )
        for group in groups
    ]


def _ids(table: pd.DataFrame, inputs: Inputs, groups: list[Group]) -> pd.Series:
    """The table's own ids, else each row's number within its run."""
    numbers = np.zeros(len(table), dtype=np.int64)
    for group in groups:
        numbers[group.rows] = np.arange(1, len(group.rows) + 1)
    if ID not in inputs:
        return read_texts(pd.Series(numbers))
    own = read_texts(table[inputs[ID]]).str.strip()
    gaps = are_blank(own)
    # One gap in a column of whole numbers makes pandas save 7 as 7.0.
    if (own.str.endswith(".0") | gaps).all() and own[~gaps].str.fullmatch(r"[0-9]+\.0").all():
        own = own.str.removesuffix(".0")
    return own.mask(gaps, "row " + read_texts(pd.Series(numbers))) if gaps.any() else own


def _input(role: str, column: pd.Series, ids: pd.Series) -> pd.Series:
    if role == LATENCY:
        return pd.Series(read_scores(column).values)
    if role in (CONTEXTS, TITLES, KEYWORDS):
        cells = read_lists(column, ids, split_keywords if role == KEYWORDS else None)
    elif role == REFERENCE and str(column.name).lower().endswith("truths"):
        cells = read_texts(pd.Series(map(_unlisted, column.tolist()), dtype=object))
    else:
        cells = read_texts(column)
    texts = pc.list_flatten(pa.array(cells)) if cells.dtype == TEXTS else pa.array(cells)
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    limits.require_within(f"a cell in the column {column.name!r}", longest, limits.CELL_BYTES)
    return cells


def _unlisted(cell: object) -> object:
    """RAGAS before 0.1 took a list of references."""
    with contextlib.suppress(ValueError):
        return read_list(cell)
    return cell


def _extra(column: pd.Series) -> pd.Series | None:
    """A column that is kept to select questions by, or for a metric to read. None if nested."""
    if (lists := as_lists(column)) is not None:
        return lists
    if column.dtype != object:
        return column
    if any(isinstance(cell, (*LIST_TYPES, dict)) for cell in column):
        return None
    is_text = any(isinstance(cell, str) for cell in column)
    return read_texts(column) if is_text else column.infer_objects()


def _causes(metrics: Metrics, errors: pd.Series | None, index: pd.Index) -> pd.DataFrame:
    """Why a score is missing: its own unreadable cell, else the row's error."""
    causes = {}
    for metric, column in metrics.items():
        unreadable = column.scores.unreadable
        if len(unreadable) or errors is not None:
            cause = ("unreadable: " + unreadable).reindex(index)
            cause = cause if errors is None else cause.fillna(errors.mask(are_blank(errors)))
            causes[metric] = cause.where(np.isnan(column.scores.values))
    return pd.DataFrame(causes, index)


def _judge(about: Mapping[str, pd.Series], rows: NDArray[np.intp]) -> dict[str, str]:
    said = {key: sorted(set(column.iloc[rows].dropna()) - {""}) for key, column in about.items()}
    return {key: ", ".join(values) for key, values in said.items() if values}


def _part(table: pd.DataFrame, rows: NDArray[np.intp]) -> pd.DataFrame:
    if len(rows) == len(table):
        return table
    if rows[-1] - rows[0] + 1 == len(rows):
        return table.iloc[rows[0] : rows[-1] + 1].reset_index(drop=True)
    # Arrow would copy a whole column to take rows by number, but not to filter it.
    wanted = np.zeros(len(table), dtype=bool)
    wanted[rows] = True
    columns = {name: table[name].array[wanted] for name in table.columns}
    return pd.DataFrame(columns, range(len(rows)), copy=False)
