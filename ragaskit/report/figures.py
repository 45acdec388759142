"""Which figures stand under which check."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ragaskit import plot
from ragaskit.checks.evidence import Evidence
from ragaskit.plot import subject, svg
from ragaskit.render.blocks import Figure
from ragaskit.wording import Wording

_MOST_METRICS = 2


def of_check(evidence: Evidence, check: str, say: Wording) -> list[Figure]:
    def figure(draw: Callable[..., Any], metric: str | None = None) -> Figure:
        drawing = partial(draw, evidence, metric, lang=say.lang)
        return Figure(partial(svg.drawn, drawing), say(f"plot.{draw.__name__}.caption"))

    match check:
        case "denominator":
            short = any(level.scored < level.questions for level in evidence.counted.values())
            return [figure(plot.denominators)] if short else []
        case "step_size":
            stepped = {step.metric for step in evidence.stepped.values() if step.grades}
            return [figure(plot.steps, metric) for metric in _leading(evidence, stepped)]
        case "noise":
            replayed = {n.metric for n in evidence.replayed.values() if n.basis == "replays"}
            return [figure(plot.replays, metric) for metric in _leading(evidence, replayed)]
        case _:
            metrics = _leading(evidence, set(evidence.study.metrics))
            compared = [figure(plot.differences)] if evidence.checkable else []
            return [*(figure(plot.verdicts, metric) for metric in metrics), *compared]


def _leading(evidence: Evidence, fitting: set[str]) -> list[str]:
    """The metrics whose published numbers failed, or else the one that matters most."""
    metrics = [metric for metric in subject.leading_metrics(evidence) if metric in fitting]
    # A number that only stands under the wrong name has nothing to show on a figure.
    failed = {r.claim.metric for r in evidence.rulings if r.failed and r.remedy != "relabel"}
    return [metric for metric in metrics if metric in failed][:_MOST_METRICS] or metrics[:1]
