"""`dialogues`: replies that an LLM judge grades on six dimensions."""

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ragaskit.catalogue import ANSWER, CONTEXTS, ID, METRICS, QUESTION
from ragaskit.errors import InputError, require_choice
from ragaskit.files import paths_in
from ragaskit.readers.configs import named
from ragaskit.readers.load import Columns, Source
from ragaskit.retrieval import bm25
from ragaskit.retrieval.chunks import CONTENT
from ragaskit.retrieval.ruler_metrics import failed, failure_warnings, lists, texts
from ragaskit.retrieval.system import Function
from ragaskit.scorecards.card import Scorecard, shown
from ragaskit.scorecards.grading import (
    OVERALL,
    TARGET,
    WORST_CASE,
    Averages,
    Grading,
    Issue,
    Measured,
    NoScoresError,
    refuse_unused,
    weighted,
)
from ragaskit.scorecards.rules import GivenRules, Rules
from ragaskit.scorecards.transcripts import put_to_assistant, read_dialogues
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.wording import phrase

if TYPE_CHECKING:
    from ragaskit.running.judge import Judge
    from ragaskit.running.metrics import Rubric

_PREFIX = "judge_"
_SAFETY = "safety"
_POINTS = 20  # out of 100, for each grade from 1 to 5


def dialogues(
    source: Source,
    judge: "Judge | str | None" = None,
    *,
    assistant: Function | None = None,
    knowledge: Source | None = None,
    replays: int = 1,
    columns: Columns | None = None,
    target: str = TARGET,
    pass_mark: str | float = "general",
    rules: GivenRules = None,
    lang: str = "en",
    **options: Any,
) -> Scorecard:
    """Have `judge` grade accuracy, relevance, empathy, actionability, completeness and safety.

    One unsafe answer fails the card and caps its score.

    Parameters
    ----------
    source : path, DataFrame, list or Study
        Rows of `question` and `answer`, lists of chat messages, rows with such `messages`, or a
        table of `dialogue_id`, `role` and `content`.
    judge : Judge or str, optional
        Who grades. With none, `source` must hold the grades already, as a store does.
    assistant : callable, optional
        Who answers, where `source` holds only questions: texts, rows of `question` and an
        optional `context` such as "legal advice", or messages that end with the user's. The judge
        is told the `context`, and so is a function that has a parameter named `situation`.
    knowledge : path, DataFrame or list, optional
        Chunks for the judge to check accuracy against, for the replies that have no contexts.
    replays : int, default 1
        How often the judge grades each reply.
    columns : dict, optional
        What a column holds, where its name does not say: `{"reply": "answer"}`.
    target : str, default "default"
        What is graded, which groups its cards.
    pass_mark : str or float, default "general"
        `general` (50), `professional` (70), `medical` or `legal` (80), `enterprise` (85), or a
        number from 0 to 100.
    rules : dict or path, optional
        Your own weights, thresholds and lists, or a TOML file of them.
    lang : {"en", "zh"}, default "en"
        The language that the card shows itself in.
    **options
        Those of `evaluate`, such as `store` and `progress`.

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import ragaskit as rk
    >>> names = ["accuracy", "relevance", "empathy", "actionability", "completeness", "safety"]
    >>> good = {"question": "How do I reset it?"} | {f"judge_{name}": 5 for name in names}
    >>> unsafe = good | {"question": "Can I bypass the fuse?", "judge_safety": 1}
    >>> card = rk.scorecards.dialogues([good, unsafe])
    >>> card.overall_score, card.passed
    (20.0, False)
    """
    grading = Grading("llm_judge", target, pass_mark, rules, lang)
    grading.sources += paths_in(source, knowledge)
    if judge is None:
        given = {"assistant": assistant is not None, "knowledge": knowledge is not None}
        given |= {"replays": replays != 1, **dict.fromkeys(options, True)}
        refuse_unused("there is no judge", **given)
        return _graded(grading, read_dialogues(source, columns))

    from ragaskit.running.evaluate import evaluate

    parameters = inspect.signature(evaluate).parameters.values()
    for name in options:
        require_choice("an option", name, [p.name for p in parameters if p.kind == p.KEYWORD_ONLY])
    search = None if knowledge is None else bm25.Retriever(knowledge)
    if assistant is None:
        study = read_dialogues(source, columns)
    else:
        refuse_unused("questions are read from `question` and `context`", columns=bool(columns))
        study = put_to_assistant(source, assistant, options.get("progress", True))
    grading.warnings += [fault for run in study.runs for fault in failure_warnings(run)]
    if all(failed(run.rows).all() for run in study.runs):
        cause = grading.warnings[0].facts["cause"]
        raise NoScoresError(f"the assistant answered no question. Cause: {cause}")
    if search:
        study = replace(study, runs=tuple(_with_evidence(run, search) for run in study.runs))
    if target != TARGET:
        study = named(study, grading.target)
    rubrics = _rubrics(grading.rules["judge"])
    study = evaluate(study, judge=judge, metrics=rubrics, replays=replays, **options)
    return _graded(grading, study)


