"""A document as a flat list of blocks, whatever kind of file it came from."""

import re
from dataclasses import dataclass

from ragaskit.claims.reading.cells import is_score
from ragaskit.claims.reading.tables import Table

# A block belongs to the nearest block above it that is less deep. Headings are less deep than 0.
TITLE, BOLD_LINE, PARAGRAPH = -7, -1, 0

_BLANK = re.compile(r"[\W_]*|n/?a|nan|none|null", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    depth: int
    line: int
    text: str = ""
    table: Table | None = None
    language: str | None = None  # set for code; empty when the fence names none


def place(file: str | None, line: int) -> str | None:
    return f"{file}:{line}" if file else None


def grid_blocks(rows: list[tuple[int, list[str]]], file: str | None, depth: int) -> list[Block]:
    """Numbered rows with no marked header, as a table and the lines of text above it."""
    rows = [(line, cells) for line, cells in rows if any(map(str.strip, cells))]
    left = min(
        (next(at for at, c in enumerate(cells) if c.strip()) for _, cells in rows), default=0
    )
    rows = [(line, cells[left:]) for line, cells in rows]
    first = next((at for at, (_, cells) in enumerate(rows) if any(map(is_score, cells))), None)
    if first is None:
        return []
    top = max(reversed(range(first)), key=lambda at: _width(rows[at][1]), default=None)
    if top is not None and not any(map(str.strip, rows[top][1][1:])) and len(rows[first][1]) > 1:
        top = None
    above, body = (rows[:first], rows[first:]) if top is None else (rows[:top], rows[top + 1 :])
    table = Table(
        [] if top is None else rows[top][1],
        [cells for _, cells in body],
        [place(file, line) for line, _ in body],
    )
    texts = [Block(depth - 1, line, ": ".join(filter(None, cells))) for line, cells in above]
    return [*texts, Block(depth, body[0][0], table=table)]


def _width(cells: list[str]) -> int:
    return sum(not _BLANK.fullmatch(cell.strip()) for cell in cells[1:])
