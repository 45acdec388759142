"""Making a figure's text come out as it was written, in any script."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Those that come with Linux, macOS and Windows. Any other font that has the characters will do.
_PREFERRED = (
    "Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei",
    "Noto Sans CJK JP", "WenQuanYi Micro Hei", "SimHei", "Arial Unicode MS",
)  # fmt: skip


def letter(ax: Axes) -> bool:
    """Turn off maths and add fonts as needed. False when no font here has some character."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    texts = [text for text in ax.findobj(Text) if text.get_text()]
    usual = _characters(findfont(texts[0].get_fontproperties()))
    lacking = {ord(char) for text in texts for char in text.get_text()} - usual
    families = []
    for family, path in _installed() if lacking else ():
        if found := lacking & _characters(path):
            families.append(family)
            if not (lacking := lacking - found):
                break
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
