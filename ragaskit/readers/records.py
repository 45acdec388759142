"""Tables of questions, found wherever they sit in JSON or in Python's lists and dicts."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ragaskit.catalogue import ID, QUESTION, plain_name
from ragaskit.readers import exports, limits, names
from ragaskit.readers.sheet import Average, NotResultsError, Sheet

Route = tuple[str, ...]

_NAME_KEYS = (
    "config",
    "configuration",
    "experiment",
    "name",
    "system",
    "method",
    "variant",
    "model",
)
_EXCERPTS = re.compile(r"fail|worst|best|lowest|highest|error|top_?(cases|results|questions)", re.I)
_SUMMARY = re.compile(
    r"avg|average|mean|summar|aggregate|overall|stats|scores|metrics|results?$|ragas", re.I
)
_NOT_A_MEAN = re.compile(
    r"std|min|max|median|thresh|target|weight|delta|diff|baseline|previous|count|by_|per_", re.I
)
_ROW_KEY = re.compile(r"\D{0,10}\d+")


def find_sheets(data: Any) -> list[Sheet]:
    data = exports.unwrapped(data)
    tables = _best(dict(_tables(data, ())))
    if not tables:
        raise NotResultsError(
            "it holds no list of per-question records. If it holds averages, pass it as claims"
        )
    labels = _labels(list(tables))
    averages = list(_averages(data, (), tables))
    return [
        Sheet(table, labels[route], _own(averages, labels[route]))
        for route, table in tables.items()
    ]


def _flat(record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    limits.require_within("its nesting", depth, limits.NESTING)
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{key}.", depth + 1))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _frame(records: list[Any]) -> pd.DataFrame:
    rows = [_flat(record) for record in records if isinstance(record, Mapping)]
    # Records keyed by their own ids would make a column each, and so a table of quadratic size.
    columns = list(dict.fromkeys(key for row in rows for key in row))
    if len(columns) > limits.COLUMNS:
        columns = [name for name in columns if "." not in name or names.is_familiar(name)]
    limits.require_within("the number of columns", len(columns), limits.COLUMNS)
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _roles(columns: Any) -> set[str]:
    return {found[0] for name in columns if (found := names.role_of(str(name)))}


def _is_nested_table(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and QUESTION in _roles(first)


def _tables(data: Any, route: Route) -> Iterator[tuple[Route, pd.DataFrame]]:
    limits.require_within("its nesting", len(route), limits.NESTING)
    if isinstance(data, Mapping):
        if (table := _keyed_table(data)) is not None:
            yield route, table
        else:
            for key, value in data.items():
                yield from _tables(value, (*route, str(key)))
    elif isinstance(data, list | tuple) and (
        records := [r for r in data if isinstance(r, Mapping)]
    ):
        if QUESTION in _roles(records[0]) or not any(map(_is_nested_table, records[0].values())):
            yield route, _frame(records)
            return
        # Each record is a whole configuration, with its own list of questions.
        for number, record in enumerate(records, 1):
            name = next((record[k] for k in _NAME_KEYS if isinstance(record.get(k), str)), number)
            repeated = sum(name in other.values() for other in records) > 1
            yield from _tables(record, (*route, f"{name}-{number}" if repeated else str(name)))
    elif isinstance(data, list) and any(isinstance(item, list) for item in data[:1]):
        for number, item in enumerate(data, 1):
            yield from _tables(item, (*route, str(number)))


def _keyed_table(data: Mapping[Any, Any]) -> pd.DataFrame | None:
    """A table saved by columns or by row keys, as pandas and `datasets` do."""
    if isinstance(data.get("columns"), list) and isinstance(data.get("data"), list):
        return _frame([dict(zip(data["columns"], row, strict=False)) for row in data["data"]])
    columns = {key: value for key, value in data.items() if _is_column(value)}
    if any(names.is_familiar(str(key)) for key in columns):
        if (
            len(lengths := {len(column) for column in columns.values() if isinstance(column, list)})
            > 1
        ):
            sizes = {
                key: len(column) for key, column in columns.items() if names.is_familiar(str(key))
            }
            if len(set(sizes.values())) > 1:
                raise NotResultsError(f"its columns differ in length: {sizes}")
            columns = {k: v for k, v in columns.items() if len(v) in lengths & set(sizes.values())}
        return pd.DataFrame(
            {key: pd.Series(column, dtype=object) for key, column in columns.items()}
        ).reset_index(drop=True)
    if data and all(
        isinstance(row, dict) and not any(map(_is_nested_table, row.values()))
        for row in data.values()
    ):
        first = next(iter(data.values()))
        numbered = all(_ROW_KEY.fullmatch(str(key)) for key in data) and not any(
            map(_is_column, first.values())
        )
        if numbered or any(
            isinstance(value, str) for key, value in first.items() if _roles([key]) == {QUESTION}
        ):
            positions = list(map(str, data)) == list(map(str, range(len(data))))
            own_ids = positions or ID in _roles(first)
            return _frame([row if own_ids else {ID: key, **row} for key, row in data.items()])
    return None


def _is_column(value: Any) -> bool:
    if isinstance(value, dict):
        return (
            bool(value)
            and all(_ROW_KEY.fullmatch(str(key)) for key in value)
            and not isinstance(next(iter(value.values())), dict)
        )
    return (
        pd.api.types.is_list_like(value)
        and len(value) > 0
        and not isinstance(next(iter(value)), dict)
    )


def _best(tables: dict[Route, pd.DataFrame]) -> dict[Route, pd.DataFrame]:
    """The tables most like results: with scores and questions, else with one of the two."""

    def rank(route: Route) -> tuple[int, bool]:
        columns = [str(name) for name in tables[route].columns]
        scored = any(names.metric_of(name) or names.suggests_a_rating(name) for name in columns)
        roles = _roles(columns)
        likeness = 2 * scored + 2 * (QUESTION in roles) + (ID in roles) * (QUESTION not in roles)
        return likeness, not any(_EXCERPTS.search(step) for step in route[-1:])

    ranks = {route: rank(route) for route in tables}
    best = max(ranks.values(), default=(0, False))
    return {
        route: tables[route] for route in tables if ranks[route] == best and (best[0] or not route)
    }


def _labels(routes: list[Route]) -> dict[Route, str | None]:
    """A name for each table: the steps of its route that the others do not share."""
    common = set.intersection(*map(set, routes))
    return {
        route: "/".join(step for step in route if step not in common)
        or (route[-1] if len(routes) > 1 else None)
        for route in routes
    }


def _averages(
    data: Any, route: Route, tables: Mapping[Route, object]
) -> Iterator[tuple[Route, float]]:
    if isinstance(data, Mapping) and route not in tables:
        for key, value in data.items():
            if type(value) in (float, int) and 0 <= value <= 100:
                yield (*route, str(key)), float(value)
            elif len(route) < limits.NESTING:
                yield from _averages(value, (*route, str(key)), tables)


def _own(numbers: list[tuple[Route, float]], label: str | None) -> tuple[Average, ...]:
    """The numbers whose every key says that they are this table's mean of a listed metric."""
    averages = []
    for route, value in numbers:
        steps = [step for step in route if plain_name(step) != plain_name(label or "")]
        metrics = [(step, found[1]) for step in steps if (found := names.metric_of(step))]
        if (label and len(steps) == len(route)) or len(metrics) != 1:
            continue
        column, rest = metrics[0]
        others = [step for step in [*steps, rest] if step and step != column]
        if all(_SUMMARY.search(step) and not _NOT_A_MEAN.search(step) for step in others):
            averages.append(
                Average(
                    column,
                    f"{value:.17f}".rstrip("0") if "e" in repr(value) else repr(value),
                    ".".join(route),
                )
            )
    return tuple(averages)
