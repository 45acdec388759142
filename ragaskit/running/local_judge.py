"""The keyless judge: an NLI model that answers RAGAS's prompts for three metrics."""

import asyncio
import json
import re
import threading
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

from ragaskit import text
from ragaskit.errors import missing_extra
from ragaskit.running.clients import Client
from ragaskit.running.judge import LOCAL, JudgeError
from ragaskit.running.replies import ChatRequest, Completion, Sample

THRESHOLD = 0.5
_BATCH = 16
_LONGEST_PASSAGE = 1500  # characters that are sure to fit the model's 512 tokens with a statement
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)
_model_lock = threading.Lock()


class LocalJudge(Client):
    def __init__(self, name: str) -> None:
        if not find_spec("sentence_transformers"):
            raise missing_extra("local", "the local judge")
        super().__init__(f"{LOCAL}:{name}", [name, THRESHOLD])
        self._repository = name
        self.sampling = {"deterministic": True}

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        reply = await asyncio.to_thread(self._reply, request)
        return Completion([Sample(json.dumps(reply, ensure_ascii=False))])

    def _reply(self, request: ChatRequest) -> dict[str, Any]:
        task, wanted = request.task, request.form.model_fields if request.form else {}
        statements = task.get("statements") or _statements(task["answer"])
        if "context" not in task:
            return {"statements": statements}
        support = [self._support(statement, task["context"]) for statement in statements]
        if "verdict" in wanted:
            return _verdict(max(support, default=0), "verdict")
        listed, field = "statements", "verdict"
        if "classifications" in wanted:
            listed, field = "classifications", "attributed"
        pairs = zip(statements, support, strict=True)
        return {listed: [{"statement": said} | _verdict(chance, field) for said, chance in pairs]}

    def _support(self, statement: str, context: str) -> float:
        """Give the chance of entailment, stopping at the first passages that entail it."""
        with _model_lock:
            model, entailment = _load(self._repository)
        passages, best = _passages(context, statement), 0.0
        # The most similar passage goes alone, since it usually settles the matter.
        for start, end in pairwise([0, *range(1, len(passages), _BATCH), len(passages)]):
            pairs = [(passage, statement) for passage in passages[start:end]]
            with _model_lock:
                chances = model.predict(pairs, apply_softmax=True, show_progress_bar=False)
            best = max(best, float(chances[:, entailment].max()))
            if best >= THRESHOLD:
                break
        return best


def _statements(prose: str) -> list[str]:
    """List the sentences that state something, without bullets or the line that introduces them.

    >>> _statements("Terms:\\n- Art. 5 applies. Rent is due.")
    ['Art. 5 applies.', 'Rent is due.']
    """
    parts = text.sentences(_LIST_MARK.sub("", prose))
    return [part for part in parts if any(map(str.isalnum, part)) and not part.endswith(":")]


def _passages(context: str, statement: str) -> list[str]:
    """List the context, if it fits, and its pairs of sentences; most like the statement first."""
    windows = [" ".join(pair) for pair in pairwise(_statements(context))]
    whole = [context] if len(context) <= _LONGEST_PASSAGE or not windows else []
    words = set(statement.lower().split())
    passages = dict.fromkeys(windows + whole)
    return sorted(passages, key=lambda passage: -len(words & set(passage.lower().split())))


def _verdict(chance: float, field: str) -> dict[str, Any]:
    holds = chance >= THRESHOLD
    reason = f"{'Entailed' if holds else 'Not entailed'}, at a probability of {chance:.2f}."
    return {"reason": reason, field: int(holds)}


@cache
def _load(name: str) -> tuple[Any, int]:
    from sentence_transformers import CrossEncoder

    try:
        model = CrossEncoder(name)
    except (OSError, ValueError) as error:
        why = str(error).partition("\n")[0]
        raise JudgeError(f"the NLI model {name!r} cannot be loaded: {why}") from error
    labels = {label.lower(): index for label, index in model.config.label2id.items()}
    if "entailment" not in labels:
        raise JudgeError(f"the local judge needs an NLI model, but {name!r} has no such labels")
    return model, labels["entailment"]
