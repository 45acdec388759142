"""Putting the server together and starting it, and how it answers when a request fails."""

import gc
import signal
import socket
import sys
import tempfile
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from ragaskit import __version__
from ragaskit.errors import InputError
from ragaskit.privacy import redact
from ragaskit.running.judge import Judge
from ragaskit.server import api, portal
from ragaskit.server.access import Access, guard, is_api
from ragaskit.server.evaluations import Workers
from ragaskit.server.workspace import Workspace, refusal
from ragaskit.text import printable
from ragaskit.wording import Phrase, Wording

_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}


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
        workspace.history()  # read the cards now, and not during a request
        workers = Workers(workspace, judge, Path(scratch))
        config = uvicorn.Config(
            _make_app(workers, Access(workspace.folder, port)),
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,  # it would record a key that someone put in an address
            timeout_graceful_shutdown=1,
        )
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        print(f"Serving {folder} at {address}; the API is described at {address}/docs", flush=True)
        gc.freeze()  # or each full collection walks all that was imported, and stalls a request
        try:
            uvicorn.Server(config).run([listener])
        finally:
            workers.stop()


def _make_app(workers: Workers, access: Access) -> FastAPI:
    app = FastAPIOffline(
        title="ragaskit scorecards",
        version=__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.workers, app.state.access = workers, access
    app.include_router(api.router)
    app.include_router(portal.router)
    app.add_middleware(guard, access=access, error_response=_error_response)
    # Only what reaches the last of these, which is a bug, is logged as well.
    for kind in (HTTPException, RequestValidationError, ValidationError, Exception):
        app.add_exception_handler(kind, _error_response)
    return app


def _error_response(request: Request, error: Exception) -> Response:
    """Give a failure's cause: as JSON for the API, and as a page for a browser."""
    refused = _as_refusal(error)
    status = refused.status_code
    detail = printable(redact(Wording(api.language_of(request))(refused.detail)))
    if is_api(request):
        response: Response = JSONResponse({"detail": detail}, status)
    elif status == 401:
        response = portal.page(request, "sign_in", 401, problem=None)
    else:
        response = portal.page(request, "refused", status, detail=detail, code=status)
    response.headers.update(getattr(error, "headers", None) or _HEADERS_BY_STATUS.get(status, {}))
    return response


def _as_refusal(error: Exception) -> HTTPException:
    """Put FastAPI's own errors, and any bug, in our words."""
    if isinstance(error, RequestValidationError | ValidationError):
        # Their own messages repeat the input, which may be long or hold a key.
        faults = [f"{'.'.join(map(str, e['loc'])):.80}: {e['msg']}" for e in error.errors()[:5]]
        return refusal(422, "invalid", faults=faults)
    if not isinstance(error, HTTPException):
        return refusal(500, "cause", cause=type(error).__name__)
    if isinstance(error.detail, Phrase):
        return error
    status = 422 if error.status_code == 400 else error.status_code
    return refusal(status, "no_page" if status == 404 else "cause", cause=error.detail)
