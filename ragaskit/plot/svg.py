"""A figure's text in any script: with installed fonts, or as SVG that takes a page's fonts."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OURS = "ragaskit"  # the label of Axes whose figure was made here
PHONE = "ragaskit, for a phone"

# Those that come with Linux, macOS and Windows. Any other font that has the characters will do.
_PREFERRED = (
    "Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei",
    "Noto Sans CJK JP", "WenQuanYi Micro Hei", "SimHei", "Arial Unicode MS",
)  # fmt: skip

# Text has its < and > escaped, so these patterns meet only matplotlib's own markup.
_TAG = re.compile(r"<[^>]+>")
_STYLE_SHEET = re.compile(r"<style.*?</style>")  # its rule for * would apply to the whole page
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?| transform="rotate\(-0 [^"]*"')
_LONG_DECIMALS = re.compile(r"(\.\d\d)\d+")


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # the first may be a subfigure


def drawn(plot: Callable[..., Axes], phone: bool = False) -> str:
    """Return what `plot(ax=...)` draws as SVG, the same whatever style the user has set."""
    from matplotlib import figure, layout_engine, style

    # No backend is chosen in here, so leaving the context cannot undo a notebook's setup.
    with style.context("default"), _any_characters():
        sheet = figure.Figure()
        plot(ax=sheet.add_subplot(label=PHONE if phone else OURS))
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
    salt = "".join(f"{ax.get_label()}{ax.get_title('left')}" for ax in figure.axes)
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


def choose_fonts(ax: Axes) -> bool:
    """Turn off maths and add fonts as needed. False when no font here has some character."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    texts = [text for text in ax.findobj(Text) if text.get_text()]
    usual = _characters(findfont(texts[0].get_fontproperties()))
    lacking = {ord(char) for text in texts for char in text.get_text()} - usual
    families = []
    for family, path in _installed():
        if not lacking:
            break
        if lacking & _characters(path):
            families.append(family)
            lacking -= _characters(path)
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=[*text.get_fontfamily(), *families])
    return not lacking


def _installed() -> list[tuple[str, str]]:
    """Each family of fonts and one of its files, the preferred ones first."""
    from matplotlib.font_manager import fontManager

    # Last Resort has every character, as a box. Emoji fonts are bitmaps, which cannot be scaled.
    unfit = ("LastResort", "Emoji")
    files = {font.name: font.fname for font in fontManager.ttflist}
    names = dict.fromkeys([*_PREFERRED, *sorted(files)])
    return [
        (name, files[name])
        for name in names
        if name in files and not any(word in name.replace(" ", "") for word in unfit)
    ]


@cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    try:
        return frozenset(get_font(path).get_charmap())
    except OSError:  # matplotlib's list outlives a font that was uninstalled
        return frozenset()
