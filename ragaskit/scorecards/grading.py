"""From what was measured to a finished scorecard."""

import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ragaskit.errors import InputError
from ragaskit.files import paths_in
from ragaskit.scorecards.card import Dimension, Grade, Kind, Scorecard, scorecard, shown
from ragaskit.scorecards.rules import GivenRules, pass_mark_of, quality_of, reaches, read_rules
from ragaskit.study import Run, Study, scales
from ragaskit.study.panel import panels_of
from ragaskit.wording import LANGUAGES, Phrase, Wording, phrase

TARGET = "default"
OVERALL = "score"
WORST_CASE = "worst_case"  # the overall score, with the lowest one in place of what is missing

Sentence = Phrase | Mapping[str, str]  # still to be worded, or worded already in each language


class NoScoresError(InputError):
    """The assistant or the judge failed on every question."""


@dataclass(frozen=True)
class Mean:
    """A score out of 100; with its denominator and interval where it is a mean over questions."""

    score: float
    scored: int | None = None
    low: float | None = None
    high: float | None = None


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


class Averages:
    """One configuration's points, averaged as an audit averages scores.

    `points` has a table for each run, lined up with its rows, on a scale from `lowest` to 100.
    """

    def __init__(self, points: Mapping[Run, pd.DataFrame], lowest: float = 0) -> None:
        runs = []
        for run, table in points.items():
            declared = {
                name: scales.declared(name, lowest, 100, reads=()) for name in table.columns
            }
            runs.append(replace(run, scores=table, scales=declared))
        panels = {panel.metric.name: panel for panel in panels_of(Study(tuple(runs)))}
        self.by_question = pd.DataFrame(
            {name: lowest + (100 - lowest) * panel.means for name, panel in panels.items()},
            index=panels[OVERALL].questions.ids,
        )
        self.means: dict[str, Mean] = {}  # of the columns that have any points
        for name, panel in panels.items():
            level = panel.level
            if level.scored:
                self.means[name] = Mean(level.mean, level.scored, level.low, level.high)

    def below(self, name: str, least: float) -> list[str]:
        """The ids of the questions that have fewer points than this."""
        points = self.by_question[name].dropna()
        return list(points.index[~reaches(points, least)])


