"""What the check of the judge adds to a report, besides its section: tables, points and marks."""

import math
from collections.abc import Iterator
from dataclasses import fields

import pandas as pd

from ragaskit.checks.agreement import Agreement, CorrectedChange
from ragaskit.render.blocks import Point
from ragaskit.report.parts import Audit
from ragaskit.study.browser import Mark
from ragaskit.wording import Wording

_MOST_NAMED = 2


def table(audit: Audit, say: Wording) -> pd.DataFrame:
    check = audit.evidence.judge_check
    rows = map(vars, [*check.levels.values(), *check.judges])
    return pd.DataFrame(rows, columns=[field.name for field in fields(Agreement)])


def changes(audit: Audit, say: Wording) -> pd.DataFrame:
    rows = map(vars, audit.evidence.judge_check.changes.values())
    return pd.DataFrame(rows, columns=[field.name for field in fields(CorrectedChange)])


def points(audit: Audit, say: Wording) -> Iterator[Point]:
    """What the conclusion says where the judge is not at fault. A fault is a finding."""
    check = audit.evidence.judge_check
    held = [change for change in check.changes.values() if change.outcome == "holds"]
    for change in held[:_MOST_NAMED]:
        yield Point("good", say("agreement.holds", **vars(change)))
    sound = [level for level in check.levels.values() if not (level.bias or level.is_like_chance)]
    for level in sound[:_MOST_NAMED]:
        key = "agreement.uncorrected" if math.isnan(level.corrected) else "agreement.within"
        yield Point("note", say(key, **vars(level)))
    for pair in check.judges[:_MOST_NAMED]:
        yield Point("note", say("agreement.two_judges", **vars(pair)))
    judged = [panel for panel in audit.evidence.panels if panel.metric.judged and panel.count]
    if judged and not check.levels:
        yield Point("note", say("agreement.unchecked"))


def marks(audit: Audit, say: Wording) -> Iterator[Mark]:
    """The browser's filter for the questions on which the judge and people disagree."""
    lines: dict[str, list[str]] = {}
    for panel, items in audit.evidence.judge_check.items.items():
        for place, item in items[items["disputed"]].iterrows():
            scores = {who: panel.to_scale(item[who]) for who in ("judge", "human")}
            line = say("agreement.mark", config=panel.config, metric=panel.metric.name, **scores)
            lines.setdefault(panel.questions.ids[place], []).append(line)
    if lines:
        notes = {question: say.sentences(*said) for question, said in lines.items()}
        yield Mark(say("agreement.filter"), notes)
