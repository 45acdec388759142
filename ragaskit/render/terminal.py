"""A page for the terminal."""

import io
import shutil
from collections.abc import Iterator

from rich import box, table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from ragaskit.render import blocks
from ragaskit.render.blocks import MARKS, Tone
from ragaskit.text import printable
from ragaskit.wording import Wording

_COLOURS: dict[Tone, str] = {"error": "red", "warning": "yellow", "note": "cyan", "good": "green"}
_WIDEST = 120


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _hanging(mark: Text, text: Text, console: Console) -> Text:
    """The text wrapped, with its later lines indented past the mark."""
    lines = text.wrap(console, max(console.width - len(mark), 2))
    return mark + Text("\n" + " " * len(mark)).join(lines)


def _mark(tone: Tone) -> Text:
    return Text.assemble((MARKS[tone], f"bold {_COLOURS[tone]}"), " ")


def _labelled(label: str, text: str, say: Wording) -> Text:
    line = _text(say("common.labelled", label=label, text=text) if label else text)
    line.stylize("bold", 0, len(label))
    return line


def _table(block: blocks.Table, console: Console) -> RenderableType:
    rows = [block.header, *block.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    width = sum(widths) + 2 * (len(widths) - 1)
    if width > console.width or not all(cell.isprintable() for row in rows for cell in row):
        return _wrapped_table(block)

    def padded(cell: str, column: int) -> str:
        room = " " * (widths[column] - cell_len(cell))
        return room + cell if block.numeric[column] else cell + room

    # Rich's layout is ten times slower, and a table that fits needs none.
    header, *lines = ("  ".join(map(padded, row, range(len(row)))) for row in rows)
    return Text.assemble((header, "bold"), "\n".join(["", "─" * width, *lines]))


def _wrapped_table(block: blocks.Table) -> RenderableType:
    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(block.header, block.numeric, strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_text, row))
    return grid


def _draw(block: blocks.Block, say: Wording, console: Console) -> Iterator[RenderableType]:
    match block:
        case blocks.Heading(text, level):
            yield _text(text, "bold underline" if level == 2 else "bold")
        case blocks.Paragraph(text, muted):
            yield _text(text, "dim" if muted else "")
        case blocks.Code(text):
            yield _text(text, "cyan")
        case blocks.Points(points):
            for point in points:
                yield _hanging(_mark(point.tone), _labelled(point.label, point.text, say), console)
        case blocks.Card(tone, title, lines, fields):
            yield _hanging(_mark(tone), _text(title, "bold"), console)
            yield from (_hanging(Text("  - "), _text(line), console) for line in lines)
            yield from (_hanging(Text("  "), _labelled(*field, say), console) for field in fields)
        case blocks.Table():
            yield _table(block, console)


def render(page: blocks.Page, say: Wording, colour: bool = False, folded: str = "") -> str:
    """`folded` says where to find the detail that the terminal leaves out."""
    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)
    out = io.StringIO()
    console = Console(file=out, width=width, force_terminal=colour, force_jupyter=False)
    console.print(_text(page.title, "bold"))
    for block in page.blocks:
        if parts := list(_draw(block, say, console)):
            console.line()
        for part in parts:
            # Points and cards are wrapped already, and a command must stay on one line.
            as_it_is = isinstance(block, blocks.Points | blocks.Card | blocks.Code)
            console.print(part, soft_wrap=as_it_is)
    if folded and any(isinstance(block, blocks.Fold) for block in page.blocks):
        console.print(_text("\n" + folded, "dim"))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
