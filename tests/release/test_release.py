"""What version 0.1.0 wrote still opens whole, and what its manual showed still runs.

The files were written by that version from constructed rows and a mock judge.
`study.expected.json` is what it read back from its own store. Version 0.2.0 wrote `cards-0.2.0`.
"""

import json
import shutil
import socket
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

import ragaskit as rk
from tests.examples import ROOT
from tests.mock_judge import MockJudge
from tests.test_docs import run_command

HERE = Path(__file__).parent
MANUAL = tomllib.loads((HERE / "manual.toml").read_text("utf-8"))
EXPECTED = json.loads((HERE / "files" / "study.expected.json").read_text("utf-8"))


@pytest.fixture
def files(tmp_path, monkeypatch):
    shutil.copytree(HERE / "files", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("study.sqlite").rename("study.db")


@pytest.fixture(scope="module")
def judge():
    with MockJudge() as mock:
        yield mock


def cells(table):
    return without_blanks(json.loads(table.to_json(orient="split", index=False))["data"])


def without_blanks(rows):
    """An export does not tell an empty reference from none."""
    return [[None if cell == "" else cell for cell in row] for row in rows]


@pytest.mark.parametrize("name", ["study.db", "study.csv", "study.parquet"])
def test_a_store_and_its_exports_open_whole(files, name):
    study = rk.load(name)
    for run, expected in zip(study.runs, EXPECTED["runs"], strict=True):
        for field in ("config", "replay", "settings", "fingerprints"):
            assert getattr(run, field) == expected[field]
        assert {key: run.judge[key] for key in expected["judge"]} == expected["judge"]
        for table in ("rows", "scores"):
            assert cells(getattr(run, table)) == without_blanks(expected[table])
        assert sorted(cells(run.verdicts)) == sorted(expected["verdicts"])
    assert cells(study.scores[["cause"]]) == EXPECTED["causes"]


@pytest.mark.skipif(version("ragas") != "0.4.3", reason="another RAGAS is another judge")
def test_a_store_resumes_without_paying_again(files, monkeypatch):
    def refuse(*arguments):
        pytest.fail("the judge was called")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    stored = rk.load("study.db").select("hybrid")
    judge = rk.Judge("mock", EXPECTED["url"], api_key="none")
    options = {"replays": 2, "store": "study.db", "exclude": True, "progress": False}
    again = rk.evaluate({"hybrid": stored.runs[0].rows}, judge, list(stored.metrics), **options)
    assert cells(again.scores) == cells(stored.scores)


def test_a_kept_scorecard_opens_whole(files):
    (path,) = Path("cards").glob("*.json")
    kept = json.loads(path.read_text("utf-8"))
    card = rk.scorecards.reopen(path.stem, "cards")
    assert lost(kept, card.to_dict()) == []
    assert card.overall_score == kept["overall_score"]
    assert len(card.study.runs[0]) == 2


@pytest.mark.parametrize("kind", ["knowledge_base", "assistant", "llm_judge", "summary"])
def test_each_kind_of_scorecard_reopens_unchanged(files, kind):
    (path,) = Path("cards-0.2.0").glob(f"{kind}-*.json")
    card = rk.scorecards.reopen(path.stem, "cards-0.2.0")
    assert card.to_dict() == json.loads(path.read_text("utf-8"))
    assert (card.study is not None) == (kind in ("assistant", "llm_judge"))


def test_kept_scorecards_give_the_summary_that_they_gave(files):
    (path,) = Path("cards-0.2.0").glob("summary-*.json")
    old, new = rk.scorecards.reopen(path), rk.scorecards.summary("cards-0.2.0")
    for field in ("overall_score", "passed", "ceiling", "dimensions", "blockers"):
        assert getattr(new, field) == getattr(old, field)


def lost(old, new, where=""):
    """The places in old JSON data that the new lacks."""
    if isinstance(old, dict):
        gone = [f"{where}.{key}" for key in old if key not in new]
        return gone + [p for k in old if k in new for p in lost(old[k], new[k], f"{where}.{k}")]
    if isinstance(old, list) and old and new:
        return lost(old[0], new[0], where)
    return []


def test_a_json_report_keeps_its_keys_and_its_measurements(files):
    old = json.loads(Path("report.json").read_text("utf-8"))
    new = rk.audit("study.db", claims="context_recall: hybrid 0.90", baseline="dense").to_dict()
    assert new["format"] == old["format"] == 1
    assert lost(old, new) == []
    fields = ["config", "metric", "questions", "scored", "mean"]
    levels = {(row["config"], row["metric"]): row for row in old["levels"]}
    for row in new["levels"]:
        before = levels[row["config"], row["metric"]]
        assert [row[field] for field in fields] == pytest.approx([before[f] for f in fields])
    assert new["claims"][0]["verdict"] == old["claims"][0]["verdict"]


@pytest.mark.parametrize("page", MANUAL)
def test_the_examples_of_the_released_manual_run(page, judge, tmp_path, monkeypatch):
    from matplotlib import pyplot

    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", judge.url)
    monkeypatch.setenv("OPENAI_API_KEY", "mock")
    namespace = {}
    for example in MANUAL[page]:
        if example.startswith("ragaskit "):
            run_command(example, monkeypatch)
        else:
            exec(compile(example, page, "exec"), namespace)
    pyplot.close("all")
