"""From one table to its runs."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ragaskit.catalogue import CONTEXTS, ID, KEYWORDS, QUESTION, REFERENCE, TITLES
from ragaskit.readers import layouts, names
from ragaskit.readers.columns import Reading, read_columns
from ragaskit.readers.list_cells import read_list, read_lists, split_keywords
from ragaskit.readers.names import CONFIG, ERROR, JUDGE, LATENCY, RAGAS_VERSION, REPLAY
from ragaskit.readers.score_cells import read_scores
from ragaskit.readers.sheet import Average, NotResultsError, Sheet, unique_names
from ragaskit.readers.summary_rows import find_summary_rows
from ragaskit.study import Origin, Run, export
from ragaskit.wording import phrase

_SUMMARY_TABLE = "it holds averages, not one row per question. Pass it as claims (--claims)"


@dataclass(frozen=True)
class Contents:
    """A table's runs. Their `config` is empty where the table does not name one."""

    runs: list[Run]
    averages: list[Average]


def read_table(sheet: Sheet, columns: Mapping[str, str]) -> Contents:
    table = _tidied(sheet.table)
    chosen = _chosen(table, columns)
    if export.RUN_RECORD in table:
        scored = {name: name for name in export.exported_metrics(table) if name in table}
        extras = [n for n in table.columns if n not in (*scored, *names.ROLES)]
        chosen = (
            dict.fromkeys(extras, "ignore") | {n: n for n in (CONFIG, REPLAY)} | scored | chosen
        )
    else:
        table = layouts.unstacked(table)
    views = layouts.side_by_side(table, chosen) or {"": {name: name for name in table.columns}}
    runs, averages = [], list(sheet.averages)
    for label, view in views.items():
        part = table[list(view.values())].set_axis(list(view), axis="columns")
        replayed = all(layouts.REPLAY_LABEL.fullmatch(other) for other in views)
        contents = _read_view(part, view, chosen, "" if replayed else label)
        runs += contents.runs
        averages += contents.averages
    return Contents(runs, averages)


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    if any(table.index.names) or not pd.api.types.is_numeric_dtype(table.index):
        own = [name or ID for name in table.index.names]
        table = table if set(own) & set(table.columns) else table.rename_axis(own).reset_index()
    table = table.set_axis(unique_names(table.columns), axis="columns")
    blank = np.ones(len(table), dtype=bool)
    for name in table.columns:
        column = table[name]
        if blank.any():
            spaces = column.str.isspace() if column.dtype == "str" else False
            blank &= (column.isna() | spaces).to_numpy(dtype=bool)
    # With nothing but scores in the table, a blank row is a question that got no score.
    if blank.any() and not all(names.metric_of(name) for name in table.columns):
        table = table[~blank]
    if table.empty:
        raise NotResultsError("it has no rows")
    return table.reset_index(drop=True)


def _chosen(table: pd.DataFrame, columns: Mapping[str, str]) -> dict[str, str]:
    """The user's choices for this table. A pair may be written either way round."""
    pairs = ((a, b) if a in table else (b, a) for a, b in columns.items())
    return {name: _role(meaning) for name, meaning in pairs if name in table}


def _role(meaning: str | None) -> str:
    found = names.role_of(meaning) if meaning and not names.metric_of(meaning) else None
    return found[0] if found and found[1] < 100 else meaning or "ignore"


def _read_view(
    table: pd.DataFrame, sources: Mapping[str, str], chosen: Mapping[str, str], label: str
) -> Contents:
    reading = read_columns(table, chosen)
    asks = reading.inputs.get(QUESTION) or reading.inputs.get(ID)
    if not reading.metrics and QUESTION not in reading.inputs:
        raise NotResultsError(
            f"no scores and no questions among its columns: {', '.join(table.columns[:20])}"
        )
    summaries, means = find_summary_rows(table, reading)
    body = table[~summaries] if summaries.any() else table
    if body.empty:
        raise NotResultsError(_SUMMARY_TABLE)
    used = {*chosen, *reading.inputs.values(), *reading.metrics.values()}
    free = [name for name in table.columns if name not in used]
    configs, replay = layouts.run_columns(body, free, asks)
    configs = [name for name, role in chosen.items() if role == CONFIG and name in table] or configs
    replay = reading.inputs.pop(REPLAY, replay)
    reading.inputs.pop(CONFIG, None)
    if not asks and (
        any(layouts.holds_metric_names(body[name]) for name in free[:2])
        or (configs and len(body) > 1 and not body[configs].duplicated().any())
    ):
        raise NotResultsError(_SUMMARY_TABLE)

    grouping = {CONFIG: " + ".join(configs), REPLAY: replay}
    read_as = {
        role: sources.get(name, name)
        for role, name in (reading.inputs | reading.metrics | grouping).items()
        if name
    }
    kept = [
        name
        for name in table.columns
        if name
        not in (
            *reading.inputs.values(),
            *reading.metrics.values(),
            *configs,
            replay,
            export.ROW_RECORD,
            export.RUN_RECORD,
        )
    ]
    notes = [
        *reading.notes,
        *[phrase("reading.summary_rows", n=int(summaries.sum()))] * bool(summaries.any()),
    ]
    ignored = tuple(
        sources[name]
        for name in kept
        if not name.startswith("Unnamed") or table[name].notna().any()
    )
    origin = Origin(columns=read_as, ignored=ignored, notes=tuple(notes))
    config_names = _config_names(table, configs, label)
    runs = [
        _run(table, at, reading, kept, Run(config, pd.DataFrame(), pd.DataFrame(), origin=origin))
        for config, at in _groups(config_names[~summaries], body[replay] if replay else None)
    ]
    whole = runs[0].config if len({run.config for run in runs}) == 1 else None
    averages = [
        Average(
            metric,
            str(table[name].iloc[at]).strip(),
            f"row {at + 1}",
            config_names.iloc[at] if whole is None else whole,
        )
        for at in np.flatnonzero(means)
        for metric, name in reading.metrics.items()
        if not np.isnan(reading.scores[metric].values[at])
    ]
    return Contents(runs, averages)


