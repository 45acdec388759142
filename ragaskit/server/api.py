"""The evaluation guide's five calls."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict

from ragaskit.scorecards.card import Dimension, Kind, Quality
from ragaskit.server.evaluations import (
    DialogueRequest,
    EvaluationRequest,
    ExpertRequest,
    KnowledgeRequest,
    Workers,
)
from ragaskit.server.workspace import refusal
from ragaskit.wording import Wording

_SUMMARY_NAMES = {
    "knowledge_base": "knowledge_base",
    "assistant": "expert_quality",
    "llm_judge": "llm_judge",
}
_FAILURES = {
    401: "The key is missing or wrong.",
    404: "No such knowledge base, assistant or report.",
    413: "The body is too large.",
    422: "The request, or the file that it is about, cannot be used.",
    429: "Too many evaluations are under way.",
    502: "The judge or the assistant failed.",
}


class Failure(BaseModel):
    detail: str


class CardResponse(BaseModel):
    """A scorecard. It has the other keys of a card's JSON too."""

    model_config = ConfigDict(extra="allow")

    evaluation_id: str
    evaluation_type: Kind
    target_id: str
    evaluated_at: str
    duration_seconds: float
    overall_score: float
    quality_level: Quality
    passed: bool
    dimensions: list[Dimension]
    strengths: list[str]
    weaknesses: list[str]
    recommendations: list[str]
    raw_data: dict[str, Any]


def language_of(request: Request) -> str:
    """The language that a request names in its address, its cookie or its header."""
    asked = request.query_params.get("lang") or request.cookies.get("ragaskit-lang")
    asked = asked or request.headers.get("accept-language", "")
    return "zh" if asked.lower().startswith("zh") else "en"


async def _language(
    request: Request,
    lang: Annotated[str, Query(description="en or zh. Or send Accept-Language.")] = "en",
) -> str:
    return language_of(request)


async def _workers(request: Request) -> Workers:
    workers: Workers = request.app.state.workers
    return workers


Lang = Annotated[str, Depends(_language)]
Pool = Annotated[Workers, Depends(_workers)]

router = APIRouter(
    prefix="/api/evaluation",
    # This only tells the OpenAPI page of the key. The guard in `access` checks it, before any body.
    dependencies=[Depends(HTTPBearer(auto_error=False))],
    responses={code: {"model": Failure, "description": text} for code, text in _FAILURES.items()},
)


@router.post("/knowledge-base", response_model=CardResponse)
async def knowledge_base(spec: KnowledgeRequest, workers: Pool, lang: Lang) -> dict[str, Any]:
    """Grade a knowledge base's authority, content quality and structure."""
    return await _evaluate(spec, workers, lang)


@router.post("/expert", response_model=CardResponse)
async def expert(spec: ExpertRequest, workers: Pool, lang: Lang) -> dict[str, Any]:
    """Put generated questions to an assistant. With no `expert_id`, it quotes the best chunk."""
    return await _evaluate(spec, workers, lang)


@router.post("/llm-judge", response_model=CardResponse)
async def llm_judge(spec: DialogueRequest, workers: Pool, lang: Lang) -> dict[str, Any]:
    """Put your questions to an assistant, and have the judge grade its answers."""
    return await _evaluate(spec, workers, lang)


@router.get("/summary/{kb_id}", response_model=CardResponse)
def summary(kb_id: str, workers: Pool, lang: Lang) -> dict[str, Any]:
    """Combine the latest card of each kind. A kind that was never graded has a null `score`."""
    data = _guide_json(workers.workspace.summary(kb_id).to_dict(lang))
    latest = {each["evaluation_type"]: each for each in data["cards"]}
    for kind, name in _SUMMARY_NAMES.items():
        part = latest.get(kind, {})
        data[name] = {"score": part.get("overall_score")}
        for key in ("quality_level", "passed", "evaluation_id", "evaluated_at"):
            data[name][key] = part.get(key)
    return data | {"kb_id": kb_id}


@router.get("/report/{evaluation_id}", response_model=CardResponse)
def report(evaluation_id: str, workers: Pool, lang: Lang) -> dict[str, Any]:
    """Read a kept card."""
    return _guide_json(workers.workspace.card(evaluation_id).to_dict(lang))


async def _evaluate(spec: EvaluationRequest, workers: Workers, lang: str) -> dict[str, Any]:
    """Start an evaluation, and wait for its card without holding a thread."""
    evaluation = await asyncio.to_thread(workers.start, spec)
    try:
        await asyncio.gather(asyncio.wrap_future(evaluation.future), return_exceptions=True)
    except asyncio.CancelledError:
        raise refusal(503, "stopping") from None
    return await asyncio.to_thread(report, evaluation.card_id(), workers, lang)


def _guide_json(card: dict[str, Any]) -> dict[str, Any]:
    """A card's JSON in one language, with the names and figures that the guide's clients read."""
    del card["format"], card["translations"]
    card["cards"] = [_guide_json(each) for each in card["cards"]]
    if card["lang"] != "en":
        for dimension in card["dimensions"]:
            dimension["name"] = Wording(card["lang"])(f"scorecards.name.{dimension['name']}")
    measures = card["raw_data"] = card["measures"]
    if card["evaluation_type"] == "assistant":
        seconds = measures["mean_latency"]
        quality = {
            "total_tests": card["questions"],
            "pass_rate": 100 * measures["pass_rate"],
            "avg_score": measures["mean_score"],
            "avg_response_time_ms": None if seconds is None else 1000 * seconds,
        }
        card["raw_data"] = {"quality_report": quality}
    return card
