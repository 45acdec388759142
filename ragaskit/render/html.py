"""A page as HTML: a whole file that asks nothing of the network, or a fragment for a notebook."""

import base64
import hashlib
import json
import re
from functools import cache
from importlib.resources import files
from urllib.parse import quote

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup, escape
from rich.cells import cell_len

from ragaskit.render.blocks import MARKS, Browser, Page, safe
from ragaskit.wording import LINK, Wording


def render(page: Page, say: Wording, *, standalone: bool = True) -> str:
    """Draw a page. If it has a question browser, the questions that `say` named link to it."""
    scripted = any(isinstance(block, Browser) for block in page.blocks)
    digest = hashlib.sha256(_script().encode()).digest()
    return _TEMPLATES.get_template("file.html" if standalone else "fragment.html").render(
        page=page,
        say=say,
        marks=MARKS,
        script=Markup(_script()) if scripted else None,
        script_hash=Markup(base64.b64encode(digest).decode()),
        anchored=set(),
        safe=cache(safe),  # most texts recur
    )


@cache
def _script() -> str:
    return (files("ragaskit.render") / "templates" / "browser.js").read_text(encoding="utf-8")


@jinja2.pass_context
def _finalized(context: Context, value: object) -> object:
    """Make a text safe, and link the questions in it. Markup has been through here already."""
    if type(value) is not str:
        return value
    text = context["safe"](value)
    if not LINK.search(text):
        return text
    groups = list(context["say"].links or ())

    def link(match: re.Match[str]) -> str:
        group, text = int(match["group"]), match["text"]
        if not context["script"] or group >= len(groups):
            return text
        if not match["place"]:
            return f'<a href="#questions" data-named="{group}">{text}</a>'
        id_ = groups[group][min(int(match["place"]), len(groups[group]) - 1)]
        target = f'href="#{_anchor(id_)}" data-id="{escape(safe(id_))}"'
        return f'<a {target} data-named="{group}">{text}</a>'

    return Markup(LINK.sub(link, escape(text)))


def _anchor(question_id: str) -> str:
    return "question-" + quote(safe(question_id), safe="")


def _embedded(data: object) -> Markup:
    """Write data for a script element, which no text in it can then end."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ragaskit.render"),
    autoescape=True,
    finalize=_finalized,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    "kind": lambda block: type(block).__name__,
    "width": cell_len,
    "anchor": _anchor,
    "embedded": _embedded,
}
