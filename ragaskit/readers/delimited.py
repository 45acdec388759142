"""CSV and TSV files, with any usual separator and anything above the header."""

import csv
import io
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ragaskit.errors import InputError
from ragaskit.readers import limits
from ragaskit.readers.sheet import HEADER_SEARCH_ROWS, find_header, header_strength, unique_names
from ragaskit.readers.text import encoding_of

_SEPARATORS = ",;\t|"
_SAMPLE = 100_000  # characters; below the size of field at which the csv module gives up


def read_delimited(path: Path) -> pd.DataFrame:
    """Every cell as text, so that `0.40` and the id `007` stay as they were written."""
    encoding = encoding_of(path)
    with path.open(encoding=encoding, newline="") as file:
        separator, header, lines_above = _layout(file.read(_SAMPLE))
    broken: list[arrow_csv.InvalidRow] = []

    def on_uneven_row(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f"{separator} \t\x1a") and not row.text.startswith("#"):
            broken.append(row)
            return "error"
        return "skip"

    columns = unique_names(header)
    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(
                skip_rows=lines_above,
                column_names=columns,
                block_size=limits.CELL_BYTES,
                encoding=encoding.removesuffix("-sig").removesuffix("-SIG"),
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_uneven_row
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_explained(error, broken, separator)) from error
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _layout(sample: str) -> tuple[str, list[str], int]:
    """The separator, the header, and the number of lines up to the header's end."""
    layouts = []
    for separator in _SEPARATORS:
        reader = csv.reader(
            io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True
        )
        read = [
            (row, reader.line_num)
            for row, _ in zip(reader, range(HEADER_SEARCH_ROWS), strict=False)
        ]
        rows = [row for row, _ in read]
        at = find_header(rows)
        header, below = rows[at], rows[at + 1 : at + 6]
        # Some programs end every row but the header with a separator.
        if below and all(len(row) == len(header) + 1 and not row[-1] for row in below):
            header = [*header, ""]
        fits = sum(len(row) == len(header) for row in below)
        layouts.append(((*header_strength(header), fits), separator, header, read[at][1]))
    return max(layouts, key=lambda layout: layout[0])[1:]


def _explained(error: pa.ArrowInvalid, broken: list[arrow_csv.InvalidRow], separator: str) -> str:
    if broken:
        row = broken[0]
        return (
            f"a row has {row.actual_columns} cells where the header has {row.expected_columns}: "
            f"{row.text[:80]!r}. Is the file cut off, or is there an unquoted {separator!r}?"
        )
    if "straddl" in str(error):
        return f"a row is over the limit of {limits.CELL_BYTES // limits.MB} MB, or a quote is never closed"
    if "UTF8" in str(error):
        return "its text is not in one encoding throughout; save it as UTF-8"
    return "it has a header but no rows" if "Empty CSV" in str(error) else str(error)
