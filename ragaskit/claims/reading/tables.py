"""Claims in a table, whether its metrics are its rows, its columns, or named above it."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from ragaskit import limits
from ragaskit.claim import Claim
from ragaskit.claims.reading import cues
from ragaskit.claims.reading.captions import (
    Caption,
    combined,
    names_a_count,
    read_caption,
    read_captions,
    whole_number,
)
from ragaskit.claims.reading.cells import Cell, holds_a_figure, is_score, read_cells
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import narrow

_MOST_CELLS = 200_000

_PART_COLUMN = re.compile(
    cues.any_of(
        "categor(?:y|ies) (?:question|query)(?:~type)? ^type$ topic difficulty stratum subset "
        "intent ^id$ qid (?:case|sample|test|item)(?:~id)? user~input turn q#?",
        "类别 ^分类$ ^类型$ 题型 场景 难度 问题 题目 题号 用例",
    ),
    re.IGNORECASE,
)
_INDEX_COLUMN = re.compile(r"#|no\.?|rank|index|unnamed.*|序号|排名|", re.IGNORECASE)
_WHOLE = re.compile(rf"\W*(?:{cues.WHOLE}|{cues.MEAN})", re.IGNORECASE)
_MEAN = re.compile(rf"\W*(?:{cues.MEAN}|total|sum|[合总]计)\W*", re.IGNORECASE)
_DIGITS = re.compile(r"[\d.,]+")


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    sources: list[str | None]  # one for each row


@dataclass(frozen=True)
class _Layout:
    down: list[Caption]  # what each row says of the metric
    scores: list[int]  # the columns that hold scores
    names: list[int]  # the columns that may say whose a row is


def read_table(table: Table, known: Known, above: Caption) -> list[Claim]:
    """`above` is what the table's heading says: a metric, or that figures are percentages."""
    table = _tidied(table)
    if not any(holds_a_figure(cell) for row in table.rows for cell in row):
        return []
    across = read_captions(table.header, known)
    layout = _layout(table, across, above.metric, known)
    across = _among_rivals(table.header, across, layout.scores)
    whose = _row_captions(table, layout.names, layout.down, known)
    per_row, per_column = _counts(table)
    scale = Caption(percent=above.percent or "%" in table.header[0])
    rows = zip(table.rows, table.sources, whose, layout.down, per_row, strict=True)
    cells = [
        Cell(row[at], combined([scale, per_column[at], across[at], *captions]), source)
        for row, source, *captions in rows
        for at in layout.scores
    ]
    return read_cells(cells)


def _layout(table: Table, across: list[Caption], metric: str | None, known: Known) -> _Layout:
    """The metrics lie along whichever edge names more of them. If neither does, it is `metric`."""
    columns = [list(column) for column in zip(*table.rows, strict=True)]
    worded = [at for at, cells in enumerate(columns) if not any(map(_is_score, cells))]
    scored = [at for at, cells in enumerate(columns) if any(map(holds_a_figure, cells))]
    familiar = [at for at in worded if _mostly_known(columns[at], known)]
    by_column = [at for at in scored if across[at].metric]
    sides = {at: read_captions(columns[at], known) for at in worded[:4]}
    side = max(sides, key=lambda at: _metrics(sides[at]), default=0)
    if sides and _metrics(sides[side]) >= max(len(by_column), 1):
        down = [caption if caption.metric else Caption(is_level=False) for caption in sides[side]]
        # Figures before the metric's name are settings, unless a configuration heads them.
        last = side >= max(scored)
        scores = [at for at in scored if at > side or last or known.labels.knows(table.header[at])]
        scores = [at for at in scores if _holds_scores(columns[at], down)]
        between = [at for at in familiar if side < at < min(scores, default=0)]
        return _Layout(down, scores, [at for at in range(side) if at not in scores] + between)
    metric = (across[0].metric if 0 not in scored else None) or metric
    scores = by_column or [at for at in scored if metric and _is_sure(across[at], known)]
    down = [Caption(metric=None if by_column else metric)] * len(table.rows)
    # Words to the right of the scores are notes, unless nothing else names the rows.
    left = [at for at in range(min(scores, default=0)) if not names_a_count(table.header[at])]
    return _Layout(down, scores, left or familiar)


def _tidied(table: Table) -> Table:
    width = max(map(len, [table.header, *table.rows]))
    limits.require_within("the number of cells in a table", width * len(table.rows), _MOST_CELLS)

    def tidy(row: list[str]) -> list[str]:
        return [" ".join(narrow(cell).split()) for cell in row] + [""] * (width - len(row))

    return Table(tidy(table.header), list(map(tidy, table.rows)), table.sources)


