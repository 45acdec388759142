"""`audit`, and the Report that it gives."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.checks.evidence import CHECKS, MARGIN, Evidence
from ragaskit.claims import verdicts
from ragaskit.claims.claim import Claim, stored_claims
from ragaskit.errors import InputError
from ragaskit.readers.load import Source, load
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Point, Points
from ragaskit.render.document import Document, plain
from ragaskit.report import erratum, findings, frames, questions, record, sections, summary
from ragaskit.report.parts import Audit, Part, Request
from ragaskit.study import Study, fingerprint
from ragaskit.study.scales import Scales
from ragaskit.wording import Wording

FORMAT = 1

# What follows the summary, in the order of the page.
PARTS = (
    Part("claims", erratum.table, erratum.points, erratum.blocks),
    Part("checks", blocks=sections.blocks),
    Part("questions", blocks=questions.blocks),
    Part("record", blocks=record.blocks),
)


class Report(Document):
    """An audit. It shows itself in a notebook, prints as text, and has a DataFrame per table.

    Get one from `audit`.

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

    def __init__(self, audit: Audit, lang: str = "en") -> None:
        self._audit = audit
        self._evidence = audit.evidence
        self.lang = Wording(lang).lang

    @property
    def study(self) -> Study:
        """The study that was audited."""
        return self._evidence.study

    @property
    def failed(self) -> bool:
        """Whether there is an error finding, a regression or a failed claim, as for `--strict`."""
        errors = any(finding.severity == "error" for finding in self._evidence.findings)
        return errors or any(result.failed for result in self._audit.results)

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return findings.table(self._evidence.findings, Wording(self.lang))

    @property
    def claims(self) -> pd.DataFrame:
        """One row per claim: its verdict, and what to cite."""
        return erratum.table(self._audit, Wording(self.lang))

    @property
    def runs(self) -> pd.DataFrame:
        """By run and metric: the mean as RAGAS prints it, and the fingerprints."""
        return frames.runs(self._evidence)

    @property
    def levels(self) -> pd.DataFrame:
        """By configuration and metric: the audited mean, its count, interval, step and noise."""
        return frames.levels(self._evidence)

    @property
    def steps(self) -> pd.DataFrame:
        """By configuration and metric: the steps in which the scores move."""
        return frames.steps(self._evidence)

    @property
    def noise(self) -> pd.DataFrame:
        """By configuration and metric: the noise between replays, and the questions that flip."""
        return frames.noise(self._evidence)

    @property
    def verdict_sets(self) -> pd.DataFrame:
        """By run and metric: how many scores are full, partial, zero or absent."""
        return frames.set_sizes(self._evidence)

    @property
    def outcomes(self) -> pd.DataFrame:
        """By configuration, replay, metric and question: the audited score and its set."""
        return frames.outcomes(self._evidence)

    @property
    def comparisons(self) -> pd.DataFrame:
        """By metric and pair of configurations: the paired difference and its verdict."""
        return frames.comparisons(self._evidence)

    @property
    def changes(self) -> pd.DataFrame:
        """By comparison and question: each score that changed, and what is to blame."""
        return frames.changes(self._evidence)

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Give the whole report as plain data for strict JSON.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language of its sentences. By default, the report's.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_dict()["levels"][0]["mean"]
        0.75
        """
        say = Wording(lang or self.lang)
        data = {
            "format": FORMAT,
            "conclusion": [point.text for point in self._conclusion(say)],
            "runs": [record.run_as_dict(run) for run in self.study.runs],
            "levels": self.levels,
            "steps": self.steps,
            "noise": self.noise,
            "verdict_sets": self.verdict_sets,
            "comparisons": self.comparisons,
            **{part.key: part.table(self._audit, say) for part in PARTS if part.table},
            "findings": findings.table(self._evidence.findings, say),
            "record": record.as_dict(self._audit, say),
        }
        return {key: plain(value) for key, value in data.items()}

    @property
    def _inputs(self) -> list[Path]:
        return [*self.study._inputs, *self._audit.request.documents]

    def _outline(self, say: Wording) -> Page:
        blocks = [*self._opening(say), *self._checklist(say)]
        for part in PARTS:
            if part.blocks:
                blocks += part.blocks(self._audit, say)
        return Page(self._title(say), blocks)

    def _glance(self, say: Wording) -> Page:
        corrections = list(erratum.blocks(self._audit, say))
        blocks = [*self._opening(say), *corrections[:2]]
        if corrections[2:]:
            blocks.append(Fold(say("report.rest_of_erratum"), lambda: corrections[2:]))
        blocks += self._checklist(say)
        for check in sections.shown_checks(self._evidence):
            cards = partial(sections.cards, self._evidence, check, say)
            blocks.append(Fold(say(f"report.section.{check}"), cards))
        return Page(self._title(say), blocks)

    def _title(self, say: Wording) -> str:
        return say("report.title_erratum" if self._evidence.published else "report.title")

    def _conclusion(self, say: Wording) -> list[Point]:
        added: list[Point] = []
        for part in PARTS:
            if part.points:
                added += part.points(self._audit, say)
        return summary.conclusion(self._evidence, added, say)

    def _opening(self, say: Wording) -> list[Block]:
        study = self.study
        key = "report.scope" if study.runs else "report.no_rows"
        scope = say(key, configs=study.configs, runs=len(study.runs), metrics=len(study.metrics))
        points = Points(self._conclusion(say))
        return [Paragraph(scope, muted=True), Heading(say("report.conclusion")), points]

    def _checklist(self, say: Wording) -> list[Block]:
        if not self.study.runs:
            return []
        points = Points(summary.checklist(self._evidence, list(CHECKS), say))
        numbers = [Heading(say("report.numbers")), *summary.overview(self._evidence, say)]
        return [Heading(say("report.checklist")), points, *numbers]


def audit(
    source: Source | None = None,
    claims: str | Path | Sequence[str | Path] | None = None,
    baseline: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    encoding: str | None = None,
    labels: Mapping[str, str] | None = None,
    margin: float = MARGIN,
    lang: str = "en",
) -> Report:
    """Say how far the numbers in `source`, and any `claims` about them, can be trusted.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them, optional
        Per-question results, in any form that `load` takes. Without it, only the claims'
        printed numbers are checked.
    claims : str, Path, or a list of them, optional
        A claim such as "context_recall: dense 0.35 -> hybrid 0.40 n=23". Or a document's path.
    baseline : str, optional
        The configuration to hold the others against. By default, all pairs are compared.
    columns : dict of str to str, optional
        What a column holds, where its name does not say. For example, ``{"gold": "reference"}``.
    scales : dict of str to (float, float), optional
        A metric's worst score and its best. For example, ``{"refusal_rate": (1, 0)}``.
    encoding : str, optional
        The encoding of the result files, such as cp949. By default it is detected.
    labels : dict of str to str, optional
        Your configuration for each name that a document uses.
    margin : float, default 0.05
        The largest difference that does not matter, as a share of the metric's scale.
    lang : {"en", "zh"}, default "en"
        The report's language.

    Returns
    -------
    Report

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = {"context_recall": [1] * 7 + [0] * 13}
    >>> rk.audit(rows, claims="context_recall: 0.400").claims.verdict[0]
    'not_reproduced'
    """
    if source is None and not claims:
        raise InputError("there is nothing to audit: give results, claims, or both")
    if source is None and (columns or scales or encoding):
        raise InputError("columns, scales and encoding apply to results, and none were given")
    study = Study(()) if source is None else load(source, columns, scales=scales, encoding=encoding)
    given = [claims] if isinstance(claims, str | Path) else list(claims or ())
    read, documents = _linked_claims(given, study, labels)
    evidence = Evidence(study, baseline, margin, verdicts.published(read))
    request = Request(given, labels or {}, documents)
    return Report(
        Audit(evidence, verdicts.check(read + stored_claims(study), evidence), request), lang
    )


def _linked_claims(
    given: list[str | Path], study: Study, labels: Mapping[str, str] | None
) -> tuple[list[Claim], dict[Path, str]]:
    """The claims tied to the study, and the SHA-256 of each document that they were read from."""
    if not given:
        return [], {}
    # The readers of claims are slow to import.
    from ragaskit.claims.link import link
    from ragaskit.claims.read import read_claims

    claims, documents = read_claims(given, study.metrics)
    return link(claims, study, labels), {path: fingerprint.of_file(path) for path in documents}
