"""Tables with one row per score, turned into tables with one column per metric."""

import pandas as pd

from ragaskit import catalogue, limits
from ragaskit.readers import names
from ragaskit.readers.cells import could_be_scores, first_texts, read_texts
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.groups import grouping_columns
from ragaskit.readers.tables.inputs import asking_column, find_inputs
from ragaskit.text import plain_name

_SURE_METRIC_NAMES = ("metric", "metricname", "annotationname", "evaluator", "scorer", "指标")
_METRIC_NAMES = (*_SURE_METRIC_NAMES, "metrics", "name", "key", "variable")
_VALUE_NAMES = ("score", "value", "resultscore", "metricvalue", "metricscore", "得分", "分数")


def unstacked(table: pd.DataFrame, chosen: Columns) -> pd.DataFrame:
    """The table with a column per metric; as it is, if it has no column of metrics' names."""
    free = {plain_name(name): name for name in table.columns if name not in chosen}
    metric = next(
        (free[n] for n in _METRIC_NAMES if n in free and _names_metrics(table, free[n])), None
    )
    if metric is None or any(map(names.exact_metric, table.columns)):
        return table
    table, inputs = find_inputs(table, chosen)
    asks = asking_column(inputs)
    values = _value_columns(
        table, [n for n in free.values() if n not in (metric, *inputs.values())]
    )
    if not asks or not values:
        return table
    others = table.drop(columns=[*values, *filter(None, [inputs.get(catalogue.ERROR)])])
    configs, replay = grouping_columns(others, inputs, chosen, [asks, metric])
    labels = read_texts(table[metric]).fillna("")
    row = _row_numbers(table, list(filter(None, [asks, *configs, replay])), labels)
    limits.require_shape(row.max() + 1, labels.nunique() * len(values))
    scores = {
        f"{prefix}.{name}": cells.set_axis(row[cells.index])
        for column, prefix in values.items()
        for name, cells in table[column].groupby(labels, sort=False)
    }
    # What differs between one question's scores, such as `passed`, is not about the question.
    kept = [
        name
        for name in table.columns.drop([metric, *values])
        if name in (*inputs.values(), *chosen)
        or read_texts(table[name]).groupby(row).nunique().max() <= 1
    ]
    return table.loc[~row.duplicated(), kept].reset_index(drop=True).assign(**scores)


def are_metric_names(texts: list[str]) -> bool:
    distinct = set(texts)
    listed = sum(names.is_familiar(text) and names.metric_of(text) is not None for text in distinct)
    return listed > 0 and 4 * listed >= len(distinct)


def _names_metrics(table: pd.DataFrame, name: str) -> bool:
    return plain_name(name) in _SURE_METRIC_NAMES or are_metric_names(first_texts(table[name]))


def _value_columns(table: pd.DataFrame, free: list[str]) -> dict[str, str]:
    """The one column of scores, else a column per configuration, with a prefix for its metrics."""
    if named := [name for value in _VALUE_NAMES for name in free if plain_name(name) == value]:
        return {named[0]: "scores"}
    numeric = [n for n in free if not names.rules_out_a_score(n) and could_be_scores(table[n])]
    return {name: name for name in numeric}


def _row_numbers(table: pd.DataFrame, keys: list[str], metrics: pd.Series) -> pd.Series:
    """The row that each score belongs to. A question that was asked twice stays two rows."""
    texts = [read_texts(table[name]).fillna("") for name in keys]
    question = metrics.groupby(texts, sort=False).ngroup()
    occurrence = question.groupby([question, metrics]).cumcount()
    return question.groupby([question, occurrence], sort=False).ngroup()
