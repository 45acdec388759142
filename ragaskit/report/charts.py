"""The charts of an audit, as data. A page draws them, and so does `ragaskit.plot`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, takewhile, zip_longest

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ragaskit.checks.categories import Categories
from ragaskit.checks.comparisons import DECIDED
from ragaskit.checks.evidence import Evidence, Published
from ragaskit.checks.noise import flips_are_informative
from ragaskit.checks.step_size import Step
from ragaskit.errors import InputError, require_choice
from ragaskit.render.blocks import safe, short
from ragaskit.render.chart import BLUE, GREY, ORANGE, PINK, Chart, multiples
from ragaskit.stats import TOLERANCE, Flags, Floats
from ragaskit.stats.replays import ranges
from ragaskit.study.history import over_time
from ragaskit.study.panel import Level, Panel, by_metric, by_test_set
from ragaskit.text import excerpt
from ragaskit.wording import Wording, phrase

MOST_COLUMNS = 50
PLOT_INCHES = 5.0  # the usual width of the marks
_MOST_ARROWS = 4
_TICKS_PER_INCH = 22
_NUMBER_INCHES = 0.5  # that one printed number takes up


def denominators(evidence: Evidence, metric: str | None, say: Wording) -> Chart:
    """Chart the questions that are scored, missing and excluded."""
    panels = _panels(evidence, metric) if metric else evidence.panels
    names = short_names(evidence.study.configs)
    chart = Chart(say("plot.denominators.title"), say("plot.questions"), is_count=True)
    chart.limits = 0, max(len(panel.questions) for panel in panels)
    scored = chart.style("bar", 0.66, BLUE, say("plot.scored"))
    missing = chart.style("bar", 0.66, ORANGE, say("plot.missing"))
    excluded = chart.style("bar", 0.66, GREY, say("plot.excluded"), "hatched")
    bars = _shared_bars([panel.level for panel in panels], names, say)
    configs_differ = any(label for label, _ in bars)
    for label, level in bars:
        note = say("plot.denominators.note", **vars(level))
        rank = level.scored / level.questions
        if configs_differ:
            label = label or say("plot.denominators.all")
            row = chart.row(label, note, short(level.metric), rank)
        else:
            row = chart.row(short(level.metric), note, rank=rank)
        start = 0
        counts = {scored: level.scored, missing: level.missing, excluded: level.excluded}
        for style, count in counts.items():
            if count:
                row.add(style, start, start + count)
            start += count
    return chart


def _shared_bars(
    levels: list[Level], names: dict[str, str], say: Wording
) -> list[tuple[str, Level]]:
    """Give equal counts one bar, with a label that is empty if it is of every configuration."""
    groups = defaultdict(list)
    for level in levels:
        groups[level.metric, level.scored, level.missing, level.excluded].append(level)
    bars = []
    for first, *others in groups.values():
        labels = [names[level.config] for level in (first, *others)]
        listed = say.format_field(labels, "items")
        if len(labels) == len(names):
            bars.append(("", first))
        elif not others or short(listed) == listed:
            bars.append((listed, first))
        elif first.scored == first.questions:
            bars.append((say("plot.denominators.others", first=labels[0], n=len(others)), first))
        else:  # "and 3 more" would hide which configurations lack scores
            bars += [(label, first) for label in labels]
    return bars


def steps(
    evidence: Evidence, metric: str | None, say: Wording, inches: float = PLOT_INCHES
) -> Chart:
    """Chart a ruler of the values that each mean can take, for a plot so many `inches` wide."""
    every = _scored_panels(evidence, metric)
    scale, names = every[0].metric, short_names(evidence.study.configs)
    published = {panel: _published_levels(evidence, panel) for panel in every}
    title = say("plot.steps.title", metric=short(scale.name))
    chart = Chart(title, say("plot.mean"), row_inches=0.36, most_rows=16, total=len(every))
    if any(published.values()):
        chart.row_inches = 0.5  # room for the printed numbers
    first = sorted(every, key=lambda panel: not published[panel])[: chart.most_rows]
    panels = [panel for panel in every if panel in first]

    # The window holds the values, and a few questions on either side.
    values = np.concatenate([[*panel.replay_means, *published[panel]] for panel in panels])
    margin = max(4 * max(panel.one_question for panel in panels), np.ptp(values) / 8)
    low = min(values.min(), max(values.min() - margin, scale.low))
    high = min(values.max() + margin, scale.high)
    chart.limits = low - (high - low) / 100, high + (high - low) / 100
    # Where ticks would crowd, a long one stands for 10, 100… questions.
    finest = (high - low) / (_TICKS_PER_INCH * inches)
    crowding = finest / min(panel.one_question for panel in panels)
    per_tick = 10 ** max(0, math.ceil(math.log10(crowding)))

    ruler = chart.style("line", 0.6, GREY)
    long_tick = chart.style("tick", 0.32, GREY, say("plot.steps.questions", n=per_tick))
    short_tick = chart.style("tick", 0.14, GREY, say("plot.steps.verdict"))
    measured = chart.style("o", 6.5, BLUE, say("plot.measured"))
    claimed = chart.style("v", 6.5, ORANGE, say("plot.published"))
    for panel in panels:
        step = evidence.steps[panel]
        row = chart.row(names[panel.config], _step_note(step, say), rank=not published[panel])
        row.add(ruler, low, high)
        for value in multiples(step.question * per_tick, low, high, scale.low):
            row.add(long_tick, value)
        if finest <= step.step < step.question * per_tick:
            for value in multiples(step.step, low, high, scale.low):
                row.add(short_tick, value)
        for mean in panel.replay_means:
            row.add(measured, mean)
        free_from = -math.inf  # the value from which there is room to print a number
        for value, text in published[panel].items():
            row.add(claimed, value, y=-0.16, text=text if value >= free_from else "")
            if value >= free_from:
                free_from = value + _NUMBER_INCHES / inches * (high - low)
    return chart


def _step_note(step: Step, say: Wording) -> str:
    if not step.grades:
        return say("plot.steps.continuous")
    size = np.format_float_positional(step.step, 2, fractional=False, trim="-")
    return say("plot.steps.step", size=size)


def replays(
    evidence: Evidence, metric: str | None, say: Wording, effect: float | None = None
) -> Chart:
    """Chart each replay's mean in its noise band, with arrows for claimed changes or `effect`."""
    panels = _scored_panels(evidence, metric)
    scale, names = panels[0].metric, short_names(evidence.study.configs)
    title = say("plot.replays.title", metric=short(scale.name))
    chart = Chart(title, say("plot.mean"), row_inches=0.34)
    if len(panels) <= 6 and any(len(panel.runs) > 3 for panel in panels):
        chart.row_inches = 0.55
    band = chart.style("bar", 0.72, BLUE, say("plot.replays.band"))
    dot = chart.style("o", 5.5, BLUE, say("plot.replays.run"))
    for panel in panels:
        noise, means = evidence.noise[panel], panel.replay_means
        note = say(f"plot.replays.basis.{noise.basis}", **vars(noise))
        row = chart.row(names[panel.config], note, rank=-len(panel.runs))
        if noise.band > 0:
            low = max(panel.level.mean - noise.band, min(scale.low, *means))
            row.add(band, low, min(panel.level.mean + noise.band, scale.high), opacity=0.22)
        # Spread out, so that equal replays can be counted.
        for mean, y in zip(means, np.linspace(-0.42, 0.42, len(means) + 2)[1:-1], strict=True):
            row.add(dot, mean, y=y)

    if effect is None:
        claims = [
            c for c in _published_changes(evidence, scale.name) if max(c.values) <= scale.high
        ]
        arrows = [(claim.values, " → ".join(claim.texts)) for claim in claims[:_MOST_ARROWS]]
    else:
        start = next((panel for panel in panels if len(panel.runs) > 1), panels[0]).level.mean
        arrows = [((start, start + effect), f"{effect:+g}")]
    shaft = chart.style("line", 2.2, ORANGE)
    for (start, end), note in arrows:
        # An arrow ranks after the rows that have replays, and before those that have none.
        row = chart.row(say("plot.claimed"), note, rank=-1.5)
        row.add(shaft, start, end)
        row.add(chart.style(">" if end >= start else "<", 6.5, ORANGE), end)
    return chart


