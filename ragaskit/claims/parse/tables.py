"""Read claims from a table, whether its metrics are its rows, its columns, or named above it.

Each cell is read under its captions: the names of its row and its column. A JSON summary is read
the same way, with the keys that lead to a number as its captions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import permutations
from typing import Any

from ragaskit import catalogue, limits
from ragaskit.claims.claim import Claim, Passage, Printed, Quote, parse_number
from ragaskit.claims.parse import keywords
from ragaskit.claims.parse.keywords import (
    COUNT_NAME,
    NUMBER,
    SPREAD,
    Metrics,
    any_of,
    narrow,
    pattern,
)
from ragaskit.readers.json_files import has_question, leaves, name_of
from ragaskit.text import excerpt, means_missing

_MAX_CELLS = 200_000
_MAX_CAPTION = 160
_MAX_COMPARED = 8  # among more numbers than this, a delta fits some pair by chance

_ORNAMENT = r"[^\w<>≤≥~≈+\-−–±.,(\[/$¥€↑↓▲▼]{0,6}"
_CELL = re.compile(
    rf"{_ORNAMENT}(?P<rough>[~≈] ?)?(?P<figure>{NUMBER}){SPREAD}{_ORNAMENT}"
    rf"(?P<aside>[(\[].{{0,80}}[)\]]|[↑↓▲▼] ?(?:{NUMBER})?)?{_ORNAMENT}"
)
_DELTA = re.compile(rf"[(\[]? ?([+↑▲]|[-−–↓▼])? ?\+?({NUMBER}) ?(pp|pts?)?(?![\d/-])")
_SIGNED = re.compile(r"[(\[]? ?[-+↑▲−–↓▼]")
_EXPONENT = re.compile(r"\d(?:\.\d{1,17})?[eE](?:-\d\d?|\+0+)|0\.\d{21,}")
_BOLD = re.compile(r"\*\*|__|<b>|<strong>")

_UNIT = pattern(
    r"[(\[] ?(?:%|[01] ?[-–~] ?\d+|(?:higher|lower) (?:is|=) better) ?[)\]]|[↑↓⬆⬇*†‡★]|(?<!\d)%$",
    r"\(?(?:mean|avg) ?(?:±|\+/-) ?(?:std|sd)\w*\)?",
)
_SHARE = re.compile(r"\((\d+) ?/ ?\d+\)")  # of the questions, as in `Refusals (3/20)`
_OVERALL = pattern(rf"\W*(?:(?:{keywords.WHOLE}|{keywords.MEAN})\W*)+")
_AVERAGE = pattern(rf"\W*(?:{keywords.MEAN}|total|sum|[合总]计)\W*")

# What the name of a column says that it holds.
_QUESTION_COLUMN = pattern(
    r"(?:question|query|case|sample|test|item)(?:[ _]?(?:id|text|#))?|q?id|q#?|turn|user.input|"
    r"(?:generated.)?answer|response|reference|ground.truths?|(?:\w+_)?contexts?|pre?gunta|"
    r"pergunta|问题|题目|题号|用例"
)
_CATEGORY_COLUMN = pattern(
    any_of(
        "categor(?:y|ies) (?:question|query)~type ^type$ topic difficulty stratum subset intent",
        "类别 ^分类$ 类型$ 题型 场景 难度",
    )
)
_CONFIG_COLUMN = pattern(
    any_of(r"config\w* setup system variant method pipeline strategy experiment", "配置 方案")
)
_NOTE_COLUMN = pattern(r"notes?|remarks?|comments?|caveats?|备注|注")
_INDEX_COLUMN = pattern(r"#|no\.?|rank|index|unnamed.*|序号|排名|")


# Captions


@dataclass(frozen=True)
class Caption:
    """What the name of a row, a column or a JSON key says about the figures under it."""

    metric: str | None = None
    written: str = ""
    label: str | None = None
    hint: str | None = None
    category: str | None = None
    questions: int | None = None
    percent: bool = False
    is_level: bool = True  # False for a spread, a difference, a target or a single question
    is_delta: bool = False


@lru_cache(maxsize=2**14)
def _read_caption(name: str, metrics: Metrics, brackets_explain: bool = True) -> Caption:
    """Read one name. With `brackets_explain`, words in brackets after a metric are no label."""
    if len(name) > _MAX_CAPTION or COUNT_NAME.fullmatch(name):
        return Caption(is_level=False)
    counts, rest = keywords.take_counts(_SHARE.sub(r"(n=\1)", name), certain=True)
    rest = " ".join(re.sub(r"\([ ,]*\)|, *(?=\))", "", _UNIT.sub(" ", rest)).split())
    caption = Caption(questions=keywords.only(counts), percent=bool(re.search(r"(?<!\d)%", name)))
    metric = keywords.metric_named(rest, metrics)
    if metric:
        return replace(caption, metric=metric, written=rest)
    mentions = catalogue.mentions(rest, metrics)
    if len({mention.metric for mention in mentions}) > 1:
        return Caption(is_level=False)
    for mention in reversed(mentions):
        caption = replace(caption, metric=mention.metric, written=rest[mention.start : mention.end])
        rest = f"{rest[: mention.start]} {rest[mention.end :]}".strip("_ ")
    # `max_tokens_512` and `threshold=0.5` are configurations, whatever their words.
    is_setting = not mentions and re.search(r"[a-z][_=]\d", rest)
    if not is_setting and (keywords.NOT_A_LEVEL.search(rest) or keywords.SUBSET.search(rest)):
        return replace(caption, is_level=False, is_delta=bool(keywords.DELTA.search(rest)))
    if not mentions:
        return replace(caption, label=None if keywords.is_filler(rest) and len(rest) != 1 else rest)
    aside = re.search(r"\(([^()\d]*)\)", rest)
    if aside and brackets_explain:
        caption = replace(caption, hint=aside[1], written=f"{caption.written} {aside[0]}")
        rest = rest.replace(aside[0], "")
    return replace(caption, label=keywords.name_in(rest))


def _read_captions(names: Sequence[str], metrics: Metrics) -> list[Caption]:
    """Read the names along one edge of a table, each in the light of the others."""
    captions = {name: _read_caption(name, metrics) for name in names}
    named = Counter(each.metric for each in captions.values() if each.metric and each.is_level)
    # Beside `Faithfulness`, and with no `Context recall` in sight, `Recall` is context recall.
    short = {n: keywords.metric_abbreviated(c.label or "", metrics) for n, c in captions.items()}
    among_metrics = named or len(set(short.values()) - {None}) > 2
    for name, caption in captions.items():
        if caption.metric and named[caption.metric] > 1:
            captions[name] = _read_caption(name, metrics, brackets_explain=False)
        elif among_metrics and not caption.metric and short[name] not in (None, *named):
            captions[name] = replace(caption, metric=short[name], written=name, label=None)
    return [captions[name] for name in names]


def _as_configs(names: Sequence[str], captions: Sequence[Caption]) -> Iterator[Caption]:
    """Beside named configurations, `RAG` is a name too, and `Average` is nobody's score."""
    labels = {caption.label for caption in captions if caption.is_level} - {None}
    for name, caption in zip(names, captions, strict=True):
        if not labels or not caption.is_level or caption.label or caption.metric:
            yield caption
        elif _AVERAGE.fullmatch(name) and len(labels) > 1:
            yield Caption(is_level=False)
        else:
            yield caption if _OVERALL.fullmatch(name) else replace(caption, label=name or None)


