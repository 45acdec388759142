"""PDF as Markdown. PDFium gives the words in reading order; tables are rebuilt from their places.

A paper's tables seldom have the lines that table finders look for. So a table here is a run of
lines that end in figures, and its header is the words that stand just above each column.
"""

import ctypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pypdfium2

from ragaskit import catalogue, limits
from ragaskit.documents.markup import marker, pipe_table

_SCORE = re.compile(r"\d[.,]\d|\d ?%")
_FIGURE = re.compile(r"[-+−–]?\d[\d.,]*(?:%|m?s)?[*†]*(?: ?[±(↑↓].*)?|[-–—]|N/?A|NaN")
_SUFFIX = re.compile(r"[±(↑↓%]")  # what goes on with the figure before it
_CAPTION = re.compile(r"(?i)(?:tab\w*\.?|bảng|таблица|表|표)\s*[\dIVX]+")
_HEADING = re.compile(r"\d+(?:\.\d+)*\.? [^\W\d]")
_BULLETS = "•▪●◦\uf0b7"
_BOLD_FONT = re.compile(rb"Bold|BX|-Medi|Demi|Black")
_HEADER_LINES = 5


@dataclass
class _Words:
    """Words that stand together on one line."""

    text: str
    left: float
    right: float
    bottom: float
    height: float
    is_bold: bool

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


Line = list[_Words]  # split at the gaps that are wider than a space


def read_pdf(path: Path) -> str:
    """The pages that have a metric's name and a number. Laying out the others would be slow."""
    blocks = []
    document = pypdfium2.PdfDocument(path)
    try:
        limits.require_within("the number of pages", len(document), limits.PAGES)
        for number, page in enumerate(document, 1):
            text_page = page.get_textpage()
            text = text_page.get_text_range()
            if _SCORE.search(text) and catalogue.mentions(" ".join(text.split())):
                blocks += [marker(f"page {number}"), *_blocks(_lines(text_page, text))]
            page.close()
    finally:
        document.close()
    return "\n\n".join(blocks)


def _words(page: pypdfium2.PdfTextPage, text: str) -> Iterator[_Words]:
    font = ctypes.create_string_buffer(128)
    # PDFium counts in UTF-16, and marks a hyphen that ends a line with U+FFFE.
    text = re.sub("[\U00010000-\U0010ffff]", "??", text)
    for word in re.finditer(r"[^\s\ufffe]+\ufffe?", text):
        first, last = (
            pypdfium2.raw.FPDFText_GetCharIndexFromTextIndex(page, at)
            for at in (word.start(), word.end() - 1)
        )
        if min(first, last) < 0:
            continue
        left, bottom, _, top = page.get_charbox(first, loose=True)
        right = page.get_charbox(last, loose=True)[2]
        pypdfium2.raw.FPDFText_GetFontInfo(page, first, font, len(font), None)
        is_bold = bool(_BOLD_FONT.search(font.value))
        yield _Words(word[0].replace("\ufffe", "-"), left, right, bottom, top - bottom, is_bold)


def _lines(page: pypdfium2.PdfTextPage, text: str) -> list[Line]:
    lines: list[Line] = []
    for word in _words(page, text):
        last = lines[-1][-1] if lines else None
        height = max(word.height, last.height if last else 0)
        if not last or abs(word.bottom - last.bottom) > height / 2 or word.left < last.left:
            lines.append([word])
        elif _is_same_cell(last, word):
            last.text, last.right = f"{last.text} {word.text}", word.right
            last.is_bold = last.is_bold and (word.is_bold or bool(_FIGURE.fullmatch(last.text)))
        else:
            lines[-1].append(word)
    return lines


def _is_same_cell(last: _Words, word: _Words) -> bool:
    gap = (word.left - last.right) / max(last.height, word.height, 1)
    if _SUFFIX.match(word.text) or last.text.endswith("±"):
        return gap < 0.6
    are_figures = _FIGURE.fullmatch(last.text) and _FIGURE.fullmatch(word.text)
    return gap < 0.6 and not are_figures


