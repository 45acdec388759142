"""The server: what stands before every request, how a refusal is worded, and starting it."""

import gc
import signal
import socket
import sys
import tempfile
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException as AnyHTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import ragaskit
from ragaskit.errors import InputError
from ragaskit.limits import MB
from ragaskit.privacy import redact
from ragaskit.running.judge import Judge
from ragaskit.server import api, portal
from ragaskit.server.evaluations import Workers
from ragaskit.server.workspace import RefusalError, Workspace, refusal
from ragaskit.text import printable
from ragaskit.wording import Wording

BODY_MB = 1

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def serve(folder: Path, host: str, port: int, judge: Judge | None) -> None:
    """Serve a folder until interrupted."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the workers are stopped too
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
    with listener, tempfile.TemporaryDirectory() as scratch:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        workspace = Workspace(folder)
        if workspace.new_key:
            print(f"Your key, shown only this once: {workspace.new_key}", flush=True)
        workers = Workers(workspace, judge, Path(scratch))
        workspace.history()  # read once now, and not during a request
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving {folder} at {address}; the API is described at {address}/docs", flush=True)
        # An access log would record a key that someone put in an address.
        config = uvicorn.Config(
            _app(workers, port),
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        gc.freeze()  # or each full collection walks all that was imported, and stalls a request
        try:
            uvicorn.Server(config).run([listener])
        finally:
            workers.stop()


def _app(workers: Workers, port: int) -> FastAPI:
    app = FastAPIOffline(
        title="ragaskit scorecards",
        version=ragaskit.__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.workers, app.state.port, app.state.visits = workers, port, {}
    app.include_router(api.router)
    app.include_router(portal.router)
    app.add_middleware(_Guard)
    for kind in (RefusalError, AnyHTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refused)
    app.add_exception_handler(Exception, _refused)  # which is logged as well
    return app


class _Guard:
    """Lets no request by without the key, and reads no more of a body than its limit."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, received = Request(scope), 0
        most = portal.UPLOAD_MB if scope["path"] == portal.UPLOAD else BODY_MB

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most * MB:
                # FastAPI turns any other kind of exception here into "cannot parse the body".
                raise HTTPException(413, most)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        handler = (
            self.app if _is_allowed(request) else await _refused(request, refusal(401, "no_key"))
        )
        await handler(scope, receive_within_limit, send_with_headers)


def _is_allowed(request: Request) -> bool:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and request.app.state.workers.workspace.is_key(key.strip()):
        return True
    # The API takes no cookie, so no other site can call it through a signed-in browser.
    is_open = request.scope["path"] == portal.SIGN_IN
    return not _is_api(request) and (is_open or portal.signed_in(request) is not None)


def _is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


async def _refused(request: Request, error: Exception) -> Response:
    """Any failure, with its cause: as JSON for the API, and as a page for a browser."""
    headers = dict(getattr(error, "headers", None) or {})
    if isinstance(error, RequestValidationError | ValidationError):
        # Their own messages repeat the input, which may be long or hold a key.
        faults = [f"{'.'.join(map(str, e['loc'])):.80}: {e['msg']}" for e in error.errors()[:5]]
        error = refusal(422, "invalid", faults=faults)
    elif isinstance(error, AnyHTTPException):
        known = {404: "no_page", 413: "too_large"}.get(error.status_code, "cause")
        status = 422 if error.status_code == 400 else error.status_code
        error = refusal(status, known, cause=error.detail)
    elif not isinstance(error, RefusalError):
        error = refusal(500, "cause", cause=type(error).__name__)
    detail = printable(redact(Wording(api.language_of(request))(error.why)))
    if _is_api(request):
        response: Response = JSONResponse({"detail": detail}, error.status)
    elif error.status == 401:
        response = portal.page(request, "sign_in", 401, problem=None)
    else:
        response = portal.page(request, "refused", error.status, detail=detail, code=error.status)
    usual = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}
    response.headers.update(headers | usual.get(error.status, {}))
    return response