def _combine(*captions: Caption) -> Caption:
    """What holds for a figure under all these captions, the outermost first."""
    named = [caption for caption in captions if caption.metric]
    counts = [caption.questions for caption in captions if caption.questions]
    not_levels = [caption for caption in captions if not caption.is_level]
    return Caption(
        metric=named[-1].metric if named else None,
        written=named[-1].written if named else "",
        label=_join(caption.label for caption in captions),
        hint=_join(caption.hint for caption in captions),
        category=_join(caption.category for caption in captions),
        questions=counts[-1] if counts else None,
        percent=any(caption.percent for caption in captions),
        is_level=not not_levels and len({caption.metric for caption in named}) < 2,
        is_delta=bool(not_levels) and all(caption.is_delta for caption in not_levels),
    )


def _join(names: Iterable[str | None]) -> str | None:
    return " / ".join(dict.fromkeys(filter(None, names))) or None


# Tables


@dataclass(eq=False)
class _Column:
    position: int
    name: str
    cells: list[str]
    caption: Caption


@dataclass(frozen=True)
class _Cell:
    text: str
    caption: Caption
    quotation: str  # the row that it stands in
    source: str | None
    place: tuple[int, int] | None = None
    is_bold: bool = False
    has_note: bool = False


def read_table(
    table: list[list[str]],
    sources: Sequence[str | None],
    passage: Passage,
    metrics: Metrics,
    above: Caption,
) -> list[Claim]:
    """The claims in rows of plain text, header first. `above` is what the table's heading says."""
    width = max(map(len, table))
    limits.require_within("the number of cells in a table", width * len(table), _MAX_CELLS)
    header, *rows = (
        [narrow(cell).strip() for cell in row] + [""] * (width - len(row)) for row in table
    )
    columns = [
        _Column(at, header[at], [row[at] for row in rows], caption)
        for at, caption in enumerate(_read_captions(header, metrics))
    ]
    scores, names, row_metrics = _find_layout(columns, metrics, above)
    if not scores:
        return []
    by_category = passage.section.holds == "categories"
    row_names = _read_row_names(names, row_metrics, scores[0].position, by_category)

    # A row or a column of counts gives the number of questions behind each score.
    column_counts, row_counts = [""] * width, [""] * len(rows)
    for row in rows:
        if COUNT_NAME.fullmatch(row[0]):
            column_counts = row
    for column in columns:
        if COUNT_NAME.fullmatch(column.name):
            row_counts = column.cells
    scale = Caption(percent=above.percent or "%" in header[0])
    for column in scores:
        column.caption = _combine(scale, _count(column_counts[column.position]), column.caption)

    notes = [column.position for column in columns if _NOTE_COLUMN.fullmatch(column.name)]
    cells = []
    for at, row in enumerate(rows):
        has_note = any(not means_missing(row[position]) for position in notes)
        own = _combine(*(each[at] for each in row_names), row_metrics[at], _count(row_counts[at]))
        quotation, source = excerpt(" | ".join(table[at + 1]), 200), sources[at + 1]
        for column in scores:
            text, place = row[column.position], (at + 1, column.position)
            if text:
                is_bold = bool(_BOLD.search(passage.rows[at + 1][column.position]))
                caption = _combine(column.caption, own)
                cells.append(_Cell(text, caption, quotation, source, place, is_bold, has_note))
    return _read_cells(cells, passage)


