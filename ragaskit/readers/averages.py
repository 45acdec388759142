"""Averages that were stored beside the rows, as claims to check against those rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from ragaskit import catalogue
from ragaskit.catalogue import plain_name
from ragaskit.claim import Claim, Printed, Quote
from ragaskit.errors import InputError
from ragaskit.readers import names
from ragaskit.readers.sheet import Figure, Route
from ragaskit.readers.tables.labels import is_mean_label
from ragaskit.study import Run

_SUMMARY = re.compile(
    r"avg|average|mean|summar|aggregate|overall|stats|statistics|scores?$|metrics|results?$|value$|"
    r"ragas|(by|per)(config|experiment|system)|experiments|configs|平均|均值|得分|分数"
)
_NOT_A_MEAN = re.compile(
    r"std|min|max|median|thresh|target|weight|delta|diff|baseline|previous|count|missing|nan|"
    r"categor|type|pass"
)


def claims_from(figures: Iterable[Figure], runs: Sequence[Run], file: str) -> tuple[Claim, ...]:
    """The figures whose every label says that they are one configuration's mean of one metric."""
    vocabulary = _Vocabulary(runs)
    claims: dict[tuple[str, str, str], Claim] = {}
    for figure in figures:
        if (subject := vocabulary.subject(figure.route)) is None:
            continue
        config, metric = subject
        if number := _printed(figure.text, metric):
            source = ": ".join(filter(None, [file, figure.where]))
            quote = Quote(number, config, config)
            claim = Claim(f"{metric}: {number.text}", metric, (quote,), source=source)
            claims.setdefault((config, metric, number.text), claim)
    return tuple(claims.values())


class _Vocabulary:
    """The names of a file's configurations and metrics, however they are spelt."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.configs = {run.config: set(_plain_steps([run.config])) for run in runs}
        self.config_steps = set[str]().union(*self.configs.values())
        self.metrics = {
            plain_name(name): metric
            for run in runs
            for metric in run.scores.columns
            for name in (metric, run.origin.columns.get(metric, metric))
            if not names.metric_of(name) or name == metric or names.exact_metric(name)
        }

    def subject(self, route: Route) -> tuple[str, str] | None:
        """The configuration and metric that a route names, if it names nothing else."""
        metrics, steps = [], set[str]()
        for step in route:
            metric, rest = self._split(step)
            metrics += [metric] if metric else []
            steps.update(_plain_steps([self._without_replay(rest)]))
        named = [c for c, own in self.configs.items() if own <= steps or len(self.configs) == 1]
        if len(metrics) != 1 or not named:
            return None
        config = max(named, key=lambda config: len(self.configs[config]))
        return (config, metrics[0]) if all(map(_is_neutral, steps - self.configs[config])) else None

    def _without_replay(self, step: str) -> str:
        return step if plain_name(step) in self.config_steps else names.without_replay(step)

    def _split(self, step: str) -> tuple[str | None, str]:
        """The metric in a step, and the rest of it."""
        plain = plain_name(step)
        if plain in self.config_steps:
            return None, step
        if metric := self.metrics.get(plain) or self.metrics.get(
            re.sub("^(avg|average|mean)", "", plain)
        ):
            return metric, ""
        found = names.metric_of(step)
        return (self.metrics.get(plain_name(found.metric)), found.rest) if found else (None, step)


def _plain_steps(route: Iterable[str]) -> Iterator[str]:
    return (plain for step in route for part in step.split("/") if (plain := plain_name(part)))


def _is_neutral(step: str) -> bool:
    if is_mean_label(step):
        return True
    return bool(_SUMMARY.search(step)) and not _NOT_A_MEAN.search(step)


def _printed(text: str, metric: str) -> Printed | None:
    if re.fullmatch(r"\d(\.\d+)?e-\d\d?|0\.\d{20,}", text):
        text = f"{Decimal(text):f}"[:22]
    try:
        number = Printed.parse(text)
    except InputError:
        return None
    # The mean of a column of percentages is one too.
    is_percentage = (
        number.value > 2 and metric in catalogue.METRICS and catalogue.METRICS[metric].high == 1
    )
    return Printed.parse(f"{text.rstrip('% ')}%") if is_percentage else number
