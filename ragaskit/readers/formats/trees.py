"""Tables of questions, found wherever they sit in JSON or in Python's lists and dicts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.catalogue import ID, QUESTION
from ragaskit.readers import names
from ragaskit.readers.formats import exports, keyed, records
from ragaskit.readers.sheet import Figure, NotResultsError, Route, Sheet

Found = Iterator[tuple[Route, pd.DataFrame | float]]

_PERHAPS_NAME_KEY = re.compile("label|model")
# A list of the worst cases repeats rows of the full list.
_EXCERPT = re.compile(r"fail|worst|best|bottom|lowest|highest|error|top_?(case|result|quest)", re.I)


def find_sheets(data: Any) -> list[Sheet]:
    found, numbers = {}, {}
    for route, item in _walk(exports.unwrapped(data), ()):
        if isinstance(item, float):
            numbers[route] = item
        else:
            found[route] = item
            limits.require_within("the number of tables", len(found), limits.RUNS)
    tables = _likeliest(found)
    if not tables:
        raise NotResultsError(
            "it holds no per-question records. If it holds averages, pass it as claims (--claims)"
        )
    # The steps that lead to every table tell nothing apart.
    shared = set.intersection(*map(set, tables))

    def telling(route: Route) -> Route:
        return tuple(step for step in route if step not in shared)

    figures = tuple(Figure(telling(at), repr(n), ".".join(at)) for at, n in numbers.items())
    return [
        Sheet(table, "/".join(telling(route)) or None, () if number else figures)
        for number, (route, table) in enumerate(tables.items())
    ]


def _walk(data: Any, route: Route) -> Found:
    """Every table in the tree, and every number outside a table."""
    limits.require_within("its nesting", len(route), limits.NESTING)
    if isinstance(data, Mapping):
        table, rest = keyed.split(data)
        if table is not None:
            yield route, table
        for key, value in rest.items():
            yield from _walk(value, (*route, str(key)))
    elif isinstance(data, list | tuple) and data:
        yield from _walk_list(data, route)
    elif type(data) in (float, int) and 0 <= data <= 100:
        yield route, float(data)


def _walk_list(items: Sequence[Any], route: Route) -> Found:
    mappings = [item for item in items if isinstance(item, Mapping)]
    if mappings and records.is_row(mappings[0]):
        yield route, records.table_of(mappings)
    elif mappings:
        for name, configuration in zip(_names(mappings), mappings, strict=True):
            yield from _walk(configuration, (*route, name))
    else:
        for number, item in enumerate(items, 1):
            if isinstance(item, list):
                yield from _walk(item, (*route, f"replay {number}"))


def _names(configurations: list[records.Record]) -> list[str]:
    given = [
        records.name_of(fields) or records.name_of(fields, _PERHAPS_NAME_KEY) or ""
        for fields in configurations
    ]
    counts = Counter(given)
    return [
        name if name and counts[name] == 1 else f"{name}-{number}".lstrip("-")
        for number, name in enumerate(given, 1)
    ]


def _likeliest(tables: dict[Route, pd.DataFrame]) -> dict[Route, pd.DataFrame]:
    """The tables most like results. One at the very top is taken whatever its columns."""
    ranks = {route: _rank(route, table) for route, table in tables.items()}
    best = max(ranks.values(), default=(0, False))
    return {
        route: table
        for route, table in tables.items()
        if ranks[route] == best and (best[0] or not route)
    }


def _rank(route: Route, table: pd.DataFrame) -> tuple[int, bool]:
    columns = [str(name) for name in table.columns]
    is_scored = any(names.metric_of(name) or names.suggests_a_rating(name) for name in columns)
    roles = names.roles_among(columns)
    likeness = 2 * is_scored + (2 if QUESTION in roles else ID in roles)
    return likeness, not (route and _EXCERPT.search(route[-1]))
