"""Check 4 as a figure: every question's score in every run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ragaskit.checks.evidence import Evidence
from ragaskit.checks.noise import has_telling_flips
from ragaskit.checks.pair import by_test_set
from ragaskit.errors import InputError
from ragaskit.plot import canvas, subject
from ragaskit.plot.canvas import BLUE, GREY, MOST_ROWS, ORANGE, Row
from ragaskit.plot.names import short, shortened
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.stats.replays import ranges
from ragaskit.study.panel import Panel, Places
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_QUESTIONS = 50
_LETTER_POINTS = 5
_CELL = np.array([(-0.45, -0.43), (0.45, -0.43), (0.45, 0.43), (-0.45, 0.43)])
_MARKS: dict[str, dict[str, Any]] = {
    "flip": {"marker": "D", "color": ORANGE, "markersize": 5, "mec": "white", "mew": 0.7},
    "missing": {"marker": "x", "color": ORANGE, "mew": 1.6},
    "excluded": {"marker": "_", "color": GREY},
}


@dataclass(frozen=True)
class _Cells:
    """Tables with a row per question that any of the panels asked, and a column per run."""

    ids: np.ndarray
    merit: Floats
    missing: Flags
    excluded: Flags
    flipped: Flags

    @classmethod
    def of(cls, panels: list[Panel], evidence: Evidence) -> _Cells:
        keys = pd.Index(np.concatenate([panel.roster.keys for panel in panels]))
        first = ~keys.duplicated()

        def joined(tables: Iterable[np.ndarray], absent: float | bool) -> np.ndarray:
            frames = (pd.DataFrame(t, p.roster.keys) for t, p in zip(tables, panels, strict=True))
            return np.hstack([frame.reindex(keys[first], fill_value=absent) for frame in frames])

        return cls(
            np.concatenate([panel.roster.ids for panel in panels])[first],
            joined((panel.merit for panel in panels), np.nan),
            joined((panel.gaps for panel in panels), False),
            joined((panel.asked & ~panel.in_scope for panel in panels), False),
            joined((_flipped(panel, evidence) for panel in panels), False),
        )

    def telling(self) -> Places:
        """The questions to show: by turns one that varies, one that flips and one with no score."""
        spread = np.nan_to_num(ranges(self.merit))
        kinds = (spread * (spread > TOLERANCE), self.flipped.sum(1), self.missing.sum(1))
        ranked = [
            np.argsort(-kind, kind="stable")[: min(np.count_nonzero(kind), _MOST_QUESTIONS)]
            for kind in kinds
        ]
        worst = np.argsort(np.fmin.reduce(self.merit, 1), kind="stable")[:_MOST_QUESTIONS]
        order = dict.fromkeys(at for at in chain(*zip_longest(*ranked), worst) if at is not None)
        return np.sort(list(order)[:_MOST_QUESTIONS])

    def named(self, questions: Iterable[str | int]) -> Places:
        wanted = [str(questions)] if isinstance(questions, str | int) else list(map(str, questions))
        if not 0 < len(wanted) <= _MOST_QUESTIONS:
            raise InputError(f"questions must be 1 to {_MOST_QUESTIONS} ids, not {len(wanted)}")
        if unknown := set(wanted) - set(self.ids):
            examples = ", ".join(self.ids[:5])
            raise InputError(f"no question has the id {min(unknown)!r}; ids look like {examples}")
        return np.array([np.argmax(self.ids == id_) for id_ in wanted])


def verdicts(
    data: object,
    metric: str | None = None,
    *,
    questions: Iterable[str | int] | None = None,
    ax: Axes | None = None,
    lang: str | None = None,
) -> Axes:
    """A heat map of questions by runs. Flips are marked, and a missing score is not a zero.

    Of more than 50 questions it shows the most telling, or the ids in `questions`. Of several
    test sets it shows the one with most runs.

    >>> import pandas as pd, ragaskit as rk
    >>> runs = [pd.DataFrame({"faithfulness": scores}) for scores in ([1, 0, None], [1, 1, 0])]
    >>> marks = rk.plot.verdicts({"hybrid": runs}).lines
    >>> {mark.get_label(): mark.get_xdata().tolist() for mark in marks}
    {'Flips between replays': [1, 1], 'Missing': [2]}
    """
    evidence, say = subject.read(data, lang)
    every = subject.peers(evidence, metric)
    panels = max(by_test_set(every), key=lambda group: sum(len(panel.runs) for panel in group))
    cells = _Cells.of(panels, evidence)
    columns = cells.telling() if questions is None else cells.named(questions)
    runs = [(panel, at) for panel in panels for at in range(len(panel.runs))]
    kept = canvas.foremost(range(len(runs)), lambda run: runs[run][1], MOST_ROWS)
    shown = np.ix_(columns, np.array(kept))

    ax = canvas.axes(ax)
    names = shortened(evidence.study.configs)
    rows = [_row(*runs[run], names, say) for run in kept]
    canvas.lay_out(ax, rows, inches=0.27 if len(rows) < 16 else 0.2, width=0.145 * len(columns))
    _paint(ax, cells.merit[shown], say)
    marks = {"flip": cells.flipped, "missing": cells.missing, "excluded": cells.excluded}
    for name, where in marks.items():
        xs, ys = where[shown].nonzero()
        canvas.dots(ax, xs, ys, say(f"plot.{name}"), **_MARKS[name])
    ids = [short(id_, 14) for id_ in cells.ids[columns]]
    upright = (max(map(cell_len, ids)) + 1) * len(ids) > 75
    ax.set_xticks(range(len(ids)), ids, rotation=90 if upright else 0)
    ax.set_xlim(-0.5, len(ids) - 0.5)
    tall = _LETTER_POINTS * max(map(cell_len, ids)) if upright else 0
    title = say("plot.verdicts.title", metric=short(panels[0].metric.name))
    if len(kept) < (total := sum(len(panel.runs) for panel in every)):
        title = say("plot.verdicts.cut", title=title, shown=len(kept), total=total)
    key = "some" if questions is None and len(ids) < len(cells.ids) else "all"
    xlabel = say(f"plot.verdicts.{key}", shown=len(ids), total=len(cells.ids))
    canvas.finish(ax, title, xlabel, legend_columns=6, below=tall)
    ax.tick_params(axis="x", length=0, labelsize=canvas.SIZE - 1.5)
    ax.spines["bottom"].set_visible(False)
    return ax


def _flipped(panel: Panel, evidence: Evidence) -> Flags:
    """The scores that differ from their question's usual one."""
    if not panel.runs[1:] or not has_telling_flips(panel, evidence.replayed[panel]):
        return np.zeros(panel.scores.shape, dtype=bool)
    usual = pd.DataFrame(panel.scores).median(axis=1).to_numpy()
    return np.abs(panel.scores - usual[:, None]) > TOLERANCE / 2


