"""Chat and embeddings from an OpenAI-compatible server. Nothing here waits or retries."""

import base64
import json
import re
from collections.abc import Collection
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import openai
from instructor import Mode
from instructor.processing.response import handle_response_model
from pydantic import BaseModel

from ragaskit.limits import MB, REPLY_BYTES
from ragaskit.privacy import keep_secret, one_line, recordable, redact
from ragaskit.running.judge import (
    AZURE_DEPLOYMENTS,
    OPENAI,
    Address,
    Family,
    Judge,
    JudgeError,
    ReplyFormat,
    chat_address,
    reply_format,
    sampling,
)
from ragaskit.running.replies import ChatRequest, Completion, Sample
from ragaskit.running.retry import (
    RATE_LIMITED,
    REJECTED,
    SERVER_ERROR,
    TIMEOUT,
    UNREACHABLE,
    CallError,
    retry_after,
)
from ragaskit.store.writing import Vector

Fields = dict[str, Any]

_MAX_TOKENS = 4096  # RAGAS's 1,024 cuts off the verdicts on a long answer
_LEGACY_TEMPERATURE = "0.01, or 0.3 for several samples"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_CONNECT_SECONDS = 10
_LONGEST_COMPLAINT = 4096

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance)|arrearage|credit balance is too low|余额不足", re.IGNORECASE
)
# DashScope reports its limit per minute with OpenAI's code for an empty account.
_THROTTLED = re.compile(r"(?<!free )allocated quota|token-limit|throttling", re.IGNORECASE)
_BAD_KEY = re.compile(r"valid api.key|api.key.(not.valid|invalid)", re.IGNORECASE)
_MODERATED = re.compile(r"flagged|moderation|content.(filter|policy)", re.IGNORECASE)
_NO_MODEL = re.compile(
    r"model\b.{0,100}(not found|not exist)|(invalid|unknown|no such) model|模型不存在",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"context (length|window|size)|max_model_len", re.IGNORECASE)
_LIMITS = ("max_tokens", "max_completion_tokens")
# What a request can do without, in the order in which it is given up.
_DISPENSABLE = ("top_p", "temperature", *_LIMITS, "response_format", "encoding_format")


