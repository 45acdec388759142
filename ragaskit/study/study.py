"""Scores of several configurations and replays, with the inputs that they were given."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ragaskit import catalogue
from ragaskit.catalogue import CATEGORY, ID, Metric
from ragaskit.errors import InputError, require_choice
from ragaskit.render.blocks import Page, Paragraph, Table
from ragaskit.render.document import Displayed
from ragaskit.stats import Flags, Indices
from ragaskit.study import export, fingerprint, pairing
from ragaskit.study import scales as scaling
from ragaskit.study.question import Question
from ragaskit.study.run import TEXTS, Run, StoredAverage
from ragaskit.text import plain_name
from ragaskit.wording import Phrase, Wording, phrase

if TYPE_CHECKING:
    from ragaskit.study.browser import Explorer


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayed):
    """Per-question scores, by configuration and replay. Get one from `load` or `evaluate`.

    `study["faithfulness"]` and `to_pandas()` work as on the result of `ragas.evaluate`.

    Attributes
    ----------
    runs : tuple of Run
        Each pass of each configuration.
    configs : list of str
        The configurations' names, in the order given.
    metrics : dict
        Each metric's scale and direction.
    scores, rows, verdicts : DataFrame
        Every run's scores, inputs and judge's verdicts, each as one long table.
    claims : tuple
        The means that the files stored beside their rows, which an audit checks.

    Examples
    --------
    >>> import ragaskit as rk
    >>> study = rk.load({"dense": [{"question": "Who may sign?", "faithfulness": 0.5}]})
    >>> study.scores[["config", "question_id", "metric", "score"]]
      config question_id        metric  score
    0  dense           1  faithfulness    0.5
    """

    runs: tuple[Run, ...]
    claims: tuple[StoredAverage, ...] = ()
    notes: tuple[Phrase, ...] = ()  # said wherever the study or its audit is shown
    _titles: Mapping[str, str] = field(default_factory=dict)  # RAGAS's names for `to_pandas`

    def __dir__(self) -> list[str]:
        """What Tab offers. `keys` serves the checks."""
        return [name for name in super().__dir__() if name != "keys"]

    def __getitem__(self, metric: str) -> list[float]:
        """A metric's score for each row of `to_pandas()`, with NaN where there is none."""
        name = metric_named(self, metric, "the metric")
        scores = [run.scores.reindex(columns=[name])[name] for run in self.runs]
        return list(pd.concat(scores).tolist())

    @cached_property
    def configs(self) -> list[str]:
        """The configurations' names, in the order given."""
        return list(dict.fromkeys(run.config for run in self.runs))

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Each metric's scale and direction: as the runs declare it, else inferred from all."""
        metrics = {}
        for name in dict.fromkeys(name for run in self.runs for name in run.scores.columns):
            runs = [run for run in self.runs if name in run.scores]
            declared = [run.scales[name] for run in runs if name in run.scales]
            if declared:
                metrics[name] = scaling.merged(declared)
            else:
                metrics[name] = scaling.infer(name, [run.scores[name] for run in runs])
        return metrics

    @cached_property
    def keys(self) -> dict[Run, Indices]:
        """For each run's rows, a number that is equal wherever the question is the same."""
        return dict(zip(self.runs, pairing.question_keys(self.runs), strict=True))

    @cached_property
    def _ids(self) -> NDArray[np.object_]:
        """By key, the id under which a report, its figures and `question` know a question."""
        return pairing.question_ids(self.keys)

    @property
    def _inputs(self) -> list[Path]:
        return list(dict.fromkeys(run.origin.path for run in self.runs if run.origin.path))

    @property
    def scores(self) -> pd.DataFrame:
        """One row per run, question and metric: the score or why it is absent, and any category."""
        tables = [
            _with_run_columns(run, run.rows.filter([ID, CATEGORY])).assign(
                metric=name, score=run.scores[name], cause=run.causes.get(name)
            )
            for run in self.runs
            for name in run.scores.columns
        ]
        columns = ["config", "replay", ID, "metric", "score", "cause"]
        return pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)

    @property
    def rows(self) -> pd.DataFrame:
        """One row per configuration, replay and question: its inputs and their fingerprints."""
        tables = [
            _with_run_columns(run, run.rows).assign(**_fingerprints(run)) for run in self.runs
        ]
        return pd.concat(tables, ignore_index=True)

    @property
    def verdicts(self) -> pd.DataFrame:
        """One row per statement that the judge ruled on. Empty when only scores were saved."""
        tables = []
        for run in self.runs:
            table = run.verdicts.rename(columns={"row": ID})
            table[ID] = run.rows[ID].array[table[ID].to_numpy(dtype=int)]
            tables.append(_with_run_columns(run, table))
        return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)

    def select(
        self,
        config: str | Iterable[str] | None = None,
        metric: str | Iterable[str] | None = None,
        **where: str | float | Iterable[str | float],
    ) -> "Study":
        """Take a part of the study.

        Parameters
        ----------
        config : str or list of str, optional
            The configurations to keep.
        metric : str or list of str, optional
            The metrics to keep.
        **where : str, number or list of them
            For any column of `rows`, the values to keep.

        Returns
        -------
        Study

        Examples
        --------
        >>> import ragaskit as rk
        >>> rows = {"id": [1, 2], "category": ["lease", "sale"], "faithfulness": [1, 0.5]}
        >>> rk.load(rows).select(category="sale")["faithfulness"]
        [0.5]
        """
        configs = _chosen_configs(self, config)
        metrics = list(self.metrics)
        if metric is not None:
            metrics = [metric_named(self, name, "metric") for name in _texts(metric)]
        wanted = {column: _texts(values) for column, values in where.items()}
        runs = [run for run in self.runs if run.config in configs]
        if metric is not None:
            runs = [run for run in runs if any(name in run.scores for name in metrics)]
        parts = [part_of(run, _matching(run, wanted), metrics) for run in runs]
        if not any(map(len, parts)):
            raise InputError(f"no question has {where or f'a score for {metric} in {config}'}")
        # A custom metric's scale is told from its scores, of which a part may show too few.
        kept = tuple(replace(part, scales=self.metrics) for part in parts if len(part))
        said = (phrase("study.slice", column=name, values=texts) for name, texts in wanted.items())
        return Study(kept, notes=(*self.notes, *said)).translated(self.lang)

    def question(self, question_id: str | int, config: str | None = None) -> Question:
        """Open one question across all runs: its texts, scores and the judge's reasons.

        Parameters
        ----------
        question_id : str or int
            The id that a report or a figure shows.
        config : str, optional
            Take the id as this configuration's own, as in `scores`, where test sets number
            their questions differently.

        Returns
        -------
        Question

        Examples
        --------
        >>> import ragaskit as rk
        >>> study = rk.load({"question": ["Who signs?", "When?"], "faithfulness": [1, 0.5]})
        >>> study.question(2).scores["score"].tolist()
        [0.5]
        """
        configs = _chosen_configs(self, config)
        keys = list(np.flatnonzero(self._ids == str(question_id))) if config is None else []
        for run in self.runs:
            if run.config in configs:
                keys += list(self.keys[run][run.rows[ID] == str(question_id)])
        if keys:
            return Question(self, int(keys[0]))
        examples = ", ".join(self.runs[0].rows[ID][:5])
        raise InputError(f"no question has the id {str(question_id)!r}; ids look like {examples}")

    def explore(self, *, texts: bool = True) -> "Explorer":
        """Browse the questions in a notebook: sort, search, filter, and open one in full.

        Parameters
        ----------
        texts : bool, default True
            Whether to include references, answers, contexts and the judge's reasons. They are
            then saved with the notebook.

        Returns
        -------
        Explorer

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.load({"question": ["Who signs?", "When?"], "faithfulness": [1, 0.5]}).explore()
        <Browser of 2 questions: end a notebook cell with it>
        """
        from ragaskit.study.browser import Explorer, Listing  # it imports this module

        return Explorer(Listing(self).page, self, texts, self.lang)

    def to_pandas(self) -> pd.DataFrame:
        """Give one row per question and run, with a column per input and per metric.

        This is the table that RAGAS gives. With several runs, `config` and `replay` come first.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import ragaskit as rk
        >>> rk.load({"question": ["Who signs?"], "faithfulness": [0.5]}).to_pandas()
           user_input  faithfulness
        0  Who signs?           0.5
        """
        tables = []
        for run in self.runs:
            rows = run.rows if ID in run.origin.columns else run.rows.drop(columns=ID)
            lists = {}
            for name in rows.columns[rows.dtypes == TEXTS]:
                lists[name] = pd.Series(pa.array(rows[name]).to_pylist(), rows.index, object)
            table = pd.concat([rows.assign(**lists), run.scores], axis="columns")
            tables.append(_with_run_columns(run, table) if len(self.runs) > 1 else table)
        return pd.concat(tables, ignore_index=True).rename(columns=self._titles)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the study as one table, which `load` reads back whole.

        Parameters
        ----------
        path : str or path
            A file ending in `.csv` or `.parquet`.

        Returns
        -------
        Path

        Examples
        --------
        >>> import tempfile, ragaskit as rk
        >>> study = rk.load({"question": ["Who signs?"], "faithfulness": [0.5]})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rk.load(study.save(f"{folder}/study.csv"))["faithfulness"]
        [0.5]
        """
        export.write(self.runs, path, self._inputs)
        return Path(path)

    def _outline(self, say: Wording) -> Page:
        header = [*say.template("study.header"), *self.metrics]
        rows = [
            [run.config, str(run.replay), f"{len(run):,}", *(_mean(run, m) for m in self.metrics)]
            for run in self.runs
        ]
        title = say("study.title", configs=len(self.configs), runs=len(self.runs))
        legend = say("study.legend" if self.metrics else "study.unscored")
        notes = [Paragraph(say(note)) for note in self.notes]
        if any(rule.early for run in self.runs for rule in run.stopping.values()):
            notes.append(Paragraph(say("study.settled")))
        judges = sorted({str(run.judge["model"]) for run in self.runs if "model" in run.judge})
        if judges:
            notes.append(Paragraph(say("study.judges", judges=judges)))
        return Page(title, [Table(header, rows), *notes, Paragraph(legend, muted=True)])


def with_scales(study: Study, scales: scaling.Scales | None) -> Study:
    """Apply the scales that a user states, as `{"refusal_rate": (worst, best)}`."""
    if not isinstance(scales, Mapping | None):
        raise InputError(f"scales must be a dict such as {{'clarity': (1, 5)}}, not {scales!r}")
    if not scales:
        return study
    if not study.metrics:
        raise InputError("scales were given, but there are no scores for them to apply to")
    stated = {}
    for given, ends in scales.items():
        name = metric_named(study, given, "a metric in scales")
        stated[name] = scaling.restated(study.metrics[name], *scaling.require_ends(name, ends))
    runs = []
    for run in study.runs:
        own = {name: metric for name, metric in stated.items() if name in run.scores}
        runs.append(replace(run, scales={**run.scales, **own}))
    return replace(study, runs=tuple(runs))


def metric_named(study: Study, given: str | None, parameter: str) -> str:
    """Return the study's name for a metric, however it was spelt."""
    name = str(given)
    if name not in study.metrics:
        names = {plain_name(own): own for own in study.metrics}
        name = names.get(plain_name(catalogue.canonical(name) or name), name)
    require_choice(parameter, given and name, study.metrics)
    return name


