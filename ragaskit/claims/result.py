"""What the evidence says of one claim, and how a mean may be cited."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ragaskit.claims.claim import Claim
from ragaskit.stats import TOLERANCE
from ragaskit.stats.intervals import deserved_decimals
from ragaskit.study.panel import Panel
from ragaskit.wording import Phrase, phrase

Remedy = Literal["keep", "qualify", "correct", "recount", "relabel", "withdraw", "unknown"]


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    verdict: str
    remedy: Remedy
    problem: Phrase  # what is wrong, or that nothing is
    evidence: Sequence[Phrase] = ()
    cite_as: Phrase | None = None
    cause: str | None = None  # the mistake, where one could be named
    measured: float = math.nan  # the level or the difference that the rows give
    impact: Phrase | None = None  # set where a correction changes more than the digits

    @property
    def failed(self) -> bool:
        return self.remedy in ("correct", "recount", "relabel", "withdraw")


def citation(panel: Panel, claim: Claim, one_replay: bool = False) -> Phrase:
    """The audited level in a sentence, with its denominator and interval.

    With `one_replay`, the claim's figure is one that only one of the replays gave.
    """
    level, (quote,) = panel.level, claim.quotes
    decimals = deserved_decimals(level.low, level.high)
    mean, low, high = (f"{value:.{decimals}f}" for value in (level.mean, level.low, level.high))
    means = panel.means[panel.scored]
    whole = panel.metric.span == 1 and np.abs(means - means.round()).max() <= TOLERANCE
    counts = {"passed": round(means.sum()), "scored": level.scored, "asked": level.questions}
    return phrase(
        "claims.cite.level",
        metric=level.metric,
        config=" / ".join(filter(None, [level.config, quote.category])),
        mean=phrase("claims.cite.one_replay", value=quote.number.text, mean=mean)
        if one_replay
        else mean,
        low=low,
        high=high,
        counts=phrase("claims.cite.passed" if whole else "claims.cite.scored", **counts),
        replays=phrase("claims.cite.replays", n=len(panel.runs)) if panel.runs[1:] else "",
    )