class Endpoint:
    """One model at one address. It connects at its first request, and must then be closed."""

    def __init__(self, address: Address) -> None:
        self.address, self.name = address, address.model
        self.who = f"the model {address.model!r} at {address.host}"
        self._key = (address.key or "").strip()
        keep_secret(self._key)
        self._client: openai.AsyncOpenAI | None = None
        self._has_answered = False
        self.adapted: Fields = {}  # how requests had to change; None for a field left out

    def require_key(self) -> None:
        if self.address.url == OPENAI and not self._key:
            raise JudgeError(
                f"{self.who} needs a key. Set OPENAI_API_KEY or pass api_key; "
                "for another service, set OPENAI_BASE_URL or pass base_url"
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise JudgeError(
                f"the key for {self.who} has characters that no key has; copy it again"
            )

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> openai.AsyncOpenAI:
        url = urlsplit(self.address.url)
        try:
            http = openai.DefaultAsyncHttpxClient(
                trust_env=url.hostname not in _THIS_MACHINE,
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
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            max_retries=0,
            http_client=http,
        )
        if self.address.url != OPENAI:
            client.organization = client.project = None
        return client

    async def post(self, route: str, body: Fields, insisted: Collection[str] = ()) -> Any:
        """Send a request, and adapt it where the server names a field that it refuses.

        A change is kept for later requests only once it has worked. `insisted` never changes.
        """
        changes = dict(self.adapted)
        while True:
            fields = {"model": self.address.model, **body, **changes}
            sent = {name: value for name, value in fields.items() if value is not None}
            try:
                reply = await self._post(route, sent)
            except CallError as error:
                change = _remedy(error, sent)
                if change.items() <= changes.items() or not change.keys().isdisjoint(insisted):
                    raise
                changes |= change
            else:
                self.adapted |= changes
                return reply

    async def _post(self, route: str, body: Fields) -> Any:
        self._client = self._client or self._connect()
        options: openai.RequestOptions = {}
        if not self._key:
            options["headers"] = {"Authorization": openai.omit}
        elif AZURE_DEPLOYMENTS in self.address.url:
            options["headers"] = {"api-key": self._key}
        try:
            content = await self._client.post(route, body=body, cast_to=bytes, options=options)
        except openai.APIStatusError as error:
            wait = retry_after(error.response.headers)
            raise self._fault(error.status_code, error.response.content, wait) from None
        except openai.APIConnectionError as error:
            raise self._connection_fault(error.__cause__ or error) from None
        reply = _parsed(content)
        if reply is None and not self._has_answered:
            raise JudgeError(
                f"{self.who} sent a page, not JSON. The address must be the root of the API, "
                "which usually ends in /v1"
            )
        # A gateway may answer 200, and put the status of the server behind it in the body.
        fault = _error_in(reply)
        if isinstance(fault.get("code"), int) and 400 <= fault["code"] < 600:
            raise self._fault(fault["code"], content)
        if fault or not isinstance(reply, dict):
            raise CallError(SERVER_ERROR, self._complaint(content))
        self._has_answered = True
        return reply

    def _fault(self, status: int, content: bytes, wait: float | None = None) -> Exception:
        return fault_of_status(status, self._complaint(content), self.who, self._has_answered, wait)

    def _connection_fault(self, error: BaseException) -> CallError | JudgeError:
        kind = type(error).__name__
        why = redact(str(error)) or kind
        problem = f"{self.who} cannot be reached ({why})"
        never_connected = "Connect" in kind or "Proxy" in kind
        if never_connected and not self._has_answered:
            return JudgeError(f"{problem}. Check the address, and that the server is up")
        if never_connected or not self._has_answered:
            return CallError(UNREACHABLE, problem)
        return CallError(SERVER_ERROR, why)

    def _complaint(self, content: bytes) -> str:
        """What the server said was wrong, less any key that it repeated."""
        error = _error_in(_parsed(content))
        said = str(error.get("message") or content[:_LONGEST_COMPLAINT].decode(errors="replace"))
        match error:
            case {"metadata": {"raw": upstream}}:
                said = f"{said}: {upstream}"
            case {"code": str(code)}:
                said = f"{code}: {said}"
        return redact(said, dict(parse_qsl(urlsplit(self.address.url).query)).values())


class EndpointChat(Endpoint):
    def __init__(self, judge: Judge, family: Family) -> None:
        super().__init__(chat_address(judge))
        self._sampling = sampling(judge, family)
        self._format = reply_format(judge, family)
        self._insisted = list(judge.options)
        if judge.reply_format:
            self._insisted.append("response_format")
        limit = "max_completion_tokens" if self.address.url == OPENAI else "max_tokens"
        self._limit = {limit: judge.max_tokens or _MAX_TOKENS}
        asked = {"temperature": _LEGACY_TEMPERATURE, **self._sampling, "reply_format": self._format}
        self.identity: object = [self.address.url, self.address.model, asked]
        self.sampling: dict[str, Any] = recordable(asked) | {"endpoint": self.address.host}

    async def complete(self, request: ChatRequest, n: int) -> Completion:
        preamble, shape = _framing(request.form, self._format)
        prompt = request.prompt if preamble or shape else request.prompt_with_form
        messages = [*preamble, {"role": "user", "content": prompt}]
        if request.correction:
            reply, complaint = request.correction
            messages.append({"role": "assistant", "content": reply or "…"})
            messages.append({"role": "user", "content": complaint})
        body = {"messages": messages, "temperature": request.temperature, **self._limit, **shape}
        if n > 1:
            body["n"] = n
        try:
            answer = await self.post("chat/completions", body | self._sampling, self._insisted)
        except CallError as error:
            refused = [name for name in self._insisted if _names(error, name)]
            if refused and not self._has_answered:
                raise JudgeError(f"{self.who} refuses {refused[0]} ({error.detail})") from None
            raise
        try:
            samples = [_sample(choice) for choice in answer["choices"]]
            prompt_tokens = _used(answer, "prompt_tokens")
            # Gemini counts its thinking in the total alone.
            rest = _used(answer, "total_tokens") - prompt_tokens
            tokens = (prompt_tokens, max(_used(answer, "completion_tokens"), rest))
            return Completion([samples[0], *samples[1:n]], tokens)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(SERVER_ERROR, "the reply is not a chat completion") from None


class EndpointEmbedder(Endpoint):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.identity: object = [address.url, address.model]

    async def embed(self, texts: list[str]) -> tuple[list[Vector], int]:
        try:
            answer = await self.post("embeddings", {"input": texts, "encoding_format": "base64"})
        except JudgeError as error:
            raise JudgeError(
                f"{error}. This is the embedding model: set embedding_model, embedding_base_url "
                "and embedding_api_key, or choose metrics that need no embeddings"
            ) from None
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [_vector(item["embedding"]) for item, _ in zip(items, texts, strict=True)]
            return vectors, _used(answer, "prompt_tokens")
        except (LookupError, TypeError, ValueError, AttributeError):
            raise CallError(REJECTED, "the reply does not hold one embedding per text") from None


async def _read_within_limit(response: Any) -> None:
    """Read a reply before the client does, which would go on for as long as the server sends."""
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > REPLY_BYTES:
            raise CallError(REJECTED, f"the reply is over the limit of {REPLY_BYTES // MB} MB")
    response._content = bytes(content)


def fault_of_status(
    status: int, message: str, who: str, has_answered: bool, wait: float | None = None
) -> CallError | JudgeError:
    """What an HTTP status means: a CallError spoils one attempt, a JudgeError the whole run."""
    said = f"HTTP {status}: {one_line(redact(message))}"
    is_brief = (status == 402 and wait is not None) or _THROTTLED.search(message)
    if (status == 402 or _NO_CREDIT.search(message)) and not is_brief:
        return JudgeError(f"{who} has no credit left ({said}). Top it up and run again to resume")
    # 403 and 404 are also used for single requests, as in moderation.
    is_forbidden = status == 403 and not has_answered and not _MODERATED.search(message)
    if status == 401 or is_forbidden or (status == 400 and _BAD_KEY.search(message)):
        return JudgeError(f"{who} refused the key ({said}). Set OPENAI_API_KEY, or pass api_key")
    is_absent = status in (404, 405, 501) or status < 400 or _NO_MODEL.search(message)
    if is_absent and not has_answered:
        return JudgeError(
            f"{who} was not found ({said}). Check the model's name, and that the address is the "
            "root of the API, which usually ends in /v1"
        )
    if status in (402, 429):
        return CallError(RATE_LIMITED, said, wait=wait)
    if status in (408, 504):
        return CallError(TIMEOUT, wait=wait)
    if status >= 500 or status == 409:
        return CallError(SERVER_ERROR, said, wait=wait)
    return CallError(REJECTED, said)


def _remedy(error: CallError, sent: Fields) -> Fields:
    """The change that a refusal calls for, if any. None leaves a field out."""
    overflows = error.code == REJECTED and _WINDOW.search(error.detail)
    if "max_tokens" in sent and all(_names(error, name) for name in _LIMITS) and not overflows:
        return {"max_tokens": None, "max_completion_tokens": sent["max_tokens"]}
    if _names(error, "enable_thinking") and "enable_thinking" not in sent:
        return {"enable_thinking": False}
    for name in _DISPENSABLE:
        # With no limit, a server gives the reply whatever room the prompt leaves.
        if name in sent and (_names(error, name) or (name in _LIMITS and overflows)):
            return {name: None}
    return {}


def _names(error: CallError, field: str) -> bool:
    return error.code == REJECTED and bool(re.search(rf"\b{re.escape(field)}\b", error.detail))


@cache
def _framing(form: type[BaseModel] | None, how: ReplyFormat) -> tuple[list[Any], dict[str, Any]]:
    """The messages before the prompt, and the field that asks for JSON, as RAGAS sends them."""
    if form is None or how == "text":
        return [], {}
    mode = Mode.JSON if how == "json" else Mode.JSON_SCHEMA
    _, fields = handle_response_model(form, mode=mode, messages=[{"role": "user", "content": "?"}])
    return fields["messages"][:-1], {"response_format": fields["response_format"]}


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _error_in(reply: Any) -> Fields:
    """The error that a reply holds, wherever its server puts it; empty if there is none."""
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


def _sample(choice: Fields) -> Sample:
    message, ending = choice["message"], choice.get("finish_reason")
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    if ending == "error":
        raise CallError(SERVER_ERROR, "the reply ended in an error")
    refusal = message.get("refusal")
    if ending == "content_filter":
        refusal = "stopped by the content filter"
    return Sample(content.encode(errors="replace").decode(), ending == "length", refusal)


def _used(answer: dict[str, Any], kind: str) -> int:
    return int((answer.get("usage") or {}).get(kind) or 0)


def _vector(embedding: str | list[float]) -> Vector:
    if isinstance(embedding, str):
        return np.frombuffer(base64.b64decode(embedding), "<f4")
    return np.array(embedding, "<f8")
