"""`ragaskit audit`."""

from pathlib import Path
from typing import Annotated

import typer

from ragaskit.cli.shell import Columns, Json, Lang, Outputs, deliver, load_paths, pairs


def audit(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=]PATH...", help="Result files or folders. Repeat a NAME for replays."
        ),
    ] = None,
    claim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="Such as 'context_recall: dense 0.35 -> hybrid 0.40 n=23'."
        ),
    ] = None,
    claims: Annotated[
        list[Path] | None, typer.Option(metavar="DOC", help="A post, README or table to check.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=NAME", help="The configuration that a document's label means."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare the others with this one alone.")
    ] = None,
    margin: Annotated[
        float, typer.Option(help="The largest difference that does not matter.")
    ] = 0.05,
    column: Columns = None,
    output: Outputs = None,
    as_json: Json = False,
    lang: Lang = "en",
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 on an error, a regression or a failed claim.")
    ] = False,
) -> None:
    """Say how far the numbers can be trusted, and write the erratum for any claims."""
    from ragaskit.report.audit import audit

    report = audit(
        load_paths(paths, column) if paths else None,
        [*(claim or []), *(claims or [])],
        baseline,
        labels=pairs("--label", label),
        margin=margin,
        lang=lang,
    )
    deliver(report, lang, as_json, output)
    if strict and report.failed:
        raise typer.Exit(1)
