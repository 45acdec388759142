"""People's labels, from a sheet or from beside the scores, tied to the rows that they judge.

A label belongs to what the person read, not to a configuration: it counts wherever the question
has that very answer and those contexts, and nowhere else.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ID, QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers.cells import read_scores, read_texts
from ragaskit.readers.columns import find_inputs, labelled_metric
from ragaskit.readers.formats import read_sheets
from ragaskit.readers.printed_lists import read_lists
from ragaskit.readers.runs import plain_table
from ragaskit.study import Run, fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.study.panel import Panel, by_metric
from ragaskit.text import means_missing, plain_name

Sheets = str | os.PathLike[str] | pd.DataFrame | Sequence[str | os.PathLike[str] | pd.DataFrame]

ITEM = "item"  # a sheet's column of codes: a hash of the question, then one of all that was shown

_HALF = np.uint64(32)
_BARE_NAMES = ("human", "label", "humanlabel", "人工", "标注", "人工标注")
_YES = (
    "yes",
    "y",
    "true",
    "pass",
    "ok",
    "correct",
    "是",
    "对",
    "通过",
    "正确",
    "√",
    "✓",
    "✔",
    "✅",
)
_NO = (
    "no",
    "n",
    "false",
    "fail",
    "x",
    "incorrect",
    "否",
    "不是",
    "错",
    "不通过",
    "错误",
    "×",
    "✗",
    "❌",
)


@dataclass
class Labels:
    # A row per label: the question's `place`, the `labeller`, and the `human` and `judge` scores
    # from 0 to 1.
    tied: dict[Panel, pd.DataFrame] = field(default_factory=dict)
    # The labels that were not used, by metric and cause: changed, unknown or unreadable.
    set_aside: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    # The panels that lost so many labels to changes that the rest are no random sample.
    thinned: set[Panel] = field(default_factory=set)
    files: dict[Path, str] = field(default_factory=dict)  # with each one's SHA-256
    from_memory: bool = False


def shown_inputs(metric: Metric, run: Run) -> list[str]:
    """What a person must read to label a row, besides its question."""
    inputs = (REFERENCE, CONTEXTS, ANSWER)
    return [name for name in inputs if name in (metric.reads or inputs) and name in run.digests]


def item_codes(questions: Digests, shown: Sequence[Digests]) -> Digests:
    content = fingerprint.combine([questions, *shown])
    return np.asarray((questions >> _HALF << _HALF) | (content >> _HALF))


def codes_of(run: Run, shown: Sequence[str], by: str = QUESTION) -> Digests:
    """Each row's code. Its question is told `by` its text where the run has that, else by id."""
    questions = run.digests[by] if by in run.digests else fingerprint.digest(run.rows[ID])
    return item_codes(questions, [run.digests[name] for name in shown])


def read_labels(panels: Sequence[Panel], human: Sheets | None = None) -> Labels:
    """Tie the labels in `human`, and those beside the scores, to the panels' questions."""
    labels = Labels()
    for panel in panels:
        for run in panel.runs:
            for column in run.rows.columns:
                if labelled_metric(column, run.scores.columns) == panel.metric.name:
                    values = _values(run.rows[column], panel.metric, run.rows[ID], labels)
                    _add(labels, panel, run, pd.DataFrame({"human": values, "labeller": column}))
    sheets = [] if human is None else human if isinstance(human, list | tuple) else [human]
    for number, sheet in enumerate(sheets):
        path = Path(sheet).expanduser() if isinstance(sheet, str | os.PathLike) else None
        labels.from_memory |= path is None
        with error_context(path or "human"):
            if path:
                tables = [part.table for part in read_sheets(path)]
                labels.files[path] = fingerprint.of_file(path)
            elif isinstance(sheet, pd.DataFrame):
                tables = [sheet]
            else:
                raise InputError(f"expected a path or a DataFrame, not {type(sheet).__name__}")
            found = [_read_sheet(plain_table(table), number, panels, labels) for table in tables]
            if not any(found):
                wanted = " or ".join(f"human_{name}" for name in by_metric(list(panels)))
                raise InputError(f"it has no label filled in, in a column named {wanted}")
    return labels


def _read_sheet(table: pd.DataFrame, number: int, panels: Sequence[Panel], labels: Labels) -> bool:
    """Add a table's labels, and say whether it had any."""
    peers, has_any = by_metric(list(panels)), False
    table = table.rename(
        columns={n: n.lower() for n in table.columns if n.lower() in (ITEM, CONFIG)}
    )
    names = _row_names(table)
    for column in table.columns:
        metric = labelled_metric(column, peers)
        if not metric and len(peers) == 1 and plain_name(column) in _BARE_NAMES:
            (metric,) = peers
        if metric and not read_texts(table[column]).fillna("").map(means_missing).all():
            has_any = True
            values = _values(table[column], peers[metric][0].metric, names, labels)
            given = pd.DataFrame({"human": values, "name": names}).dropna(subset="human")
            _tie(table, given.assign(labeller=f"{number} {column}"), peers[metric], labels)
    return has_any