def _find_layout(
    columns: list[_Column], metrics: Metrics, above: Caption
) -> tuple[list[_Column], list[_Column], list[Caption]]:
    """The columns of scores, the columns that may name the rows, and each row's metric."""
    numeric = [c for c in columns if any(is_figure(cell.lstrip("+-−")) for cell in c.cells)]
    texts = [column for column in columns if column not in numeric]
    scores = [column for column in numeric if column.caption.metric or column.caption.is_delta]
    row_metrics = [Caption()] * len(columns[0].cells)
    lists_metrics = False
    if not any(column.caption.metric for column in scores):
        scores = [c for c in numeric if c.position or not _INDEX_COLUMN.fullmatch(c.name)]
        metric_column = next((c for c in texts if _names_metrics(c, metrics)), None)
        if metric_column:
            texts.remove(metric_column)
            row_metrics = _read_captions(metric_column.cells, metrics)
            named = [caption for caption in row_metrics if caption.metric]
            lists_metrics = len(set(named)) == len(named)
        elif above.metric:
            row_metrics = [above] * len(row_metrics)
            scores = [c for c in scores if c.caption.is_level and not c.caption.label] or scores
        else:
            return [], [], []
        captions = _as_configs([c.name for c in scores], [c.caption for c in scores])
        for column, caption in zip(scores, captions, strict=True):
            column.caption = caption
    # Beside a list of metrics, a column of questions only says what each metric asks.
    if not scores or (not lists_metrics and any(map(_lists_questions, columns))):
        return [], [], []
    names = [c for c in columns if c in texts or (c in numeric and c.position < scores[0].position)]
    if lists_metrics:
        names = [column for column in names if _CONFIG_COLUMN.search(column.name)]
    return scores, list(filter(_may_name_rows, names)), row_metrics


