"""The metrics that a run was asked for, and the inputs that they read. Needs no RAGAS."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from ragaskit import catalogue
from ragaskit.catalogue import ANSWER, CONTEXTS, DOCUMENT, QUESTION, REFERENCE, TITLES, Metric
from ragaskit.errors import InputError, require_choice
from ragaskit.readers.names import role_of
from ragaskit.retrieval.ruler_metrics import EXPECTED_IDS, RANK_METRIC, RETRIEVED_IDS, RULER_METRICS
from ragaskit.running.judge import LOCAL_METRICS, Family, Judge, local_model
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

# Labels that say which end of a list scores 1. Good and bad ones also say which end is better.
_GOOD = {"pass", "correct", "good", "excellent", "通过", "正确"}
_BAD = {"fail", "incorrect", "bad", "poor", "不通过", "错误"}
_HIGH, _LOW = _GOOD | {"yes", "true", "high", "是"}, _BAD | {"no", "false", "low", "否"}
_EXTREMES = {"pass", "fail", "correct", "incorrect", "yes", "no", "true", "false"}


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
    given: Any = None  # a Rubric, a function or a RAGAS object; None for a metric that was named
    optional: tuple[str, ...] = ()  # inputs that it is shown when the rows have them
    family: Family | None = None  # None when it suits either
    chats: bool = True
    embeds: bool = False
    scale: Metric | None = None  # None when only its scores can tell
    title: str | None = None  # its column in the table of `ragas.evaluate`
    # For a metric that the user wrote: what to call, the column that each of its parameters takes,
    # and the score of each label that it may return.
    function: Any = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[Any, float] = field(default_factory=dict)

    @property
    def is_ruler(self) -> bool:
        return self.given is None and (
            self.name in RULER_METRICS or bool(RANK_METRIC.fullmatch(self.name))
        )

    @property
    def uses(self) -> list[str]:
        """The models that its scores depend on."""
        return [kind for kind, used in (("chat", self.chats), ("embeddings", self.embeds)) if used]


def usual_metrics(study: Study, judge: Judge | None = None) -> Sequence[str]:
    """Choose RAGAS's classic four; or the ruler's, for rows with its columns and no references."""
    if judge and local_model(judge):
        return LOCAL_METRICS
    columns = {*OUTPUTS, *study.runs[0].rows.columns}
    ruler = [name for name in RULER_METRICS if columns >= set(catalogue.METRICS[name].reads)]
    return ruler if ruler and REFERENCE not in columns else CLASSIC


def specify(metrics: GivenMetrics) -> list[MetricSpec]:
    """Describe each of the metrics that the user asked for."""
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    specs = [_specify_one(metric) for metric in metrics]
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


def _specify_one(metric: Any) -> MetricSpec:
    if isinstance(metric, str):
        return _from_name(metric)
    if isinstance(metric, Rubric):
        reads = (QUESTION, ANSWER)
        scale = _rubric_scale(metric.name, reads)
        return MetricSpec(metric.name, reads, metric, (REFERENCE, CONTEXTS), scale=scale)
    if not isinstance(metric, type):
        # RAGAS's decorators keep their function in `_func`; its prompt metrics have variables.
        if (
            inspect.isfunction(metric)
            or hasattr(metric, "_func")
            or hasattr(metric, "get_variables")
        ):
            return _from_function(metric)
        if is_legacy(metric) or hasattr(metric, "ascore"):
            return _from_ragas_object(metric)
    raise InputError(
        "a metric must be a name, a function, a Rubric, or an instance of a single-turn RAGAS "
        f"metric, not {getattr(metric, '__name__', type(metric).__name__)}"
    )


def _from_name(given: str) -> MetricSpec:
    if RANK_METRIC.fullmatch(given):
        scale = scales.declared(given, 0, 1, judged=False, reads=())
        ids = (EXPECTED_IDS, RETRIEVED_IDS)
        return MetricSpec(given, (DOCUMENT, TITLES), optional=ids, chats=False, scale=scale)
    name = catalogue.canonical(given) or given
    require_choice("a metric's name", name, [*NAMED, *RULER_METRICS, "hit@3", "mrr", "ndcg@3"])
    facts = catalogue.METRICS[name]
    return MetricSpec(name, facts.reads, chats=facts.judged, embeds=facts.cosine, scale=facts)


def _from_ragas_object(metric: Any) -> MetricSpec:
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
    scale = catalogue.METRICS[name] if name in NAMED else None
    if "Rubrics" in kind and type(metric).__module__.startswith("ragas.metrics.collections"):
        scale = _rubric_scale(name, reads)
    title = None
    if is_legacy(metric):
        title = with_mode if hasattr(metric, "mode") else metric.name
    return MetricSpec(name, reads, metric, optional, family, chats, embeds, scale, title)


def _inputs(metric: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give the inputs that a RAGAS object needs, and those that it can do without."""
    if is_legacy(metric):
        needed = metric.get_required_columns(False).get("SINGLE_TURN", set())
        known = metric.get_required_columns(True).get("SINGLE_TURN", set())
        return tuple(sorted(needed)), tuple(sorted(known - needed))
    if hasattr(metric, "with_reference"):  # a rubric, whose signature leaves every input optional
        if metric.with_reference:
            return (QUESTION, ANSWER, REFERENCE), (CONTEXTS,)
        return (QUESTION, ANSWER), (CONTEXTS,)
    return _parameters(metric.ascore)


