"""Finding the runs that were saved more than once."""

from collections.abc import Callable, Iterable

import numpy as np

from ragaskit.catalogue import ID, METRICS, QUESTION
from ragaskit.study import Run, Study

_ROUNDING = 6e-4  # one copy is often saved with three decimals
_UNSCORED = -9.0


def find_copies(runs: Iterable[Run], is_same: Callable[[Run, Run], bool]) -> dict[Run, Run]:
    """Map each run that repeats an earlier one's scores, in any order of rows, to that run.

    Two systems can well pass the same questions, so `is_same(run, earlier)` has the last word.
    """
    copies = {}
    originals: dict[Run, dict[str, np.ndarray]] = {}
    for run in runs:
        columns = np.sort(run.scores.to_numpy(float, na_value=_UNSCORED), axis=0).T
        scores = dict(zip(run.scores.columns, columns, strict=True))
        for earlier, earlier_scores in originals.items():
            if _has_scores(earlier_scores, scores) and is_same(run, earlier):
                copies[run] = earlier
                break
        else:
            originals[run] = scores
    return copies


def is_copy(study: Study, original: Study) -> bool:
    """Whether each of a study's runs repeats one of the original's, question by question."""

    def is_same(run: Run, earlier: Run) -> bool:
        return run in study.runs and _agree_on_each_question(run, earlier)

    copies = find_copies([*original.runs, *study.runs], is_same)
    return all(copies.get(run) in original.runs for run in study.runs)


def _agree_on_each_question(a: Run, b: Run) -> bool:
    """Whether two runs have the same scores row by row, as they are or once both are sorted."""
    metrics = a.scores.columns.intersection(b.scores.columns)
    a_scores = a.scores[metrics].to_numpy(float, na_value=_UNSCORED)
    b_scores = b.scores[metrics].to_numpy(float, na_value=_UNSCORED)
    if _are_close(a_scores, b_scores):
        return True
    key = QUESTION if QUESTION in a.digests and QUESTION in b.digests else ID
    a_order = a.rows[key].array.argsort(kind="stable")
    b_order = b.rows[key].array.argsort(kind="stable")
    return _are_close(a_scores[a_order], b_scores[b_order])


def _has_scores(original: dict[str, np.ndarray], copy: dict[str, np.ndarray]) -> bool:
    """Whether the original has the copy's scores on each listed metric, or else on each metric."""
    for metric in copy.keys() & METRICS.keys() or copy.keys():
        # A copy may have a metric under another name.
        names = [metric] if metric in original else original.keys() - copy.keys()
        if not any(_are_close(original[name], copy[metric]) for name in names):
            return False
    return bool(original.keys() & copy.keys())


def _are_close(a: np.ndarray, b: np.ndarray) -> bool:
    return len(a) == len(b) and not (abs(a - b) > _ROUNDING).any()
