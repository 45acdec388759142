"""Read claims from whatever the user gave: short forms, sentences, documents and summary files.

`markdown` splits a document into blocks. `tables` reads the tables, and `prose` the rest.
"""

import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ragaskit import catalogue, documents, limits
from ragaskit.claims.claim import HOW_TO_WRITE, Claim, Kind, Passage, Section
from ragaskit.claims.parse import keywords, prose, tables
from ragaskit.claims.parse.keywords import FIGURE, Metrics, narrow, pattern
from ragaskit.claims.parse.markdown import Block, Row, aligned_tables, plain_text, read_blocks
from ragaskit.errors import InputError
from ragaskit.files import error_context, read_text
from ragaskit.privacy import shown_path
from ragaskit.readers.formats import read_grids
from ragaskit.readers.json_files import read_json
from ragaskit.text import excerpt, means_missing, sentences

Source = str | os.PathLike[str]

DOCUMENT_BYTES = 1 * limits.MB
SUMMARY_ENDINGS = (".csv", ".tsv", ".xlsx", ".json")

_MAX_QUOTATION = 200
_FILE_NAME = re.compile(r"[^\n]{1,1000}\.[A-Za-z]{2,8}|[^\s:]{0,1000}/[^\s:]{0,255}")
_BAD_COUNT = pattern(r"\bn ?=(?! ?[1-9]\d*(?:,\d{3})*(?![\w%]|\.\d))")
_MARKER = re.compile(r"<!-- at (?P<place>\w+ \d+)(?P<output> output)?")
_PERCENT = re.compile(r"\(%\)|\bin %|percent|百分")
_OUTPUT_LANGUAGES = ("", "output", "text", "txt", "plain", "plaintext", "console", "log")
_LOG_PREFIX = re.compile(r"^.{0,60}?\b(?:INFO|DEBUG)\b[\s:|\]-]*")
_QUESTION_LINE = pattern(r"\W*(?:question|query|q|generated answer|问题) ?#?\d* ?: *[^\d\s]")
# A printed line under which the scores are not means.
_NOT_MEANS_BELOW = pattern(
    rf"^(?:{_QUESTION_LINE.pattern})|^\W*(?:answer|response|a) ?:",
    keywords.NOT_A_RESULT.pattern,
    keywords.SUBSET.pattern,
)


def read_claims(
    claims: Source | Iterable[Source], metrics: Iterable[str] = ()
) -> tuple[list[Claim], list[Path]]:
    """Read short forms, sentences and files. Give the claims, and the files that were read.

    `metrics` are names to recognise beside the catalogue's.

    >>> text = "On 23 questions, recall was poor, but faithfulness rose from 0.71 to 0.78."
    >>> (claim,), _ = read_claims(text)
    >>> claim.metric, [quote.number.text for quote in claim.quotes], claim.questions
    ('faithfulness', ['0.71', '0.78'], 23)
    """
    sources: Iterable[Any] = claims if isinstance(claims, list | tuple) else [claims]
    own = tuple(metrics)
    found: list[Claim] = []
    paths: list[Path] = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            kind = type(source).__name__
            raise InputError(f"a claim must be text or a path, not {kind}. {HOW_TO_WRITE}")
        if isinstance(source, str) and not _is_file(source):
            found += _read_typed(source, own)
        elif Path(source).expanduser() not in paths:
            paths.append(Path(source).expanduser())
            found += _read_file(paths[-1], own)
    return found, paths


def read_document(markdown: str, name: str | None, metrics: Iterable[str] = ()) -> list[Claim]:
    """The claims in a document's Markdown, as `ragaskit.documents` gives it."""
    if not re.search(r"\d[.,．]\d|\d ?[%％]", markdown):
        return []
    claims = list(filter(_in_range, _read_blocks(read_blocks(markdown), name, tuple(metrics))))
    # The lines of a converted document mean nothing to its author, so it marks its own places.
    matches = enumerate(map(_MARKER.match, markdown.split("\n")), 1)
    markers = {line: marker for line, marker in matches if marker}
    if markers:
        lines = list(markers)
        for claim in claims:
            line = int((claim.source or "").rpartition(":")[2])
            marker = markers[lines[max(bisect(lines, line) - 1, 0)]]
            claim.source = f"{name}, {marker['place']}".replace(", line ", ":")
            if marker["output"] and claim.passage.rows:
                claim.passage.kind = "output"
    return claims


