"""Say how many questions and replays it takes to show a gain."""

import ragaskit as rk
from ragaskit.cli.options import Parser, deliver, taken_by
from ragaskit.errors import InputError


def main(arguments: list[str]) -> int:
    parser = Parser("plan", __doc__)
    parser.add_sources("Results of a pilot study, if there is one.", required=False)
    parser.add_options("plan", skip=["pilot"])
    parser.add_options("load")
    parser.add_output()
    given = parser.parse(arguments)

    pilot = None
    if given.get("sources"):
        pilot = rk.load(given["sources"], **taken_by(rk.load, given))
    elif taken_by(rk.load, given):
        raise InputError("there is no pilot for the options about reading to apply to")
    deliver(rk.plan(pilot, **taken_by(rk.plan, given)), given)
    return 0
