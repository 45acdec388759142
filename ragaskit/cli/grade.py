"""`ragaskit grade`: the retrieval ruler and the scorecards."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ragaskit.cli import shell
from ragaskit.errors import InputError

if TYPE_CHECKING:
    from ragaskit.scorecards import Scorecard

What = Literal["retrieval", "knowledge-base", "assistant", "dialogues", "summary", "show"]

_SCORECARD = ("target", "pass_mark", "rules", "keep", "strict")
# The options that each kind takes, besides those of output.
_TAKES: dict[str, tuple[str, ...]] = {
    "retrieval": ("corpus", "columns"),
    "knowledge-base": (*_SCORECARD, "cases", "no_authority"),
    "assistant": (*_SCORECARD, "corpus", "cases", "columns"),
    "dialogues": (*_SCORECARD, "judge", "base_url", "replays", "store", "columns"),
    "summary": ("target", "rules", "keep", "strict"),
    "show": ("keep", "strict"),
}


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description)


def grade(
    context: typer.Context,
    what: Annotated[What, typer.Argument(metavar="WHAT")],
    paths: Annotated[list[str], typer.Argument(metavar="PATH...")],
    corpus: Annotated[Path | None, _option("PATH", "The knowledge base's chunks.")] = None,
    cases: Annotated[Path | None, _option("FILE", "A test set with expected keywords.")] = None,
    no_authority: Annotated[
        bool, typer.Option("--no-authority", help="Skip authority, as for internal documents.")
    ] = False,
    judge: Annotated[str | None, _option("MODEL", "The model that grades dialogues.")] = None,
    base_url: shell.BaseUrl = None,
    replays: Annotated[int | None, _option("N", "How often the judge grades each.")] = None,
    store: Annotated[Path | None, _option("FILE", "Keep the judge's replies, to resume.")] = None,
    target: Annotated[str | None, _option("NAME", "What is graded, to group its cards.")] = None,
    pass_mark: Annotated[
        str | None,
        _option(
            "MARK", "general (the default), professional, medical, legal, enterprise, or 0-100."
        ),
    ] = None,
    rules: Annotated[Path | None, _option("FILE", "Your weights and lists, in TOML.")] = None,
    keep: Annotated[Path | None, _option("DIR", "The folder that keeps cards by id.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 unless it passes.")] = False,
    columns: shell.Columns = None,
    outputs: shell.Outputs = None,
    as_json: shell.Json = False,
    lang: shell.Lang = "en",
) -> None:
    """Score retrieval, or grade a knowledge base, an assistant or dialogues.

    \b
    retrieval [NAME=]RESULTS...  the retrieval ruler, overall and by category
    knowledge-base CHUNKS        authority, content quality and structure
    assistant ANSWERS            relevance, completeness, accuracy and speed
    dialogues FILE               six dimensions, graded by --judge
    summary DIR                  combine the cards that --keep put there
    show ID                      reopen a card from --keep, or a JSON file
    """
    given = {
        name: value
        for name, value in context.params.items()
        if value not in (None, ()) and value is not False
    }
    for name in given:
        if name not in _TAKES[what] and any(name in taken for taken in _TAKES.values()):
            option = "--column" if name == "columns" else f"--{name.replace('_', '-')}"
            raise InputError(f"`grade {what}` does not take {option}")
    shell.require_savable(outputs, store)
    if what == "retrieval":
        from ragaskit.retrieval.summary import ruler

        shell.deliver(ruler(shell.load_paths(paths, columns), corpus), lang, as_json, outputs)
        return
    if len(paths) > 1:
        raise InputError(f"`grade {what}` takes one path, not {len(paths)}")
    card = _card(what, paths[0], given)
    if keep and what != "show":
        typer.echo(f"Kept {card.keep(keep)}", err=True)
    shell.deliver(card, lang, as_json, outputs)
    if strict and not card.passed:
        raise typer.Exit(1)


def _card(what: What, path: str, given: dict[str, Any]) -> "Scorecard":
    from ragaskit import scorecards

    passed_on = ("target", "rules", "lang", "replays", "store")
    options = {name: given[name] for name in passed_on if name in given}
    if mark := given.get("pass_mark"):
        options["pass_mark"] = float(mark) if mark.replace(".", "", 1).isdecimal() else mark
    if "columns" in given:
        options["columns"] = shell.pairs("--column", given["columns"])
    match what:
        case "knowledge-base":
            options |= {"topics": given.get("cases"), "authority": "no_authority" not in given}
            return scorecards.knowledge_base(path, **options)
        case "assistant":
            options["knowledge"] = given.get("corpus")
            return scorecards.assistant(path, given.get("cases"), **options)
        case "dialogues":
            from ragaskit.running.judge import Judge

            judge = Judge(given["judge"], given.get("base_url")) if "judge" in given else None
            return scorecards.dialogues(path, judge, **options)
        case "summary":
            return scorecards.summary(path, **options)
    return scorecards.reopen(path, *([given["keep"]] if "keep" in given else []))
