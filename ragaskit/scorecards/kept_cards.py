"""`reopen` and `summary`: finding the scorecards that were kept, and combining a target's."""

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from ragaskit import limits
from ragaskit.errors import InputError, require_choice
from ragaskit.files import error_context, read_text
from ragaskit.readers.load import load
from ragaskit.scorecards.card import FOLDER, FORMAT, Grade, Scorecard, format_score
from ragaskit.scorecards.grading import CardBuilder, DimensionDraft, GivenRules, Issue, MeanScore
from ragaskit.wording import LANGUAGES, Wording, phrase

KINDS = ("knowledge_base", "assistant", "llm_judge")

KEPT_NAME = re.compile(r"[a-z_]{1,20}-\d{8}-[\da-f]{8}")


class NotAScorecardError(InputError):
    """A JSON file that holds something else."""


def reopen(
    evaluation_id: str | os.PathLike[str],
    folder: str | os.PathLike[str] = FOLDER,
    *,
    lang: str | None = None,
) -> Scorecard:
    """Read a scorecard that was kept or saved, with its per-question scores if they were kept.

    Parameters
    ----------
    evaluation_id : str or path
        The id of a card in `folder`, or the path of one that was saved as JSON.
    folder : path, default "scorecards"
        Where `Scorecard.keep` put it.
    lang : {"en", "zh"}, optional
        By default, the language that it was saved in.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import tempfile, ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = card.keep(folder)
    ...     rk.scorecards.reopen(card.evaluation_id, folder).to_dict() == card.to_dict()
    True
    """
    path = Path(evaluation_id).expanduser()
    if path.suffix.lower() != ".json":
        path = _find_card(str(evaluation_id), Path(folder).expanduser())
    card = read_card(path)
    scores = path.with_name(f"{card.evaluation_id}.parquet")
    if scores.is_file():
        card = replace(card, study=load(scores))
    return card.translated(lang or card.lang)


def _find_card(evaluation_id: str, folder: Path) -> Path:
    """Find the file that `keep` wrote, or else one that holds the card under another name."""
    kept = folder / f"{evaluation_id}.json"
    if kept.is_file():
        return kept
    if folder.is_dir():
        cards, _ = read_cards(folder)
        for card in cards:
            if card.evaluation_id == evaluation_id:
                return card._sources[0]
    raise InputError(f"{folder} has no scorecard {evaluation_id!r}")


def summary(
    cards: Iterable[Scorecard] | str | os.PathLike[str] = FOLDER,
    target: str | None = None,
    *,
    rules: GivenRules = None,
    lang: str | None = None,
) -> Scorecard:
    """Combine a target's latest scorecard of each kind.

    The score is their mean, and it passes only if each of them does.

    Parameters
    ----------
    cards : list of Scorecard or path, default "scorecards"
        The cards, or the folder that keeps them.
    target : str, optional
        Which target's, where there are several.
    rules : dict or path, optional
        Your own `levels`.
    lang : {"en", "zh"}, optional
        By default, that of the cards.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."], target="faq")
    >>> rk.scorecards.summary([card]).overall_score == card.overall_score
    True
    """
    damaged: list[str] = []
    if isinstance(cards, str | os.PathLike):
        cards, damaged = read_cards(Path(cards).expanduser())
    elif isinstance(cards, Scorecard):
        cards = [cards]
    return combine_cards(list(cards), damaged, target, rules, lang)


def combine_cards(
    cards: list[Scorecard],
    damaged: list[str],
    target: str | None,
    rules: GivenRules = None,
    lang: str | None = None,
) -> Scorecard:
    """Make the summary. It warns of the `damaged` files, since one of them may be the latest."""
    if damaged and not cards:
        raise InputError(f"no scorecard can be read; damaged or too new: {', '.join(damaged)}")
    latest = _latest_of_each_kind(cards, target)
    builder = CardBuilder("summary", latest[0].target_id, None, rules, lang or latest[0].lang)
    if damaged:
        builder.warnings.append(phrase("scorecards.combined.damaged", names=damaged))
    for card in latest:
        builder.dimensions[card.evaluation_type] = _as_dimension(card)
        name = phrase(f"scorecards.name.{card.evaluation_type}")
        if not card.passed:
            builder.blockers.append(phrase("scorecards.combined.failed", name=name))
        if card.straddles_pass_mark:
            builder.warnings.append(phrase("scorecards.combined.straddles", name=name))
        if card.ceiling is not None:
            builder.ceiling = card.ceiling
            score = format_score(card.ceiling)
            builder.blockers.append(phrase("scorecards.combined.held", score=score))
    overall = MeanScore(fmean(card.overall_score for card in latest))
    mean = format_score(overall.score)
    builder.sentences.append(phrase("scorecards.combined.mean", n=len(latest), mean=mean))
    absent = [phrase(f"scorecards.name.{kind}") for kind in KINDS if kind not in builder.dimensions]
    if absent:
        builder.sentences.append(phrase("scorecards.combined.absent", names=absent))
    return builder.build(overall, cards=latest)


