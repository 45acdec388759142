"""Score rows with RAGAS, then audit the scores.

Keys are read from OPENAI_API_KEY and, for --embedding-base-url, from EMBEDDING_API_KEY.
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
    parser.add_argument("--dry-run", action="store_true", help="Only check and estimate.")
    add_judge(parser)
    parser.add_options("load", only=check.READING)
    parser.add_options("evaluate", skip=["judge", "settings", "llm", "embeddings"])
    parser.add_options("preflight")
    parser.add_options("audit")
    audit.add_output(parser)
    given = parser.parse(arguments)

    from ragaskit.running.evaluate import DEFAULT_STORE
    from ragaskit.running.judge import LOCAL_METRICS, local_model

    judge, rows = judge_of(given), check.load_rows(given)
    if judge and local_model(judge):
        given.setdefault("metrics", list(LOCAL_METRICS))
    if "dry_run" in given:
        return check.check(rows, given)
    store = given.get("store", DEFAULT_STORE)
    _refuse_slips(given, rows, store)
    try:
        study = rk.evaluate(rows, judge=judge, **taken_by(rk.evaluate, given))
    except KeyboardInterrupt:
        print(f"Interrupted. {store} has the replies; run this again to resume.", file=sys.stderr)
        raise
    return audit.finish(rk.audit(study, **taken_by(rk.audit, given)), given)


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


def _refuse_slips(given: Given, rows: "rk.Study", store: str) -> None:
    """A slip in these would otherwise come to light only after the judging."""
    from ragaskit.claims.read import read_claims

    claims = given.get("claims", [])
    documents = [claim for claim in claims if isinstance(claim, Path)]
    require_savable(given, store, *rows._inputs, *documents)
    require_choice("--baseline", given.get("baseline", rows.configs[0]), rows.configs)
    for config in given.get("labels", {}).values():
        require_choice("the NAME in --label", config, rows.configs)
    if claims:
        read_claims(claims, given.get("metrics", []))
