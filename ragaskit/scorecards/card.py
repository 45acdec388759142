"""The one shape that every scorecard has."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from ragaskit.errors import require_choice
from ragaskit.render.blocks import Block, Card, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document
from ragaskit.study import Study
from ragaskit.wording import Wording

FORMAT = 1
FOLDER = "scorecards"

Kind = Literal["knowledge_base", "assistant", "llm_judge", "summary"]


@dataclass(frozen=True)
class Dimension:
    """One line of a scorecard. `scored`, `low` and `high` are set for a mean over questions.

    >>> import ragaskit as rk
    >>> structure = rk.scorecards.knowledge_base(["Hold Reset."]).dimension("structure")
    >>> structure.score, structure.parts
    (70.0, {'metadata': 0.0, 'continuity': 40.0, 'diversity': 30.0})
    """

    name: str
    score: float
    max_score: float
    description: str
    issues: list[str]
    suggestions: list[str]
    weight: float  # its share of the overall score
    parts: dict[str, float] = field(default_factory=dict)
    scored: int | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Grade:
    """Everything that a scorecard stores, worded in one language."""

    evaluation_id: str
    evaluation_type: Kind
    target_id: str
    evaluated_at: str
    duration_seconds: float
    overall_score: float
    quality_level: Literal["excellent", "good", "fair", "poor"]
    passed: bool
    dimensions: list[Dimension]
    strengths: list[str]
    weaknesses: list[str]
    recommendations: list[str]
    pass_mark: float | None  # None in a summary, whose cards each have their own
    questions: int | None
    scored: int | None
    low: float | None
    high: float | None
    straddles_pass_mark: bool
    ceiling: float | None  # what an unsafe answer holds the overall score to
    measures: dict[str, Any]
    summary: str
    blockers: list[str]  # why it fails, whatever its score
    warnings: list[str]
    notes: list[str]
    rules: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Document):
    """A grade out of 100. Each key of `to_dict()` is an attribute too.

    `study` holds the per-question scores, for `audit`; a knowledge base has none.

    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."], authority=False)
    >>> card.quality_level, card.passed
    ('poor', False)
    """

    grades: Mapping[str, Grade]  # by language
    lang: str = "en"
    study: Study | None = None
    cards: Sequence["Scorecard"] = ()  # those that a summary combines
    sources: tuple[Path, ...] = ()

    def __getattr__(self, name: str) -> Any:
        if name not in Grade.__dataclass_fields__:
            raise AttributeError(f"a scorecard has no attribute {name!r}")
        return getattr(self.grades[self.lang], name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(each.name for each in fields(Grade))]

    @property
    def _inputs(self) -> list[Path]:
        nested = [path for card in self.cards for path in card._inputs]
        return [*self.sources, *(self.study._inputs if self.study else ()), *nested]

    def dimension(self, name: str) -> Dimension:
        named = {dimension.name: dimension for dimension in self.grades[self.lang].dimensions}
        require_choice("the dimension", name, named)
        return named[name]

    def keep(self, folder: str | os.PathLike[str] = FOLDER) -> Path:
        """Save under its id, with its per-question scores, for `reopen` and `summary` to find."""
        for card in self.cards:
            card.keep(folder)
        path = Path(folder) / f"{self.evaluation_id}.json"
        if self.study is not None and not path.with_suffix(".parquet").exists():
            self.study.save(path.with_suffix(".parquet"))
        return replace(self, sources=()).save(path)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        lang = Wording(lang or self.lang).lang
        shown = asdict(self.grades[lang])
        # Sentences are stored finished, so that a later release's wording cannot change a record.
        translations = {
            other: {key: value for key, value in asdict(grade).items() if value != shown[key]}
            for other, grade in self.grades.items()
            if other != lang
        }
        cards = [card.to_dict(lang) for card in self.cards]
        return {
            "format": FORMAT,
            **shown,
            "cards": cards,
            "lang": lang,
            "translations": translations,
        }

    def _glance(self, say: Wording) -> Page:
        page = replace(self, cards=())._outline(say)
        parts = (card._outline(say) for card in self.cards)
        folds = [Fold(part.title, partial(list, part.blocks)) for part in parts]
        return Page(page.title, [*page.blocks, *folds])

    def _outline(self, say: Wording) -> Page:
        blocks = list(_blocks(self.grades[say.lang], say, advice=not self.cards))
        for page in (card._outline(say) for card in self.cards):
            blocks += [Heading(page.title), *page.blocks]
        kind = say(f"scorecards.title.{self.evaluation_type}")
        return Page(say("common.labelled", label=kind, text=self.target_id), blocks)


def shown(score: float) -> str:
    """One decimal, never rounded up to a whole number: 69.96 must not look like a pass at 70."""
    tenths = round(score, 1)
    if tenths % 1 == 0 and tenths > score + 1e-9:
        tenths = math.floor(score * 10) / 10
    return f"{tenths:.1f}"


def _blocks(grade: Grade, say: Wording, advice: bool) -> Iterator[Block]:
    headline = say(
        "scorecards.headline.passed" if grade.passed else "scorecards.headline.failed",
        score=shown(grade.overall_score),
        level=say(f"scorecards.level.{grade.quality_level}"),
    )
    yield Card("good" if grade.passed else "error", headline, [grade.summary])
    points = [Point("error", text) for text in grade.blockers]
    if points := points + [Point("warning", text) for text in grade.warnings]:
        yield Points(points)
    yield _dimension_table(grade, say)
    if advice:
        for dimension in (dimension for dimension in grade.dimensions if dimension.issues):
            yield Card("warning", say(f"scorecards.name.{dimension.name}"), dimension.issues)
        if grade.recommendations:
            yield Heading(say("scorecards.recommendations"), 3)
            yield Points([Point("note", text) for text in grade.recommendations])
    stamp = say("scorecards.stamp", id=grade.evaluation_id, at=grade.evaluated_at[:19])
    yield Paragraph(say.sentences(*grade.notes, stamp), muted=True)


def _dimension_table(grade: Grade, say: Wording) -> Table:
    over_questions = any(dimension.scored for dimension in grade.dimensions)
    rows = [
        [
            say(f"scorecards.name.{dimension.name}"),
            shown(dimension.score),
            *(_spread(dimension) if over_questions else []),
            f"{dimension.weight:.0%}",
            dimension.description,
        ]
        for dimension in grade.dimensions
    ]
    return Table(say.template(f"scorecards.header{'_with_spread' * over_questions}"), rows)


def _spread(dimension: Dimension) -> list[str]:
    if dimension.scored is None or dimension.low is None or dimension.high is None:
        return ["–", "–"]
    return [f"{dimension.scored:,}", f"{dimension.low:.0f} – {dimension.high:.0f}"]
