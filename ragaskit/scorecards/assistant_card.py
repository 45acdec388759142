"""`assistant`: answers graded on relevance, completeness, accuracy and speed, with no judge."""

import math
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from ragaskit import references
from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, ID, LATENCY, METRICS, QUESTION, REFERENCE
from ragaskit.errors import InputError
from ragaskit.files import paths_in
from ragaskit.readers.load import Columns, Source, load
from ragaskit.retrieval import bm25, ruler_metrics
from ragaskit.retrieval.chunks import CONTENT, read_corpus
from ragaskit.retrieval.collect import collect, read_cases, require_questions
from ragaskit.retrieval.ruler_metrics import failed, lists, texts
from ragaskit.retrieval.system import Function
from ragaskit.scorecards.card import Scorecard
from ragaskit.scorecards.grading import (
    OVERALL,
    TARGET,
    WORST_CASE,
    CardBuilder,
    DimensionDraft,
    GivenRules,
    Issue,
    Rules,
    reaches,
    refuse_unused,
    require_one_config,
    weighted_mean,
)
from ragaskit.scorecards.question_generator import QUESTIONS, generate_questions
from ragaskit.study import Run, Study
from ragaskit.text import sentences
from ragaskit.wording import phrase

if TYPE_CHECKING:
    from ragaskit.running.judge import Judge

_PARTS = {
    "relevance": ["overlap", "topic"],
    "completeness": ["coverage", "length"],
    "accuracy": ["keywords", "agreement"],
    "speed": ["latency"],
}
# Each fault: the dimension that it harms, and the measure that shows it.
_FAULTS = {
    "off_topic": ("relevance", "relevance"),
    "incomplete": ("completeness", "completeness"),
    "keywords_missed": ("accuracy", "keywords"),
    "unsupported": ("accuracy", "agreement"),
    "slow": ("speed", "speed"),
}
_OUTPUTS = [ANSWER, CONTEXTS, LATENCY, ERROR]
_FAST = 90  # the lowest score in the guide's top band of speed

