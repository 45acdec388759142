"""How large an input may be. Each limit is far above real use, and is checked before the work."""

from ragaskit.errors import InputError

MB = 2**20
TABLE_BYTES = 4096 * MB  # CSV, TSV, JSON Lines and unpacked Parquet, which are read in pieces
TREE_BYTES = 512 * MB  # a JSON document and an unpacked workbook, which are read whole
CELL_BYTES = 8 * MB
REPLY_BYTES = 64 * MB  # from a judge
ROWS = 10_000_000
COLUMNS = 2_000
CELLS = 100_000_000
WORKBOOK_CELLS = 10_000_000  # counting the empty ones above and to the left of the last
EMPTY_CELLS = 1_000_000  # in a workbook, beyond nine for each filled cell
RUNS = 1_000  # in one file
NESTING = 32
TABLE_ROWS = 1_000  # that a page shows of one table
DOCUMENT_BYTES = 128 * MB  # a notebook or a PDF; a Word file or slides, packed or unpacked
PAGES = 1_000

# Of a repository that is scanned.
SCAN_FILES = 200_000
SCAN_BYTES = 20_480 * MB  # of all its data files and documents
SCAN_FILE_BYTES = 256 * MB
SCAN_TEXT = 2_000_000  # characters of one document
SCAN_RESULTS = 300  # result files; and as many earlier versions
CLONE_BYTES = 2_048 * MB
COMMITS = 2_000
HISTORY_BYTES = 512 * MB


def require_within(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        shown = f"{limit // MB:,} MB" if limit % MB == 0 else f"{limit:,}"
        raise InputError(f"{what} is over the limit of {shown}")


def require_shape(rows: int, columns: int) -> None:
    require_within("the number of rows", rows, ROWS)
    require_within("the number of columns", columns, COLUMNS)
    require_within("the number of cells", rows * columns, CELLS)
