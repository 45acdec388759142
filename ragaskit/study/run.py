"""One pass of one configuration over a test set."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ragaskit import references
from ragaskit.catalogue import (
    ANSWER,
    CONTEXTS,
    ID,
    INPUTS,
    KEYWORDS,
    METRICS,
    QUESTION,
    REFERENCE,
    STAGES,
    TITLES,
    Metric,
)
from ragaskit.stats import Flags
from ragaskit.study import fingerprint
from ragaskit.study import scales as scaling
from ragaskit.study.fingerprint import Digests
from ragaskit.wording import Phrase, Wording, phrase

TEXTS = pd.ArrowDtype(pa.list_(pa.string()))  # the type of a column whose cells are lists of text
LIST_COLUMNS = (CONTEXTS, TITLES, KEYWORDS)
VERDICT_COLUMNS = ["row", "metric", "statement", "verdict", "reason"]
EXCLUDED = "excluded"  # the cause of a score that the user chose not to ask for
SETTLED = "settled"  # the cause of a score that was not needed, as the answer was already clear
_LONGEST_DETAIL = 80
# Copying an empty table takes a fraction of the time of making one.
_NO_COLUMNS, _NO_VERDICTS = pd.DataFrame(), pd.DataFrame(columns=VERDICT_COLUMNS)


def cause_phrase(cause: str) -> Phrase:
    """Put a missing score's cause into words. The codes are the keys of the `causes` wording."""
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
    options: Mapping[str, Any] = field(default_factory=dict)  # what `load` was told about it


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


@dataclass(frozen=True)
class Provenance:
    """When a run was made, from which code, and why. None stands for unknown."""

    made_at: str | None = None  # ISO 8601, in UTC
    commit: str | None = None  # ends in "-dirty" if tracked files had been edited
    note: str | None = None
    replay: int | None = None  # the number that it was judged under
    version: int | None = None  # 1, 2… among a store's runs of the same name
    superseded: bool = False  # the store has a later run of that name

    @classmethod
    def now(cls, note: str | None = None) -> "Provenance":
        """Record this moment, and the git commit of the working directory if it has one."""
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        try:
            commit = subprocess.run(command, capture_output=True, text=True, timeout=5).stdout
        except (OSError, subprocess.TimeoutExpired):
            commit = ""
        return cls(datetime.now(UTC).isoformat(timespec="seconds"), commit.strip() or None, note)


@dataclass(frozen=True)
class Stopping:
    """The rule under which a metric was judged only until its comparison was settled."""

    alpha: float
    family: int
    early: bool
    baseline: str