def part_of(run: Run, keep: Flags, metrics: list[str]) -> Run:
    """Keep only these rows and metrics of a run."""

    def cut(table: pd.DataFrame) -> pd.DataFrame:
        kept = table[[name for name in table.columns if name in metrics]]
        return kept.reindex(run.rows.index)[keep].reset_index(drop=True)

    at = run.verdicts["row"].to_numpy(dtype=int)
    verdicts = run.verdicts.assign(row=(np.cumsum(keep) - 1)[at])
    return replace(
        run,
        rows=run.rows[keep].reset_index(drop=True),
        places_in_whole=run.places[keep],
        scores=cut(run.scores),
        causes=cut(run.causes),
        shared=cut(run.shared),
        verdicts=verdicts[keep[at] & verdicts["metric"].isin(metrics)].reset_index(drop=True),
    )


def _with_run_columns(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(config=run.config, replay=run.replay)[["config", "replay", *table.columns]]


def _fingerprints(run: Run) -> dict[str, Any]:
    return {
        f"{stage}_fingerprint": None if digests is None else fingerprint.shown(digests)
        for stage, digests in run.row_fingerprints.items()
    }


def _mean(run: Run, metric: str) -> str:
    if metric not in run.scores:
        return ""
    scored = run.scores[metric].count()
    return f"{run.scores[metric].mean():.4f} ({scored:,})" if scored else "– (0)"


def _chosen_configs(study: Study, given: str | Iterable[str] | None) -> list[str]:
    names = study.configs if given is None else _texts(given)
    for name in names:
        require_choice("config", name, study.configs)
    return names


def _matching(run: Run, where: dict[str, list[str]]) -> Flags:
    keep = np.ones(len(run), dtype=bool)
    for column, wanted in where.items():
        require_choice(f"a column of {run.config}", column, list(run.rows.columns))
        keep &= run.rows[column].astype("str").isin(wanted).to_numpy()
    return keep


def _texts(wanted: Any) -> list[str]:
    """Turn one value, or a list, array or Series of them, into a list of texts."""
    return [str(value) for value in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]
