"""`ruler`: retrieval scored without a judge, overall and by category."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ragaskit.catalogue import CATEGORY, CONTEXTS, DOCUMENT, ID, KEYWORDS, QUESTION, TITLES
from ragaskit.checks.categories import Categories, column_named
from ragaskit.errors import InputError
from ragaskit.files import paths_in
from ragaskit.readers.load import Columns, Source, load
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document, records
from ragaskit.report.explore import behind_sentence
from ragaskit.retrieval import ruler_metrics
from ragaskit.retrieval.chunks import CONTENT, TITLE, read_corpus
from ragaskit.retrieval.ruler_metrics import (
    KEYWORD_HIT_RATE,
    RETRIEVAL_SCORE,
    RULER_METRICS,
    TOP1_MATCH,
    expected_documents,
    expected_keywords,
    lists,
    texts,
)
from ragaskit.study import Run, Study
from ragaskit.study.panel import Level, levels_of, panels_of
from ragaskit.wording import Wording, phrase

FORMAT = 1
_FIGURES = ["cases", "scored", RETRIEVAL_SCORE, "low", "high", KEYWORD_HIT_RATE, "top1_matches"]
_MISSES_SHOWN = 50


def ruler(
    rows: Source, corpus: Source | None = None, *, columns: Columns | None = None, lang: str = "en"
) -> "RulerSummary":
    """Score retrieved results against each case's expected keywords and document.

    Parameters
    ----------
    rows : path, DataFrame, list of dict or Study
        Cases with their results, in any form that `load` reads. A test set with no results
        gets the pre-flight alone.
    corpus : path, DataFrame or list, optional
        The chunks that were searched, to name what the cases expect but the corpus lacks.
    columns : dict, optional
        What a column holds, where its name does not say: `{"terms": "expected_keywords"}`.
    lang : {"en", "zh"}, default "en"
        The language that the summary shows itself in.

    Returns
    -------
    RulerSummary

    Examples
    --------
    >>> import ragaskit as rk
    >>> case = {"query": "How do I reset it?", "expected_keywords": "hold, five seconds",
    ...         "expected_doc": "Setup", "retrieved_contexts": ["Hold Reset."],
    ...         "retrieved_titles": ["setup.md"]}
    >>> rk.ruler([case]).table[["cases", "retrieval_score", "keyword_hit_rate", "top1_matches"]]
       cases  retrieval_score  keyword_hit_rate  top1_matches
    0      1             0.75               0.5           1.0
    """
    lang = Wording(lang).lang
    study = load(rows, columns)
    for run in study.runs:
        if KEYWORDS not in run.rows and DOCUMENT not in run.rows:
            raise InputError(
                f"the ruler needs the columns {KEYWORDS} and {DOCUMENT}, but {run.config} has "
                f"{', '.join(run.rows.columns)}. Name yours: columns={{'keywords': '{KEYWORDS}'}}"
            )
    ruler_metrics.require_scorable(study)
    attainable = None if corpus is None else _attainable(study, read_corpus(corpus))
    return RulerSummary(ruler_metrics.scored(study), attainable, paths_in(corpus), lang)


@dataclass(frozen=True)
class Attainable:
    """What the cases expect that the corpus does not hold, and so no retriever can find.

    Attributes
    ----------
    absent_keywords, absent_documents : dict
        For each that is absent, the ids of the cases that expect it.
    best : dict
        Each metric's highest mean that is still possible.
    untitled : bool
        Whether the corpus has no titles, so that the expected documents went unchecked.
    """

    absent_keywords: dict[str, list[str]]
    absent_documents: dict[str, list[str]]
    best: dict[str, float]
    untitled: bool


@dataclass(frozen=True, eq=False, repr=False)
class RulerSummary(Document):
    """What `ruler` found.

    Attributes
    ----------
    table, by_category, cases : DataFrame
        The figures by configuration, by category and by case.
    study : Study
        The scores. Pass it to `audit` to compare the configurations.
    attainable : Attainable or None
        Given a corpus, what it lacks.

    Examples
    --------
    >>> import ragaskit as rk
    >>> summary = rk.ruler([{"query": "Reset?", "expected_keywords": "hold, PIN"}], ["Hold it."])
    >>> summary.attainable.absent_keywords
    {'PIN': ['1']}
    """

    study: Study
    attainable: Attainable | None = None
    _corpus_files: tuple[Path, ...] = ()
    lang: str = "en"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per configuration. `low` and `high` bound the score on new cases, at 95%."""
        return pd.DataFrame(_figures(levels_of(self.study).values()), columns=["config", *_FIGURES])

    @cached_property
    def by_category(self) -> pd.DataFrame:
        """The same as `table`, with one row per configuration and category."""
        rows = []
        if self._grouped:
            levels = self._grouped.levels().fillna({CATEGORY: ""})
            for name, part in levels.groupby(CATEGORY, sort=False):
                rows += [{CATEGORY: name, **figures} for figures in _figures(part.itertuples())]
        return pd.DataFrame(rows, columns=["config", CATEGORY, *_FIGURES])

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per run and case: its scores, the keywords missed, and the first title."""
        return pd.concat(map(_case_table, self._measured or self.study.runs), ignore_index=True)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        say = Wording(lang or self.lang)
        settings = {run.config: dict(run.settings) for run in self.study.runs}
        configs = records(self.table)
        for row in configs:
            row["summary"] = self._sentence(row, say)
            row["settings"] = settings[row["config"]]
            row["categories"] = records(self._categories_of(row["config"]))
        return {
            "format": FORMAT,
            "configs": configs,
            "attainable": asdict(self.attainable) if self.attainable else None,
            "warnings": [point.text for point in self._points(say) if point.tone != "good"],
        }

    @property
    def _inputs(self) -> list[Path]:
        return [*self.study._inputs, *self._corpus_files]

    @property
    def _measured(self) -> list[Run]:
        return [run for run in self.study.runs if set(RULER_METRICS) & set(run.scores.columns)]

    @cached_property
    def _grouped(self) -> Categories | None:
        panels = [panel for panel in panels_of(self.study) if panel.metric.name in RULER_METRICS]
        return Categories(panels, CATEGORY) if panels and column_named(self.study, None) else None

    def _categories_of(self, config: str) -> pd.DataFrame:
        return self.by_category[self.by_category["config"] == config]

    def _outline(self, say: Wording) -> Page:
        points = self._points(say)
        blocks: list[Block] = [Points(points)] if points else []
        if not self._measured:
            ready = say("retrieval.no_results", n=len(self.study.runs[0]))
            return Page(say("retrieval.preflight"), [*blocks, Paragraph(ready, muted=True)])
        blocks += [Paragraph(self._sentence(row, say)) for row in records(self.table)]
        labels = ["config"] if len(self.table) > 1 else []
        if labels:
            blocks.append(_shown(self.table, labels, say))
        if len(self.by_category):
            blocks.append(Heading(say("retrieval.by_category")))
            blocks.append(_shown(self.by_category, [*labels, CATEGORY], say))
        blocks.append(Fold(say("retrieval.misses"), lambda: self._misses(say)))
        blocks.append(Paragraph(say("retrieval.legend"), muted=True))
        return Page(say("retrieval.title"), blocks)

    def _sentence(self, row: dict[str, Any], say: Wording) -> str:
        facts = row | {"top1": _count(row["top1_matches"])}
        if not row["scored"]:
            return say("retrieval.sentence.unscored", **facts)
        if row[KEYWORD_HIT_RATE] is None:
            return say("retrieval.sentence.top1", **facts)
        if row[RETRIEVAL_SCORE] is None:
            return say("retrieval.sentence.keywords", **facts)
        sentences = [phrase("retrieval.sentence.whole", **facts)]
        scores = self._categories_of(row["config"]).set_index(CATEGORY)[RETRIEVAL_SCORE].round(9)
        if scores.nunique() > 1:
            names = [_label(name, say) for name in scores.index[scores == scores.min()]]
            sentences.append(phrase("retrieval.sentence.weakest", names=names))
        return say.sentences(*sentences)

    def _points(self, say: Wording) -> list[Point]:
        faults = [say(fault) for run in self.study.runs for fault in ruler_metrics.faults(run)]
        points = [Point("warning", text) for text in dict.fromkeys(faults)]
        if self._grouped and self._grouped.behind:
            points.append(Point("warning", behind_sentence(self._grouped, say)))
        if self.attainable:
            points += _corpus_points(self.attainable, say)
        return points

    def _misses(self, say: Wording) -> list[Block]:
        worst = self.cases[list(RULER_METRICS)].mean(axis="columns")
        missed = self.cases.loc[worst[worst < 1].sort_values(kind="stable").index]
        if missed.empty:
            return [Paragraph(say("retrieval.no_misses"))]
        rows = []
        for case in records(missed.head(_MISSES_SHOWN)):
            keywords = say.format_field(case["missed_keywords"], "")
            title = say("retrieval.wrong_title", **case) if case[TOP1_MATCH] == 0 else ""
            rows.append([case["config"], case[ID], case[QUESTION], keywords, title])
        blocks: list[Block] = [Table(say.template("retrieval.misses_header"), rows)]
        if len(missed) > len(rows):
            blocks.append(Paragraph(say("common.more_rows", n=len(missed) - len(rows)), muted=True))
        return blocks


def _attainable(study: Study, corpus: pd.DataFrame) -> Attainable:
    testsets = {run.fingerprints["testset"]: run for run in study.runs}
    cases = pd.concat([run.rows for run in testsets.values()], ignore_index=True)
    titles = [title for title in corpus[TITLE].unique() if title]
    keywords: dict[str, list[str]] = {}
    documents: dict[str, list[str]] = {}
    best = {}
    if KEYWORDS in cases:
        wanted = expected_keywords(cases)
        keywords, best[KEYWORD_HIT_RATE] = _lacking(cases, wanted, corpus[CONTENT].tolist())
    if DOCUMENT in cases and titles:
        documents, best[TOP1_MATCH] = _lacking(cases, expected_documents(cases), titles)
    if len(best) == 2:
        best[RETRIEVAL_SCORE] = sum(best.values()) / 2
    return Attainable(keywords, documents, best, untitled=DOCUMENT in cases and not titles)


def _lacking(
    cases: pd.DataFrame, wanted: list[list[str]], corpus: Sequence[str]
) -> tuple[dict[str, list[str]], float]:
    """What is wanted but absent, with the cases that want it; and the best mean that is left."""
    nowhere = ruler_metrics.absent([word for words in wanted for word in words], corpus)
    expecting: dict[str, list[str]] = {}
    missed = []
    for case, words in zip(cases[ID], wanted, strict=True):
        missed.append([word for word in words if word in nowhere])
        for word in missed[-1]:
            expecting.setdefault(word, []).append(case)
    return expecting, float(np.nanmean(ruler_metrics.shares_hit(wanted, missed)))


def _corpus_points(attainable: Attainable, say: Wording) -> list[Point]:
    points = []
    absences = {"keywords": attainable.absent_keywords, "documents": attainable.absent_documents}
    for kind, absent in absences.items():
        named = [phrase("retrieval.expected_by", text=t, ids=ids) for t, ids in absent.items()]
        if named:
            points.append(Point("warning", say(f"retrieval.absent_{kind}", named=named)))
    if points:
        metric, best = list(attainable.best.items())[-1]
        points.append(Point("note", say("retrieval.best", metric=metric, best=best)))
    if attainable.untitled:
        points.append(Point("note", say("retrieval.untitled_corpus")))
    return points or [Point("good", say("retrieval.all_present"))]


def _figures(means: Iterable[Any]) -> list[dict[str, Any]]:
    """A row of `_FIGURES` for each configuration that has results. Nothing is rounded."""
    by_config: dict[str, dict[str, Level]] = {}
    for level in means:
        if level.metric in RULER_METRICS:
            by_config.setdefault(level.config, {})[level.metric] = level
    rows = []
    for config, levels in by_config.items():
        row: dict[str, Any] = {"config": config, **{m: level.mean for m, level in levels.items()}}
        row["cases"] = max(level.questions for level in levels.values())
        row["scored"] = max(level.scored for level in levels.values())
        if RETRIEVAL_SCORE in levels:
            row["low"], row["high"] = levels[RETRIEVAL_SCORE].low, levels[RETRIEVAL_SCORE].high
        if TOP1_MATCH in levels:
            row["top1_matches"] = round(levels[TOP1_MATCH].mean * levels[TOP1_MATCH].scored, 9)
        rows.append(row)
    return rows


def _case_table(run: Run) -> pd.DataFrame:
    rows, scores = run.rows, run.scores.reindex(columns=RULER_METRICS)
    missed = ruler_metrics.missed_keywords(expected_keywords(rows), lists(rows, CONTEXTS))
    searched = scores[KEYWORD_HIT_RATE].notna()
    table = {
        "config": run.config,
        "replay": run.replay,
        ID: rows[ID],
        QUESTION: texts(rows, QUESTION),
        CATEGORY: [category.strip() for category in texts(rows, CATEGORY)],
        **{metric: scores[metric] for metric in scores},
        "missed_keywords": [words if s else [] for words, s in zip(missed, searched, strict=True)],
        DOCUMENT: texts(rows, DOCUMENT),
        "first_title": [titles[0] if titles else None for titles in lists(rows, TITLES)],
    }
    return pd.DataFrame(table)


def _count(matches: float | None) -> str:
    """A count of matches, which replays that disagree make fractional."""
    return "–" if matches is None else f"{matches:,.1f}".removesuffix(".0")


def _label(name: str, say: Wording) -> str:
    return name or say("retrieval.no_category")


def _shown(table: pd.DataFrame, labels: list[str], say: Wording) -> Table:
    rows = []
    for row in records(table):
        interval = "–" if row["low"] is None else f"{row['low']:.2f} – {row['high']:.2f}"
        figures = [
            f"{row['scored']:,} / {row['cases']:,}",
            say.format_field(row[RETRIEVAL_SCORE], ".3f"),
            interval,
            say.format_field(row[KEYWORD_HIT_RATE], ".3f"),
            _count(row["top1_matches"]),
        ]
        rows.append([_label(row[label], say) for label in labels] + figures)
    header = [say(f"retrieval.label.{label}") for label in labels]
    return Table(header + say.template("retrieval.header"), rows)
