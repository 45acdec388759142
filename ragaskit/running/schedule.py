"""Which scores are left to judge, in which order, and when a comparison needs no more of them.

With `until="settled"`, questions are judged in one random order. After 32, 48, 72… of them, the
audit's own comparison is run on those questions, at a stricter level that pays for looking again
and again.
"""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ragaskit.checks.comparisons import Comparison
from ragaskit.checks.evidence import Evidence
from ragaskit.running.estimate import requests_per_score
from ragaskit.running.screening import Mask, QuestionKey, Screening
from ragaskit.store import Result, StoredRun, key_of
from ragaskit.study.run import Run, Stopping
from ragaskit.study.study import Study, part_of
from ragaskit.wording import Phrase, phrase

# One metric on one question in one replay, for all the configurations.
Task = tuple[str, QuestionKey, int]

_FIRST_LOOK, _GROWTH = 32, 1.5
_LAST_SHARE = 0.8  # of the questions: a later look would save too little to be worth its cost
_EARLY_ALPHA, LAST_ALPHA = 0.035, 0.03  # the early looks share theirs


def early_looks(questions: int) -> list[int]:
    """List the numbers of questions after which a comparison may stop.

    >>> early_looks(200)
    [32, 48, 72, 108]
    """
    sizes = (int(_FIRST_LOOK * _GROWTH**step) for step in range(40))
    return [size for size in sizes if size < _LAST_SHARE * questions]


def early_rule(questions: int, family: int, baseline: str) -> Stopping:
    return Stopping(_EARLY_ALPHA / len(early_looks(questions)), family, True, baseline)


def compare_under(runs: Sequence[Run], rule: Stopping, margin: float) -> Comparison:
    """Run the audit's comparison of the baseline and one other configuration, on one metric."""
    ruled = tuple(replace(run, stopping=dict.fromkeys(run.scores.columns, rule)) for run in runs)
    (comparison,) = Evidence(Study(ruled), rule.baseline, margin).comparisons.values()
    return comparison


class Workload:
    """The scores that one run still lacks. Making one stores the scores that need no judge."""

    def __init__(self, stored: StoredRun, screening: Screening) -> None:
        self.stored, self.screening, self.config = stored, screening, stored.run.config
        self.left: dict[str, Mask] = {}
        self.tried: dict[str, dict[int, bool]] = {}  # the rows that an earlier call came to
        self.kept = 0  # the scores that an earlier call made
        for metric, wanted in screening.to_judge.items():
            results = {}
            for row in np.flatnonzero(~wanted).tolist():
                results[row] = Result(screening.scores[metric][row], screening.causes[metric][row])
            stored.add_results(metric, results)
            self.tried[metric] = stored.tried_rows(metric)
            self.left[metric] = wanted.copy()
            self.left[metric][[row for row, scored in self.tried[metric].items() if scored]] = False
            self.kept += int(wanted.sum() - self.left[metric].sum())


@dataclass
class Contest:
    """One configuration against the baseline, on one metric."""

    config: str
    metric: str
    looks: list[int]  # those still to come
    stopped_at: int | None = None


