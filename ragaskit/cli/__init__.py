"""The command line. A command imports what it needs when it runs, so `--help` is instant."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from ragaskit.errors import RagaskitError

app = typer.Typer(
    help="How far can this RAGAS number be trusted?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for name in ("audit", "check", "run", "plan", "grade", "lab"):
    if find_spec(f"{__name__}.{name}"):
        app.command()(getattr(import_module(f"{__name__}.{name}"), name))


def main() -> None:
    # A pipe's default encoding may have no Chinese.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="ragaskit")
    except RagaskitError as error:
        from ragaskit.render.blocks import printable

        print(f"ragaskit: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
