"""Scores and question counts, as they are printed."""

import re
from fractions import Fraction

from ragaskit import catalogue
from ragaskit.claim import Claim, Printed
from ragaskit.claims.reading.cues import any_of

# One character for one, so that a place in the result is the same place in the original.
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    map(ord, "\u3000\xa0\u2009\u202f\t\n"), ord(" ")
)

NUMBER = r"(?:\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(?: ?%)?"
SPREAD = r"(?: ?(?:±|\+/?-|\\pm) ?[\d.,]{0,20}\d%?)?"
ARROW = r"(?:-{1,2}>|=>|[→⟶➜➔⇒➡])"
# In running text a whole number is seldom a score, and `1,200` is not one.
FIGURE = re.compile(
    r"(?<![A-Za-z\d_.+\-−±@$])"
    r"((?:\d{1,3}\.\d{1,20}|0,\d{1,20}|1,0{1,4}|\.\d{1,20})(?: ?%)?|\d{1,3}(?:,\d\d?)? ?%)"
    rf"(?![A-Za-z\d_]|\.\d){SPREAD}"
)

_COUNT = r"(?<![\d.,#A-Za-z-])([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,6})(?![\d%]|[.,]\d)"
_KIND = (
    r"(?:test|eval\w*|gold(?:en)?|benchmark|synthetic|curated|held-out|hand-\w+|labell?ed|fixed|"
    r"scored|ground-truth|total|qa|q&a|question-answer)"
)
_UNIT = r"(?:questions?|samples?|queries|query|examples|cases|pairs|qs)\b"
COUNT_NAME = (
    rf"(?:(?:n|num|number|no\.|total|#)[ _]?(?:of[ _])?)?(?:{_KIND}[ _])?"
    r"(?:questions|samples|queries|cases|examples)|(?:sample|question)[ _](?:size|count)|n|"
    r"(?:样本|问题|题目?|用例)(?:总?数量?|量)"
)
_STATED = re.compile(
    rf"(?<![A-Za-z_-])(?:{COUNT_NAME}) ?[:=] ?{_COUNT}"
    rf"|(?P<on>\b(?:on|over|across) (?:(?:all|the|our|an?) )?|[在共] ?|基于 ?)?{_COUNT}"
    r"(?P<of> (?:out )?of (?:the |our |all )?\d+)?"
    rf"(?:[ -](?:{_KIND} ){{0,3}}{_UNIT}"
    r"| ?(?:道[^\W\d]{0,4}?题目?|"
    r"[个条组][^\W\d]{0,4}?(?:问题|样本|问答对?|用例|评测集|测试集)|题))",
    re.IGNORECASE,
)
_ABOUT_A_TEST = re.compile(
    any_of(
        r"eval\w* test\w* benchmark\w* datasets? golden ragas scor\w+ results?", "评测 评估 测试"
    ),
    re.IGNORECASE,
)
_SOME_BEFORE = re.compile(
    r"(?:\b(?:top|first|last|bottom|worst|best|other|remaining|another|to|least|about|than|unit)"
    r"[ -]|(?:[第前后约每]|其中有?|另有|其余) ?|[~<>≥≤] ?)$",
    re.IGNORECASE,
)
_SOME_AFTER = re.compile(
    r" ?(?:(?:fail\w*|(?:were|was|are) (?!used|eval|scor)\w+|had|have|has|got|lack\w*|without|"
    r"scored \d|per (?:second|minute|chunk|doc\w*|category))\b|失败|没有|缺|为空)",
    re.IGNORECASE,
)


def narrow(text: str) -> str:
    """The text with full-width digits and marks as ASCII, and every kind of space as a space."""
    return text.translate(_NARROW)


def in_range(claim: Claim) -> bool:
    low, high = scale_of(claim.metric)
    return all(low <= quote.number.value <= high for quote in claim.quotes)


def scale_of(metric: str) -> tuple[float, float]:
    known = catalogue.METRICS.get(metric)
    return (known.low, known.high) if known else (0, 100)


def agree(a: Printed, b: Printed) -> bool:
    """Whether two figures could be one number, printed to different lengths."""
    return abs(a.value - b.value) <= Fraction(max(a.unit, b.unit), 2)


def take_counts(text: str, certain: bool = False) -> tuple[set[int], str]:
    """The sizes of test set that a sentence states, and the sentence with them blanked out.

    `3 queries` may be about anything, so it counts only in a sentence about an evaluation.
    """
    counts = set()

    def take(found: re.Match[str]) -> str:
        before, after = text[max(found.start() - 12, 0) : found.start()], text[found.end() :]
        is_some = found["of"] or _SOME_BEFORE.search(before) or _SOME_AFTER.match(after)
        if is_some and not found["on"]:
            return found[0]
        alone = not re.search(r"\w\W? ?$", before.rpartition("(")[2])
        if not (certain or alone or found[1] or found["on"] or _ABOUT_A_TEST.search(text)):
            return found[0]
        counts.add(int((found[1] or found[3]).replace(",", "")))
        return " " * len(found[0])

    rest = _STATED.sub(take, text)
    return counts, rest


def only(counts: set[int]) -> int | None:
    return next(iter(counts)) if len(counts) == 1 else None