def read_summary(path: Path, name: str, metrics: Iterable[str] = ()) -> list[Claim]:
    """The claims in a CSV, xlsx or JSON file of means."""
    own = tuple(metrics)
    if path.suffix.lower() == ".json":
        claims = tables.read_json_summary(read_json(path, numbers_as_text=True), name, own)
    else:
        blocks = [_sheet_as_block(rows, sheet) for sheet, rows in read_grids(path).items()]
        claims = _read_blocks(list(filter(None, blocks)), name, own)
    for claim in claims:
        if claim.source and claim.passage.section.title:
            claim.source = claim.source.replace(name, f"{name}, {claim.passage.section.title}", 1)
    return list(filter(_in_range, claims))


# What the user gave


def _is_file(text: str) -> bool:
    with suppress(OSError, ValueError, RuntimeError):
        return Path(text).expanduser().is_file()
    return False


def _read_typed(text: str, metrics: Metrics) -> list[Claim]:
    """Read a claim that was given as text, and refuse one that cannot be read whole."""
    limits.require_within("the length of a claim", len(text), DOCUMENT_BYTES)
    line = text.strip()
    shown, is_one_line = repr(excerpt(line, 120)), "\n" not in line
    short = prose.read_short_form(line, metrics, any_metric=True) if is_one_line else ()
    if short:
        claims = [_claim(short, line, Passage("typed"))]
    else:
        claims = _read_blocks(read_blocks(text), None, metrics)
    if not claims and _FILE_NAME.fullmatch(line):
        raise InputError(f"{line}: there is no such file of claims")
    if not claims or (is_one_line and _BAD_COUNT.search(narrow(line))):
        raise InputError(f"no claim can be read from {shown}. {HOW_TO_WRITE}")
    # A short form with a typo in it, such as a missing arrow, must not be half read.
    name, _, rest = narrow(line).partition(":")
    is_terse = is_one_line and keywords.metric_named(name, metrics) and not re.search("[,;(]", rest)
    if is_terse and not short and len(FIGURE.findall(rest)) > sum(len(c.quotes) for c in claims):
        raise InputError(f"only part of {shown} can be read as a claim. {HOW_TO_WRITE}")
    for claim in claims:
        if not _in_range(claim):
            low, high = _range_of(claim.metric)
            raise InputError(
                f"{claim.metric} lies between {low:g} and {high:g}, which {shown} does not; "
                f"a percentage needs its % sign. {HOW_TO_WRITE}"
            )
    return claims


def _read_file(path: Path, metrics: Metrics) -> list[Claim]:
    name, ending = shown_path(path), path.suffix.lower()
    with error_context(path):
        if ending in (*documents.PLAIN_ENDINGS, *SUMMARY_ENDINGS, ".log", ""):
            limits.require_within("its size", path.stat().st_size, DOCUMENT_BYTES)
        if path.is_dir():
            raise InputError("it is a folder; name the document in it that makes the claims")
        # Excel's "Unicode text" is a TSV file that ends in .txt.
        if ending in SUMMARY_ENDINGS or (ending == ".txt" and _is_tsv(read_text(path))):
            claims = read_summary(path, name, metrics)
        elif ending in (*documents.ENDINGS, ".log", ""):
            claims = read_document(documents.to_markdown(path), name, metrics)
        else:
            endings = ", ".join([*documents.ENDINGS, *SUMMARY_ENDINGS])
            raise InputError(f"claims are read from {endings}; copy its table into one of those")
    if not claims:
        raise InputError(
            f"{path}: no claim was found in it. A claim is a metric's name with its mean over the "
            "test set, in a table, a list or a sentence. One can also be given directly. "
            f"{HOW_TO_WRITE}"
        )
    for claim in claims:
        claim.source = (claim.source or "").replace(name, path.name, 1)
    return claims


