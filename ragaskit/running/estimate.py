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
_SAME_CALL = ["replay", "key", "turn"]  # calls that are equal in these are one call


@dataclass(frozen=True)
class CostEstimate:
    """The chat requests and tokens that a run is expected to need."""

    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None  # None when no price was given: unknown, not free
    stored_calls: int = 0  # left out of the above, since the store has their replies


def estimate(
    screenings: Sequence[Screening], price: tuple[float, float] | None, paid: Sequence[Run] = ()
) -> CostEstimate:
    """Estimate every replay of every configuration. A prompt that they share is counted once.

    The scores of `paid` were made by the same judge, and their prompts cost nothing again.
    """
    totals, stored_calls = np.zeros(3), 0
    for metric in screenings[0].metrics:
        for template in _templates(metric):
            needed = []
            for screening in screenings:
                calls = _calls(screening.run, screening.to_judge[metric.name], metric, template)
                needed += [calls.assign(replay=replay) for replay in screening.replays]
            new = distinct = pd.concat(needed).drop_duplicates(_SAME_CALL).set_index(_SAME_CALL)
            for run in paid:
                if metric.name in run.scores:
                    made = _calls(run, run.scores[metric.name].notna().to_numpy(), metric, template)
                    made = made.assign(replay=run.replay).set_index(_SAME_CALL)
                    new = new[~new.index.isin(made.index)]
            stored_calls += len(distinct) - len(new)
            totals += (len(new), new["prompt"].sum(), new["completion"].sum())
    count, prompt, completion = map(round, totals)
    cost = None if price is None else (prompt * price[0] + completion * price[1]) / 1e6
    return CostEstimate(count, prompt, completion, cost, stored_calls)


def requests_per_score(metric: MetricSpec) -> int:
    """Estimate how many requests one score needs, one after another."""
    chats = [ASSUMED_CONTEXTS if EACH_CONTEXT in t.reads else 1 for t in _templates(metric)]
    return sum(chats) + (2 if metric.embeds else 0)


def _templates(metric: MetricSpec) -> list[Template]:
    if not metric.chats:
        return []
    sent = tuple(column for column in (*metric.reads, *metric.optional) if column in ASSUMED)
    return TEMPLATES.get(metric.name, [Template(_OTHER_TEMPLATE, sent)])


def _calls(run: Run, judged: Mask, metric: MetricSpec, template: Template) -> pd.DataFrame:
    """List the calls that a template makes on the `judged` rows, with their tokens.

    Equal prompts have equal keys, and `turn` counts how often the run has sent that prompt before.
    """
    rows = np.arange(len(run))  # the row of each call
    keys = [run.digests[name] for name in (QUESTION, *template.reads) if name in run.digests]
    key = fingerprint.combine([np.zeros(len(run), np.uint64), *keys])
    unsent = {EACH_CONTEXT, *(name for name in metric.optional if name not in run.rows)}
    prompt = template.tokens + _row_tokens(run, [n for n in template.reads if n not in unsent])
    if EACH_CONTEXT in template.reads and CONTEXTS in run.rows:
        rows, contexts = _flat_contexts(run)
        key = fingerprint.combine([key[rows], fingerprint.digest(contexts)])
        prompt = prompt[rows] + _tokens(contexts)
    elif EACH_CONTEXT in template.reads:
        rows = rows.repeat(ASSUMED_CONTEXTS)
        key, prompt = key[rows], prompt[rows] + ASSUMED[CONTEXTS] / ASSUMED_CONTEXTS
    completion = _SHORT_REPLY + 2 * _row_tokens(run, template.repeats)[rows]
    calls = pd.DataFrame({"key": key, "prompt": prompt, "completion": completion})[judged[rows]]
    return calls.assign(turn=calls.groupby("key").cumcount())


def _flat_contexts(run: Run) -> tuple[NDArray[np.int64], pd.Series]:
    """Give the row that each context belongs to, and the contexts."""
    lists = pa.array(run.rows[CONTEXTS])
    return np.asarray(pc.list_parent_indices(lists)), pc.list_flatten(lists).to_pandas()


def _row_tokens(run: Run, columns: Sequence[str]) -> NDArray[np.float64]:
    total = np.zeros(len(run))
    for name in columns:
        if name not in run.rows:
            total += ASSUMED[name]
        elif name == CONTEXTS:
            rows, contexts = _flat_contexts(run)
            total += np.bincount(rows, _tokens(contexts), len(run))
        else:
            total += _tokens(run.rows[name])
    return total


def _tokens(texts: pd.Series) -> NDArray[np.float64]:
    """Count a token for four Latin letters, or for one Chinese character, which has three bytes."""
    cells = pa.array(texts.fillna(""), pa.large_string())
    characters, size = np.asarray(pc.utf8_length(cells)), np.asarray(pc.binary_length(cells))
    wide = (size - characters) / 2
    return np.asarray((characters - wide) / 4 + wide, dtype=float)
