"""Score retrieval, or grade a knowledge base, an assistant or dialogues.

  retrieval [NAME=]RESULTS...  the retrieval ruler, overall and by category
  knowledge-base CHUNKS        authority, content quality and structure
  assistant ANSWERS            relevance, completeness, accuracy and speed
  dialogues FILE               six dimensions, graded by --judge
  summary DIR                  combine the cards that --keep put there
  show ID                      reopen a card from --keep, or a JSON file

`ragaskit grade WHAT --help` lists the options of each.
"""

import sys
from typing import TYPE_CHECKING

import ragaskit as rk
from ragaskit.cli import run
from ragaskit.cli.options import Given, Parser, deliver, require_savable, taken_by
from ragaskit.errors import require_choice

if TYPE_CHECKING:
    from ragaskit.scorecards import Scorecard

_CORPUS = "The knowledge base's chunks."
_CASES = "A test set with expected keywords."


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(f"usage: ragaskit grade WHAT PATH... [OPTIONS]\n\n{__doc__}")
        return 0 if arguments else 2
    kinds = {
        "retrieval": _retrieval,
        "knowledge-base": _knowledge_base,
        "assistant": _assistant,
        "dialogues": _dialogues,
        "summary": _summary,
        "show": _show,
    }
    what, *rest = arguments
    require_choice("what to grade", what, kinds)
    return kinds[what](Parser(f"grade {what}", None), rest)


def _retrieval(parser: Parser, arguments: list[str]) -> int:
    parser.add_sources("Retrieved results, with each case's expectations.")
    parser.add_options("load", only=["columns", "encoding"])
    parser.add_options("ruler", skip=["rows"])
    parser.add_output()
    given = parser.parse(arguments)
    rows = rk.load(given["sources"], **taken_by(rk.load, given))
    given.pop("columns", None)
    deliver(rk.ruler(rows, **taken_by(rk.ruler, given)), given)
    return 0


def _knowledge_base(parser: Parser, arguments: list[str]) -> int:
    parser.add_argument("--cases", dest="topics", metavar="FILE", help=_CASES)
    parser.add_options("scorecards.knowledge_base", skip=["chunks"])
    given = _parse(parser, "CHUNKS", arguments)
    grade = rk.scorecards.knowledge_base
    return _finish(grade(given["graded"], **taken_by(grade, given)), given)


def _assistant(parser: Parser, arguments: list[str]) -> int:
    parser.add_argument("--cases", dest="questions", metavar="FILE", help=_CASES)
    parser.add_argument("--corpus", dest="knowledge", metavar="PATH", help=_CORPUS)
    parser.add_options("scorecards.assistant", only=["columns", "target", "pass_mark", "rules"])
    given = _parse(parser, "ANSWERS", arguments)
    grade = rk.scorecards.assistant
    return _finish(grade(given["graded"], **taken_by(grade, given)), given)


def _dialogues(parser: Parser, arguments: list[str]) -> int:
    run.add_judge(parser)
    parser.add_options("evaluate", only=["store"])
    parser.add_options("scorecards.dialogues", skip=["judge", "assistant"])
    given = _parse(parser, "FILE", arguments)
    options = taken_by(rk.scorecards.dialogues, given)
    options.pop("options", None)  # the judge's
    if "store" in given:
        options["store"] = given["store"]
    return _finish(rk.scorecards.dialogues(given["graded"], run.judge_of(given), **options), given)


def _summary(parser: Parser, arguments: list[str]) -> int:
    parser.add_options("scorecards.summary", skip=["cards"])
    given = _parse(parser, "DIR", arguments)
    combine = rk.scorecards.summary
    return _finish(combine(given["graded"], **taken_by(combine, given)), given)


def _show(parser: Parser, arguments: list[str]) -> int:
    given = _parse(parser, "ID", arguments)
    where = {"folder": given.pop("keep")} if "keep" in given else {}
    return _finish(rk.scorecards.reopen(given["graded"], **where), given)


def _parse(parser: Parser, metavar: str, arguments: list[str]) -> Given:
    """Add what every scorecard takes, then parse."""
    parser.usage = f"{parser.usage} {metavar}"
    parser.add_argument("graded", metavar=metavar)
    parser.add_argument("--keep", metavar="DIR", help="The folder that keeps cards by id.")
    parser.add_output(strict="Exit 1 unless it passes.")
    given = parser.parse(arguments)
    require_savable(given, given.get("store"))
    return given


def _finish(card: "Scorecard", given: Given) -> int:
    if "keep" in given:
        print(f"Kept {card.keep(given['keep'])}", file=sys.stderr)
    deliver(card, given)
    return int("strict" in given and not card.passed)
