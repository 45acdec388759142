"""What each column of a table holds: an input such as the question, or a metric's scores.

What the user says in `columns=` comes first. The rest is told from names and cells.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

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
from ragaskit.readers.sheet import is_unnamed
from ragaskit.text import plain_name

Columns = Mapping[str, str]  # column: meaning
Inputs = dict[str, str]  # role: column
Metrics = dict[str, tuple[str, Scores]]  # metric: its column, and the scores in that

IGNORE = "ignore"

# RAGAS's names before 0.2.
_OLD_NAMES = {
    "question": QUESTION,
    "groundtruth": REFERENCE,
    "answer": ANSWER,
    "contexts": CONTEXTS,
}
_REMARK = re.compile(r"reason|note|comment|expla|备注|理由|原因", re.I)
_ROUNDING = 1e-6


@dataclass
class ReadOptions:
    """What the user told `load`, and what it has met so far in the tables that it read."""

    columns: Columns = field(default_factory=dict)
    encoding: str | None = None
    scaled_metrics: Sequence[str] = ()  # the plain names of those whose scale was stated
    columns_seen: list[str] = field(default_factory=list)
    maybe_scores: list[str] = field(default_factory=list)  # ignored columns that look like scores


def stated_columns(table: pd.DataFrame, columns: Columns) -> dict[str, str]:
    """The part of `columns=` that concerns this table. A pair may be written either way round."""
    stated: dict[str, str] = {}
    for name, given in columns.items():
        if name not in table:
            name, given = given, name
        if name not in table:
            continue
        meaning = _meaning(given)
        earlier = [other for other in stated if stated[other] == meaning]
        if earlier and meaning not in (IGNORE, CONFIG):
            raise InputError(f"only one column can be {meaning}, not {earlier[0]!r} and {name!r}")
        stated[name] = meaning
    return stated


def with_declared_metrics(
    table: pd.DataFrame, stated: Columns, scaled: Sequence[str], listed: Iterable[str]
) -> dict[str, str]:
    """Add the columns that the user `scaled`, and those that the file `listed` as metrics."""
    stated = dict(stated)
    for column in table.columns:
        if plain_name(column) in scaled and not names.is_familiar(column):
            stated.setdefault(column, column)
    for column in sorted(listed, key=len):
        name = column.removeprefix("scores.")
        metric = catalogue.canonical(name)
        if column in table:
            stated.setdefault(column, metric if metric and metric not in stated.values() else name)
    return stated


def _stated_metrics(stated: Columns) -> dict[str, str]:
    others = (*names.ROLES, IGNORE)
    return {
        n: given for n, given in stated.items() if given not in others and not _holds_labels(given)
    }


def _holds_labels(name: str) -> bool:
    """Whether a name is that of people's labels for a listed metric."""
    return names.is_human(name) and names.has_metric(name)


def _meaning(given: str) -> str:
    if given.lower() == IGNORE:
        return IGNORE
    if plain_name(given) in ("config", "configuration"):
        return CONFIG
    return catalogue.canonical(given) or names.listed_role(given) or given


def merge_duplicates(table: pd.DataFrame, stated: Columns) -> pd.DataFrame:
    """Make one column of two that name the same thing, as when two RAGAS versions were stacked."""
    first_of: dict[str, str] = {}
    for name in [name for name in table.columns if name not in stated]:
        meaning = catalogue.canonical(name) or _OLD_NAMES.get(plain_name(name), name)
        first = first_of.setdefault(plain_name(meaning), name)
        if first == name or meaning in stated.values():
            continue
        gaps = are_blank(table[first])
        both = table.loc[~gaps & ~are_blank(table[name]), [first, name]].reset_index(drop=True)
        if read_texts(both[first]).str.strip().equals(read_texts(both[name]).str.strip()):
            merged = table[first].astype(object).mask(gaps, table[name].astype(object))
            table = table.assign(**{first: merged}).drop(columns=name)
        elif names.is_familiar(name) and _are_alike(both[first], both[name]):
            raise InputError(
                f"the columns {first!r} and {name!r} both name {meaning}, and they differ. Delete "
                f"one, or pass --column '{name}=ignore' (columns= in Python)"
            )
    return table


def _are_alike(first: pd.Series, second: pd.Series) -> bool:
    """Pass and fail beside the scores that they follow from are another metric."""
    return read_scores(first).are_verdicts == read_scores(second).are_verdicts


def find_inputs(table: pd.DataFrame, stated: Columns) -> Inputs:
    """The column of each input that the table has."""
    found = {role: name for name, role in stated.items() if role in names.ROLES and name in table}
    free = [name for name in table.columns if name not in stated and not names.has_metric(name)]
    named = [name for name in free if names.role_of(name)]
    named.sort(key=names.rank_of)
    if len(names.roles_among(named)) < len(named):  # of two for one role, take one that is filled
        named.sort(key=lambda name: table[name].array.isna().all())
    for name in named:
        found.setdefault(str(names.role_of(name)), name)
    for name in [name for name in free if name not in named]:
        if QUESTION not in found and names.are_questions(first_texts(table[name], 50)):
            found[QUESTION] = name
        elif ID not in found and name == table.columns[0] and _is_index_of_ids(table[name]):
            found[ID] = name
    return {r: found[r] for r in names.ROLES if r in found and r not in (CONFIG, REPLAY)}


