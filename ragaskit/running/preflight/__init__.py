"""Checking a test set before any call is paid for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, METRICS, REFERENCE, TITLES
from ragaskit.errors import InputError, PreflightError, require_count
from ragaskit.readers.load import load
from ragaskit.retrieval.ruler_metrics import RULER_METRICS
from ragaskit.running.metrics import CLASSIC, Chosen, choose
from ragaskit.running.preflight.readiness import Readiness
from ragaskit.running.preflight.screening import Screening
from ragaskit.study import Run, Study

Exclude = bool | Iterable[str | int]

_OUTPUTS = (ANSWER, CONTEXTS, TITLES)


class NotReadyError(PreflightError):
    """The PreflightError that `preflight` raises. `report` has the whole check.

    >>> import ragaskit as rk
    >>> try:
    ...     rk.preflight([{"question": "Who may sign?", "reference": "TODO"}])
    ... except rk.PreflightError as error:
    ...     error.questions
    ['1']
    """

    def __init__(self, report: Readiness) -> None:
        super().__init__(report.refusal())
        self.report = report
        self.questions = list(dict.fromkeys(q for f in report.errors for q in f.questions))


def preflight(
    source: object,
    metrics: object = None,
    *,
    exclude: Exclude = False,
    replays: int = 1,
    price: tuple[float, float] | None = None,
    columns: Mapping[str, str] | None = None,
    lang: str = "en",
) -> Readiness:
    """Check rows for `evaluate`, and estimate its calls and tokens. Uses no network.

    Raises PreflightError, naming every question that lacks an input which a metric reads.
    `exclude=True` leaves each such question out of the metrics that it would spoil; a list of ids
    leaves those questions out of all. `price` is the cost of a million prompt tokens and of a
    million completion tokens. Unless `metrics` are named, answers and contexts may be yet to come.

    >>> import ragaskit as rk
    >>> rows = [{"question": "Who may sign?", "reference": "The tenant."}]
    >>> rk.preflight(rows).denominators
        config             metric  questions  scored
    0  results       faithfulness          1       1
    1  results   answer_relevancy          1       1
    2  results  context_precision          1       1
    3  results     context_recall          1       1
    """
    study = load(source, columns)
    chosen = choose(usual_metrics(study) if metrics is None else metrics)
    runs = screen(study, chosen, exclude, replays, _OUTPUTS if metrics is None else ())
    return passed(Readiness(runs, _checked_price(price), lang))


def passed(report: Readiness) -> Readiness:
    if report.failed:
        raise NotReadyError(report)
    return report


def usual_metrics(study: Study) -> Sequence[str]:
    """RAGAS's classic four; or the ruler's, for rows with its columns and no references."""
    columns = {*_OUTPUTS, *study.runs[0].rows.columns}
    ruler = [name for name in RULER_METRICS if columns >= set(METRICS[name].reads)]
    return ruler if ruler and REFERENCE not in columns else CLASSIC


def screen(
    study: Study,
    metrics: Sequence[Chosen],
    exclude: Exclude,
    replays: int,
    awaited: Sequence[str] = (),
) -> list[Screening]:
    """One screening for each run that is to be made. Given runs take turns to fill the replays."""
    require_count("replays", replays)
    ids = _excluded_ids(study, exclude)
    screenings = []
    for config in study.configs:
        given = [run for run in study.runs if run.config == config]
        for replay in range(max(replays, len(given))):
            run = _unscored(given[replay % len(given)], replay + 1)
            screenings.append(Screening(run, metrics, exclude is True, ids, awaited))
    return screenings


def _unscored(run: Run, replay: int) -> Run:
    columns = {
        ours: theirs for ours, theirs in run.origin.columns.items() if ours not in run.scores
    }
    origin = replace(run.origin, columns=columns)
    return Run(run.config, run.rows, run.scores[[]], replay, settings=run.settings, origin=origin)


def _excluded_ids(study: Study, exclude: Exclude) -> set[str]:
    if isinstance(exclude, bool) or not exclude:
        return set()
    ids = {str(exclude)} if isinstance(exclude, str | int) else set(map(str, exclude))
    if unknown := ids.difference(*(run.rows[ID] for run in study.runs)):
        examples = ", ".join(study.runs[0].rows[ID][:5])
        raise InputError(f"no question has the id {min(unknown)!r}; ids look like {examples}")
    return ids


def _checked_price(price: object) -> tuple[float, float] | None:
    match price:
        case None:
            return None
        case (int() | float() as prompt, int() | float() as reply) if prompt >= 0 and reply >= 0:
            return prompt, reply
    raise InputError(
        "price must be the cost of a million prompt tokens and of a million completion tokens, "
        f"such as (0.15, 0.60), not {price!r}"
    )
