"""A file's tables, by its ending."""

import json
import zipfile
from pathlib import Path

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.readers import limits
from ragaskit.readers.delimited import read_delimited
from ragaskit.readers.records import find_sheets
from ragaskit.readers.sheet import HEADER_SEARCH_ROWS, Sheet, find_header, unique_names
from ragaskit.readers.text import read_text
from ragaskit.study import export


def _delimited(path: Path) -> list[Sheet]:
    limits.require_within("its size", path.stat().st_size, limits.TABLE_BYTES)
    table = read_delimited(path)
    return [Sheet(export.unguarded(table) if export.RUN_RECORD in table else table)]


def _json(path: Path) -> list[Sheet]:
    """One JSON document, or one a line: pandas and RAGAS write either under both endings."""
    limits.require_within("its size", path.stat().st_size, limits.TREE_BYTES)
    text, decoder = read_text(path).strip(), json.JSONDecoder(strict=False)
    documents, at = [], 0
    try:
        while at < len(text):
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
            while text[at : at + 1].isspace():
                at += 1
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    except RecursionError as error:
        raise InputError(f"its nesting is over the limit of {limits.NESTING}") from error
    if not documents:
        raise InputError("the file is empty")
    del text
    return find_sheets(
        documents
        if len(documents) > 1 or (path.suffix.lower() != ".json" and isinstance(documents[0], dict))
        else documents[0]
    )


def _parquet(path: Path) -> list[Sheet]:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    about = file.metadata
    unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    limits.require_within("its unpacked size", unpacked, limits.TABLE_BYTES)
    limits.require_within("the number of cells", about.num_rows * about.num_columns, limits.CELLS)
    return [Sheet(file.read().flatten().to_pandas(ignore_metadata=True))]


def _workbook(path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        limits.require_within("its unpacked size", unpacked, limits.TREE_BYTES)
        with CalamineWorkbook.from_path(path) as book:
            grids = {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}
    except (zipfile.BadZipFile, CalamineError) as error:
        raise InputError(f"it is not a readable xlsx workbook: {error}") from error
    sheets = []
    for name, grid in grids.items():
        if any(str(cell).strip() for row in grid for cell in row):
            at = find_header([list(map(str, row)) for row in grid[:HEADER_SEARCH_ROWS]])
            table = pd.DataFrame(grid[at + 1 :], columns=unique_names(grid[at]), dtype=object)
            sheets.append(Sheet(table.mask(table == ""), name))
    if not sheets:
        raise InputError("the workbook is empty")
    return sheets


READERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}


def read_sheets(path: Path) -> list[Sheet]:
    # Excel's "Unicode text" is a TSV file that ends in .txt.
    reader = (READERS | {".txt": _delimited}).get(path.suffix.lower())
    if reader is None:
        raise InputError(f"its ending must be one of {', '.join(READERS)}, or it must be a store")
    return reader(path)
