"""Jupyter notebooks: their prose and outputs as Markdown, and the per-question tables they show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION
from ragaskit.documents.markup import html_tables, marker, pipe_table
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.json_files import read_json
from ragaskit.readers.sheet import unique_names

_DATA_FILE = re.compile(r"""["']([\w./-]{1,200}\.(?:csv|tsv|jsonl?|xlsx|parquet))["']""")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SCORE = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?|NaN|None|<NA>|\.\.\.?")
_STATED_ROWS = re.compile(r"(\d+) rows [×x] \d+ columns")
# Code that may show only some rows: head(), a slice, a filter.
_SELECTS = re.compile(r"\.(?:head|tail|sample|query|nlargest|nsmallest)\(|\[\s*\d*:\d+|\]\s*[<>=]")
_HEAD_ROWS = 5
_MAX_LINE = 2000  # of an output that is kept as text; longer ones print contexts or data
_MAX_HTML = 2**22


@dataclass(frozen=True)
class ShownTable:
    """A table with a row per question, in a cell's output."""

    cell: int
    rows: pd.DataFrame
    is_whole: bool


@dataclass(frozen=True)
class Notebook:
    markdown: str  # without the code, and without `tables`
    tables: list[ShownTable]


@dataclass
class _Frame:
    """A DataFrame as it was shown. Its columns hold text."""

    index: list[str] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    header: list[str] = field(default_factory=list)  # also of the columns that were not read
    stated_rows: int = 0


def read_notebook(path: Path) -> Notebook:
    """Read a notebook as data. Nothing in it is run."""
    blocks: list[str] = []
    shown: list[tuple[int, str, _Frame]] = []
    try:
        for number, cell in enumerate(read_json(path, "utf-8")["cells"], 1):
            source = "".join(cell.get("source") or "")
            if cell["cell_type"] == "markdown":
                # A fence that is left open ends with its cell.
                blocks += [marker(f"cell {number}"), source + "\n```" * (source.count("```") % 2)]
            elif cell.get("outputs"):
                files = " ".join(_DATA_FILE.findall(source))  # that the code reads or writes
                blocks.append(marker(f"cell {number} output {files}"))
                for part in _output_parts(cell["outputs"]):
                    if isinstance(part, str):
                        blocks.append(part)
                    else:
                        shown.append((number, source, part))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError("it is not a Jupyter notebook of format 4") from error
    markdown = "\n\n".join(blocks)
    tables = [
        ShownTable(number, _table(frame), _is_whole(frame, source, markdown))
        for number, source, frame in shown
    ]
    return Notebook(markdown, tables)


def _output_parts(outputs: list[dict[str, Any]]) -> Iterator[str | _Frame]:
    """A cell's outputs as Markdown, but any table with a row per question as a frame."""
    printed = ""  # a cell's stream comes in pieces, which may end in the middle of a table
    for output in outputs:
        if output.get("name") == "stdout":
            printed += "".join(output["text"])
        data = output.get("data")
        if not data:
            continue
        yield from _text_parts(printed)
        printed = ""
        html = "".join(data.get("text/html", ""))
        if "<table" in html and len(html) < _MAX_HTML:
            yield from _html_parts(html)
        elif "text/markdown" in data:
            yield "".join(data["text/markdown"])
        else:
            yield from _text_parts("".join(data.get("text/plain", "")))
    yield from _text_parts(printed)


def _html_parts(html: str) -> Iterator[str | _Frame]:
    for table in html_tables(html):
        rows = [cells for _, cells in table]
        if len(rows) > 2 and not any(rows[1][1:]):  # the index's name has a row of its own
            rows[0][:1] = rows.pop(1)[:1]
        if len(rows) < 2 or not rows[0]:
            continue
        header, *body = rows
        frame = _Frame(header=[name for name in header if name], stated_rows=_stated_rows(html))
        cells = map(list, zip(*body, strict=True))
        frame.columns = dict(zip(unique_names(header), cells, strict=True))
        frame.index = [] if header[0] else frame.columns.pop(next(iter(frame.columns)))
        yield frame if _has_a_row_per_question(frame) else pipe_table(rows)


def _text_parts(text: str) -> Iterator[str | _Frame]:
    """Printed text, in fences, around any DataFrame of questions that it prints."""
    lines = [line.rpartition("\r")[2] for line in re.split(r"\r?\n", _TERMINAL_CODE.sub("", text))]
    kept: list[str] = []
    at = 0
    while at < len(lines):
        frame, end = _printed_frame(lines, at)
        if frame.columns and _has_a_row_per_question(frame):
            frame.stated_rows = _stated_rows(" ".join(lines[end : end + 2]))
            yield from _fenced(kept)
            yield frame
            kept = []
        else:
            kept += [line[:_MAX_LINE] for line in lines[at:end]]
        at = end
    yield from _fenced(kept)


def _fenced(lines: list[str]) -> Iterator[str]:
    text = "\n".join(lines).replace("```", "'''")
    if text.strip():
        yield f"```output\n{text}\n```"


def _printed_frame(lines: list[str], at: int) -> tuple[_Frame, int]:
    """The last, numeric columns of a DataFrame whose header is this line; and the line after it.

    pandas ends a header in `\\` if more columns follow in another block.
    """
    frame = _Frame()
    while at < len(lines):
        continues = lines[at].endswith("  \\")
        header = lines[at].removesuffix("\\").split()[-50:]
        has_scores = len(header) > 1 and any(map(catalogue.canonical, header[-8:]))
        if not (continues or has_scores or frame.header):
            break
        end = at + 1
        while end < len(lines) and lines[end].strip():
            if not continues and not _SCORE.fullmatch(lines[end].split()[-1]):
                break
            end += 1
        body = [line.split() for line in lines[at + 1 : end]]
        frame.header += [name for name in header if name != "..."]
        if lines[at].startswith(" ") and all(row[0].isdigit() or row[0] == ".." for row in body):
            frame.index = [row[0] for row in body]
        for back, name in enumerate(reversed(header), 1):
            cells = [row[-back] if len(row) >= back else "" for row in body]
            if not cells or not all(map(_SCORE.fullmatch, cells)):
                break
            frame.columns = {name: cells} | frame.columns
        if not continues:
            return frame, end
        at = end + 1
    return frame, at + 1


def _stated_rows(text: str) -> int:
    stated = _STATED_ROWS.search(text)
    return int(stated[1]) if stated else 0


def _has_a_row_per_question(frame: _Frame) -> bool:
    """A table of means names its rows. One of questions has their text, or nothing but scores."""
    if not any(map(catalogue.canonical, frame.columns)):
        return False
    if len(set(map(len, frame.columns.values()))) > 1:
        return False
    if names.roles_among(frame.header) & {QUESTION, ANSWER, CONTEXTS}:
        return True
    is_numbered = len(frame.index) > 1 and all(map(_SCORE.fullmatch, frame.index))
    return is_numbered and all(map(catalogue.canonical, frame.header))


def _table(frame: _Frame) -> pd.DataFrame:
    """The columns that pandas did not cut short, and no contexts, whose quotes it leaves out."""
    whole = {
        name: cells
        for name, cells in frame.columns.items()
        if not any(cell.endswith("...") or cell.startswith("[") for cell in cells)
    }
    return pd.DataFrame(whole, dtype="str")


def _is_whole(frame: _Frame, code: str, markdown: str) -> bool:
    """Whether these are all the rows of a run, and not a `head()` or a selection."""
    scores = [cells for name, cells in frame.columns.items() if catalogue.canonical(name)]
    count = len(scores[0])
    if "..." in scores[0] or frame.stated_rows > count:
        return False
    if frame.index and all(map(str.isdigit, frame.index)):
        numbers = sorted(map(int, frame.index))
        if numbers not in (list(range(count)), list(range(1, count + 1))):
            return False
    if not _SELECTS.search(code) and (code.strip() or count > _HEAD_ROWS):
        return True
    asked = re.search(r"\.head\((\d*)\)", code)
    if asked and count < int(asked[1] or _HEAD_ROWS):
        return True
    # A head can be the whole. It is, if the notebook prints these very means.
    means = [pd.to_numeric(pd.Series(cells), errors="coerce").mean() for cells in scores]
    return all(f"{mean:.4f}" in markdown for mean in means) and any(0 < m < 1 for m in means)
