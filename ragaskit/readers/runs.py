"""One table, read step by step into runs."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit import catalogue, limits, privacy
from ragaskit.catalogue import (
    ANSWER,
    CATEGORY,
    CONFIG,
    CONTEXTS,
    ERROR,
    ID,
    JUDGE,
    KEYWORDS,
    LATENCY,
    QUESTION,
    RAGAS_VERSION,
    REFERENCE,
    REPLAY,
    TITLES,
)
from ragaskit.errors import InputError
from ragaskit.readers import columns, layouts, names, non_data_rows, reasons, records
from ragaskit.readers.averages import AVERAGES, require_questions
from ragaskit.readers.cells import (
    LIST_TYPES,
    are_blank,
    first_texts,
    read_scores,
    read_texts,
    text_at,
)
from ragaskit.readers.columns import Choices, Columns, Inputs, Metrics
from ragaskit.readers.formats import unpacked
from ragaskit.readers.layouts import Grouping
from ragaskit.readers.printed_lists import (
    as_lists,
    read_list,
    read_lists,
    split_keywords,
)
from ragaskit.readers.sheet import NotResultsError, SavedNumber, is_unnamed, unique_names
from ragaskit.study import Origin, Run
from ragaskit.study.run import TEXTS
from ragaskit.text import means_missing, plain_name
from ragaskit.wording import Phrase, phrase

# Columns that are saved with a printed dict in each cell, as LangSmith's downloads are.
_PACKED = re.compile(
    r"(?i)(reference[ _]?)?outputs|inputs|(ragas[ _]?)?(scores|metrics|results?)|ragas"
)
_WHOLE_CELLS = (QUESTION, REFERENCE, ANSWER, CONTEXTS)
_NO_ERROR = ("ok", "success", "succeeded", "done", "false", "no", "0", "0.0", "成功", "正常")


@dataclass(frozen=True)
class Reading:
    """What each column of a table holds."""

    inputs: Inputs
    metrics: Metrics
    grouping: Grouping
    reasons: Mapping[str, str]  # by metric


def plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """The table on the index 0, 1, 2…, with one plain name and one field to a column."""
    limits.require_shape(*table.shape)
    parts = _index_columns(table)
    for _, column in table.items():
        parts += _unpacked(column)
    named = zip(unique_names(part.name for part in parts), parts, strict=True)
    rows = pd.RangeIndex(len(table))
    cells = {name: pd.Series(part.array, rows, part.dtype, copy=False) for name, part in named}
    return pd.DataFrame(cells, copy=False)


def read_runs(
    table: pd.DataFrame, chosen: Columns, choices: Choices
) -> tuple[list[Run], list[SavedNumber]]:
    """A plain table's runs, and the numbers in it that may be their means.

    A run's `config` is empty where the table does not name one.
    """
    table, notes, figures = non_data_rows.without_remarks(table)
    table = layouts.unstacked(table, chosen)
    runs = []
    for label, sources in layouts.wide_parts(table, chosen).items():
        part = table[list(sources.values())].set_axis(list(sources), axis="columns")
        own_runs, own_figures = _read_part(part, chosen, choices)
        for run in own_runs:
            origin = replace(
                run.origin,
                columns={ours: sources.get(n, n) for ours, n in run.origin.columns.items()},
                ignored=tuple(sources.get(name, name) for name in run.origin.ignored),
                notes=(*run.origin.notes, *notes),
            )
            config = "/".join(filter(None, [names.without_replay(label), run.config]))
            runs.append(replace(run, config=config, origin=origin))
        figures += [replace(figure, route=(label, *figure.route)) for figure in own_figures]
    return runs, figures


def _read_part(
    whole: pd.DataFrame, chosen: Columns, choices: Choices
) -> tuple[list[Run], list[SavedNumber]]:
    """Read a table that has one column to a metric."""
    whole = columns.without_twins(whole, chosen)
    inputs = columns.find_inputs(whole, chosen)
    numbers = columns.read_numbers(whole, inputs, chosen)
    notes: list[Phrase] = []

    # Summary rows go first: a row of counts would make every score look out of range.
    scores = {n: cells.values for n, cells in numbers.items() if columns.may_be_a_metric(n, chosen)}
    summaries = non_data_rows.summary_rows(whole, inputs, scores)
    if len(summaries) == len(whole):
        raise NotResultsError(AVERAGES)
    table = whole
    if summaries:
        notes.append(phrase("reading.summary_rows", n=len(summaries)))
        table = whole.drop(index=list(summaries)).reset_index(drop=True)
        numbers = columns.read_numbers(table, inputs, chosen)

    table = layouts.with_langsmith_replays(table, inputs, chosen)
    asks = columns.asking_column(inputs)
    grouping = layouts.find_grouping(table, inputs, chosen, [asks] if asks else [])
    numbers = {name: cells for name, cells in numbers.items() if name not in grouping.columns}
    metrics = columns.find_metrics(numbers, chosen)
    require_questions(table, inputs, metrics)

    for metric, (name, cells) in metrics.items():
        del numbers[name]
        if plain_name(metric) not in choices.scaled and columns.is_percentages(metric, name, cells):
            metrics[metric] = (name, replace(cells, values=cells.values / 100))
            notes.append(phrase("reading.percent", column=name))
    choices.passed_over += [name for name in numbers if columns.vary_from_0_to_1(numbers[name])]

    if not asks and not grouping.columns:
        table, inputs = _with_index_as_ids(table, inputs)
    for name in table.columns:
        if columns.labelled_metric(chosen.get(name, name), metrics):
            inputs[chosen.get(name, name)] = name
    table, reasoned = reasons.reasons_in(table, metrics)
    reading = Reading(inputs, metrics, grouping, reasoned)
    return _runs(table, reading, notes), _stated_means(whole, reading, summaries)


def _runs(table: pd.DataFrame, reading: Reading, notes: list[Phrase]) -> list[Run]:
    """A table's runs, once it is known what each column holds."""
    groups = layouts.rows_of_runs(table, reading.grouping)
    ids = _ids(table, reading.inputs, [rows for _, rows in groups])
    inputs = {
        role: _input(role, table[name], ids) for role, name in reading.inputs.items() if role != ID
    }
    judge = {"model": inputs.pop(JUDGE, None), RAGAS_VERSION: inputs.pop(RAGAS_VERSION, None)}
    origin = _origin(table, reading, notes)
    rows = {ID: ids, **inputs}
    for name in origin.ignored:
        kept = _extra(table[name])
        is_taken = name in (CONFIG, REPLAY, *rows, *reading.metrics)
        if kept is not None and not is_taken and not columns.labelled_metric(name, reading.metrics):
            rows[name] = kept
    scores = {metric: cells.values for metric, (_, cells) in reading.metrics.items()}
    tables = (
        pd.DataFrame(rows, copy=False),
        pd.DataFrame(scores, table.index),
        _causes(reading.metrics, inputs.get(ERROR), table.index),
    )
    runs = []
    for config, at in groups:
        own_rows, own_scores, causes = (_rows_at(whole, at) for whole in tables)
        causes = causes.dropna(axis="columns", how="all")
        run = Run(
            config, own_rows, own_scores, causes=causes, judge=_judge(judge, at), origin=origin
        )
        if reading.reasons:
            said = {metric: table[name].iloc[at] for metric, name in reading.reasons.items()}
            run = replace(run, verdicts=reasons.as_verdicts(said))
        runs.append(run)
    return runs


