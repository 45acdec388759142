import asyncio
import socket
import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

import ragaskit as rk
from ragaskit.running import requests, session
from ragaskit.running.clients import retry_after
from tests.mock_judge import FAULTS, MockJudge
from tests.running.rows import binary, codes, notes, scores, varied

METRICS = [
    *("faithfulness", "answer_relevancy", "context_precision", "context_recall"),
    *("answer_correctness", "factual_correctness", "noise_sensitivity", "context_entity_recall"),
]
CAUSES = {
    "400": {"rejected"},
    "429": {"rate_limited"},
    "500": {"server_error"},
    "garbage": {"unparseable"},
    "truncated": {"truncated"},
    "hang": {"timeout"},
    "empty": {"no_statements", "verdicts_omitted"},
    "drop": {"verdicts_omitted", "no_statements"},
    "two": {"verdict_out_of_range"},
}


@pytest.mark.parametrize("family", ["current", "legacy"])
@pytest.mark.parametrize("fault", sorted(FAULTS.keys() - {"402"}))
def test_each_score_is_right_or_missing_with_its_cause(mock, fault, family):
    rows = varied(3, seed=len(fault), contexts=2)
    right = scores(rk.evaluate(rows, rk.Judge(prompts=family), METRICS, store=None))
    timeout = 0.15 if fault == "hang" else 60
    judge = rk.Judge(prompts=family, retries=1, timeout=timeout, workers=32)
    for rate in (0.4, 1):
        mock.reset(fault=fault, fault_rate=rate, retry_after_ms=0)
        study = rk.evaluate(rows, judge, METRICS, store=None)
        missing = np.isnan(scores(study))
        np.testing.assert_allclose(scores(study)[~missing], right[~missing], 0, 1e-9)
        assert list(study.scores["cause"].notna()) == list(missing)
        assert set(codes(study)) <= CAUSES.get(fault, set())
    assert missing.any() == (fault in CAUSES)


def test_brief_throttling_is_waited_out_and_lasting_throttling_is_named(mock, judge):
    four = r"Question (1|2|3|4)\?"
    mock.reset(fault="429", only=four, times=[1, 2])
    assert scores(rk.evaluate(binary(20, 7), judge, "context_recall")).mean() == 0.35
    assert mock.stats()["chat"] == 20 + 4 * 2

    mock.reset(fault="429", only=four)
    throttled = rk.evaluate({"b": binary(20, 7)}, judge, "context_recall", store="b.db")
    assert codes(throttled) == ["rate_limited"] * 4
    assert mock.stats()["chat"] == 16 + 4 * (1 + judge.retries)
    report = rk.audit({"a": "ragaskit.db", "b": throttled})
    assert report.to_dict()["comparisons"][0]["paired"] == 16
    assert "rate limit" in " ".join(report.to_text().split())

    mock.reset()
    assert (
        scores(rk.evaluate({"b": binary(20, 7)}, judge, "context_recall", store="b.db")).sum() == 7
    )
    assert mock.stats()["chat"] == 4


def test_retry_after_is_obeyed(mock, judge):
    mock.reset(fault="429", times=[1], retry_after_ms=300)
    start = time.monotonic()
    assert scores(rk.evaluate(binary(1, 1), judge, "context_recall")) == [1]
    assert time.monotonic() - start >= 0.3


def test_retry_after_is_seconds_or_a_date():
    assert retry_after({"retry-after": "7"}) == 7
    assert retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) > 50
    assert retry_after({"retry-after": "soon"}) is None


def test_a_wait_of_hours_is_not_sat_through(mock, judge):
    mock.reset(fault="429", retry_after_ms=3.6e6)
    assert codes(rk.evaluate(binary(1, 1), judge, "context_recall")) == ["rate_limited"]


def test_requests_are_paced(mock):
    start = time.monotonic()
    rk.evaluate(binary(6, 6), rk.Judge(requests_per_minute=600), "context_recall")
    assert time.monotonic() - start >= 0.5


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"api_key": "right"}, {"api_key": "wrong-key"}, "refused the key"),
        ({"models": ["other"]}, {}, "'mock' at 127.0.0.1:.* was not found"),
        ({"fault": "402"}, {}, "no credit left"),
    ],
)
def test_an_unusable_judge_stops_the_run_at_once(mock, settings, options, message):
    mock.reset(**settings)
    with pytest.raises(rk.RagaskitError, match=message) as raised:
        rk.evaluate(varied(50), rk.Judge("mock", workers=4, **options))
    assert "wrong-key" not in str(raised.value)
    assert mock.stats()["chat"] <= 12


def test_an_unknown_embedding_model_is_named_as_such(mock):
    mock.reset(models=["mock"])
    with pytest.raises(rk.RagaskitError, match="set embedding_model"):
        rk.evaluate(varied(2), rk.Judge("mock"))


def test_a_wrong_path_is_explained(mock):
    with pytest.raises(rk.RagaskitError, match="usually ends in /v1"):
        rk.evaluate(varied(2), rk.Judge("mock", mock.url.removesuffix("/v1")))


