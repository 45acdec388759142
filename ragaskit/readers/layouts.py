"""The ways that one table holds several configurations, replays or metrics."""

import re
from collections.abc import Collection

import pandas as pd

from ragaskit import catalogue
from ragaskit.catalogue import plain_name
from ragaskit.readers import names
from ragaskit.readers.score_cells import could_be_scores

REPLAY_LABEL = re.compile(r"(?:run|replay|rep|repeat|trial|seed)[\W_]?(\d+)", re.I)

_SURE_CONFIGS = ("config", "configuration", "configname", "experiment", "experimentname", "配置")
_CONFIGS = re.compile(
    r"system|variant|method|strategy|pipeline|retriever|approach|mode|setting|run|方案|实验|模型|方法"
)
_REPLAYS = re.compile(
    r"(replay|repeat|repetition|rep|trial|seed|epoch|重放|轮次)(id|number|index|idx)?"
)
_NUMBERED_RUNS = re.compile(r"run(id|number|index|idx|no)?")
_METRIC_COLUMNS = ("metric", "metricname", "annotationname", "name", "key", "指标")
_VALUE_COLUMNS = ("score", "value", "resultscore", "得分", "分数")
_MOST_RUNS = 200


def unstacked(table: pd.DataFrame) -> pd.DataFrame:
    """A table with one row per score, turned into one with a column per metric."""
    by_name = {plain_name(name): name for name in table.columns}
    metric = next((by_name[name] for name in _METRIC_COLUMNS if name in by_name), None)
    value = next((by_name[name] for name in _VALUE_COLUMNS if name in by_name), None)
    if not metric or not value or not holds_metric_names(table[metric], share=0):
        return table
    others = table.drop(columns=[metric, value])
    labels = [name for name in others.columns if _labels_a_row(name)]
    if not labels:
        return table
    group = others[labels].astype("str").groupby(labels, sort=False, dropna=False).ngroup()
    # A question that was asked twice stays two rows.
    occurrence = group.groupby([group, table[metric]], dropna=False).cumcount()
    row = group.groupby([group, occurrence], sort=False).ngroup()
    scores = table.assign(row_=row).pivot(index="row_", columns=metric, values=value)
    first = others[~row.duplicated()].reset_index(drop=True)
    named = scores[table[metric].dropna().unique()].add_prefix("scores.").reset_index(drop=True)
    return pd.concat([first, named], axis="columns")


def _labels_a_row(name: str) -> bool:
    role, plain = names.role_of(name), plain_name(name)
    asks = role is not None and role[0] in (catalogue.ID, catalogue.QUESTION)
    groups = plain in _SURE_CONFIGS or _CONFIGS.search(plain) or _REPLAYS.fullmatch(plain)
    return asks or bool(groups) or plain in ("traceid", "spanid")


def holds_metric_names(column: pd.Series, share: float = 0.5) -> bool:
    values = [str(value)[:80] for value in column.head(1000).dropna().astype("str").unique()]
    return sum(catalogue.canonical(value) is not None for value in values) > share * len(values)


def side_by_side(table: pd.DataFrame, fixed: Collection[str]) -> dict[str, dict[str, str]]:
    """For `dense_recall, hybrid_recall`: each label's columns, as {plain name: name in the file}."""
    labelled: dict[str, set[str]] = {}
    for name in table.columns:
        found = names.metric_of(name)
        if name not in fixed and found and found[1] and could_be_scores(table[name]):
            if not re.fullmatch(
                r"pass(ed)?|success|ok|avg|mean|norm(alized)?|raw", found[1], re.I
            ) and not names.rules_out_a_score(
                re.sub(r"(?i)(top_?)?k_?\d+|size_?\d+", "", found[1])
            ):
                labelled.setdefault(found[1], set()).add(found[0])
    labels = [
        label
        for label, metrics in labelled.items()
        if any(metrics & others for other, others in labelled.items() if other != label)
    ]
    owned: dict[str, dict[str, str]] = {label: {} for label in labels}
    common = {}
    for name in table.columns:
        # The longest label first, so that hybrid_rerank's columns do not go to hybrid.
        for label in sorted(labels, key=len, reverse=True):
            pattern = (
                r"(?<![^\W_])" + r"[\W_]*".join(map(re.escape, label.split("_"))) + r"(?![^\W_])"
            )
            found = names.metric_of(name)
            if found and found[1] == label:
                owned[label][found[0]] = name
                break
            if (
                not found
                and name not in fixed
                and (rest := re.sub(pattern, "", name, count=1)) != name
            ):
                owned[label][rest.strip("_.- ()") or catalogue.ANSWER] = name
                break
        else:
            common[name] = name
    return {label: common | columns for label, columns in owned.items()}


def run_columns(
    table: pd.DataFrame, free: list[str], question: str | None
) -> tuple[list[str], str | None]:
    """The columns that tell configurations apart, and the one that tells replays apart.

    A column named `method` may be a category of question, and one named `chunk_size` may be the
    whole point of the file. What decides is whether the same questions recur under its values.
    """
    configs = [name for name in free if plain_name(name) in _SURE_CONFIGS][:1]
    replay = next((name for name in free if plain_name(name) == names.REPLAY), None)
    others = [name for name in free if name not in (*configs, replay)]
    if question is None:
        named = (name for name in others if _CONFIGS.search(plain_name(name)))
        configs = (
            configs
            or [
                name
                for name in named
                if 1 < _codes(table[name]).max() + 1 <= _MOST_RUNS
                and not _is_replay(name, table[name])
            ][:1]
        )
        return configs, replay or next(
            (
                n
                for n in others
                if _is_replay(n, table[n]) and _codes(table[n]).max() + 1 <= len(table) / 2
            ),
            None,
        )

    keys = pd.DataFrame(
        {name: _codes(table[name]) for name in [question, *configs, *filter(None, [replay])]}
    )
    distinct = len(keys.drop_duplicates())
    for name in sorted(
        others,
        key=lambda name: (
            not (_CONFIGS.search(plain_name(name)) or _REPLAYS.fullmatch(plain_name(name)))
        ),
    ):
        if distinct == len(table):
            break
        codes = _codes(table[name])
        if (
            codes.max() >= min(_MOST_RUNS, max(2, len(table) / 2))
            or table[name].isna().mean() > 0.1
        ):
            continue
        split = len(keys.assign(**{name: codes}).drop_duplicates())
        if split >= 1.5 * distinct:
            keys[name], distinct = codes, split
            if replay is None and _is_replay(name, table[name]):
                replay = name
            else:
                configs.append(name)
    return configs, replay


def _codes(column: pd.Series) -> pd.Series:
    return pd.Series(pd.factorize(column.astype("str"), use_na_sentinel=False)[0])


def _is_replay(name: str, column: pd.Series) -> bool:
    if _NUMBERED_RUNS.fullmatch(plain_name(name)):
        values = column.dropna().astype("str").unique()[:_MOST_RUNS]
        return all(re.fullmatch(r"\d{1,3}(\.0)?", v) or REPLAY_LABEL.fullmatch(v) for v in values)
    return bool(_REPLAYS.fullmatch(plain_name(name)))