class Schedule:
    """Hands out the work of one call. With no contests, that is everything that is left."""

    # Set by `stop_when_settled`, and read only where there are contests.
    _rule: Stopping
    _margin: float
    _whole: set[tuple[str, str]]  # each configuration and metric that an earlier call finished

    def __init__(self, workloads: Sequence[Workload], workers: int) -> None:
        self.workloads, self._workers = workloads, workers
        self.contests: list[Contest] = []
        self.news: list[Phrase] = []  # what has been settled, until it is shown
        # The longest chains of requests start first, so that none is left to end alone.
        metrics = sorted(workloads[0].screening.metrics, key=requests_per_score, reverse=True)
        self._metrics = [metric.name for metric in metrics]
        self._by_replay: dict[int, list[Workload]] = {}
        self._by_config: dict[str, list[Workload]] = {}
        for work in workloads:
            self._by_replay.setdefault(work.stored.run.replay, []).append(work)
            self._by_config.setdefault(work.config, []).append(work)
        # The random order depends on the questions alone, so a resumed call looks at the same ones.
        asked = {question for work in workloads for question, _ in work.screening.questions}
        self._rank = {question: at for at, question in enumerate(sorted(asked, key=key_of))}
        self._ranks = {
            work: np.array([self._rank[question] for question, _ in work.screening.questions])
            for work in workloads
        }

    def stop_when_settled(self, baseline: str, margin: float) -> None:
        """Open a contest for each comparison with the baseline that is not yet judged whole."""
        looks = early_looks(len(self._rank))
        if not looks:
            return
        metrics = list(self.workloads[0].left)
        pairs = list(product([name for name in self._by_config if name != baseline], metrics))
        self._rule, self._margin = early_rule(len(self._rank), len(pairs), baseline), margin
        self._whole = set(product(self._by_config, metrics))
        for work, metric in product(self.workloads, metrics):
            if work.left[metric].any() or work.stored.sample(metric) is not None:
                self._whole.discard((work.config, metric))
        for config, metric in pairs:
            if not {(config, metric), (baseline, metric)} <= self._whole:
                self.contests.append(Contest(config, metric, list(looks)))
                # Should this call be cut short, its looks have been taken all the same.
                for work in self._by_config[config]:
                    work.stored.set_stopping(metric, self._rule, work.stored.sample(metric))
        for metric in metrics:
            self.take_looks(metric)

    @property
    def open_tasks(self) -> int:
        """How many tasks may be under way at once."""
        if self.contests:  # what is under way when one settles is paid for in vain
            return self._workers + 1
        return 4 * self._workers  # since some only wait for embeddings

    def tasks(self) -> Iterator[Task]:
        """Give the tasks question by question, so that a run that is cut short has whole rows."""
        if self.contests:
            questions = _questions_of(self.workloads)
            questions.sort(key=lambda question: (self._rank[question[0]], question[1]))
            for question, metric, replay in product(questions, self._metrics, self._by_replay):
                yield metric, question, replay
            return
        for replay, workloads in self._by_replay.items():
            questions = _questions_of(workloads)
            # The last ones go metric by metric, which keeps the workers busy to the end.
            ending = 2 * self._workers
            for question, metric in product(questions[:-ending], self._metrics):
                yield metric, question, replay
            yield from product(self._metrics, questions[-ending:], [replay])

    async def rows_to_judge(self, task: Task) -> list[tuple[Workload, int]]:
        """Give the row of each run that still needs this task.

        Work goes on past a look that one slow request holds up, but not past the next look too.
        """
        metric, question, replay = task
        rank = self._rank[question[0]]
        for contest in self._contests_on(metric):
            while contest.looks and rank >= _GROWTH * contest.looks[0] + self._workers:
                await asyncio.sleep(0.02)
        rows = []
        for work in self._by_replay[replay]:
            row = work.screening.questions.get(question)
            is_needed = rank < self._needed(work.config, metric)
            if row is not None and work.left[metric][row] and is_needed:
                rows.append((work, row))
        return rows

    def count_left(self) -> int:
        """Count the most scores that may still have to be judged."""
        count = 0
        for work, metric in product(self.workloads, self._metrics):
            count += self._count_left(work, metric, self._needed(work.config, metric))
        return count

    def take_looks(self, metric: str) -> None:
        """Take each look at this metric whose questions have all been judged."""
        for contest in self._contests_on(metric):
            sides = self._by_config[self._rule.baseline] + self._by_config[contest.config]
            while contest.looks:
                if any(self._count_left(work, metric, contest.looks[0]) for work in sides):
                    break
                self._look(contest, sides, contest.looks.pop(0))

    def finish(self) -> None:
        """Record which questions count, now that the call has ended."""
        for work, metric in product(self.workloads, self._metrics):
            if self._needed(work.config, metric) < len(self._rank):
                self._keep_sample(work, metric)
                continue
            rule = work.stored.stopping(metric)
            if rule and not work.left[metric].any():
                # All have now been judged, so all count, at the level of the last look.
                last = replace(rule, alpha=LAST_ALPHA, early=False)
                is_baseline = work.config == rule.baseline
                work.stored.set_stopping(metric, None if is_baseline else last, None)

    def _look(self, contest: Contest, sides: Sequence[Workload], size: int) -> None:
        """Compare the first `size` questions, and close the contest if they settle it."""
        runs = []
        for work in sides:
            run = work.stored.read_results([contest.metric], samples={})
            runs.append(part_of(run, self._ranks[work] < size, [contest.metric]))
        if not all(runs):  # one side asks none of these questions
            return
        comparison = compare_under(runs, self._rule, self._margin)
        if comparison.verdict == "supported":
            outcome = "higher" if comparison.delta > 0 else "lower"
        elif comparison.verdict == "equivalent":
            outcome = "equivalent"
        else:
            return
        contest.stopped_at, contest.looks = size, []
        for work in self._by_config[contest.config]:
            self._keep_sample(work, contest.metric)
        self.news.append(phrase(f"running.settled.{outcome}", **vars(contest)))

    def _keep_sample(self, work: Workload, metric: str) -> None:
        """Have audits use the very questions that were looked at, and none judged meanwhile."""
        if (work.config, metric) in self._whole:
            return
        rows = set(np.flatnonzero(self._ranks[work] < self._needed(work.config, metric)).tolist())
        if work.config == self._rule.baseline:
            rows.update(work.stored.sample(metric) or ())  # an earlier call's contests need these
        work.stored.set_stopping(metric, self._rule, sorted(rows))

    def _needed(self, config: str, metric: str) -> int:
        """Count the questions that a configuration needs, as far as is known."""
        stops = []
        for contest in self._contests_on(metric):
            if config in (contest.config, self._rule.baseline):
                stops.append(contest.stopped_at or len(self._rank))
        return max(stops, default=len(self._rank))

    def _count_left(self, work: Workload, metric: str, first: int) -> int:
        return int(work.left[metric][self._ranks[work] < first].sum())

    def _contests_on(self, metric: str) -> list[Contest]:
        return [contest for contest in self.contests if contest.metric == metric]


def _questions_of(workloads: Sequence[Workload]) -> list[QuestionKey]:
    return list(dict.fromkeys(key for work in workloads for key in work.screening.questions))
