import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import nbformat
import pytest
from nbformat.sign import NotebookNotary

ROOT = Path(__file__).parents[1]
LAB = [sys.executable, "-P", "-m", "ragaskit", "lab"]
TOUR = "notebooks/01-tour.ipynb"


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))


def copy(*arguments):
    return subprocess.run([*LAB, *arguments, "--no-open"], capture_output=True, encoding="utf-8")


def is_trusted(path):
    return NotebookNotary().check_signature(nbformat.read(path, as_version=4))


def test_it_copies_every_notebook_and_the_data():
    assert copy().returncode == 0
    copied = Path("ragaskit-lab")
    originals = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("data/**/*.csv")]
    assert len(originals) > 15
    for original in originals:
        assert (copied / original.relative_to(ROOT)).read_bytes() == original.read_bytes()
    assert not [*copied.rglob(".*"), *copied.rglob("__pycache__")]
    assert is_trusted(copied / TOUR)


def test_it_keeps_edits_restores_what_is_gone_and_trusts_only_its_own():
    folder = Path("我的 lab")
    copy(folder)
    edited = json.loads((folder / TOUR).read_bytes())
    edited["cells"][1]["source"] = "RESULTS = 'mine.csv'"
    (folder / TOUR).write_text(json.dumps(edited))
    (folder / "data/legal/post.md").unlink()
    (folder / "data/legal/testset.csv").write_text("")

    assert "1 copied" in copy(folder).stdout
    assert json.loads((folder / TOUR).read_bytes()) == edited
    assert (folder / "data/legal/testset.csv").read_text() == ""
    assert (folder / "data/legal/post.md").exists()
    assert not is_trusted(folder / TOUR)


@pytest.mark.parametrize(
    ("blocker", "message"), [("x", "not a folder"), ("x/data", "cannot write")]
)
def test_a_file_in_the_way_is_named_and_kept(blocker, message):
    Path(blocker).parent.mkdir(exist_ok=True)
    Path(blocker).write_text("mine")
    done = copy("x")
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr
    assert Path(blocker).read_text() == "mine"


def test_it_opens_jupyterlab_on_the_tour():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}"]
    command = [*LAB, "here", "--allow-root", *(f"--jupyter={option}" for option in options)]
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", params={"token": "t"}, trust_env=False, timeout=60
    )
    with client, subprocess.Popen(command, env=os.environ | {"JUPYTER_TOKEN": "t"}) as server:
        try:
            deadline = time.monotonic() + 90
            while not list(Path("jupyter").glob("jpserver-*.json")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            assert client.get("/").headers["location"].startswith(f"/lab/tree/{TOUR}")
            cells = client.get(f"/api/contents/{TOUR}").json()["content"]["cells"]
            assert all(cell["metadata"]["trusted"] for cell in cells if "outputs" in cell)
        finally:
            server.terminate()
