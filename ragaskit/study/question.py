"""One question, opened across every run that asked it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION, REFERENCE
from ragaskit.render.blocks import Block, Card, Heading, Page, Paragraph, Table
from ragaskit.render.document import Displayed
from ragaskit.study.run import Run, cause_phrase
from ragaskit.text import excerpt
from ragaskit.wording import Wording


@dataclass(frozen=True, eq=False, repr=False)
class Question(Displayed):
    id: str
    places: list[tuple[Run, int]]  # each run that asked it, and the row

    @property
    def scores(self) -> pd.DataFrame:
        """One row per run and metric."""
        rows = [
            (run.config, run.replay, metric, run.scores[metric].iloc[at])
            for run, at in self.places
            for metric in run.scores.columns
        ]
        return pd.DataFrame(rows, columns=["config", "replay", "metric", "score"])

    @property
    def contexts(self) -> pd.DataFrame:
        """One row per run and retrieved context."""
        rows = [
            (run.config, run.replay, rank, context)
            for run, at in self.places
            for rank, context in enumerate(_contexts(run, at), 1)
        ]
        return pd.DataFrame(rows, columns=["config", "replay", "rank", "context"])

    @property
    def verdicts(self) -> pd.DataFrame:
        """One row per run and statement, with the judge's verdict and reason."""
        columns = ["metric", "statement", "verdict", "reason"]
        rows = [
            (run.config, run.replay, *verdict)
            for run, at in self.places
            for verdict in run.verdicts.loc[run.verdicts["row"] == at, columns].to_numpy()
        ]
        return pd.DataFrame(rows, columns=["config", "replay", *columns])

    def _outline(self, say: Wording) -> Page:
        blocks = [
            *self._inputs(say),
            self._score_table(say),
            *self._context_table(say),
            *self._verdict_table(say),
        ]
        return Page(say("study.question.title", id=self.id), blocks)

    def _name(self, run: Run) -> str:
        replayed = any(other.config == run.config and other is not run for other, _ in self.places)
        return f"{run.config} #{run.replay}" if replayed else run.config

    def _versions(self, column: str) -> dict[str, list[str]]:
        """Each distinct text of an input, with the runs that had it."""
        versions: dict[str, list[str]] = {}
        for run, at in self.places:
            if column in run.rows:
                text = run.rows[column].iloc[at]
                versions.setdefault("" if pd.isna(text) else text, []).append(self._name(run))
        return versions

    def _inputs(self, say: Wording) -> Iterator[Block]:
        fields = []
        for column in (REFERENCE, ANSWER):
            versions, label = self._versions(column), say(f"study.question.{column}")
            for text, runs in versions.items():
                whose = say("study.question.whose", label=label, runs=runs)
                fields.append((label if len(versions) == 1 else whose, text or say("study.empty")))
        if asked := next(iter(self._versions(QUESTION)), None):
            yield Card("note", asked, fields=fields)

    def _score_table(self, say: Wording) -> Table:
        metrics = list(dict.fromkeys(m for run, _ in self.places for m in run.scores.columns))
        rows = [
            [self._name(run), *(_score(run, at, metric, say) for metric in metrics)]
            for run, at in self.places
        ]
        return Table([say("study.question.run"), *metrics], rows)

    def _context_table(self, say: Wording) -> Iterator[Block]:
        places = [(run, at) for run, at in self.places if CONTEXTS in run.rows]
        retrieved = [_contexts(run, at) for run, at in places]
        rows = [
            [excerpt(context), *(_rank(context, found) for found in retrieved)]
            for context in dict.fromkeys(context for found in retrieved for context in found)
        ]
        if rows:
            names = [self._name(run) for run, _ in places]
            yield Heading(say("study.question.contexts"), 3)
            yield Table([say("study.question.context"), *names], rows)

    def _verdict_table(self, say: Wording) -> Iterator[Block]:
        rulings: dict[tuple[str, ...], list[str]] = {}
        names = {(run.config, run.replay): self._name(run) for run, _ in self.places}
        verdicts = self.verdicts.fillna("").to_numpy()
        for config, replay, metric, statement, verdict, reason in verdicts:
            shown = f"{verdict:g}" if isinstance(verdict, int | float) else verdict
            ruling = (metric, excerpt(statement), shown, reason)
            rulings.setdefault(ruling, []).append(names[config, replay])
        if not rulings:
            yield Paragraph(say("study.question.no_reasons"), muted=True)
            return
        rows = [[*ruling, say.format_field(runs, "")] for ruling, runs in sorted(rulings.items())]
        yield Heading(say("study.question.verdicts"), 3)
        yield Table(say.template("study.question.verdict_header"), rows)


def _contexts(run: Run, at: int) -> list[str]:
    cell = run.rows[CONTEXTS].iloc[at] if CONTEXTS in run.rows else None
    return cell if isinstance(cell, list) else []


def _rank(context: str, retrieved: list[str]) -> str:
    return str(retrieved.index(context) + 1) if context in retrieved else "–"


def _score(run: Run, at: int, metric: str, say: Wording) -> str:
    if metric not in run.scores:
        return ""
    if pd.notna(score := run.scores[metric].iloc[at]):
        return f"{score:.3f}"
    cause = run.causes[metric].iloc[at] if metric in run.causes else None
    return say(cause_phrase(cause)) if isinstance(cause, str) else "–"