def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give the names of a function's required parameters, and of its optional ones."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    required = tuple(p.name for p in named if p.default is p.empty)
    return required, tuple(p.name for p in named if p.name not in required)


def _rubric_scale(name: str, reads: tuple[str, ...]) -> Metric:
    return scales.declared(name, 1, 5, reads=reads, lattice="ratio", grades=4)


def _from_function(metric: Any) -> MetricSpec:
    """Describe a plain function, or one of RAGAS's discrete, numeric and decorated metrics."""
    name = str(getattr(metric, "name", None) or metric.__name__)
    if name == "<lambda>":
        raise InputError("a metric needs a name: write it with def, not lambda")
    if hasattr(metric, "get_variables"):
        function, required = metric.ascore, (*dict.fromkeys(metric.get_variables()), "llm")
        names = required
    else:
        function = getattr(metric, "_func", metric)
        required, optional = _parameters(function)
        names = required + optional
    columns = {parameter: role_of(parameter) or parameter for parameter in names}
    chats = columns.pop("llm", None) is not None
    if not columns:
        raise InputError(
            f"the metric {name!r} must name the columns that it reads, such as response"
        )
    reads = tuple(column for parameter, column in columns.items() if parameter in required)
    scale, labels = _scale_and_labels(name, getattr(metric, "allowed_values", None), reads)
    return MetricSpec(
        name,
        reads,
        metric,
        optional=tuple(column for column in columns.values() if column not in reads),
        chats=chats,
        scale=scale,
        function=function,
        parameters=columns,
        labels=labels,
    )


def _scale_and_labels(
    name: str, allowed: Any, reads: tuple[str, ...]
) -> tuple[Metric | None, dict[Any, float]]:
    """Read a metric's `allowed_values`, which are a range or a list of labels."""
    if allowed is None:
        return None, {}
    if isinstance(allowed, int):
        raise InputError(f"the metric {name!r} gives a ranking, which is not a score")
    labels = _score_labels(name, allowed) if isinstance(allowed, list) else {}
    values = labels.values() or allowed
    scale = scales.declared(name, min(values), max(values), reads=reads)
    if not {str(label).lower() for label in labels} & (_GOOD | _BAD):
        named = scales.infer(name, [[]])  # with the direction that its name states
        scale = replace(
            scale, lower_is_better=named.lower_is_better, direction_known=named.direction_known
        )
    return scale, labels


def _score_labels(name: str, labels: Sequence[Any]) -> dict[Any, float]:
    """Give each label a score. Numbers stand for themselves; words are spread from 0 to 1."""
    if len(set(labels)) < 2:
        raise InputError(f"the metric {name!r} needs at least two allowed values")
    if all(str(label).replace(".", "", 1).isdecimal() for label in labels):
        return {label: float(label) for label in labels}
    words = [str(label).lower() for label in labels]
    if set(words[1:-1]) & _EXTREMES:
        raise InputError(
            f"the values of {name!r} become scores in their order, so list them from one end to "
            f"the other, such as ['fail', 'unsure', 'pass']; not {list(labels)}"
        )
    if words[0] in _HIGH or words[-1] in _LOW:
        labels = labels[::-1]
    return {label: at / (len(labels) - 1) for at, label in enumerate(labels)}
