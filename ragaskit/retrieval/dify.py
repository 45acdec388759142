"""Dify: a retriever for its knowledge-base API, and a reader for its workflow node's results.

Both keep a chunk's text, its id and its document's name, and no more. Scores and hit counts change
from call to call, and would make equal retrieval look different.
"""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import pandas as pd

from ragaskit.catalogue import ERROR
from ragaskit.errors import InputError, RagaskitError, require_choice, require_count
from ragaskit.files import error_context, paths_in
from ragaskit.privacy import one_line, redact
from ragaskit.readers.cells import is_missing
from ragaskit.readers.configs import config_name
from ragaskit.readers.formats import read_items
from ragaskit.readers.load import Columns, Source
from ragaskit.readers.load import load as load_rows
from ragaskit.readers.printed_lists import parse_printed
from ragaskit.retrieval.chunks import CHUNK_ID, CONTENT, TITLE, Chunk, read_chunk
from ragaskit.retrieval.collect import with_chunks
from ragaskit.retrieval.ruler_metrics import TOP_K, texts, wiring_warnings
from ragaskit.retrieval.service import Service
from ragaskit.retrieval.system import value_at
from ragaskit.study import Study
from ragaskit.text import plain_name

__all__ = ["DifyError", "Retriever", "chunks", "load"]

_LONGEST_QUERY = 250
# Each search method, and the settings that have no effect with it.
_IGNORED_SETTINGS = {
    "keyword_search": ["weights", "reranking_model", "score_threshold"],
    "semantic_search": ["weights"],
    "full_text_search": ["weights"],
    "hybrid_search": [],
}
_SETTINGS = (
    "top_k",
    "score_threshold",
    "reranking_model",
    "weights",
    "metadata_filtering_conditions",
)
_RERANKER = ("reranking_provider_name", "reranking_model_name")
_MINUTE = 61  # Dify counts refused requests too, so asking again sooner prolongs the wait
_HINTS = {
    401: "It needs a knowledge key (dataset-…), not an app key (app-…).",
    403: "Is API access switched on for this knowledge base?",
    404: "Check the dataset id, and that base_url is the API's address.",
}
# Dify signs the links to images anew for every reply.
_SIGNATURE = re.compile(r"(?<=-preview)\?timestamp=\d+&nonce=\w+&sign=[\w%=-]+")
_RESULT_NAMES = ("result", "records")
_POSITION = "position among the cases"


class DifyError(RagaskitError):
    """A query that Dify refused or could not answer. `collect` records it as the cause.

    Examples
    --------
    >>> search = Retriever("my-id", base_url="http://localhost/v1", api_key="dataset-example")
    >>> try:
    ...     search("?" * 300)
    ... except DifyError as error:
    ...     print(error)
    Dify takes 250 characters at most, not 300
    """


