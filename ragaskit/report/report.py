"""The Report: its DataFrames, its JSON, and the order of its page.

`_outline` lists the whole page as blocks, and `_glance` the one screen that `print` gives.
`render/document.py` turns either into text, Markdown or HTML.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.checks import categories, verdict_sets
from ragaskit.checks.agreement import Agreement, CorrectedChange
from ragaskit.checks.comparisons import Comparison, pairs_of
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.noise import Noise
from ragaskit.checks.step_size import Step
from ragaskit.claims.claim import ClaimResult
from ragaskit.render.blocks import Block, Fold, Page, Point, safe
from ragaskit.render.document import Document, plain
from ragaskit.report import conclusion, erratum, explore, record, sections, summary
from ragaskit.report.record import AuditInputs
from ragaskit.study import Study, browser
from ragaskit.study.panel import Level
from ragaskit.wording import Wording

FORMAT = 1
_FAILURES_IN_JSON = 20  # of each configuration


class Report(Document):
    """An audit. It shows itself in a notebook, prints as text, and has a DataFrame per table.

    Get one from `audit`.

    Attributes
    ----------
    failed : bool
        Whether the gate fails.
    findings, claims, passed_over : DataFrame
        The problems, the verdicts on published numbers, and the files that a scan did not use.
    runs, levels, steps, noise, verdict_sets, categories, history : DataFrame
        The means, and how far each can be trusted.
    comparisons, category_changes : DataFrame
        The differences between configurations.
    outcomes, changes, failures : DataFrame
        The questions one by one.
    agreement, corrected_changes : DataFrame
        The judge against people's labels.
    study : Study
        What was audited.

    Examples
    --------
    >>> import ragaskit as rk
    >>> report = rk.audit({"question": ["a?", "b?", "c?"], "faithfulness": [1, 0.5, None]})
    >>> report.levels[["metric", "mean", "scored", "questions"]]
             metric  mean  scored  questions
    0  faithfulness  0.75       2          3
    >>> report.failed
    True
    """

    def __init__(
        self, evidence: Evidence, results: Sequence[ClaimResult], given: AuditInputs, lang: str
    ) -> None:
        self._evidence, self._results, self._given = evidence, results, given
        self.lang = Wording(lang).lang

    @property
    def study(self) -> Study:
        """The study that was audited."""
        return self._evidence.study

    @property
    def failed(self) -> bool:
        """Whether the gate fails, as for `--strict`. `assert_passed` says why."""
        return bool(conclusion.gate_failures(self._evidence, self._results, Wording(self.lang)))

    def assert_passed(self) -> None:
        """Raise AssertionError, saying what failed, unless the gate passes.

        It fails on a regression, a floor that is not met, any other finding that is an error, and
        a claim that is wrong or could not be checked.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.9]}, floors={"faithfulness": 0.8}).assert_passed()
        """
        __tracebackhide__ = True  # pytest then points at the caller's line
        say = Wording(self.lang)
        reasons = conclusion.gate_failures(self._evidence, self._results, say)
        if reasons:
            raise AssertionError("\n- ".join([say("conclusion.gate.failed"), *map(safe, reasons)]))

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return sections.findings_table(self._evidence.findings, Wording(self.lang, texts=True))

    @property
    def claims(self) -> pd.DataFrame:
        """One row per claim: its verdict, and what to cite."""
        return erratum.table(self._results, Wording(self.lang))

    @property
    def passed_over(self) -> pd.DataFrame:
        """For `scan`: one row per file that was not used, and why."""
        return erratum.passed_over_table(self._given.passed_over, Wording(self.lang))

    @property
    def runs(self) -> pd.DataFrame:
        """By run and metric: the mean as RAGAS prints it, and the fingerprints."""
        rows = []
        for run in self.study.runs:
            name = {"config": run.config, "replay": run.replay, "rows": len(run)}
            facts = {"empty_references": run.empty_references, **run.fingerprints}
            for metric in run.scores.columns:
                rows.append(name | run.printed(metric) | facts)
        return pd.DataFrame(rows)

    @property
    def levels(self) -> pd.DataFrame:
        """By configuration and metric: the audited mean, its count, interval, step and noise."""
        levels = frame(Level, [panel.level for panel in self._evidence.panels])
        return levels.join(self.steps[["step", "decimals"]]).assign(noise_sd=self.noise["sd"])

    @property
    def steps(self) -> pd.DataFrame:
        """By configuration and metric: the steps in which the scores move."""
        return frame(Step, self._evidence.steps.values())

    @property
    def noise(self) -> pd.DataFrame:
        """By configuration and metric: the noise between replays, and the questions that flip."""
        return frame(Noise, self._evidence.noise.values())

    @property
    def verdict_sets(self) -> pd.DataFrame:
        """By run and metric: how many scores are full, partial, zero or absent."""
        rows = verdict_sets.set_sizes(self._evidence.panels)
        return pd.DataFrame(rows, columns=verdict_sets.SIZE_COLUMNS)

    @property
    def outcomes(self) -> pd.DataFrame:
        """By configuration, replay, metric and question: the audited score and its set."""
        tables = map(verdict_sets.outcome_table, self._evidence.panels)
        return explore.by_question(list(tables), self._evidence)

    @property
    def comparisons(self) -> pd.DataFrame:
        """By metric and pair of configurations: the paired difference and its verdict."""
        table = frame(Comparison, self._evidence.comparisons.values())
        ids: list[list[str]] = []
        for pairs in pairs_of(list(self._evidence.comparisons)):
            ids += map(pairs.ids_of, pairs.changed)
        table["changed"] = pd.Series(ids, dtype=object)
        for cost in ("latency", "context_chars"):
            for side in ("a", "b"):
                table[f"{cost}_{side}"] = table[side].map(self._evidence.costs[cost])
        return table

    @property
    def changes(self) -> pd.DataFrame:
        """By comparison and question: each score that changed, and what is to blame."""
        tables = map(verdict_sets.change_table, pairs_of(list(self._evidence.comparisons)))
        return explore.by_question(list(tables), self._evidence, config_column="a")

    @property
    def categories(self) -> pd.DataFrame:
        """By configuration, metric and category: the audited mean, its count and its interval."""
        if self._evidence.categories:
            return self._evidence.categories.levels()
        return pd.DataFrame(columns=categories.LEVEL_COLUMNS)

    @property
    def category_changes(self) -> pd.DataFrame:
        """By comparison and category: the paired difference, its count and its interval."""
        if self._evidence.categories:
            return self._evidence.categories.changes()
        return pd.DataFrame(columns=categories.CHANGE_COLUMNS)

    @property
    def failures(self) -> pd.DataFrame:
        """Each configuration's worst questions first, with the stage that likely failed them."""
        return explore.failure_table(self._evidence)

    @property
    def history(self) -> pd.DataFrame:
        """By metric and stored run, oldest first: its time, commit, note, mean and what changed."""
        return explore.history_table(self._evidence)

    @property
    def agreement(self) -> pd.DataFrame:
        """By configuration and metric: the judge against people, and the corrected mean."""
        check = self._evidence.judge_check
        return frame(Agreement, [*check.levels.values(), *check.judges])

    @property
    def corrected_changes(self) -> pd.DataFrame:
        """By metric and pair of configurations: the difference as people would see it."""
        return frame(CorrectedChange, self._evidence.judge_check.changes.values())

    def explore(self, *, texts: bool = True) -> browser.Explorer:
        """Show the findings that name questions, linked to a browser of all the questions.

        Parameters
        ----------
        texts : bool, default True
            Whether to include references, answers, contexts and the judge's reasons. They are
            then saved with the notebook.

        Returns
        -------
        Explorer

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"question": ["Who signs?", "When?"], "faithfulness": [1, None]}).explore()
        <Browser of 2 questions: end a notebook cell with it>
        """
        return browser.Explorer(self._explorer_page, self.study, texts, self.lang)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Give the whole report as plain data for strict JSON.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language of its sentences. By default, the report's.

        Returns
        -------
        dict

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_dict()["levels"][0]["mean"]
        0.75
        """
        say = Wording(lang or self.lang)
        failures = conclusion.gate_failures(self._evidence, self._results, say)
        data = {
            "format": FORMAT,
            "conclusion": [point.text for point in self._conclusion(say)],
            "gate": {"passed": not failures, "failures": failures},
            "runs": [record.run_as_dict(run) for run in self.study.runs],
            "levels": self.levels,
            "steps": self.steps,
            "noise": self.noise,
            "verdict_sets": self.verdict_sets,
            "comparisons": self.comparisons,
            "claims": erratum.table(self._results, say),
            "agreement": self.agreement,
            "corrected_changes": self.corrected_changes,
            "categories": self.categories,
            "category_changes": self.category_changes,
            "failures": explore.failure_table(self._evidence, _FAILURES_IN_JSON),
            "history": self.history,
            "passed_over": erratum.passed_over_table(self._given.passed_over, say),
            "findings": sections.findings_table(self._evidence.findings, say),
            "record": record.as_dict(self._evidence, self._given, say),
        }
        return dict(plain(data))

    @property
    def _inputs(self) -> list[Path]:
        study = self._given.whole or self.study
        return [*study._inputs, *self._given.documents, *self._evidence.labels.files]

    def __str__(self) -> str:
        return self.to_text(full=False)

    def _outline(self, say: Wording) -> Page:
        evidence, results = self._evidence, self._results
        blocks = [
            *summary.in_full(evidence, results, self._conclusion(say), say),
            *erratum.blocks(results, bool(evidence.published), say),
            *sections.blocks(evidence, results, say),
            *explore.blocks(evidence, say),
            *self._browser(say, browser.PAGE),
            *erratum.passed_over_blocks(self._given.passed_over, say),
            *record.blocks(evidence, self._given, say),
        ]
        return Page(self._title(say), blocks)

    def _glance(self, say: Wording) -> Page:
        evidence, results = self._evidence, self._results
        blocks = summary.one_screen(evidence, results, self._conclusion(say), say)
        if evidence.published:
            whole = erratum.blocks(results, True, say)
            blocks.append(Fold(say("report.whole_erratum"), partial(list, whole)))
        for check in sections.shown_checks(evidence):
            cards = partial(sections.check_cards, evidence, check, say)
            blocks.append(Fold(say(f"report.section.{check}"), cards))
        return Page(self._title(say), [*blocks, *self._browser(say, browser.GLANCE)])

    def _explorer_page(self, say: Wording) -> Page:
        with_questions = [finding for finding in self._evidence.findings if finding.questions]
        blocks = [*sections.cards(with_questions, say), *self._browser(say, browser.NOTEBOOK)]
        return Page(self._title(say), blocks)

    def _title(self, say: Wording) -> str:
        return say("report.title_erratum" if self._evidence.published else "report.title")

    def _conclusion(self, say: Wording) -> list[Point]:
        return conclusion.points(self._evidence, self._results, say)

    def _browser(self, say: Wording, limits: browser.Limits) -> Iterator[Block]:
        evidence = self._evidence
        if evidence.panels:
            listing = browser.Listing(evidence.study, evidence.panels, evidence.by)
            yield listing.block(say, limits, explore.filters(evidence, say), say("browser.title"))


def frame(kind: Any, rows: Iterable[object]) -> pd.DataFrame:
    """Make a table with a column for each field of the dataclass `kind`, even with no rows."""
    table = pd.DataFrame(map(vars, rows), columns=[field.name for field in fields(kind)])
    for field in fields(kind):
        if field.metadata.get("hidden"):
            del table[field.name]
        elif field.type in (int | None, "int | None"):
            table[field.name] = table[field.name].astype("Int64")
    return table
