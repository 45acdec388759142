"""One summary of whichever scorecards a target has."""

import os
from collections.abc import Iterable
from statistics import fmean

from ragaskit.errors import InputError, require_choice
from ragaskit.scorecards.card import FOLDER, Scorecard, shown
from ragaskit.scorecards.grading import Grading, Issue, Mean, Measured, Sentence
from ragaskit.scorecards.keeping import kept_in
from ragaskit.scorecards.rules import GivenRules
from ragaskit.wording import Wording, phrase

_KINDS = ("knowledge_base", "assistant", "llm_judge")


def summary(
    cards: Iterable[Scorecard] | str | os.PathLike[str] = FOLDER,
    target: str | None = None,
    *,
    rules: GivenRules = None,
    lang: str | None = None,
) -> Scorecard:
    """Combine a target's latest scorecard of each kind, from a list or from the folder they are in.

    The score is their mean. It passes only if each of them does.

    >>> import ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."], target="faq")
    >>> rk.scorecards.summary([card]).overall_score == card.overall_score
    True
    """
    given = kept_in(cards).values() if isinstance(cards, str | os.PathLike) else cards
    latest = _latest([given] if isinstance(given, Scorecard) else list(given), target)
    grading = Grading.begin("summary", latest[0].target_id, None, rules, lang or latest[0].lang)
    grading.sentences.append(phrase("scorecards.combined.mean", n=len(latest)))
    if absent := [kind for kind in _KINDS if kind not in {c.evaluation_type for c in latest}]:
        names = [phrase(f"scorecards.name.{kind}") for kind in absent]
        grading.sentences.append(phrase("scorecards.combined.absent", names=names))
    for card in latest:
        name = phrase(f"scorecards.name.{card.evaluation_type}")
        if not card.passed:
            grading.blockers.append(phrase("scorecards.combined.failed", name=name))
        if card.straddles_pass_mark:
            grading.warnings.append(phrase("scorecards.combined.straddles", name=name))
        if card.ceiling is not None:
            grading.ceiling = card.ceiling
            grading.blockers.append(phrase("scorecards.combined.held", score=shown(card.ceiling)))
    overall = Mean(fmean(card.overall_score for card in latest))
    return grading.finish(overall, list(map(_as_dimension, latest)), cards=latest)


def _latest(cards: list[Scorecard], target: str | None) -> list[Scorecard]:
    if not all(isinstance(card, Scorecard) for card in cards):
        raise InputError("a summary takes a list of scorecards, or the folder that keeps them")
    cards = [card for card in cards if card.evaluation_type in _KINDS]
    targets = list(dict.fromkeys(card.target_id for card in cards))
    if not targets:
        raise InputError("there is no scorecard to summarise; save one with card.keep()")
    if target is not None or len(targets) > 1:
        require_choice("target", target, targets)
    own = [card for card in cards if target in (None, card.target_id)]
    by_kind = {card.evaluation_type: card for card in sorted(own, key=lambda c: c.evaluated_at)}
    return [by_kind[kind] for kind in _KINDS if kind in by_kind]


def _as_dimension(card: Scorecard) -> Measured:
    """A card as one line of the summary, with its foremost recommendation."""

    def weaknesses(say: Wording) -> str:
        grade = card.grades[say.lang]
        return say.format_field(grade.blockers or grade.weaknesses, "") or grade.summary

    def foremost(say: Wording) -> str:
        return card.grades[say.lang].recommendations[0]

    verdict: Sentence = phrase(
        "scorecards.combined.passes" if card.passed else "scorecards.combined.fails",
        mark=card.pass_mark,
    )
    needs_work = card.recommendations and (card.weaknesses or not card.passed)
    issues = [Issue(weaknesses, foremost, 100 - card.overall_score)] if needs_work else []
    spread = (card.scored, card.low, card.high) if card.ceiling is None else ()
    return Measured(card.evaluation_type, Mean(card.overall_score, *spread), 1, verdict, issues)
