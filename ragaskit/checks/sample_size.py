"""What a study of a given size could show, from a pilot or from bare assumptions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ragaskit.checks.evidence import Evidence
from ragaskit.errors import InputError
from ragaskit.stats.intervals import Spread, variance_by_group
from ragaskit.study.panel import Panel, by_metric

REPLAYS = (1, 2, 3, 4, 5)

Basis = Literal["pair", "single", "assumed", "best_case"]


@dataclass(frozen=True)
class VarianceEstimate:
    """How one metric's differences are expected to vary, and how that is known."""

    metric: str | None
    spread: Spread
    questions: int | None  # that there are now
    basis: Basis
    noise_known: bool
    span: float = 1.0


@dataclass(frozen=True)
class PowerPlan:
    """What it takes to show one gain, on each metric."""

    estimates: tuple[VarianceEstimate, ...]
    gain: float
    question_cost: float
    replay_cost: float

    @property
    def table(self) -> pd.DataFrame:
        """By metric and number of replays: the questions needed, the cost, and today's reach."""
        return pd.DataFrame([row for estimate in self.estimates for row in self.options(estimate)])

    def options(self, estimate: VarianceEstimate) -> list[dict[str, object]]:
        """List what each number of replays would take, and mark the cheapest."""
        spread, asked, span = estimate.spread, estimate.questions, estimate.span
        needed = {r: spread.questions_needed(self.gain / span, r) for r in REPLAYS}
        # The questions that exist already have been paid for.
        costs = {
            r: max(n - (asked or 0), 0) * self.question_cost + n * r * self.replay_cost
            for r, n in needed.items()
        }
        return [
            {
                "metric": estimate.metric,
                "replays": r,
                "questions": asked,
                "detectable": spread.detectable(asked, r) * span if asked else None,
                "questions_needed": needed[r],
                "cost": costs[r],
                "cheapest": r == min(costs, key=costs.__getitem__),
            }
            for r in REPLAYS
        ]

    @property
    def curves(self) -> pd.DataFrame:
        """By metric, replays and questions: the chance that the gain would be supported."""
        rows = []
        for estimate in self.estimates:
            gain, spread = self.gain / estimate.span, estimate.spread
            most = max(2 * spread.questions_needed(gain), estimate.questions or 0)
            sizes = np.unique(np.linspace(5, most, 60).astype(int)).tolist()
            rows += [
                (estimate.metric, r, n, spread.power(gain, n, r)) for r in REPLAYS for n in sizes
            ]
        return pd.DataFrame(rows, columns=["metric", "replays", "questions", "power"])


def assumed(
    gain: float, questions: int | None, changed: float | None, flip_rate: float | None
) -> VarianceEstimate:
    """Assume all-or-nothing scores, of which the share `changed` really differ."""
    between_questions = max(changed or 0, gain) - gain**2
    # A question that flips between two replays with chance f has variance f/2, on each side.
    spread = Spread(between_questions, flip_rate or 0.0, all_or_nothing=True)
    basis: Basis = "assumed" if (changed or 0) > gain else "best_case"
    return VarianceEstimate(None, spread, questions, basis, flip_rate is not None)


def from_pilot(evidence: Evidence, questions: int | None) -> tuple[VarianceEstimate, ...]:
    """Estimate each metric's variances from a pilot study."""
    usable = [panel for panel in evidence.panels if panel.count > 1]
    if not usable:
        raise InputError("a pilot needs at least two scored questions")
    return tuple(_estimate(evidence, peers, questions) for peers in by_metric(usable).values())


def _estimate(evidence: Evidence, peers: list[Panel], questions: int | None) -> VarianceEstimate:
    first, span = peers[0], peers[0].metric.span
    noises = [(evidence.noise[panel].sd / span) ** 2 * panel.count for panel in peers]
    known = [noise for noise in noises if not np.isnan(noise)]
    judge = float(np.mean(known)) if known else 0.0
    pairs = [(a, b, row) for (a, b), row in evidence.checkable.items() if a in peers]
    if pairs:
        parts = [
            row.variance - judge * (1 / len(a.runs) + 1 / len(b.runs)) / row.group_size
            for a, b, row in pairs
        ]
        between, first = float(np.mean(parts)), pairs[0][0]
        size = float(np.mean([row.group_size for *_, row in pairs]))
    else:
        # With one configuration, suppose that the other's scores correlate with it at 0.5.
        variance, size = map(float, variance_by_group(first.means, first.questions.groups))
        groups = first.count / size
        between = variance * groups / max(groups - 1, 1) - judge / (len(first.runs) * size)
    spread = Spread(max(between, 0), 2 * judge, first.all_or_nothing, size)
    basis: Basis = "pair" if pairs else "single"
    noise_known = bool(known) or first.deterministic
    return VarianceEstimate(
        first.metric.name, spread, questions or first.count, basis, noise_known, span
    )
