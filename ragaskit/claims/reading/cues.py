"""The words that tell a result from a target, a part from the whole, and a name from filler."""

import re

from ragaskit.readers import non_data_rows


def any_of(words: str, chinese: str = "", edge: str = "a-z0-9") -> str:
    """A pattern for any of the space-separated words, in which `~` stands for a space.

    The first kind must stand alone; Chinese has no spaces, so its words may be anywhere.
    """
    spaced = "|".join(words.split()).replace("~", "[ _-]")
    return "|".join([rf"(?<![{edge}])(?:{spaced})(?![{edge}])", *chinese.split()])


def _cue(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_WISH = any_of(
    "thresholds? targets? goals? aims? gates? cut-?offs? expect desired required "
    "expected(?!~(?:answer|output|doc)) "
    "requirements? ideal(?:ly)? acceptable sl[ao]s? criteri(?:a|on) weights? pass~marks? "
    "typical(?:ly)? hypothetical projected estimated placeholders? examples?(?!~scored) "
    "sample~(?:output|response) roadmap",
    "阈值 目[标標] 门槛 期望 预期 要求 合格 及格 达标线 权重 示例 样例 例如 比如 理想 建议 参考值",
)
_SPREAD = any_of(
    "std stdev stddev sd se sem stderr deviation var variance min minimum max maximum median "
    r"ranges? ci interval p~?val(?:ue)? p\d\d iqr diff difference deltas? gap cohen.s",
    "[Δ∆σ] 标准差 方差 中位 最大 最小 最[高低][值分] 范围 区间 差值 差异 差距",
)
_MOVEMENT = any_of(
    "changes? gains? improvements? increase decrease drop lift uplift boost reduction relative",
    "变化 [增降涨]幅 幅度",
)
_SUPPOSITION = any_of(
    r"if whether unless when(?:ever)? should must would could will needs? wants? hopes? "
    r"suppose assum\w+ "
    "imagine say e\\.g not never cannot requires? ensure assert fails?~(?:under|below) at~least "
    "at~most between var(?:y|ies|ied) ranged ranging alerts?",
    "如果 假[如设] 若 一旦 应[该当达] 需要 必须 希望 争取 计划 预计 至少 "
    "不[低高]于 未达 没有 [<>≤≥]",
)

# In a sentence, before a figure.
UNREAL = _cue(_WISH, _SPREAD, _SUPPOSITION)
# In a heading, or in the line that introduces a list or table.
UNREAL_TITLE = _cue(
    _WISH,
    any_of(
        "if should must wants? minimum at~least coverage deltas? differences? std",
        "如果 必须 希望 至少 标准差",
    ),
)
RESULTS_TITLE = _cue(
    any_of("results? scores measured actual achieved output", "结果 成绩 实测 得分 输出")
)
# In the name of a row, a column or a JSON key.
NOT_A_LEVEL = _cue(
    _WISH,
    _SPREAD,
    _MOVEMENT,
    any_of(
        "coverage missing nans? nulls? fail(?:ed|ures?)? errors? passed pass~rate latency cost "
        "t~stat effect~size good excellent poor lower upper",
        "耗时 延迟 覆盖 缺失 失败 优秀 良好 ^提升 提升$ ^下降$ ^±",
    ),
    r"^(?:p|d|t|rate|rank|time|pass|limit|low|high|vs\b.*|[257][05]%|\+/-)$",
)
MOVEMENT = _cue(_MOVEMENT, any_of("higher lower better worse more less points? pp", "提升 下降"))

# A part of the test set, or one question of it.
PART = _cue(
    any_of(
        "(?:by|per)~(?:categor|question|quer[yi]|sample|type|topic|difficult|case|turn|item)\\w* "
        r"q\d+ (?:question|sample|case|query)~#?\d+ subsets? worst bottom~\d+ failures "
        "failure~(?:cases?|examples?) (?:this|that|one)~(?:question|query|answer|sample)",
        r"逐[条题] 每[道条]?题 按\S{0,4}(?:类|场景|难度) 分类别 第\s?\d+\s?[题条] "
        "这道题 该题 类问?题 子集",
    ),
    r"(?:\d ?%|\b(?:half|most|some|none|\d+)) (?:out )?of (?:the |our |all )?(?:\d+ )?"
    r"(?:questions|queries|cases|samples|answers)\b|\d ?% ?的(?:问题|题|样本|回答)",
    r"\b(?:on|for|in) (?:the )?(?!(?:all|the|these|those|our|same|test|eval\w*|golden|real|"
    r"unseen|synthetic|held-out|benchmark|\w+teen|\w+ty|five|six|seven|eight|nine|ten|twelve) )"
    r"[a-z][\w-]{0,30} (?:questions|queries|cases)\b",
)

MEAN = rf"(?<![a-z0-9])(?:{non_data_rows.MEAN}|media)(?![a-z0-9])|平均[值分]?|均[值分]"
WHOLE = any_of("overall all total aggregate[ds]? global", "总体 整体 全部 汇总 合计 总计 综合")
# Nouns that say nothing about which configuration is meant.
GENERIC = _cue(
    MEAN,
    any_of(
        "the ours? runs? data results? evals? evaluation search retrieval retriever ragas rag "
        "scores? pipeline system mode configs? configuration",
        "检索 搜索 结果 评[测估] 方案 配置 系统 得分 分数",
    ),
)
_FILLER = any_of(
    "values? metrics? measured actual current latest final summar(?:y|ies) stats statistics "
    "benchmarks? performance quality tests? testing sets? datasets? golden internal report output "
    "out experiments configurations variants systems methods models? app application assistant "
    "chatbot bot project answers? generation key findings? conclusions? highlights? notes? "
    "analysis overview numbers figures following (?:llm~)?judge nilai skor valor wert tl;?dr",
    "指标 数值 分值 取值 评分 成绩 实测 实际 当前 目前 最终 最新 测试 数据 效果 表现 性能 结论 "
    "项目 模型 助手 如下 集 值 本次?",
)
# The words that hold a sentence together around a name.
_GLUE = any_of(
    "(?-i:a) ^a(?=\\s) an the our my its their we i it this that these here and but while whereas "
    "also only just now then still with for of on in at to as using under via across over is are "
    "was were has have had gets? got gives? gave scor(?:es|ed|ing) achiev(?:es?|ed|ing) "
    "reach(?:es|ed|ing)? hits? yield(?:s|ed)? obtain(?:s|ed)? attain(?:s|ed)? deliver(?:s|ed)? "
    "show(?:s|ed)? report(?:s|ed) record(?:s|ed) register(?:s|ed) measured evaluated tested found "
    "stands stood sits remain(?:s|ed) stay(?:s|ed) averag(?:e[ds]?|ing) mean overall came comes "
    "high strong perfect respectively both",
    r"(?<=\w)['’]s\b 我们 分别 达到 高达 取得 获得 得到 保持 稳定 使用 采用 基于 只有 其中 "
    "同时 平均 [的了为是达仅在而其和与及则也均时后] 上(?!下) (?<!上)下(?!降) 中(?!文)",
    edge=r"a-z0-9_\-",
)
GLUE = _cue(_GLUE)
_PLAIN = _cue(GENERIC.pattern, WHOLE, _FILLER, _GLUE, r"(?<![\w.])\d+\.\d+\.\d+")
_WORD = re.compile(r"[^\W_]")
_NAME = re.compile(r"(?:[+−]\s?)?[^\W_](?:.*[^\W_])?\+*", re.DOTALL)


def is_plain(text: str) -> bool:
    """Whether the text is only filler, such as `our final results`, and so names nothing."""
    return not _WORD.search(_PLAIN.sub("", text))


def name_in(text: str) -> str | None:
    """The name in a piece of a sentence: `Hybrid search` in `while our Hybrid search has a`."""
    text = text.strip()
    found = _NAME.search(GLUE.sub(lambda glue: " " * len(glue[0]), text))
    if not found or is_plain(name := text[found.start() : found.end()]):
        return None
    closed = name.count("(") > name.count(")") and text[found.end() :].startswith(")")
    return " ".join(name.split()) + ")" * closed
