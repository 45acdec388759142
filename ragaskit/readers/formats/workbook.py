"""Excel workbooks, measured before they are unpacked."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from ragaskit.errors import InputError
from ragaskit.readers import limits
from ragaskit.readers.formats.header import table_of
from ragaskit.readers.sheet import Sheet
from ragaskit.study import export

Grid = list[list[Any]]

_ADDRESS = re.compile(r"([A-Z]{1,9})(\d{1,18})")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError)


def read_workbook(path: Path) -> list[Sheet]:
    sheets = [
        Sheet(export.unguarded(table_of(grid)), name)
        for name, grid in read_grids(path).items()
        if any(str(cell).strip() for row in grid for cell in row)
    ]
    if not sheets:
        raise InputError("the workbook is empty")
    return sheets


def read_grids(path: Path, skip_empty_area: bool = True) -> dict[str, Grid]:
    """Each worksheet's rows of cells, by its name."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            _require_within_limits(archive)
        with CalamineWorkbook.from_path(path) as book:
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area
                )
                for name in book.sheet_names
            }
    except (*_DAMAGE, CalamineError) as error:
        raise InputError(f"it is not a readable xlsx workbook: {error}") from error


def _require_within_limits(archive: zipfile.ZipFile) -> None:
    """A small workbook can fill memory with one far-away cell, or one long text used often."""
    size = sum(part.file_size for part in archive.infolist())
    limits.require_within("its unpacked size", size, limits.TREE_BYTES)
    parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
    lengths = _shared_lengths(archive, parts)
    area = filled = 0
    for name in parts:
        rows = columns = 0
        for row, column, cell in _filled_cells(_elements(archive, name, "row")):
            rows, columns, filled = max(rows, row), max(columns, column), filled + 1
            size += lengths.get(cell.findtext("{*}v", ""), 0) if cell.get("t") == "s" else 0
        area += rows * columns
        if area > limits.EMPTY_CELLS + filled * 10:
            raise InputError(
                f"a worksheet reaches row {rows:,} and column {columns:,}, and is over the limit "
                f"of {limits.EMPTY_CELLS:,} empty cells. Clear the stray cell out there"
            )
    limits.require_within("the number of cells", area, limits.WORKBOOK_CELLS)
    limits.require_within("its unpacked size", size, limits.TREE_BYTES)


def _shared_lengths(archive: zipfile.ZipFile, parts: list[str]) -> dict[str, int]:
    """The length of each text that cells refer to by its number."""
    stores = (name for name in parts if "sharedstrings" in name.lower())
    texts = (text for name in stores for text in _elements(archive, name, "si"))
    return {str(number): sum(map(len, text.itertext())) for number, text in enumerate(texts)}


def _elements(archive: zipfile.ZipFile, part: str, tag: str) -> Iterator[Element]:
    with archive.open(part) as file:
        for _, element in iterparse(file):
            if element.tag.rpartition("}")[2] == tag:
                yield element
                element.clear()


def _filled_cells(rows: Iterator[Element]) -> Iterator[tuple[int, int, Element]]:
    """Each cell's row and column. One with no address follows the one before."""
    row = 0
    for cells in rows:
        number = cells.get("r", "")[:18]
        row, column = int(number) if number.isdecimal() else row + 1, 0
        for cell in cells:
            address = _ADDRESS.match(cell.get("r", "").upper())
            column = _column_number(address[1]) if address else column + 1
            if len(cell):
                yield int(address[2]) if address else row, column, cell


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(letters[::-1]))
