"""Dialogues, read as one row for each of the assistant's replies."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers.sheet import NotResultsError
from ragaskit.readers.sources import UNNAMED, Columns, load
from ragaskit.retrieval.tables import Record, cell_text, read_items, unpacked
from ragaskit.study import Study
from ragaskit.text import plain_name

DIALOGUE = "dialogue"

_MESSAGES = ("messages", "conversation", "conversations", "dialogue", "turns", "对话")
_IDS = ("dialogueid", "conversationid", "sessionid", "dialogue", "conversation", "对话编号", "id")
_ROLES = ("role", "from", "speaker", "type", "角色")
_TEXTS = ("content", "value", "text", "message", "内容")
_EVIDENCE = {
    REFERENCE: ("reference", "groundtruth", "参考答案"),
    CONTEXTS: ("retrievedcontexts", "contexts"),
}
_ASSISTANT = frozenset(["assistant", "ai", "gpt", "bot", "model", "agent", "助手", "客服"])


def read_dialogues(source: object, columns: Columns | None = None) -> Study:
    """Question and answer rows, lists of chat messages, or a table with a message in each row."""
    dialogues = _dialogues(source)
    if dialogues is None:
        try:
            return load(source, columns)
        except NotResultsError as error:
            raise InputError(
                "dialogues must be rows of `question` and `answer`, or lists of messages that "
                f"each have a `role` and `content`; found none in {source!r:.80}"
            ) from error
    rows = [row for dialogue in dialogues for row in _replies(*dialogue)]
    return load({UNNAMED: pd.DataFrame(rows)}, {DIALOGUE: "ignore"})


def _dialogues(source: object) -> list[tuple[str, Sequence[Any], Any]] | None:
    """Each dialogue's name, its messages, and the record that held them."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame | list | Mapping):
        return None
    try:
        records = read_items(source)
    except InputError:
        return None  # `load` reads more kinds of source, and says what is wrong with the rest
    if records and all(map(_is_messages, records)):
        return [(str(number), messages, {}) for number, messages in enumerate(records, 1)]
    if records and _is_messages(records):
        grouped: dict[str, list[Record]] = {}
        name = "1"
        for record in records:
            name = cell_text(_field(record, _IDS[:-1])) or name  # merged cells name it only once
            grouped.setdefault(name, []).append(record)
        return [(name, messages, {}) for name, messages in grouped.items()]
    with error_context(source if isinstance(source, str | os.PathLike) else "dialogues"):
        lists = [unpacked(_field(record, _MESSAGES)) for record in records]
    if not any(map(_is_messages, lists)):
        return None
    names = [cell_text(_field(r, _IDS[:3] + _IDS[-2:])) or str(n) for n, r in enumerate(records, 1)]
    if len(set(names)) < len(names):
        raise InputError(
            f"each dialogue needs an id of its own; {Counter(names).most_common(1)[0][0]} recurs"
        )
    return list(zip(names, lists, records, strict=True))


def _field(record: Any, names: Sequence[str]) -> Any:
    if not isinstance(record, Mapping):  # such as a LangChain or RAGAS message
        return next((getattr(record, name) for name in names if hasattr(record, name)), None)
    plain = {plain_name(str(key)): value for key, value in record.items()}
    return next((plain[name] for name in names if name in plain), None)


def _is_messages(value: Any) -> bool:
    if not pd.api.types.is_list_like(value) or isinstance(value, Mapping | pd.DataFrame):
        return False
    first = next(iter(value), None)
    return isinstance(_field(first, _ROLES), str) and _field(first, _TEXTS) is not None


def _text(content: Any) -> str:
    """A message's text, which OpenAI's format may give as a list of parts."""
    if pd.api.types.is_list_like(content):
        parts = (part if isinstance(part, str) else _field(part, ("text",)) for part in content)
        return "\n".join(filter(None, map(cell_text, parts)))
    return cell_text(content)


def _replies(name: str, messages: Sequence[Any], record: Any) -> list[dict[str, Any]]:
    """Every reply is judged, with what was said before it, so that none goes unseen."""
    history: list[tuple[str, str]] = []
    replies: list[dict[str, Any]] = []
    for message in messages if _is_messages(messages) else ():
        role = cell_text(_field(message, _ROLES)).strip()
        text = _text(_field(message, _TEXTS)).strip()
        if role.lower() in _ASSISTANT and text:
            before = "\n".join(f"{who}: {said}" for who, said in history)
            asked = history[0][1] if len(history) == 1 else before or "(the dialogue opens)"
            labels = {ID: f"{name}#{len(replies) + 1}", DIALOGUE: name}
            replies.append(labels | {QUESTION: asked, ANSWER: text} | _evidence(message))
        if text:
            history.append((role, text))
    if not replies:
        raise InputError(f"dialogue {name} needs a message whose role is 'assistant', and has none")
    replies[-1] |= _evidence(record)  # a dialogue's reference is for its last reply
    return replies


def _evidence(record: Any) -> dict[str, Any]:
    found = {column: _field(record, names) for column, names in _EVIDENCE.items()}
    return {column: value for column, value in found.items() if cell_text(value)}
