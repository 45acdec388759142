"""A page as HTML: a whole file that asks nothing of the network, or a fragment for a notebook."""

import jinja2

from ragaskit.render.blocks import MARKS, Page
from ragaskit.text import printable
from ragaskit.wording import Wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ragaskit.render"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters["kind"] = lambda block: type(block).__name__


def render(page: Page, say: Wording, *, standalone: bool = True) -> str:
    template = _TEMPLATES.get_template("file.html" if standalone else "fragment.html")
    return printable(template.render(page=page, say=say, marks=MARKS))
