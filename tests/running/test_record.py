"""What a run records, and what the audit then makes of it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.running import ragas_adapter
from tests.mock_judge import MockJudge
from tests.running.rows import binary, codes, scores, varied
from tests.running.standin import standin


def findings(study):
    return {finding["code"]: finding for finding in rk.audit(study).to_dict()["findings"]}


def test_refusals_are_missing_with_their_cause_and_never_zero(judge):
    answers = ["Cats purr.", "Cats purr.", "Cats purr. Dogs fly.", "I cannot say.", "I cannot."]
    rows = [
        {"question": f"Q{n}?", "answer": answer, "contexts": ["Cats purr."]}
        for n, answer in enumerate(answers)
    ]
    study = rk.evaluate(rows, judge, "faithfulness")
    np.testing.assert_array_equal(scores(study), [1, 1, 0.5, np.nan, np.nan])
    assert codes(study) == ["no_statements"] * 2
    level = rk.audit(study).to_dict()["levels"][0]
    assert (level["mean"], level["scored"], level["questions"]) == (pytest.approx(5 / 6), 3, 5)
    assert findings(study)["rows_dropped"]["questions"] == ["4", "5"]


def test_replays_are_fresh_and_name_the_question_that_flips(mock, judge):
    mock.reset(flip=1, only=r"Question 14\?", times=[3])
    study = rk.evaluate(binary(20, 7), judge, "context_recall", replays=5)
    assert mock.stats()["chat"] == 100
    means = sorted(run.scores["context_recall"].mean() for run in study.runs)
    assert means == [0.35, 0.35, 0.35, 0.35, 0.4]
    assert findings(study)["judge_contradiction"]["questions"] == ["14"]
    assert rk.audit(study).to_dict()["levels"][0]["noise_sd"] > 0


def test_one_run_leaves_noise_unmeasured(judge):
    assert "noise_unmeasured" in findings(rk.evaluate(binary(20, 7), judge, "context_recall"))


def test_statements_and_reasons_cost_no_extra_call(mock, judge):
    row = {"question": "Q?", "answer": "Cats purr. Dogs bark. Pigs fly.", "reference": "Cats purr."}
    row["contexts"] = ["Dogs bark.", "Cats purr."]
    study = rk.evaluate([row], judge, ["faithfulness", "context_precision"])
    assert list(scores(study)) == pytest.approx([2 / 3, 1 / 2])
    assert study.verdicts[["metric", "statement", "verdict"]].to_numpy().tolist() == [
        ["faithfulness", "Cats purr.", 1],
        ["faithfulness", "Dogs bark.", 1],
        ["faithfulness", "Pigs fly.", 0],
        ["context_precision", "Dogs bark.", 0],
        ["context_precision", "Cats purr.", 1],
    ]
    assert "does not contain" in str(study.question(1))
    assert mock.stats()["chat"] == 4


@pytest.mark.parametrize("family", ["current", "legacy"])
@pytest.mark.parametrize("metric", ["faithfulness", "context_recall", "context_entity_recall"])
def test_a_ratio_is_the_mean_of_its_verdicts(mock, family, metric):
    run = rk.evaluate(varied(8), rk.Judge(prompts=family), metric).runs[0]
    means = run.verdicts.groupby("row")["verdict"].mean()
    np.testing.assert_allclose(means, run.scores[metric], atol=1e-7)


def test_empty_retrieval_scores_zero_without_a_call_and_stays_in_the_mean(mock, judge, caplog):
    rows = binary(4, 4)
    for row, contexts in zip(rows, ([], [""], ["  "]), strict=False):
        row["retrieved_contexts"] = contexts
    metrics = ["context_recall", "context_precision", "faithfulness", "noise_sensitivity"]
    run = rk.evaluate(rows, judge, metrics).runs[0]
    assert list(run.scores.mean()[:3]) == pytest.approx([0.25] * 3)
    assert list(run.causes["noise_sensitivity"][:3]) == ["empty_retrieval"] * 3
    assert mock.stats()["chat"] == 1 + 1 + 2 + 5
    assert "Nothing was retrieved for 3 questions" in caplog.text


def test_a_failed_query_is_never_judged(mock, judge):
    rows = [*binary(1, 1), {"user_input": "Lost?", "reference": "Yes.", "error": "HTTP 502"}]
    study = rk.evaluate(rows, judge, ["context_recall", "faithfulness"])
    assert list(study.scores["cause"].dropna()) == ["query_failed: HTTP 502"] * 2
    assert mock.stats()["chat"] == 3


def test_excluded_questions_stay_in_the_report(judge):
    rows = binary(5, 5)
    rows[3]["reference"] = ""
    metrics = ["context_recall", "faithfulness"]
    with pytest.raises(rk.PreflightError):
        rk.evaluate(rows, judge, metrics)
    assert not Path("ragaskit.db").exists()
    study = rk.evaluate(rows, judge, metrics, exclude=True)
    levels = rk.audit(study).to_dict()["levels"]
    assert [(level["questions"], level["scored"]) for level in levels] == [(5, 4), (5, 5)]
    assert codes(study) == ["excluded"]
    assert codes(rk.evaluate(rows, judge, metrics, exclude=[4, "1"])) == ["excluded"] * 4
    assert rk.load("ragaskit.db").select("results@1").runs[0].scores["faithfulness"].count() == 5


def test_chinese_survives_the_judge_the_store_and_an_export(judge):
    reference = "合同应当包含标的、数量和价款。"
    row = {"id": "问题一", "question": "合同有哪些条款？", "reference": reference}
    rk.evaluate([row | {"answer": reference, "contexts": [reference]}], judge)
    for name in ("out.csv", "out.parquet"):
        verdicts = rk.load(rk.load("ragaskit.db").save(name)).verdicts
        ruled = verdicts[verdicts["metric"] != "answer_relevancy"]
        assert (
            ruled[["question_id", "statement"]].to_numpy().tolist() == [["问题一", reference]] * 3
        )
        assert list(verdicts["statement"]).count("What about 合 同 应 当 包 含 标 的?") == 3


def test_configurations_share_identical_prompts_within_a_replay_and_say_so(mock, judge):
    a = binary(4, 4)
    b = [*a[:2], *({**row, "retrieved_contexts": ["Other."]} for row in a[2:])]
    mock.reset(flip=0.5)
    study = rk.evaluate({"a": a, "b": b[::-1]}, judge, "context_recall", replays=2)
    assert mock.stats()["chat"] == 2 * (4 + 2)
    flags = [list(run.shared["context_recall"]) for run in study.runs]
    assert flags == [[True, True, False, False]] * 2 + [[False, False, True, True]] * 2
    assert [list(run.shared["context_recall"]) for run in rk.load("ragaskit.db").runs] == flags
    assert sum(run.judge["tokens"]["prompt"] for run in study.runs) == mock.stats()["prompt_tokens"]


def test_shared_replies_are_not_free_replays(judge):
    study = rk.evaluate({"a": binary(20, 7), "b": binary(20, 7)}, judge, "context_recall")
    assert [level["noise_sd"] for level in rk.audit(study).to_dict()["levels"]] == [None, None]


def test_a_repeated_row_is_judged_again(mock, judge):
    study = rk.evaluate(binary(1, 1) * 2, judge, "context_recall")
    assert mock.stats()["chat"] == 2
    assert not study.runs[0].shared.to_numpy().any()


def test_given_replays_are_judged_apart(mock, judge):
    study = rk.evaluate({"a": [binary(4, 1), binary(4, 2)]}, judge, "context_recall")
    assert [run.scores["context_recall"].sum() for run in study.runs] == [1, 2]
    assert mock.stats()["chat"] == 8


@pytest.mark.parametrize("family", ["current", "legacy"])
def test_workers_are_all_used_and_never_exceeded(mock, family):
    mock.reset(latency_ms=60)  # longer than a busy machine takes to send five requests
    rk.evaluate({"a": varied(20), "b": varied(20)}, rk.Judge(workers=5, prompts=family))
    stats = mock.stats()
    assert stats["peak_in_flight"] == 5
    assert stats["embedded"] == 40
    assert stats["embeddings"] <= 20


def test_the_judge_and_the_settings_are_recorded_without_a_key(mock):
    judge = rk.Judge("mock", api_key="very-secret", temperature=0.5, options={"seed": 1})
    settings = {"a": {"top_k": 5, "api_key": "very-secret"}}
    study = rk.evaluate({"a": varied(2)}, judge, "faithfulness", settings=settings)
    record = study.runs[0].judge
    assert (record["model"], record["prompts"]) == ("mock", "current")
    assert record["sampling"].items() >= {"temperature": 0.5, "seed": 1}.items()
    assert record["ragas_version"] == ragas_adapter.ragas.__version__
    assert list(record["prompt_hashes"]) == ["faithfulness"]
    again = rk.evaluate(study, judge, "faithfulness", settings={"a": {"chunk": 256}})
    assert again.runs[0].settings == {"top_k": 5, "api_key": "[key]", "chunk": 256}
    assert "very-secret" not in repr(judge) + rk.audit(study).to_html()
    assert b"very-secret" not in Path("ragaskit.db").read_bytes()


def test_a_key_goes_only_to_its_own_endpoint(mock):
    with MockJudge() as other:
        rk.evaluate(varied(2), rk.Judge(api_key="chat-key", embedding_base_url=other.url))
        assert other.stats()["keys"] == [""]
        assert (mock.stats()["keys"], mock.stats()["embeddings"]) == (["chat-key"], 0)


def test_telemetry_is_off(judge, monkeypatch):
    monkeypatch.setattr(
        ragas_adapter._analytics.requests, "post", lambda *a, **k: pytest.fail("sent")
    )
    monkeypatch.setenv("RAGAS_DO_NOT_TRACK", "false")
    ragas_adapter._analytics.do_not_track.cache_clear()
    assert not ragas_adapter._analytics.do_not_track()
    rk.evaluate(varied(1), rk.Judge(prompts="legacy"))
    assert ragas_adapter._analytics.do_not_track()


def test_ruler_metrics_need_no_judge_or_store_and_mix_with_judged_ones(judge):
    rows = pd.DataFrame(binary(3, 2)).assign(expected_keywords="clause, zebra")
    alone = rk.evaluate(rows, metrics="keyword_hit_rate")
    assert list(scores(alone)) == [0.5, 0.5, 0]
    assert not Path("ragaskit.db").exists()
    mixed = rk.evaluate(rows, judge, ["keyword_hit_rate", "context_recall"])
    assert list(scores(mixed)) == [0.5, 0.5, 0, 1, 1, 0]
    assert rk.load("ragaskit.db").scores.equals(mixed.scores)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rk.evaluate(varied(1)), "faithfulness needs a judge"),
        (lambda: rk.evaluate(varied(1), "m", ["recal"]), "must be one of .* not 'recal'"),
        (lambda: rk.evaluate(varied(1), "m", []), "at least one metric"),
        (lambda: rk.evaluate(varied(1), "m", ["faithfulness", "忠实度"]), "name of its own"),
        (lambda: rk.evaluate(varied(1), "m", [len]), "a metric must be"),
        (lambda: rk.evaluate(varied(1), "m", replays=0), "replays must be"),
        (lambda: rk.evaluate(varied(1), "m", exclude=["9"]), "no question has the id '9'"),
        (lambda: rk.evaluate(varied(1), "m", settings={"x": {}}), "a configuration in settings"),
        (lambda: rk.evaluate(varied(1), 7), "a judge must be"),
        (lambda: rk.evaluate(varied(1), "local", "answer_relevancy"), "for the local judge"),
        (lambda: rk.evaluate([varied(1)[0] | {"response": "应当付款。"}], "local"), "only English"),
        (lambda: rk.Judge(workers=0), "workers must be"),
        (lambda: rk.Judge(prompts="old"), "prompts must be"),
        (lambda: rk.Judge("m", "sk-misplaced"), "must start with http"),
    ],
)
def test_bad_arguments_are_explained_before_any_call(mock, call, message):
    with pytest.raises(rk.RagaskitError, match=message):
        call()
    assert mock.stats()["chat"] == 0


@pytest.mark.parametrize("nothing", ["None", "N/A", "-", "ok", False, 0])
def test_an_error_column_that_says_there_was_none_fails_no_query(judge, nothing):
    rows = [row | {"error": nothing} for row in binary(2, 1)]
    assert list(scores(rk.evaluate(rows, judge, "context_recall"))) == [1, 0]


def test_the_key_that_ollama_asks_for_hides_no_word(mock):
    study = rk.evaluate({"ollama": binary(1, 1)}, rk.Judge(api_key="ollama"), "context_recall")
    assert "ollama" in str(study)


def test_a_rubrics_worst_grade_is_not_taken_for_a_perfect_score(judge):
    rows = [{"question": f"Question {n}?", "answer": "Zebra."} for n in range(8)]
    study = rk.evaluate(rows, judge, rk.Rubric("brevity", {"score1_description": "Rambles."}))
    assert list(scores(study)) == [1] * 8
    for again in (study, rk.load("ragaskit.db"), rk.load(study.save("study.csv"))):
        metric = again.metrics["brevity"]
        assert (metric.low, metric.high, metric.lower_is_better) == (1, 5, False)
        assert rk.audit(again).levels["high"].item() > 1


def test_an_embedding_model_is_part_of_the_judge_only_for_a_metric_that_embeds(mock):
    metrics = ["context_recall", "answer_relevancy"]
    a, b = (
        rk.evaluate(varied(2), rk.Judge(embedding_model=name), metrics).runs[0] for name in "ab"
    )
    assert a.judge_of("context_recall") == b.judge_of("context_recall")
    assert a.judge_of("answer_relevancy") != b.judge_of("answer_relevancy")


@pytest.mark.parametrize("form", ["Out of quota: {}", '{{"reason": "Billed to {}", "verdict": 1}}'])
def test_a_key_that_the_judge_repeats_is_kept_nowhere(form, caplog):
    key = "plain0123456789"
    with standin(lambda call: call.says(form.format(key))) as server:
        study = rk.evaluate(binary(2, 1), rk.Judge("m", server.url, key), "context_precision")
    study.save("study.csv")
    rk.audit(study).save("report.html")
    assert [path.name for path in Path().iterdir() if key.encode() in path.read_bytes()] == []
    assert key not in caplog.text + study.scores.to_csv() + study.verdicts.to_csv()
    assert "[key]" in study.scores.to_csv() + study.verdicts.to_csv()
