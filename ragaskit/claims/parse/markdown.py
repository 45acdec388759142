"""Split Markdown into blocks of text, tables and code, and give each its section."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ragaskit.claims.claim import Section
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import FIGURE, narrow
from ragaskit.documents.markup import html_tables
from ragaskit.text import sentences

Row = tuple[int, list[str]]  # a line's number, and its cells with their markup

# A block belongs to the nearest block above it that is less deep. Headings are less deep than 0.
_TITLE, _BOLD_LINE, _PARAGRAPH = -7, -1, 0
_MAX_CAPTION = 60

# Most text has no markup, so inline parsing is left until some is met.
_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE_PARSER = MarkdownIt("commonmark").enable("strikethrough")
_MARKUP = re.compile(r"[*`\[<~\\&]|\b_")
_BOLD = re.compile(r"\*\*[^*\n]{1,80}\*\*[:：]?")
_ENTRY = re.compile(r"[^:：=,，。{}]{1,50}(?:[:：]| = )|[•·▪] ")
_BADGE = re.compile(r"shields\.io/badge/([^\s\"')?]{1,200})-\w+")
_COLUMN_GAP = re.compile(r" *[\t│┃║|] *| {2,}")
_NUMBERING = keywords.pattern(
    r"^\W{0,9}(?:(?:table |section |step |表 ?)?\d+(?:\.\d+)*[.:)、]? |[一二三四五六七八九十]+、)"
)
_RESULTS_OF = keywords.pattern(
    keywords.any_of("results? scores metrics evaluation ragas summary", "评[测估] 结果 成绩 指标")
)
_BESIDE = keywords.pattern(keywords.any_of("vs versus against and", "[与和及] 对比"))


@dataclass
class Block:
    depth: int
    line: int
    text: str = ""
    rows: list[Row] = field(default_factory=list)  # of a table
    language: str | None = None  # set for code; empty when the fence names none
    section: Section = field(default_factory=Section)

    @property
    def is_listed(self) -> bool:
        return self.depth > _PARAGRAPH


def read_blocks(markdown: str) -> list[Block]:
    """Split a document into blocks, and give each its section."""
    blocks = list(_blocks(markdown))
    lines = markdown.replace("\\_", "_").split("\n")
    document, has_title = Section(), False
    open_sections = [(_TITLE - 1, document)]  # each with the depth of the block that opened it
    ends = [block.line for block in blocks[1:]] + [len(lines) + 1]
    for block, end in zip(blocks, ends, strict=False):
        while open_sections[-1][0] >= block.depth:
            open_sections.pop()
        block.section = open_sections[-1][1]
        if not block.rows and block.language is None:
            section = _open_section(block)
            if section.level == 1 and has_title:
                section.level = 2  # only the first is the document's title
            has_title |= section.level == 1
            open_sections.append((block.depth, section))
            if section.level:
                document.outline.append(section)
        files = keywords.DATA_FILE.findall("\n".join(lines[block.line - 1 : end - 1]))
        for _, section in open_sections:
            section.files.update(files)
    return blocks


def plain_text(markup: str) -> str:
    """The words that a reader sees, without any that are struck out."""
    if not _MARKUP.search(markup):
        return markup
    parts, struck = [], 0
    for token in _INLINE_PARSER.parseInline(markup)[0].children or ():
        if token.type == "s_open" or token.content in ("<del>", "<s>"):
            struck += 1
        elif token.type == "s_close" or token.content in ("</del>", "</s>"):
            struck -= 1
        elif token.type.endswith("break"):
            parts.append("\n")
        elif token.type == "html_inline":
            parts.append(" ")
        elif token.type in ("text", "text_special", "code_inline") and struck <= 0:
            parts.append(token.content)
    # Markdown leaves the marks of bold text in place when they touch Chinese punctuation.
    return "".join(parts).replace("**", "")


def aligned_tables(lines: list[str], first_line: int) -> list[list[Row]]:
    """Tables that are laid out with tabs, spaces or box lines, as programs print them."""
    tables: list[list[Row]] = []
    header: Row | None = None
    body: list[Row] | None = None
    for number, line in enumerate(lines, first_line):
        if not re.search(r"[^\W_]", line):
            continue
        cells = _COLUMN_GAP.split(line.strip().removesuffix("\\").strip().strip("│┃║|").strip())
        has_figures = any(FIGURE.match(cell) or cell == "NaN" for cell in cells[1:])
        if has_figures and body and len(cells) == len(body[0][1]):
            body.append((number, cells))
        elif has_figures and header and len(cells) - len(header[1]) in (0, 1):
            # The corner above the names of the rows is often blank.
            corner = [""] * (len(cells) - len(header[1]))
            body = [(header[0], corner + header[1]), (number, cells)]
            tables.append(body)
            header = None
        else:
            body = None
            # pandas prints the index's name on a line of its own, below the header.
            may_head = len(cells) > 1 or line.startswith("  ")
            if may_head or not header or header[0] != number - 1:
                header = (number, cells) if may_head and not has_figures else None
    return tables


def _blocks(markdown: str) -> Iterator[Block]:
    depth = _PARAGRAPH
    tokens = iter(_BLOCK_PARSER.parse(markdown))
    for token in tokens:
        line = token.map[0] + 1 if token.map else 0
        if token.type.startswith("list_item"):
            depth += token.nesting
        elif token.type == "heading_open":
            yield Block(_TITLE + int(token.tag[1]) - 1, line, plain_text(next(tokens).content))
        elif token.type == "inline":
            yield from _badges(token.content, depth + 1, line)
            yield from _paragraph(token.content, depth, line)
        elif token.type == "table_open":
            yield Block(depth + 1, line, rows=_table_rows(tokens))
        elif token.type == "fence":
            yield Block(depth + 1, line + 1, token.content, language=token.info.strip().lower())
        elif token.type == "code_block":
            yield Block(depth + 1, line, token.content, language="")
        elif token.type == "html_block" and not token.content.startswith("<!--"):
            yield from _badges(token.content, depth + 1, line)
            for rows in html_tables(token.content, line):
                yield Block(depth + 1, line, rows=rows)


def _badges(markup: str, depth: int, line: int) -> Iterator[Block]:
    """Each shields.io badge, as a bullet that says `name: value`."""
    for down, text in enumerate(markup.split("\n")):
        for badge in _BADGE.findall(text):
            yield Block(depth, line + down, unquote(badge).replace("_", " ").replace("-", ": "))


def _paragraph(markup: str, depth: int, line: int) -> Iterator[Block]:
    """Running text stays whole. A line of the form `name: value` is a block, as a bullet is."""
    first, _, rest = markup.partition("\n")
    if depth == _PARAGRAPH and _BOLD.fullmatch(first.strip()) and not FIGURE.search(first):
        yield Block(_BOLD_LINE, line, plain_text(first))
        markup, line = rest, line + 1
    if not markup:
        return
    lines = plain_text(markup).split("\n")
    tables = aligned_tables(lines, line) if len(lines) > 1 else []
    if tables:
        yield from (Block(depth + 1, rows[0][0], rows=rows) for rows in tables)
        return
    entries = [len(lines) > 1 and bool(_ENTRY.match(each)) for each in lines]
    starts = [at for at in range(len(lines)) if at == 0 or _starts_a_block(lines, entries, at)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        is_item = entries[start] and not lines[start].rstrip().endswith((":", "："))
        yield Block(depth + 1 if is_item else depth, line + start, "\n".join(lines[start:end]))


def _starts_a_block(lines: list[str], entries: list[bool], at: int) -> bool:
    """Whether a line is a new entry or follows a finished one, and is not merely wrapped text."""
    above = lines[at - 1].rstrip()
    if entries[at - 1]:
        return entries[at] or not (above[-1:].isalpha() or above.endswith(","))
    is_wrapped = len(above) > _MAX_CAPTION and above[-1].isalpha()
    return entries[at] and not is_wrapped


def _table_rows(tokens: Iterator[Token]) -> list[Row]:
    rows: list[Row] = []
    for token in tokens:
        if token.type == "table_close":
            break
        if token.type == "tr_open" and token.map:
            rows.append((token.map[0] + 1, []))
        elif token.type == "inline":
            rows[-1][1].append(token.content)
    return rows


def _open_section(block: Block) -> Section:
    """The section that a heading opens, or that a paragraph or a bullet introduces."""
    said = sentences(narrow(block.text))
    section = Section(_title(said, block.depth), block.section, holds=block.section.holds)
    section.level = block.depth - _TITLE + 1 if block.depth < _PARAGRAPH else None
    if re.search(r"\d", block.text):
        for sentence in said:
            section.counts |= keywords.take_counts(sentence)[0]
    if not section.level:
        # What a paragraph says holds for all that stands under its heading.
        section.heading.counts |= section.counts
        section.heading.sentences += said
    if not section.title:
        return section
    words = keywords.take_counts(_NUMBERING.sub("", section.title), certain=True)[1]
    section.name = keywords.name_in(_RESULTS_OF.sub("", words))
    if block.depth == _TITLE:
        return section
    # `Results against targets` holds results too.
    has_results = keywords.RESULTS_TITLE.search(words) and _BESIDE.search(words)
    if keywords.NOT_A_RESULT_TITLE.search(words) and not has_results:
        section.holds = "no means"
    elif keywords.BY_CATEGORY.search(words) and section.holds == "means":
        section.holds = "categories"
    elif keywords.SUBSET.search(keywords.without_file_pointers(words)):
        section.holds = "no means"
    return section


def _title(said: list[str], depth: int) -> str:
    """A heading, or the words with which a paragraph introduces what follows it."""
    if depth < _PARAGRAPH:
        return " ".join(said)[:200]
    last = said[-1] if said else "."
    is_caption = len(said) == 1 and len(last) <= _MAX_CAPTION and last[-1] not in ".。"
    return last[-200:] if is_caption or last.endswith(":") else ""
