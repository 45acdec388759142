"""A file, step by step: from its sheets to a Study, and from each sheet's table to runs."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ragaskit import catalogue, limits, privacy, store
from ragaskit.catalogue import CONFIG, ERROR, ID, JUDGE, QUESTION, RAGAS_VERSION, REPLAY
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers import averages, columns, configs, layouts, names, non_data_rows, reasons
from ragaskit.readers.cells import LIST_TYPES, are_blank, read_scores, read_texts
from ragaskit.readers.columns import Columns, Inputs, Metrics, ReadOptions
from ragaskit.readers.flatten import flat_table
from ragaskit.readers.formats import read_sheets, require_readable
from ragaskit.readers.layouts import Grouping, Rows
from ragaskit.readers.printed_lists import as_lists, read_list, read_lists, split_keywords
from ragaskit.readers.sheet import NotResultsError, SavedNumber, Sheet, is_unnamed
from ragaskit.study import Origin, Run, Study, export, fingerprint, scales
from ragaskit.study.run import LIST_COLUMNS, TEXTS
from ragaskit.text import means_missing, plain_name
from ragaskit.wording import Phrase, phrase

Key = TypeVar("Key")
# A table's runs, and the numbers in it that may be their means. Where the table does not name a
# run's configuration, `config` is still empty.
Contents = tuple[list[Run], list[SavedNumber]]

_NO_ERROR = ("ok", "success", "succeeded", "done", "false", "no", "0", "0.0", "成功", "正常")


# From a file to a Study


def read_file(path: Path, options: ReadOptions | None = None) -> Study:
    """Read one file. A sound file that holds no results raises NotResultsError."""
    options = options or ReadOptions()
    with error_context(path), ThreadPoolExecutor(1) as pool:
        if store.is_store(path):
            return with_source(store.read_study(path), path, fingerprint.of_file(path))
        require_readable(path)
        sha256 = pool.submit(fingerprint.of_file, path)
        study = study_in_file(path, read_sheets(path, options.encoding), options)
        return with_source(study, path, sha256.result())


def study_in_file(path: Path, sheets: Sequence[Sheet], options: ReadOptions) -> Study:
    """Read a file's sheets. A configuration with no name of its own takes the file's."""
    study = study_of(sheets, options, configs.config_name(path), path.name)
    if all(map(averages.is_one_row_of_means, study.runs)):
        raise NotResultsError(averages.AVERAGES)
    return study


def with_source(study: Study, path: Path, sha256: str) -> Study:
    runs = (replace(r, origin=replace(r.origin, path=path, sha256=sha256)) for r in study.runs)
    return replace(study, runs=tuple(runs))


def study_of(sheets: Sequence[Sheet], options: ReadOptions, default: str, file: str = "") -> Study:
    """Read the sheets that are most like results. `default` names a nameless configuration."""
    limits.require_within("the number of tables", len(sheets), limits.RUNS)
    contents, refusals = {}, []
    for at, sheet in enumerate(sheets):
        try:
            with error_context(sheet.name if len(sheets) > 1 else None):
                contents[at] = _read_sheet(sheet, options)
        except NotResultsError as error:
            refusals.append(error)
    if not contents:
        raise refusals[0]

    taken = most_like_results({at: runs for at, (runs, _) in contents.items()})
    all_runs = []
    all_numbers = [number for sheet in sheets for number in sheet.numbers]
    for at in taken:
        runs, numbers = contents[at]
        label = (sheets[at].name or "") if len(taken) > 1 else ""
        prefix = names.without_replay(label)
        is_named_by_sheet = prefix and len({run.config for run in runs}) == 1
        for run in runs:
            config = prefix if is_named_by_sheet else configs.nested_name(prefix, run.config)
            all_runs.append(replace(run, config=config or default))
        for number in numbers:
            where = f"{label}, {number.where}" if label else number.where
            all_numbers.append(SavedNumber((label, *number.route), number.text, where))
    skipped = [sheet for at, sheet in enumerate(sheets) if at not in taken]
    for sheet in skipped:
        all_numbers += averages.numbers_in_summary(sheet)
    study = configs.concat([Study(tuple(all_runs))])
    study = replace(study, claims=averages.stored_averages(all_numbers, study.runs, file))
    return configs.with_note(study, "skipped", [sheet.name for sheet in skipped if sheet.name])


def most_like_results(parts: Mapping[Key, Sequence[Run]]) -> list[Key]:
    """Of a file's tables or a folder's files: the results, else the test sets, else all."""
    results, test_sets = [], []
    for key, runs in parts.items():
        metrics = {metric for run in runs for metric in run.scores.columns}
        has_questions = any(run.origin.columns.keys() & {ID, QUESTION} for run in runs)
        if metrics and (has_questions or metrics & catalogue.METRICS.keys()):
            results.append(key)
        elif has_questions:
            test_sets.append(key)
    return results or test_sets or list(parts)


# From a sheet to runs


def _read_sheet(sheet: Sheet, options: ReadOptions) -> Contents:
    table = flat_table(sheet.table)
    options.columns_seen += list(table.columns)
    stated = columns.stated_columns(table, options.columns)
    if export.RUN_RECORD in table:
        runs = export.read_exported(table, stated)
        if not runs:
            raise NotResultsError("it has no rows")
        return runs, []

    stated = columns.with_declared_metrics(table, stated, options.scaled_metrics, sheet.scales)
    table, notes, numbers = non_data_rows.without_remarks(table)
    table = layouts.unstacked(table, stated)
    runs = []
    parts = layouts.wide_parts(table, stated)
    for label, sources in parts.items():
        part = table
        if len(parts) > 1:
            part = table[list(sources.values())].set_axis(list(sources), axis="columns")
        part_runs, part_numbers = _read_table(part, stated, options)
        numbers += [replace(number, route=(label, *number.route)) for number in part_numbers]
        for run in part_runs:
            origin = Origin(
                columns={ours: sources.get(n, n) for ours, n in run.origin.columns.items()},
                ignored=tuple(sources.get(name, name) for name in run.origin.ignored),
                notes=(*run.origin.notes, *notes),
            )
            declared = {}
            for metric in run.scores.columns:
                ends = sheet.scales.get(origin.columns[metric])
                if ends:
                    declared[metric] = scales.declared(metric, *ends)
            config = configs.nested_name(names.without_replay(label), run.config)
            runs.append(replace(run, config=config, origin=origin, scales=declared))
    return runs, numbers


def _read_table(whole: pd.DataFrame, stated: Columns, options: ReadOptions) -> Contents:
    """Find what each column holds, in a table that has one column to a metric, and read it."""
    whole = columns.merge_duplicates(whole, stated)
    inputs = columns.find_inputs(whole, stated)
    numeric = columns.numeric_columns(whole, inputs, stated)
    notes: list[Phrase] = []

    # Summary rows go first: a row of counts would make every score look out of range.
    scores = {n: cells.values for n, cells in numeric.items() if columns.may_be_a_metric(n, stated)}
    summaries = averages.summary_rows(whole, inputs, scores)
    if len(summaries) == len(whole):
        raise NotResultsError(averages.AVERAGES)
    table = whole
    if summaries:
        notes.append(phrase("reading.summary_rows", n=len(summaries)))
        table = whole.drop(index=list(summaries)).reset_index(drop=True)
        numeric = columns.numeric_columns(table, inputs, stated)

    table = layouts.with_langsmith_replays(table, inputs, stated)
    key = columns.question_key(inputs)
    grouping = layouts.find_grouping(table, inputs, stated, [key] if key else [])
    numeric = {name: cells for name, cells in numeric.items() if name not in grouping.columns}
    metrics = columns.find_metrics(numeric, stated)
    averages.require_questions(table, inputs, metrics)

    for metric, (name, cells) in metrics.items():
        del numeric[name]
        has_scale = plain_name(metric) in options.scaled_metrics
        if not has_scale and columns.is_percentages(metric, name, cells):
            metrics[metric] = (name, replace(cells, values=cells.values / 100))
            notes.append(phrase("reading.percent", column=name))
    options.maybe_scores += [name for name in numeric if columns.vary_from_0_to_1(numeric[name])]

    if not key and not grouping.columns:
        table, inputs = _with_index_as_ids(table, inputs)
    for name in table.columns:
        if columns.labelled_metric(stated.get(name, name), metrics):
            inputs[stated.get(name, name)] = name
    means = averages.means_in_rows(whole, summaries, inputs, metrics, grouping)
    return _make_runs(table, inputs, metrics, grouping, notes), means


def _with_index_as_ids(table: pd.DataFrame, inputs: Inputs) -> tuple[pd.DataFrame, Inputs]:
    """Take the positions that pandas saved for ids, if the rows were sorted or filtered since."""
    name = table.columns[0]
    if not is_unnamed(name):
        return table, inputs
    index = pd.Series(read_scores(table[name]).values)
    are_positions = index.is_unique and (index % 1 == 0).all()
    is_untouched = index[0] <= 1 and (index.diff()[1:] == 1).all()
    if not are_positions or is_untouched:
        return table, inputs
    return table.assign(**{name: index.astype(int) + 1}), {ID: name, **inputs}


def _make_runs(
    table: pd.DataFrame, inputs: Inputs, metrics: Metrics, grouping: Grouping, notes: list[Phrase]
) -> list[Run]:
    """Read each column once, for the whole table, and then give each run its rows."""
    table, reason_columns = reasons.find_reasons(table, metrics)
    used = inputs | {metric: name for metric, (name, _) in metrics.items()}
    ignored = _ignored_columns(table, {*used.values(), *grouping.columns, *reason_columns.values()})
    origin = Origin(columns=used | grouping.sources, ignored=ignored, notes=tuple(notes))

    groups = layouts.rows_of_runs(table, grouping)
    ids = _read_ids(table, inputs, [at for _, at in groups])
    rows = {ID: ids}
    for role, name in inputs.items():
        if role != ID:
            rows[role] = _read_input(role, table[name], ids)
    judges = {"model": rows.pop(JUDGE, None), RAGAS_VERSION: rows.pop(RAGAS_VERSION, None)}
    causes = _causes(metrics, rows.get(ERROR), table.index)
    for name in ignored:
        is_taken = name in (CONFIG, REPLAY, *rows, *metrics)
        column = _read_other_column(table[name])
        if column is not None and not is_taken and not columns.labelled_metric(name, metrics):
            rows[name] = column
    all_rows = pd.DataFrame(rows, copy=False)
    all_scores = pd.DataFrame({m: cells.values for m, (_, cells) in metrics.items()}, table.index)

    runs = []
    for config, at in groups:
        own_rows, own_scores, own_causes = (_take(t, at) for t in (all_rows, all_scores, causes))
        if not own_causes.empty:
            own_causes = own_causes.dropna(axis="columns", how="all")
        judge = _judge(judges, at)
        run = Run(config, own_rows, own_scores, causes=own_causes, judge=judge, origin=origin)
        if reason_columns:
            texts = {metric: table[name].iloc[at] for metric, name in reason_columns.items()}
            run = replace(run, verdicts=reasons.as_verdicts(texts))
        runs.append(run)
    return runs


def _ignored_columns(table: pd.DataFrame, used: set[str]) -> tuple[str, ...]:
    unused = [name for name in table.columns if name not in used]
    return tuple(name for name in unused if not (is_unnamed(name) and are_blank(table[name]).all()))


def _read_ids(table: pd.DataFrame, inputs: Inputs, runs: list[Rows]) -> pd.Series:
    """The table's own ids, else each row's number within its run."""
    numbers = np.zeros(len(table), dtype=np.int64)
    for rows in runs:
        numbers[rows] = np.arange(1, len(rows) + 1)
    if ID not in inputs:
        return read_texts(pd.Series(numbers))
    ids = read_texts(table[inputs[ID]]).str.strip()
    gaps = are_blank(ids)
    # One gap in a column of whole numbers makes pandas save 7 as 7.0.
    if (ids.str.endswith(".0") | gaps).all() and ids[~gaps].str.fullmatch(r"[0-9]+\.0").all():
        ids = ids.str.removesuffix(".0")
    if gaps.any():
        ids = ids.mask(gaps, "row " + read_texts(pd.Series(numbers)))
    return ids


def _read_input(role: str, column: pd.Series, ids: pd.Series) -> pd.Series:
    if role == catalogue.LATENCY:
        return pd.Series(read_scores(column).values)
    if role in LIST_COLUMNS:
        cells = read_lists(column, ids, split_keywords if role == catalogue.KEYWORDS else None)
    elif role == catalogue.REFERENCE and str(column.name).lower().endswith("truths"):
        cells = _read_listed_references(column)
    else:
        cells = read_texts(column)
    texts = pc.list_flatten(pa.array(cells)) if cells.dtype == TEXTS else pa.array(cells)
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    limits.require_within(f"a cell in the column {column.name!r}", longest, limits.CELL_BYTES)
    if role == ERROR:
        fine = [t for t in cells.dropna().unique() if means_missing(t) or t.lower() in _NO_ERROR]
        cells = cells.mask(cells.isin(fine))
    return privacy.redact_cells(cells) if role in (ERROR, JUDGE) else cells


def _read_listed_references(column: pd.Series) -> pd.Series:
    """RAGAS before 0.1 took a list of references. Each list becomes one text."""
    cells = column.tolist()
    for row, cell in enumerate(cells):
        with suppress(InputError):
            cells[row] = read_list(cell)
    return read_texts(pd.Series(cells, dtype=object))


def _read_other_column(column: pd.Series) -> pd.Series | None:
    """A column that is kept to select questions by, or for a metric to read. None if nested."""
    lists = as_lists(column)
    if lists is not None:
        return lists
    if column.dtype != object:
        return column
    if any(isinstance(cell, (*LIST_TYPES, dict)) for cell in column):
        return None
    if any(isinstance(cell, str) for cell in column):
        return read_texts(column)
    return column.infer_objects()


def _causes(metrics: Metrics, errors: pd.Series | None, index: pd.Index) -> pd.DataFrame:
    """Why a score is missing: its own unreadable cell, else the row's error."""
    causes = {}
    for metric, (_, scores) in metrics.items():
        if len(scores.unreadable) or errors is not None:
            cause = ("unreadable: " + privacy.redact_cells(scores.unreadable)).reindex(index)
            if errors is not None:
                cause = cause.fillna(errors)
            causes[metric] = cause.where(np.isnan(scores.values))
    return pd.DataFrame(causes, index)


def _judge(judges: Mapping[str, pd.Series | None], rows: Rows) -> dict[str, str]:
    """What a run's rows say about its judge: the model, and the version of RAGAS."""
    judge = {}
    for key, column in judges.items():
        values = set() if column is None else set(column.iloc[rows].dropna().unique()) - {""}
        if values:
            judge[key] = ", ".join(sorted(values))
    return judge


def _take(table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """The rows at these rising positions, with as little copying as can be."""
    if len(rows) == len(table):
        return table
    if rows[-1] - rows[0] + 1 == len(rows):
        return table.iloc[rows[0] : rows[-1] + 1].reset_index(drop=True)
    # Arrow would copy a whole column to take rows by number, but not to filter it.
    wanted = np.zeros(len(table), dtype=bool)
    wanted[rows] = True
    cells = {name: table[name].array[wanted] for name in table.columns}
    return pd.DataFrame(cells, range(len(rows)), copy=False)