def verdicts(
    evidence: Evidence,
    metric: str | None,
    say: Wording,
    ids: Sequence[str] = (),
    most: int = MOST_COLUMNS,
) -> Chart:
    """Chart a heat map of runs by questions: those with these `ids`, or the most informative."""
    every = _panels(evidence, metric)
    panels = max(by_test_set(every), key=lambda group: sum(len(panel.runs) for panel in group))
    asked = pd.Index(np.concatenate([panel.questions.ids for panel in panels])).unique()
    for id_ in ids:
        if id_ not in asked:
            raise InputError(
                f"no question has the id {id_!r}; ids look like {', '.join(asked[:5])}"
            )
    merit = _join({panel: panel.merit for panel in panels}, asked, np.nan)
    flipped = _join({panel: _flipped(panel, evidence) for panel in panels}, asked)
    missing = _join({panel: panel.gaps for panel in panels}, asked)
    excluded = _join({panel: panel.asked & ~panel.in_scope for panel in panels}, asked)
    shown = [asked.get_loc(id_) for id_ in ids] or _most_informative(merit, flipped, missing, most)
    key = "all" if ids or len(shown) == len(asked) else "some"

    chart = Chart(
        say("plot.verdicts.title", metric=short(panels[0].metric.name)),
        say(f"plot.verdicts.{key}", shown=len(shown), total=len(asked)),
        limits=(-0.5, len(shown) - 0.5),
        columns=[short(asked[at], 14) for at in shown],
        total=sum(len(panel.runs) for panel in every),
        cut_title="plot.verdicts.cut",
    )
    names = short_names(evidence.study.configs)
    for panel in panels:
        for at, run in enumerate(panel.runs):
            replay = f" #{run.replay}" if len(panel.runs) > 1 else ""
            scored = np.count_nonzero(~np.isnan(panel.scores[:, at]))
            note = say("plot.verdicts.note", full=panel.full[:, at].sum(), scored=scored)
            chart.row(names[panel.config] + replay, note, rank=at)
    _add_cells(chart, merit[shown], say)
    for style, flags in (
        (chart.style("D", 4, ORANGE, say("plot.flip"), "hollow"), flipped),
        (chart.style("x", 5.5, ORANGE, say("plot.missing")), missing),
        (chart.style("_", 5.5, GREY, say("plot.excluded")), excluded),
    ):
        for x, at in np.argwhere(flags[shown]).tolist():
            chart.rows[at].add(style, x)
    return chart


