"""Check 3. How far does a mean move when the same inputs are judged again?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS
from ragaskit.finding import Finding, found
from ragaskit.stats import ALPHA, TOLERANCE, Flags, Floats, Indices, replays
from ragaskit.stats.replays import Moments
from ragaskit.study import Study
from ragaskit.study.fingerprint import BLANK
from ragaskit.study.pairing import agreed, is_first
from ragaskit.study.panel import Panel, by_config, by_metric, group_by
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence


@dataclass
class Noise:
    """How far one configuration's mean on one metric moves between replays."""

    config: str
    metric: str
    replays: int
    basis: Literal["replays", "free_replays", "unmeasured", "deterministic"] = "unmeasured"
    # Replays whose inputs differ measure the pipeline too; "unknown" when inputs were not saved.
    source: Literal["judge", "pipeline", "unknown"] | None = None
    repeated: int = 0  # questions that were scored more than once
    sd: float = math.nan
    low: float = math.nan
    high: float = math.nan
    lowest_mean: float = math.nan
    highest_mean: float = math.nan
    band: float = math.nan  # how far two runs may differ
    flip_rate: float = math.nan
    flips: Sequence[str] = ()


def measure(panels: list[Panel]) -> dict[Panel, Noise]:
    """Measure each panel's noise: from its own replays, or else from free ones."""
    noise = {panel: _from_replays(panel) for panel in panels}
    for peers in by_metric(panels).values():
        if any(noise[panel].basis == "unmeasured" for panel in peers):
            for pool in _by_judge(peers):
                _add_free_replays(pool, noise)
    return noise


def _by_judge(peers: list[Panel]) -> list[list[Panel]]:
    """Group panels by judge. Those that name none are taken to share the only one that is named."""
    if len({panel.judge for panel in peers} - {None}) < 2:
        return [peers]
    return [pool for judge, pool in group_by(peers, lambda panel: panel.judge).items() if judge]


def _from_replays(panel: Panel) -> Noise:
    known = ~np.isnan(panel.draws)
    noise = Noise(*panel.where, replays=int(known.any(0).sum()) or 1)
    at = np.flatnonzero(panel.moments.n > 1)
    if len(at):
        flipped = replays.disagreement(known.nonzero()[0], panel.draws[known], len(known))
        _add_spread(noise, panel, at, panel.moments.take(at), flipped[at])
    if panel.deterministic and not noise.flips:
        noise.basis = "deterministic"
    elif len(at):
        noise.basis, noise.source = "replays", "unknown"
        if panel.row_inputs is not None:
            inputs = agreed(panel.rows.digest_table(panel.row_inputs) * known)
            noise.source = "judge" if inputs[at].all() else "pipeline"
        means, span = panel.replay_means, panel.metric.span
        noise.lowest_mean, noise.highest_mean = float(means.min()), float(means.max())
        noise.band = span * replays.rerun_band(noise.sd / span, panel.count, noise.replays, 1)
    return noise


def _add_spread(noise: Noise, panel: Panel, at: Indices, moments: Moments, flipped: Floats) -> None:
    """Fill in the figures of the questions `at`. `flipped` is each one's flip rate."""
    spread = np.multiply(replays.replay_sd(moments, panel.count), panel.metric.span)
    noise.sd, noise.low, noise.high = spread.tolist()
    noise.repeated, noise.flip_rate = len(at), float(flipped.mean())
    noise.flips = panel.questions.ids_of(at[flipped > 0])


def _add_free_replays(pool: list[Panel], noise: dict[Panel, Noise]) -> None:
    """Measure noise from the rows on which one judge saw the same inputs twice, in any run."""
    judged, inputs = {}, []
    for panel in pool:
        if panel.row_inputs is not None:
            judged[panel] = _judged_rows(panel)
            inputs.append(panel.row_inputs[judged[panel]])
    if not judged:
        return
    group, distinct = pd.factorize(np.concatenate(inputs))
    scores = np.concatenate([panel.by_row.usable[rows] for panel, rows in judged.items()])
    moments = Moments(*np.array([np.bincount(group, scores**power) for power in (0, 1, 2)]))
    flipped = replays.disagreement(group, scores, len(distinct))
    ends = np.cumsum(list(map(len, inputs)))[:-1]
    for (panel, rows), own in zip(judged.items(), np.split(group, ends), strict=True):
        first = is_first(own)
        twice = first & (moments.n[own] > 1)
        twins = own[twice]
        # Equal on every single question, the other rows are more likely a copy of these.
        is_copy = len(twins) == first.sum() and not flipped[twins].any()
        if noise[panel].basis == "unmeasured" and len(twins) and not is_copy:
            at = panel.rows.question[rows][twice]
            _add_spread(noise[panel], panel, at, moments.take(twins), flipped[twins])
            noise[panel].basis, noise[panel].source = "free_replays", "judge"


def _judged_rows(panel: Panel) -> Flags:
    """Flag the rows that took a reply of their own from the judge."""
    rows, scores = panel.rows, panel.by_row.usable
    own = ~np.isnan(scores + panel.draws[rows.question, rows.replay]) & ~panel.shared[rows.question]
    for name in {ANSWER, CONTEXTS}.intersection(panel.metric.reads):
        own &= rows.digests(name) != BLANK  # an empty input leaves the judge no choice
    if rows.has_repeats:
        # Repeats of a question that never differ are copied rows.
        table = pd.DataFrame({"run": rows.replay, "inputs": panel.row_inputs, "score": scores})[own]
        if not table.drop_duplicates().duplicated(["run", "inputs"]).any():
            own[own] = ~table.duplicated()
    return np.asarray(own)


