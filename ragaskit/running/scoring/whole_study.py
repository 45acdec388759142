"""A checked study's way through the store and the judge."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ragaskit.calls import background
from ragaskit.running.asking.traffic import log
from ragaskit.running.judge import Judge
from ragaskit.running.metrics import Chosen, Family
from ragaskit.running.preflight.readiness import Readiness
from ragaskit.running.preflight.screening import Screening
from ragaskit.running.scoring.schedule import Workload
from ragaskit.running.scoring.session import Session
from ragaskit.running.scoring.setup import Setup
from ragaskit.store import reading
from ragaskit.store.database import writing
from ragaskit.store.writing import Store, key_of
from ragaskit.study import Run, Study
from ragaskit.wording import Wording

_SECONDS_BETWEEN_LOG_LINES = 30


def judge_study(
    report: Readiness, judge: Judge, family: Family, path: Path | None, progress: bool
) -> Study:
    say, metrics = Wording(), report.runs[0].metrics
    setup = Setup(judge, family, [metric for metric in metrics if not metric.is_ruler])
    for finding in report.findings if progress else ():
        if finding.severity == "warning":
            log.warning(finding.say(say))
    with writing(path) as database:
        store = Store(database)
        workloads = [
            work
            for config in dict.fromkeys(screening.run.config for screening in report.runs)
            for work in _open(store, setup, [s for s in report.runs if s.run.config == config])
        ]
        session = Session(setup, store, workloads)
        _show_while_running(session, progress)
        runs = [_finished(store, setup, work) for work in workloads]
    notes = [*session.notes(path.name if path else ""), *reading.partial_note(runs)]
    for note in notes if progress else ():
        log.warning(say(note))
    return Study(tuple(runs), notes=(*notes, *session.account()))


def _open(store: Store, setup: Setup, replays: Sequence[Screening]) -> list[Workload]:
    """Register one configuration. Leaving out other questions makes a metric another metric."""
    hashes = {name: scorer.signature for name, scorer in setup.scorers.items()}
    distinct = {id(screening.run.rows): screening for screening in replays}.values()

    def left_out(metric: Chosen) -> list[tuple[int, ...]]:
        rows = (np.flatnonzero(s.unusable(metric) | s.named).tolist() for s in distinct)
        return list(dict.fromkeys(map(tuple, rows)))

    signatures = {m.name: key_of(hashes.get(m.name), left_out(m)).hex() for m in replays[0].metrics}
    runs = [replace(screening.run, judge=setup.record) for screening in replays]
    config = store.add_config(runs, setup.identity, signatures)
    return [Workload.open(store, config, screening) for screening in replays]


def _finished(store: Store, setup: Setup, work: Workload) -> Run:
    run = replace(work.screening.run, judge=setup.record)
    others = reading.named_otherwise(store.database, run.config)
    return reading.scored(store.database, work.config, run, list(work.left), others)


def _show_while_running(session: Session, progress: bool) -> None:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = 0.2 if watched else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(
        desc="Judging",
        total=session.total,
        unit="score",
        disable=not progress,
        delay=max(interval, 1),
        mininterval=interval,
        miniters=0,
        smoothing=0,
    ) as bar:

        def show() -> None:
            if session.failed:
                bar.set_postfix(failed=session.failed, refresh=False)
            bar.update(session.done - bar.n)

        background.wait_for(session.run(), show)
        show()
