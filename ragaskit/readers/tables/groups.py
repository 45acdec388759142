"""Long tables, in which columns say which configuration and replay a row belongs to."""

import re
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ragaskit import catalogue, limits
from ragaskit.catalogue import ID
from ragaskit.readers import names
from ragaskit.readers.cells import are_blank, first_texts, read_texts
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.inputs import Inputs, asking_column
from ragaskit.text import plain_name

Codes = NDArray[np.intp]

_CONFIG_NAMES = ("config", "configuration", "configname", "experiment", "experimentname", "配置")
_REPLAY_NAME = re.compile(
    r"(replay|repeat|repetition|rep|trial|seed|epoch|iteration|round|重放|轮次)(id|number|index|idx)?"
)
_RUN_NAME = re.compile(r"run(id|number|index|idx|no)?")
_SETTING = re.compile(r"[\d.]*|true|false", re.I)
_MOST_VALUES = 200


@dataclass(frozen=True)
class Group:
    config: str
    rows: NDArray[np.intp]


def grouping_columns(
    table: pd.DataFrame, inputs: Inputs, chosen: Columns, asks: list[str] | None = None
) -> tuple[list[str], str | None]:
    """The columns that tell configurations apart, and the one that tells replays apart."""
    # Two judges, or two "categories" that ask the same questions, are two configurations.
    taken = {
        name for role, name in inputs.items() if role not in (catalogue.JUDGE, catalogue.CATEGORY)
    }
    asks = asks or list(filter(None, [asking_column(inputs)]))
    free = [
        n for n in table.columns if n not in (*chosen, *taken, *asks) and not names.exact_metric(n)
    ]

    def stated(role: str, spellings: tuple[str, ...]) -> list[str]:
        given = [name for name, meaning in chosen.items() if meaning == role and name in table]
        return given or [name for name in free if plain_name(name) in spellings][:1]

    configs, replays = (
        stated(catalogue.CONFIG, _CONFIG_NAMES),
        stated(catalogue.REPLAY, (catalogue.REPLAY,)),
    )
    others = [name for name in free if name not in (*configs, *replays)]
    others.sort(key=lambda name: not _is_hinted(name))
    if asks and others:
        found = _explaining_repeats(table, asks, [*configs, *replays], others)
    else:
        found = _hinted_splits(table, [*configs, *replays], others)
    replays = replays or [name for name in found if _holds_replays(name, table[name])][:1]
    return configs + [name for name in found if name not in replays], next(iter(replays), None)


def find_groups(
    table: pd.DataFrame, configs: list[str], replay: str | None, label: str
) -> list[Group]:
    """Each run's rows. Configurations keep their order, and replays are put in theirs."""
    if not configs and not replay:
        return [Group(label, np.arange(len(table)))]
    codes, found = pd.factorize(config_names(table, configs))
    order = _in_natural_order(_labels(table[replay])) if replay else np.zeros_like(codes)
    run = codes * (order.max() + 1) + order
    rows = np.argsort(run, kind="stable")
    edges = np.flatnonzero(np.diff(run[rows])) + 1
    limits.require_within("the number of configurations and replays", len(edges) + 1, limits.RUNS)
    return [
        Group("/".join(filter(None, [label, found[codes[part[0]]]])), part)
        for part in np.split(rows, edges)
    ]


def with_repetitions(
    table: pd.DataFrame, inputs: Inputs, configs: list[str]
) -> pd.DataFrame | None:
    """LangSmith's rows with a column of replays, which it marks only by repeating an example."""
    is_langsmith = inputs.get(ID) == "example_id" and table.columns.str.match(r"inputs?\.").any()
    if not is_langsmith:
        return None
    examples = [config_names(table, configs), table[inputs[ID]]]
    numbers = table.groupby(examples).cumcount().fillna(0) + 1
    return table.assign(**{catalogue.REPLAY: numbers}) if numbers.max() > 1 else None


