"""Constructed keys, passwords and folders never come out, and ordinary text is never changed."""

import random

import pandas as pd
import pytest

import ragaskit as rk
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
        (r"{\"api_key\": \"madeup\"}", "madeup"),
        ("api_key=SecretStr('madeup')", "madeup"),
        ("Authorization: Token madeup", "madeup"),
        ("DASHSCOPE_KEY=MadeUp0123456789abcd", "MadeUp"),
        ("密码：MadeUp0123456789abcd", "MadeUp"),
        ("https://MadeUp0123456789abcd@host/repo.git", "MadeUp"),
        ("github_pat_11MadeUp0123456789abcd", "MadeUp"),
        ("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.MadeUp", "MadeUp"),
        ("cwd='/Users/liwei'", "liwei"),
        (r"C:\Users\Li Wei\results.csv", "Wei"),
        ("/mnt/c/Users/liwei/results.csv", "liwei"),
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
        "?sort_key=date&monkey=1",
        'stop_token="END" max_token=512000',
        "dataset-HotpotQAdistractor",
        "sk-hynix-2024",
        "The primary key: customer_order_id_2024_v2",
        "Token: ERC20token",
        "https://example.org?to=a@example.org ssh://git@example.org/a",
        "GET /Users/{id}/groups",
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


def test_a_key_that_contains_another_is_hidden_whole(monkeypatch):
    monkeypatch.setattr(privacy, "_keys_in_use", ["madeup", "madeup-and-more"])
    assert redact("Quota of madeup-and-more") == "Quota of [key]"


def test_settings_keep_keys_that_are_no_secret():
    settings = {"sort_key": "date", "content_key": "text", "cohere_key": "a", "key": "b"}
    assert recordable(settings) == settings | {"cohere_key": "[key]", "key": "[key]"}


def test_a_store_and_an_export_hide_keys_in_any_column_but_the_inputs(tmp_path):
    kept = {"response": "Set token=abc.", "reference": "Yes.", "answer_key": "Paris"}
    secret = {"api_key": "MadeUp", "note": "via http://me:MadeUp@host", "file": "/home/MadeUp/a"}
    study = rk.load(pd.DataFrame([{"question": "How?"} | kept | secret]))
    assert study.rows.loc[0, list(secret)].to_dict() == secret
    rk.evaluate(study, metrics=["exact_match"], store=tmp_path / "study.db")
    for path in (study.save(tmp_path / "study.csv"), tmp_path / "study.db"):
        rows = rk.load(path).rows
        assert "MadeUp" not in rows.to_csv() and rows.loc[0, list(kept)].to_dict() == kept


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


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_export_hides_secrets_in_inputs_but_not_a_manuals_examples(
    ending, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", "/data/people/li.wei")
    manual = 'Write api_key="YOUR_KEY" to /home/you/.env.'
    rows = {
        "question": ["Where is the key?", "And the log?"],
        "answer": ["401: bad key sk-proj-MadeUp0123456789", "No /data/people/li.wei/rag.log"],
        "contexts": [[manual], None],
        "retrieved_titles": [["/home/bob/docs/setup.md", "FAQ"], []],
        "faithfulness": [0.0, 0.0],
    }
    (run,) = rk.load(rk.load(rows).save(tmp_path / f"study.{ending}")).runs
    assert run.rows.response.tolist() == ["401: bad key [key]", "No ~/rag.log"]
    assert run.rows.retrieved_titles.tolist() == [["~/docs/setup.md", "FAQ"], []]
    assert run.rows.retrieved_contexts[0] == [manual]
