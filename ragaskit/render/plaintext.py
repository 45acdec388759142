"""A page as text: laid out for the terminal, or as Markdown."""

import io
import re
import shutil
from collections.abc import Iterable, Iterator

from rich import box, table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from ragaskit.render import blocks
from ragaskit.render.blocks import MARKS, Tone, safe
from ragaskit.wording import LINK, Wording

_COLOURS: dict[Tone, str] = {"error": "red", "warning": "yellow", "note": "cyan", "good": "green"}
_WIDEST = 120
# A Chinese character, or a word of any other script, with the punctuation that clings to it.
_WORD = re.compile(r"（?(?:[一-鿿]|[^\s一-鿿（，。；：、）]+|\S)[，。；：、）]*\s*")

# Only what could take effect is escaped, so that context_recall stays readable in the source.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?![\d.])", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def terminal(
    page: blocks.Page, say: Wording, colour: bool = False, width: int | None = None
) -> str:
    """Lay a page out at the terminal's width, without its folds and figures."""
    width = width or min(shutil.get_terminal_size((100, 24)).columns, _WIDEST)
    out = io.StringIO()
    console = Console(file=out, width=width, force_terminal=colour, force_jupyter=False)
    console.print(_text(page.title, "bold"))
    for block in _without_browser(page.blocks):
        parts = list(_terminal_parts(block, say, console))
        if parts:
            console.line()
        # Sentences are wrapped already, and a command must stay on one line.
        wrapped = not isinstance(block, blocks.Heading | blocks.Table)
        for part in parts:
            console.print(part, soft_wrap=wrapped)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())


def _without_browser(given: Iterable[blocks.Block]) -> Iterator[blocks.Block]:
    for block in given:
        if isinstance(block, blocks.Browser):
            yield from block.fallback()
        else:
            yield block


def _terminal_parts(
    block: blocks.Block, say: Wording, console: Console
) -> Iterator[RenderableType]:
    match block:
        case blocks.Heading(text, level):
            yield _text(text, "bold underline" if level == 2 else "bold")
        case blocks.Paragraph(text, muted):
            yield _hanging(Text(), _text(text, "dim" if muted else ""), console)
        case blocks.Code(text):
            yield _text(text, "cyan")
        case blocks.Points(points):
            for point in points:
                yield _hanging(_mark(point.tone), _labelled(point.label, point.text, say), console)
        case blocks.Card(tone, title, lines, fields):
            yield _hanging(_mark(tone), _text(title, "bold"), console)
            for line in lines:
                yield _hanging(Text("  - "), _text(line), console)
            for label, text in fields:
                yield _hanging(Text("  "), _labelled(label, text, say), console)
        case blocks.Table():
            yield _terminal_table(block)


def _text(text: str, style: str = "") -> Text:
    # A page is also laid out here to be measured, with its links still in it.
    return Text(safe(LINK.sub(r"\g<text>", text)), style, overflow="fold")


def _hanging(mark: Text, text: Text, console: Console) -> Text:
    """Wrap the text, with its later lines indented past the mark."""
    width = max(console.width - len(mark), 2)
    pieces = text.divide(_line_starts(text.plain, width))
    lines = [line for piece in pieces for line in piece.wrap(console, width)]
    return mark + Text("\n" + " " * len(mark)).join(lines)


def _line_starts(text: str, width: int) -> list[int]:
    """Where to break lines. Rich would break only at spaces, of which Chinese has few."""
    starts, used = [], 0
    for word in _WORD.finditer(text):
        if used and used + cell_len(word[0].rstrip()) > width:
            starts.append(word.start())
            used = 0
        used = 0 if "\n" in word[0] else used + cell_len(word[0])
    return starts


def _mark(tone: Tone) -> Text:
    return Text.assemble((MARKS[tone], f"bold {_COLOURS[tone]}"), " ")


def _labelled(label: str, text: str, say: Wording) -> Text:
    if not label:
        return _text(text)
    return _text("") + _text(say("common.labelled", label=label, text=""), "bold") + _text(text)


def _terminal_table(block: blocks.Table) -> RenderableType:
    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(block.header, block.numeric, strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in block.rows:
        grid.add_row(*map(_text, row))
    return grid


def markdown(page: blocks.Page, say: Wording) -> str:
    """Write a page as Markdown, with its folds opened and without its figures."""
    parts = [f"# {_escaped(page.title)}"]
    for block in page.blocks:
        parts += _markdown_parts(block, say)
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown_parts(block: blocks.Block, say: Wording) -> Iterator[str]:
    match block:
        case blocks.Heading(text, level):
            yield f"{'#' * level} {_escaped(text)}"
        case blocks.Paragraph(text):
            yield _escaped(text)
        case blocks.Code(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            yield f"{fence}\n{safe(text)}\n{fence}"
        case blocks.Points(points):
            yield "\n".join(f"- {MARKS[p.tone]} {_field(p.label, p.text, say)}" for p in points)
        case blocks.Card(tone, title, lines, fields):
            yield f"{MARKS[tone]} **{_escaped(title)}**"
            items = [_escaped(line) for line in lines]
            items += [_field(label, text, say) for label, text in fields]
            yield "\n".join(f"- {item}" for item in items)
        case blocks.Table(header, rows):
            rule = _row("--:" if numeric else "---" for numeric in block.numeric)
            body = [_row(map(_escaped, row)) for row in rows]
            yield "\n".join([_row(map(_escaped, header)), rule, *body])
        case blocks.Fold(title, build) | blocks.Browser(title, fallback=build):
            yield f"{'####' if isinstance(block, blocks.Fold) else '##'} {_escaped(title)}"
            for inner in build():
                yield from _markdown_parts(inner, say)


def _escaped(text: str) -> str:
    """Put a text on one line, on which Markdown's syntax has no effect."""
    line = " ".join(safe(text).split())
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line))


def _field(label: str, text: str, say: Wording) -> str:
    if not label:
        return _escaped(text)
    return say("common.labelled", label=f"**{_escaped(label)}**", text=_escaped(text))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
