"""The sheets of one file, or of one object, as a Study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ragaskit import limits
from ragaskit.claim import Claim
from ragaskit.files import error_context
from ragaskit.readers import configs, names
from ragaskit.readers.sheet import Figure, NotResultsError, Sheet
from ragaskit.readers.tables.choices import Columns
from ragaskit.readers.tables.contents import Contents, read_table
from ragaskit.readers.tables.summary_tables import figures_of
from ragaskit.study import Run, Study


def read_results(sheets: Sequence[Sheet], columns: Columns, default: str, file: str = "") -> Study:
    """`default` names the configuration when nothing in the sheets does."""
    limits.require_within("the number of tables", len(sheets), limits.RUNS)
    read = _read_sheets(sheets, columns)
    taken = configs.likeliest({at: contents.runs for at, contents in read.items()})
    left = [sheet for at, sheet in enumerate(sheets) if at not in taken]
    runs: list[Run] = []
    figures = [figure for sheet in sheets for figure in sheet.figures]
    for at in taken:
        label = (sheets[at].name or "") if len(taken) > 1 else ""
        runs += _named_runs(read[at].runs, names.without_replay(label), default)
        figures += [_under(label, figure) for figure in read[at].figures]
    figures += [figure for sheet in left for figure in figures_of(sheet)]
    study = configs.joined([Study(tuple(runs), _claims(figures, runs, file))])
    return configs.noting(study, "skipped", [sheet.name for sheet in left if sheet.name])


def _read_sheets(sheets: Sequence[Sheet], columns: Columns) -> dict[int, Contents]:
    """The sheets that hold questions, by their place. If none does, the first says why."""
    read, refusals = {}, []
    for at, sheet in enumerate(sheets):
        try:
            with error_context(sheet.name if len(sheets) > 1 else None):
                read[at] = read_table(sheet.table, columns)
        except NotResultsError as error:
            refusals.append(error)
    if not read:
        raise refusals[0]
    return read


def _named_runs(runs: list[Run], label: str, default: str) -> Iterator[Run]:
    """A sheet's name is its configuration's, or comes first if the sheet has several."""
    is_whole = len({run.config for run in runs}) == 1
    for run in runs:
        steps = [label] if label and is_whole else [label, run.config]
        yield replace(run, config="/".join(filter(None, steps)) or default)


def _claims(figures: list[Figure], runs: list[Run], file: str) -> tuple[Claim, ...]:
    if not figures:
        return ()
    # Most files store no averages, and need not wait for the readers of claims to load.
    from ragaskit.claims.reading.stored import read_stored

    return read_stored(figures, runs, file)


def _under(label: str, figure: Figure) -> Figure:
    where = f"{label}, {figure.where}" if label else figure.where
    return Figure((label, *figure.route), figure.text, where)
