"""Calls written for `ragas.evaluate`, and the metrics that users write themselves."""

import asyncio
import json
from importlib.util import find_spec

import numpy as np
import openai
import pandas as pd
import pytest
import ragas
from ragas import metrics as legacy
from ragas.llms import llm_factory
from ragas.llms.base import InstructorBaseRagasLLM
from ragas.metrics import DiscreteMetric, NumericMetric, discrete_metric, numeric_metric
from ragas.metrics import collections as current
from ragas.metrics.result import MetricResult

import ragaskit as rk
from tests.running.rows import binary, codes, scores, varied
from tests.running.standin import standin
from tests.running.test_same_as_ragas import langchain_models, no_idle_connections  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROWS = varied(3)


def test_changing_the_import_gives_ragas_s_table(mock):
    dataset = ragas.EvaluationDataset.from_list(ROWS)
    llm, embeddings = langchain_models()
    options = {"llm": llm, "embeddings": embeddings, "show_progress": False}
    options |= {"run_config": ragas.RunConfig(max_workers=1), "raise_exceptions": True}
    metrics = [legacy.Faithfulness(), legacy.AnswerRelevancy(), legacy.ContextRecall()]
    theirs = ragas.evaluate(dataset, metrics, allow_nest_asyncio=False, **options)
    mock.reset()
    for ours in (
        rk.evaluate(dataset, metrics, **options),
        rk.evaluate(dataset=dataset, metrics=[metric.name for metric in metrics], **options),
    ):
        assert ours["faithfulness"] == theirs["faithfulness"]
        pd.testing.assert_frame_equal(
            ours.to_pandas(), theirs.to_pandas(), check_like=True, check_dtype=False, atol=1e-6
        )
    assert mock.stats()["peak_in_flight"] == 1


def test_positional_arguments_and_column_names_are_ragas_s(mock):
    metrics = [legacy.FactualCorrectness(), legacy.LLMContextPrecisionWithReference()]
    study = rk.evaluate(ROWS, [*metrics, legacy.AnswerRelevancy()], *langchain_models())
    names = ["factual_correctness(mode=f1)", "llm_context_precision_with_reference"]
    table = study.to_pandas()
    assert list(table.columns[-3:]) == [*names, "answer_relevancy"]
    assert list(table[names[0]]) == study[names[0]] == study["factual_correctness"]
    assert not codes(study)


def test_a_metric_s_own_llm_comes_before_the_one_for_all_as_in_ragas(mock):
    usual, _ = langchain_models()
    own = usual.langchain_llm.model_copy(update={"model_name": "own"})
    kinds = (legacy.Faithfulness, legacy.ContextRecall)
    metrics = [kind(llm=ragas.llms.LangchainLLMWrapper(own)) for kind in kinds]
    assert rk.evaluate(ROWS, metrics=metrics, llm=usual).runs[0].judge["model"] == "own"
    with pytest.raises(rk.RagaskitError, match="a run has one judge"):
        rk.evaluate(ROWS, metrics=[metrics[0], "context_recall"], llm=usual)


def test_a_function_that_fails_is_reported_with_its_error(caplog):
    def brittle(response):
        raise KeyError("absent")

    assert codes(rk.evaluate(ROWS, metrics=[brittle])) == ["metric_failed"] * 3
    assert "brittle failed on 3 rows, which have no score (last: KeyError" in caplog.text


def test_ragas_s_other_arguments_are_used_or_refused(mock, judge):
    rows = pd.DataFrame(binary(2, 1)).rename(columns={"reference": "x"})
    options = {"column_map": {"reference": "x"}, "experiment_name": "trial", "callbacks": None}
    study = rk.evaluate(rows, judge, "context_recall", **options)
    assert (study["context_recall"], study.runs[0].provenance.note) == ([1, 0], "trial")
    for wrong in ({"callbacks": [print]}, {"replay": 2}, {"llm": "m"}, {"dataset": rows}):
        with pytest.raises(rk.RagaskitError, match=next(iter(wrong))):
            rk.evaluate(ROWS, judge, **wrong)
    mock.reset(fault="garbage")
    with pytest.raises(rk.RagaskitError, match="no score on question 1: unparseable"):
        rk.evaluate(ROWS, judge, "context_recall", raise_exceptions=True)


def test_plain_ragas_results_beside_ours_get_a_word_on_prompts(mock):
    theirs = [row | {"context_recall": 1.0} for row in ROWS]
    for family, is_said in (("current", True), ("legacy", False)):
        ours = rk.evaluate(ROWS, rk.Judge(prompts=family), "context_recall")
        found = rk.audit({"ours": ours, "theirs": theirs}).findings["code"]
        assert ("prompts_may_differ" in list(found)) == is_said


def answering(*values):
    def rule(call):
        assert '"value"' in "".join(message["content"] for message in call.body["messages"])
        value = values[int(call.prompt.split("Question ")[1][0]) - 1]
        return call.says(json.dumps({"reason": "Because.", "value": value}))

    return standin(rule)


