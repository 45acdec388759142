"""Reading a stranger's git repository without letting it run anything.

A repository's own settings can name programs for git to run: hooks, filters, a pager, an
fsmonitor, a way to fetch missing objects. So git is pointed at an empty repository of ours, which
borrows only the stranger's objects. Nothing is checked out: files are written from their bytes.
"""

import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.privacy import redact

_URL = re.compile(r"(?:https?|ssh|git)://|\w[\w.-]*@\w[\w.-]*:")
_ORDINARY_FILE = ("100644", "100755")
_OUTSIDE = "it is kept outside the folder"
_SECONDS = 600  # for a clone, and for any one reading of it
_LISTING_BYTES = 128 * limits.MB


@dataclass(frozen=True)
class Blob:
    """One version of a file."""

    path: str
    name: str  # git's hash of its content
    size: int
    commit: str = ""  # that brought this version
    is_link: bool = False


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and all((folder / n).is_dir() for n in ("objects", "refs"))


def clone(url: str, target: Path) -> None:
    """Copy the latest commits of the default branch, with no working tree and no submodules."""
    if not shutil.which("git"):
        raise InputError(
            "scanning a URL needs git; install it, or download the files and scan them"
        )
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "clone", "--quiet", "--bare"]
    command += ["--template=", "--no-tags", f"--depth={limits.COMMITS}", "--", url, str(target)]
    settings = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh:git"}
    # The user's own settings stay, for their proxy and credentials.
    usual = {name: value for name, value in os.environ.items() if name != "GIT_DIR"}
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(
            command, env=usual | settings, stdin=subprocess.DEVNULL, stdout=said, stderr=said
        )
        try:
            cause = _watch(process, target)
        finally:
            process.kill()
            process.wait()
        said.seek(0)
        if process.returncode and not cause:
            cause = " ".join(said.read(600).decode(errors="replace").split()) or "git failed"
    if cause:
        raise InputError(
            redact(
                f"could not clone {shown_url(url)}: {cause.replace('fatal: ', '').rstrip('.')}. "
                "Check the address, or clone it yourself and scan the folder"
            )
        )


