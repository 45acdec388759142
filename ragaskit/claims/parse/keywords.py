"""The English and Chinese words that mark targets, subsets, changes, filler and counts."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar

from ragaskit import catalogue
from ragaskit.readers import averages
from ragaskit.text import plain_name

Item = TypeVar("Item")


def any_of(words: str, chinese: str = "", edge: str = "a-z0-9") -> str:
    """A pattern for any of the space-separated words, in which `~` stands for a space.

    Those in `words` must stand alone. Chinese has no spaces, so its words match anywhere.
    """
    spaced = "|".join(words.split()).replace("~", "[ _-]")
    return "|".join([rf"(?<![{edge}])(?:{spaced})(?![{edge}])", *chinese.split()])


def pattern(*alternatives: str) -> re.Pattern[str]:
    """Compile the alternatives as one pattern that ignores case."""
    return re.compile("|".join(alternatives), re.IGNORECASE)


# Figures

NUMBER = r"(?:\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?: ?%)?"
SPREAD = r"(?: ?(?:±|\+/?-|\\pm) ?[\d.,]{0,20}\d%?)?"
ARROW = r"(?:-{1,2}>|=>|[→⟶➜➔⇒➡])"
FOOTNOTE_MARK = re.compile(r"[*†‡]")
# In running text a whole number is seldom a score, and `1,200` is not one.
FIGURE = re.compile(
    r"(?<![A-Za-z\d_.+\-−±@$])"
    r"((?:\d{1,3}\.\d{1,20}|0,\d{1,20}|1,0{1,4}|\.\d{1,20})(?: ?%)?|\d{1,3}(?:,\d\d?)? ?%)"
    rf"(?![A-Za-z\d_]|\.\d){SPREAD}"
)
# One character for one, so that a place in the result is the same place in the original.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_NARROW |= dict.fromkeys(map(ord, "\u3000\xa0\u2009\u202f\t\n"), ord(" "))


def narrow(text: str) -> str:
    """The text with full-width digits and marks as ASCII, and every kind of space as a space."""
    return text.translate(_NARROW)


# What is not a mean over the test set

_TARGET = any_of(
    "thresholds? targets? goals? aims? gates? cut-?offs? floors? expect desired required umbral "
    "seuil expected(?!~(?:answer|output|doc)) objetivo objectif "
    "requirements? ideal(?:ly)? acceptable sl[ao]s? criteri(?:a|on) weights? pass~marks? "
    "typical(?:ly)? hypothetical projected estimated placeholders? examples?(?!~scored) "
    "sample~(?:output|response|result|report)s? (?:output|result)~sample roadmap",
    "阈值 目[标標] 门槛 期望 预期 要求 合格 及格 达标线 权重 示例 样例 例如 比如 理想 建议 参考值",
)
_DIFFERENCE = any_of("diff difference deltas? gap", "[Δ∆] 差值 差异 差距")
_STATISTIC = any_of(
    "std stdev stddev sd se sem stderr deviation var variance min minimum max maximum median "
    r"ranges? ci interval p~?val(?:ue)? p\d\d iqr cohen.s correlation pearson spearman kappa",
    "σ 标准差 方差 中位 最大 最小 最[高低][值分] 范围 区间",
)
_MOVEMENT = any_of(
    "changes? gains? improvements? increase decrease drop lift uplift boost reduction relative",
    "变化 [增降涨]幅 幅度",
)
_CONDITION = any_of(
    r"if whether unless when(?:ever)? should must would could will needs? wants? hopes? "
    r"suppose assum\w+ imagine say e\.g not never cannot requires? ensure assert "
    "fails?~(?:under|below) at~least at~most between var(?:y|ies|ied) ranged ranging alerts?",
    "如果 假[如设] 若 一旦 应[该当达] 需要 必须 希望 争取 计划 预计 至少 "
    "不[低高]于 未达 没有 (?<![-=])> [<≤≥]",
)
# In a sentence, before a figure: it is a target, a statistic, a difference or a supposition.
NOT_A_RESULT = pattern(_TARGET, _STATISTIC, _DIFFERENCE, _CONDITION)
# In a heading, or in the line that introduces a list or table.
NOT_A_RESULT_TITLE = pattern(
    _TARGET,
    any_of("if should must wants? minimum at~least coverage std correlations?", "如果 必须 希望"),
    any_of("^medians? median~(?:scores?|values?) looks?~like something~like", "中位 形如"),
    r"^\W*(?:deltas?|differences?)\W*$|至少|标准差",
)
# In a heading: what follows is measured.
RESULTS_TITLE = pattern(
    any_of(
        r"r[eé]sult\w* scores measured actual achieved output [eé]valua\w+ benchmarks? summary "
        r"findings performance comparison ablation ragas ergebnis\w* hasil kết~quả результат\w*",
        "[结結]果 成绩 实测 得分 输出 评[测估] 对比 評価 결과 평가",
    )
)
# In the name of a row, a column or a JSON key.
DELTA = pattern(_DIFFERENCE, _MOVEMENT, r"^(?:vs\b|提升|下降$|\+/-$)|提升$")
NOT_A_LEVEL = pattern(
    _TARGET,
    _STATISTIC,
    DELTA.pattern,
    any_of(
        "coverage missing nans? nulls? fail(?:ed|ures?)? errors? passed pass~rate latency cost "
        "t~stat effect~size good excellent poor lower upper seconds wins losses ties count "
        "improved better worse equal",
        "耗时 延迟 覆盖 缺失 失败 优秀 良好 ^±",
    ),
    r"^(?:p|d|t|n|rate|rank|time|pass|limit|low|high|[257][05]%)$|\((?:items|s|ms)\)",
)
# In a sentence: the figure may be the size of a change, and not a level.
MOVEMENT_NOUN = pattern(
    _MOVEMENT, any_of("higher lower better worse more less points? pp", "提升 下降")
)
MOVEMENT_VERB = pattern(
    any_of(
        r"r[io]ses? risen rais(?:es?|ed|ing) improv(?:es?|ed|ing) (?:in|de)creas(?:es?|ed|ing) "
        "f[ae]lls? fallen drop(?:s|ped)? declin(?:es|ed) jump(?:s|ed) climb(?:s|ed) gr[eo]ws? went "
        "goes gone mov(?:es|ed) lift(?:s|ed) boost(?:s|ed) push(?:es|ed) t(?:ook|akes) cuts? "
        "br(?:ought|ings) reduc(?:es|ed) lower(?:s|ed) slipped dipped regressed changed up down "
        "slightly significantly sharply substantially markedly dramatically further",
        "提[升高] 上[升涨] 增[长加] 下[降滑跌] 降低 跃升 显著 大幅 明显 "
        "略微? 直接 已经? [把将使让升涨降跌掉推提↑↓]",
    )
)

_ONE_QUESTION = pattern(
    any_of(
        r"(?:by|per)~(?:question|quer[yi]|sample|case|turn|item)(?!~(?:type|categor))\w* "
        r"q-?\d+ (?:question|sample|case|query|test)~#?\d+ worst bottom~\d+ failures "
        r"failure~(?:cases?|examples?) (?:this|that|one)~(?:question|query|answer) "
        r"(?-i:[A-Z]{2,8}-0\d+)",
        r"逐[条题] 每[道条]?题 第\s?\d+\s?[题条] 这道题 该题",
    )
)
BY_CATEGORY = pattern(
    any_of(
        r"(?:by|per)~(?:(?:question|query)~)?(?:categor|type|topic|difficult)\w* subsets?",
        r"按\S{0,4}(?:类|场景|难度) 分类别 类问?题 子集",
    )
)
# Any part of the test set.
SUBSET = pattern(
    _ONE_QUESTION.pattern,
    BY_CATEGORY.pattern,
    r"(?:\d ?%|\b(?:half|most|some|none|\d+)) (?:out )?of (?:the |our |all )?(?:\d+ )?"
    r"(?:questions|queries|cases|samples|answers)\b|\d ?% ?的(?:问题|题|样本|回答)",
    r"\b(?:on|for|in) (?:the )?(?!(?:all|the|these|those|our|same|test|eval\w*|golden|real|"
    r"unseen|synthetic|held-out|benchmark|\w+teen|\w+ty|five|six|seven|eight|nine|ten|twelve) )"
    r"[a-z][\w-]{0,30} (?:questions|queries|cases)\b",
)

# Names

MEAN = rf"(?<![a-z0-9])(?:{averages.MEAN}|medi[ao]|moyen)(?![a-z0-9])|平均[值分]?|均[值分]"
WHOLE = any_of("overall all total aggregate[ds]? global", "总体 整体 全部 汇总 合计 总计 综合")
BASELINE = pattern(r"baseline|\bbase\b|before|基线|基准|优化前")
# Nouns that say nothing about which configuration is meant.
GENERIC = pattern(
    MEAN,
    any_of(
        "the ours? runs? data results? evals? evaluation search retrieval retrievers? ragas rag "
        "scores? pipeline system mode configs? configuration metrics",
        "检索 搜索 结果 评[测估] 方案 配置 系统 得分 分数",
    ),
)
_FILLER = any_of(
    "values? metric measured actual current latest final summar(?:y|ies) stats statistics "
    "benchmarks? performance quality tests? testing sets? datasets? golden internal report output "
    "out experiments configurations variants systems methods models? app application assistant "
    "chatbot bot project answers? generation key findings? conclusions? highlights? notes? info "
    "analysis overview numbers figures following (?:llm~)?judge tl;?dr achieved nilai skor hasil "
    r"[eé]valua\w+ m[eé]tri\w+ valor valeur wert puntuaci[oó]n puntaje pontuação "
    r"punteggio r[eé]sult\w+ ergebnis\w* điểm",
    "指标 数值 分值 取值 评分 成绩 实测 实际 当前 目前 最终 最新 测试 数据 效果 表现 性能 结论 "
    "项目 模型 助手 如下 集 值 本次? 점수 평가 결과 スコア 評価 結果",
)
# The words that hold a sentence together around a name.
GLUE = pattern(
    any_of(
        "(?-i:a) ^a(?=\\s) an the our my its their we i it this that these here and but while "
        "whereas also only just now then still with for of on in at to as using under via across "
        "is are was were has have had gets? got gives? gave scor(?:es|ed|ing) achiev(?:es?|ed|ing) "
        "reach(?:es|ed|ing)? hits? yield(?:s|ed)? obtain(?:s|ed)? attain(?:s|ed)? "
        "deliver(?:s|ed)? show(?:s|ed)? report(?:s|ed) record(?:s|ed) register(?:s|ed) measured "
        "evaluated tested found stands stood sits remain(?:s|ed) stay(?:s|ed) averag(?:e[ds]?|ing) "
        "held holds mean overall came comes high strong perfect respectively both all over "
        "(?-i:l[ae]s? [ld]['’]? el los une? una est es é de du et y e der die das ist und sebesar)",
        r"(?<=\w)['’]s\b 我们 分别 达到 高达 取得 获得 得到 保持 稳定 使用 采用 基于 只有 其中 "
        "同时 平均 [的了为是达仅在而其和与及则也均都时后] (?<!上)[上下中](?![^\\W的a-z])",
        edge=r"a-zà-ÿ0-9_\-",
    )
)
_ANY_FILLER = pattern(GENERIC.pattern, WHOLE, _FILLER, GLUE.pattern, r"(?<![\w.])\d+\.\d+\.\d+")
_NAME = re.compile(r"(?:[+−]\s?)?[^\W_](?:.*[^\W_])?\+*", re.DOTALL)


def is_filler(text: str) -> bool:
    """Whether the text is only filler, such as `our final results`, and so names nothing."""
    return not re.search(r"[^\W_]", _ANY_FILLER.sub("", text))


def name_in(text: str) -> str | None:
    """The name in a piece of a sentence: `Hybrid search` in `while our Hybrid search has a`."""
    text = text.strip()
    found = _NAME.search(GLUE.sub(lambda glue: " " * len(glue[0]), text))
    name = text[found.start() : found.end()] if found else ""
    if is_filler(name):
        return None
    if name.count("(") > name.count(")"):
        name += ")"
    return " ".join(name.split())


# Files

DATA_FILE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.(?:csv|tsv|jsonl?|xlsx|parquet)\b")


def without_file_pointers(sentence: str) -> str:
    """The sentence without its clauses that point to a file, such as `see scores.csv`."""
    if not DATA_FILE.search(sentence):
        return sentence
    return ",".join(part for part in re.split(r"[,;()]", sentence) if not DATA_FILE.search(part))


# Metrics

Metrics = tuple[str, ...]  # names to recognise beside the catalogue's
_SYNONYMS = {
    "relevance": "relevancy",
    "召回率": "recall",
    "精确率": "precision",
    "相关性": "relevancy",
}
_INITIALS = {
    "F": "faithfulness",
    "AR": "answer_relevancy",
    "CP": "context_precision",
    "CR": "context_recall",
    "AC": "answer_correctness",
}


@lru_cache(maxsize=4096)
def metric_named(name: str, metrics: Metrics) -> str | None:
    """The metric that this is the name of, and nothing more."""
    own = [metric for metric in metrics if plain_name(metric) == plain_name(name)]
    return own[0] if own else catalogue.canonical(name)


def metric_abbreviated(name: str, metrics: Sequence[str]) -> str | None:
    """The one metric that initials such as `CP`, or a word such as `Recall`, can stand for."""
    if name in _INITIALS:
        return _INITIALS[name]
    word = _SYNONYMS.get(plain_name(name), plain_name(name))
    for full, short in catalogue.SHORT_WORDS.items():
        if word == full or word in short:
            usual = metrics or ("answer_relevancy", "answer_correctness")
            fitting = [metric for metric in usual if full in metric.split("_")[1:]]
            return fitting[0] if len(fitting) == 1 else None
    return None


# Counts of questions

_COUNT = r"(?<![\d.,#A-Za-z-])([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,6})(?![\d%]|[.,]\d)"
_KIND = (
    r"(?:test|eval\w*|gold(?:en)?|benchmark|synthetic|curated|held-out|hand-\w+|labell?ed|fixed|"
    r"scored|ground-truth|total|qa|q&a|question-answer)"
)
_COUNT_NAME = (
    rf"(?:(?:n|num|number|no\.|total|#)[ _]?(?:of[ _])?)?(?:{_KIND}[ _])?"
    r"(?:questions|samples|queries|cases|examples)|(?:sample|question)[ _](?:size|count)|n|"
    r"(?:样本|问题|题目?|用例)(?:总?数量?|量)"
)
COUNT_NAME = pattern(_COUNT_NAME, "count|(?:n[ _])?(?:scored|valid|rows)|数量|条数")
_STATED_COUNT = pattern(
    rf"(?<![A-Za-z_-])(?:{_COUNT_NAME}) ?[:=] ?{_COUNT}",
    rf"(?P<on>\b(?:on|over|across) (?:(?:all|the|this|our|an?) )?|[在共] ?|基于 ?)?{_COUNT}"
    r"(?P<of> (?:out )?of (?:the |our |all )?\d+)?"
    rf"(?:[ -](?:{_KIND} ){{0,3}}(?:questions?|samples?|queries|query|examples|cases|pairs|qs)\b"
    r"|q\b| ?(?:道[^\W\d]{0,4}?题目?|[条道](?= ?[,)])|"
    r"[个条组][^\W\d]{0,4}?(?:问题|样本|问答对?|用例|评测集|测试集)|题)[上中]?)",
)
_ABOUT_A_TEST = pattern(
    any_of(r"eval\w* test\w* benchmark\w* datasets? golden ragas scor\w+ results?", "评[测估] 测试")
)
_A_TRIAL = pattern(any_of("pilot trial smoke dry~run quick sanity", "试了 试跑 试点 冒烟 先拿"))
_BEFORE_A_SUBSET = pattern(
    r"(?:\b(?:top|first|last|bottom|worst|best|other|remaining|another|to|least|about|than|unit)"
    r"[ -]|(?:[第前后约每]|其中有?|另有|其余) ?|[~<>≥≤] ?)$"
)
_AFTER_A_SUBSET = pattern(
    r" ?(?:(?:fail\w*|(?:were|was|are) (?!used|eval|scor)\w+|had|have|has|got|lack\w*|without|"
    r"scored \d|per (?:second|minute|chunk|doc\w*|category))\b|失败|没有|缺|为空)"
)


def take_counts(text: str, certain: bool = False) -> tuple[set[int], str]:
    """The sizes of test set that a sentence states, and the sentence with them blanked out.

    `3 queries` may be about anything. Unless the text is `certain` to be about an evaluation,
    something in it must say so.
    """
    counts = set()

    def take(found: re.Match[str]) -> str:
        before, after = text[max(found.start() - 12, 0) : found.start()], text[found.end() :]
        is_subset = found["of"] or _BEFORE_A_SUBSET.search(before) or _AFTER_A_SUBSET.match(after)
        if is_subset and not found["on"]:
            return found[0]
        if not certain:
            stands_alone = not re.search(r"\w\W? ?$", before.rpartition("(")[2])
            is_size = stands_alone or found[1] or found["on"] or _ABOUT_A_TEST.search(text)
            if not is_size or _A_TRIAL.search(text):
                return found[0]
        counts.add(int((found[1] or found[3]).replace(",", "")))
        return " " * len(found[0])

    return counts, _STATED_COUNT.sub(take, text)


def stated_count(text: str) -> int | None:
    """The one count of questions in a short text about scores, such as `(n=20)`."""
    return only(take_counts(text, certain=True)[0])


def only(items: set[Item]) -> Item | None:
    """The one item of a set, unless it has none or several."""
    return next(iter(items)) if len(items) == 1 else None
