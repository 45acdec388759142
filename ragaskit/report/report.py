"""`audit`, and the Report that it gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ragaskit.catalogue import canonical
from ragaskit.checks.evidence import MARGIN, Evidence
from ragaskit.claims import verdicts
from ragaskit.claims.claim import Claim, stored_claims
from ragaskit.claims.result import ClaimResult
from ragaskit.errors import InputError
from ragaskit.readers.labels import Sheets, read_labels
from ragaskit.readers.load import Source, read_source
from ragaskit.render.blocks import Block, Fold, Page, Point, safe
from ragaskit.render.document import Document, plain
from ragaskit.report import (
    agreement,
    conclusion,
    erratum,
    explore,
    findings,
    frames,
    passed_over,
    record,
    sections,
    summary,
)
from ragaskit.report.parts import Audit, Part
from ragaskit.report.parts import Request as Request
from ragaskit.study import Study, browser, fingerprint
from ragaskit.study.history import named_run
from ragaskit.study.scales import Scales
from ragaskit.wording import Wording

FORMAT = 1

# What follows the summary, in the order of the page.
PARTS = (
    Part(
        "claims",
        lambda a, say: erratum.table(a.results, say),
        blocks=lambda a, say: erratum.blocks(a.results, bool(a.evidence.published), say),
    ),
    Part("checks", blocks=sections.blocks),
    Part("agreement", agreement.table, agreement.points, marks=agreement.marks),
    Part("corrected_changes", agreement.changes),
    Part("categories", explore.category_levels, explore.category_points, explore.category_blocks),
    Part("category_changes", explore.category_changes),
    Part(
        "failures",
        explore.worst_failures,
        explore.failure_points,
        explore.failure_blocks,
        explore.failure_marks,
    ),
    Part("costs", points=explore.cost_points, blocks=explore.cost_blocks),
    Part("history", explore.history_table, blocks=explore.history_blocks),
    Part(
        "questions",
        points=findings.renumbered,
        blocks=lambda audit, say: _browser(audit, say, browser.PAGE),
    ),
    Part(
        "passed_over",
        lambda a, say: passed_over.table(a.request.passed_over, say),
        blocks=lambda a, say: passed_over.blocks(a.request.passed_over, say),
    ),
    Part("record", blocks=record.blocks),
)


class Report(Document):
    """An audit. It shows itself in a notebook, prints as text, and has a DataFrame per table.

    Get one from `audit`.

    Examples
    --------
    >>> import ragaskit as rk
    >>> report = rk.audit({"question": ["a?", "b?", "c?"], "faithfulness": [1, 0.5, None]})
    >>> report.levels[["metric", "mean", "scored", "questions"]]
             metric  mean  scored  questions
    0  faithfulness  0.75       2          3
    >>> report.failed
    True
    """

    def __init__(
        self, evidence: Evidence, results: Sequence[ClaimResult], request: Request, lang: str
    ) -> None:
        self._audit = Audit(evidence, results, request)
        self._evidence = evidence
        self._results = results
        self.lang = Wording(lang).lang

    @property
    def study(self) -> Study:
        """The study that was audited."""
        return self._evidence.study

    @property
    def failed(self) -> bool:
        """Whether the gate fails, as for `--strict`. `assert_passed` says why."""
        return bool(conclusion.failures(self._audit, Wording(self.lang)))

    def assert_passed(self) -> None:
        """Raise AssertionError, saying what failed, unless the gate passes.

        It fails on a regression, a floor that is not met, any other finding that is an error, and
        a claim that is wrong or could not be checked.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.9]}, floors={"faithfulness": 0.8}).assert_passed()
        """
        __tracebackhide__ = True  # pytest then points at the caller's line
        say = Wording(self.lang)
        if reasons := conclusion.failures(self._audit, say):
            heading = say("conclusion.gate.failed")
            raise AssertionError("\n- ".join([heading, *map(safe, reasons)]))

    @property
    def findings(self) -> pd.DataFrame:
        """One row per problem, worst first."""
        return findings.table(self._evidence.findings, Wording(self.lang, texts=True))

    @property
    def claims(self) -> pd.DataFrame:
        """One row per claim: its verdict, and what to cite."""
        return erratum.table(self._results, Wording(self.lang))

    @property
    def passed_over(self) -> pd.DataFrame:
        """For `scan`: one row per file that was not used, and why."""
        return passed_over.table(self._audit.request.passed_over, Wording(self.lang))

    @property
    def runs(self) -> pd.DataFrame:
        """By run and metric: the mean as RAGAS prints it, and the fingerprints."""
        return frames.runs(self._evidence)

    @property
    def levels(self) -> pd.DataFrame:
        """By configuration and metric: the audited mean, its count, interval, step and noise."""
        return frames.levels(self._evidence)

    @property
    def steps(self) -> pd.DataFrame:
        """By configuration and metric: the steps in which the scores move."""
        return frames.steps(self._evidence)

    @property
    def noise(self) -> pd.DataFrame:
        """By configuration and metric: the noise between replays, and the questions that flip."""
        return frames.noise(self._evidence)

    @property
    def verdict_sets(self) -> pd.DataFrame:
        """By run and metric: how many scores are full, partial, zero or absent."""
        return frames.set_sizes(self._evidence)

    @property
    def outcomes(self) -> pd.DataFrame:
        """By configuration, replay, metric and question: the audited score and its set."""
        return explore.with_category(frames.outcomes(self._evidence), self._evidence, "config")

    @property
    def comparisons(self) -> pd.DataFrame:
        """By metric and pair of configurations: the paired difference and its verdict."""
        return explore.with_costs(frames.comparisons(self._evidence), self._evidence)

    @property
    def changes(self) -> pd.DataFrame:
        """By comparison and question: each score that changed, and what is to blame."""
        return explore.with_category(frames.changes(self._evidence), self._evidence, "a")

    @property
    def categories(self) -> pd.DataFrame:
        """By configuration, metric and category: the audited mean, its count and its interval."""
        return explore.category_levels(self._audit)

    @property
    def category_changes(self) -> pd.DataFrame:
        """By comparison and category: the paired difference, its count and its interval."""
        return explore.category_changes(self._audit)

    @property
    def failures(self) -> pd.DataFrame:
        """Each configuration's worst questions first, with the stage that likely failed them."""
        return explore.failure_table(self._evidence)

    @property
    def history(self) -> pd.DataFrame:
        """By metric and stored run, oldest first: its time, commit, note, mean and what changed."""
        return explore.history_table(self._audit)

    def explore(self, *, texts: bool = True) -> browser.Explorer:
        """Show the findings that name questions, linked to a browser of all the questions.

        Parameters
        ----------
        texts : bool, default True
            Whether to include references, answers, contexts and the judge's reasons. They are
            then saved with the notebook.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"question": ["Who signs?", "When?"], "faithfulness": [1, None]}).explore()
        <Browser of 2 questions: end a notebook cell with it>
        """
        return browser.Explorer(self._explored, self.study, texts, self.lang)

    @property
    def agreement(self) -> pd.DataFrame:
        """By configuration and metric: the judge against people, and the corrected mean."""
        return agreement.table(self._audit, Wording(self.lang))

    @property
    def corrected_changes(self) -> pd.DataFrame:
        """By metric and pair of configurations: the difference as people would see it."""
        return agreement.changes(self._audit, Wording(self.lang))

    def to_dict(self, lang: str | None = None) -> dict[str, Any]:
        """Give the whole report as plain data for strict JSON.

        Parameters
        ----------
        lang : {"en", "zh"}, optional
            The language of its sentences. By default, the report's.

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.audit({"faithfulness": [1, 0.5]}).to_dict()["levels"][0]["mean"]
        0.75
        """
        say = Wording(lang or self.lang)
        failures = conclusion.failures(self._audit, say)
        data = {
            "format": FORMAT,
            "conclusion": [point.text for point in self._conclusion(say)],
            "gate": {"passed": not failures, "failures": failures},
            "runs": [record.run_as_dict(run) for run in self.study.runs],
            "levels": self.levels,
            "steps": self.steps,
            "noise": self.noise,
            "verdict_sets": self.verdict_sets,
            "comparisons": self.comparisons,
            **{part.key: part.table(self._audit, say) for part in PARTS if part.table},
            "findings": findings.table(self._evidence.findings, say),
            "record": record.as_dict(self._audit, say),
        }
        return {key: plain(value) for key, value in data.items()}

    @property
    def _inputs(self) -> list[Path]:
        request, labels = self._audit.request, self._evidence.labels.files
        return [*(request.whole or self.study)._inputs, *request.documents, *labels]

    def __str__(self) -> str:
        return self.to_text(full=False)

    def _outline(self, say: Wording) -> Page:
        blocks = summary.blocks(self._audit, self._conclusion(say), say)
        return Page(self._title(say), [*blocks, *self._details(say)])

    def _glance(self, say: Wording) -> Page:
        page = summary.screen(self._audit, self._title(say), self._conclusion(say), say)
        folds = []
        if self._evidence.published:
            whole = erratum.blocks(self._results, True, say)
            folds.append(Fold(say("report.whole_erratum"), partial(list, whole)))
        for check in sections.shown_checks(self._evidence):
            cards = partial(sections.cards, self._evidence, check, say)
            folds.append(Fold(say(f"report.section.{check}"), cards))
        return Page(page.title, [*page.blocks, *folds, *_browser(self._audit, say, browser.GLANCE)])

    def _explored(self, say: Wording) -> Page:
        named = [finding for finding in self._evidence.findings if finding.questions]
        blocks = [*findings.cards(named, say), *_browser(self._audit, say, browser.NOTEBOOK)]
        return Page(self._title(say), blocks)

    def _details(self, say: Wording) -> Iterator[Block]:
        for part in PARTS:
            if part.blocks:
                yield from part.blocks(self._audit, say)

    def _title(self, say: Wording) -> str:
        return say("report.title_erratum" if self._evidence.published else "report.title")

    def _conclusion(self, say: Wording) -> list[Point]:
        added: list[Point] = []
        for part in PARTS:
            if part.points:
                added += part.points(self._audit, say)
        return conclusion.points(self._audit, added, say)


