"""A judge's reply: reading it, refusing one that would give a wrong score, and its verdicts."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel

from ragaskit.readers.reasons import verdicts_in
from ragaskit.running.judge import REJECTED, CallError
from ragaskit.store import Verdict
from ragaskit.text import plain_name, sentences

UNPARSEABLE, TRUNCATED = "unparseable", "truncated"
NO_STATEMENTS, OMITTED, OUT_OF_RANGE = "no_statements", "verdicts_omitted", "verdict_out_of_range"
REPEATED, PROMPT_CUT = "verdicts_repeated", "prompt_cut"

# What the judge is told when it is asked again.
_CORRECTIONS = {
    UNPARSEABLE: "Reply with one JSON object that follows the schema, and nothing else.",
    TRUNCATED: "That reply was cut off. Reply with the whole JSON object, and be brief.",
    NO_STATEMENTS: "That list is empty. Reply again, and cover every statement.",
    OMITTED: "Reply again, with exactly one entry for every statement, leaving none out.",
    REPEATED: "That reply repeats an entry. Reply again, with each statement exactly once.",
    OUT_OF_RANGE: "That reply has a value outside the allowed range. Reply again within it.",
}

_MOST_FALSE_STARTS = 64
_OBJECT_OR_END_OF_THINKING = re.compile(r'</think>|\{(?=\s*")')
_YES_OR_NO = ("verdict", "attributed", "noncommittal")
_TASK_START = "\ninput: {"  # a line break cannot occur inside the JSON strings that follow it
_QUESTION_REASONS = {
    False: "A question that the judge inferred from the answer.",
    True: "A question that the judge inferred from the answer, which it found evasive.",
}
_ENTITY_REASONS = {
    True: "Among the entities of the contexts.",
    False: "No context has this entity.",
}
_WORD = re.compile(r"[一-鿿]{2}|[^\W\d_]\w*")


@dataclass(frozen=True)
class ChatRequest:
    prompt: str
    form: type[BaseModel] | None  # None when the metric reads plain text
    temperature: float | None = None  # set where RAGAS chooses it call by call
    describes_form: bool = True  # False for a user's own prompt
    # When the judge is being asked again: its unusable reply, and what is wrong with that.
    bad_reply: str = ""
    correction: str = ""

    @cached_property
    def task(self) -> dict[str, Any]:
        """The inputs that RAGAS wrote at the end of the prompt."""
        start = self.prompt.rfind(_TASK_START)
        try:
            task = json.JSONDecoder().raw_decode(self.prompt, start + len(_TASK_START) - 1)[0]
        except ValueError:
            return {}
        return task if start >= 0 else {}

    @property
    def prompt_with_form(self) -> str:
        """The prompt, for a judge that is told the form in no other way."""
        if self.describes_form or self.form is None:
            return self.prompt
        schema = json.dumps(self.form.model_json_schema(), ensure_ascii=False)
        return f"{self.prompt}\n\nReply with one JSON object that follows this schema: {schema}"

    def corrected(self, flaw: CallError) -> "ChatRequest":
        """Add what was wrong with a reply, since the same prompt alone would get it again."""
        bad_reply = (flaw.reply or "")[:2000]
        return replace(self, bad_reply=bad_reply, correction=_CORRECTIONS[flaw.code])


class Sample(NamedTuple):
    text: str
    cut_off: bool = False
    refusal: str | None = None  # why the judge or its filter would not answer


class Completion(NamedTuple):
    samples: Sequence[Sample]  # at least one, and perhaps fewer than were asked for
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Reply(NamedTuple):
    """A sample that has the form that was asked for."""

    request: ChatRequest
    text: str
    parsed: BaseModel | None
    fields: dict[str, Any]


def read(request: ChatRequest, sample: Sample) -> Reply:
    """Parse a sample, or raise a CallError that says why it cannot be."""
    if sample.refusal:
        raise CallError(REJECTED, str(sample.refusal))
    if request.form is None:
        if sample.cut_off:
            raise CallError(TRUNCATED, reply=sample.text)
        return Reply(request, sample.text, None, {})
    parsed = _parse(sample, request.form)
    return Reply(request, sample.text, parsed, parsed.model_dump())


def require_sound(reply: Reply, earlier: Sequence[Reply]) -> None:
    """Refuse a reply that RAGAS would score wrongly. `earlier` are those of the same score."""
    form = reply.request.form
    if form is None or not form.__module__.startswith("ragas."):
        return  # the fields of a user's own prompt may mean anything
    code = _find_flaw(reply.request.task, reply.fields, earlier)
    if code:
        raise CallError(code, reply=reply.text)


def _parse(sample: Sample, form: type[BaseModel]) -> BaseModel:
    """Find the one object of the right form, whatever fence or chatter is around it."""
    found: list[BaseModel] = []
    for candidate in _json_objects(sample.text):
        with suppress(ValueError):
            parsed = form.model_validate(candidate)
            parsed.model_dump_json()  # fails on half a character, which no file can hold
            if parsed not in found:
                found.append(parsed)
    if len(found) == 1:
        return found[0]
    if sample.cut_off or sample.text.count("{") > sample.text.count("}"):
        raise CallError(TRUNCATED, reply=sample.text)
    raise CallError(UNPARSEABLE, sample.text.strip() or "(empty)", reply=sample.text)


def _json_objects(text: str) -> list[Any]:
    """Find the JSON objects in a text, without the drafts in a reasoning model's thinking."""
    decoder, end, false_starts = json.JSONDecoder(strict=False), 0, 0
    objects: list[Any] = []
    thinking = text.lstrip().startswith("<think>")
    while false_starts < _MOST_FALSE_STARTS:
        mark = _OBJECT_OR_END_OF_THINKING.search(text, end)
        if not mark:
            break
        end = mark.end()
        if mark[0] == "</think>":
            objects, thinking = [], False
            continue
        try:
            value, end = decoder.raw_decode(text, mark.start())
            objects.append(value)
        except (ValueError, RecursionError):
            false_starts += 1
    return [] if thinking else objects


