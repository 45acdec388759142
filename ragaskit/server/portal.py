"""The pages: sign in, upload, grade, watch, and read."""

import asyncio
import hmac
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal
from urllib.parse import quote

import jinja2
from fastapi import APIRouter, Depends, Form, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from ragaskit.readers.load import load
from ragaskit.render.document import records
from ragaskit.scorecards.card import Scorecard, format_score
from ragaskit.server.access import SIGN_IN, UPLOAD, UPLOAD_MB
from ragaskit.server.api import Pool, language_of
from ragaskit.server.evaluations import (
    MAX_DIALOGUES,
    MAX_TESTS,
    DialogueRequest,
    EvaluationRequest,
    ExpertRequest,
    KnowledgeRequest,
)
from ragaskit.server.workspace import KNOWLEDGE_ENDINGS, refusal
from ragaskit.wording import Wording

_HISTORY_SHOWN = 200
_KINDS: dict[str, type[EvaluationRequest]] = {
    "knowledge_base": KnowledgeRequest,
    "assistant": ExpertRequest,
    "llm_judge": DialogueRequest,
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
_TEMPLATES.filters["score"] = format_score

Ending = Literal["html", "md", "json"]

router = APIRouter(include_in_schema=False)


def page(request: Request, name: str, status: int = 200, **facts: Any) -> HTMLResponse:
    """Fill a template in the request's language, and remember a language that was picked."""
    say, token = Wording(language_of(request)), request.app.state.access.form_token(request)
    template = _TEMPLATES.get_template(f"{name}.html")
    html = template.render(say=say, form_token=token, method=request.method, **facts)
    response = HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})
    if "lang" in request.query_params:
        response.set_cookie("ragaskit-lang", say.lang, httponly=True, samesite="strict")
    return response


async def _require_token(request: Request, token: Annotated[str, Form()] = "") -> None:
    """Refuse a form that is not from one of our own pages."""
    expected = request.app.state.access.form_token(request)
    if not expected or not hmac.compare_digest(token.encode(errors="replace"), expected.encode()):
        raise refusal(403, "stale_form")


_OWN_FORM = [Depends(_require_token)]


@router.get(SIGN_IN)
def sign_in_form(request: Request) -> Response:
    return page(request, "sign_in", problem=None)


@router.post(SIGN_IN)
def sign_in(request: Request, key: Annotated[str, Form()] = "") -> Response:
    if not request.app.state.access.is_key(key):
        return page(request, "sign_in", 401, problem="server.wrong_key")
    response = RedirectResponse("/", 303)
    request.app.state.access.sign_in(request, response)
    return response


@router.post("/sign-out", dependencies=_OWN_FORM)
def sign_out(request: Request) -> Response:
    request.app.state.access.sign_out(request)
    return RedirectResponse(SIGN_IN, 303)


@router.get("/")
def home(request: Request, workers: Pool) -> Response:
    latest: dict[str, dict[str, Scorecard]] = {id: {} for id in workers.workspace.knowledge_bases()}
    for card in workers.workspace.history():
        latest.setdefault(card.target_id, {})[card.evaluation_type] = card
    return page(
        request, "home", latest=latest, kinds=_KINDS, endings=KNOWLEDGE_ENDINGS, mb=UPLOAD_MB
    )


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
    workspace = workers.workspace
    cards = workspace.history(kb_id)
    if not cards:
        workspace.knowledge_base(kb_id)  # a 404 unless it exists
    return page(
        request,
        "target",
        kb_id=kb_id,
        exists=kb_id in workspace.knowledge_bases(),
        summary=workspace.summary(kb_id).translated(language_of(request)) if cards else None,
        history=cards[::-1][:_HISTORY_SHOWN],
        earlier=max(0, len(cards) - _HISTORY_SHOWN),
        running=[each for each in list(workers.evaluations.values()) if not each.future.done()],
        assistants=list(workspace.assistants),
        pass_marks=workspace.pass_marks,
        has_judge=workers.judge is not None,
        max_tests=MAX_TESTS,
        max_dialogues=MAX_DIALOGUES,
    )


@router.post("/evaluations/{kind}", dependencies=_OWN_FORM)
async def start(kind: str, request: Request, workers: Pool) -> Response:
    if kind not in _KINDS:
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
    evaluation = await asyncio.to_thread(workers.start, _KINDS[kind].model_validate(fields))
    return RedirectResponse(f"/evaluations/{evaluation.id}", 303)


@router.get("/evaluations/{id}")
def watch(id: str, request: Request, workers: Pool) -> Response:
    evaluation = workers.evaluations.get(id)
    if evaluation is None:
        raise refusal(404, "forgotten")
    if evaluation.future.done():
        return RedirectResponse(f"/reports/{evaluation.card_id()}", 303)
    spec, progress = evaluation.spec, evaluation.progress
    total = getattr(spec, "num_tests", None) or len(getattr(spec, "test_dialogues", []))
    asked = progress.stat().st_size if progress.exists() else None
    return page(request, "progress", kb_id=spec.kb_id, asked=asked, total=total)


@router.get("/reports/{evaluation_id}")
def report(evaluation_id: str, request: Request, workers: Pool) -> Response:
    card = workers.workspace.card(evaluation_id).translated(language_of(request))
    scores = workers.workspace.cards / f"{evaluation_id}.parquet"
    answers = []
    if scores.is_file():  # a card names its questions only by their ids
        run = load(scores).runs[0]
        answers = records(run.rows.join(run.scores).head(MAX_TESTS))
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