def config_names(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Each row's configuration, such as `hybrid` or `hybrid/top_k=5`."""
    parts = [_config_part(name, _labels(table[name])) for name in columns]
    if not parts:
        return pd.Series("", table.index, "str")
    return reduce(lambda left, right: (left + "/" + right).str.strip("/"), parts)


def natural(text: str) -> list[str]:
    """A key that puts `run2` before `run10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def _config_part(name: str, values: pd.Series) -> pd.Series:
    """A number or a flag means nothing without its column's name."""
    is_setting = all(map(_SETTING.fullmatch, values.unique()))
    return f"{name}=" + values if is_setting and plain_name(name) not in _CONFIG_NAMES else values


def _is_hinted(name: str) -> bool:
    is_score = names.metric_of(name) or names.names_an_outcome(name)
    return not is_score and (
        names.suggests_a_config(name) or bool(_REPLAY_NAME.fullmatch(plain_name(name)))
    )


def _explaining_repeats(
    table: pd.DataFrame, asks: list[str], stated: list[str], others: list[str]
) -> list[str]:
    """The columns under whose values the same questions recur.

    A column named `method` may be a kind of question, and one named `overlap` may be the whole
    point of the file, so the name alone cannot decide.
    """
    questions = _combined([_codes(table[name]) for name in asks])
    keys, found = _combined([questions, *(_codes(table[name]) for name in stated)]), []
    for name in others:
        if keys.max() + 1 == len(table):
            break
        values = _codes(table[name])
        finer = _combined([keys, values])
        gain = (finer.max() + 1) / (keys.max() + 1)
        is_label = gain > 1 and values.max() < min(_MOST_VALUES, max(2, len(table) / 2))
        if is_label and ((_is_hinted(name) and gain >= 1.25) or _is_balanced(questions, values)):
            keys = finer
            found.append(name)
    return found


def _is_balanced(questions: Codes, values: Codes) -> bool:
    """Whether nearly every question meets the same several values, which chance would not give."""
    met = pd.DataFrame({"question": questions, "value": pd.util.hash_array(values)})
    sets = met.groupby("question")["value"].agg(["sum", "nunique"])
    shares = sets.loc[sets["nunique"] > 1, "sum"].value_counts() / len(sets)
    return len(sets) > 1 and bool((shares >= 0.8).any())


def _hinted_splits(table: pd.DataFrame, stated: list[str], others: list[str]) -> list[str]:
    """With no questions to recur, a column needs a telling name and several rows to each value."""
    keys = _combined([np.zeros(len(table), np.intp), *(_codes(table[name]) for name in stated)])
    found = []
    for name in filter(_is_hinted, others):
        finer = _combined([keys, _codes(table[name])])
        if keys.max(initial=0) < finer.max(initial=0) < min(_MOST_VALUES, len(table) // 2):
            keys = finer
            found.append(name)
    return found


def _holds_replays(name: str, column: pd.Series) -> bool:
    """`run` may hold 1, 2, 3, which are replays, or names, which are configurations."""
    plain, values = plain_name(name), set(first_texts(column))
    if _RUN_NAME.fullmatch(plain) and all(re.fullmatch(r"\d{1,3}(\.0)?", v) for v in values):
        return True
    return bool(_REPLAY_NAME.fullmatch(plain)) or all(map(names.REPLAY_LABEL.fullmatch, values))


def _labels(column: pd.Series) -> pd.Series:
    """A column's values as text. Merged cells name a block only in its first row."""
    blank = are_blank(column)
    texts = read_texts(column).str.strip().mask(blank)
    return (texts.ffill() if _are_merged(blank) else texts).fillna("")


def _are_merged(blank: NDArray[np.bool_]) -> bool:
    """Whether each value is followed by blanks. One that only alternates with a blank is not."""
    return bool(not blank[0] and (blank[1:] | blank[:-1]).all() and (blank[1:] & blank[:-1]).any())


def _codes(column: pd.Series) -> Codes:
    is_numeric = pd.api.types.is_numeric_dtype(column) and not column.hasnans
    return pd.factorize(column if is_numeric else _labels(column))[0]


def _combined(parts: list[Codes]) -> Codes:
    codes, *others = parts
    for other in others:
        codes = pd.factorize(codes * (other.max(initial=0) + 1) + other)[0]
    return codes


def _in_natural_order(labels: pd.Series) -> Codes:
    return np.asarray(pd.Index(sorted(labels.unique(), key=natural)).get_indexer(pd.Index(labels)))
