"""What was read as what, and all that it takes to make the report again."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ragaskit
from ragaskit.catalogue import CATEGORY, METRICS, Metric
from ragaskit.checks.evidence import MARGIN, Evidence
from ragaskit.privacy import shown_path
from ragaskit.render.blocks import Block, Card, Code, Fold, Heading, Paragraph, Table
from ragaskit.report.parts import Audit
from ragaskit.study import Run, Study
from ragaskit.wording import Wording, phrase

_MOST_ROWS = 12
_JSON_ONLY = ("tokens", "prompt_hashes")  # long, or different in every run


def as_dict(audit: Audit, say: Wording) -> dict[str, Any]:
    study = audit.evidence.study
    hashes = {run.origin.path: run.origin.sha256 for run in study.runs if run.origin.path}
    hashes |= {**audit.request.documents, **audit.evidence.labels.files}
    return {
        "ragaskit": ragaskit.__version__,
        "command": _command(audit, say.lang),
        "files": [{"path": shown_path(path), "sha256": sha256} for path, sha256 in hashes.items()],
        "baseline": audit.evidence.baseline,
        "floors": audit.evidence.floors,
        "margin": audit.evidence.margin,
        "notes": [say(note) for note in study.notes],
    }


def run_as_dict(run: Run) -> dict[str, Any]:
    return {
        "config": run.config,
        "replay": run.replay,
        "rows": len(run),
        "empty_references": run.empty_references,
        "fingerprints": run.fingerprints,
        "metrics": [run.printed(metric) for metric in run.scores.columns],
        "file": shown_path(run.origin.path) if run.origin.path else None,
        "columns": run.origin.columns,
        "ignored": run.origin.ignored,
        "judge": run.judge,
        "settings": run.settings,
    }


def _command(audit: Audit, lang: str) -> str | None:
    """The command that makes the report again; None for a slice, or for rows from memory."""
    evidence, request = audit.evidence, audit.request
    whole = request.whole or evidence.study
    if request.scanned:
        return shlex.join(
            ["ragaskit", "scan", request.scanned, *(["--lang", lang] if lang != "en" else [])]
        )
    runs = whole.runs
    has_no_file = any(run.origin.path is None or run.places_in_whole is not None for run in runs)
    if has_no_file or evidence.labels.from_memory:
        return None
    words = ["ragaskit", "audit", *_sources(runs), *_reading_options(runs)]
    for claim in request.claims:
        if any(Path(claim).name == path.name for path in request.documents):
            words += ["--claims", shown_path(Path(claim))]
        else:
            words += ["--claim", str(claim)]
    for label, config in request.labels.items():
        words += ["--label", f"{label}={config}"]
    for path in evidence.labels.files:
        words += ["--human", shown_path(path)]
    words += _gate_options(evidence, whole)
    if lang != "en":
        words += ["--lang", lang]
    return shlex.join(words)


def _gate_options(evidence: Evidence, whole: Study) -> list[str]:
    part, words = evidence.study, []
    if len(part.metrics) < len(whole.metrics):
        words += ["--metric", ",".join(part.metrics)]
    if len(part.configs) < len(whole.configs):
        words += [word for config in part.configs for word in ("--config", config)]
    for metric, floor in evidence.floors.items():
        words += ["--floor", f"{metric}={floor:g}"]
    if evidence.baseline:
        words += ["--baseline", evidence.baseline]
    if evidence.by not in (None, CATEGORY):
        words += ["--by", str(evidence.by)]
    if evidence.margin != MARGIN:
        words += ["--margin", str(evidence.margin)]
    return words


def _sources(runs: Sequence[Run]) -> Iterator[str]:
    """Each file, after its configuration's name where the file alone would not give that."""
    configs: dict[Path, set[str]] = {}
    for run in runs:
        if run.origin.path:
            configs.setdefault(run.origin.path, set()).add(run.config)
    for path, names in configs.items():
        name = min(names)
        if len(names) > 1 or "=" in name or name == path.stem:
            yield shown_path(path)
        else:
            yield f"{name}={shown_path(path)}"


def _reading_options(runs: Sequence[Run]) -> list[str]:
    options: dict[tuple[str, str], None] = {}
    for run in runs:
        given = run.origin.options
        for column, meaning in given.get("columns", {}).items():
            options["--column", f"{column}={meaning}"] = None
        for metric, (worst, best) in given.get("scales", {}).items():
            options["--scale", f"{metric}={worst:g}:{best:g}"] = None
        if "encoding" in given:
            options["--encoding", given["encoding"]] = None
    return [word for option in options for word in option]


def blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    study, record = audit.evidence.study, as_dict(audit, say)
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
        phrase(f"record.custom.{_direction(metric)}", **vars(metric))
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


def _direction(metric: Metric) -> str:
    if not metric.direction_known:
        return "unknown"
    return "lower" if metric.lower_is_better else "higher"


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
