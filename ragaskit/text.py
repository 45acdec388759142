"""Users' text, in English or Chinese: what counts as missing, sentences, and safe excerpts."""

import re
import unicodedata

# What people and programs write in a cell that has no value, in lower case.
MISSING_WORDS = frozenset([
    "", "nan", "na", "n/a", "n.a.", "#n/a", "<na>", "none", "null", "todo", "tbd",
    "-", "--", "---", "–", "—", "——", "?", "??", "???", "？", "...", "…",
    "无", "暂无", "待补充", "待定",
])  # fmt: skip
SPACES = " \t\r\n\xa0\u3000\u200b"

_ABBREVIATIONS = ("vs", "e.g", "i.e", "Mr", "Mrs", "Ms", "Dr", "Prof", "Fig", "Ans", "Ctx")
_NOT_ABBREVIATED = "".join(rf"(?<!\b(?i:{re.escape(word)})\.)" for word in _ABBREVIATIONS)
# A full stop ends nothing before a figure or a lower-case word, unless that is `a_name`.
_SENTENCE_BREAK = re.compile(
    rf"(?<=[.!?]){_NOT_ABBREVIATED}\s+(?=[^\sa-z\d:=(]|[a-z]+_)"
    r"|(?<=[。！？])(?![。！？”’」』）])|(?<=[。！？][”’」』）])|\n"
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def means_missing(text: str) -> bool:
    """Whether a cell is blank, or holds only a stand-in such as `N/A`."""
    return text.strip(SPACES).lower() in MISSING_WORDS


def sentences(text: str) -> list[str]:
    """Split text into sentences. A line break ends one too.

    >>> sentences("Dr. Li paid 0.5, e.g. In cash. 他说：“好。”可以吗？")
    ['Dr. Li paid 0.5, e.g. In cash.', '他说：“好。”', '可以吗？']
    """
    pieces = (piece.strip() for piece in _SENTENCE_BREAK.split(text))
    return [piece for piece in pieces if piece]


def plain_name(name: str) -> str:
    """A name without its case, width, spaces and punctuation: `Hybrid + Rerank`, `hybridrerank`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def printable(text: str) -> str:
    """Text without the control codes that would move a cursor or reorder a line."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def excerpt(text: str, longest: int = 160) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 4 * longest].split())
    if len(line) <= longest:
        return line
    return line[:longest] + "…"
