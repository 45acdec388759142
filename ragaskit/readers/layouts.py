"""The shapes in which one table holds several runs or metrics.

A stacked table has a row per score. A wide one has columns of its own for each configuration.
In a long one, columns say which configuration and replay each row belongs to.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit import catalogue, limits
from ragaskit.catalogue import ANSWER, CATEGORY, CONFIG, ERROR, GROUP, ID, JUDGE, REPLAY
from ragaskit.readers import names
from ragaskit.readers.cells import are_blank, could_be_scores, first_texts, read_texts
from ragaskit.readers.columns import Columns, Inputs, find_inputs, question_key
from ragaskit.readers.configs import setting_name
from ragaskit.text import plain_name

Rows = NDArray[np.intp]  # positions in a table
Codes = NDArray[np.intp]  # a number per row, equal where the rows' cells are

_SURE_METRIC_NAMES = ("metric", "metricname", "annotationname", "evaluator", "scorer", "指标")
_METRIC_NAMES = (*_SURE_METRIC_NAMES, "metrics", "name", "key", "variable")
_VALUE_NAMES = ("score", "value", "resultscore", "metricvalue", "metricscore", "得分", "分数")

_ABOUT_A_SCORE = re.compile(
    r"pass(ed)?|success|ok|avg|mean|norm(alized)?|raw|binary|gain|improvement|change|confidence|"
    r"target|not|non",
    re.I,
)
# With a number, a setting is a configuration's name: `top_k_5`, `chunk_size_512`.
_NUMBERED_SETTING = re.compile(r"[a-z_]{1,40}\d+(_\d+)?", re.I)

_CONFIG_NAMES = ("config", "configuration", "configname", "experiment", "experimentname", "配置")
_REPLAY_NAME = re.compile(
    r"(replay|repeat|repetition|rep|trial|seed|epoch|iteration|round|重放|轮次)(id|number|index|idx)?"
)
_RUN_NAME = re.compile(r"run(id|number|index|idx|no)?")
_NUMBER_OR_FLAG = re.compile(r"[\d.]*|true|false", re.I)
_MOST_VALUES = 200


class Grouping(NamedTuple):
    """The columns that tell configurations apart, and the one that tells replays apart."""

    configs: list[str]
    replay: str | None

    @property
    def columns(self) -> list[str]:
        return [*self.configs, self.replay] if self.replay else self.configs

    @property
    def sources(self) -> dict[str, str]:
        """What was read as `config` and as `replay`, for a run's origin."""
        sources = {CONFIG: " + ".join(self.configs), REPLAY: self.replay}
        return {role: name for role, name in sources.items() if name}


# Stacked tables


def unstacked(table: pd.DataFrame, stated: Columns) -> pd.DataFrame:
    """The table with a column per metric. One with no column of metrics' names stays as it is."""
    free = {plain_name(name): name for name in table.columns if name not in stated}
    naming = [free[name] for name in _METRIC_NAMES if name in free]
    naming = [name for name in naming if _names_metrics(table[name])]
    if not naming or any(map(catalogue.canonical, table.columns)):
        return table
    metric = naming[0]
    inputs = find_inputs(table, stated)
    key = question_key(inputs)
    others = [name for name in free.values() if name not in (metric, *inputs.values())]
    values = _value_columns(table, others)
    if not key or not values:
        return table

    about_rows = table.drop(columns=[*values, inputs.get(ERROR, "")], errors="ignore")
    grouping = find_grouping(about_rows, inputs, stated, [key, metric])
    metrics = read_texts(table[metric]).fillna("")
    row = _row_numbers(table, [key, *grouping.columns], metrics)
    limits.require_shape(row.max() + 1, metrics.nunique() * len(values))
    scores = {}
    for column, prefix in values.items():
        for name, cells in table[column].groupby(metrics, sort=False):
            scores[f"{prefix}.{name}"] = cells.set_axis(row[cells.index])
    # What differs between one question's scores, such as `passed`, is not about the question.
    kept = [
        name
        for name in table.columns.drop([metric, *values])
        if name in (*inputs.values(), *stated)
        or read_texts(table[name]).groupby(row).nunique().max() <= 1
    ]
    return table.loc[~row.duplicated(), kept].reset_index(drop=True).assign(**scores)


def _names_metrics(column: pd.Series) -> bool:
    is_sure = plain_name(str(column.name)) in _SURE_METRIC_NAMES
    return is_sure or names.are_metrics(first_texts(column))


def _value_columns(table: pd.DataFrame, free: list[str]) -> dict[str, str]:
    """The one column of scores, else a column per configuration, with a prefix for its metrics."""
    by_plain_name = {plain_name(name): name for name in free}
    for name in _VALUE_NAMES:
        if name in by_plain_name:
            return {by_plain_name[name]: "scores"}
    return {n: n for n in free if not names.rules_out_a_score(n) and could_be_scores(table[n])}


