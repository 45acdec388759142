"""The same table, however it was saved, gives the same run."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.readers.formats import read_grids, read_sheets
from tests.readers.helpers import (
    ROWS,
    SCORES,
    assert_is_the_table,
    claims,
    frame,
    layout,
    only_run,
    scores,
    write,
)

CSV = frame().to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)
OLD_NAMES = {
    "user_input": "question",
    "retrieved_contexts": "contexts",
    "response": "answer",
    "reference": "ground_truth",
}

TEXTS = {
    "clean": CSV,
    "semicolons and decimal commas": frame().to_csv(index=False, sep=";", decimal=","),
    "tabs": frame().to_csv(index=False, sep="\t"),
    "pipes": frame().to_csv(index=False, sep="|"),
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "index column": frame().to_csv(),
    "title": "Faithfulness of the lease bot\nJudge,gpt-4o\nExported,2026\n\n" + CSV,
    "chinese title": "忠实度评测结果,上下文召回率对比\n\n" + CSV,
    "padded title": "Results,,,,,\n,,,,,\n" + CSV,
    "excel hint": "sep=;\n" + frame().to_csv(index=False, sep=";"),
    "blank rows": f"\n{HEADER}\n\n,,,,,\n{BODY}\n  \n,,,,,\n",
    "footer": CSV + "\nExported by the lease team\nDate:,2026-01-02\n",
    "code fence": f"```csv\n{CSV}```\n",
    "units": f"{HEADER}\n,,,,(0-1),-\n{BODY}",
    "comment": CSV + "# three questions\n",
    "separator after every row": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "empty last cells left off": CSV.replace(",\n", "\n"),
    "header written again": CSV.replace("\nWhat ends", f"\n{HEADER}\nWhat ends"),
    "upper case": HEADER.upper().replace("_", " ") + "\n" + BODY,
    "suffixes": HEADER.replace("ness", "ness_score").replace("recall", "recall Score")
    + "\n"
    + BODY,
    "misspelt": HEADER.replace("faithfulness", "faithfullness").replace("rence", "rance")
    + "\n"
    + BODY,
    "old names": frame().rename(columns=OLD_NAMES).to_csv(index=False),
    "both names": frame().assign(question=frame()["user_input"]).to_csv(index=False),
    "missing as N/A": frame().to_csv(index=False, na_rep="N/A"),
    "missing as a dash": frame().to_csv(index=False, na_rep="-"),
    "percent signs": frame().to_csv(index=False, float_format=lambda x: f"{x:.0%}"),
    "percent numbers": frame().to_csv(index=False, float_format=lambda x: f"{100 * x:g}"),
    "numpy lists": frame()
    .assign(retrieved_contexts=[np.array(row["retrieved_contexts"], object) for row in ROWS])
    .to_csv(index=False),
    "json lists": frame()
    .assign(retrieved_contexts=[json.dumps(row["retrieved_contexts"]) for row in ROWS])
    .to_csv(index=False),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_a_csv_file_as_people_save_it(tmp_path, text):
    assert_is_the_table(write(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_western_encodings(tmp_path, encoding):
    assert_is_the_table(write(tmp_path, CSV, encoding=encoding))


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_chinese_headers_and_text(tmp_path, encoding):
    text = "编号,问题,参考答案,忠实度\n甲,合同应当包含什么？,标的、数量和价款。,0.5\n"
    text += "乙,谁可以签字？,本人。,无\n"
    run = only_run(write(tmp_path, text, encoding=encoding))
    assert run.rows.iloc[0].tolist() == ["甲", "合同应当包含什么？", "标的、数量和价款。"]
    assert scores(run) == {"faithfulness": [0.5, None]}


def test_accents_saved_apart_from_their_letters(tmp_path):
    run = only_run(write(tmp_path, unicodedata.normalize("NFD", CSV)))
    assert run.fingerprints == only_run(ROWS).fingerprints


def test_spaces_after_the_separator(tmp_path):
    run = only_run(write(tmp_path, 'question, faithfulness\n"Who, then?", 0.5\nWhy?, "1"\n'))
    assert run.rows["user_input"].tolist() == ["Who, then?", "Why?"]
    assert scores(run) == {"faithfulness": [0.5, 1.0]}


def test_a_very_long_cell(tmp_path):
    long = frame().assign(response="word " * 400_000)
    run = only_run(write(tmp_path, long.to_csv(index=False)))
    assert run.rows["response"].str.len().tolist() == [2_000_000] * 3


def test_a_first_question_about_a_metric_is_not_the_header(tmp_path):
    text = "question,gold\nDefine faithfulness,Not context recall\nDefine it,A ratio\n"
    assert len(only_run(write(tmp_path, text))) == 2


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    assert_is_the_table(write(tmp_path, frame().to_json(orient=orient), "results.json"))


NESTED = [
    {
        "sample": {name: row[name] for name in OLD_NAMES},
        "metrics": {name: {"score": row[name], "threshold": 0.5} for name in SCORES},
    }
    for row in ROWS
]
TREES = {
    "by columns": frame().replace({np.nan: None}).to_dict("list"),
    "scores apart": {**frame()[list(OLD_NAMES)].to_dict("list"), "scores": SCORES},
    "wrapped": {"model": "m", "input": "testset.csv", "run": {"rows": ROWS}},
    "nested": NESTED,
    "worst cases beside": {"worst": ROWS[2:], "all": ROWS},
    "questions beside": {"questions": [row["user_input"] for row in ROWS], "results": ROWS},
    "listed scores": [
        {name: row[name] for name in OLD_NAMES}
        | {"evaluations": [{"name": name, "score": row[name]} for name in SCORES]}
        for row in ROWS
    ],
}


@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_json_in_other_shapes(tmp_path, tree):
    assert_is_the_table(write(tmp_path, tree, "results.json"))


@pytest.mark.parametrize("name", ["results.jsonl", "results.json"])
@pytest.mark.parametrize("indent", [None, 2])
def test_one_document_after_another(tmp_path, name, indent):
    text = "\n\n".join(json.dumps(row, indent=indent) for row in ROWS)
    assert_is_the_table(write(tmp_path, text, name))


def test_many_json_lines_with_a_field_that_starts_late(tmp_path):
    rows = [{"question": f"Q{n}?", "faithfulness": n % 2} for n in range(9000)]
    rows[-1] |= {"contexts": ["late"], "context_recall": 0.5}
    run = only_run(write(tmp_path, "\n".join(map(json.dumps, rows)), "results.jsonl"))
    assert run.scores.sum().tolist() == [4500, 0.5]
    assert run.rows["retrieved_contexts"].dropna().to_dict() == {8999: ["late"]}


def test_one_json_line_is_one_question(tmp_path):
    assert len(only_run(write(tmp_path, ROWS[0], "results.jsonl"))) == 1


def test_half_an_emoji_does_not_stop_the_reading(tmp_path):
    rows = [{"question": "Why \ud83d", "contexts": ["\ud83d"], "note": "\ud83d", "faithfulness": 1}]
    assert only_run(write(tmp_path, rows, "results.json")).rows["user_input"][0] == "Why ?"


def test_records_keyed_by_id_or_by_question(tmp_path):
    by_id = {"rows": {"Q7": {"faithfulness": 0.5}, "Q9": {"faithfulness": None}}}
    by_text = {"Who?": {"faithfulness": 0.5}, "Why?": {"faithfulness": 1}}
    assert list(only_run(write(tmp_path, by_id, "a.json")).rows["question_id"]) == ["Q7", "Q9"]
    assert list(only_run(write(tmp_path, by_text, "b.json")).rows["user_input"]) == ["Who?", "Why?"]


def test_parquet(tmp_path):
    frame().to_parquet(tmp_path / "flat.parquet")
    pd.DataFrame(NESTED).to_parquet(tmp_path / "nested.parquet")
    assert_is_the_table(tmp_path / "flat.parquet")
    assert scores(only_run(tmp_path / "nested.parquet")) == SCORES


def test_a_workbook_with_a_title_a_summary_and_settings(tmp_path):
    with pd.ExcelWriter(tmp_path / "results.xlsx", engine="openpyxl") as book:
        means = pd.DataFrame({"Metric": list(SCORES), "Mean": [0.42, 0.75], "Std": [0.5, 0.3]})
        means.to_excel(book, sheet_name="Summary", index=False)
        frame().to_excel(book, sheet_name="Rows", index=False, startrow=2, startcol=1)
        book.sheets["Rows"]["A1"] = "Lease bot"
        settings = pd.DataFrame({"setting": ["temperature", "top_p"], "value": [0.1, 0.9]})
        settings.to_excel(book, sheet_name="Settings", index=False)
    assert_is_the_table(tmp_path / "results.xlsx")
    assert claims(rk.load(tmp_path / "results.xlsx")) == [
        ("results", "faithfulness", "0.42"),
        ("results", "context_recall", "0.75"),
    ]


def test_a_worksheet_per_configuration(tmp_path):
    with pd.ExcelWriter(tmp_path / "results.xlsx", engine="openpyxl") as book:
        for name in ("dense", "hybrid run1", "hybrid run2"):
            frame().to_excel(book, sheet_name=name)
        means = pd.DataFrame({"System": ["Dense", "Hybrid"], "Faithfulness": [0.41, 0.43]})
        means.to_excel(book, sheet_name="Overview", index=False)
    study = rk.load(tmp_path / "results.xlsx")
    assert layout(study) == [("dense", 1, 3), ("hybrid", 1, 3), ("hybrid", 2, 3)]
    assert claims(study) == [("dense", "faithfulness", "0.41"), ("hybrid", "faithfulness", "0.43")]


REFUSED = [
    ("a.csv", "", "the file is empty"),
    ("a.csv", " \n\n", "the file is empty"),
    ("a.csv", HEADER, "it has no rows"),
    ("a.csv", "city,people\nRome,2700000\n", "no scores and no questions.*city, people"),
    (
        "a.csv",
        "question,faithfulness\nWho, then?,0.5\n",
        "line 2 has 3 cells where the header has 2",
    ),
    ("a.csv", 'question,faithfulness,answer\nA?,1,"He said\nB?,0,no\n', "line 2 opens a quote"),
    ("a.csv", CSV[:130], "never closed. Is the file cut off"),
    ("a.csv", "question,answer,faithfulness\nWho?,The\nowner,0.5\n", "line 3 looks like the rest"),
    (
        "a.csv",
        "question,contexts\nWho?,\"['a', 'b\"\n",
        "'contexts', question 1: the list is cut off",
    ),
    ("a.csv", "question,user_input,faithfulness\nWho?,Why?,1\n", "both name user_input"),
    ("a.csv", "question,faithfulness,faithfulness\nWho?,0,1\n", "both name faithfulness"),
    ("a.csv", "id,answer_relevancy,response_relevancy\n1,0,1\n", "both name answer_relevancy"),
    ("a.json", '[{"question": "Who?"},\n {"question"', "not valid JSON at line 2"),
    ("a.jsonl", '{"question": "Who?"}\n{"question": "Why?"}\noops', "not valid JSON at line 3"),
    ("a.json", "[]", "no per-question records"),
    ("a.json", '{"question": ["A?", "B?"], "faithfulness": [1]}', "equally long"),
    ("a.xlsx", CSV, "not a readable xlsx"),
    ("a.parquet", CSV, "cannot be read"),
    ("a.pkl", CSV, "its ending must be one of"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSED)
def test_a_refusal_names_the_file_and_the_cause(tmp_path, name, text, cause):
    with pytest.raises(rk.RagaskitError, match=f"{name}: .*{cause}"):
        rk.load(write(tmp_path, text, name))


def test_bytes_that_are_no_text(tmp_path):
    (tmp_path / "a.csv").write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(rk.RagaskitError, match=r"a\.csv: "):
        rk.load(tmp_path / "a.csv")


CODE_PAGES = {
    "cp949": "누가 계약서에 서명할 수 있나요?",
    "cp932": "誰が契約に署名できますか?",
    "big5": "誰可以簽署這份合約?",
    "cp1250": "Kto może podpisać umowę najmu?",
    "cp1251": "Кто может подписать договор?",
    "cp1252": "¿Cuál es el año de creación?",
    "cp1256": "من يمكنه توقيع العقد?",
}


@pytest.mark.parametrize("rows_above", [0, 30_000])
@pytest.mark.parametrize("encoding", CODE_PAGES)
def test_windows_code_pages_however_late_they_show(tmp_path, encoding, rows_above):
    lines = [f"What is item {at} of the lease, in plain words?;1" for at in range(rows_above)]
    text = "\n".join(["question;faithfulness", *lines, f"{CODE_PAGES[encoding]};0"])
    run = only_run(write(tmp_path, text, encoding=encoding))
    assert run.rows["user_input"].iloc[-1] == CODE_PAGES[encoding]


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("gbk", "是|否"),
        ("gbk", "对|错"),
        ("big5", "是|否"),
        ("cp1252", "It costs £5 ©|Yes"),
        ("cp1252", "L’été à Paris|Yes"),
        ("utf-16", "上面三个不是, 上海不在下面|不上不下"),
    ],
)
def test_a_few_letters_among_much_ascii(tmp_path, encoding, cells):
    answers = cells.split("|") * 30
    rows = [f"What is item {at} of the lease?;{answer};1" for at, answer in enumerate(answers)]
    text = "\r\n".join(["question;answer;faithfulness", *rows])
    assert only_run(write(tmp_path, text, encoding=encoding)).rows["response"].tolist() == answers


def test_a_stated_encoding_overrides_the_detected_one(tmp_path):
    path = write(tmp_path, "question,faithfulness\nČo?,1\n", encoding="cp852")
    assert read_sheets(path, "cp852")[0].table["question"].tolist() == ["Čo?"]
    with pytest.raises(rk.RagaskitError, match="encoding must be a name"):
        read_sheets(path, "rot13")


def test_a_grid_keeps_every_row_with_its_line(tmp_path):
    path = write(tmp_path, "faithfulness;0,85\n\ncontext_recall;0,40\n")
    rows = [(1, ["faithfulness", "0,85"]), (2, []), (3, ["context_recall", "0,40"])]
    assert read_grids(path) == {"": rows}
