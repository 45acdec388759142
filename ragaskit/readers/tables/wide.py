"""Wide tables, in which each configuration has columns of its own: `dense_faithfulness`…"""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ragaskit.catalogue import ANSWER
from ragaskit.readers import names
from ragaskit.readers.cells import could_be_scores
from ragaskit.readers.tables.choices import Columns

_ABOUT_A_SCORE = re.compile(r"pass(ed)?|success|ok|avg|mean|norm(alized)?|raw|binary|gain", re.I)
# With a number, a setting is a configuration's name: `top_k_5`, `chunk_size_512`.
_SETTING = re.compile(r"[a-z_]{1,40}\d+(_\d+)?", re.I)


@dataclass(frozen=True)
class View:
    """One configuration's columns, under the names that they would have in a file of their own."""

    label: str
    table: pd.DataFrame
    sources: dict[str, str]  # each column's name in the file


def views_of(table: pd.DataFrame, chosen: Columns) -> list[View]:
    """A view per configuration; one of the whole table, if it is not wide."""
    labels = _labels(table, [name for name in table.columns if name not in chosen])
    if not labels:
        return [View("", table, {name: name for name in table.columns})]
    own: dict[str, dict[str, str]] = {label: {} for label in labels}
    common = {}
    for name in table.columns:
        label, plain = _split(name, labels)
        if label:
            own[label][name if name in chosen or plain in own[label] else plain] = name
        else:
            common[name] = name
    views = [_view(table, label, common | columns) for label, columns in own.items()]
    return [*_unlabelled_view(table, common, own), *views]


def _view(table: pd.DataFrame, label: str, sources: dict[str, str]) -> View:
    return View(
        label, table[list(sources.values())].set_axis(list(sources), axis="columns"), sources
    )


def _unlabelled_view(
    table: pd.DataFrame, common: dict[str, str], own: dict[str, dict[str, str]]
) -> list[View]:
    """A plain `faithfulness` beside the labelled ones is one more configuration."""
    labelled = {name for columns in own.values() for name in columns}
    return [_view(table, "", common)] if labelled & set(map(names.exact_metric, common)) else []


def _labels(table: pd.DataFrame, free: list[str]) -> list[str]:
    """The words beside metrics' names, where two of them share a metric."""
    pairs = dict.fromkeys(
        found
        for name in free
        if (found := names.metric_of(name))
        and _is_label(found.rest)
        and could_be_scores(table[name])
    )
    labels_per_metric = Counter(metric for metric, _ in pairs)
    return list(dict.fromkeys(label for metric, label in pairs if labels_per_metric[metric] > 1))


def _is_label(rest: str) -> bool:
    if not rest or _ABOUT_A_SCORE.fullmatch(rest.rpartition("_")[2]):
        return False
    return bool(_SETTING.fullmatch(rest)) or not names.rules_out_a_score(rest)


def _split(name: str, labels: list[str]) -> tuple[str | None, str]:
    """The label in a column's name, and the name without it. A bare label holds answers."""
    if (found := names.metric_of(name)) and found.rest in labels:
        return found.rest, found.metric
    # The longest first, so that the columns of `hybrid_rerank` do not go to `hybrid`.
    for label in sorted(labels, key=len, reverse=True):
        if label.split("_")[0] in name:
            spelt = r"[\W_]*".join(map(re.escape, label.split("_")))
            rest = re.sub(rf"(?<![^\W_]){spelt}(?![^\W_])", "", name, count=1)
            if rest != name:
                return label, rest.strip("_.- ()") or ANSWER
    return None, name
