"""Reading a stranger's git repository without letting it run anything.

A repository's own settings can name programs for git to run: hooks, filters, a pager, an
fsmonitor, a way to fetch missing objects. So git is pointed at an empty repository of ours, which
borrows only the stranger's objects. Nothing is checked out: files are written from their bytes.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.privacy import one_line, redact

URL = re.compile(r"(?:https?|ssh|git)://|\w[\w.-]*@\w[\w.-]*:")

_FILE_MODES = ("100644", "100755")  # any other is a link or a submodule
_OUTSIDE = "it is kept outside the folder"
_MINUTES = 10  # for a clone, and for any one reading of it
_LISTING_BYTES = 128 * limits.MB  # a few small objects can describe a tree of a billion files


class Blob(NamedTuple):
    """One version of a file."""

    path: str
    id: str
    size: int
    commit: str = ""  # that brought this version
    is_link: bool = False


def blob_id(content: bytes) -> str:
    """The id under which git stores these bytes."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def is_bare(folder: Path) -> bool:
    has_folders = (folder / "objects").is_dir() and (folder / "refs").is_dir()
    return has_folders and (folder / "HEAD").is_file()


def without_credentials(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def clone(url: str, target: Path) -> None:
    """Copy the latest commits of the default branch, with no working tree and no submodules."""
    arguments = ["-c", f"core.hooksPath={os.devnull}", "clone", "--quiet", "--bare", "--template="]
    arguments += ["--no-tags", f"--depth={limits.COMMITS}", "--", url, str(target)]
    # The user's own settings stay, for their proxy and credentials.
    environment = dict(os.environ, GIT_TERMINAL_PROMPT="0", GIT_ALLOW_PROTOCOL="https:http:ssh:git")
    environment.pop("GIT_DIR", None)
    try:
        with _run_git(arguments, environment) as process:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                with suppress(FileNotFoundError):  # git renames its files as it goes
                    size = sum(path.stat().st_size for path in target.rglob("*"))
                    limits.require_within("its size", size, limits.CLONE_BYTES)
    except InputError as error:
        raise InputError(
            f"could not clone {redact(without_credentials(url))}: {error}. "
            "Check the address, or download the files yourself and scan the folder"
        ) from None


class Objects:
    """The commits and files of one repository, or of the folder `prefix` within it."""

    def __init__(self, git_dir: Path, scratch: Path, prefix: str = "") -> None:
        head_file = git_dir / "HEAD"
        if git_dir.is_file():
            head_file = _worktree_dir(git_dir) / "HEAD"
            git_dir = head_file.parents[2]
        _require_self_contained(git_dir)
        self._head = _read_head(git_dir, head_file)
        self._prefix = prefix
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
            "GIT_DIR": str(scratch),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._output(["init", "--quiet", "--bare", "--template="])
        self._environment["GIT_OBJECT_DIRECTORY"] = str((git_dir / "objects").absolute())
        if (git_dir / "shallow").is_file():
            shutil.copyfile(git_dir / "shallow", scratch / "shallow")

    def files(self) -> Iterator[Blob]:
        """The files of the latest commit."""
        for entry in self._output(["ls-tree", "-r", "-l", "-z", self._head]).split("\0")[:-1]:
            fields, _, path = entry.partition("\t")
            mode, _, id, size = fields.split()
            if size.isdigit() and _stays_inside(path):
                yield Blob(path, id, int(size), is_link=mode not in _FILE_MODES)

    def versions(self, endings: tuple[str, ...]) -> Iterator[Blob]:
        """Every version of the files with these endings, the newest first."""
        log = ["log", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--root"]
        log += ["--format=%H", "--full-history", f"--max-count={limits.COMMITS}", self._head, "--"]
        if self._prefix:
            log.append(f":(literal){self._prefix}")
        # Each commit's id is followed by ":mode mode id id status" and a path for each file.
        entries = iter(self._output(log).split("\0"))
        blobs: dict[str, Blob] = {}
        commit = ""
        for entry in entries:
            if not entry.lstrip().startswith(":"):
                commit = entry.strip()
                continue
            _, mode, _, id, _ = entry.split()
            path = next(entries).removeprefix(self._prefix)
            if mode in _FILE_MODES and path.lower().endswith(endings) and _stays_inside(path):
                blobs.setdefault(id, Blob(path, id, 0, commit))
        sizes = self._output(["cat-file", "--batch-check=%(objectsize)"], blobs).splitlines()
        for blob, size in zip(blobs.values(), sizes, strict=True):
            if size.isdigit():  # a partial clone lacks some
                yield blob._replace(size=int(size))

    def contents(self, blobs: list[Blob]) -> Iterator[tuple[Blob, bytes]]:
        """Each blob's bytes as they are stored, through no filter."""
        ids = [blob.id for blob in blobs]
        with _run_git(["cat-file", "--batch"], self._environment, ids) as process:
            assert process.stdout
            for blob in blobs:
                if b" blob " not in process.stdout.readline():
                    raise InputError(f"git cannot read {blob.path}")
                yield blob, process.stdout.read(blob.size + 1)[:-1]

    def _output(self, arguments: list[str], lines: Iterable[str] = ()) -> str:
        with _run_git(arguments, self._environment, lines) as process:
            assert process.stdout
            output = process.stdout.read(_LISTING_BYTES + 1)
            if len(output) > _LISTING_BYTES:
                raise InputError(f"its list of files is over {_LISTING_BYTES // limits.MB} MB")
        return output.decode(errors="replace")


def find_objects(folder: Path, scratch: Path) -> Objects | None:
    """Open the repository that a folder is, or is in. `scratch` is where to make the empty one."""
    if is_bare(folder):
        return Objects(folder, scratch)
    folder = folder.resolve()
    for top in (folder, *folder.parents):
        if (top / ".git").exists():
            prefix = "".join(f"{part}/" for part in folder.relative_to(top).parts)
            return Objects(top / ".git", scratch, prefix)
    return None


@contextmanager
def _run_git(
    arguments: list[str], environment: dict[str, str], lines: Iterable[str] = ()
) -> "Iterator[subprocess.Popen[bytes]]":
    """Run git with `lines` as its input. It is killed on an exception, or when its time is up."""
    if not shutil.which("git"):
        raise InputError("git is not installed")
    # With files in place of these two pipes, git never waits for us to write or to read them.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
        stdin.writelines(f"{line}\n".encode() for line in lines)
        stdin.seek(0)
        with subprocess.Popen(
            ["git", *arguments], env=environment, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr
        ) as process:
            timer = threading.Timer(60 * _MINUTES, process.kill)
            timer.daemon = True
            timer.start()
            try:
                yield process
                process.wait()
            finally:
                timer.cancel()
                process.kill()
        if process.returncode:
            stderr.seek(0)
            message = stderr.read(2**16).decode(errors="replace").replace("fatal: ", "")
            cause = one_line(redact(message)).rstrip(".")
            raise InputError(cause or f"git was stopped, or took over {_MINUTES} minutes")


def _require_self_contained(git_dir: Path) -> None:
    """Refuse a repository that would lead git to files outside it."""
    objects = list((git_dir / "objects").rglob("*"))
    paths = [git_dir, *git_dir.iterdir(), *objects, *(git_dir / "refs").rglob("*")]
    borrows = (git_dir / "objects/info/alternates").exists() or (git_dir / "commondir").exists()
    if borrows or any(path.is_symlink() for path in paths):
        raise InputError(_OUTSIDE)
    if not all(path.is_file() or path.is_dir() for path in objects):
        raise InputError("some of its objects are not files")  # git would wait on a pipe


def _worktree_dir(pointer: Path) -> Path:
    """Where a `.git` file points, if the repository there lists this folder as its worktree."""
    target = (pointer.parent / _read_small(pointer).removeprefix("gitdir: ")).resolve()
    is_worktree = target.parent.name == "worktrees"
    if not is_worktree or (target / _read_small(target / "gitdir")).resolve() != pointer:
        raise InputError(_OUTSIDE)
    return target


def _read_head(git_dir: Path, head_file: Path) -> str:
    """The latest commit, read from the files that name it."""
    head = _read_small(head_file)
    branch = head.removeprefix("ref: ")
    if branch != head and _stays_inside(branch):
        head = _read_small(git_dir / branch)
        refs = _read_small(git_dir / "packed-refs")
        packed = re.search(rf"(?m)^(\w+) {re.escape(branch)}$", refs)
        if packed and not head:
            head = packed[1]
    if not re.fullmatch(r"[0-9a-f]{40}", head):
        raise InputError("git finds no commit on its default branch")
    return head


def _read_small(path: Path) -> str:
    """The text of one of git's own files. A link or a missing file has none."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(16 * limits.MB).replace("\0", "").strip()


def _stays_inside(path: str) -> bool:
    """Whether a path is safe to join. Git stores any name, even `..` or a Windows drive."""
    pure = PurePosixPath(path.replace("\\", "/"))
    return not pure.is_absolute() and ".." not in pure.parts and not re.match(r"\w:", path)
