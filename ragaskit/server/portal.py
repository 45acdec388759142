"""The pages: sign in, upload, grade, watch, and read."""

import asyncio
import hmac
import secrets
import time
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal
from urllib.parse import quote

import jinja2
from fastapi import APIRouter, Depends, Form, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from ragaskit.readers.load import load
from ragaskit.render.document import records
from ragaskit.scorecards.card import Scorecard, shown
from ragaskit.server.api import Pool, language_of
from ragaskit.server.evaluations import (
    MOST_DIALOGUES,
    MOST_TESTS,
    DialogueOrder,
    ExpertOrder,
    KnowledgeOrder,
    Order,
)
from ragaskit.server.workspace import KNOWLEDGE_ENDINGS, refusal
from ragaskit.wording import Wording

SIGN_IN, UPLOAD = "/sign-in", "/knowledge"
UPLOAD_MB = 20

_SESSION_SECONDS = 12 * 3600
_HISTORY_SHOWN = 200
_ORDERS: dict[str, type[Order]] = {
    "knowledge_base": KnowledgeOrder,
    "assistant": ExpertOrder,
    "llm_judge": DialogueOrder,
}
# No script runs on these pages, and nothing is fetched.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'"
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ragaskit.server"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["score"] = shown

Ending = Literal["html", "md", "json"]

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class SignedIn:
    """A browser that gave the key. Its forms carry `token`, which no other site can know."""

    token: str = field(default_factory=secrets.token_urlsafe)
    since: float = field(default_factory=time.time)


def signed_in(request: Request) -> SignedIn | None:
    visit: SignedIn | None = request.app.state.visits.get(request.cookies.get(_cookie(request)))
    return visit if visit and time.time() < visit.since + _SESSION_SECONDS else None


def page(request: Request, name: str, status: int = 200, **facts: Any) -> HTMLResponse:
    say = Wording(language_of(request))
    template = _TEMPLATES.get_template(f"{name}.html")
    html = template.render(say=say, visit=signed_in(request), method=request.method, **facts)
    response = HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})
    if "lang" in request.query_params:
        response.set_cookie("ragaskit-lang", say.lang, httponly=True, samesite="strict")
    return response


async def _require_token(request: Request, token: Annotated[str, Form()] = "") -> None:
    visit = signed_in(request)
    if not visit or not hmac.compare_digest(token.encode(errors="replace"), visit.token.encode()):
        raise refusal(403, "stale_form")


_OWN_FORM = [Depends(_require_token)]


@router.get(SIGN_IN)
def sign_in_form(request: Request) -> Response:
    return page(request, "sign_in", problem=None)


@router.post(SIGN_IN)
def sign_in(request: Request, workers: Pool, key: Annotated[str, Form()] = "") -> Response:
    if not workers.workspace.is_key(key.strip()):
        return page(request, "sign_in", 401, problem="server.wrong_key")
    ticket = secrets.token_urlsafe()
    request.app.state.visits[ticket] = SignedIn()
    response = RedirectResponse("/", 303)
    is_https = request.url.scheme == "https"
    response.set_cookie(_cookie(request), ticket, httponly=True, samesite="strict", secure=is_https)
    return response


@router.post("/sign-out", dependencies=_OWN_FORM)
def sign_out(request: Request) -> Response:
    request.app.state.visits.pop(request.cookies[_cookie(request)], None)
    return RedirectResponse(SIGN_IN, 303)


@router.get("/")
def home(request: Request, workers: Pool) -> Response:
    latest: dict[str, dict[str, Scorecard]] = {id: {} for id in workers.workspace.knowledge_bases()}
    for card in workers.workspace.history()[0]:
        latest.setdefault(card.target_id, {})[card.evaluation_type] = card
    upload = {"endings": KNOWLEDGE_ENDINGS, "mb": UPLOAD_MB}
    return page(request, "home", 200, latest=latest, kinds=_ORDERS, **upload)


