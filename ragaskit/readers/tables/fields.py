"""One field to a column: an index made into columns, and cells that pack several opened."""

import contextlib
import json
import re

import pandas as pd

from ragaskit import catalogue, limits
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import names, records
from ragaskit.readers.cells import first_texts
from ragaskit.readers.printed_lists import parse_literal
from ragaskit.readers.sheet import unique_names

# Columns that are saved with a printed dict in each cell, as LangSmith's downloads are.
_PACKED = re.compile(
    r"(?i)(reference[ _]?)?outputs|inputs|(ragas[ _]?)?(scores|metrics|results?)|ragas"
)
_WHOLE_CELLS = {QUESTION, REFERENCE, ANSWER, CONTEXTS}


def with_plain_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The table on the index 0, 1, 2…, with one plain name and one field to a column."""
    limits.require_shape(*table.shape)
    opened = (part for _, cells in table.items() for part in _opened(cells))
    parts = [*_index_columns(table), *opened]
    named = zip(unique_names(part.name for part in parts), parts, strict=True)
    rows = pd.RangeIndex(len(table))
    columns = {name: pd.Series(part.array, rows, part.dtype, copy=False) for name, part in named}
    return pd.DataFrame(columns, copy=False)


def _index_columns(table: pd.DataFrame) -> list[pd.Series]:
    """A DataFrame's index, when it says more than a row's position."""
    index = table.index
    if not any(index.names) and index.inferred_type in ("integer", "floating", "empty"):
        return []
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    levels = [level.rename(level.name or _level_name(level, index)) for level in levels]
    return [level.to_series() for level in levels if level.name not in table.columns]


def _level_name(level: pd.Index, index: pd.Index) -> str:
    if level.inferred_type != "string":
        return ""  # `df.loc["mean"] = …` leaves positions and one label, which are no ids
    if names.are_questions(level[:50]):
        return QUESTION
    # `pd.concat({"dense": …, "hybrid": …})` puts its keys first.
    is_first = index.nlevels > 1 and level.equals(index.get_level_values(0))
    return catalogue.CONFIG if is_first and level.nunique() ** 2 <= len(level) else ID


def _opened(column: pd.Series) -> list[pd.Series]:
    """A column of dicts as a column per field; any other as it is."""
    name = str(column.name)
    if _holds_printed_dicts(name, column):
        cells = [_as_dict(cell) for cell in column.tolist()]
    elif column.dtype == object and not names.roles_among([name]) & _WHOLE_CELLS:
        cells = column.tolist()
    else:
        return [column]
    if not any(isinstance(cell, dict) and cell for cell in cells):
        return [column]
    fields = records.table_of({name: cell} for cell in cells).dropna(axis="columns", how="all")
    return [field for _, field in fields.items()]


def _holds_printed_dicts(name: str, column: pd.Series) -> bool:
    if not (_PACKED.fullmatch(name) or names.exact_metric(name)):
        return False
    return column.dtype == object or any(text.startswith("{") for text in first_texts(column, 1))


def _as_dict(cell: object) -> object:
    if not isinstance(cell, str) or not cell.startswith("{"):
        return cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(cell)
    # Python prints a missing score as `nan`, which is no literal.
    return parse_literal(re.sub(r"(?<=': )nan(?=[,}])", "None", cell)) or cell
