"""The parts of a report that lead on from a mean: by category, why it is low, and over time."""

import heapq
from collections.abc import Iterator
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from ragaskit import plot
from ragaskit.checks import categories, failures
from ragaskit.checks.categories import Categories, Standout
from ragaskit.checks.comparisons import DECIDED
from ragaskit.checks.evidence import Evidence
from ragaskit.plot import svg
from ragaskit.render.blocks import Block, Figure, Heading, Paragraph, Point, Table, safe
from ragaskit.render.document import records
from ragaskit.report.parts import Audit
from ragaskit.report.sections import worded_table
from ragaskit.stats import TOLERANCE
from ragaskit.study import history
from ragaskit.study.browser import Mark
from ragaskit.text import excerpt
from ragaskit.wording import Phrase, Wording, phrase

_WORST_SHOWN = 10
_WORST_IN_JSON = 20  # of each configuration
_MOST_EXPLAINED = 30
_COSTLIER = 1.25  # times the other side


def category_levels(audit: Audit, say: Wording | None = None) -> pd.DataFrame:
    grouped = audit.evidence.categories
    if not grouped:
        return pd.DataFrame(columns=categories.LEVEL_COLUMNS)
    return grouped.levels()


def category_changes(audit: Audit, say: Wording | None = None) -> pd.DataFrame:
    grouped = audit.evidence.categories
    if not grouped:
        return pd.DataFrame(columns=categories.CHANGE_COLUMNS)
    return grouped.changes()


def category_points(audit: Audit, say: Wording) -> Iterator[Point]:
    grouped = audit.evidence.categories
    if grouped and grouped.behind:
        yield Point("warning", behind_sentence(grouped, say))
    if grouped and grouped.uneven:
        first = grouped.uneven[0]
        facts = {"a": first.configs[0], "b": first.configs[1], "by": grouped.by}
        yield Point("warning", say("explore.categories.uneven", **vars(first), **facts))


def behind_sentence(grouped: Categories, say: Wording) -> str:
    """The category that is most clearly behind, with its figures, and any others by name."""
    first = grouped.behind[0]
    metrics = {panel.metric.name: panel.metric for panel in grouped.panels}
    key = "behind" if metrics[first.metric].direction_known else "apart"
    whose = phrase("explore.whose", config=first.configs[0]) if len(grouped.codes) > 1 else ""
    sentence = phrase(f"explore.categories.{key}", **vars(first), by=grouped.by, whose=whose)
    _, *others = dict.fromkeys(standout.category for standout in grouped.behind)
    more = phrase("explore.categories.more", names=others, n=len(others))
    return say.sentences(sentence, more if others else None)


def category_blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    evidence, grouped = audit.evidence, audit.evidence.categories
    if not grouped or not any(panel.count for panel in evidence.panels):
        return
    yield Heading(say("explore.categories.title", by=grouped.by))
    if not grouped.behind:
        yield Paragraph(say("explore.categories.none_behind"))
    for standout in grouped.behind[:_WORST_SHOWN]:
        yield Paragraph(say("explore.categories.questions", **vars(standout)))
    drawing = partial(plot.categories, evidence, lang=say.lang)
    yield Figure(partial(svg.drawn, drawing), say("explore.categories.caption"))
    table = grouped.levels()
    has_scores = table.groupby(["config", "metric"])["scored"].transform("any")
    levels = _category_rows(table[has_scores], ["config"], grouped.behind, say)
    yield from worded_table("explore.categories.levels", levels, say)
    changes = _category_rows(grouped.changes(), ["a", "b"], grouped.uneven, say)
    yield from worded_table("explore.categories.changes", changes, say)


def _category_rows(
    table: pd.DataFrame, configs: list[str], standouts: list[Standout], say: Wording
) -> list[dict[Any, Any]]:
    named = {(standout.configs, standout.metric, standout.category) for standout in standouts}
    rows = table.fillna({"category": say("explore.categories.none")}).to_dict("records")
    for row in rows:
        whose = tuple(row[name] for name in configs)
        row["notable"] = (whose, row["metric"], row["category"]) in named
        row["mark"] = " *" if row["notable"] else ""
    return rows


def with_category(table: pd.DataFrame, evidence: Evidence, config: str) -> pd.DataFrame:
    """A table by question with each one's category, after its id. `config` names a column."""
    grouped = evidence.categories
    if not grouped or table.empty or grouped.by in table:
        return table
    known = [
        pd.DataFrame(
            {
                config: questions.config,
                "question_id": questions.ids,
                grouped.by: grouped.of(questions),
            }
        )
        for questions in grouped.codes
    ]
    keys = [config, "question_id"]
    joined = table.merge(pd.concat(known).drop_duplicates(keys), "left", keys)
    columns = list(table.columns)
    columns.insert(columns.index("question_id") + 1, grouped.by)
    return joined[columns]


def failure_table(evidence: Evidence, most: int | None = None) -> pd.DataFrame:
    tables = [failed.table(most) for failed in evidence.failures.values()]
    tables = [table for table in tables if len(table)]
    if not tables:
        return pd.DataFrame(columns=failures.COLUMNS)
    return with_category(pd.concat(tables, ignore_index=True), evidence, "config")


def worst_failures(audit: Audit, say: Wording) -> pd.DataFrame:
    return failure_table(audit.evidence, _WORST_IN_JSON)


