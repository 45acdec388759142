"""Per-question evidence, folded away: the questions whose scores differ or are missing."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ragaskit.catalogue import QUESTION
from ragaskit.checks.pair import by_test_set, common_places
from ragaskit.render.blocks import Block, Fold, Paragraph, Table
from ragaskit.report.parts import Audit
from ragaskit.stats import TOLERANCE
from ragaskit.stats.replays import ranges
from ragaskit.study.panel import Panel, by_metric
from ragaskit.text import excerpt
from ragaskit.wording import Wording

_MOST_QUESTIONS = 200
_MOST_CELLS = 4000  # per metric, so that the page stays small however many runs there are


def blocks(audit: Audit, say: Wording) -> Iterator[Fold]:
    for metric, peers in by_metric(audit.evidence.panels).items():
        yield Fold(say("tables.questions.title", metric=metric), partial(_tables, peers, say))


def _tables(peers: list[Panel], say: Wording) -> list[Block]:
    """A table for each test set: configurations with no question in common stand apart."""
    return [block for related in by_test_set(peers) for block in _table(related, say)]


def _table(panels: list[Panel], say: Wording) -> list[Block]:
    roster = panels[0].roster
    columns, names = [], []
    for panel in panels:
        here, there = common_places(roster, panel.roster)
        scores = np.full((len(roster), len(panel.runs)), np.nan)
        scores[here] = panel.metric.low + panel.scores[there] * panel.metric.span
        columns.append(scores)
        names += [panel.config + (f" #{r.replay}" if panel.runs[1:] else "") for r in panel.runs]
    scores = np.hstack(columns)
    spread = np.nan_to_num(ranges(scores))
    shortfall = np.nan_to_num(1 - np.fmin.reduce(panels[0].merit, 1))
    order = np.lexsort((-shortfall, -(spread / TOLERANCE).round(), ~np.isnan(scores).any(1)))
    shown = order[: min(_MOST_QUESTIONS, _MOST_CELLS // len(names))]
    texts = roster.column(QUESTION).iloc[shown]
    rows = [
        [
            id_,
            "" if pd.isna(text) else excerpt(text, 100),
            *(say.format_field(s, ".2f") for s in row),
        ]
        for id_, text, row in zip(roster.named(shown), texts, scores[shown].tolist(), strict=True)
    ]
    legend = say(
        "tables.questions.legend", shown=len(shown), total=len(roster), config=roster.config
    )
    return [
        Table([*say.template("tables.questions.header"), *names], rows),
        Paragraph(legend, muted=True),
    ]
