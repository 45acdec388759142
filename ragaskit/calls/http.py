"""Posting JSON to a server that the user named. Each call makes one attempt."""

import json
import ssl
import time
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import certifi

from ragaskit.calls.retry import REJECTED, SERVER_ERROR, UNREACHABLE, CallError
from ragaskit.privacy import redact

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_CONNECT_SECONDS = 10
_LARGEST_REPLY = 64 * 2**20
_LONGEST_COMPLAINT = 4096


class Response(NamedTuple):
    status: int
    data: Any  # None unless it is JSON
    content: bytearray
    wait: float | None  # the seconds that the server asked for


class Client:
    """Is used as `async with`, which closes its connections."""

    def __init__(self, root: str, key: str, headers: Mapping[str, str] | None = None) -> None:
        self._url, self._key = urlsplit(root), key
        self._headers = {**(headers or {}), **({"Authorization": f"Bearer {key}"} if key else {})}
        self.is_there = False  # whether the server has sent anything

    async def __aenter__(self) -> Self:
        url = self._url
        direct = url.hostname in _THIS_MACHINE or urllib.request.proxy_bypass(url.netloc)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=url.scheme != "https" or _trust()),
            headers=self._headers,
            proxy=None if direct else urllib.request.getproxies().get(url.scheme),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def post(self, route: str, body: Mapping[str, Any]) -> Response:
        url = self._url._replace(path=f"{self._url.path.rstrip('/')}/{route}").geturl()
        content, data = bytearray(), None
        try:
            async with self._session.post(url, json=body, allow_redirects=False) as response:
                self.is_there = True
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > _LARGEST_REPLY:
                        raise CallError(REJECTED, f"the reply is over {_LARGEST_REPLY >> 20} MB")
        except aiohttp.ClientError as error:
            is_down = isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            why = getattr(error, "strerror", None) or type(error).__name__
            raise CallError(UNREACHABLE if is_down else SERVER_ERROR, why) from None
        with suppress(ValueError, RecursionError):
            data = json.loads(content)
        return Response(response.status, data, content, retry_after(response.headers))

    def complaint(self, response: Response) -> str:
        """What the server said was wrong, less any key that it repeated."""
        match response.data:
            case {"error": {"message": _} as error} | ({"message": _} as error):
                code = error.get("code")
                said = f"{code}: {error['message']}" if isinstance(code, str) else error["message"]
            case _:
                said = response.content[:_LONGEST_COMPLAINT].decode(errors="replace")
        return redact(str(said), [self._key, *dict(parse_qsl(self._url.query)).values()])


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks for, which it may give as a number or as a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


@cache
def _trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # some Pythons know no authority of their own
    return context
