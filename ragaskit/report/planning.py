"""`plan` and the Plan that it gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.checks import sample_size
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.sample_size import PowerPlan, VarianceEstimate
from ragaskit.errors import InputError
from ragaskit.readers.load import Source, load
from ragaskit.render.blocks import Block, Card, Page, Paragraph
from ragaskit.render.document import Document, records
from ragaskit.report.report import FORMAT
from ragaskit.report.sections import filled_table
from ragaskit.wording import Wording


class Plan(Document):
    """What it takes to show a gain. Get one from `plan`.

    Attributes
    ----------
    table : DataFrame
        By metric and number of replays: the questions needed, the cost, and today's reach.
    curves : DataFrame
        By metric, replays and questions: the chance that the gain would be supported.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.plan(gain=0.1).table.replays.tolist()
    [1, 2, 3, 4, 5]
    """

    def __init__(self, power: PowerPlan, files: Sequence[Path], lang: str) -> None:
        self._power = power
        self._files = files
        self.lang = Wording(lang).lang

    @property
    def table(self) -> pd.DataFrame:
        """By metric and number of replays: the questions needed, the cost, and today's reach."""
        return self._power.table

    @property
    def curves(self) -> pd.DataFrame:
        """By metric, replays and questions: the chance that the gain would be supported."""
        return self._power.curves

    @property
    def _inputs(self) -> Sequence[Path]:
        return self._files

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Give the plan as plain data for strict JSON.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            Accepted as by every document. A plan's data holds no sentences.

        Returns
        -------
        dict

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.plan(gain=0.05).to_dict()["options"][0]["questions_needed"]
        184
        """
        return {"format": FORMAT, "gain": self._power.gain, "options": records(self.table)}

    def _outline(self, say: Wording) -> Page:
        power = self._power
        blocks = [block for estimate in power.estimates for block in self._advice(estimate, say)]
        blocks.append(Paragraph(say("plan.legend", **vars(power)), muted=True))
        return Page(say("plan.title", gain=power.gain), blocks)

    def _advice(self, estimate: VarianceEstimate, say: Wording) -> Iterator[Block]:
        options = self._power.options(estimate)
        best = next(option for option in options if option["cheapest"])
        way = "questions" if best["replays"] == 1 else "replays"
        lines = [
            say(f"plan.way.{way if estimate.noise_known else 'unknown'}", **best),
            say(f"plan.basis.{estimate.basis}"),
        ]
        if estimate.questions:
            hopeless = estimate.spread.detectable(estimate.questions) > 0.99
            lines.insert(0, say("plan.too_few" if hopeless else "plan.today", **options[0]))
        title = say("plan.needed", **options[0])
        if estimate.metric:
            title = say("common.labelled", label=estimate.metric, text=title)
        yield Card("note", title, lines)
        if estimate.spread.between_replays:
            columns = say.template("plan.columns")[: 4 if estimate.questions else 3]
            yield filled_table(columns, options, say)


def plan(
    pilot: Source | None = None,
    *,
    gain: float = 0.05,
    metric: str | None = None,
    questions: int | None = None,
    changed: float | None = None,
    flip_rate: float | None = None,
    question_cost: float = 10,
    replay_cost: float = 1,
    lang: str = "en",
) -> Plan:
    """Say how many questions and replays it takes to show a `gain`, and what `questions` can show.

    Parameters
    ----------
    pilot : path, DataFrame, Study, or a dict or list of them, optional
        Results to learn the spread of scores from, best with two configurations and replays.
        Without a pilot, scores are taken as all or nothing.
    gain : float, default 0.05
        The difference that you want to be able to show.
    metric : str, optional
        Plan for this metric of the pilot alone.
    questions : int, optional
        The questions that you have. By default, the pilot's.
    changed : float, optional
        With no pilot: the share of questions that really differ between the configurations.
    flip_rate : float, optional
        With no pilot: the share of questions that differ between two replays.
    question_cost : float, default 10
        The cost of writing one question, in any unit.
    replay_cost : float, default 1
        The cost of judging one question once, in the same unit.
    lang : {"en", "zh"}, default "en"
        The plan's language.

    Returns
    -------
    Plan

    Examples
    --------
    >>> import ragaskit as rk
    >>> first = rk.plan(gain=0.05, questions=20).table.iloc[0]
    >>> int(first.questions_needed), round(float(first.detectable), 2)
    (184, 0.36)
    """
    shares = {"changed": changed, "flip_rate": flip_rate}
    _require("gain", gain, 0.0001 <= gain <= 1, "from 0.0001 to 1")
    _require("questions", questions, questions is None or 2 <= questions <= 10**9, "at least 2")
    for name, cost in {"question_cost": question_cost, "replay_cost": replay_cost}.items():
        _require(name, cost, 0 <= cost < 1e12, "0 or more")
    for name, share in shares.items():
        _require(name, share, share is None or 0 <= share <= 1, "a share from 0 to 1")
        _require(name, share, share is None or pilot is None, "left out when a pilot measures it")
    if pilot is None:
        estimate = sample_size.assumed(gain, questions, changed, flip_rate)
        return Plan(PowerPlan((estimate,), gain, question_cost, replay_cost), (), lang)
    study = load(pilot)
    evidence = Evidence(study.select(metric=metric) if metric else study)
    estimates = sample_size.from_pilot(evidence, questions)
    return Plan(PowerPlan(estimates, gain, question_cost, replay_cost), study._inputs, lang)


def _require(name: str, value: object, holds: bool, requirement: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {requirement}, not {value}")