def _join(tables: dict[Panel, np.ndarray], ids: pd.Index, absent: float = False) -> np.ndarray:
    """Join the panels' tables into one, with a row for each id and a column per run."""
    frames = [pd.DataFrame(table, panel.questions.ids) for panel, table in tables.items()]
    return np.hstack([frame.reindex(ids, fill_value=absent) for frame in frames])


def _add_cells(chart: Chart, merit: Floats, say: Wording) -> None:
    """Shade each score. Shades are transparent, so that they suit a light page and a dark one."""
    full = chart.style("cell", 0.86, BLUE, say("plot.verdicts.full"))
    partial = chart.style("cell", 0.86, BLUE, say("plot.verdicts.partial"))
    zero = chart.style("cell", 0.86, GREY, say("plot.verdicts.zero"))
    for (x, at), score in np.ndenumerate(merit):
        if score >= 1 - TOLERANCE:
            chart.rows[at].add(full, x - 0.45, x + 0.45)
        elif score > TOLERANCE:
            chart.rows[at].add(partial, x - 0.45, x + 0.45, opacity=0.2 + 0.6 * score)
        elif not np.isnan(score):
            chart.rows[at].add(zero, x - 0.45, x + 0.45, opacity=0.2)


def _flipped(panel: Panel, evidence: Evidence) -> Flags:
    """Flag the scores that differ from their question's usual one."""
    if len(panel.runs) == 1 or not flips_are_informative(panel, evidence.noise[panel]):
        return np.zeros(panel.scores.shape, dtype=bool)
    usual = pd.DataFrame(panel.scores).median(axis=1).to_numpy()
    return np.abs(panel.scores - usual[:, None]) > TOLERANCE / 2


