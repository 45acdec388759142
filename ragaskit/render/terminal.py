"""A page for the terminal."""

import io
import shutil
from collections.abc import Iterator

from rich import box, table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from ragaskit.render import blocks
from ragaskit.render.blocks import MARKS, Tone, printable
from ragaskit.wording import Wording

_COLOURS: dict[Tone, str] = {"error": "red", "warning": "yellow", "note": "cyan", "good": "green"}
_WIDEST = 120


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _hanging(rows: list[tuple[Text, Text]], indent: int = 0) -> RenderableType:
    grid = table.Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, indent), expand=False)


def _mark(tone: Tone) -> Text:
    return Text(MARKS[tone], f"bold {_COLOURS[tone]}")


def _labelled(label: str, text: str, say: Wording) -> Text:
    line = _text(say("common.labelled", label=label, text=text) if label else text)
    line.stylize("bold", 0, len(label))
    return line


def _table(block: blocks.Table) -> RenderableType:
    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(block.header, block.numeric, strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_text, row))
    return grid


def _draw(block: blocks.Block, say: Wording) -> Iterator[RenderableType]:
    match block:
        case blocks.Heading(text, level):
            yield _text(text, "bold underline" if level == 2 else "bold")
        case blocks.Paragraph(text, muted):
            yield _text(text, "dim" if muted else "")
        case blocks.Code(text):
            yield _text(text, "cyan")
        case blocks.Points(points):
            yield _hanging([(_mark(p.tone), _labelled(p.label, p.text, say)) for p in points])
        case blocks.Card(tone, title, lines, fields):
            yield _hanging([(_mark(tone), _text(title, "bold"))])
            if lines:
                yield _hanging([(Text("-"), _text(line)) for line in lines], 2)
            if fields:
                yield _hanging([(Text(""), _labelled(*field, say)) for field in fields], 1)
        case blocks.Table():
            yield _table(block)


def render(page: blocks.Page, say: Wording, colour: bool = False, folded: str = "") -> str:
    """`folded` says where to find the detail that the terminal leaves out."""
    width = min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)
    out = io.StringIO()
    console = Console(file=out, width=width, force_terminal=colour, force_jupyter=False)
    console.print(_text(page.title, "bold"))
    for block in page.blocks:
        if parts := list(_draw(block, say)):
            console.line()
        for part in parts:
            # A command must stay on one line to be pasted.
            console.print(part, soft_wrap=isinstance(block, blocks.Code))
    if folded and any(isinstance(block, blocks.Fold) for block in page.blocks):
        console.print(_text("\n" + folded, "dim"))
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
