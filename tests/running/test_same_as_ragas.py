"""RAGAS, run by itself on the same deterministic judge, gives the expected scores."""

import asyncio
import copy
import inspect

import langchain_openai
import numpy as np
import openai
import pytest
import ragas
from ragas import metrics as legacy
from ragas.cache import DiskCacheBackend
from ragas.embeddings import OpenAIEmbeddings
from ragas.embeddings.base import LangchainEmbeddingsWrapper
from ragas.llms.base import InstructorBaseRagasLLM, LangchainLLMWrapper, llm_factory
from ragas.metrics import collections as current

import ragaskit as rk
from ragaskit.running.metrics import NAMED, Rubric
from ragaskit.running.replies import ChatRequest
from tests.running.rows import codes, scores, varied

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ROWS = varied(5)
ROWS[0]["response"] = "I don't know."
ROWS[1]["retrieved_contexts"] *= 2
ROWS[2] |= {"reference": "Alice 应当付款。Bob 应当交货。", "response": "Alice 应当付款。"}
EXPECTED = {
    "faithfulness": ("Faithfulness", {}),
    "answer_relevancy": ("AnswerRelevancy", {}),
    "context_precision": ("ContextPrecision", {}),
    "context_recall": ("ContextRecall", {}),
    "context_utilization": ("ContextUtilization", {}),
    "context_entity_recall": ("ContextEntityRecall", {}),
    "answer_correctness": ("AnswerCorrectness", {}),
    "answer_similarity": ("SemanticSimilarity", {}),
    "factual_correctness": ("FactualCorrectness", {}),
    "factual_correctness_precision": ("FactualCorrectness", {"mode": "precision"}),
    "factual_correctness_recall": ("FactualCorrectness", {"mode": "recall"}),
    "noise_sensitivity": ("NoiseSensitivity", {}),
    "noise_sensitivity_irrelevant": ("NoiseSensitivity", {"mode": "irrelevant"}),
}

RATINGS = {
    "answer_accuracy": "AnswerAccuracy",
    "context_relevance": "ContextRelevance",
    "response_groundedness": "ResponseGroundedness",
    "exact_match": "ExactMatch",
}


@pytest.fixture(autouse=True)
def no_idle_connections(monkeypatch):
    """These tests make clients as users do, and so never close them."""
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Connection: close")


def langchain_models():
    embeddings = langchain_openai.OpenAIEmbeddings(model="mock", check_embedding_ctx_length=False)
    chat = LangchainLLMWrapper(langchain_openai.ChatOpenAI(model="mock"))
    return chat, LangchainEmbeddingsWrapper(embeddings)


def current_metric(kind, client, **options):
    models = {"llm": llm_factory("mock", client=client), "embeddings": OpenAIEmbeddings(client)}
    wanted = inspect.signature(getattr(current, kind)).parameters
    return getattr(current, kind)(**{k: v for k, v in models.items() if k in wanted}, **options)


async def ragas_scores(family, kind, options):
    if family == "legacy":
        metric = getattr(legacy, kind)(**options)
        metric.llm, metric.embeddings = langchain_models()
        metric.init(ragas.RunConfig())
        return [await metric.single_turn_ascore(ragas.SingleTurnSample(**row)) for row in ROWS]
    async with openai.AsyncOpenAI() as client:
        # RAGAS's similarity embeds without awaiting, which only a blocking client survives.
        blocking = kind == "SemanticSimilarity"
        metric = current_metric(kind, openai.OpenAI() if blocking else client, **options)
        reads = inspect.signature(metric.ascore).parameters
        return [(await metric.ascore(**{k: row[k] for k in reads})).value for row in ROWS]


@pytest.mark.parametrize("family", ["current", "legacy"])
def test_named_metrics_send_ragas_s_prompts_and_get_its_scores(mock, family):
    async def all_metrics():
        return {name: await ragas_scores(family, *made) for name, made in EXPECTED.items()}

    assert set(EXPECTED) == set(NAMED) - set(RATINGS)
    expected = asyncio.run(all_metrics())
    theirs = mock.stats()
    study = rk.evaluate(ROWS, rk.Judge("mock", prompts=family), list(EXPECTED))
    for name, values in expected.items():
        np.testing.assert_allclose(study.runs[0].scores[name], values, 0, 1e-9, err_msg=name)
        assert len(set(values)) > 1, f"{name} is not put to the test"
    assert mock.stats()["unique_prompts"] == theirs["unique_prompts"]
    assert study.runs[0].judge["prompts"] == family


@pytest.mark.parametrize("family", ["current", "legacy"])
@pytest.mark.parametrize("name", RATINGS)
def test_named_ratings_send_as_many_prompts_as_ragas_and_get_its_scores(mock, family, name):
    expected = asyncio.run(ragas_scores(family, RATINGS[name], {}))
    prompts = mock.stats()["unique_prompts"]
    assert rk.evaluate(ROWS, rk.Judge(prompts=family), name)[name] == expected
    assert mock.stats()["unique_prompts"] == prompts


