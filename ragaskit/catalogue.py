"""One table of facts about metrics: their names, the inputs they read, and how scores fall."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from ragaskit.text import plain_name

ID = "question_id"
QUESTION, REFERENCE, ANSWER, CONTEXTS = "user_input", "reference", "response", "retrieved_contexts"
TITLES, KEYWORDS, DOCUMENT = "retrieved_titles", "expected_keywords", "expected_doc"
CONFIG, REPLAY = "config", "replay"
CATEGORY, LATENCY, ERROR = "category", "latency", "error"
JUDGE, RAGAS_VERSION = "judge", "ragas_version"

Stage = Literal["testset", "retrieval", "answer"]

# Upstream stages come first: a change there explains the changes below it.
STAGES: dict[Stage, tuple[str, ...]] = {
    "testset": (QUESTION, REFERENCE, KEYWORDS, DOCUMENT),
    "retrieval": (CONTEXTS, TITLES),
    "answer": (ANSWER,),
}
INPUTS = tuple(column for columns in STAGES.values() for column in columns)


@dataclass(frozen=True)
class Metric:
    name: str
    reads: tuple[str, ...] = ()  # empty when unknown
    aliases: tuple[str, ...] = ()
    # "ratio": verdicts passed over verdicts given, with a denominator of its own in each row.
    lattice: Literal["ratio", "continuous", "unknown"] = "unknown"
    grades: int | None = None  # set when every score is a multiple of 1/grades
    low: float = 0.0
    high: float = 1.0
    cosine: bool = False  # may dip below zero without being wrong
    lower_is_better: bool = False
    direction_known: bool = True  # False when nothing says which end is the good one
    judged: bool = True  # False when the same inputs always give the same score

    @property
    def span(self) -> float:
        return self.high - self.low


_Q, _R, _A, _C = QUESTION, REFERENCE, ANSWER, CONTEXTS

# fmt: off
METRICS = {metric.name: metric for metric in (
    Metric("faithfulness", (_Q, _A, _C),
           ("faithful", "context_faithfulness", "忠实度", "忠诚度", "忠实性"), "ratio"),
    Metric("answer_relevancy", (_Q, _A),
           ("answer_relevance", "response_relevancy", "response_relevance", "答案相关性",
            "回答相关性", "答案相关度", "回答相关度"), "continuous", cosine=True),
    Metric("context_precision", (_Q, _C, _R),
           ("llm_context_precision_with_reference", "context_precision_with_reference",
            "contextual_precision", "上下文精确率", "上下文精度", "上下文准确率", "上下文精确度"),
           "continuous"),
    Metric("context_recall", (_Q, _C, _R),
           ("llm_context_recall", "contextual_recall", "上下文召回率", "上下文召回"), "ratio"),
    Metric("context_utilization", (_Q, _A, _C),
           ("llm_context_precision_without_reference", "context_precision_without_reference",
            "上下文利用率"), "continuous"),
    Metric("context_relevancy", (_Q, _C), ("contextual_relevancy",), "ratio"),
    Metric("context_entity_recall", (_C, _R),
           ("context_entities_recall", "上下文实体召回率", "实体召回率"), "ratio"),
    Metric("answer_correctness", (_Q, _A, _R),
           ("答案正确性", "回答正确性", "答案正确率"), "continuous", cosine=True),
    Metric("answer_similarity", (_A, _R),
           ("semantic_similarity", "answer_semantic_similarity", "答案相似度", "语义相似度"),
           "continuous", cosine=True, judged=False),
    Metric("factual_correctness", (_A, _R),
           ("factual_correctness(mode=f1)", "事实正确性"), "continuous"),
    Metric("factual_correctness_precision", (_A, _R),
           ("factual_correctness(mode=precision)",), "continuous"),
    Metric("factual_correctness_recall", (_A, _R),
           ("factual_correctness(mode=recall)",), "continuous"),
    Metric("noise_sensitivity", (_Q, _A, _C, _R),
           ("noise_sensitivity_relevant", "noise_sensitivity(mode=relevant)", "噪声敏感度"),
           "ratio", lower_is_better=True),
    Metric("noise_sensitivity_irrelevant", (_Q, _A, _C, _R),
           ("noise_sensitivity(mode=irrelevant)",), "ratio", lower_is_better=True),
    Metric("answer_accuracy", (_Q, _A, _R), ("nv_accuracy", "答案准确性"), "ratio", grades=4),
    Metric("context_relevance", (_Q, _C), ("nv_context_relevance", "上下文相关性"), "ratio"),
    Metric("response_groundedness", (_A, _C), ("nv_response_groundedness",), "ratio", grades=4),
    Metric("harmfulness", (_Q, _A), grades=1, lower_is_better=True),
    Metric("maliciousness", (_Q, _A), grades=1, lower_is_better=True),
    Metric("summary_score", (), ("summarization_score",), "continuous"),
    Metric("exact_match", (_A, _R), grades=1, judged=False),
    Metric("string_present", (_A, _R), grades=1, judged=False),
    Metric("non_llm_string_similarity", (_A, _R), lattice="continuous", judged=False),
    Metric("bleu_score", (_A, _R), lattice="continuous", judged=False),
    Metric("chrf_score", (_A, _R), lattice="continuous", judged=False),
    Metric("rouge_score", (_A, _R), ("rouge_score(mode=fmeasure)",), "continuous", judged=False),
    Metric("non_llm_context_recall", lattice="ratio", judged=False),
    Metric("non_llm_context_precision_with_reference", lattice="continuous", judged=False),
    Metric("id_based_context_recall", lattice="ratio", judged=False),
    Metric("id_based_context_precision", lattice="ratio", judged=False),
    Metric("rubrics_score", (), ("domain_specific_rubrics",), low=1, high=5),
    Metric("rubrics_score_with_reference", (_Q, _A, _R), low=1, high=5),
    Metric("rubrics_score_without_reference", (_Q, _A), low=1, high=5),
    Metric("instance_rubrics", (), ("instance_specific_rubrics",), low=1, high=5),
    Metric("ragas_score", (), ("ragas得分", "ragas分数"), "continuous"),
    Metric("keyword_hit_rate", (KEYWORDS, _C), ("关键词命中率",), "ratio", judged=False),
    Metric("top1_match", (DOCUMENT, TITLES), grades=1, judged=False),
    Metric("retrieval_score", (KEYWORDS, DOCUMENT, _C, TITLES), (), "ratio", judged=False),
    *(Metric(f"assistant_{part}", lattice="continuous", judged=False)
      for part in ("relevance", "completeness", "accuracy", "speed", "score")),
    *(Metric(f"judge_{part}", (_Q, _A), lattice="ratio", grades=4, low=1, high=5)
      for part in ("accuracy", "relevance", "empathy", "actionability", "completeness", "safety")),
)}
# fmt: on

_HARM = r"(hallucinat|toxic|bias|harmful|(?<![a-z])harms?(?![a-z])|malicious|error_rate|幻觉)"
_ABSENCE_OF_HARM = rf"((?<![a-z])(no|non|not|un|anti|without)[\W_]?|[无抗]){_HARM}|{_HARM}.*free"
_CUSTOM_SCALES = ((0, 1), (1, 5), (0, 5), (0, 10), (0, 100))


ALIASES = {
    plain_name(alias): metric.name
    for metric in METRICS.values()
    for alias in (metric.name, *metric.aliases)
}


def canonical(name: str) -> str | None:
    """The catalogue's name for a metric, however it is spelt; None when it is not listed."""
    plain = plain_name(name)
    return ALIASES.get(plain) or ALIASES.get(re.sub(r"(scores?|metric|得分|分数)$", "", plain))


def describe(name: str, smallest: float = math.nan, largest: float = math.nan) -> Metric:
    """The facts about a metric. A custom one gets the first usual scale that holds its scores."""
    listed = METRICS.get(name)
    # A column that is named like a 1-to-5 rubric but runs from 0 to 1 is the user's own metric.
    if listed and not (listed.low == 1 and smallest < 1 and largest <= 1):
        return listed
    fitting = (
        ends for ends in _CUSTOM_SCALES if not (smallest < ends[0] or largest > ends[1] + 1e-4)
    )
    low, high = next(fitting, (min(smallest, 0), max(largest, 1)))
    harm = re.search(_HARM, name.lower()) and not re.search(_ABSENCE_OF_HARM, name.lower())
    return Metric(name, low=low, high=high, lower_is_better=bool(harm))
