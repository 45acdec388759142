"""Grades out of 100 for a knowledge base, an assistant and its dialogues, in one report shape."""

from ragaskit.scorecards.assistant_card import assistant
from ragaskit.scorecards.card import Dimension, Scorecard
from ragaskit.scorecards.combining import summary
from ragaskit.scorecards.judge_card import dialogues
from ragaskit.scorecards.keeping import reopen
from ragaskit.scorecards.knowledge_card import knowledge_base
from ragaskit.scorecards.questions import generate_questions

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