def _row_numbers(table: pd.DataFrame, keys: list[str], metrics: pd.Series) -> pd.Series:
    """The row that each score belongs to. A question that was asked twice stays two rows."""
    texts = [read_texts(table[name]).fillna("") for name in keys]
    question = metrics.groupby(texts, sort=False).ngroup()
    occurrence = question.groupby([question, metrics]).cumcount()
    return question.groupby([question, occurrence], sort=False).ngroup()


# Wide tables


def wide_parts(table: pd.DataFrame, stated: Columns) -> dict[str, dict[str, str]]:
    """Each configuration's columns: the name that each would have alone, to its name here.

    A table that is not wide is one part, whose label is empty.
    """
    labels = _wide_labels(table, [name for name in table.columns if name not in stated])
    own: dict[str, dict[str, str]] = {label: {} for label in labels}
    common = {}
    for name in table.columns:
        label, plain = _split_off_label(name, labels)
        if label is None:
            common[name] = name
        elif name in stated or plain in own[label]:
            own[label][name] = name
        else:
            own[label][plain] = name
    parts = {label: common | columns for label, columns in own.items()}
    # A plain `faithfulness` beside the labelled ones is one more configuration.
    labelled = {name for columns in own.values() for name in columns}
    if not labels or labelled & set(map(catalogue.canonical, common)):
        return {"": common} | parts
    return parts


def _wide_labels(table: pd.DataFrame, free: list[str]) -> list[str]:
    """The words beside metrics' names, where two of them stand on the same side of one metric."""
    places = {}
    for name in free:
        metric, label = catalogue.split_name(name)
        if metric and _could_name_a_config(label) and could_be_scores(table[name]):
            comes_first = name.find(label.split("_")[0]) < catalogue.mentions(name)[-1].start
            places[label, metric] = (metric, comes_first)
    rivals = Counter(places.values())
    return list(dict.fromkeys(label for (label, _), at in places.items() if rivals[at] > 1))


def _could_name_a_config(label: str) -> bool:
    if not label or names.is_human(label) or _ABOUT_A_SCORE.fullmatch(label.rpartition("_")[2]):
        return False
    return bool(_NUMBERED_SETTING.fullmatch(label)) or not names.rules_out_a_score(label)


def _split_off_label(name: str, labels: list[str]) -> tuple[str | None, str]:
    """The label in a column's name, and the name without it. A bare label holds answers."""
    metric, rest = catalogue.split_name(name)
    if metric and rest in labels:
        return rest, metric
    # The longest first, so that the columns of `hybrid_rerank` do not go to `hybrid`.
    for label in sorted(labels, key=len, reverse=True):
        if label.split("_")[0] in name:
            pattern = r"[\W_]*".join(map(re.escape, label.split("_")))
            rest = re.sub(rf"(?<![^\W_]){pattern}(?![^\W_])", "", name, count=1)
            if rest != name:
                return label, rest.strip("_.- ()") or ANSWER
    return None, name


# Long tables