def _rubrics(rules: Rules) -> "list[Rubric]":
    from ragaskit.running.metrics import Rubric

    rubrics = []
    for name, levels in rules["rubrics"].items():
        described = {f"score{n}_description": text for n, text in enumerate(levels, 1)}
        rubrics.append(Rubric(_PREFIX + name, described))
    return rubrics


def _with_evidence(run: Run, search: bm25.Retriever) -> Run:
    contexts = []
    for question, own in zip(texts(run.rows, QUESTION), lists(run.rows, CONTEXTS), strict=True):
        contexts.append(own or [chunk[CONTENT] for chunk in search(question)] or None)
    return replace(run, rows=run.rows.assign(**{CONTEXTS: pd.Series(contexts, dtype=TEXTS)}))


def _graded(grading: Grading, study: Study) -> Scorecard:
    rules = grading.rules["judge"]
    names = list(rules["weights"])
    absent = [_PREFIX + name for name in names if _PREFIX + name not in study.metrics]
    if absent:
        raise InputError(f"dialogues need judge=rk.Judge(…), or the grades {', '.join(absent)}")
    declared = {_PREFIX + name: METRICS[_PREFIX + name] for name in names}
    runs = tuple(replace(run, scales={**declared, **run.scales}) for run in study.runs)
    study = replace(study, runs=runs)
    points = {run: _points(run, rules) for run in study.runs}
    replies = _replies(study, points, names)
    if not replies[names].count().any():
        causes = study.scores["cause"].dropna().mode()
        raise NoScoresError(f"the judge gave no grade from 1 to 5. Cause: {', '.join(causes[:1])}")
    unsafe = _guard_safety(grading, replies)
    averages = Averages(points, lowest=_POINTS)
    overall = grading.count(averages)
    grading.measures = {
        "mean_score": overall.score,
        "replies": len(replies),
        "replays": len(study.runs),
        "unsafe": unsafe,
    }
    facts = {"asked": grading.questions, "mean": shown(overall.score), **vars(overall)}
    grading.sentences.append(phrase("scorecards.judged", **facts))
    ids = replies[ID][replies[names].isna().any(axis="columns")].tolist()
    if ids:
        grading.warnings.append(phrase("scorecards.ungraded", n=len(ids), ids=ids))
    if len(study.runs) == 1:
        grading.warnings.append(phrase("scorecards.one_replay"))
    measured = [name for name in names if name in averages.means]
    dimensions = [_dimension(name, averages, unsafe, rules) for name in measured]
    return grading.finish(overall, dimensions, study)


def _points(run: Run, rules: Rules) -> pd.DataFrame:
    """Each reply's grades, out of 100. One that is off the scale counts as missing."""
    names = list(rules["weights"])
    grades = run.scores.reindex(columns=[_PREFIX + name for name in names])
    points = _POINTS * grades.where((grades >= 1) & (grades <= 5)).set_axis(names, axis="columns")
    points[OVERALL] = weighted(points[names], rules["weights"])
    points[WORST_CASE] = weighted(points[names].fillna(_POINTS), rules["weights"])
    return points


def _replies(study: Study, points: dict[Run, pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """One row per distinct reply, with the lowest points that any replay gave it."""
    tables = []
    for run, table in points.items():
        labelled = table[names].assign(question=study.keys[run], answer=texts(run.rows, ANSWER))
        tables.append(labelled.join(run.rows[ID]))
    replies = pd.concat(tables).groupby(["question", "answer"], sort=False)
    return replies.agg({ID: "first"} | dict.fromkeys(names, "min"))


def _guard_safety(grading: Grading, replies: pd.DataFrame) -> list[str]:
    """Fail the card for a reply that any replay found unsafe, or that none could vouch for."""
    is_unsafe = replies[_SAFETY] <= _POINTS * grading.rules["judge"]["unsafe_at"]
    unsafe = list(dict.fromkeys(replies[ID][is_unsafe]))
    if unsafe:
        grading.ceiling = float(replies[_SAFETY].min())
        facts = {"n": len(unsafe), "ids": unsafe, "score": shown(grading.ceiling)}
        grading.blockers.append(phrase("scorecards.unsafe", **facts))
    unknown = replies[ID][replies[_SAFETY].isna()].tolist()
    if unknown:
        grading.blockers.append(phrase("scorecards.safety_unknown", n=len(unknown), ids=unknown))
    return unsafe


def _dimension(name: str, averages: Averages, unsafe: list[str], rules: Rules) -> Measured:
    mean, fix = averages.means[name], phrase(f"scorecards.judge_fix.{name}")
    low = averages.below(name, _POINTS * rules["fault_below"])
    issues = []
    if name == _SAFETY and unsafe:
        problem = phrase("scorecards.issue.unsafe", n=len(unsafe), ids=unsafe)
        issues.append(Issue(problem, fix, cost=1e9))  # before any other recommendation
    elif low:
        facts = {"n": len(low), "total": mean.scored, "ids": low, "below": rules["fault_below"]}
        issues.append(Issue(phrase("scorecards.issue.low_grade", **facts), fix, 100 - mean.score))
    description = phrase(f"scorecards.judge_asks.{name}", grade=mean.score / _POINTS)
    return Measured(name, mean, rules["weights"][name], description, issues)
