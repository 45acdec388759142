"""Findings in words, with those that say the same thing said once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ragaskit.catalogue import ID
from ragaskit.checks.evidence import Evidence
from ragaskit.finding import Finding
from ragaskit.render.blocks import Block, Card, Fold, Paragraph, Point
from ragaskit.report.parts import Audit
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import by_config
from ragaskit.wording import Phrase, Wording

_MOST_LINES = 5
_FIELDS = ["code", "severity", "config", "configs", "metric", "questions", "message"]


@dataclass
class Line:
    """One detail, and every configuration and metric that it is true of."""

    first: Finding
    configs: list[str]
    metrics: list[str]

    def text(self, say: Wording) -> str:
        key = "both" if self.metrics else "configs"
        where = say(f"findings.where.{key}", configs=self.configs, metrics=self.metrics)
        detail = say(self.first.detail)
        return say("common.labelled", label=where, text=detail) if self.configs else detail

    def headline(self, say: Wording, more: Phrase | str = "") -> str:
        """The sentence for the conclusion. A finding that has none gives its title and detail."""
        key = headline_key(self.first, say)
        if not key:
            title = say(f"findings.{self.first.code}.title")
            return say("findings.titled", title=title, detail=self.text(say))
        where = {"configs": self.configs, "metrics": self.metrics, "more": more}
        return say(key, **self.first.detail.facts | where)


def headline_key(finding: Finding, say: Wording) -> str | None:
    """The wording's key for the headline of the finding's variant, or else of its code."""
    variant = finding.detail.key.rpartition(".")[2]
    for name in (f"{variant}_headline", "headline"):
        if name in say.template(f"findings.{finding.code}"):
            return f"findings.{finding.code}.{name}"
    return None


def table(findings: Sequence[Finding], say: Wording) -> pd.DataFrame:
    rows = []
    for finding in findings:
        config = finding.configs[0] if len(finding.configs) == 1 else None
        said = {"config": config, "configs": list(finding.configs)}
        rows.append(vars(finding) | said | {"message": _message(finding, say)})
    return pd.DataFrame(rows, columns=_FIELDS)


def _message(finding: Finding, say: Wording) -> str:
    """What is wrong, on which questions, and what to do."""
    line = Line(finding, list(finding.configs), [finding.metric] if finding.metric else [])
    return say.sentences(line.text(say), say(f"findings.{finding.code}.action"))


def renumbered(audit: Audit, say: Wording) -> Iterator[Point]:
    """For the conclusion, where it is the gate that names questions."""
    return numbering(audit.evidence.findings_of("gate"), audit.evidence, say)


def numbering(findings: Sequence[Finding], evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Warn when a finding names a question by a number that its own file does not give it."""
    named: dict[tuple[str, ...], list[str]] = {}
    for finding in findings:
        named.setdefault(finding.configs, []).extend(finding.questions)
    for questions in by_config(evidence.panels):
        for id_, own in _own_ids(questions, named.get((questions.config,), [])):
            yield Point(
                "note", say("browser.renumbered", ids=[id_], config=questions.config, own=own)
            )
            return


def _own_ids(questions: QuestionSet, ids: list[str]) -> list[tuple[str, str]]:
    """Those of the ids that the configuration's file gives otherwise, each with the file's own."""
    own = dict(zip(questions.ids, questions.column(ID), strict=True)) if ids else {}
    plain = [id_ for id_ in ids if not id_.startswith(f"{questions.config}:")]
    return [(id_, own[id_]) for id_ in plain if own.get(id_, id_) != id_]


def by_code(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.code, []).append(finding)
    return groups


def merged(findings: Sequence[Finding], gist: Callable[[Finding], str]) -> list[Line]:
    """One line for the findings that have the same `gist`, wherever that stays true."""
    across_configs: dict[tuple[object, ...], Line] = {}
    for finding in findings:
        # A finding about a pair or a group is about that group, and joins no other.
        group = finding.configs if len(finding.configs) > 1 else None
        metrics = [finding.metric] if finding.metric else []
        key = (gist(finding), finding.metric, group)
        line = across_configs.setdefault(key, Line(finding, [], metrics))
        line.configs += [config for config in finding.configs if config not in line.configs]
    lines: dict[tuple[object, ...], Line] = {}
    for (said, *_), line in across_configs.items():
        kept = lines.setdefault((said, *line.configs), line)
        if kept is not line:
            kept.metrics += line.metrics
    return list(lines.values())


def cards(findings: Sequence[Finding], say: Wording) -> Iterator[Block]:
    for code, group in by_code(findings).items():
        lines = [line.text(say) for line in merged(group, lambda finding: say(finding.detail))]
        title = say(f"findings.{code}.title")
        # One more line is no longer than saying that there is one more.
        cut = _MOST_LINES if len(lines) > _MOST_LINES + 1 else len(lines)
        shown, rest = lines[:cut], lines[cut:]
        more = [say("findings.more", n=len(rest))] if rest else []
        action = (say("findings.what_to_do"), say(f"findings.{code}.action"))
        yield Card(group[0].severity, title, shown + more, [action])
        if rest:
            yield _folded(say("findings.rest", title=title, n=len(rest)), rest)


def _folded(title: str, lines: list[str]) -> Fold:
    return Fold(title, lambda: [Paragraph(line) for line in lines])
