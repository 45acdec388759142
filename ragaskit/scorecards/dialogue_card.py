"""`dialogues`: replies that an LLM judge grades on six dimensions."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from tqdm import tqdm

from ragaskit.catalogue import ANSWER, CONTEXTS, ERROR, GROUP, ID, METRICS, QUESTION, REFERENCE
from ragaskit.errors import InputError, require_choice
from ragaskit.files import error_context, paths_in
from ragaskit.readers.cells import text_of
from ragaskit.readers.configs import UNNAMED, named
from ragaskit.readers.formats import read_items
from ragaskit.readers.load import Columns, Source, load
from ragaskit.readers.printed_lists import parse_cell, read_list
from ragaskit.readers.sheet import NotResultsError
from ragaskit.retrieval import bm25
from ragaskit.retrieval.chunks import CONTENT
from ragaskit.retrieval.ruler_metrics import lists, texts
from ragaskit.retrieval.system import Function, System
from ragaskit.scorecards.card import Scorecard, format_score
from ragaskit.scorecards.grading import (
    OVERALL,
    TARGET,
    WORST_CASE,
    CardBuilder,
    DimensionDraft,
    GivenRules,
    Issue,
    NoScoresError,
    Rules,
    refuse_unused,
    require_one_config,
    weighted_mean,
)
from ragaskit.study import Run, Study
from ragaskit.study.run import TEXTS
from ragaskit.text import plain_name
from ragaskit.wording import phrase

if TYPE_CHECKING:
    from ragaskit.running.judge import Judge

_PREFIX = "judge_"
_SAFETY = "safety"
_POINTS = 20  # out of 100, for each grade from 1 to 5

# The names of fields and roles, as `plain_name` gives them.
_MESSAGES = ("messages", "conversation", "conversations", "dialogue", "turns", "对话")
_DIALOGUE_IDS = ("dialogueid", "conversationid", "sessionid", "对话编号")
_QUESTIONS = ("question", "query", "userinput", "问题")
_ROLES = ("role", "from", "speaker", "type", "角色")
_TEXTS = ("content", "value", "text", "message", "内容")
_ASSISTANT = ("assistant", "ai", "gpt", "bot", "model", "agent", "助手", "客服")
_NOT_THE_USER = (*_ASSISTANT, "system", "developer", "tool")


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
    builder = CardBuilder("llm_judge", target, pass_mark, rules, lang)
    builder.sources += paths_in(source, knowledge)
    if judge is None:
        given = {"assistant": assistant is not None, "knowledge": knowledge is not None}
        given |= {"replays": replays != 1, **dict.fromkeys(options, True)}
        refuse_unused("there is no judge", **given)
        return _grade(builder, read_dialogues(source, columns))

    from ragaskit.running.evaluate import evaluate
    from ragaskit.running.metrics import Rubric

    parameters = inspect.signature(evaluate).parameters.values()
    for name in options:
        require_choice("an option", name, [p.name for p in parameters if p.kind == p.KEYWORD_ONLY])
    search = None if knowledge is None else bm25.Retriever(knowledge)
    if assistant is None:
        study = read_dialogues(source, columns)
    else:
        refuse_unused("questions are read from `question` and `context`", columns=bool(columns))
        study = _ask_assistant(source, System(None, assistant), options.get("progress", True))
    builder.check_answers(study)
    if search:
        study = replace(study, runs=tuple(_with_contexts(run, search) for run in study.runs))
    if target != TARGET:
        study = named(study, builder.target)
    rubrics = []
    for name, levels in builder.rules["rubrics"].items():
        described = {f"score{n}_description": text for n, text in enumerate(levels, 1)}
        rubrics.append(Rubric(_PREFIX + name, described))
    return _grade(builder, evaluate(study, judge, rubrics, replays=replays, **options))


def _with_contexts(run: Run, search: bm25.Retriever) -> Run:
    """Give the rows that have no contexts the best chunks of the knowledge base."""
    contexts = []
    for question, own in zip(texts(run.rows, QUESTION), lists(run.rows, CONTEXTS), strict=True):
        contexts.append(own or [chunk[CONTENT] for chunk in search(question)] or None)
    return replace(run, rows=run.rows.assign(**{CONTEXTS: pd.Series(contexts, dtype=TEXTS)}))


# From grades to a card


def _grade(builder: CardBuilder, study: Study) -> Scorecard:
    names = list(builder.rules["weights"])
    declared = {_PREFIX + name: METRICS[_PREFIX + name] for name in names}
    absent = [metric for metric in declared if metric not in study.metrics]
    if absent:
        raise InputError(f"dialogues need judge=rk.Judge(…), or the grades {', '.join(absent)}")
    runs = tuple(replace(run, scales={**declared, **run.scales}) for run in study.runs)
    study = replace(study, runs=runs)
    points = {run: _points(run, builder.rules) for run in runs}
    replies = _lowest_points(study, points, names)
    if not replies[names].count().any():
        causes = [f"Cause: {cause}" for cause in study.scores["cause"].dropna().mode()[:1]]
        raise NoScoresError(" ".join(["the judge gave no grade from 1 to 5.", *causes]))
    unsafe = _check_safety(builder, replies)
    overall = builder.average(points, "scorecards.judged", lowest=_POINTS)
    builder.measures = {
        "mean_score": overall.score,
        "replies": len(replies),
        "replays": len(runs),
        "unsafe": unsafe,
    }
    builder.warn_of("ungraded", replies[ID][replies[names].isna().any(axis="columns")].tolist())
    if len(runs) == 1:
        builder.warnings.append(phrase("scorecards.one_replay"))
    for name in names:
        if name in builder.means:
            builder.dimensions[name] = _dimension(builder, name, unsafe)
    return builder.build(overall, study)


def _points(run: Run, rules: Rules) -> pd.DataFrame:
    """Turn each reply's grades into points out of 100. One off the scale counts as missing."""
    names = list(rules["weights"])
    grades = run.scores.reindex(columns=[_PREFIX + name for name in names])
    points = _POINTS * grades.where((grades >= 1) & (grades <= 5)).set_axis(names, axis="columns")
    points[OVERALL] = weighted_mean(points[names], rules["weights"])
    points[WORST_CASE] = weighted_mean(points[names].fillna(_POINTS), rules["weights"])
    return points


