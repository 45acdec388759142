"""Judging each comparison with the baseline only until its verdict is settled.

Questions are judged in one random order. After 32, 48, 72… of them, the audit's own comparison is
run on those questions, at a stricter level that pays for looking again and again.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ragaskit.checks.comparisons import Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.running.workload import Assignment, Workload, longest_first, places_of_questions
from ragaskit.store.writing import key_of
from ragaskit.study.run import Run, Stopping
from ragaskit.study.study import Study
from ragaskit.wording import Phrase, phrase

_FIRST_LOOK, _GROWTH = 32, 1.5
_LAST_SHARE = 0.8  # of the questions: a later look would save too little to be worth its cost
_EARLY_ALPHA, LAST_ALPHA = 0.035, 0.03  # the early looks share theirs
_PAUSE = 0.02


def early_looks(questions: int) -> list[int]:
    """The numbers of questions after which a comparison may stop.

    >>> early_looks(200)
    [32, 48, 72, 108]
    """
    sizes = (int(_FIRST_LOOK * _GROWTH**step) for step in range(40))
    return [size for size in sizes if size < _LAST_SHARE * questions]


def early_rule(questions: int, family: int, baseline: str) -> Stopping:
    return Stopping(_EARLY_ALPHA / len(early_looks(questions)), family, True, baseline)


def compare_under(runs: Sequence[Run], rule: Stopping, margin: float) -> Comparison:
    """The audit's comparison of the baseline and one other configuration, on one metric."""
    ruled = tuple(replace(run, stopping=dict.fromkeys(run.scores.columns, rule)) for run in runs)
    (comparison,) = Evidence(Study(ruled), rule.baseline, margin).comparisons.values()
    return comparison


@dataclass
class Contest:
    """One configuration against the baseline, on one metric."""

    config: str
    metric: str
    looks: list[int]  # those still to come
    stopped_at: int | None = None


class Settling:
    """Hands out the work that some open comparison needs, and closes those that are settled."""

    def __init__(self, workloads: Sequence[Workload], baseline: str, margin: float) -> None:
        self._workloads, self._baseline, self._margin = workloads, baseline, margin
        self.news: list[Phrase] = []  # what has been settled, until it is shown
        # The order depends on the questions alone, so a resumed call looks at the same ones.
        asked = {question for work in workloads for question, _ in work.questions}
        self._position = {question: at for at, question in enumerate(sorted(asked, key=key_of))}
        self._positions = {
            work: np.array([self._position[question] for question, _ in work.questions])
            for work in workloads
        }
        self._replays: dict[str, list[Workload]] = {}
        for work in workloads:
            self._replays.setdefault(work.run.config, []).append(work)
        self._whole = {
            (config, metric)
            for config, replays in self._replays.items()
            for metric in workloads[0].left
            if all(work.is_whole(metric) for work in replays)
        }
        pairs = [(c, m) for c in self._replays if c != baseline for m in workloads[0].left]
        self.contests = [
            Contest(config, metric, early_looks(len(asked)))
            for config, metric in pairs
            if early_looks(len(asked)) and not {(config, metric), (baseline, metric)} <= self._whole
        ]
        if self.contests:
            self._rule = early_rule(len(asked), len(pairs), baseline)
        for contest in self.contests:
            # Should this call be cut short, its looks have been taken all the same.
            for work in self._replays[contest.config]:
                work.set_stopping(contest.metric, self._rule, work.sample(contest.metric))
        self.look()

    def assignments(self) -> Iterator[Assignment]:
        metrics = longest_first(self._workloads[0].metrics)
        places = places_of_questions(self._workloads)
        for question in sorted(places, key=lambda key: (self._position[key[0]], key[1])):
            for metric in metrics:
                for replay in sorted({work.run.replay for work, _ in places[question]}):
                    rows = [
                        (work, row) for work, row in places[question] if work.run.replay == replay
                    ]
                    yield Assignment(replay, question, metric, rows)

    async def needed(self, task: Assignment, lead: int) -> list[tuple[Workload, int]]:
        """The task's rows that are still wanted.

        Work goes on past a look that one slow request holds up, but not past the next look too.
        """
        metric, position = task.metric.name, self._position[task.question[0]]
        while any(
            contest.metric == metric and position >= _GROWTH * contest.looks[0] + lead
            for contest in self.contests
            if contest.looks
        ):
            await asyncio.sleep(_PAUSE)
        return [
            (work, row)
            for work, row in task.rows
            if work.left[metric][row] and position < self._wanted(work.run.config, metric)
        ]

    def left(self) -> int:
        """The most scores that may still have to be judged."""
        return sum(
            int(left[self._positions[work] < self._wanted(work.run.config, metric)].sum())
            for work in self._workloads
            for metric, left in work.left.items()
        )

    def look(self, metric: str | None = None) -> None:
        """Take each look whose questions have all been judged."""
        for contest in self.contests:
            if metric not in (None, contest.metric):
                continue
            sides = self._replays[self._baseline] + self._replays[contest.config]
            while contest.looks and self._has_judged(sides, contest.metric, contest.looks[0]):
                size = contest.looks.pop(0)
                runs = [w.part(contest.metric, self._positions[w] < size) for w in sides]
                if all(runs):
                    self._stop_if_settled(contest, size, runs)

    def _stop_if_settled(self, contest: Contest, size: int, runs: Sequence[Run]) -> None:
        row = compare_under(runs, self._rule, self._margin)
        if row.verdict == "supported":
            outcome = "higher" if row.delta > 0 else "lower"
        elif row.verdict == "equivalent":
            outcome = row.verdict
        else:
            return
        contest.stopped_at, contest.looks = size, []
        self._keep_sample(contest.config, contest.metric)
        self.news.append(phrase(f"running.settled.{outcome}", **vars(contest)))

    def finish(self) -> None:
        """Cut the baseline down to the questions that its comparisons used."""
        for metric in {contest.metric for contest in self.contests}:
            if self.stopped(self._baseline, metric):
                self._keep_sample(self._baseline, metric)

    def stopped(self, config: str, metric: str) -> bool:
        return self._wanted(config, metric) < len(self._position)

    def _has_judged(self, sides: list[Workload], metric: str, size: int) -> bool:
        return not any(work.left[metric][self._positions[work] < size].any() for work in sides)

    def _wanted(self, config: str, metric: str) -> int:
        """How many questions a configuration needs, as far as is known."""
        everything = len(self._position)
        stops = [
            contest.stopped_at or everything
            for contest in self.contests
            if contest.metric == metric and config in (contest.config, self._baseline)
        ]
        return max(stops, default=everything)

    def _keep_sample(self, config: str, metric: str) -> None:
        """Have audits use the very questions that were looked at, and none judged meanwhile."""
        is_baseline = config == self._baseline
        for work in self._replays[config]:
            rows = set(
                np.flatnonzero(self._positions[work] < self._wanted(config, metric)).tolist()
            )
            if is_baseline:
                rows.update(work.sample(metric) or ())  # an earlier call's comparisons need these
            if (config, metric) not in self._whole:
                work.set_stopping(metric, self._rule, sorted(rows))


def lift_samples(workloads: Sequence[Workload], settling: Settling | None) -> None:
    """Let every question count, at the last look's level, where all have now been judged."""
    for work in workloads:
        config = work.run.config
        for metric, left in work.left.items():
            rule = work.stopping(metric)
            if not rule or left.any() or (settling and settling.stopped(config, metric)):
                continue
            last = replace(rule, alpha=LAST_ALPHA, early=False)
            work.set_stopping(metric, None if config == rule.baseline else last, None)
