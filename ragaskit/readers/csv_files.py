"""CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import encoding_of
from ragaskit.readers import names
from ragaskit.readers.sheet import Sheet, Strength, find_header, strength, unique_names
from ragaskit.study import export

_SEPARATORS = ",;\t|"
_SAMPLE = 100_000  # characters; below the size of field at which the csv module gives up
_BATCH = 4096
_LAST_LINE = "\x1a"  # put after the text: if it ends up inside a cell, a quote was never closed


@dataclass(frozen=True)
class _Layout:
    separator: str
    columns: list[str]
    lines_above: int  # up to the header's end
    is_spaced: bool  # a space follows each separator
    strength: Strength
    fitting_rows: int  # of the first few

    @property
    def keeps_empty_lines(self) -> bool:
        # An empty line can set remarks apart. Among bare scores it would pass for a question.
        return bool(names.roles_among(self.columns))


def read_delimited(path: Path) -> list[Sheet]:
    limits.require_within("its size", path.stat().st_size, limits.TABLE_BYTES)
    encoding = encoding_of(path)
    with path.open(encoding=encoding, newline="") as file:
        layout = _likeliest_layout(file.read(_SAMPLE))
    cells = None if layout.is_spaced else _read_even_rows(path, encoding, layout)
    if cells is None:
        cells = _read_any_rows(path, encoding, layout)
    return [Sheet(export.unguarded(cells.to_pandas()))]


def _likeliest_layout(sample: str) -> _Layout:
    layouts, lines = [], io.StringIO(sample, newline="").readlines()
    for separator in _SEPARATORS:
        layouts.append(layout := _layout(lines, separator))
        if layout.lines_above == 1 and layout.strength.is_sure and layout.fitting_rows:
            break
    return max(layouts, key=lambda layout: (layout.strength, layout.fitting_rows))


def _layout(lines: list[str], separator: str) -> _Layout:
    at = find_header(csv.reader(lines, delimiter=separator))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header, lines_above = next(islice(reader, at, None), []), reader.line_num
    fitting_rows = sum(len(row) == len(header) for row in islice(reader, 5))
    is_spaced = f"{separator} " in lines[lines_above - 1]
    return _Layout(
        separator, unique_names(header), lines_above, is_spaced, strength(header), fitting_rows
    )


def _read_even_rows(path: Path, encoding: str, layout: _Layout) -> pa.Table | None:
    """The quick way, for rows that fit the header and are not huge. None for any other file."""
    batches, rows = [], 0
    try:
        with arrow_csv.open_csv(path, *_arrow_options(encoding, layout)) as reader:
            for batch in reader:
                rows += len(batch)
                limits.require_shape(rows, len(layout.columns))
                batches.append(batch)
    except pa.ArrowInvalid:
        return None
    table = pa.Table.from_batches(batches, reader.schema)
    # Arrow lets a quote that is never closed swallow the rest of the file.
    return None if rows and "\n" in (table[-1][-1].as_py() or "")[-1:] else table


def _arrow_options(encoding: str, layout: _Layout) -> tuple[object, object, object]:
    return (
        arrow_csv.ReadOptions(
            skip_rows=layout.lines_above,
            column_names=layout.columns,
            block_size=2 * limits.MB,
            encoding=encoding.lower().removesuffix("-sig"),
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=not layout.keeps_empty_lines,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(layout.columns, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _read_any_rows(path: Path, encoding: str, layout: _Layout) -> pa.Table:
    """The slow way, which evens out what can be and names the line where it cannot."""
    schema = pa.schema(dict.fromkeys(layout.columns, pa.large_string()))
    batches, count = [], 0
    usual_limit = csv.field_size_limit(limits.CELL_BYTES)
    try:
        with path.open(encoding=encoding, newline="") as file:
            rows = _evened(_numbered_rows(file, layout), layout)
            while batch := list(islice(rows, _BATCH)):
                count += len(batch)
                limits.require_shape(count, len(schema))
                columns = [[cell or None for cell in cells] for cells in zip(*batch, strict=True)]
                batches.append(pa.record_batch(columns, schema=schema))
    finally:
        csv.field_size_limit(usual_limit)
    return pa.Table.from_batches(batches, schema)


def _numbered_rows(file: io.TextIOBase, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    lines = chain(islice(_lines(file), layout.lines_above, None), [_LAST_LINE])
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    line = layout.lines_above + 1
    try:
        for row in reader:
            if row == [_LAST_LINE]:
                return
            if row and row[-1].endswith(_LAST_LINE):
                break
            yield line, row
            line = layout.lines_above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line} has a cell over the limit of {limits.CELL_BYTES // limits.MB} MB, "
            "or a quote that is never closed"
        ) from error
    raise InputError(f"line {line} opens a quote that is never closed. Is the file cut off?")


def _lines(file: io.TextIOBase) -> Iterator[str]:
    longest = 4 * limits.CELL_BYTES
    while line := file.readline(longest + 1):
        limits.require_within("the length of a line", len(line), longest)
        yield line


def _evened(rows: Iterable[tuple[int, list[str]]], layout: _Layout) -> Iterator[list[str]]:
    """Rows as wide as the header. Some programs leave off, or add, empty cells at the end."""
    width, previous = len(layout.columns), 0
    for line, row in rows:
        is_comment = 0 < len(row) != width and row[0].startswith("#")
        if is_comment or not (any(row) or len(row) == width or layout.keeps_empty_lines):
            continue
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"line {line} has {len(row)} cells where the header has {width}. "
                f"Put quotes around any cell that contains {layout.separator!r}"
            )
        if 0 < previous < width and 1 < len(row) < width and previous + len(row) == width + 1:
            raise InputError(
                f"line {line} looks like the rest of the line above it. "
                "Put quotes around any cell that contains a line break"
            )
        previous = len(row)
        yield row[:width] + [""] * (width - len(row))
