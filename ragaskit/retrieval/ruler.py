"""`ruler`: retrieval scored without a judge, overall and by category."""

from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from ragaskit.catalogue import CATEGORY, CONTEXTS, DOCUMENT, ID, KEYWORDS, QUESTION, TITLES
from ragaskit.checks.categories import LEVEL_COLUMNS, Categories, column_named
from ragaskit.errors import InputError, require_count
from ragaskit.files import paths_in
from ragaskit.readers.load import Columns, Source, load
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document, records
from ragaskit.report.explore import behind_sentence
from ragaskit.retrieval import ruler_metrics
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, TITLE, read_corpus
from ragaskit.retrieval.ruler_metrics import (
    EXPECTED_IDS,
    KEYWORD_HIT_RATE,
    RETRIEVAL_SCORE,
    RULER_METRICS,
    TOP1_MATCH,
    absent_from,
    lists,
    rank_metrics,
    texts,
)
from ragaskit.study import Run, Study
from ragaskit.study.panel import Panel, panels_of
from ragaskit.wording import Wording, phrase

FORMAT = 1
_FIGURES = ["cases", "scored", RETRIEVAL_SCORE, "low", "high", KEYWORD_HIT_RATE, "top1_matches"]
_MISSES_SHOWN = 50


def ruler(
    rows: Source,
    corpus: Source | None = None,
    *,
    k: int = 3,
    columns: Columns | None = None,
    lang: str = "en",
) -> "RulerSummary":
    """Score retrieved results against each case's expected keywords, documents or chunk ids.

    Parameters
    ----------
    rows : path, DataFrame, list of dict or Study
        Cases with their results, in any form that `load` reads. A test set with no results
        gets the pre-flight alone.
    corpus : path, DataFrame or list, optional
        The chunks that were searched, to name what the cases expect but the corpus lacks.
    k : int, default 3
        How many results count for hit@k and nDCG@k.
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
    require_count("k", k)
    study = load(rows, columns)
    for run in study.runs:
        if not {KEYWORDS, DOCUMENT, EXPECTED_IDS} & set(run.rows.columns):
            raise InputError(
                f"the ruler needs the columns {KEYWORDS} and {DOCUMENT}, or {EXPECTED_IDS}, but "
                f"{run.config} has {', '.join(run.rows.columns)}. "
                f"Name yours: columns={{'keywords': '{KEYWORDS}'}}"
            )
    ruler_metrics.require_scorable(study)
    attainable = None if corpus is None else _check_corpus(study, read_corpus(corpus))
    return RulerSummary(ruler_metrics.add_scores(study, k), attainable, k, paths_in(corpus), lang)


@dataclass(frozen=True)
class Attainable:
    """What the cases expect that the corpus does not hold, and so no retriever can find.

    Attributes
    ----------
    absent_keywords, absent_documents, absent_ids : dict
        For each that is absent, the ids of the cases that expect it.
    best : dict
        Each metric's highest mean that is still possible.
    untitled : bool
        Whether the corpus has no titles, so that the expected documents went unchecked.
    """

    absent_keywords: dict[str, list[str]]
    absent_documents: dict[str, list[str]]
    absent_ids: dict[str, list[str]]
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
    _k: int = 3
    _corpus_files: tuple[Path, ...] = ()
    lang: str = "en"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per configuration. `low` and `high` bound the score on new cases, at 95%."""
        levels = pd.DataFrame([vars(panel.level) for panel in self._panels], columns=LEVEL_COLUMNS)
        return _pivot_levels(levels, ["config"], self._k)

    @cached_property
    def by_category(self) -> pd.DataFrame:
        """The same as `table`, with one row per configuration and category."""
        levels = pd.DataFrame(columns=LEVEL_COLUMNS)
        if self._categories:
            levels = self._categories.levels().fillna({CATEGORY: ""})
        return _pivot_levels(levels, ["config", CATEGORY], self._k)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per run and case: its scores, the keywords missed, and the first title."""
        tables = [_case_table(run, self._metrics) for run in self._scored_runs or self.study.runs]
        return pd.concat(tables, ignore_index=True)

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
            "warnings": [point.text for point in self._warnings(say) if point.tone != "good"],
        }

    @property
    def _inputs(self) -> list[Path]:
        return [*self.study._inputs, *self._corpus_files]

    @property
    def _metrics(self) -> list[str]:
        return [*RULER_METRICS, *rank_metrics(self._k)]

    @property
    def _scored_runs(self) -> list[Run]:
        return [run for run in self.study.runs if set(self._metrics) & set(run.scores.columns)]

    @cached_property
    def _panels(self) -> list[Panel]:
        return [panel for panel in panels_of(self.study) if panel.metric.name in self._metrics]

    @cached_property
    def _categories(self) -> Categories | None:
        has_any = self._panels and column_named(self.study, None)
        return Categories(self._panels, CATEGORY) if has_any else None

    def _categories_of(self, config: str) -> pd.DataFrame:
        return self.by_category[self.by_category["config"] == config]

    def _outline(self, say: Wording) -> Page:
        warnings = self._warnings(say)
        blocks: list[Block] = [Points(warnings)] if warnings else []
        if not self._scored_runs:
            ready = say("retrieval.no_results", n=len(self.study.runs[0]))
            return Page(say("retrieval.preflight"), [*blocks, Paragraph(ready, muted=True)])
        blocks += [Paragraph(self._sentence(row, say)) for row in records(self.table)]
        labels = ["config"] if len(self.table) > 1 else []
        if labels:
            blocks.append(_format_table(self.table, labels, self._k, say))
        if len(self.by_category):
            blocks.append(Heading(say("retrieval.by_category")))
            blocks.append(_format_table(self.by_category, [*labels, CATEGORY], self._k, say))
        blocks.append(Fold(say("retrieval.misses"), lambda: self._misses(say)))
        blocks.append(Paragraph(say("retrieval.legend"), muted=True))
        return Page(say("retrieval.title"), blocks)

    def _sentence(self, row: dict[str, Any], say: Wording) -> str:
        """Sum up one row of `table`, in terms of the metrics that it has."""
        if not row["scored"]:
            return say("retrieval.sentence.unscored", **row)
        kind = "ids"
        if row[RETRIEVAL_SCORE] is not None:
            kind = "whole"
        elif row[KEYWORD_HIT_RATE] is not None:
            kind = "keywords"
        elif row["top1_matches"] is not None:
            kind = "top1"
        top1 = _format_count(row["top1_matches"])
        sentences = [phrase(f"retrieval.sentence.{kind}", top1=top1, **row)]
        hit, mrr, ndcg = (row[name] for name in rank_metrics(self._k))
        if mrr is not None:
            run = next(run for run in self._scored_runs if run.config == row["config"])
            key = f"retrieval.ranks.{ruler_metrics.ranked_by(run.rows)}"
            sentences.append(phrase(key, k=self._k, hit=hit, mrr=mrr, ndcg=ndcg))
        # A category that is behind by more than chance gets a warning instead.
        if self._categories and not self._categories.behind:
            table = self._categories_of(row["config"])
            scores = table[RETRIEVAL_SCORE].round(9)
            if scores.nunique() > 1:
                names = [_label(name, say) for name in table[CATEGORY][scores == scores.min()]]
                sentences.append(phrase("retrieval.sentence.weakest", names=names))
        return say.sentences(*sentences)

    def _warnings(self, say: Wording) -> list[Point]:
        wiring = ruler_metrics.wiring_warnings(self.study.runs)
        points = [Point("warning", say(warning)) for warning in wiring]
        if self._categories and self._categories.behind:
            points.append(Point("warning", behind_sentence(self._categories, say)))
        if self.attainable:
            points += _corpus_warnings(self.attainable, say)
        return points

    def _misses(self, say: Wording) -> list[Block]:
        """Show the cases below full score, the worst first."""
        means = self.cases[self._metrics].mean(axis="columns")
        missed = self.cases.loc[means[means < 1].sort_values(kind="stable").index]
        if missed.empty:
            return [Paragraph(say("retrieval.no_misses"))]
        rows = []
        for case in records(missed.head(_MISSES_SHOWN)):
            keywords = say.format_field(case["missed_keywords"], "")
            title = say("retrieval.wrong_title", **case) if case[TOP1_MATCH] == 0 else ""
            rank = f"{1 / case['mrr']:.0f}" if case["mrr"] else "–"
            rows.append([case["config"], case[ID], case[QUESTION], keywords, title, rank])
        blocks: list[Block] = [Table(say.template("retrieval.misses_header"), rows)]
        if len(missed) > len(rows):
            blocks.append(Paragraph(say("common.more_rows", n=len(missed) - len(rows)), muted=True))
        return blocks


def _pivot_levels(levels: pd.DataFrame, labels: list[str], k: int) -> pd.DataFrame:
    """Turn a row per metric into one row with each metric's mean. Nothing is rounded."""
    rows = []
    for names, part in levels.groupby(labels, sort=False):
        row = dict(zip(labels, names, strict=True))
        row |= {"cases": part["questions"].max(), "scored": part["scored"].max()}
        for level in part.to_dict("records"):
            row[level["metric"]] = level["mean"]
            if level["metric"] == RETRIEVAL_SCORE:
                row |= {"low": level["low"], "high": level["high"]}
            elif level["metric"] == TOP1_MATCH:
                row["top1_matches"] = round(level["mean"] * level["scored"], 9)
        rows.append(row)
    return pd.DataFrame(rows, columns=[*labels, *_FIGURES, *rank_metrics(k)])


