"""The types that pass between the steps.

A `Claim` has one or two `Quote`s, each a `Printed` number. It stands in a `Passage`, such as a
table, within a `Section`. Linking gives each quote a `Tie`, and a verdict is a `ClaimResult`.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Literal

import pandas as pd

from ragaskit.catalogue import CONFIG, QUESTION, Metric
from ragaskit.errors import InputError
from ragaskit.stats.lattice import PrintedValue
from ragaskit.study import Run, Study
from ragaskit.wording import Phrase, phrase

BEFORE, AFTER = "before", "after"  # the labels of a change's sides, when the author gives none
JOINED = (CONFIG, "")  # as the part of a tie: the rows of all configurations together

HOW_TO_WRITE = (
    "Write it as METRIC: [CONFIG] VALUE [-> [CONFIG] VALUE] [n=N], such as "
    "'context_recall: hybrid 0.35 -> hybrid_rerank 0.40 n=23'"
)

_NUMBER = re.compile(r"(\d{0,3})(?:[.,](\d{1,20}))?\s*(%?)")
_FILE_AND_KEY = re.compile(r"(.*?\.[A-Za-z]+): ")


@dataclass(frozen=True)
class Printed:
    """A number with the precision that its digits state: `0.40` is not `0.4`."""

    text: str
    value: Fraction = field(compare=False)
    unit: Fraction = field(compare=False)  # the worth of the last digit

    def on_scale(self, metric: Metric) -> PrintedValue:
        """The value and the worth of its last digit, on the metric's scale."""
        if self.text.endswith("%") and metric.high == 100:
            return self.value * 100, self.unit * 100
        if self.unit >= metric.span:
            # Nobody rounds 0.55 to "1": a bare 0 or 1 has only lost its zeros.
            return self.value, self.unit / 100
        return self.value, self.unit

    def agrees_with(self, other: "Printed") -> bool:
        """Whether the two could be one number, printed to different lengths."""
        return abs(self.value - other.value) <= max(self.unit, other.unit) / 2


@lru_cache(maxsize=2**14)
def parse_number(text: str) -> Printed:
    """Read `0.40`, `0,40` or `40%`."""
    match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if not match or not (match[1] or match[2]):
        raise InputError(f"{text!r} is not a score such as 0.40, 0,40 or 40%")
    whole, decimals, percent = match.groups("")
    unit = Fraction(1, 10 ** len(decimals) * (100 if percent else 1))
    return Printed(match[0], int(whole + decimals) * unit, unit)


@dataclass(eq=False)
class Section:
    """What stands under a heading, or under a line that introduces a list or a table."""

    title: str = ""
    parent: "Section | None" = None
    name: str | None = None  # `Hybrid`, for the title `2.1 Results for Hybrid (23 questions)`
    holds: Literal["means", "categories", "no means"] = "means"
    counts: set[int] = field(default_factory=set)  # of questions, stated in its own text
    files: set[str] = field(default_factory=set)  # the data files named anywhere within it
    level: int | None = 0  # of its heading: 0 for the whole document, None under a paragraph
    sentences: list[str] = field(default_factory=list)  # of the text under its heading
    outline: "list[Section]" = field(default_factory=list)  # of a document: all its headings

    @property
    def heading(self) -> "Section":
        """The nearest section that has a heading, or else the whole document."""
        return next(each for each in self.chain() if each.level is not None)

    def chain(self) -> "list[Section]":
        """This section and those around it, the nearest first."""
        sections = [self]
        while sections[-1].parent:
            sections.append(sections[-1].parent)
        return sections


# `typed` is what the user gave directly, `output` what a program printed, and `stored` an average
# in a file of results.
Kind = Literal["typed", "sentence", "list", "table", "output", "stored"]


@dataclass(eq=False)
class Passage:
    """Numbers that were published together: a table, a list, a printed dict or a sentence."""

    kind: Kind
    document: str | None = None
    section: Section = field(default_factory=Section)
    rows: list[list[str]] = field(default_factory=list)  # a table as printed, header first

    @property
    def is_in_readme(self) -> bool:
        return (self.document or "").rpartition("/")[2].lower().startswith("readme")