def test_a_dead_endpoint_stops_the_run_and_hides_no_earlier_one(judge):
    good = rk.evaluate(varied(2), judge)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        dead = rk.Judge("mock", f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        with pytest.raises(rk.RagaskitError, match="cannot be reached"):
            rk.evaluate(varied(2), dead)
    assert rk.load("ragaskit.db").scores.equals(good.scores)


def test_an_endpoint_that_dies_midway_stops_the_run_and_keeps_its_replies(monkeypatch):
    monkeypatch.setattr(requests, "FIRST_WAIT", 0.001)
    with MockJudge() as doomed:
        doomed.reset(latency_ms=10)

        def end_it():
            while doomed.stats()["chat"] < 5:
                time.sleep(0.01)
            doomed.process.terminate()

        threading.Thread(target=end_it).start()
        with pytest.raises(rk.RagaskitError, match="Run again to resume"):
            rk.evaluate(binary(500, 7), rk.Judge("mock", doomed.url, workers=1), "context_recall")
    assert 4 <= rk.load("ragaskit.db").runs[0].scores["context_recall"].count() < 500


@pytest.mark.parametrize("limits", [{"MANY_FAILURES": 5}, {"FEW_FAILURES": 5, "LONG_SECONDS": 0}])
def test_a_judge_that_always_fails_is_given_up_on(mock, monkeypatch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(session, name, limit)
    mock.reset(fault="400", only=r"Question \d\?")
    study = rk.evaluate(binary(40, 7), rk.Judge(workers=1), "context_recall")
    assert {"gave_up", "partial"} <= set(notes(study))
    assert set(codes(study)) == {"rejected", "not_run"}
    resumed = rk.evaluate(binary(40, 7), rk.Judge(workers=1), "context_recall")
    assert codes(resumed) == ["rejected"] * 9


def test_a_slow_local_server_is_diagnosed_and_works_with_one_worker(mock, caplog):
    mock.reset(serial=True, latency_ms=60)
    crowded = rk.evaluate(binary(16, 8), rk.Judge(timeout=0.5, retries=0), "context_recall")
    assert "timeout" in codes(crowded)
    assert all(word in caplog.text for word in ("16 requests at once", "0.5 s", "workers=1"))
    alone = rk.evaluate(binary(16, 8), rk.Judge(timeout=5, workers=1), "context_recall")
    assert scores(alone).mean() == 0.5


def test_a_metric_with_no_scores_neither_passes_nor_reads_zero(mock, judge):
    mock.reset(fault="garbage")
    study = rk.evaluate(binary(3, 3), judge, "context_recall")
    report = rk.audit(study)
    assert report.failed
    assert report.to_dict()["levels"][0]["mean"] is None
    assert set(study.scores["cause"]) == {"unparseable: Sorry, no can do."}


@pytest.mark.parametrize("fault", ["drop", "two", "garbage", "truncated"])
def test_an_unusable_reply_is_asked_for_again(mock, judge, fault):
    row = {"question": "Q?", "answer": "Cats purr. Dogs fly.", "contexts": ["Cats purr."]}
    mock.reset(fault=fault, times=[1])
    assert scores(rk.evaluate([row], judge, "faithfulness")) == [0.5]


@pytest.mark.parametrize("family", ["current", "legacy"])
@pytest.mark.parametrize(("fault", "calls"), [("", 1), ("ignore_n", 3), ("reject_n", 4)])
def test_relevancy_gets_three_samples_from_any_server(mock, family, fault, calls):
    mock.reset(fault=fault)
    assert not codes(rk.evaluate(varied(1), rk.Judge(prompts=family), "answer_relevancy"))
    assert mock.stats()["chat"] == calls


@pytest.mark.parametrize("field", ["response_format", "max_tokens", "encoding_format"])
def test_a_field_that_the_server_lacks_is_left_out(mock, judge, field):
    right = scores(rk.evaluate(varied(3), judge, store=None))
    mock.reset(refuses=field)
    np.testing.assert_allclose(scores(rk.evaluate(varied(3), judge)), right, atol=1e-6)


def test_embeddings_fit_a_servers_batch_limit(mock, judge):
    mock.reset(largest_batch=3)
    rows = varied(30)
    assert not codes(rk.evaluate(rows, judge, "answer_similarity"))
    assert mock.stats()["embedded"] == len({r[k] for r in rows for k in ("response", "reference")})


def test_it_runs_inside_a_running_loop_and_leaves_asyncio_alone(judge):
    before = (asyncio.run, asyncio.Task, asyncio.BaseEventLoop.run_until_complete)

    async def cell():
        return [rk.evaluate(varied(2), judge, store=None) for _ in range(2)]

    first, second = asyncio.run(cell())
    assert not codes(first) and first.scores.equals(second.scores)
    assert before == (asyncio.run, asyncio.Task, asyncio.BaseEventLoop.run_until_complete)


def test_a_local_server_is_not_reached_through_a_proxy(mock, judge, monkeypatch):
    with MockJudge() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        rk.evaluate(binary(1, 1), judge, "context_recall")
        assert (mock.stats()["chat"], proxy.stats()["chat"]) == (1, 0)