def _index_columns(table: pd.DataFrame) -> list[pd.Series]:
    """A DataFrame's index as columns, when it says more than a row's position."""
    index = table.index
    if not any(index.names) and index.inferred_type in ("integer", "floating", "empty"):
        is_reordered = not index.is_monotonic_increasing and index.is_unique
        has_questions = names.roles_among(table.columns) & {ID, QUESTION}
        return [index.to_series().rename("")] if is_reordered and not has_questions else []
    levels = []
    for at in range(index.nlevels):
        level = index.get_level_values(at)
        if level.name:
            name = str(level.name)
        elif level.inferred_type != "string":
            name = ""  # `df.loc["mean"] = …` leaves positions and one label, which are no ids
        elif names.are_questions(level[:50]):
            name = QUESTION
        elif at == 0 and index.nlevels > 1 and level.nunique() ** 2 <= len(level):
            name = CONFIG  # `pd.concat({"dense": …, "hybrid": …})` puts its keys first
        else:
            name = ID
        if name not in table.columns:
            levels.append(level.to_series().rename(name))
    return levels


def _unpacked(column: pd.Series) -> list[pd.Series]:
    """A column of dicts as a column per field; any other as it is."""
    name = str(column.name)
    may_be_printed = _PACKED.fullmatch(name) or catalogue.canonical(name)
    if may_be_printed and any(text.startswith("{") for text in first_texts(column, 1)):
        cells = [_as_dict(cell) for cell in column.tolist()]
    elif column.dtype == object and names.role_of(name) not in _WHOLE_CELLS:
        cells = column.tolist()
    else:
        return [column]
    if not any(isinstance(cell, dict) and cell for cell in cells):
        return [column]
    fields = records.table_of({name: cell} for cell in cells).dropna(axis="columns", how="all")
    return [field for _, field in fields.items()]


