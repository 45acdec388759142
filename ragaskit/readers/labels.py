"""People's labels, from a sheet or from beside the scores, tied to the rows that they judge.

A label belongs to what the person read, not to a configuration: it counts wherever the question
has that very answer and those contexts, and nowhere else.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ID, QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers.cells import FAILS, PASSES, read_scores, read_texts
from ragaskit.readers.columns import find_inputs, labelled_metric
from ragaskit.readers.flatten import flat_table
from ragaskit.readers.formats import read_sheets
from ragaskit.readers.printed_lists import read_lists
from ragaskit.study import Run, Study, fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.text import means_missing, plain_name

Sheets = str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame]

ITEM = "item"  # a sheet's column of codes: a hash of the question, then one of all that was shown

_HALF = np.uint64(32)
_BARE_NAMES = ("human", "label", "humanlabel", "人工", "标注", "人工标注")
_YES = (*PASSES, "y", "ok", "对", "√", "✔")
_NO = (*FAILS, "n", "x", "不是", "错", "×")


@dataclass
class Labels:
    # By configuration and metric, a row per label: the `replay` and `row` that it is of, its
    # `labeller`, and the `human` score from 0 to 1. That is NaN where the label is of no use.
    given: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)
    # The labels that were not used, by metric and cause: changed, unknown or unreadable.
    set_aside: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)  # with each one's SHA-256
    from_memory: bool = False

    def add(self, config: str, metric: str, rows: pd.DataFrame) -> None:
        parts = [self.given.get((config, metric)), rows[["replay", "row", "labeller", "human"]]]
        self.given[config, metric] = pd.concat(parts, ignore_index=True)

    def leave_out(self, metric: str, cause: str, names: pd.Series) -> None:
        if len(names):
            self.set_aside.setdefault((metric, cause), []).extend(names)


def shown_inputs(metric: Metric, run: Run) -> list[str]:
    """What a person must read to label a row, besides its question."""
    inputs = (REFERENCE, CONTEXTS, ANSWER)
    return [name for name in inputs if name in (metric.reads or inputs) and name in run.digests]


def codes_of(run: Run, shown: Sequence[str], by: str = QUESTION) -> Digests:
    """Each row's code. Its question is told `by` its text where the run has that, else by id."""
    questions = run.digests[by] if by in run.digests else fingerprint.digest(run.rows[ID])
    return _item_codes([questions, *(run.digests[name] for name in shown)])


def read_labels(study: Study, human: Sheets | None = None, encoding: str | None = None) -> Labels:
    """Tie the labels beside the scores, and those in `human`, to the study's rows."""
    labels = Labels()
    for run in study.runs:
        for column in run.rows.columns:
            metric = labelled_metric(column, run.scores.columns)
            if metric:
                given = _filled(run.rows[column], run.rows[ID], study.metrics[metric], labels)
                rows = given.assign(replay=run.replay, row=given.index, labeller=column)
                labels.add(run.config, metric, rows)
    if human is None:
        return labels
    for number, sheet in enumerate(human if isinstance(human, list | tuple) else [human]):
        with error_context(sheet if isinstance(sheet, str | os.PathLike) else "human"):
            tables = _tables_in(sheet, encoding, labels)
            if not sum(_read_sheet(flat_table(table), number, study, labels) for table in tables):
                wanted = " or ".join(f"human_{name}" for name in study.metrics)
                raise InputError(f"it has no label filled in, in a column named {wanted}")
    return labels


def _tables_in(sheet: object, encoding: str | None, labels: Labels) -> list[pd.DataFrame]:
    if isinstance(sheet, pd.DataFrame):
        labels.from_memory = True
        return [sheet]
    if not isinstance(sheet, str | os.PathLike):
        raise InputError(f"expected a path or a DataFrame, not {type(sheet).__name__}")
    path = Path(sheet).expanduser()
    labels.files[path] = fingerprint.of_file(path)
    return [part.table for part in read_sheets(path, encoding)]


def _read_sheet(table: pd.DataFrame, number: int, study: Study, labels: Labels) -> int:
    """Add a table's labels, and count them."""
    table = table.rename(columns=lambda n: n.lower() if n.lower() in (ITEM, CONFIG) else n)
    names, count = _row_names(table), 0
    for column in table.columns:
        metric = labelled_metric(column, study.metrics)
        if not metric and len(study.metrics) == 1 and plain_name(column) in _BARE_NAMES:
            (metric,) = study.metrics
        if not metric:
            continue
        given = _filled(table[column], names, study.metrics[metric], labels)
        if len(given):
            count += len(given)
            given["labeller"] = f"{number} {column}"
            _tie(given, _pairs(table, given, study, study.metrics[metric]), metric, labels)
    return count


def _row_names(table: pd.DataFrame) -> pd.Series:
    """How a message names each row of a sheet: by its question's id, else by its number."""
    column = find_inputs(table, {}).get(ID)
    numbers = pd.Series(table.index + 1).astype("str")
    return read_texts(table[column]).fillna(numbers) if column else numbers


