"""The assistant's scorecard."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, QUESTION
from ragaskit.errors import InputError
from ragaskit.readers.sources import Columns, load
from ragaskit.retrieval import bm25, scoring
from ragaskit.retrieval import ruler_metrics as metrics
from ragaskit.retrieval.chunks import read_corpus
from ragaskit.retrieval.collect import collect, read_cases, require_questions
from ragaskit.retrieval.tables import paths_in
from ragaskit.scorecards import answer_parts
from ragaskit.scorecards.answer_parts import PARTS
from ragaskit.scorecards.card import Scorecard, shown
from ragaskit.scorecards.grading import (
    TARGET,
    Grading,
    Issue,
    Mean,
    Measured,
    only_config,
    weighted,
)
from ragaskit.scorecards.questions import QUESTIONS, generate_questions
from ragaskit.scorecards.rules import GivenRules, Rules, reaches
from ragaskit.study import Run, Study
from ragaskit.wording import phrase

_OVERALL = "score"
# Each fault: the dimension that it harms, and the measure that shows it.
_FAULTS = {
    "off_topic": ("relevance", "relevance"),
    "incomplete": ("completeness", "completeness"),
    "keywords_missed": ("accuracy", "keywords"),
    "unsupported": ("accuracy", "agreement"),
    "slow": ("speed", "speed"),
}
_FAST = 90  # the lowest score in the guide's top band of speed


def assistant(
    answers: object,
    questions: object = None,
    *,
    knowledge: object = None,
    n: int = QUESTIONS,
    seed: int = 0,
    replays: int = 1,
    workers: int = 1,
    progress: bool = True,
    columns: Columns | None = None,
    target: str = TARGET,
    pass_mark: str | float = "general",
    rules: GivenRules = None,
    lang: str = "en",
) -> Scorecard:
    """Grade answers on relevance, completeness, accuracy and speed. A heuristic: it counts words.

    `answers` is a function of the question, or recorded answers in any form that `load` reads.
    A function is asked `questions`, or else `n` that are generated from `knowledge`, the chunks
    that its answers should agree with. It is asked one at a time, so that no queue adds to its
    latency, unless you raise `workers`.

    >>> import ragaskit as rk
    >>> card = rk.scorecards.assistant([{
    ...     "question": "How do I reset it?", "answer": "Hold Reset for five seconds.",
    ...     "expected_keywords": "hold, five seconds", "latency": 1.0}])
    >>> [(dimension.name, round(dimension.score)) for dimension in card.dimensions]
    [('relevance', 100), ('completeness', 57), ('accuracy', 100), ('speed', 95)]
    """
    grading = Grading.begin("assistant", target, pass_mark, rules, lang)
    grading.sources += paths_in(answers, questions, knowledge)
    own = grading.rules["assistant"]
    corpus = None if knowledge is None else read_corpus(knowledge)
    search = None if corpus is None else bm25.Retriever(corpus, top_k=own["evidence_chunks"])
    if callable(answers) or hasattr(answers, "invoke"):
        if questions is None and corpus is None:
            raise InputError("a live assistant needs questions=, or knowledge= to make them from")
        if questions is None:
            questions = generate_questions(corpus, n, seed)
            grading.warnings.append(phrase("scorecards.generated", seed=seed))
        how: dict[str, Any] = {"replays": replays, "workers": workers, "progress": progress}
        study = collect(questions, answer=answers, name=grading.target, columns=columns, **how)
    else:
        study = _recorded(load(answers, columns), questions)
    tables = {run: _scores(run, search, own) for run in study.runs}
    cases = scoring.by_case(study, only_config(study), tables).groupby(level=0)
    how = dict.fromkeys(tables[study.runs[0]].columns, "mean") | {ID: "first"}
    graded = replace(study, runs=tuple(_with_scores(run, tables[run]) for run in study.runs))
    return _graded(grading, cases.agg(how), graded)


def _recorded(study: Study, questions: object) -> Study:
    only_config(study)
    for run in study.runs:
        if QUESTION not in run.rows or ANSWER not in run.rows:
            raise InputError(
                "recorded answers need the columns `question` and `answer`, but these have "
                f"{', '.join(run.rows.columns)}. Name yours: columns={{'reply': 'answer'}}"
            )
        require_questions(run.rows)
        if LATENCY in run.rows and (negative := run.rows[ID][run.rows[LATENCY] < 0]).size:
            raise InputError(f"latency cannot be negative: question {', '.join(negative)}")
    if questions is None:
        return study
    cases = read_cases(questions).rows
    return replace(study, runs=tuple(_answering(cases, run) for run in study.runs))


def _answering(cases: pd.DataFrame, run: Run) -> Run:
    """The test set's rows, each with the recorded answer to the same question."""
    asked, answered = (rows[QUESTION].fillna("").str.strip() for rows in (cases, run.rows))
    if (twice := answered[answered.duplicated()]).size:
        raise InputError(f"{twice.iloc[0]!r} has several recorded answers; number them in `replay`")
    outputs = [name for name in (ANSWER, CONTEXTS, LATENCY, ERROR) if name in run.rows]
    found = run.rows[outputs].set_axis(answered).reindex(asked).reset_index(drop=True)
    errors = pd.Series(metrics.texts(found, ERROR), dtype="str")
    found[ERROR] = errors.where(asked.isin(answered), "no recorded answer")
    rows = cases.drop(columns=[ANSWER, CONTEXTS, LATENCY, ERROR], errors="ignore").join(found)
    return Run(run.config, rows, rows[[]], run.replay, settings=run.settings, origin=run.origin)