@pytest.mark.parametrize("family", ["current", "legacy"])
@pytest.mark.parametrize(
    ("allowed", "given", "expected", "has_direction"),
    [
        (["pass", "fail"], ["pass", "fail"], [1, 0], True),
        (["poor", "fair", "good"], ["fair", "good"], [0.5, 1], True),
        (["yes", "no"], ["no", "yes"], [0, 1], False),
        (["1", "2", "5"], ["1", "2"], [1, 2], False),
    ],
)
def test_a_discrete_metrics_labels_become_scores(family, allowed, given, expected, has_direction):
    metric = DiscreteMetric(name="mine", prompt="{question} {answer}", allowed_values=allowed)
    with answering(*given) as server:
        study = rk.evaluate(binary(2, 1), rk.Judge("m", server.url, prompts=family), [metric])
    assert study["mine"] == expected
    assert study.verdicts[["statement", "reason"]].to_numpy().tolist() == [
        [label, "Because."] for label in given
    ]
    assert rk.load("ragaskit.db").metrics["mine"].direction_known == has_direction


def test_a_numeric_metric_keeps_its_range_and_no_score_outside_it():
    metric = NumericMetric(name="clarity", prompt="{user_input}", allowed_values=(0, 10))
    with answering(1, 11) as server:
        study = rk.evaluate(binary(2, 1), rk.Judge("m", server.url), metric)
    assert (scores(study)[0], codes(study)) == (1, ["verdict_out_of_range"])
    assert study.metrics["clarity"].high == 10


def test_functions_and_decorated_metrics_need_no_judge():
    def short(answer, limit):
        return len(answer) <= limit

    async def chunks(retrieved_contexts, weight=0.25):
        return weight * len(retrieved_contexts)

    @numeric_metric(name="share", allowed_values=(0, 1))
    def share(response: str):
        return MetricResult(value=1 / (len(response) - 2), reason="By length.")

    @discrete_metric(name="cites")
    def cites(response):
        return "pass" if "[" in response else "fail"

    rows = [
        {"question": "A?", "answer": "a[1]", "contexts": ["x", "y"], "limit": 30},
        {"question": "B?", "answer": "no", "contexts": ["x"], "limit": -5},
    ]
    study = rk.evaluate(rows, metrics=[short, chunks, share, cites])
    np.testing.assert_array_equal(study.runs[0].scores, [[1, 0.5, 0.5, 1], [0, 0.25, np.nan, 0]])
    assert "ZeroDivisionError" in study.runs[0].causes["share"][1]


def test_a_function_is_run_anew_when_a_value_that_it_uses_changes():
    def made(words):
        def mentions(response):
            return all(word in response for word in words)

        return mentions

    found = [rk.evaluate(binary(1, 1), metrics=made([word])) for word in ("Clause", "Zebra")]
    assert [study["mentions"] for study in found] == [[1], [0]]


def test_a_function_that_takes_an_llm_is_given_the_judge():
    inner = DiscreteMetric(name="inner", prompt="{text}")

    async def failing(user_input, llm):
        return (await inner.ascore(llm=llm, text=user_input)).value == "fail"

    with answering("pass", "fail") as server:
        assert rk.evaluate(binary(2, 1), rk.Judge("m", server.url), failing)["failing"] == [0, 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lambda response: 1, "not lambda"),
        (lambda: DiscreteMetric("m", ["pass", "fail", "unsure"], "{response}"), "one end"),
        (lambda: DiscreteMetric("m", prompt="{notes}"), "no notes column"),
        (lambda: current.ToolCallF1(), "conversations"),
        (lambda: current.BleuScore(), "pip install sacrebleu"),
    ],
)
def test_a_metric_that_cannot_run_is_refused_before_any_call(judge, make, message):
    if "sacrebleu" in message and find_spec("sacrebleu"):
        pytest.skip("sacrebleu is installed")
    with pytest.raises(rk.RagaskitError, match=message):
        rk.evaluate(ROWS, judge, [make()])


def test_each_row_can_have_its_own_rubric(mock):
    rows = [row | {"rubrics": {"score5_description": f"Rubric {n}."}} for n, row in enumerate(ROWS)]
    metric = current.InstanceSpecificRubrics(llm_factory("m", client=openai.AsyncOpenAI()))
    with standin() as server:
        assert not codes(rk.evaluate(rows, rk.Judge("m", server.url, workers=1), [metric]))
    assert [f"Rubric {n}." in call.prompt for n, call in enumerate(server.calls)] == [True] * 3


class Translator(InstructorBaseRagasLLM):
    async def agenerate(self, prompt, response_model):
        texts = json.loads(prompt.rpartition("Statements to translate:")[2])
        return response_model(statements=[f"译文：{text}" for text in texts])

    generate = None


@pytest.mark.parametrize("family", ["current", "legacy"])
def test_prompts_adapted_to_another_language_are_sent_and_make_another_judge(mock, family):
    plain = rk.evaluate(ROWS, rk.Judge(prompts=family), "context_recall")
    if family == "legacy":
        metric = legacy.ContextRecall()
        metric.context_recall_prompt.instruction = "请逐句判断。"
        metric.context_recall_prompt.language = "chinese"
    else:
        metric = current.ContextRecall(Translator())
        metric.prompt = asyncio.run(metric.prompt.adapt("chinese", Translator(), True))
    with standin() as server:
        adapted = rk.evaluate(ROWS, rk.Judge("gpt-4o-mini", server.url), [metric])
    assert all(call.prompt.startswith(("译文", "请逐句")) for call in server.calls)
    assert adapted.scores.equals(plain.scores) and len(adapted.verdicts) == len(plain.verdicts)
    assert adapted.runs[0].judge_of("context_recall") != plain.runs[0].judge_of("context_recall")