def _is_tsv(text: str) -> bool:
    return all("\t" in line for line in text.splitlines() if line.strip())


def _range_of(metric: str) -> tuple[float, float]:
    listed = catalogue.METRICS.get(metric)
    return (listed.low, listed.high) if listed else (0, 100)


def _in_range(claim: Claim) -> bool:
    low, high = _range_of(claim.metric)
    return all(low <= quote.number.value <= high for quote in claim.quotes)


def _sheet_as_block(rows: list[Row], sheet: str) -> Block | None:
    """A sheet's table, in a section that has any count stated above its header."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in rows if any(cells)]
    first = next((at for at, (_, cells) in enumerate(rows) if any(map(_is_score, cells))), None)
    if first is None:
        return None
    # The header is the fullest row above the first score, or the last of several.
    widths = [sum(not means_missing(cell) for cell in cells[1:]) for _, cells in rows[:first]]
    top = max(reversed(range(first)), key=widths.__getitem__, default=None)
    if top is None or (not widths[top] and len(rows[first][1]) > 1):
        top = first
        rows.insert(top, (rows[top][0], [""] * len(rows[top][1])))
    section = Section(sheet, name=sheet or None)
    for _, cells in rows[:top]:
        section.counts |= keywords.take_counts(narrow(": ".join(filter(None, cells))))[0]
    margin = min(next((at for at, cell in enumerate(c) if cell), len(c)) for _, c in rows[top:])
    table = [(line, cells[margin:]) for line, cells in rows[top:]]
    return Block(0, table[0][0], rows=table, section=section)


def _is_score(cell: str) -> bool:
    return tables.is_figure(narrow(cell)) and not cell.isdigit()


# Blocks


def _read_blocks(blocks: Sequence[Block], document: str | None, metrics: Metrics) -> list[Claim]:
    claims: list[Claim] = []
    lists: dict[Section, Passage] = {}
    about_one_question: set[Section] = set()
    for block in blocks:
        section = block.section
        if section.holds == "no means" and block.language != "output":
            continue
        if block.rows:
            claims += _read_table(block.rows, "table", section, document, metrics)
        elif block.language is not None:
            claims += _read_code(block, document, metrics)
        elif block.is_listed and _QUESTION_LINE.match(narrow(block.text)):
            about_one_question.add(section)
        elif section.holds == "means" and section not in about_one_question:
            items = lists.setdefault(section, Passage("list", document, section))
            dicts = list(_read_dicts(block, "list", document, metrics))
            claims += dicts or _read_text(block, items, metrics)

    # A claim takes the nearest stated count of questions, unless several are stated there.
    everywhere = {count for block in blocks for count in block.section.counts}
    for claim in [c for c in claims if not c.questions and not c.quotes[0].category]:
        nearest = next((each.counts for each in claim.passage.section.chain() if each.counts), None)
        claim.count_is_remote = not nearest
        for quote in claim.quotes:
            quote.questions = keywords.only(nearest or everywhere)
    return claims


def _claim(quotes: prose.Statement, text: str, passage: Passage, line: int = 0) -> Claim:
    source = f"{passage.document}:{line}" if passage.document else None
    return Claim(excerpt(text, _MAX_QUOTATION), quotes, passage, source)


def _heading_caption(section: Section, metrics: Metrics) -> tables.Caption:
    """What the nearest two titles say of the figures below them."""
    titled = [each for each in section.chain() if each.title][:2]
    percent = any(_PERCENT.search(each.title) for each in titled)
    for each in titled:
        metric = keywords.metric_named(each.name or "", metrics)
        if metric:
            return tables.Caption(metric, each.name or "", percent=percent)
    return tables.Caption(percent=percent)


def _read_table(
    rows: list[Row], kind: Kind, section: Section, document: str | None, metrics: Metrics
) -> list[Claim]:
    passage = Passage(kind, document, section, [cells for _, cells in rows])
    texts = [[plain_text(cell) for cell in cells] for _, cells in rows]
    sources = [document and f"{document}:{line}" for line, _ in rows]
    return tables.read_table(texts, sources, passage, metrics, _heading_caption(section, metrics))


def _read_text(block: Block, items: Passage, metrics: Metrics) -> Iterator[Claim]:
    """The claims of a paragraph, or of a bullet, which joins the passage of its list's `items`."""
    if not re.search(r"\d", block.text):
        return
    document, section = items.document, block.section
    unwrapped, at = block.text.replace("\n", " "), 0
    for sentence in sentences(unwrapped):
        at = unwrapped.index(sentence, at)
        line = block.line + block.text.count("\n", 0, at)
        statements = _read_line(sentence, metrics, is_typed=document is None)
        statements = statements or _read_entry(sentence, section, metrics)
        # A bullet about one metric is a row of a table. One about several is a sentence.
        is_item = block.is_listed and len({quotes[0].metric for quotes in statements}) == 1
        passage = items if is_item else Passage("sentence", document, section)
        for quotes in statements:
            yield _claim(quotes, sentence, passage, line)


