"""The folder that is served: its knowledge bases, assistants and cards."""

import os
import pkgutil
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from ragaskit.errors import InputError, require_choice
from ragaskit.files import error_context
from ragaskit.privacy import cause_of, redact
from ragaskit.readers.formats import ENDINGS
from ragaskit.retrieval.chunks import DOCUMENT_ENDINGS, read_corpus
from ragaskit.retrieval.service import Service
from ragaskit.scorecards.card import FOLDER, Scorecard
from ragaskit.scorecards.grading import read_rules, read_toml
from ragaskit.scorecards.kept_cards import KEPT_NAME, combine_cards, read_card, read_cards
from ragaskit.wording import Wording, phrase

KNOWLEDGE_ENDINGS = (*ENDINGS, *DOCUMENT_ENDINGS)

_NAME = re.compile(r"\w[\w.-]{0,63}")
_ASSISTANT_SETTINGS = ("function", "base_url", "model", "api_key_env", "system")

_read_card = cache(read_card)  # a kept card never changes


def refusal(status: int, key: str, /, **facts: Any) -> HTTPException:
    """An HTTP error whose detail is a Phrase, to be worded in the request's language."""
    detail: Any = phrase(f"server.refusal.{key}", **facts)
    return HTTPException(status, detail)


class Workspace:
    """Finds what a request names by looking it up, so that no id ever becomes a path."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.expanduser().resolve()
        self.knowledge, self.cards = folder / "knowledge", folder / FOLDER
        with error_context(folder):
            self.knowledge.mkdir(parents=True, exist_ok=True)
            self.cards.mkdir(exist_ok=True)
        self.rules = folder / "rules.toml" if (folder / "rules.toml").is_file() else None
        self.pass_marks: dict[str, float] = read_rules(self.rules)["pass_marks"]
        self.assistants = _read_assistants(folder / "assistants.toml")

    def knowledge_bases(self) -> dict[str, Path]:
        """Each knowledge base's file or folder, by its id."""
        found = {}
        for path in sorted(self.knowledge.glob("[!.]*")):
            if path.is_dir():
                found[path.name] = path
            elif path.suffix.lower() in KNOWLEDGE_ENDINGS:
                found.setdefault(path.stem, path)
        return found

    def knowledge_base(self, kb_id: str) -> Path:
        found = self.knowledge_bases()
        if kb_id not in found:
            raise refusal(404, "no_knowledge_base", id=kb_id[:80], ids=list(found) or ["–"])
        return found[kb_id]

    def add_knowledge_base(self, kb_id: str, suffix: str, content: bytes, replace: bool) -> None:
        """Keep an upload, but only once it has been read as chunks."""
        if not _NAME.fullmatch(kb_id):
            raise refusal(422, "bad_name")
        if suffix not in KNOWLEDGE_ENDINGS:
            raise refusal(422, "bad_ending", endings=list(KNOWLEDGE_ENDINGS))
        with tempfile.TemporaryDirectory(prefix=".", dir=self.knowledge) as scratch:
            draft = Path(scratch, kb_id + suffix)
            try:
                with error_context(None):
                    draft.write_bytes(content)
                read_corpus(draft)
            except InputError as error:
                raise refusal(422, "cause", cause=without_folder(error, Path(scratch))) from error
            # Look only now, as another upload may have taken the name during the reading.
            taken = {name.casefold(): path for name, path in self.knowledge_bases().items()}
            old = taken.get(kb_id.casefold())  # some file systems ignore case
            if old and (old.is_dir() or not replace):
                raise refusal(409, "taken", id=kb_id)
            kept = draft.replace(self.knowledge / draft.name)
        if old and old.exists() and not old.samefile(kept):
            old.unlink()

    def load_assistant(self, name: str | None) -> Callable[..., Any]:
        """The function that answers as this assistant. It may be the user's own code."""
        if not name:
            return _quote_best_chunk
        if "function" not in self.assistants[name]:
            return chat_assistant(self.assistants[name])
        if str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        try:
            function: Callable[..., Any] = pkgutil.resolve_name(self.assistants[name]["function"])
        except (Exception, SystemExit) as error:
            cause = f"the assistant cannot be loaded: {cause_of(error)}"
            raise refusal(502, "cause", cause=without_folder(cause, self.folder)) from None
        return function

    def history(self, kb_id: str | None = None) -> list[Scorecard]:
        """The cards of one knowledge base or of all, oldest first, without summaries."""
        cards, _ = read_cards(self.cards, _read_card)
        return [c for c in cards if c.evaluation_type != "summary" and kb_id in (None, c.target_id)]

    def card(self, evaluation_id: str) -> Scorecard:
        path = self.cards / f"{evaluation_id}.json"
        if not KEPT_NAME.fullmatch(evaluation_id) or not path.is_file():
            raise refusal(404, "no_report", id=evaluation_id[:80])
        try:
            return _read_card(path)
        except InputError as error:
            raise refusal(422, "cause", cause=without_folder(error, self.folder)) from error

    def summary(self, kb_id: str) -> Scorecard:
        cards, damaged = read_cards(self.cards, _read_card)
        own = [c for c in cards if c.evaluation_type != "summary" and c.target_id == kb_id]
        if not own:
            self.knowledge_base(kb_id)  # which has a better refusal, if there is no such thing
            raise refusal(404, "not_graded", id=kb_id)
        return combine_cards(own, damaged, kb_id, self.rules)


def without_folder(error: Exception | str, folder: Path) -> str:
    """An error's message, without keys or the place of the served folder."""
    return redact(str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "."))


def _quote_best_chunk(question: str, contexts: list[str]) -> str:
    """The built-in assistant."""
    if contexts:
        return contexts[0]
    return Wording("en" if question.isascii() else "zh")("server.nothing_found")


def chat_assistant(settings: dict[str, str]) -> Callable[..., Any]:
    """An assistant at an OpenAI-compatible endpoint. A situation joins its system message."""
    url = settings["base_url"].rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    variable = settings.get("api_key_env", "")
    if variable and not os.environ.get(variable):
        raise InputError("the variable that api_key_env names is not set")

    @cache
    def service(situation: str) -> Service:
        messages = [{"role": "user", "content": "{question}"}]
        system = f"{settings.get('system', '')}\n\n{situation}".strip()
        if system:
            messages.insert(0, {"role": "system", "content": system})
        body, key = {"model": settings["model"], "messages": messages}, os.environ.get(variable)
        return Service(url, body, answer="choices.0.message.content", api_key=key)

    service("")  # this checks the address, and keeps the set-up out of the first latency
    return lambda question, situation="": service(situation)(question)


def _read_assistants(path: Path) -> dict[str, dict[str, str]]:
    assistants = read_toml(path) if path.is_file() else {}
    for name, settings in assistants.items():
        with error_context(f"{path}, [{name}]"):
            _check_assistant(settings)
    return assistants


def _check_assistant(settings: Any) -> None:
    if not isinstance(settings, dict) or not all(isinstance(v, str) for v in settings.values()):
        raise InputError("an assistant is a table of texts, under its name in brackets")
    for setting in settings:
        require_choice("a setting", setting, _ASSISTANT_SETTINGS)
    if "function" not in settings and {"base_url", "model"} <= settings.keys():
        chat_assistant(settings)
    elif len(settings) > 1 or not re.fullmatch(r"[\w.]+:[\w.]+", settings.get("function", "")):
        raise InputError('give either base_url and model, or function = "module:name" alone')
