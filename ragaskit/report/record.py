"""What was read as what, and all that it takes to make the report again."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ragaskit
from ragaskit.catalogue import CATEGORY, METRICS
from ragaskit.checks.evidence import MARGIN, Evidence
from ragaskit.privacy import shown_path
from ragaskit.render.blocks import Block, Card, Code, Fold, Heading, Paragraph, Table
from ragaskit.study import Run, Study
from ragaskit.wording import Phrase, Wording

_MOST_ROWS = 12
_JSON_ONLY = ("tokens", "prompt_hashes")  # long, or different in every run


@dataclass(frozen=True)
class AuditInputs:
    """What `audit` or `scan` was given, so far as the evidence does not hold it."""

    claims: Sequence[str | Path] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # Each document's SHA-256, taken when it was read: its author may be about to correct it.
    documents: Mapping[Path, str] = field(default_factory=dict)
    whole: Study | None = None  # of which `metrics` and `configs` chose a part
    scanned: str | None = None  # the folder or URL, when `scan` made the report
    passed_over: Mapping[str, Phrase] = field(default_factory=dict)  # by file, why


def as_dict(evidence: Evidence, given: AuditInputs, say: Wording) -> dict[str, Any]:
    """Return the JSON report's `record`."""
    hashes = {run.origin.path: run.origin.sha256 for run in evidence.study.runs if run.origin.path}
    hashes |= {**given.documents, **evidence.labels.files}
    return {
        "ragaskit": ragaskit.__version__,
        "command": _command(evidence, given, say.lang),
        "files": [{"path": shown_path(path), "sha256": sha256} for path, sha256 in hashes.items()],
        "baseline": evidence.baseline,
        "floors": evidence.floors,
        "margin": evidence.margin,
        "notes": [say(note) for note in evidence.study.notes],
    }


def run_as_dict(run: Run) -> dict[str, Any]:
    """Return one entry of the JSON report's `runs`."""
    return {
        "config": run.config,
        "replay": run.replay,
        "rows": len(run),
        "empty_references": run.empty_references,
        "fingerprints": run.fingerprints,
        "metrics": [run.printed(metric) for metric in run.scores.columns],
        "file": run.origin.path and shown_path(run.origin.path),
        "columns": run.origin.columns,
        "ignored": run.origin.ignored,
        "judge": run.judge,
        "settings": run.settings,
    }


def _command(evidence: Evidence, given: AuditInputs, lang: str) -> str | None:
    """Return the command that makes the report again; None for a slice or for rows from memory."""
    language = [] if lang == "en" else ["--lang", lang]
    if given.scanned:
        return shlex.join(["ragaskit", "scan", given.scanned, *language])
    whole = given.whole or evidence.study
    configs: dict[Path, set[str]] = {}
    for run in whole.runs:
        if run.origin.path is None or run.places_in_whole is not None:
            return None
        configs.setdefault(run.origin.path, set()).add(run.config)
    if evidence.labels.from_memory:
        return None
    words = ["ragaskit", "audit"]
    for path, (name, *others) in configs.items():
        # A file follows its configuration's name where the file alone would not give that.
        if others or "=" in name or name == path.stem:
            words.append(shown_path(path))
        else:
            words.append(f"{name}={shown_path(path)}")
    options = [*_reading_options(whole, evidence, given), *_gate_options(whole, evidence)]
    for option in dict.fromkeys(options):
        words += option
    return shlex.join(words + language)


def _reading_options(
    whole: Study, evidence: Evidence, given: AuditInputs
) -> Iterator[tuple[str, str]]:
    for run in whole.runs:
        options = run.origin.options
        for column, meaning in options.get("columns", {}).items():
            yield "--column", f"{column}={meaning}"
        for metric, (worst, best) in options.get("scales", {}).items():
            yield "--scale", f"{metric}={worst:g}:{best:g}"
        if "encoding" in options:
            yield "--encoding", options["encoding"]
    for claim in given.claims:
        if any(Path(claim).name == path.name for path in given.documents):
            yield "--claims", shown_path(Path(claim))
        else:
            yield "--claim", str(claim)
    for label, config in given.labels.items():
        yield "--label", f"{label}={config}"
    for path in evidence.labels.files:
        yield "--human", shown_path(path)


