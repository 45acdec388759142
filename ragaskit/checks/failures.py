"""Why is it low? The questions that do badly, and the stage that most likely failed each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE, TITLES
from ragaskit.checks.comparisons import Pairs
from ragaskit.checks.denominator import refusals
from ragaskit.stats import TOLERANCE, Flags, Indices
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel

# A question gets the first that fits, since a failure upstream explains those below it.
STAGES = (
    "nothing_retrieved",
    "judge_unsure",
    "retrieval_missed",
    "refusal",
    "left_contexts",
    "poor_contexts",
    "unlike_reference",
    "unknown",
)
COLUMNS = ["config", "question_id", "stage", "metric", "score", "question"]

_LOW = 0.5  # of the scale
_RECALL = (
    "context_recall", "non_llm_context_recall", "id_based_context_recall", "keyword_hit_rate",
)  # fmt: skip
_PRECISION = (
    "context_precision", "context_utilization", "context_relevance", "context_relevancy",
    "non_llm_context_precision_with_reference", "id_based_context_precision", "top1_match",
)  # fmt: skip
_GROUNDING = ("faithfulness", "response_groundedness")
_FEW = 0.2  # of the paired questions: more failures than this are no special explanation
_HANDFUL = 5
_LEFT_OVER = 0.25  # of a difference: the most that may remain without those failures


class Failures:
    """One configuration's questions that score under half somewhere, or have nothing to score."""

    def __init__(self, questions: QuestionSet, panels: Sequence[Panel]) -> None:
        self.questions = questions
        self.panels = list(filter(_is_informative, panels))
        # By question and metric, with 1 as the best score.
        self._merit = np.full((len(questions), len(self.panels)), np.nan)
        has_gap = np.zeros(len(questions), dtype=bool)
        for at, panel in enumerate(self.panels):
            self._merit[:, at] = 1 - panel.means if panel.metric.lower_is_better else panel.means
            has_gap |= panel.ever_in_scope & ~panel.scored
        self._low = self._merit < _LOW - TOLERANCE
        metrics = [panel.metric for panel in self.panels]
        # The metrics whose low scores point to each stage.
        self._signs: dict[str, Sequence[str]] = {
            "retrieval_missed": _RECALL + _PRECISION,
            "refusal": [m.name for m in metrics if ANSWER in m.reads],
            "left_contexts": _GROUNDING,
            "poor_contexts": _PRECISION,
            "unlike_reference": [m.name for m in metrics if {ANSWER, REFERENCE} <= set(m.reads)],
        }
        is_low = self._low.any(axis=1)
        fits = self._stages_that_fit((is_low | has_gap) & ~self._low_on(_RECALL))
        # A missing score is a failure only where an input explains it. Else it is the judge's.
        unscorable = has_gap & (fits["nothing_retrieved"] | fits["refusal"])
        first = np.argmax([fits[stage] for stage in STAGES], axis=0)
        # Each question's place in STAGES, or -1 if it did not fail.
        self.stages: Indices = np.where(is_low | unscorable, first, -1)

    def table(self, most: int | None = None) -> pd.DataFrame:
        """List the failures, worst first, each with its lowest score that points to its stage."""
        failed = np.flatnonzero(self.stages >= 0)
        if not len(failed):
            return pd.DataFrame(columns=COLUMNS)
        known = ~np.isnan(self._merit[failed])
        overall = np.nansum(self._merit[failed], axis=1) / np.maximum(known.sum(axis=1), 1)
        failed = failed[np.argsort(overall, kind="stable")[:most]]
        # Show a low score that points to the stage; else a low one; else a missing one.
        rank = np.nan_to_num(self._merit[failed], nan=_LOW - TOLERANCE / 2)
        signs = np.array([self._among(self._signs.get(stage, ())) for stage in STAGES])
        rank[signs[self.stages[failed]] & self._low[failed]] -= 1
        worst = rank.argmin(axis=1)
        scores = np.array([p.metric.low + p.means[failed] * p.metric.span for p in self.panels])
        columns = (
            self.questions.config,
            self.questions.ids[failed],
            np.array(STAGES)[self.stages[failed]],
            np.array([panel.metric.name for panel in self.panels])[worst],
            scores[worst, np.arange(len(failed))],
            self.questions.column(QUESTION).array[failed],
        )
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), failed)

    def _stages_that_fit(self, suspect: Flags) -> dict[str, Flags]:
        """Test every question for every stage. Only the `suspect` have their answers read."""
        declined = np.zeros(len(self.questions), dtype=bool)
        declined[suspect] = refusals(self.questions.column(ANSWER)[suspect])
        # RAGAS gives exactly 0 when its judge finds an answer evasive, in any language.
        evasive = self._zero_on(["answer_relevancy"])
        recall_unknown = np.isnan(self._merit[:, self._among(_RECALL)]).all(axis=1)
        nothing_retrieved = self._blank(CONTEXTS)
        if TITLES in self.questions.rows.saved:
            nothing_retrieved &= self._blank(TITLES)
        return {
            "nothing_retrieved": nothing_retrieved,
            "judge_unsure": self._low.any(axis=1) & (self._unsure() | ~self._low).all(axis=1),
            "retrieval_missed": self._low_on(_RECALL)
            | (recall_unknown & self._zero_on(_PRECISION)),
            "refusal": self._blank(ANSWER) | declined | evasive,
            "left_contexts": self._low_on(_GROUNDING),
            "poor_contexts": self._low_on(_PRECISION),
            "unlike_reference": self._low_on(self._signs["unlike_reference"]),
            "unknown": np.ones(len(self.questions), dtype=bool),
        }

    def _among(self, metrics: Sequence[str]) -> Flags:
        return np.array([panel.metric.name in metrics for panel in self.panels], dtype=bool)

    def _low_on(self, metrics: Sequence[str]) -> Flags:
        return np.asarray(self._low[:, self._among(metrics)].any(axis=1))

    def _zero_on(self, metrics: Sequence[str]) -> Flags:
        return np.asarray((self._merit[:, self._among(metrics)] <= TOLERANCE).any(axis=1))

    def _blank(self, column: str) -> Flags:
        """Flag where an input that was saved is empty in every replay that asked the question."""
        blank = np.zeros(len(self.questions), dtype=bool)
        digests = self.questions.digests(column)
        if digests is not None:
            blank |= ((digests == BLANK) | (digests == 0)).all(axis=1)
        return blank & ~blank.all()  # if every one is empty, that tells no question apart

    def _unsure(self) -> Flags:
        """Flag, by question and metric, where the same inputs also got a good score."""
        unsure = np.zeros(self._low.shape, dtype=bool)
        for at, panel in enumerate(self.panels):
            if len(panel.runs) > 1 and panel.metric.judged and panel.inputs is not None:
                best, worst = np.fmax.reduce(panel.merit, 1), np.fmin.reduce(panel.merit, 1)
                unsure[:, at] = (panel.inputs != 0) & (best - worst >= _LOW - TOLERANCE)
        return unsure


