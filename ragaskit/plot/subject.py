"""What a figure is of: the evidence, the metric, and the numbers that were published."""

from collections import Counter

from ragaskit.checks.evidence import Evidence, Published, evidence_of
from ragaskit.errors import InputError, require_choice
from ragaskit.readers.load import Source
from ragaskit.render.document import Displayed
from ragaskit.study.panel import Panel, by_metric
from ragaskit.wording import Wording

Data = Displayed | Evidence | Source


def read(data: Data, lang: str | None) -> tuple[Evidence, Wording]:
    evidence = evidence_of(data)
    if not evidence.panels:
        raise InputError("a figure needs per-question scores, but this audit has only claims")
    return evidence, wording(data, lang)


def wording(data: object, lang: str | None) -> Wording:
    own = getattr(data, "lang", None)  # a DataFrame may have a column of this name
    return Wording(lang or (own if isinstance(own, str) else "en"))


def leading_metrics(evidence: Evidence) -> list[str]:
    """The metrics that have scores: the most claimed first, then those with most problems."""
    claimed = Counter(claim.metric for claim in evidence.published)
    found = {(f.metric, f.code) for f in evidence.findings}
    flawed = Counter(metric for metric, _ in found)
    scored = by_metric([panel for panel in evidence.panels if panel.count])
    return sorted(scored, key=lambda metric: (-claimed[metric], -flawed[metric]))


def peers(evidence: Evidence, metric: str | None) -> list[Panel]:
    """Each configuration's panel of the metric, or of the leading one."""
    groups = by_metric(evidence.panels)
    metric = metric or next(iter(leading_metrics(evidence) or groups))
    require_choice("metric", metric, list(groups))
    return groups[metric]


def scored_peers(evidence: Evidence, metric: str | None) -> list[Panel]:
    panels = peers(evidence, metric)
    if not any(panel.count for panel in panels):
        raise InputError(f"this figure needs scores, but {panels[0].metric.name} has none")
    return [panel for panel in panels if panel.count]


def published_levels(evidence: Evidence, panel: Panel) -> dict[float, str]:
    """The values that were published for the panel, from low to high, and how each was printed."""
    texts = {}
    for claim in evidence.published:
        for config, value, text in zip(claim.configs, claim.values, claim.texts, strict=True):
            # A number off the metric's scale would squeeze everything else into a corner.
            on_scale = panel.metric.low <= value <= panel.metric.high
            if on_scale and evidence.panel(config, claim.metric) is panel:
                texts[value] = text
    return dict(sorted(texts.items()))


def published_changes(evidence: Evidence, metric: str) -> list[Published]:
    claims = dict.fromkeys(evidence.published)
    return [claim for claim in claims if claim.metric == metric and len(claim.values) == 2]
