"""Checking a test set before any call is paid for, and showing what the check found."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.catalogue import CONTEXTS
from ragaskit.errors import InputError, PreflightError
from ragaskit.finding import SEVERITIES, Finding, Severity
from ragaskit.readers.load import Source, load
from ragaskit.render.blocks import Block, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document, records
from ragaskit.retrieval.ruler_metrics import QUERY_FAILED
from ragaskit.running.estimate import ASSUMED, ASSUMED_CONTEXTS, CostEstimate, estimate
from ragaskit.running.judge import Judge, UserLLM
from ragaskit.running.metrics import OUTPUTS, GivenMetrics, MetricSpec, specify, usual_metrics
from ragaskit.running.screening import EMPTY_RETRIEVAL, Exclude, Screening, screen
from ragaskit.store import StoreError
from ragaskit.study import Run
from ragaskit.wording import Wording, phrase

_SPLITS_SHOWN = 5
_FINDING_COLUMNS = ["code", "severity", "message", "configs", "metrics", "column", "questions"]


def preflight(
    source: Source,
    metrics: "GivenMetrics | None" = None,
    *,
    exclude: Exclude = False,
    replays: int = 1,
    judge: "Judge | str | UserLLM | None" = None,
    store: str | os.PathLike[str] | None = "ragaskit.db",
    price: tuple[float, float] | None = None,
    columns: Mapping[str, str] | None = None,
    lang: str = "en",
) -> "PreflightReport":
    """Check rows for `evaluate`, and estimate its calls and tokens. Uses no network.

    Parameters
    ----------
    source : path, DataFrame, list of dict, Study, or dict of these
        The rows, in any form that `load` reads.
    metrics : list of str, Rubric or RAGAS metric, optional
        The metrics that would be scored; by default, RAGAS's classic four.
        Unless they are named, answers and contexts may be yet to come.
    exclude : bool or list of str, default False
        Leave a question out of the metrics whose input it lacks. A list of ids leaves those
        questions out of all.
    replays : int, default 1
        How many times each question would be judged.
    judge : Judge, str or RAGAS LLM, optional
        The judge, so that the estimate can leave out what the store already has from it.
    store : path or None, default "ragaskit.db"
        The store that the run would use. It is only read.
    price : (float, float), optional
        For the estimate, the cost of a million prompt tokens and of a million completion tokens.
    columns : dict of str to str, optional
        What a column holds, as in `load`.
    lang : {"en", "zh"}, default "en"
        The report's language.

    Returns
    -------
    PreflightReport

    Raises
    ------
    PreflightError
        If a question lacks an input that a metric reads. It names every such question.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = [{"question": "Who may sign?", "reference": "The tenant."}]
    >>> rk.preflight(rows).denominators
        config             metric  questions  scored
    0  results       faithfulness          1       1
    1  results   answer_relevancy          1       1
    2  results  context_precision          1       1
    3  results     context_recall          1       1
    """
    _require_price(price)
    study = load(source, columns)
    if judge is not None and not isinstance(judge, Judge):
        judge = Judge(judge)
    if metrics is None:
        runs = screen(
            study, specify(usual_metrics(study, judge)), exclude, replays, awaited=OUTPUTS
        )
    else:
        runs = screen(study, specify(metrics), exclude, replays)
    require_scorable(runs)
    paid = None
    if judge and store and Path(store).expanduser().exists():
        with suppress(StoreError):  # such as the empty one that a refused key leaves
            paid = _paid_for(load(store).runs, judge, runs[0].metrics)
    return PreflightReport(runs, price, lang, paid)


def _paid_for(stored: Sequence[Run], judge: Judge, metrics: Sequence[MetricSpec]) -> list[Run]:
    """The stored runs of this judge, with only the metrics whose prompts are the same."""
    from ragaskit.running.workload import Models  # imports RAGAS

    def asked(record: Mapping[str, Any], metric: str) -> object:
        sampling = {**record.get("sampling", {}), "embedding_model": None}
        return record.get("model"), sampling, record.get("prompt_hashes", {}).get(metric)

    record, paid = Models(judge, metrics).record, []
    for run in stored:
        same = [
            name for name in run.scores.columns if asked(run.judge, name) == asked(record, name)
        ]
        paid.append(replace(run, scores=run.scores[same]))
    return paid


def require_scorable(runs: Sequence[Screening]) -> None:
    if any(finding.severity == "error" for run in _distinct(runs) for finding in _obstacles(run)):
        raise NotReadyError(PreflightReport(runs))


def warnings_on(runs: Sequence[Screening]) -> list[str]:
    say = Wording()
    return [_message(f, say) for f in _findings(runs) if f.severity == "warning"]


class NotReadyError(PreflightError):
    """The PreflightError that `preflight` and `evaluate` raise.

    Attributes
    ----------
    questions : list of str
        The ids of the questions that cannot be scored.
    report : PreflightReport
        The whole check.

    Examples
    --------
    >>> import ragaskit as rk
    >>> try:
    ...     rk.preflight([{"question": "Who may sign?", "reference": "TODO"}])
    ... except rk.PreflightError as error:
    ...     error.questions
    ['1']
    """

    def __init__(self, report: "PreflightReport") -> None:
        super().__init__(report._refusal())
        self.report = report
        ids = (question for finding in report._errors for question in finding.questions)
        self.questions = list(dict.fromkeys(ids))


class PreflightReport(Document):
    """What `preflight` found: problems, each mean's denominator, and the cost of a run.

    Examples
    --------
    >>> import ragaskit as rk
    >>> check = rk.preflight([{"question": "Who may sign?", "reference": "The tenant."}])
    >>> check.failed, check.estimate.calls
    (False, 9)
    """

    def __init__(
        self,
        runs: Sequence[Screening],
        price: tuple[float, float] | None = None,
        lang: str = "en",
        paid: Sequence[Run] | None = None,
    ) -> None:
        self._paid = paid  # None when no store was consulted
        self._runs, self._price, self.lang = runs, price, Wording(lang).lang
        self._findings = _findings(runs)
        self._errors = [finding for finding in self._findings if finding.severity == "error"]

    @property
    def findings(self) -> pd.DataFrame:
        """One row for each problem, the worst first, with the questions that have it."""
        return pd.DataFrame(self._finding_rows(Wording(self.lang)), columns=_FINDING_COLUMNS)

    @property
    def failed(self) -> bool:
        """Whether `evaluate` would refuse these rows."""
        return bool(self._errors)

    @cached_property
    def denominators(self) -> pd.DataFrame:
        """For each configuration and metric, the questions asked and those that can be scored."""
        rows = []
        for screening in _distinct(self._runs):
            for metric in screening.metrics:
                scored = int(screening.unjudged(metric)["cause"].isna().sum())
                rows.append((screening.run.config, metric.name, len(screening.run), scored))
        table = pd.DataFrame(rows, columns=["config", "metric", "questions", "scored"])
        return table.drop_duplicates(ignore_index=True)

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """For each compound reference, by its question's id, the points that it could become."""
        found: dict[str, list[str]] = {}
        for screening in _distinct(self._runs):
            ids = screening.ids(list(screening.compound))
            found.update(zip(ids, screening.compound.values(), strict=True))
        return found

    @cached_property
    def estimate(self) -> CostEstimate:
        """The run's `calls`, `prompt_tokens`, `completion_tokens`, `cost` and `stored_calls`."""
        return estimate(self._runs, self._price, self._paid or ())

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Give the check as plain data for JSON.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language of the messages; by default, the report's.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.preflight([{"question": "Who?", "reference": "The tenant."}]).to_dict()["passed"]
        True
        """
        return {
            "format": 1,
            "passed": not self.failed,
            "findings": self._finding_rows(Wording(lang or self.lang)),
            "denominators": records(self.denominators),
            "splits": self.splits,
            "estimate": asdict(self.estimate),
        }

    @property
    def _inputs(self) -> list[Path]:
        return [s.run.origin.path for s in self._runs if s.run.origin.path]

    def _finding_rows(self, say: Wording) -> list[dict[str, Any]]:
        return [
            {
                "code": finding.code,
                "severity": finding.severity,
                "message": _message(finding, say),
                "configs": list(finding.configs),
                "metrics": list(finding.detail.facts["metrics"]),
                "column": finding.detail.facts["column"],
                "questions": list(finding.questions),
            }
            for finding in self._findings
        ]

    def _refusal(self) -> str:
        say = Wording()
        counts = self.denominators.drop(columns="config").drop_duplicates().to_numpy()
        shares = [f"{metric} {scored:,} of {asked:,}" for metric, asked, scored in counts]
        lines = [f"  {_message(finding, say, every_id=True)}" for finding in self._errors]
        ending = say.sentences(say("running.check.would_score", shares=shares), self._remedy(say))
        return "\n".join([say("running.check.refused"), *lines, ending])

    def _remedy(self, say: Wording) -> str:
        lacks_column = any(finding.code == "missing_column" for finding in self._errors)
        return say("running.check.name_columns" if lacks_column else "running.check.remedy")

    def _outline(self, say: Wording) -> Page:
        points = [
            Point(finding.severity, _message(finding, say, every_id=finding.severity == "error"))
            for finding in self._findings
        ]
        blocks: list[Block] = [Points(points or [Point("good", say("running.check.clean"))])]
        if self.failed:
            blocks.append(Paragraph(self._remedy(say)))
        rows = [
            [config, metric, f"{asked:,}", f"{scored:,}"]
            for config, metric, asked, scored in self.denominators.to_numpy()
        ]
        blocks.append(Table(say.template("running.check.header"), rows))
        blocks += [*self._split_blocks(say), *self._estimate_blocks(say)]
        return Page(say("running.check.failed" if self.failed else "running.check.passed"), blocks)

    def _split_blocks(self, say: Wording) -> Iterator[Block]:
        if not self.splits:
            return
        shown = list(self.splits.items())[:_SPLITS_SHOWN]
        rows = [[question, " / ".join(points)] for question, points in shown]
        yield Heading(say("running.check.splits"), 3)
        yield Table(say.template("running.check.split_header"), rows)
        if len(self.splits) > len(shown):
            yield Paragraph(say("common.more_rows", n=len(self.splits) - len(shown)), muted=True)

    def _estimate_blocks(self, say: Wording) -> Iterator[Block]:
        if not self.estimate.calls + self.estimate.stored_calls:
            return
        cost = "running.estimate.no_price" if self._price is None else "running.estimate.cost"
        facts = asdict(self.estimate) | {"replays": max(s.run.replay for s in self._runs)}
        yield Heading(say("running.estimate.title"), 3)
        yield Paragraph(say.sentences(say("running.estimate.calls", **facts), say(cost, **facts)))
        stored = "running.estimate.no_store" if self._paid is None else "running.estimate.stored"
        notes = [say(stored, **facts), say("running.estimate.assumptions")]
        if any(finding.code == "awaited" for finding in self._findings):
            notes.append(say("running.estimate.assumed_sizes", **ASSUMED, k=ASSUMED_CONTEXTS))
        yield Paragraph(say.sentences(*notes), muted=True)


def _distinct(runs: Sequence[Screening]) -> list[Screening]:
    """The runs without the replays of the same rows, which have the same problems."""
    return list({(s.run.config, id(s.run.rows)): s for s in runs}.values())


def _findings(runs: Sequence[Screening]) -> list[Finding]:
    """Each problem once, the worst first. It names its configurations unless all have it."""
    problems: dict[str, Finding] = {}
    holders: dict[str, dict[str, None]] = {}
    for screening in _distinct(runs):
        for finding in (*_obstacles(screening), *_cautions(screening)):
            key = repr(finding)
            problems[key] = finding
            holders.setdefault(key, {})[screening.run.config] = None
    everyone = {screening.run.config for screening in runs}
    findings = []
    for key, finding in problems.items():
        if holders[key].keys() != everyone:
            finding = replace(finding, configs=tuple(holders[key]))
        findings.append(finding)
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _obstacles(screening: Screening) -> Iterator[Finding]:
    """What keeps a question from being scored."""
    needing: dict[str, list[str]] = {}
    spoilt: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for metric in screening.metrics:
        for column in screening.absent(metric):
            needing.setdefault(column, []).append(metric.name)
        for code, rows in screening.problems[metric.name].items():
            if rows.any():
                spoilt.setdefault((code, tuple(screening.ids(rows))), []).append(metric.name)
    for column, metrics in needing.items():
        yield _finding("missing_column", "error", metrics=metrics, column=column)
    for (code, ids), metrics in spoilt.items():
        yield _finding(code, "note" if screening.exclude_unusable else "error", ids, metrics)


def _cautions(screening: Screening) -> Iterator[Finding]:
    """What is worth knowing, but stops nothing."""
    read = {column for metric in screening.metrics for column in metric.reads}
    warnings = {
        QUERY_FAILED: screening.ids(screening.failed),
        EMPTY_RETRIEVAL: screening.ids(screening.empty_retrieval) if CONTEXTS in read else [],
        "duplicate_questions": screening.ids(screening.duplicates),
        "compound_reference": screening.ids(list(screening.compound)),
    }
    for code, ids in warnings.items():
        if ids:
            yield _finding(code, "warning", ids)
    if screening.excluded.any():
        yield _finding("excluded", "note", screening.ids(screening.excluded))
    awaited = [name for name in screening.awaited if name in read - set(screening.run.rows)]
    if awaited:
        yield _finding("awaited", "note", column=", ".join(awaited))


def _finding(
    code: str,
    severity: Severity,
    ids: Sequence[str] = (),
    metrics: Sequence[str] = (),
    column: str = "",
) -> Finding:
    detail = phrase(f"running.found.{code}", n=len(ids), metrics=list(metrics), column=column)
    return Finding(code, severity, (), None, list(ids), detail)


def _message(finding: Finding, say: Wording, every_id: bool = False) -> str:
    text = say(finding.detail, ids=say.format_field(finding.questions, "" if every_id else "few"))
    if finding.severity == "note" and finding.detail.facts["metrics"]:
        text = say.sentences(text, say("running.check.left_out"))
    if finding.configs:
        return say("common.labelled", label=finding.configs, text=text)
    return text


def _require_price(price: object) -> None:
    match price:
        case None:
            return
        case (int() | float() as prompt, int() | float() as reply) if prompt >= 0 and reply >= 0:
            return
    raise InputError(
        "price must be the cost of a million prompt tokens and of a million completion tokens, "
        f"such as (0.15, 0.60), not {price!r}"
    )
