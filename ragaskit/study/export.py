"""Runs as one flat table for a spreadsheet or another tool, and back again with nothing guessed."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ragaskit import limits
from ragaskit.catalogue import (
    ANSWER,
    CATEGORY,
    CONFIG,
    CONTEXTS,
    ERROR,
    ID,
    INPUTS,
    KEYWORDS,
    LATENCY,
    QUESTION,
    REFERENCE,
    REPLAY,
)
from ragaskit.errors import InputError, require_choice
from ragaskit.files import replacing
from ragaskit.privacy import SECRET_NAME, redact, redact_cells, redact_own
from ragaskit.study import pairing
from ragaskit.study.run import LIST_COLUMNS, TEXTS, VERDICT_COLUMNS, Origin, Run
from ragaskit.text import means_missing

FORMAT = 1
# What the judge read must come back as it was, so less is taken for a secret in these.
_EVIDENCE = (ID, QUESTION, REFERENCE, ANSWER, CONTEXTS, KEYWORDS)
# What a plain table has no place for goes, as JSON, into these two columns.
ROW_RECORD, RUN_RECORD = "ragaskit_row", "ragaskit_run"

# The kinds of column that are not text, which CSV does not tell apart.
_NUMBERS, _WHOLE_NUMBERS, _FLAGS, _LISTS = "numbers", "whole numbers", "flags", "lists"
_KINDS = {"b": _FLAGS, "i": _WHOLE_NUMBERS, "u": _WHOLE_NUMBERS, "f": _NUMBERS}  # by NumPy's codes
_ROLES = (ID, *INPUTS, CATEGORY, LATENCY, ERROR)
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_FORMULA = r"^([=+\-@\t\r'])"


def write(runs: Iterable[Run], path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Save runs as CSV or Parquet, unless `path` is one of the `inputs`."""
    suffix = Path(path).suffix.lower()
    require_choice(f"the ending of {path}", suffix, (".csv", ".parquet"))
    table = pd.concat(map(_table_of, runs), ignore_index=True)
    records = [ROW_RECORD, RUN_RECORD]
    table = table[[*table.columns.drop(records), *records]]
    mixed = [name for name in table.columns if table[name].dtype == object]
    table = table.astype(dict.fromkeys(mixed, "str"))
    with replacing(path, inputs) as draft:
        if suffix == ".csv":
            write_csv(table, draft)
        else:
            import pyarrow.parquet as pq

            # pandas cannot read back its own note of a list column's type.
            pq.write_table(pa.Table.from_pandas(table).replace_schema_metadata(), draft)


def read_exported(table: pd.DataFrame, chosen: Mapping[str, str]) -> list[Run]:
    """Read the runs in a table that `write` saved. `chosen` gives columns another meaning."""
    for name in (CONFIG, REPLAY, ID, ROW_RECORD):
        if name not in table:
            raise InputError(f"it was saved by ragaskit, but its column {name!r} is gone")
    # Blank rows and stray remarks hold no question.
    table = table[_has_text(table[RUN_RECORD]) | _has_text(table[ID])]
    labels = [_texts(table[CONFIG]), _numbers(table[REPLAY])]
    if any(label.isna().any() for label in labels):
        raise InputError(f"it was saved by ragaskit, but a row has lost its {CONFIG} or {REPLAY}")
    groups = table.groupby(labels, sort=False)
    limits.require_within("the number of runs", groups.ngroups, limits.RUNS)
    try:
        runs = [_read_run(part.reset_index(drop=True), chosen) for _, part in groups]
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"its {ROW_RECORD} or {RUN_RECORD} column is damaged ({error}). "
            "Delete both to read it as a plain table"
        ) from error
    # The rows may have been sorted in a spreadsheet.
    configs = list(dict.fromkeys(run.config for run in runs))
    return sorted(runs, key=lambda run: (configs.index(run.config), run.replay))


def unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """Remove the apostrophes that an export put before text that looks like a formula."""
    if RUN_RECORD not in table:
        return table
    plain = table.replace("^'", "", regex=True)
    return plain.rename(columns=lambda name: name.removeprefix("'"))


