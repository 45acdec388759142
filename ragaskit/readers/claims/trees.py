"""Claims in a JSON summary, where the keys that lead to a number are its captions."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ragaskit.catalogue import QUESTION, plain_name
from ragaskit.claim import Claim
from ragaskit.errors import InputError
from ragaskit.readers import limits, names
from ragaskit.readers.claims.captions import (
    Caption,
    combined,
    names_a_count,
    read_caption,
    whole_number,
)
from ragaskit.readers.claims.cells import Cell, read_cells
from ragaskit.readers.claims.drafts import Known
from ragaskit.readers.claims.figures import narrow, only
from ragaskit.readers.claims.tables import Table, read_table

_NAME_KEYS = ("config", "configuration", "experiment", "variant", "system", "method", "name")


def read_json(text: str, file: str, known: Known) -> list[Claim]:
    try:
        # Numbers stay as they were written, since trailing zeros state precision.
        tree = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    except RecursionError as error:
        raise InputError(f"its nesting is over the limit of {limits.NESTING}") from error
    found = list(_walk(tree, (), Caption(), file, known))
    cells = [each for each in found if isinstance(each, Cell)]
    return read_cells(cells) + [each for each in found if isinstance(each, Claim)]


def _walk(
    node: Any, route: tuple[str, ...], about: Caption, file: str, known: Known
) -> Iterator[Cell | Claim]:
    limits.require_within("its nesting", len(route), limits.NESTING)
    if not about.is_level:
        return
    if isinstance(node, str):
        yield Cell(narrow(node).strip(), about, f"{file}: {'.'.join(route)}")
    elif isinstance(node, dict) and not _is_a_question(node):
        about = combined([about, _own_caption(node, about)])
        for key, child in node.items():
            caption = read_caption(key, known)
            yield from _walk(child, (*route, key), combined([about, caption]), file, known)
    elif isinstance(node, list):
        records = [each for each in node if isinstance(each, dict) and not _is_a_question(each)]
        if records and about == Caption(questions=about.questions) and all(map(_is_flat, records)):
            yield from _records(records, route, about, file, known)
            return
        for number, record in enumerate(records, 1):
            yield from _walk(record, (*route, str(number)), about, file, known)


def _is_a_question(record: dict[str, Any]) -> bool:
    roles = (names.role_of(key) for key, value in record.items() if isinstance(value, str))
    return any(role and role[0] == QUESTION and role[1] < 100 for role in roles)


def _is_flat(record: dict[str, Any]) -> bool:
    return not any(isinstance(value, dict | list) for value in record.values())


def _own_caption(node: dict[str, Any], outer: Caption) -> Caption:
    """What an object says of itself: `"config": "hybrid"`, `"num_questions": 23`."""
    texts = {key: value for key, value in node.items() if isinstance(value, str)}
    counts = {
        n for key, value in texts.items() if names_a_count(key) and (n := whole_number(value))
    }
    label = next((value for key, value in texts.items() if plain_name(key) in _NAME_KEYS), None)
    return Caption(label=None if label == outer.label else label, questions=only(counts))


def _records(
    records: list[dict[str, Any]], route: tuple[str, ...], about: Caption, file: str, known: Known
) -> Iterator[Claim]:
    keys = list(dict.fromkeys(key for record in records for key in record))
    # A table has its names to the left of its figures.
    keys.sort(
        key=lambda key: bool(read_caption(key, known).metric) or key in ("score", "value", "mean")
    )
    limits.require_within("the number of columns", len(keys), 200)
    rows = [[str(record.get(key) or "") for key in keys] for record in records]
    sources: list[str | None] = [
        f"{file}: {'.'.join([*route, str(n)])}" for n in range(1, len(rows) + 1)
    ]
    for claim in read_table(Table(keys, rows, sources), known, Caption()):
        yield replace(claim, questions=claim.questions or about.questions)
