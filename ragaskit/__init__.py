"""How far can this RAGAS number be trusted?"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ragaskit import plot as plot
    from ragaskit import scorecards as scorecards
    from ragaskit.errors import PreflightError as PreflightError
    from ragaskit.errors import RagaskitError as RagaskitError
    from ragaskit.readers.load import load as load
    from ragaskit.report.auditing import CheckResult as CheckResult
    from ragaskit.report.auditing import audit as audit
    from ragaskit.report.auditing import check_denominator as check_denominator
    from ragaskit.report.auditing import check_noise as check_noise
    from ragaskit.report.auditing import check_step_size as check_step_size
    from ragaskit.report.auditing import check_verdict_sets as check_verdict_sets
    from ragaskit.report.label_sheet import label_sheet as label_sheet
    from ragaskit.report.planning import Plan as Plan
    from ragaskit.report.planning import plan as plan
    from ragaskit.report.report import Report as Report
    from ragaskit.retrieval import bm25 as bm25
    from ragaskit.retrieval import dify as dify
    from ragaskit.retrieval.collect import collect as collect
    from ragaskit.retrieval.collect import sweep as sweep
    from ragaskit.retrieval.ruler import RulerSummary as RulerSummary
    from ragaskit.retrieval.ruler import ruler as ruler
    from ragaskit.retrieval.service import Service as Service
    from ragaskit.running.evaluate import evaluate as evaluate
    from ragaskit.running.judge import Judge as Judge
    from ragaskit.running.metrics import Rubric as Rubric
    from ragaskit.running.preflight import PreflightReport as PreflightReport
    from ragaskit.running.preflight import preflight as preflight
    from ragaskit.scanning.repository import scan as scan
    from ragaskit.study import Run as Run
    from ragaskit.study import Study as Study
    from ragaskit.study.browser import Explorer as Explorer
    from ragaskit.study.question import Question as Question

__version__ = "0.3.0"

# Each name loads its module on first use, so that an audit never waits for RAGAS or seaborn.
_HOMES = {
    "RagaskitError": "errors",
    "Study": "study",
    "Run": "study",
    "Explorer": "study.browser",
    "Question": "study.question",
    "load": "readers.load",
    "scan": "scanning.repository",
    "audit": "report.auditing",
    "Report": "report.report",
    "check_denominator": "report.auditing",
    "check_step_size": "report.auditing",
    "check_noise": "report.auditing",
    "check_verdict_sets": "report.auditing",
    "CheckResult": "report.auditing",
    "plan": "report.planning",
    "label_sheet": "report.label_sheet",
    "Plan": "report.planning",
    "PreflightReport": "running.preflight",
    "preflight": "running.preflight",
    "PreflightError": "errors",
    "Rubric": "running.metrics",
    "Judge": "running.judge",
    "evaluate": "running.evaluate",
    "collect": "retrieval.collect",
    "sweep": "retrieval.collect",
    "ruler": "retrieval.ruler",
    "Service": "retrieval.service",
    "RulerSummary": "retrieval.ruler",
}
_PACKAGES = {
    "plot": "plot",
    "scorecards": "scorecards",
    "bm25": "retrieval.bm25",
    "dify": "retrieval.dify",
}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> object:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{_PACKAGES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
