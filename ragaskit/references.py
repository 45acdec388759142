"""What can be wrong with a reference answer, in English or Chinese."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.text import MISSING_WORDS, SPACES, sentences

_NO_ANSWER = [
    f"the answer to {first}given question is not present in {second}context{stop}"
    for first, second, stop in product(("", "the "), ("", "the "), ("", "."))
]

_CONJUNCTION = (
    r"\band\b|\bas well as\b|并且|以及|而且|(?<![总饱缓平柔温调])和|(?<![涉普提不波])及(?!时)"
)
_JOINER = re.compile(rf"[;；、]|{_CONJUNCTION}|，[并且]")
_BOUNDARY = re.compile(rf"[;；、]|，[并且]?|,(?!\d)|{_CONJUNCTION}")


def _are_among(references: pd.Series, texts: list[str]) -> NDArray[np.bool_]:
    """Flag the references that are one of these texts, apart from case and outer spaces."""
    cells = pc.utf8_trim(pa.array(references.astype("str")), SPACES).fill_null("")
    # Few references are short enough to match, and looking only at those is far quicker.
    found = np.asarray(pc.binary_length(cells)) <= max(len(text.encode()) for text in texts)
    if found.any():
        found[found] = pc.is_in(pc.ascii_lower(cells.filter(found)), pa.array(texts, cells.type))
    return found


def is_empty(references: pd.Series) -> NDArray[np.bool_]:
    """Flag the references that are null, blank, or a stand-in such as `nan` or `TODO`."""
    return _are_among(references, [*MISSING_WORDS, "[]"])


def says_no_answer(references: pd.Series) -> NDArray[np.bool_]:
    """Flag the sentence that RAGAS's generator writes as a reference when it finds no answer."""
    return _are_among(references, _NO_ANSWER)


def compound_points(reference: str) -> list[str]:
    """Split one sentence that holds several requirements. Any other reference gives no parts.

    A judge tends to make one statement of such a sentence, and then scores it all or nothing.

    >>> compound_points("合同应当包含标的、数量和价款。")
    ['合同应当包含标的', '数量', '价款']
    """
    if not _JOINER.search(reference) or len(sentences(reference)) > 1:
        return []
    parts = (part.strip(" \n.。") for part in _BOUNDARY.split(reference))
    points = [part for part in parts if part]
    # Two short parts are more often a name, such as "Smith and Sons", than two requirements.
    clauses = sum(
        len(point.split()) >= 4 or len(re.findall("[一-鿿]", point)) >= 5 for point in points
    )
    return points if len(points) >= 3 or clauses == 2 else []
