"""What each column of a table holds: an input such as the question, or a metric's scores.

What the user says in `columns=` comes first. The rest is told from names and cells.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ID, QUESTION, REFERENCE, REPLAY
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.cells import (
    Scores,
    are_blank,
    could_be_scores,
    first_texts,
    read_scores,
    read_texts,
)
from ragaskit.readers.printed_lists import read_lists
from ragaskit.readers.sheet import is_unnamed
from ragaskit.text import plain_name

Columns = Mapping[str, str]  # column: meaning
Inputs = dict[str, str]  # role: column

IGNORE = "ignore"

# RAGAS's names before 0.2. A table that has both names for one input must agree with itself.
_OLD_NAMES = {
    QUESTION: "question",
    REFERENCE: "groundtruth",
    ANSWER: "answer",
    CONTEXTS: "contexts",
}
_ROUNDING = 1e-6


class ScoreColumn(NamedTuple):
    column: str
    scores: Scores


Metrics = dict[str, ScoreColumn]


def chosen_in(table: pd.DataFrame, columns: Columns) -> dict[str, str]:
    """The part of `columns=` that concerns this table. A pair may be written either way round."""
    chosen: dict[str, str] = {}
    for name, given in columns.items():
        if name not in table:
            name, given = given, name
        if name not in table:
            continue
        meaning = _meaning(given)
        rivals = [other for other in chosen if chosen[other] == meaning]
        if rivals and meaning not in (IGNORE, CONFIG):
            raise InputError(f"only one column can be {meaning}, not {rivals[0]!r} and {name!r}")
        chosen[name] = meaning
    return chosen


def chosen_metrics(chosen: Columns) -> dict[str, str]:
    return {name: given for name, given in chosen.items() if given not in (*names.ROLES, IGNORE)}


def _meaning(given: str | None) -> str:
    if not given or given.lower() == IGNORE:
        return IGNORE
    if plain_name(given) in ("config", "configuration"):
        return CONFIG
    return catalogue.canonical(given) or names.listed_role(given) or given


def find_inputs(table: pd.DataFrame, chosen: Columns) -> tuple[pd.DataFrame, Inputs]:
    """The inputs, and the table with any two columns for one input made into one."""
    stated = {role: name for name, role in chosen.items() if role in names.ROLES and name in table}
    free = [name for name in table.columns if name not in chosen and not names.has_metric(name)]
    named = [name for name in free if names.role_of(name)]
    named.sort(key=lambda name: (table[name].array.isna().all(), names.rank_of(name)))
    found = dict(stated)
    for name in named:
        role = str(names.role_of(name))
        best = found.setdefault(role, name)
        if best != name and role not in stated and _are_old_and_new(best, name, role):
            table = table.assign(**{best: _merged_inputs(table[best], table[name], role)})

    for name in free:
        if name in named:
            continue
        if QUESTION not in found and names.are_questions(first_texts(table[name], 50)):
            found[QUESTION] = name
        elif ID not in found and name == table.columns[0] and _is_index_of_ids(table[name]):
            found[ID] = name
    roles = [role for role in names.ROLES if role in found and role not in (CONFIG, REPLAY)]
    return table, {role: found[role] for role in roles}


def asking_column(inputs: Inputs) -> str | None:
    """The column that tells one question from another."""
    return inputs.get(QUESTION) or inputs.get(ID)


def _is_index_of_ids(column: pd.Series) -> bool:
    """Whether this is a saved index of names such as `q7`, and not of positions."""
    if not is_unnamed(str(column.name)):
        return False
    texts = first_texts(column)
    return 2 * sum(map(str.isdigit, texts)) < len(texts) and names.look_like_ids(texts)


def _are_old_and_new(first: str, second: str, role: str) -> bool:
    spellings = {plain_name(first), plain_name(second)}
    return role in _OLD_NAMES and spellings <= {plain_name(role), _OLD_NAMES[role]}


def _merged_inputs(first: pd.Series, second: pd.Series, role: str) -> pd.Series:
    """Two columns for one input, as when results of two RAGAS versions were stacked."""
    gaps = are_blank(first)
    both = ~gaps & ~are_blank(second)
    if _contents(first[both], role) != _contents(second[both], role):
        raise _ambiguity(str(first.name), str(second.name), role)
    return first.astype(object).mask(gaps, second.astype(object)) if gaps.any() else first


def _contents(column: pd.Series, role: str) -> list[object]:
    if role == CONTEXTS:
        return list(pa.array(read_lists(column, column.index.to_series() + 1)).to_pylist())
    return list(read_texts(column).str.strip())


def read_numbers(table: pd.DataFrame, inputs: Inputs, chosen: Columns) -> dict[str, Scores]:
    """The numbers in each column that is no input and could hold scores."""
    numbers = {}
    for name in table.columns:
        if name in chosen:
            is_wanted = name in chosen_metrics(chosen)
        elif catalogue.canonical(name):
            is_wanted = True
        elif name in inputs.values() or (names.role_of(name) and not names.has_metric(name)):
            is_wanted = False
        else:
            is_wanted = not is_unnamed(name) and could_be_scores(table[name])
        if is_wanted:
            numbers[name] = read_scores(table[name])
    return numbers


def may_be_a_metric(name: str, chosen: Columns) -> bool:
    """Whether a column's name allows it to hold scores. `faithfulness_std` does not."""
    if name in chosen or catalogue.canonical(name):
        return True
    metric, rest = catalogue.split_name(name)
    return not names.rules_out_a_score(rest if metric else name)


