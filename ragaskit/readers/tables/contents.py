"""One table, read step by step into runs."""

from dataclasses import dataclass, replace

import pandas as pd

from ragaskit import catalogue
from ragaskit.readers import names
from ragaskit.readers.sheet import Figure, NotResultsError
from ragaskit.readers.tables import choices
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.fields import with_plain_columns
from ragaskit.readers.tables.groups import find_groups, grouping_columns, with_repetitions
from ragaskit.readers.tables.inputs import find_inputs
from ragaskit.readers.tables.metrics import find_metrics, read_candidates
from ragaskit.readers.tables.remarks import Remarks, split_off_remarks
from ragaskit.readers.tables.runs import Reading, runs_of
from ragaskit.readers.tables.stacked import unstacked
from ragaskit.readers.tables.summary_rows import Summaries
from ragaskit.readers.tables.summary_tables import AVERAGES, require_questions
from ragaskit.readers.tables.wide import View, views_of
from ragaskit.study import Run, export
from ragaskit.study.export import read_exported
from ragaskit.wording import phrase


@dataclass(frozen=True)
class Contents:
    runs: list[Run]  # `config` is empty where the table does not name one
    figures: list[Figure]


def read_table(table: pd.DataFrame, columns: Columns) -> Contents:
    table = with_plain_columns(table)
    chosen = choices.for_table(table, columns)
    table, remarks = split_off_remarks(table)
    if export.RUN_RECORD in table:
        return Contents(read_exported(table, chosen), [])
    table = unstacked(table, chosen)
    parts = [_read_view(view, chosen, remarks) for view in views_of(table, chosen)]
    figures = [figure for part in parts for figure in part.figures]
    return Contents([run for part in parts for run in part.runs], figures + remarks.figures)


def _read_view(view: View, chosen: Columns, remarks: Remarks) -> Contents:
    table, inputs = find_inputs(view.table, chosen)
    candidates = read_candidates(table, inputs, chosen)

    # Summary rows go first: a row of counts would make every score look out of range.
    summaries = Summaries(table, inputs, candidates)
    if summaries.rows.all():
        raise NotResultsError(AVERAGES)
    body, notes = table, []
    if summaries.rows.any():
        notes = [phrase("reading.summary_rows", n=int(summaries.rows.sum()))]
        body = table[~summaries.rows].reset_index(drop=True)
        candidates = read_candidates(body, inputs, chosen)

    configs, replay = grouping_columns(body, inputs, chosen)
    if not replay and (repeated := with_repetitions(body, inputs, configs)) is not None:
        body, replay = repeated, catalogue.REPLAY
    metrics, rescaled = find_metrics(candidates, chosen, leave=[*configs, replay])
    require_questions(body, inputs, metrics)

    reading = Reading(
        inputs, metrics, configs, replay, view.sources, (*rescaled, *notes, *remarks.notes)
    )
    groups = find_groups(body, configs, replay, names.without_replay(view.label))
    figures = summaries.figures(reading)
    labelled = [replace(figure, route=(view.label, *figure.route)) for figure in figures]
    return Contents(runs_of(body, reading, groups), labelled)
