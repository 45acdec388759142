"""A report as plain data, for JSON."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ragaskit.checks.evidence import CHECKS, Evidence
from ragaskit.claims.checking import ClaimResult
from ragaskit.finding import SEVERITIES, Finding
from ragaskit.render.document import plain, records
from ragaskit.report import conclusion, erratum, findings, record
from ragaskit.study import Run
from ragaskit.wording import Wording

FORMAT = 1
CLAIM_FIELDS = [
    "text", "source", "kind", "metric", "config", "value", "a", "b", "questions", "measured",
    "verdict", "cause", "remedy", "problem", "evidence", "impact", "cite_as",
]  # fmt: skip
_FINDING_FIELDS = ["code", "severity", "config", "configs", "metric", "questions", "message"]


def as_dict(evidence: Evidence, request: record.Request, say: Wording) -> dict[str, Any]:
    tables = ("levels", "steps", "noise", "verdict_sets", "comparisons")
    return {
        "format": FORMAT,
        "conclusion": [point.text for point in conclusion.points(evidence, say)],
        "runs": [plain(_run(run)) for run in evidence.study.runs],
        **{name: records(getattr(evidence, name)) for name in tables},
        "claims": plain(claims(evidence, say)),
        "findings": records(finding_table(evidence, CHECKS, say)),
        "record": record.as_dict(evidence.study, request, say),
    }


def finding_table(evidence: Evidence, checks: Sequence[str], say: Wording) -> pd.DataFrame:
    found = [finding for check in checks for finding in evidence.findings_of(check)]
    found.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return pd.DataFrame([_finding(finding, say) for finding in found], columns=_FINDING_FIELDS)


def _finding(finding: Finding, say: Wording) -> dict[str, Any]:
    return vars(finding) | {
        "config": finding.configs[0] if len(finding.configs) == 1 else None,
        "configs": list(finding.configs),
        "message": findings.message(finding, say),
    }


def claims(evidence: Evidence, say: Wording) -> list[dict[str, Any]]:
    return [_claim(ruling, say) for ruling in evidence.rulings]


def _claim(ruling: ClaimResult, say: Wording) -> dict[str, Any]:
    claim, level = ruling.claim, len(ruling.claim.quotes) == 1
    names = [quote.config or quote.label for quote in claim.quotes]
    return {
        "text": claim.text,
        "source": claim.source,
        "kind": "level" if level else "comparison",
        "metric": claim.metric,
        "config": names[0] if level else None,
        "value": claim.quotes[0].number.text if level else None,
        "a": None if level else names[0],
        "b": None if level else names[1],
        "questions": claim.questions,
        "measured": ruling.measured,
        "verdict": ruling.verdict,
        "cause": ruling.cause,
        "remedy": ruling.remedy,
        "problem": say(ruling.problem),
        "evidence": say.sentences(*ruling.evidence),
        "impact": erratum.impact(ruling, say),
        "cite_as": say(ruling.cite_as) if ruling.cite_as else None,
    }


def _run(run: Run) -> dict[str, Any]:
    return {
        "config": run.config,
        "replay": run.replay,
        "rows": len(run),
        "empty_references": run.empty_references,
        "fingerprints": run.fingerprints,
        "metrics": [run.printed(metric) for metric in run.scores.columns],
        "file": run.origin.path.as_posix() if run.origin.path else None,
        "columns": run.origin.columns,
        "ignored": run.origin.ignored,
        "judge": run.judge,
        "settings": run.settings,
    }
