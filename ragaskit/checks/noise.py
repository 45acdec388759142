"""Check 3. How far does the number move when nothing changed but the judge's dice?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ragaskit.catalogue import QUESTION
from ragaskit.finding import Finding, found
from ragaskit.stats import ALPHA, TOLERANCE, Floats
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
from ragaskit.study.panel import Panel, agreed, by_config, by_metric
from ragaskit.wording import Phrase, phrase, span_phrase

if TYPE_CHECKING:
    from ragaskit.checks.evidence import Evidence


@dataclass(frozen=True)
class Noise:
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
    noise: dict[Panel, Noise] = {}
    for peers in by_metric(panels).values():
        noise |= {panel: _from_replays(panel) for panel in peers}
        if any(noise[panel].basis == "unmeasured" for panel in peers):
            free = _from_free_replays(peers)
            noise |= {p: free[p] for p in free if noise[p].basis == "unmeasured"}
    return noise


def _unmeasured(panel: Panel) -> Noise:
    return Noise(panel.config, panel.metric.name, int((~np.isnan(panel.draws)).any(0).sum()) or 1)


def _measured(panel: Panel, at: np.ndarray, repeated: Moments, flipped: Floats) -> Noise:
    """`at` are the questions that were scored repeatedly, and `flipped` how often each differed."""
    sd, low, high = (value * panel.metric.span for value in replay_sd(repeated, panel.count))
    flips = panel.questions.ids_of(at[flipped > 0])
    noise = replace(_unmeasured(panel), repeated=len(at), sd=sd, low=low, high=high)
    return replace(noise, flip_rate=float(flipped.mean()), flips=flips)


def _from_replays(panel: Panel) -> Noise:
    if not len(at := np.flatnonzero(panel.moments.n > 1)):
        noise = _unmeasured(panel)
        return replace(noise, basis="deterministic") if panel.deterministic else noise
    known = ~np.isnan(panel.draws)
    flipped = disagreement(known.nonzero()[0], panel.scores[known], len(known))[at]
    noise = _measured(panel, at, panel.moments.take(at), flipped)
    if panel.deterministic and not noise.flips:
        return replace(noise, basis="deterministic")
    means = panel.replay_means
    same_inputs = panel.inputs is not None and bool(agreed(panel.inputs, known)[at].all())
    band = rerun_band(noise.sd / panel.metric.span, panel.count, noise.replays, reruns=1)
    return replace(
        noise,
        basis="replays",
        source="judge" if same_inputs else "unknown" if panel.inputs is None else "pipeline",
        lowest_mean=float(means.min()),
        highest_mean=float(means.max()),
        band=band * panel.metric.span,
    )


def _from_free_replays(peers: list[Panel]) -> dict[Panel, Noise]:
    """Rows on which one judge saw the same inputs twice, in any run, are replays too."""
    noise: dict[Panel, Noise] = {}
    judges = {panel.judge for panel in peers} - {None}
    for judge in judges or {None}:
        panels = [p for p in peers if p.judge == judge or (p.judge is None and len(judges) == 1)]
        noise |= _pooled([panel for panel in panels if panel.inputs is not None])
    return noise


def _pooled(panels: list[Panel]) -> dict[Panel, Noise]:
    if not panels:
        return {}
    places, inputs, scores = zip(*map(_judgings, panels), strict=True)
    group, distinct = pd.factorize(np.concatenate(inputs))
    every = np.concatenate(scores)
    moments = Moments(*(np.bincount(group, every**power).astype(float) for power in (0, 1, 2)))
    if not (moments.n > 1).any():
        return {}
    flipped = disagreement(group, every, len(distinct))
    noise: dict[Panel, Noise] = {}
    ends = np.cumsum(list(map(len, places)))[:-1]
    for panel, at, own in zip(panels, places, np.split(group, ends), strict=True):
        first = np.sort(np.unique(own, return_index=True)[1])
        twice = first[moments.n[own[first]] > 1]
        twins = own[twice]
        # Equal on every single question, the other rows are more likely a copy of these.
        if len(twice) and (flipped[twins].any() or len(twice) < len(first)):
            measured = _measured(panel, at[twice], moments.take(twins), flipped[twins])
            noise[panel] = replace(measured, basis="free_replays", source="judge")
    return noise


def _judgings(panel: Panel) -> list[np.ndarray]:
    """The places, inputs and scores of the rows that took a reply of their own from the judge."""
    columns = []
    for at, run in enumerate(panel.runs):
        places, scores = panel.questions.places[run], panel.usable(run)
        read = [run.digests[name] for name in panel.metric.reads if name != QUESTION]
        inputs = fingerprint.combine([*read, panel.questions.keys[places].astype(np.uint64)])
        own = ~np.isnan(scores + panel.draws[places, at]) & ~panel.shared[places]
        own &= ~panel.needs_no_judge(run)
        if len(run) > len(panel.questions):
            # Repeats of a question that never differ are copied rows.
            rows = pd.DataFrame({"inputs": inputs, "score": np.where(own, scores, np.nan)})
            if rows.dropna().drop_duplicates()["inputs"].is_unique:
                own &= ~rows.duplicated().to_numpy()
        columns.append((places[own], inputs[own], scores[own]))
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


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
    scores = panel.scores[~np.isnan(panel.scores).any(1)]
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
