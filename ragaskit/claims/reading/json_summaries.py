"""Claims in a JSON summary, where the keys that lead to a number are its captions."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ragaskit import limits
from ragaskit.claim import Claim
from ragaskit.claims.reading import captions
from ragaskit.claims.reading.captions import Caption, combined, read_caption
from ragaskit.claims.reading.cells import Cell, read_cells
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import narrow, only
from ragaskit.claims.reading.tables import Table, read_table
from ragaskit.errors import InputError
from ragaskit.readers.records import has_question, name_of
from ragaskit.readers.sheet import Route


def read_json(text: str, file: str, known: Known) -> list[Claim]:
    try:
        # Numbers stay as they were written, since trailing zeros state precision.
        tree = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    found = list(_walk(tree, (), Caption(), known))
    cells = [each for each in found if isinstance(each, Cell)]
    claims = read_cells(cells) + [each for each in found if isinstance(each, Claim)]
    return [replace(claim, source=f"{file}: {claim.source}") for claim in claims]


def _walk(node: Any, route: Route, about: Caption, known: Known) -> Iterator[Cell | Claim]:
    limits.require_within("its nesting", len(route), limits.NESTING)
    if not about.is_level:
        return
    if isinstance(node, str):
        yield Cell(narrow(node).strip(), about, ".".join(route))
    elif _is_a_summary(node):
        about = combined([about, _own_caption(node, about)])
        for key, child in node.items():
            yield from _walk(
                child, (*route, key), combined([about, read_caption(key, known)]), known
            )
    elif isinstance(node, list) and (records := list(filter(_is_a_summary, node))):
        is_flat = not any(isinstance(v, dict | list) for each in records for v in each.values())
        if is_flat and about == Caption(questions=about.questions):
            for claim in read_table(_table(records, route, known), known, Caption()):
                yield replace(claim, questions=claim.questions or about.questions)
        else:
            for number, record in enumerate(records, 1):
                yield from _walk(record, (*route, str(number)), about, known)


def _is_a_summary(node: Any) -> bool:
    """Whether this is an object, and not one question's. `"questions": 20` asks nothing."""
    return isinstance(node, dict) and not has_question(
        {key: value for key, value in node.items() if not captions.names_a_count(key)}
    )


def _own_caption(node: dict[str, Any], outer: Caption) -> Caption:
    """What an object says of itself: `"config": "hybrid"`, `"num_questions": 23`."""
    counts = (captions.whole_number(str(node[key])) for key in node if captions.names_a_count(key))
    label = name_of(node)
    return Caption(
        label=None if label == outer.label else label, questions=only(set(filter(None, counts)))
    )


def _table(records: list[dict[str, Any]], route: Route, known: Known) -> Table:
    keys = list(dict.fromkeys(key for record in records for key in record))
    limits.require_within("the number of columns", len(keys), 200)
    # A table has its names to the left of its figures.
    keys.sort(key=lambda k: bool(read_caption(k, known).metric) or k in ("score", "value", "mean"))
    rows = [[str(record.get(key) or "") for key in keys] for record in records]
    return Table(keys, rows, [".".join([*route, str(n)]) for n in range(1, len(rows) + 1)])
