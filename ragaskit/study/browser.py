"""The question browser: a study's questions as data for its script, and as tables without it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CATEGORY, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.render.blocks import Block, Browser, Fold, Heading, Page, Paragraph, Table, safe
from ragaskit.render.document import Displayed
from ragaskit.stats import TOLERANCE, Floats, Indices
from ragaskit.stats.replays import ranges
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel, by_config, by_metric, panels_of
from ragaskit.study.question import Question, texts_of
from ragaskit.study.run import cause_phrase, run_labels
from ragaskit.study.study import Study
from ragaskit.text import excerpt
from ragaskit.wording import Wording


@dataclass(frozen=True)
class Limits:
    """How much a browser holds. The questions that findings name, then the worst, come first."""

    questions: int
    scores: int
    text_bytes: int  # of references, answers, contexts and reasons
    static_rows: int  # in each table for readers without scripts


PAGE = Limits(20_000, 500_000, 20_000_000, 200)
NOTEBOOK = Limits(10_000, 200_000, 5_000_000, 10)  # an output is saved with the notebook
GLANCE = Limits(500, 10_000, 0, 10)

_LONGEST_QUESTION = 300  # letters in the list; the texts have it whole
_MOST_STATIC_CELLS = 4000
_MOST_STATIC_TEXTS = 20
_BATCH = 1000  # questions whose texts are read at a time


@dataclass(frozen=True)
class Mark:
    """A filter that another part of a report adds, with a line to show on each question."""

    label: str
    notes: Mapping[str, str]  # by question id


class Listing:
    """A study's questions, each under its key in `Study.keys`, with all their scores."""

    def __init__(
        self,
        study: Study,
        panels: Sequence[Panel] | None = None,
        category: str | None = None,
    ) -> None:
        self.study, self.category = study, category or CATEGORY
        self.panels = panels_of(study) if panels is None else list(panels)

    def block(
        self,
        say: Wording,
        limits: Limits,
        marks: Iterable[Mark] = (),
        title: str = "",
    ) -> Browser:
        """Return the browser as a part of a page. Nothing is worked out until it is shown."""
        return Browser(
            title,
            data=lambda: self.data(self._chosen(say, limits), say, limits.text_bytes, marks),
            fallback=partial(self._static, say, limits),
            folded=limits is GLANCE,
        )

    def page(self, say: Wording) -> Page:
        """Return the browser alone, for a notebook."""
        return Page(say("browser.title"), [self.block(say, NOTEBOOK)])

    @cached_property
    def _question_sets(self) -> dict[QuestionSet, list[Panel]]:
        """Each configuration and its panels, of which a test set with no scores has none."""
        scored = {questions.config: questions for questions in by_config(self.panels)}
        question_sets = [
            scored.get(name) or QuestionSet(name, self.study) for name in self.study.configs
        ]
        return {
            questions: [p for p in self.panels if p.questions is questions]
            for questions in question_sets
        }

    @cached_property
    def _key_of(self) -> dict[str, int]:
        return {id_: key for key, id_ in enumerate(self.study._ids)}

    def _column(self, name: str) -> pd.Series:
        """Return each question's cell, from the first configuration that has one."""
        cells = [
            questions.column(name).set_axis(questions.keys) for questions in self._question_sets
        ]
        known: pd.Series = pd.concat(cells).dropna().astype("str")
        return known[~known.index.duplicated()].reindex(range(len(self.study._ids))).fillna("")

    def _by_key(self, panel: Panel, table: np.ndarray, absent: float = np.nan) -> Floats:
        spread = np.full((len(self.study._ids), table.shape[1]), absent)
        spread[panel.questions.keys] = table
        return spread

    def _ranked(self, panels: Sequence[Panel], first: Sequence[str]) -> Indices:
        """Order the keys: the ids in `first`, then by missing scores, changes and shortfall."""
        missing, change, shortfall = np.zeros((3, len(self.study._ids)))
        for peers in by_metric(list(panels)).values():
            merit = np.hstack([self._by_key(panel, panel.merit) for panel in peers])
            change += np.nan_to_num(ranges(merit))
            shortfall += np.nan_to_num(1 - np.fmin.reduce(merit, 1))
            for panel in peers:
                missing[panel.questions.keys] += panel.gaps.any(1)
        order = np.lexsort((-shortfall, -(change / TOLERANCE).round(), missing == 0))
        named = [self._key_of[id_] for id_ in first if id_ in self._key_of]
        return np.asarray(pd.unique(np.concatenate([np.array(named, np.intp), order])))

    def _chosen(self, say: Wording, limits: Limits) -> Indices:
        """Return the keys that fit within the limits, the most wanted first."""
        order = self._ranked(self.panels, say.linked_ids())[: limits.questions]
        scores = np.zeros(len(self.study._ids))
        for panel in self.panels:
            scores[panel.questions.keys] += len(panel.runs)
        return order[: max(1, int((scores[order].cumsum() <= limits.scores).sum()))]

    def data(
        self, wanted: Indices, say: Wording, text_bytes: int, marks: Iterable[Mark] = ()
    ) -> dict[str, Any]:
        """Return what the script reads. There a question goes by its place in `ids`."""
        keys = np.sort(wanted)
        ids = self.study._ids[keys].tolist()
        place = {id_: at for at, id_ in enumerate(ids)}
        causes: dict[str, int] = {}
        versions = {name: self._versions(name) for name in (CONTEXTS, ANSWER)}
        configs = [
            self._config(questions, keys, causes, versions) for questions in self._question_sets
        ]
        with_texts = say.texts and text_bytes > 0
        pool, texts = self._texts(wanted, text_bytes) if with_texts else ([], {})
        questions = self._column(QUESTION).iloc[keys]
        data = {
            "words": say.template("browser.words"),
            "ids": list(map(safe, ids)),
            "questions": [excerpt(safe(text), _LONGEST_QUESTION) for text in questions],
            "categories": list(map(safe, self._column(self.category).iloc[keys])),
            "metrics": list(map(_scale, by_metric(self.panels).values())),
            "configs": configs,
            "causes": [safe(say(cause_phrase(cause))) if cause else "" for cause in causes],
            "named": [[place[id_] for id_ in own if id_ in place] for own in say.links or ()],
            "marks": [_mark(mark, place) for mark in marks if mark.notes],
            "runs": list(map(safe, run_labels(self.study.runs).values())),
            "pool": pool,
            "texts": [texts.get(key) for key in keys.tolist()],
        }
        renamed = any(config["own"] for config in configs)
        return data | self._notes(len(keys), len(texts) if with_texts else None, renamed, say)

    def _notes(
        self, shown: int, with_texts: int | None, renamed: bool, say: Wording
    ) -> dict[str, Any]:
        """Say what is left out, and how to get it: over the list, and on a question."""
        notes, total = [], len(self.study._ids)
        if shown < total:
            notes.append(say("browser.some_questions", shown=shown, total=total))
        no_texts = ""
        if with_texts is None and self._has_texts:
            no_texts = say("browser.no_texts")
        elif with_texts is not None and with_texts < shown:
            no_texts = say("browser.some_texts", n=with_texts)
        if renamed:
            notes.append(say("browser.renamed"))
        return {"note": say.sentences(*notes, no_texts), "noTexts": no_texts}

    @property
    def _has_texts(self) -> bool:
        saved = {name for run in self.study.runs for name in run.digests}
        judged = any(len(run.verdicts) for run in self.study.runs)
        return judged or bool(saved & {REFERENCE, ANSWER, CONTEXTS})

    def _versions(self, column: str) -> pd.Series:
        """Number each question's distinct texts in a column 0, 1…, by key and fingerprint."""
        pairs = [pd.DataFrame({"key": np.empty(0, np.intp), "digest": np.empty(0, np.uint64)})]
        for questions in self._question_sets:
            digests = questions.digests(column)
            if digests is not None:
                keys = np.repeat(questions.keys, digests.shape[1])
                pairs.append(pd.DataFrame({"key": keys, "digest": digests.ravel()}))
        distinct = pd.concat(pairs).query("digest != 0").drop_duplicates()
        return distinct.groupby("key").cumcount().set_axis(pd.MultiIndex.from_frame(distinct))

    def _config(
        self,
        questions: QuestionSet,
        keys: Indices,
        causes: dict[str, int],
        versions: dict[str, pd.Series],
    ) -> dict[str, Any]:
        """Return a configuration's data. Each list in it lines up with `asked`."""
        kept = np.flatnonzero(np.isin(questions.keys, keys))
        asked = np.searchsorted(keys, questions.keys[kept]).tolist()
        own_ids = questions.column(ID).to_numpy(dtype=object)[kept]
        renamed = np.flatnonzero(own_ids != questions.ids[kept])
        inputs = {}
        for column, numbers in versions.items():
            digests = questions.digests(column)
            if digests is not None:
                inputs[column] = [
                    numbers.reindex(pd.MultiIndex.from_arrays([questions.keys[kept], replay]))
                    .fillna(-1)
                    .astype(int)
                    .tolist()
                    for replay in digests[kept].T
                ]
        return {
            "name": safe(questions.config),
            "runs": [self.study.runs.index(run) for run in questions.runs],
            "asked": asked,
            "own": {asked[at]: safe(own_ids[at]) for at in renamed},
            "scores": {
                safe(p.metric.name): _cells(p, kept, causes) for p in self._question_sets[questions]
            },
            "inputs": inputs,
        }

    def _texts(self, wanted: Indices, room: int) -> tuple[list[str], dict[int, list[Any]]]:
        """Return each distinct text once, and by key the rows that refer to those texts."""
        numbers: dict[str, int] = {}
        size = 0

        def pooled(value: Any) -> Any:
            nonlocal size
            size += 8
            if isinstance(value, dict):
                return {name: pooled(item) for name, item in value.items()}
            if isinstance(value, list):
                return [pooled(item) for item in value]
            if value not in numbers:
                numbers[value] = len(numbers)
                size += len(value.encode(errors="replace"))
            return numbers[value]

        texts: dict[int, list[Any]] = {}
        for key, rows in self._rows(wanted):
            before = len(numbers)
            found = [[run, pooled(row)] for run, row in rows]
            if size > room:
                return list(map(safe, list(numbers)[:before])), texts
            texts[key] = found
        return list(map(safe, numbers)), texts

    def _rows(self, wanted: Indices) -> Iterator[tuple[int, list[tuple[int, dict[str, Any]]]]]:
        """Yield each key with the texts of its rows, and the number of each row's run."""
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            found: dict[int, list[Any]] = {key: [] for key in batch.tolist()}
            for number, run in enumerate(self.study.runs):
                rows = np.flatnonzero(np.isin(self.study.keys[run], batch))
                for key, texts in zip(self.study.keys[run][rows], texts_of(run, rows), strict=True):
                    found[key].append((number, texts))
            yield from found.items()

    def _static(self, say: Wording, limits: Limits) -> Iterator[Block]:
        """Yield what stands in for the browser in Markdown, and where scripts do not run."""
        for metric, peers in by_metric(self.panels).items():
            title = say("browser.static.title", metric=metric)
            table = partial(self._static_table, peers, say, limits.static_rows)
            if limits is NOTEBOOK:
                yield from [Heading(title, 3), *table()]
            else:
                yield Fold(title, table)
        if not say.texts and self._has_texts:
            yield Paragraph(say("browser.no_texts"), muted=True)
        elif self._has_texts and limits is PAGE:
            yield Fold(say("browser.static.texts"), partial(self._static_texts, say))

    def _static_table(self, panels: list[Panel], say: Wording, most: int) -> list[Block]:
        labels = run_labels(run for panel in panels for run in panel.runs)
        scores = np.hstack([self._by_key(panel, panel.scores) for panel in panels])
        asked = np.hstack([self._by_key(panel, panel.asked, 0) for panel in panels]) > 0
        order = self._ranked(panels, say.linked_ids())
        order = order[asked[order].any(1)]
        shown = order[: max(1, min(most, _MOST_STATIC_CELLS // len(labels)))]
        rows = []
        for key, question in zip(shown, self._column(QUESTION).iloc[shown], strict=True):
            cells = []
            for score, was_asked in zip(scores[key], asked[key], strict=True):
                said = say.format_field(panels[0].to_scale(score), ".2f")
                cells.append(said if was_asked else "")
            rows.append([self.study._ids[key], excerpt(safe(question), 100), *cells])
        header = [*say.template("browser.static.header"), *labels.values()]
        legend = say("browser.static.legend", shown=len(shown), total=len(order))
        return [Table(header, rows, anchors=True), Paragraph(legend, muted=True)]

    def _static_texts(self, say: Wording) -> list[Block]:
        folds: list[Block] = []
        for key in self._ranked(self.panels, say.linked_ids())[:_MOST_STATIC_TEXTS]:
            page = Question(self.study, key)._outline(say)
            folds.append(Fold(page.title, partial(list, page.blocks)))
        return folds


class Explorer(Displayed):
    """A question browser for a notebook. Get one from `study.explore` or `report.explore`.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.load({"question": ["Who signs?", "When?"], "faithfulness": [1, 0.5]}).explore()
    <Browser of 2 questions: end a notebook cell with it>
    """

    def __init__(
        self, page: Callable[[Wording], Page], study: Study, texts: bool, lang: str
    ) -> None:
        self._page, self._study, self._texts = page, study, texts
        self.lang = Wording(lang).lang

    def _outline(self, say: Wording) -> Page:
        return self._page(say)

    def __repr__(self) -> str:
        return Wording(self.lang)("browser.repr", n=len(self._study._ids))


def _scale(peers: list[Panel]) -> dict[str, Any]:
    """Describe a metric. `sign` is 1 if higher is better, -1 if lower is, and 0 if unknown."""
    metric = peers[0].metric
    sign = -1 if metric.lower_is_better else 1
    return {
        "name": safe(metric.name),
        "low": metric.low,
        "high": metric.high,
        "sign": sign if metric.direction_known else 0,
    }


def _mark(mark: Mark, place: dict[str, int]) -> dict[str, Any]:
    questions: dict[str, list[int]] = {}
    for id_, note in mark.notes.items():
        if id_ in place:
            questions.setdefault(note, []).append(place[id_])
    notes = [[safe(note), places] for note, places in questions.items()]
    return {"label": safe(mark.label), "notes": notes}


def _cells(panel: Panel, kept: Indices, causes: dict[str, int]) -> list[list[Any]]:
    """Return a list for each replay, of scores, None if not asked, or a cause's number as text."""
    scores = (panel.metric.low + panel.scores[kept] * panel.metric.span).round(4)
    asked = panel.asked[kept]
    replays = []
    for at, run in enumerate(panel.runs):
        cells = scores[:, at].astype(object)
        cells[~asked[:, at]] = None
        why = np.full(len(run), "", object)
        why[panel.out_of_range(run)] = "out_of_range"
        if panel.metric.name in run.causes:
            recorded = run.causes[panel.metric.name]
            why = np.where(recorded.notna(), recorded, why)
        why[panel.out_of_scope(run) & ~panel.excluded(run)] = "empty_reference"
        by_question = np.full(len(panel.questions), "", object)
        by_question[panel.questions.places[run]] = why
        for row in np.flatnonzero(asked[:, at] & np.isnan(scores[:, at])):
            cells[row] = str(causes.setdefault(by_question[kept[row]], len(causes)))
        replays.append(cells.tolist())
    return replays
