"""Each of the four checks, called alone."""

from dataclasses import dataclass

import pandas as pd

from ragaskit.checks.denominator import Denominator
from ragaskit.checks.evidence import Evidence, table_of
from ragaskit.readers.sources import load
from ragaskit.render.blocks import Page, Points
from ragaskit.render.document import Displayed
from ragaskit.report import checklist, data, sections
from ragaskit.wording import Wording


@dataclass(frozen=True, repr=False)
class Check(Displayed):
    evidence: Evidence
    name: str
    table: pd.DataFrame
    lang: str = "en"

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return data.finding_table(self.evidence, [self.name], Wording(self.lang))

    def _outline(self, say: Wording) -> Page:
        answer = checklist.point(self.evidence, self.name, say)
        blocks = [
            *sections.findings_alone(self.evidence, self.name, say),
            *sections.TABLES[self.name](self.evidence, say),
        ]
        return Page(say(f"report.section.{self.name}"), [Points([answer]), *blocks])


def check_denominator(source: object, *, lang: str = "en") -> Check:
    """How many questions is each mean really over? `source` is anything that `load` takes.

    >>> import ragaskit as rk
    >>> rk.check_denominator({"faithfulness": [1, 0.5, None]}).table.scored.tolist()
    [2]
    """
    evidence = Evidence(load(source))
    return Check(evidence, "denominator", table_of(Denominator, evidence.counted.values()), lang)


def check_step_size(source: object, *, lang: str = "en") -> Check:
    """How far does one changed verdict move each mean?

    >>> import ragaskit as rk
    >>> rk.check_step_size({"context_recall": [1] * 7 + [0] * 13}).table.step.tolist()
    [0.05]
    """
    evidence = Evidence(load(source))
    return Check(evidence, "step_size", evidence.steps, lang)


def check_noise(source: object, *, lang: str = "en") -> Check:
    """How far does each mean move between replays?

    >>> import ragaskit as rk
    >>> replays = [{"faithfulness": [1, 1, 0, 0]}, {"faithfulness": [1, 1, 1, 0]}]
    >>> rk.check_noise({"hybrid": replays}).table.flips[0]
    ['3']
    """
    evidence = Evidence(load(source))
    return Check(evidence, "noise", evidence.noise, lang)


def check_verdict_sets(source: object, baseline: str | None = None, *, lang: str = "en") -> Check:
    """Do the same questions pass under each configuration? The table has each changed score.

    >>> import ragaskit as rk
    >>> runs = {"old": {"faithfulness": [1, 0, 0]}, "new": {"faithfulness": [0, 1, 0]}}
    >>> rk.check_verdict_sets(runs).table[["question_id", "change"]].values.tolist()
    [['1', 'lost'], ['2', 'gained']]
    """
    evidence = Evidence(load(source), baseline=baseline)
    return Check(evidence, "verdict_sets", evidence.changes, lang)
