"""Who may use the server: the key, the browsers that signed in, and the check on every request."""

import hashlib
import hmac
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ragaskit.files import replacing
from ragaskit.limits import MB
from ragaskit.privacy import keep_secret
from ragaskit.server.workspace import refusal

SIGN_IN, UPLOAD = "/sign-in", "/knowledge"
BODY_MB, UPLOAD_MB = 1, 20

_SESSION_SECONDS = 12 * 3600
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Access:
    """Checks the key, and remembers the browsers that gave it."""

    def __init__(self, folder: Path, port: int) -> None:
        self._key_digest = _load_key_digest(folder / ".key-digest")
        self._cookie = f"ragaskit-{port}"  # browsers share cookies between ports
        self._sessions: dict[str, tuple[str, float]] = {}  # by cookie: the form token and its end

    def is_key(self, given: str) -> bool:
        return hmac.compare_digest(_digest(given.strip()), self._key_digest)

    def allows(self, request: Request) -> bool:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self.is_key(key):
            return True
        # The API takes no cookie, so no other site can call it through a signed-in browser.
        if is_api(request):
            return False
        return request.scope["path"] == SIGN_IN or bool(self.form_token(request))

    def form_token(self, request: Request) -> str:
        """What a browser's forms must carry, which no other site can know. Empty if signed out."""
        token, end = self._sessions.get(request.cookies.get(self._cookie, ""), ("", 0))
        return token if time.time() < end else ""

    def sign_in(self, request: Request, response: Response) -> None:
        session, is_https = secrets.token_urlsafe(), request.url.scheme == "https"
        self._sessions[session] = secrets.token_urlsafe(), time.time() + _SESSION_SECONDS
        response.set_cookie(
            self._cookie, session, httponly=True, samesite="strict", secure=is_https
        )

    def sign_out(self, request: Request) -> None:
        self._sessions.pop(request.cookies[self._cookie], None)


def guard(
    app: ASGIApp, access: Access, error_response: Callable[[Request, Exception], Response]
) -> ASGIApp:
    """Wrap an app: let no request by without the key, and read no more of a body than its limit."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        request, received = Request(scope), 0
        limit = UPLOAD_MB if scope["path"] == UPLOAD else BODY_MB

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit * MB:
                raise refusal(413, "too_large", mb=limit)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        handler = app if access.allows(request) else error_response(request, refusal(401, "no_key"))
        await handler(scope, receive_within_limit, send_with_headers)

    return guarded


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def _load_key_digest(saved: Path) -> str:
    """The digest of the user's key, or of one made at the first start. No key is ever saved."""
    key = os.environ.get("RAGASKIT_API_KEY", "").strip()
    if not key and saved.is_file():
        return saved.read_text().strip()
    if not key:
        key = secrets.token_urlsafe(24)
        with replacing(saved) as draft:
            draft.write_text(_digest(key))
        print(f"Your key, shown only this once: {key}", flush=True)
    keep_secret(key)
    return _digest(key)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