def _most_informative(merit: Floats, flipped: Flags, missing: Flags, most: int) -> list[int]:
    """Choose by turns a question that varies, flips or has no score. Fill up with the worst."""
    spread = np.nan_to_num(ranges(merit))
    spread[spread <= TOLERANCE] = 0
    rankings = []
    for kind in (spread, flipped.sum(1), missing.sum(1)):
        rankings.append(np.argsort(-kind, kind="stable")[: min(np.count_nonzero(kind), most)])
    by_turns = [at for at in chain(*zip_longest(*rankings)) if at is not None]
    worst = np.argsort(np.fmin.reduce(merit, 1), kind="stable")[:most]
    return sorted(list(dict.fromkeys([*by_turns, *worst]))[:most])


def differences(evidence: Evidence, metric: str | None, say: Wording) -> Chart:
    """Chart each paired difference with its interval, and any claimed change."""
    if metric:
        require_choice("metric", metric, list(evidence.study.metrics))
    pairs = [pair for pair in evidence.checkable.values() if metric in (None, pair.metric)]
    if not pairs:
        raise InputError(
            "a difference needs two configurations that one judge scored on the same questions, "
            f"but {', '.join(evidence.study.configs)} gives no such pair"
        )
    claimed = defaultdict(list)
    for name in evidence.study.metrics:
        for claim in _published_changes(evidence, name):
            (a, b), (before, after) = claim.configs, claim.values
            claimed[name, a, b].append(after - before)
            claimed[name, b, a].append(before - after)

    chart = Chart(say("plot.differences.title"), say("plot.differences.axis"), most_rows=24)
    interval = chart.style("line", 1.5)
    zero = chart.style("tick", 1, GREY)
    decided = chart.style("o", 6.5, BLUE, say("plot.differences.decided"))
    undecided = chart.style("o", 6.5, BLUE, say("plot.differences.undecided"), "hollow")
    claim_mark = chart.style("v", 6.5, ORANGE, say("plot.claimed"))
    names = short_names(evidence.study.configs, 26)
    seen: Counter[str] = Counter()
    for pair in pairs:
        verdict = phrase(f"erratum.verdict.{pair.label}")
        note = say("plot.differences.note", delta=pair.delta, paired=pair.paired, verdict=verdict)
        changes = claimed[pair.metric, pair.a, pair.b]
        seen[pair.metric] += 1
        rank = not changes, pair.verdict not in DECIDED, seen[pair.metric]
        row = chart.row(f"{names[pair.a]} → {names[pair.b]}", note, short(pair.metric), rank)
        row.add(interval, pair.low, pair.high)
        row.add(zero, 0)
        row.add(decided if pair.verdict in DECIDED else undecided, pair.delta)
        for change in changes:
            row.add(claim_mark, change, y=-0.25)
    return chart


def agreement(evidence: Evidence, metric: str | None, say: Wording) -> Chart:
    """Chart the judge's mean beside the mean that people would give."""
    labelled = by_metric(evidence.judge_check.corrected)
    panels = labelled.get(metric or next(iter(labelled), ""))
    if not panels:
        raise InputError("this figure needs people's labels on a random sample; see label_sheet")
    title = say("plot.agreement.title", metric=short(panels[0].metric.name))
    limits = _whole_scale(panels, min(panel.level.low for panel in panels))
    chart = Chart(title, say("plot.interval"), row_inches=0.45, limits=limits)
    judge_interval = chart.style("line", 1.5, BLUE)
    people_interval = chart.style("line", 1.5, ORANGE)
    judge_mean = chart.style("o", 6.5, BLUE, say("plot.agreement.judge"))
    people_mean = chart.style("D", 6, ORANGE, say("plot.agreement.people"))
    names = short_names([panel.config for panel in panels])
    for panel in panels:
        judge, people = panel.level, evidence.judge_check.levels[panel]
        note = say("plot.agreement.note", **vars(people))
        row = chart.row(names[panel.config], note, rank=not people.bias)
        row.add(judge_interval, judge.low, judge.high, y=-0.17)
        row.add(judge_mean, judge.mean, y=-0.17)
        row.add(people_interval, people.low, people.high, y=0.17)
        row.add(people_mean, people.corrected, y=0.17)
    return chart


