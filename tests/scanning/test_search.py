"""What a scan finds, what it passes over, and what it compares."""

import json
import os
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit import limits
from ragaskit.scanning.search import names_a_metric
from tests.readers.helpers import write
from tests.scanning.repositories import (
    METRICS,
    means_table,
    notebook,
    printed,
    reasons,
    rows,
    save,
    shown,
)

DATA = Path(__file__).parents[2] / "data"
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def pairs(report):
    return set(zip(report.comparisons["a"], report.comparisons["b"], strict=True))


def test_results_at_any_depth_are_tied_to_the_readme(tmp_path):
    save(tmp_path, "evals/runs/2026/dense.csv", rows(1))
    write(tmp_path, means_table(dense=rows(1)), "README.md")
    claims = rk.scan(tmp_path).claims
    assert claims["verdict"].tolist() == ["reproduced"] * 3
    assert set(claims["file"]) == {"evals/runs/2026/dense.csv"}
    assert set(claims["document"]) == {"README.md"}


def test_no_file_stops_the_search(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SCAN_FILE_BYTES", 5000)
    save(tmp_path, "dense.csv", rows(1))
    save(tmp_path, "huge.csv", rows(2, count=500))
    save(tmp_path, "node_modules/x/other.csv", rows(3))
    save(tmp_path, "single.csv", rows(4, count=1))
    write(tmp_path, LFS, "catalogue.json")
    write(tmp_path, '[{"question": "Who?", "faithfulness": ', "cut.json")
    write(tmp_path, "no workbook", "book.xlsx")
    write(tmp_path, "city,people\nRome,3\n", "cities.csv")
    write(tmp_path, "{ // not JSON, and not about RAGAS", "tsconfig.json")
    write(tmp_path, "Their faithfulness was 0.71.", "data/papers/survey.txt")
    report = rk.scan(tmp_path)
    assert report.study.configs == ["dense"]
    assert reasons(report) == {
        "book.xlsx": "unreadable",
        "catalogue.json": "lfs",
        "cut.json": "unreadable",
        "data/papers/survey.txt": "corpus",
        "huge.csv": "large",
        "single.csv": "one_question",
    }
    assert "4 files could not be searched" in " ".join(report.to_dict()["conclusion"])
    assert "Git LFS 指针" in report.to_markdown("zh")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_a_chinese_header_in_any_encoding_is_noticed(tmp_path, encoding):
    write(tmp_path, "问题,忠实度\n合同应当包含什么？,0.5\n谁可以签字？,1\n", encoding=encoding)
    assert rk.scan(tmp_path).levels["mean"].tolist() == [0.75]


@pytest.mark.parametrize("place", [2**16 - 5, 2**16 + 1, 2**18])
def test_a_metric_is_noticed_wherever_it_stands_in_a_file(place):
    assert names_a_metric(b" " * (place - 1) + b'"Faithfulness": 1', ".json")
    assert not names_a_metric(b'"' + b" " * place + b"faithfulness" + b" " * 40 + b'"', ".json")


def test_a_shelf_of_papers_is_a_corpus(tmp_path):
    for name in [*"abcdef", "report"]:
        write(tmp_path, "never opened", f"docs/eval_set/{name}.pdf")
    assert list(reasons(rk.scan(tmp_path)).values()) == ["corpus"] * 6 + ["unreadable"]


def test_its_own_reports_are_not_read_back(tmp_path):
    save(tmp_path, "dense.csv", rows(1))
    write(tmp_path, means_table(dense=rows(1)), "README.md")
    first = rk.scan(tmp_path)
    for name in ("errata.md", "errata.html", "errata.json"):
        first.save(tmp_path / name)
    assert rk.scan(tmp_path).to_dict()["claims"] == first.to_dict()["claims"]


def test_the_same_rows_saved_twice_are_one_run(tmp_path):
    save(tmp_path, "results/dense.csv", rows(1))
    write(tmp_path, rows(1)[::-1].round(3).to_json(orient="records"), "backup/latest.json")
    notebook(tmp_path, "eval.ipynb", shown(rows(1)))
    report = rk.scan(tmp_path)
    assert report.study.configs == ["dense"]
    assert reasons(report) == {"backup/latest.json": "copy", "eval.ipynb": "copy"}


def test_two_systems_that_pass_the_same_questions_are_two_runs(tmp_path):
    table = rows(1)[["user_input"]].assign(context_recall=[0, 1] * 6)
    save(tmp_path, "dense.csv", table)
    save(tmp_path, "hybrid.csv", table)
    assert rk.scan(tmp_path).study.configs == ["dense", "hybrid"]


def test_only_one_test_set_in_one_place_is_compared(tmp_path):
    save(tmp_path, "chunking/small.csv", rows(1))
    save(tmp_path, "chunking/large.csv", rows(2))
    save(tmp_path, "chunking/legal.csv", rows(3, topic="law"))
    save(tmp_path, "models/a/scores.csv", rows(4))
    save(tmp_path, "models/b/scores.csv", rows(5))
    report = rk.scan(tmp_path)
    assert pairs(report) == {("large", "small"), ("a/scores", "b/scores")}
    assert [run.replay for run in report.study.runs] == [1] * 5
    assert "testsets_differ" not in set(report.findings["code"])


WIDE = rows(1).assign(response="A long answer that pandas will cut short. " * 3)
WIDE = WIDE[["user_input", "response", *METRICS]]


@pytest.mark.parametrize(
    "cell",
    [
        shown(WIDE),
        shown(rows(1)[METRICS]),
        printed(f"Scores:\n{WIDE.to_string(index=False)}\nSaved."),
        printed(WIDE.to_string(line_width=80, max_colwidth=50)),
    ],
    ids=["html", "scores alone", "text", "wrapped text"],
)
def test_rows_that_exist_only_in_a_notebook(tmp_path, cell):
    means = {metric: round(float(rows(1)[metric].mean()), 4) for metric in METRICS}
    notebook(tmp_path, "eval.ipynb", printed(repr(means)), cell)
    report = rk.scan(tmp_path)
    (run,) = report.study.runs
    pd.testing.assert_frame_equal(run.scores, rows(1)[METRICS], atol=1e-6)
    assert report.claims["verdict"].tolist() == ["reproduced"] * 3


@pytest.mark.parametrize(
    "cell",
    [
        shown(rows(1).head(), "df.head()"),
        shown(rows(1).head(8), "df.head(8)"),
        shown(rows(1).head(), ""),
        shown(rows(1).tail(7), "last"),
        shown(rows(1)[rows(1).faithfulness < 0.9], "low"),
        shown(rows(1, count=100)),
        printed(repr(rows(1, count=100))),
    ],
    ids=["head", "longer head", "no code", "tail", "selection", "abridged", "abridged text"],
)
def test_some_of_the_rows_are_not_a_run(tmp_path, cell):
    notebook(tmp_path, "eval.ipynb", printed("{'faithfulness': 0.1234}"), cell)
    report = rk.scan(tmp_path)
    assert (report.study.runs, reasons(report)) == ((), {"eval.ipynb": "partial"})
    assert report.claims["verdict"].tolist() == ["uncheckable"]


def test_a_head_whose_means_are_printed_is_the_whole(tmp_path):
    table = rows(1, count=5)
    means = ", ".join(f"'{metric}': {table[metric].mean():.4f}" for metric in METRICS)
    notebook(tmp_path, "eval.ipynb", printed(f"{{{means}}}"), shown(table, "df.head()"))
    assert [len(run) for run in rk.scan(tmp_path).study.runs] == [5]


def test_a_table_of_means_in_a_notebook_is_not_rows(tmp_path):
    means = pd.DataFrame({"model": ["a", "b"], "faithfulness": [0.71, 0.82]})
    notebook(tmp_path, "eval.ipynb", shown(means, "summary"))
    report = rk.scan(tmp_path)
    assert (report.study.runs, report.claims["value"].tolist()) == ((), ["0.71", "0.82"])


def test_no_link_is_followed(tmp_path):
    secret = save(tmp_path, "outside/secret.csv", rows(1))
    (root := tmp_path / "root").mkdir()
    (root / "file.csv").symlink_to(secret)
    (root / "folder").symlink_to(secret.parent)
    os.mkfifo(root / "pipe.csv")
    report = rk.scan(root)
    assert (report.study.runs, reasons(report)) == ((), {"file.csv": "link", "folder": "link"})


def test_a_folder_with_nothing_says_so(tmp_path):
    write(tmp_path, "# Hello", "README.md")
    said = " ".join(json.loads(rk.scan(tmp_path).to_json())["conclusion"])
    assert "No per-question RAGAS scores were found among 1 file" in said


def test_limits_and_bad_addresses(tmp_path, monkeypatch):
    path = save(tmp_path, "a.csv", rows(1))
    save(tmp_path, "b.csv", rows(2))
    for address in (path, tmp_path / "absent", "ext::sh -c true"):
        with pytest.raises(rk.RagaskitError, match="no such folder"):
            rk.scan(address)
    monkeypatch.setattr(limits, "SCAN_RESULTS", 1)
    assert reasons(rk.scan(tmp_path)) == {"b.csv": "too_many"}
    monkeypatch.setattr(limits, "SCAN_FILES", 1)
    with pytest.raises(rk.RagaskitError, match="number of files is over the limit"):
        rk.scan(tmp_path)


def test_the_example_is_what_its_generator_makes_and_holds_one_wrong_number(tmp_path):
    runpy.run_path(str(DATA / "make_repository.py"))["main"](tmp_path)
    for path in tmp_path.rglob("*.*"):
        committed = DATA / "repository" / path.relative_to(tmp_path)
        assert path.read_text("utf-8") == committed.read_text("utf-8")
    levels = rk.scan(tmp_path).claims.query("kind == 'level'")
    verdicts = dict(zip(levels["value"], levels["verdict"], strict=True))
    assert (verdicts.pop("0.850"), verdicts.pop("0.64")) == ("not_reproduced", "uncheckable")
    assert len(verdicts) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_odd_file_names_stop_no_scan(tmp_path):
    table = rows(1)
    stored = {"summary": table[METRICS].mean().to_dict(), "results": table.to_dict("records")}
    write(tmp_path, json.dumps(stored), "run: one.json")
    save(tmp_path, os.fsdecode(b"r\xe9sultats.csv"), rows(2))
    report = rk.scan(tmp_path)
    assert report.claims.document.tolist() == ["run: one.json"] * 3
    assert set(report.claims.verdict) == {"reproduced"}
    assert reasons(report) == {"r?sultats.csv": "name"}
