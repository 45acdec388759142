"""One pass of one configuration over a test set."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, INPUTS, QUESTION, REFERENCE, STAGES, Metric
from ragaskit.study import fingerprint
from ragaskit.study.fingerprint import Digests
from ragaskit.wording import Phrase, Wording, phrase

TEXTS = pd.ArrowDtype(pa.list_(pa.string()))  # the type of a column whose cells are lists of text
VERDICT_COLUMNS = ["row", "metric", "statement", "verdict", "reason"]
EXCLUDED = "excluded"  # the cause of a score that the user chose not to ask for
_LONGEST_DETAIL = 80


def cause_phrase(cause: str) -> Phrase:
    """A missing score's cause in words. The codes are the keys of the `causes` wording."""
    code, _, detail = cause.partition(": ")
    if code not in Wording().template("causes"):
        return phrase("causes.other", detail=cause[:_LONGEST_DETAIL])
    return phrase(f"causes.{code}", detail=detail[:_LONGEST_DETAIL])


@dataclass(frozen=True)
class Origin:
    """Where a run was read from, and what was read as what."""

    path: Path | None = None
    sha256: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # our name: the source's name
    ignored: tuple[str, ...] = ()
    notes: tuple[Phrase, ...] = ()


@dataclass(frozen=True)
class StoredAverage:
    """A mean that a file stored beside its rows. The audit checks it against them."""

    config: str
    metric: str
    value: str  # as it was written, since its digits state its precision: "0.40", "85%"
    source: str  # such as "results.json: summary.faithfulness"

    @property
    def text(self) -> str:
        return f"{self.metric}: {self.value}"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The tables `rows`, `scores`, `causes` and `shared` line up, on the index 0, 1, 2…"""

    config: str
    # `question_id`; then the inputs under RAGAS's names; then anything else.
    rows: pd.DataFrame
    # A column of floats per metric.
    scores: pd.DataFrame
    replay: int = 1
    # For some metrics, why a score is missing: a code, or "code: detail".
    causes: pd.DataFrame = field(default_factory=pd.DataFrame)
    # For some metrics, whether the score rests on a reply that another configuration also used.
    shared: pd.DataFrame = field(default_factory=pd.DataFrame)
    verdicts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=VERDICT_COLUMNS))
    # Scores are comparable only if `model`, `prompts` and `sampling` agree. Empty when unknown.
    judge: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin = Origin()
    # What a slice remembers of the whole: its rows' `places`, and the scales of its metrics.
    places_in_whole: Digests | None = None
    scales: Mapping[str, Metric] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def places(self) -> Digests:
        """Each row's place, as a key. Row 7 of 20 is not row 7 of 23."""
        if self.places_in_whole is not None:
            return self.places_in_whole
        length = np.full(len(self), len(self), np.uint64)
        return fingerprint.combine([length, np.arange(len(self), dtype=np.uint64)])

    @cached_property
    def empty_reference(self) -> NDArray[np.bool_]:
        if REFERENCE not in self.rows:
            return np.zeros(len(self), dtype=bool)
        return references.is_empty(self.rows[REFERENCE])

    @property
    def empty_references(self) -> int | None:
        return int(self.empty_reference.sum()) if REFERENCE in self.rows else None

    @cached_property
    def digests(self) -> dict[str, Digests]:
        """Each row's fingerprint of each input that the run has."""
        # A column with nothing in it was not saved, which is not the same as being equal.
        saved = [name for name in INPUTS if name in self.rows]
        known = [name for name in saved if name == REFERENCE or self.rows[name].notna().any()]
        found = {name: fingerprint.digest(self.rows[name]) for name in known}
        if REFERENCE in found:
            # A trip through CSV turns "" into nan, and the test set is still the same.
            found[REFERENCE][self.empty_reference] = fingerprint.BLANK
        return found

    @cached_property
    def row_fingerprints(self) -> dict[str, Digests | None]:
        asked = [self.digests[name] for name in STAGES["testset"] if name in self.digests]
        return {
            "testset": fingerprint.combine(asked) if asked else None,
            "retrieval": self.digests.get(CONTEXTS),
            "answers": self.digests.get(ANSWER),
        }

    @cached_property
    def fingerprints(self) -> dict[str, str | None]:
        """The whole run's fingerprints. Each row's content stays tied to its question."""
        asked = [self.digests[QUESTION]] if QUESTION in self.digests else []
        return {
            stage: None
            if rows is None
            else fingerprint.of_rows(fingerprint.combine([*asked, rows]))
            for stage, rows in self.row_fingerprints.items()
        }

    def printed(self, metric: str) -> dict[str, Any]:
        """A metric's mean as RAGAS prints it, and the count that RAGAS leaves out."""
        column, scores = self.origin.columns.get(metric, metric), self.scores[metric]
        return {"metric": metric, "column": column, "scored": scores.count(), "mean": scores.mean()}

    def take(self, keep: NDArray[np.bool_], metrics: list[str]) -> "Run":
        """The run with only these rows and metrics."""

        def cut(table: pd.DataFrame) -> pd.DataFrame:
            kept = table[[name for name in table.columns if name in metrics]]
            return kept.reindex(self.rows.index)[keep].reset_index(drop=True)

        at = self.verdicts["row"].to_numpy(dtype=int)
        verdicts = self.verdicts.assign(row=(np.cumsum(keep) - 1)[at])
        return replace(
            self,
            rows=self.rows[keep].reset_index(drop=True),
            places_in_whole=self.places[keep],
            scores=cut(self.scores),
            causes=cut(self.causes),
            shared=cut(self.shared),
            verdicts=verdicts[keep[at] & verdicts["metric"].isin(metrics)].reset_index(drop=True),
        )