def shown_url(url: str) -> str:
    """The address without a user's name or token."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def _watch(process: "subprocess.Popen[bytes]", target: Path) -> str:
    """Wait for a clone to end, or give the limit that it went past."""
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
        with suppress(FileNotFoundError):  # git renames its files as it goes
            if sum(path.stat().st_size for path in target.rglob("*")) > limits.CLONE_BYTES:
                return f"it is over the limit of {limits.CLONE_BYTES // limits.MB:,} MB"
        if process.returncode is not None:
            return ""
    return f"it took over {_SECONDS // 60} minutes"


class Objects:
    """The commits and files of one repository, or of the folder `prefix` within it."""

    def __init__(self, git_dir: Path, scratch: Path, prefix: str = "") -> None:
        head_file = git_dir / "HEAD"
        if git_dir.is_file():
            head_file = _worktree(git_dir) / "HEAD"
            git_dir = head_file.parents[2]
        objects = git_dir / "objects"
        stored = [git_dir, *git_dir.iterdir(), *objects.rglob("*"), *(git_dir / "refs").rglob("*")]
        borrows = (objects / "info" / "alternates").exists() or (git_dir / "commondir").exists()
        if borrows or any(path.is_symlink() for path in stored):
            raise InputError(_OUTSIDE)
        if not all(path.is_file() or path.is_dir() for path in objects.rglob("*")):
            raise InputError("some of its objects are not files")  # git would wait on a pipe
        self._prefix = prefix
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
            "GIT_DIR": str(scratch),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self._git("init", "--quiet", "--bare", "--template=")
        self._environment["GIT_OBJECT_DIRECTORY"] = str(objects.absolute())
        if (git_dir / "shallow").is_file():
            shutil.copyfile(git_dir / "shallow", scratch / "shallow")
        self.head = _head(git_dir, head_file)

    @classmethod
    def around(cls, folder: Path, scratch: Path) -> "Objects | None":
        """The repository that a folder is in, if it is in one."""
        folder = folder.resolve()
        for top in (folder, *folder.parents):
            if (top / ".git").exists():
                prefix = "" if top == folder else f"{folder.relative_to(top).as_posix()}/"
                return cls(top / ".git", scratch, prefix)
        return None

    def files(self) -> list[Blob]:
        """The files of the latest commit."""
        blobs = []
        for entry in self._git("ls-tree", "-r", "-l", "-z", self.head).split("\0")[:-1]:
            facts, _, path = entry.partition("\t")
            mode, _, name, size = facts.split()
            if size.isdigit() and _stays_inside(path):
                blobs.append(Blob(path, name, int(size), is_link=mode not in _ORDINARY_FILE))
        return blobs

    def versions(self, endings: Collection[str]) -> list[Blob]:
        """Every version of the files with these endings, the newest first."""
        options = ["--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--format=%H"]
        options += ["--root", "--full-history", f"--max-count={limits.COMMITS}"]
        within = [f":(literal){self._prefix}"] if self._prefix else []
        words = iter(self._git("log", *options, self.head, "--", *within).split("\0"))
        found: dict[str, tuple[str, str]] = {}
        commit = ""
        for word in words:
            if not word.lstrip().startswith(":"):
                commit = word.strip()
                continue
            _, mode, _, name, _ = word.split()
            path = next(words).removeprefix(self._prefix)
            if mode in _ORDINARY_FILE and path.lower().endswith(tuple(endings)):
                found.setdefault(name, (path, commit))
        sizes = self._git("cat-file", "--batch-check=%(objectsize)", names=found).splitlines()
        return [
            Blob(path, name, int(size), commit)
            for (name, (path, commit)), size in zip(found.items(), sizes, strict=True)
            if size.isdigit() and _stays_inside(path)
        ]

    def contents(self, blobs: list[Blob]) -> Iterator[tuple[Blob, bytes]]:
        """Each blob's bytes as they are stored, through no filter."""
        streams = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with self._start("cat-file", "--batch", **streams) as process:
            assert process.stdin and process.stdout
            for blob in blobs:
                os.write(process.stdin.fileno(), f"{blob.name}\n".encode())
                if b" blob " not in process.stdout.readline():
                    raise InputError(f"git cannot read {blob.path}")
                yield blob, process.stdout.read(blob.size + 1)[:-1]

    def _git(self, *arguments: str, names: Collection[str] = ()) -> str:
        """What a command prints. A few small objects can describe a tree of a billion files."""
        with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as said:
            asked.write("".join(f"{name}\n" for name in names).encode())
            asked.seek(0)
            with self._start(*arguments, stdin=asked, stderr=said) as process:
                assert process.stdout
                printed = process.stdout.read(_LISTING_BYTES + 1)
                if len(printed) > _LISTING_BYTES:
                    raise InputError(f"its list of files is over {_LISTING_BYTES // limits.MB} MB")
                failed = process.wait()
            said.seek(0)
            if failed:
                cause = said.read(200).decode(errors="replace") or "it took too long"
                raise InputError(f"git cannot read it: {cause}")
        return printed.decode(errors="replace")

    @contextmanager
    def _start(self, *arguments: str, **streams: Any) -> "Iterator[subprocess.Popen[bytes]]":
        """A git process, which is ended when it is left or when its time is up."""
        if not shutil.which("git"):
            raise InputError("git is not installed")
        with subprocess.Popen(
            ["git", *arguments], env=self._environment, stdout=subprocess.PIPE, **streams
        ) as process:
            timer = threading.Timer(_SECONDS, process.kill)
            timer.daemon = True
            timer.start()
            try:
                yield process
            finally:
                timer.cancel()
                process.kill()


def _worktree(pointer: Path) -> Path:
    """Where a `.git` file points, if the repository there lists this folder as its worktree."""
    target = (pointer.parent / _start_of(pointer).removeprefix("gitdir: ")).resolve()
    if (
        target.parent.name != "worktrees"
        or (target / _start_of(target / "gitdir")).resolve() != pointer
    ):
        raise InputError(_OUTSIDE)
    return target


def _start_of(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(16 * limits.MB).replace("\0", "").strip()


def _head(git_dir: Path, head_file: Path) -> str:
    """The latest commit, read from the files that name it."""
    head = _start_of(head_file)
    if head.startswith("ref: "):
        branch = head.removeprefix("ref: ")
        packed = re.search(rf"(?m)^(\w+) {re.escape(branch)}$", _start_of(git_dir / "packed-refs"))
        loose = _start_of(git_dir / branch) if _stays_inside(branch) else ""
        head = loose or (packed[1] if packed else "")
    if not re.fullmatch(r"[0-9a-f]{40}", head):
        raise InputError("git finds no commit on its default branch")
    return head


def _stays_inside(path: str) -> bool:
    """Git stores any name that it is given, even `..` or one with a Windows drive."""
    pure = PurePosixPath(path.replace("\\", "/"))
    return not pure.is_absolute() and ".." not in pure.parts and not re.match(r"\w:", path)
