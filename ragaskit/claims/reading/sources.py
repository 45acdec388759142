"""`read_claims`: every kind of source, read and tied to a study."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ragaskit import limits
from ragaskit.claim import Claim
from ragaskit.claims.reading import spreadsheets
from ragaskit.claims.reading.documents import read_blocks
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import FIGURE, in_range, narrow, scale_of
from ragaskit.claims.reading.json_summaries import read_json
from ragaskit.claims.reading.labels import Labels
from ragaskit.claims.reading.metric_names import MetricNames
from ragaskit.claims.reading.short_form import read_short_form
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text

Source = str | os.PathLike[str]

DOCUMENT_BYTES = 1 * limits.MB

_FORM = (
    "Write it as METRIC: [CONFIG] VALUE [-> [CONFIG] VALUE] [n=N], such as "
    "'context_recall: hybrid 0.35 -> hybrid_rerank 0.40 n=23'"
)
_TEXTS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".log", "")
_SHEETS = {
    ".csv": spreadsheets.read_delimited,
    ".tsv": spreadsheets.read_delimited,
    ".xlsx": spreadsheets.read_workbook,
}
_FILE_NAME = re.compile(r"[^\n]{1,1000}\.[A-Za-z]{2,8}|[^\s:]{0,1000}/[^\s:]{0,255}")
_BAD_COUNT = re.compile(r"\bn ?=(?! ?[1-9]\d*(?:,\d{3})*(?![\w%]|\.\d))", re.IGNORECASE)


@dataclass(frozen=True)
class Published:
    claims: list[Claim]
    documents: list[Path]  # the files that they were read from


def read_claims(
    claims: Source | Iterable[Source],
    configs: Sequence[str],
    metrics: Sequence[str],
    labels: Mapping[str, str] | None = None,
) -> Published:
    """Read short forms, sentences and documents, and tie their labels to the study's `configs`.

    `labels` maps an author's label to a configuration, where the names alone do not settle it.

    >>> text = "On 23 questions, recall was poor, but faithfulness rose from 0.71 to 0.78."
    >>> (claim,) = read_claims(text, ["dense", "hybrid"], [], {"after": "hybrid"}).claims
    >>> [(quote.number.text, quote.label, quote.config) for quote in claim.quotes]
    [('0.71', 'before', None), ('0.78', 'after', 'hybrid')]
    >>> claim.metric, claim.questions
    ('faithfulness', 23)
    """
    known = Known(MetricNames(metrics), Labels(configs, labels or {}))
    several = isinstance(claims, Iterable) and not isinstance(claims, str | bytes | Mapping)
    found: list[Claim] = []
    documents: list[Path] = []
    for source in claims if several else [claims]:  # type: ignore[union-attr]
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"a claim must be text or a path, not {type(source).__name__}. {_FORM}"
            )
        if isinstance(source, str) and not _is_file(source):
            found += _from_string(source, known)
        elif (path := Path(source).expanduser()) not in documents:
            documents.append(path)
            found += _from_file(path, known)
    return Published(known.labels.tie(found), documents)


def _is_file(text: str) -> bool:
    with suppress(OSError, ValueError, RuntimeError):
        return Path(text).expanduser().is_file()
    return False


def _from_string(text: str, known: Known) -> list[Claim]:
    limits.require_within("the length of a claim", len(text), DOCUMENT_BYTES)
    line = text.strip()
    shown = repr(line if len(line) <= 120 else line[:120] + "…")
    short = read_short_form(line, known, any_metric=True) if "\n" not in line else None
    claims = [short] if short else _from_text(text, None, known)
    if not claims and _FILE_NAME.fullmatch(line):
        raise InputError(f"{line}: there is no such file of claims")
    if not claims or ("\n" not in line and _BAD_COUNT.search(narrow(line))):
        raise InputError(f"no claim can be read from {shown}. {_FORM}")
    if not short and _leaves_a_figure(line, claims, known):
        raise InputError(f"only part of {shown} can be read as a claim. {_FORM}")
    for claim in claims:
        if not in_range(claim):
            low, high = scale_of(claim.metric)
            raise InputError(
                f"{claim.metric} lies between {low:g} and {high:g}, which {shown} does not; "
                f"a percentage needs its % sign. {_FORM}"
            )
    return claims


def _leaves_a_figure(line: str, claims: list[Claim], known: Known) -> bool:
    """Whether this is a short form with a slip in it, such as a missing arrow."""
    name, _, rest = narrow(line).partition(":")
    is_terse = known.metrics.named(name) and not re.search(r"[,;(\n]", rest)
    return bool(is_terse) and len(FIGURE.findall(rest)) > sum(len(c.quotes) for c in claims)


def _from_text(text: str, file: str | None, known: Known) -> list[Claim]:
    # Short forms alone should not wait for the Markdown parser to load.
    from ragaskit.claims.reading.markdown import read_markdown

    return read_blocks(read_markdown(text, file), file, known)


def _from_file(path: Path, known: Known) -> list[Claim]:
    with error_context(path):
        claims = list(filter(in_range, _read(path, known)))
    if not claims:
        raise InputError(
            f"{path}: no claim was found in it. A claim is a metric's name with its mean over the "
            f"test set, in a table, a list or a sentence. One can also be given directly. {_FORM}"
        )
    return claims


def _read(path: Path, known: Known) -> list[Claim]:
    limits.require_within("its size", path.stat().st_size, DOCUMENT_BYTES)
    if path.is_dir():
        raise InputError("it is a folder; name the document in it that makes the claims")
    suffix = path.suffix.lower()
    if suffix in _TEXTS:
        text = read_text(path)
        # Excel's "Unicode text" is a TSV file that ends in .txt.
        if suffix != ".txt" or not all("\t" in line for line in text.splitlines() if line.strip()):
            return _from_text(text, path.name, known)
        suffix = ".tsv"
    if suffix in _SHEETS:
        return read_blocks(_SHEETS[suffix](path), path.name, known)
    if suffix == ".json":
        return read_json(read_text(path), path.name, known)
    raise InputError(
        "claims are read from .md, .txt, .csv, .tsv, .xlsx and .json files; "
        "copy its table or sentences into one"
    )
