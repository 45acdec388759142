"""CSV and TSV files. Every cell is read as text, so that `0.40` and `007` stay as written."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.sheet import (
    Grid,
    HeaderLikeness,
    Sheet,
    find_header,
    header_likeness,
    unique_names,
)
from ragaskit.study import export

_SEPARATORS = ",;\t|"
_SAMPLE = 100_000  # characters; below the size of field at which the csv module gives up
_BATCH = 4096
_LAST_LINE = "\x1a"  # put after the text: if it ends up inside a cell, a quote was never closed


@dataclass(frozen=True)
class _Dialect:
    separator: str
    columns: list[str]
    lines_above: int  # up to the header's end
    is_spaced: bool  # a space follows each separator
    likeness: HeaderLikeness
    fitting_rows: int  # of the first few

    @property
    def keeps_empty_lines(self) -> bool:
        # An empty line can set remarks apart. Among bare scores it would pass for a question.
        return bool(names.roles_among(self.columns))

    @property
    def fit(self) -> tuple[HeaderLikeness, int, bool]:
        # Where another separator does as well as the comma, the commas are decimal ones.
        is_rarer = self.likeness.has_several_cells and self.separator != ","
        return self.likeness, self.fitting_rows, is_rarer


def read_csv(path: Path, encoding: str) -> list[Sheet]:
    """The table below the file's header."""
    dialect = _find_dialect(path, encoding)
    cells = None if dialect.is_spaced else _read_even_rows(path, encoding, dialect)
    if cells is None:
        cells = _read_uneven_rows(path, encoding, dialect)
    return [Sheet(export.unguarded(cells.to_pandas(use_threads=False)))]


def read_csv_grid(path: Path, encoding: str) -> Grid:
    """Every row of the file, with its line number."""
    return list(_numbered_rows(path, encoding, _find_dialect(path, encoding).separator, 0))


def _find_dialect(path: Path, encoding: str) -> _Dialect:
    """The separator that gives the likeliest header."""
    with path.open(encoding=encoding, newline="") as file:
        lines = io.StringIO(file.read(_SAMPLE), newline="").readlines()
    dialects = []
    for separator in _SEPARATORS:
        at = find_header(csv.reader(lines, delimiter=separator))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        header = next(islice(reader, at, None), [])
        lines_above = reader.line_num
        dialect = _Dialect(
            separator,
            unique_names(header),
            lines_above,
            is_spaced=f"{separator} " in lines[lines_above - 1],
            likeness=header_likeness(header),
            fitting_rows=sum(len(row) == len(header) for row in islice(reader, 5)),
        )
        dialects.append(dialect)
        if lines_above == 1 and dialect.likeness.is_sure and dialect.fitting_rows:
            break
    return max(dialects, key=lambda dialect: dialect.fit)


def _read_even_rows(path: Path, encoding: str, dialect: _Dialect) -> pa.Table | None:
    """Read with Arrow, which is quick. None if a row does not fit the header, or is huge."""
    reading = arrow_csv.ReadOptions(
        skip_rows=dialect.lines_above,
        column_names=dialect.columns,
        block_size=2 * limits.MB,
        encoding=codecs.lookup(encoding).name.removesuffix("-sig"),
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.separator,
        newlines_in_values=True,
        ignore_empty_lines=not dialect.keeps_empty_lines,
    )
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(dialect.columns, pa.large_string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    batches, rows = [], 0
    try:
        with arrow_csv.open_csv(path, reading, parsing, converting) as reader:
            for batch in reader:
                rows += len(batch)
                limits.require_shape(rows, len(dialect.columns))
                batches.append(batch)
    except pa.ArrowInvalid:
        return None
    table = pa.Table.from_batches(batches, reader.schema)
    # Arrow lets a quote that is never closed swallow the rest of the file.
    if rows and (table[-1][-1].as_py() or "").endswith("\n"):
        return None
    return table


def _read_uneven_rows(path: Path, encoding: str, dialect: _Dialect) -> pa.Table:
    """Read with the csv module, evening out what can be and naming the line where it cannot."""
    schema = pa.schema(dict.fromkeys(dialect.columns, pa.large_string()))
    rows = _evened(_numbered_rows(path, encoding, dialect.separator, dialect.lines_above), dialect)
    batches, count = [], 0
    while batch := list(islice(rows, _BATCH)):
        count += len(batch)
        limits.require_shape(count, len(schema))
        columns = [[cell or None for cell in cells] for cells in zip(*batch, strict=True)]
        batches.append(pa.record_batch(columns, schema=schema))
    return pa.Table.from_batches(batches, schema)


def _numbered_rows(
    path: Path, encoding: str, separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(_lines(path, encoding), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    usual_limit = csv.field_size_limit(limits.CELL_BYTES)
    try:
        for row in reader:
            if row == [_LAST_LINE]:
                return
            if row and row[-1].endswith(_LAST_LINE):
                raise InputError(
                    f"line {line} opens a quote that is never closed. Is the file cut off?"
                )
            yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line} has a cell over the limit of {limits.CELL_BYTES // limits.MB} MB, "
            "or a quote that is never closed"
        ) from error
    finally:
        csv.field_size_limit(usual_limit)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    longest = 4 * limits.CELL_BYTES
    with path.open(encoding=encoding, newline="") as file:
        while line := file.readline(longest + 1):
            limits.require_within("the length of a line", len(line), longest)
            yield line
    yield _LAST_LINE


def _evened(rows: Iterable[tuple[int, list[str]]], dialect: _Dialect) -> Iterator[list[str]]:
    """Rows as wide as the header. Some programs leave off, or add, empty cells at the end."""
    width, previous = len(dialect.columns), 0
    for line, row in rows:
        is_comment = 0 < len(row) != width and row[0].startswith("#")
        if is_comment or not (any(row) or len(row) == width or dialect.keeps_empty_lines):
            continue
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"line {line} has {len(row)} cells where the header has {width}. "
                f"Put quotes around any cell that contains {dialect.separator!r}"
            )
        if 0 < previous < width and 1 < len(row) < width and previous + len(row) == width + 1:
            raise InputError(
                f"line {line} looks like the rest of the line above it. "
                "Put quotes around any cell that contains a line break"
            )
        previous = len(row)
        yield row[:width] + [""] * (width - len(row))
