"""Every sentence that a report says, kept in TOML files apart from the logic.

A phrase is a `str.format` template with these additions:

    {n:row|rows}   the count and the right form of the noun: "1 row", "3 rows"
    {n:#is|are}    the right form alone
    {names}        a list in a sentence: "a, b and c"
    {ids:few}      the same, cut short when it is long
    {all:items}    a list joined by commas alone; also `clauses` and `sentences`
    {mean:.3f}     a dash when the number is unknown

A fact named `ids` is a list of questions, which a page links to. A phrase never quotes an answer,
a context or the judge: its sibling `NAME_quoted` does, and is said where such texts are allowed.
"""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any

from ragaskit.errors import require_choice

LANGUAGES = ("en", "zh")
_FEW = 8

# A link in a sentence, set off by Unicode's noncharacters: to one question of a group, or to all.
LINK = re.compile("\ufdd0(?P<group>[0-9]{1,9}):(?P<place>[0-9]{0,9})\ufdd1(?P<text>.*?)\ufdd2")


class _Ids(tuple[str, ...]):
    """The value of a fact named `ids`."""


@dataclass(frozen=True)
class Phrase:
    """Something to say, in no language yet. Its facts may be phrases too."""

    key: str
    facts: dict[str, Any] = field(default_factory=dict)


def phrase(key: str, /, **facts: Any) -> Phrase:
    return Phrase(key, facts)


def span_phrase(low: float, high: float) -> Phrase:
    """Phrase a range with the digits on which its ends differ, or one number if none do."""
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

    def __init__(self, lang: str = "en", *, texts: bool = False, links: bool = False) -> None:
        require_choice("lang", lang, LANGUAGES)
        self.lang, self.texts = lang, texts
        # For HTML: each group of questions that has been named so far, and its number.
        self.links: dict[tuple[str, ...], int] | None = {} if links else None
        # Thousands of claims may share one phrase. It is kept, so that its id stays its own.
        self._said: dict[int, tuple[Phrase, str]] = {}

    def __call__(self, key: str | Phrase, /, **facts: Any) -> str:
        if isinstance(key, Phrase) and not facts:
            if id(key) not in self._said:
                self._said[id(key)] = key, self(key.key, **key.facts)
            return self._said[id(key)][1]
        if isinstance(key, Phrase):
            return self(key.key, **(key.facts | facts))
        parent, _, name = key.rpartition(".")
        if self.texts and f"{name}_quoted" in self.template(parent):
            key += "_quoted"
        return self.vformat(self.template(key), (), facts)

    def link(self, text: str, ids: Sequence[str], place: int | None = None) -> str:
        """Make a text a link to a group of questions, or to the one at `place` in it."""
        if self.links is None:
            return text
        group = self.links.setdefault(tuple(ids), len(self.links))
        return f"\ufdd0{group}:{'' if place is None else place}\ufdd1{text}\ufdd2"

    def linked_ids(self) -> list[str]:
        """Return the questions named so far, first those that a sentence spells out."""
        groups = list(self.links or ())
        first = [id_ for group in groups for id_ in group[:_FEW]]
        return list(dict.fromkeys(first + [id_ for group in groups for id_ in group[_FEW:]]))

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        value = super().get_value(key, args, kwargs)
        if key == "ids" and self.links is not None and isinstance(value, list | tuple):
            return _Ids(map(str, value))
        return value

    def template(self, key: str) -> Any:
        """Return what the wording has under a key: a text, a list or a table."""
        topic, *path = key.split(".")
        entry: Any = _topic(self.lang, topic)
        for step in path:
            entry = entry[step]
        return entry

    def sentences(self, *sentences: str | Phrase | None) -> str:
        """Join finished sentences and phrases into one paragraph."""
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
        if isinstance(values, _Ids):
            words = [self.link(word, values, place) for place, word in enumerate(words)]
        if style in ("items", "clauses", "sentences"):
            return self(f"common.between_{style}").join(words)
        if len(words) < len(values):
            more = self("common.more", n=len(values) - len(words))
            if isinstance(values, _Ids):
                more = self.link(more, values)
            return self("common.and_more", shown=self._listed(words, "items"), more=more)
        if len(words) < 2:
            return "".join(words)
        return self("common.and_last", shown=self._listed(words[:-1], "items"), last=words[-1])
