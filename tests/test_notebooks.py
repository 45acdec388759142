import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
from nbclient import NotebookClient

from tests.mock_judge import MockJudge

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
NAMES = sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))

# Run by each kernel as it starts. The kernel's own channels do not go through Python's sockets.
OFFLINE = """
import sys

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo") and "127.0.0.1" not in repr(arguments):
        raise RuntimeError(f"the notebook used the network: {arguments}")

sys.addaudithook(refuse_network)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The notebooks as `ragaskit lab` copies them, with no key and no network."""
    home = tmp_path_factory.mktemp("lab")
    startup = home / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "offline.py").write_text(OFFLINE)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("OPENAI_", "MPLBACKEND"))]:
            patch.delenv(name)
        patch.setenv("IPYTHONDIR", str(home / "ipython"))
        patch.setenv("JUPYTER_DATA_DIR", str(home / "jupyter"))
        command = [sys.executable, "-m", "ragaskit", "lab", "copy", "--no-open"]
        subprocess.run(command, cwd=home, check=True)
        yield home / "copy" / "notebooks"


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def figures(notebook):
    return sum("<Figure" in out.get("data", {}).get("text/plain", "") for out in outputs(notebook))


def figure_calls(notebook):
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return len(re.findall(r"rk\.plot\.|sns\.", code))


def run_with(lab, name, **parameters):
    done = lab.parent / f"done-{name}"
    return papermill.execute_notebook(lab / name, done, parameters, cwd=lab, progress_bar=False)


@pytest.mark.parametrize("name", NAMES)
def test_it_runs_in_a_fresh_kernel_with_no_warning(lab, name):
    notebook = nbformat.read(lab / name, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": lab}}).execute()
    assert [out.text for out in outputs(notebook) if out.get("name") == "stderr"] == []
    assert figures(notebook) == figure_calls(notebook)


@pytest.mark.parametrize("name", NAMES)
def test_it_can_be_read_without_running(name):
    text = (NOTEBOOKS / name).read_text(encoding="utf-8")
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert code[0].metadata.tags == ["parameters"]
    assert outputs(notebook) and figures(notebook) == figure_calls(notebook)
    assert len(text.encode()) < 400_000  # each question browser brings its own script
    assert not re.search(r"(?<![\w+/])/(tmp|home|root|work|Users)/", text)
    assert set(re.findall(r"\]\((\S+\.ipynb)\)", text)) <= set(NAMES)


def test_with_no_chinese_font_the_browser_is_left_to_draw_the_characters(lab):
    source = """
        import matplotlib, ragaskit as rk
        from matplotlib.font_manager import fontManager
        shipped = matplotlib.get_data_path()
        fontManager.ttflist = [f for f in fontManager.ttflist if f.fname.startswith(shipped)]
        rk.plot.steps({"混合检索": {"faithfulness": [1, 0]}});
        rk.plot.steps({"hybrid": {"faithfulness": [1, 0]}});
    """
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source.rstrip())])
    chinese, english = outputs(NotebookClient(notebook, timeout=300).execute())
    assert ">混合检索</text>" in chinese.data["image/svg+xml"] and "image/png" not in chinese.data
    assert "image/png" in english.data


def test_papermill_audits_other_results_with_the_tour(lab, tmp_path):
    results, report = tmp_path / "我的.csv", tmp_path / "report.json"
    pd.DataFrame({"question": list("abc"), "faithfulness": [1, 0.5, None]}).to_csv(results)
    run_with(lab, NAMES[0], RESULTS=str(results), CLAIMS=None, REPORT=str(report), LANG="zh")
    (level,) = json.loads(report.read_bytes())["levels"]
    assert (level["mean"], level["scored"], level["questions"]) == (0.75, 2, 3)


def test_naming_a_judge_replaces_the_stored_run(lab, monkeypatch):
    with MockJudge() as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-notebooks")
        done = json.dumps(run_with(lab, "07-run-your-own.ipynb", JUDGE="mock"))
        assert mock.stats()["chat"] > 0
    assert "Judged by mock" in done and "sk-not-for-notebooks" not in done
