"""`ragaskit audit`."""

from typing import Annotated

import typer

from ragaskit.cli import shell


def audit(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=]PATH...", help="Result files or folders. Repeat a NAME for replays."
        ),
    ] = None,
    claim: shell.Claim = None,
    claims: shell.Claims = None,
    label: shell.Label = None,
    baseline: shell.Baseline = None,
    margin: Annotated[
        float, typer.Option(help="The largest difference that does not matter.")
    ] = 0.05,
    column: shell.Columns = None,
    output: shell.Outputs = None,
    as_json: shell.Json = False,
    lang: shell.Lang = "en",
    strict: shell.Strict = False,
) -> None:
    """Say how far the numbers can be trusted, and write the erratum for any claims."""
    from ragaskit.report.audit import audit

    report = audit(
        shell.load_paths(paths, column) if paths else None,
        [*(claim or []), *(claims or [])],
        baseline,
        labels=shell.pairs("--label", label),
        margin=margin,
        lang=lang,
    )
    shell.deliver(report, lang, as_json, output)
    if strict and report.failed:
        raise typer.Exit(1)
