import json
from datetime import date
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest

from ragaskit.render.blocks import Card, Code, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.chart import Chart
from ragaskit.render.document import Document, plain, records

FORMS = ["to_text", "to_markdown", "to_html", "to_json", "_repr_html_", "__repr__"]


class Echo(Document):
    """Says one text in every place that a page has."""

    def __init__(self, text):
        self.text = text

    def _outline(self, say):
        text = self.text
        blocks = [
            Heading(text),
            Paragraph(text),
            Code(text),
            Points([Point("note", text, text)]),
            Card("error", text, [text], [(text, text)]),
            Table([text], [[text]]),
        ]
        return Page(text, [*blocks, Fold(text, lambda: blocks)])

    def to_dict(self, lang=None):
        return {self.text: [{"cause": self.text}, self.text]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "text",
    [
        "Incorrect API key provided: sk-proj-Zq7xA1b2C3d4E5f6G7h8",
        """401 {"api_key": "Zq7xA1b2C3d4"}""",
        "GET http://host/search?q=1&api_key=Zq7xA1b2C3d4",
        "no such file: /home/Zq7x/results.csv",
    ],
)
def test_no_key_or_home_folder_leaves_in_any_form(form, text):
    assert "Zq7x" not in getattr(Echo(text), form)()


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_text_is_left_as_it_is(form):
    text = "What is a bearer token? 密钥是什么"
    assert getattr(Echo(text), form)().count(text) >= 3


def test_plain_data_is_strict_json():
    table = pd.DataFrame({"n": pd.array([1, None], "Int64"), "mean": [np.inf, 0.5]})
    data = [np.float32(0.5), ["a", np.nan], np.arange(2), PurePosixPath("a/b"), date(2025, 1, 2)]
    assert json.dumps(plain(data)) == '[0.5, ["a", null], [0, 1], "a/b", "2025-01-02"]'
    assert records(table) == [{"n": 1, "mean": None}, {"n": None, "mean": 0.5}]


@pytest.mark.parametrize(
    ("low", "high", "is_count", "labels"),
    [
        (-0.02, 1.02, False, "0.0 0.2 0.4 0.6 0.8 1.0"),
        (-0.012, 0.007, False, "-0.010 -0.005 0.000 0.005"),
        (0, 2, True, "0 1 2"),
        (0, 5000, True, "0 1,000 2,000 3,000 4,000 5,000"),
    ],
)
def test_an_axis_has_round_numbers(low, high, is_count, labels):
    assert list(Chart("", "", is_count=is_count).ticks(low, high).values()) == labels.split()


def test_tab_shows_only_what_a_user_wants():
    public = {name for name in dir(Document) if not name.startswith("_")}
    forms = {"to_text", "to_markdown", "to_html", "to_json", "to_dict"}
    assert public == forms | {"lang", "save", "translated"}
