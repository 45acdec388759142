"""What every result has in common: it shows itself in a notebook, prints, and saves."""

import copy
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from ragaskit.errors import require_choice
from ragaskit.files import replacing
from ragaskit.privacy import redact
from ragaskit.render import plaintext
from ragaskit.render.blocks import Browser, Fold, Page, Paragraph
from ragaskit.wording import Wording

SUFFIXES = (".html", ".md", ".json", ".txt")


class Displayed(ABC):
    """A result that prints as text and shows itself in a notebook, both from one outline."""

    lang: str = "en"
    _texts = True  # whether its display may hold answers, contexts and reasons

    @abstractmethod
    def _outline(self, say: Wording) -> Page:
        """Return everything that the result has to say."""

    def _glance(self, say: Wording) -> Page:
        """Return the short form, for a notebook cell or one screen of a terminal."""
        return self._outline(say)

    def translated(self, lang: str) -> Self:
        """Return the same result, showing itself in another language.

        Parameters
        ----------
        lang : {"en", "zh"}
            The language.

        Returns
        -------
        A copy of the result.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.load({"faithfulness": [1, 0.5]}).translated("zh").lang
        'zh'
        """
        twin = copy.copy(self)
        vars(twin)["lang"] = Wording(lang).lang
        return twin

    def to_text(self, lang: str | None = None, *, full: bool = True, colour: bool = False) -> str:
        """Return the result as text, laid out for the terminal.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.
        full : bool, default True
            False gives the short form that a notebook shows.
        colour : bool, default False
            Whether to add the terminal's colour codes.

        Returns
        -------
        str

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.load({"faithfulness": [1, 0.5]}).to_text().splitlines()[0]
        'Study: 1 configuration, 1 run'
        """
        return self._as_text(Wording(lang or self.lang, texts=self._texts), full, colour)

    def _as_text(self, say: Wording, full: bool = True, colour: bool = False) -> str:
        page = self._outline(say) if full else self._glance(say)
        if full and any(isinstance(block, Fold | Browser) for block in page.blocks):
            page = Page(page.title, [*page.blocks, Paragraph(say("common.folded"), muted=True)])
        return plaintext.terminal(page, say, colour)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text(full=False)

    def _repr_html_(self) -> str:
        from ragaskit.render import html  # Jinja2 would slow every terminal command's start

        say = Wording(self.lang, texts=self._texts, links=True)
        return html.render(self._glance(say), say, standalone=False)


class Document(Displayed):
    """A result that can also be saved as HTML, Markdown, JSON or text."""

    @property
    def _inputs(self) -> Sequence[Path]:
        """The files that this was made from, which saving must not overwrite."""
        return ()

    @abstractmethod
    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Return the result as plain data, with None where a number is unknown.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.

        Returns
        -------
        dict

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_dict()["levels"][0]["mean"]
        0.75
        """

    def to_json(self, lang: str | None = None) -> str:
        """Return `to_dict` as strict JSON, with `null` where a number is unknown.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.

        Returns
        -------
        str

        Examples
        --------
        >>> import json, ragaskit as rk
        >>> json.loads(rk.audit({"faithfulness": [1, 0.5]}).to_json())["format"]
        1
        """
        data = _redacted(self.to_dict(lang), cache(redact))  # most texts recur
        return json.dumps(data, ensure_ascii=False, allow_nan=False, indent=1) + "\n"

    def to_markdown(
        self, lang: str | None = None, *, texts: bool = False, full: bool = True
    ) -> str:
        """Return the result as Markdown, with every table and no figures.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.
        texts : bool, default False
            Whether to include references, answers, contexts and the judge's reasons.
        full : bool, default True
            False gives the short form, as for a comment on a pull request.

        Returns
        -------
        str

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_markdown().startswith("# ")
        True
        """
        say = Wording(lang or self.lang, texts=texts)
        if full:
            return plaintext.markdown(self._outline(say), say)
        page = self._glance(say)
        unfolded = [block for block in page.blocks if not isinstance(block, Fold | Browser)]
        return plaintext.markdown(Page(page.title, unfolded), say)

    def to_html(self, lang: str | None = None, *, texts: bool = False) -> str:
        """Return the result as one HTML page, which asks nothing of the network.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.
        texts : bool, default False
            Whether to include references, answers, contexts and the judge's reasons.

        Returns
        -------
        str

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_html()[:15]
        '<!doctype html>'
        """
        from ragaskit.render import html

        say = Wording(lang or self.lang, texts=texts, links=True)
        return html.render(self._outline(say), say)

    def save(
        self, path: str | os.PathLike[str], lang: str | None = None, *, texts: bool = False
    ) -> Path:
        """Write the result to a file. A file that it was made from is never overwritten.

        Parameters
        ----------
        path : str or Path
            Its ending chooses the form: `.html`, `.md`, `.json` or `.txt`.
        lang : {"en", "zh"}, optional
            The language. By default, the result's own.
        texts : bool, default False
            Whether to include references, answers, contexts and the judge's reasons. JSON never
            holds them.

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> import tempfile, ragaskit as rk
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rk.audit({"faithfulness": [1, 0.5]}).save(f"{folder}/audit.md").name
        'audit.md'
        """
        suffix = Path(path).suffix.lower()
        require_choice(f"the ending of {path}", suffix, SUFFIXES)
        with replacing(path, self._inputs) as draft:
            if suffix == ".html":
                text = self.to_html(lang, texts=texts)
            elif suffix == ".md":
                text = self.to_markdown(lang, texts=texts)
            elif suffix == ".json":
                text = self.to_json(lang)
            else:
                text = self._as_text(Wording(lang or self.lang, texts=texts))
            draft.write_bytes(text.encode())
        return Path(path)


def _redacted(data: Any, clean: Callable[[str], str]) -> Any:
    """Remove keys and home folders from plain data. JSON escapes control codes by itself."""
    if isinstance(data, str):
        return clean(data)
    if isinstance(data, dict):
        return {_redacted(key, clean): _redacted(item, clean) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_redacted(item, clean) for item in data]
    return data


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
