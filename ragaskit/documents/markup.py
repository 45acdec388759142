"""The pieces of Markdown and HTML that the converters and the reader of claims share."""

import re
from collections.abc import Iterator, Sequence
from html import unescape

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_STRUCK_OUT = re.compile(r"(?i)<(del|s|strike)\b[^<>]*>[^<]*</\1>")
_SUPERSCRIPT = re.compile(r"(?i)<sup\b[^<>]*>[^<]*</sup>")
_LINE_BREAK = re.compile(r"(?i)<br\b[^<>]*>")


def marker(place: str) -> str:
    """A comment that says where in the original the next blocks stand, such as `page 3`."""
    return f"<!-- at {place} -->"


def pipe_table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, whose first row is its header."""
    width = max(map(len, rows), default=0)
    lines = []
    for row in rows:
        cells = [" ".join(cell.replace("|", "\\|").split()) for cell in row]
        lines.append("| " + " | ".join(cells + [""] * (width - len(row))) + " |")
    return "\n".join([*lines[:1], "|---" * width + "|", *lines[1:]]) if width else ""


def mark_footnotes(html: str) -> str:
    """Write each superscript as `†`, so that 0.85 with footnote 1 is not read as 0.851."""
    return _SUPERSCRIPT.sub("†", html)


def html_tables(html: str, line: int = 1) -> Iterator[list[tuple[int, list[str]]]]:
    """Each table that has no merged cells, as rows with their line numbers. Bold becomes `**`."""
    html = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), html)
    rows: list[tuple[int, list[str]]] = []
    for piece in re.split(r"(?i)(?=<tr\b|</table)", html):
        if piece[:3].lower() == "<tr":
            cells = re.split(r"(?i)<t[dh]\b[^<>]*>", piece)[1:]
            rows.append((line, [_cell_text(cell) for cell in cells]))
        elif rows:
            if len({len(cells) for _, cells in rows}) == 1:
                yield rows
            rows = []
        line += piece.count("\n")


def _cell_text(html: str) -> str:
    html = mark_footnotes(_STRUCK_OUT.sub("", html))
    html = _LINE_BREAK.sub(" ", html)
    html = re.sub(r"</?(?:b|strong)>", "**", html)
    return unescape(re.sub(r"<[^<>]*>", "", html)).strip()