def test_the_whole_request_is_as_long_as_ragas_s(mock, judge):
    asyncio.run(ragas_scores("current", "ContextRecall", {}))
    theirs = mock.stats()["prompt_tokens"]
    study = rk.evaluate(ROWS, judge, "context_recall")
    assert study.runs[0].judge["tokens"]["prompt"] == theirs


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({}, {"temperature=0.01 top_p=0.1", "temperature=0.01 top_p=0.1 n=3"}),
        ({"prompts": "legacy"}, {"temperature=0.01", "temperature=0.3 n=3"}),
        ({"temperature": 0.7}, {"temperature=0.7", "temperature=0.7 n=3"}),
        ({"model": "gpt-5-mini"}, {"temperature=1.0", "temperature=1.0 n=3"}),
    ],
)
def test_sampling(mock, options, sent):
    rk.evaluate(ROWS, rk.Judge(**options))
    assert {s.removesuffix(" max_tokens=4096") for s in mock.stats()["sampling"]} == sent


def test_legacy_replies_may_hold_braces_and_fences(mock):
    text = "Close it with } and ```json fences."
    rows = [{"question": "How?", "answer": text, "contexts": [text]}]
    assert scores(rk.evaluate(rows, rk.Judge(prompts="legacy"), "faithfulness")) == [1]


@pytest.mark.parametrize("kind", ["async", "sync", "langchain"])
@pytest.mark.parametrize("family", ["current", "legacy"])
def test_a_users_own_models_work_twice_in_a_row(mock, kind, family):
    expected = scores(rk.evaluate(ROWS, rk.Judge(prompts=family), store=None))
    client = openai.AsyncOpenAI() if kind == "async" else openai.OpenAI()
    models = (llm_factory("mock", client=client), OpenAIEmbeddings(client))
    llm, embeddings = langchain_models() if kind == "langchain" else models
    own = rk.Judge(llm, embedding_model=embeddings, prompts=family)
    for _ in range(2):
        study = rk.evaluate(ROWS, own, store=None)
        np.testing.assert_allclose(scores(study), expected, atol=1e-6)
    assert study.runs[0].judge["model"] == "mock"


def test_a_client_that_has_served_a_closed_loop_still_works(mock):
    metric = current_metric("ContextRecall", openai.AsyncOpenAI(max_retries=0))
    inputs = [{k: v for k, v in row.items() if k != "response"} for row in ROWS]

    async def directly():
        return await asyncio.gather(*(metric.ascore(**row) for row in inputs))

    expected = [result.value for result in asyncio.run(directly())]
    assert list(scores(rk.evaluate(ROWS, metrics=[metric]))) == expected


def test_a_cache_on_a_users_llm_cannot_fake_a_replay(mock, tmp_path):
    cache = DiskCacheBackend(str(tmp_path / "cache"))
    llm = llm_factory("mock", client=openai.AsyncOpenAI(), cache=cache)
    rk.evaluate(ROWS, llm, "context_recall", replays=3)
    assert mock.stats()["chat"] == 3 * len(ROWS)


def test_own_llms_resume_only_if_they_are_set_up_alike(mock):
    for temperature, calls in [(0.1, 5), (0.1, 5), (0.9, 10)]:
        llm = llm_factory("mock", client=openai.AsyncOpenAI(), temperature=temperature)
        rk.evaluate(ROWS, llm, "context_recall")
        assert mock.stats()["chat"] == calls


@pytest.mark.parametrize(
    ("fault", "code"), [("429", "rate_limited"), ("garbage", "unparseable"), ("400", "rejected")]
)
def test_an_own_llms_faults_have_causes(mock, fault, code):
    mock.reset(fault=fault)
    llm = llm_factory("mock", client=openai.AsyncOpenAI(max_retries=0))
    assert codes(rk.evaluate(ROWS[:1], rk.Judge(llm, retries=1), "context_recall")) == [code]


def test_an_own_llms_bad_key_stops_the_run_and_is_not_repeated(mock):
    mock.reset(api_key="right")
    with pytest.raises(rk.RagaskitError, match="refused the key") as raised:
        rk.evaluate(ROWS, llm_factory("mock", client=openai.AsyncOpenAI()), "context_recall")
    assert "key-from-the-environment" not in str(raised.value)


def test_metric_objects_are_used_as_configured_and_left_unchanged(mock, judge):
    metrics = [
        legacy.FactualCorrectness(mode="recall"),
        legacy.AnswerCorrectness(),
        legacy.faithfulness,
    ]
    before = [copy.copy(vars(metric)) for metric in metrics]
    prompt = copy.copy(vars(legacy.faithfulness.nli_statements_prompt))
    study = rk.evaluate(ROWS, judge, metrics)
    assert [vars(metric) for metric in metrics] == before
    assert vars(legacy.faithfulness.nli_statements_prompt) == prompt
    names = ["factual_correctness_recall", "answer_correctness", "faithfulness"]
    by_name = rk.evaluate(ROWS, rk.Judge("mock", prompts="legacy"), names, store=None)
    assert study.scores.equals(by_name.scores)
    assert study.runs[0].judge == by_name.runs[0].judge


