"""What all scorecards share: their rules, their averages, and the steps to a finished card."""

import math
import os
import time
import tomllib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.resources import files
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ragaskit.errors import InputError, require_choice
from ragaskit.files import error_context, paths_in, read_text
from ragaskit.retrieval.ruler_metrics import failed, failure_warnings
from ragaskit.scorecards.card import Dimension, Grade, Kind, Quality, Scorecard, format_score
from ragaskit.study import Run, Study, scales
from ragaskit.study.panel import panels_of
from ragaskit.wording import LANGUAGES, Phrase, Wording, phrase

TARGET = "default"
OVERALL = "score"
WORST_CASE = "worst_case"  # the overall score, with the lowest one in place of what is missing

Rules = dict[str, Any]
GivenRules = Mapping[str, Any] | str | os.PathLike[str] | None
Sentence = Phrase | Mapping[str, str]  # still to be worded, or worded already in each language

_MAY_BE_ZERO = (".weights.", ".points.", ".pass_marks.", ".levels.")


class NoScoresError(InputError):
    """The assistant or the judge failed on every question."""


@dataclass(frozen=True)
class MeanScore:
    """A score out of 100; with its denominator and interval where it is a mean over questions."""

    score: float
    scored: int | None = None
    low: float | None = None
    high: float | None = None


class Issue(NamedTuple):
    problem: Sentence
    fix: Sentence
    cost: float  # what it takes from its dimension, which orders the recommendations


@dataclass(frozen=True)
class DimensionDraft:
    """A dimension whose sentences are in no language yet."""

    mean: MeanScore
    weight: float
    description: Sentence
    issues: Sequence[Issue] = ()
    parts: Mapping[str, float] = field(default_factory=dict)


