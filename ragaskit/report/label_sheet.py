"""`label_sheet`: a blind, random sample of rows for people to label."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ragaskit.catalogue import ANSWER, CONFIG, CONTEXTS, ID, QUESTION, REFERENCE, Metric
from ragaskit.errors import InputError, require_choice, require_count
from ragaskit.files import replacing
from ragaskit.readers.labels import ITEM, codes_of, shown_inputs
from ragaskit.readers.load import Source, load
from ragaskit.study import export
from ragaskit.study.pairing import QuestionSet
from ragaskit.study.panel import Panel
from ragaskit.study.study import metric_named
from ragaskit.wording import Wording

DECIDE = "decide"

# In letters.
_WIDTHS = {ID: 11, QUESTION: 30, REFERENCE: 40, CONTEXTS: 70, ANSWER: 45, DECIDE: 30}
_OTHER_WIDTH = 22
_LONGEST_CELL = 32_767  # in Excel
_LINE, _TALLEST_ROW = 15, 409  # in points


def label_sheet(
    source: Source,
    metric: str | None = None,
    n: int = 30,
    *,
    configs: str | Sequence[str] | None = None,
    seed: int = 0,
    lang: str = "en",
    path: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Draw a random sample of rows for people to label, to check the judge against.

    The sheet shows what the metric reads, and hides the judge's score and the configuration.
    Fill in its `human_METRIC` column, then pass it to `audit` as `human=`.

    Parameters
    ----------
    source : Study, or anything that `load` takes
        The scored rows.
    metric : str, optional
        The metric to check. It may be left out when there is only one.
    n : int, default 30
        How many questions to draw. Each has a row for every configuration that answered it
        differently. With the same seed, a larger sheet begins with the rows of a smaller one.
    configs : str or list of str, optional
        Draw from these configurations alone.
    seed : int, default 0
        The seed of the random draw.
    lang : {"en", "zh"}, default "en"
        The language of the sentence that says what to decide.
    path : str or Path, optional
        A new `.xlsx` or `.csv` file to save the sheet in.

    Returns
    -------
    DataFrame
        A row per answer to label. Its `item` code ties the label to what was shown, so keep it.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = {"question": ["Who?", "When?"], "answer": ["Li.", "May."], "faithfulness": [1, 1]}
    >>> sheet = rk.label_sheet(rows, "faithfulness")
    >>> sheet["human_faithfulness"] = ["yes", "no"]
    >>> float(rk.audit(rows, human=sheet).agreement["agreement"][0])
    0.5
    """
    require_count("n", n)
    require_count("seed", seed, least=0)
    say = Wording(lang)
    whole = load(source)
    if not whole.metrics:
        raise InputError("there are no scores, so there is no judge to check")
    if metric is None and len(whole.metrics) == 1:
        (metric,) = whole.metrics
    facts = whole.metrics[metric_named(whole, metric, "metric")]
    study = whole.select(configs, facts.name)
    panels = [Panel(QuestionSet(config, study), facts) for config in study.configs]
    sheet = pd.concat([_sample(panel, n, seed) for panel in panels], ignore_index=True)
    if sheet.empty:
        raise InputError(f"no row has a score for {facts.name}, so there is nothing to check")
    # With no text to read, a person must be told whose answer to look up.
    if len(whole.configs) == 1 or ANSWER in sheet or CONTEXTS in sheet:
        sheet = sheet.drop(columns=CONFIG).drop_duplicates(ITEM)
    # The codes are hashes, so the sides of one question come in an order that gives nothing away.
    sheet = sheet.sort_values(["draw", ITEM]).drop(columns="draw").reset_index(drop=True)
    sheet[DECIDE] = _task(facts, say)
    sheet[[f"human_{facts.name}", "notes"]] = None
    sheet[ITEM] = sheet.pop(ITEM)
    if path is not None:
        _save(sheet, Path(path).expanduser())
    return sheet


def _sample(panel: Panel, n: int, seed: int) -> pd.DataFrame:
    """Take the first `n` scored questions, in an order set by their text and the seed."""
    parts = []
    for run in panel.runs:
        shown = shown_inputs(panel.metric, run)
        codes = codes_of(run, shown)
        rows = run.rows[[ID, *run.rows.columns.intersection([QUESTION]), *shown]]
        draw = pd.util.hash_array(codes_of(run, []) ^ pd.util.hash_array(np.array([seed])))
        rows = rows.assign(draw=draw, place=panel.questions.places[run], **{ITEM: codes})
        rows = rows[~np.isnan(panel.by_row.usable[panel.rows.of(run)])]
        parts.append(rows.drop_duplicates("place").nsmallest(n, "draw"))
    rows = pd.concat(parts).drop_duplicates("place").nsmallest(n, "draw").drop(columns="place")
    if CONTEXTS in rows:
        rows[CONTEXTS] = [_numbered(contexts) for contexts in rows[CONTEXTS].tolist()]
    return rows.assign(**{ITEM: [f"q{code:016x}" for code in rows[ITEM]], CONFIG: panel.config})


def _numbered(contexts: list[str] | None) -> str:
    """Put the contexts in one text, each after its rank."""
    listed = contexts if isinstance(contexts, list) else []
    return "\n\n".join(f"({rank}) {text}" for rank, text in enumerate(listed, 1))


def _task(metric: Metric, say: Wording) -> str:
    """Return the sentence that tells a labeller what to decide."""
    is_listed = metric.name in say.template("agreement.decide") and metric.span == 1
    return say(f"agreement.decide.{metric.name if is_listed else 'other'}", **vars(metric))


def _save(sheet: pd.DataFrame, path: Path) -> None:
    require_choice(f"the ending of {path}", path.suffix.lower(), (".xlsx", ".csv"))
    if path.exists():
        raise InputError(f"{path} exists, and may have labels in it; save under another name")
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            export.write_csv(sheet, draft)
        else:
            _write_workbook(sheet, draft)


def _write_workbook(sheet: pd.DataFrame, path: Path) -> None:
    """Write wrapped text under a frozen header, and colour the cells to fill in."""
    from xlsxwriter import Workbook

    # A text too long for one cell goes on in the next column.
    columns = []
    for name, cells in sheet.astype("str").fillna("").items():
        for start in range(0, max(cells.str.len().max(), 1), _LONGEST_CELL):
            columns.append((str(name), cells.str[start : start + _LONGEST_CELL].tolist()))
    with Workbook(path) as book:
        page = book.add_worksheet("labels")
        # As text, so that Excel does not turn the label 2/3 into a date.
        plain = {"text_wrap": True, "valign": "top", "num_format": "@", "border": 4}
        lines = np.ones(len(sheet))
        for at, (name, texts) in enumerate(columns):
            width = _WIDTHS.get(name, _OTHER_WIDTH)
            colour = {"bg_color": "#FFF4C2"} if name.startswith("human_") else {}
            style = book.add_format(plain | colour)
            page.set_column(at, at, width)
            page.write_string(0, at, name, book.add_format({"bold": True} | colour))
            for row, text in enumerate(texts):
                page.write_string(row + 1, at, text, style)
                wrapped = sum(cell_len(line) // width + 1 for line in text.split("\n"))
                lines[row] = max(lines[row], wrapped)
        for row, count in enumerate(lines):
            page.set_row(row + 1, min(_LINE * (count + 1), _TALLEST_ROW))
        page.freeze_panes(1, 0)
