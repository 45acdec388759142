"""Constructed keys, passwords and folders never come out, and ordinary text is never changed."""

import random

import pytest

from ragaskit import privacy
from ragaskit.privacy import recordable, redact, shown_path


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Error 401 - bad key sk-proj-MadeUp1234567890", "MadeUp"),
        ("密钥sk-MadeUp1234567890无效", "MadeUp"),
        ("GET http://bob:hunter@host/x failed", "hunter"),
        ("GET https://host/x?q=1&key=madeup", "madeup"),
        ("{'Authorization': 'Bearer madeup'}", "madeup"),
        ('{"api_key": "madeup"}', "madeup"),
        ("host=db password=madeup port=5432", "madeup"),
        ("x-api-key: made9up", "made9up"),
        ("password: 12345678", "12345678"),
        ("Incorrect API key provided: 0123456789abcdef0123456789abcdef.", "abcdef"),
        ("dataset-MadeUp0123456789abcd was refused", "MadeUp"),
        ('File "/home/li.wei/rag/run.py", line 3', "li.wei"),
        (r"cannot open C:\Users\liwei\results.csv", "liwei"),
        (r"cannot open 'C:\\Users\\liwei\\results.csv'", "liwei"),
    ],
)
def test_secrets_are_hidden(text, secret):
    assert secret not in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "Who is the bearer of the cheque?",
        "Password: at least eight characters.",
        "The secret: practice.",
        "max_token=1024",
        "sort_key=date",
        "Use sk-learn-style estimators for risk-adjusted-returns.",
        "See https://example.org/home/about/team or write to a@example.org.",
        "dataset-preprocessingpipeline",
        "如何重置密码？密钥在哪里？",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_a_key_in_use_is_hidden_whatever_it_looks_like(monkeypatch):
    monkeypatch.setattr(privacy, "_keys_in_use", set())
    dice = random.Random(0)
    for _ in range(50):
        key = "".join(dice.choices("abcXYZ019-_+/=", k=dice.randint(6, 40)))
        privacy.keep_secret(key)
        assert redact(f"Quota of {key} is used up") == "Quota of [key] is used up"


def test_settings_keep_keys_that_are_no_secret():
    settings = {"sort_key": "date", "content_key": "text", "cohere_key": "a", "key": "b"}
    assert recordable(settings) == settings | {"cohere_key": "[key]", "key": "[key]"}


def test_a_path_never_names_the_home_folder(tmp_path, monkeypatch):
    home = tmp_path / "people" / "li.wei"
    (home / "rag").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    assert shown_path("~/a.csv") == shown_path(home / "a.csv") == "~/a.csv"
    assert shown_path("results/a.csv") == "results/a.csv"
    monkeypatch.chdir(home / "rag")
    assert shown_path(home / "rag" / "a.csv") == "a.csv"
    assert shown_path(home / "a.csv") == "~/a.csv"
    assert shown_path("../a.csv") == "../a.csv"
