"""`ragaskit check`: the pre-flight alone."""

from typing import Annotated

import typer

from ragaskit.cli import shell

Sources = Annotated[
    list[str],
    typer.Argument(metavar="[NAME=]PATH...", help="The rows of each configuration."),
]
Metrics = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        "-m",
        metavar="NAME",
        help="Repeat it, or use commas. The default is RAGAS's classic four.",
    ),
]
Replays = Annotated[int, typer.Option(help="How many times each question is judged.")]
ExcludeUnusable = Annotated[
    bool,
    typer.Option(
        "--exclude-unusable", help="Leave a question out of the metrics whose input it lacks."
    ),
]
Price = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="IN OUT", help="The cost of a million prompt and completion tokens."),
]


def metric_names(metrics: list[str] | None) -> list[str] | None:
    return [name.strip() for text in metrics or [] for name in text.split(",") if name] or None


def check(
    sources: Sources,
    metrics: Metrics = None,
    exclude_unusable: ExcludeUnusable = False,
    replays: Replays = 1,
    price: Price = None,
    columns: shell.Columns = None,
    outputs: shell.Outputs = None,
    as_json: shell.Json = False,
    lang: shell.Lang = "en",
) -> None:
    """Check a test set, and estimate the cost of judging it. Makes no call."""
    from ragaskit.running.preflight import NotReadyError, preflight

    study, names = shell.load_paths(sources, columns), metric_names(metrics)
    try:
        report = preflight(study, names, exclude=exclude_unusable, replays=replays, price=price)
    except NotReadyError as error:
        report = error.report
    shell.deliver(report, lang, as_json, outputs)
    raise typer.Exit(int(report.failed))