class CardBuilder:
    """Gathers a scorecard's figures and sentences, and words them in every language.

    Make it first: it checks the options, so that no work is wasted on a bad one.
    """

    def __init__(
        self, kind: Kind, target: str, pass_mark: str | float | None, rules: GivenRules, lang: str
    ) -> None:
        self.kind, self.target, self.lang = kind, str(target), Wording(lang).lang
        self.all_rules = read_rules(rules)
        self.rules: Rules = self.all_rules.get(kind.removeprefix("llm_"), {})  # this card's
        self.pass_mark = None if pass_mark is None else pass_mark_of(pass_mark, self.all_rules)
        self.sources = paths_in(rules)
        self.by_question = pd.DataFrame()  # `average` fills this and `means`
        self.means: dict[str, MeanScore] = {}
        self.dimensions: dict[str, DimensionDraft] = {}
        self.ceiling: float | None = None
        self.measures: dict[str, Any] = {}
        self.sentences: list[Phrase] = []
        self.blockers: list[Phrase] = []
        self.warnings: list[Phrase] = []
        self._started = time.perf_counter()

    def check_answers(self, study: Study) -> None:
        """Warn of the questions that the assistant failed on, and stop if it failed on all."""
        for run in study.runs:
            self.warnings += failure_warnings(run)
        if all(failed(run.rows).all() for run in study.runs):
            cause = self.warnings[-1].facts["cause"]
            raise NoScoresError(f"the assistant answered no question. Cause: {cause}")

    def average(
        self, points: Mapping[Run, pd.DataFrame], sentence: str, lowest: float = 0
    ) -> MeanScore:
        """Average points over replays and questions, as an audit does, and return the overall mean.

        `points` has a table for each run, lined up with its rows, on a scale from `lowest` to 100.
        Its columns include OVERALL and WORST_CASE. `sentence` is the wording that states the mean.
        """
        runs = []
        for run, table in points.items():
            declared = {
                name: scales.declared(name, lowest, 100, reads=()) for name in table.columns
            }
            runs.append(replace(run, scores=table, scales=declared))
        panels = panels_of(Study(tuple(runs)))
        self.by_question = pd.DataFrame(index=panels[0].questions.ids)
        for panel in panels:
            name, level = panel.metric.name, panel.level
            self.by_question[name] = lowest + (100 - lowest) * panel.means
            if level.scored:
                self.means[name] = MeanScore(level.mean, level.scored, level.low, level.high)
        overall, worst = self.means[OVERALL], self.means[WORST_CASE].score
        facts = {"asked": len(self.by_question), "mean": format_score(overall.score)}
        self.sentences.append(phrase(sentence, **facts, **vars(overall)))
        if reaches(overall.score, self.pass_mark) and not reaches(worst, self.pass_mark):
            self.blockers.append(phrase("scorecards.only_by_dropping", score=format_score(worst)))
        return overall

    def ids_below(self, name: str, least: float | None) -> list[str]:
        """List the questions that have fewer points than `least` in this column."""
        points = self.by_question[name].dropna()
        return list(points.index[~reaches(points, least)])

    def warn_of(self, key: str, ids: Sequence[object]) -> None:
        """Add a warning about these questions or chunks, if there are any."""
        if ids:
            self.warnings.append(phrase(f"scorecards.{key}", n=len(ids), ids=ids))

    def build(
        self, overall: MeanScore, study: Study | None = None, cards: Sequence[Scorecard] = ()
    ) -> Scorecard:
        """Decide the verdict, and return the finished card."""
        now, mark = datetime.now(UTC), self.pass_mark or 0
        score = overall.score if self.ceiling is None else min(overall.score, self.ceiling)
        straddles = (overall.low or 0) < mark < (overall.high or 0) and not self.blockers
        if straddles:
            self.warnings.insert(0, phrase("scorecards.straddles", mark=mark, **vars(overall)))
        if self.pass_mark is not None:
            self.sentences.insert(0, phrase("scorecards.mark", mark=mark))
        figures: dict[str, Any] = {
            "evaluation_id": f"{self.kind}-{now:%Y%m%d}-{uuid.uuid4().hex[:8]}",
            "evaluation_type": self.kind,
            "target_id": self.target,
            "evaluated_at": now.isoformat(timespec="microseconds"),
            "duration_seconds": time.perf_counter() - self._started,
            "overall_score": score,
            "quality_level": quality_of(score, self.all_rules),
            "passed": reaches(score, mark) and not self.blockers,
            "pass_mark": self.pass_mark,
            "questions": len(self.by_question) or None,
            "scored": overall.scored,
            "low": overall.low,
            "high": overall.high,
            "straddles_pass_mark": straddles,
            "ceiling": self.ceiling,
            "measures": self.measures,
            "rules": self.rules,
        }
        grades = {lang: self._worded(figures, Wording(lang)) for lang in LANGUAGES}
        others = {"study": study, "cards": cards, "_sources": self.sources}
        return Scorecard._from_grades(grades, self.lang, **others)

    def _worded(self, figures: dict[str, Any], say: Wording) -> Grade:
        levels = self.all_rules["levels"]
        total_weight = sum(draft.weight for draft in self.dimensions.values())
        dimensions, strengths, weaknesses, gains = [], [], [], {}
        for name, draft in self.dimensions.items():
            label = say("common.labelled", label=say(f"scorecards.name.{name}"), text="")
            dimension = Dimension(
                name=name,
                max_score=100,
                description=_text(draft.description, say),
                issues=[_text(issue.problem, say) for issue in draft.issues],
                suggestions=[label + _text(issue.fix, say) for issue in draft.issues],
                weight=draft.weight / total_weight,
                parts=dict(draft.parts),
                **vars(draft.mean),
            )
            dimensions.append(dimension)
            if not reaches(dimension.score, max(self.pass_mark or 0, levels["good"])):
                weaknesses.append(label + format_score(dimension.score))
            elif reaches(dimension.score, levels["excellent"]):
                strengths.append(label + format_score(dimension.score))
            for suggestion, issue in zip(dimension.suggestions, draft.issues, strict=True):
                gains[suggestion] = draft.weight * issue.cost
        return Grade(
            **figures,
            dimensions=dimensions,
            strengths=strengths,
            weaknesses=weaknesses,
            recommendations=sorted(gains, key=lambda suggestion: -gains[suggestion]),
            summary=say.sentences(*self.sentences),
            blockers=[say(blocker) for blocker in self.blockers],
            warnings=[say(warning) for warning in self.warnings],
            notes=[say(f"scorecards.note.{self.kind}")],
        )


