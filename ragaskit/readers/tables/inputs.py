"""Which column holds the question, the reference, the answer and the other inputs."""

import re

import pandas as pd
import pyarrow as pa

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers import names
from ragaskit.readers.cells import are_blank, first_texts, read_texts
from ragaskit.readers.printed_lists import read_lists
from ragaskit.readers.sheet import is_unnamed
from ragaskit.readers.tables import choices
from ragaskit.readers.tables.choices import Columns
from ragaskit.text import plain_name

Inputs = dict[str, str]  # role: column

# RAGAS's names before 0.2. A table that has both names for one input must agree with itself.
_OLD_NAMES = {
    QUESTION: "question",
    REFERENCE: "groundtruth",
    ANSWER: "answer",
    CONTEXTS: "contexts",
}
_SERIAL = re.compile(r"[0-9a-f-]{8,}|\d+")


def find_inputs(table: pd.DataFrame, chosen: Columns) -> tuple[pd.DataFrame, Inputs]:
    """The inputs, and the table with any two columns for one input made into one."""
    given = {role: name for name, role in chosen.items() if role in names.ROLES and name in table}
    free = [name for name in table.columns if name not in chosen]
    found = dict(given)
    for role, (best, *others) in _named_columns(table, free).items():
        if role not in given:
            found[role] = best
            for twin in (name for name in others if _are_twins(best, name, role)):
                table = table.assign(**{best: _merged(table[best], table[twin], role)})
    nameless = [name for name in free if not names.role_of(name) and not names.metric_of(name)]
    found = _known_by_cells(table, nameless, found) | found
    grouping = (catalogue.CONFIG, catalogue.REPLAY)
    return table, {
        role: found[role] for role in names.ROLES if role in found and role not in grouping
    }


def asking_column(inputs: Inputs) -> str | None:
    """The column that tells one question from another."""
    return inputs.get(QUESTION) or inputs.get(ID)


def look_like_ids(texts: list[str]) -> bool:
    """`q1, q2, q3` differ by their numbers; `dense, hybrid, rerank` by their words."""
    return 2 * len({_SERIAL.sub("#", text) for text in texts}) <= len(set(texts))


def _named_columns(table: pd.DataFrame, free: list[str]) -> dict[str, list[str]]:
    """Each role's columns, the best first. An empty column loses to any other."""
    ranked = [
        (role, name) for name in free if (role := names.role_of(name)) and not names.metric_of(name)
    ]
    ranked.sort(key=lambda pair: (table[pair[1]].array.isna().all(), pair[0].rank))
    columns: dict[str, list[str]] = {}
    for found, name in ranked:
        columns.setdefault(found.role, []).append(name)
    return columns


def _known_by_cells(table: pd.DataFrame, nameless: list[str], found: Inputs) -> Inputs:
    """Questions under a heading in any language, and ids in an index that has no heading."""
    known = {}
    asking = (name for name in nameless if names.are_questions(first_texts(table[name], 50)))
    if QUESTION not in found and (name := next(asking, None)):
        known[QUESTION] = name
    index = [name for name in nameless[:1] if is_unnamed(name) and name not in known.values()]
    if ID not in found and index and index[0] == table.columns[0]:
        texts = first_texts(table[index[0]])
        if 2 * sum(map(str.isdigit, texts)) < len(texts) and look_like_ids(texts):
            known[ID] = index[0]
    return known


def _are_twins(first: str, second: str, role: str) -> bool:
    spellings = {plain_name(first), plain_name(second)}
    return role in _OLD_NAMES and spellings <= {plain_name(role), _OLD_NAMES[role]}


def _merged(first: pd.Series, second: pd.Series, role: str) -> pd.Series:
    """Two columns for one input, as when results of two RAGAS versions were stacked."""
    gaps = are_blank(first)
    both = ~gaps & ~are_blank(second)
    if _comparable(first[both], role) != _comparable(second[both], role):
        raise choices.ambiguity(str(first.name), str(second.name), role)
    return first.astype(object).mask(gaps, second.astype(object)) if gaps.any() else first


def _comparable(column: pd.Series, role: str) -> list[object]:
    if role == CONTEXTS:
        return list(pa.array(read_lists(column, column.index.to_series() + 1)).to_pylist())
    return list(read_texts(column).str.strip())
