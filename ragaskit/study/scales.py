"""A metric's scale and direction: declared by whoever knows them, else inferred once per study."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ragaskit.catalogue import METRICS, Metric
from ragaskit.errors import InputError
from ragaskit.stats import TOLERANCE, Floats

Scales = Mapping[str, tuple[float, float]]  # as users state them: metric -> (worst, best)

_USUAL_TOPS = (1, 5, 10, 100)
_STRAY_SHARE = 0.02
_FEWEST_FOR_STRAYS = 10
_SAVED = ("lower_is_better", "direction_known", "judged", "lattice", "grades")

# A name's last word says what is measured: `citation_accuracy`, `hallucination_resistance`.
_SUFFIXES = re.compile(
    r"([\W_]+(scores?|rate|ratio|rating|check|metric|geval|mean|avg|pct|out|of|at|k|\d+)"
    r"|得分|评分|分数|[\W_率度性])+$"
)
_GOOD = re.compile(
    r"((?<![a-z])(accura|avoid|bleu|clar|coheren|complete|concise|consisten|correct|cover|em$|empath"
    r"|f1|faithful|fluen|free$|ground|helpful|hit|map$|match|mrr|ndcg|pass|polite|precision|quality"
    r"|recall|relevan|resistan|rouge|safe|satisf|similar|success|truthful|useful)[a-z]*"
    r"|准确|正确|相关|完整|召回|命中|忠实|相似|一致|质量|通过|流畅)$"
)
_BAD = re.compile(
    r"((?<![a-z])(bias|cer$|contradict|distance|error|fail|hallucinat|harm$|harms$|harmful|leak"
    r"|malicious|toxic|wer$)[a-z]*|幻觉|错误|失败|毒)$"
)
_NEGATION = re.compile(r"(?<![a-z])(no|non|not|anti|without)(?![a-z])|[无抗不非]")
# DeepEval has scored these both ways, so the bare name does not say which end is good.
_DISPUTED = re.compile(r"(hallucination|bias|toxicity)([\W_]score)?")


def declared(name: str, worst: float, best: float, **facts: Any) -> Metric:
    """Make a metric whose scale is known. `facts` are other fields of Metric, such as `judged`.

    >>> metric = declared("refusal_rate", worst=1, best=0)
    >>> metric.low, metric.high, metric.lower_is_better
    (0.0, 1.0, True)
    """
    return replace(restated(METRICS.get(name, Metric(name)), worst, best), **facts)


def restated(metric: Metric, worst: float, best: float) -> Metric:
    """Return the same metric, running from `worst` to `best`."""
    moved = _with_range(metric, min(worst, best), max(worst, best))
    return replace(moved, lower_is_better=bool(best < worst), direction_known=True)


def require_ends(name: str, ends: Any) -> tuple[float, float]:
    """Check a scale that a user stated as `(worst, best)`."""
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    if is_pair and all(isinstance(end, Real) and math.isfinite(end) for end in ends):
        worst, best = map(float, ends)
        if worst != best:
            return worst, best
    raise InputError(
        f"the scale of {name} must be two different numbers, the worst score and then the best, "
        f"such as (1, 5); not {ends!r}"
    )


def merged(metrics: Sequence[Metric]) -> Metric:
    """Merge the scales that several runs declare. If they disagree, no direction is known."""
    first = metrics[0]
    widest = _with_range(first, min(m.low for m in metrics), max(m.high for m in metrics))
    known = {m.lower_is_better for m in metrics if m.direction_known}
    if len(known) != 1:
        return replace(widest, direction_known=False)
    return replace(widest, lower_is_better=known.pop(), direction_known=True)


def infer(name: str, columns: Sequence[ArrayLike]) -> Metric:
    """Infer a metric that nobody declared, from its name and each run's scores.

    The scale is the first usual one that holds nearly all scores, so a stray value stays outside.

    >>> infer("helpfulness", [[0, 1] * 20 + [7]]).high, infer("helpfulness", [[2, 4, 7]]).high
    (1.0, 10.0)
    """
    arrays = [np.asarray(column, dtype=float) for column in columns]
    runs = [scores[np.isfinite(scores)] for scores in arrays]
    scores = np.concatenate(runs)
    metric = METRICS.get(name) or _from_name(name)
    if not len(scores) or (name in METRICS and _is_on_own_scale(metric, scores, runs)):
        return metric
    if any(map(_are_fractions, runs)) and scores.min() >= 0:
        return _with_range(metric, 0, 1)
    strays = math.ceil(len(scores) * _STRAY_SHARE) if len(scores) >= _FEWEST_FOR_STRAYS else 0
    ordered = np.sort(scores)
    smallest, largest = ordered[strays], ordered[-1 - strays]
    if ordered[0] >= 1:
        # Among ratings that are nearly all 1, a 4 is no stray.
        largest = max(largest, min(ordered[-1], 5))
    high = next((top for top in _USUAL_TOPS if largest <= top + TOLERANCE), ordered[-1])
    if smallest < 0:
        return _with_range(metric, min(ordered[0], -1), high)
    starts_at_one = high == 5 and scores[scores >= 0].min() >= 1
    return _with_range(metric, int(starts_at_one), high)


def to_plain(scales: Mapping[str, Metric]) -> dict[str, dict[str, Any]]:
    """Write scales as JSON data, for `from_plain`."""
    fields = ("low", "high", "reads", *_SAVED)
    return {
        name: {field: getattr(metric, field) for field in fields} for name, metric in scales.items()
    }


def from_plain(saved: Mapping[str, Mapping[str, Any]]) -> dict[str, Metric]:
    """Read the scales that `to_plain` wrote."""
    scales = {}
    for name, fields in saved.items():
        low, high = sorted(require_ends(name, (fields["low"], fields["high"])))
        facts = {field: fields[field] for field in _SAVED}
        metric = _with_range(METRICS.get(name, Metric(name)), low, high)
        scales[name] = replace(metric, reads=tuple(fields["reads"]), **facts)
    return scales


def _with_range(metric: Metric, low: float, high: float) -> Metric:
    """Put a metric on another range, where what was known of its steps no longer holds."""
    if (metric.low, metric.high) == (low, high):
        return metric
    return replace(
        metric, low=float(low), high=float(high), lattice="unknown", grades=None, cosine=False
    )


def _is_on_own_scale(metric: Metric, scores: Floats, runs: list[Floats]) -> bool:
    """Whether the scores fit a listed metric's scale, and are not a rating under its name."""
    if metric.low == 1:
        return bool(scores.min() >= 1 or scores.max() > 1)
    if not 2 * metric.high <= scores.max() <= _USUAL_TOPS[-1]:
        return True
    return bool(np.median(scores[scores > 0]) < 2 * metric.high) or any(map(_are_fractions, runs))


def _are_fractions(scores: Floats) -> bool:
    """Whether a run's scores plainly go from 0 to 1, whatever another run holds."""
    between = (scores > TOLERANCE) & (scores < 1 - TOLERANCE)
    return bool(between.any() and scores.max() <= 1 + TOLERANCE)


def _from_name(name: str) -> Metric:
    """Make a custom metric, with the direction that its name states, if it states one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    subject = _SUFFIXES.sub("", words)
    negated = bool(_NEGATION.search(subject))
    if _BAD.search(subject):
        is_clear = not _DISPUTED.fullmatch(words)
        return Metric(name, lower_is_better=not negated, direction_known=is_clear)
    return Metric(name, direction_known=bool(_GOOD.search(subject)) and not negated)
