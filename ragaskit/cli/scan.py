"""Audit a whole repository: find its results and documents, and check one by the other."""

import ragaskit as rk
from ragaskit.cli.audit import add_output, finish
from ragaskit.cli.options import Parser, taken_by


def main(arguments: list[str]) -> int:
    parser = Parser("scan", __doc__)
    parser.usage = f"{parser.usage} PATH_OR_URL"
    parser.add_argument("source", metavar="PATH_OR_URL", help="A folder, or a git URL.")
    add_output(parser)
    given = parser.parse(arguments)
    return finish(rk.scan(**taken_by(rk.scan, given)), given)