def _blocks(lines: list[Line]) -> Iterator[str]:
    """A page as Markdown: each table that has a header, and the paragraphs between them."""
    done = at = 0
    while at < len(lines):
        if not _is_table_row(lines[at]):
            at += 1
            continue
        columns, end = lines[at], at + 1
        while end < len(lines) and _is_next_row(lines[end], lines[end - 1], columns):
            end += 1
        top = at
        while top > done and _is_header(lines[top - 1], columns):
            top -= 1
        if top < at:
            yield from _paragraphs(lines[done:top])
            yield pipe_table([_header(lines[top:at], columns), *map(_cells, lines[at:end])])
            done = end
        at = end
    yield from _paragraphs(lines[done:])


def _is_table_row(line: Line) -> bool:
    figures = [cell.text for cell in line[1:] if _FIGURE.fullmatch(cell.text)]
    return 2 * len(figures) >= len(line) and any(map(_SCORE.search, figures))


def _is_next_row(line: Line, above: Line, columns: Line) -> bool:
    is_below = 0 < above[0].bottom - line[0].bottom < 4 * line[0].height
    is_aligned = line[-1].left < columns[-1].right and columns[-1].left < line[-1].right
    has_figures = any(_FIGURE.fullmatch(cell.text) for cell in line[1:])
    return is_below and is_aligned and has_figures and len(line) == len(columns)


def _is_header(line: Line, columns: Line) -> bool:
    """Whether a line stands just above the columns, and none of its phrases spans two of them."""
    rise = (line[0].bottom - columns[0].bottom) / max(columns[0].height, 1)
    if not 0 < rise < 1.2 * _HEADER_LINES or _CAPTION.match(line[0].text) or _is_table_row(line):
        return False
    if line[-1].text.endswith((":", "：")) or _HEADING.match(line[0].text):
        return False
    return all(sum(w.left <= c.middle <= w.right for c in columns) < 2 for w in line)


def _header(lines: list[Line], columns: Line) -> list[str]:
    pieces: list[list[str]] = [[] for _ in columns]
    for line in lines:
        for words in line:
            # The overlap, or where there is none, minus the distance.
            overlaps = [min(words.right, c.right) - max(words.left, c.left) for c in columns]
            pieces[overlaps.index(max(overlaps))].append(words.text)
    return [_joined(column) for column in pieces]


def _cells(line: Line) -> list[str]:
    return [f"**{cell.text}**" if cell.is_bold else cell.text for cell in line]


def _joined(lines: list[str]) -> str:
    """Lines as running text, with the words that were broken across them made whole."""
    text = re.sub(r"(?<=[^\W\d])-\n(?=[a-z])|(?<=[一-鿿])\n(?=[一-鿿])", "", "\n".join(lines))
    return text.replace("\n", " ")


def _paragraphs(lines: list[Line]) -> Iterator[str]:
    paragraphs = [lines[:1]] if lines else []
    for above, line in pairwise(lines):
        drop = (above[0].bottom - line[0].bottom) / max(line[0].height, 1)
        is_new = line[0].text[0] in _BULLETS or _CAPTION.match(line[0].text)
        is_item = above[-1].text[-1].isdigit() and re.match(r"[^:：]{1,40}[:：]", line[0].text)
        if is_new or is_item or drop > 1.7 or _is_heading(line) or _is_heading(above):
            paragraphs.append([])
        paragraphs[-1].append(line)
    for paragraph in paragraphs:
        text = _joined([" ".join(words.text for words in line) for line in paragraph])
        if _is_heading(paragraph[0]):
            yield f"## {text}"
        else:
            yield f"- {text[1:].strip()}" if text[0] in _BULLETS else text


def _is_heading(line: Line) -> bool:
    text = " ".join(words.text for words in line)
    return all(words.is_bold for words in line) and bool(_HEADING.match(text)) and len(text) < 80
