"""`ragaskit grade`: the retrieval ruler and the scorecards."""

import sys

import ragaskit as rk
from ragaskit.cli import commands
from ragaskit.cli.options import Options, Parser, call

_CASES = "A test set with expected keywords."


def grade(parser: Parser) -> int:
    """Score retrieval, or grade a knowledge base, an assistant or dialogues."""
    return parser.dispatch(
        {
            "retrieval": _retrieval,
            "knowledge-base": _knowledge_base,
            "assistant": _assistant,
            "dialogues": _dialogues,
            "summary": _summary,
            "show": _show,
        }
    )


def _retrieval(parser: Parser) -> int:
    """Score retrieval with the ruler, overall and by category."""
    commands.add_rows(parser, "Retrieved results, with each case's expectations.")
    parser.add_options("ruler", skip=["rows"])
    commands.add_output(parser)
    options = parser.parse()
    rows = commands.load_rows(options)
    commands.deliver(call(rk.ruler, options, rows=rows), options)
    return 0


def _knowledge_base(parser: Parser) -> int:
    """Grade authority, content quality and structure."""
    parser.add_positional("chunks", "CHUNKS", "A table of chunks, or a folder of documents.")
    parser.add_argument("--cases", dest="topics", metavar="FILE", help=_CASES)
    parser.add_options("scorecards.knowledge_base")
    options = _parse(parser)
    return _deliver(call(rk.scorecards.knowledge_base, options), options)


def _assistant(parser: Parser) -> int:
    """Grade relevance, completeness, accuracy and speed."""
    parser.add_positional("answers", "ANSWERS", "A table of questions and answers.")
    parser.add_argument("--cases", dest="questions", metavar="FILE", help=_CASES)
    about = "The knowledge base's chunks."
    parser.add_argument("--corpus", dest="knowledge", metavar="PATH", help=about)
    parser.add_options("scorecards.assistant", only=["columns", "target", "pass_mark", "rules"])
    options = _parse(parser)
    return _deliver(call(rk.scorecards.assistant, options), options)


def _dialogues(parser: Parser) -> int:
    """Have --judge grade dialogues on six dimensions."""
    parser.add_positional("source", "FILE", "Dialogues, or a table of questions and answers.")
    parser.add_options("scorecards.dialogues", skip=["judge", "assistant"])
    parser.add_options("evaluate", only=["store"])
    commands.add_judge(parser)
    options = _parse(parser)
    more = {"judge": commands.make_judge(options)}
    options.pop("options", None)  # the judge's, and not `**options`
    if "store" in options:
        more["store"] = options["store"]
    return _deliver(call(rk.scorecards.dialogues, options, **more), options)


def _summary(parser: Parser) -> int:
    """Combine the cards that --keep put in a folder."""
    parser.add_positional("cards", "DIR", "The folder of cards.")
    parser.add_options("scorecards.summary")
    options = _parse(parser)
    return _deliver(call(rk.scorecards.summary, options), options)


def _show(parser: Parser) -> int:
    """Reopen a card from --keep, or from a JSON file."""
    parser.add_positional("evaluation_id", "ID", "The card's id, or its file.")
    options = _parse(parser)
    if "keep" in options:
        options["folder"] = options.pop("keep")
    return _deliver(call(rk.scorecards.reopen, options), options)


def _parse(parser: Parser) -> Options:
    """Add the options of `_deliver`, then parse."""
    commands.add_output(parser)
    parser.add_argument("--keep", metavar="DIR", help="The folder that keeps cards by id.")
    parser.add_argument("--strict", action="store_true", help="Exit 1 unless it passes.")
    options = parser.parse()
    commands.require_savable(options, options.get("store"))
    return options


def _deliver(card: "rk.scorecards.Scorecard", options: Options) -> int:
    if "keep" in options:
        print(f"Kept {card.keep(options['keep'])}", file=sys.stderr)
    commands.deliver(card, options)
    return int("strict" in options and not card.passed)
