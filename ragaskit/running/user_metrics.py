"""The user's own metrics: plain functions, and RAGAS's discrete, numeric and decorated ones."""

import asyncio
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any

from ragaskit.catalogue import Metric
from ragaskit.errors import InputError
from ragaskit.readers.names import role_of
from ragaskit.running.retry import CallError
from ragaskit.study import scales

# Labels that say which end of a list scores 1. Praise and blame also say that it is the good end.
_PRAISE = {"pass", "correct", "good", "excellent", "通过", "正确"}
_BLAME = {"fail", "incorrect", "bad", "poor", "不通过", "错误"}
_MORE, _LESS = {"yes", "true", "high", "是"}, {"no", "false", "low", "否"}
_EXTREMES = {"pass", "fail", "correct", "incorrect", "yes", "no", "true", "false"}


def is_user_metric(metric: object) -> bool:
    if isinstance(metric, type):
        return False
    return (
        inspect.isfunction(metric) or hasattr(metric, "_func") or hasattr(metric, "get_variables")
    )


class UserMetric:
    """Feeds such a metric a row's columns by their names, and turns its result into a score."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.name = str(getattr(given, "name", None) or given.__name__)
        if self.name == "<lambda>":
            raise InputError("a metric needs a name: write it with def, not lambda")
        self.function: Callable[..., Any] = getattr(given, "_func", given)
        if hasattr(given, "get_variables"):
            self.function = given.ascore
            parameters = dict.fromkeys([*given.get_variables(), "llm"], True)
        else:
            parameters = required_parameters(self.function)
        self.chats = parameters.pop("llm", None) is not None
        self.columns = {name: role_of(name) or name for name in parameters}
        self.reads = tuple(self.columns[name] for name, needed in parameters.items() if needed)
        self.optional = tuple(name for name in self.columns.values() if name not in self.reads)
        if not self.columns:
            raise InputError(
                f"the metric {self.name!r} must name the columns that it reads, such as response"
            )
        self.labels: dict[Any, float] = {}
        self.scale = self._scale(getattr(given, "allowed_values", None))

    def _scale(self, allowed: Any) -> Metric | None:
        if allowed is None:
            return None
        if isinstance(allowed, int):
            raise InputError(f"the metric {self.name!r} gives a ranking, which is not a score")
        named = scales.infer(self.name, [[]])  # with the direction that its name states
        if isinstance(allowed, list):
            self.labels = _scores_of_labels(self.name, allowed)
            allowed = list(self.labels.values())
        scale = scales.declared(self.name, min(allowed), max(allowed), reads=self.reads)
        if {str(label).lower() for label in self.labels} & (_PRAISE | _BLAME):
            return scale
        direction = {key: getattr(named, key) for key in ("lower_is_better", "direction_known")}
        return replace(scale, **direction)

    async def score(
        self, inputs: Mapping[str, Any], llm: object, worker: AbstractAsyncContextManager[Any]
    ) -> tuple[float, str, str]:
        """The score, the label that it stands for, and the reason."""
        arguments = {name: inputs[col] for name, col in self.columns.items() if col in inputs}
        if self.chats:
            result = self.function(**arguments, llm=llm)
            result = await result if inspect.isawaitable(result) else result
        else:
            async with worker:  # it may block, or call a model of its own
                result = await asyncio.to_thread(self.function, **arguments)
                result = await result if inspect.isawaitable(result) else result
        value, reason = getattr(result, "value", result), getattr(result, "reason", None) or ""
        if value is None:
            return math.nan, "", ""
        if self.labels and value in self.labels:
            return self.labels[value], str(value), reason
        if self.labels or (self.scale and not self.scale.low <= value <= self.scale.high):
            raise CallError("verdict_out_of_range", repr(value))
        return float(value), "", reason


def required_parameters(function: Callable[..., Any]) -> dict[str, bool]:
    """A function's named parameters, and whether each is required."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return {parameter.name: parameter.default is parameter.empty for parameter in named}


def _scores_of_labels(name: str, labels: Sequence[Any]) -> dict[Any, float]:
    """Numbers stand for themselves. Words are spread from 0 to 1, in the order of their list."""
    if len(set(labels)) < 2:
        raise InputError(f"the metric {name!r} needs at least two allowed values")
    if all(str(label).replace(".", "", 1).isdecimal() for label in labels):
        return {label: float(label) for label in labels}
    words = [str(label).lower() for label in labels]
    if set(words[1:-1]) & _EXTREMES:
        raise InputError(
            f"the values of {name!r} become scores in their order, so list them from one end to "
            f"the other, such as ['fail', 'unsure', 'pass']; not {list(labels)}"
        )
    if words[0] in _PRAISE | _MORE or words[-1] in _BLAME | _LESS:
        labels = labels[::-1]
    return {label: at / (len(labels) - 1) for at, label in enumerate(labels)}
