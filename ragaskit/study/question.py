"""One question, opened across every run that asked it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit.catalogue import ANSWER, CONTEXTS, DOCUMENT, INPUTS, KEYWORDS, QUESTION, REFERENCE
from ragaskit.render.blocks import Block, Browser, Card, Heading, Page, Paragraph, Table
from ragaskit.render.document import Displayed
from ragaskit.stats import Indices
from ragaskit.study.run import LIST_COLUMNS, Run, cause_phrase, run_labels
from ragaskit.wording import Wording

if TYPE_CHECKING:
    from ragaskit.study.study import Study

_VERDICT = ["metric", "statement", "verdict", "reason"]


class Question(Displayed):
    """One question in every run: its scores, its texts and the judge's reasons.

    Get one from `Study.question`.

    Attributes
    ----------
    id : str
        The id that reports know it by.
    scores, contexts, verdicts : DataFrame
        Each has a row per run and metric, context or statement.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = {"question": ["Who signs?"], "contexts": [["Both sign."]], "faithfulness": [1]}
    >>> rk.load(rows).question(1).contexts["context"].tolist()
    ['Both sign.']
    """

    def __init__(self, study: Study, key: int) -> None:
        self.id: str = study._ids[key]
        self.lang = study.lang
        self._study, self._key = study, key
        # Each row that asks it: the run, the row's place there, and its texts.
        self._rows: list[tuple[Run, int, dict[str, Any]]] = []
        for run in study.runs:
            for row, texts in texts_of(run, np.flatnonzero(study.keys[run] == key)).items():
                self._rows.append((run, row, texts))
        self._labels = run_labels(run for run, _, _ in self._rows)

    @property
    def scores(self) -> pd.DataFrame:
        """One row per run and metric."""
        rows = []
        for run, row, _ in self._rows:
            for metric in run.scores.columns:
                rows.append((run.config, run.replay, metric, run.scores[metric].iloc[row]))
        return pd.DataFrame(rows, columns=["config", "replay", "metric", "score"])

    @property
    def contexts(self) -> pd.DataFrame:
        """One row per run and retrieved context."""
        rows = []
        for run, _, texts in self._rows:
            for rank, context in enumerate(texts.get(CONTEXTS, ()), 1):
                rows.append((run.config, run.replay, rank, context))
        return pd.DataFrame(rows, columns=["config", "replay", "rank", "context"])

    @property
    def verdicts(self) -> pd.DataFrame:
        """One row per run and statement, with the judge's verdict and reason."""
        rows = []
        for run, row, _ in self._rows:
            for verdict in run.verdicts.loc[run.verdicts["row"] == row, _VERDICT].to_numpy():
                rows.append((run.config, run.replay, *verdict))
        return pd.DataFrame(rows, columns=["config", "replay", *_VERDICT])

    def _outline(self, say: Wording) -> Page:
        blocks = [
            self._score_table(say),
            *self._input_card(say),
            *self._context_list(say),
            *self._verdict_table(say),
        ]
        return Page(say("study.question.title", id=self.id), blocks)

    def _glance(self, say: Wording) -> Page:
        from ragaskit.study.browser import NOTEBOOK, Listing  # it imports this module

        def data() -> dict[str, Any]:
            listing = Listing(self._study)
            return listing.data(np.array([self._key]), say, NOTEBOOK.text_bytes) | {"alone": True}

        page = self._outline(say)
        return Page(page.title, [Browser("", data, lambda: page.blocks)])

    def _score_table(self, say: Wording) -> Table:
        metrics = list(self.scores["metric"].unique())
        rows = []
        for run, row, _ in self._rows:
            rows.append([self._labels[run], *(_score(run, row, name, say) for name in metrics)])
        return Table([say("study.question.run"), *metrics], rows)

    def _versions(self, column: str) -> dict[str, list[str]]:
        """Return each distinct text of an input, with the runs that had it."""
        versions: dict[str, list[str]] = {}
        for run, _, texts in self._rows:
            if column in texts:
                text = ", ".join(texts[column]) if column == KEYWORDS else texts[column]
                versions.setdefault(text, []).append(self._labels[run])
        return versions

    def _input_card(self, say: Wording) -> Iterator[Block]:
        fields = []
        for column in (REFERENCE, KEYWORDS, DOCUMENT, ANSWER):
            versions, label = self._versions(column), say(f"browser.words.{column}")
            for text, runs in versions.items():
                whose = say("study.question.whose", label=label, runs=runs)
                fields.append((label if len(versions) == 1 else whose, text or say("study.empty")))
        asked = next(iter(self._versions(QUESTION)), "")
        if asked or fields:
            yield Card("note", asked or say("study.question.title", id=self.id), fields=fields)

    def _context_list(self, say: Wording) -> Iterator[Block]:
        ranks: dict[str, list[str]] = {}
        for run, _, texts in self._rows:
            for rank, context in enumerate(texts.get(CONTEXTS, ()), 1):
                said = say("study.question.rank", rank=rank, run=self._labels[run])
                ranks.setdefault(context, []).append(said)
        if ranks:
            yield Heading(say("browser.words.retrieved_contexts"), 3)
        for context, places in ranks.items():
            yield Paragraph(say.format_field(places, "clauses"), muted=True)
            yield Paragraph(context)

    def _verdict_table(self, say: Wording) -> Iterator[Block]:
        runs_of: dict[tuple[str, ...], list[str]] = {}
        for run, _, texts in self._rows:
            for verdict in texts.get("verdicts", ()):
                runs_of.setdefault(tuple(verdict), []).append(self._labels[run])
        if not runs_of:
            yield Paragraph(say("browser.words.no_reasons"), muted=True)
            return
        rows = [[*verdict, say.format_field(runs, "")] for verdict, runs in sorted(runs_of.items())]
        yield Heading(say("browser.words.verdicts"), 3)
        yield Table(say.template("study.question.verdict_header"), rows)


def texts_of(run: Run, rows: Indices) -> dict[int, dict[str, Any]]:
    """Return, by row, its inputs, and its `verdicts` as lists of four texts."""
    found: dict[int, dict[str, Any]] = {row: {} for row in rows.tolist()}
    for column in INPUTS:
        if column not in run.digests:
            continue
        cells = pa.array(run.rows[column].iloc[rows]).to_pylist()
        for texts, cell in zip(found.values(), cells, strict=True):
            if isinstance(cell, list):
                texts[column] = [item or "" for item in cell]
            elif cell is not None or column not in LIST_COLUMNS:
                texts[column] = cell or ""
    verdicts = run.verdicts.loc[run.verdicts["row"].isin(rows), ["row", *_VERDICT]]
    for row, *cells in verdicts.to_numpy():
        found[row].setdefault("verdicts", []).append(list(map(_as_text, cells)))
    return found


def _as_text(cell: str | float | None) -> str:
    if pd.isna(cell):
        return ""
    return cell if isinstance(cell, str) else f"{cell:g}"


def _score(run: Run, row: int, metric: str, say: Wording) -> str:
    if metric not in run.scores:
        return ""
    score = run.scores[metric].iloc[row]
    if pd.notna(score):
        return f"{score:.3f}"
    cause = run.causes[metric].iloc[row] if metric in run.causes else None
    return say(cause_phrase(cause)) if isinstance(cause, str) else "–"
