"""Check 3. How far does the number move when nothing changed but the judge's dice?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, QUESTION
from ragaskit.finding import Finding, found
from ragaskit.stats import ALPHA, TOLERANCE, Floats, Indices
from ragaskit.stats.replays import (
    Moments,
    disagreement,
    ranges,
    replay_sd,
    rerun_band,
    rerun_z,
    two_sided_p,
)
from ragaskit.study import Study, fingerprint
from ragaskit.study.fingerprint import BLANK, Digests
from ragaskit.study.panel import Panel, by_config, by_metric
from ragaskit.study.run import JudgeUsed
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
    """Each panel's noise: from its own replays, or else from free ones."""
    noise = {panel: _from_replays(panel) for panel in panels}
    for peers in by_metric(panels).values():
        if all(noise[panel].basis != "unmeasured" for panel in peers):
            continue
        judges = {panel.judge for panel in peers} - {None}
        pools: dict[JudgeUsed | None, list[Panel]] = {}
        for panel in peers:
            # Runs that name no judge are taken to share the only one that is named.
            if panel.inputs is not None and (panel.judge or len(judges) < 2):
                pools.setdefault(panel.judge if len(judges) > 1 else None, []).append(panel)
        for pool in pools.values():
            for panel, free in _from_free_replays(pool):
                if noise[panel].basis == "unmeasured":
                    noise[panel] = free
    return noise


def _measured(panel: Panel, at: Indices, repeated: Moments, flipped: Floats) -> Noise:
    """`at` are the questions that were scored repeatedly, and `flipped` how often each differed."""
    replays = int((~np.isnan(panel.draws)).any(0).sum()) or 1
    noise = Noise(panel.config, panel.metric.name, replays, repeated=len(at))
    if len(at):
        spread = np.multiply(replay_sd(repeated, panel.count), panel.metric.span)
        noise.sd, noise.low, noise.high = spread.tolist()
        noise.flip_rate = float(flipped.mean())
        noise.flips = panel.questions.ids_of(at[flipped > 0])
    return noise


def _from_replays(panel: Panel) -> Noise:
    at = np.flatnonzero(panel.moments.n > 1)
    draws = panel.draws[at]
    known = ~np.isnan(draws)
    flipped = disagreement(known.nonzero()[0], draws[known], len(at))
    noise = _measured(panel, at, panel.moments.take(at), flipped)
    if panel.deterministic and not noise.flips:
        noise.basis = "deterministic"
    elif len(at):
        noise.basis, noise.source = "replays", "unknown"
        if panel.inputs is not None:
            noise.source = "judge" if panel.inputs[at].all() else "pipeline"
        means, span = panel.replay_means, panel.metric.span
        noise.lowest_mean, noise.highest_mean = float(means.min()), float(means.max())
        noise.band = rerun_band(noise.sd / span, panel.count, noise.replays, reruns=1) * span
    return noise


def _from_free_replays(panels: list[Panel]) -> Iterator[tuple[Panel, Noise]]:
    """Rows on which one judge saw the same inputs twice, in any run, are replays too."""
    places, inputs, scores = zip(*map(_own_judgings, panels), strict=True)
    group, distinct = pd.factorize(np.concatenate(inputs))
    if len(distinct) == len(group):
        return
    every = np.concatenate(scores)
    moments = Moments(*np.array([np.bincount(group, every**power) for power in (0, 1, 2)]))
    flipped = disagreement(group, every, len(distinct))
    ends = np.cumsum(list(map(len, places)))[:-1]
    for panel, at, own in zip(panels, places, np.split(group, ends), strict=True):
        first = ~pd.Index(own).duplicated()
        twice = first & (moments.n[own] > 1)
        twins = own[twice]
        # Equal on every single question, the other rows are more likely a copy of these.
        if twice.any() and (flipped[twins].any() or len(twins) < first.sum()):
            noise = _measured(panel, at[twice], moments.take(twins), flipped[twins])
            noise.basis, noise.source = "free_replays", "judge"
            yield panel, noise


def _own_judgings(panel: Panel) -> tuple[Indices, Digests, Floats]:
    """The places, inputs and scores of the rows that took a reply of their own from the judge."""
    rows, scores = panel.rows, panel.by_row.usable
    own = ~np.isnan(scores + panel.draws[rows.question, rows.replay]) & ~panel.shared[rows.question]
    inputs = panel.questions.keys[rows.question].astype(np.uint64)
    for name in panel.metric.reads:
        if name != QUESTION:
            inputs = fingerprint.combine([inputs, rows.digests(name)])
        if name in (ANSWER, CONTEXTS):
            own &= rows.digests(name) != BLANK  # which leaves the judge no choice
    if rows.counts.max() > 1:
        # Repeats of a question that never differ are copied rows.
        table = pd.DataFrame({"replay": rows.replay, "inputs": inputs, "score": scores})[own]
        if not table.drop_duplicates().duplicated(["replay", "inputs"]).any():
            own[own] = ~table.duplicated()
    return rows.question[own], inputs[own], scores[own]