@dataclass(frozen=True)
class Tie:
    """The rows that a number was linked to, and on what grounds."""

    config: str
    how: Phrase
    file: str | None = None
    part: tuple[str, str] | None = None  # a column and its value, for a mean over one category
    commit: str | None = None  # where an earlier version of the file gives the number
    stale: bool = False  # whether the document passes that version off as today's
    scanned: bool = False  # whether a scan found the rows, and nobody gave them

    @property
    def is_past(self) -> bool:
        """Whether the number rightly records an earlier run."""
        return bool(self.commit) and not self.stale


@dataclass(eq=False)
class Quote:
    """One published number, with all that its author says about it."""

    number: Printed
    label: str | None = None  # the configuration as the author wrote it
    hint: str | None = None  # words or a footnote mark beside the number; it may be a name
    category: str | None = None
    metric: str = ""  # the catalogue's or the study's name, else the author's
    written: str = ""  # the metric's name as the author wrote it
    questions: int | None = None  # the count that the author stated
    cell: tuple[int, int] | None = None  # the row and column in its passage's table
    is_rough: bool = False  # `~0.98`, which may be confirmed but never called wrong
    has_note: bool = False  # its row has words in a column of notes
    tie: Tie | None = None  # set by `link`
    doubt: Phrase | None = None  # why `link` tied it to no rows

    @property
    def config(self) -> str | None:
        return self.tie.config if self.tie else None

    @property
    def rounded(self) -> float:
        """The number to two decimals, so that `0.83` and `0.833` count as the same."""
        return round(float(self.number.value), 2)

    @property
    def name(self) -> str | None:
        """The name to show for the number: `hybrid`, or `hybrid / leases` for a category."""
        return " / ".join(filter(None, [self.config or self.label, self.category])) or None


@dataclass(eq=False)
class Claim:
    """One quote states a level. Two state a change from the first to the second."""

    text: str  # the source's own words
    quotes: Sequence[Quote]
    passage: Passage
    source: str | None = None  # such as "README.md:12"
    count_is_remote: bool = False  # stated in another section, so perhaps about something else

    @property
    def metric(self) -> str:
        return self.quotes[-1].metric

    @property
    def questions(self) -> int | None:
        return self.quotes[-1].questions

    @property
    def place(self) -> str:
        """The source without the key within a data file: `a.json` for `a.json: summary.mrr`."""
        found = _FILE_AND_KEY.match(self.source or "")
        return found[1] if found else self.source or ""

    @property
    def is_change(self) -> bool:
        return len(self.quotes) == 2


Remedy = Literal["keep", "qualify", "correct", "recount", "relabel", "withdraw", "unknown"]


@dataclass(frozen=True)
class ClaimResult:
    """What the evidence says of one claim, and what its author should do."""

    claim: Claim
    verdict: str
    remedy: Remedy
    problem: Phrase  # what is wrong, or that nothing is
    evidence: Sequence[Phrase] = ()
    cite_as: Phrase | None = None
    cause: str | None = None  # the mistake, where one could be named
    measured: float = math.nan  # the level or the difference that the rows give
    impact: Phrase | None = None  # set where a correction changes more than the digits

    @property
    def failed(self) -> bool:
        return self.remedy in ("correct", "recount", "relabel", "withdraw")


def stored_claims(study: Study) -> list[Claim]:
    """The averages that were stored beside a study's rows, as claims about those rows."""
    claims = []
    for stored in study.claims:
        tie = Tie(stored.config, phrase("claims.tie.stored"))
        quote = Quote(parse_number(stored.value), stored.config, metric=stored.metric, tie=tie)
        claims.append(Claim(stored.text, [quote], Passage("stored"), stored.source))
    return claims


def joined_run(runs: Sequence[Run]) -> Run | None:
    """The runs as one, if they are parts of one file with no question in common."""
    path = runs[0].origin.path
    if not path or any(QUESTION not in run.rows for run in runs):
        return None
    if pd.concat([run.rows[QUESTION] for run in runs]).duplicated().any():
        return None
    rows = pd.concat([run.rows for run in runs], ignore_index=True)
    return Run(path.stem, rows, pd.concat([run.scores for run in runs], ignore_index=True))
