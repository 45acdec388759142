"""Dify: a retriever for its knowledge-base API, and a reader for its workflow node's results.

Both keep a chunk's text and its document's name, and nothing else. Scores and hit counts change
from call to call, and would make equal retrieval look different.
"""

import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from ragaskit.calls.background import wait_for
from ragaskit.calls.http import Client
from ragaskit.calls.retry import RATE_LIMITED, REJECTED, SERVER_ERROR, CallError, retried
from ragaskit.catalogue import ERROR
from ragaskit.errors import InputError, RagaskitError, require_choice, require_count
from ragaskit.files import error_context
from ragaskit.readers.sources import UNNAMED, Columns
from ragaskit.readers.sources import load as load_rows
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval import scoring
from ragaskit.retrieval.chunks import CONTENT, TITLE, Chunk, read_chunk
from ragaskit.retrieval.collect import with_chunks
from ragaskit.retrieval.ruler_metrics import TOP_K
from ragaskit.retrieval.tables import cell_text, paths_in, read_items, unpacked
from ragaskit.study import Study
from ragaskit.text import plain_name

__all__ = ["DifyError", "Retriever", "chunks", "load"]

LONGEST_QUERY = 250
SEARCH_METHODS = ("keyword_search", "semantic_search", "full_text_search", "hybrid_search")

_OPTIONAL = (
    "top_k",
    "score_threshold",
    "reranking_model",
    "weights",
    "metadata_filtering_conditions",
)
_RETRIES, _RETRY_WAIT = 2, 0.3  # at a server error or a broken connection
_MINUTE = 61  # Dify counts refused requests too, so asking again sooner prolongs the wait
_HINTS = {
    401: "It needs a knowledge key (dataset-…), not an app key (app-…).",
    403: "Is API access switched on for this knowledge base?",
    404: "Check the dataset id, and that base_url is the API's address.",
}
# Dify signs the links to images anew for every reply.
_SIGNATURE = re.compile(r"(?<=-preview)\?timestamp=\d+&nonce=\w+&sign=[\w%=-]+")


class DifyError(RagaskitError):
    """A query that Dify refused or could not answer. `collect` records it as the cause."""


class Retriever:
    """Searches one Dify knowledge base. The key defaults to the variable `DIFY_API_KEY`.

    With no settings, those stored in Dify apply. Any setting replaces them all, so it needs
    `search_method` beside it. The others are `top_k` (3), `score_threshold`, `reranking_model`,
    `weights` and `metadata_filtering_conditions`. `patience` is how many seconds a query may
    spend waiting out the rate limit.

    >>> search = Retriever("my-id", base_url="http://localhost/v1", api_key="dataset-x",
    ...                    search_method="hybrid_search", top_k=5)
    >>> search.settings
    {'dataset': 'my-id', 'search_method': 'hybrid_search', 'top_k': 5}
    """

    def __init__(
        self,
        dataset_id: str,
        *,
        base_url: str,
        api_key: str | None = None,
        search_method: str | None = None,
        timeout: float = 60,
        patience: float = 600,
        **settings: Any,
    ) -> None:
        self._key = (api_key or os.environ.get("DIFY_API_KEY", "")).strip()
        if not re.fullmatch("[!-~]+", self._key):
            raise InputError("Dify needs a knowledge key: pass api_key= or set DIFY_API_KEY")
        if not re.fullmatch(r"https?://[^@/\s]+(/\S*)?", base_url):
            raise InputError("base_url must start with http:// or https:// and hold no password")
        chosen = _chosen(search_method, settings)
        self.settings = {"dataset": dataset_id, **chosen}
        self._request = {"retrieval_model": _retrieval_model(chosen)} if chosen else {}
        self._root = base_url.rstrip("/").removesuffix("/v1")
        self._route = f"v1/datasets/{quote(dataset_id, safe='')}/retrieve"
        self._timeout, self._pause = timeout, min(_MINUTE, patience / 5)
        waits = int(patience / self._pause) if patience > 0 else 0
        self._retries = {RATE_LIMITED: waits, SERVER_ERROR: _RETRIES}

    def __call__(self, query: str) -> list[Chunk]:
        if len(query) > LONGEST_QUERY:
            raise DifyError(f"Dify takes {LONGEST_QUERY} characters at most, not {len(query)}")
        try:
            return chunks(wait_for(retried(lambda: self._search(query), self._retries)))
        except CallError as error:
            raise DifyError(error.detail) from None

    def __repr__(self) -> str:
        return f"dify.Retriever({self.settings})"

    async def _search(self, query: str) -> list[Any]:
        try:
            async with asyncio.timeout(self._timeout), Client(self._root, self._key) as client:
                response = await client.post(self._route, {"query": query, **self._request})
        except (CallError, TimeoutError) as error:
            why = error.detail if isinstance(error, CallError) else "timeout"
            raise CallError(SERVER_ERROR, f"no reply from Dify ({why})", wait=_RETRY_WAIT) from None
        match response.data:
            case {"records": list(records)} if response.status == 200:
                return records
            case {"message": _}:
                said = client.complaint(response)
            case _:
                said = "not a reply of the knowledge API"
        status = response.status
        text = f"Dify {status}: {said.rstrip('.')}."
        # Only its message tells the rate limit from disabled access.
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            raise CallError(RATE_LIMITED, text, wait=self._pause)
        code = SERVER_ERROR if status >= 500 else REJECTED
        raise CallError(code, f"{text} {_HINTS.get(status, '')}", wait=_RETRY_WAIT)


