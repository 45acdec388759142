"""Say how far the numbers can be trusted, and write the erratum for any claims."""

import ragaskit as rk
from ragaskit.cli.options import Parser, deliver, taken_by

STRICT = "Exit 1 on an error, a regression or a failed claim."


def main(arguments: list[str]) -> int:
    parser = Parser("audit", __doc__)
    parser.add_sources("Result files or folders. Repeat a NAME for replays.", required=False)
    parser.add_options("audit")
    parser.add_output(STRICT)
    given = parser.parse(arguments)

    report = rk.audit(given.get("sources"), **taken_by(rk.audit, given))
    deliver(report, given)
    return int("strict" in given and report.failed)
