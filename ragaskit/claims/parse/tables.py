"""Claims in a table, whether its metrics are its rows, its columns, or named above it.

Each cell is read under its captions: the names of its row and its column. A JSON summary is read
the same way, with the keys that lead to a number as its captions.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import permutations

from ragaskit import catalogue, limits
from ragaskit.claims.claim import AFTER, BEFORE, Claim, Passage, Printed, Quote, parse_number
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.captions import (
    ALL_ROWS,
    Caption,
    among_rivals,
    combined,
    read_caption,
    read_category,
    read_edge,
)
from ragaskit.claims.parse.keywords import ARROW, NUMBER, SPREAD, Metrics, any_of, narrow, pattern
from ragaskit.text import excerpt

_MOST_CELLS = 200_000
_MOST_RIVALS = 8  # among more numbers than this, a delta fits some pair by chance

_ORNAMENT = r"[^\w<>≤≥~≈+\-−–±.,(\[/$¥€↑↓▲▼]{0,6}"
_CELL = re.compile(
    rf"{_ORNAMENT}(?:(?P<rough>[~≈] ?)|(?P<before>{NUMBER}) ?{ARROW} ?)?"
    rf"(?P<figure>{NUMBER}){SPREAD}{_ORNAMENT}"
    rf"(?P<aside>[(\[].{{0,80}}[)\]]|[↑↓▲▼] ?(?:{NUMBER})?)?{_ORNAMENT}"
)
_DELTA = re.compile(rf"[(\[]? ?([+↑▲]|[-−–↓▼])? ?\+?({NUMBER}) ?(pp|pts?)?(?![\d/-])")
_SIGNED = re.compile(r"[(\[]? ?[-+↑▲−–↓▼]")
_EXPONENT = re.compile(r"\d(?:\.\d{1,17})?[eE](?:-\d\d?|\+0+)|0\.\d{21,}")
_BOLD = re.compile(r"\*\*|__|<b>|<strong>")
_BASELINE = pattern(r"baseline|\bbase\b|before|基线|基准|优化前")
# What the name of a column says that it holds.
_QUESTIONS = pattern(
    r"(?:question|query|case|sample|test|item)(?:[ _]?(?:id|text|#))?|q?id|q#?|turn|user.input|"
    r"(?:generated.)?answer|response|reference|ground.truths?|(?:\w+_)?contexts?|pre?gunta|"
    r"pergunta|问题|题目|题号|用例"
)
_CATEGORIES = pattern(
    any_of(
        "categor(?:y|ies) (?:question|query)~type ^type$ topic difficulty stratum subset intent",
        "类别 ^分类$ 类型$ 题型 场景 难度",
    )
)
_CONFIGS = pattern(
    any_of(r"config\w* setup system variant method pipeline strategy experiment", "配置 方案")
)
_INDEX = pattern(r"#|no\.?|rank|index|unnamed.*|序号|排名|")


@dataclass(frozen=True)
class Cell:
    text: str
    caption: Caption
    words: str  # what to quote: the row that it stands in
    source: str | None
    place: tuple[int, int] | None = None
    bold: bool = False


# Layout


def holds_a_figure(text: str) -> bool:
    return bool(_CELL.fullmatch(_written_out(text)))


def whole_number(text: str) -> int | None:
    found = re.fullmatch(r"([1-9]\d{0,8})(?:[.,]0{1,2}|\.0+)?", text)
    return int(found[1]) if found else None


def read_table(
    table: list[list[str]],
    sources: Sequence[str | None],
    passage: Passage,
    metrics: Metrics,
    above: Caption,
) -> list[Claim]:
    """The claims in rows of plain text, header first. `above` is what its heading says."""
    width = max(map(len, table))
    limits.require_within("the number of cells in a table", width * len(table), _MOST_CELLS)
    header, *rows = (
        [narrow(cell).strip() for cell in row] + [""] * (width - len(row)) for row in table
    )
    columns = list(zip(*rows, strict=True))
    numeric = [at for at, cells in enumerate(columns) if _is_numeric(cells)]
    worded = [at for at in range(len(columns)) if at not in numeric]
    if not numeric:
        return []
    across = read_edge(header, metrics)
    down = [Caption()] * len(rows)
    scores = [at for at in numeric if across[at].metric or across[at].is_delta]
    if not any(across[at].metric for at in scores):
        scores = [at for at in numeric if at or not _INDEX.fullmatch(header[at])]
        metric_column = _metric_column(columns, worded, metrics)
        if metric_column is not None:
            down = read_edge(columns[metric_column], metrics)
            worded.remove(metric_column)
        elif above.metric:
            down = [above] * len(rows)
            plain = [at for at in scores if across[at].is_level and not across[at].label]
            scores = plain or scores
        else:
            return []
        rivals = among_rivals([header[at] for at in scores], [across[at] for at in scores])
        for at, caption in zip(scores, rivals, strict=True):
            across[at] = caption
    # Beside a list of metrics, a column of questions says what each metric asks.
    metric_rows = [caption for caption in down if caption.metric and caption is not above]
    lists_metrics = metric_rows and len(set(metric_rows)) == len(metric_rows)
    if not lists_metrics and any(map(_lists_questions, header, columns)):
        return []
    names = sorted(worded + [at for at in numeric if at < min(scores, default=0)])
    by_category = passage.section.holds == "categories"
    if lists_metrics:
        names = [at for at in names if _CONFIGS.search(header[at])]
    whose = _row_captions(header, columns, names, min(scores, default=0), down, by_category)
    per_row, per_column = _counts(header, rows)
    scale = Caption(percent=above.percent or "%" in header[0])
    cells = []
    for number, row in enumerate(rows):
        words = excerpt(" | ".join(table[number + 1]), 200)
        printed = passage.rows[number + 1]
        for at in (at for at in scores if row[at]):
            captions = [scale, per_column[at], across[at], whose[number], down[number]]
            about = combined([*captions, per_row[number]])
            bold = bool(_BOLD.search(printed[at]))
            cells.append(Cell(row[at], about, words, sources[number + 1], (number + 1, at), bold))
    return read_cells(cells, passage)


def _is_numeric(cells: Sequence[str]) -> bool:
    return any(holds_a_figure(cell.lstrip("+-−")) for cell in cells)


def _lists_questions(name: str, cells: Sequence[str]) -> bool:
    asked = sum(cell.endswith(("?", "...")) and len(cell) > 10 for cell in cells)
    has_words = any(cell and not holds_a_figure(cell) for cell in cells)
    is_named = _QUESTIONS.fullmatch(name) and (has_words or all(map(str.isdecimal, cells)))
    return bool(is_named) or 2 * asked > len(cells)


def _metric_column(
    columns: Sequence[Sequence[str]], worded: list[int], metrics: Metrics
) -> int | None:
    for at in worded:
        captions = read_edge(columns[at], metrics)
        # A column of notes may mention a metric too.
        if any(caption.metric and len(caption.label or "") < 20 for caption in captions):
            return at
    return None


def _row_captions(
    header: list[str],
    columns: Sequence[Sequence[str]],
    names: list[int],
    first_score: int,
    down: list[Caption],
    by_category: bool,
) -> list[Caption]:
    """Whose each row is: as many columns of names as it takes to tell the rows apart."""
    usable = [at for at in names if any(columns[at]) and not _is_index(header[at], columns[at])]
    usable = [at for at in usable if not keywords.COUNT_NAME.fullmatch(header[at])]
    on_the_left = [at for at in usable if at < first_score]
    keys: list[object] = list(down)
    chosen: list[list[Caption]] = []
    for at in on_the_left or usable:
        cells = _filled_down(columns[at])
        is_category = bool(_CATEGORIES.search(header[at]))
        adds = len(set(zip(keys, cells, strict=True))) > len(set(keys))
        is_alone = len(cells) == 1 and not chosen and at < first_score
        if is_category or adds or is_alone or _CONFIGS.search(header[at]):
            is_category |= by_category and not chosen and not _CONFIGS.search(header[at])
            chosen.append(_names(header[at], cells, is_category))
            keys = list(zip(keys, cells, strict=True))
    return [combined([column[row] for column in chosen]) for row in range(len(down))]


def _names(column: str, cells: list[str], is_category: bool) -> list[Caption]:
    if is_category:
        return [read_category(cell) for cell in cells]
    captions = []
    for cell in cells:
        caption = read_caption(cell, ())
        if re.fullmatch(r"[\d.,]+", caption.label or ""):
            caption = Caption(label=f"{column}={caption.label}" if column else caption.label)
        elif caption.metric:
            caption = Caption(label=cell)
        captions.append(caption)
    return among_rivals(cells, captions)


def _is_index(name: str, cells: Sequence[str]) -> bool:
    numbered = all(cell.isdecimal() or not cell or ALL_ROWS.fullmatch(cell) for cell in cells)
    return bool(_INDEX.fullmatch(name)) and numbered and any(map(str.isdecimal, cells))


def _filled_down(cells: Sequence[str]) -> list[str]:
    """A blank cell repeats the one above it, as a merged cell does."""
    filled: list[str] = []
    for cell in cells:
        filled.append(cell or (filled[-1] if filled else ""))
    return filled


def _counts(header: list[str], rows: list[list[str]]) -> tuple[list[Caption], list[Caption]]:
    """The count of questions for each row and each column, from a column or row of counts."""
    per_row, per_column = [Caption()] * len(rows), [Caption()] * len(header)
    for at, name in enumerate(header):
        if keywords.COUNT_NAME.fullmatch(name):
            per_row = [Caption(questions=whole_number(row[at])) for row in rows]
    for row in rows:
        if keywords.COUNT_NAME.fullmatch(row[0]):
            per_column = [Caption(questions=whole_number(cell)) for cell in row]
    return per_row, per_column


# Cells


def read_cells(cells: list[Cell], passage: Passage) -> list[Claim]:
    """A level for each cell, then the differences that deltas and bold type state."""
    levels = [cell for cell in cells if cell.caption.metric and cell.caption.is_level]
    # Several figures that nothing tells apart are single questions' scores.
    alike = Counter(map(_whose, levels))
    levels = [cell for cell in levels if alike[_whose(cell)] == 1]
    percent = _are_percentages(levels)
    claims = []
    rivals: dict[tuple[str, str | None], list[tuple[Cell, Claim]]] = {}
    for cell in levels:
        claim = _read_cell(cell, passage, percent)
        if claim:
            claims.append(claim)
        if claim and not claim.is_change:
            rivals.setdefault((claim.metric, cell.caption.category), []).append((cell, claim))
    deltas: dict[tuple[str | None, str | None], list[Cell]] = {}
    only_metric = keywords.only({metric for metric, _ in rivals})
    # A delta of six decimals is a program's subtraction, and nobody's claim.
    for cell in (c for c in cells if c.caption.is_delta and not re.search(r"\d{6}", c.text)):
        metric = cell.caption.metric or only_metric
        deltas.setdefault((metric, cell.caption.category), []).append(cell)
    for key, group in rivals.items():
        claims += _differences(group, deltas.get(key, []))
    return claims


def _whose(cell: Cell) -> tuple[str | None, ...]:
    return cell.caption.metric, cell.caption.label, cell.caption.category


def _written_out(text: str) -> str:
    return f"{Decimal(text):f}"[:22] if _EXPONENT.fullmatch(text) else text


def _are_percentages(cells: list[Cell]) -> bool:
    """Whether a table with no % sign has only figures such as 85.2, for metrics that end at 1."""
    listed = [cell for cell in cells if cell.caption.metric in catalogue.METRICS]
    if any(cell.caption.percent for cell in listed):
        return False
    figures = [cell.text for cell in listed if holds_a_figure(cell.text)]
    return len(figures) > 1 and all(re.match(r"(?:[1-9]\d|100)[.,]\d", text) for text in figures)


def _read_cell(cell: Cell, passage: Passage, percent: bool) -> Claim | None:
    about, found = cell.caption, _CELL.fullmatch(_written_out(cell.text))
    if not found or not about.metric:
        return None
    aside, is_rough = found["aside"] or "", bool(found["rough"])
    if aside and keywords.UNREAL.search(aside) and not re.search(r"\d", aside):
        return None

    questions = keywords.only(keywords.take_counts(aside, certain=True)[0]) or about.questions

    def quote(figure: str, label: str | None) -> Quote:
        if (percent or about.percent) and "%" not in figure and parse_number(figure).value > 1:
            figure += "%"
        return Quote(
            parse_number(figure),
            label,
            about.hint,
            about.category,
            about.metric or "",
            about.written,
            questions,
            cell.place,
            is_rough,
        )

    quotes = [quote(found["figure"], about.label)]
    if found["before"]:
        # Under a label, the change is that configuration's own, from one version to the next.
        before, after = (f"{about.label or ''} {side}".strip() for side in (BEFORE, AFTER))
        quotes = [quote(found["before"], before), quote(found["figure"], after)]
    return Claim(cell.words, quotes, passage, cell.source)


def _differences(rivals: list[tuple[Cell, Claim]], deltas: list[Cell]) -> list[Claim]:
    """The differences that a table claims between one metric's levels."""
    quotes = [claim.quotes[0] for _, claim in rivals]
    stated = {cell.caption.label: cell for cell in deltas}
    baselines = [quote for quote in quotes if _BASELINE.search(quote.label or "")][:2]
    claimed: dict[frozenset[Quote], Claim] = {}

    def add(before: Quote, after: Quote, cell: Cell) -> None:
        claim = rivals[quotes.index(after)][1]
        change = replace(claim, text=cell.words, quotes=(before, after), source=cell.source)
        claimed.setdefault(frozenset((before, after)), change)

    for at, (cell, _) in enumerate(rivals):
        found = _CELL.fullmatch(cell.text)
        delta = found["aside"] if found and _SIGNED.match(found["aside"] or "") else None
        if not delta and cell.caption.label and cell.caption.label in stated:
            delta = stated.pop(cell.caption.label).text
        # A level's own delta is against the baseline, the first row or the one before.
        for before in (*baselines, quotes[0], quotes[at - 1]) if delta else ():
            if before is not quotes[at] and _fits(before.number, quotes[at].number, delta or ""):
                add(before, quotes[at], cell)
                break
    for cell in deltas if len(quotes) <= _MOST_RIVALS else ():
        pairs = [(a, b) for a, b in permutations(quotes, 2) if _fits(a.number, b.number, cell.text)]
        if len(pairs) == 1 and cell.caption.label in stated:
            add(*pairs[0], cell)
    bold = [(cell, claim.quotes[0]) for cell, claim in rivals if cell.bold]
    if len(bold) == 1 and len(quotes) > 1:
        listed = catalogue.METRICS.get(rivals[0][1].metric)
        descending = not (listed and listed.lower_is_better)
        best, second, *_ = sorted(quotes, key=lambda q: q.number.value, reverse=descending)
        if best is bold[0][1] and best.number.value != second.number.value:
            add(second, best, bold[0][0])
    return list(claimed.values())


def _fits(before: Printed, after: Printed, text: str) -> bool:
    """Whether a delta such as `+0.05`, `↑7%` or `-3 pp` is the step between two numbers."""
    delta = _DELTA.match(_written_out(text))
    if not delta or before.value == after.value:
        return False
    stated = parse_number(delta[2])
    size, unit = stated.value, stated.unit
    if "%" not in delta[2] and (delta[3] or "%" in after.text):
        size, unit = size / 100, unit / 100
    if delta[1] and delta[1] not in "+↑▲":
        size = -size
    gap, slack = after.value - before.value, (before.unit + after.unit + unit) / 2 + 1e-12
    is_relative = "%" in delta[2] and abs(gap - size * before.value) <= slack
    return is_relative or abs(gap - size) <= slack
