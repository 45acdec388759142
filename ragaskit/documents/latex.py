"""LaTeX as Markdown. pylatexenc gives the words; it knows no tables, so those are split here."""

import re
from collections.abc import Iterator

from pylatexenc.latex2text import LatexNodes2Text

from ragaskit.documents.markup import marker, pipe_table

_CONVERTER = LatexNodes2Text()
_COMMENT = re.compile(r"(?<!\\)%.*")
_PIECE_START = re.compile(r"(?=\\begin\{(?:table\*?|tabular[x*y]?|longtable)\}|\\(?:sub)*section)")
_TABULAR = re.compile(r"\\begin\{(?:tabular[x*y]?|longtable)\}")
_TABULAR_END = re.compile(r"\\end\{(?:tabular[x*y]?|longtable)\}")
_ARGUMENT = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_COLUMN_FORMAT = re.compile(rf"(?:\s*+(?:\[\w\]|{_ARGUMENT})){{1,2}}")
_CAPTION = re.compile(rf"\\caption\*?(?:\[[^\]]*+\])?({_ARGUMENT})")
_HEADING = re.compile(rf"\\((?:sub)*)section\*?({_ARGUMENT})")
_RULE = re.compile(
    r"\\(?:hline|(?:top|mid|bottom)rule|addlinespace|end(?:first)?head|end(?:last)?foot)\b"
    r"(?:\[[^\]]{0,20}\])?|\\(?:cline|cmidrule)(?:\(\w*\))?\{[^}]{0,20}\}"
    r"|\\(?:rowcolor|cellcolor|label)(?:\[\w+\])?\{[^}]{0,80}\}"
)
_ROW_END = re.compile(r"(?:\\\\|\\tabularnewline)(?:\[[^\]]{0,20}\])?")
_BROKEN_CELL = re.compile(rf"\\(?:makecell|shortstack|thead)(?:\[\w+\])?({_ARGUMENT})")
_COLUMN_SPAN = re.compile(rf"\s*\\multicolumn\{{(\d\d?)\}}{_ARGUMENT}")
_ROW_SPAN = re.compile(rf"\s*\\multirow(?:\[\w\])?\{{(\d\d?)\}}(?:{_ARGUMENT}|\*)")
_BOLD = re.compile(r"\\(?:textbf|mathbf|bm|boldsymbol|bfseries|bf)\b")
_FOOTNOTE_MARK = re.compile(rf"\\(?:textsuperscript|tnote){_ARGUMENT}")
_UNSEEN = re.compile(rf"\\(?:[hv]?phantom|sout|st){_ARGUMENT}")  # padding and struck-out text
_FIGURE = re.compile(r"\d[.,]\d|\d\s*\\?%")


def read_latex(source: str) -> str:
    """Headings, tables with their captions, and the paragraphs that have a number in them."""
    blocks: list[str] = []
    line, caption = 1, ""
    for piece in _PIECE_START.split(_COMMENT.sub("", source)):
        text = piece
        if piece.startswith("\\begin{table"):
            caption = _caption(piece)
            text = piece.partition("\\end{table")[2]
        elif _TABULAR.match(piece):
            body, *rest = _TABULAR_END.split(_TABULAR.sub("", piece), maxsplit=1)
            below, is_float, after = "".join(rest).partition("\\end{table")
            caption = caption or _caption(body) or (_caption(below) if is_float else "")
            blocks += [marker(f"line {line}"), caption, pipe_table(_rows(body))]
            text, caption = after if is_float else below, ""
        line += piece.count("\n")
        blocks += _paragraphs(text, line - text.count("\n"))
    return "\n\n".join(block for block in blocks if block)


def _plain(latex: str) -> str:
    # pylatexenc would join these macros' arguments to the number beside them.
    latex = _FOOTNOTE_MARK.sub("†", _UNSEEN.sub("", latex))
    try:
        return str(_CONVERTER.latex_to_text(latex.replace("{,}", ","))).strip()
    except (ValueError, LookupError, TypeError, AttributeError):  # a macro of the author's own
        return ""


def _caption(latex: str) -> str:
    found = _CAPTION.search(latex)
    return " ".join(_plain(found[1]).split()).rstrip(".") + ":" if found else ""


def _paragraphs(text: str, line: int) -> Iterator[str]:
    heading = _HEADING.match(text)
    if heading:
        yield "#" * (2 + len(heading[1]) // 3) + " " + " ".join(_plain(heading[2]).split())
        line, text = line + heading[0].count("\n"), text[heading.end() :]
    for paragraph in re.split(r"(\n\s*\n)", text):
        if _FIGURE.search(paragraph):
            start = line + 1 if paragraph.startswith("\n") else line
            yield marker(f"line {start}")
            items = [" ".join(item.split()) for item in re.split(r"\n\s*\* ", _plain(paragraph))]
            yield "\n- ".join(items)
        line += paragraph.count("\n")


def _rows(body: str) -> list[list[str]]:
    """The cells of a tabular. A merged cell is repeated in each place that it covers."""
    columns = _COLUMN_FORMAT.match(body)
    body = _RULE.sub("", _CAPTION.sub("", body[columns.end() if columns else 0 :]))
    body = _BROKEN_CELL.sub(lambda cell: _ROW_END.sub(" ", cell[1]), body)
    rows: list[list[str]] = []
    carried: dict[int, tuple[str, int]] = {}  # by column: a text, and the row where it ends
    for line in filter(str.strip, _ROW_END.split(body)):
        row: list[str] = []
        for cell in re.split(r"(?<!\\)&", line):
            wide, tall = _COLUMN_SPAN.match(cell), _ROW_SPAN.match(cell)
            span = wide or tall
            text = _plain(cell[span.end() :] if span else cell)
            if text and _BOLD.search(cell):
                text = f"**{text}**"
            if tall:
                carried[len(row)] = (text, len(rows) + int(tall[1]))
            above, last_row = carried.get(len(row), ("", 0))
            row += [text or (above if len(rows) < last_row else "")] * (int(wide[1]) if wide else 1)
        rows.append(row)
    return _with_one_header(rows)


def _with_one_header(rows: list[list[str]]) -> list[list[str]]:
    """`Dense` above `Recall` becomes `Dense Recall`."""
    if len(rows) < 3 or len(rows[0]) != len(rows[1]) or len(set(rows[1])) == 1:
        return rows
    if any(re.search(r"\d[.,]\d|^\W*\d+\W*$", cell) for cell in rows[1]):
        return rows
    header = [" ".join(dict.fromkeys(pair)).strip() for pair in zip(*rows[:2], strict=True)]
    return [header, *rows[2:]]
