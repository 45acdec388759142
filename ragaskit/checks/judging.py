"""How the scores were made: a run that stopped early, other prompts, a judge's other language."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ragaskit.catalogue import ID, QUESTION
from ragaskit.finding import Finding, found
from ragaskit.study import Run
from ragaskit.study.panel import by_metric

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence

_RELEVANCY = "answer_relevancy"
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")


def findings(evidence: "Evidence") -> Iterator[Finding]:
    yield from _stopped_early(evidence)
    for panels in evidence.related:
        for metric, peers in by_metric(panels).items():
            ours = [p.config for p in peers if p.judge and p.judge.prompts == "current"]
            theirs = [p.config for p in peers if not any(run.judge for run in p.runs)]
            if ours and theirs:
                yield found("prompts_may_differ", "warning", ours, metric, others=theirs)
    for panel in evidence.panels:
        if panel.metric.name == _RELEVANCY:
            ids = [question for run in panel.runs for question in _in_another_script(run)]
            if ids:
                yield found("questions_in_another_script", "warning", panel.config, _RELEVANCY, ids)


def _stopped_early(evidence: "Evidence") -> Iterator[Finding]:
    skipped = sum(int(panel.by_row.settled.sum()) for panel in evidence.current)
    total = sum(len(panel.rows) for panel in evidence.current)
    if skipped:
        counts = {"judged": total - skipped, "total": total, "saved": skipped / total}
        yield found("stopped_early", "warning", (), **counts)


def _in_another_script(run: Run) -> list[str]:
    """The questions for which the judge generated one in another script."""
    if run.verdicts.empty or QUESTION not in run.rows:
        return []
    generated = run.verdicts[run.verdicts["metric"] == _RELEVANCY]
    asked = run.rows.iloc[generated["row"]]
    return [
        question_id
        for question_id, question, statement in zip(
            asked[ID], asked[QUESTION].fillna(""), generated["statement"], strict=True
        )
        if _is_latin(question) != _is_latin(statement)
    ]


def _is_latin(text: str) -> bool:
    """Whether Latin letters prevail. One other character counts as much as a Latin word."""
    return len(_NOT_LATIN.findall(text)) < len(re.findall(r"[a-zA-Z]+", text))