def _filled(cells: pd.Series, names: pd.Series, metric: Metric, labels: Labels) -> pd.DataFrame:
    """The `name` and `human` score of each filled row. Yes is the top of the metric's scale."""
    texts = read_texts(cells).fillna("").str.strip().str.lower().str.rstrip(".。!")
    texts = texts.mask(texts.isin(_YES), str(metric.high))
    texts = texts.mask(texts.isin(_NO), str(metric.low))
    units = (pd.Series(read_scores(texts).values) - metric.low) / metric.span
    given = pd.DataFrame({"name": names, "human": units.where(units.between(0, 1))})
    given = given[~texts.map(means_missing)]
    labels.leave_out(metric.name, "unreadable", given["name"][given["human"].isna()])
    return given


def _pairs(table: pd.DataFrame, given: pd.DataFrame, study: Study, metric: Metric) -> pd.DataFrame:
    """Each label, by its `line` in the sheet, beside every row that asks its question.

    `is_same` says whether the row also has the answer and contexts that were labelled.
    """
    configs = read_texts(table[CONFIG])[given.index] if CONFIG in table else pd.Series()
    names_configs = configs.isin(study.configs).any()
    parts, shows_whose = [], True
    for run in [run for run in study.runs if metric.name in run.scores]:
        theirs, ours, shown = _codes(table, run, metric)
        shows_whose &= ANSWER in shown or CONTEXTS in shown
        own = given[configs == run.config] if names_configs else given
        lines = own.assign(line=own.index, code=theirs[own.index], asks=theirs[own.index] >> _HALF)
        # The same item on several lines was labelled by several people.
        lines["labeller"] += lines.groupby("code").cumcount().astype("str")
        pairs = lines.merge(pd.DataFrame({"asks": ours >> _HALF, "row": range(len(run))}))
        pairs["is_same"] = pairs["code"] == ours[pairs["row"]]
        parts.append(pairs.assign(config=run.config, replay=run.replay))
    pairs = pd.concat(parts, ignore_index=True)
    if not (names_configs or shows_whose) and pairs[CONFIG][pairs["is_same"]].nunique() > 1:
        raise InputError(
            "its labels could be of any configuration. Add a column `config`, or the answers or "
            "contexts that were labelled"
        )
    return pairs


def _tie(given: pd.DataFrame, pairs: pd.DataFrame, metric: str, labels: Labels) -> None:
    """Give each label to the rows that have what was labelled, and name those that fit none."""
    same = pairs[pairs["is_same"]]
    unused = given[given["human"].notna() & ~given.index.isin(same["line"])]
    is_asked = unused.index.isin(pairs["line"])
    labels.leave_out(metric, "changed", unused["name"][is_asked])
    labels.leave_out(metric, "unknown", unused["name"][~is_asked])

    pairs["human"] = pairs["human"].where(pairs["is_same"])
    lines = {str(config): set(rows["line"]) for config, rows in same.groupby(CONFIG)}
    for config, own in lines.items():
        # One that only happens to share some answers with the labelled one was not sampled.
        if not any(own < other and len(own) < 0.8 * len(other) for other in lines.values()):
            labels.add(config, metric, pairs[pairs[CONFIG] == config])


def _codes(table: pd.DataFrame, run: Run, metric: Metric) -> tuple[Digests, Digests, list[str]]:
    """The codes of a sheet's rows and of a run's, and the inputs that they stand for."""
    shown = shown_inputs(metric, run)
    if ITEM in table:
        digits = read_texts(table[ITEM]).str.lower().str.extract(r"q([0-9a-f]{16})")[0]
        if digits.notna().any():
            codes = [int(code, 16) for code in digits.fillna("0")]
            return np.array(codes, np.uint64), codes_of(run, shown), shown
    # A sheet with no codes is matched by whatever it shows.
    inputs = find_inputs(table, {})
    by = QUESTION if QUESTION in inputs and QUESTION in run.digests else ID
    if by not in inputs:
        raise InputError(f"it needs a column {ITEM}, {QUESTION} or {ID} to say what was labelled")
    shown = [name for name in shown if name in inputs and name != REFERENCE]
    digests = []
    for name in (by, *shown):
        cells = table[inputs[name]]
        if name == CONTEXTS:
            digests.append(fingerprint.digest(read_lists(cells, _row_names(table), _unnumbered)))
        else:
            digests.append(fingerprint.digest(read_texts(cells)))
    return _item_codes(digests), codes_of(run, shown, by), shown


def _item_codes(digests: Sequence[Digests]) -> Digests:
    """Half a hash of the first column, the question, then half of one of all the columns."""
    return np.asarray((digests[0] >> _HALF << _HALF) | (fingerprint.combine(digests) >> _HALF))


def _unnumbered(text: str) -> list[str]:
    """The contexts in a cell of `label_sheet`'s. Any other text is one context."""
    return re.split(r"\n\n\(\d+\) ", text.removeprefix("(1) "))
