"""Every example in the README and the manual runs, in a folder that holds only the example data."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ragaskit import cli
from ragaskit.wording import Wording
from tests.examples import ROOT, flowing
from tests.mock_judge import MockJudge

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fences(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


@pytest.fixture(scope="module")
def judge():
    with MockJudge() as mock:
        yield mock


def run_command(line, monkeypatch):
    """A comment such as `# exits 1` gives the expected exit code."""
    words = shlex.split(line, comments=True)
    monkeypatch.setattr(sys, "argv", words + ["--no-open"] * (words[1] == "lab"))
    with pytest.raises(SystemExit) as stop:
        cli.main()
    expected = re.search(r"# exits (\d)", line)
    assert stop.value.code == (int(expected[1]) if expected else 0), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, judge, tmp_path, monkeypatch, capsys):
    """A block marked `output` must be part of what the examples above it printed."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", judge.url)
    monkeypatch.setenv("OPENAI_API_KEY", "mock")
    namespace, printed = {}, ""
    for language, code in fences(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if command := re.search(r"(?:^|\.venv/bin/)(ragaskit .*)", line):
                    run_command(command[1], monkeypatch)
        elif language == "output":
            printed += capsys.readouterr().out
            for passage in code.split("…"):
                assert "".join(passage.split()) in "".join(printed.split()), flowing(passage)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / Path(link)).exists()] == []


def test_every_finding_code_is_documented():
    codes = {
        code
        for code, entry in Wording().template("findings").items()
        if "action" in entry and isinstance(entry, dict)
    }
    page = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == codes
