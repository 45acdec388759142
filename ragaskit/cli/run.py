"""Score rows with RAGAS, then audit the scores.

  ragaskit run rows.csv --judge gpt-4o-mini
  ragaskit run old=a.csv new=b.csv --judge gpt-4o-mini --baseline old --until-settled

Keys are read from OPENAI_API_KEY and, for --embedding-base-url, from EMBEDDING_API_KEY.
After a crash or Ctrl-C, the same command judges only what is left.
"""

import os
import sys
from pathlib import Path

import ragaskit as rk
from ragaskit.cli import audit, check
from ragaskit.cli.options import Given, Parser, require_savable, taken_by
from ragaskit.errors import InputError, require_choice

# A key on the command line would stay in the shell's history.
_KEYS = ("api_key", "embedding_api_key")


def main(arguments: list[str]) -> int:
    parser = Parser("run", __doc__)
    parser.add_sources(check.SOURCES)
    about = "Only check the rows and estimate the cost. Makes no call."
    parser.add_argument("--dry-run", action="store_true", help=about)
    parser.add_options("preflight", only=["price"])
    parser.add_options(
        "evaluate", skip=["judge", "until", "settings", "columns", "llm", "embeddings"]
    )
    about = "Stop judging each comparison with --baseline once its verdict is settled."
    parser.add_argument(
        "--until-settled", dest="until", action="store_const", const="settled", help=about
    )
    parser.add_options("load", only=check.READING)
    parser.begin_section("the judge")
    add_judge(parser)
    parser.begin_section("the audit")
    parser.add_options("audit")
    audit.add_output(parser)
    given = parser.parse(arguments)

    from ragaskit.running.evaluate import DEFAULT_STORE, with_baseline

    given["judge"], rows = judge_of(given), check.load_rows(given)
    store = Path(given.get("store", DEFAULT_STORE)).expanduser()
    # Once the run is in the store, a name such as `new@previous` would mean another one.
    with_stored, baseline = with_baseline(rows, given.get("baseline"), store)
    if "dry_run" in given:
        return check.check(with_stored, given)
    for_audit: Given = taken_by(rk.audit, given) | {"baseline": baseline}
    _refuse_slips(given, with_stored, store)
    try:
        study = rk.evaluate(rows, **taken_by(rk.evaluate, given))
    except KeyboardInterrupt:
        print(f"Interrupted. {store} has the replies; run this again to resume.", file=sys.stderr)
        raise
    return audit.finish(rk.audit(study, **for_audit), given)


def add_judge(parser: Parser) -> None:
    about = "The judge: a model's name, or local for one that needs no key."
    parser.add_argument("--judge", "--model", dest="model", metavar="MODEL", help=about)
    parser.add_options("Judge", skip=_KEYS)


def judge_of(given: Given) -> "rk.Judge | None":
    """The judge that `add_judge`'s options describe."""
    options = taken_by(rk.Judge, given)
    if "model" in options:
        return rk.Judge(**options, embedding_api_key=os.environ.get("EMBEDDING_API_KEY"))
    if options and "dry_run" not in given:
        raise InputError(f"the judge's {', '.join(options)} cannot be set without --judge MODEL")
    return None


def _refuse_slips(given: Given, rows: "rk.Study", store: Path) -> None:
    """A slip in these would otherwise come to light only after the judging."""
    from ragaskit.catalogue import canonical
    from ragaskit.claims.read import read_claims
    from ragaskit.running.metrics import specify, usual_metrics

    claims = given.get("claims", [])
    documents = [claim for claim in claims if isinstance(claim, Path)]
    require_savable(given, store, *rows._inputs, *documents)
    for config in [*given.get("labels", {}).values(), *given.get("configs", ())]:
        require_choice("a configuration's name", config, rows.configs)
    specs = specify(given.get("metrics") or usual_metrics(rows, given["judge"]))
    metrics = [spec.name for spec in specs]
    for name in [*given.get("floors", ()), *given.get("scales", ())]:
        require_choice("the METRIC in --floor or --scale", canonical(name) or name, metrics)
    if claims:
        read_claims(claims, metrics)