def _latest_of_each_kind(cards: list[Scorecard], target: str | None) -> list[Scorecard]:
    if not all(isinstance(card, Scorecard) for card in cards):
        raise InputError("a summary takes a list of scorecards, or the folder that keeps them")
    cards = [card for card in cards if card.evaluation_type in KINDS]
    targets = list(dict.fromkeys(card.target_id for card in cards))
    if not targets:
        raise InputError("there is no scorecard to summarise; save one with card.keep()")
    if target is not None or len(targets) > 1:
        require_choice("target", target, targets)
    by_kind: dict[str, Scorecard] = {}
    for card in sorted(cards, key=lambda card: card.evaluated_at):
        if target in (None, card.target_id):
            by_kind[card.evaluation_type] = card
    return [by_kind[kind] for kind in KINDS if kind in by_kind]


def _as_dimension(card: Scorecard) -> DimensionDraft:
    """Make a card one line of the summary, with its first recommendation."""
    issues = []
    if card.recommendations and (card.weaknesses or not card.passed):
        problem, fix = {}, {}
        for lang, grade in card._grades.items():
            faults = grade.blockers or grade.weaknesses or [grade.summary]
            problem[lang] = Wording(lang).format_field(faults, "")
            fix[lang] = grade.recommendations[0]
        issues.append(Issue(problem, fix, 100 - card.overall_score))
    mean = MeanScore(card.overall_score)
    if card.ceiling is None:  # a capped score is not the mean that the interval is for
        mean = MeanScore(card.overall_score, card.scored, card.low, card.high)
    verdict = "scorecards.combined.passes" if card.passed else "scorecards.combined.fails"
    return DimensionDraft(mean, 1, phrase(verdict, mark=card.pass_mark), issues)


def read_card(path: Path) -> Scorecard:
    """Read the scorecard in one JSON file, without its per-question scores."""
    with error_context(path):
        limits.require_within("its size", path.stat().st_size, limits.TREE_BYTES)
        text = read_text(path)
        if '"evaluation_id"' not in text and not KEPT_NAME.fullmatch(path.stem):
            raise NotAScorecardError("it is not a ragaskit scorecard")
        try:
            return replace(_from_dict(json.loads(text)), _sources=(path,))
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"the scorecard is damaged: {cause:.200}") from error


def read_cards(
    folder: Path, read: Callable[[Path], Scorecard] = read_card
) -> tuple[list[Scorecard], list[str]]:
    """Read a folder's scorecards, oldest first, and name the files that cannot be read."""
    with error_context(folder):
        # A name that starts with a dot is a draft, which may be half written.
        paths = [p for p in folder.iterdir() if p.suffix == ".json" and not p.name.startswith(".")]
    cards, damaged = [], []
    for path in sorted(paths):
        try:
            cards.append(read(path))
        except NotAScorecardError:
            continue
        except InputError:
            damaged.append(path.name)
    return sorted(cards, key=lambda card: card.evaluated_at), damaged


def _from_dict(data: Any) -> Scorecard:
    if "format" not in data:
        raise NotAScorecardError("it is not a ragaskit scorecard")
    if data["format"] != FORMAT:
        raise InputError(f"it has scorecard format {data['format']}; upgrade ragaskit to read it")
    grades = {lang: _validator()(data | data["translations"].get(lang, {})) for lang in LANGUAGES}
    for grade in grades.values():
        # The id becomes a file's name, and a dimension's name is looked up in the wording.
        if not re.fullmatch(r"[\w-]+", grade.evaluation_id):
            raise ValueError(f"its id is {grade.evaluation_id!r}")
        for dimension in grade.dimensions:
            if dimension.name not in Wording().template("scorecards.name"):
                raise ValueError(f"no dimension is called {dimension.name!r}")
            if dimension.scored and None in (dimension.low, dimension.high):
                raise ValueError(f"{dimension.name} has no interval")
    return Scorecard._from_grades(
        grades, data["lang"], cards=[_from_dict(card) for card in data["cards"]]
    )


@cache
def _validator() -> Callable[[Any], Grade]:
    from pydantic import TypeAdapter  # only reopening needs it, and it is slow to import

    return TypeAdapter(Grade).validate_python