def _case_table(run: Run, metrics: list[str]) -> pd.DataFrame:
    rows, scores = run.rows, run.scores.reindex(columns=metrics)
    keywords, contexts = ruler_metrics.expected_keywords(rows), lists(rows, CONTEXTS)
    missed = []
    for at, was_scored in enumerate(scores[KEYWORD_HIT_RATE].notna()):
        missed.append(
            ruler_metrics.missed_keywords(keywords[at], contexts[at]) if was_scored else []
        )
    table = {
        "config": run.config,
        "replay": run.replay,
        ID: rows[ID],
        QUESTION: texts(rows, QUESTION),
        CATEGORY: texts(rows, CATEGORY),
        **{metric: scores[metric] for metric in scores},
        "missed_keywords": missed,
        DOCUMENT: texts(rows, DOCUMENT),
        "first_title": [titles[0] if titles else None for titles in lists(rows, TITLES)],
    }
    return pd.DataFrame(table)


def _format_table(table: pd.DataFrame, labels: list[str], k: int, say: Wording) -> Table:
    """Format `table` or `by_category`, without the columns that were not measured."""
    rows = []
    for row in records(table):
        rows.append(
            [
                *(_label(row[label], say) for label in labels),
                f"{row['scored']:,} / {row['cases']:,}",
                say.format_field(row[RETRIEVAL_SCORE], ".3f"),
                "–" if row["low"] is None else f"{row['low']:.2f} – {row['high']:.2f}",
                say.format_field(row[KEYWORD_HIT_RATE], ".3f"),
                _format_count(row["top1_matches"]),
                *(say.format_field(row[name], ".3f") for name in rank_metrics(k)),
            ]
        )
    header = [say(f"retrieval.label.{label}") for label in labels]
    header += [*say.template("retrieval.header"), f"Hit@{k}", "MRR", f"nDCG@{k}"]
    cells = pd.DataFrame(rows, columns=header)
    measured = cells.loc[:, (cells != "–").any()]
    return Table(list(measured.columns), measured.to_numpy().tolist())


