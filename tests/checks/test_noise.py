from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from tests.examples import findings, full_rows, passing, rows


def test_one_run_is_unmeasured_not_zero():
    report = rk.audit(rows(passing(7)))
    assert report.to_dict()["levels"][0]["noise_sd"] is None
    assert "replays=3" in findings(report, "noise_unmeasured")[0]["message"]


def test_sd_is_the_root_of_the_summed_variances():
    scores = np.random.default_rng(0).integers(0, 4, (4, 30)) / 3
    noise = rk.check_noise({"a": [full_rows(run) for run in scores]}).table.iloc[0]
    assert noise.sd == pytest.approx(np.sqrt(scores.var(0, ddof=1).sum()) / 30)
    assert (noise.lowest_mean, noise.highest_mean) == pytest.approx(
        np.sort(scores.mean(1))[[0, -1]]
    )
    assert noise.source == "judge"


def test_replays_do_not_add_questions():
    once, thrice = (rk.audit({"a": [rows(passing(7))] * n}).levels.iloc[0] for n in (1, 3))
    assert (once.low, once.high) == pytest.approx((thrice.low, thrice.high))


def test_replays_with_other_contexts_measure_the_pipeline():
    report = rk.audit({"a": [full_rows([1, 0]), full_rows([1, 1], retrieved_contexts="Other")]})
    assert report.noise.source[0] == "pipeline"
    assert findings(report, "pipeline_noise")


def test_other_contexts_do_not_count_where_a_replay_has_no_score():
    third = full_rows([1, None], retrieved_contexts=["Context 1", "Other"])
    report = rk.audit({"a": [full_rows([1, 0]), full_rows([1, 1]), third]})
    assert report.noise.source[0] == "judge"


def test_identical_replays_suggest_a_cache():
    assert findings(rk.audit({"a": [rows(passing(7))] * 2}), "replays_identical")


def test_a_shift_of_a_whole_replay():
    assert findings(rk.audit({"a": [rows(passing(5)), rows(passing(15))]}), "replay_drift")
    assert not findings(rk.audit({"a": [rows(passing(7)), rows(passing(8))]}), "replay_drift")


def half_unchanged():
    contexts = [f"Context {at}" if at <= 10 else f"Other {at}" for at in range(1, 21)]
    return {
        "a": full_rows(passing(7)),
        "b": full_rows([0, *passing(6, 19)], retrieved_contexts=contexts),
    }


def test_unchanged_rows_are_free_replays():
    noise = rk.audit(half_unchanged()).noise.iloc[0]
    assert (noise.basis, noise.repeated, noise.flips) == ("free_replays", 10, ["1"])
    assert noise.sd == pytest.approx(np.sqrt(20 / 10 * 1 / 2) / 20)


@pytest.mark.parametrize(
    "change",
    [
        lambda run: replace(run, shared=pd.DataFrame({"context_recall": [True] * 20})),
        lambda run: replace(run, judge={"model": run.config}),
        lambda run: replace(run, rows=run.rows.assign(retrieved_contexts=None)),
    ],
    ids=["shared replies", "another judge", "contexts not saved"],
)
def test_what_is_no_free_replay(change):
    study = rk.Study(tuple(map(change, rk.load(half_unchanged()).runs)))
    assert set(rk.audit(study).noise.basis) == {"unmeasured"}


def test_two_judges_are_never_pooled_as_replays():
    runs = rk.load({"a": [rows([1, 0])] * 2}).runs
    study = rk.Study(
        tuple(replace(run, judge={"model": "m", "prompts": run.replay}) for run in runs)
    )
    with pytest.raises(rk.RagaskitError, match="not replays"):
        rk.audit(study)


@pytest.mark.parametrize("replays", [1, 3])
def test_a_deterministic_judge_has_no_noise_to_warn_of(replays):
    judge = {"model": "local", "sampling": {"deterministic": True}}
    runs = rk.load({"a": [rows(passing(7))] * replays}).runs
    check = rk.check_noise(rk.Study(tuple(replace(run, judge=judge) for run in runs)))
    assert (check.table.basis[0], len(check.findings)) == ("deterministic", 0)


def test_copied_replays_are_doubted_in_the_conclusion():
    said = rk.audit({"a": [rows([1, 0, 1])] * 3}).to_dict()["conclusion"]
    assert any("copies or were cached" in sentence for sentence in said)


def test_copies_count_as_one_replay():
    first, second = rows(passing(7)), rows(passing(7)[::-1])
    twice, doubled = (rk.audit({"a": runs}) for runs in ([first, second], [first, first, second]))
    pd.testing.assert_frame_equal(twice.levels, doubled.levels)
    assert rk.audit({"a": [first] * 3}).noise.basis[0] == "unmeasured"


def test_a_steady_judge_may_repeat_itself_by_chance():
    report = rk.audit({"a": [rows(passing(7))] * 4 + [rows(passing(8))]})
    assert (report.noise.replays[0], report.noise.flip_rate[0]) == (5, pytest.approx(0.4 / 20))


def test_a_reused_reply_is_no_replay():
    first, second = rk.load({"a": [rows(passing(7)), rows([0, *passing(6, 19)])]}).runs
    shared = pd.DataFrame({"context_recall": [False] * 4 + [True] * 16})
    report = rk.audit(rk.Study((first, replace(second, shared=shared))))
    assert report.noise.repeated[0] == 4
    assert report.noise.sd[0] == pytest.approx(np.sqrt(0.5 / 4 / 20))
    assert len(findings(report, "replays_identical")[0]["questions"]) == 16


def test_repeats_within_a_run_measure_noise_if_they_differ():
    scores = np.random.default_rng(0).random((4, 12))
    noise = rk.audit(pd.concat(map(full_rows, scores), ignore_index=True)).noise.iloc[0]
    assert noise.sd == pytest.approx(np.sqrt(scores.var(0, ddof=1).sum()) / 12)
    copied = pd.concat([full_rows(scores[0])] * 4, ignore_index=True)
    assert rk.audit(copied).noise.basis[0] == "unmeasured"


def test_zeros_that_needed_no_judge_raise_no_warning_of_a_cache():
    def run(text):
        return full_rows([0] * 12 + [1] * 8, retrieved_contexts=[[]] * 12 + [[text]] * 8)

    assert not findings(rk.audit({"a": run("One"), "b": run("Other")}), "replays_identical")


def test_one_run_under_two_names_is_noticed():
    table = full_rows(np.linspace(0, 1, 20))
    report = rk.audit({"a": table, "b": table})
    assert findings(report, "same_scores")[0]["configs"] == ["a", "b"]
    assert set(report.noise.basis) == {"unmeasured"}
