"""What a pre-flight check found, and how it is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.catalogue import CONTEXTS
from ragaskit.render.blocks import Block, Heading, Page, Paragraph, Point, Points, Table, Tone
from ragaskit.render.document import Document
from ragaskit.retrieval.ruler_metrics import QUERY_FAILED
from ragaskit.running.preflight.estimate import ASSUMED, ASSUMED_CONTEXTS, Estimate, estimate
from ragaskit.running.preflight.screening import EMPTY_RETRIEVAL, Screening
from ragaskit.wording import Wording

_SPLITS_SHOWN = 5


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Tone
    questions: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    column: str = ""
    configs: tuple[str, ...] = ()  # empty when every configuration has it

    def say(self, say: Wording, *, every_id: bool = False) -> str:
        ids = say.format_field(self.questions, "" if every_id else "few")
        facts = {"n": len(self.questions), "ids": ids, "metrics": self.metrics}
        text = say(f"running.found.{self.code}", column=self.column, **facts)
        if self.severity == "note" and self.metrics:
            text = say.sentences(text, say("running.check.left_out"))
        return say("common.labelled", label=self.configs, text=text) if self.configs else text


@dataclass(frozen=True, eq=False, repr=False)
class Readiness(Document):
    runs: Sequence[Screening]
    price: tuple[float, float] | None = None
    lang: str = field(default="en")

    @cached_property
    def _distinct(self) -> list[Screening]:
        """Replays of the same rows have the same problems."""
        return list({(s.run.config, id(s.run.rows)): s for s in self.runs}.values())

    @cached_property
    def findings(self) -> list[Finding]:
        holders: dict[Finding, dict[str, None]] = {}
        for screening in self._distinct:
            for finding in (*_obstacles(screening), *_cautions(screening)):
                holders.setdefault(finding, {})[screening.run.config] = None
        everyone = len({screening.run.config for screening in self.runs})
        found = [
            replace(finding, configs=tuple(configs) if len(configs) < everyone else ())
            for finding, configs in holders.items()
        ]
        return sorted(found, key=lambda f: ("error", "warning", "note").index(f.severity))

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def failed(self) -> bool:
        return any(f.severity == "error" for s in self._distinct for f in _obstacles(s))

    @cached_property
    def denominators(self) -> pd.DataFrame:
        """For each configuration and metric, the questions asked and those that can be scored."""
        rows = [
            (s.run.config, metric.name, len(s.run), int(s.settled(metric)["cause"].isna().sum()))
            for s in self._distinct
            for metric in s.metrics
        ]
        table = pd.DataFrame(rows, columns=["config", "metric", "questions", "scored"])
        return table.drop_duplicates(ignore_index=True)

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """For each compound reference, by its question's id, the points that it could become."""
        return {
            question: points
            for s in self._distinct
            for question, points in zip(s.ids(list(s.compound)), s.compound.values(), strict=True)
        }

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.runs, self.price)

    @property
    def _inputs(self) -> list[Path]:
        return [s.run.origin.path for s in self.runs if s.run.origin.path]

    def refusal(self) -> str:
        say = Wording()
        counts = self.denominators.drop(columns="config").drop_duplicates().to_numpy()
        shares = [f"{metric} {scored:,} of {asked:,}" for metric, asked, scored in counts]
        lines = [f"  {finding.say(say, every_id=True)}" for finding in self.errors]
        ending = say.sentences(say("running.check.would_score", shares=shares), self._remedy(say))
        return "\n".join([say("running.check.refused"), *lines, ending])

    def _remedy(self, say: Wording) -> str:
        lacks_column = any(finding.column for finding in self.errors)
        return say("running.check.name_columns" if lacks_column else "running.check.remedy")

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        say = Wording(lang or self.lang)
        findings = [
            {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(finding).items()}
            | {"message": finding.say(say)}
            for finding in self.findings
        ]
        return {
            "format": 1,
            "passed": not self.failed,
            "findings": findings,
            "denominators": self.denominators.to_dict("records"),
            "splits": self.splits,
            "estimate": asdict(self.estimate),
        }

    def _outline(self, say: Wording) -> Page:
        points = [
            Point(f.severity, f.say(say, every_id=f.severity == "error")) for f in self.findings
        ]
        rows = [[c, m, f"{q:,}", f"{s:,}"] for c, m, q, s in self.denominators.to_numpy()]
        blocks: list[Block] = [
            Points(points or [Point("good", say("running.check.clean"))]),
            *[Paragraph(self._remedy(say))] * self.failed,
            Table(say.template("running.check.header"), rows),
            *self._split_blocks(say),
            *self._estimate_blocks(say),
        ]
        return Page(say("running.check.failed" if self.failed else "running.check.passed"), blocks)

    def _split_blocks(self, say: Wording) -> Iterator[Block]:
        if self.splits:
            shown = list(self.splits.items())[:_SPLITS_SHOWN]
            rows = [[question, " / ".join(points)] for question, points in shown]
            yield Heading(say("running.check.splits"), 3)
            yield Table(say.template("running.check.split_header"), rows)
            if more := len(self.splits) - len(shown):
                yield Paragraph(say("common.more_rows", n=more), muted=True)

    def _estimate_blocks(self, say: Wording) -> Iterator[Block]:
        if not self.estimate.calls:
            return
        replays = max(s.run.replay for s in self.runs)
        cost = "running.estimate.no_price" if self.price is None else "running.estimate.cost"
        facts = asdict(self.estimate) | {"replays": replays}
        yield Heading(say("running.estimate.title"), 3)
        yield Paragraph(say.sentences(say("running.estimate.calls", **facts), say(cost, **facts)))
        notes = [say("running.estimate.assumptions")]
        if any(finding.code == "awaited" for finding in self.findings):
            sizes = ASSUMED | {"k": ASSUMED_CONTEXTS}
            notes.append(say("running.estimate.assumed_sizes", **sizes))
        yield Paragraph(say.sentences(*notes), muted=True)


def _obstacles(screening: Screening) -> Iterator[Finding]:
    readers: dict[Finding, list[str]] = {}
    severity: Tone = "note" if screening.exclude_unusable else "error"
    for metric in screening.metrics:
        found = [Finding("missing_column", "error", column=c) for c in screening.absent(metric)]
        found += [
            Finding(code, severity, tuple(screening.ids(rows)))
            for code, rows in screening.problems[metric.name].items()
            if rows.any()
        ]
        for finding in found:
            readers.setdefault(finding, []).append(metric.name)
    return (replace(finding, metrics=tuple(names)) for finding, names in readers.items())


def _cautions(screening: Screening) -> Iterator[Finding]:
    read = {column for metric in screening.metrics for column in metric.reads}
    warnings = {
        QUERY_FAILED: screening.ids(screening.failed),
        EMPTY_RETRIEVAL: screening.ids(screening.empty_retrieval) if CONTEXTS in read else [],
        "duplicate_questions": screening.ids(screening.duplicates),
        "compound_reference": screening.ids(list(screening.compound)),
    }
    yield from (Finding(code, "warning", tuple(ids)) for code, ids in warnings.items() if ids)
    if screening.named.any():
        yield Finding("excluded", "note", tuple(screening.ids(screening.named)))
    if awaited := [c for c in screening.awaited if c in read and c not in screening.run.rows]:
        yield Finding("awaited", "note", column=", ".join(awaited))
