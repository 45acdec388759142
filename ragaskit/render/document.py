"""What every result has in common: it shows itself in a notebook, prints, and saves."""

import copy
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from ragaskit.errors import require_choice
from ragaskit.files import replacing
from ragaskit.render import markdown, terminal
from ragaskit.render.blocks import Page
from ragaskit.wording import Wording

SUFFIXES = (".html", ".md", ".json", ".txt")


class Displayed(ABC):
    """Has one outline, from which its text and its notebook display are both drawn."""

    lang: str = "en"

    @abstractmethod
    def _outline(self, say: Wording) -> Page: ...

    def _glance(self, say: Wording) -> Page:
        """The outline for a notebook cell, where it should be short."""
        return self._outline(say)

    def translated(self, lang: str) -> Self:
        """The same object, showing itself in another language."""
        twin = copy.copy(self)
        vars(twin)["lang"] = Wording(lang).lang
        return twin

    def to_text(self, lang: str | None = None, *, colour: bool = False) -> str:
        say = Wording(lang or self.lang)
        return terminal.render(self._outline(say), say, colour, say("common.folded"))

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        say = Wording(self.lang)
        return terminal.render(self._glance(say), say)

    def _repr_html_(self) -> str:
        from ragaskit.render import html  # Jinja2 would slow every terminal command's start

        say = Wording(self.lang)
        return html.render(self._glance(say), say, standalone=False)


class Document(Displayed):
    """Is displayed, and can also be saved as HTML, Markdown, JSON or text."""

    @abstractmethod
    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Plain data for strict JSON: None stands where a number is unknown."""

    @property
    def _inputs(self) -> Sequence[Path]:
        """The files that this was made from, which saving must not overwrite."""
        return ()

    def to_json(self, lang: str | None = None) -> str:
        return json.dumps(self.to_dict(lang), ensure_ascii=False, allow_nan=False, indent=1) + "\n"

    def to_markdown(self, lang: str | None = None) -> str:
        say = Wording(lang or self.lang)
        return markdown.render(self._outline(say), say)

    def to_html(self, lang: str | None = None) -> str:
        from ragaskit.render import html

        say = Wording(lang or self.lang)
        return html.render(self._outline(say), say)

    def save(self, path: str | os.PathLike[str], lang: str | None = None) -> Path:
        """Write a `.html`, `.md`, `.json` or `.txt` file, and return its path."""
        suffix = Path(path).suffix.lower()
        require_choice(f"the ending of {path}", suffix, SUFFIXES)
        writers = (self.to_html, self.to_markdown, self.to_json, self.to_text)
        with replacing(path, self._inputs) as draft:
            draft.write_bytes(writers[SUFFIXES.index(suffix)](lang).encode())
        return Path(path)


def plain(value: Any) -> Any:
    """Convert to Python's own types, for strict JSON: None for NaN, text for a path or a time."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        return records(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        # Lists of ids can be very long, and their items are plain already.
        return [item if type(item) is str else plain(item) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, date):
        return value.isoformat()
    return value


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert a table to one plain dictionary for each row."""
    return [plain(row) for row in table.to_dict("records")]
