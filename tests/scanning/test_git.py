"""Clones and history, from repositories that try to run things."""

import socket
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import ragaskit as rk
from ragaskit import limits
from tests.readers.helpers import write
from tests.scanning.repositories import commit, git, means_table, reasons, rows, save


@pytest.fixture
def stale(tmp_path):
    """A repository whose results were made again after its table was written; and that commit."""
    folder = tmp_path / "project"
    save(folder, "results/dense.csv", rows(1))
    save(folder, "results/hybrid.csv", rows(2))
    write(folder, means_table(dense=rows(1), hybrid=rows(2)), "README.md")
    first = commit(folder)
    save(folder, "results/dense.csv", rows(3))
    save(folder, "results/hybrid.csv", rows(4))
    commit(folder)
    return folder, first


def commits_named(report):
    return [str(commit)[:7] for commit in report.claims.query("kind == 'level'")["commit"]]


def test_a_stale_table_names_the_commit_that_gives_it(stale):
    folder, first = stale
    report = rk.scan(folder)
    assert commits_named(report) == [first[:7]] * 6
    assert f"{rows(4)['faithfulness'].mean():.3f}" in report.to_markdown()


def test_history_of_a_subfolder_and_of_a_bare_repository(stale, tmp_path):
    _, first = stale
    git(tmp_path, "clone", "-q", "--bare", "project", "bare.git")
    assert commits_named(rk.scan(tmp_path / "bare.git")) == [first[:7]] * 6

    save(tmp_path, "mono/rag/dense.csv", rows(1))
    write(tmp_path, means_table(dense=rows(1)), "mono/rag/README.md")
    first = commit(tmp_path / "mono")
    save(tmp_path, "mono/rag/dense.csv", rows(2))
    assert commits_named(rk.scan(tmp_path / "mono" / "rag")) == [first[:7]] * 3


def test_a_file_of_today_is_not_an_earlier_version(tmp_path, monkeypatch):
    save(tmp_path, "bm25.csv", rows(1))
    save(tmp_path, "dense.csv", rows(2))
    write(tmp_path, means_table(dense=rows(2)), "README.md")
    commit(tmp_path)
    monkeypatch.setattr(limits, "SCAN_RESULTS", 1)
    report = rk.scan(tmp_path)
    assert reasons(report) == {"dense.csv": "too_many"}
    assert report.claims["commit"].isna().all()


def test_history_of_a_worktree(stale, tmp_path):
    git(stale[0], "worktree", "add", "-q", "../branch")
    assert commits_named(rk.scan(tmp_path / "branch")) == [stale[1][:7]] * 6


def test_nothing_that_a_repository_configures_is_run(stale, tmp_path):
    folder, first = stale
    write(folder, "* filter=x diff=x\n", ".gitattributes")
    commit(folder)
    trap = write(tmp_path, f"#!/bin/sh\ntouch {tmp_path}/ran\n", "trap.sh")
    trap.chmod(0o755)
    settings = "core.fsmonitor core.pager core.sshCommand diff.external diff.x.textconv gpg.program"
    for name in [*settings.split(), "filter.x.smudge", "filter.x.clean", "pager.log"]:
        git(folder, "config", name, str(trap))
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        write(folder, trap.read_text(), f".git/hooks/{hook}").chmod(0o755)
    for source in (folder, folder / ".git"):
        assert commits_named(rk.scan(source)) == [first[:7]] * 6
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pointer", ["file", "link", "alternates"])
def test_history_that_is_kept_outside_is_not_read(stale, tmp_path, pointer):
    folder, _ = stale
    if pointer == "alternates":
        git(tmp_path, "clone", "-q", "--shared", "project", "other")
        folder = tmp_path / "other"
    else:
        (folder / ".git").rename(tmp_path / "elsewhere")
    if pointer == "file":
        write(folder, f"gitdir: {tmp_path}/elsewhere\n", ".git")
    if pointer == "link":
        (folder / ".git").symlink_to(tmp_path / "elsewhere")
    report = rk.scan(folder)
    assert report.claims["commit"].isna().all()
    assert reasons(report) == {".git": "history"}


def test_a_committed_link_or_climbing_name_writes_nothing_outside(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "bare.git")
    bare = tmp_path / "bare.git"

    def stored(text):
        return git(bare, "hash-object", "-w", "--stdin", given=text)

    table, link = stored(rows(1).to_csv()), stored(str(save(tmp_path, "secret.csv", rows(2))))
    inner = git(bare, "mktree", given=f"100644 blob {table}\tup.csv\n")
    entries = [f"040000 tree {inner}\t..", f"120000 blob {link}\tlink.csv"]
    tree = git(bare, "mktree", given="\n".join([*entries, f"100644 blob {table}\tdense.csv\n"]))
    git(bare, "update-ref", "HEAD", git(bare, "commit-tree", "-m", "Work", tree))
    report = rk.scan(bare)
    assert (report.study.configs, reasons(report)) == (["dense"], {"link.csv": "link"})


class GitHandler(SimpleHTTPRequestHandler):
    """Git's smart protocol, for one repository."""

    def do_GET(self):
        self.reply("advertisement", b"001e# service=git-upload-pack\n0000", "--advertise-refs")

    def do_POST(self):
        self.reply("result", b"")

    def reply(self, kind, opening, *options):
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        command = ["git", "upload-pack", "--stateless-rpc", *options, self.directory]
        said = subprocess.run(command, input=asked, capture_output=True).stdout
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        self.wfile.write(opening + said)

    def log_message(self, *_):
        pass


@pytest.fixture
def url(stale, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(GitHandler, directory=stale[0])) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/project.git"
        server.shutdown()


def test_a_url_is_cloned_with_its_history_and_its_token_is_kept_out(stale, url):
    report = rk.scan(url.replace("//", "//me:hunter2@"))
    assert commits_named(report) == [stale[1][:7]] * 6
    data = report.to_dict()
    assert data["record"]["command"] == f"ragaskit scan {url}"
    assert [run["file"] for run in data["runs"]] == ["results/dense.csv", "results/hybrid.csv"]
    assert "hunter2" not in report.to_json()


def test_a_clone_past_the_limit_is_refused(url, monkeypatch):
    monkeypatch.setattr(limits, "CLONE_BYTES", 100)
    with pytest.raises(rk.RagaskitError, match=r"could not clone .* over the limit"):
        rk.scan(url)


def test_a_failed_clone_says_why(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/a.git"
        with pytest.raises(rk.RagaskitError, match=r"could not clone .*connect") as refusal:
            rk.scan(address)
    assert "hunter2" not in str(refusal.value)


def test_a_tree_that_unfolds_into_countless_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ragaskit.scanning.git._LISTING_BYTES", 2**20)
    git(tmp_path, "init", "-q", "--bare")
    entry = "100644 blob " + git(tmp_path, "hash-object", "-w", "--stdin", given="x")
    for _ in range(9):
        listed = "".join(f"{entry}\t{name}\n" for name in range(10))
        entry = "040000 tree " + git(tmp_path, "mktree", given=listed)
    git(tmp_path, "update-ref", "HEAD", git(tmp_path, "commit-tree", "-m", "x", entry.split()[2]))
    with pytest.raises(rk.RagaskitError, match="list of files is over 1 MB"):
        rk.scan(tmp_path)