@router.post(UPLOAD, dependencies=_OWN_FORM)
def upload(
    workers: Pool,
    file: UploadFile,
    name: Annotated[str, Form()] = "",
    replace: Annotated[bool, Form()] = False,
) -> Response:
    sent = PureWindowsPath(file.filename or "")
    kb_id = name.strip() or "-".join(sent.stem.split())
    workers.workspace.add_knowledge_base(kb_id, sent.suffix.lower(), file.file.read(), replace)
    return RedirectResponse(f"/knowledge/{quote(kb_id)}", 303)


@router.get("/knowledge/{kb_id}")
def target(kb_id: str, request: Request, workers: Pool) -> Response:
    space = workers.workspace
    cards = [card for card in space.history()[0] if card.target_id == kb_id]
    if not cards:
        space.knowledge_base(kb_id)  # a 404 unless it exists
    facts = {
        "kb_id": kb_id,
        "exists": kb_id in space.knowledge_bases(),
        "summary": space.summary(kb_id).translated(language_of(request)) if cards else None,
        "history": cards[::-1][:_HISTORY_SHOWN],
        "earlier": max(0, len(cards) - _HISTORY_SHOWN),
        "running": [each for each in list(workers.evaluations.values()) if not each.future.done()],
        "assistants": list(space.assistants),
        "pass_marks": space.pass_marks,
        "has_judge": workers.judge is not None,
    }
    return page(request, "target", 200, most_tests=MOST_TESTS, most=MOST_DIALOGUES, **facts)


@router.post("/evaluations/{kind}", dependencies=_OWN_FORM)
async def start(kind: str, request: Request, workers: Pool) -> Response:
    if kind not in _ORDERS:
        raise refusal(404, "no_page")
    # Where a name comes twice, the last counts: a ticked box follows a hidden "false".
    fields: dict[str, Any] = dict(await request.form())
    del fields["token"]
    if kind == "llm_judge":
        lines = str(fields.pop("questions", "")).splitlines()
        situation = fields.pop("context", None)
        fields["test_dialogues"] = [
            {"question": q, "context": situation} for q in lines if q.strip()
        ]
    evaluation = await asyncio.to_thread(workers.start, _ORDERS[kind].model_validate(fields))
    return RedirectResponse(f"/evaluations/{evaluation.id}", 303)


@router.get("/evaluations/{ticket}")
def progress(ticket: str, request: Request, workers: Pool) -> Response:
    evaluation = workers.evaluations.get(ticket)
    if evaluation is None:
        raise refusal(404, "forgotten")
    if evaluation.future.done():
        return RedirectResponse(f"/reports/{evaluation.result()}", 303)
    order, tally = evaluation.task.order, evaluation.task.tally
    total = getattr(order, "num_tests", None) or len(getattr(order, "test_dialogues", []))
    asked = tally.stat().st_size if tally.exists() else None
    return page(request, "progress", kb_id=order.kb_id, asked=asked, total=total)


@router.get("/reports/{evaluation_id}")
def report(evaluation_id: str, request: Request, workers: Pool) -> Response:
    card = workers.workspace.card(evaluation_id).translated(language_of(request))
    scores = workers.workspace.cards / f"{evaluation_id}.parquet"
    answers = []
    if scores.is_file():  # a card names its questions only by their ids
        run = load(scores).runs[0]
        answers = records(run.rows.join(run.scores).head(MOST_TESTS))
    return page(request, "report", card=card, answers=answers)


@router.get("/reports/{evaluation_id}/{ending}")
def download(evaluation_id: str, ending: Ending, request: Request, workers: Pool) -> Response:
    return _attachment(workers.workspace.card(evaluation_id), ending, language_of(request))


@router.get("/knowledge/{kb_id}/{ending}")
def download_summary(kb_id: str, ending: Ending, request: Request, workers: Pool) -> Response:
    return _attachment(workers.workspace.summary(kb_id), ending, language_of(request))


def _attachment(card: Scorecard, ending: Ending, lang: str) -> Response:
    write, kind = {
        "html": (card.to_html, "text/html"),
        "md": (card.to_markdown, "text/markdown"),
        "json": (card.to_json, "application/json"),
    }[ending]
    disposition = f'attachment; filename="{quote(card.evaluation_id)}.{ending}"'
    return Response(write(lang), headers={"Content-Disposition": disposition}, media_type=kind)


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, so each server's has a name of its own."""
    return f"ragaskit-{request.app.state.port}"
