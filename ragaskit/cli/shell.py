"""What the commands share: their common options, reading `NAME=PATH`, and printing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ragaskit.errors import InputError, require_choice

if TYPE_CHECKING:
    from ragaskit.render.document import Document
    from ragaskit.study import Study

Lang = Annotated[Literal["en", "zh"], typer.Option(help="The report's language.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Outputs = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", metavar="FILE", help="Also save as .html, .md, .json or .txt."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="NAME=MEANING", help="What a column holds, such as gold=reference."
    ),
]
Claim = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="Such as 'context_recall: dense 0.35 -> hybrid 0.40 n=23'."),
]
Claims = Annotated[
    list[Path] | None, typer.Option(metavar="DOC", help="A post, README or table to check.")
]
Label = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL=NAME", help="The configuration that a document's label means."),
]
Baseline = Annotated[
    str | None, typer.Option(metavar="NAME", help="Compare the others with this one alone.")
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Exit 1 on an error, a regression or a failed claim.")
]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The judge's address, or OPENAI_BASE_URL.")
]


def pairs(option: str, arguments: list[str] | None) -> dict[str, str]:
    if malformed := [argument for argument in arguments or [] if "=" not in argument]:
        raise InputError(f"{option} takes NAME=VALUE, not {malformed[0]!r}")
    return dict(argument.rsplit("=", 1) for argument in arguments or [])


def load_paths(arguments: list[str], columns: list[str] | None) -> "Study":
    """Read `[NAME=]PATH` arguments in their order. A repeated NAME makes replays."""
    from ragaskit.readers.sources import load

    sources: list[object] = []
    replays: dict[str, list[str]] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or not name or Path(argument).exists():
            sources.append(argument)
            continue
        if name not in replays:
            sources.append({name: replays.setdefault(name, [])})
        replays[name].append(path)
    return load(sources, pairs("--column", columns))


def require_savable(outputs: list[Path] | None, *kept: Path | None) -> None:
    """Refuse a slip in `--output` before any call is paid for. `kept` must not be overwritten."""
    from ragaskit.render.document import SUFFIXES

    for path in outputs or []:
        require_choice(f"the ending of {path}", path.suffix.lower(), SUFFIXES)
        if any(path.expanduser().resolve() == own.expanduser().resolve() for own in kept if own):
            raise InputError(f"{path} is an input or the store; save under another name")


def deliver(document: "Document", lang: str, as_json: bool, outputs: list[Path] | None) -> None:
    """Save the document where asked, then print it."""
    saved = [document.save(path, lang) for path in outputs or []]
    if as_json:
        sys.stdout.write(document.to_json(lang))
    else:
        print(document.to_text(lang, colour=sys.stdout.isatty()))
    for path in saved:
        print(f"Saved {path}", file=sys.stderr)
