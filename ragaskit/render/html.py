"""A page as HTML: a whole file that asks nothing of the network, or a fragment for a notebook."""

import jinja2

from ragaskit.render.blocks import MARKS, Page, safe
from ragaskit.wording import Wording


def _finalized(value: object) -> object:
    """Markup is the templates' own, and its texts have been through here already."""
    return safe(value) if type(value) is str else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ragaskit.render"),
    autoescape=True,
    finalize=_finalized,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def render(page: Page, say: Wording, *, standalone: bool = True) -> str:
    template = _TEMPLATES.get_template("file.html" if standalone else "fragment.html")
    return template.render(page=page, say=say, marks=MARKS)
