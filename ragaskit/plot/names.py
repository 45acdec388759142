"""Users' names, cut to fit beside a plot and still told apart."""

import re
from collections.abc import Sequence
from itertools import takewhile

from rich.cells import cell_len

from ragaskit.text import printable

LONGEST = 30


def short(name: str, longest: int = LONGEST) -> str:
    """A name on one line. A long one loses its middle, since names tend to differ at an end."""
    line = " ".join(printable(name).split())
    if cell_len(line) <= longest:
        return line
    keep = next(n for n in range(longest // 2, 0, -1) if cell_len(line[:n] + line[-n:]) < longest)
    return f"{line[:keep]}…{line[-keep:]}"


def shortened(names: Sequence[str], longest: int = LONGEST) -> dict[str, str]:
    """A different label for each name. Long names first lose the words that all of them share.

    >>> list(shortened(["bge-large_512_top5", "bge-large_256_top5"], 12).values())
    ['…large_512…', '…large_256…']
    """
    labels = list(names)
    if len(names) > 1 and max(map(cell_len, names)) > longest:
        words = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in names]
        spare = min(map(len, words)) - 1
        head = min(_shared(words), spare)
        tail = min(_shared([own[::-1] for own in words]), spare - head)
        head = max(head - 2, 0)  # the word before a number tends to say what it is
        labels = [
            "…" * (head > 0) + "".join(own[head : len(own) - tail]) + "…" * (tail > 0)
            for own in words
        ]
    labels = [short(label, longest) for label in labels]
    return {
        name: label if labels.count(label) == 1 else f"{label} ({number})"
        for number, (name, label) in enumerate(zip(names, labels, strict=True), 1)
    }


def _shared(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))
