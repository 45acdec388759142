"""Summary tables saved as CSV, TSV or xlsx.

The readers of results take the row with most metrics' names for the header, and drop those above
it. In a summary that can be any row, so these keep every row, and its line.
"""

import csv
import io
from pathlib import Path

from ragaskit import limits
from ragaskit.claims.reading.cells import is_score
from ragaskit.claims.reading.outline import PARAGRAPH, TITLE, Block, grid_blocks
from ragaskit.files import read_text
from ragaskit.readers.excel_parquet import read_grids

Rows = list[tuple[int, list[str]]]

_SAMPLE = 200
_UNPACKED_BYTES = 16 * limits.MB


def read_delimited(path: Path) -> list[Block]:
    text = read_text(path)
    rows = max((_split(text, separator) for separator in "\t;,|"), key=_fit)
    return grid_blocks(rows, path.name, PARAGRAPH + 1)


def _split(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for cells in reader]
    except csv.Error:
        return []


def _fit(rows: Rows) -> tuple[int, int]:
    """A wrong separator leaves scores joined to their neighbours, or cuts `0,85` in two."""
    first = [cells[:_SAMPLE] for _, cells in rows[:_SAMPLE]]
    return sum(is_score(cell) for cells in first for cell in cells), sum(len(c) > 1 for c in first)


def read_workbook(path: Path) -> list[Block]:
    blocks, grids = [], read_grids(path, _UNPACKED_BYTES)
    for name, grid in grids.items():
        rows = [(line, list(map(str, cells))) for line, cells in enumerate(grid, 1)]
        file = f"{path.name}, {name}" if len(grids) > 1 else path.name
        blocks += [Block(TITLE + 1, 0, name), *grid_blocks(rows, file, PARAGRAPH + 1)]
    return blocks