def failure_marks(audit: Audit, say: Wording) -> Iterator[Mark]:
    """A filter of the question browser for each stage."""
    for at, stage in enumerate(failures.STAGES):
        configs: dict[str, list[str]] = {}
        for questions, failed in audit.evidence.failures.items():
            for question in questions.ids_of(failed.stages == at):
                configs.setdefault(question, []).append(questions.config)
        label = say("explore.failures.mark", stage=phrase(f"explore.stage.{stage}"))
        # Thousands of questions share a few sentences.
        distinct = set(map(tuple, configs.values()))
        said = {own: say("explore.failures.where", configs=own) for own in distinct}
        notes = {id_: said[tuple(own)] for id_, own in configs.items()}
        if notes:
            yield Mark(label, notes)


def failure_points(audit: Audit, say: Wording) -> Iterator[Point]:
    for sentence in islice(_explanations(audit.evidence), 1):
        yield Point("note", say(sentence))


def _explanations(evidence: Evidence) -> Iterator[Phrase]:
    """Of the leading differences, real ones and then large ones, those that a few failures make."""
    leading = []
    for (a, b), row in evidence.checkable.items():
        size, is_real = abs(row.delta) / a.metric.span, row.verdict in DECIDED
        if row.better and (is_real or size >= evidence.margin - TOLERANCE):
            leading.append(((is_real, size), a, b))
    for _, a, b in heapq.nlargest(_MOST_EXPLAINED, leading, key=itemgetter(0)):
        found = failures.explain(a, b, evidence.failures)
        if found:
            stages = [phrase(f"explore.stage.{stage}") for stage in found.stages]
            facts = vars(found) | {"stages": stages, "n": len(found.ids), "rest": abs(found.rest)}
            key = "explained" if found.rest > -TOLERANCE else "reversed"
            yield phrase(f"explore.failures.{key}", **facts)


def failure_blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    evidence = audit.evidence
    counts = {
        questions.config: np.bincount(failed.stages + 1, minlength=len(failures.STAGES) + 1)[1:]
        for questions, failed in evidence.failures.items()
    }
    by_stage = pd.DataFrame(counts, failures.STAGES).T
    by_stage = by_stage.loc[:, by_stage.any()]
    if by_stage.empty:
        return
    yield Heading(say("explore.failures.title"))
    for sentence in islice(_explanations(evidence), _WORST_SHOWN):
        yield Paragraph(say(sentence))
    header = [say("tables.config"), *(say(f"explore.stage.{stage}") for stage in by_stage)]
    rows = [[str(config), *(f"{n:,}" for n in row)] for config, row in by_stage.iterrows()]
    yield Table(header, rows)
    yield Paragraph(say("explore.failures.legend"), muted=True)

    worst = failure_table(evidence, max(_WORST_SHOWN // len(counts), 1)).fillna({"question": ""})
    rows = [
        [
            row["question_id"],
            row["config"],
            say(f"explore.stage.{row['stage']}"),
            say("explore.failures.score", metric=row["metric"], score=row["score"]),
            excerpt(safe(row["question"]), 60),
        ]
        for row in worst.head(2 * _WORST_SHOWN).to_dict("records")
    ]
    yield Heading(say("explore.failures.worst"), 3)
    yield Table(say.template("explore.failures.header"), rows, ids=True)


def history_table(audit: Audit, say: Wording | None = None) -> pd.DataFrame:
    evidence = audit.evidence
    if not any(
        made.made_at or made.superseded for made in history.provenances(evidence.study).values()
    ):
        return pd.DataFrame(columns=history.HISTORY_COLUMNS)
    return history.over_time(evidence.study, evidence.panels)


def history_blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    evidence = audit.evidence
    runs = history.provenances(evidence.study)
    moments = {(made.made_at, made.superseded) for made in runs.values()}
    if len(moments) < 2 or not any(panel.count for panel in evidence.panels):
        return
    yield Heading(say("explore.history.title"))
    drawing = partial(plot.history, evidence, lang=say.lang)
    yield Figure(partial(svg.drawn, drawing), say("explore.history.caption"))
    table = history_table(audit)
    rows = []
    for config, made in reversed(runs.items()):
        own = table[table["config"] == config]
        changes = [name for name in ("testset_changed", "judge_changed") if own[name].any()]
        changed = [phrase(f"explore.history.{name}") for name in changes]
        time = made.made_at and made.made_at[:16].replace("T", " ")
        rows.append(
            vars(made) | {"config": config, "time": time, "changed": changed, "notable": True}
        )
    yield from worded_table("explore.history.runs", rows, say)


def with_costs(comparisons: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """The comparisons, with each side's latency and context size."""
    for name in ("latency", "context_chars"):
        for side in ("a", "b"):
            comparisons[f"{name}_{side}"] = comparisons[side].map(evidence.costs[name])
    return comparisons


def cost_points(audit: Audit, say: Wording) -> Iterator[Point]:
    """Say so when a configuration that is ahead also takes much more time or context."""
    decided = [row for row in audit.evidence.checkable.values() if row.verdict in DECIDED]
    costs = audit.evidence.costs.to_dict("index") if decided else {}
    for row in sorted(decided, key=lambda row: row.p):
        more, less = costs[row.ahead], costs[row.behind]
        prices = [
            phrase(f"explore.costs.{name}", more=more[name], less=less[name])
            for name in ("context_chars", "latency")
            if more[name] >= _COSTLIER * less[name] > 0
        ]
        if prices and row.better:
            facts = {"config": row.ahead, "other": row.behind, "prices": prices}
            yield Point("note", say("explore.costs.not_free", **facts))
            return


def cost_blocks(audit: Audit, say: Wording) -> Iterator[Block]:
    if audit.evidence.comparisons and audit.evidence.costs.notna().any(axis=None):
        yield Heading(say("explore.costs.title"))
        rows = records(audit.evidence.costs.reset_index())
        yield from worded_table("explore.costs.table", rows, say)