def _row(panel: Panel, at: int, names: dict[str, str], say: Wording) -> Row:
    replay = f" #{panel.runs[at].replay}" if panel.runs[1:] else ""
    counts = {"full": panel.full[:, at].sum(), "scored": (~np.isnan(panel.scores[:, at])).sum()}
    return Row(names[panel.config] + replay, say("plot.verdicts.note", **counts))


def _paint(ax: Axes, merit: Floats, say: Wording) -> None:
    """Shades are transparent, so that they lie between the full colour and any background."""
    from matplotlib.collections import PolyCollection

    full, zero = merit >= 1 - TOLERANCE, merit <= TOLERANCE
    partial = ~(full | zero | np.isnan(merit))
    shades = {
        "full": (full, [(BLUE, 1.0)]),
        "partial": (partial, [(BLUE, 0.2 + 0.6 * score) for score in merit[partial]]),
        "zero": (zero, [(GREY, 0.2)]),
    }
    for name, (where, colours) in shades.items():
        if where.any():
            corners = list(np.argwhere(where)[:, None, :] + _CELL)
            label = say(f"plot.verdicts.{name}")
            cells = PolyCollection(corners, facecolors=colours, linewidths=0, label=label)
            ax.add_collection(cells, autolim=False).set_clip_on(False)