def savable(rows: pd.DataFrame) -> pd.DataFrame:
    """Hide keys and home folders in rows that go to a store or an export."""
    hidden = {}
    for name, column in rows.items():
        hide = redact_own if name in _EVIDENCE else redact
        if column.dtype == TEXTS:
            hidden[str(name)] = _hidden_in_lists(column, hide)
        elif column.dtype == "str" and SECRET_NAME.search(str(name)):
            # With its column's name before it, a key is known whatever it looks like.
            hidden[str(name)] = redact_cells(f"{name}=" + column).str.removeprefix(f"{name}=")
        elif column.dtype == "str":
            hidden[str(name)] = redact_cells(column, hide)
    return rows.assign(**hidden)


def _hidden_in_lists(column: pd.Series, hide: Callable[[str], str]) -> pd.Series:
    texts = column.list.flatten().astype("str")
    if redact_cells(texts, hide) is texts:
        return column
    cells = [cell and list(map(hide, cell)) for cell in pa.array(column).to_pylist()]
    return pd.Series(cells, column.index, TEXTS)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _table_of(run: Run) -> pd.DataFrame:
    label = pd.DataFrame({CONFIG: redact(run.config), REPLAY: run.replay}, index=run.rows.index)
    table = pd.concat([label, savable(run.rows), run.scores], axis="columns")
    records = [_json(record) if record else "{}" for record in _row_records(run)]
    return table.assign(**{ROW_RECORD: records, RUN_RECORD: _json(_run_record(run))})


def _run_record(run: Run) -> dict[str, Any]:
    """Collect what is true of the whole run. Every row holds it, since rows may be sorted."""
    record = {
        "format": FORMAT,
        "columns": list(run.rows.columns),
        "metrics": list(run.scores.columns),
        "judge": dict(run.judge),
        "settings": dict(run.settings),
        **run.facts(),
    }
    for name in run.rows.columns.drop(list(INPUTS), errors="ignore"):
        dtype = run.rows[name].dtype
        kind = _LISTS if dtype == TEXTS else _KINDS.get(dtype.kind)
        if kind:
            record.setdefault("kinds", {})[name] = kind
    if pairing.has_only_row_numbers(run):
        record["numbered"] = True
    return record


