"""Reading a judge's reply, and refusing one that would give a wrong score."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ragaskit.calls.retry import CallError
from ragaskit.running.clients.faults import TRUNCATED, UNPARSEABLE
from ragaskit.running.clients.messages import Request, Sample
from ragaskit.text import plain_name

NO_STATEMENTS, OMITTED, OUT_OF_RANGE = "no_statements", "verdicts_omitted", "verdict_out_of_range"

# What the judge is told when it is asked again.
CORRECTIONS = {
    UNPARSEABLE: "Reply with one JSON object that follows the schema, and nothing else.",
    TRUNCATED: "That reply was cut off. Reply with the whole JSON object, and be brief.",
    NO_STATEMENTS: "That list is empty. Reply again, and cover every statement.",
    OMITTED: "Reply again, with exactly one entry for every statement, leaving none out.",
    OUT_OF_RANGE: "That reply has a value outside the allowed range. Reply again within it.",
}

_MOST_MISSES = 64
_MARK = re.compile(r'</think>|\{(?=\s*")')
_YES_OR_NO = ("verdict", "attributed", "noncommittal")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_WORD = re.compile(r"[一-鿿]{2}|[^\W\d_]\w*")


@dataclass(frozen=True)
class Reply:
    key: bytes
    request: Request
    text: str
    parsed: BaseModel | None
    fields: dict[str, Any]


def read(key: bytes, request: Request, sample: Sample, earlier: Sequence[Reply]) -> Reply:
    """`earlier` holds the replies that the same score has had so far."""
    if request.form is None:
        if sample.cut_off:
            raise CallError(TRUNCATED, reply=sample.text)
        return Reply(key, request, sample.text, None, {})
    parsed = _parse(sample, request.form)
    fields = parsed.model_dump()
    # The fields of a user's own prompt may mean anything.
    if request.form.__module__.startswith("ragas.") and (code := _flaw(request, fields, earlier)):
        raise CallError(code, reply=sample.text)
    return Reply(key, request, sample.text, parsed, fields)


def _parse(sample: Sample, form: type[BaseModel]) -> BaseModel:
    """The one object of the right form in the reply, whatever fence or chatter is around it."""
    found: list[BaseModel] = []
    for candidate in _objects(sample.text):
        with suppress(ValueError):
            parsed = form.model_validate(candidate)
            parsed.model_dump_json()  # fails on half a character, which no file can hold
            found += [] if parsed in found else [parsed]
    if len(found) == 1:
        return found[0]
    if sample.cut_off or sample.text.count("{") > sample.text.count("}"):
        raise CallError(TRUNCATED, reply=sample.text)
    raise CallError(UNPARSEABLE, sample.text.strip() or "(empty)", reply=sample.text)


def _objects(text: str) -> list[Any]:
    """The JSON objects in a text, without the drafts in a reasoning model's thinking."""
    decoder, end, misses = json.JSONDecoder(strict=False), 0, 0
    objects: list[Any] = []
    thinking = text.lstrip().startswith("<think>")
    while misses < _MOST_MISSES and (mark := _MARK.search(text, end)):
        end = mark.end()
        if mark[0] == "</think>":
            objects, thinking = [], False
            continue
        try:
            value, end = decoder.raw_decode(text, mark.start())
            objects.append(value)
        except (ValueError, RecursionError):
            misses += 1
    return [] if thinking else objects


def _flaw(request: Request, fields: dict[str, Any], earlier: Sequence[Reply]) -> str | None:
    task = request.task
    entries = fields.get("classifications") or fields.get("statements") or [fields]
    rulings = [entry for entry in entries if isinstance(entry, dict)]
    if any(ruling.get(name, 0) not in (0, 1) for ruling in rulings for name in _YES_OR_NO):
        return OUT_OF_RANGE
    match fields:
        case {"feedback": _, "score": score} if not 1 <= score <= 5:
            return OUT_OF_RANGE
        case {"classifications": []} | {"question": "", "noncommittal": 0}:
            return NO_STATEMENTS
        case {"classifications": [{"statement": _}, *_]}:
            omitted = _skips_a_sentence(task.get("answer", ""), [r["statement"] for r in rulings])
        case {"statements": statements} if "statements" in task:
            omitted = len(statements) != len(task["statements"])
        case {"TP": [], "FP": [], "FN": []}:
            omitted = True
        case {"entities": []}:
            named = (entity for reply in earlier for entity in reply.fields.get("entities", ()))
            omitted = any(entity in task.get("text", "") for entity in named)
        case _:
            omitted = False
    return OMITTED if omitted else None


def _skips_a_sentence(reference: str, statements: list[str]) -> bool:
    """Whether the judge went through the reference sentence by sentence, and left one out.

    A judge that rewords or translates cannot be checked in this way, and is trusted.
    """
    sentences = {plain_name(part): part for part in _SENTENCE_END.split(reference)}
    quoted = {plain_name(part) for text in statements for part in _SENTENCE_END.split(text)} - {""}
    left = [sentence.strip() for plain, sentence in sentences.items() if plain not in quoted]
    return quoted <= sentences.keys() and any(
        len(_WORD.findall(sentence)) > 1 and not sentence.endswith((":", "：")) for sentence in left
    )
