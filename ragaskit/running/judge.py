"""Who judges, and with which settings. Making a Judge needs neither RAGAS nor the network."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from ragaskit.errors import InputError, require_choice, require_count
from ragaskit.running.metrics import Family

OPENAI = "https://api.openai.com/v1"
LOCAL = "local"
LOCAL_MODEL = "cross-encoder/nli-deberta-v3-small"
LOCAL_METRICS = ("faithfulness", "context_precision", "context_recall")

ReplyFormat = Literal["json", "schema", "text"]

_REASONING_MODEL = re.compile(r"o[1-9]($|[-_])|gpt-([5-9]|1\d)($|[-_.])|codex-mini$", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    url: str
    model: str
    key: str | None = field(repr=False)

    @property
    def host(self) -> str:
        """The part of the address that is safe to show."""
        return urlsplit(self.url).netloc


@dataclass(frozen=True, eq=False, repr=False)
class Judge:
    """The model that RAGAS's metrics put their questions to.

    `model` is a model's name at any OpenAI-compatible endpoint, or your own RAGAS LLM.
    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. `embedding_model` is a
    name or your own RAGAS embeddings. `prompts="legacy"` uses those of `ragas.evaluate`. Sampling
    is RAGAS's unless you set `temperature` or `top_p`; `options` go into every chat request.
    At most `workers` requests are under way at once, each for at most `timeout` seconds.

    >>> import ragaskit as rk
    >>> rk.Judge("deepseek-chat", base_url="https://api.deepseek.com", api_key="secret", workers=8)
    Judge('deepseek-chat' at api.deepseek.com, workers=8)
    """

    model: Any = "gpt-4o-mini"
    base_url: str | None = None
    api_key: str | None = None
    embedding_model: Any = "text-embedding-3-small"
    workers: int = 16
    _: KW_ONLY
    embedding_base_url: str | None = None
    embedding_api_key: str | None = None
    prompts: Family | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    reply_format: ReplyFormat | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    timeout: float = 180
    retries: int = 6
    requests_per_minute: float | None = None

    def __post_init__(self) -> None:
        require_choice("prompts", self.prompts, ("current", "legacy", None))
        require_choice("reply_format", self.reply_format, ("json", "schema", "text", None))
        require_count("workers", self.workers)
        require_count("retries", self.retries, 0)
        for name in ("timeout", "requests_per_minute", "max_tokens"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and value > 0):
                raise InputError(f"{name} must be a number above 0, not {value!r}")
        if not isinstance(self.model, str):
            self._check_own_model()
        elif not self.model.strip():
            raise InputError("model must be a model's name, such as 'gpt-4o-mini', not empty")
        for url in filter(None, (self.base_url, self.embedding_base_url)):
            _checked(url)

    def _check_own_model(self) -> None:
        if not hasattr(self.model, "agenerate") and not hasattr(self.model, "agenerate_text"):
            kind = type(self.model).__name__
            raise InputError(f"a judge must be a Judge, a model's name or a RAGAS LLM, not {kind}")
        for name in ("temperature", "top_p", "max_tokens", "reply_format", "options"):
            if getattr(self, name) not in (None, {}):
                raise InputError(f"{name} cannot change an LLM of your own; set it on that LLM")

    @property
    def local_model(self) -> str | None:
        """The NLI model of the keyless judge, which is named `local` or `local:MODEL`."""
        if not isinstance(self.model, str) or self.base_url:
            return None
        kind, _, name = self.model.partition(":")
        return (name or LOCAL_MODEL) if kind == LOCAL else None

    @property
    def chat_address(self) -> Address:
        key = self.api_key or os.environ.get("OPENAI_API_KEY")
        return Address(_checked(self.base_url or _usual_url()), self.model, key)

    @property
    def embedding_address(self) -> Address:
        chat = self.chat_address
        url = _checked(self.embedding_base_url or chat.url)
        # The judge's key must not go to another service.
        keys = {_usual_url().rstrip("/"): os.environ.get("OPENAI_API_KEY"), chat.url: chat.key}
        return Address(url, self.embedding_model, self.embedding_api_key or keys.get(url))

    def sampling(self, family: Family) -> dict[str, Any]:
        """What every chat request says about sampling. Legacy metrics add their own temperature."""
        chosen = {"temperature": self.temperature, "top_p": self.top_p}
        if _REASONING_MODEL.match(self.model):
            defaults = {"temperature": 1.0}
        elif family == "legacy" or self.temperature is not None:
            defaults = {}  # RAGAS's top_p would undo a chosen temperature
        else:
            defaults = {"temperature": 0.01, "top_p": 0.1}
        return defaults | {k: v for k, v in chosen.items() if v is not None} | dict(self.options)

    def __repr__(self) -> str:
        if not isinstance(self.model, str):
            return f"Judge({type(self.model).__name__}, workers={self.workers})"
        if self.local_model:
            return f"Judge('{LOCAL}:{self.local_model}')"
        return f"Judge({self.model!r} at {self.chat_address.host}, workers={self.workers})"


def as_judge(judge: object) -> Judge:
    return judge if isinstance(judge, Judge) else Judge(judge)


def _usual_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI


def _checked(url: str) -> str:
    # The address is not repeated: it may be a key that was passed in the wrong place.
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url.strip()):
        raise InputError(
            "a base URL must start with http:// or https:// and hold no password, such as "
            "http://localhost:11434/v1; a key goes in api_key"
        )
    return url.strip().rstrip("/").removesuffix("/chat/completions")
