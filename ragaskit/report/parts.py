"""What a report is made from, and the form in which a feature adds to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ragaskit.checks.evidence import Evidence
from ragaskit.claims.result import ClaimResult
from ragaskit.render.blocks import Block, Point
from ragaskit.study import Study
from ragaskit.study.browser import Mark
from ragaskit.wording import Phrase, Wording


@dataclass(frozen=True)
class Request:
    """What `audit` was given, so far as the evidence does not hold it."""

    claims: Sequence[str | Path] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # Each document's SHA-256, taken when it was read: its author may be about to correct it.
    documents: Mapping[Path, str] = field(default_factory=dict)
    whole: Study | None = None  # of which `metrics` and `configs` chose a part
    scanned: str | None = None  # the folder or URL, when `scan` made the report
    passed_over: Mapping[str, Phrase] = field(default_factory=dict)  # by file, why


@dataclass(frozen=True)
class Audit:
    """All that a report says, in no language yet."""

    evidence: Evidence
    results: Sequence[ClaimResult] = ()
    request: Request = field(default_factory=Request)


@dataclass(frozen=True)
class Part:
    """What one feature adds to a report. Each function gives nothing when it has nothing to say."""

    key: str  # of its table, in the JSON
    table: Callable[[Audit, Wording], pd.DataFrame] | None = None
    points: Callable[[Audit, Wording], Iterable[Point]] | None = None  # of the conclusion
    blocks: Callable[[Audit, Wording], Iterable[Block]] | None = None  # its section, with heading
    marks: Callable[[Audit, Wording], Iterable[Mark]] | None = None  # filters of the questions
