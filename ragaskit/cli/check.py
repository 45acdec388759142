"""Check a test set, and estimate the cost of judging it. Makes no call."""

import ragaskit as rk
from ragaskit.cli.options import Given, Parser, deliver, taken_by

SOURCES = "A table of questions, answers, contexts and references for each configuration."
READING = ("columns", "encoding")


def main(arguments: list[str]) -> int:
    parser = Parser("check", __doc__)
    parser.add_sources(SOURCES)
    parser.add_options("load", only=READING)
    parser.add_options("preflight")
    parser.add_output()
    given = parser.parse(arguments)
    return check(load_rows(given), given)


def load_rows(given: Given) -> "rk.Study":
    """Read the sources, and take the options that this uses up out of `given`."""
    reading = {name: given.pop(name) for name in READING if name in given}
    return rk.load(given["sources"], **reading)


def check(rows: "rk.Study", given: Given) -> int:
    from ragaskit.running.preflight import NotReadyError

    try:
        report = rk.preflight(rows, **taken_by(rk.preflight, given))
    except NotReadyError as error:
        report = error.report
    deliver(report, given)
    return int(report.failed)