def _format_count(matches: float | None) -> str:
    """Format a count of matches, which is fractional where replays disagree."""
    return "–" if matches is None else f"{matches:,.1f}".removesuffix(".0")


def _label(name: str, say: Wording) -> str:
    return name or say("retrieval.no_category")


def _check_corpus(study: Study, corpus: pd.DataFrame) -> Attainable:
    """Look in the corpus for all that the cases expect, and work out the best possible scores."""
    testsets = {run.fingerprints["testset"]: run.rows for run in study.runs}
    cases = pd.concat(testsets.values(), ignore_index=True)
    keywords = ruler_metrics.expected_keywords(cases)
    documents = ruler_metrics.expected_documents(cases)
    ids = ruler_metrics.expected_ids(cases)
    # A corpus with no titles, or no ids, cannot show that one is absent.
    titles = [title for title in corpus[TITLE].unique() if title]
    known_ids = set(map(ruler_metrics.clean_id, corpus[CHUNK_ID].unique())) - {""}
    no_keywords = absent_from(corpus[CONTENT].tolist(), chain(*keywords))
    no_documents = absent_from(titles, chain(*documents)) if titles else set()
    no_ids = set(chain(*ids)) - known_ids if known_ids else set()
    best = {}
    if KEYWORDS in cases:
        shares = [fmean(word not in no_keywords for word in case) for case in keywords if case]
        best[KEYWORD_HIT_RATE] = fmean(shares)
    if DOCUMENT in cases and titles:
        best[TOP1_MATCH] = fmean(not no_documents.issuperset(case) for case in documents if case)
    if len(best) == 2:
        best[RETRIEVAL_SCORE] = fmean(best.values())
    return Attainable(
        _cases_expecting(no_keywords, keywords, cases[ID]),
        _cases_expecting(no_documents, documents, cases[ID]),
        _cases_expecting(no_ids, ids, cases[ID]),
        best,
        untitled=DOCUMENT in cases and not titles,
    )


def _cases_expecting(
    absent: set[str], expected: list[list[str]], case_ids: pd.Series
) -> dict[str, list[str]]:
    expecting: dict[str, list[str]] = {}
    for case_id, names in zip(case_ids, expected, strict=True):
        for name in names:
            if name in absent:
                expecting.setdefault(name, []).append(case_id)
    return expecting


def _corpus_warnings(attainable: Attainable, say: Wording) -> list[Point]:
    points = []
    for kind in ("absent_keywords", "absent_documents", "absent_ids"):
        absent = getattr(attainable, kind)
        named = [phrase("retrieval.expected_by", text=t, ids=ids) for t, ids in absent.items()]
        if named:
            points.append(Point("warning", say(f"retrieval.{kind}", named=named)))
    if attainable.absent_keywords or attainable.absent_documents:
        metric, best = list(attainable.best.items())[-1]  # the whole score, where there is one
        points.append(Point("note", say("retrieval.best", metric=metric, best=best)))
    if attainable.untitled:
        points.append(Point("note", say("retrieval.untitled_corpus")))
    return points or [Point("good", say("retrieval.all_present"))]