def _names_metrics(column: _Column, metrics: Metrics) -> bool:
    # A column of notes may mention a metric too, but among many other words.
    captions = _read_captions(column.cells, metrics)
    return any(caption.metric and len(caption.label or "") < 20 for caption in captions)


def _lists_questions(column: _Column) -> bool:
    cells = column.cells
    asked = sum(cell.endswith(("?", "...")) and len(cell) > 10 for cell in cells)
    if 2 * asked > len(cells):
        return True
    if not _QUESTION_COLUMN.fullmatch(column.name):
        return False
    return all(map(str.isdecimal, cells)) or any(cell and not is_figure(cell) for cell in cells)


def _may_name_rows(column: _Column) -> bool:
    """Whether a column holds anything but counts of questions or the rows' numbers."""
    cells = [cell for cell in column.cells if cell and not _OVERALL.fullmatch(cell)]
    is_index = _INDEX_COLUMN.fullmatch(column.name) and cells and all(map(str.isdecimal, cells))
    return any(column.cells) and not is_index and not COUNT_NAME.fullmatch(column.name)


def _read_row_names(
    columns: list[_Column], row_metrics: list[Caption], first_score: int, by_category: bool
) -> list[list[Caption]]:
    """The captions of as many columns of names as it takes to tell the rows apart."""
    keys: list[object] = list(row_metrics)
    chosen: list[list[Caption]] = []
    for column in [each for each in columns if each.position < first_score] or columns:
        # A blank cell repeats the one above it, as a merged cell does.
        cells: list[str] = []
        for cell in column.cells:
            cells.append(cell or (cells[-1] if cells else ""))
        new_keys: list[object] = list(zip(keys, cells, strict=True))
        is_config = _CONFIG_COLUMN.search(column.name)
        is_category = _CATEGORY_COLUMN.search(column.name)
        is_only_row = len(cells) == 1 and not chosen and column.position < first_score
        if not (is_category or is_config or is_only_row or len(set(new_keys)) > len(set(keys))):
            continue
        if is_category or (by_category and not chosen and not is_config):
            chosen.append(list(map(_read_category, cells)))
        else:
            captions = [_read_config(cell, column.name) for cell in cells]
            chosen.append(list(_as_configs(cells, captions)))
        keys = new_keys
    return chosen


def _read_config(cell: str, column_name: str) -> Caption:
    caption = _read_caption(cell, ())
    if re.fullmatch(r"[\d.,]+", caption.label or ""):
        return Caption(label=f"{column_name}={caption.label}".removeprefix("="))
    return Caption(label=cell) if caption.metric else caption


def _read_category(cell: str) -> Caption:
    if _AVERAGE.fullmatch(cell):
        return Caption(category=cell)  # it may be the mean of the categories' means
    if _OVERALL.fullmatch(cell):
        return Caption()
    caption = _read_caption(cell, ())
    return Caption(category=caption.label or cell, questions=caption.questions)


def _count(text: str) -> Caption:
    """The caption that a cell such as `20` or `20.0` gives as a count of questions."""
    found = re.fullmatch(r"([1-9]\d{0,8})(?:[.,]0{1,2}|\.0+)?", text)
    return Caption(questions=int(found[1]) if found else None)


# JSON


