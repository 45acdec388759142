"""Parquet files, measured before they are unpacked."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ragaskit import limits
from ragaskit.readers.sheet import Sheet, unique_names
from ragaskit.study.run import TEXTS


def read_parquet(path: Path) -> list[Sheet]:
    import pyarrow.parquet as pq  # slow to import, and most files are not Parquet

    with pq.ParquetFile(path, pre_buffer=False) as file:
        _require_within_limits(path, file.metadata)
        table = file.read()
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = [
        column.cast(TEXTS.pyarrow_dtype) if _is_texts(column.type) else column
        for column in table.columns
    ]
    frame = pa.table(columns, unique_names(table.column_names)).to_pandas(
        integer_object_nulls=True, types_mapper=lambda kind: TEXTS if _is_texts(kind) else None
    )
    return [Sheet(frame)]


def _is_texts(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return bool(is_list and kind.value_type in (pa.string(), pa.large_string()))


def _require_within_limits(path: Path, about: Any) -> None:
    columns = [about.schema.column(at) for at in range(about.num_columns)]
    limits.require_shape(about.num_rows, about.num_columns)
    chunks = [
        (group, column.path, about.row_group(group).column(at))
        for group in range(about.num_row_groups)
        for at, column in enumerate(columns)
    ]
    depth = max((column.max_definition_level for column in columns), default=0)
    limits.require_within("its nesting", depth, limits.NESTING)
    cells = sum(chunk.num_values for *_, chunk in chunks)
    limits.require_within("the number of cells", cells, limits.CELLS)
    size = sum(chunk.total_uncompressed_size for *_, chunk in chunks)
    limits.require_within("its unpacked size", size, limits.TABLE_BYTES)
    limits.require_within("its unpacked size", _repeated_size(path, chunks), limits.TABLE_BYTES)


def _repeated_size(path: Path, chunks: list[tuple[int, str, Any]]) -> int:
    """The size of text that is stored once and used many times, which no header states."""
    import pyarrow.parquet as pq

    coded = [
        (group, name)
        for group, name, chunk in chunks
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY"
    ]
    with pq.ParquetFile(path, read_dictionary=[name for _, name in coded]) as file:
        return sum(
            _text_size(cells)
            for group, name in coded
            for column in file.read_row_group(group, [name]).columns
            for cells in column.chunks
        )


def _text_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    if pa.types.is_struct(cells.type):
        return sum(map(_text_size, cells.flatten()))
    return _text_size(cells.values) if pa.types.is_nested(cells.type) else int(cells.nbytes)
