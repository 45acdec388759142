"""The command line. A command imports what it needs when it runs, so `--help` is instant."""

import atexit
import gc
import io
import sys

import typer

from ragaskit.cli import audit, check, grade, lab, plan, run
from ragaskit.errors import RagaskitError

app = typer.Typer(
    help="How far can this RAGAS number be trusted?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (audit.audit, check.check, run.run, plan.plan, grade.grade, lab.lab):
    app.command()(command)


def main() -> None:
    # Importing pandas and SciPy makes objects by the million, and little garbage worth a search.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A pipe's default encoding may have no Chinese.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="ragaskit")
    except RagaskitError as error:
        from ragaskit.text import printable

        print(f"ragaskit: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
