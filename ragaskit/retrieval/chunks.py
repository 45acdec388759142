"""Chunks of text and what is known about them, from a retriever's results or from a corpus."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text
from ragaskit.retrieval.tables import Record, cell_text, read_items
from ragaskit.text import plain_name

CONTENT, TITLE, SECTION, PAGE = "content", "title", "section", "page"
PUBLISHER, AUTHOR, ISBN, EDITION = "publisher", "author", "isbn", "edition"

Chunk = dict[str, str]

# Each field's names, the most telling first.
_NAMES = {
    CONTENT: "content page_content text chunk chunk_text passage body 内容 正文 文本 分段内容",
    TITLE: "title document_name doc_name doc_title document_title file_name source file document "
    "doc name 标题 文档 文档名 文档名称 文件名 来源",
    SECTION: "section section_title heading header chapter header_1 h1 章节 小节",
    PAGE: "page page_number page_num page_no page_label pages 页码 页",
    PUBLISHER: "publisher 出版社 出版者",
    AUTHOR: "author authors 作者",
    ISBN: "isbn 书号",
    EDITION: "edition 版次 版本",
}
FIELDS = tuple(_NAMES)
_RANKED = {
    plain_name(name): (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}
_NESTED = 100  # added to a rank: `title` wins over `metadata.title`
_DEEPEST = 4
_DOCUMENT_ENDINGS = (".md", ".markdown", ".txt")


def read_chunk(item: Any) -> Chunk:
    """The fields of a string, a dict, a LangChain or LlamaIndex document, or a (chunk, score).

    >>> read_chunk({"text": "Hold Reset.", "metadata": {"source": "setup.md", "page": 3}})
    {'content': 'Hold Reset.', 'title': 'setup.md', 'page': '3'}
    """
    if isinstance(item, str):
        return {CONTENT: cell_text(item)}
    if isinstance(item, tuple) and len(item) == 2 and pd.api.types.is_number(item[1]):
        return read_chunk(item[0])
    record = item if isinstance(item, Mapping) else _attributes(item)
    chunk: Chunk = {}
    best: dict[str, int] = {}
    has_content = False
    for field, rank, value in _fields(record):
        has_content |= field == CONTENT
        if rank < best.get(field, rank + 1) and (text := cell_text(value)).strip():
            chunk[field], best[field] = text, rank
    if has_content:
        return {CONTENT: ""} | chunk
    if isinstance(text_of_document := record.get("document"), str):  # Chroma's name for the text
        return read_chunk({**record, CONTENT: text_of_document, "document": None})
    arrived = ", ".join(map(str, list(record)[:20])) or type(item).__name__
    raise InputError(f"a chunk needs its text under `content` or `text`, but has only: {arrived}")


def read_corpus(source: object) -> pd.DataFrame:
    """One row per chunk, and a column of text per field, blank where it is unknown.

    `source` is a table of chunks, a Markdown or text file, a folder of those, or a list.
    """
    if isinstance(source, str | os.PathLike):
        chunks = list(_from_path(Path(source).expanduser()))
    else:
        chunks = list(map(read_chunk, read_items(source)))
    if not any(chunk[CONTENT].strip() for chunk in chunks):
        raise InputError("a corpus needs at least one chunk with text in it, and this has none")
    columns = {field: [chunk.get(field, "") for chunk in chunks] for field in FIELDS}
    return pd.DataFrame(columns, dtype=object)


def _attributes(item: object) -> Record:
    names = ("page_content", "content", "text", "title", "metadata", "meta")
    return {name: getattr(item, name) for name in names if hasattr(item, name)}


@lru_cache(maxsize=4096)
def _field_of(key: str) -> tuple[str, int] | None:
    parents, _, name = key.rpartition(".")
    if found := _RANKED.get(plain_name(parents.rpartition(".")[2] + name)):
        return found  # such as `segment.document.name`
    found = _RANKED.get(plain_name(name))
    return found and (found[0], found[1] + _NESTED)


def _fields(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, int, Any]]:
    for key, value in record.items():
        if not isinstance(value, str | int | float) and isinstance(value, Mapping):
            if prefix.count(".") < _DEEPEST:
                yield from _fields(value, f"{prefix}{key}.")
        elif found := _field_of(f"{prefix}{key}"):
            yield *found, value


def _from_path(path: Path) -> Iterator[Chunk]:
    if path.is_dir():
        yield from _from_folder(path)
        return
    is_document = path.suffix.lower() in _DOCUMENT_ENDINGS
    items = [] if is_document else read_items(path)
    with error_context(path):
        yield from _sections(path, path.name) if is_document else map(read_chunk, items)


def _from_folder(folder: Path) -> Iterator[Chunk]:
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    documents = [
        name
        for name in names
        if name.suffix.lower() in _DOCUMENT_ENDINGS
        and not any(part.startswith(".") for part in name.parts)
    ]
    if not documents:
        raise InputError(f"{folder}: a corpus folder needs .md or .txt files, and this has none")
    for name in documents:
        with error_context(folder / name):
            yield from _sections(folder / name, name.as_posix())


def _sections(path: Path, title: str) -> Iterator[Chunk]:
    """A Markdown file's sections, each with its heading; a text file's paragraphs."""
    from markdown_it import MarkdownIt

    limits.require_within("its size", path.stat().st_size, limits.TREE_BYTES)
    text = read_text(path)
    if path.suffix.lower() == ".txt":
        paragraphs = filter(None, map(str.strip, text.split("\n\n")))
        yield from ({CONTENT: paragraph, TITLE: title} for paragraph in paragraphs)
        return
    lines, tokens = text.split("\n"), MarkdownIt().disable("inline").parse(text)
    headings = [
        (token.map[0], token.map[1], tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    ends = [*(heading[0] for heading in headings), len(lines)]
    start = 0
    for (_, body, section), end in zip([(0, 0, ""), *headings], ends, strict=True):
        # A heading with no text of its own stays with the section after it.
        if "".join(lines[body:end]).strip():
            yield {CONTENT: "\n".join(lines[start:end]).strip(), TITLE: title, SECTION: section}
            start = end