def _is_informative(panel: Panel) -> bool:
    """Whether low scores mean anything: the direction is known, and not all scores are 0."""
    is_broken = panel.count > _HANDFUL and panel.zero.sum() == panel.moments.n.sum()
    return panel.metric.direction_known and panel.count > 0 and not is_broken


@dataclass(frozen=True)
class Explanation:
    """A few failures on one side that make up a pair's whole difference."""

    metric: str
    config: str  # where they failed
    other: str
    ids: list[str]
    stages: list[str]
    gap: float
    rest: float  # the gap without them, which is negative if the sides change places
    paired: int


def explain(a: Panel, b: Panel, failures: dict[QuestionSet, Failures]) -> Explanation | None:
    """Look for a few outright failures without which the two sides are about level."""
    metric, pairs = a.metric, Pairs(a, [b])
    differences, paired = pairs.differences[0], pairs.paired[0]
    own, others = failures[a.questions].stages, pairs.align([failures[b.questions].stages])[0]
    behind, ahead = a, b
    if (np.nanmean(differences) < 0) != metric.lower_is_better:
        behind, ahead, own, others = b, a, others, own
    causes = ["nothing_retrieved", "judge_unsure", "retrieval_missed"]
    if ANSWER in metric.reads:
        causes.append("refusal")
    gaps = differences * np.sign(np.nanmean(differences))
    blamed = np.isin(own, [STAGES.index(cause) for cause in causes]) & (own != others)
    blamed &= gaps > TOLERANCE
    if not 0 < blamed.sum() <= _FEW * paired.sum():
        return None
    # That retrieval scores less where it missed is news only if that was a handful of questions.
    missed = blamed & (own == STAGES.index("retrieval_missed"))
    if ANSWER not in metric.reads and missed.sum() > _HANDFUL:
        return None
    gap, rest = gaps[paired].mean(), gaps[paired & ~blamed].mean()
    if abs(rest) > _LEFT_OVER * gap:
        return None
    return Explanation(
        metric.name,
        behind.config,
        ahead.config,
        pairs.ids_of(blamed),
        [STAGES[stage] for stage in np.unique(own[blamed])],
        float(gap * metric.span),
        float(rest * metric.span),
        int(paired.sum()),
    )
