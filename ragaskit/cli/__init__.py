"""The command line. A command imports the heavy libraries only to run, so `--help` is instant."""

import atexit
import gc
import io
import os
import sys

from ragaskit.cli import audit, check, grade, lab, label, plan, run, scan, serve
from ragaskit.errors import RagaskitError, require_choice
from ragaskit.text import printable

# A command is a module with `main(arguments) -> exit code`. Its docstring is its help.
COMMANDS = {
    "scan": scan,
    "audit": audit,
    "check": check,
    "run": run,
    "plan": plan,
    "label": label,
    "grade": grade,
    "serve": serve,
    "lab": lab,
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
        code = _dispatch(sys.argv[1:])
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


def _dispatch(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(_help())
        return 0 if arguments else _BAD_INPUT
    require_choice("the command", arguments[0], COMMANDS)
    return int(COMMANDS[arguments[0]].main(arguments[1:]))


def _help() -> str:
    lines = [
        "usage: ragaskit COMMAND [OPTIONS]",
        "",
        "How far can this RAGAS number be trusted?",
        "",
    ]
    for name, module in COMMANDS.items():
        summary, _, _ = (module.__doc__ or "").partition("\n")
        lines.append(f"  {name:<7}{summary}")
    return "\n".join([*lines, "", "`ragaskit COMMAND --help` lists a command's options."])