def _browser(audit: Audit, say: Wording, limits: browser.Limits) -> Iterator[Block]:
    def marks() -> Iterator[browser.Mark]:
        for part in PARTS:
            if part.marks:
                yield from part.marks(audit, say)

    evidence = audit.evidence
    if evidence.panels:
        listing = browser.Listing(evidence.study, evidence.panels, evidence.by)
        yield listing.block(say, limits, marks, say("browser.title"))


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
    if source is None and not claims:
        raise InputError("there is nothing to audit: give results, claims, or both")
    options = [metrics, configs, floors, by, columns, scales, encoding, human is not None]
    if source is None and any(options):
        raise InputError(
            "options about metrics, configurations or files need results, and none were given"
        )
    study = Study(())
    if source is not None:
        study = read_source(source, columns, scales, encoding, shares_encoding=human is not None)
    people = read_labels(study, human, encoding)
    baseline = baseline and named_run(study, baseline)
    given = [claims] if isinstance(claims, str | Path) else list(claims or ())
    read, documents = _linked_claims(given, study, labels)
    stored = stored_claims(study)
    part = study
    if metrics or configs:
        part = _chosen(study, metrics, configs, baseline)
        read, stored = ([c for c in some if _concerns(c, study, part)] for some in (read, stored))
    floors = {_metric_name(name, study): floor for name, floor in (floors or {}).items()}
    if metrics and baseline:
        _require_something_to_hold_to(part, baseline, floors)
    evidence = Evidence(
        part, baseline, margin, verdicts.published(read), floors=floors, by=by, labels=people
    )
    request = Request(given, labels or {}, documents, whole=study)
    return Report(evidence, verdicts.check(read + stored, evidence), request, lang)


