"""`ragaskit plan`."""

from typing import Annotated

import typer

from ragaskit.cli.shell import Columns, Json, Lang, Outputs, deliver, load_paths


def plan(
    pilot: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=]PATH...", help="Results of a pilot study, if there is one."),
    ] = None,
    gain: Annotated[float, typer.Option(help="The gain that you want to be able to show.")] = 0.05,
    metric: Annotated[
        str | None, typer.Option(help="Plan for this metric of the pilot alone.")
    ] = None,
    questions: Annotated[int | None, typer.Option(help="The questions that you have.")] = None,
    changed: Annotated[
        float | None, typer.Option(help="With no pilot: the share of questions that really change.")
    ] = None,
    flip_rate: Annotated[
        float | None, typer.Option(help="With no pilot: the share that differ between two replays.")
    ] = None,
    question_cost: Annotated[float, typer.Option(help="The cost of writing one question.")] = 10,
    replay_cost: Annotated[float, typer.Option(help="The cost of judging one question once.")] = 1,
    column: Columns = None,
    output: Outputs = None,
    as_json: Json = False,
    lang: Lang = "en",
) -> None:
    """Say how many questions and replays it takes to show a gain."""
    from ragaskit.report.planning import plan

    advice = plan(
        load_paths(pilot, column) if pilot else None,
        gain=gain,
        metric=metric,
        questions=questions,
        changed=changed,
        flip_rate=flip_rate,
        question_cost=question_cost,
        replay_cost=replay_cost,
    )
    deliver(advice, lang, as_json, output)
