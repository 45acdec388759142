"""One table of facts about metrics: their names, the inputs they read, and how scores fall."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from rapidfuzz.distance import OSA

from ragaskit.text import plain_name

ID = "question_id"
QUESTION, REFERENCE, ANSWER, CONTEXTS = "user_input", "reference", "response", "retrieved_contexts"
TITLES, KEYWORDS, DOCUMENT = "retrieved_titles", "expected_keywords", "expected_doc"
CONFIG, REPLAY = "config", "replay"
CATEGORY, GROUP, LATENCY, ERROR = "category", "group", "latency", "error"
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

ALIASES = {
    plain_name(alias): metric.name
    for metric in METRICS.values()
    for alias in (metric.name, *metric.aliases)
}

# How authors shorten a metric's words in a narrow table: `Ctx Prec.`
SHORT_WORDS = {
    "faithfulness": ("faith",),
    "context": ("ctx", "cont"),
    "answer": ("ans",),
    "response": ("resp",),
    "relevancy": ("rel", "relev"),
    "precision": ("prec",),
    "recall": ("rec",),
    "correctness": ("corr", "correct"),
    "similarity": ("sim",),
}
# Names that authors use in print.
IN_PRINT = {
    "faithfulness": ("回答忠实度", "答案忠实度", "fidelidad", "fidelidade"),
    "answer_relevancy": ("relevancia de la respuesta", "relevância da resposta"),
    "context_precision": (
        "llm_context_precision",
        "上下文查准率",
        "precisión del contexto",
        "precisão do contexto",
    ),
    "context_recall": ("上下文查全率", "cobertura del contexto", "cobertura do contexto"),
    "factual_correctness": ("corrección factual",),
}
# Words that wrap a metric's name and add nothing to it.
FILLER = re.compile(
    r"ragas|scores?|metrics?|feedback|value|results?|eval|evaluation|得分|分数|指标", re.I
)
_LONGEST_NAME = 120
# One Chinese character, or a word. A capital after a small letter starts a new word.
_TOKEN = re.compile(r"[一-鿿]|[^\W_一-鿿](?:(?!(?<=[a-z])[A-Z])[^\W_一-鿿])*")
_BETWEEN_WORDS = re.compile(r"[ _.\-(=@/]{0,2}")
_RANGE = re.compile(r"[(（\[]\d+ ?(?:[-–~]|to) ?\d+[)）\]]")  # as in `Faithfulness (0-1)`
_ENDING = re.compile(r"[ _]?(?:(?:scores?|metric)\b|得分|分数|指标)", re.I)


class Mention(NamedTuple):
    """Where a text names a metric."""

    metric: str
    start: int
    end: int


def mentions(text: str, own: Sequence[str] = ()) -> list[Mention]:
    """Find each metric's name in a text. `own` are further names, such as a study's metrics.

    >>> [found.metric for found in mentions("Ctx Recall rose, and so did 忠实度.")]
    ['context_recall', 'faithfulness']
    """
    spellings, beginnings = _spellings(tuple(own))
    tokens = list(_TOKEN.finditer(text))
    found: list[Mention] = []
    for first, token in enumerate(tokens):
        if found and token.start() < found[-1].end:
            continue
        spelt, end, longest = "", token.start(), None
        for at in range(first, len(tokens)):
            spelt += tokens[at][0].casefold()
            if spelt not in beginnings or not _BETWEEN_WORDS.fullmatch(
                text, end, tokens[at].start()
            ):
                break
            end = tokens[at].end()
            if spelt in spellings:
                longest = Mention(
                    spellings[spelt], token.start(), _end_of(text, token.start(), end)
                )
        if longest:
            found.append(longest)
    return found


@lru_cache(maxsize=4096)
def canonical(name: str) -> str | None:
    """The listed metric that a name stands for, when it says nothing else. One slip is forgiven.

    >>> canonical("ragas_faithfulness_score"), canonical("Context Recal")
    ('faithfulness', 'context_recall')
    >>> canonical("citation_faithfulness") is None
    True
    """
    if len(name) > _LONGEST_NAME:
        return None
    spellings, _ = _spellings(())
    if plain_name(name) in spellings:
        return spellings[plain_name(name)]
    metric, rest = split_name(name)
    if metric:
        return None if rest else metric
    nearest = misspelt(plain_name(rest), ALIASES)
    return ALIASES[nearest] if nearest else None


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str | None, str]:
    """The listed metric inside a column's name, if any, and what else the name says.

    >>> split_name("dense_faithfulness_score")
    ('faithfulness', 'dense')
    """
    name = _RANGE.sub("", name[:_LONGEST_NAME])
    found = mentions(name)
    # `ragas_score` is a metric, but in `ragas_scores.faithfulness` the last name counts.
    metric = found[-1].metric if found else None
    for mention in reversed(found):
        if mention.metric == metric:  # perhaps twice: `忠实度 (Faithfulness)`
            name = f"{name[: mention.start]} {name[mention.end :]}"
    words = [word for word in re.findall(r"[^\W_]+", name) if not FILLER.fullmatch(word)]
    return metric, "_".join(words)


def misspelt(plain: str, known: Iterable[str]) -> str | None:
    """The known name that a long plain name is a slip of the keyboard away from."""
    if len(plain) < 7 or not (plain.isascii() and plain.isalpha()):
        return None
    slips = 1 if len(plain) < 12 else 2
    # The first letter must hold, or `preference` would pass for `reference`.
    near = [name for name in known if name[0] == plain[0] and OSA.distance(name, plain) <= slips]
    return min(near, key=lambda name: OSA.distance(name, plain), default=None)


@lru_cache(maxsize=64)
def _spellings(own: tuple[str, ...]) -> tuple[dict[str, str], set[str]]:
    """Each plain spelling with its metric, and every beginning of one."""
    spellings = {}
    for metric in METRICS.values():
        for alias in (metric.name, *metric.aliases, *IN_PRINT.get(metric.name, ())):
            forms = [(word, *SHORT_WORDS.get(word, ())) for word in alias.split("_")]
            for words in itertools.product(*forms):
                spellings[plain_name("".join(words))] = metric.name
    # `Ctx Rel.` could be context_relevancy or context_relevance.
    for words in itertools.product(("context", *SHORT_WORDS["context"]), SHORT_WORDS["relevancy"]):
        del spellings["".join(words)]
    spellings |= ALIASES | {plain_name(name): name for name in own}
    return spellings, {name[:n] for name in spellings for n in range(1, len(name) + 1)}


def _end_of(text: str, start: int, end: int) -> int:
    """Where a name ends, with a word such as `score` or the bracket that closes it."""
    ending = _ENDING.match(text, end)
    if ending:
        return ending.end()
    if "(" in text[start:end] and text[end : end + 1] == ")":
        return end + 1
    return end
