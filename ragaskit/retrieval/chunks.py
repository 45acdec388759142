"""Reading chunks of text and their metadata, from a retriever's results or from a corpus."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text
from ragaskit.readers.cells import text_of
from ragaskit.readers.formats import read_items
from ragaskit.readers.load import Source
from ragaskit.text import plain_name

CONTENT, TITLE, SECTION, PAGE, CHUNK_ID = "content", "title", "section", "page", "id"
PUBLISHER, AUTHOR, ISBN, EDITION = "publisher", "author", "isbn", "edition"
DOCUMENT_ENDINGS = (".md", ".markdown", ".txt")

Chunk = dict[str, str]

# Each field's names, the best first.
_NAMES = {
    CONTENT: "content page_content text chunk chunk_text passage body 内容 正文 文本 分段内容",
    TITLE: "title document_name doc_name doc_title document_title file_name source file document "
    "doc name 标题 文档 文档名 文档名称 文件名 来源",
    SECTION: "section section_title heading header chapter header_1 h1 章节 小节",
    PAGE: "page page_number page_num page_no page_label pages 页码 页",
    CHUNK_ID: "chunk_id metadata.chunk_id segment_id metadata.segment_id node_id id "
    "metadata.id 分段编号",
    PUBLISHER: "publisher 出版社 出版者",
    AUTHOR: "author authors 作者",
    ISBN: "isbn 书号",
    EDITION: "edition 版次 版本",
}
_FIELD_AND_RANK = {
    plain_name(name): (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}
_ATTRIBUTES = ("page_content", "content", "text", "title", "metadata", "meta", "node_id", "id")
_NESTED_PENALTY = 100  # added to a rank: `title` wins over `metadata.title`
_MAX_DEPTH = 4
# A short first or last row that is no chunk: a blank, a rule or a fence, a unit, or a total.
_NON_DATA = re.compile(r"\W*(\([^()]{1,6}\)|(grand )?totals?|合计|总计)?\W*", re.IGNORECASE)
_READ_ALREADY = "ragaskit corpus"  # one evaluation hands its corpus to several functions


def read_chunk(item: Any) -> Chunk:
    """Read a string, a dict, a LangChain or LlamaIndex document, or a pair (chunk, score).

    >>> read_chunk({"text": "Hold Reset.", "metadata": {"source": "setup.md", "page": 3}})
    {'content': 'Hold Reset.', 'title': 'setup.md', 'page': '3'}
    """
    if isinstance(item, str):
        return {CONTENT: text_of(item) or ""}
    if isinstance(item, tuple) and len(item) == 2 and pd.api.types.is_number(item[1]):
        return read_chunk(item[0])
    record = item
    if not isinstance(item, Mapping):
        record = {name: getattr(item, name) for name in _ATTRIBUTES if hasattr(item, name)}
    chunk: Chunk = {}
    ranks: dict[str, int] = {}
    for field, rank, value in _fields(record):
        text = text_of(value) or ""
        if text.strip() and (field not in ranks or rank < ranks[field]):
            chunk[field], ranks[field] = text, rank
        elif field == CONTENT:
            chunk.setdefault(CONTENT, "")
    if CONTENT in chunk:
        return chunk
    if isinstance(record.get("document"), str):  # Chroma's name for the text
        return read_chunk({**record, CONTENT: record["document"], "document": None})
    arrived = ", ".join(map(str, list(record)[:20])) or type(item).__name__
    raise InputError(f"a chunk needs its text under `content` or `text`, but has only: {arrived}")


def read_corpus(source: Source) -> pd.DataFrame:
    """Read a corpus as one row per chunk and a column per field, blank where it is unknown.

    `source` is a table of chunks, a Markdown or text file, a folder of those, or a list.
    """
    if isinstance(source, pd.DataFrame) and source.attrs.get(_READ_ALREADY):
        return source.copy()
    if isinstance(source, str | os.PathLike):
        chunks = _read_path(Path(source).expanduser())
    else:
        chunks = [read_chunk(item) for item in read_items(source)]
    if not any(chunk[CONTENT].strip() for chunk in chunks):
        raise InputError("a corpus needs at least one chunk with text in it, and this has none")
    corpus = pd.DataFrame(chunks, columns=list(_NAMES), dtype=object).fillna("")
    corpus.attrs[_READ_ALREADY] = True
    return corpus


def _fields(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, int, Any]]:
    """Yield the field, the name's rank and the value of each entry with a known name."""
    for key, value in record.items():
        # The test for plain values comes first, as it is far quicker.
        if isinstance(value, str | int | float) or not isinstance(value, Mapping):
            known = _field_of(f"{prefix}{key}")
            if known:
                yield *known, value
        elif prefix.count(".") < _MAX_DEPTH:
            yield from _fields(value, f"{prefix}{key}.")


@lru_cache(maxsize=4096)
def _field_of(key: str) -> tuple[str, int] | None:
    steps = [plain_name(step) for step in key.split(".")]
    with_parent = "".join(steps[-2:])  # such as `segment.document.name`
    if with_parent in _FIELD_AND_RANK:
        return _FIELD_AND_RANK[with_parent]
    if steps[-1] in _FIELD_AND_RANK and steps[-1] != "id":  # `document.id` is not the chunk's
        field, rank = _FIELD_AND_RANK[steps[-1]]
        return field, rank + _NESTED_PENALTY
    return None


def _read_path(path: Path) -> list[Chunk]:
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() in DOCUMENT_ENDINGS:
        return _read_document(path, path.name)
    items = read_items(path)  # its errors name the file already
    with error_context(path):
        chunks = [read_chunk(item) for item in items]
    for end in (0, -1):
        if chunks and len(chunks[end][CONTENT]) < 40 and _NON_DATA.fullmatch(chunks[end][CONTENT]):
            del chunks[end]
    return chunks


def _read_folder(folder: Path) -> list[Chunk]:
    chunks = []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if path.suffix.lower() in DOCUMENT_ENDINGS and path.is_file() and not is_hidden:
            chunks += _read_document(path, name.as_posix())
    if not chunks:
        raise InputError(f"{folder}: a corpus folder needs .md or .txt files with text in them")
    return chunks


def _read_document(path: Path, title: str) -> list[Chunk]:
    """Cut a text file into paragraphs, or a Markdown file into sections."""
    with error_context(path):
        limits.require_within("its size", path.stat().st_size, limits.TREE_BYTES)
        text = read_text(path)
    if path.suffix.lower() != ".txt":
        return _markdown_sections(text, title)
    paragraphs = [paragraph.strip() for paragraph in text.split("\n\n")]
    return [{CONTENT: paragraph, TITLE: title} for paragraph in paragraphs if paragraph]


def _markdown_sections(text: str, title: str) -> list[Chunk]:
    from markdown_it import MarkdownIt

    lines, tokens = text.split("\n"), MarkdownIt().disable("inline").parse(text)
    bodies, ends = [(0, "")], []  # where the text under each heading starts and ends
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.map:
            ends.append(token.map[0])
            bodies.append((token.map[1], tokens[at + 1].content))
    chunks, start = [], 0
    for (body, heading), end in zip(bodies, [*ends, len(lines)], strict=True):
        # A heading with no text of its own stays with the section after it.
        if "".join(lines[body:end]).strip():
            content = "\n".join(lines[start:end]).strip()
            chunks.append({CONTENT: content, TITLE: title, SECTION: heading})
            start = end
    return chunks