def read_json_summary(data: Any, document: str, metrics: Metrics) -> list[Claim]:
    """The means in JSON whose numbers were loaded as text."""
    objects: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for route, value in leaves(data):
        if route:
            objects[route[:-1]][route[-1]] = value
    own = {route: _object_caption(route, fields, metrics) for route, fields in objects.items()}
    cells = []
    for route, fields in objects.items():
        # A record's number in its list is its label only if it has no name.
        steps = [step for step in route if not (step.isdecimal() and own[route].label)]
        captions = [own[route[:end]] for end in range(len(route) + 1) if route[:end] in own]
        captions += [_read_caption(step, metrics) for step in steps]
        has_metric = any(caption.metric for caption in captions)
        for key, value in fields.items():
            name = _read_caption("" if key.isdecimal() and own[route].label else key, metrics)
            if (has_metric or name.metric) and isinstance(value, str) and is_figure(value):
                source = f"{document}: {'.'.join([*route, key])}"
                cells.append(_Cell(value, _combine(*captions, name), f'"{key}": {value}', source))
    claims = _read_cells(cells, Passage("table", document))
    return [claim for claim in claims if not claim.is_change]  # a program wrote its deltas


def _object_caption(route: tuple[str, ...], fields: dict[str, Any], metrics: Metrics) -> Caption:
    """What a JSON object says of itself: `"config": "hybrid"`, `"num_questions": 23`."""
    others = {key: value for key, value in fields.items() if not COUNT_NAME.fullmatch(key)}
    counts = {_count(str(fields[key])).questions for key in fields.keys() - others.keys()}
    caption = Caption(questions=keywords.only(counts), is_level=not has_question(others))
    words = [name_of(others)]
    if route and route[-1].isdecimal():
        # A record in a list is a row of a table, whose words are its captions.
        words = [v for v in others.values() if isinstance(v, str) and not is_figure(v)]
    captions = [_read_caption(word, metrics) for word in words if word and len(word) < 60]
    return _combine(caption, *(each for each in captions if each.is_level))


# Cells


def is_figure(text: str) -> bool:
    """Whether a cell holds a number, perhaps with a spread, an aside or an ornament."""
    return bool(_CELL.fullmatch(_without_exponent(text)))


def _without_exponent(text: str) -> str:
    return f"{Decimal(text):f}"[:22] if _EXPONENT.fullmatch(text) else text


def _read_cells(cells: list[_Cell], passage: Passage) -> list[Claim]:
    """A level for each cell, then the changes that deltas and bold type claim."""

    def key(cell: _Cell) -> tuple[str | None, ...]:
        return cell.caption.metric, cell.caption.category, cell.caption.label

    levels = [cell for cell in cells if cell.caption.metric and cell.caption.is_level]
    # Several figures under the same captions are single questions' scores.
    repeats = Counter(map(key, levels))
    levels = [cell for cell in levels if repeats[key(cell)] == 1]
    percent = _are_percentages(levels)
    claims = []
    # By metric and category: the levels that may be compared, and the deltas that compare them.
    groups: dict[tuple[str | None, ...], dict[Quote, _Cell]] = defaultdict(dict)
    deltas: dict[tuple[str | None, ...], list[_Cell]] = defaultdict(list)
    for cell in levels:
        quote = _read_cell(cell, percent or cell.caption.percent)
        if quote:
            claims.append(Claim(cell.quotation, [quote], passage, cell.source))
            groups[quote.metric, quote.category][quote] = cell
    only_metric = keywords.only({metric for metric, _ in groups})
    for cell in cells:
        # A delta of six decimals is a program's subtraction, and nobody's claim.
        if cell.caption.is_delta and not re.search(r"\d{6}", cell.text):
            deltas[cell.caption.metric or only_metric, cell.caption.category].append(cell)
    for name, group in groups.items():
        seen = set()
        for before, after, cell in (*_changes_by_delta(group, deltas[name]), *_bold_lead(group)):
            if frozenset((before, after)) not in seen:
                seen.add(frozenset((before, after)))
                claims.append(Claim(cell.quotation, (before, after), passage, cell.source))
    return claims


def _are_percentages(cells: list[_Cell]) -> bool:
    """Whether a table with no % sign has only figures such as 85.2, for metrics that end at 1."""
    listed = [cell for cell in cells if cell.caption.metric in catalogue.METRICS]
    if any(cell.caption.percent for cell in listed):
        return False
    figures = [cell.text for cell in listed if is_figure(cell.text)]
    return len(figures) > 1 and all(re.match(r"(?:[1-9]\d|100)[.,]\d", text) for text in figures)


