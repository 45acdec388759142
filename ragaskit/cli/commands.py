"""The commands that audit, check, run, plan, label and grade. Each returns its exit code."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import ragaskit as rk
from ragaskit.cli.options import Options, Parser, call
from ragaskit.errors import InputError, require_choice

if TYPE_CHECKING:
    from ragaskit.render.document import Document

_TEST_SET = "A table of questions, answers, contexts and references for each configuration."
_CASES = "A test set with expected keywords."
_READING = ("columns", "encoding")


def scan(parser: Parser) -> int:
    """Audit a whole repository: find its results and documents, and check one by the other."""
    parser.add_positional("source", "PATH_OR_URL", "A folder, or a git URL.")
    _add_report_output(parser)
    options = parser.parse()
    _require_savable(options)
    return _output_report(call(rk.scan, options), options)


def audit(parser: Parser) -> int:
    """Say how far the numbers can be trusted, and write the erratum for any claims."""
    parser.add_sources("Result files or folders. Repeat a NAME for replays.", nargs="*")
    _add_audit(parser)
    options = parser.parse()
    _require_savable(options)
    return _output_report(call(rk.audit, options), options)


def check(parser: Parser) -> int:
    """Check a test set, and estimate the cost of judging it. Makes no call."""
    _add_rows(parser, _TEST_SET)
    parser.add_options("preflight")
    _add_output(parser)
    options = parser.parse()
    return _output_preflight(_load_rows(options), options)


def run(parser: Parser) -> int:
    """Score rows with RAGAS, then audit the scores.

      ragaskit run rows.csv --judge gpt-4o-mini
      ragaskit run old=a.csv new=b.csv --judge gpt-4o-mini --baseline old --until-settled

    Keys are read from OPENAI_API_KEY and, for --embedding-base-url, from EMBEDDING_API_KEY.
    After a crash or Ctrl-C, the same command judges only what is left.
    """
    _add_rows(parser, _TEST_SET)
    about = "Only check the rows and estimate the cost. Makes no call."
    parser.add_argument("--dry-run", action="store_true", help=about)
    parser.add_options("preflight", only=["price"])
    about = "Stop judging each comparison with --baseline once its verdict is settled."
    parser.add_argument(
        "--until-settled", dest="until", action="store_const", const="settled", help=about
    )
    parser.add_options("evaluate", skip=["judge", "settings", "llm", "embeddings"])
    add_judge(parser)
    parser.begin_section("the audit")
    _add_audit(parser)
    options = parser.parse()

    from ragaskit.running.evaluate import DEFAULT_STORE, with_baseline

    options["judge"] = make_judge(options)
    rows = _load_rows(options)
    store = Path(options.get("store", DEFAULT_STORE)).expanduser()
    # Once the run is in the store, a name such as `new@previous` would mean another one.
    with_stored, baseline = with_baseline(rows, options.get("baseline"), store)
    if "dry_run" in options:
        return _output_preflight(with_stored, options)
    _check_audit_options(options, with_stored, store)
    try:
        study = call(rk.evaluate, options, source=rows)
    except KeyboardInterrupt:
        print(f"Interrupted. {store} has the replies; run this again to resume.", file=sys.stderr)
        raise
    return _output_report(call(rk.audit, options, source=study, baseline=baseline), options)


def plan(parser: Parser) -> int:
    """Say how many questions and replays it takes to show a gain."""
    parser.add_sources("Results of a pilot study, if there is one.", nargs="*")
    parser.add_options("plan", skip=["pilot"])
    parser.add_options("load")
    _add_output(parser)
    options = parser.parse()
    if "source" in options:
        options["pilot"] = call(rk.load, options)
    elif options.keys() & {*_READING, "scales"}:
        raise InputError("there is no pilot for the options about reading to apply to")
    _output(call(rk.plan, options), options)
    return 0


def label(parser: Parser) -> int:
    """Draw a sheet of answers for people to label, to check the judge against."""
    parser.add_sources("Result files or folders.")
    about = "A new .xlsx or .csv file. (default: labels.xlsx)"
    parser.add_argument(
        "--output", "-o", dest="path", metavar="FILE", type=Path, default="labels.xlsx", help=about
    )
    parser.add_options("label_sheet")
    parser.add_options("load")
    about = "The language of the instructions."
    parser.add_argument("--lang", choices=("en", "zh"), default="en", help=about)
    options = parser.parse()

    from ragaskit.wording import Wording

    sheet = call(rk.label_sheet, options, source=call(rk.load, options))
    column = next(name for name in sheet.columns if name.startswith("human_"))
    say = Wording(options["lang"])
    print(say("agreement.saved", n=len(sheet), path=options["path"], column=column))
    return 0


def grade(parser: Parser) -> int:
    """Score retrieval, or grade a knowledge base, an assistant or dialogues."""
    return parser.dispatch(
        {
            "retrieval": _grade_retrieval,
            "knowledge-base": _grade_knowledge_base,
            "assistant": _grade_assistant,
            "dialogues": _grade_dialogues,
            "summary": _grade_summary,
            "show": _grade_show,
        }
    )


def _grade_retrieval(parser: Parser) -> int:
    """Score retrieval with the ruler, overall and by category."""
    _add_rows(parser, "Retrieved results, with each case's expectations.")
    parser.add_options("ruler", skip=["rows"])
    _add_output(parser)
    options = parser.parse()
    rows = _load_rows(options)
    _output(call(rk.ruler, options, rows=rows), options)
    return 0


def _grade_knowledge_base(parser: Parser) -> int:
    """Grade authority, content quality and structure."""
    parser.add_positional("chunks", "CHUNKS", "A table of chunks, or a folder of documents.")
    parser.add_argument("--cases", dest="topics", metavar="FILE", help=_CASES)
    parser.add_options("scorecards.knowledge_base")
    options = _parse_card_options(parser)
    return _output_card(call(rk.scorecards.knowledge_base, options), options)


def _grade_assistant(parser: Parser) -> int:
    """Grade relevance, completeness, accuracy and speed."""
    parser.add_positional("answers", "ANSWERS", "A table of questions and answers.")
    parser.add_argument("--cases", dest="questions", metavar="FILE", help=_CASES)
    about = "The knowledge base's chunks."
    parser.add_argument("--corpus", dest="knowledge", metavar="PATH", help=about)
    parser.add_options("scorecards.assistant", only=["columns", "target", "pass_mark", "rules"])
    options = _parse_card_options(parser)
    return _output_card(call(rk.scorecards.assistant, options), options)


def _grade_dialogues(parser: Parser) -> int:
    """Have --judge grade dialogues on six dimensions."""
    parser.add_positional("source", "FILE", "Dialogues, or a table of questions and answers.")
    parser.add_options("scorecards.dialogues", skip=["judge", "assistant"])
    parser.add_options("evaluate", only=["store"])
    add_judge(parser)
    options = _parse_card_options(parser)
    more = {"judge": make_judge(options)}
    options.pop("options", None)  # the judge's, and not `**options`
    if "store" in options:
        more["store"] = options["store"]
    return _output_card(call(rk.scorecards.dialogues, options, **more), options)


def _grade_summary(parser: Parser) -> int:
    """Combine the cards that --keep put in a folder."""
    parser.add_positional("cards", "DIR", "The folder of cards.")
    parser.add_options("scorecards.summary")
    options = _parse_card_options(parser)
    return _output_card(call(rk.scorecards.summary, options), options)


def _grade_show(parser: Parser) -> int:
    """Reopen a card from --keep, or from a JSON file."""
    parser.add_positional("evaluation_id", "ID", "The card's id, or its file.")
    options = _parse_card_options(parser)
    if "keep" in options:
        options["folder"] = options.pop("keep")
    return _output_card(call(rk.scorecards.reopen, options), options)


# The options that commands share, and the functions that use them.


def _add_rows(parser: Parser, help: str) -> None:
    """Add the options of `_load_rows`."""
    parser.add_sources(help)
    parser.add_options("load", only=_READING)


def _load_rows(options: Options) -> "rk.Study":
    """Read the sources, and take the options that this uses up out of `options`."""
    reading = {name: options.pop(name) for name in _READING if name in options}
    return rk.load(options["source"], **reading)


def add_judge(parser: Parser) -> None:
    """Add the options of `make_judge`."""
    parser.begin_section("the judge")
    about = "The judge: a model's name, or local for one that needs no key."
    parser.add_argument("--judge", "--model", dest="model", metavar="MODEL", help=about)
    # A key on the command line would stay in the shell's history.
    parser.add_options("Judge", skip=["api_key", "embedding_api_key"])


def make_judge(options: Options) -> "rk.Judge | None":
    """The judge that the options describe, if they name one."""
    if "model" in options:
        return call(rk.Judge, options, embedding_api_key=os.environ.get("EMBEDDING_API_KEY"))
    stray = [name for name in options if name in rk.Judge.__dataclass_fields__]
    if stray and "dry_run" not in options:
        raise InputError(f"the judge's {', '.join(stray)} cannot be set without --judge MODEL")
    return None


def _add_output(parser: Parser) -> None:
    """Add the options of `_output`."""
    parser.begin_section("output")
    about = "Also save as .html, .md, .json or .txt."
    parser.add_argument("--output", "-o", metavar="FILE", action="append", type=Path, help=about)
    parser.add_argument("--json", action="store_true", help="Print only JSON.")
    parser.add_argument("--lang", choices=("en", "zh"), help="The report's language.")


def _require_savable(options: Options, *inputs: str | Path | None) -> None:
    """Refuse a mistake in `--output` before the long or paid work."""
    from ragaskit.render.document import SUFFIXES

    kept = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in options.get("output", ()):
        require_choice(f"the ending of {path}", path.suffix.lower(), SUFFIXES)
        if path.expanduser().resolve() in kept:
            raise InputError(f"{path} is an input or the store; save under another name")
        folder = next(place for place in path.expanduser().absolute().parents if place.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}; save under another name")


def _output(document: "Document", options: Options) -> None:
    """Save the document where asked, then print it."""
    saved = [call(document.save, options, path=path) for path in options.get("output", ())]
    if "json" in options:
        sys.stdout.write(call(document.to_json, options))
    else:
        print(call(document.to_text, options, colour=sys.stdout.isatty()))
    for path in saved:
        print(f"Saved {path}", file=sys.stderr)


def _add_audit(parser: Parser) -> None:
    parser.add_options("audit")
    about = "A post, README or table whose numbers to check."
    parser.add_argument("--claims", metavar="DOC", action="append", type=Path, help=about)
    _add_report_output(parser)


def _add_report_output(parser: Parser) -> None:
    """Add the options of `_output_report`."""
    _add_output(parser)
    about = "Exit 1 on a regression, an error, or a claim that is wrong or unchecked."
    parser.add_argument("--strict", action="store_true", help=about)
    about = "Print all, not just one screen."
    parser.add_argument("--full", action="store_true", default=False, help=about)
    about = "Put references, answers, contexts and reasons in the saved page."
    parser.add_argument("--texts", action="store_true", help=about)
    about = "Append the one screen to this file as Markdown, such as $GITHUB_STEP_SUMMARY."
    parser.add_argument("--summary", metavar="FILE", type=Path, help=about)


def _output_report(report: "rk.Report", options: Options) -> int:
    """Print and save an audit, and give the exit code."""
    from ragaskit.files import error_context

    summary = options.get("summary")
    if summary and summary.resolve() in {path.resolve() for path in report._inputs}:
        raise InputError(f"{summary} is one of the inputs; give --summary another file")
    _output(report, options)
    if summary:
        with error_context(summary), summary.open("a", encoding="utf-8") as file:
            file.write(report.to_markdown(full=False) + "\n")
    if "strict" in options:
        try:
            report.assert_passed()
        except AssertionError as failure:
            print(failure, file=sys.stderr)
            return 1
    return 0


def _parse_card_options(parser: Parser) -> Options:
    """Add the options of `_output_card`, then parse."""
    _add_output(parser)
    parser.add_argument("--keep", metavar="DIR", help="The folder that keeps cards by id.")
    parser.add_argument("--strict", action="store_true", help="Exit 1 unless it passes.")
    options = parser.parse()
    _require_savable(options, options.get("store"))
    return options


def _output_card(card: "rk.scorecards.Scorecard", options: Options) -> int:
    """Keep, save and print a scorecard, and give the exit code."""
    if "keep" in options:
        print(f"Kept {card.keep(options['keep'])}", file=sys.stderr)
    _output(card, options)
    return int("strict" in options and not card.passed)


def _output_preflight(rows: "rk.Study", options: Options) -> int:
    """Check the rows, print and save what was found, and give the exit code."""
    from ragaskit.running.preflight import NotReadyError

    try:
        report = call(rk.preflight, options, source=rows)
    except NotReadyError as error:
        report = error.report
    _output(report, options)
    return int(report.failed)


def _check_audit_options(options: Options, rows: "rk.Study", store: Path) -> None:
    """Refuse the mistakes that the audit would find only after the judging is paid for."""
    from ragaskit.catalogue import canonical
    from ragaskit.claims.parse import read_claims
    from ragaskit.running.metrics import specify, usual_metrics

    claims = options.get("claims", [])
    documents = [claim for claim in claims if isinstance(claim, Path)]
    _require_savable(options, store, *rows._inputs, *documents)
    for config in [*options.get("labels", {}).values(), *options.get("configs", ())]:
        require_choice("a configuration's name", config, rows.configs)
    specs = specify(options.get("metrics") or usual_metrics(rows, options["judge"]))
    metrics = [spec.name for spec in specs]
    for name in [*options.get("floors", ()), *options.get("scales", ())]:
        require_choice("the METRIC in --floor or --scale", canonical(name) or name, metrics)
    if claims:
        read_claims(claims, metrics)