def _metric_name(name: str, study: Study) -> str:
    return name if name in study.metrics else canonical(name) or name


def _chosen(
    study: Study,
    metrics: str | Sequence[str] | None,
    configs: str | Sequence[str] | None,
    baseline: str | None,
) -> Study:
    names = [metrics] if isinstance(metrics, str) else metrics or study.metrics
    wanted = [configs] if isinstance(configs, str) else list(configs or study.configs)
    wanted = [named_run(study, name) for name in wanted]
    wanted += [baseline] if baseline else []
    part = study.select(wanted, [_metric_name(name, study) for name in names])
    # Dropping a candidate in silence would let it through the gate.
    if lacking := [config for config in wanted if config not in part.configs]:
        raise InputError(
            f"{lacking[0]} has no {' or '.join(names)}. Score it, or choose the configurations "
            "with --config (configs= in Python)"
        )
    if configs:
        # An earlier version that is asked for by name is a candidate like any other.
        runs = [replace(r, provenance=replace(r.provenance, superseded=False)) for r in part.runs]
        return replace(part, runs=tuple(runs))
    return part


def _require_something_to_hold_to(part: Study, baseline: str, floors: Mapping[str, float]) -> None:
    """A metric that is gated by name must not pass unchecked."""
    for name in part.metrics:
        if name not in floors and name not in part.select([baseline]).metrics:
            raise InputError(f"the baseline {baseline} has no {name}. Score it, or give it a floor")


def _concerns(claim: Claim, study: Study, part: Study) -> bool:
    """Whether a claim is about nothing that was left out of the part."""
    configs = set(study.configs) - set(part.configs)
    left_out = claim.metric in study.metrics and claim.metric not in part.metrics
    return not left_out and configs.isdisjoint(quote.config for quote in claim.quotes)


def _linked_claims(
    given: list[str | Path], study: Study, labels: Mapping[str, str] | None
) -> tuple[list[Claim], dict[Path, str]]:
    """The claims tied to the study, and the SHA-256 of each document that they were read from."""
    if not given:
        return [], {}
    # The readers of claims are slow to import.
    from ragaskit.claims.link import link
    from ragaskit.claims.read import read_claims

    claims, documents = read_claims(given, study.metrics)
    return link(claims, study, labels), {path: fingerprint.of_file(path) for path in documents}
