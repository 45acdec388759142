"""Which columns hold scores, of which metric, and on what scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ragaskit import catalogue
from ragaskit.readers import names
from ragaskit.readers.cells import Scores, could_be_scores, read_scores
from ragaskit.readers.tables import choices
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.inputs import Inputs
from ragaskit.wording import Phrase, phrase

_NEGATIONS = {"not", "non", "un", "no", "inverse", "不", "非"}
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Scored:
    column: str
    scores: Scores


Metrics = dict[str, Scored]


def read_candidates(table: pd.DataFrame, inputs: Inputs, chosen: Columns) -> dict[str, Scores]:
    """The scores in each column whose name and first cells allow it to be a metric."""

    def is_candidate(name: str) -> bool:
        if name in chosen:
            return name in choices.chosen_metrics(chosen)
        if names.exact_metric(name):
            return True
        is_input = name in inputs.values() or (names.role_of(name) and not names.metric_of(name))
        return not is_input and not _is_ruled_out(name) and could_be_scores(table[name])

    return {name: read_scores(table[name]) for name in table.columns if is_candidate(name)}


def find_metrics(
    candidates: dict[str, Scores], chosen: Columns, leave: Collection[str | None]
) -> tuple[Metrics, list[Phrase]]:
    """The metrics in the order of their columns, and notes on any that were rescaled."""
    given = {name: m for name, m in choices.chosen_metrics(chosen).items() if name in candidates}
    metrics = {metric: Scored(name, candidates[name]) for name, metric in given.items()}
    free = [Scored(n, scores) for n, scores in candidates.items() if n not in (*chosen, *leave)]
    for column in sorted(free, key=_precedence):
        metric = names.exact_metric(column.column)
        if metric and metric not in metrics:
            metrics[metric] = column
        elif metric and column.scores.are_verdicts == metrics[metric].scores.are_verdicts:
            if metric not in given.values():
                metrics[metric] = _merged(metrics[metric], column, metric)
        elif _looks_like_scores(column):
            metrics[_free_name(column.column, metrics)] = column
    order = list(candidates)
    ordered = sorted(metrics.items(), key=lambda pair: order.index(pair[1].column))
    scaled = [_scaled(metric, column) for metric, column in ordered]
    return {metric: column for metric, column, _ in scaled}, [note for *_, note in scaled if note]


def _is_ruled_out(name: str) -> bool:
    found = names.metric_of(name)
    return names.rules_out_a_score(found.rest if found else name)


def _precedence(column: Scored) -> tuple[bool, bool, bool]:
    """A metric's name goes to a column called nothing else, and to numbers before pass and fail."""
    scores = column.scores
    return not names.exact_metric(column.column), not len(scores.known), scores.are_verdicts


def _merged(first: Scored, second: Scored, metric: str) -> Scored:
    """Two columns for one metric, as when results of two RAGAS versions were stacked."""
    ours, theirs = first.scores.values, second.scores.values
    if (np.abs(ours - theirs) > _ROUNDING).any():
        raise choices.ambiguity(first.column, second.column, metric)
    values = np.where(np.isnan(ours), theirs, ours)
    return Scored(first.column, replace(first.scores, values=values))


def _looks_like_scores(column: Scored) -> bool:
    """Numbers from 0 to 1 may be scores. Larger ones, and true or false, need a name to match."""
    name, known = column.column, column.scores.known
    if len(known) <= len(column.scores.unreadable):
        return False
    if names.metric_of(name) or names.suggests_a_rating(name):
        return bool(known.min() >= -1 and known.max() <= 100)
    if column.scores.are_verdicts:
        return names.names_an_outcome(name)
    return bool(known.min() >= 0 and known.max() <= 1 + _ROUNDING)


def _free_name(column: str, taken: Metrics) -> str:
    """`llm_faithfulness` is faithfulness, unless the table has that already."""
    found = names.metric_of(column)
    is_listed = found is not None and not _NEGATIONS & set(found.rest.lower().split("_"))
    wishes = [found.metric] if found and is_listed else []
    wishes += [names.custom_metric_name(column), column]
    return next((name for name in wishes if name not in taken), f"{column} (2)")


def _scaled(metric: str, column: Scored) -> tuple[str, Scored, Phrase | None]:
    """A metric of 0 to 1 whose typical score is far above 1 is a percentage or a rating.

    A few scores above 1 are left as they are, for the audit to report.
    """
    name, known, facts = column.column, column.scores.known, catalogue.METRICS.get(metric)
    if not facts or facts.high != 1 or not 1 + _ROUNDING < known.max(initial=0) <= 100:
        return metric, column, None
    typical = np.median(known[known > 0])
    if "%" in name or typical > 10:
        fractions = replace(column.scores, values=column.scores.values / 100)
        return metric, Scored(name, fractions), phrase("reading.percent", column=name)
    if typical >= 2:
        rating = f"{metric}_out_of_{catalogue.describe('', known.min(), known.max()).high:g}"
        return rating, column, phrase("reading.rating", column=name, metric=rating)
    return metric, column, None