def _row_records(run: Run) -> list[dict[str, Any]]:
    """Collect each row's causes, shared replies, verdicts and blank cells."""
    records: list[dict[str, Any]] = [{} for _ in range(len(run))]
    for metric in run.causes.columns:
        causes = run.causes[metric].dropna()
        for at, cause in zip(causes.index, causes.tolist(), strict=True):
            records[at].setdefault("causes", {})[metric] = redact(cause)
    for metric in run.shared.columns:
        for at in run.shared.index[run.shared[metric]]:
            records[at].setdefault("shared", []).append(metric)
    for verdict in run.verdicts.to_dict("records"):
        if isinstance(verdict["reason"], str):
            verdict["reason"] = redact(verdict["reason"])
        records[verdict.pop("row")].setdefault("verdicts", []).append(verdict)
    # CSV writes an empty text and a missing one alike. An empty reference is as good as none, but
    # an empty answer was given.
    for name in run.rows.columns:
        if name != REFERENCE and run.rows[name].dtype == "str":
            for at in run.rows.index[run.rows[name] == ""]:
                records[at].setdefault("blank", []).append(name)
    return records


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table that a spreadsheet shows rightly, and runs nothing of."""
    table = table.copy()
    for name, column in table.items():
        if column.dtype == TEXTS:
            cells = pa.array(column).to_pylist()
            table[name] = [None if cell is None else _json(cell) for cell in cells]
        elif column.dtype == "str":
            table[name] = column.str.replace(_FORMULA, r"'\1", regex=True)
    table.columns = table.columns.str.replace(_FORMULA, r"'\1", regex=True)
    # The byte-order mark makes Excel show Chinese. With these line ends, a cell that has either
    # of their characters is quoted.
    table.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _read_run(table: pd.DataFrame, chosen: Mapping[str, str]) -> Run:
    about = json.loads(table[RUN_RECORD][0])
    if about["format"] != FORMAT:
        raise InputError(f"it has export format {about['format']}; upgrade ragaskit to read it")
    records = [json.loads(cell) for cell in table[ROW_RECORD].tolist()]
    inputs, metrics, ignored = _column_roles(table, about, chosen)
    kinds = about.get("kinds", {}) | dict.fromkeys(LIST_COLUMNS, _LISTS) | {LATENCY: _NUMBERS}
    rows = pd.DataFrame(
        {ours: _restored(table[name], kinds.get(ours)) for ours, name in inputs.items()}
    )
    verdicts = []
    for at, record in enumerate(records):
        verdicts += [{"row": at, **verdict} for verdict in record.get("verdicts", ())]
        for name in record.get("blank", ()):
            if name in rows and pd.isna(rows.at[at, name]):
                rows.at[at, name] = ""
    scores = pd.DataFrame({ours: _numbers(table[n]) for ours, n in metrics.items()}, rows.index)

    columns = {ours: name for ours, name in inputs.items() if ours in _ROLES}
    if about.get("numbered"):
        del columns[ID]
    shared = [dict.fromkeys(record.get("shared", ()), True) for record in records]
    run = Run(
        _texts(table[CONFIG])[0],
        rows,
        scores,
        int(_numbers(table[REPLAY])[0]),
        causes=pd.DataFrame([record.get("causes", {}) for record in records]),
        shared=pd.DataFrame(shared).notna(),
        verdicts=pd.DataFrame(verdicts, columns=VERDICT_COLUMNS),
        judge=dict(about["judge"]),
        settings=dict(about["settings"]),
        origin=Origin(
            columns=columns | metrics | {CONFIG: CONFIG, REPLAY: REPLAY}, ignored=ignored
        ),
    )
    return run.with_facts(about)


def _column_roles(
    table: pd.DataFrame, about: Mapping[str, Any], chosen: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str], tuple[str, ...]]:
    """Sort the columns into inputs and metrics, each as {our name: theirs}, and the unread."""
    saved = [name for name in (*about["columns"], *about["metrics"]) if name in table]
    # The table also has the other runs' columns, which are empty here, and any that a user added.
    others = table.columns.drop([CONFIG, REPLAY, ROW_RECORD, RUN_RECORD, *saved])
    added = [name for name in others if table[name].notna().any()]
    inputs, metrics, ignored = {}, {}, []
    for name in (*saved, *added):
        meaning = chosen.get(name, name)
        if name not in chosen and name in chosen.values():
            meaning = "ignore"
        if meaning in _ROLES:
            inputs[meaning] = name
        elif meaning == "ignore":
            ignored.append(name)
        elif name in chosen or name in about["metrics"]:
            metrics[meaning] = name
        else:
            inputs[name] = name
            ignored.append(name)
    return inputs, metrics, tuple(ignored)


def _restored(column: pd.Series, kind: str | None) -> pd.Series:
    """Give a column the type that it had before CSV or a spreadsheet changed it."""
    if kind is None:
        return _texts(column)
    if kind == _LISTS:
        return _lists(column)
    numbers = _numbers(column)
    if kind == _NUMBERS or not (numbers % 1 == 0).all():
        return numbers
    return numbers.astype(bool if kind == _FLAGS else int)


def _texts(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "f":  # a spreadsheet gives the id 7 back as 7.0
        return column.astype("str").str.removesuffix(".0")
    return column.astype("str")


def _numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    texts = column.astype("str").str.lower().replace({"true": "1", "false": "0"})
    texts = texts.mask(texts.map(means_missing, na_action="ignore").eq(True))
    try:
        return texts.str.replace(",", ".").astype(float)
    except ValueError as error:
        raise InputError(f"the column {column.name!r} must hold numbers: {error}") from error


def _lists(column: pd.Series) -> pd.Series:
    if column.dtype == TEXTS:
        return column
    try:
        cells = [json.loads(cell) if isinstance(cell, str) else cell for cell in column.tolist()]
        return pd.Series(pa.array(cells, TEXTS.pyarrow_dtype, from_pandas=True), dtype=TEXTS)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"a cell in the column {column.name!r} is no JSON list of texts ({error}). "
            "A spreadsheet may have cut it; export as Parquet to keep long texts"
        ) from error


def _has_text(column: pd.Series) -> pd.Series:
    return column.astype("str").str.strip().str.len() > 0
