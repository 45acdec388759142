"""The two pieces of Markdown that every converter of documents writes."""

from collections.abc import Sequence


def marker(unit: str, number: int, files: Sequence[str] = ()) -> str:
    """A comment that says where in the original the next blocks stand, and which files it names."""
    named = f": {' '.join(files)}" if files else ""
    return f"<!-- at {unit} {number}{named} -->"


def pipe_table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, whose first row is its header."""
    width = max(map(len, rows), default=0)
    lines = []
    for row in rows:
        cells = [" ".join(cell.replace("|", "\\|").split()) for cell in row]
        lines.append("| " + " | ".join(cells + [""] * (width - len(row))) + " |")
    return "\n".join([*lines[:1], "|---" * width + "|", *lines[1:]]) if width else ""