# List numbers and citation marks are not figures that the answer claims.
_NUMBERING = re.compile(
    r"(?:^|(?<=[:：。；])|(?<=[.!?] )) {0,8}\(?\d{1,2}[.)）、](?!\d|$)|\[\d+\]", re.M
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_FIGURE = re.compile(r"\d+(?:\.\d+)?")


def assistant(
    answers: Source | Function,
    questions: Source | None = None,
    *,
    knowledge: Source | None = None,
    n: int = QUESTIONS,
    seed: int = 0,
    judge: "Judge | str | None" = None,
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

    Parameters
    ----------
    answers : callable, path, DataFrame, list of dict or Study
        A function of the question, or recorded rows with `question` and `answer`.
    questions : path, DataFrame or list, optional
        The test set to ask, or to match recorded answers to.
    knowledge : path, DataFrame or list, optional
        The chunks that the answers should agree with.
    n, seed : int, default 20 and 0
        How many questions to generate from `knowledge`, and which, for a function with no
        `questions`.
    judge : Judge or str, optional
        A model to write the generated questions. It does no grading.
    replays : int, default 1
        How often a function is asked each question.
    workers : int, default 1
        How many questions are in flight. With more than 1, a queue may add to the latency.
    progress : bool, default True
        Whether to show a bar while a function is asked.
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

    Returns
    -------
    Scorecard

    Examples
    --------
    >>> import ragaskit as rk
    >>> card = rk.scorecards.assistant([{
    ...     "question": "How do I reset it?", "answer": "Hold Reset for five seconds.",
    ...     "expected_keywords": "hold, five seconds", "latency": 1.0}])
    >>> [(dimension.name, round(dimension.score)) for dimension in card.dimensions]
    [('relevance', 100), ('completeness', 57), ('accuracy', 100), ('speed', 95)]
    """
    builder = CardBuilder("assistant", target, pass_mark, rules, lang)
    builder.sources += paths_in(answers, questions, knowledge)
    corpus = search = None
    if knowledge is not None:
        corpus = read_corpus(knowledge)
        search = bm25.Retriever(corpus, top_k=builder.rules["evidence_chunks"])
    is_live = callable(answers) or hasattr(answers, "invoke")
    if questions is not None or not is_live:
        given = {"n": n != QUESTIONS, "seed": seed != 0, "judge": judge is not None}
        refuse_unused("no questions are generated", **given)
    if is_live:
        if questions is None:
            if corpus is None:
                raise InputError("a live assistant needs questions=, or knowledge= to make some")
            questions = generate_questions(corpus, n, seed, judge)
            origin = "scorecards.generated" if judge is None else "scorecards.written"
            builder.warnings.append(phrase(origin, seed=seed))
        how: dict[str, Any] = {"replays": replays, "workers": workers, "progress": progress}
        study = collect(
            questions, answer=cast(Function, answers), name=builder.target, columns=columns, **how
        )
    else:
        refuse_unused("these answers are recorded", replays=replays != 1, workers=workers != 1)
        study = _read_answers(cast(Source, answers), questions, columns)
    builder.check_answers(study)
    return _grade(builder, study, search)


def _read_answers(answers: Source, questions: Source | None, columns: Columns | None) -> Study:
    """Read recorded answers. Given a test set, line them up with its questions."""
    study = load(answers, columns)
    require_one_config(study)
    for run in study.runs:
        if QUESTION not in run.rows or ANSWER not in run.rows:
            raise InputError(
                "recorded answers need the columns `question` and `answer`, but these have "
                f"{', '.join(run.rows.columns)}. Name yours: columns={{'reply': 'answer'}}"
            )
        require_questions(run.rows)
        if LATENCY in run.rows and (run.rows[LATENCY] < 0).any():
            ids = ", ".join(run.rows[ID][run.rows[LATENCY] < 0])
            raise InputError(f"latency cannot be negative: question {ids}")
    if questions is None:
        return study
    cases = read_cases(questions).rows
    return replace(study, runs=tuple(_join_answers(cases, run) for run in study.runs))


def _join_answers(cases: pd.DataFrame, run: Run) -> Run:
    """Give each of the test set's rows the recorded answer to the same question."""
    asked, answered = cases[QUESTION].str.strip(), run.rows[QUESTION].str.strip()
    twice = answered[answered.duplicated()]
    if len(twice):
        raise InputError(f"{twice.iloc[0]!r} has several recorded answers; number them in `replay`")
    found = run.rows.filter(_OUTPUTS).set_axis(answered).reindex(asked).reset_index(drop=True)
    errors = pd.Series(texts(found, ERROR), dtype="str")
    found[ERROR] = errors.where(asked.isin(answered), "no recorded answer")
    rows = cases.drop(columns=_OUTPUTS, errors="ignore").join(found)
    return Run(run.config, rows, rows[[]], run.replay, settings=run.settings, origin=run.origin)


# From points to a card


def _grade(builder: CardBuilder, study: Study, search: bm25.Retriever | None) -> Scorecard:
    points = {run: _points(run.rows, search, builder.rules) for run in study.runs}
    overall = builder.average(points, "scorecards.mean")
    faults = {}
    for fault, (dimension, measure) in _FAULTS.items():
        least = _FAST if dimension == "speed" else builder.rules["fault_below"]
        faults[fault] = builder.ids_below(measure, least)
    for name in _PARTS:
        if name in builder.means:
            builder.dimensions[name] = _dimension(builder, name, faults)
    answered = builder.by_question.dropna(subset=OVERALL)
    for name in ("accuracy", "speed"):
        builder.warn_of(f"unmeasured.{name}", list(answered.index[answered[name].isna()]))
    _add_measures(builder, study, faults)
    runs = tuple(_with_scores(run, table) for run, table in points.items())
    return builder.build(overall, replace(study, runs=runs))


def _dimension(builder: CardBuilder, name: str, faults: dict[str, list[str]]) -> DimensionDraft:
    means, rules = builder.means, builder.rules
    parts = {part: means[part].score for part in _PARTS[name] if part in means}
    issues, breakdown = [], []
    for fault, (dimension, measure) in _FAULTS.items():
        if dimension == name and faults[fault]:
            facts = {"n": len(faults[fault]), "total": means[name].scored, "ids": faults[fault]}
            problem = phrase(f"scorecards.issue.{fault}", **facts, **rules)
            cost = (100 - means[measure].score) / len(parts)
            issues.append(Issue(problem, phrase(f"scorecards.fix.{fault}"), cost))
    for part, score in parts.items():
        label = phrase(f"scorecards.answer_part.{part}")
        breakdown.append(phrase("scorecards.share", name=label, score=score))
    description = phrase("scorecards.list", items=breakdown)
    return DimensionDraft(means[name], rules["weights"][name], description, issues, parts)


def _add_measures(builder: CardBuilder, study: Study, faults: dict[str, list[str]]) -> None:
    """Give the card its pass rate, latency and commonest faults, as figures and as sentences."""
    scores = builder.by_question[OVERALL]
    asked, passes = len(scores), int(reaches(scores, builder.pass_mark).sum())
    builder.sentences.append(
        phrase("scorecards.pass_rate", n=passes, asked=asked, rate=passes / asked)
    )
    latency = None
    if "speed" in builder.means:
        timed = [run.rows[LATENCY][~failed(run.rows)] for run in study.runs if LATENCY in run.rows]
        latency = float(pd.concat(timed).mean())
        builder.sentences.append(phrase("scorecards.latency", seconds=latency))
    counts = Counter({fault: len(ids) for fault, ids in faults.items()})
    counts["failed"] = int(scores.isna().sum())
    commonest = {fault: n for fault, n in counts.most_common() if n}
    if commonest:
        named = [phrase(f"scorecards.fault.{fault}", n=n) for fault, n in commonest.items()]
        builder.sentences.append(phrase("scorecards.commonest", faults=named[:3]))
    builder.measures = {
        "pass_rate": passes / asked,
        "mean_score": builder.means[OVERALL].score,
        "mean_latency": latency,
        "faults": commonest,
    }


def _with_scores(run: Run, points: pd.DataFrame) -> Run:
    """Add each measured dimension to the run as a metric from 0 to 1, for `audit`."""
    measured = points[[*_PARTS, OVERALL]].dropna(axis="columns", how="all").add_prefix("assistant_")
    scores = {name: (measured[name] / 100).clip(0, 1).to_numpy() for name in measured.columns}
    declared = {**run.scales, **{name: METRICS[name] for name in scores}}
    return ruler_metrics.with_scores(replace(run, scales=declared), scores, "not measured")


# Each answer's points


def _points(rows: pd.DataFrame, search: bm25.Retriever | None, rules: Rules) -> pd.DataFrame:
    """Score each answer's parts, dimensions and total, out of 100; NaN where unmeasured."""
    questions, answers = texts(rows, QUESTION), texts(rows, ANSWER)
    keywords, contexts = ruler_metrics.expected_keywords(rows), lists(rows, CONTEXTS)
    truths = pd.Series(texts(rows, REFERENCE), dtype="str")
    truths = truths.mask(references.is_empty(truths), "")
    shares = []
    for at, (question, answer, truth) in enumerate(zip(questions, answers, truths, strict=True)):
        subject = " ".join([question, *keywords[at]])
        if search:
            contexts[at] = [chunk[CONTENT] for chunk in search(f"{subject} {truth}")]
        sources = [text for text in (truth, *contexts[at]) if text]
        shares.append(
            {
                "overlap": _share(_stems(question), _stems(answer)),
                "topic": _share_on_topic(answer, [subject, *sources]),
                "coverage": _share(_stems(truth or subject), _stems(answer)),
                "length": min(1, _length(answer) / rules["full_length"]),
                "agreement": _agreement(question, answer, sources) if sources or search else None,
            }
        )
    points = 100 * pd.DataFrame(shares, dtype=float)
    points["keywords"] = 100 * ruler_metrics.hit_rates(keywords, [[answer] for answer in answers])
    points["latency"] = math.nan
    if LATENCY in rows:
        points["latency"] = [_speed(seconds, rules) for seconds in rows[LATENCY]]
    points.loc[failed(rows)] = math.nan
    for dimension, parts in _PARTS.items():
        points[dimension] = points[parts].mean(axis="columns")
    points[OVERALL] = weighted_mean(points[list(_PARTS)], rules["weights"])
    points[WORST_CASE] = points[OVERALL].fillna(0)
    return points


def _speed(seconds: float, rules: Rules) -> float:
    """Score a latency by the guide's three bands: two straight lines, and a tail above 0."""
    fast, slow = rules["fast_seconds"], rules["slow_seconds"]
    if seconds < fast:
        return float(100 - 10 * seconds / fast)
    if seconds <= slow:
        return float(89 - 29 * (seconds - fast) / (slow - fast))
    return float(59 * slow / seconds)


def _share_on_topic(answer: str, sources: list[str]) -> float:
    """Compute the share of the answer's distinct sentences that have a word of the sources."""
    topic = frozenset().union(*map(_stems, sources))
    by_sentence = [_stems(sentence) for sentence in set(sentences(_NUMBERING.sub(" ", answer)))]
    on_topic = [not topic.isdisjoint(stems) for stems in by_sentence if stems]
    return sum(on_topic) / len(on_topic) if on_topic else 0


def _length(answer: str) -> int:
    """Count an answer's characters. Saying a sentence twice adds none."""
    return min(len(answer.strip()), len(" ".join(set(sentences(answer)))))


def _agreement(question: str, answer: str, sources: list[str]) -> float:
    """Compute the share of the answer's new words in the sources, times that of its new figures."""
    claimed = _NUMBERING.sub(" ", answer)
    added = _stems(claimed) - _stems(question)
    if not added:
        return 0
    figures = _figures(claimed) - _figures(question)
    figures_known = _share(figures, _figures(" ".join(sources))) if figures else 1
    return _share(added, frozenset().union(*map(_stems, sources))) * figures_known


@lru_cache(maxsize=4096)
def _stems(text: str) -> frozenset[str]:
    return frozenset(bm25.stems(text))


def _figures(text: str) -> frozenset[str]:
    return frozenset(_FIGURE.findall(_THOUSANDS.sub("", ruler_metrics.fold(text))))


def _share(wanted: frozenset[str], found: frozenset[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else math.nan
