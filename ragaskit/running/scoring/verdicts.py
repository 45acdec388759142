"""The statements, verdicts and reasons behind a score, taken from the judge's replies."""

from collections.abc import Sequence

from ragaskit.running.asking.replies import Reply
from ragaskit.store.writing import Verdict

_FOUND = {True: "Among the entities of the contexts.", False: "No context has this entity."}


def lacks_statements(replies: Sequence[Reply]) -> bool:
    """Whether the judge found nothing to check in a text. RAGAS scores that NaN, 0 or even 1."""
    if replies and replies[0].fields == {"entities": []}:
        return True
    return any(reply.fields in ({"statements": []}, {"claims": []}) for reply in replies)


def behind(metric: str, replies: Sequence[Reply]) -> list[Verdict]:
    match [reply.fields for reply in replies]:
        case [{"entities": wanted}, {"entities": found}]:
            return [(name, int(name in found), _FOUND[name in found]) for name in wanted]
    if metric.startswith("noise_sensitivity"):
        # Its score counts the answer's statements, which the last call holds to the reference.
        replies = replies[-1:]
    return [verdict for reply in replies for verdict in _verdicts(reply)]


def _verdicts(reply: Reply) -> list[Verdict]:
    task = reply.request.task
    judged = str(task.get("context") or task.get("response") or "")
    match reply.fields:
        case {"classifications": [{"statement": _, "reason": _, "attributed": _}, *_] as entries}:
            return [(e["statement"], e["attributed"], e["reason"]) for e in entries]
        case {"statements": [{"statement": _, "reason": _, "verdict": _}, *_] as entries}:
            return [(e["statement"], e["verdict"], e["reason"]) for e in entries]
        case {"TP": list(), "FP": list(), "FN": list()} as groups:
            entries = [(e, int(name == "TP")) for name in ("TP", "FP", "FN") for e in groups[name]]
            return [(e["statement"], verdict, e["reason"]) for e, verdict in entries]
        case (
            {"verdict": int(verdict), "reason": str(reason)}
            | {"score": int(verdict), "feedback": str(reason)}
            | {"score": int(verdict), "reason": str(reason)}
        ):
            return [(judged, verdict, reason)]
    return []