def _find_flaw(
    task: dict[str, Any], fields: dict[str, Any], earlier: Sequence[Reply]
) -> str | None:
    entries = fields.get("classifications") or fields.get("statements") or [fields]
    verdicts = [entry for entry in entries if isinstance(entry, dict)]
    if any(verdict.get(name, 0) not in (0, 1) for verdict in verdicts for name in _YES_OR_NO):
        return OUT_OF_RANGE
    if _repeats_a_verdict(verdicts, task):
        return REPEATED
    match fields:
        case {"feedback": _, "score": score} if not 1 <= score <= 5:
            return OUT_OF_RANGE
        case {"classifications": []} | {"question": "", "noncommittal": 0}:
            return NO_STATEMENTS
        case {"classifications": [{"statement": _}, *_]}:
            omitted = _skips_a_sentence(task.get("answer", ""), [v["statement"] for v in verdicts])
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


def _repeats_a_verdict(verdicts: list[dict[str, Any]], task: dict[str, Any]) -> bool:
    """Whether the judge ruled on a statement again, more often than the text repeats itself."""
    ruled = [str(verdict["statement"]).strip() for verdict in verdicts if "statement" in verdict]
    given = task.get("statements") or sentences(str(task.get("answer", "")))
    return len(ruled) - len(set(ruled)) > len(given) - len(set(map(plain_name, given)))


def _skips_a_sentence(reference: str, statements: list[str]) -> bool:
    """Whether the judge went through the reference sentence by sentence, and left one out.

    A judge that rewords or translates cannot be checked in this way, and is trusted.
    """
    written = {plain_name(sentence): sentence for sentence in sentences(reference)}
    quoted = {plain_name(sentence) for sentence in sentences("\n".join(statements))} - {""}
    if not quoted <= written.keys():
        return False
    left = [sentence for plain, sentence in written.items() if plain not in quoted]
    return any(len(_WORD.findall(text)) > 1 and not text.endswith((":", "：")) for text in left)


def lacks_statements(replies: Sequence[Reply]) -> bool:
    """Whether the judge found nothing to check in a text. RAGAS scores that NaN, 0 or even 1."""
    if replies and replies[0].fields == {"entities": []}:
        return True
    return any(reply.fields in ({"statements": []}, {"claims": []}) for reply in replies)


def verdicts_behind(metric: str, replies: Sequence[Reply]) -> list[Verdict]:
    """List the statements, verdicts and reasons that a score rests on."""
    match [reply.fields for reply in replies]:
        case [{"entities": wanted}, {"entities": found}]:
            return [(name, int(name in found), _ENTITY_REASONS[name in found]) for name in wanted]
    if metric.startswith("noise_sensitivity"):
        # Its score counts the answer's statements, which the last call holds to the reference.
        replies = replies[-1:]
    verdicts: list[Verdict] = []
    for reply in replies:
        match reply.fields:
            case {"question": str(question), "noncommittal": int(evasive)}:
                verdicts.append((question, 1 - evasive, _QUESTION_REASONS[bool(evasive)]))
            case _:
                subject = reply.request.task.get("context") or reply.request.task.get("response")
                verdicts += verdicts_in(reply.fields, str(subject or ""))
    return verdicts
