"""Finding and reopening saved scorecards."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ragaskit import limits
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text
from ragaskit.readers.sources import load
from ragaskit.scorecards.card import FOLDER, FORMAT, Grade, Scorecard
from ragaskit.wording import LANGUAGES, Wording

_LARGEST = 64 * limits.MB


class _NotAScorecardError(InputError):
    pass


def reopen(
    evaluation_id: str | os.PathLike[str],
    folder: str | os.PathLike[str] = FOLDER,
    *,
    lang: str | None = None,
) -> Scorecard:
    """A scorecard that was kept in `folder`, by its id; or any saved as JSON, by its path.

    >>> import tempfile, ragaskit as rk
    >>> card = rk.scorecards.knowledge_base(["Hold Reset."])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = card.keep(folder)
    ...     rk.scorecards.reopen(card.evaluation_id, folder).to_dict() == card.to_dict()
    True
    """
    path = Path(evaluation_id).expanduser()
    if path.suffix.lower() == ".json":
        with error_context(path):
            card = _read(path)
    else:
        cards = kept_in(folder)
        if str(evaluation_id) not in cards:
            latest = ", ".join(list(cards)[-5:]) or "none"
            raise InputError(f"{folder} has no scorecard {str(evaluation_id)!r}; latest: {latest}")
        card = cards[str(evaluation_id)]
    return replace(with_study(card), lang=Wording(lang or card.lang).lang)


def kept_in(folder: str | os.PathLike[str]) -> dict[str, Scorecard]:
    """A folder's scorecards by id, oldest first. Its other JSON files are passed over."""
    with error_context(folder):
        paths = [path for path in Path(folder).expanduser().iterdir() if path.suffix == ".json"]
    cards = []
    for path in paths:
        with error_context(path):
            try:
                cards.append(_read(path))
            except _NotAScorecardError:
                continue
    return {card.evaluation_id: card for card in sorted(cards, key=lambda c: c.evaluated_at)}


def with_study(card: Scorecard) -> Scorecard:
    """A card that was read from a file, with the per-question scores kept beside it."""
    scores = card.sources[0].with_name(f"{card.evaluation_id}.parquet")
    return replace(card, study=load(scores)) if scores.is_file() else card


def _read(path: Path) -> Scorecard:
    if path.stat().st_size > _LARGEST:
        raise _NotAScorecardError(f"its size is over the limit of {_LARGEST // limits.MB} MB")
    text = read_text(path)
    if '"evaluation_id"' not in text:
        raise _NotAScorecardError("it is not a ragaskit scorecard")
    try:
        return replace(_from_dict(json.loads(text)), sources=(path,))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(
            f"the scorecard is damaged: {' '.join(str(error).split()):.200}"
        ) from error


def _from_dict(data: Any) -> Scorecard:
    from pydantic import TypeAdapter  # only reopening needs it, and it is slow to import

    if "format" not in data:
        raise _NotAScorecardError("it is not a ragaskit scorecard")
    if data["format"] != FORMAT:
        raise InputError(f"it has scorecard format {data['format']}; upgrade ragaskit to read it")
    checked = TypeAdapter(Grade).validate_python
    grades = {lang: checked(data | data["translations"].get(lang, {})) for lang in LANGUAGES}
    for grade in grades.values():
        # The id becomes a file's name, and a dimension's name is looked up in the wording.
        if not re.fullmatch(r"[\w-]+", grade.evaluation_id):
            raise ValueError(f"its id is {grade.evaluation_id!r}")
        if unknown := {d.name for d in grade.dimensions} - set(
            Wording().template("scorecards.name")
        ):
            raise ValueError(f"no dimension is called {unknown.pop()!r}")
    return Scorecard(grades, Wording(data["lang"]).lang, cards=list(map(_from_dict, data["cards"])))