def categories(
    evidence: Evidence, metric: str | None, say: Wording, grouped: Categories | None = None
) -> Chart:
    """Chart each category's mean, worst first, and mark those that are really behind."""
    grouped = grouped or evidence.categories
    if not grouped:
        raise InputError("these rows have no category; name a column to group by, with by=")
    if not metric and grouped.behind:
        metric = grouped.behind[0].metric
    every = _scored_panels(evidence, metric)
    # A store's older runs are not searched, so among them a weak category would look cleared.
    panels = [panel for panel in every if not panel.runs[0].provenance.superseded] or every
    scale = panels[0].metric
    levels = grouped.levels().fillna({"category": say("explore.categories.none")})
    levels = levels[(levels["metric"] == scale.name) & (levels["scored"] > 0)]
    levels = levels.sort_values("mean", ascending=not scale.lower_is_better, kind="stable")
    behind = {(s.configs[0], s.category) for s in grouped.behind if s.metric == scale.name}

    title = say("plot.categories.title", metric=short(scale.name), by=short(grouped.by))
    chart = Chart(title, say("plot.interval"), limits=_whole_scale(panels, levels["low"].min()))
    overall = chart.style("tick", 1, GREY, say("plot.categories.overall"))
    usual = chart.style("line", 1.5), chart.style("o", 6.5, BLUE, say("plot.categories.mean"))
    label = say("plot.categories.behind" if scale.direction_known else "plot.categories.apart")
    marked = chart.style("line", 1.5, ORANGE), chart.style("D", 6, ORANGE, label)
    names = short_names([panel.config for panel in panels])
    for panel in panels:
        group = names[panel.config] if len(panels) > 1 else ""
        for place, level in enumerate(levels[levels["config"] == panel.config].to_dict("records")):
            is_behind = (panel.config, level["category"]) in behind
            note = say("plot.note", mean=level["mean"], scored=level["scored"])
            row = chart.row(short(level["category"]), note, group, (not is_behind, place))
            interval, dot = marked if is_behind else usual
            row.add(overall, panel.level.mean)
            row.add(interval, level["low"], level["high"])
            row.add(dot, level["mean"])
    return chart


def history(evidence: Evidence, metric: str | None, say: Wording) -> Chart:
    """Chart a metric run by run, and mark changes of test set or judge."""
    panels = _scored_panels(evidence, metric)
    runs = over_time(evidence.study, panels).fillna({"made_at": "", "commit": "", "note": ""})
    low, high = _whole_scale(panels, runs["low"].min())
    title = say("plot.history.title", metric=short(panels[0].metric.name))
    chart = Chart(title, say("plot.interval"), row_inches=0.3, most_rows=24, limits=(low, high))
    interval = chart.style("line", 1.5)
    new_testset = chart.style("line", 1.5, ORANGE, say("explore.history.testset_changed"), "dashed")
    new_judge = chart.style("line", 1.5, PINK, say("explore.history.judge_changed"), "dotted")
    dot = chart.style("o", 6.5, BLUE, say("plot.mean"))
    link = chart.style("link", 0.8, GREY)
    configs = runs["config"].tolist()
    names = short_names(configs, 22)
    for at, run in enumerate(runs.to_dict("records")):
        # A change, or a link, belongs to the earlier row, and so is left out with it.
        if run["testset_changed"]:
            chart.rows[-1].add(new_testset, low, high, y=0.34)
        if run["judge_changed"]:
            chart.rows[-1].add(new_judge, low, high, y=0.46)
        if run["previous"] in configs and not (run["testset_changed"] or run["judge_changed"]):
            before = configs.index(run["previous"])
            chart.rows[before].add(link, runs["mean"][before], run["mean"], y=at - before)
        label = " · ".join(filter(None, [run["made_at"][:10], names[run["config"]]]))
        note = say("plot.note", mean=run["mean"], scored=run["scored"])
        remark = excerpt(safe(run["note"]), 22) or safe(run["commit"])[:7]
        row = chart.row(label, f"{note} · {remark}" if remark else note, rank=-at)
        row.add(interval, run["low"], run["high"])
        row.add(dot, run["mean"])
    return chart


