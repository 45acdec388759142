"""Grades out of 100 for a knowledge base, an assistant and its dialogues, in one report shape."""

from ragaskit.scorecards.assistant_card import assistant
from ragaskit.scorecards.card import Dimension, Scorecard
from ragaskit.scorecards.dialogue_card import dialogues
from ragaskit.scorecards.kept_cards import reopen, summary
from ragaskit.scorecards.knowledge_card import knowledge_base
from ragaskit.scorecards.question_generator import generate_questions

__all__ = [
    "Dimension",
    "Scorecard",
    "assistant",
    "dialogues",
    "generate_questions",
    "knowledge_base",
    "reopen",
    "summary",
]


def __dir__() -> list[str]:
    return __all__