def chunks(result: Any) -> list[Chunk]:
    """The ranked chunks in a workflow node's `result` or an API reply, as data or as JSON text.

    >>> chunks({"result": [{"content": "Hold Reset.", "title": "setup.md", "metadata": {}}]})
    [{'content': 'Hold Reset.', 'title': 'setup.md'}]
    """
    match unpacked(result):
        case {"result": inner} | {"records": inner} | {"outputs": inner} | {"data": inner}:
            return chunks(inner)
        case items if pd.api.types.is_list_like(items) and not isinstance(items, Mapping):
            return list(map(_chunk, items))
    raise InputError(f"expected Dify's list `result` or `records`, not {result!r:.60}")


def load(source: object, columns: Columns | None = None, *, name: str | None = None) -> Study:
    """Read test cases that each carry the knowledge-retrieval node's `result`.

    >>> case = {"query": "Reset?", "result": [{"content": "Hold Reset.", "title": "setup.md"}]}
    >>> load([case]).rows["retrieved_titles"].tolist()
    [['setup.md']]
    """
    records = read_items(source)
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("each case must be a dict, with its query and the node's `result`")
    keys = [key for key in {key for record in records for key in record} if _is_result(key)]
    path: Path | None = next(iter(paths_in(source)), None)
    if len(keys) != 1:
        raise InputError(f"each case needs one field `result`, the node's output; found {keys}")
    results: list[list[Chunk] | None] = []
    for number, record in enumerate(records, 1):
        cell = record.get(keys[0])
        with error_context(f"case {number}"):
            absent = not pd.api.types.is_list_like(cell) and not cell_text(cell).strip()
            results.append(None if absent else chunks(cell))
    table = with_chunks(pd.DataFrame(records).drop(columns=keys), results)
    errors = zip(metrics.texts(table, ERROR), results, strict=True)
    table[ERROR] = [error or ("no result" if found is None else None) for error, found in errors]
    study = load_rows({name or (path.stem if path else UNNAMED): table}, columns)
    runs = tuple(replace(run, origin=replace(run.origin, path=path)) for run in study.runs)
    return Study(runs, notes=tuple(fault for run in runs for fault in scoring.faults(run)))


def _is_result(key: object) -> bool:
    return plain_name(str(key).rpartition(".")[2]) in ("result", "records")


def _chunk(item: Any) -> Chunk:
    match item:
        case {"segment": Mapping() as segment}:
            chunk = read_chunk(segment)
            if segment.get("answer"):  # a Q&A chunk, joined the way the workflow node joins it
                chunk[CONTENT] = f"question:{chunk[CONTENT]} \nanswer:{segment['answer']}"
        case _:
            chunk = read_chunk(item)
    return {CONTENT: _SIGNATURE.sub("", chunk[CONTENT]), TITLE: chunk.get(TITLE, "")}


def _chosen(search_method: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    for setting in settings:
        require_choice("a Dify setting", setting, _OPTIONAL)
    given = {setting: value for setting, value in settings.items() if value is not None}
    if search_method is None:
        if given:
            raise InputError(
                f"{next(iter(given))} replaces all the settings stored in Dify, so give "
                f"search_method too: one of {', '.join(SEARCH_METHODS)}"
            )
        return {}
    require_choice("search_method", search_method, SEARCH_METHODS)
    require_count("top_k", given.get("top_k", TOP_K))
    if "reranking_model" in given and "weights" in given:
        raise InputError("Dify reranks by reranking_model or by weights; give only one")
    return {"search_method": search_method, **given, "top_k": int(given.get("top_k", TOP_K))}


def _retrieval_model(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The request's settings. Dify's required switches follow from what was given."""
    modes = {"reranking_model": "reranking_model", "weights": "weighted_score"}
    mode = next((mode for setting, mode in modes.items() if setting in chosen), None)
    return {
        **chosen,
        **({"reranking_mode": mode} if mode else {}),
        "reranking_enable": bool(mode),
        "score_threshold_enabled": "score_threshold" in chosen,
    }
