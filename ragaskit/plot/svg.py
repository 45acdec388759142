"""A figure as SVG to put inside a page, which then supplies its fonts and its text colour."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OURS = "ragaskit"  # the label of Axes whose figure was made here

# Text has its < and > escaped, so these patterns meet only matplotlib's own markup.
_TAG = re.compile(r"<[^>]+>")
_STYLE_SHEET = re.compile(r"<style.*?</style>")  # its rule for * would apply to the whole page
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?| transform="rotate\(-0 [^"]*"')
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def drawn(plot: Callable[..., Axes]) -> str:
    """What `plot(ax=...)` draws, the same whatever style the user has set."""
    from matplotlib import figure, layout_engine, style

    # Without pyplot no backend is chosen, so leaving the context cannot undo a notebook's setup.
    with style.context("default"), _any_characters():
        sheet = figure.Figure()
        plot(ax=sheet.add_subplot(label=OURS))
        # Laid out once: a figure that keeps its layout engine is drawn twice to be saved.
        layout_engine.TightLayoutEngine(pad=0.3).execute(sheet)
        return markup(sheet)


@contextmanager
def _any_characters() -> Iterator[None]:
    """Fonts here only measure the text, so one that lacks a character is nothing to warn of."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def markup(figure: Figure) -> str:
    import matplotlib

    out = io.StringIO()
    # Ids are hashed with the salt: the same in every run, and different in each figure of a page.
    salt = "".join(ax.get_title("left") for ax in figure.axes)
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": salt}
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context(settings), _any_characters():
        figure.savefig(out, format="svg", transparent=True, metadata=no_metadata)
    body = _STYLE_SHEET.sub("", out.getvalue().partition("<svg")[2])
    return _TAG.sub(_tidied, f'<svg fill="currentColor"{body}')


def _tidied(tag: re.Match[str]) -> str:
    plain = _NEEDLESS.sub("", " ".join(tag[0].split()))
    return _LONG_DECIMALS.sub(r"\1", plain).replace("#000000", "currentColor")


def show_in_notebooks(figure: Figure) -> None:
    """Have a notebook show this figure as SVG: the browser may have fonts that the kernel lacks."""

    def show() -> None:
        from IPython.display import display

        page = f'<div class="tex2jax_ignore mathjax_ignore">{markup(figure)}</div>'
        display({"text/html": page, "text/plain": repr(figure)}, raw=True)  # type: ignore[no-untyped-call]

    vars(figure)["_ipython_display_"] = show
    # After each cell pyplot redraws its figures unseen, and would warn of every character.
    vars(figure.canvas)["draw_idle"] = _any_characters()(figure.canvas.draw_idle)
