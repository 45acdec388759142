"""`plan` and the Plan that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ragaskit.checks import outlook
from ragaskit.checks.evidence import Evidence
from ragaskit.checks.outlook import Outlook, Prospect
from ragaskit.errors import InputError
from ragaskit.readers.sources import load
from ragaskit.render.blocks import Block, Card, Page, Paragraph, Table
from ragaskit.render.document import Document, records
from ragaskit.report import data
from ragaskit.wording import Wording


@dataclass(frozen=True, repr=False)
class Plan(Outlook, Document):
    files: Sequence[Path] = ()
    lang: str = "en"

    @property
    def _inputs(self) -> Sequence[Path]:
        return self.files

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        return {"format": data.FORMAT, "gain": self.gain, "options": records(self.table)}

    def _outline(self, say: Wording) -> Page:
        blocks = [block for prospect in self.prospects for block in self._advice(prospect, say)]
        legend = say("plan.legend", question_cost=self.question_cost, replay_cost=self.replay_cost)
        return Page(say("plan.title", gain=self.gain), [*blocks, Paragraph(legend, muted=True)])

    def _advice(self, prospect: Prospect, say: Wording) -> Iterator[Block]:
        options = self.options(prospect)
        best = next(option for option in options if option["cheapest"])
        way = "questions" if best["replays"] == 1 else "replays"
        lines = [
            say(f"plan.way.{way if prospect.noise_known else 'unknown'}", **best),
            say(f"plan.basis.{prospect.basis}"),
        ]
        if prospect.questions:
            hopeless = prospect.spread.detectable(prospect.questions) > 0.99
            lines.insert(0, say("plan.too_few" if hopeless else "plan.today", **options[0]))
        title = say("plan.needed", **options[0])
        if prospect.metric:
            title = say("common.labelled", label=prospect.metric, text=title)
        yield Card("note", title, lines)
        if prospect.spread.between_replays:
            columns = say.template("plan.columns")[: 4 if prospect.questions else 3]
            rows = [[say.vformat(cell, (), option) for _, cell in columns] for option in options]
            yield Table([heading for heading, _ in columns], rows)


def plan(
    pilot: object = None,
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

    A `pilot` is anything that `load` takes, best with two configurations and replays. Without one,
    scores are taken as all or nothing: `changed` is the share of questions that really differ
    between the configurations, and `flip_rate` the share that differ between two replays. The two
    costs are of writing one question and of judging one question once, in any one unit.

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
        prospect = outlook.assumed(gain, questions, changed, flip_rate)
        return Plan((prospect,), gain, question_cost, replay_cost, lang=lang)
    study = load(pilot)
    evidence = Evidence(study.select(metric=metric) if metric else study)
    prospects = outlook.from_pilot(evidence, questions)
    return Plan(prospects, gain, question_cost, replay_cost, study._inputs, lang)


def _require(name: str, value: object, holds: bool, requirement: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {requirement}, not {value}")
