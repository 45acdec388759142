"""Documents of every kind as Markdown, so that one reader of claims serves them all.

Where the result's lines are not the file's, comments such as `<!-- at page 3 -->` tell the place.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ragaskit import limits
from ragaskit.documents import notebooks
from ragaskit.documents.markup import mark_footnotes, marker, pipe_table
from ragaskit.errors import InputError, missing_extra
from ragaskit.files import read_text

PLAIN_ENDINGS = (".md", ".markdown", ".mdx", ".txt", ".rst")
PACKED_ENDINGS = (".pdf", ".docx", ".pptx")  # these need the `documents` extra
ENDINGS = (*PLAIN_ENDINGS, ".ipynb", ".tex", ".html", ".htm", *PACKED_ENDINGS)

_TABLE_EDGE = re.compile(r"(?i)(?=<table\b)|(?<=</table>)")
_TABLE_WITH_ROW_SPAN = re.compile(r"""(?is)<table\b.*?\browspan=["']?(?:[2-9]|1\d)""")


def to_markdown(path: Path) -> str:
    """The text and tables of a document, by its ending."""
    ending = path.suffix.lower()
    limits.require_within("its size", path.stat().st_size, limits.DOCUMENT_BYTES)
    if ending in PACKED_ENDINGS:
        return _from_packed(path, ending)
    if ending == ".ipynb":
        return notebooks.read_notebook(path).markdown
    text = read_text(path)
    if ending == ".tex":
        from ragaskit.documents.latex import read_latex

        return read_latex(text)
    if ending in (".html", ".htm"):
        return _from_html(text)
    return text


def _from_packed(path: Path, ending: str) -> str:
    """Convert a PDF, Word or PowerPoint file, with the libraries of the `documents` extra."""
    try:
        if ending == ".pdf":
            from ragaskit.documents.pdf import read_pdf

            return read_pdf(path)
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
        limits.require_within("its unpacked size", size, limits.DOCUMENT_BYTES)
        return _from_word(path) if ending == ".docx" else _from_slides(path)
    except ImportError as error:
        raise missing_extra("documents", f"reading {ending} files") from error
    except (InputError, OSError):
        raise
    except Exception as error:  # each of these libraries fails in its own ways on a damaged file
        raise InputError(f"it is not a readable {ending} file: {error}") from error


def _from_html(html: str) -> str:
    from markdownify import markdownify

    # Below a cell that spans rows, markdownify moves the numbers into the wrong columns.
    pieces = [piece for piece in _TABLE_EDGE.split(html) if not _TABLE_WITH_ROW_SPAN.match(piece)]
    html = mark_footnotes("".join(pieces))
    options = {"heading_style": "ATX", "table_infer_header": True, "escape_underscores": False}
    return str(markdownify(html, strip=["img", "a"], **options))  # type: ignore[arg-type]


def _from_word(path: Path) -> str:
    import mammoth

    with path.open("rb") as file:
        return _from_html(mammoth.convert_to_html(file, convert_image=lambda _: []).value)


def _from_slides(path: Path) -> str:
    from pptx import Presentation

    blocks = []
    for number, slide in enumerate(Presentation(str(path)).slides, 1):
        title = slide.shapes.title
        blocks += [marker(f"slide {number}"), f"## {title.text if title else ''}"]
        blocks += _slide_blocks([shape for shape in slide.shapes if shape != title])
    return "\n\n".join(blocks)


def _slide_blocks(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):  # a group
            yield from _slide_blocks(shape.shapes)
        elif getattr(shape, "has_table", False):
            rows = shape.table.rows
            yield pipe_table([[_slide_cell(cell) for cell in row.cells] for row in rows])
        elif shape.has_text_frame:
            yield "\n".join(f"- {each.text}" for each in shape.text_frame.paragraphs if each.text)


def _slide_cell(cell: Any) -> str:
    runs = [run for paragraph in cell.text_frame.paragraphs for run in paragraph.runs]
    return f"**{cell.text}**" if runs and all(run.font.bold for run in runs) else str(cell.text)
