"""Dialogues, read as one row for each of the assistant's replies."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from tqdm import tqdm

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, QUESTION, REFERENCE
from ragaskit.errors import InputError
from ragaskit.files import error_context
from ragaskit.readers.cells import text_of
from ragaskit.readers.configs import UNNAMED
from ragaskit.readers.formats import read_items
from ragaskit.readers.load import Columns, Source, load
from ragaskit.readers.printed_lists import parse_printed, read_list
from ragaskit.readers.sheet import NotResultsError
from ragaskit.retrieval.chunks import CONTENT
from ragaskit.retrieval.system import Function, System
from ragaskit.scorecards.grading import refuse_unused, require_one_config
from ragaskit.study import Run, Study
from ragaskit.text import plain_name

_MESSAGES = ("messages", "conversation", "conversations", "dialogue", "turns", "对话")
_DIALOGUE_IDS = ("dialogueid", "conversationid", "sessionid", "对话编号")
_QUESTIONS = ("question", "query", "userinput", "问题")
_NOT_THE_USER = frozenset(["system", "developer", "tool"])
_ROLES = ("role", "from", "speaker", "type", "角色")
_TEXTS = ("content", "value", "text", "message", "内容")
_ASSISTANT = frozenset(["assistant", "ai", "gpt", "bot", "model", "agent", "助手", "客服"])


@dataclass
class _Dialogue:
    name: str
    messages: list[Any] = field(default_factory=list)
    record: Any = None  # the row that held the messages, which may have a reference too


def read_dialogues(source: Source, columns: Columns | None = None) -> Study:
    """Question and answer rows, lists of chat messages, or a table with a message in each row."""
    dialogues = _dialogues(source)
    if dialogues:
        refuse_unused("messages are read by their `role` and `content`", columns=bool(columns))
        return _study([row for dialogue in dialogues for row in _replies(dialogue)])
    try:
        study = load(source, columns)
    except NotResultsError as error:
        raise InputError(
            "dialogues must be rows of `question` and `answer`, or lists of messages that "
            f"each have a `role` and `content`; found none in {source!r:.80}"
        ) from error
    require_one_config(study)
    if not study.metrics and ANSWER not in study.runs[0].rows:
        raise InputError("these dialogues have no `answer`; pass assistant= to have them answered")
    return study


def put_to_assistant(source: Source, assistant: Function, progress: bool) -> Study:
    """Have the assistant answer each dialogue's open questions, and give a row for each reply."""
    dialogues = _dialogues(source)
    if not dialogues:
        for number, item in enumerate(read_items(source), 1):
            question = item if isinstance(item, str) else _field(item, _QUESTIONS)
            if _text(_field(item, ("answer", "response"))):
                raise InputError(f"dialogue {number} has an answer already; leave out assistant=")
            dialogues.append(_Dialogue(str(number), [{"role": "user", "content": question}], item))
    for dialogue in dialogues:
        turns = _turns(dialogue)
        if not turns or turns[-1][0].lower() in _ASSISTANT | _NOT_THE_USER:
            raise InputError(f"dialogue {dialogue.name} must end with a question for the assistant")
    if not dialogues:
        raise InputError("there are no dialogues")
    shown = tqdm(dialogues, "dialogues", disable=not progress, delay=1)
    return _study([row for dialogue in shown for row in _converse(assistant, dialogue)])


def _converse(assistant: Function, dialogue: _Dialogue) -> list[dict[str, Any]]:
    """Ask in turn whatever follows the assistant's last recorded reply."""
    history: list[tuple[str, str]] = []
    rows: list[dict[str, Any]] = []
    turns = _turns(dialogue)
    last = max((at for at, turn in enumerate(turns) if turn[0].lower() in _ASSISTANT), default=-1)
    situation = _text(_field(dialogue.record, ("context", "situation", "场景")))
    system = System(None, assistant)
    for at, (role, text, _) in enumerate(turns):
        history.append((role, text))
        if at <= last or role.lower() in _NOT_THE_USER:
            continue
        outcome = system.ask(_prompt(history), [], situation)
        shown = [("situation", situation), *history] if situation else history
        row: dict[str, Any] = {ID: f"{dialogue.name}#{len(rows) + 1}", "group": dialogue.name}
        row |= {QUESTION: _prompt(shown), ANSWER: outcome.answer, ERROR: outcome.error}
        row[CONTEXTS] = [chunk[CONTENT] for chunk in outcome.chunks or []] or None
        rows.append(row)
        if not outcome.answer or outcome.answer.isspace():
            row[ERROR] = outcome.error or "the answer is empty"
            break
        history.append(("assistant", outcome.answer))
    rows[-1] |= _evidence(dialogue.record)
    return rows


