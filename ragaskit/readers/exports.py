"""Other tools' exports, mapped to plain records."""

from typing import Any

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, QUESTION, REFERENCE
from ragaskit.readers.names import CONFIG, ERROR, JUDGE

Record = dict[str, Any]


def unwrapped(data: Any) -> Any:
    """The records of a DeepEval or promptfoo export; any other data as it is."""
    match data:
        case {"testRunData": dict(run)}:
            return unwrapped(run)
        case {"testCases": [{"input": _}, *_] as cases} if any("metricsData" in c for c in cases):
            return [_deepeval(case) for case in cases]
        case {"results": {"results": [{"testIdx": _}, *_] as results}}:
            several_prompts = len({(r.get("prompt") or {}).get("label") for r in results}) > 1
            return [_promptfoo(result, several_prompts) for result in results]
    return data


def _deepeval(case: Record) -> Record:
    metrics = case.get("metricsData") or []
    fields = {
        ID: "name",
        QUESTION: "input",
        ANSWER: "actualOutput",
        REFERENCE: "expectedOutput",
        CONTEXTS: "retrievalContext",
    }
    return {
        **{ours: case[theirs] for ours, theirs in fields.items() if theirs in case},
        JUDGE: ", ".join(
            sorted({m["evaluationModel"] for m in metrics if m.get("evaluationModel")})
        ),
        ERROR: next((m["error"] for m in metrics if m.get("error")), None),
        "scores": {metric["name"]: metric.get("score") for metric in metrics},
    }


def _promptfoo(result: Record, several_prompts: bool) -> Record:
    provider = result.get("provider") or {}
    name = provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider
    # promptfoo gives a score of 0 to a call that broke (reason 2), as to a failed assertion (1).
    broke = result.get("failureReason") == 2
    parts = (result.get("gradingResult") or {}).get("componentResults") or []
    unnamed = {
        part["assertion"]["type"]: part.get("score")
        for part in parts
        if part.get("assertion") and not part["assertion"].get("metric")
    }
    scores = {"score": result.get("score"), **unnamed, **(result.get("namedScores") or {})}
    return {
        ID: result["testIdx"] + 1,
        CONFIG: f"{name}/prompt {result.get('promptIdx', 0) + 1}" if several_prompts else name,
        "vars": result.get("vars") or {},
        ANSWER: (result.get("response") or {}).get("output"),
        ERROR: result.get("error") if broke else None,
        "scores": dict.fromkeys(scores) if broke else scores,
    }
