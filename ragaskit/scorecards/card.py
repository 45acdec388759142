"""The one shape that every scorecard has, and how it is shown."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from ragaskit.errors import require_choice
from ragaskit.render.blocks import Block, Card, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document
from ragaskit.study import Study
from ragaskit.wording import Wording

FORMAT = 1
FOLDER = "scorecards"

Kind = Literal["knowledge_base", "assistant", "llm_judge", "summary"]
Quality = Literal["excellent", "good", "fair", "poor"]


@dataclass(frozen=True)
class Dimension:
    """One line of a scorecard.

    Attributes
    ----------
    name, description : str
    score, max_score : float
    issues, suggestions : list of str
        What is wrong, and what to do about it.
    weight : float
        Its share of the overall score.
    parts : dict
        What each of its parts earned.
    scored, low, high : number or None
        For a mean over questions, its denominator and 95% interval.

    Examples
    --------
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
    weight: float
    parts: dict[str, float] = field(default_factory=dict)
    scored: int | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Grade:
    """Everything that a scorecard stores, worded in one language."""

    evaluation_id: str
    evaluation_type: Kind
    target_id: str
    evaluated_at: str
    duration_seconds: float
    overall_score: float
    quality_level: Quality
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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scorecard(Grade, Document):
    """A grade out of 100. Each key of its JSON is an attribute too.

    Attributes
    ----------
    overall_score : float
    quality_level : {"excellent", "good", "fair", "poor"}
    passed : bool
    dimensions : list of Dimension
    recommendations : list of str
        What to do, the largest gain first.
    measures : dict
        The card's own figures, such as an assistant's `pass_rate`.
    study : Study or None
        The per-question scores, for `audit`. A knowledge base has none.
    cards : list of Scorecard
        Those that a summary combines.

    Examples
    --------
    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."], authority=False)
    >>> card.quality_level, card.passed
    ('poor', False)
    """

    _grades: Mapping[str, Grade]  # by language
    _sources: tuple[Path, ...] = ()
    lang: str = "en"
    study: Study | None = None
    cards: Sequence["Scorecard"] = ()

    def dimension(self, name: str) -> Dimension:
        """Find one dimension.

        Parameters
        ----------
        name : str
            Its English name, such as `structure`.

        Returns
        -------
        Dimension

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.scorecards.knowledge_base(["Hold Reset."]).dimension("authority").score
        0.0
        """
        named = {dimension.name: dimension for dimension in self.dimensions}
        require_choice("the dimension", name, named)
        return named[name]

    def keep(self, folder: str | os.PathLike[str] = FOLDER) -> Path:
        """Save under its id, with its per-question scores, for `reopen` and `summary` to find.

        Parameters
        ----------
        folder : path, default "scorecards"
            Where to keep it. It is made if it does not exist.

        Returns
        -------
        Path
            The card's JSON file.

        Examples
        --------
        >>> import tempfile, ragaskit as rk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rk.scorecards.knowledge_base(["Hold Reset."]).keep(folder).suffix
        '.json'
        """
        for card in self.cards:
            card.keep(folder)
        path = Path(folder).expanduser() / f"{self.evaluation_id}.json"
        if self.study is not None and not path.with_suffix(".parquet").exists():
            self.study.save(path.with_suffix(".parquet"))
        # A reopened card may be kept again in its own place.
        return replace(self, _sources=()).save(path)

    def translated(self, lang: str) -> Self:
        return replace(self, lang=lang, **vars(self._grades[Wording(lang).lang]))

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        lang = Wording(lang or self.lang).lang
        data = asdict(self._grades[lang])
        # Sentences are stored finished, so that a later release's wording cannot change a record.
        translations = {}
        for other, grade in self._grades.items():
            if other != lang:
                translations[other] = {k: v for k, v in asdict(grade).items() if v != data[k]}
        cards = [card.to_dict(lang) for card in self.cards]
        return {
            "format": FORMAT,
            **data,
            "cards": cards,
            "lang": lang,
            "translations": translations,
        }

    @classmethod
    def _from_grades(cls, grades: Mapping[str, Grade], lang: str, **fields: Any) -> Self:
        """Make a card from its grade in each language. It shows the one in `lang`."""
        return cls(**vars(grades[lang]), _grades=grades, lang=lang, **fields)

    @property
    def _inputs(self) -> list[Path]:
        paths = [*self._sources, *(self.study._inputs if self.study else ())]
        return paths + [path for card in self.cards for path in card._inputs]

    def _glance(self, say: Wording) -> Page:
        parts = [card._outline(say) for card in self.cards]
        folds = [Fold(part.title, partial(list, part.blocks)) for part in parts]
        return Page(self._title(say), [*_blocks(self._grades[say.lang], say), *folds])

    def _outline(self, say: Wording) -> Page:
        blocks = _blocks(self._grades[say.lang], say)
        for card in self.cards:
            blocks += [Heading(card._title(say)), *card._outline(say).blocks]
        return Page(self._title(say), blocks)

    def _title(self, say: Wording) -> str:
        kind = say(f"scorecards.title.{self.evaluation_type}")
        return say("common.labelled", label=kind, text=self.target_id)


def format_score(score: float) -> str:
    """Give one decimal, but never round up to a whole number: 69.96 must not look like 70."""
    tenths = round(score, 1)
    if tenths % 1 == 0 and tenths > score + 1e-9:
        tenths = math.floor(score * 10) / 10
    return f"{tenths:.1f}"


def _blocks(grade: Grade, say: Wording) -> list[Block]:
    headline = say(
        "scorecards.headline.passed" if grade.passed else "scorecards.headline.failed",
        score=format_score(grade.overall_score),
        level=say(f"scorecards.level.{grade.quality_level}"),
    )
    blocks: list[Block] = [Card("good" if grade.passed else "error", headline, [grade.summary])]
    points = [Point("error", text) for text in grade.blockers]
    points += [Point("warning", text) for text in grade.warnings]
    if points:
        blocks.append(Points(points))
    blocks.append(_dimension_table(grade, say))
    if grade.evaluation_type != "summary":  # whose cards give their own advice
        for dimension in grade.dimensions:
            if dimension.issues:
                name = say(f"scorecards.name.{dimension.name}")
                blocks.append(Card("warning", name, dimension.issues))
        if grade.recommendations:
            blocks.append(Heading(say("scorecards.recommendations"), 3))
            blocks.append(Points([Point("note", text) for text in grade.recommendations]))
    at = grade.evaluated_at[:19].replace("T", " ")
    stamp = say("scorecards.stamp", id=grade.evaluation_id, at=at)
    return [*blocks, Paragraph(say.sentences(*grade.notes, stamp), muted=True)]


def _dimension_table(grade: Grade, say: Wording) -> Table:
    over_questions = any(dimension.scored for dimension in grade.dimensions)
    rows = []
    for dimension in grade.dimensions:
        row = [say(f"scorecards.name.{dimension.name}"), format_score(dimension.score)]
        if dimension.scored:
            row += [f"{dimension.scored:,}", f"{dimension.low:.0f} – {dimension.high:.0f}"]
        elif over_questions:
            row += ["–", "–"]
        rows.append([*row, f"{dimension.weight:.0%}", dimension.description])
    header = "scorecards.header_with_spread" if over_questions else "scorecards.header"
    return Table(say.template(header), rows)
