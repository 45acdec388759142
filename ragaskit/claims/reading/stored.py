"""Averages that were stored beside the rows, as claims to check against those rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ragaskit.claim import Claim, Quote
from ragaskit.claims.reading.captions import Caption, combined, read_caption
from ragaskit.claims.reading.cells import Cell, read_cells
from ragaskit.claims.reading.drafts import Known
from ragaskit.claims.reading.figures import scale_of
from ragaskit.claims.reading.labels import Labels
from ragaskit.claims.reading.metric_names import MetricNames
from ragaskit.readers import names
from ragaskit.readers.cells import number_in
from ragaskit.readers.sheet import Figure
from ragaskit.study import Run


def read_stored(figures: Iterable[Figure], runs: Sequence[Run], file: str) -> tuple[Claim, ...]:
    """The figures whose every label says that they are one configuration's mean of one metric."""
    metrics = list(dict.fromkeys(metric for run in runs for metric in run.scores.columns))
    known = Known(MetricNames(metrics), Labels(list(dict.fromkeys(r.config for r in runs)), {}))
    found = []
    for figure in figures:
        about = combined(_caption(step, known) for step in figure.route)
        if about.metric in metrics:
            # The mean of a column of percentages is one too.
            percent = scale_of(about.metric)[1] == 1 and (number_in(figure.text) or 0) > 2
            about = replace(about, percent=percent, questions=None)
            source = ": ".join(filter(None, [file, figure.where]))
            found += read_cells([Cell(figure.text, about, source)])
    claims: dict[tuple[str, str], Claim] = {}
    for claim in known.labels.tie(found):
        if config := claim.quotes[0].config:
            text = f"{claim.metric}: {claim.quotes[0].number.text}"
            quote = Quote(claim.quotes[0].number, config, config)
            claims.setdefault((config, text), replace(claim, text=text, quotes=(quote,)))
    return tuple(claims.values())


def _caption(step: str, known: Known) -> Caption:
    if known.labels.knows(step):
        return read_caption(step, known)
    return read_caption(names.spaced_out(names.without_replay(step)), known)