def _gate_options(whole: Study, evidence: Evidence) -> Iterator[tuple[str, str]]:
    part = evidence.study
    if len(part.metrics) < len(whole.metrics):
        yield "--metric", ",".join(part.metrics)
    if len(part.configs) < len(whole.configs):
        for config in part.configs:
            yield "--config", config
    for metric, floor in evidence.floors.items():
        yield "--floor", f"{metric}={floor:g}"
    if evidence.baseline:
        yield "--baseline", evidence.baseline
    if evidence.by not in (None, CATEGORY):
        yield "--by", str(evidence.by)
    if evidence.margin != MARGIN:
        yield "--margin", str(evidence.margin)


def blocks(evidence: Evidence, given: AuditInputs, say: Wording) -> Iterator[Block]:
    """Yield the last two sections of the page."""
    study, record = evidence.study, as_dict(evidence, given, say)
    if study.runs:
        yield Heading(say("record.read"))
    for fields, configs in _shared(study, [_reading(run, study, say) for run in study.runs], say):
        yield Card("note", configs, fields=fields)
    yield Heading(say("record.heading"))
    runs = []
    for run in study.runs:
        fingerprints = [digest or "–" for digest in run.fingerprints.values()]
        runs.append([run.config, str(run.replay), f"{len(run):,}", *fingerprints])
    yield from _table("runs", runs, say)
    yield from _table("files", [[f["path"], f["sha256"][:16]] for f in record["files"]], say)
    for name in ("judge", "settings"):
        texts = [_assignments(getattr(run, name), say) for run in study.runs]
        rows = [[configs, text] for text, configs in _shared(study, texts, say) if text]
        yield from _table(name, rows, say)
    for run in study.runs:
        if not run.judge and any(study.metrics[name].judged for name in run.scores.columns):
            yield Paragraph(say("record.judge_assumed"))
            break
    if record["command"]:
        yield Paragraph(say("record.command", version=record["ragaskit"]))
        yield Code(record["command"])
    else:
        yield Paragraph(say("record.no_command", version=record["ragaskit"]))


def _shared(study: Study, values: list[Any], say: Wording) -> Iterator[tuple[Any, str]]:
    """Given a value per run, yield each distinct one with the configurations that have it."""
    configs: dict[Any, dict[str, None]] = {}
    for run, value in zip(study.runs, values, strict=True):
        configs.setdefault(value, {})[run.config] = None
    for value, names in configs.items():
        yield value, say.format_field(list(names), "few")


def _table(name: str, rows: list[list[str]], say: Wording) -> Iterator[Block]:
    table = Table(say.template(f"record.{name}.header"), rows)
    if len(rows) > _MOST_ROWS:
        yield Fold(say(f"record.{name}.title"), lambda: [table])
    elif rows:
        yield table


def _reading(run: Run, study: Study, say: Wording) -> tuple[tuple[str, str], ...]:
    """Say which of a run's columns were read as what, as the fields of a card."""
    inputs, scores, notes = [], [], list(map(say, run.origin.notes))
    for name, column in run.origin.columns.items():
        if name not in study.metrics and name not in METRICS:
            inputs.append(_renamed(column, name))
    for name in run.scores.columns:
        scores.append(_renamed(run.origin.columns.get(name, name), name))
    for name, metric in study.metrics.items():
        if name in run.scores and name not in METRICS:
            direction = "lower" if metric.lower_is_better else "higher"
            key = direction if metric.direction_known else "unknown"
            notes.append(say(f"record.custom.{key}", **vars(metric)))
    texts = {
        "inputs": say.format_field(inputs, "items"),
        "scores": say.format_field(scores, "items"),
        "ignored": say.format_field(run.origin.ignored, "items"),
        "notes": say.sentences(*notes),
    }
    return tuple((say(f"record.field.{name}"), text) for name, text in texts.items() if text)


def _renamed(column: str, name: str) -> str:
    return name if column == name else f"{column} → {name}"


def _assignments(facts: Mapping[str, Any], say: Wording) -> str:
    pairs = []
    for name, value in facts.items():
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, default=str)
        if name not in _JSON_ONLY:
            pairs.append(f"{name}={value}")
    return say.format_field(pairs, "items")