def question_key(inputs: Inputs) -> str | None:
    """The column that tells one question from another."""
    return inputs.get(QUESTION) or inputs.get(ID)


def _is_index_of_ids(column: pd.Series) -> bool:
    """Whether this is a saved index of names such as `q7`, and not of positions."""
    if not is_unnamed(str(column.name)):
        return False
    texts = first_texts(column)
    return 2 * sum(map(str.isdigit, texts)) < len(texts) and names.look_like_ids(texts)


def labelled_metric(column: str, metrics: Iterable[str]) -> str | None:
    """The one of `metrics` for which a column holds people's labels.

    >>> labelled_metric("human_faithfulness_li", ["context_recall", "faithfulness"])
    'faithfulness'
    """
    if not names.is_human(column) or _REMARK.search(column):
        return None
    rest = names.HUMAN.sub("", names.spaced_words(column))
    own = list(metrics)
    for mention in catalogue.mentions(rest, own):
        if mention.metric in own:
            return mention.metric
        # Beside `human_faithfulness`, the judge's column is often `llm_faithfulness`.
        alike = [name for name in own if catalogue.split_name(name)[0] == mention.metric]
        if len(alike) == 1:
            return alike[0]
    return None


def numeric_columns(table: pd.DataFrame, inputs: Inputs, stated: Columns) -> dict[str, Scores]:
    """The numbers in each column that is no input or label, and could hold scores."""
    numbers = {}
    others = [name for name in table.columns if not names.is_human(name)]
    for name in table.columns:
        is_input = name in inputs.values() or (names.role_of(name) and not names.has_metric(name))
        if name in stated:
            is_wanted = name in _stated_metrics(stated)
        elif is_input or is_unnamed(name) or _holds_labels(name) or labelled_metric(name, others):
            is_wanted = False
        else:
            is_wanted = bool(catalogue.canonical(name)) or could_be_scores(table[name])
        if is_wanted:
            numbers[name] = read_scores(table[name])
    return numbers


def may_be_a_metric(name: str, stated: Columns) -> bool:
    """Whether a column's name allows it to hold scores. `faithfulness_std` does not."""
    if name in stated or catalogue.canonical(name):
        return True
    metric, rest = catalogue.split_name(name)
    return not names.rules_out_a_score(rest if metric else name)


def find_metrics(numbers: Mapping[str, Scores], stated: Columns) -> Metrics:
    """The metrics among the columns of numbers, in the order of those columns."""
    taken = {name: metric for name, metric in _stated_metrics(stated).items() if name in numbers}
    free = [name for name in numbers if name not in stated and not name.endswith("_context_ids")]
    scored = [name for name in free if _looks_like_scores(name, numbers[name])]
    # A metric's name goes to a column called nothing else, and to numbers before pass and fail.
    for name in sorted(scored, key=lambda n: (not catalogue.canonical(n), numbers[n].are_verdicts)):
        # Leave out the nesting that a JSON file put around the name.
        path = [step for step in name.strip().split(".") if not catalogue.FILLER.fullmatch(step)]
        own = ".".join(path) or name.rpartition(".")[2]
        listed = catalogue.canonical(name) or catalogue.canonical(own.rpartition(".")[2])
        untaken = [n for n in (listed or own, own, name) if n not in taken.values()]
        if untaken and listed not in stated.values():
            taken[name] = untaken[0]
    return {taken[name]: (name, numbers[name]) for name in numbers if name in taken}


def vary_from_0_to_1(scores: Scores) -> bool:
    known = scores.known
    if scores.are_verdicts or len(known) <= len(scores.unreadable):
        return False
    return bool(0 <= known.min() < known.max() <= 1 + _ROUNDING)


def is_percentages(metric: str, column: str, scores: Scores) -> bool:
    """Whether a metric of 0 to 1 is written from 0 to 100. A few scores above 1 are only strays."""
    known, facts = scores.known, catalogue.METRICS.get(metric)
    if not facts or facts.high != 1 or not 1 + _ROUNDING < known.max(initial=0) <= 100:
        return False
    return "%" in column or bool(np.median(known[known > 0]) > 10)


def _looks_like_scores(name: str, scores: Scores) -> bool:
    """Numbers from 0 to 1 may be scores. Larger ones, and true or false, need a name to match."""
    if catalogue.canonical(name):
        return True
    known = scores.known
    if len(known) <= len(scores.unreadable) or not may_be_a_metric(name, {}):
        return False
    if names.has_metric(name) or names.suggests_a_rating(name):
        return bool(known.min() >= -1 and known.max() <= 100)
    if scores.are_verdicts:
        return names.names_an_outcome(name)
    strays = np.count_nonzero((known < 0) | (known > 1 + _ROUNDING))  # which the audit reports
    return bool(strays <= (len(known) + 40) // 50)
