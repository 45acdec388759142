"""The judge's reasons, where saved results or RAGAS's own objects carry them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ragaskit import catalogue
from ragaskit.privacy import redact
from ragaskit.readers.cells import first_texts, read_texts
from ragaskit.readers.columns import Metrics
from ragaskit.readers.printed_lists import parse_printed
from ragaskit.study.run import VERDICT_COLUMNS, Run
from ragaskit.text import means_missing, plain_name

_REASON = re.compile(r"reason(?:s|ing)?|justifications?|explanations?|rationale|理由|原因", re.I)
_PRINTED = r"(?s)^MetricResult\(value=.*?, reason=(['\"].*['\"])\)$"


def find_reasons(table: pd.DataFrame, metrics: Metrics) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table with a column of reasons for each metric that has any, and those columns.

    A reason is in a column such as `faithfulness_reason`, or in a `MetricResult` with its score.
    """
    known = {plain_name(metric): metric for metric in metrics}
    found = {}
    for name in filter(_REASON.search, table.columns):
        rest = _REASON.sub("", name)
        metric = catalogue.canonical(rest) or plain_name(catalogue.split_name(rest)[1])
        if not metric and len(metrics) == 1:
            (metric,) = metrics
        if plain_name(metric) in known and table[name].dtype in ("str", object):
            found[known[plain_name(metric)]] = name
    for metric, (name, _) in metrics.items():
        if metric not in found and "MetricResult" in "".join(first_texts(table[name], 1)):
            quoted = read_texts(table[name]).str.extract(_PRINTED)[0]
            found[metric] = f"{name}.reason"
            table = table.assign(**{found[metric]: quoted.map(_unquoted, na_action="ignore")})
    return table, found


def _unquoted(literal: str) -> str:
    return str((parse_printed(f"[{literal}]") or [""])[0])


def as_verdicts(reasons: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Each metric's reasons, by row. They are of a whole score, so they have no statement."""
    rows = [
        (row, metric, "", None, redact(reason))
        for metric, column in reasons.items()
        for row, reason in enumerate(read_texts(column).fillna(""))
        if not means_missing(reason)
    ]
    return pd.DataFrame(rows, columns=VERDICT_COLUMNS)


def with_traces(run: Run, traces: Mapping[str, Any]) -> Run:
    """The run with the verdicts in an `EvaluationResult`'s `ragas_traces`.

    They are a tree: the evaluation, its rows, each row's metrics, and each metric's prompts.
    """
    by_column = {column.partition("(")[0]: ours for ours, column in run.origin.columns.items()}
    rows = []
    for row in traces.values():
        at = row.metadata.get("row_index", len(run))
        for scoring in [traces[child] for child in row.children if at < len(run)]:
            metric = by_column.get(scoring.name)
            for prompt in [traces[child] for child in scoring.children if metric]:
                output = prompt.outputs.get("output")
                reply = output[0] if isinstance(output, list) and output else output
                fields = reply.model_dump() if hasattr(reply, "model_dump") else {}
                judged = str(getattr(prompt.inputs.get("data"), "context", ""))
                for statement, verdict, reason in verdicts_in(fields, judged):
                    rows.append((at, metric, statement, verdict, redact(reason)))
    return replace(run, verdicts=pd.DataFrame(rows, columns=VERDICT_COLUMNS)) if rows else run


def verdicts_in(fields: Any, judged: str) -> list[tuple[str, int, str]]:
    """The statements, verdicts and reasons in a reply to one of RAGAS's prompts.

    `judged` is the text that the prompt showed, which stands for the statement if there is none.
    """
    match fields:
        case {"classifications": [{"statement": _, "reason": _, "attributed": _}, *_] as entries}:
            return [(e["statement"], e["attributed"], e["reason"]) for e in entries]
        case {"statements": [{"statement": _, "reason": _, "verdict": _}, *_] as entries}:
            return [(e["statement"], e["verdict"], e["reason"]) for e in entries]
        case {"TP": list(), "FP": list(), "FN": list()} as groups:
            entries = [(e, int(name == "TP")) for name in ("TP", "FP", "FN") for e in groups[name]]
            return [(e["statement"], verdict, e["reason"]) for e, verdict in entries]
        case (
            {"verdict": int(verdict), "reason": str(reason)}
            | {"score": int(verdict), "feedback": str(reason)}
            | {"score": int(verdict), "reason": str(reason)}
        ):
            return [(judged, verdict, reason)]
    return []
