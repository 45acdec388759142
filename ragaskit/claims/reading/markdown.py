"""Markdown and plain text as blocks."""

import re
from collections.abc import Iterator
from html import unescape

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ragaskit.claims.reading.outline import BOLD_LINE, PARAGRAPH, TITLE, Block, grid_blocks, place
from ragaskit.claims.reading.tables import Table

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_ENTRY = re.compile(r"[^:：=,，。{}]{1,50}(?:[:：]| = )|[•·▪] ")
_COLUMN_GAP = re.compile(r"[\t│┃║|]| {2,}")
_OUTPUT = ("", "text", "txt", "plain", "plaintext", "console", "output", "log")


def read_markdown(text: str, file: str | None) -> list[Block]:
    blocks: list[Block] = []
    depth = PARAGRAPH
    tokens = iter(_PARSER.parse(text))
    for token in tokens:
        line = token.map[0] + 1 if token.map else 0
        if token.type.startswith("list_item"):
            depth += token.nesting
        elif token.type == "heading_open":
            blocks.append(Block(TITLE + int(token.tag[1]) - 1, line, _text(next(tokens))))
        elif token.type == "inline":
            blocks += _paragraph(token, depth, line, file)
        elif token.type == "table_open":
            blocks.append(Block(depth + 1, line, table=_table(tokens, file)))
        elif token.type in ("fence", "code_block"):
            blocks += _code(token, depth + 1, line + (token.type == "fence"), file)
        elif token.type == "html_block":
            for rows in _html_tables(token.content, line):
                blocks += grid_blocks(rows, file, depth + 1)
    return blocks


def _text(inline: Token) -> str:
    """The words that a reader sees, without any that are struck out."""
    parts, struck = [], 0
    for token in inline.children or ():
        if token.tag == "s" or token.content in ("<del>", "</del>", "<s>", "</s>"):
            struck += token.nesting or (-1 if "/" in token.content else 1)
        elif token.type.endswith("break"):
            parts.append("\n")
        elif token.type == "html_inline":
            parts.append(" ")
        elif token.type in ("text", "code_inline") and struck <= 0:
            parts.append(token.content)
    # Markdown leaves the marks of bold text in place when they touch Chinese punctuation.
    return "".join(parts).replace("**", "")


def _paragraph(inline: Token, depth: int, line: int, file: str | None) -> Iterator[Block]:
    """Running text stays whole. A line of the form `name: value` is a block, as a bullet is."""
    text = _text(inline)
    if depth == PARAGRAPH and re.fullmatch(r"\*\*[^*\n]{1,80}\*\*[:：]?", inline.content):
        yield Block(BOLD_LINE, line, text)
        return
    lines = text.split("\n")
    if aligned := _aligned(lines, line, file, depth + 1):
        yield from aligned
        return
    entries = [bool(_ENTRY.match(each)) and len(lines) > 1 for each in lines]
    starts = [at for at in range(len(lines)) if at == 0 or _starts_anew(lines, entries, at)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        nested = entries[start] and not lines[start].rstrip().endswith((":", "："))
        yield Block(depth + nested, line + start, "\n".join(lines[start:end]))


def _starts_anew(lines: list[str], entries: list[bool], at: int) -> bool:
    above = lines[at - 1].rstrip()
    wrapped = len(above) > 60 and above[-1].isalpha() and not entries[at - 1]
    return (entries[at] and not wrapped) or (
        entries[at - 1] and not above[-1:].isalpha() and above[-1:] != ","
    )


def _aligned(lines: list[str], line: int, file: str | None, depth: int) -> list[Block]:
    """A table that is laid out with tabs, spaces or box lines, as programs print one."""
    rows = [
        (line + at, [cell.strip() for cell in _COLUMN_GAP.split(_unboxed(text))])
        for at, text in enumerate(lines)
        if re.search(r"[^\W_]", text)
    ]
    width = len(rows[-1][1]) if len(rows) > 1 else 0
    if width < 2 or any(
        len(cells) != width or cells[1].startswith((":", "=")) for _, cells in rows[1:]
    ):
        return []
    # The corner above the names of the rows is often blank.
    if len(rows[0][1]) == width - 1 and width > 2:
        rows[0][1].insert(0, "")
    return grid_blocks(rows, file, depth) if len(rows[0][1]) in (1, width) else []


def _unboxed(line: str) -> str:
    return "\t".join(cell.strip() for cell in re.split("[│┃║|]", line.strip().strip("│┃║|")))


def _code(token: Token, depth: int, line: int, file: str | None) -> list[Block]:
    language = token.info.strip().lower()
    output = language in _OUTPUT
    aligned = _aligned(token.content.split("\n"), line, file, depth) if output else []
    return aligned or [Block(depth, line, token.content, language="" if output else language)]


def _table(tokens: Iterator[Token], file: str | None) -> Table:
    rows: list[list[str]] = []
    sources = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open" and token.map:
            rows.append([])
            sources.append(place(file, token.map[0] + 1))
        elif token.type == "inline":
            rows[-1].append(_text(token))
    return Table(rows[0], rows[1:], sources[1:])


def _html_tables(html: str, line: int) -> Iterator[list[tuple[int, list[str]]]]:
    """The rows of each table that has no merged cells, with their lines."""
    rows = []
    for piece in re.split(r"(?i)(?=<tr\b|</table)", html):
        if piece[:3].lower() == "<tr":
            cells = re.split(r"(?i)<t[dh]\b[^<>]*>", piece)[1:]
            rows.append((line, [unescape(re.sub(r"<[^<>]*>", "", cell)).strip() for cell in cells]))
        elif rows:
            if len({len(cells) for _, cells in rows}) == 1:
                yield rows
            rows = []
        line += piece.count("\n")
