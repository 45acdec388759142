"""A page as Markdown."""

import re
from collections.abc import Iterable, Iterator

from ragaskit.render import blocks
from ragaskit.render.blocks import MARKS
from ragaskit.text import printable
from ragaskit.wording import Wording

# Only what could take effect is escaped, so that context_recall stays readable in the source.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?![\d.])", re.IGNORECASE
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def _text(text: str) -> str:
    line = " ".join(printable(text).split())
    return _NUMBERED.sub(r"\1\\\2", _ACTIVE.sub(r"\\\g<0>", line))


def _labelled(label: str, text: str, say: Wording) -> str:
    if not label:
        return _text(text)
    return say("common.labelled", label=f"**{_text(label)}**", text=_text(text))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _draw(block: blocks.Block, say: Wording) -> Iterator[str]:
    match block:
        case blocks.Heading(text, level):
            yield f"{'#' * level} {_text(text)}"
        case blocks.Paragraph(text):
            yield _text(text)
        case blocks.Code(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            yield f"{fence}\n{printable(text)}\n{fence}"
        case blocks.Points(points):
            yield "\n".join(f"- {MARKS[p.tone]} {_labelled(p.label, p.text, say)}" for p in points)
        case blocks.Card(tone, title, lines, fields):
            yield f"{MARKS[tone]} **{_text(title)}**"
            items = [*map(_text, lines), *(_labelled(*field, say) for field in fields)]
            yield "\n".join(f"- {item}" for item in items)
        case blocks.Table(header, rows):
            rule = _row("--:" if numeric else "---" for numeric in block.numeric)
            yield "\n".join([_row(map(_text, header)), rule, *(_row(map(_text, r)) for r in rows)])
        case blocks.Fold(title, build):
            yield f"#### {_text(title)}"
            yield from (part for inner in build() for part in _draw(inner, say))


def render(page: blocks.Page, say: Wording) -> str:
    parts = (part for block in page.blocks for part in _draw(block, say) if part)
    return "\n\n".join([f"# {_text(page.title)}", *parts]) + "\n"