def _is_score(cell: str) -> bool:
    # pandas names the rows of quartiles so.
    return is_score(cell) and cell not in ("25%", "50%", "75%")


def _metrics(captions: list[Caption]) -> int:
    return len({caption.metric for caption in captions if caption.metric})


def _holds_scores(cells: list[str], down: list[Caption]) -> bool:
    """A column of whole numbers, one of them over 5, counts something."""
    figures = [
        cell for cell, d in zip(cells, down, strict=True) if d.metric and holds_a_figure(cell)
    ]
    return bool(figures) and not (all(map(str.isdecimal, figures)) and max(map(int, figures)) > 5)


def _is_sure(caption: Caption, known: Known) -> bool:
    """Under a heading that names a metric, a column may still hold anything else."""
    return caption.is_level and (not caption.label or known.labels.knows(caption.label))


def _mostly_known(cells: list[str], known: Known) -> bool:
    filled = {cell for cell in cells if cell and len(cell) < 160}
    return 2 * sum(map(known.labels.knows, filled)) > len(filled)


def _counts(table: Table) -> tuple[list[Caption], list[Caption]]:
    """The number of questions of each row and of each column, where the table states it."""
    column = next((at for at, name in enumerate(table.header) if names_a_count(name)), None)
    row = next((row for row in table.rows if names_a_count(row[0])), [""] * len(table.header))
    down = ["" if column is None else cells[column] for cells in table.rows]
    return (
        [Caption(questions=whole_number(cell)) for cell in down],
        [Caption(questions=whole_number(cell)) for cell in row],
    )


def _row_captions(
    table: Table, columns: list[int], down: list[Caption], known: Known
) -> list[Caption]:
    """Whose each row is, from as few columns as tell the rows apart."""
    chosen: dict[int, list[Caption]] = {}
    ranked = []
    for at in columns:
        name, cells = table.header[at], _filled_down([row[at] for row in table.rows])
        familiar = _mostly_known(cells, known)
        if (
            not any(cells)
            or names_a_count(name)
            or (_INDEX_COLUMN.fullmatch(name) and _is_numbered(cells))
        ):
            continue
        if not familiar and (_PART_COLUMN.search(name) or any(c.endswith("?") for c in cells)):
            chosen[at] = [Caption(is_level=bool(_WHOLE.match(cell))) for cell in cells]
        else:
            ranked.append((not familiar, len(set(cells)) == 1, at, cells))
    kinds = _kinds(zip(down, *chosen.values(), strict=True))
    for rank, (_, _, at, cells) in enumerate(sorted(ranked)):
        finer = _kinds(zip(kinds, cells, strict=True))
        if rank == 0 or max(finer) > max(kinds):
            kinds = finer
            read = {cell: _row_caption(table.header[at], cell, known) for cell in set(cells)}
            chosen[at] = _among_rivals(cells, [read[cell] for cell in cells], range(len(cells)))
    return [combined(chosen[at][row] for at in sorted(chosen)) for row in range(len(table.rows))]


def _kinds(rows: Iterable[Hashable]) -> list[int]:
    """A number for each row, which is equal where the rows are."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(row, len(numbers)) for row in rows]


def _row_caption(column: str, cell: str, known: Known) -> Caption:
    if _DIGITS.fullmatch(cell) and not known.labels.knows(cell):
        return Caption(label=f"{column}={cell}" if column else cell)
    caption = read_caption(cell, known)
    return replace(caption, metric=None, label=cell) if caption.metric else caption


def _is_numbered(cells: list[str]) -> bool:
    return all(cell.isdecimal() or not cell or _WHOLE.match(cell) for cell in cells)


def _filled_down(cells: list[str]) -> list[str]:
    """A blank cell repeats the one above it, as a merged cell does."""
    filled: list[str] = []
    for cell in cells:
        filled.append(cell or (filled[-1] if filled else ""))
    return filled


def _among_rivals(names: list[str], captions: list[Caption], among: Iterable[int]) -> list[Caption]:
    """Beside named configurations, `RAG` is a name too, and `Average` is nobody's score."""
    rivals = {captions[at].label for at in among if captions[at].is_level} - {None}

    def reread(name: str, caption: Caption) -> Caption:
        if not rivals or caption.label or caption.metric or not caption.is_level:
            return caption
        if _MEAN.fullmatch(name) and len(rivals) > 1:
            return Caption(is_level=False)
        return caption if _WHOLE.fullmatch(name) else replace(caption, label=name or None)

    return list(map(reread, names, captions))
