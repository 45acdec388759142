"""DeepEval's and promptfoo's exports, mapped to plain records. LangSmith's need no mapping."""

from collections import Counter
from statistics import fmean
from typing import Any, NamedTuple

from ragaskit.catalogue import (
    ANSWER,
    CONFIG,
    CONTEXTS,
    ERROR,
    ID,
    JUDGE,
    QUESTION,
    REFERENCE,
    REPLAY,
)
from ragaskit.errors import InputError
from ragaskit.readers.sheet import Scale

Fields = dict[str, Any]

_DEEPEVAL_FIELDS = {
    "input": QUESTION,
    "actualOutput": ANSWER,
    "expectedOutput": REFERENCE,
    "retrievalContext": CONTEXTS,
}
_PROMPTFOO_CALL_BROKE = 2  # a `failureReason`; 1 is a failed assertion


class ToolExport(NamedTuple):
    records: list[Fields]
    scales: dict[str, Scale | None]  # by column, for every metric that the tool lists


def read_export(data: Any) -> ToolExport | None:
    """The records and metrics of another tool's export; None for any other data."""
    try:
        match data:
            case {"testRunData": {"testCases": [*cases]}}:
                return _deepeval(cases)
            case {"testCases": [{"input": _}, *_] as cases}:
                if any("metricsData" in case for case in cases):
                    return _deepeval(cases)
            case {"results": {"results": [{"testIdx": _}, *_] as results}}:
                return _promptfoo(results)
            case [{"testIdx": _, "promptIdx": _}, *_]:
                return _promptfoo(data)
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"it starts like a DeepEval or promptfoo export, but a record is not one: {error!r}"
        ) from error
    return None


def _deepeval(cases: list[Fields]) -> ToolExport:
    # A case is named after its test function, which may run many cases.
    has_ids = len({case.get("name") for case in cases}) == len(cases)
    fields = ({"name": ID} if has_ids else {}) | _DEEPEVAL_FIELDS
    records = []
    by_metric: dict[str, list[Fields]] = {}
    for case in cases:
        record = {ours: case[theirs] for theirs, ours in fields.items() if theirs in case}
        results = case.get("metricsData") or []
        models = {result.get("evaluationModel") or "" for result in results} - {""}
        record[JUDGE] = ", ".join(sorted(models)) or None
        record[ERROR] = next((result["error"] for result in results if result.get("error")), None)
        for result in results:
            column = f"scores.{result['name']}"
            record[column] = result.get("score")
            by_metric.setdefault(column, []).append(result)
        records.append(record)
    return ToolExport(records, {name: _deepeval_scale(of) for name, of in by_metric.items()})


def _deepeval_scale(results: list[Fields]) -> Scale | None:
    """Which side of its threshold passes. DeepEval has reversed some metrics between versions."""
    high_passes = set()
    for result in results:
        score, threshold, success = (result.get(key) for key in ("score", "threshold", "success"))
        if score is None or threshold is None or success is None or result.get("error"):
            continue
        if not 0 <= score <= 1:
            return None
        if score != threshold:
            high_passes.add(success == (score > threshold))
        elif result.get("strictMode"):  # the threshold is then the best score
            high_passes.add(threshold == 1)
    if len(high_passes) != 1:
        return None
    return (0, 1) if high_passes.pop() else (1, 0)


def _promptfoo(results: list[Fields]) -> ToolExport:
    """Each column of promptfoo's table, a provider with a prompt, is a configuration."""
    results = sorted(results, key=lambda result: (result.get("promptIdx", 0), result["testIdx"]))
    columns = dict.fromkeys(map(_promptfoo_column, results))
    prompts = Counter(provider for provider, _ in columns)
    # `--repeat` gives every repetition of a test an index of its own.
    repeats = 1 + max(result.get("repeatIndex") or 0 for result in results)
    numbers: dict[object, int] = {}
    records = []
    for result in results:
        provider, prompt = _promptfoo_column(result)
        config = f"{provider}/prompt {prompt + 1}" if prompts[provider] > 1 else provider
        record = {ID: result["testIdx"] + 1, CONFIG: config}
        if repeats > 1:
            test = result.get("repeatGroupId") or repr(_promptfoo_variables(result))
            record[ID] = numbers.setdefault(test, len(numbers) + 1)
            record[REPLAY] = (result.get("repeatIndex") or 0) + 1
        record["vars"] = _promptfoo_variables(result)
        record[ANSWER] = (result.get("response") or {}).get("output")
        records.append(record | _promptfoo_scores(result))
    scored = [name for record in records for name in record if name.startswith("scores.")]
    return ToolExport(records, dict.fromkeys(scored))


def _promptfoo_column(result: Fields) -> tuple[str, int]:
    provider = result.get("provider")
    if isinstance(provider, dict):
        provider = provider.get("label") or provider.get("id")
    return str(provider or ""), result.get("promptIdx", 0)


def _promptfoo_variables(result: Fields) -> Any:
    return result.get("vars") or (result.get("testCase") or {}).get("vars") or {}


def _promptfoo_scores(result: Fields) -> Fields:
    """promptfoo gives 0 to a call or a grader that broke, as it does to a wrong answer."""
    unnamed: dict[str, list[float]] = {}
    lost, error = set(), None
    for part in (result.get("gradingResult") or {}).get("componentResults") or []:
        assertion = part.get("assertion") or {}
        if assertion and not assertion.get("metric"):
            unnamed.setdefault(assertion["type"], []).append(part["score"])
        if (part.get("metadata") or {}).get("graderError"):
            lost |= {"score", assertion.get("metric") or assertion.get("type")}
            error = part.get("reason")
    scores = {"score": result.get("score")}
    scores |= {kind: fmean(found) for kind, found in unnamed.items()}
    scores |= result.get("namedScores") or {}
    if result.get("failureReason") == _PROMPTFOO_CALL_BROKE:
        lost, error = set(scores), result.get("error")
    kept = {f"scores.{name}": None if name in lost else score for name, score in scores.items()}
    return {ERROR: error, **kept}
