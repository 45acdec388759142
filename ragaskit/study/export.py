"""Runs as one flat table for a spreadsheet or another tool, and the way back from it."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit.errors import InputError, require_choice
from ragaskit.saving import replacing
from ragaskit.study.run import TEXTS, VERDICT_COLUMNS, Run

FORMAT = 1
# What a plain table has no place for goes, as JSON, into these two columns.
ROW_RECORD, RUN_RECORD = "ragaskit_row", "ragaskit_run"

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
            # The byte-order mark is what makes Excel show Chinese.
            _for_spreadsheet(table).to_csv(draft, index=False, encoding="utf-8-sig")
        else:
            import pyarrow.parquet as pq

            # pandas cannot read back its own note of a list column's type.
            pq.write_table(pa.Table.from_pandas(table).replace_schema_metadata(), draft)


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """An exported CSV table without the apostrophes that kept its text from being run."""
    plain = table.apply(lambda column: column.str.removeprefix("'"))
    return plain.rename(columns=lambda name: name.removeprefix("'"))


def restored(run: Run, table: pd.DataFrame) -> Run:
    """A run that was read from an exported table, with what its two JSON columns hold."""
    try:
        about = json.loads(table[RUN_RECORD].iloc[0])
        if about["format"] != FORMAT:
            raise InputError(f"it has export format {about['format']}; upgrade ragaskit to read it")
        records = [json.loads(cell) for cell in table[ROW_RECORD]]
        verdicts = [
            {"row": at, **verdict}
            for at, record in enumerate(records)
            for verdict in record.get("verdicts", ())
        ]
        shared = pd.DataFrame([dict.fromkeys(record.get("shared", ()), True) for record in records])
        return replace(
            run,
            rows=run.rows[[name for name in run.rows.columns if name not in _absent(run, about)]],
            scores=run.scores[[name for name in run.scores.columns if name in about["metrics"]]],
            causes=pd.DataFrame([record.get("causes", {}) for record in records]),
            shared=shared.notna(),
            verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
            judge=dict(about["judge"]),
            settings=dict(about["settings"]),
        )
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"its {ROW_RECORD} or {RUN_RECORD} column is damaged: {error}") from error


def exported_metrics(table: pd.DataFrame) -> list[str]:
    """The columns that were scores when the table was exported, whatever they are called."""
    try:
        records = table[RUN_RECORD].dropna().unique() if RUN_RECORD in table else []
        return [name for record in records for name in json.loads(record)["metrics"]]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"its {RUN_RECORD} column is damaged: {error}") from error


def _absent(run: Run, about: dict[str, Any]) -> list[str]:
    """Columns that are in the table only because another run has them."""
    others = [name for name in run.rows.columns if name not in about["columns"]]
    return [name for name in others if run.rows[name].isna().all()]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(run: Run) -> pd.DataFrame:
    records: list[dict[str, Any]] = [{} for _ in range(len(run))]
    for metric in run.causes.columns:
        for at, cause in zip(*_filled(run.causes[metric]), strict=True):
            records[at].setdefault("causes", {})[metric] = cause
    for metric in run.shared.columns:
        for at in run.shared.index[run.shared[metric]]:
            records[at].setdefault("shared", []).append(metric)
    for verdict in run.verdicts.to_dict("records"):
        records[verdict.pop("row")].setdefault("verdicts", []).append(verdict)
    about = {
        "format": FORMAT,
        "columns": list(run.rows.columns),
        "metrics": list(run.scores.columns),
        "judge": dict(run.judge),
        "settings": dict(run.settings),
    }
    label = pd.DataFrame({"config": run.config, "replay": run.replay}, index=run.rows.index)
    extra = {ROW_RECORD: [_json(record) if record else "{}" for record in records]}
    table = pd.concat([label, run.rows, run.scores], axis="columns")
    return table.assign(**extra, **{RUN_RECORD: _json(about)})


def _filled(column: pd.Series) -> tuple[list[int], list[str]]:
    known = column.dropna()
    return known.index.tolist(), known.tolist()


def _for_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    def as_text(column: pd.Series) -> pd.Series:
        if column.dtype == TEXTS:
            cells = pa.array(column).to_pylist()
            return pd.Series([None if cell is None else _json(cell) for cell in cells])
        return column.str.replace(_FORMULA, r"'\1", regex=True) if column.dtype == "str" else column

    header = table.columns.str.replace(_FORMULA, r"'\1", regex=True)
    return pd.DataFrame({name: as_text(table[name]) for name in table}).set_axis(header, axis=1)
