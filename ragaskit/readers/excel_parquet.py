"""Excel workbooks and Parquet files. Both are compressed, so they are measured first."""

import re
import zipfile
import zlib
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.readers.sheet import Sheet, find_header, unique_names
from ragaskit.study import export
from ragaskit.study.run import TEXTS

_FILLED_CELL = re.compile(
    rb"""[<:]c\s[^<>]{0,99}?\br=["']([A-Z]{1,9})(\d{1,18})[^<>]{0,99}+(?<!/)>(?!</)"""
)
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_USE_OF_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]{0,99}>\s*<(?:\w+:)?v>(\d{1,9})<""")


def read_workbook(path: Path) -> list[Sheet]:
    sheets = [
        Sheet(export.unguarded(_table(grid)), name)
        for name, grid in read_worksheets(path, limits.TREE_BYTES).items()
        if any(str(cell).strip() for row in grid for cell in row)
    ]
    if not sheets:
        raise InputError("the workbook is empty")
    return sheets


def _table(grid: list[list[Any]]) -> pd.DataFrame:
    """The table on a worksheet, wherever it starts."""
    grid = list(dropwhile(lambda row: all(cell == "" for cell in row), grid))
    left = next(at for at in range(len(grid[0])) if any(row[at] != "" for row in grid))
    top = find_header([str(cell) for cell in row] for row in grid)
    header, *rows = (row[left:] for row in grid[top:])
    table = pd.DataFrame(rows, columns=unique_names(header), dtype=object)
    return table.mask(table == "")


def read_worksheets(path: Path, most_bytes: int) -> dict[str, list[list[Any]]]:
    """Each worksheet's rows of cells from A1 on, by its name."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            _require_small_workbook(archive, most_bytes)
        with CalamineWorkbook.from_path(path) as book:
            sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names)
            return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise InputError(f"it is not a readable xlsx workbook: {error}") from error


def _require_small_workbook(archive: zipfile.ZipFile, most_bytes: int) -> None:
    """A small workbook can fill memory with one far-away cell, or one long text used often."""
    size = sum(part.file_size for part in archive.infolist())
    limits.require_within("its unpacked size", size, most_bytes)
    parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    shared = b"".join(archive.read(name) for name in parts if "sharedstrings" in name.lower())
    lengths = dict(enumerate(map(len, _SHARED_TEXT.split(shared)[1:])))
    area = filled = 0
    for xml in map(archive.read, parts):
        size += sum(lengths.get(int(number), 0) for number in _USE_OF_SHARED_TEXT.findall(xml))
        rows, letters = 0, set()
        for cell in _FILLED_CELL.finditer(xml):
            rows, filled = max(rows, int(cell[2])), filled + 1
            letters.add(cell[1])
        columns = max(map(_column_number, letters), default=0)
        area += rows * columns
        if area > limits.EMPTY_CELLS + filled * 10:
            raise InputError(
                f"a worksheet reaches row {rows:,} and column {columns:,}, and is over the limit "
                f"of {limits.EMPTY_CELLS:,} empty cells. Clear the stray cell out there"
            )
    limits.require_within("the number of cells", area, limits.WORKBOOK_CELLS)
    limits.require_within("its unpacked size", size, most_bytes)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(letters[::-1]))


def read_parquet(path: Path) -> list[Sheet]:
    import pyarrow.parquet as pq  # slow to import, and most files are not Parquet

    with pq.ParquetFile(path, pre_buffer=False) as file:
        _require_small_parquet(path, file.metadata)
        table = file.read()
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = [
        column.cast(TEXTS.pyarrow_dtype) if _is_texts(column.type) else column
        for column in table.columns
    ]
    frame = pa.table(columns, unique_names(table.column_names)).to_pandas(
        integer_object_nulls=True, types_mapper=lambda kind: TEXTS if _is_texts(kind) else None
    )
    return [Sheet(frame)]


def _is_texts(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return bool(is_list and kind.value_type in (pa.string(), pa.large_string()))


def _require_small_parquet(path: Path, about: Any) -> None:
    columns = [about.schema.column(at) for at in range(about.num_columns)]
    limits.require_shape(about.num_rows, about.num_columns)
    chunks = [
        (group, column.path, about.row_group(group).column(at))
        for group in range(about.num_row_groups)
        for at, column in enumerate(columns)
    ]
    depth = max((column.max_definition_level for column in columns), default=0)
    limits.require_within("its nesting", depth, limits.NESTING)
    cells = sum(chunk.num_values for *_, chunk in chunks)
    limits.require_within("the number of cells", cells, limits.CELLS)
    size = sum(chunk.total_uncompressed_size for *_, chunk in chunks)
    limits.require_within("its unpacked size", size, limits.TABLE_BYTES)
    limits.require_within("its unpacked size", _repeated_size(path, chunks), limits.TABLE_BYTES)


def _repeated_size(path: Path, chunks: list[tuple[int, str, Any]]) -> int:
    """The size of text that is stored once and used many times, which no header states."""
    import pyarrow.parquet as pq

    coded = [
        (group, name)
        for group, name, chunk in chunks
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY"
    ]
    with pq.ParquetFile(path, read_dictionary=[name for _, name in coded]) as file:
        return sum(
            _text_size(cells)
            for group, name in coded
            for column in file.read_row_group(group, [name]).columns
            for cells in column.chunks
        )


def _text_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    if pa.types.is_struct(cells.type):
        return sum(map(_text_size, cells.flatten()))
    return _text_size(cells.values) if pa.types.is_nested(cells.type) else int(cells.nbytes)
