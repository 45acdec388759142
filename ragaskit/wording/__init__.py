"""Every sentence that a report says, kept in TOML files apart from the logic.

A phrase is a `str.format` template with these additions:

    {n:row|rows}   the count and the right form of the noun: "1 row", "3 rows"
    {n:#is|are}    the right form alone
    {names}        a list in a sentence: "a, b and c"
    {ids:few}      the same, cut short when it is long
    {all:items}    a list joined by commas alone; also `clauses` and `sentences`
    {mean:.3f}     a dash when the number is unknown
"""

import math
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from ragaskit.errors import require_choice

LANGUAGES = ("en", "zh")
_FEW = 8


@dataclass(frozen=True)
class Phrase:
    """Something to say, in no language yet. Its facts may be phrases too."""

    key: str
    facts: dict[str, Any] = field(default_factory=dict)


def phrase(key: str, /, **facts: Any) -> Phrase:
    return Phrase(key, facts)


def span_phrase(low: float, high: float) -> Phrase:
    """`0.30 to 0.43`, with the digits that tell the ends apart; or one number, if none do."""
    for decimals in (3, 4):
        ends = f"{low:.{decimals}f}", f"{high:.{decimals}f}"
        if ends[0] != ends[1]:
            return phrase("common.span", low=ends[0], high=ends[1])
    return phrase("common.about", value=ends[0])


@cache
def _topic(lang: str, topic: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / lang / f"{topic}.toml").read_text(encoding="utf-8"))


class Wording(Formatter):
    """Says phrases in one language. A key is a file's name, then the path within it.

    >>> Wording("en")("common.questions", n=3)
    '3 questions'
    """

    def __init__(self, lang: str = "en") -> None:
        require_choice("lang", lang, LANGUAGES)
        self.lang = lang

    def __call__(self, key: str | Phrase, /, **facts: Any) -> str:
        if isinstance(key, Phrase):
            return self(key.key, **(key.facts | facts))
        return self.vformat(self.template(key), (), facts)

    def template(self, key: str) -> Any:
        topic, *path = key.split(".")
        entry: Any = _topic(self.lang, topic)
        for step in path:
            entry = entry[step]
        return entry

    def sentences(self, *sentences: str | Phrase | None) -> str:
        """Finished sentences and phrases, run together as one paragraph."""
        return self._listed([sentence for sentence in sentences if sentence], "sentences")

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Phrase):
            return self(value)
        if isinstance(value, list | tuple):
            return self._listed(value, format_spec)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return "–"
        if "|" in format_spec:
            word = format_spec.lstrip("#").split("|")[0 if value == 1 else 1]
            return word if format_spec.startswith("#") else f"{value:,} {word}"
        return format(value, format_spec.replace("+", "+z"))

    def _listed(self, values: list[Any] | tuple[Any, ...], style: str) -> str:
        words = [self.format_field(v, "") for v in (values[:_FEW] if style == "few" else values)]
        if style in ("items", "clauses", "sentences"):
            return self(f"common.between_{style}").join(words)
        if more := len(values) - len(words):
            return self("common.and_more", shown=self._listed(words, "items"), more=more)
        if len(words) < 2:
            return "".join(words)
        return self("common.and_last", shown=self._listed(words[:-1], "items"), last=words[-1])
