"""What leads on from a mean: the judge against people, categories, failures, costs and history."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter, itemgetter
from typing import Any

import pandas as pd

from ragaskit.checks import failures
from ragaskit.checks.categories import Categories, Standout
from ragaskit.checks.comparisons import DECIDED
from ragaskit.checks.evidence import Evidence
from ragaskit.render.blocks import Block, Heading, Paragraph, Point, Table, safe
from ragaskit.render.document import records
from ragaskit.report import charts
from ragaskit.report.sections import figure, filled_table, worded_table
from ragaskit.stats import TOLERANCE
from ragaskit.study import history
from ragaskit.study.browser import Filter
from ragaskit.text import excerpt
from ragaskit.wording import Phrase, Wording, phrase

_MOST_NAMED = 2  # in the conclusion
_MOST_SHOWN = 10  # in a section
_MOST_EXPLAINED = 30
_COSTLIER = 1.25  # times the other side


def points(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Yield what all these add to the conclusion."""
    yield from _agreement_points(evidence, say)
    grouped = evidence.categories
    if grouped and grouped.behind:
        yield Point("warning", behind_sentence(grouped, say))
    if grouped and grouped.uneven:
        first = grouped.uneven[0]
        facts = {"a": first.configs[0], "b": first.configs[1], "by": grouped.by}
        yield Point("warning", say("explore.categories.uneven", **vars(first), **facts))
    for sentence in (next(_explanations(evidence), None), _cost_of_winning(evidence)):
        if sentence:
            yield Point("note", say(sentence))


def blocks(evidence: Evidence, say: Wording) -> Iterator[Block]:
    """Yield the sections that follow the checks."""
    has_scores = any(panel.count for panel in evidence.panels)
    if has_scores and evidence.categories:
        yield from _category_section(evidence, evidence.categories, say)
    yield from _failure_section(evidence, say)
    if evidence.comparisons and evidence.costs.notna().any(axis=None):
        yield Heading(say("explore.costs.title"))
        yield from worded_table("explore.costs.table", records(evidence.costs.reset_index()), say)
    if has_scores:
        yield from _history_section(evidence, say)


def filters(evidence: Evidence, say: Wording) -> Iterator[Filter]:
    """Yield the browser's filters: where people dispute the judge, and each stage of failure."""
    lines: dict[str, str] = {}
    for panel, items in evidence.judge_check.items.items():
        for place, item in items[items["disputed"]].iterrows():
            id_ = panel.questions.ids[place]
            scores = {"judge": panel.to_scale(item.judge), "human": panel.to_scale(item.human)}
            line = say("agreement.mark", config=panel.config, metric=panel.metric.name, **scores)
            lines[id_] = say.sentences(lines.get(id_), line)
    yield say("agreement.filter"), lines

    for at, stage in enumerate(failures.STAGES):
        configs: dict[str, tuple[str, ...]] = {}
        for questions, failed in evidence.failures.items():
            for id_ in questions.ids_of(failed.stages == at):
                configs[id_] = (*configs.get(id_, ()), questions.config)
        # Thousands of questions share a few sentences.
        said = {own: say("explore.failures.where", configs=own) for own in set(configs.values())}
        label = say("explore.failures.mark", stage=phrase(f"explore.stage.{stage}"))
        yield label, {id_: said[own] for id_, own in configs.items()}


def _agreement_points(evidence: Evidence, say: Wording) -> Iterator[Point]:
    """Say where the judge is not at fault. A fault is a finding."""
    check = evidence.judge_check
    held = [change for change in check.changes.values() if change.outcome == "holds"]
    for change in held[:_MOST_NAMED]:
        yield Point("good", say("agreement.holds", **vars(change)))
    sound = [level for level in check.levels.values() if not (level.bias or level.is_like_chance)]
    for level in sound[:_MOST_NAMED]:
        key = "agreement.uncorrected" if math.isnan(level.corrected) else "agreement.within"
        yield Point("note", say(key, **vars(level)))
    for pair in check.judges[:_MOST_NAMED]:
        yield Point("note", say("agreement.two_judges", **vars(pair)))
    if not check.levels and any(panel.metric.judged and panel.count for panel in evidence.panels):
        yield Point("note", say("agreement.unchecked"))


def behind_sentence(grouped: Categories, say: Wording) -> str:
    """Give the category that is most clearly behind, with its figures, and any others by name."""
    first = grouped.behind[0]
    metrics = {panel.metric.name: panel.metric for panel in grouped.panels}
    key = "behind" if metrics[first.metric].direction_known else "apart"
    whose = phrase("explore.whose", config=first.configs[0]) if len(grouped.codes) > 1 else ""
    sentence = say(f"explore.categories.{key}", **vars(first), by=grouped.by, whose=whose)
    _, *others = dict.fromkeys(standout.category for standout in grouped.behind)
    if others:
        return say.sentences(sentence, say("explore.categories.more", names=others, n=len(others)))
    return sentence


def _category_section(evidence: Evidence, grouped: Categories, say: Wording) -> Iterator[Block]:
    yield Heading(say("explore.categories.title", by=grouped.by))
    if not grouped.behind:
        yield Paragraph(say("explore.categories.none_behind"))
    for standout in grouped.behind[:_MOST_SHOWN]:
        yield Paragraph(say("explore.categories.questions", **vars(standout)))
    yield figure(charts.categories, evidence, say)
    levels = grouped.levels()
    levels = levels[levels.groupby(["config", "metric"])["scored"].transform("any")]
    rows = _starred(levels, ["config"], grouped.behind, say)
    yield from worded_table("explore.categories.levels", rows, say)
    rows = _starred(grouped.changes(), ["a", "b"], grouped.uneven, say)
    yield from worded_table("explore.categories.changes", rows, say)


