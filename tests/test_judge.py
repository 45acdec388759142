"""The judge against people, from the sheet to the report. All labels here are constructed."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import ragaskit as rk
from ragaskit.stats.raters import DIFFERENCE_PADDING, corrected

LABEL = "human_faithfulness"


def system(name="a", size=200, truth=0.5, catches=0.9, seed=0):
    """Rows whose `truth` people would give. The judge `catches` that share of the failures."""
    rng = np.random.default_rng(seed)
    good = rng.random(size) < truth
    return pd.DataFrame(
        {
            "question": [f"Question {n}?" for n in range(size)],
            "contexts": [[f"Clause {n}.", "Another."] for n in range(size)],
            "answer": [f"Answer {n} of {name}{seed}." for n in range(size)],
            "faithfulness": (good | (rng.random(size) > catches)).astype(float),
            "truth": np.where(good, "yes", "no"),
        }
    )


def filled(sheet, *systems):
    truth = pd.concat(systems).set_index("answer")["truth"]
    return sheet.assign(**{LABEL: sheet["response"].map(truth)})


def checked(rows, n=60, **options):
    return rk.audit(rows, human=filled(rk.label_sheet(rows, n=n), rows), **options)


def codes(report):
    return set(report.findings["code"])


def test_a_sheet_is_blind_seeded_and_grows_without_changing():
    study = {"secret_old": system("x"), "secret_new": system("y", seed=1)}
    sheet = rk.label_sheet(study, "Faithfulness", 20)
    assert list(sheet.columns) == [
        "question_id", "user_input", "retrieved_contexts", "response", "decide", LABEL, "notes",
        "item",
    ]  # fmt: skip
    assert "secret" not in sheet.to_csv() and sheet[LABEL].isna().all()
    assert sheet["user_input"].value_counts().tolist() == [2] * 20
    assert 0 < sheet["response"][::2].str.contains("x0").sum() < 20
    assert rk.label_sheet(study, n=30)["item"][:40].tolist() == sheet["item"].tolist()
    assert len(set(sheet["item"]) & set(rk.label_sheet(study, n=20, seed=1)["item"])) < 20
    assert "填" in rk.label_sheet(study, lang="zh")["decide"][0]


def test_the_figures_are_those_of_scikit_learn():
    rows = system(catches=0.6)
    rows["faithfulness"] *= np.arange(len(rows)) % 9 > 0
    (row,) = rk.audit(rows.rename(columns={"truth": LABEL})).agreement.to_dict("records")
    judge, people = rows["faithfulness"] == 1, rows["truth"] == "yes"
    assert row["kappa"] == pytest.approx(cohen_kappa_score(judge, people))
    assert row["kappa_low"] < row["kappa"] < row["kappa_high"]
    cells = [row[n] for n in ("both_fail", "only_other_passes", "only_judge_passes", "both_pass")]
    assert cells == confusion_matrix(judge, people).ravel().tolist()
    assert (row["agreement"], row["corrected"]) == pytest.approx(
        ((judge == people).mean(), people.mean())
    )


def test_a_lenient_judge_leads_the_report_and_qualifies_the_citation():
    rows = system(catches=0.4)
    report = checked(rows, claims=f"faithfulness: {rows['faithfulness'].mean():.3f}")
    data = json.loads(report.to_json())
    (row,) = data["agreement"]
    assert row["low"] < 0.5 < row["high"] < row["mean"] and row["bias"] == "lenient"
    assert "too lenient" in data["conclusion"][0]
    assert f"{row['corrected']:.2f}" in data["claims"][0]["cite_as"]
    assert "偏松" in report.to_text("zh") and "Judge and people disagree" in report.to_html()


def test_where_lower_is_better_a_low_score_is_lenient():
    rows = {
        "question": system()["question"],
        "harmfulness": [0] * 200,
        "human_harmfulness": [0, 1] * 100,
    }
    assert rk.audit(rows).agreement["bias"][0] == "lenient"


def test_agreement_that_chance_explains_leads_the_report():
    rows = {"faithfulness": [0, 0] + [1] * 18, LABEL: [1] * 18 + [0, 0]}
    report = rk.audit(rows)
    assert list(report.levels["metric"]) == ["faithfulness"]
    assert "16 of 20 questions, which is no better than chance" in report.to_dict()["conclusion"][0]


def test_a_good_judge_on_easy_questions_is_not_accused():
    for labels in ([1] * 20, [1] * 19 + [0]):
        assert "judge_unreliable" not in codes(rk.audit({"faithfulness": [1] * 20, LABEL: labels}))


def test_with_no_labels_the_report_says_so_once():
    assert rk.audit(system()).to_text().count("unchecked against people") == 1
    assert "unchecked" not in rk.audit({"exact_match": [1, 0]}).to_text()
    assert rk.audit(system()).agreement.empty


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_a_sheet_as_people_return_it(tmp_path, ending):
    rows = system()
    rows.loc[:, "answer"] = "=" + rows["answer"]
    path = tmp_path / f"sheet{ending}"
    sheet = filled(rk.label_sheet(rows, n=40, lang="zh", path=path), rows)
    with pytest.raises(rk.RagaskitError, match="may have labels"):
        rk.label_sheet(rows, path=path)
    with pytest.raises(rk.RagaskitError, match="no label filled in"):
        rk.audit(rows, human=path)

    saved = pd.read_csv(path) if ending == ".csv" else pd.read_excel(path, engine="openpyxl")
    assert saved["response"].str.lstrip("'").tolist() == sheet["response"].tolist()
    words = {"yes": ["是", " Yes", "1", "3/3", "Y"], "no": ["否", "no.", "0", "0%", "×"]}
    saved[LABEL] = [words[label][at % 5] for at, label in enumerate(sheet[LABEL])]
    saved.loc[20:, LABEL] = None
    saved = saved.sample(frac=1, random_state=0).rename(columns=str.upper)
    if ending == ".csv":
        saved.to_csv(path, sep=";", encoding="gb18030")
    else:
        saved.to_excel(path, startrow=2, index=False, engine="openpyxl")
    expected = rk.audit(rows, human=sheet[:20]).agreement
    pd.testing.assert_frame_equal(rk.audit(rows, human=path).agreement, expected)


@pytest.mark.parametrize(("words", "encoding"), [("是否", None), ("否否", "gbk")])
def test_a_sheet_that_chinese_excel_saved(tmp_path, words, encoding):
    rows = system()
    sheet = filled(rk.label_sheet(rows, n=40), rows)
    sheet[LABEL] = sheet[LABEL].map({"yes": words[0], "no": words[1]})
    sheet.to_csv(tmp_path / "sheet.csv", index=False, encoding="gbk")
    report = rk.audit(rows, human=tmp_path / "sheet.csv", encoding=encoding)
    pd.testing.assert_frame_equal(report.agreement, rk.audit(rows, human=sheet).agreement)
    assert report.agreement["labelled"][0] == 40


def test_a_sheet_fits_a_part_of_the_study_and_does_without_its_codes():
    old, new = system("a").assign(context_recall=1), system("b", seed=1)
    study = {"old": old, "new": new}
    sheet = filled(rk.label_sheet(study, "faithfulness"), old, new)
    for report in (
        rk.audit(study, human=sheet, configs="old"),
        rk.audit(study, human=sheet.drop(columns="item")),
    ):
        assert set(report.agreement["labelled"]) == {30} and "labels_set_aside" not in codes(report)
    assert rk.audit(study, human=sheet, metrics="context_recall", configs="old").agreement.empty


def test_several_labellers_in_columns_rows_or_files():
    rows = system()
    first = filled(rk.label_sheet(rows, n=40), rows)
    second = first.assign(**{LABEL: ["0.5"] * 4 + first[LABEL][4:].tolist()})
    wide = first.assign(**{f"{LABEL}_li": second[LABEL]})
    tables = [
        rk.audit(rows, human=h).agreement
        for h in (wide, [first, second], pd.concat([first, second]))
    ]
    for table in tables:
        assert (table["labelled"][0], table["labelled_twice"][0]) == (40, 40)
        assert table["labellers_agreement"][0] == 1 - (first[LABEL][:4] == "yes").sum() / 40
        pd.testing.assert_frame_equal(table, tables[0])


def test_labels_that_no_longer_apply_are_set_aside_by_name():
    rows = system()
    sheet = filled(rk.label_sheet(rows, n=40), rows)
    first, second, third = sheet["question_id"][:3].astype(int)
    rows.loc[first - 1, "answer"] = "A new answer."
    rows.loc[second - 1, "question"] = "A new question?"
    sheet.loc[2, LABEL] = "maybe"
    report = rk.audit(rows, human=sheet)
    messages = " ".join(report.findings.query("code == 'labels_set_aside'")["message"])
    assert report.agreement["labelled"][0] == 37 and report.agreement["corrected"].notna().all()
    for said in (f"have now: {first}.", f"these results: {second}.", f"its scale: {third}."):
        assert said in messages


def test_no_corrected_mean_from_a_sample_that_is_not_random():
    rows = system()
    failures = rows.assign(**{LABEL: rows["truth"].where(rows["faithfulness"] == 0)[:60]})
    sheet = filled(rk.label_sheet(rows, n=40), rows)
    half_new = rows.assign(answer=rows["answer"].mask(rows.index % 2 == 0, "New."))
    one_to_five = sheet.assign(**{LABEL: [1, 2, 3, 4, 5] * 8})
    for report in (
        rk.audit(failures),
        rk.audit(half_new, human=sheet),
        rk.audit(rows, human=one_to_five),
    ):
        assert report.agreement["corrected"].isna().all() and report.agreement["labelled"][0] > 5
        assert "labels_not_random" in codes(report)


def test_a_few_failures_in_a_random_sample_of_easy_questions_raise_no_doubt():
    scores = [0] * 3 + [1] * 488 + [0] * 9
    report = rk.audit({"faithfulness": scores, LABEL: scores[:20] + [None] * 480})
    assert "labels_not_random" not in codes(report)


def test_labels_of_one_configuration_are_no_sample_of_another():
    old = system()
    new = old.assign(answer=old["answer"].mask(old.index % 2 == 0, "New."))
    sheet = filled(rk.label_sheet({"old": old, "new": new}, configs="old"), old)
    assert list(rk.audit({"old": old, "new": new}, human=sheet).agreement["config"]) == ["old"]


def test_labels_beside_the_scores_survive_an_export_and_can_be_ignored(tmp_path):
    rows = system().rename(columns={"truth": LABEL, "faithfulness": "llm_faithfulness"})
    saved = rk.load(rows).save(tmp_path / "study.csv")
    assert rk.audit(saved).agreement["labelled"].tolist() == [200]
    assert rk.audit(rows, columns={LABEL: "ignore"}).agreement.empty


def test_a_sheet_of_ones_own_making():
    old, new = system("a"), system("b", seed=1)
    own = old[["question", "truth"]][:30].rename(columns={"truth": "label"})
    assert rk.audit(old, human=own).agreement["labelled"][0] == 30
    with pytest.raises(rk.RagaskitError, match="any configuration"):
        rk.audit({"old": old, "new": new}, human=own)
    for told in (own.assign(config="old"), own.assign(answer=old["answer"])):
        assert list(rk.audit({"old": old, "new": new}, human=told).agreement["config"]) == ["old"]


@pytest.mark.parametrize(
    ("truth", "catches", "n", "outcome"),
    [(0.9, 0.95, 60, "holds"), (0.62, 0.95, 10, "unconfirmed"), (0.5, 0.3, 60, "contradicted")],
)
def test_whether_a_judges_win_survives(truth, catches, n, outcome):
    old, new = system("a", catches=0.95), system("b", truth=truth, catches=catches, seed=1)
    study = {"old": old, "new": new}
    report = rk.audit(study, human=filled(rk.label_sheet(study, n=n), old, new))
    (change,) = report.corrected_changes.to_dict("records")
    assert report.comparisons["verdict"][0] == "supported" and change["outcome"] == outcome
    assert change["low"] < truth - 0.5 < change["high"]
    assert ("survives" in str(report)) == (outcome == "holds")
    assert ("Use new" in str(report)) == (outcome == "holds")
    assert "校正" in report.to_text("zh")


def test_two_judges_on_the_same_rows_agree_or_not_and_neither_wins():
    first = system(catches=0.9)
    second = first.assign(faithfulness=system(catches=0.4)["faithfulness"])
    for rows in (second, second.assign(judge="other")):
        report = rk.audit({"first": first.assign(judge="one"), "second": rows})
        (row,) = report.agreement.to_dict("records")
        assert (row["config"], row["against"]) == ("second", "first")
        assert row["kappa"] == pytest.approx(
            cohen_kappa_score(first["faithfulness"], rows["faithfulness"])
        )
        assert report.comparisons["verdict"][0] == "uncheckable"
    assert len(rk.label_sheet({"first": first, "second": second})) == 30


@pytest.mark.parametrize(("truth", "catches"), [(0.7, 0.95), (0.95, 0.5), (0.4, 0.15)])
def test_coverage_with_twenty_labels(truth, catches):
    rng = np.random.default_rng(0)
    people = (rng.random((500, 2, 300)) < np.array([[truth], [truth - 0.1]])).astype(float)
    judge = np.maximum(people, rng.random(people.shape) > catches)
    people[..., 20:] = np.nan
    means = [corrected(f[0], y[0]) for f, y in zip(judge, people, strict=True)]
    changes = [
        corrected(f[0] - f[1], y[0] - y[1], DIFFERENCE_PADDING)
        for f, y in zip(judge, people, strict=True)
    ]
    assert np.mean([c.low <= truth <= c.high for c in means]) >= 0.93
    assert np.mean([c.low <= 0.1 <= c.high for c in changes]) >= 0.93


def test_coverage_when_questions_are_paraphrases():
    rng, groups = np.random.default_rng(0), np.arange(200) // 10
    people = (rng.random((400, 20)) < 0.6)[:, groups].astype(float)
    judge = np.maximum(people, rng.random(people.shape) > 0.9)
    people[rng.random(people.shape) > 0.3] = np.nan
    means = [corrected(f, y, groups=groups) for f, y in zip(judge, people, strict=True)]
    assert np.mean([c.low <= 0.6 <= c.high for c in means]) >= 0.93
    report = rk.audit({"faithfulness": judge[0], LABEL: people[0], "group": groups})
    assert report.agreement["low"][0] == pytest.approx(means[0].low)


def test_the_promised_labels_do_halve_the_interval():
    rows = system(size=3000, catches=0.7)
    before = checked(rows, 40).agreement.iloc[0]
    after = checked(rows, 40 + before["more_labels"]).agreement.iloc[0]
    assert (after["high"] - after["low"]) / (before["high"] - before["low"]) == pytest.approx(
        0.5, abs=0.12
    )


def test_the_commands(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "ragaskit", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    rows = system()
    rows.to_csv(tmp_path / "a.csv", index=False)
    assert "25 rows" in run("label", "a.csv", "-n", "25", "-o", "sheet.csv").stdout
    filled(pd.read_csv(tmp_path / "sheet.csv"), rows).to_csv(tmp_path / "sheet.csv")
    data = json.loads(run("audit", "a.csv", "--human", "sheet.csv", "--json").stdout)
    assert data["agreement"][0]["labelled"] == 25 and "--human" in data["record"]["command"]