def test_other_ragas_metrics_run_as_objects(mock, judge):
    critic = legacy.AspectCritic(name="polite", definition="Is it polite?")
    study = rk.evaluate(ROWS, judge, [critic, legacy.AnswerAccuracy(), legacy.ExactMatch()])
    means = study.runs[0].scores.mean().to_dict()
    assert means == {"polite": 0, "answer_accuracy": 0.5, "exact_match": 0}


def test_a_metric_that_swallows_a_failure_still_has_its_cause(mock, judge):
    mock.reset(fault="400")
    study = rk.evaluate(ROWS[:2], judge, [legacy.AnswerAccuracy()])
    assert codes(study) == ["rejected"] * 2


def test_the_two_families_are_never_pooled(mock, judge):
    mixed = [legacy.Faithfulness(), current_metric("ContextRecall", openai.AsyncOpenAI())]
    with pytest.raises(rk.RagaskitError, match="current prompts or its legacy ones"):
        rk.evaluate(ROWS, judge, mixed)


def test_a_changed_prompt_is_another_judge(mock, judge):
    def prompts():
        return rk.evaluate(ROWS, judge, [metric]).runs[0].judge_of("context_recall").prompts

    metric = current_metric("ContextRecall", openai.AsyncOpenAI())
    assert prompts() == "current"
    metric.prompt.instruction += " Be strict."
    assert prompts() != "current"
    assert mock.stats()["chat"] == 2 * len(ROWS)


def test_a_metrics_parameters_decide_whether_a_score_is_reused(mock):
    rows = [{"question": "Which?", "answer": "abcd", "reference": "bcda"}]
    measures = [current.DistanceMeasure.HAMMING, current.DistanceMeasure.LEVENSHTEIN]
    found = [
        rk.evaluate(rows, metrics=current.NonLLMStringSimilarity(distance_measure=m))
        for m in measures
    ]
    assert [scores(study)[0] for study in found] == [0, 0.5]


def test_a_rubric_keeps_its_feedback(mock, judge):
    rows = [{"question": "red green", "answer": answer} for answer in ("red green", "red", "blue")]
    study = rk.evaluate(rows, judge, [Rubric("judge_echo", {"score5_description": "Echoes."})])
    assert list(scores(study)) == [5, 3, 1] == list(study.verdicts["verdict"])
    assert "50%" in study.verdicts["reason"][1]
    mock.reset(fault="two")
    study = rk.evaluate(rows, judge, [Rubric("judge_echo", {"score5_description": "Repeats."})])
    assert codes(study) == ["verdict_out_of_range"] * 3


class Opinionated(InstructorBaseRagasLLM):
    def __init__(self, verdict):
        self._verdict, self.calls = verdict, 0

    async def agenerate(self, prompt, response_model):
        self.calls += 1
        return response_model(reason="As always.", verdict=self._verdict)

    generate = None


def test_judges_of_a_users_own_class_are_told_apart():
    lenient, strict = Opinionated(1), Opinionated(0)
    found = [rk.evaluate(ROWS[:1], llm, "context_precision") for llm in (lenient, strict, lenient)]
    assert [scores(study).round().item() for study in found] == [1, 0, 1]
    assert lenient.calls == strict.calls == 3


class Listening(InstructorBaseRagasLLM):
    def __init__(self):
        self.tasks = []

    async def agenerate(self, prompt, response_model):
        self.tasks.append(ChatRequest(prompt, None).task)
        return response_model(feedback="Fine.", score=5)

    generate = None


def test_a_rubric_is_shown_the_reference_and_contexts_that_a_row_has():
    full = {"user_input": "a", "response": "b", "reference": "c", "retrieved_contexts": ["d"]}
    bare = {"user_input": "e", "response": "f"}
    llm, rubric = Listening(), Rubric("judge_accuracy", {"score5_description": "Right."})
    study = rk.evaluate([full, bare | {"reference": "TODO"}], llm, rubric)
    assert (llm.tasks, list(scores(study))) == ([full, bare], [5, 5])
    assert rk.preflight([bare], rubric).estimate.prompt_tokens == 700


@pytest.mark.parametrize(
    ("name", "rubrics", "message"),
    [("mine", ["Bad."], "dict"), ("mine", {}, "dict"), ("Faithfulness", {"a": "b"}, "1 to 5")],
)
def test_a_rubric_that_would_mislead_is_refused(name, rubrics, message):
    with pytest.raises(rk.RagaskitError, match=message):
        Rubric(name, rubrics)


def test_a_metric_of_reference_contexts_runs_is_stored_and_names_no_judge(tmp_path):
    from ragas.metrics import _NonLLMContextRecall

    rows = [{"question": "q", "contexts": ["aaa"], "reference_contexts": ["aaa", "zzz"]}]
    for source in (rows, rk.load(rows).save(tmp_path / "rows.csv"), "ragaskit.db"):
        study = rk.evaluate(source, metrics=[_NonLLMContextRecall()])
        assert (list(scores(study)), study.runs[0].judge) == ([0.5], {})
