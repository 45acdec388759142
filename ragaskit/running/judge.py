"""Who judges, and with which settings. Making a Judge needs neither RAGAS nor the network."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from urllib.parse import urlsplit

from ragaskit.errors import InputError, RagaskitError, require_choice, require_count
from ragaskit.privacy import one_line, redact

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseLanguageModel
    from ragas.embeddings.base import BaseRagasEmbedding
    from ragas.llms.base import BaseRagasLLM, InstructorBaseRagasLLM

UserLLM: TypeAlias = "InstructorBaseRagasLLM | BaseRagasLLM | BaseLanguageModel[Any]"
UserEmbeddings: TypeAlias = "BaseRagasEmbedding | Embeddings"
Family = Literal["current", "legacy"]
ReplyFormat = Literal["json", "schema", "text"]

OPENAI = "https://api.openai.com/v1"
LOCAL = "local"
LOCAL_MODEL = "cross-encoder/nli-deberta-v3-small"
LOCAL_METRICS = ("faithfulness", "context_precision", "context_recall")

# Why a call failed. `replies` has the causes that lie in a reply's content.
RATE_LIMITED, TIMEOUT, SERVER_ERROR = "rate_limited", "timeout", "server_error"
REJECTED, UNREACHABLE = "rejected", "unreachable"


class JudgeError(RagaskitError):
    """A judge that cannot be used at all, so that the run stops."""


class CallError(Exception):
    """One call that failed. Unless a retry works, its score will be missing with this `cause`."""

    def __init__(
        self, code: str, detail: str = "", *, wait: float | None = None, reply: str | None = None
    ) -> None:
        super().__init__(code)
        self.code, self.detail = code, one_line(redact(detail))
        self.cause = f"{code}: {self.detail}" if self.detail else code
        self.wait = wait  # the seconds that the server asked for
        self.reply = reply and redact(reply)


@dataclass(frozen=True, eq=False, repr=False)
class Judge:
    """The model that RAGAS's metrics put their questions to.

    Parameters
    ----------
    model : str or RAGAS LLM, default "gpt-4o-mini"
        A model's name at any OpenAI-compatible endpoint, "local" for the judge that needs no key,
        or your own RAGAS or LangChain LLM.
    base_url : str, optional
        The API's address, such as http://localhost:11434/v1; by default OPENAI_BASE_URL, or else
        OpenAI's.
    api_key : str, optional
        By default, OPENAI_API_KEY.
    embedding_model : str or RAGAS embeddings, default "text-embedding-3-small"
        The model for the metrics that embed, such as answer relevancy.
    workers : int, default 16
        The most requests at once.
    embedding_base_url : str, optional
        The embedding model's address, if it is not the judge's.
    embedding_api_key : str, optional
        Its key. The judge's key is never sent to another address.
    prompts : {"current", "legacy"}, optional
        RAGAS's "current" prompts, or the "legacy" ones of ragas.evaluate. By default they follow
        the metric objects that you pass, and are otherwise the current ones.
    temperature, top_p : float, optional
        How the judge samples; by default, as in RAGAS. Setting `temperature` drops RAGAS's `top_p`,
        which would undo it.
    max_tokens : int, optional
        The longest reply; 4,096 by default.
    reply_format : {"json", "schema", "text"}, optional
        Ask for "json" or "text", or have the server enforce the "schema", as small models need.
    options : dict, optional
        More fields for each chat request, such as reasoning_effort. A field set to None is left
        out.
    timeout : float, default 180
        Seconds for one request.
    retries : int, default 6
        How often a request is repeated after a passing fault.
    requests_per_minute : float, optional
        The most requests in a minute, which are then spaced evenly.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.Judge("deepseek-chat", base_url="https://api.deepseek.com", api_key="...", workers=8)
    Judge('deepseek-chat' at api.deepseek.com, workers=8)
    """

    model: "str | UserLLM" = "gpt-4o-mini"
    base_url: str | None = None
    api_key: str | None = None
    embedding_model: "str | UserEmbeddings" = "text-embedding-3-small"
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
        if not isinstance(self.options, Mapping):
            raise InputError("options must be a dict, such as {'reasoning_effort': 'low'}")
        if not isinstance(self.model, str):
            self._check_user_model()
        elif not self.model.strip():
            raise InputError("model must be a model's name, such as 'gpt-4o-mini', not empty")
        for url in (self.base_url, self.embedding_base_url):
            if url:
                api_root(url)

    def _check_user_model(self) -> None:
        if not hasattr(self.model, "agenerate") and not hasattr(self.model, "agenerate_text"):
            kind = type(self.model).__name__
            raise InputError(f"a judge must be a Judge, a model's name or a RAGAS LLM, not {kind}")
        for name in ("temperature", "top_p", "max_tokens", "reply_format", "options"):
            if getattr(self, name) not in (None, {}):
                raise InputError(f"{name} cannot change an LLM of your own; set it on that LLM")

    def __repr__(self) -> str:
        if not isinstance(self.model, str):
            return f"Judge({type(self.model).__name__}, workers={self.workers})"
        if local_model(self):
            return f"Judge('{LOCAL}:{local_model(self)}')"
        return f"Judge({self.model!r} at {urlsplit(chat_url(self)).netloc}, workers={self.workers})"


def local_model(judge: Judge) -> str | None:
    """Give the NLI model of a judge that is named `local` or `local:MODEL`; None for others."""
    if not isinstance(judge.model, str) or judge.base_url:
        return None
    kind, _, name = judge.model.partition(":")
    if kind != LOCAL:
        return None
    return name or LOCAL_MODEL


def chat_url(judge: Judge) -> str:
    return api_root(judge.base_url or default_url())


def default_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI


def api_root(url: str) -> str:
    """Check an API's address, and take `/chat/completions` off its end."""
    # The message does not repeat the address: it may be a key that was passed in the wrong place.
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url.strip()):
        raise InputError(
            "a base URL must start with http:// or https:// and hold no password, such as "
            "http://localhost:11434/v1; a key goes in api_key"
        )
    path, mark, query = url.strip().partition("?")
    return path.rstrip("/").removesuffix("/chat/completions") + mark + query
