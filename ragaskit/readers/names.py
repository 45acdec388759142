"""What a column's name says about it."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from ragaskit import catalogue
from ragaskit.catalogue import (
    ANSWER,
    CATEGORY,
    CONFIG,
    CONTEXTS,
    DOCUMENT,
    ERROR,
    GROUP,
    ID,
    JUDGE,
    KEYWORDS,
    LATENCY,
    QUESTION,
    RAGAS_VERSION,
    REFERENCE,
    REPLAY,
    TITLES,
)
from ragaskit.text import plain_name

# Each role's names, the most telling first.
_ROLES = {
    ID: "question_id qid query_id sample_id case_id test_id test_case_id example_id item_id id "
    "trace_id span_id test_case test_name case_name test_number "
    "question_number question_no question_index question_idx "
    "问题编号 编号 题号 序号",
    QUESTION: "user_input question query user_query user_question question_text query_text input "
    "prompt 问题 提问 查询 用户输入 用户问题 "
    "pregunta pergunta frage domanda pertanyaan вопрос 질문 質問",
    REFERENCE: "reference ground_truth ground_truths reference_answer ground_truth_answer "
    "expected_answer expected_output expected_response reference_output gold_answer golden_answer "
    "correct_answer ideal_answer gt_answer 参考答案 标准答案",
    ANSWER: "response generated_answer model_answer rag_answer actual_answer actual_output "
    "predicted_answer llm_answer generated_response answer prediction output "
    "回答 模型回答 生成答案 答案 respuesta resposta",
    CONTEXTS: "retrieved_contexts contexts retrieval_context retrieved_context retrieved_chunks "
    "retrieved_documents retrieved_docs context 检索上下文 上下文",
    TITLES: "retrieved_titles 检索标题",
    KEYWORDS: "expected_keywords 预期关键词 期望关键词",
    DOCUMENT: "expected_doc expected_document 预期文档 期望文档",
    CATEGORY: "category question_type 类别 分类",
    GROUP: "group group_id question_group 分组 题组",
    LATENCY: "latency latency_seconds latency_sec latency_s",
    ERROR: "error error_message",
    JUDGE: "judge judge_model evaluator_model evaluation_model",
    RAGAS_VERSION: "ragas_version",
}
ROLES = (*_ROLES, CONFIG, REPLAY)
REPLAY_LABEL = re.compile(r"(?:run|replay|rep|repeat|trial|seed)[\W_]?\d+|第\d+[次轮]", re.I)
# The field in which a JSON object says which configuration it is about.
NAME_KEY = re.compile(
    r"(config|configuration|experiment|system|method|variant|strategy|pipeline)(_?name)?|name", re.I
)

HUMAN = re.compile(r"\bhuman\b|人工(?:标注|评分|打分)?")

_LONGEST_NAME = 120
_ROLE_OF = {plain_name(name): role for role, names in _ROLES.items() for name in names.split()}
_RANK = {name: rank for rank, name in enumerate(_ROLE_OF)}
# Names of their own, however near to `context` or `retrieved_contexts`.
_NO_SLIP = re.compile(r"contents?|contest|.*ids?")
_COUNT = re.compile(r"^(n|num|number|count|min|max)\b")
_OUTCOME = re.compile(
    r"\b(score|rate|accuracy|precision|recall|f1|correct|match|hit|pass|passed|check)( at)?( k)?$|"
    r"(正确|命中|通过)率?$"
)
_NOT_A_SCORE = re.compile(
    # Positions and sizes; times and costs; labels; settings; remarks on a score.
    r"\b(ids?|idx|index|unnamed|level|rank|page|n|k|num|number|count|len|length|size|tokens|usage|"
    r"words|chars|latency|latencia|time|timing|timings|runtime|ttft|timestamp|date|duration|elapsed|"
    r"ms|s|sec|secs|seconds|cost|usd|price|label|labels|class|category|type|split|fold|difficulty|"
    r"is|has|should|requires|expected|answerable|unanswerable|scope|hop|hops|flag|metadata|vars|"
    r"use|used|enabled|cached|temperature|top p|alpha|chunk overlap|threshold|weight|seed|version|"
    r"std|stdev|var|variance|delta|diff|difference|reason|reasoning|explanation|error|errors|"
    r"missing|retries|attempts|status|timeout)\b|"
    r"耗时|延迟|时[间长]|标签|数量|序号|长度|温度|阈值|权重|费用|成本|标准差|理由|原因|说明"
)
_CONFIG_HINT = re.compile(
    r"\b(config|configuration|experiment|system|variant|version|method|strategy|pipeline|retriever|"
    r"approach|mode|model|llm|setting|setup|condition|run|chunk size|top k)\b|"
    r"配置|方案|实验|模型|方法"
)
_RATING = re.compile(
    r"score|feedback|rating|rubric|grade|quality|ness\b|relevan|coheren|accura|fluen|clarity|"
    r"得分|[评打]分|分数|(?:完整|准确|相关|流畅|有用|正确)[性度]"
)


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """The input that a column holds, such as the question or the reference.

    >>> role_of("Ground Truth"), role_of("inputs.question")
    ('reference', 'user_input')
    """
    if len(name) > _LONGEST_NAME:
        return None
    plain = plain_name(name)
    if plain in _ROLE_OF:
        return _ROLE_OF[plain]
    parent, _, field = name.rpartition(".")
    if parent and plain_name(field) in _ROLE_OF:
        return _nested_role(parent, plain_name(field))
    if _NO_SLIP.fullmatch(plain):
        return None
    return _ROLE_OF.get(catalogue.misspelt(plain, _ROLE_OF) or "")


def _nested_role(parent: str, field: str) -> str | None:
    if (
        field == "id"
        or suggests_a_rating(parent)
        or re.search("token|usage|cost|tim|laten", parent)
    ):
        return None  # `document.id`, `scores.answer`, `tokens.input`
    role = _ROLE_OF[field]
    if plain_name(parent).startswith(("reference", "expected")):
        # LangSmith files what was expected under `reference.`, whatever its own name is.
        return REFERENCE if role in (ANSWER, REFERENCE) else None
    return role


def rank_of(name: str) -> tuple[int, int]:
    """Of two columns for one role the lower is taken: listed, then nested, then misspelt."""
    field = plain_name(name.rpartition(".")[2])
    return _RANK.get(plain_name(name), len(_RANK)), _RANK.get(field, len(_RANK))


def listed_role(name: str) -> str | None:
    """The role that goes by exactly this name."""
    return _ROLE_OF.get(plain_name(name))


def roles_among(columns: Iterable[object]) -> set[str]:
    roles = (role_of(str(name)) for name in columns)
    return {role for role in roles if role}


def has_metric(name: str) -> bool:
    """Whether a listed metric's name is in this one, as in `dense_faithfulness`."""
    return bool(catalogue.canonical(name) or catalogue.split_name(name)[0])


