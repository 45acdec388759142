"""`audit` and the Report that it gives."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.checks.evidence import CHECKS, MARGIN, Evidence
from ragaskit.claim import Claim
from ragaskit.errors import InputError
from ragaskit.readers.sources import load
from ragaskit.render.blocks import Block, Fold, Heading, Page, Paragraph, Points
from ragaskit.render.document import Document
from ragaskit.report import checklist, conclusion, data, erratum, record, sections
from ragaskit.report.record import Request
from ragaskit.study import Study
from ragaskit.wording import Wording


class Report(Evidence, Document):
    """An audit. It shows itself in a notebook, prints as text, and has a DataFrame per table.

    >>> import ragaskit as rk
    >>> report = rk.audit({"question": ["a?", "b?", "c?"], "faithfulness": [1, 0.5, None]})
    >>> report.levels[["metric", "mean", "scored", "questions"]]
             metric  mean  scored  questions
    0  faithfulness  0.75       2          3
    >>> report.failed
    True
    """

    def __init__(self, study: Study, claims: Sequence[Claim], request: Request) -> None:
        super().__init__(study, claims, request.baseline, request.margin)
        self.request, self.lang = request, Wording(request.lang).lang

    @property
    def failed(self) -> bool:
        """Whether there is an error finding, a regression or a failed claim, as for `--strict`."""
        errors = any(f.severity == "error" for check in CHECKS for f in self.findings_of(check))
        return errors or any(ruling.failed for ruling in self.rulings)

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return data.finding_table(self, CHECKS, Wording(self.lang))

    @property
    def claims(self) -> pd.DataFrame:
        """One row per claim: its verdict, and what to cite."""
        return pd.DataFrame(data.claims(self, Wording(self.lang)), columns=data.CLAIM_FIELDS)

    @property
    def _inputs(self) -> list[Path]:
        return [*self.study._inputs, *self.request.documents]

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        return data.as_dict(self, self.request, Wording(lang or self.lang))

    def _outline(self, say: Wording) -> Page:
        blocks = [*self._conclusion(say), *erratum.blocks(self, say), *self._checklist(say)]
        for number, check in enumerate(CHECKS if self.panels else (), 1):
            blocks.append(Heading(f"{number}. {say(f'report.section.{check}')}"))
            blocks += sections.section(self, check, say)
        return Page(self._title(say), [*blocks, *record.blocks(self, self.request, say)])

    def _glance(self, say: Wording) -> Page:
        corrections = list(erratum.blocks(self, say))
        first, rest = corrections[:2], corrections[2:]
        more = [Fold(say("report.rest_of_erratum"), lambda: rest)] if rest else []
        details = [
            Fold(say(f"report.section.{check}"), partial(sections.findings_alone, self, check, say))
            for check in (CHECKS if self.panels else ())
        ]
        blocks = [*self._conclusion(say), *first, *more, *self._checklist(say), *details]
        return Page(self._title(say), blocks)

    def _title(self, say: Wording) -> str:
        return say("report.title_erratum" if self.published else "report.title")

    def _conclusion(self, say: Wording) -> list[Block]:
        study, key = self.study, "report.scope" if self.panels else "report.no_rows"
        scope = say(key, configs=study.configs, runs=len(study.runs), metrics=len(study.metrics))
        points = Points(conclusion.points(self, say))
        return [Paragraph(scope, muted=True), Heading(say("report.conclusion")), points]

    def _checklist(self, say: Wording) -> list[Block]:
        if not self.panels:
            return []
        points = Points([checklist.point(self, check, say) for check in CHECKS])
        numbers = [Heading(say("report.numbers")), *sections.overview(self, say)]
        return [Heading(say("report.checklist")), points, *numbers]


def audit(
    source: object = None,
    claims: str | Path | Sequence[str | Path] | None = None,
    baseline: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    margin: float = MARGIN,
    lang: str = "en",
) -> Report:
    """Say how far the numbers in `source`, and any `claims` about them, can be trusted.

    `source` and `columns` are as for `load`. `claims` are strings such as
    `"context_recall: dense 0.35 -> hybrid 0.40 n=23"`, or paths of documents; `labels` maps a
    document's names for configurations to yours. With a `baseline`, the others are compared with
    it alone. Two configurations are equivalent when they surely differ by less than `margin`.

    >>> import ragaskit as rk
    >>> rows = {"context_recall": [1] * 7 + [0] * 13}
    >>> rk.audit(rows, claims="context_recall: 0.400").claims.verdict[0]
    'not_reproduced'
    """
    if source is None and not claims:
        raise InputError("there is nothing to audit: give results, claims, or both")
    study = Study(()) if source is None else load(source, columns)
    given = [claims] if isinstance(claims, str | Path) else list(claims or ())
    read: list[Claim] = []
    documents: list[Path] = []
    if given:
        from ragaskit.claims.reading import read_claims  # the Markdown parser is slow to import

        published = read_claims(given, study.configs, list(study.metrics), labels)
        read, documents = published.claims, published.documents
    return Report(study, read, Request(given, documents, baseline, labels or {}, margin, lang))