def find_grouping(
    table: pd.DataFrame, inputs: Inputs, stated: Columns, keys: list[str]
) -> Grouping:
    """Find the columns that split the rows into runs. `keys` tell one question from another."""
    # Two judges, or two "categories" that ask the same questions, are two configurations.
    taken = {name for role, name in inputs.items() if role not in (JUDGE, CATEGORY, GROUP)}
    taken |= {*stated, *keys}
    free = [name for name in table.columns if name not in taken and not catalogue.canonical(name)]
    configs = [name for name in table.columns if stated.get(name) == CONFIG]
    configs = configs or [name for name in free if plain_name(name) in _CONFIG_NAMES][:1]
    replays = [name for name in table.columns if stated.get(name) == REPLAY]
    replays = replays or [name for name in free if plain_name(name) == REPLAY][:1]

    declared = [*configs, *replays]
    others = [name for name in free if name not in declared and not names.is_human(name)]
    others.sort(key=lambda name: not _suggests_runs(name))
    if keys:
        found = _columns_behind_repeats(table, keys, declared, others) if others else []
    else:
        # With no questions to recur, a column needs a telling name and several rows to each value.
        most = min(_MOST_VALUES, len(table) // 2)
        found = [
            name for name in others if _suggests_runs(name) and 1 < table[name].nunique() <= most
        ]
    replays = replays or [name for name in found if _holds_replays(table[name])][:1]
    configs += [name for name in found if name not in replays]
    return Grouping(configs, replays[0] if replays else None)


def with_langsmith_replays(table: pd.DataFrame, inputs: Inputs, stated: Columns) -> pd.DataFrame:
    """LangSmith marks a replay only by repeating an example, so give its rows a column for it."""
    is_langsmith = inputs.get(ID) == "example_id" and table.columns.str.match(r"inputs?\.").any()
    if not is_langsmith:
        return table
    grouping = find_grouping(table, inputs, stated, [inputs[ID]])
    examples = [config_names(table, grouping.configs), table[inputs[ID]]]
    numbers = table.groupby(examples).cumcount().fillna(0) + 1
    if grouping.replay or numbers.max() == 1:
        return table
    return table.assign(**{REPLAY: numbers})


def rows_of_runs(table: pd.DataFrame, grouping: Grouping) -> list[tuple[str, Rows]]:
    """Each run's configuration and rows. Configurations keep their order; replays are sorted."""
    if not grouping.columns:
        return [("", np.arange(len(table)))]
    config, found = pd.factorize(config_names(table, grouping.configs))
    run = config
    if grouping.replay:
        replays = _labels(table[grouping.replay])
        order = pd.Index(sorted(replays.unique(), key=names.natural))
        run = config * len(order) + order.get_indexer(pd.Index(replays))
    rows = np.argsort(run, kind="stable")
    edges = np.flatnonzero(np.diff(run[rows])) + 1
    limits.require_within("the number of configurations and replays", len(edges) + 1, limits.RUNS)
    return [(found[config[part[0]]], part) for part in np.split(rows, edges)]


def config_names(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Each row's configuration, such as `hybrid` or `hybrid/top_k=5`."""
    joined = pd.Series("", table.index, "str")
    for name in columns:
        values = _labels(table[name])
        # A number or a flag means nothing without its column's name.
        is_setting = all(map(_NUMBER_OR_FLAG.fullmatch, values.unique()))
        if is_setting and plain_name(name) not in _CONFIG_NAMES:
            values = values.map({value: setting_name(name, value) for value in values.unique()})
        joined = (joined + "/" + values).str.strip("/")
    return joined


def _suggests_runs(name: str) -> bool:
    if names.has_metric(name) or names.names_an_outcome(name):
        return False
    return names.suggests_a_config(name) or bool(_REPLAY_NAME.fullmatch(plain_name(name)))


def _columns_behind_repeats(
    table: pd.DataFrame, keys: list[str], declared: list[str], others: list[str]
) -> list[str]:
    """The columns under whose values the same questions recur.

    A column named `method` may be a kind of question, and one named `overlap` may be the whole
    point of the file, so the name alone cannot decide.
    """
    questions = _codes(table, keys)
    pairs, found = _combined_codes(questions, _codes(table, declared)), []
    for name in others:
        if pairs.max() + 1 == len(table):
            break
        values = _codes(table, [name])
        finer = _combined_codes(pairs, values)
        gain = (finer.max() + 1) / (pairs.max() + 1)
        has_few_values = values.max() < min(_MOST_VALUES, max(2, len(table) / 2))
        if gain == 1 or not has_few_values:
            continue
        if (_suggests_runs(name) and gain >= 1.25) or _is_balanced(questions, values):
            pairs = finer
            found.append(name)
    return found


def _is_balanced(questions: Codes, values: Codes) -> bool:
    """Whether nearly every question meets the same several values, which chance would not give."""
    met = pd.DataFrame({"question": questions, "value": pd.util.hash_array(values)})
    sets = met.groupby("question")["value"].agg(["sum", "nunique"])
    shares = sets.loc[sets["nunique"] > 1, "sum"].value_counts() / len(sets)
    return len(sets) > 1 and bool((shares >= 0.8).any())


def _holds_replays(column: pd.Series) -> bool:
    """`run` may hold 1, 2, 3, which are replays, or names, which are configurations."""
    plain, values = plain_name(str(column.name)), set(first_texts(column))
    if _RUN_NAME.fullmatch(plain) and all(re.fullmatch(r"\d{1,3}(\.0)?", v) for v in values):
        return True
    return bool(_REPLAY_NAME.fullmatch(plain)) or all(map(names.REPLAY_LABEL.fullmatch, values))


def _labels(column: pd.Series) -> pd.Series:
    """A column's values as text. Merged cells name a block only in its first row."""
    blank = are_blank(column)
    texts = read_texts(column).str.strip().mask(blank)
    # Each value is followed by blanks, and does not merely alternate with one.
    if not blank[0] and (blank[1:] | blank[:-1]).all() and (blank[1:] & blank[:-1]).any():
        texts = texts.ffill()
    return texts.fillna("")


def _codes(table: pd.DataFrame, columns: list[str]) -> Codes:
    codes = np.zeros(len(table), np.intp)
    for name in columns:
        column = table[name]
        is_numeric = pd.api.types.is_numeric_dtype(column) and not column.hasnans
        codes = _combined_codes(codes, pd.factorize(column if is_numeric else _labels(column))[0])
    return codes


def _combined_codes(first: Codes, second: Codes) -> Codes:
    return np.asarray(pd.factorize(first * (second.max(initial=0) + 1) + second)[0])