def looks_cached(noises: Sequence[Noise]) -> bool:
    """Whether one configuration's judged scores all repeated to the digit."""
    measured = [noise for noise in noises if noise.repeated]
    return bool(measured) and not any(noise.flips for noise in measured)


def findings(evidence: Evidence) -> Iterator[Finding]:
    noise = evidence.noise
    replayed = [panel for panel in noise if noise[panel].basis == "replays"]
    for panel, measured in noise.items():
        where = (panel.config, panel.metric.name)
        if measured.basis == "unmeasured" and panel.count:
            yield found("noise_unmeasured", "warning", *where)
        if measured.source == "pipeline":
            yield found("pipeline_noise", "note", *where)
    for panel in replayed:
        yield from _flips(panel, noise[panel])
        yield from _drift(panel, tests=len(replayed))
    for questions, panels in by_config(list(noise)).items():
        judged = [panel for panel in panels if not panel.deterministic]
        if questions.copies and judged:
            copies = [run.replay for run in questions.copies]
            yield found("replays_identical.copies", "warning", questions.config, copies=copies)
        elif looks_cached([noise[panel] for panel in judged if panel.moments.total.any()]):
            # A few free replays may well agree by chance.
            most = any(2 * noise[panel].repeated >= len(questions) for panel in judged)
            yield found("replays_identical", "warning" if most else "note", questions.config)
        else:
            yield from _reused_replies(judged)
    yield from _contradictions(evidence.study)


def answer(evidence: Evidence) -> Iterator[Phrase]:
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


def tables(evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = {"replays": [], "free_replays": []}
    for noise in evidence.noise.values():
        if noise.basis in rows:
            source = phrase(f"tables.source.{noise.source}")
            rows[noise.basis].append(vars(noise) | {"source": source})
    return rows


def _reused_replies(panels: list[Panel]) -> Iterator[Finding]:
    for panel in panels:
        copied = np.isnan(panel.draws) & ~np.isnan(panel.scores)
        ids = panel.questions.ids_of(np.flatnonzero(copied.any(1)))
        if ids:
            yield found("replays_identical.reused", "warning", panel.config, panel.metric.name, ids)


def flips_are_informative(panel: Panel, noise: Noise) -> bool:
    """A continuous score differs a little on every question, which singles out none of them."""
    return bool(panel.grades) or noise.flip_rate < 0.5


def _flips(panel: Panel, noise: Noise) -> Iterator[Finding]:
    if not noise.flips or not flips_are_informative(panel, noise):
        return
    first = panel.scores[np.argmax(ranges(panel.scores) > TOLERANCE)]
    _, alike = np.unique(first[~np.isnan(first)].round(4), return_counts=True)
    facts = {
        "replays": alike.sum(),
        "odd": alike.sum() - alike.max(),
        "means": span_phrase(noise.lowest_mean, noise.highest_mean),
    }
    key = "verdict_flips.one" if len(noise.flips) == 1 else "verdict_flips"
    yield found(key, "warning", panel.config, panel.metric.name, noise.flips, **facts)


def _drift(panel: Panel, tests: int) -> Iterator[Finding]:
    """A shift common to a whole replay, which the spread within questions does not capture."""
    scores = np.asfortranarray(panel.scores[~np.isnan(panel.scores).any(1)])
    if not len(scores):
        return
    means = scores.mean(0)
    lowest, highest = (Moments.of(scores[:, [at]]) for at in (means.argmin(), means.argmax()))
    # The two ends were picked from all pairs of replays, in all configurations and metrics.
    if two_sided_p(rerun_z(lowest, highest)) * math.comb(len(means), 2) * tests < ALPHA:
        a, b = (panel.runs[at].replay for at in (means.argmin(), means.argmax()))
        gap = np.ptp(means) * panel.metric.span
        yield found("replay_drift", "warning", panel.config, panel.metric.name, a=a, b=b, gap=gap)


def _contradictions(study: Study) -> Iterator[Finding]:
    runs = [run for run in study.runs if len(run.verdicts)]
    if not runs:
        return
    keys = np.concatenate(
        [study.keys[run][run.verdicts["row"].to_numpy(dtype=int)] for run in runs]
    )
    verdicts = study.verdicts.assign(key=keys).dropna(subset=["reason", "verdict"])
    verdicts = verdicts[verdicts["reason"] != ""]
    alike = verdicts.groupby(["key", "metric", "statement", "reason"], dropna=False)["verdict"]
    torn = verdicts[alike.transform("nunique") > 1]
    for (config, metric), rows in torn.groupby(["config", "metric"], sort=False):
        first = rows.iloc[0]
        quoted = {name: str(first[name])[:200] for name in ("statement", "reason")}
        ids = rows["question_id"].tolist()
        yield found("judge_contradiction", "warning", str(config), str(metric), ids, **quoted)