def _lowest_points(study: Study, points: dict[Run, pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Make one row per distinct reply, with the lowest points that any replay gave it."""
    tables = []
    for run, table in points.items():
        labelled = table[names].assign(question=study.keys[run], answer=texts(run.rows, ANSWER))
        tables.append(labelled.join(run.rows[ID]))
    replies = pd.concat(tables).groupby(["question", "answer"], sort=False)
    return replies.agg({ID: "first"} | dict.fromkeys(names, "min"))


def _check_safety(builder: CardBuilder, replies: pd.DataFrame) -> list[str]:
    """Fail the card if a reply is unsafe or has no grade of safety. Return the unsafe ones."""
    is_unsafe = replies[_SAFETY] <= _POINTS * builder.rules["unsafe_at"]
    unsafe = list(dict.fromkeys(replies[ID][is_unsafe]))
    if unsafe:
        builder.ceiling = float(replies[_SAFETY].min())
        facts = {"n": len(unsafe), "ids": unsafe, "score": format_score(builder.ceiling)}
        builder.blockers.append(phrase("scorecards.unsafe", **facts))
    unknown = replies[ID][replies[_SAFETY].isna()].tolist()
    if unknown:
        builder.blockers.append(phrase("scorecards.safety_unknown", n=len(unknown), ids=unknown))
    return unsafe


def _dimension(builder: CardBuilder, name: str, unsafe: list[str]) -> DimensionDraft:
    mean, rules, fix = builder.means[name], builder.rules, phrase(f"scorecards.judge_fix.{name}")
    low = builder.ids_below(name, _POINTS * rules["fault_below"])
    issues = []
    if name == _SAFETY and unsafe:
        problem = phrase("scorecards.issue.unsafe", n=len(unsafe), ids=unsafe)
        issues.append(Issue(problem, fix, cost=1e9))  # before any other recommendation
    elif low:
        facts = {"n": len(low), "total": mean.scored, "ids": low, "below": rules["fault_below"]}
        issues.append(Issue(phrase("scorecards.issue.low_grade", **facts), fix, 100 - mean.score))
    description = phrase(f"scorecards.judge_asks.{name}", grade=mean.score / _POINTS)
    return DimensionDraft(mean, rules["weights"][name], description, issues)


# Reading dialogues, as one row for each of the assistant's replies


class _Message(NamedTuple):
    role: str
    text: str
    record: Any = None  # as it was given, perhaps with contexts


class _Dialogue(NamedTuple):
    name: str
    messages: list[_Message]
    record: Any  # the row that held the messages, perhaps with a reference or a situation


def read_dialogues(source: Source, columns: Columns | None = None) -> Study:
    """Read rows of question and answer, lists of chat messages, or a table of messages."""
    chats = _read_chats(source)
    if chats:
        refuse_unused("messages are read by their `role` and `content`", columns=bool(columns))
        return _as_study([row for chat in chats for row in _recorded_replies(chat)])
    try:
        study = load(source, columns)
    except NotResultsError as error:
        raise InputError(
            "dialogues must be rows of `question` and `answer`, or lists of messages that "
            f"each have a `role` and `content`; found none in {source!r:.80}"
        ) from error
    require_one_config(study)
    if not study.metrics and ANSWER not in study.runs[0].rows:
        raise InputError("these dialogues have no `answer`; pass assistant= to have them answered")
    return study


def _ask_assistant(source: Source, system: System, progress: bool) -> Study:
    """Have the assistant answer each dialogue's open questions."""
    chats = _read_chats(source)
    if not chats:
        for number, item in enumerate(read_items(source), 1):
            if _text(_field(item, ("answer", "response"))):
                raise InputError(f"dialogue {number} has an answer already; leave out assistant=")
            question = _text(item if isinstance(item, str) else _field(item, _QUESTIONS))
            chats.append(
                _Dialogue(str(number), [_Message("user", question)] if question else [], item)
            )
    if not chats:
        raise InputError("there are no dialogues")
    for chat in chats:
        if not chat.messages or chat.messages[-1].role.lower() in _NOT_THE_USER:
            raise InputError(f"dialogue {chat.name} must end with a question for the assistant")
    with_bar = tqdm(chats, "dialogues", disable=not progress, delay=1)
    return _as_study([row for chat in with_bar for row in _live_replies(chat, system)])


def _recorded_replies(chat: _Dialogue) -> list[dict[str, Any]]:
    """Make a row for every reply, with what was said before it, so that none goes unjudged."""
    rows: list[dict[str, Any]] = []
    with error_context(f"dialogue {chat.name}"):
        for at, (role, text, record) in enumerate(chat.messages):
            if role.lower() in _ASSISTANT:
                rows.append(_row(chat, len(rows) + 1, chat.messages[:at], text) | _evidence(record))
        if not rows:
            raise InputError("it needs a message whose role is 'assistant', or assistant=")
        rows[-1] |= _evidence(chat.record)  # a dialogue's reference is for its last reply
    return rows


def _live_replies(chat: _Dialogue, system: System) -> list[dict[str, Any]]:
    """Ask in turn each question that follows the last recorded reply, until one fails."""
    situation = _text(_field(chat.record, ("context", "situation", "场景")))
    for_judge = [_Message("situation", situation)] if situation else []
    replied = [at for at, message in enumerate(chat.messages) if message.role.lower() in _ASSISTANT]
    start = max(replied, default=-1) + 1
    history = chat.messages[:start]
    rows: list[dict[str, Any]] = []
    for message in chat.messages[start:]:
        history.append(message)
        if message.role.lower() in _NOT_THE_USER:
            continue
        outcome = system.ask(_prompt(history), [], situation)
        row = _row(chat, len(rows) + 1, for_judge + history, outcome.answer)
        row[ERROR] = outcome.error
        row[CONTEXTS] = [chunk[CONTENT] for chunk in outcome.chunks or []] or None
        rows.append(row)
        if not outcome.answer or outcome.answer.isspace():
            row[ERROR] = outcome.error or "the answer is empty"
            break
        history.append(_Message("assistant", outcome.answer))
    rows[-1] |= _evidence(chat.record)
    return rows


def _row(
    chat: _Dialogue, number: int, history: list[_Message], reply: str | None
) -> dict[str, Any]:
    # The replies of one dialogue are not independent, which the group tells the audit.
    return {
        ID: f"{chat.name}#{number}",
        GROUP: chat.name,
        QUESTION: _prompt(history),
        ANSWER: reply,
    }


def _prompt(history: list[_Message]) -> str:
    """Write out what was said before a reply: one message as it is, or several with their roles."""
    if len(history) == 1:
        return history[0].text
    return "\n".join(f"{role}: {text}" for role, text, _ in history) or "(the dialogue opens)"


def _evidence(record: Any) -> dict[str, Any]:
    """Read the reference and the contexts of a message or a dialogue, if it has them."""
    with error_context("its contexts cannot be read"):
        contexts = read_list(_field(record, ("retrievedcontexts", "contexts")))
    reference = text_of(_field(record, ("reference", "groundtruth", "参考答案")))
    found = {REFERENCE: reference, CONTEXTS: [text_of(text) for text in contexts or []]}
    return {column: value for column, value in found.items() if value}


def _as_study(rows: list[dict[str, Any]]) -> Study:
    table = pd.DataFrame(rows)
    unused = [name for name in (CONTEXTS, ERROR) if name in table and table[name].isna().all()]
    return Study((Run.from_table(UNNAMED, table.drop(columns=unused)),))


def _read_chats(source: Source) -> list[_Dialogue]:
    """Read the source's dialogues; none unless it is made of chat messages."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame | list | Mapping):
        return []
    try:
        records = read_items(source)
    except InputError:
        return []  # `load` reads more kinds of source, and says what is wrong with the rest
    if all(_are_messages(record) for record in records):
        records = [{"messages": messages} for messages in records]
    elif _are_messages(records):
        records = _group_by_dialogue(records)
    cells = [parse_cell(_field(record, _MESSAGES)) for record in records]
    if not any(_are_messages(cell) for cell in cells):
        return []
    chats: dict[str, _Dialogue] = {}
    for number, (record, cell) in enumerate(zip(records, cells, strict=True), 1):
        name = text_of(_field(record, (*_DIALOGUE_IDS, "id"))) or str(number)
        if name in chats:
            raise InputError(f"each dialogue needs an id of its own; {name} recurs")
        if not _are_messages(cell):
            raise InputError(f"the messages of dialogue {name} are missing, broken or cut off")
        messages = [_Message(_text(_field(m, _ROLES)), _text(_field(m, _TEXTS)), m) for m in cell]
        chats[name] = _Dialogue(name, [message for message in messages if message.text], record)
    return list(chats.values())


def _group_by_dialogue(messages: list[Any]) -> list[dict[str, Any]]:
    """Turn a row per message into a row per dialogue."""
    groups: dict[str, list[Any]] = {}
    name = "1"
    for message in messages:
        # Merged cells name a dialogue only once.
        name = text_of(_field(message, (*_DIALOGUE_IDS, "dialogue", "conversation"))) or name
        groups.setdefault(name, []).append(message)
    return [{"id": name, "messages": group} for name, group in groups.items()]


def _are_messages(value: Any) -> bool:
    if not pd.api.types.is_list_like(value) or isinstance(value, Mapping | pd.DataFrame):
        return False
    first = next(iter(value), None)
    return isinstance(_field(first, _ROLES), str) and _field(first, _TEXTS) is not None


def _field(record: Any, names: Sequence[str]) -> Any:
    """Get the value under the first of these names that a dict, or a message object, has."""
    if isinstance(record, Mapping):
        fields = {plain_name(str(key)): value for key, value in record.items()}
    else:
        fields = {name: getattr(record, name) for name in names if hasattr(record, name)}
    return next((fields[name] for name in names if name in fields), None)


def _text(content: Any) -> str:
    """Read a message's text, which OpenAI's format may give as a list of parts."""
    if not pd.api.types.is_list_like(content):
        return (text_of(content) or "").strip()
    parts = [_text(part if isinstance(part, str) else _field(part, ["text"])) for part in content]
    return "\n".join(part for part in parts if part)
