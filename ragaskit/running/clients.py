"""What every client of a model does, and the clients of an OpenAI-compatible server.

A client makes one attempt for each call. It raises a CallError if only that attempt failed, and a
JudgeError if the run cannot go on. Waiting and retrying are left to `requests`.
"""

import base64
import json
import os
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

import numpy as np
import openai
from instructor import Mode
from instructor.processing.response import handle_response_model
from pydantic import BaseModel

from ragaskit.limits import MB, REPLY_BYTES
from ragaskit.privacy import keep_secret, one_line, recordable, redact
from ragaskit.running.judge import (
    OPENAI,
    RATE_LIMITED,
    REJECTED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    Family,
    Judge,
    JudgeError,
    api_root,
    chat_url,
    default_url,
)
from ragaskit.running.replies import ChatRequest, Completion, Sample
from ragaskit.store import Vector

Fields = dict[str, Any]

_MAX_TOKENS = 4096  # RAGAS's 1,024 cuts off the verdicts on a long answer
_AZURE_DEPLOYMENTS = "/openai/deployments/"
_REASONING_MODEL = re.compile(r"o[1-9]($|[-_])|gpt-([5-9]|1\d)($|[-_.])|codex-mini$", re.I)

# What servers say in their errors.
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance)|arrearage|credit balance is too low|余额不足", re.I
)
# DashScope reports its limit per minute with OpenAI's code for an empty account.
_THROTTLED = re.compile(r"(?<!free )allocated quota|token-limit|throttling", re.I)
_BAD_KEY = re.compile(r"valid api.key|api.key.(not.valid|invalid)", re.I)
_MODERATED = re.compile(r"flagged|moderation|content.(filter|policy)", re.I)
_NO_MODEL = re.compile(
    r"model\b.{0,100}(not found|not exist)|(invalid|unknown|no such) model|模型不存在", re.I
)
_TOO_LONG = re.compile(r"context (length|window|size)|max_model_len", re.I)

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
# The fields that a request can do without, in the order in which they are given up.
_OPTIONAL_FIELDS = ("top_p", "temperature", *_TOKEN_LIMITS, "response_format", "encoding_format")


class Client:
    """A chat model, which has `complete`, or an embedding model, which has `embed`."""

    def __init__(self, name: str, identity: object, host: str = "") -> None:
        self.name = name
        self.identity = identity  # plain data that differs with the model and with its settings
        self.sampling: Fields = {}  # those settings, as they may be recorded
        self.adapted: Fields = {}  # how requests had to change; None for a field left out
        self._label = f"the model {name!r} at {host}" if host else f"the model {name!r}"
        self._has_answered = False

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        """Get up to `n` samples."""
        raise NotImplementedError

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        """Get a vector for each text, and the number of tokens that they took."""
        raise NotImplementedError

    def require_key(self) -> None:
        """Refuse a key that cannot work, before any request."""

    async def close(self) -> None:
        """Close any connections."""

    def _status_error(self, status: int, message: str, wait: float | None = None) -> Exception:
        """Decide whether an HTTP error spoils one attempt or the whole run."""
        who, said = self._label, f"HTTP {status}: {one_line(redact(message))}"
        is_throttled = (status == 402 and wait is not None) or _THROTTLED.search(message)
        if (status == 402 or _NO_CREDIT.search(message)) and not is_throttled:
            return JudgeError(
                f"{who} has no credit left ({said}). Top it up and run again to resume"
            )
        # 403 and 404 are also used for single requests, as in moderation.
        is_forbidden = status == 403 and not self._has_answered and not _MODERATED.search(message)
        if status == 401 or is_forbidden or (status == 400 and _BAD_KEY.search(message)):
            return JudgeError(
                f"{who} refused the key ({said}). Set OPENAI_API_KEY, or pass api_key"
            )
        is_absent = status in (404, 405, 501) or status < 400 or _NO_MODEL.search(message)
        if is_absent and not self._has_answered:
            return JudgeError(
                f"{who} was not found ({said}). Check the model's name, and that the address is "
                "the root of the API, which usually ends in /v1"
            )
        if status in (402, 429):
            return CallError(RATE_LIMITED, said, wait=wait)
        if status in (408, 504):
            return CallError(TIMEOUT, wait=wait)
        if status >= 500 or status == 409:
            return CallError(SERVER_ERROR, said, wait=wait)
        return CallError(REJECTED, said)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Read the seconds that a server asks us to wait, which it may give as a number or a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


