"""How large an input may be. Each limit is far above real use, and is checked before the work."""

from ragaskit.errors import InputError

MB = 2**20
TABLE_BYTES = 4096 * MB  # CSV, TSV and Parquet, unpacked
TREE_BYTES = 1024 * MB  # JSON and xlsx, unpacked, which are read whole
CELL_BYTES = 8 * MB
CELLS = 200_000_000
COLUMNS = 2_000
NESTING = 32


def require_within(what: str, amount: int, limit: int) -> None:
    if amount > limit:
        shown = f"{limit // MB:,} MB" if limit % MB == 0 else f"{limit:,}"
        raise InputError(f"{what} is over the limit of {shown}")