def _text(sentence: Sentence, say: Wording) -> str:
    return say(sentence) if isinstance(sentence, Phrase) else sentence[say.lang]


def weighted_mean(scores: pd.DataFrame, weights: Mapping[str, float]) -> pd.Series:
    """Compute each row's weighted mean over the dimensions that it has."""
    shares = scores.notna() * pd.Series(weights)[scores.columns]
    if scores.notna().to_numpy().any() and not shares.to_numpy().any():
        raise InputError(f"the weights of the measured dimensions must not all be 0: {weights}")
    return (scores * shares).sum(axis="columns", min_count=1) / shares.sum(axis="columns")


def reaches(score: Any, mark: float | None) -> Any:
    """Whether a score, or each of several, is at or above a mark. 69.99999999999999 reaches 70."""
    return score >= (mark or 0) - 1e-9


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


# Rules


def read_rules(given: GivenRules = None) -> Rules:
    """Read `rules.toml`, with the entries of a dict or of the user's TOML file in their place."""
    defaults = tomllib.loads((files(__package__) / "rules.toml").read_text(encoding="utf-8"))
    if isinstance(given, str | os.PathLike):
        given = read_toml(Path(given).expanduser())
    rules: Rules = _merge_rules(defaults, given or {}, "rules")
    if rules["assistant"]["fast_seconds"] >= rules["assistant"]["slow_seconds"]:
        raise InputError("rules.assistant.fast_seconds must be less than slow_seconds")
    return rules


def read_toml(path: Path) -> dict[str, Any]:
    with error_context(path):
        try:
            return tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}") from error


def pass_mark_of(use: str | float, rules: Rules) -> float:
    """Return the mark for a named use, or the user's own number."""
    if isinstance(use, Real) and 0 <= float(use) <= 100:
        return float(use)
    require_choice("pass_mark, unless a number from 0 to 100,", use, rules["pass_marks"])
    return float(rules["pass_marks"][use])


def quality_of(score: float, rules: Rules) -> Quality:
    for level in ("excellent", "good", "fair"):
        if reaches(score, rules["levels"][level]):
            return level
    return "poor"


def _merge_rules(default: Any, given: Any, path: str) -> Any:
    """Put a given entry in place of the default. A table is merged entry by entry."""
    requirement, is_met = _requirement(default, given, path)
    if not is_met:
        raise InputError(f"{path} must be {requirement}, not {given!r}")
    if not isinstance(default, dict):
        return given
    table = dict(default)
    for key in given:
        require_choice(f"an entry of {path}", key, default)
        table[key] = _merge_rules(default[key], given[key], f"{path}.{key}")
    if not any(table.values()):
        raise InputError(f"{path} must not all be 0")
    return table


def _requirement(default: Any, given: Any, path: str) -> tuple[str, bool]:
    """Say what kind of entry belongs here, and whether the given one is of that kind."""
    if isinstance(default, dict):
        return "a table", isinstance(given, Mapping)
    if isinstance(default, list):
        is_texts = isinstance(given, list | tuple) and all(isinstance(item, str) for item in given)
        if ".rubrics." in path:
            return "a list of five descriptions", is_texts and len(given) == len(default)
        return "a list of names", is_texts
    is_number = isinstance(given, int | float) and math.isfinite(given)
    if any(part in path for part in _MAY_BE_ZERO):
        return "a number from 0 up", is_number and given >= 0
    return "a number above 0", is_number and given > 0
