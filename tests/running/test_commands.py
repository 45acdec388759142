import json
import sys
from pathlib import Path

import pandas as pd
import pytest

from ragaskit.cli import main
from tests.running.rows import binary


@pytest.fixture
def command(monkeypatch, capsys):
    pd.DataFrame(binary(20, 7)).to_csv("dense.csv", index=False)
    pd.DataFrame(binary(20, 8)).to_csv("hybrid.csv", index=False)
    Path("rows.json").write_text(json.dumps(binary(2, 1)))
    pd.DataFrame(binary(3, 3)).assign(reference=["Yes.", "", "TODO"]).to_csv("bad.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["ragaskit", *line.split()])
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code, *capsys.readouterr()

    return run


def test_check_passes_fails_and_refuses(command):
    assert command("check dense.csv --lang zh")[0] == 0
    code, out, _ = command("check bad.csv --json")
    assert (code, json.loads(out)["findings"][0]["questions"]) == (1, ["2", "3"])
    assert command("check bad.csv --exclude-unusable")[0] == 0
    assert command("check bad.csv -m faithfulness,answer_relevancy")[0] == 0
    assert command("check absent.csv")[0] == 2


def test_run_judges_then_audits(command, mock):
    line = "run dense.csv hybrid.csv --judge mock -m context_recall --replays 2 --json -o out.html"
    code, out, _ = command(line)
    assert code == 0
    assert [level["mean"] for level in json.loads(out)["levels"]] == [0.35, 0.4]
    assert Path("out.html").exists()
    assert command("audit ragaskit.db")[0] == 0
    assert command(line)[0] == 0
    assert mock.stats()["chat"] == 2 * 21


def test_a_dry_run_needs_no_judge(command, mock):
    code, out, _ = command("run dense.csv --dry-run --price 1 2 --json")
    assert (code, json.loads(out)["estimate"]["calls"]) == (0, 100)
    assert mock.stats()["chat"] == 0


@pytest.mark.parametrize(
    "line",
    [
        "bad.csv",
        "dense.csv --baseline other",
        "dense.csv -o out.pdf",
        "dense.csv -m nope",
        "dense.csv -o rows.json/out.html",
        "dense.csv --until-settled",
        "dense.csv -m faithfulness --floor context_recall=0.5",
        "dense.csv --store a.json -o ./a.json",
        "rows.json -o rows.json",
        "dense.csv --label Ours=other",
    ],
)
def test_run_refuses_bad_input_before_any_call(command, mock, line):
    code, _, err = command(f"run {line} --judge mock")
    assert (code, mock.stats()["chat"]) == (2, 0)
    assert err.startswith("ragaskit: ")


def test_run_stops_when_settled_and_gates_against_a_stored_run(command, mock):
    pd.DataFrame(binary(200, 190)).to_csv("old.csv", index=False)
    pd.DataFrame(binary(200, 20)).to_csv("new.csv", index=False)
    judged = "--judge mock -m context_recall --option seed=1"
    assert command(f"run app=old.csv {judged} --floor context_recall=0.9 --strict")[0] == 0
    line = f"run app=new.csv {judged} --baseline app@previous --json"
    assert json.loads(command(f"{line} --dry-run")[1])["estimate"]["calls"] == 170
    code, out, _ = command(f"{line} --until-settled --strict")
    (row,) = json.loads(out)["comparisons"]
    assert (code, row["a"], row["paired"], row["verdict"]) == (1, "app@1", 32, "supported")
    assert all("seed=1" in sent for sent in mock.stats()["sampling"])
