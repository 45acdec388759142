"""`load`: telling what kind of source was passed, and sending it the right way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd

from ragaskit import catalogue
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers import configs, names, reasons
from ragaskit.readers.columns import IGNORE, ReadOptions
from ragaskit.readers.columns import Columns as Columns
from ragaskit.readers.flatten import flat
from ragaskit.readers.folders import read_folder
from ragaskit.readers.formats import ENDINGS
from ragaskit.readers.json_files import find_sheets, is_single_row
from ragaskit.readers.runs import read_file, study_of
from ragaskit.readers.sheet import Sheet
from ragaskit.study import Study, with_scales
from ragaskit.study.scales import Scales
from ragaskit.text import plain_name


class HasToPandas(Protocol):
    """A `datasets.Dataset`, or a RAGAS result, dataset or experiment."""

    def to_pandas(self) -> Any: ...


Source: TypeAlias = (
    str | os.PathLike[str] | pd.DataFrame | Study | HasToPandas | Mapping[Any, Any] | Iterable[Any]
)


def load(
    source: Source,
    columns: Mapping[str, str] | None = None,
    *,
    scales: Mapping[str, tuple[float, float]] | None = None,
    encoding: str | None = None,
) -> Study:
    """Read per-question results, or a test set, into a Study.

    Parameters
    ----------
    source : str, Path, DataFrame, list, dict, Dataset, RAGAS result or Study
        A file, a folder, a store, or rows in memory. A dict maps each configuration's name to
        one of these, or to a list of them, which are its replays.
    columns : dict of str to str, optional
        What a column holds, where its name does not say:
        `{"gold": "reference", "fa": "faithfulness", "notes": "ignore"}`.
    scales : dict of str to (float, float), optional
        A metric's worst and best score: `{"clarity": (1, 5), "refusal_rate": (1, 0)}`.
    encoding : str, optional
        The code page of files that are not Unicode, such as `"cp949"`. By default it is detected.

    Returns
    -------
    Study
        The scores by configuration and replay, with the inputs that they were given.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = [{"question": "Who may sign?", "context_recall": 1.0}]
    >>> study = rk.load({"dense": rows, "hybrid": [rows, rows]})
    >>> [(run.config, run.replay) for run in study.runs]
    [('dense', 1), ('hybrid', 1), ('hybrid', 2)]
    """
    return read_source(source, columns, scales, encoding)


def read_source(
    source: Source,
    columns: Columns | None,
    scales: Scales | None,
    encoding: str | None,
    shares_encoding: bool = False,
) -> Study:
    """`load`, for a caller that may have files of its own to read with the encoding."""
    columns = columns or {}
    if not isinstance(columns, Mapping):
        raise InputError(f"columns must be a dict such as {{'gold': 'reference'}}, not {columns!r}")
    columns = {str(name): str(meaning or IGNORE) for name, meaning in columns.items()}
    stated = map(str, scales) if isinstance(scales, Mapping) else ()
    scaled = [plain_name(catalogue.canonical(name) or name) for name in stated]
    options = ReadOptions(columns, encoding, scaled)
    with error_context(None):
        study = _load(source, options, None)
    endings = {path.suffix.lower() for path in study._inputs} - {".xlsx", ".parquet"}
    if encoding and not (shares_encoding or (options.columns_seen and endings)):
        raise InputError("an encoding was given, but no text file is being read")
    _require_used(options)
    study = configs.with_note(study, "not_scores", list(dict.fromkeys(options.maybe_scores)))
    given = {"columns": columns, "scales": scales, "encoding": encoding}
    return _with_options(with_scales(study, scales), given)


def _load(source: Any, options: ReadOptions, name: str | None) -> Study:
    """`name`, when given, is the configuration that the source belongs to."""
    if isinstance(source, Iterator):
        source = list(source)
    if isinstance(source, Study):
        return configs.named(source, name)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        with error_context(path):
            is_folder = path.is_dir()
        if is_folder:
            return read_folder(path, options, name)
        return configs.named(read_file(path, options), name)
    if _is_configurations(source, options.columns):
        parts = [_load(part, options, str(key)) for key, part in source.items()]
        return configs.named(configs.concat(configs.with_unique_names(parts)), name)
    if _is_several_sources(source):
        parts = [_load(part, options, name) for part in source]
        return configs.concat(parts if name else configs.with_unique_names(parts))
    with error_context(name):
        study = study_of(_sheets(source), options, configs.UNNAMED)
    if getattr(source, "ragas_traces", None) and len(study.runs) == 1:
        study = replace(study, runs=(reasons.with_traces(study.runs[0], source.ragas_traces),))
    return configs.named(study, name)


def _with_options(study: Study, options: Mapping[str, Any]) -> Study:
    """Record what `load` was told, so that a report can say how to read the files again."""
    given = {name: value for name, value in options.items() if value}
    if not given:
        return study
    runs = []
    for run in study.runs:
        origin = replace(run.origin, options={**run.origin.options, **given})
        runs.append(replace(run, origin=origin))
    return replace(study, runs=tuple(runs))


def _require_used(options: ReadOptions) -> None:
    """A column that was named and never met is a slip, and must not pass unnoticed."""
    seen = dict.fromkeys(options.columns_seen)
    if options.columns and not seen:
        raise InputError(
            "columns are for reading a table, and this study has been read already. Give them "
            "where it is loaded, or pick metrics with study.select(metric=...)"
        )
    for name, meaning in options.columns.items():
        if name not in seen and meaning not in seen:
            raise InputError(f"no column is named {name!r}; there are: {', '.join(seen)}")


def _is_configurations(source: object, columns: Columns) -> bool:
    """Whether a dict maps names to sources, and is not itself a table or a JSON document."""
    if not isinstance(source, Mapping) or _is_table(source) or not source:
        return False
    # A path that is mistyped should be reported as one.
    has_paths_only = all(isinstance(_first(value), str | os.PathLike) for value in source.values())
    for key, value in source.items():
        first = _first(value)
        if _is_table(first) or _is_path(first):
            continue
        if names.is_familiar(str(key)) or key in (*columns, *columns.values()):
            return False
        if not (has_paths_only or isinstance(first, list | tuple | Iterator) or _has_rows(value)):
            return False
    return True


def _is_several_sources(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and not any(map(_is_record, source))


def _has_rows(value: object) -> bool:
    """Whether this is a list of records, or a dict that is more than one record."""
    first = _first(value)
    return (isinstance(first, Mapping) or _is_record(first)) and not _is_record(value)


def _is_record(item: object) -> bool:
    """Whether this is one row's fields, and not a table, a document or a dict of paths."""
    if _is_table(item) or not isinstance(item, Mapping):
        return hasattr(item, "model_dump") and not _is_table(item)
    values = flat(item).values()
    has_plain_value = any(
        not (isinstance(v, list | tuple) or _is_table(v) or _is_path(v)) for v in values
    )
    return has_plain_value and is_single_row(item)


def _first(value: object) -> object:
    return value[0] if isinstance(value, list | tuple) and value else value


def _is_table(value: object) -> bool:
    return isinstance(value, pd.DataFrame | Study) or hasattr(type(value), "to_pandas")


def _is_path(value: object) -> bool:
    has_ending = isinstance(value, str) and value.lower().endswith((*ENDINGS, ".db"))
    return has_ending or isinstance(value, os.PathLike)


def _sheets(source: Any) -> list[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return [Sheet(pd.DataFrame(source))]
    if _is_table(source):
        return [Sheet(source.to_pandas())]
    if not isinstance(source, Mapping | list | tuple):
        kind = type(source).__name__
        raise InputError(f"expected a path, a table, a list of dicts or a RAGAS result, not {kind}")
    if not source:
        raise InputError("there are no rows")
    if isinstance(source, Mapping):
        return find_sheets(source)
    # RAGAS's samples are pydantic models.
    rows = [r.model_dump(exclude_none=True) if hasattr(r, "model_dump") else r for r in source]
    return find_sheets(rows)
