"""`Service`: a RAG system behind an HTTP address."""

import json
import re
import time
import weakref
from collections.abc import Mapping
from typing import Any

import httpx

from ragaskit.errors import InputError, RagaskitError
from ragaskit.privacy import SECRET_NAME, keep_secret, one_line, redact
from ragaskit.retrieval.system import value_at

_PLACEHOLDER = "{question}"
_RETRY_WAITS = (0.3, 1.0)  # seconds
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Service:
    """Post each question to your system as JSON. Pass it to `collect` or a scorecard.

    Parameters
    ----------
    url : str
        Where to post.
    body : dict, default {"question": "{question}"}
        What to post. The question takes the place of `{question}` in any text of it.
    answer, contexts : str, optional
        Where the reply has them, such as `"choices.0.message.content"` and `"data.sources"`.
        With neither, the reply is read as a function's would be.
    api_key : str, optional
        Sent as a bearer token, and never recorded.
    headers : dict, optional
        Any other headers. One that is named like a key, such as `X-API-Key`, is hidden too.
    timeout : float, default 120
        The seconds to wait for a reply.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.Service("http://localhost:8000/ask", {"query": "{question}"}, contexts="sources")
    Service('http://localhost:8000/ask')
    """

    def __init__(
        self,
        url: str,
        body: Mapping[str, Any] | None = None,
        *,
        answer: str | None = None,
        contexts: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 120,
    ) -> None:
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?([/?]\S*)?", url):
            raise InputError("an address must start with http:// or https:// and hold no password")
        self._url, self._body = url, json.dumps(body or {"question": _PLACEHOLDER})
        if _PLACEHOLDER not in self._body:
            raise InputError(f"body must have {_PLACEHOLDER} where the question goes")
        self._paths = {"answer": answer, "contexts": contexts}
        headers = dict(headers or {})
        if api_key:
            keep_secret(api_key.strip())
            headers["Authorization"] = f"Bearer {api_key.strip()}"
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise InputError("a key or header has characters that none can have; copy it again")
        for name, value in headers.items():
            if SECRET_NAME.search(name):
                keep_secret(value.strip().rpartition(" ")[2])  # without a scheme such as `Token`
        is_local = httpx.URL(url).host in _THIS_MACHINE  # and so not to be reached by a proxy
        # A redirect could take the key elsewhere.
        self._client = httpx.Client(
            headers=headers, timeout=timeout, trust_env=not is_local, follow_redirects=False
        )
        weakref.finalize(self, self._client.close)

    def __call__(self, question: str) -> Any:
        body = json.loads(self._body.replace(_PLACEHOLDER, json.dumps(question)[1:-1]))
        status, reply = self._post(body)
        if status >= 300:
            message = value_at(reply, "error.message") or value_at(reply, "detail") or reply
            raise RagaskitError(f"HTTP {status}: {one_line(redact(str(message)))}")
        found = {name: value_at(reply, path) for name, path in self._paths.items() if path}
        for name, value in found.items():
            if value is None:
                # Hide keys first: half of one would no longer be recognised.
                excerpt = redact(repr(reply))[:200]
                raise RagaskitError(f"the reply has no {self._paths[name]}: {excerpt}")
        if isinstance(found.get("contexts"), str):
            found["contexts"] = [found["contexts"]]
        return {**reply, **found} if isinstance(reply, dict) else found or reply

    def __repr__(self) -> str:
        return f"Service({redact(self._url)!r})"

    def _post(self, body: Any) -> tuple[int, Any]:
        """Post JSON, and try again after a server error other than a timeout."""
        for wait in _RETRY_WAITS:
            status, reply = self._post_once(body)
            if status < 500 or status == 504:
                return status, reply
            time.sleep(wait)
        return self._post_once(body)

    def _post_once(self, body: Any) -> tuple[int, Any]:
        """Return the reply's status, and its JSON or else its text."""
        try:
            response = self._client.post(self._url, json=body)
        except httpx.HTTPError as error:
            status = 504 if isinstance(error, httpx.TimeoutException) else 503
            return status, f"no reply from {httpx.URL(self._url).host} ({error})"
        try:
            return response.status_code, response.json()
        except ValueError:
            return response.status_code, response.text