def _study(rows: list[dict[str, Any]]) -> Study:
    table = pd.DataFrame(rows)
    unused = [name for name in (CONTEXTS, ERROR) if name in table and table[name].isna().all()]
    return Study((Run.from_table(UNNAMED, table.drop(columns=unused)),))


def _turns(dialogue: _Dialogue) -> list[tuple[str, str, Any]]:
    """The role and text of each message that has any text, and the message itself."""
    turns = [(_text(_field(m, _ROLES)), _text(_field(m, _TEXTS)), m) for m in dialogue.messages]
    return [turn for turn in turns if turn[1]]


def _dialogues(source: Source) -> list[_Dialogue]:
    """The source's dialogues; none unless it is made of messages."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame | list | Mapping):
        return []
    try:
        records = read_items(source)
    except InputError:
        return []  # `load` reads more kinds of source, and says what is wrong with the rest
    if all(_are_messages(record) for record in records):
        return [_Dialogue(str(number), list(each)) for number, each in enumerate(records, 1)]
    if _are_messages(records):
        return _from_message_rows(records)
    return _from_dialogue_rows(records)


def _from_message_rows(records: list[Any]) -> list[_Dialogue]:
    dialogues: dict[str, _Dialogue] = {}
    name = "1"
    for record in records:
        # Merged cells name a dialogue only once.
        name = text_of(_field(record, (*_DIALOGUE_IDS, "dialogue", "conversation"))) or name
        dialogues.setdefault(name, _Dialogue(name)).messages.append(record)
    return list(dialogues.values())


def _from_dialogue_rows(records: list[Any]) -> list[_Dialogue]:
    cells = [_field(record, _MESSAGES) for record in records]
    cells = [parse_printed(cell) if isinstance(cell, str) else cell for cell in cells]
    if not any(_are_messages(cell) for cell in cells):
        return []
    dialogues: dict[str, _Dialogue] = {}
    for number, (record, cell) in enumerate(zip(records, cells, strict=True), 1):
        name = text_of(_field(record, (*_DIALOGUE_IDS, "id"))) or str(number)
        if name in dialogues:
            raise InputError(f"each dialogue needs an id of its own; {name} recurs")
        if not _are_messages(cell):
            raise InputError(f"the messages of dialogue {name} are missing, broken or cut off")
        dialogues[name] = _Dialogue(name, list(cell), record)
    return list(dialogues.values())


def _replies(dialogue: _Dialogue) -> list[dict[str, Any]]:
    """A row for every reply, with what was said before it, so that none goes unjudged."""
    history: list[tuple[str, str]] = []
    replies: list[dict[str, Any]] = []
    name = dialogue.name
    with error_context(f"dialogue {name}"):
        for role, text, message in _turns(dialogue):
            if role.lower() in _ASSISTANT:
                # The replies of one dialogue are not independent, which `group` tells the audit.
                row = {ID: f"{name}#{len(replies) + 1}", "group": name}
                row |= {QUESTION: _prompt(history), ANSWER: text}
                replies.append(row | _evidence(message))
            history.append((role, text))
        if not replies:
            raise InputError("it needs a message whose role is 'assistant', or assistant=")
        replies[-1] |= _evidence(dialogue.record)  # a dialogue's reference is for its last reply
    return replies


def _prompt(history: list[tuple[str, str]]) -> str:
    """What was said before a reply: one message as it is, or several with their roles."""
    if len(history) == 1:
        return history[0][1]
    return "\n".join(f"{role}: {text}" for role, text in history) or "(the dialogue opens)"


def _evidence(record: Any) -> dict[str, Any]:
    try:
        contexts = read_list(_field(record, ("retrievedcontexts", "contexts")))
    except ValueError as error:
        raise InputError(f"its contexts cannot be read: {error}") from error
    reference = text_of(_field(record, ("reference", "groundtruth", "参考答案")))
    found = {REFERENCE: reference, CONTEXTS: [text_of(text) for text in contexts or []]}
    return {column: value for column, value in found.items() if value}


def _field(record: Any, names: Sequence[str]) -> Any:
    """The value under the first of these names that a dict, or a message object, has."""
    if isinstance(record, Mapping):
        fields = {plain_name(str(key)): value for key, value in record.items()}
    else:
        fields = {name: getattr(record, name) for name in names if hasattr(record, name)}
    return next((fields[name] for name in names if name in fields), None)


def _are_messages(value: Any) -> bool:
    if not pd.api.types.is_list_like(value) or isinstance(value, Mapping | pd.DataFrame):
        return False
    first = next(iter(value), None)
    return isinstance(_field(first, _ROLES), str) and _field(first, _TEXTS) is not None


def _text(content: Any) -> str:
    """A message's text, which OpenAI's format may give as a list of parts."""
    if not pd.api.types.is_list_like(content):
        return (text_of(content) or "").strip()
    parts = [_text(part if isinstance(part, str) else _field(part, ["text"])) for part in content]
    return "\n".join(part for part in parts if part)
