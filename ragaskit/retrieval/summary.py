"""`ruler`: retrieval scored without a judge, overall and by category."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.catalogue import CATEGORY, CONTEXTS, DOCUMENT, ID, KEYWORDS, QUESTION, TITLES
from ragaskit.errors import InputError
from ragaskit.readers.sources import Columns, load
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval import scoring
from ragaskit.retrieval.attainable import Attainable, attainable
from ragaskit.retrieval.chunks import read_corpus
from ragaskit.retrieval.ruler_metrics import (
    KEYWORD_HIT_RATE,
    RETRIEVAL_SCORE,
    RULER_METRICS,
    TOP1_MATCH,
)
from ragaskit.retrieval.tables import paths_in
from ragaskit.stats.intervals import mean_interval
from ragaskit.study import Run, Study
from ragaskit.wording import Wording, phrase

FORMAT = 1
_FIGURES = ["cases", "scored", RETRIEVAL_SCORE, "low", "high", KEYWORD_HIT_RATE, "top1_matches"]
_MISSES_SHOWN = 50


def ruler(
    rows: object, corpus: object = None, *, columns: Columns | None = None, lang: str = "en"
) -> "RulerSummary":
    """Score retrieved results against each case's expected keywords and document.

    `rows` is anything that `load` reads. Given the `corpus`, it also names what the cases expect
    but the corpus lacks; pass a test set with no results to run that pre-flight alone.

    >>> import ragaskit as rk
    >>> case = {"query": "How do I reset it?", "expected_keywords": "hold, five seconds",
    ...         "expected_doc": "Setup", "retrieved_contexts": ["Hold Reset."],
    ...         "retrieved_titles": ["setup.md"]}
    >>> rk.ruler([case]).table[["cases", "retrieval_score", "keyword_hit_rate", "top1_matches"]]
       cases  retrieval_score  keyword_hit_rate  top1_matches
    0      1             0.75               0.5           1.0
    """
    Wording(lang)
    study = load(rows, columns)
    for run in study.runs:
        if KEYWORDS not in run.rows and DOCUMENT not in run.rows:
            raise InputError(
                f"the ruler needs the columns {KEYWORDS} and {DOCUMENT}, but {run.config} has "
                f"{', '.join(run.rows.columns)}. Name yours: columns={{'keywords': '{KEYWORDS}'}}"
            )
    scoring.require_scorable(study)
    reach = None
    if corpus is not None:
        testsets = {run.fingerprints["testset"]: run for run in study.runs}
        cases = pd.concat([run.rows for run in testsets.values()], ignore_index=True)
        reach = attainable(cases, read_corpus(corpus))
    return RulerSummary(scoring.scored(study), reach, paths_in(corpus), lang)


@dataclass(frozen=True, eq=False, repr=False)
class RulerSummary(Document):
    """What `ruler` found. Pass `.study` to `audit` to compare its configurations."""

    study: Study
    attainable: Attainable | None = None
    corpus_files: tuple[Path, ...] = ()
    lang: str = "en"

    @property
    def _inputs(self) -> list[Path]:
        return [*self.study._inputs, *self.corpus_files]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per configuration. `low` and `high` bound the score on new cases, at 95%."""
        rows = [(config, *_figures(cases)) for config, cases in self._averaged.items()]
        return pd.DataFrame(rows, columns=["config", *_FIGURES])

    @cached_property
    def by_category(self) -> pd.DataFrame:
        """The same, with one row per configuration and category."""
        rows = [
            (config, category, *_figures(part))
            for config, cases in self._averaged.items()
            if cases[CATEGORY].any()
            for category, part in cases.groupby(CATEGORY, sort=False)
        ]
        return pd.DataFrame(rows, columns=["config", CATEGORY, *_FIGURES])

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per run and case: its scores, the keywords missed, and the first title."""
        return pd.concat(map(_case_table, self._measured or self.study.runs), ignore_index=True)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        say = Wording(lang or self.lang)
        settings = {run.config: dict(run.settings) for run in self.study.runs}
        categories = _records(self.by_category)
        return {
            "format": FORMAT,
            "configs": [
                {
                    **level,
                    "summary": self._sentence(level, say),
                    "settings": settings[level["config"]],
                    "categories": [c for c in categories if c["config"] == level["config"]],
                }
                for level in _records(self.table)
            ],
            "attainable": asdict(self.attainable) if self.attainable else None,
            "warnings": [point.text for point in self._points(say) if point.tone != "good"],
        }

    def _outline(self, say: Wording) -> Page:
        points = list(self._points(say))
        blocks: list[Block] = [Points(points)] if points else []
        if not self._measured:
            ready = say("retrieval.no_results", n=len(self.study.runs[0]))
            return Page(say("retrieval.preflight"), [*blocks, Paragraph(ready, muted=True)])
        blocks += [Paragraph(self._sentence(level, say)) for level in _records(self.table)]
        if len(self.table) > 1:
            blocks.append(_shown(self.table, ["config"], say))
        if len(self.by_category):
            labels = ["config", CATEGORY] if len(self.table) > 1 else [CATEGORY]
            blocks += [Heading(say("retrieval.by_category")), _shown(self.by_category, labels, say)]
        blocks.append(Fold(say("retrieval.misses"), lambda: list(self._misses(say))))
        return Page(say("retrieval.title"), [*blocks, Paragraph(say("retrieval.legend"), True)])

    @cached_property
    def _measured(self) -> list[Run]:
        return [run for run in self.study.runs if set(RULER_METRICS) & set(run.scores.columns)]

    @cached_property
    def _averaged(self) -> dict[str, pd.DataFrame]:
        """For each configuration, one row per case, with its replays averaged."""
        tables = {run: _scores(run) for run in self.study.runs}
        how = {CATEGORY: "first"} | dict.fromkeys(RULER_METRICS, "mean")
        return {
            config: scoring.by_case(self.study, config, tables).groupby(level=0).agg(how)
            for config in dict.fromkeys(run.config for run in self._measured)
        }

    def _sentence(self, level: dict[str, Any], say: Wording) -> str:
        if not level["scored"]:
            return say("retrieval.sentence.unscored", **level)
        facts = level | {"top1": _count(level["top1_matches"])}
        if level[RETRIEVAL_SCORE] is None:
            kind = "top1" if level[KEYWORD_HIT_RATE] is None else "keywords"
            return say(f"retrieval.sentence.{kind}", **facts)
        parts = self.by_category[self.by_category["config"] == level["config"]]
        scores = parts[RETRIEVAL_SCORE].dropna().round(9)
        weakest = parts.loc[scores.index[scores == scores.min()], CATEGORY].tolist()
        return say.sentences(
            phrase("retrieval.sentence.whole", **facts),
            phrase("retrieval.sentence.weakest", names=[_category(c, say) for c in weakest])
            if scores.nunique() > 1
            else None,
        )

    def _points(self, say: Wording) -> Iterator[Point]:
        faults = (say(fault) for run in self.study.runs for fault in scoring.faults(run))
        yield from (Point("warning", text) for text in dict.fromkeys(faults))
        if (reach := self.attainable) is None:
            return
        for kind in ("absent_keywords", "absent_documents"):
            absent = getattr(reach, kind).items()
            if named := [phrase("retrieval.expected_by", text=t, ids=ids) for t, ids in absent]:
                yield Point("warning", say(f"retrieval.{kind}", named=named))
        if reach.untitled:
            yield Point("note", say("retrieval.untitled_corpus"))
        if reach.absent_keywords or reach.absent_documents:
            metric, best = list(reach.best.items())[-1]
            yield Point("note", say("retrieval.best", metric=metric, best=best))
        elif not reach.untitled:
            yield Point("good", say("retrieval.all_present"))

    def _misses(self, say: Wording) -> Iterator[Block]:
        worst = self.cases[list(RULER_METRICS)].mean(axis="columns")
        missed = self.cases.loc[worst[worst < 1].sort_values(kind="stable").index]
        rows = [
            [
                case["config"],
                case[ID],
                case[QUESTION],
                say.format_field(case["missed_keywords"], ""),
                say("retrieval.wrong_title", **case) if case[TOP1_MATCH] == 0 else "",
            ]
            for case in _records(missed.head(_MISSES_SHOWN))
        ]
        if rows:
            yield Table(say.template("retrieval.misses_header"), rows)
        else:
            yield Paragraph(say("retrieval.no_misses"))
        if len(missed) > len(rows):
            yield Paragraph(say("common.more_rows", n=len(missed) - len(rows)), muted=True)


def _scores(run: Run) -> pd.DataFrame:
    categories = [category.strip() for category in metrics.texts(run.rows, CATEGORY)]
    scores = run.scores.reindex(columns=RULER_METRICS)
    return scores.assign(**{CATEGORY: pd.Series(categories, dtype=object)})


def _figures(cases: pd.DataFrame) -> tuple[float | None, ...]:
    """The columns `_FIGURES`. Nothing is rounded."""
    scores, matches = cases[RETRIEVAL_SCORE].dropna(), cases[TOP1_MATCH].sum(min_count=1)
    low, high = mean_interval(scores.to_numpy())
    scored = int(cases[list(RULER_METRICS)].count().max())
    return len(cases), scored, scores.mean(), low, high, cases[KEYWORD_HIT_RATE].mean(), matches


def _case_table(run: Run) -> pd.DataFrame:
    rows, scores = run.rows, _scores(run)
    missed = metrics.missed_keywords(metrics.expected_keywords(rows), metrics.lists(rows, CONTEXTS))
    searched = scores[KEYWORD_HIT_RATE].notna()
    table = {
        "config": run.config,
        "replay": run.replay,
        ID: rows[ID],
        QUESTION: metrics.texts(rows, QUESTION),
        CATEGORY: scores[CATEGORY],
        **{metric: scores[metric] for metric in RULER_METRICS},
        "missed_keywords": [words if s else [] for words, s in zip(missed, searched, strict=True)],
        DOCUMENT: metrics.texts(rows, DOCUMENT),
        "first_title": [titles[0] if titles else None for titles in metrics.lists(rows, TITLES)],
    }
    return pd.DataFrame(table)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain values, with None for NaN."""
    records: list[dict[str, Any]] = json.loads(table.to_json(orient="records", double_precision=15))
    return records


def _count(matches: float | None) -> str:
    """A count of matches, which replays that disagree make fractional."""
    return "–" if matches is None else f"{matches:,.1f}".removesuffix(".0")


def _category(name: str, say: Wording) -> str:
    return name or say("retrieval.no_category")


def _shown(table: pd.DataFrame, labels: list[str], say: Wording) -> Table:
    rows = [
        [
            *(_category(level[label], say) for label in labels),
            f"{level['scored']:,} / {level['cases']:,}",
            say.format_field(level[RETRIEVAL_SCORE], ".3f"),
            "–" if level["low"] is None else f"{level['low']:.2f} – {level['high']:.2f}",
            say.format_field(level[KEYWORD_HIT_RATE], ".3f"),
            _count(level["top1_matches"]),
        ]
        for level in _records(table)
    ]
    header = [say(f"retrieval.label.{label}") for label in labels]
    return Table([*header, *say.template("retrieval.header")], rows)
