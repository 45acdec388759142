import inspect
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from operator import attrgetter

import pytest

import ragaskit as rk
from ragaskit import cli
from ragaskit.cli.options import Parser
from tests.examples import LEGAL, ROOT, passing, rows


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
        ("old.csv --column gold", "NAME=MEANING"),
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


RELEASED = tomllib.loads((ROOT / "tests" / "release" / "flags.toml").read_text())
HELPS = [*RELEASED, "grade"]


@pytest.mark.parametrize("command", RELEASED)
def test_no_edit_of_a_docstring_takes_away_a_released_flag(ragaskit, command):
    usage = ragaskit(*command.split(), "--help")[1]
    flags = re.findall(r"(?:^  |, )(-[\w-]+)", usage, re.M)
    assert set(RELEASED[command].split()) <= set(flags)


def test_no_command_loads_a_heavy_library_for_its_help(tmp_path):
    script = """
import contextlib, sys
from ragaskit import cli
for command in sys.argv[1:]:
    sys.argv = ["ragaskit", *command.split(), "--help"]
    with contextlib.suppress(SystemExit):
        cli.main()
print(bool({"numpy", "pyarrow", "pandas"} & set(sys.modules)))
"""
    printed = python("-c", script, *HELPS, cwd=tmp_path).decode()
    assert printed.count("usage: ragaskit") == len(HELPS)
    assert printed.split()[-1] == "False"


@pytest.mark.parametrize(
    "function",
    [
        *("load", "audit", "plan", "preflight", "evaluate", "Judge", "label_sheet", "ruler"),
        *(f"scorecards.{name}" for name in ("knowledge_base", "assistant", "dialogues", "summary")),
    ],
)
def test_each_real_parameter_has_an_option_of_its_type(function):
    parser = Parser("ragaskit", "", [])
    parser.add_options(function)
    options = {action.dest: action for action in parser._actions}
    for name, real in inspect.signature(attrgetter(function)(rk)).parameters.items():
        if name == "lang" or real.kind is real.VAR_KEYWORD:
            continue
        for kind in (int, float):
            is_number = real.annotation in (kind, kind | None)
            assert (options[name].type is kind) == is_number or name == "price", name
        if isinstance(real.default, bool):
            assert options[name].const is not real.default and options[name].nargs == 0
        elif isinstance(real.default, int | float | str):
            assert options[name].help.endswith(f"(default: {real.default})") or name in (
                "n",
                "seed",
            )


def test_run_has_every_option_of_audit_and_of_the_judge(ragaskit):
    audit, run = (set(re.findall(r"--[\w-]+", ragaskit(c, "-h")[1])) for c in ("audit", "run"))
    assert audit | {"--margin", "--top-p", "--retries", "--option", "--max-tokens"} <= run
    assert "--api-key" not in run


def test_typed_options_get_their_python_form():
    line = "a.csv --top-p 0.5 b=c.csv --no-progress -m x,y -m z --option seed=1 --option stop=a=b"
    parser = Parser("run", "", [*line.split(), "--column", "f(mode=x)=ignore"])
    parser.add_sources("")
    for function in ("Judge", "evaluate", "preflight"):
        parser.add_options(function)
    assert parser.parse() == {
        "source": ["a.csv", {"b": ["c.csv"]}],
        "top_p": 0.5,
        "progress": False,
        "metrics": ["x", "y", "z"],
        "options": {"seed": 1, "stop": "a=b"},
        "columns": {"f(mode=x)": "ignore"},
    }


def test_a_closed_pipe_gives_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "ragaskit", "--help"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_gate_says_why_it_failed_and_appends_a_summary(ragaskit, tmp_path):
    command = ["audit", "old.csv", "worse.csv", "wobble.csv", "--baseline", "old", "--strict"]
    code, out, err = ragaskit(*command, "--summary", "step")
    assert (code, "SHA-256" in out) == (1, False)
    assert "Regression from old to worse on context_recall" in err
    narrowed = [*command, "--config", "wobble", "--metric", "context_recall", "--floor"]
    code, out, _ = ragaskit(*narrowed, "context_recall=0.7", "--summary", "step", "--full")
    assert (code, "SHA-256" in out) == (0, True)
    assert "--config old --config wobble --floor context_recall=0.7" in out
    assert ragaskit(*narrowed, "context_recall=0.8")[0] == 1
    posted = (tmp_path / "step").read_text(encoding="utf-8")
    assert posted.index("The gate fails") < posted.index("The gate passes")
    assert ragaskit(*command, "--summary", "old.csv")[0] == 2
