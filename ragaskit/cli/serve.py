"""Serve the scorecards over HTTP, with a portal.

DIR holds knowledge/, an optional assistants.toml, and the cards. The key is RAGASKIT_API_KEY, or
one that is made and shown at the first start. The judge's key is read from OPENAI_API_KEY.
"""

from importlib import import_module
from pathlib import Path

from ragaskit.cli import lab, run
from ragaskit.cli.options import Parser
from ragaskit.errors import InputError, missing_extra

_EXTRA = ("fastapi", "fastapi_offline", "python_multipart", "uvicorn")
_EXAMPLE = Path("data/manual/chunks.csv")
_RETRIES = 2  # a client is waiting, and should not wait minutes to hear that the judge is down


def main(arguments: list[str]) -> int:
    parser = Parser("serve", __doc__)
    parser.usage = f"{parser.usage} DIR"
    parser.add_argument("folder", metavar="DIR", type=Path, help="The folder, new or existing.")
    parser.add_argument("--port", type=int, default=8000, help="(default: 8000)")
    about = "Where to listen. (default: 127.0.0.1, so only this machine can connect)"
    parser.add_argument("--host", default="127.0.0.1", help=about)
    run.add_judge(parser)
    given = parser.parse(arguments)
    try:
        for module in _EXTRA:
            import_module(module)
    except ImportError as error:
        raise missing_extra("server", "ragaskit serve") from error

    from ragaskit.files import replacing
    from ragaskit.running.judge import local_model
    from ragaskit.server.app import serve

    if "model" in given:
        given.setdefault("retries", _RETRIES)
    judge = run.judge_of(given)
    if judge and local_model(judge):
        raise InputError("the local judge cannot grade dialogues; give --judge an LLM's name")
    knowledge = given["folder"].expanduser() / "knowledge"
    if not knowledge.exists():
        with replacing(knowledge / "example.csv") as draft:
            draft.write_bytes(dict(lab.starter_files())[_EXAMPLE].read_bytes())
    serve(given["folder"], given["host"], given["port"], judge)
    return 0
