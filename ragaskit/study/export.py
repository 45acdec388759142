"""Runs as one flat table for a spreadsheet or another tool.

`readers.tables.exported` is the way back from it.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit.catalogue import INPUTS, REFERENCE
from ragaskit.errors import require_choice
from ragaskit.files import replacing
from ragaskit.study import pairing
from ragaskit.study.run import TEXTS, Run

FORMAT = 1
# What a plain table has no place for goes, as JSON, into these two columns.
ROW_RECORD, RUN_RECORD = "ragaskit_row", "ragaskit_run"
# The kinds of column that are not text, which CSV does not tell apart.
NUMBERS, WHOLE_NUMBERS, FLAGS, LISTS = "numbers", "whole numbers", "flags", "lists"

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r'])"


def write(runs: Iterable[Run], path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    suffix = Path(path).suffix.lower()
    require_choice(f"the ending of {path}", suffix, (".csv", ".parquet"))
    table = pd.concat(map(_flat, runs), ignore_index=True)
    records = [ROW_RECORD, RUN_RECORD]
    table = table[[*table.columns.drop(records), *records]]
    mixed = [name for name in table.columns if table[name].dtype == object]
    table = table.astype(dict.fromkeys(mixed, "str"))
    with replacing(path, inputs) as draft:
        if suffix == ".csv":
            # The byte-order mark makes Excel show Chinese. With these line ends, a cell that has
            # either of their characters is quoted.
            cells = _for_spreadsheet(table)
            cells.to_csv(draft, index=False, encoding="utf-8-sig", lineterminator="\r\n")
        else:
            import pyarrow.parquet as pq

            # pandas cannot read back its own note of a list column's type.
            pq.write_table(pa.Table.from_pandas(table).replace_schema_metadata(), draft)


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet's table without the apostrophes that an export put before its text."""
    if RUN_RECORD not in table:
        return table
    plain = table.replace("^'", "", regex=True)
    return plain.rename(columns=lambda name: name.removeprefix("'"))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(run: Run) -> pd.DataFrame:
    label = pd.DataFrame({"config": run.config, "replay": run.replay}, index=run.rows.index)
    table = pd.concat([label, run.rows, run.scores], axis="columns")
    records = [_json(record) if record else "{}" for record in _row_records(run)]
    return table.assign(**{ROW_RECORD: records, RUN_RECORD: _json(_about(run))})


def _about(run: Run) -> dict[str, Any]:
    own = [name for name in run.rows.columns if name not in INPUTS]
    rarely = {
        "kinds": {name: kind for name in own if (kind := _kind(run.rows[name]))},
        "numbered": pairing.has_only_row_numbers(run),
    }
    return {
        "format": FORMAT,
        "columns": list(run.rows.columns),
        "metrics": list(run.scores.columns),
        "judge": dict(run.judge),
        "settings": dict(run.settings),
        **run.facts(),
        **{key: value for key, value in rarely.items() if value},
    }


def _kind(column: pd.Series) -> str | None:
    kinds = {"b": FLAGS, "i": WHOLE_NUMBERS, "u": WHOLE_NUMBERS, "f": NUMBERS}
    return LISTS if column.dtype == TEXTS else kinds.get(column.dtype.kind)


def _row_records(run: Run) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = [{} for _ in range(len(run))]
    for metric in run.causes.columns:
        causes = run.causes[metric].dropna()
        for at, cause in zip(causes.index, causes.tolist(), strict=True):
            records[at].setdefault("causes", {})[metric] = cause
    for metric in run.shared.columns:
        for at in run.shared.index[run.shared[metric]]:
            records[at].setdefault("shared", []).append(metric)
    for verdict in run.verdicts.to_dict("records"):
        records[verdict.pop("row")].setdefault("verdicts", []).append(verdict)
    # An empty reference is as good as none. An empty answer is not: it was given.
    for name in (name for name in run.rows if name != REFERENCE and run.rows[name].dtype == "str"):
        for at in run.rows.index[run.rows[name] == ""]:
            records[at].setdefault("blank", []).append(name)
    return records


def _for_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    def as_text(column: pd.Series) -> pd.Series:
        if column.dtype == TEXTS:
            cells = pa.array(column).to_pylist()
            return pd.Series([None if cell is None else _json(cell) for cell in cells])
        return column.str.replace(_FORMULA, r"'\1", regex=True) if column.dtype == "str" else column

    header = table.columns.str.replace(_FORMULA, r"'\1", regex=True)
    return pd.DataFrame({name: as_text(table[name]) for name in table}).set_axis(header, axis=1)