def _scores(run: Run, search: bm25.Retriever | None, rules: Rules) -> pd.DataFrame:
    """Each answer's parts, dimensions and overall score, out of 100."""
    parts = 100 * answer_parts.measure(run.rows, search, rules)
    scores = pd.DataFrame({name: parts[own].mean(axis="columns") for name, own in PARTS.items()})
    scores[_OVERALL] = weighted(scores, rules["weights"])
    extras = {
        ID: run.rows[ID],
        "seconds": run.rows.get(LATENCY, float("nan")),
        # A query that fails in one replay of three has lost a third of its score.
        "if_failures_were_zero": scores[_OVERALL].fillna(0),
    }
    return scores.join(parts).assign(**extras)


def _with_scores(run: Run, table: pd.DataFrame) -> Run:
    scores = (table[[*PARTS, _OVERALL]] / 100).clip(0, 1).dropna(axis="columns", how="all")
    scores = scores.add_prefix("assistant_")
    failures = metrics.failure_causes(run.rows)
    causes = {
        name: failures.fillna("not measured").where(scores[name].isna()) for name in scores.columns
    }
    return replace(
        run,
        scores=run.scores.assign(**{name: scores[name] for name in scores.columns}),
        causes=run.causes.reindex(run.rows.index).assign(**causes),
    )


def _graded(grading: Grading, cases: pd.DataFrame, study: Study) -> Scorecard:
    failures = [fault for run in study.runs for fault in scoring.failures(run)]
    if cases[_OVERALL].isna().all():
        cause = failures[0].facts["cause"]
        raise InputError(f"no question was answered, so there is nothing to grade. Cause: {cause}")
    rules, mark = grading.rules["assistant"], grading.pass_mark or 0
    overall, answered = Mean.over(cases[_OVERALL]), cases[_OVERALL].notna()
    faults = _faults(cases, rules)
    counts = {fault: len(ids) for fault, ids in faults.items()} | {"failed": int((~answered).sum())}
    commonest = {fault: n for fault, n in sorted(counts.items(), key=lambda pair: -pair[1]) if n}
    passes, seconds = int(reaches(cases[_OVERALL], mark).sum()), cases["seconds"][answered].dropna()
    grading.questions = len(cases)
    grading.measures = {
        "pass_rate": passes / len(cases),
        "mean_score": overall.score,
        "mean_latency": float(seconds.mean()) if len(seconds) else None,
        "faults": commonest,
    }
    grading.sentences += [
        phrase("scorecards.mean", asked=len(cases), mean=shown(overall.score), **vars(overall)),
        phrase("scorecards.pass_rate", n=passes, asked=len(cases), rate=passes / len(cases)),
    ]
    if len(seconds):
        grading.sentences.append(phrase("scorecards.latency", seconds=seconds.mean()))
    if named := [phrase(f"scorecards.fault.{fault}", n=n) for fault, n in commonest.items()]:
        grading.sentences.append(phrase("scorecards.commonest", faults=named[:3]))
    grading.warnings += failures
    worst = float(cases["if_failures_were_zero"].mean())
    if reaches(overall.score, mark) and not reaches(worst, mark):
        grading.blockers.append(phrase("scorecards.only_by_dropping", score=shown(worst)))
    for name in ("accuracy", "speed"):
        if ids := cases[ID][answered & cases[name].isna()].tolist():
            grading.warnings.append(phrase(f"scorecards.unmeasured.{name}", n=len(ids), ids=ids))
    dimensions = [_dimension(name, cases, faults, rules) for name in PARTS if cases[name].count()]
    return grading.finish(overall, dimensions, study)


def _faults(cases: pd.DataFrame, rules: Rules) -> dict[str, list[str]]:
    """The questions that show each fault."""
    faults = {}
    for fault, (dimension, measure) in _FAULTS.items():
        least = _FAST if dimension == "speed" else rules["fault_below"]
        faults[fault] = cases[ID][cases[measure].notna() & ~reaches(cases[measure], least)].tolist()
    return faults


def _dimension(
    name: str, cases: pd.DataFrame, faults: dict[str, list[str]], rules: Rules
) -> Measured:
    mean = Mean.over(cases[name])
    issues = [
        Issue(
            phrase(f"scorecards.issue.{fault}", n=len(ids), total=mean.scored, ids=ids, **rules),
            phrase(f"scorecards.fix.{fault}"),
            (100 - cases[_FAULTS[fault][1]]).mean() / cases[PARTS[name]].count().astype(bool).sum(),
        )
        for fault, ids in faults.items()
        if ids and _FAULTS[fault][0] == name
    ]
    parts = {part: float(cases[part].mean()) for part in PARTS[name] if cases[part].count()}
    breakdown = [
        phrase("scorecards.share", name=phrase(f"scorecards.answer_part.{part}"), score=score)
        for part, score in parts.items()
    ]
    description = phrase("scorecards.list", items=breakdown)
    return Measured(name, mean, rules["weights"][name], description, issues, parts)
