"""Which column of a table holds which input, and which hold scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ragaskit import catalogue
from ragaskit.catalogue import CONTEXTS, plain_name
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.list_cells import read_list
from ragaskit.readers.score_cells import Scores, could_be_scores, read_scores
from ragaskit.wording import Phrase, phrase

IGNORE = "ignore"


@dataclass
class Reading:
    inputs: dict[str, str] = field(default_factory=dict)  # role: column
    metrics: dict[str, str] = field(default_factory=dict)  # metric: column
    scores: dict[str, Scores] = field(default_factory=dict)
    notes: list[Phrase] = field(default_factory=list)


def read_columns(table: pd.DataFrame, chosen: Mapping[str, str]) -> Reading:
    """`chosen` maps columns to what the user says they hold, and overrides any recognition."""
    reading = Reading({role: name for name, role in chosen.items() if role in names.ROLES})
    for name, metric in chosen.items():
        if metric not in (*names.ROLES, IGNORE):
            _add_metric(
                reading, catalogue.canonical(metric) or metric, name, read_scores(table[name])
            )
    free = [name for name in table.columns if name not in chosen]
    reading.inputs = _inputs(table, free, set(reading.inputs)) | reading.inputs
    candidates = [name for name in free if not _is_input(name) and could_be_scores(table[name])]
    # A metric's own name goes to the column that has nothing else in its name.
    for name in sorted(candidates, key=lambda name: bool((names.metric_of(name) or "  ")[1])):
        _consider(reading, name, table[name], chosen)
    order = sorted(reading.metrics, key=lambda m: list(table.columns).index(reading.metrics[m]))
    reading.metrics = {metric: reading.metrics[metric] for metric in order}
    reading.inputs = {role: reading.inputs[role] for role in names.ROLES if role in reading.inputs}
    return reading


def _is_input(name: str) -> bool:
    return names.role_of(name) is not None and names.metric_of(name) is None


def _inputs(table: pd.DataFrame, free: list[str], taken: set[str]) -> dict[str, str]:
    ranked = [(found, name) for name in free if _is_input(name) and (found := names.role_of(name))]
    inputs: dict[str, str] = {}
    for (role, _), name in sorted(ranked, key=lambda pair: (table[pair[1]].isna().all(), pair[0])):
        if role in taken:
            continue
        if role not in inputs:
            inputs[role] = name
        elif {plain_name(name), plain_name(inputs[role])} <= {
            plain_name(role),
            names.RENAMED.get(role),
        }:
            table[inputs[role]] = _merged(table[inputs[role]], table[name], role)
    return inputs


def _merged(first: pd.Series, second: pd.Series, role: str) -> pd.Series:
    """Two columns for one input, as when results of two RAGAS versions were stacked."""
    both = first.notna() & second.notna()
    tidy = read_list if role == CONTEXTS else lambda cell: str(cell).strip()
    if any(tidy(a) != tidy(b) for a, b in zip(first[both], second[both], strict=True)):
        raise _ambiguous(str(first.name), str(second.name), role)
    return first.astype(object).where(first.notna(), second.astype(object))


def _ambiguous(first: str, second: str, meaning: str) -> InputError:
    return InputError(
        f"the columns {first!r} and {second!r} both name {meaning}, and they differ. Choose with "
        f"columns={{{second!r}: 'ignore'}}, or --column '{second}=ignore' on the command line"
    )


def _consider(reading: Reading, name: str, column: pd.Series, chosen: Mapping[str, str]) -> None:
    metric, rest = names.metric_of(name) or (None, name)
    if rest and names.rules_out_a_score(rest) and not name.startswith(("scores.", "feedback.")):
        return
    scores = read_scores(column)
    if metric and not rest and metric in reading.metrics:
        first = reading.metrics[metric]
        if first not in chosen:
            reading.scores[metric] = _either(reading.scores[metric], scores, first, name, metric)
    elif metric and not rest:
        _add_metric(reading, metric, name, scores)
    elif _looks_like_scores(name, scores, listed=metric is not None):
        # `avg_faithfulness` is faithfulness; `faithfulness_passed` beside it is something else.
        own = metric if metric and metric not in reading.metrics else names.custom_metric_name(name)
        _add_metric(reading, own if own not in reading.metrics else name, name, scores)


def _either(
    first: Scores, second: Scores, first_name: str, second_name: str, metric: str
) -> Scores:
    if (np.abs(first.values - second.values) > 1e-9).any():
        raise _ambiguous(first_name, second_name, metric)
    return replace(first, values=np.where(np.isnan(first.values), second.values, first.values))


def _looks_like_scores(name: str, scores: Scores, listed: bool) -> bool:
    known = scores.known
    if len(known) <= len(scores.unreadable):
        return False
    if listed or names.suggests_a_rating(name):
        return bool(known.min() >= -1 and known.max() <= 100)
    return bool(known.min() >= 0 and known.max() <= 1 + 1e-6)


def _add_metric(reading: Reading, metric: str, name: str, scores: Scores) -> None:
    known, facts = scores.known, catalogue.METRICS.get(metric)
    positive = known[known > 0]
    if facts and facts.high == 1 and len(positive) and known.max() <= 100:
        if (known.max() > 1 and "%" in name) or np.median(positive) > 10:
            scores = replace(scores, values=scores.values / 100)
            reading.notes.append(phrase("reading.percent", column=name))
        elif np.median(positive) > 2:
            scale = catalogue.describe("", known.min(), known.max())
            metric = f"{metric}_out_of_{scale.high:g}"
            reading.notes.append(phrase("reading.rating", column=name, metric=metric))
    reading.metrics[metric], reading.scores[metric] = name, scores
