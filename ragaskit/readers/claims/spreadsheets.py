"""Summary tables saved as CSV, TSV or xlsx.

The readers of results take the row with most metrics' names for the header, and drop those above
it. In a summary that can be any row, so these keep every row, and its line.
"""

import csv
import io
import zipfile
from pathlib import Path

from ragaskit.errors import InputError
from ragaskit.readers import limits
from ragaskit.readers.claims.cells import holds_a_figure
from ragaskit.readers.claims.figures import narrow
from ragaskit.readers.claims.outline import PARAGRAPH, TITLE, Block, grid_blocks
from ragaskit.readers.text import read_text

Rows = list[tuple[int, list[str]]]

_UNPACKED_BYTES = 16 * limits.MB


def read_delimited(path: Path) -> list[Block]:
    text = read_text(path)
    rows = max((_split(text, separator) for separator in "\t;,|"), key=_scores)
    return grid_blocks(rows, path.name, PARAGRAPH + 1)


def _split(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error:
        return []


def _scores(rows: Rows) -> int:
    """How many cells are scores. A wrong separator leaves them joined, or cuts `0,85` in two."""
    cells = (narrow(cell).strip() for _, cells in rows[:200] for cell in cells[:200])
    return sum(
        holds_a_figure(cell) and not cell.rstrip("% ").isdigit() for cell in cells
    ) * 1000 + sum(len(cells) > 1 for _, cells in rows[:200])


def read_workbook(path: Path) -> list[Block]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        limits.require_within("its unpacked size", unpacked, _UNPACKED_BYTES)
        with CalamineWorkbook.from_path(path) as book:
            grids = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"it is not a readable xlsx workbook: {error}") from error
    blocks = []
    for name, grid in grids.items():
        rows = [(line, list(map(str, cells))) for line, cells in enumerate(grid, 1)]
        file = f"{path.name}, {name}" if len(grids) > 1 else path.name
        blocks += [Block(TITLE + 1, 0, name), *grid_blocks(rows, file, PARAGRAPH + 1)]
    return blocks