def _config_names(table: pd.DataFrame, columns: list[str], label: str) -> pd.Series:
    parts = []
    for name in columns:
        values = _text(table[name]).str.strip().ffill().fillna("")
        numeric = values.str.fullmatch(r"[\d.]*|(?i:true|false)").all() and name != CONFIG
        parts.append(f"{name}=" + values if numeric else values)
    joined = pd.Series(label, index=table.index, dtype="str")
    for number, part in enumerate(parts):
        joined = joined + "/" + part if label or number else part
    return joined


def _groups(configs: pd.Series, replays: pd.Series | None) -> Iterator[tuple[str, pd.Index]]:
    for config, rows in configs.groupby(configs, sort=False):
        if replays is None:
            yield str(config), rows.index
            continue
        labels = _text(replays.loc[rows.index]).fillna("")
        found = dict(list(labels.groupby(labels, sort=False)))
        for label in sorted(found, key=lambda label: (len(str(label)), str(label))):
            yield str(config), found[label].index


def _run(table: pd.DataFrame, at: pd.Index, reading: Reading, kept: list[str], blank: Run) -> Run:
    whole = at[-1] - at[0] + 1 == len(at)
    part = (table.iloc[at[0] : at[-1] + 1] if whole else table.iloc[at]).reset_index(drop=True)
    inputs = {role: part[name] for role, name in reading.inputs.items()}
    about = {"model": inputs.pop(JUDGE, None), RAGAS_VERSION: inputs.pop(RAGAS_VERSION, None)}
    judge = {
        key: ", ".join(sorted(_text(column).dropna().unique()))
        for key, column in about.items()
        if column is not None
    }
    rows = _rows(inputs, part.index)
    extras = {
        name: part[name].infer_objects()
        for name in kept
        if name not in (*rows, CONFIG, REPLAY, *reading.metrics) and _is_flat(part[name])
    }
    scores = pd.DataFrame(
        {m: reading.scores[m].values[at] for m in reading.metrics}, index=part.index
    )
    causes = {}
    for metric in reading.metrics:
        cause = "unreadable: " + reading.scores[metric].unreadable.reindex(at).reset_index(
            drop=True
        )
        if ERROR in rows:
            cause = cause.fillna(rows[ERROR].where(scores[metric].isna() & (rows[ERROR] != "")))
        if cause.notna().any():
            causes[metric] = cause
    run = replace(
        blank,
        rows=pd.DataFrame(rows | extras),
        scores=scores,
        causes=pd.DataFrame(causes),
        judge={k: v for k, v in judge.items() if v},
    )
    return export.restored(run, part) if export.RUN_RECORD in part else run


def _rows(inputs: Mapping[str, pd.Series], index: pd.Index) -> dict[str, pd.Series]:
    ids = pd.Series(index + 1, dtype="int64[pyarrow]").astype("str")
    if ID in inputs:
        ids = _text(inputs[ID]).str.strip().replace("", None).fillna("row " + ids)
    rows = {ID: ids}
    for role in (role for role in names.ROLES if role in inputs and role != ID):
        if role in (CONTEXTS, TITLES, KEYWORDS):
            rows[role] = read_lists(inputs[role], ids, split_keywords if role == KEYWORDS else None)
        elif role == LATENCY:
            rows[role] = pd.Series(read_scores(inputs[role]).values)
        elif role == REFERENCE and str(inputs[role].name).lower().endswith("truths"):
            rows[role] = _text(inputs[role].map(_unlisted))
        else:
            rows[role] = _text(inputs[role])
    return rows


def _unlisted(cell: object) -> object:
    """RAGAS before 0.1 took a list of references."""
    with contextlib.suppress(ValueError):
        return read_list(cell)
    return cell


def _text(column: pd.Series) -> pd.Series:
    if column.dtype == "str":
        return column
    return pd.Series([_cell_text(cell) for cell in column.tolist()], column.index, "str")


def _cell_text(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))  # a workbook holds the id 7 as 7.0
    items = read_list(cell)
    return None if items is None else "\n".join(items)


def _is_flat(column: pd.Series) -> bool:
    return column.dtype != object or not any(map(pd.api.types.is_list_like, column))