def _read_line(text: str, metrics: Metrics, is_typed: bool = False) -> list[prose.Statement]:
    short = prose.read_short_form(text, metrics)
    # `Faithfulness: step 1` is not a score, unless the user typed it as a claim.
    if short and (is_typed or short[0].questions or FIGURE.search(narrow(text))):
        return [short]
    return prose.read_sentence(text, metrics)


def _read_entry(text: str, section: Section, metrics: Metrics) -> list[prose.Statement]:
    """Read `Dense: 0.71`, under a title that names the metric."""
    name, _, value = narrow(text).partition(":")
    metric = FIGURE.match(value.strip()) and _heading_caption(section, metrics).metric
    return prose.read_sentence(f"{metric}: {name} {value}", metrics) if metric else []


def _read_dicts(
    block: Block, kind: Kind, document: str | None, metrics: Metrics
) -> Iterator[Claim]:
    for down, text, quotes in prose.read_dicts(block.text, metrics):
        passage = Passage(kind, document, block.section)
        for quote in quotes:
            yield _claim((quote,), text, passage, block.line + down)


def _read_code(block: Block, document: str | None, metrics: Metrics) -> Iterator[Claim]:
    """Read what a program printed: dicts, tables, and lines of scores. Settings are not claims."""
    section, is_output = block.section, block.language == "output"
    yield from _read_dicts(block, "output", document, metrics)
    if block.language not in _OUTPUT_LANGUAGES:
        return
    lines = dict(enumerate(block.text.split("\n"), block.line))
    for rows in aligned_tables(list(lines.values()), block.line):
        claims = _read_table(rows, "output", section, document, metrics)
        yield from (claim for claim in claims if not (is_output and claim.is_change))
        # Two columns that gave no claim may be lines of `name  score`.
        if claims or len(rows[0][1]) > 2:
            for number, _ in rows:
                del lines[number]
    titles = " ".join(each.title for each in section.chain()[:3])
    if is_output or keywords.RESULTS_TITLE.search(f"{titles} {block.text[:200]}"):
        yield from _read_printed_lines(lines, section, document, metrics)


def _read_printed_lines(
    lines: dict[int, str], section: Section, document: str | None, metrics: Metrics
) -> Iterator[Claim]:
    """Read lines of scores. A line of words heads those below it, and may say whose they are."""
    heading, passage, depth = "", Passage("output", document, section), 0
    for number, line in lines.items():
        depth = max(depth + line.count("{") - line.count("}"), 0)
        if depth or "}" in line or len(line) > _MAX_QUOTATION:  # dicts are read elsewhere
            continue
        text = _LOG_PREFIX.sub("", line).strip()
        if not FIGURE.search(text):
            if re.search(r"[^\W_]", text) and not means_missing(text.rpartition(" ")[2]):
                heading, passage = text, Passage("output", document, section)
        elif not _NOT_MEANS_BELOW.search(heading):
            for quotes in _read_line(text, metrics):
                for quote in quotes:
                    quote.hint = keywords.name_in(heading)
                yield _claim(quotes, text, passage, number)
