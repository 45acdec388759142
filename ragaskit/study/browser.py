"""The question browser: a study's questions as data for `browser.js`, and as tables without it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CATEGORY, CONTEXTS, ID, QUESTION, REFERENCE, Metric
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

# A filter's label, and by id the line that it shows on each of its questions.
Filter = tuple[str, Mapping[str, str]]


class Listing:
    """A study's questions with all their scores. A question's key is its number in `Study.keys`."""

    def __init__(
        self, study: Study, panels: list[Panel] | None = None, category: str | None = None
    ) -> None:
        self.study, self.category = study, category or CATEGORY
        self.panels = panels or panels_of(study)
        self.ids = study._ids  # by key
        # Each configuration and its panels, of which a test set with no scores has none.
        scored = {own[0].config: own for own in by_config(self.panels).values()}
        self.configs: dict[QuestionSet, list[Panel]] = {}
        for name in study.configs:
            own = scored.get(name, [])
            self.configs[own[0].questions if own else QuestionSet(name, study)] = own
        self.has_texts = any(
            len(run.verdicts) or run.digests.keys() & {REFERENCE, ANSWER, CONTEXTS}
            for run in study.runs
        )

    def block(
        self, say: Wording, limits: Limits, filters: Iterable[Filter] = (), title: str = ""
    ) -> Browser:
        """Return the browser as a part of a page. Nothing is worked out until it is shown."""
        return Browser(
            title,
            data=lambda: self.data(self._within(limits, say), say, limits.text_bytes, filters),
            fallback=partial(self._static_blocks, say, limits),
            folded=limits is GLANCE,
        )

    def page(self, say: Wording) -> Page:
        """Return the browser alone, for a notebook."""
        return Page(say("browser.title"), [self.block(say, NOTEBOOK)])

    @cached_property
    def _question_texts(self) -> pd.Series:
        return self._column(QUESTION)

    def _column(self, name: str) -> pd.Series:
        """Return a column by key, with each cell from the first configuration that has one."""
        cells = [questions.column(name).set_axis(questions.keys) for questions in self.configs]
        known: pd.Series = pd.concat(cells).dropna().astype("str")
        return known[~known.index.duplicated()].reindex(range(len(self.ids))).fillna("")

    def _join(self, panels: list[Panel], table: str, absent: float = np.nan) -> Floats:
        """Join the panels' tables of this name, with a row for each key and a column per run."""
        parts = []
        for panel in panels:
            parts.append(np.full((len(self.ids), len(panel.runs)), absent))
            parts[-1][panel.questions.keys] = getattr(panel, table)
        return np.hstack(parts)

    def _ranked(self, panels: list[Panel], say: Wording) -> Indices:
        """Order the keys: those that the page names, lack a score, changed most, and did worst."""
        missing, change, shortfall = np.zeros((3, len(self.ids)))
        for peers in by_metric(panels).values():
            merit = self._join(peers, "merit")
            change += np.nan_to_num(ranges(merit))
            shortfall += np.nan_to_num(1 - np.fmin.reduce(merit, 1))
            missing += self._join(peers, "gaps", 0).sum(1)
        order = np.lexsort((-shortfall, -(change / TOLERANCE).round(), missing == 0))
        named = pd.Index(self.ids).get_indexer(pd.Index(say.linked_ids()))
        return np.asarray(pd.unique(np.concatenate([named[named >= 0], order])))

    def _within(self, limits: Limits, say: Wording) -> Indices:
        """Return the keys that fit within the limits, the most wanted first."""
        order = self._ranked(self.panels, say)[: limits.questions]
        scores = np.zeros(len(self.ids))
        for panel in self.panels:
            scores[panel.questions.keys] += len(panel.runs)
        return order[: max(1, int((scores[order].cumsum() <= limits.scores).sum()))]

    def data(
        self, wanted: Indices, say: Wording, text_bytes: int, filters: Iterable[Filter] = ()
    ) -> dict[str, Any]:
        """Return what the script reads. There, a question goes by its place in `ids`."""
        keys = np.sort(wanted)
        place = {id_: at for at, id_ in enumerate(self.ids[keys])}
        # Causes of missing scores, and each question's versions of an input, are numbered as met.
        causes: dict[str, int] = {}
        versions: dict[tuple[str, int], dict[int, int]] = defaultdict(lambda: {0: -1})
        configs = [self._config(questions, keys, causes, versions) for questions in self.configs]

        pool: list[str] = []
        texts: dict[int, list[Any]] = {}
        no_texts = say("browser.no_texts") if self.has_texts else ""
        if say.texts and text_bytes:
            pool, texts = self._pooled_texts(wanted, text_bytes)
            no_texts = say("browser.some_texts", n=len(texts)) if len(texts) < len(keys) else ""
        hints = []
        if len(keys) < len(self.ids):
            hints.append(say("browser.some_questions", shown=len(keys), total=len(self.ids)))
        if any(config["own"] for config in configs):
            hints.append(say("browser.renamed"))
        questions = self._question_texts.iloc[keys]
        return {
            "words": say.template("browser.words"),
            "ids": list(map(safe, place)),
            "questions": [excerpt(safe(text), _LONGEST_QUESTION) for text in questions],
            "categories": list(map(safe, self._column(self.category).iloc[keys])),
            "metrics": [_scale(peers[0].metric) for peers in by_metric(self.panels).values()],
            "configs": configs,
            "causes": [safe(say(cause_phrase(cause))) if cause else "" for cause in causes],
            "named": [[place[id_] for id_ in own if id_ in place] for own in say.links or ()],
            "marks": [_filter(label, lines, place) for label, lines in filters if lines],
            "runs": list(map(safe, run_labels(self.study.runs).values())),
            "pool": list(map(safe, pool)),
            "texts": [texts.get(key) for key in keys.tolist()],
            "note": say.sentences(*hints, no_texts),
            "noTexts": no_texts,
        }

    def _config(
        self,
        questions: QuestionSet,
        keys: Indices,
        causes: dict[str, int],
        versions: dict[tuple[str, int], dict[int, int]],
    ) -> dict[str, Any]:
        """Return a configuration's data. Each list in it lines up with `asked`."""
        kept = np.flatnonzero(np.isin(questions.keys, keys))
        asked = np.searchsorted(keys, questions.keys[kept]).tolist()
        own_ids = questions.column(ID).to_numpy(dtype=object)[kept]
        renamed = np.flatnonzero(own_ids != questions.ids[kept])
        inputs = defaultdict(list)
        for name in (CONTEXTS, ANSWER):
            digests = questions.digests(name)
            for replay in [] if digests is None else digests[kept].T.tolist():
                numbers = []
                for at, digest in zip(asked, replay, strict=True):
                    seen = versions[name, at]  # a digest of 0 means that it was not asked
                    numbers.append(seen.setdefault(digest, len(seen) - 1))
                inputs[name].append(numbers)
        panels = self.configs[questions]
        return {
            "name": safe(questions.config),
            "runs": [self.study.runs.index(run) for run in questions.runs],
            "asked": asked,
            "own": {asked[at]: safe(own_ids[at]) for at in renamed},
            "scores": {safe(panel.metric.name): _cells(panel, kept, causes) for panel in panels},
            "inputs": inputs,
        }

    def _pooled_texts(self, wanted: Indices, room: int) -> tuple[list[str], dict[int, list[Any]]]:
        """Return each distinct text once, and by key the rows that refer to them by number."""
        numbers: dict[str, int] = {}

        def pooled(value: Any) -> Any:
            nonlocal room
            room -= 8
            if isinstance(value, dict):
                return {name: pooled(item) for name, item in value.items()}
            if isinstance(value, list):
                return [pooled(item) for item in value]
            if value not in numbers:
                numbers[value] = len(numbers)
                room -= len(value.encode(errors="replace"))
            return numbers[value]

        texts: dict[int, list[Any]] = {}
        for key, rows in self._rows(wanted):
            count = len(numbers)
            found = [[run, pooled(row)] for run, row in rows]
            if room < 0:
                return list(numbers)[:count], texts
            texts[key] = found
        return list(numbers), texts

    def _rows(self, wanted: Indices) -> Iterator[tuple[int, list[tuple[int, dict[str, Any]]]]]:
        """Yield each key with the rows that ask it: the number of the run, and the row's texts."""
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            found: dict[int, list[Any]] = {key: [] for key in batch.tolist()}
            for number, run in enumerate(self.study.runs):
                keys = self.study.keys[run]
                for row, texts in texts_of(run, np.flatnonzero(np.isin(keys, batch))).items():
                    found[keys[row]].append((number, texts))
            yield from found.items()

    def _static_blocks(self, say: Wording, limits: Limits) -> Iterator[Block]:
        """Yield what stands in for the browser in Markdown, and where scripts do not run."""
        for metric, peers in by_metric(self.panels).items():
            title = say("browser.static.title", metric=metric)
            table = partial(self._static_table, peers, say, limits.static_rows)
            if limits is NOTEBOOK:
                yield from [Heading(title, 3), *table()]
            else:
                yield Fold(title, table)
        if self.has_texts and not say.texts:
            yield Paragraph(say("browser.no_texts"), muted=True)
        elif self.has_texts and limits is PAGE:
            yield Fold(say("browser.static.texts"), partial(self._static_texts, say))

    def _static_table(self, panels: list[Panel], say: Wording, most: int) -> list[Block]:
        labels = run_labels(run for panel in panels for run in panel.runs)
        scores, asked = self._join(panels, "scores"), self._join(panels, "asked", 0)
        order = self._ranked(panels, say)
        order = order[asked[order].any(1)]
        shown = order[: max(1, min(most, _MOST_STATIC_CELLS // len(labels)))]
        rows = []
        for key in shown:
            row = [self.ids[key], excerpt(safe(self._question_texts[key]), 100)]
            for score, was_asked in zip(scores[key], asked[key], strict=True):
                row.append(say.format_field(panels[0].to_scale(score), ".2f") if was_asked else "")
            rows.append(row)
        header = [*say.template("browser.static.header"), *labels.values()]
        legend = say("browser.static.legend", shown=len(shown), total=len(order))
        return [Table(header, rows, anchors=True), Paragraph(legend, muted=True)]

    def _static_texts(self, say: Wording) -> Iterator[Block]:
        for key in self._ranked(self.panels, say)[:_MOST_STATIC_TEXTS]:
            page = Question(self.study, key)._outline(say)
            yield Fold(page.title, partial(list, page.blocks))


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


def _scale(metric: Metric) -> dict[str, Any]:
    """Describe a metric. `sign` is 1 if higher is better, -1 if lower is, and 0 if unknown."""
    sign = -1 if metric.lower_is_better else 1
    return {
        "name": safe(metric.name),
        "low": metric.low,
        "high": metric.high,
        "sign": sign if metric.direction_known else 0,
    }


def _filter(label: str, lines: Mapping[str, str], place: dict[str, int]) -> dict[str, Any]:
    """Give each distinct line once, with the places of its questions."""
    places = defaultdict(list)
    for id_, line in lines.items():
        if id_ in place:
            places[line].append(place[id_])
    return {"label": safe(label), "notes": [[safe(line), own] for line, own in places.items()]}


def _cells(panel: Panel, kept: Indices, causes: dict[str, int]) -> list[list[Any]]:
    """Return a list for each replay, of scores, None if not asked, or a cause's number as text."""
    scores = (panel.metric.low + panel.scores[kept] * panel.metric.span).round(4)
    why = np.full(panel.scores.shape, "", object)
    by_row = panel.by_row
    row_causes = np.where(
        by_row.out_of_range & (by_row.causes == ""), "out_of_range", by_row.causes
    )
    row_causes[by_row.out_of_scope & ~by_row.excluded] = "empty_reference"
    why[panel.rows.question, panel.rows.replay] = row_causes
    cells = scores.astype(object)
    cells[~panel.asked[kept]] = None
    gaps = panel.asked[kept] & np.isnan(scores)
    cells[gaps] = [str(causes.setdefault(cause, len(causes))) for cause in why[kept][gaps]]
    return list(cells.T.tolist())
