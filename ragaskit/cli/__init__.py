"""The command line. A command imports the heavy libraries only to run, so `--help` is instant."""

import atexit
import gc
import io
import os
import sys

from ragaskit.cli import commands, launch
from ragaskit.cli.options import Parser
from ragaskit.errors import RagaskitError
from ragaskit.text import printable

COMMANDS = {
    "scan": commands.scan,
    "audit": commands.audit,
    "check": commands.check,
    "run": commands.run,
    "plan": commands.plan,
    "label": commands.label,
    "grade": commands.grade,
    "serve": launch.serve,
    "lab": launch.lab,
}
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main() -> None:
    # Importing pandas and SciPy makes objects by the million, and little garbage worth a search.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A pipe's default encoding may have no Chinese.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        parser = Parser("ragaskit", "How far can this RAGAS number be trusted?", sys.argv[1:])
        code = parser.dispatch(COMMANDS)
        sys.stdout.flush()
        sys.exit(code)
    except RagaskitError as error:
        print(f"ragaskit: {printable(str(error))}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_PIPE_CLOSED)
