"""Which rows, in which runs, are the same question."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ragaskit.catalogue import ID, QUESTION, REFERENCE
from ragaskit.study import fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.study.run import Run

_NON_BREAKING = "[\xa0\u2007\u202f]"


def question_keys(runs: Sequence[Run]) -> list[NDArray[np.intp]]:
    """Number the questions 0, 1, 2… across all runs: by their text, else by their id."""
    worded = [run for run in runs if QUESTION in run.digests]
    texts = {run: _wording(run, QUESTION) for run in worded}
    homonyms = _homonyms(texts)
    keys = {run: _by_text(run, texts[run], homonyms) for run in worded}
    unworded = [run for run in runs if run not in keys]
    if unworded:
        keys |= _through_ids(unworded, keys)
    codes, _ = pd.factorize(np.concatenate([keys[run] for run in runs]))
    return np.split(codes, np.cumsum([len(run) for run in runs])[:-1])


def question_ids(keys: Mapping[Run, NDArray[np.intp]]) -> NDArray[np.object_]:
    """Give each key an id of its own: the one that it has in the first run that asks it.

    Test sets tend to number their questions from 1, so an id that is taken becomes `config:id`.
    """
    ids: list[str] = []
    taken: set[str] = set()
    for run, own_keys in keys.items():
        # Keys are numbered in order of appearance, so a first appearance is a new highest.
        highest = np.maximum.accumulate(np.append(len(ids) - 1, own_keys))
        for own in run.rows[ID].iloc[np.flatnonzero(np.diff(highest))].tolist():
            id_ = own
            if id_ in taken:
                id_ = f"{run.config}:{own}"
            while id_ in taken:
                id_ = f"{id_}:{len(ids) + 1}"
            ids.append(id_)
            taken.add(id_)
    return np.array(ids, dtype=object)


def has_only_row_numbers(run: Run) -> bool:
    return QUESTION not in run.digests and ID not in run.origin.columns


def _wording(run: Run, column: str) -> Digests:
    """A column's fingerprints, were its non-breaking spaces ordinary ones, as they look."""
    texts = run.rows[column].astype("str")
    odd = ~np.asarray(pc.string_is_ascii(pa.array(texts)).fill_null(True))
    if odd.any():
        odd[odd] = texts[odd].str.contains(_NON_BREAKING).to_numpy()
    if not odd.any():
        return run.digests[column]
    digests = run.digests[column].copy()
    digests[odd] = fingerprint.digest(texts[odd].str.replace(_NON_BREAKING, " ", regex=True))
    return digests


def _homonyms(texts: dict[Run, Digests]) -> Digests:
    """Wordings, such as "What does it cost?", that one run asks with different references."""
    found = [np.empty(0, np.uint64)]
    if all(REFERENCE in run.digests for run in texts):
        for run, text in texts.items():
            if pd.Index(text).is_unique:
                continue
            pairs = pd.DataFrame({QUESTION: text, REFERENCE: run.digests[REFERENCE]})
            asked = pairs.drop_duplicates()[QUESTION]
            found.append(asked[asked.duplicated()].to_numpy())
    return np.concatenate(found)


def _by_text(run: Run, text: Digests, homonyms: Digests) -> Digests:
    keys = text
    if len(homonyms):
        told_apart = fingerprint.combine([text, _wording(run, REFERENCE)])
        keys = np.where(np.isin(text, homonyms), told_apart, text)
    blank = text == fingerprint.BLANK
    return np.where(blank, _by_id(run), keys) if blank.any() else keys


def _by_id(run: Run) -> Digests:
    return fingerprint.digest(run.rows[ID]) if ID in run.origin.columns else run.places


def _through_ids(runs: list[Run], worded: dict[Run, Digests]) -> dict[Run, Digests]:
    """Keys for runs with no question text, borrowed from a run that has both id and text."""
    keys = {run: _by_id(run) for run in runs}
    for lender, lent in worded.items():
        known, first = np.unique(_by_id(lender), return_index=True)
        for run, ids in keys.items():
            at = pd.Index(known).get_indexer(pd.Index(ids))
            keys[run] = np.where(at >= 0, lent[first[at]], ids)
    return keys
