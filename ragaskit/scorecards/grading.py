"""From what was measured to a finished scorecard."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.retrieval.tables import paths_in
from ragaskit.scorecards.card import Dimension, Grade, Kind, Scorecard, shown
from ragaskit.scorecards.rules import GivenRules, Rules, level_of, pass_mark_of, reaches, read_rules
from ragaskit.stats.intervals import mean_interval
from ragaskit.study import Study
from ragaskit.wording import LANGUAGES, Phrase, Wording, phrase

TARGET = "default"

Sentence = Phrase | Callable[[Wording], str]


@dataclass(frozen=True)
class Mean:
    """A score out of 100; with its denominator and interval where it is a mean over questions."""

    score: float
    scored: int | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def over(cls, scores: pd.Series, least: float = 0) -> "Mean":
        """`scores` run from `least` to 100, and NaN where missing."""
        known, span = scores.dropna().to_numpy(dtype=float), 100 - least
        low, high = (least + span * float(end) for end in mean_interval((known - least) / span))
        return cls(float(known.mean()), len(known), low, high)


@dataclass(frozen=True)
class Issue:
    problem: Sentence
    fix: Sentence
    cost: float  # what it takes from its dimension, which orders the recommendations


@dataclass(frozen=True)
class Measured:
    """A dimension, in no language yet."""

    name: str
    mean: Mean
    weight: float
    description: Sentence
    issues: Sequence[Issue] = ()
    parts: Mapping[str, float] = field(default_factory=dict)


@dataclass
class Grading:
    """A scorecard in the making. It checks its options first, so that no work is wasted."""

    kind: Kind
    target: str
    rules: Rules
    pass_mark: float | None
    lang: str
    sources: tuple[Path, ...] = ()
    questions: int | None = None
    ceiling: float | None = None
    measures: dict[str, Any] = field(default_factory=dict)
    sentences: list[Sentence] = field(default_factory=list)
    blockers: list[Sentence] = field(default_factory=list)
    warnings: list[Sentence] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    @classmethod
    def begin(
        cls, kind: Kind, target: str, pass_mark: str | float | None, rules: GivenRules, lang: str
    ) -> "Grading":
        read = read_rules(rules)
        mark = None if pass_mark is None else pass_mark_of(pass_mark, read)
        return cls(kind, str(target), read, mark, Wording(lang).lang, paths_in(rules))

    def finish(
        self,
        overall: Mean,
        dimensions: Sequence[Measured],
        study: Study | None = None,
        cards: Sequence[Scorecard] = (),
    ) -> Scorecard:
        now = datetime.now(UTC)
        stamp = {
            "evaluation_id": f"{self.kind}-{now:%Y%m%d}-{uuid.uuid4().hex[:8]}",
            "evaluated_at": now.isoformat(timespec="microseconds"),
            "duration_seconds": time.perf_counter() - self.started,
        }
        grades = {
            lang: self._worded(overall, dimensions, stamp, Wording(lang)) for lang in LANGUAGES
        }
        return Scorecard(grades, self.lang, study, cards, self.sources)

    def _worded(
        self, overall: Mean, measured: Sequence[Measured], stamp: dict[str, Any], say: Wording
    ) -> Grade:
        mark, levels = self.pass_mark or 0, self.rules["levels"]
        score = overall.score if self.ceiling is None else min(overall.score, self.ceiling)
        straddles = (overall.low or 0) < mark < (overall.high or 0) and not self.blockers
        total = sum(each.weight for each in measured)
        costly = sorted(
            ((each, issue) for each in measured for issue in each.issues),
            key=lambda pair: -pair[0].weight * pair[1].cost,
        )
        weak = [
            each for each in measured if not reaches(each.mean.score, max(mark, levels["good"]))
        ]
        strong = [each for each in measured if reaches(each.mean.score, levels["excellent"])]
        opening = [] if self.pass_mark is None else [phrase("scorecards.mark", mark=mark)]
        doubt = [phrase("scorecards.straddles", mark=mark, **vars(overall))] if straddles else []
        return Grade(
            **stamp,
            evaluation_type=self.kind,
            target_id=self.target,
            overall_score=score,
            quality_level=level_of(score, self.rules),  # type: ignore[arg-type]
            passed=reaches(score, mark) and not self.blockers,
            dimensions=[_dimension(each, total, say) for each in measured],
            strengths=[_standing(each, say) for each in strong if each not in weak],
            weaknesses=[_standing(each, say) for each in weak],
            recommendations=[_suggestion(each, issue, say) for each, issue in costly],
            pass_mark=self.pass_mark,
            questions=self.questions,
            scored=overall.scored,
            low=overall.low,
            high=overall.high,
            straddles_pass_mark=straddles,
            ceiling=self.ceiling,
            measures=self.measures,
            summary=say.sentences(*_said([*opening, *self.sentences], say)),
            blockers=_said(self.blockers, say),
            warnings=_said([*doubt, *self.warnings], say),
            notes=[say(f"scorecards.note.{self.kind}")],
            rules=self.rules.get(self.kind.removeprefix("llm_"), {}),
        )


def weighted(scores: pd.DataFrame, weights: Mapping[str, float]) -> pd.Series:
    """Each row's weighted mean over the dimensions that it has."""
    shares = scores.notna() * pd.Series(weights)[scores.columns]
    if scores.notna().to_numpy().any() and not shares.to_numpy().any():
        raise InputError(f"the weights of the measured dimensions must not all be 0: {weights}")
    return (scores * shares).sum(axis="columns", min_count=1) / shares.sum(axis="columns")


def only_config(study: Study) -> str:
    if len(study.configs) > 1:
        raise InputError(
            f"a scorecard grades one configuration, not {len(study.configs)}; pick one of "
            f"{', '.join(study.configs)} with rk.load(…).select(config=…)"
        )
    return study.configs[0]


def _said(sentences: Sequence[Sentence], say: Wording) -> list[str]:
    return [say(each) if isinstance(each, Phrase) else each(say) for each in sentences]


def _labelled(measured: Measured, text: str, say: Wording) -> str:
    return say("common.labelled", label=say(f"scorecards.name.{measured.name}"), text=text)


def _standing(measured: Measured, say: Wording) -> str:
    return _labelled(measured, shown(measured.mean.score), say)


def _suggestion(measured: Measured, issue: Issue, say: Wording) -> str:
    return _labelled(measured, _said([issue.fix], say)[0], say)


def _dimension(measured: Measured, total_weight: float, say: Wording) -> Dimension:
    return Dimension(
        name=measured.name,
        max_score=100,
        description=_said([measured.description], say)[0],
        issues=_said([issue.problem for issue in measured.issues], say),
        suggestions=[_suggestion(measured, issue, say) for issue in measured.issues],
        weight=measured.weight / total_weight,
        parts=dict(measured.parts),
        **vars(measured.mean),
    )
