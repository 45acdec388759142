"""Say how far the numbers can be trusted, and write the erratum for any claims."""

import sys
from pathlib import Path

import ragaskit as rk
from ragaskit.cli.options import Given, Parser, deliver, taken_by
from ragaskit.errors import InputError


def main(arguments: list[str]) -> int:
    parser = Parser("audit", __doc__)
    parser.add_sources("Result files or folders. Repeat a NAME for replays.", required=False)
    parser.add_options("audit")
    add_output(parser)
    given = parser.parse(arguments)
    return finish(rk.audit(given.get("sources"), **taken_by(rk.audit, given)), given)


def add_output(parser: Parser) -> None:
    """Add the options of `finish`."""
    parser.add_output("Exit 1 on a regression, an error, or a claim that is wrong or unchecked.")
    parser.add_argument("--full", action="store_true", help="Print all, not just one screen.")
    about = "Put references, answers, contexts and reasons in the saved page."
    parser.add_argument("--texts", action="store_true", help=about)
    about = "Append the one screen to this file as Markdown, such as $GITHUB_STEP_SUMMARY."
    parser.add_argument("--summary", metavar="FILE", type=Path, help=about)


def finish(report: "rk.Report", given: Given) -> int:
    """Print and save a report, and give the exit code."""
    from ragaskit.files import error_context  # which loads Arrow, and would slow `--help`

    summary = given.get("summary")
    if summary and summary.resolve() in {path.resolve() for path in report._inputs}:
        raise InputError(f"{summary} is one of the inputs; give --summary another file")
    deliver(report, {"full": False} | given)
    if summary:
        with error_context(summary), summary.open("a", encoding="utf-8") as file:
            file.write(report.to_markdown(full=False) + "\n")
    if "strict" in given:
        try:
            report.assert_passed()
        except AssertionError as failure:
            print(failure, file=sys.stderr)
            return 1
    return 0