def _as_dict(cell: object) -> object:
    with contextlib.suppress(InputError):  # a broken cell stays, as an unreadable score
        return unpacked(cell)
    return cell


def _stated_means(
    table: pd.DataFrame, reading: Reading, labels: Mapping[int, str]
) -> list[SavedNumber]:
    """The figures in rows of means, each with whose it is: a configuration's, or a category's."""
    rows = [row for row in labels if not labels[row] or non_data_rows.MEAN_LABEL.match(labels[row])]
    if not rows:
        return []
    configs = layouts.config_names(table, reading.grouping.configs)
    figures = []
    for row in rows:
        whose = [configs.iloc[row], re.sub(r"[(（][^)）]*\d[^)）]*[)）]", "", labels[row])]
        if CATEGORY in reading.inputs:
            whose.append(text_at(table[reading.inputs[CATEGORY]], row))
        for metric, (name, _) in reading.metrics.items():
            figures.append(
                SavedNumber((*whose, metric), text_at(table[name], row), f"row {row + 1}")
            )
    return figures


def _with_index_as_ids(table: pd.DataFrame, inputs: Inputs) -> tuple[pd.DataFrame, Inputs]:
    """Take the positions that pandas saved for ids, if the rows were sorted or filtered since."""
    name = table.columns[0]
    index = pd.Series(read_scores(table[name]).values if is_unnamed(name) else [np.nan])
    is_usable = index.is_unique and (index % 1 == 0).all()
    if not is_usable or (index[0] <= 1 and (index.diff()[1:] == 1).all()):
        return table, inputs
    return table.assign(**{name: index.astype(int) + 1}), {ID: name, **inputs}


def _origin(table: pd.DataFrame, reading: Reading, notes: list[Phrase]) -> Origin:
    read = reading.inputs | {metric: name for metric, (name, _) in reading.metrics.items()}
    used = {*read.values(), *reading.grouping.columns, *reading.reasons.values()}
    if reading.grouping.configs:
        read[CONFIG] = " + ".join(reading.grouping.configs)
    if reading.grouping.replay:
        read[REPLAY] = reading.grouping.replay
    ignored = [name for name in table.columns if name not in used]
    ignored = [name for name in ignored if not (is_unnamed(name) and are_blank(table[name]).all())]
    return Origin(columns=read, ignored=tuple(ignored), notes=tuple(notes))


def _ids(table: pd.DataFrame, inputs: Inputs, runs: list[NDArray[np.intp]]) -> pd.Series:
    """The table's own ids, else each row's number within its run."""
    numbers = np.zeros(len(table), dtype=np.int64)
    for rows in runs:
        numbers[rows] = np.arange(1, len(rows) + 1)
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
    if role == ERROR:
        fine = [t for t in cells.dropna().unique() if means_missing(t) or t.lower() in _NO_ERROR]
        return privacy.redact_cells(cells.mask(cells.isin(fine)))
    return privacy.redact_cells(cells) if role == JUDGE else cells


def _unlisted(cell: object) -> object:
    """RAGAS before 0.1 took a list of references."""
    with contextlib.suppress(ValueError):
        return read_list(cell)
    return cell


def _extra(column: pd.Series) -> pd.Series | None:
    """A column that is kept to select questions by, or for a metric to read. None if nested."""
    lists = as_lists(column)
    if lists is not None:
        return lists
    if column.dtype == object:
        if any(isinstance(cell, (*LIST_TYPES, dict)) for cell in column):
            return None
        is_text = any(isinstance(cell, str) for cell in column)
        column = read_texts(column) if is_text else column.infer_objects()
    return column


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


def _judge(about: Mapping[str, pd.Series | None], rows: NDArray[np.intp]) -> dict[str, str]:
    judge = {}
    for key, column in about.items():
        values = set() if column is None else set(column.iloc[rows].dropna().unique()) - {""}
        if values:
            judge[key] = ", ".join(sorted(values))
    return judge


def _rows_at(table: pd.DataFrame, rows: NDArray[np.intp]) -> pd.DataFrame:
    if len(rows) == len(table):
        return table
    if rows[-1] - rows[0] + 1 == len(rows):
        return table.iloc[rows[0] : rows[-1] + 1].reset_index(drop=True)
    # Arrow would copy a whole column to take rows by number, but not to filter it.
    wanted = np.zeros(len(table), dtype=bool)
    wanted[rows] = True
    cells = {name: table[name].array[wanted] for name in table.columns}
    return pd.DataFrame(cells, range(len(rows)), copy=False)
