"""Each of the four checks, called alone."""

import pandas as pd

from ragaskit.checks.evidence import Evidence
from ragaskit.readers.load import Source, load
from ragaskit.render.blocks import Page, Points
from ragaskit.render.document import Displayed
from ragaskit.report import findings, frames, sections, summary
from ragaskit.wording import Wording


class CheckResult(Displayed):
    """One check's answer. It shows itself in a notebook, and prints as text.

    Attributes
    ----------
    table : DataFrame
        The check's figures.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_denominator({"faithfulness": [1, 0.5, None]}).findings.code.tolist()
    ['rows_dropped']
    """

    def __init__(self, evidence: Evidence, check: str, table: pd.DataFrame, lang: str) -> None:
        self._evidence = evidence
        self._check = check
        self.table = table
        self.lang = Wording(lang).lang

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return findings.table(
            self._evidence.findings_of(self._check), Wording(self.lang, texts=True)
        )

    def _outline(self, say: Wording) -> Page:
        evidence, check = self._evidence, self._check
        blocks = [
            Points(summary.checklist(evidence, [check], say)),
            *sections.cards(evidence, check, say),
            *sections.tables(evidence, check, say),
        ]
        return Page(say(f"report.section.{check}"), blocks)


def check_denominator(source: Source, *, lang: str = "en") -> CheckResult:
    """Count the questions that each mean is really over.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean with its counts and interval.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_denominator({"faithfulness": [1, 0.5, None]}).table.scored.tolist()
    [2]
    """
    evidence = Evidence(load(source))
    return CheckResult(evidence, "denominator", frames.denominators(evidence), lang)


def check_step_size(source: Source, *, lang: str = "en") -> CheckResult:
    """Measure how far one changed verdict moves each mean.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean's step, and the decimals that it deserves.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_step_size({"context_recall": [1] * 7 + [0] * 13}).table.step.tolist()
    [0.05]
    """
    evidence = Evidence(load(source))
    return CheckResult(evidence, "step_size", frames.steps(evidence), lang)


def check_noise(source: Source, *, lang: str = "en") -> CheckResult:
    """Measure how far each mean moves between replays.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean's SD between replays, and the questions that flip.

    Examples
    --------
    >>> import ragaskit as rk
    >>> replays = [{"faithfulness": [1, 1, 0, 0]}, {"faithfulness": [1, 1, 1, 0]}]
    >>> rk.check_noise({"hybrid": replays}).table.flips[0]
    ['3']
    """
    evidence = Evidence(load(source))
    return CheckResult(evidence, "noise", frames.noise(evidence), lang)


def check_verdict_sets(
    source: Source, baseline: str | None = None, *, lang: str = "en"
) -> CheckResult:
    """Find out whether the same questions pass under each configuration.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    baseline : str, optional
        The configuration to hold the others against. By default, all pairs are compared.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each score that changed, and what is to blame.

    Examples
    --------
    >>> import ragaskit as rk
    >>> runs = {"old": {"faithfulness": [1, 0, 0]}, "new": {"faithfulness": [0, 1, 0]}}
    >>> rk.check_verdict_sets(runs).table[["question_id", "change"]].values.tolist()
    [['1', 'lost'], ['2', 'gained']]
    """
    evidence = Evidence(load(source), baseline)
    return CheckResult(evidence, "verdict_sets", frames.changes(evidence), lang)
