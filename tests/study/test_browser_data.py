import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.cli.commands import audit
from ragaskit.cli.options import Parser
from ragaskit.study import browser

REPLAYS = Path(__file__).parents[2] / "data" / "legal" / "replays.csv"


def embedded(page):
    return json.loads(re.search('<script type="application/json">(.*?)</script>', page)[1])


@pytest.mark.parametrize("suffix", [".html", ".md", ".txt", ".json"])
def test_a_saved_report_holds_no_texts_unless_asked(tmp_path, suffix):
    study = rk.load(REPLAYS)
    (run, *others) = study.runs
    scores = run.scores.copy()
    scores.iloc[0] = np.nan
    causes = pd.DataFrame({"context_recall": ["unparseable: an odd reply"]}, run.rows.index[:1])
    run = replace(run, scores=scores, causes=causes.reindex(run.rows.index))
    report = rk.audit(rk.Study((run, *others)))
    question = study.question(4)
    private = [*question.verdicts["reason"], *question.verdicts["statement"], "an odd reply"]
    private += [*question.contexts["context"]]

    def saved(**options):
        text = report.save(tmp_path / f"r{suffix}", **options).read_text(encoding="utf-8")
        return " ".join(text.split())

    without = saved()
    assert not any(text[:30] in without for text in private)
    if suffix in (".html", ".md"):
        whole = saved(texts=True)
        assert "--texts" in without and all(text[:30] in whole for text in private)
    assert private[0] in " ".join(report.findings["message"])


@pytest.mark.parametrize("code", ["unreadable", "metric_failed"])
def test_a_cause_that_may_quote_the_judge_is_a_text_too(code):
    (run,) = rk.load({"question": ["a?", "b?"], "faithfulness": [None, 1]}).runs
    causes = pd.DataFrame({"faithfulness": [f"{code}: the patient has diabetes", None]})
    report = rk.audit(rk.Study((replace(run, causes=causes),)))
    assert "diabetes" not in report.to_markdown() + report.to_json()
    assert "diabetes" not in report.explore(texts=False)._repr_html_()
    assert "diabetes" in report.explore()._repr_html_()


def test_the_command_line_takes_texts(tmp_path):
    assert audit(Parser("", "", [str(REPLAYS), "--texts", "-o", str(tmp_path / "r.html")])) == 0
    assert embedded((tmp_path / "r.html").read_text(encoding="utf-8"))["pool"]
    assert not embedded(rk.load(REPLAYS).explore(texts=False)._repr_html_())["pool"]


def test_no_key_reaches_the_embedded_data():
    key = "sk-proj-Zq7xA1b2C3d4E5f6G7h8"
    rows = {name: [f"see {key}"] for name in ("id", "question", "answer", "category")}
    study = rk.load({key: rows | {"contexts": [[key]], "faithfulness": [1]}})
    assert "Zq7x" not in study.explore()._repr_html_()


@pytest.mark.parametrize("seed", range(8))
def test_one_id_means_one_question_whatever_the_files_call_it(seed):
    rng = np.random.default_rng(seed)

    def run():
        asked = rng.integers(0, 14, 9)  # some repeat, and each run asks others
        scores = np.where(asked % 3, asked / 20, np.nan)
        return pd.DataFrame({"question": [f"{n}?" for n in asked], "faithfulness": scores})

    report = rk.audit({"a": run(), "b": [run(), run()], "c": run()})
    data = embedded(report.explore()._repr_html_())
    number = {id_: int(text[:-1]) for id_, text in zip(data["ids"], data["questions"], strict=True)}
    assert len(number) == len(set(number.values())) == len(data["ids"])
    for id_, n in number.items():
        scores = report.study.question(id_).scores["score"]
        assert scores.isna().all() if n % 3 == 0 else (scores == n / 20).all()
    for ids in report.findings.query("code == 'rows_dropped'")["questions"]:
        assert all(number[id_] % 3 == 0 for id_ in ids)
    scored = report.outcomes.dropna(subset="score")
    assert scored["score"].tolist() == pytest.approx(list(scored["question_id"].map(number) / 20))


def test_past_its_limits_a_page_keeps_what_findings_name_and_says_so(monkeypatch):
    monkeypatch.setattr(browser, "PAGE", browser.Limits(10, 1000, 3500, 5))
    rows = pd.DataFrame({"question": [f"{n}?" for n in range(1, 41)], "faithfulness": 1.0})
    rows["answer"] = [f"{n:04} " * 200 for n in range(40)]
    rows.loc[[30, 35], "faithfulness"] = [np.nan, 0]
    data = embedded(rk.audit(rows).to_html(texts=True))
    with_texts = [id_ for id_, texts in zip(data["ids"], data["texts"], strict=True) if texts]
    assert len(data["ids"]) == 10 and len(with_texts) == 3 and {"31", "36"} <= set(with_texts)
    assert "10 of 40 questions" in data["note"] and "3 questions have" in data["note"]


def test_a_question_gives_its_scores_first_and_its_contexts_in_full():
    context = "word " * 200 + "end"
    study = rk.load({"question": ["Who?"], "contexts": [[context]], "faithfulness": [0.25]})
    text = " ".join(repr(study.question(1)).split())
    assert text.index("0.250") < text.index("Who?") < text.index(context)


def test_a_translated_study_hands_its_language_on():
    study = rk.load({"question": ["Who?"], "faithfulness": [1]}).translated("zh")
    assert study.select().lang == study.question(1).lang == study.explore().lang == "zh"


def test_a_test_set_with_no_scores_can_be_browsed():
    data = embedded(rk.load({"question": ["Who?"], "reference": ["Both."]}).explore()._repr_html_())
    assert data["questions"] == ["Who?"] and "Both." in data["pool"]


def test_a_report_says_when_it_numbers_a_question_unlike_its_file():
    old = pd.DataFrame({"question": ["a?", "b?", "c?"], "faithfulness": [1, 1, 0.5]})
    new = old.assign(faithfulness=[None, 1, 1])
    assert (
        "question 1 is 3 in the file of new"
        in rk.audit({"old": old, "new": new[::-1]}).to_markdown()
    )
    assert "in the file of" not in rk.audit({"old": old, "new": new}).to_json()
