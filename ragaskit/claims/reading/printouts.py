"""The parts of a code block that a program printed. Settings are not claims."""

import re
from collections.abc import Iterator

from ragaskit.claims.reading import cues
from ragaskit.claims.reading.figures import FIGURE

_PRINTED_DICT = re.compile(
    r"^[ \t#>]{0,20}(?:[\w \[\]]{1,40}: ?)?"
    r"""\{(?:[\s#]{0,40}['"][^'"\n]{1,80}['"]: ?[\w.()]{1,40},?){1,40}[\s.]{0,20}\}""",
    re.MULTILINE,
)
_LONGEST_LINE = 200


def printed_parts(code: str, language: str, titles: str) -> Iterator[tuple[int, str]]:
    """Each printed dict or, in a block of results, each line of figures, with its line's place."""
    line = done = 0
    for found in _PRINTED_DICT.finditer(code):
        line, done = line + code.count("\n", done, found.start()), found.start()
        above = code[max(done - _LONGEST_LINE, 0) : done].rstrip().rpartition("\n")[2]
        if not cues.UNREAL_TITLE.search(above) and not above.endswith(("=", "(", "[", ",")):
            yield line, found[0].lstrip("#> \t")
    is_output = not language and cues.RESULTS_TITLE.search(f"{titles} {code[:_LONGEST_LINE]}")
    if is_output and not re.search("[{}]", code):
        yield from _lines(code)


def _lines(code: str) -> Iterator[tuple[int, str]]:
    """Each line of figures, behind the line of words that heads it."""
    heading = None
    for line, text in enumerate(code.split("\n")):
        if len(text) > _LONGEST_LINE:
            continue
        if FIGURE.search(text):
            yield line, f"{heading}, {text.strip()}" if heading else text.strip()
        elif re.search(r"[^\W_]", text):
            heading = cues.name_in(text)
