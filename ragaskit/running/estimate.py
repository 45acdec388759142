"""The calls, tokens and cost of a run, worked out with no network and no RAGAS."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE
from ragaskit.running.metrics import MetricSpec
from ragaskit.running.screening import Mask, Screening
from ragaskit.study import Run, fingerprint

EACH_CONTEXT = "each context"
# Tokens taken for what a bare test set does not have yet.
ASSUMED = {QUESTION: 20, REFERENCE: 50, ANSWER: 100, CONTEXTS: 1000}
ASSUMED_CONTEXTS = 5


class Template(NamedTuple):
    """One of the prompts that a metric sends."""

    tokens: int  # of RAGAS's own text, as measured in its current prompts
    reads: tuple[str, ...]
    repeats: tuple[str, ...] = ()  # the inputs that the reply restates and gives reasons on


_Q, _R, _A, _C = QUESTION, REFERENCE, ANSWER, CONTEXTS
_SPLIT_ANSWER, _SPLIT_REFERENCE = Template(580, (_Q, _A), (_A,)), Template(580, (_Q, _R), (_R,))
_CLAIMS = [Template(540, (_A,), (_A,)), Template(1110, (_A, _R), (_A,))]
_REFERENCE_CLAIMS = [Template(540, (_R,), (_R,)), Template(1110, (_A, _R), (_R,))]
_NOISE = [
    _SPLIT_ANSWER,
    _SPLIT_REFERENCE,
    Template(1030, (_A, EACH_CONTEXT), (_A,)),
    Template(1030, (_R, EACH_CONTEXT), (_R,)),
    Template(1030, (_A, _R), (_A,)),
]
TEMPLATES = {
    "faithfulness": [_SPLIT_ANSWER, Template(1140, (_A, _C), (_A,))],
    "answer_relevancy": [Template(630, (_A,))],
    "context_precision": [Template(1190, (_Q, _R, EACH_CONTEXT))],
    "context_utilization": [Template(1190, (_Q, _A, EACH_CONTEXT))],
    "context_recall": [Template(1810, (_Q, _R, _C), (_R,))],
    "context_entity_recall": [Template(750, (_R,)), Template(750, (_C,))],
    "answer_correctness": [_SPLIT_ANSWER, _SPLIT_REFERENCE, Template(1770, (_Q, _A, _R), (_A, _R))],
    "factual_correctness": _CLAIMS + _REFERENCE_CLAIMS,
    "factual_correctness_precision": _CLAIMS,
    "factual_correctness_recall": _CLAIMS + _REFERENCE_CLAIMS,
    "noise_sensitivity": _NOISE,
    "noise_sensitivity_irrelevant": _NOISE,
    # Each of these asks twice, in other words.
    "answer_accuracy": [Template(650, (_Q, _A, _R)), Template(650, (_Q, _R, _A))],
    "context_relevance": [Template(650, (_Q, _C)), Template(650, (_C, _Q))],
    "response_groundedness": [Template(650, (_A, _C)), Template(650, (_C, _A))],
}
_OTHER_TEMPLATE = 700
_SHORT_REPLY = 60
_PLACE = ["replay", "key", "turn"]  # calls that are equal in these are one call


@dataclass(frozen=True)
class CostEstimate:
    """The chat requests and tokens that a run is expected to need."""

    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None  # None when no price was given: unknown, not free
    stored_calls: int = 0  # left out of the above, since the store has their replies


def estimate(
    runs: Sequence[Screening], price: tuple[float, float] | None, paid: Sequence[Run] = ()
) -> CostEstimate:
    """Estimate every replay of every configuration. A shared prompt is counted once.

    The scores of `paid` were made by the same judge, and their prompts cost nothing again.
    """
    totals, stored_calls = np.zeros(3), 0
    distinct = {id(screening.run.rows): screening for screening in runs}
    for metric in runs[0].metrics:
        for template in templates_of(metric):
            needed = {
                rows: _calls(s.run, s.to_judge(metric), metric, template)
                for rows, s in distinct.items()
            }
            calls = pd.concat(needed[id(s.run.rows)].assign(replay=s.run.replay) for s in runs)
            calls = calls.drop_duplicates(_PLACE).set_index(_PLACE)
            stored_calls += len(calls)
            for run in paid:
                if metric.name in run.scores:
                    made = _calls(run, run.scores[metric.name].notna().to_numpy(), metric, template)
                    places = made.assign(replay=run.replay).set_index(_PLACE).index
                    calls = calls[~calls.index.isin(places)]
            stored_calls -= len(calls)
            totals += (len(calls), calls["prompt"].sum(), calls["completion"].sum())
    calls_made, prompt, completion = map(round, totals)
    cost = None if price is None else (prompt * price[0] + completion * price[1]) / 1e6
    return CostEstimate(calls_made, prompt, completion, cost, stored_calls)


def templates_of(metric: MetricSpec) -> list[Template]:
    if not metric.chats:
        return []
    if metric.name in TEMPLATES:
        return TEMPLATES[metric.name]
    sent = tuple(column for column in (*metric.reads, *metric.optional) if column in ASSUMED)
    return [Template(_OTHER_TEMPLATE, sent)]


def chain_length(metric: MetricSpec) -> int:
    """About how many requests one score needs, one after another."""
    each = [
        ASSUMED_CONTEXTS if EACH_CONTEXT in template.reads else 1
        for template in templates_of(metric)
    ]
    return sum(each) + 2 * metric.embeds


def _calls(run: Run, judged: Mask, metric: MetricSpec, template: Template) -> pd.DataFrame:
    """One row for each call that a template makes on the `judged` rows."""
    rows, per_call = np.arange(len(run)), []
    keys = [run.digests[name] for name in (QUESTION, *template.reads) if name in run.digests]
    unsent = {EACH_CONTEXT, *(name for name in metric.optional if name not in run.rows)}
    sent = [name for name in template.reads if name not in unsent]
    prompt = template.tokens + _size(run.rows, sent)
    completion = _SHORT_REPLY + 2 * _size(run.rows, template.repeats)
    extra: float | NDArray[np.float64] = 0
    if EACH_CONTEXT in template.reads and CONTEXTS in run.rows:
        rows, contexts = _contexts(run.rows)
        per_call, extra = [fingerprint.digest(contexts)], _tokens(contexts)
    elif EACH_CONTEXT in template.reads:
        rows, extra = rows.repeat(ASSUMED_CONTEXTS), ASSUMED[CONTEXTS] / ASSUMED_CONTEXTS
    key = fingerprint.combine([np.zeros(len(rows), np.uint64), *(k[rows] for k in keys), *per_call])
    calls = pd.DataFrame(
        {"key": key, "prompt": prompt[rows] + extra, "completion": completion[rows]}
    )
    calls = calls[judged[rows]]
    return calls.assign(turn=calls.groupby("key").cumcount())


def _contexts(rows: pd.DataFrame) -> tuple[NDArray[np.int64], pd.Series]:
    """Every context, and the row that it belongs to."""
    lists = pa.array(rows[CONTEXTS])
    return np.asarray(pc.list_parent_indices(lists)), pc.list_flatten(lists).to_pandas()


def _size(rows: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.float64]:
    total = np.zeros(len(rows))
    for name in columns:
        if name not in rows:
            total += ASSUMED[name]
        elif name == CONTEXTS:
            owners, contexts = _contexts(rows)
            total += np.bincount(owners, _tokens(contexts), len(rows))
        else:
            total += _tokens(rows[name])
    return total


def _tokens(texts: pd.Series) -> NDArray[np.float64]:
    """A token is four Latin letters, or one Chinese character, which takes three bytes."""
    cells = pa.array(texts.fillna(""), pa.large_string())
    characters, size = np.asarray(pc.utf8_length(cells)), np.asarray(pc.binary_length(cells))
    wide = (size - characters) / 2
    return np.asarray((characters - wide) / 4 + wide, dtype=float)
