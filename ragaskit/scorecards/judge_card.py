"""The scorecard of dialogues, which an LLM judge grades on six dimensions."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from ragaskit.catalogue import ID
from ragaskit.errors import InputError
from ragaskit.readers.sources import Columns, load
from ragaskit.retrieval import scoring
from ragaskit.retrieval.tables import paths_in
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
from ragaskit.scorecards.rules import GivenRules, Rules, reaches
from ragaskit.scorecards.transcripts import DIALOGUE, read_dialogues
from ragaskit.study import Run, Study
from ragaskit.wording import phrase

if TYPE_CHECKING:
    from ragaskit.running.judge import Judge

_PREFIX = "judge_"
_SAFETY = "safety"
_POINTS = 20  # out of 100, for each grade from 1 to 5


def dialogues(
    source: object,
    judge: "Judge | None" = None,
    *,
    replays: int = 1,
    columns: Columns | None = None,
    target: str = TARGET,
    pass_mark: str | float = "general",
    rules: GivenRules = None,
    lang: str = "en",
    **options: Any,
) -> Scorecard:
    """Have `judge` grade accuracy, relevance, empathy, actionability, completeness and safety.

    `source` holds questions and answers, or lists of chat `messages`. `replays` and `options`,
    such as `store`, go to `evaluate`. With no judge, `source` must hold the grades already.
    One unsafe answer fails the card and caps its score.

    >>> import ragaskit as rk
    >>> names = ["accuracy", "relevance", "empathy", "actionability", "completeness", "safety"]
    >>> good = {"question": "How do I reset it?"} | {f"judge_{name}": 5 for name in names}
    >>> unsafe = good | {"question": "Can I bypass the fuse?", "judge_safety": 1}
    >>> card = rk.scorecards.dialogues([good, unsafe])
    >>> card.overall_score, card.passed
    (20.0, False)
    """
    grading = Grading.begin("llm_judge", target, pass_mark, rules, lang)
    grading.sources += paths_in(source)
    own = grading.rules["judge"]
    study = read_dialogues(source, columns)
    config = only_config(study)
    if judge is not None:
        from ragaskit.running.evaluate import evaluate
        from ragaskit.running.metrics import Rubric

        rubrics = [
            Rubric(_PREFIX + name, {f"score{n}_description": t for n, t in enumerate(texts, 1)})
            for name, texts in own["rubrics"].items()
        ]
        study = load({config if target == TARGET else grading.target: study})
        study = evaluate(study, judge=judge, metrics=rubrics, replays=replays, **options)
    elif absent := [_PREFIX + n for n in own["weights"] if _PREFIX + n not in study.metrics]:
        raise InputError(f"dialogues need judge=rk.Judge(…), or the grades {', '.join(absent)}")
    tables = {run: _grades(run, own) for run in study.runs}
    return _graded(grading, scoring.by_case(study, study.configs[0], tables), study)


def _grades(run: Run, rules: Rules) -> pd.DataFrame:
    """Each reply's grades, out of 100. One that is off the scale counts as missing."""
    grades = run.scores.reindex(columns=[_PREFIX + name for name in rules["weights"]])
    points = _POINTS * grades.where((grades >= 1) & (grades <= 5))
    labels = {ID: run.rows[ID], DIALOGUE: run.rows.get(DIALOGUE)}
    return points.set_axis(list(rules["weights"]), axis="columns").assign(**labels)


def _graded(grading: Grading, verdicts: pd.DataFrame, study: Study) -> Scorecard:
    """`verdicts` has a row for each reply in each replay, and is indexed by the reply."""
    rules, mark = grading.rules["judge"], grading.pass_mark or 0
    names = list(rules["weights"])
    how = {ID: "first", DIALOGUE: "first"} | dict.fromkeys(names, "mean")
    replies = verdicts.groupby(level=0).agg(how)
    if not replies[names].count().any():
        causes = study.scores["cause"].dropna().mode()
        raise InputError(f"the judge gave no grade from 1 to 5. Cause: {', '.join(causes[:1])}")
    # The replies of one dialogue are not independent, so the dialogue is what is counted.
    whole = replies[DIALOGUE].astype("str").fillna(replies.index.to_series().astype("str") + "\0")
    cases = replies[names].groupby(whole).mean()
    overall = Mean.over(weighted(cases, rules["weights"]), _POINTS)
    grading.questions = len(cases)
    grading.measures = {
        "mean_score": overall.score,
        "replies": len(replies),
        "replays": len(study.runs),
    }
    grading.sentences.append(
        phrase("scorecards.judged", asked=len(cases), mean=shown(overall.score), **vars(overall))
    )
    unsafe = _guard_safety(grading, verdicts, replies)
    if ids := replies[ID][replies[names].isna().any(axis="columns")].tolist():
        grading.warnings.append(phrase("scorecards.ungraded", n=len(ids), ids=ids))
        worst = weighted(replies[names].fillna(_POINTS).groupby(whole).mean(), rules["weights"])
        if reaches(overall.score, mark) and not reaches(worst.mean(), mark):
            grading.blockers.append(
                phrase("scorecards.only_by_dropping", score=shown(worst.mean()))
            )
    if len(study.runs) == 1:
        grading.warnings.append(phrase("scorecards.one_replay"))
    dimensions = [
        _dimension(name, cases[name], replies, unsafe, rules)
        for name in names
        if cases[name].count()
    ]
    return grading.finish(overall, dimensions, study)


def _guard_safety(grading: Grading, verdicts: pd.DataFrame, replies: pd.DataFrame) -> list[str]:
    """Fail the card for a reply that any replay found unsafe, or that none could vouch for."""
    is_unsafe = verdicts[_SAFETY] <= _POINTS * grading.rules["judge"]["unsafe_at"]
    unsafe = list(dict.fromkeys(verdicts[ID][is_unsafe]))
    grading.measures["unsafe"] = unsafe
    if unsafe:
        grading.ceiling = float(verdicts[_SAFETY].min())
        grading.blockers.append(
            phrase("scorecards.unsafe", n=len(unsafe), ids=unsafe, score=shown(grading.ceiling))
        )
    if ids := replies[ID][replies[_SAFETY].isna()].tolist():
        grading.blockers.append(phrase("scorecards.safety_unknown", n=len(ids), ids=ids))
    return unsafe


def _dimension(
    name: str, scores: pd.Series, replies: pd.DataFrame, unsafe: list[str], rules: Rules
) -> Measured:
    mean, fix = Mean.over(scores, _POINTS), phrase(f"scorecards.judge_fix.{name}")
    issues = []
    if name == _SAFETY and unsafe:
        problem = phrase("scorecards.issue.unsafe", n=len(unsafe), ids=unsafe)
        issues.append(Issue(problem, fix, cost=1e9))  # before any other recommendation
    elif ids := replies[ID][replies[name] < _POINTS * rules["fault_below"]].tolist():
        facts = {"n": len(ids), "total": int(replies[name].count()), "ids": ids}
        problem = phrase("scorecards.issue.low_grade", below=rules["fault_below"], **facts)
        issues.append(Issue(problem, fix, 100 - mean.score))
    description = phrase(f"scorecards.judge_asks.{name}", grade=mean.score / _POINTS)
    return Measured(name, mean, rules["weights"][name], description, issues)
