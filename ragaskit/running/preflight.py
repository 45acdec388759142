"""Checking a test set before any call is paid for, and showing what the check found."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.errors import InputError, PreflightError
from ragaskit.finding import SEVERITIES
from ragaskit.readers.load import Source, load
from ragaskit.render.blocks import Block, Heading, Page, Paragraph, Point, Points, Table
from ragaskit.render.document import Document, records
from ragaskit.running.estimate import ASSUMED, ASSUMED_CONTEXTS, CostEstimate, estimate
from ragaskit.running.judge import Judge, UserLLM
from ragaskit.running.metrics import OUTPUTS, GivenMetrics, MetricSpec, specify, usual_metrics
from ragaskit.running.screening import Exclude, Problem, Screening, screen
from ragaskit.store import StoreError
from ragaskit.study import Run
from ragaskit.wording import Wording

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
    specs = specify(usual_metrics(study, judge) if metrics is None else metrics)
    screenings = screen(study, specs, exclude, replays, awaited=OUTPUTS if metrics is None else ())
    require_scorable(screenings)
    paid = None
    if judge and store and Path(store).expanduser().exists():
        with suppress(StoreError):  # such as the empty one that a refused key leaves
            paid = _runs_of_judge(load(store).runs, judge, specs)
    return PreflightReport(screenings, price, lang, paid)


def _runs_of_judge(stored: Sequence[Run], judge: Judge, metrics: Sequence[MetricSpec]) -> list[Run]:
    """Give the stored runs of this judge, with only the metrics whose prompts are the same."""
    from ragaskit.running.session import Models  # imports RAGAS

    def asked(record: Mapping[str, Any], metric: str) -> object:
        sampling = {**record.get("sampling", {}), "embedding_model": None}
        return record.get("model"), sampling, record.get("prompt_hashes", {}).get(metric)

    record, paid = Models(judge, metrics).record(), []
    for run in stored:
        same = [
            name for name in run.scores.columns if asked(run.judge, name) == asked(record, name)
        ]
        paid.append(replace(run, scores=run.scores[same]))
    return paid


def require_scorable(screenings: Sequence[Screening]) -> None:
    for screening in screenings:
        if any(problem.severity == "error" for problem in screening.obstacles):
            raise NotReadyError(PreflightReport(screenings))


def log_warnings(screenings: Sequence[Screening]) -> None:
    for problem in _problems(screenings):
        if problem.severity == "warning":
            logging.getLogger("ragaskit").warning(_message(problem, Wording()))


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
        ids = (question for problem in report._errors for question in problem.questions)
        self.questions = list(dict.fromkeys(ids))


class PreflightReport(Document):
    """What `preflight` found: problems, each mean's denominator, and the cost of a run.

    Attributes
    ----------
    failed : bool
        Whether `evaluate` would refuse these rows.
    findings : DataFrame
        One row for each problem, the worst first.
    denominators : DataFrame
        For each configuration and metric, the questions asked and those that can be scored.
    splits : dict of str to list of str
        By question id, the points that a compound reference could become.
    estimate : CostEstimate
        The run's `calls`, `prompt_tokens`, `completion_tokens`, `cost` and `stored_calls`.

    Examples
    --------
    >>> import ragaskit as rk
    >>> check = rk.preflight([{"question": "Who may sign?", "reference": "The tenant."}])
    >>> check.failed, check.estimate.calls
    (False, 9)
    """

    def __init__(
        self,
        screenings: Sequence[Screening],
        price: tuple[float, float] | None = None,
        lang: str = "en",
        paid: Sequence[Run] | None = None,
    ) -> None:
        self._paid = paid  # None when no store was consulted
        self._screenings, self._price, self.lang = screenings, price, Wording(lang).lang
        self._problems = _problems(screenings)
        self._errors = [problem for problem in self._problems if problem.severity == "error"]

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
        for screening in self._screenings:
            for metric, causes in screening.causes.items():
                rows.append((screening.run.config, metric, len(causes), pd.isna(causes).sum()))
        table = pd.DataFrame(rows, columns=["config", "metric", "questions", "scored"])
        return table.drop_duplicates(ignore_index=True)

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        """For each compound reference, by its question's id, the points that it could become."""
        found: dict[str, list[str]] = {}
        for screening in self._screenings:
            found |= screening.compound_references
        return found

    @cached_property
    def estimate(self) -> CostEstimate:
        """The run's `calls`, `prompt_tokens`, `completion_tokens`, `cost` and `stored_calls`."""
        return estimate(self._screenings, self._price, self._paid or ())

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
        return [s.run.origin.path for s in self._screenings if s.run.origin.path]

    def _finding_rows(self, say: Wording) -> list[dict[str, Any]]:
        return [
            {
                "code": problem.code,
                "severity": problem.severity,
                "message": _message(problem, say),
                "configs": list(problem.configs),
                "metrics": list(problem.metrics),
                "column": problem.column,
                "questions": list(problem.questions),
            }
            for problem in self._problems
        ]

    def _refusal(self) -> str:
        say = Wording()
        counts = self.denominators.drop(columns="config").drop_duplicates().to_numpy()
        shares = [f"{metric} {scored:,} of {asked:,}" for metric, asked, scored in counts]
        lines = [f"  {_message(problem, say, every_id=True)}" for problem in self._errors]
        ending = say.sentences(say("running.check.would_score", shares=shares), self._remedy(say))
        return "\n".join([say("running.check.refused"), *lines, ending])

    def _remedy(self, say: Wording) -> str:
        lacks_column = any(problem.code == "missing_column" for problem in self._errors)
        return say("running.check.name_columns" if lacks_column else "running.check.remedy")

    def _outline(self, say: Wording) -> Page:
        points = [
            Point(problem.severity, _message(problem, say, every_id=problem.severity == "error"))
            for problem in self._problems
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
        facts = asdict(self.estimate) | {"replays": max(s.replays[-1] for s in self._screenings)}
        yield Heading(say("running.estimate.title"), 3)
        yield Paragraph(say.sentences(say("running.estimate.calls", **facts), say(cost, **facts)))
        stored = "running.estimate.no_store" if self._paid is None else "running.estimate.stored"
        notes = [say(stored, **facts), say("running.estimate.assumptions")]
        if any(problem.code == "awaited" for problem in self._problems):
            notes.append(say("running.estimate.assumed_sizes", **ASSUMED, k=ASSUMED_CONTEXTS))
        yield Paragraph(say.sentences(*notes), muted=True)


def _message(problem: Problem, say: Wording, every_id: bool = False) -> str:
    ids = say.format_field(list(problem.questions), "" if every_id else "few")
    facts = {"n": len(problem.questions), "metrics": problem.metrics, "column": problem.column}
    text = say(f"running.found.{problem.code}", ids=ids, **facts)
    if problem.severity == "note" and problem.metrics:
        text = say.sentences(text, say("running.check.left_out"))
    if problem.configs:
        return say("common.labelled", label=problem.configs, text=text)
    return text


def _problems(screenings: Sequence[Screening]) -> list[Problem]:
    """List each problem once, the worst first."""
    configs_with: dict[Problem, dict[str, None]] = {}
    for screening in screenings:
        for problem in screening.problems():
            configs_with.setdefault(problem, {})[screening.run.config] = None
    all_configs = {screening.run.config for screening in screenings}
    problems = []
    for problem, configs in configs_with.items():
        if configs.keys() != all_configs:
            problem = problem._replace(configs=tuple(configs))
        problems.append(problem)
    return sorted(problems, key=lambda problem: SEVERITIES.index(problem.severity))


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