def leading_metrics(evidence: Evidence) -> list[str]:
    """List the metrics that have scores: the most claimed first, then those with most problems."""
    claims = Counter(claim.metric for claim in evidence.published)
    problems = Counter(metric for metric, _ in {(f.metric, f.code) for f in evidence.findings})
    scored = by_metric([panel for panel in evidence.panels if panel.count])
    return sorted(scored, key=lambda metric: (-claims[metric], -problems[metric]))


def _panels(evidence: Evidence, metric: str | None) -> list[Panel]:
    """Return each configuration's panel of the metric, or of the leading one."""
    groups = by_metric(evidence.panels)
    if not metric:
        metric = (leading_metrics(evidence) or list(groups))[0]
    require_choice("metric", metric, list(groups))
    return groups[metric]


def _scored_panels(evidence: Evidence, metric: str | None) -> list[Panel]:
    panels = _panels(evidence, metric)
    if not any(panel.count for panel in panels):
        raise InputError(f"this figure needs scores, but {panels[0].metric.name} has none")
    return [panel for panel in panels if panel.count]


def _whole_scale(panels: list[Panel], lowest: float) -> tuple[float, float]:
    """Return limits that hold the metric's scale, and a cosine that is below it."""
    scale = panels[0].metric
    return min(scale.low, lowest) - 0.02 * scale.span, scale.high + 0.02 * scale.span


def _published_levels(evidence: Evidence, panel: Panel) -> dict[float, str]:
    """Return the values published for the panel, from low to high, and how each was printed."""
    texts = {}
    for claim in evidence.published:
        for config, value, text in zip(claim.configs, claim.values, claim.texts, strict=True):
            # A number off the metric's scale would squeeze everything else into a corner.
            on_scale = panel.metric.low <= value <= panel.metric.high
            if on_scale and evidence.panel(config, claim.metric) is panel:
                texts[value] = text
    return dict(sorted(texts.items()))


def _published_changes(evidence: Evidence, metric: str) -> list[Published]:
    claims = dict.fromkeys(evidence.published)
    return [claim for claim in claims if claim.metric == metric and len(claim.values) == 2]


def short_names(names: Sequence[str], longest: int = 30) -> dict[str, str]:
    """Give each name a different label. Long names first lose the words that all of them share.

    >>> list(short_names(["bge-large_512_top5", "bge-large_256_top5"], 12).values())
    ['…large_512…', '…large_256…']
    """
    labels = list(map(safe, names))
    if len(names) > 1 and max(map(cell_len, labels)) > longest:
        words = [re.findall(r"[^\W_]+|.", label, re.DOTALL) for label in labels]
        most = min(map(len, words)) - 1
        head = min(_count_shared(words), most)
        tail = min(_count_shared([own[::-1] for own in words]), most - head)
        head = max(head - 2, 0)  # the word before a number tends to say what it is
        before, after = "…" if head else "", "…" if tail else ""
        labels = [before + "".join(own[head : len(own) - tail]) + after for own in words]
    labels = [short(label, longest) for label in labels]
    distinct = {}
    for number, (name, label) in enumerate(zip(names, labels, strict=True), 1):
        distinct[name] = label if labels.count(label) == 1 else f"{label} ({number})"
    return distinct


def _count_shared(words: list[list[str]]) -> int:
    """Count the first words that all the lists have in common."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))