def find_metrics(numbers: Mapping[str, Scores], chosen: Columns) -> Metrics:
    """The metrics among the columns of numbers, in the order of those columns."""
    stated = {m: name for name, m in chosen_metrics(chosen).items() if name in numbers}
    metrics = {metric: ScoreColumn(name, numbers[name]) for metric, name in stated.items()}
    free = [ScoreColumn(name, scores) for name, scores in numbers.items() if name not in chosen]
    for column in sorted(free, key=_precedence):
        metric = catalogue.canonical(column.column)
        if not metric:
            if may_be_a_metric(column.column, chosen) and _looks_like_scores(column):
                _add_custom(metrics, column)
        elif metric not in metrics:
            metrics[metric] = column
        elif column.scores.are_verdicts != metrics[metric].scores.are_verdicts:
            _add_custom(metrics, column)  # pass or fail, beside the score that it follows from
        elif metric not in stated:
            metrics[metric] = _merged_scores(metrics[metric], column, metric)

    # `length_grade` is a score when it stands beside `recall_grade`.
    endings = {_last_word(column.column) for column in metrics.values()} - {""}
    taken = {column.column for column in metrics.values()}
    for column in free:
        is_left = column.column not in taken and not names.has_metric(column.column)
        if is_left and _last_word(column.column) in endings and runs_from_0_to_1(column.scores):
            _add_custom(metrics, column)
    order = list(numbers)
    return dict(sorted(metrics.items(), key=lambda pair: order.index(pair[1].column)))


def runs_from_0_to_1(scores: Scores) -> bool:
    known = scores.known
    if len(known) <= len(scores.unreadable):
        return False
    return bool(known.min() >= 0 and known.max() <= 1 + _ROUNDING)


def is_percentages(metric: str, column: ScoreColumn) -> bool:
    """Whether a metric of 0 to 1 is written from 0 to 100. A few scores above 1 are only strays."""
    known, facts = column.scores.known, catalogue.METRICS.get(metric)
    if not facts or facts.high != 1 or not 1 + _ROUNDING < known.max(initial=0) <= 100:
        return False
    return "%" in column.column or bool(np.median(known[known > 0]) > 10)


def _precedence(column: ScoreColumn) -> tuple[bool, bool, bool]:
    """A metric's name goes to a column called nothing else, and to numbers before pass and fail."""
    scores = column.scores
    return not catalogue.canonical(column.column), not len(scores.known), scores.are_verdicts


def _looks_like_scores(column: ScoreColumn) -> bool:
    """Numbers from 0 to 1 may be scores. Larger ones, and true or false, need a name to match."""
    name, known = column.column, column.scores.known
    if len(known) <= len(column.scores.unreadable):
        return False
    if names.has_metric(name) or names.suggests_a_rating(name):
        return bool(known.min() >= -1 and known.max() <= 100)
    if column.scores.are_verdicts:
        return names.names_an_outcome(name)
    return runs_from_0_to_1(column.scores)


def _add_custom(metrics: Metrics, column: ScoreColumn) -> None:
    """Add a column under its own name, less the nesting that a JSON file put around it."""
    path = column.column.strip().split(".")
    name = ".".join(step for step in path if not catalogue.FILLER.fullmatch(step)) or path[-1]
    # The key `faithfulness` is that metric, whichever object it stands in.
    listed = catalogue.canonical(name.rpartition(".")[2])
    twin = next((other for other in metrics if plain_name(other) == plain_name(name)), None)
    if listed and listed not in metrics:
        metrics[listed] = column
    elif twin is None:
        metrics[name] = column
    elif not _differ(metrics[twin], column):
        metrics[twin] = _merged_scores(metrics[twin], column, twin)
    else:
        metrics[f"{column.column} (2)" if column.column in metrics else column.column] = column


def _last_word(name: str) -> str:
    words = names.spaced_words(name).split()
    return words[-1] if len(words) > 1 and words[-1].isalpha() else ""


def _differ(first: ScoreColumn, second: ScoreColumn) -> bool:
    return bool((np.abs(first.scores.values - second.scores.values) > _ROUNDING).any())


def _merged_scores(first: ScoreColumn, second: ScoreColumn, metric: str) -> ScoreColumn:
    """Two columns for one metric, as when results of two RAGAS versions were stacked."""
    if _differ(first, second):
        raise _ambiguity(first.column, second.column, metric)
    values = np.where(np.isnan(first.scores.values), second.scores.values, first.scores.values)
    return ScoreColumn(first.column, replace(first.scores, values=values))


def _ambiguity(first: str, second: str, meaning: str) -> InputError:
    if first.strip() == second.strip():
        return InputError(f"two columns are named {first!r}, and they differ. Rename or delete one")
    return InputError(
        f"the columns {first!r} and {second!r} both name {meaning}, and they differ. Choose with "
        f"columns={{{second!r}: 'ignore'}}, or --column '{second}=ignore' on the command line"
    )
