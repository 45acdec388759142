import json
import os
import shlex
import subprocess
import sys

import pytest

from ragaskit import cli
from tests.examples import LEGAL, passing, rows


@pytest.fixture
def ragaskit(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, passes in {"old": 15, "wobble": 14, "worse": 5}.items():
        rows(passing(passes)).to_csv(f"{name}.csv", index=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ragaskit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_repeated_name_makes_replays(ragaskit):
    code, out, _ = ragaskit(
        "audit", "a=old.csv", "worse.csv", "a=wobble.csv", "--json", "-o", "r.md"
    )
    runs = [(run["config"], run["replay"]) for run in json.loads(out)["runs"]]
    assert (code, runs) == (0, [("a", 1), ("a", 2), ("worse", 1)])


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("old.csv worse.csv --baseline old", 0),
        ("old.csv worse.csv --baseline old --strict", 1),
        ("old.csv wobble.csv --baseline old --strict", 0),
        ("old.csv --claim context_recall:0.75 --strict", 0),
        ("old.csv --claim context_recall:0.80 --strict", 1),
    ],
)
def test_strict(ragaskit, arguments, code):
    assert ragaskit("audit", *arguments.split())[0] == code


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"question,answer\nWho?,Me\n", "no scores"),
        (b"question,faithfulness\n", "no rows"),
    ],
)
def test_a_bad_file_exits_2_with_the_file_and_the_cause(ragaskit, tmp_path, content, cause):
    (tmp_path / "bad.csv").write_bytes(content)
    code, out, err = ragaskit("audit", "bad.csv")
    assert (code, out) == (2, "")
    assert "bad.csv" in err
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to audit"),
        ("absent.csv", "absent.csv"),
        ("old.csv --claim nonsense", "METRIC: [CONFIG] VALUE"),
        ("old.csv --baseline new", "'old'"),
        ("old.csv -o report.docx", "'.html'"),
        ("old.csv --column gold", "NAME=VALUE"),
    ],
)
def test_bad_arguments_exit_2(ragaskit, arguments, message):
    code, _, err = ragaskit("audit", *arguments.split())
    assert code == 2
    assert message in err


def test_plan(ragaskit):
    assert json.loads(ragaskit("plan", "--json")[1])["options"][0]["questions_needed"] == 184


def python(*arguments, cwd, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, check=True
    ).stdout


def test_the_recorded_command_gives_the_same_bytes(tmp_path):
    first = ["audit", LEGAL / "results", "--claims", LEGAL / "post.zh.md", "--lang", "zh"]
    python(
        "-m", "ragaskit", *first, "-o", "1.json", "-o", "1.html", cwd=tmp_path, PYTHONHASHSEED="1"
    )
    again = shlex.split(json.loads((tmp_path / "1.json").read_bytes())["record"]["command"])
    python(
        "-m", *again, "-o", "2.json", "-o", "2.html", cwd=tmp_path, PYTHONHASHSEED="2", LC_ALL="C"
    )
    for suffix in ("json", "html"):
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"2.{suffix}").read_bytes()


def test_an_audit_loads_neither_ragas_nor_the_plotting_libraries(tmp_path):
    script = "import sys, ragaskit as rk; str(rk.audit(sys.argv[1])); print(*sys.modules)"
    loaded = python("-c", script, LEGAL / "results", cwd=tmp_path).decode().split()
    assert not {"ragas", "matplotlib", "datasets", "openai"} & set(loaded)


def test_help_loads_no_pandas(tmp_path):
    script = "import sys, ragaskit.cli; print('pandas' in sys.modules)"
    assert python("-c", script, cwd=tmp_path).strip() == b"False"