def looks_cached(noises: Sequence[Noise]) -> bool:
    """Whether one configuration's judged scores all repeated to the digit."""
    measured = [noise for noise in noises if noise.repeated]
    return bool(measured) and not any(noise.flips for noise in measured)


def flips_are_informative(panel: Panel, noise: Noise) -> bool:
    """Whether the flips single out some questions. A continuous score differs a little on all."""
    return bool(panel.grades) or noise.flip_rate < 0.5


def findings(evidence: "Evidence") -> Iterator[Finding]:
    noise = evidence.noise
    for panel in evidence.panels:
        if noise[panel].basis == "unmeasured" and panel.count:
            yield found("noise_unmeasured", "warning", *panel.where)
        if noise[panel].source == "pipeline":
            yield found("pipeline_noise", "note", *panel.where)
    replayed = [panel for panel in evidence.panels if noise[panel].basis == "replays"]
    for panel in replayed:
        yield from _flips(panel, noise[panel])
        yield from _drift(panel, tests=len(replayed))
    for panels in by_config(p for p in evidence.panels if not p.deterministic).values():
        yield from _identical_replays(panels, noise)
    yield from _contradictions(evidence.study)


def _flips(panel: Panel, noise: Noise) -> Iterator[Finding]:
    if not noise.flips or not flips_are_informative(panel, noise):
        return
    first = panel.scores[np.argmax(replays.ranges(panel.scores) > TOLERANCE)]
    _, alike = np.unique(first[~np.isnan(first)].round(4), return_counts=True)
    facts = {
        "replays": alike.sum(),
        "odd": alike.sum() - alike.max(),
        "means": span_phrase(noise.lowest_mean, noise.highest_mean),
    }
    key = "verdict_flips.one" if len(noise.flips) == 1 else "verdict_flips"
    yield found(key, "warning", *panel.where, noise.flips, **facts)


def _drift(panel: Panel, tests: int) -> Iterator[Finding]:
    """Find a shift of a whole replay, which the spread within questions does not capture."""
    scores = np.asfortranarray(panel.scores[~np.isnan(panel.scores).any(1)])
    if not len(scores):
        return
    means = scores.mean(0)
    ends = means.argmin(), means.argmax()
    lowest, highest = (Moments.of(scores[:, [at]]) for at in ends)
    p = replays.two_sided_p(replays.rerun_z(lowest, highest))
    # The two ends were picked from all pairs of replays, in all configurations and metrics.
    if p * math.comb(len(means), 2) * tests < ALPHA:
        a, b = (panel.runs[at].replay for at in ends)
        gap = np.ptp(means) * panel.metric.span
        yield found("replay_drift", "warning", *panel.where, a=a, b=b, gap=gap)


def _identical_replays(panels: list[Panel], noise: dict[Panel, Noise]) -> Iterator[Finding]:
    """Find replays that were copied, cached or reused, in one configuration's judged metrics."""
    questions, config = panels[0].questions, panels[0].config
    if questions.copies:
        copies = [run.replay for run in questions.copies]
        yield found("replays_identical.copies", "warning", config, copies=copies)
    elif looks_cached([noise[panel] for panel in panels if panel.moments.total.any()]):
        # A few free replays may well agree by chance.
        most = any(2 * noise[panel].repeated >= len(questions) for panel in panels)
        yield found("replays_identical", "warning" if most else "note", config)
    else:
        for panel in panels:
            ids = questions.ids_of((~np.isnan(panel.scores)).sum(1) > panel.moments.n)
            if ids:
                yield found("replays_identical.reused", "warning", config, panel.metric.name, ids)


def _contradictions(study: Study) -> Iterator[Finding]:
    """Find statements that got opposite verdicts for the very same reason."""
    keys = [
        study.keys[run][run.verdicts["row"].tolist()] for run in study.runs if len(run.verdicts)
    ]
    if not keys:
        return
    verdicts = study.verdicts.assign(key=np.concatenate(keys)).dropna(subset=["reason", "verdict"])
    verdicts = verdicts[verdicts["reason"] != ""]
    alike = verdicts.groupby(["key", "metric", "statement", "reason"], dropna=False)["verdict"]
    opposed = verdicts[alike.transform("nunique") > 1]
    for (config, metric), rows in opposed.groupby(["config", "metric"], sort=False):
        quoted = {name: str(rows[name].iloc[0])[:200] for name in ("statement", "reason")}
        ids = rows["question_id"].tolist()
        yield found("judge_contradiction", "warning", str(config), str(metric), ids, **quoted)


def answer(evidence: "Evidence") -> Iterator[Phrase]:
    noises = [noise for panel, noise in evidence.noise.items() if panel.count]
    metrics = evidence.study.metrics
    measured = [noise for noise in noises if noise.basis in ("replays", "free_replays")]
    unmeasured = sum(noise.basis == "unmeasured" for noise in noises)
    if measured:
        worst = max(measured, key=lambda noise: (noise.sd / metrics[noise.metric].span, noise.high))
        yield phrase(f"checklist.noise.{worst.basis}", **vars(worst))
    if unmeasured:
        key = "partly" if measured else "unmeasured"
        yield phrase(f"checklist.noise.{key}", n=unmeasured, total=len(noises))
    elif not measured:
        yield phrase("checklist.noise.no_judge")


def tables(evidence: "Evidence") -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = {"replays": [], "free_replays": []}
    for noise in evidence.noise.values():
        if noise.basis in rows:
            source = phrase(f"tables.source.{noise.source}")
            rows[noise.basis].append(vars(noise) | {"source": source})
    return rows
