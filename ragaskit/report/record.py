"""What was read as what, and all that it takes to make the report again."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ragaskit
from ragaskit.catalogue import METRICS
from ragaskit.checks.evidence import MARGIN, Evidence
from ragaskit.render.blocks import Block, Card, Code, Fold, Heading, Paragraph, Table
from ragaskit.study import Run, Study, fingerprint
from ragaskit.wording import Wording, phrase

_MOST_ROWS = 12
_JSON_ONLY = ("tokens", "prompt_hashes")  # long, or different in every run


@dataclass
class Request:
    """What `audit` was asked, besides the study."""

    claims: Sequence[str | Path]
    documents: Sequence[Path]
    baseline: str | None
    labels: Mapping[str, str]
    margin: float
    lang: str

    def __post_init__(self) -> None:
        # Hashed now, as the author may be about to correct the document.
        self.hashes = {path: fingerprint.of_file(path) for path in self.documents}

    def command(self, study: Study, lang: str) -> str | None:
        """None when the rows came from memory, which no command could read again."""
        if study.runs and not study.arguments:
            return None
        words = ["ragaskit", "audit", *study.arguments]
        for claim in self.claims:
            if Path(claim).expanduser() in self.documents:
                words += ["--claims", Path(claim).as_posix()]
            else:
                words += ["--claim", str(claim)]
        for label, config in self.labels.items():
            words += ["--label", f"{label}={config}"]
        words += ["--baseline", self.baseline] if self.baseline else []
        words += ["--margin", str(self.margin)] if self.margin != MARGIN else []
        return shlex.join([*words, *(["--lang", lang] if lang != "en" else [])])


def as_dict(study: Study, request: Request, say: Wording) -> dict[str, Any]:
    hashes = {run.origin.path: run.origin.sha256 for run in study.runs if run.origin.path}
    return {
        "ragaskit": ragaskit.__version__,
        "command": request.command(study, say.lang),
        "files": [
            {"path": path.as_posix(), "sha256": sha256}
            for path, sha256 in (hashes | request.hashes).items()
        ],
        "baseline": request.baseline,
        "margin": request.margin,
        "notes": [say(note) for note in study.notes],
    }


def blocks(evidence: Evidence, request: Request, say: Wording) -> Iterator[Block]:
    study, record = evidence.study, as_dict(evidence.study, request, say)
    if study.runs:
        yield Heading(say("record.read"))
        yield from _readings(study, say)
    yield Heading(say("record.heading"))
    yield from _listed("runs", [_fingerprints(run) for run in study.runs], say)
    files = [[file["path"], file["sha256"][:16]] for file in record["files"]]
    yield from _listed("files", files, say)
    yield from _judges(study, say)
    key = "record.command" if record["command"] else "record.no_command"
    yield Paragraph(say(key, version=record["ragaskit"]))
    if record["command"]:
        yield Code(record["command"])


def _fingerprints(run: Run) -> list[str]:
    shown = (digest or "–" for digest in run.fingerprints.values())
    return [run.config, str(run.replay), f"{len(run):,}", *shown]


def _listed(name: str, rows: list[list[str]], say: Wording) -> Iterator[Block]:
    table = Table(say.template(f"record.{name}.header"), rows)
    if len(rows) > _MOST_ROWS:
        yield Fold(say(f"record.{name}.title"), lambda: [table])
    elif rows:
        yield table


def _reading(run: Run, study: Study, say: Wording) -> tuple[tuple[str, str], ...]:
    def as_(name: str) -> str:
        column = run.origin.columns.get(name, name)
        return name if column == name else f"{column} → {name}"

    inputs = [
        as_(name)
        for name in run.origin.columns
        if name not in study.metrics and name not in METRICS
    ]
    custom = [
        phrase("record.custom_lower" if metric.lower_is_better else "record.custom", **vars(metric))
        for name, metric in study.metrics.items()
        if name in run.scores and name not in METRICS
    ]
    texts = {
        "inputs": say.format_field(inputs, "items"),
        "scores": say.format_field([as_(name) for name in run.scores.columns], "items"),
        "ignored": say.format_field(run.origin.ignored, "items"),
        "notes": say.sentences(*run.origin.notes, *custom),
    }
    return tuple((say(f"record.field.{name}"), text) for name, text in texts.items() if text)


def _readings(study: Study, say: Wording) -> Iterator[Block]:
    alike: dict[tuple[tuple[str, str], ...], dict[str, None]] = {}
    for run in study.runs:
        alike.setdefault(_reading(run, study, say), {})[run.config] = None
    for fields, configs in alike.items():
        yield Card("note", say.format_field(list(configs), "few"), fields=fields)


def _assignments(facts: Mapping[str, Any]) -> list[str]:
    def text(value: object) -> str:
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False, default=str)

    return [f"{name}={text(value)}" for name, value in facts.items() if name not in _JSON_ONLY]


def _judges(study: Study, say: Wording) -> Iterator[Block]:
    for name in ("judge", "settings"):
        users: dict[str, dict[str, None]] = {}
        for run in study.runs:
            if facts := say.format_field(_assignments(getattr(run, name)), "items"):
                users.setdefault(facts, {})[run.config] = None
        rows = [[say.format_field(list(by), "few"), facts] for facts, by in users.items()]
        yield from _listed(name, rows, say)
    unnamed = (run for run in study.runs if not run.judge)
    if any(study.metrics[metric].judged for run in unnamed for metric in run.scores.columns):
        yield Paragraph(say("record.judge_assumed"))
