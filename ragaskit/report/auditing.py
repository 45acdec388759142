"""`audit`, and each of its four checks called alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ragaskit.catalogue import canonical
from ragaskit.checks.evidence import MARGIN, Evidence
from ragaskit.claims import verdicts
from ragaskit.claims.claim import Claim, stored_claims
from ragaskit.errors import InputError
from ragaskit.readers.labels import Sheets, read_labels
from ragaskit.readers.load import Source, load, read_source
from ragaskit.render.blocks import Page, Points
from ragaskit.render.document import Displayed
from ragaskit.report import sections, summary
from ragaskit.report.record import AuditInputs
from ragaskit.report.report import Report, frame
from ragaskit.study import Study, fingerprint
from ragaskit.study.history import named_run
from ragaskit.study.panel import Level
from ragaskit.study.scales import Scales
from ragaskit.wording import Wording


def audit(
    source: Source | None = None,
    claims: str | Path | Sequence[str | Path] | None = None,
    baseline: str | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    configs: str | Sequence[str] | None = None,
    floors: Mapping[str, float] | None = None,
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    encoding: str | None = None,
    by: str | None = None,
    human: Sheets | None = None,
    labels: Mapping[str, str] | None = None,
    margin: float = MARGIN,
    lang: str = "en",
) -> Report:
    """Say how far the numbers in `source`, and any `claims` about them, can be trusted.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them, optional
        Per-question results, in any form that `load` takes. Without it, only the claims'
        printed numbers are checked.
    claims : str, Path, or a list of them, optional
        A claim such as "context_recall: dense 0.35 -> hybrid 0.40 n=23". Or a document's path.
    baseline : str, optional
        The configuration to hold the others against. By default, all pairs are compared.
    metrics : str or list of str, optional
        Audit and gate only these metrics.
    configs : str or list of str, optional
        Audit and gate only these configurations, and the baseline.
    floors : dict of str to float, optional
        A mean that every configuration but the baseline must reach. Where lower is better, it
        must not go above it.
    columns : dict of str to str, optional
        What a column holds, where its name does not say. For example, ``{"gold": "reference"}``.
    scales : dict of str to (float, float), optional
        A metric's worst score and its best. For example, ``{"refusal_rate": (1, 0)}``.
    encoding : str, optional
        The code page of results and sheets that are not Unicode, such as cp949. By default it
        is detected.
    by : str, optional
        The column whose values group the questions. By default `category`, if there is one.
    human : str, Path, DataFrame, or a list of them, optional
        A sheet of people's labels to check the judge against. Draw one with `label_sheet`.
    labels : dict of str to str, optional
        Your configuration for each name that a document uses.
    margin : float, default 0.05
        The largest difference that does not matter, as a share of the metric's scale.
    lang : {"en", "zh"}, default "en"
        The report's language.

    Returns
    -------
    Report

    Examples
    --------
    >>> import ragaskit as rk
    >>> rows = {"context_recall": [1] * 7 + [0] * 13}
    >>> rk.audit(rows, claims="context_recall: 0.400").claims.verdict[0]
    'not_reproduced'
    """
    whole = Study(())
    if source is not None:
        whole = read_source(source, columns, scales, encoding, shares_encoding=human is not None)
    elif not claims:
        raise InputError("there is nothing to audit: give results, claims, or both")
    elif any([metrics, configs, floors, by, columns, scales, encoding, human is not None]):
        raise InputError(
            "options about metrics, configurations or files need results, and none were given"
        )
    people = read_labels(whole, human, encoding)
    baseline = baseline and named_run(whole, baseline)
    floors = {_metric_name(name, whole): floor for name, floor in (floors or {}).items()}
    given = [claims] if isinstance(claims, str | Path) else list(claims or ())
    published, documents = _read_claims(given, whole, labels)
    stored = stored_claims(whole)

    study = whole
    if metrics or configs:
        study = _select(whole, metrics, configs, baseline)
        published = _claims_about(study, published, whole)
        stored = _claims_about(study, stored, whole)
    if metrics and baseline:
        # A metric that is gated by name must not pass unchecked.
        for name in study.metrics:
            if name not in floors and name not in study.select(baseline).metrics:
                raise InputError(
                    f"the baseline {baseline} has no {name}. Score it, or give it a floor"
                )
    evidence = Evidence(
        study, baseline, margin, verdicts.published(published), floors=floors, by=by, labels=people
    )
    inputs = AuditInputs(given, labels or {}, documents, whole)
    return Report(evidence, verdicts.check(published + stored, evidence), inputs, lang)


def _metric_name(name: str, study: Study) -> str:
    return name if name in study.metrics else canonical(name) or name


def _read_claims(
    given: list[str | Path], study: Study, labels: Mapping[str, str] | None
) -> tuple[list[Claim], dict[Path, str]]:
    """Return the claims linked to the study, and the SHA-256 of each document that held them."""
    if not given:
        return [], {}
    # The readers of claims are slow to import.
    from ragaskit.claims.link import link
    from ragaskit.claims.parse import read_claims

    claims, documents = read_claims(given, study.metrics)
    return link(claims, study, labels), {path: fingerprint.of_file(path) for path in documents}


def _select(
    study: Study,
    metrics: str | Sequence[str] | None,
    configs: str | Sequence[str] | None,
    baseline: str | None,
) -> Study:
    """Return the part of the study that was asked for, and the baseline."""
    if isinstance(metrics, str):
        metrics = [metrics]
    if isinstance(configs, str):
        configs = [configs]
    names = [_metric_name(name, study) for name in metrics or study.metrics]
    wanted = [named_run(study, name) for name in configs or study.configs]
    if baseline:
        wanted.append(baseline)
    part = study.select(wanted, names)
    for config in wanted:
        # Dropping a candidate in silence would let it through the gate.
        if config not in part.configs:
            raise InputError(
                f"{config} has no {' or '.join(names)}. Score it, or choose the configurations "
                "with --config (configs= in Python)"
            )
    if not configs:
        return part
    # An earlier version that is asked for by name is a candidate like any other.
    runs = [replace(run, provenance=replace(run.provenance, superseded=False)) for run in part.runs]
    return replace(part, runs=tuple(runs))


def _claims_about(part: Study, claims: list[Claim], whole: Study) -> list[Claim]:
    """Drop the claims about a metric or a configuration that the part leaves out."""
    configs = set(whole.configs) - set(part.configs)
    metrics = set(whole.metrics) - set(part.metrics)
    kept = []
    for claim in claims:
        if claim.metric not in metrics and configs.isdisjoint(q.config for q in claim.quotes):
            kept.append(claim)
    return kept


class CheckResult(Displayed):
    """One check's answer. It shows itself in a notebook, and prints as text.

    Attributes
    ----------
    table : DataFrame
        The check's figures.
    findings : DataFrame
        One row per problem, worst first.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_denominator({"faithfulness": [1, 0.5, None]}).findings.code.tolist()
    ['rows_dropped']
    """

    def __init__(self, report: Report, check: str, table: pd.DataFrame) -> None:
        self._evidence, self._check = report._evidence, check
        self.table, self.lang = table, report.lang

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        found = self._evidence.findings_of(self._check)
        return sections.findings_table(found, Wording(self.lang, texts=True))

    def _outline(self, say: Wording) -> Page:
        evidence, check = self._evidence, self._check
        blocks = [
            Points(summary.checklist(evidence, [check], say)),
            *sections.check_cards(evidence, check, say),
            *sections.check_tables(evidence, check, say),
        ]
        return Page(say(f"report.section.{check}"), blocks)


def _without_claims(source: Source, lang: str, baseline: str | None = None) -> Report:
    return Report(Evidence(load(source), baseline), [], AuditInputs(), lang)


def check_denominator(source: Source, *, lang: str = "en") -> CheckResult:
    """Count the questions that each mean is really over.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean with its counts and interval.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_denominator({"faithfulness": [1, 0.5, None]}).table.scored.tolist()
    [2]
    """
    report = _without_claims(source, lang)
    levels = [panel.level for panel in report._evidence.panels]
    return CheckResult(report, "denominator", frame(Level, levels))


def check_step_size(source: Source, *, lang: str = "en") -> CheckResult:
    """Measure how far one changed verdict moves each mean.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean's step, and the decimals that it deserves.

    Examples
    --------
    >>> import ragaskit as rk
    >>> rk.check_step_size({"context_recall": [1] * 7 + [0] * 13}).table.step.tolist()
    [0.05]
    """
    report = _without_claims(source, lang)
    return CheckResult(report, "step_size", report.steps)


def check_noise(source: Source, *, lang: str = "en") -> CheckResult:
    """Measure how far each mean moves between replays.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each mean's SD between replays, and the questions that flip.

    Examples
    --------
    >>> import ragaskit as rk
    >>> replays = [{"faithfulness": [1, 1, 0, 0]}, {"faithfulness": [1, 1, 1, 0]}]
    >>> rk.check_noise({"hybrid": replays}).table.flips[0]
    ['3']
    """
    report = _without_claims(source, lang)
    return CheckResult(report, "noise", report.noise)


def check_verdict_sets(
    source: Source, baseline: str | None = None, *, lang: str = "en"
) -> CheckResult:
    """Find out whether the same questions pass under each configuration.

    Parameters
    ----------
    source : path, DataFrame, Study, or a dict or list of them
        Per-question results, in any form that `load` takes.
    baseline : str, optional
        The configuration to hold the others against. By default, all pairs are compared.
    lang : {"en", "zh"}, default "en"
        The language that the result shows itself in.

    Returns
    -------
    CheckResult
        Its `table` has each score that changed, and what is to blame.

    Examples
    --------
    >>> import ragaskit as rk
    >>> runs = {"old": {"faithfulness": [1, 0, 0]}, "new": {"faithfulness": [0, 1, 0]}}
    >>> rk.check_verdict_sets(runs).table[["question_id", "change"]].values.tolist()
    [['1', 'lost'], ['2', 'gained']]
    """
    report = _without_claims(source, lang, baseline)
    return CheckResult(report, "verdict_sets", report.changes)
