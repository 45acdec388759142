import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ragas.metrics.collections.context_precision.util import ContextPrecisionOutput
from ragas.metrics.collections.context_recall.util import ContextRecallOutput

from ragaskit.running import replies
from ragaskit.running.judge import CallError
from ragaskit.running.replies import ChatRequest, Sample

YES, NO = '{"reason": "r", "verdict": 1}', '{"reason": "r", "verdict": 0}'


def read(text, form=ContextPrecisionOutput, **task):
    try:
        request = ChatRequest(f"Rule on this.\ninput: {json.dumps(task)}\nOutput: ", form)
        reply = replies.read(request, Sample(text))
        replies.require_sound(reply, ())
        return reply.fields
    except CallError as error:
        return error.code


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{YES}\n```",
        f"Using {{braces}}, I rule: {YES}. Done.",
        f"<think>Perhaps {NO}</think>{YES}",
        f"{YES}\n{YES}",
        '{"reason": "r", "verdict": "1"}',
    ],
)
def test_what_is_unambiguous_is_recovered(text):
    assert read(text) == {"reason": "r", "verdict": 1}


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Yes.", "unparseable"),
        ("", "unparseable"),
        (f"{YES} or rather {NO}", "unparseable"),
        (f"<think>Perhaps {NO}", "unparseable"),
        ('{"reason": "\\ud83d", "verdict": 1}', "unparseable"),
        (YES[:-8], "truncated"),
        ('{"a":' * 100_000, "truncated"),
        (YES.replace("1", "-1"), "verdict_out_of_range"),
    ],
    ids=lambda value: value[:20],
)
def test_the_rest_is_told_apart(text, code):
    assert read(text) == code


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(), st.sampled_from(["", "Sure:\n```json\n"]))
def test_any_reason_survives(reason, before):
    ruling = {"reason": reason + "</think>", "verdict": 0}
    assert read(before + json.dumps(ruling)) == ruling


@pytest.mark.parametrize(
    ("reference", "statements", "omitted"),
    [
        ("Rent is due. Pets are banned.", ["Rent is due."], True),
        ("租金应当按月支付。禁止饲养宠物。", ["禁止饲养宠物"], True),
        ("Rent is due. Pets are banned.", ["Rent is due. Pets are banned."], False),
        ("Rent is due. Pets are banned.", ["Rent is due and pets are banned."], False),
        ("租金应当按月支付。禁止饲养宠物。", ["Rent is monthly."], False),
        ("Yes. The terms are these:\n1. Rent is due.", ["Rent is due."], False),
    ],
)
def test_a_recall_reply_is_refused_only_for_a_provable_omission(reference, statements, omitted):
    entries = [{"statement": text, "reason": "r", "attributed": 1} for text in statements]
    found = read(json.dumps({"classifications": entries}), ContextRecallOutput, answer=reference)
    assert (found == "verdicts_omitted") == omitted