class Grading:
    """A scorecard in the making. It checks its options first, so that no work is wasted."""

    def __init__(
        self, kind: Kind, target: str, pass_mark: str | float | None, rules: GivenRules, lang: str
    ) -> None:
        self.kind, self.target, self.lang = kind, str(target), Wording(lang).lang
        self.rules = read_rules(rules)
        self.pass_mark = None if pass_mark is None else pass_mark_of(pass_mark, self.rules)
        self.sources = paths_in(rules)
        self.questions: int | None = None
        self.ceiling: float | None = None
        self.measures: dict[str, Any] = {}
        self.sentences: list[Phrase] = []
        self.blockers: list[Phrase] = []
        self.warnings: list[Phrase] = []
        self._started = time.perf_counter()

    def count(self, averages: Averages) -> Mean:
        """Note the questions, and fail a card that passes only by leaving missing scores out."""
        self.questions = len(averages.by_question)
        overall, worst = averages.means[OVERALL], averages.means[WORST_CASE].score
        mark = self.pass_mark or 0
        if reaches(overall.score, mark) and not reaches(worst, mark):
            self.blockers.append(phrase("scorecards.only_by_dropping", score=shown(worst)))
        return overall

    def finish(
        self,
        overall: Mean,
        dimensions: Sequence[Measured],
        study: Study | None = None,
        cards: Sequence[Scorecard] = (),
    ) -> Scorecard:
        """Stamp the card, and word it in every language."""
        now = datetime.now(UTC)
        stamp = {
            "evaluation_id": f"{self.kind}-{now:%Y%m%d}-{uuid.uuid4().hex[:8]}",
            "evaluated_at": now.isoformat(timespec="microseconds"),
            "duration_seconds": time.perf_counter() - self._started,
        }
        grades = {lang: self._grade(overall, dimensions, stamp, lang) for lang in LANGUAGES}
        return scorecard(grades, self.lang, study=study, cards=cards, _sources=self.sources)

    def _grade(
        self, overall: Mean, dimensions: Sequence[Measured], stamp: dict[str, Any], lang: str
    ) -> Grade:
        say, mark, levels = Wording(lang), self.pass_mark or 0, self.rules["levels"]
        score = overall.score if self.ceiling is None else min(overall.score, self.ceiling)
        sentences, warnings = list(self.sentences), list(self.warnings)
        if self.pass_mark is not None:
            sentences.insert(0, phrase("scorecards.mark", mark=mark))
        straddles = (overall.low or 0) < mark < (overall.high or 0) and not self.blockers
        if straddles:
            warnings.insert(0, phrase("scorecards.straddles", mark=mark, **vars(overall)))
        strengths, weaknesses, gains = [], [], {}
        for each in dimensions:
            if not reaches(each.mean.score, max(mark, levels["good"])):
                weaknesses.append(_labelled(each, shown(each.mean.score), say))
            elif reaches(each.mean.score, levels["excellent"]):
                strengths.append(_labelled(each, shown(each.mean.score), say))
            for issue in each.issues:
                gains[_labelled(each, _said(issue.fix, say), say)] = each.weight * issue.cost
        total_weight = sum(each.weight for each in dimensions)
        return Grade(
            **stamp,
            evaluation_type=self.kind,
            target_id=self.target,
            overall_score=score,
            quality_level=quality_of(score, self.rules),
            passed=reaches(score, mark) and not self.blockers,
            dimensions=[_dimension(each, total_weight, say) for each in dimensions],
            strengths=strengths,
            weaknesses=weaknesses,
            recommendations=sorted(gains, key=lambda advice: -gains[advice]),
            pass_mark=self.pass_mark,
            questions=self.questions,
            scored=overall.scored,
            low=overall.low,
            high=overall.high,
            straddles_pass_mark=straddles,
            ceiling=self.ceiling,
            measures=self.measures,
            summary=say.sentences(*sentences),
            blockers=[say(blocker) for blocker in self.blockers],
            warnings=[say(warning) for warning in warnings],
            notes=[say(f"scorecards.note.{self.kind}")],
            rules=self.rules.get(self.kind.removeprefix("llm_"), {}),
        )


def weighted(scores: pd.DataFrame, weights: Mapping[str, float]) -> pd.Series:
    """Each row's weighted mean over the dimensions that it has."""
    shares = scores.notna() * pd.Series(weights)[scores.columns]
    if scores.notna().to_numpy().any() and not shares.to_numpy().any():
        raise InputError(f"the weights of the measured dimensions must not all be 0: {weights}")
    return (scores * shares).sum(axis="columns", min_count=1) / shares.sum(axis="columns")


def require_one_config(study: Study) -> None:
    if len(study.configs) > 1:
        raise InputError(
            f"a scorecard grades one configuration, not {len(study.configs)}; pick one of "
            f"{', '.join(study.configs)} with rk.load(…).select(config=…)"
        )


def refuse_unused(why: str, **given: bool) -> None:
    """Refuse each argument that was given although it would do nothing."""
    names = [name for name, is_given in given.items() if is_given]
    if names:
        raise InputError(f"{', '.join(names)} would be ignored: {why}")


def _said(sentence: Sentence, say: Wording) -> str:
    return say(sentence) if isinstance(sentence, Phrase) else sentence[say.lang]


def _labelled(measured: Measured, text: str, say: Wording) -> str:
    return say("common.labelled", label=say(f"scorecards.name.{measured.name}"), text=text)


def _dimension(measured: Measured, total_weight: float, say: Wording) -> Dimension:
    return Dimension(
        name=measured.name,
        max_score=100,
        description=_said(measured.description, say),
        issues=[_said(issue.problem, say) for issue in measured.issues],
        suggestions=[_labelled(measured, _said(issue.fix, say), say) for issue in measured.issues],
        weight=measured.weight / total_weight,
        parts=dict(measured.parts),
        **vars(measured.mean),
    )
