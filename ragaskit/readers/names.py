"""What a column's name says about it."""

import re
import unicodedata
from functools import lru_cache

from rapidfuzz.distance import OSA

from ragaskit import catalogue
from ragaskit.catalogue import (
    ANSWER,
    CONTEXTS,
    DOCUMENT,
    ID,
    KEYWORDS,
    QUESTION,
    REFERENCE,
    TITLES,
    plain_name,
)

CONFIG, REPLAY = "config", "replay"
CATEGORY, LATENCY, ERROR = "category", "latency", "error"
JUDGE, RAGAS_VERSION = "judge", "ragas_version"

# Each role's names, the most telling first.
_ROLES = {
    ID: "question_id qid query_id sample_id case_id test_id test_case_id example_id id "
    "test_number question_number 问题编号 编号 题号 序号",
    QUESTION: "user_input question query user_query user_question question_text input prompt "
    "问题 提问 查询 用户输入 pregunta pergunta frage",
    REFERENCE: "reference ground_truth ground_truths reference_answer ground_truth_answer "
    "expected_answer expected_output expected_response gold_answer golden_answer correct_answer "
    "参考答案 标准答案",
    ANSWER: "response generated_answer model_answer rag_answer actual_answer actual_output "
    "predicted_answer llm_answer answer prediction output 回答 模型回答 答案 respuesta resposta",
    CONTEXTS: "retrieved_contexts contexts retrieval_context retrieved_context retrieved_chunks "
    "retrieved_documents retrieved_docs context 检索上下文 上下文",
    TITLES: "retrieved_titles 检索标题",
    KEYWORDS: "expected_keywords 预期关键词 期望关键词",
    DOCUMENT: "expected_doc expected_document 预期文档 期望文档",
    CATEGORY: "category question_type 类别 分类",
    LATENCY: "latency latency_seconds latency_s",
    ERROR: "error error_message",
    JUDGE: "judge judge_model evaluator_model evaluation_model",
    RAGAS_VERSION: "ragas_version",
}
ROLES = (*_ROLES, CONFIG, REPLAY)
_RANKED = {
    plain_name(name): (role, rank)
    for role, names in _ROLES.items()
    for rank, name in enumerate(names.split())
}
# RAGAS's two generations of names. A table that has both of a pair must agree with itself.
RENAMED = {QUESTION: "question", REFERENCE: "groundtruth", ANSWER: "answer", CONTEXTS: "contexts"}

_FILLER = frozenset(
    [
        "ragas",
        "score",
        "scores",
        "metric",
        "metrics",
        "feedback",
        "value",
        "result",
        "results",
        "eval",
        "evaluation",
    ]
)
_NOT_A_SCORE = re.compile(
    r"\b(id|idx|index|unnamed|rank|n|k|num|number|count|len|length|size|tokens|words|chars|"
    r"latency|time|timestamp|duration|elapsed|ms|s|sec|secs|seconds|cost|usd|price|label|labels|"
    r"class|category|type|split|fold|is|has|use|used|flag|enabled|cached|temperature|top p|alpha|"
    r"threshold|weight|seed|std|stdev|var|variance|delta|diff|difference|reason|reasoning|"
    r"explanation|error|errors|missing|retries|attempts|status|page|version|difficulty|metadata)"
    r"\b(?! (score|rate|match))|耗时|延迟|时间|标签|数量|序号"
)
_RATING = re.compile(r"score|rating|rubric|grade|quality|得分|评分|分数")


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced)


def _nearest(plain: str, known: list[str]) -> str | None:
    """The name that this one is a slip of the keyboard away from."""
    slips = (
        0 if len(plain) < 7 or not plain.isascii() or not plain.isalpha() else 1 + (len(plain) > 11)
    )
    # The first letter must hold, or `preference` would pass for `reference`.
    near = (name for name in known if name[0] == plain[:1])
    return next((name for name in near if OSA.distance(name, plain) <= slips), None)


@lru_cache(maxsize=4096)
def role_of(name: str) -> tuple[str, int] | None:
    """The input that a column holds, and how far down the list of that input's names it is."""
    if found := _RANKED.get(plain_name(name)):
        return found
    parent, _, field = name.rpartition(".")
    if parent and (found := _RANKED.get(plain_name(field))):
        # LangSmith files the expected answer under `reference.`, whatever its own name is.
        expected = plain_name(parent) in ("reference", "expected") and found[0] == ANSWER
        foreign = found[0] == ID and plain_name(field) == "id"
        return None if foreign else (REFERENCE if expected else found[0], found[1] + 100)
    nearest = _nearest(plain_name(name), list(_RANKED))
    return (_RANKED[nearest][0], 200) if nearest else None


@lru_cache(maxsize=4096)
def metric_of(name: str) -> tuple[str, str] | None:
    """The listed metric in a name, and what is left: `dense_faithfulness` leaves `dense`."""
    parts = words(name)[:12]
    spans = [
        (start, end) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1)
    ]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        if metric := catalogue.canonical("".join(parts[start:end])):
            rest = [word for word in parts[:start] + parts[end:] if word.lower() not in _FILLER]
            return metric, "_".join(rest)
    bare = plain_name("".join(word for word in parts if word.lower() not in _FILLER))
    nearest = _nearest(bare, list(catalogue.ALIASES))
    return (catalogue.ALIASES[nearest], "") if nearest else None


def custom_metric_name(name: str) -> str:
    """A custom score's name, without the nesting that a JSON file put around it."""
    path = name.strip().split(".")
    return ".".join(step for step in path if step.lower() not in _FILLER) or path[-1]


def rules_out_a_score(name: str) -> bool:
    """Whether the name is that of a count, a time, a label or a setting."""
    return bool(_NOT_A_SCORE.search(" ".join(words(name)).lower().replace("at k", "")))


def suggests_a_rating(name: str) -> bool:
    return bool(_RATING.search(name.lower()))


def is_familiar(name: str) -> bool:
    """Whether this is the name of an input or of a listed metric, and so belongs in a header."""
    return len(name) < 80 and bool(role_of(name) or metric_of(name))
