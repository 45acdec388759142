"""A file's tables, by its ending."""

from pathlib import Path

from ragaskit.errors import InputError
from ragaskit.readers.csv_files import read_delimited
from ragaskit.readers.excel_parquet import read_parquet, read_workbook
from ragaskit.readers.json_files import read_json_sheets
from ragaskit.readers.sheet import Sheet

READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_json_sheets,
    ".jsonl": read_json_sheets,
    ".ndjson": read_json_sheets,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
}


def read_sheets(path: Path) -> list[Sheet]:
    # Excel's "Unicode text" is a TSV file that ends in .txt.
    reader = (READERS | {".txt": read_delimited}).get(path.suffix.lower())
    if reader is None:
        raise InputError(f"its ending must be one of {', '.join(READERS)}, or it must be a store")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    return reader(path)
