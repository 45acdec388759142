import tomllib
from importlib.resources import files
from string import Formatter

import pytest

from ragaskit.wording import Wording

TOPICS = [path.name for path in (files("ragaskit.wording") / "en").iterdir()]


def templates(entry, key=""):
    if isinstance(entry, str):
        return {key: entry}
    parts = entry.items() if isinstance(entry, dict) else enumerate(entry)
    return {k: v for name, part in parts for k, v in templates(part, f"{key}.{name}").items()}


def topic(lang, name):
    return templates(tomllib.loads((files("ragaskit.wording") / lang / name).read_text("utf-8")))


def facts(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


@pytest.mark.parametrize("name", TOPICS)
def test_chinese_says_all_that_english_does_from_the_same_facts(name):
    english, chinese = topic("en", name), topic("zh", name)
    assert english.keys() == chinese.keys()
    for key, template in english.items():
        # English also needs counts to choose between singular and plural.
        assert facts(template) - {"n"} <= facts(chinese[key]) <= facts(template), key


@pytest.mark.parametrize(
    ("value", "style", "said"),
    [
        (1, "row|rows", "1 row"),
        (1200, "row|rows", "1,200 rows"),
        (2, "#is|are", "are"),
        (list("abc"), "", "a, b and c"),
        (list("abcdefghij"), "few", "a, b, c, d, e, f, g, h and 2 more"),
        (float("nan"), ".2f", "–"),
        (-1e-9, "+.2f", "+0.00"),
    ],
)
def test_formats(value, style, said):
    assert Wording("en").format_field(value, style) == said