def _row_names(table: pd.DataFrame) -> pd.Series:
    """How a message names each row of a sheet: by its question's id, else by its number."""
    column = find_inputs(table, {}).get(ID)
    numbers = pd.Series(table.index + 1).astype("str")
    return read_texts(table[column]).fillna(numbers) if column else numbers


def _values(cells: pd.Series, metric: Metric, names: pd.Series, labels: Labels) -> pd.Series:
    """Labels from 0 to 1. Yes is the top of the metric's scale, and no the bottom."""
    texts = read_texts(cells).fillna("").str.strip().str.lower().str.rstrip(".。!")
    words = dict.fromkeys(_YES, str(metric.high)) | dict.fromkeys(_NO, str(metric.low))
    values = (pd.Series(read_scores(texts.replace(words)).values) - metric.low) / metric.span
    values = values.where(values.between(0, 1))
    _set_aside(labels, metric.name, "unreadable", names[values.isna() & ~texts.map(means_missing)])
    return values


def _tie(table: pd.DataFrame, given: pd.DataFrame, peers: list[Panel], labels: Labels) -> None:
    """Give each of a sheet's labels to the rows that have what its own row shows."""
    configs = read_texts(table[CONFIG])[given.index] if CONFIG in table else pd.Series()
    is_assigned = configs.isin([panel.config for panel in peers]).any()
    matches: dict[Panel, list[tuple[Run, pd.DataFrame]]] = {}
    asked: dict[Panel, set[int]] = {}
    is_blind = False
    for panel in peers:
        own = given[configs == panel.config] if is_assigned else given
        for run in panel.runs:
            theirs, ours, shown = _codes(table, run, panel.metric)
            is_blind |= not is_assigned and not {ANSWER, CONTEXTS} & set(shown)
            coded = own.assign(code=theirs[own.index]).reset_index(names="line")
            # The same item on several rows was labelled by several people.
            coded["labeller"] += coded.groupby("code").cumcount().astype("str")
            rows = pd.DataFrame({"code": ours}).reset_index(names="row")
            matches.setdefault(panel, []).append((run, coded.merge(rows).set_index("row")))
            is_asked = np.isin(theirs[own.index] >> _HALF, ours >> _HALF)
            asked.setdefault(panel, set()).update(own.index[is_asked])

    lines = {
        p: {line for _, rows in found for line in rows["line"]} for p, found in matches.items()
    }
    if is_blind and sum(map(bool, lines.values())) > 1:
        raise InputError(
            "its labels could be of any configuration. Add a column `config`, or the answers or "
            "contexts that were labelled"
        )
    unused = set(given.index).difference(*lines.values())
    changed = unused & set().union(*asked.values())
    for cause, lost in {"changed": changed, "unknown": unused - changed}.items():
        _set_aside(labels, peers[0].metric.name, cause, given["name"][sorted(lost)])
    for panel, own_lines in lines.items():
        # Where a configuration only happens to equal the one that was labelled, is no sample.
        if any(own_lines < other and len(own_lines) < 0.8 * len(other) for other in lines.values()):
            continue
        for run, rows in matches[panel]:
            _add(labels, panel, run, rows)
        missed = set(given["name"][list(changed & asked[panel])]) - set(
            given["name"][list(own_lines)]
        )
        if len(missed) > 0.1 * len(own_lines):
            labels.thinned.add(panel)


def _codes(table: pd.DataFrame, run: Run, metric: Metric) -> tuple[Digests, Digests, list[str]]:
    """The codes of a sheet's rows and of a run's, and the inputs that they stand for."""
    shown = shown_inputs(metric, run)
    if ITEM in table:
        digits = read_texts(table[ITEM]).str.lower().str.extract(r"q([0-9a-f]{16})")[0].dropna()
        if len(digits):
            codes = [int(code, 16) for code in digits.reindex(table.index, fill_value="0")]
            return np.array(codes, np.uint64), codes_of(run, shown), shown
    # A sheet of the user's own making is matched by whatever it shows.
    inputs: Mapping[str, str] = find_inputs(table, {})
    by = QUESTION if QUESTION in inputs and QUESTION in run.digests else ID
    if by not in inputs:
        raise InputError(f"it needs a column {ITEM}, {QUESTION} or {ID} to say what was labelled")
    shown = [name for name in shown if name in inputs and name != REFERENCE]
    digests = []
    for name in (by, *shown):
        column = table[inputs[name]]
        cells = read_lists(column, _row_names(table)) if name == CONTEXTS else read_texts(column)
        digests.append(fingerprint.digest(cells))
    return item_codes(digests[0], digests[1:]), codes_of(run, shown, by), shown


def _add(labels: Labels, panel: Panel, run: Run, given: pd.DataFrame) -> None:
    """Add labels that are indexed by the run's rows. One on a row with no score is of no use."""
    rows = given.index.to_numpy(dtype=int)
    about = {"place": panel.roster.places[run][rows], "judge": panel.usable(run)[rows].clip(0, 1)}
    tied = given[["labeller", "human"]].assign(**about).dropna()
    if len(tied):
        labels.tied[panel] = pd.concat([labels.tied.get(panel), tied], ignore_index=True)


def _set_aside(labels: Labels, metric: str, cause: str, names: pd.Series) -> None:
    if len(names):
        labels.set_aside.setdefault((metric, cause), []).extend(names)
