"""Who judges, and with which settings. Making a Judge needs neither RAGAS nor the network."""

import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from urllib.parse import quote, urlsplit

from ragaskit.errors import InputError, RagaskitError, require_choice, require_count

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
AZURE_DEPLOYMENTS = "/openai/deployments/"
LOCAL = "local"
LOCAL_MODEL = "cross-encoder/nli-deberta-v3-small"
LOCAL_METRICS = ("faithfulness", "context_precision", "context_recall")

_REASONING_MODEL = re.compile(r"o[1-9]($|[-_])|gpt-([5-9]|1\d)($|[-_.])|codex-mini$", re.IGNORECASE)


class JudgeError(RagaskitError):
    """A judge that cannot be used at all, so that the run stops."""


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
                _api_root(url)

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
        return f"Judge({self.model!r} at {chat_address(self).host}, workers={self.workers})"


@dataclass(frozen=True)
class Address:
    """One model on one server."""

    url: str
    model: str
    key: str | None = field(repr=False)

    @property
    def host(self) -> str:
        """The part of the address that is safe to show."""
        return urlsplit(self.url).netloc


def local_model(judge: Judge) -> str | None:
    """The NLI model of the keyless judge, which is named `local` or `local:MODEL`."""
    if not isinstance(judge.model, str) or judge.base_url:
        return None
    kind, _, name = judge.model.partition(":")
    if kind != LOCAL:
        return None
    return name or LOCAL_MODEL


def chat_address(judge: Judge) -> Address:
    key = judge.api_key or os.environ.get("OPENAI_API_KEY")
    return Address(_api_root(judge.base_url or _usual_url()), str(judge.model), key)


def embedding_address(judge: Judge) -> Address:
    """Where embeddings come from. A key goes only to the service that it belongs to."""
    chat = chat_address(judge)
    model, url = str(judge.embedding_model), _api_root(judge.embedding_base_url or chat.url)
    keys = {_usual_url().rstrip("/"): os.environ.get("OPENAI_API_KEY"), chat.url: chat.key}
    key = judge.embedding_api_key or keys.get(url)
    if not judge.embedding_base_url:
        # On Azure, each model has an address of its own.
        url = re.sub(rf"(?<={AZURE_DEPLOYMENTS})[^/?]+", quote(model, safe=""), url)
    return Address(url, model, key)


def sampling(judge: Judge, family: Family) -> dict[str, Any]:
    """What every chat request says about sampling. Legacy metrics add their own temperature."""
    fields: dict[str, Any] = {}
    if _REASONING_MODEL.match(str(judge.model)):
        fields = {"temperature": 1.0}
    elif family == "current" and judge.temperature is None:
        fields = {"temperature": 0.01, "top_p": 0.1}
    if judge.temperature is not None:
        fields["temperature"] = judge.temperature
    if judge.top_p is not None:
        fields["top_p"] = judge.top_p
    return fields | dict(judge.options)


def reply_format(judge: Judge, family: Family) -> ReplyFormat:
    if judge.reply_format:
        return judge.reply_format
    return "json" if family == "current" else "text"


def _usual_url() -> str:
    return os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or OPENAI


def _api_root(url: str) -> str:
    # The address is not repeated: it may be a key that was passed in the wrong place.
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/\S*)?", url.strip()):
        raise InputError(
            "a base URL must start with http:// or https:// and hold no password, such as "
            "http://localhost:11434/v1; a key goes in api_key"
        )
    path, mark, query = url.strip().partition("?")
    return path.rstrip("/").removesuffix("/chat/completions") + mark + query