class Endpoint(Client):
    """One model on a server. It connects at its first request, and must then be closed."""

    def __init__(self, url: str, model: str, key: str | None, *settings: Fields) -> None:
        super().__init__(model, [url, model, *settings], urlsplit(url).netloc)
        self._url, self._key = url, (key or "").strip()
        self._query = dict(parse_qsl(urlsplit(url).query))
        self._client: openai.AsyncOpenAI | None = None
        keep_secret(self._key)

    def require_key(self) -> None:
        if self._url == OPENAI and not self._key:
            raise JudgeError(
                f"{self._label} needs a key. Set OPENAI_API_KEY or pass api_key; "
                "for another service, set OPENAI_BASE_URL or pass base_url"
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise JudgeError(
                f"the key for {self._label} has characters that no key has; copy it again"
            )

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _post_adapting(self, route: str, body: Fields, required: Collection[str] = ()) -> Any:
        """Send a request, and change it for as long as the server names a field that it refuses.

        A change is kept for later requests only once it has worked. `required` fields never change.
        """
        changes = dict(self.adapted)
        while True:
            fields = {"model": self.name, **body, **changes}
            sent = {name: value for name, value in fields.items() if value is not None}
            try:
                reply = await self._post(route, sent)
                self.adapted |= changes
                return reply
            except CallError as error:
                change = _change_after(error, sent)
                is_new = not change.items() <= changes.items()
                if not is_new or change.keys() & required:
                    raise
                changes |= change

    async def _post(self, route: str, body: Fields) -> Any:
        self._client = self._client or self._connect()
        options: openai.RequestOptions = {}
        if not self._key:
            options["headers"] = {"Authorization": openai.omit}
        elif _AZURE_DEPLOYMENTS in self._url:
            options["headers"] = {"api-key": self._key}
        try:
            content = await self._client.post(route, body=body, cast_to=bytes, options=options)
        except openai.APIStatusError as error:
            message = self._error_message(error.response.content)
            wait = retry_after(error.response.headers)
            raise self._status_error(error.status_code, message, wait) from None
        except openai.APIConnectionError as error:
            raise self._connection_error(error.__cause__ or error) from None
        reply = _parse_json(content)
        if reply is None and not self._has_answered:
            raise JudgeError(
                f"{self._label} sent a page, not JSON. The address must be the root of the API, "
                "which usually ends in /v1"
            )
        # A gateway may answer 200, and put the status of the server behind it in the body.
        inner = _find_error(reply)
        if inner.get("code") in range(400, 600):
            raise self._status_error(inner["code"], self._error_message(content))
        if inner or not isinstance(reply, dict):
            raise CallError(SERVER_ERROR, self._error_message(content))
        self._has_answered = True
        return reply

    def _connect(self) -> openai.AsyncOpenAI:
        try:
            http = openai.DefaultAsyncHttpxClient(
                trust_env=urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1"),
                follow_redirects=False,  # one could take the rows to a server that nobody named
                event_hooks={"response": [_read_within_limit]},
            )
        except ValueError:  # whose message may hold the proxy's password
            raise JudgeError(
                "a proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used; its address must "
                "start with http://, https:// or socks5://"
            ) from None
        client = openai.AsyncOpenAI(
            api_key=self._key or "none",  # left empty, it would be taken from the environment
            base_url=self._url.partition("?")[0],
            default_query=self._query,
            timeout=openai.Timeout(None, connect=10),
            max_retries=0,
            http_client=http,
        )
        if self._url != OPENAI:
            client.organization = client.project = None
        return client

    def _connection_error(self, error: BaseException) -> Exception:
        kind = type(error).__name__
        why = redact(str(error)) or kind
        problem = f"{self._label} cannot be reached ({why})"
        never_connected = "Connect" in kind or "Proxy" in kind
        if never_connected and not self._has_answered:
            return JudgeError(f"{problem}. Check the address, and that the server is up")
        if never_connected or not self._has_answered:
            return CallError(UNREACHABLE, problem)
        return CallError(SERVER_ERROR, why)

    def _error_message(self, content: bytes) -> str:
        """Give what the server said was wrong, less any key that it repeated."""
        error = _find_error(_parse_json(content))
        said = str(error.get("message") or content[:4096].decode(errors="replace"))
        match error:
            case {"metadata": {"raw": upstream}}:
                said = f"{said}: {upstream}"
            case {"code": str(code)}:
                said = f"{code}: {said}"
        return redact(said, self._query.values())


class ChatEndpoint(Endpoint):
    def __init__(self, judge: Judge, family: Family) -> None:
        url = chat_url(judge)
        self._format = judge.reply_format or ("json" if family == "current" else "text")
        self._fields = _sampling_fields(judge, family)
        settings = {
            "temperature": "0.01, or 0.3 for several samples",  # as legacy metrics choose
            **self._fields,
            "reply_format": self._format,
        }
        super().__init__(url, str(judge.model), _chat_key(judge), settings)
        self.sampling = recordable(settings) | {"endpoint": urlsplit(url).netloc}
        limit = "max_completion_tokens" if url == OPENAI else "max_tokens"
        self._limit = {limit: judge.max_tokens or _MAX_TOKENS}
        self._required = list(judge.options)
        if judge.reply_format:
            self._required.append("response_format")

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        preamble, response_format = _ask_for_json(request.form, self._format)
        prompt = request.prompt if response_format else request.prompt_with_form
        messages = [*preamble, {"role": "user", "content": prompt}]
        if request.correction:
            messages.append({"role": "assistant", "content": request.bad_reply or "…"})
            messages.append({"role": "user", "content": request.correction})
        body = {
            "messages": messages,
            "temperature": request.temperature,
            **self._limit,
            "response_format": response_format,
            "n": n if n > 1 else None,
            **self._fields,
        }
        try:
            answer = await self._post_adapting("chat/completions", body, self._required)
        except CallError as error:
            for name in self._required:
                if _refuses(error, name) and not self._has_answered:
                    raise JudgeError(f"{self._label} refuses {name} ({error.detail})") from None
            raise
        try:
            first, *others = map(_read_choice, answer["choices"])
            prompt_tokens = _tokens(answer, "prompt_tokens")
            # Gemini counts its thinking in the total alone.
            rest = _tokens(answer, "total_tokens") - prompt_tokens
            completion_tokens = max(_tokens(answer, "completion_tokens"), rest)
            return Completion([first, *others][:n], prompt_tokens, completion_tokens)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(SERVER_ERROR, "the reply is not a chat completion") from None


class EmbeddingEndpoint(Endpoint):
    def __init__(self, judge: Judge) -> None:
        model, url = (
            str(judge.embedding_model),
            api_root(judge.embedding_base_url or chat_url(judge)),
        )
        # A key goes only to the service that it belongs to.
        keys = {
            default_url().rstrip("/"): os.environ.get("OPENAI_API_KEY"),
            chat_url(judge): _chat_key(judge),
        }
        key = judge.embedding_api_key or keys.get(url)
        if not judge.embedding_base_url:
            # On Azure, each model has an address of its own.
            url = re.sub(rf"(?<={_AZURE_DEPLOYMENTS})[^/?]+", quote(model, safe=""), url)
        super().__init__(url, model, key)

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        body = {"input": texts, "encoding_format": "base64"}
        try:
            answer = await self._post_adapting("embeddings", body)
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [_read_vector(item) for item, _ in zip(items, texts, strict=True)]
            return vectors, _tokens(answer, "prompt_tokens")
        except JudgeError as error:
            raise JudgeError(
                f"{error}. This is the embedding model: set embedding_model, embedding_base_url "
                "and embedding_api_key, or choose metrics that need no embeddings"
            ) from None
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(REJECTED, "the reply does not hold one embedding per text") from None


def _chat_key(judge: Judge) -> str | None:
    return judge.api_key or os.environ.get("OPENAI_API_KEY")


def _sampling_fields(judge: Judge, family: Family) -> Fields:
    """Give the fields that every chat request has. Legacy metrics add their own temperature."""
    fields = {}
    if _REASONING_MODEL.match(str(judge.model)):
        fields = {"temperature": 1.0}
    elif family == "current" and judge.temperature is None:
        fields = {"temperature": 0.01, "top_p": 0.1}
    if judge.temperature is not None:
        fields["temperature"] = judge.temperature
    if judge.top_p is not None:
        fields["top_p"] = judge.top_p
    return fields | dict(judge.options)


@cache
def _ask_for_json(form: type[BaseModel] | None, reply_format: str) -> tuple[list[Any], Any]:
    """Give the messages before the prompt, and the `response_format`, as RAGAS sends them."""
    if form is None or reply_format == "text":
        return [], None
    mode = Mode.JSON if reply_format == "json" else Mode.JSON_SCHEMA
    _, fields = handle_response_model(form, mode=mode, messages=[{"role": "user", "content": "?"}])
    return fields["messages"][:-1], fields["response_format"]


def _change_after(error: CallError, sent: Fields) -> Fields:
    """Give the change to a request that a refusal calls for, if any. None leaves a field out."""
    too_long = error.code == REJECTED and _TOO_LONG.search(error.detail)
    names_both_limits = all(_refuses(error, name) for name in _TOKEN_LIMITS)
    if "max_tokens" in sent and names_both_limits and not too_long:
        return {"max_tokens": None, "max_completion_tokens": sent["max_tokens"]}
    if _refuses(error, "enable_thinking") and "enable_thinking" not in sent:
        return {"enable_thinking": False}
    for name in _OPTIONAL_FIELDS:
        # With no limit, a server gives the reply whatever room the prompt leaves.
        if name in sent and (_refuses(error, name) or (name in _TOKEN_LIMITS and too_long)):
            return {name: None}
    return {}


def _refuses(error: CallError, field: str) -> bool:
    return error.code == REJECTED and bool(re.search(rf"\b{re.escape(field)}\b", error.detail))


async def _read_within_limit(response: Any) -> None:
    """Read a reply before the client does, which would go on for as long as the server sends."""
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > REPLY_BYTES:
            raise CallError(REJECTED, f"the reply is over the limit of {REPLY_BYTES // MB} MB")
    response._content = bytes(content)


def _parse_json(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _find_error(reply: Any) -> Fields:
    """Give the error that a reply holds, wherever its server puts it; empty if there is none."""
    match reply:
        case (
            {"error": dict(error)}
            | [{"error": dict(error)}, *_]
            | {"choices": [{"error": dict(error)}, *_]}
        ):
            return error
        case {"message": str()} if "choices" not in reply and "data" not in reply:
            return dict(reply)
        case {"error": str(message)} if message:
            return {"message": message}
    return {}


def _read_choice(choice: Fields) -> Sample:
    message, ending = choice["message"], choice.get("finish_reason")
    if ending == "error":
        raise CallError(SERVER_ERROR, "the reply ended in an error")
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    refusal = message.get("refusal")
    if ending == "content_filter":
        refusal = "stopped by the content filter"
    return Sample(content.encode(errors="replace").decode(), ending == "length", refusal)


def _read_vector(item: Fields) -> Vector:
    if isinstance(item["embedding"], str):
        return np.frombuffer(base64.b64decode(item["embedding"]), "<f4")
    return np.array(item["embedding"], "<f8")


def _tokens(answer: Fields, kind: str) -> int:
    return int((answer.get("usage") or {}).get(kind) or 0)
