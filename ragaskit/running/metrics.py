"""The metrics that a run was asked for, and the inputs that they read. Needs no RAGAS."""

import inspect
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE
from ragaskit.errors import InputError, require_choice
from ragaskit.retrieval.ruler_metrics import RULER_METRICS

Family = Literal["current", "legacy"]

CLASSIC = ("faithfulness", "answer_relevancy", "context_precision", "context_recall")
# Each name's class in RAGAS, which is called the same in both families, and its mode.
NAMED: dict[str, tuple[str, str | None]] = {
    "faithfulness": ("Faithfulness", None),
    "answer_relevancy": ("AnswerRelevancy", None),
    "context_precision": ("ContextPrecision", None),
    "context_recall": ("ContextRecall", None),
    "context_utilization": ("ContextUtilization", None),
    "context_entity_recall": ("ContextEntityRecall", None),
    "answer_correctness": ("AnswerCorrectness", None),
    "answer_similarity": ("SemanticSimilarity", None),
    "factual_correctness": ("FactualCorrectness", "f1"),
    "factual_correctness_precision": ("FactualCorrectness", "precision"),
    "factual_correctness_recall": ("FactualCorrectness", "recall"),
    "noise_sensitivity": ("NoiseSensitivity", "relevant"),
    "noise_sensitivity_irrelevant": ("NoiseSensitivity", "irrelevant"),
}
_EMBEDDING = ("answer_relevancy", "answer_correctness", "answer_similarity")


@dataclass(frozen=True)
class Rubric:
    """A score from 1 to 5 that the judge gives an answer, by RAGAS's rubric metric.

    The judge sees the question and answer, and the reference and contexts of a row that has them.

    >>> Rubric("judge_brevity", {"score1_description": "Rambles.", "score5_description": "Brief."})
    Rubric(name='judge_brevity', rubrics={...})
    """

    name: str
    rubrics: Mapping[str, str]

    def __post_init__(self) -> None:
        if not isinstance(self.rubrics, Mapping) or not self.rubrics:
            raise InputError(
                "rubrics must be a dict such as {'score1_description': 'Rambles.'}, "
                f"not {self.rubrics!r:.60}"
            )
        if catalogue.canonical(self.name) in (*NAMED, *RULER_METRICS):
            raise InputError(
                f"a Rubric runs from 1 to 5, so it cannot share the name of the metric "
                f"{self.name!r}; call it 'my_{self.name}', say"
            )

    def __repr__(self) -> str:
        return f"Rubric(name={self.name!r}, rubrics={{...}})"


@dataclass(frozen=True, eq=False)
class Chosen:
    name: str
    reads: tuple[str, ...]
    given: Any = None  # a Rubric or a RAGAS object; None for a metric that was named
    optional: tuple[str, ...] = ()  # inputs that it is shown when the rows have them
    family: Family | None = None  # None when it suits either
    chats: bool = True
    embeds: bool = False

    @property
    def is_ruler(self) -> bool:
        return self.given is None and self.name in RULER_METRICS

    @property
    def needs_a_model(self) -> bool:
        return self.chats or self.embeds

    @property
    def is_object(self) -> bool:
        return self.given is not None and not isinstance(self.given, Rubric)


def choose(metrics: object) -> list[Chosen]:
    """`metrics` is a name, a Rubric or a RAGAS metric object, or several of them."""
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    chosen = [_choose(metric) for metric in (metrics if several else [metrics])]  # type: ignore[attr-defined]
    if not chosen:
        raise InputError(f"metrics must name at least one metric, such as {CLASSIC[0]!r}")
    name, count = Counter(metric.name for metric in chosen).most_common(1)[0]
    if count > 1:
        raise InputError(f"each metric needs a name of its own, but {count} are called {name!r}")
    return chosen


def _choose(metric: Any) -> Chosen:
    if isinstance(metric, str):
        name = catalogue.canonical(metric) or metric
        require_choice("a metric's name", name, [*NAMED, *RULER_METRICS])
        chats = name in NAMED and catalogue.METRICS[name].judged
        return Chosen(name, catalogue.METRICS[name].reads, chats=chats, embeds=name in _EMBEDDING)
    if isinstance(metric, Rubric):
        return Chosen(metric.name, (QUESTION, ANSWER), metric, (REFERENCE, CONTEXTS))
    if not isinstance(metric, type) and (inputs := _inputs(metric)):
        family, reads, optional = inputs
        chats = hasattr(metric, "llm")
        embeds = hasattr(metric, "embeddings") and getattr(metric, "weights", (1, 1))[-1] != 0
        return Chosen(
            _name(metric), reads, metric, optional, family if chats else None, chats, embeds
        )
    raise InputError(
        "a metric must be a name, a Rubric, or an instance of a single-turn RAGAS metric that "
        f"names its inputs, not {getattr(metric, '__name__', type(metric).__name__)}"
    )


def is_legacy(metric: object) -> bool:
    return hasattr(metric, "single_turn_ascore")


def _inputs(metric: Any) -> tuple[Family, tuple[str, ...], tuple[str, ...]] | None:
    """An object's family, the inputs that it needs, and those that it can do without."""
    if is_legacy(metric):
        needed, known = (
            metric.get_required_columns(with_optional).get("SINGLE_TURN", set())
            for with_optional in (False, True)
        )
        return "legacy", tuple(sorted(needed)), tuple(sorted(known - needed))
    if not hasattr(metric, "ascore"):
        return None
    if hasattr(metric, "with_reference"):  # a rubric, whose signature leaves every input optional
        return "current", (QUESTION, ANSWER, *[REFERENCE] * metric.with_reference), (CONTEXTS,)
    parameters = inspect.signature(metric.ascore).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    needed = tuple(p.name for p in named if p.default is p.empty)
    optional = tuple(p.name for p in named if p.default is not p.empty)
    return ("current", needed, optional) if named else None


def _name(metric: Any) -> str:
    with_mode = f"{metric.name}(mode={getattr(metric, 'mode', None)})"
    return catalogue.canonical(with_mode) or catalogue.canonical(metric.name) or str(metric.name)