def is_familiar(name: str) -> bool:
    """Whether this is an input's or a listed metric's name, and not a sentence that has one."""
    if len(name) > _LONGEST_NAME or is_question(name):
        return False
    if has_metric(name):
        return catalogue.split_name(name)[1].count("_") < 3
    return role_of(name) is not None


def is_human(name: str) -> bool:
    """Whether the name says that people filled the column in, as `human_faithfulness` does."""
    return bool(HUMAN.search(spaced_words(name)))


def are_metrics(texts: Iterable[str]) -> bool:
    """Whether these cells are the names of metrics, of which some may be custom ones."""
    distinct = set(texts)
    listed = sum(is_familiar(text) and has_metric(text) for text in distinct)
    return listed > 0 and 4 * listed >= len(distinct)


def rules_out_a_score(name: str) -> bool:
    """Whether the name is that of a count, a time, a label or a setting."""
    spaced = spaced_words(name)
    if _COUNT.match(spaced):
        return True
    return bool(_NOT_A_SCORE.search(spaced)) and not names_an_outcome(name)


def names_an_outcome(name: str) -> bool:
    """Whether the name ends as a score's does: `is_correct`, `page_hit`, `recall@k`."""
    return bool(_OUTCOME.search(spaced_words(name)))


def suggests_a_rating(name: str) -> bool:
    return bool(_RATING.search(spaced_words(name)))


def suggests_a_config(name: str) -> bool:
    return bool(_CONFIG_HINT.search(spaced_words(name)))


def is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def are_questions(texts: Collection[str]) -> bool:
    return 2 * sum(map(is_question, texts)) > len(texts)


def look_like_ids(texts: Collection[str]) -> bool:
    """`q1, q2, q3` differ by their numbers; `dense, hybrid, rerank` by their words."""
    shapes = {re.sub(r"[0-9a-f-]{8,}|\d+", "#", text) for text in texts}
    return 2 * len(shapes) <= len(set(texts))


def without_replay(label: str) -> str:
    """`dense/run1` and `dense_run2` are replays of `dense`."""
    return re.sub(rf"(?i)(?:^|[\W_])(?:{REPLAY_LABEL.pattern})$", "", label)


def words(name: str) -> list[str]:
    """`meanFaithfulness_v2` as `mean`, `Faithfulness` and `v2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced)


@lru_cache(maxsize=4096)
def spaced_words(name: str) -> str:
    return " ".join(words(name[-_LONGEST_NAME:])).lower()


def natural(text: str) -> list[str]:
    """A sort key that puts `run2` before `run10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]