class JudgeUsed(NamedTuple):
    """What must be equal for two runs' scores on a metric to be comparable."""

    model: str | None
    prompts: str | None
    sampling: str | None
    embedding_model: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """One pass of one configuration over a test set. A Study has them in `runs`.

    The tables `rows`, `scores`, `causes` and `shared` line up, on the index 0, 1, 2…

    Attributes
    ----------
    config : str
        The configuration's name.
    replay : int
        The pass's number within its configuration, from 1.
    rows : DataFrame
        `question_id`, then the inputs under RAGAS's names, then any other columns.
    scores : DataFrame
        A column of floats per metric, with NaN where there is no score.
    causes : DataFrame
        For some metrics, why a score is missing: a code, or "code: detail".
    shared : DataFrame
        For some metrics, whether the score rests on a reply that another run also used.
    verdicts : DataFrame
        A row per statement that the judge ruled on, if those were recorded.
    judge, settings : dict
        What is known of the judge, and of the system that answered.
    scales : dict
        The metrics whose scale and direction were declared. `Study.metrics` infers the others.
    origin, provenance
        Where the run was read from; and when it was made, from which commit, and why.
    fingerprints : dict
        Twelve hex digits each for the `testset`, the `retrieval` and the `answers`.

    Examples
    --------
    >>> import ragaskit as rk
    >>> (run,) = rk.load({"dense": {"question": ["Who signs?"], "faithfulness": [0.5]}}).runs
    >>> run
    <Run dense, replay 1: 1 row, scored on faithfulness>
    """

    config: str
    rows: pd.DataFrame
    scores: pd.DataFrame
    replay: int = 1
    causes: pd.DataFrame = field(default_factory=_NO_COLUMNS.copy)
    shared: pd.DataFrame = field(default_factory=_NO_COLUMNS.copy)
    verdicts: pd.DataFrame = field(default_factory=_NO_VERDICTS.copy)
    judge: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    origin: Origin = Origin()
    scales: Mapping[str, Metric] = field(default_factory=dict)
    provenance: Provenance = Provenance()
    stopping: Mapping[str, Stopping] = field(default_factory=dict)  # by metric
    # A slice remembers its rows' `places` in the whole.
    places_in_whole: Digests | None = None

    @classmethod
    def from_table(
        cls,
        config: str,
        rows: pd.DataFrame | Mapping[str, Any],
        scores: pd.DataFrame | Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> "Run":
        """Make a run from columns that already have their proper names. Nothing is guessed."""
        table = pd.DataFrame(rows).reset_index(drop=True)
        numbers = pd.DataFrame(scores, dtype=float).reset_index(drop=True).reindex(table.index)
        fields.setdefault("origin", Origin(columns={name: name for name in (*table, *numbers)}))
        if ID not in table:
            table.insert(0, ID, table.index + 1)
        for name in table.columns.intersection([ID, *INPUTS]):
            if name in LIST_COLUMNS:
                lists = pa.array(table[name], TEXTS.pyarrow_dtype, from_pandas=True)
                table[name] = pd.Series(lists, dtype=TEXTS)
            else:
                table[name] = table[name].astype("str")
        return cls(config, table, numbers, **fields)

    def __len__(self) -> int:
        return len(self.rows)

    def __dir__(self) -> list[str]:
        """What Tab offers. The rest serves the checks."""
        tables = ["rows", "scores", "causes", "shared", "verdicts"]
        about = ["config", "replay", "judge", "settings", "scales", "origin", "provenance"]
        return [*tables, *about, "fingerprints"]

    def __repr__(self) -> str:
        rows = "1 row" if len(self) == 1 else f"{len(self):,} rows"
        metrics = list(self.scores.columns)
        scored = f"scored on {', '.join(metrics)}" if metrics else "not scored"
        return f"<Run {self.config}, replay {self.replay}: {rows}, {scored}>"

    @property
    def places(self) -> Digests:
        """Each row's place, as a key. Row 7 of 20 is not row 7 of 23."""
        if self.places_in_whole is not None:
            return self.places_in_whole
        length = np.full(len(self), len(self), np.uint64)
        return fingerprint.combine([length, np.arange(len(self), dtype=np.uint64)])

    @cached_property
    def empty_reference(self) -> Flags:
        if REFERENCE not in self.rows:
            return np.zeros(len(self), dtype=bool)
        return references.is_empty(self.rows[REFERENCE])

    @property
    def empty_references(self) -> int | None:
        return int(self.empty_reference.sum()) if REFERENCE in self.rows else None

    @cached_property
    def digests(self) -> dict[str, Digests]:
        """Each row's fingerprint of each input that the run has."""
        found = {}
        for name in INPUTS:
            # A column with nothing in it was not saved, which is not the same as being equal.
            column = self.rows.get(name)
            if column is not None and (name == REFERENCE or not column.array.isna().all()):
                found[name] = fingerprint.digest(column)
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
        whole: dict[str, str | None] = dict.fromkeys(self.row_fingerprints)
        for stage, rows in self.row_fingerprints.items():
            if rows is not None:
                whole[stage] = fingerprint.of_rows(fingerprint.combine([*asked, rows]))
        return whole

    def judge_of(self, metric: str) -> JudgeUsed | None:
        """Return the part of the judge that a metric uses; None if it uses none, or is unknown.

        A server's port is left out, since the same model is often served on another.
        """
        facts = self.scales.get(metric) or METRICS.get(metric) or Metric(metric)
        sampling = dict(self.judge.get("sampling") or {})
        embedder = sampling.pop("embedding_model", None)
        chats, embeds = facts.judged, facts.cosine
        if metric in self.judge.get("uses", {}):
            uses = self.judge["uses"][metric]
            chats, embeds = "chat" in uses, "embeddings" in uses
        if not embeds:
            embedder = None
        if not chats or not self.judge.get("model"):
            return JudgeUsed(None, None, None, embedder) if embedder else None
        if "endpoint" in sampling:
            sampling["endpoint"] = re.sub(r":\d+$", "", str(sampling["endpoint"]))
        settings = json.dumps(sampling, sort_keys=True, default=str) if sampling else None
        return JudgeUsed(str(self.judge["model"]), self._prompts_of(metric), settings, embedder)

    def _prompts_of(self, metric: str) -> str | None:
        """Name the family of prompts, with a hash where this metric's are the user's own."""
        # Version 0.1 listed the changed metrics after the family's name.
        family, _, listed = str(self.judge.get("prompts", "")).partition(", with a changed ")
        own = self.judge.get("prompt_hashes", {}).get(metric)
        changed = metric in self.judge.get("changed", {}) or f"{metric} {own}" in listed.split(", ")
        if own and (changed or metric not in METRICS):
            return f"{family} {own}"
        return family or None

    def facts(self) -> dict[str, Any]:
        """Give the scales, provenance and stopping rules as JSON data, for a store or export."""
        provenance = {key: value for key, value in asdict(self.provenance).items() if value}
        facts = {
            "scales": scaling.to_plain(self.scales),
            "provenance": provenance,
            "stopping": {metric: asdict(rule) for metric, rule in self.stopping.items()},
        }
        return {key: value for key, value in facts.items() if value}

    def with_facts(self, facts: Mapping[str, Any]) -> "Run":
        """Put back what `facts` gave. Older files lack some of it, or all."""
        return replace(
            self,
            scales=scaling.from_plain(facts.get("scales", {})),
            provenance=Provenance(**facts.get("provenance", {})),
            stopping={name: Stopping(**rule) for name, rule in facts.get("stopping", {}).items()},
        )

    def printed(self, metric: str) -> dict[str, Any]:
        """Give a metric's mean as RAGAS prints it, and the count that RAGAS leaves out."""
        column, scores = self.origin.columns.get(metric, metric), self.scores[metric]
        return {"metric": metric, "column": column, "scored": scores.count(), "mean": scores.mean()}


def run_labels(runs: Iterable[Run]) -> dict[Run, str]:
    """Name each run for display: `dense`, or `hybrid #2` where there are several replays."""
    distinct = dict.fromkeys(runs)
    replays = Counter(run.config for run in distinct)
    return {
        run: f"{run.config} #{run.replay}" if replays[run.config] > 1 else run.config
        for run in distinct
    }