def _starred(
    table: pd.DataFrame, config_columns: list[str], standouts: list[Standout], say: Wording
) -> list[dict[Any, Any]]:
    """Return a table's rows, with a star on the categories that stand out."""
    named = {(*standout.configs, standout.metric, standout.category) for standout in standouts}
    identify = itemgetter(*config_columns, "metric", "category")
    rows = table.fillna({"category": say("explore.categories.none")}).to_dict("records")
    for row in rows:
        row["notable"] = identify(row) in named
        row["mark"] = " *" if row["notable"] else ""
    return rows


def by_question(
    tables: list[pd.DataFrame], evidence: Evidence, config_column: str = "config"
) -> pd.DataFrame:
    """Stack tables that have a `question_id`, and put each question's category after it."""
    table = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
    grouped = evidence.categories
    if not grouped or table.empty or grouped.by in table:
        return table
    known = []
    for questions in grouped.codes:
        ids = {config_column: questions.config, "question_id": questions.ids}
        known.append(pd.DataFrame(ids | {grouped.by: grouped.of(questions)}))
    keys = [config_column, "question_id"]
    table = table.merge(pd.concat(known).drop_duplicates(keys), "left", keys)
    table.insert(list(table).index("question_id") + 1, grouped.by, table.pop(grouped.by))
    return table


def failure_table(evidence: Evidence, most: int | None = None) -> pd.DataFrame:
    """List the questions that failed, at `most` so many of each configuration."""
    tables = [failed.table(most) for failed in evidence.failures.values()]
    empty = pd.DataFrame(columns=failures.COLUMNS)
    return by_question(list(filter(len, tables)) or [empty], evidence)


def _explanations(evidence: Evidence) -> Iterator[Phrase]:
    """Name the differences that a few failures make: first real ones, then large ones."""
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


def _failure_section(evidence: Evidence, say: Wording) -> Iterator[Block]:
    counts = {}
    for questions, failed in evidence.failures.items():
        counts[questions.config] = Counter(failed.stages[failed.stages >= 0].tolist())
    stages = sorted(set().union(*counts.values()))
    if not stages:
        return
    yield Heading(say("explore.failures.title"))
    for sentence in islice(_explanations(evidence), _MOST_SHOWN):
        yield Paragraph(say(sentence))
    header = [say("tables.config"), *(say(f"explore.stage.{failures.STAGES[at]}") for at in stages)]
    rows = []
    for config, count in counts.items():
        rows.append([config, *(f"{count[at]:,}" for at in stages)])
    yield Table(header, rows)
    yield Paragraph(say("explore.failures.legend"), muted=True)

    worst = records(failure_table(evidence, max(_MOST_SHOWN // len(counts), 1)))[: 2 * _MOST_SHOWN]
    for row in worst:
        row["stage"] = phrase(f"explore.stage.{row['stage']}")
        row["question"] = excerpt(safe(row["question"] or ""), 60)
    table = filled_table(say.template("explore.failures.columns"), worst, say)
    yield Heading(say("explore.failures.worst"), 3)
    yield Table(table.header, table.rows, ids=True)


def _cost_of_winning(evidence: Evidence) -> Phrase | None:
    """Say so when a configuration that is ahead also takes much more time or context."""
    decided = [row for row in evidence.checkable.values() if row.better and row.verdict in DECIDED]
    if not decided:
        return None
    costs = evidence.costs.to_dict("index")
    for row in sorted(decided, key=attrgetter("p")):
        prices = []
        for name in ("context_chars", "latency"):
            more, less = costs[row.ahead][name], costs[row.behind][name]
            if more >= _COSTLIER * less > 0:
                prices.append(phrase(f"explore.costs.{name}", more=more, less=less))
        if prices:
            return phrase(
                "explore.costs.not_free", config=row.ahead, other=row.behind, prices=prices
            )
    return None


def history_table(evidence: Evidence) -> pd.DataFrame:
    """Give the means over time, or no rows unless the runs say when they were made."""
    for made in history.provenances(evidence.study).values():
        if made.made_at or made.superseded:
            return history.over_time(evidence.study, evidence.panels)
    return pd.DataFrame(columns=history.HISTORY_COLUMNS)


def _history_section(evidence: Evidence, say: Wording) -> Iterator[Block]:
    runs = history.provenances(evidence.study)
    if len({(made.made_at, made.superseded) for made in runs.values()}) < 2:
        return
    yield Heading(say("explore.history.title"))
    yield figure(charts.history, evidence, say)
    changes = history_table(evidence).groupby("config")[["testset_changed", "judge_changed"]].any()
    rows = []
    for config, made in reversed(runs.items()):
        changed = [phrase(f"explore.history.{name}") for name in changes if changes[name][config]]
        time = made.made_at and made.made_at[:16].replace("T", " ")
        facts = {"config": config, "time": time, "changed": changed, "notable": True}
        rows.append(vars(made) | facts)
    yield from worded_table("explore.history.runs", rows, say)