def _read_cell(cell: _Cell, percent: bool) -> Quote | None:
    caption, found = cell.caption, _CELL.fullmatch(_without_exponent(cell.text))
    if not found or not caption.metric:
        return None
    figure, aside = found["figure"], found["aside"] or ""
    if aside and keywords.NOT_A_RESULT.search(aside) and not re.search(r"\d", aside):
        return None
    if percent and "%" not in figure and parse_number(figure).value > 1:
        figure += "%"
    return Quote(
        parse_number(figure),
        label=caption.label,
        hint=caption.hint or _remark(cell.text, aside),
        category=caption.category,
        metric=caption.metric,
        written=caption.written,
        questions=keywords.stated_count(aside) or caption.questions,
        cell=cell.place,
        is_rough=bool(found["rough"]),
        has_note=cell.has_note,
    )


def _remark(text: str, aside: str) -> str | None:
    """A cell's footnote mark, or the words in its brackets other than a delta or a count."""
    mark = keywords.FOOTNOTE_MARK.search(text)
    if mark:
        return mark[0]
    words = keywords.take_counts(aside, certain=True)[1]
    if _SIGNED.match(aside) or not any(map(str.isalpha, words)):
        return None
    return keywords.name_in(words)


def _changes_by_delta(
    levels: dict[Quote, _Cell], deltas: list[_Cell]
) -> Iterator[tuple[Quote, Quote, _Cell]]:
    """The pairs of one metric's levels that a delta joins, each with the cell that says so."""
    quotes = list(levels)
    unused = {cell.caption.label: cell for cell in deltas}
    baselines = [quote for quote in quotes if keywords.BASELINE.search(quote.label or "")][:2]
    # A level's own delta is against the baseline, the first row or the one before.
    for at, (quote, cell) in enumerate(levels.items()):
        found = _CELL.fullmatch(cell.text)
        if found and _SIGNED.match(found["aside"] or ""):
            delta = found["aside"]
        elif quote.label and quote.label in unused:
            delta = unused.pop(quote.label).text
        else:
            continue
        for before in (*baselines, quotes[0], quotes[at - 1]):
            if _is_delta_of(delta, before.number, quote.number):
                yield before, quote, cell
                break
    # Any other delta claims the one pair that it fits.
    candidates = list(permutations(quotes, 2)) if len(quotes) <= _MAX_COMPARED else []
    for cell in unused.values():
        pairs = [(a, b) for a, b in candidates if _is_delta_of(cell.text, a.number, b.number)]
        if len(pairs) == 1:
            yield *pairs[0], cell


def _bold_lead(levels: dict[Quote, _Cell]) -> Iterator[tuple[Quote, Quote, _Cell]]:
    """The runner-up and the best of one metric's levels, if the best alone is in bold."""
    bold = [quote for quote, cell in levels.items() if cell.is_bold]
    if len(bold) == 1 and len(levels) > 1:
        listed = catalogue.METRICS.get(bold[0].metric)
        descending = not (listed and listed.lower_is_better)
        best, second, *_ = sorted(levels, key=lambda quote: quote.number.value, reverse=descending)
        if best is bold[0] and best.number.value != second.number.value:
            yield second, best, levels[best]


def _is_delta_of(text: str, before: Printed, after: Printed) -> bool:
    """Whether a delta such as `+0.05`, `↑7%` or `-3 pp` is the step between two numbers."""
    delta = _DELTA.match(_without_exponent(text))
    if not delta or before.value == after.value:
        return False
    sign, figure, in_points = delta.groups()
    size, unit = parse_number(figure).value, parse_number(figure).unit
    if "%" not in figure and (in_points or "%" in after.text):
        size, unit = size / 100, unit / 100
    if sign and sign not in "+↑▲":
        size = -size
    gap, slack = after.value - before.value, (before.unit + after.unit + unit) / 2 + 1e-12
    is_relative = "%" in figure and abs(gap - size * before.value) <= slack
    return is_relative or abs(gap - size) <= slack
