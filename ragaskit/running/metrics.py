"""The metrics that a run was asked for, and the inputs that they read. Needs no RAGAS."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, DOCUMENT, QUESTION, REFERENCE, TITLES, Metric
from ragaskit.errors import InputError, require_choice
from ragaskit.retrieval.ruler_metrics import EXPECTED_IDS, RANK_METRIC, RETRIEVED_IDS, RULER_METRICS
from ragaskit.running.judge import LOCAL_METRICS, Family, Judge, local_model
from ragaskit.running.user_metrics import UserMetric, is_user_metric, required_parameters
from ragaskit.study import Study, scales

if TYPE_CHECKING:
    from ragas.metrics.base import SimpleBaseMetric, SingleTurnMetric

GivenMetric: TypeAlias = "str | Rubric | SimpleBaseMetric | SingleTurnMetric | Callable[..., Any]"
GivenMetrics: TypeAlias = "GivenMetric | Iterable[GivenMetric]"

OUTPUTS = (ANSWER, CONTEXTS, TITLES)  # the columns that a pipeline adds to a test set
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
_RESERVED = (*NAMED, *RULER_METRICS)  # a Rubric may well be called answer_accuracy
NAMED |= {
    "answer_accuracy": ("AnswerAccuracy", None),
    "context_relevance": ("ContextRelevance", None),
    "response_groundedness": ("ResponseGroundedness", None),
    "exact_match": ("ExactMatch", None),
}
# RAGAS imports these only when it comes to score a row.
_PACKAGES = {"bleu_score": "sacrebleu", "chrf_score": "sacrebleu", "rouge_score": "rouge_score"}
_NOT_PLAIN_TEXT = ("MultiModal", "AgentGoal", "ToolCall", "TopicAdherence")


@dataclass(frozen=True)
class Rubric:
    """A score from 1 to 5 that the judge gives an answer, by RAGAS's rubric metric.

    The judge sees the question and answer, and the reference and contexts of a row that has them.

    Parameters
    ----------
    name : str
        The metric's name in the study.
    rubrics : dict of str to str
        What earns each grade, under the keys "score1_description" to "score5_description".
        1 is the worst grade.

    Examples
    --------
    >>> Rubric("brevity", {"score1_description": "Rambles.", "score5_description": "Brief."})
    Rubric(name='brevity', rubrics={...})
    """

    name: str
    rubrics: Mapping[str, str]

    def __post_init__(self) -> None:
        if not isinstance(self.rubrics, Mapping) or not self.rubrics:
            raise InputError(
                "rubrics must be a dict such as {'score1_description': 'Rambles.'}, "
                f"not {self.rubrics!r:.60}"
            )
        if catalogue.canonical(self.name) in _RESERVED:
            raise InputError(
                f"a Rubric runs from 1 to 5, so it cannot share the name of the metric "
                f"{self.name!r}; call it 'my_{self.name}', say"
            )

    def __repr__(self) -> str:
        return f"Rubric(name={self.name!r}, rubrics={{...}})"


@dataclass(frozen=True, eq=False)
class MetricSpec:
    """What a run needs to know of one metric, in whichever way it was given."""

    name: str
    reads: tuple[str, ...]
    given: Any = None  # a Rubric, a UserMetric or a RAGAS object; None for a metric that was named
    optional: tuple[str, ...] = ()  # inputs that it is shown when the rows have them
    family: Family | None = None  # None when it suits either
    chats: bool = True
    embeds: bool = False
    scale: Metric | None = None  # None when only its scores can tell
    title: str | None = None  # its column in the table of `ragas.evaluate`

    @property
    def is_ruler(self) -> bool:
        return self.given is None and (
            self.name in RULER_METRICS or bool(RANK_METRIC.fullmatch(self.name))
        )

    @property
    def is_object(self) -> bool:
        return self.given is not None and not isinstance(self.given, Rubric)

    @property
    def uses(self) -> list[str]:
        """The models that its scores depend on."""
        return [kind for kind, used in (("chat", self.chats), ("embeddings", self.embeds)) if used]


def usual_metrics(study: Study, judge: Judge | None = None) -> Sequence[str]:
    """RAGAS's classic four; or the ruler's, for rows with its columns and no references."""
    if judge and local_model(judge):
        return LOCAL_METRICS
    columns = {*OUTPUTS, *study.runs[0].rows.columns}
    ruler = [name for name in RULER_METRICS if columns >= set(catalogue.METRICS[name].reads)]
    return ruler if ruler and REFERENCE not in columns else CLASSIC


def specify(metrics: GivenMetrics) -> list[MetricSpec]:
    """Describe each of the metrics that the user asked for."""
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    specs = [_spec(metric) for metric in metrics]
    if not specs:
        raise InputError(f"metrics must name at least one metric, such as {CLASSIC[0]!r}")
    name, count = Counter(spec.name for spec in specs).most_common(1)[0]
    if count > 1:
        raise InputError(f"each metric needs a name of its own, but {count} are called {name!r}")
    return specs


def prompt_family(judge: Judge, metrics: Sequence[MetricSpec]) -> Family:
    families = {family for family in (judge.prompts, *(m.family for m in metrics)) if family}
    if len(families) > 1:
        raise InputError(
            "a run uses RAGAS's current prompts or its legacy ones, whose scores differ, but this "
            "one has both. Take every metric from one family, or give the metrics by name"
        )
    return families.pop() if families else "current"


def is_legacy(metric: object) -> bool:
    return hasattr(metric, "single_turn_ascore")


def _spec(metric: Any) -> MetricSpec:
    if isinstance(metric, str):
        return _named(metric)
    if isinstance(metric, Rubric):
        reads = (QUESTION, ANSWER)
        scale = scales.declared(metric.name, 1, 5, reads=reads, lattice="ratio", grades=4)
        return MetricSpec(metric.name, reads, metric, (REFERENCE, CONTEXTS), scale=scale)
    if is_user_metric(metric):
        own = UserMetric(metric)
        return MetricSpec(own.name, own.reads, own, own.optional, chats=own.chats, scale=own.scale)
    if not isinstance(metric, type) and (is_legacy(metric) or hasattr(metric, "ascore")):
        return _ragas_object(metric)
    raise InputError(
        "a metric must be a name, a function, a Rubric, or an instance of a single-turn RAGAS "
        f"metric, not {getattr(metric, '__name__', type(metric).__name__)}"
    )


def _named(given: str) -> MetricSpec:
    if RANK_METRIC.fullmatch(given):
        scale = scales.declared(given, 0, 1, judged=False, reads=())
        ids = (EXPECTED_IDS, RETRIEVED_IDS)
        return MetricSpec(given, (DOCUMENT, TITLES), optional=ids, chats=False, scale=scale)
    name = catalogue.canonical(given) or given
    require_choice("a metric's name", name, [*NAMED, *RULER_METRICS, "hit@3", "mrr", "ndcg@3"])
    facts = catalogue.METRICS[name]
    return MetricSpec(name, facts.reads, chats=facts.judged, embeds=facts.cosine, scale=facts)


def _ragas_object(metric: Any) -> MetricSpec:
    with_mode = f"{metric.name}(mode={getattr(metric, 'mode', None)})"
    name = catalogue.canonical(with_mode) or catalogue.canonical(metric.name) or str(metric.name)
    kind = type(metric).__name__
    if kind.startswith(_NOT_PLAIN_TEXT):
        raise InputError(
            f"{kind} reads images or conversations, and evaluate takes only single turns of text. "
            "Score it with RAGAS; audit reads the result"
        )
    if name in _PACKAGES and not find_spec(_PACKAGES[name]):
        raise InputError(f"{name} needs another package: pip install {_PACKAGES[name]}")
    reads, optional = _inputs(metric)
    if not reads and not optional:
        raise InputError(f"the metric {name!r} does not name the inputs that it reads")
    chats = hasattr(metric, "llm")
    embeds = hasattr(metric, "embeddings") and getattr(metric, "weights", (1, 1))[-1] != 0
    family: Family | None = None
    if chats:
        family = "legacy" if is_legacy(metric) else "current"
    scale = _scale_of(metric, name, reads)
    title = None
    if is_legacy(metric):
        title = with_mode if hasattr(metric, "mode") else metric.name
    return MetricSpec(name, reads, metric, optional, family, chats, embeds, scale, title)


def _inputs(metric: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The inputs that a RAGAS object needs, and those that it can do without."""
    if is_legacy(metric):
        needed = metric.get_required_columns(False).get("SINGLE_TURN", set())
        known = metric.get_required_columns(True).get("SINGLE_TURN", set())
        return tuple(sorted(needed)), tuple(sorted(known - needed))
    if hasattr(metric, "with_reference"):  # a rubric, whose signature leaves every input optional
        if metric.with_reference:
            return (QUESTION, ANSWER, REFERENCE), (CONTEXTS,)
        return (QUESTION, ANSWER), (CONTEXTS,)
    parameters = required_parameters(metric.ascore)
    required = tuple(name for name, is_required in parameters.items() if is_required)
    return required, tuple(name for name in parameters if name not in required)


def _scale_of(metric: Any, name: str, reads: tuple[str, ...]) -> Metric | None:
    """The scale of an object whose kind fixes it, whatever the user called it."""
    kind = type(metric).__name__
    if "Rubrics" in kind and type(metric).__module__.startswith("ragas.metrics.collections"):
        return scales.declared(name, 1, 5, reads=reads, lattice="ratio", grades=4)
    listed = catalogue.METRICS.get(name)
    if listed and name in NAMED:
        return listed
    return None
