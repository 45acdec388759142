"""Other tools' exports."""

from collections import Counter
from statistics import fmean
from typing import Any

from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ERROR, ID, JUDGE, QUESTION, REFERENCE
from ragaskit.errors import InputError

Record = dict[str, Any]

_DEEPEVAL_FIELDS = {
    "name": ID,
    "input": QUESTION,
    "actualOutput": ANSWER,
    "expectedOutput": REFERENCE,
    "retrievalContext": CONTEXTS,
}
_PROMPTFOO_CALL_BROKE = 2  # a `failureReason`; 1 is a failed assertion


def unwrapped(data: Any) -> Any:
    """The records of an export; any other data as it is."""
    try:
        match data:
            case {"testRunData": {"testCases": [*cases]}}:
                return _deepeval(cases)
            case {"testCases": [{"input": _}, *_] as cases} if any(
                "metricsData" in c for c in cases
            ):
                return _deepeval(cases)
            case {"results": {"results": [{"testIdx": _}, *_] as results}}:
                return _promptfoo(results)
            case [{"testIdx": _, "promptIdx": _}, *_]:
                return _promptfoo(data)
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"it starts like a DeepEval or promptfoo export, but a record is not one: {error!r}"
        ) from error
    return data


def _deepeval(cases: list[Record]) -> list[Record]:
    # A case is named after its test function, which may run many cases.
    has_ids = len({case.get("name") for case in cases}) == len(cases)
    fields = {theirs: ours for theirs, ours in _DEEPEVAL_FIELDS.items() if has_ids or ours != ID}
    return [
        {ours: case[theirs] for theirs, ours in fields.items() if theirs in case}
        | _deepeval_results(case.get("metricsData") or [])
        for case in cases
    ]


def _deepeval_results(metrics: list[Record]) -> Record:
    models = {metric["evaluationModel"] for metric in metrics if metric.get("evaluationModel")}
    return {
        JUDGE: ", ".join(sorted(models)) or None,
        ERROR: next((metric["error"] for metric in metrics if metric.get("error")), None),
        "scores": {metric["name"]: metric.get("score") for metric in metrics},
    }


def _promptfoo(results: list[Record]) -> list[Record]:
    """Each column of promptfoo's table, a provider with a prompt, is a configuration."""
    ordered = sorted(results, key=lambda result: (result.get("promptIdx", 0), result["testIdx"]))
    columns = dict.fromkeys(map(_promptfoo_column, ordered))
    prompts = Counter(provider for provider, _ in columns)
    configs = {
        (provider, prompt): f"{provider}/prompt {prompt + 1}" if prompts[provider] > 1 else provider
        for provider, prompt in columns
    }
    return [_promptfoo_record(result, configs[_promptfoo_column(result)]) for result in ordered]


def _promptfoo_column(result: Record) -> tuple[str, int]:
    provider = result.get("provider")
    name = provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider
    return str(name or ""), result.get("promptIdx", 0)


def _promptfoo_record(result: Record, config: str) -> Record:
    unnamed: dict[str, list[float]] = {}
    for part in (result.get("gradingResult") or {}).get("componentResults") or []:
        if part.get("assertion") and not part["assertion"].get("metric"):
            unnamed.setdefault(part["assertion"]["type"], []).append(part["score"])
    scores = {
        "score": result.get("score"),
        **{kind: fmean(found) for kind, found in unnamed.items()},
        **(result.get("namedScores") or {}),
    }
    # promptfoo gives 0 to a call that broke, as it does to a wrong answer.
    broke = result.get("failureReason") == _PROMPTFOO_CALL_BROKE
    return {
        ID: result["testIdx"] + 1,
        CONFIG: config,
        "vars": result.get("vars") or (result.get("testCase") or {}).get("vars") or {},
        ANSWER: (result.get("response") or {}).get("output"),
        ERROR: result.get("error") if broke else None,
        "scores": dict.fromkeys(scores) if broke else scores,
    }