class Retriever(Service):
    """Search one Dify knowledge base. Call it with a query, or pass it to `collect`.

    Parameters
    ----------
    dataset_id : str
        The knowledge base's id.
    base_url : str
        The API's address, such as `http://localhost/v1`.
    api_key : str, optional
        A knowledge key, by default the variable `DIFY_API_KEY`. An app key does not work.
    search_method : str, optional
        `keyword_search`, `semantic_search`, `full_text_search` or `hybrid_search`. Without it,
        the settings stored in Dify apply.
    timeout : float, default 60
        The seconds to wait for a reply.
    patience : float, default 600
        The seconds that a query may spend waiting out the rate limit.
    **settings
        `top_k` (3), `score_threshold`, `reranking_model`, `weights` and
        `metadata_filtering_conditions`, in Dify's form. Each needs `search_method` beside it.
        One that Dify would ignore with that method is refused.

    Examples
    --------
    >>> search = Retriever("my-id", base_url="http://localhost/v1", api_key="dataset-example",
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
        key = (api_key or os.environ.get("DIFY_API_KEY", "")).strip()
        if not key:
            raise InputError("Dify needs a knowledge key: pass api_key= or set DIFY_API_KEY")
        chosen = _check_settings(search_method, settings)
        self.settings = {"dataset": dataset_id, **chosen}
        self._request = {"retrieval_model": _retrieval_model(chosen)} if chosen else {}
        root = base_url.rstrip("/").removesuffix("/v1")
        url = f"{root}/v1/datasets/{quote(dataset_id, safe='')}/retrieve"
        self._patience = patience
        super().__init__(url, api_key=key, timeout=timeout)

    def __call__(self, query: str) -> list[Chunk]:
        if len(query) > _LONGEST_QUERY:
            raise DifyError(f"Dify takes {_LONGEST_QUERY} characters at most, not {len(query)}")
        deadline = time.monotonic() + self._patience
        while True:
            status, reply = self._post({"query": query, **self._request})
            if status == 200 and isinstance(value_at(reply, "records"), list):
                # With no reranker, hybrid search returns all that either of its halves found.
                return chunks(reply["records"][: self.settings.get("top_k")])
            message = one_line(redact(str(value_at(reply, "message") or reply))).rstrip(".")
            # Only its message tells the rate limit from disabled access.
            if status != 429 and not (status == 403 and "rate limit" in message.lower()):
                raise DifyError(f"Dify {status}: {message}. {_HINTS.get(status, '')}".strip())
            if time.monotonic() >= deadline:
                raise DifyError(f"Dify {status}: {message}.")
            time.sleep(min(_MINUTE, self._patience / 5))

    def __repr__(self) -> str:
        return f"dify.Retriever({self.settings})"


def chunks(result: str | Mapping[str, Any] | list[Any]) -> list[Chunk]:
    """Read the ranked chunks in a workflow node's `result` or an API reply.

    Parameters
    ----------
    result : list, dict or str
        The node's output or the API's reply, as data or as JSON text.

    Returns
    -------
    list of dict
        Each with `content` and `title`, and `id` where Dify gives one.

    Examples
    --------
    >>> chunks({"result": [{"content": "Hold Reset.", "title": "setup.md", "metadata": {}}]})
    [{'content': 'Hold Reset.', 'title': 'setup.md'}]
    """
    data: Any = parse_printed(result) if isinstance(result, str) else result
    if isinstance(data, Mapping):
        for wrapper in ("result", "records", "outputs", "data"):
            if wrapper in data:
                return chunks(data[wrapper])
    elif pd.api.types.is_list_like(data):
        return [_read_result(item) for item in data]
    raise InputError(f"expected Dify's list `result` or `records`, not {result!r:.60}")


def load(source: Source, columns: Columns | None = None, *, name: str | None = None) -> Study:
    """Read test cases that each carry the knowledge-retrieval node's `result`.

    Parameters
    ----------
    source : path, DataFrame or list of dict
        The cases.
    columns : dict, optional
        What a column of the cases holds, where its name does not say.
    name : str, optional
        The configuration's name, by default the file's.

    Returns
    -------
    Study
        For `ruler` or `evaluate` to score.

    Examples
    --------
    >>> case = {"query": "Reset?", "result": [{"content": "Hold Reset.", "title": "setup.md"}]}
    >>> load([case]).rows["retrieved_titles"].tolist()
    [['setup.md']]
    """
    records = read_items(source)
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("each case must be a dict, with its query and the node's `result`")
    table = pd.DataFrame(records)
    keys = [key for key in table.columns if plain_name(str(key).split(".")[-1]) in _RESULT_NAMES]
    if len(keys) != 1:
        raise InputError(f"each case needs one field `result`, the node's output; found {keys}")
    results: dict[str, list[Chunk] | None] = {}
    for number, cell in enumerate(table.pop(keys[0]), 1):
        with error_context(f"case {number}"):
            is_blank = is_missing(cell) or (isinstance(cell, str) and not cell.strip())
            results[f"case {number}"] = None if is_blank else chunks(cell)
    # The other columns are read as any test set is, which may split them into several runs.
    table[_POSITION] = list(results)
    cases = load_rows({config_name(source, name): table}, {**(columns or {}), _POSITION: "ignore"})
    runs, path = [], next(iter(paths_in(source)), None)
    for run in cases.runs:
        found = [results[position] for position in run.rows[_POSITION]]
        rows = with_chunks(run.rows.drop(columns=_POSITION), found)
        errors = []
        for error, result in zip(texts(rows, ERROR), found, strict=True):
            errors.append(error or ("no result" if result is None else None))
        rows[ERROR] = pd.Series(errors, dtype="str")
        runs.append(replace(run, rows=rows, origin=replace(run.origin, path=path)))
    return Study(tuple(runs), notes=tuple(wiring_warnings(runs)))


def _read_result(item: Any) -> Chunk:
    """Read one of the API's records, or one of the workflow node's results."""
    segment = value_at(item, "segment")
    chunk = read_chunk(segment if isinstance(segment, Mapping) else item)
    text, answer = chunk[CONTENT], value_at(segment, "answer")
    if answer:  # a Q&A chunk, joined the way the workflow node joins it
        text = f"question:{text} \nanswer:{answer}"
    labels = {field: chunk[field] for field in (TITLE, CHUNK_ID) if field in chunk}
    return {CONTENT: _SIGNATURE.sub("", text), TITLE: "", **labels}


def _check_settings(search_method: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings to send and record; none if those stored in Dify are to apply."""
    for setting in settings:
        require_choice("a Dify setting", setting, _SETTINGS)
    given = {setting: value for setting, value in settings.items() if value is not None}
    if search_method is None:
        if given:
            raise InputError(
                f"{next(iter(given))} replaces all the settings stored in Dify, so give "
                f"search_method too: one of {', '.join(_IGNORED_SETTINGS)}"
            )
        return {}
    require_choice("search_method", search_method, _IGNORED_SETTINGS)
    require_count("top_k", given.get("top_k", TOP_K))
    _refuse_ignored(search_method, given)
    return {"search_method": search_method, **given, "top_k": int(given.get("top_k", TOP_K))}


def _refuse_ignored(search_method: str, given: Mapping[str, Any]) -> None:
    """Refuse what Dify accepts and ignores, since a sweep of it would seem to show no effect."""
    if "reranking_model" in given and "weights" in given:
        raise InputError("Dify reranks by reranking_model or by weights; give only one")
    for setting in _IGNORED_SETTINGS[search_method]:
        if setting in given:
            raise InputError(f"Dify ignores {setting} in {search_method}; leave it out")
    if "reranking_model" in given:
        if not all(value_at(given["reranking_model"], name) for name in _RERANKER):
            raise InputError(f"Dify ignores a reranking_model without {' and '.join(_RERANKER)}")
    elif search_method == "full_text_search" and "score_threshold" in given:
        raise InputError("Dify ignores score_threshold in full_text_search with no reranking_model")


def _retrieval_model(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Add the switches that Dify requires beside these settings."""
    model = dict(chosen)
    if "reranking_model" in chosen:
        model["reranking_mode"] = "reranking_model"
    elif "weights" in chosen:
        model["reranking_mode"] = "weighted_score"
    model["reranking_enable"] = "reranking_mode" in model
    model["score_threshold_enabled"] = "score_threshold" in chosen
    return model


def __dir__() -> list[str]:
    return __all__
