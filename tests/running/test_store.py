import json
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from ragaskit import store as store_file
from tests.running.rows import binary, codes, notes, scores, varied

STORE = Path("ragaskit.db")


def wait_for_calls(mock, calls):
    deadline = time.monotonic() + 120
    while mock.stats()["chat"] < calls and time.monotonic() < deadline:
        time.sleep(0.02)


def test_a_store_gives_back_the_study_and_is_not_changed_by_it(judge):
    rows = pd.DataFrame(varied(4)).assign(id=list("wxyz"), topic=["a", 1, None, "b"], weight=2.5)
    study = rk.evaluate({"a": rows, "b": rows[:3]}, judge, replays=2, settings={"a": {"k": 3}})
    before = STORE.read_bytes()
    loaded = rk.load(STORE)
    assert [path.name for path in Path().iterdir()] == [STORE.name]
    assert STORE.read_bytes() == before
    assert loaded.scores.equals(study.scores) and loaded.verdicts.equals(study.verdicts)
    for ours, theirs in zip(loaded.runs, study.runs, strict=True):
        pd.testing.assert_frame_equal(ours.rows, theirs.rows.astype({"topic": "str"}))
        assert ours.shared.equals(theirs.shared)
        assert (ours.judge, ours.settings) == (theirs.judge, theirs.settings)
        assert ours.origin.columns == theirs.origin.columns


def test_the_same_call_again_is_called_a_resume(mock, judge):
    first = rk.evaluate(varied(3), judge)
    mock.reset(flip=0.5)
    second = rk.evaluate(varied(3), judge)
    assert mock.stats()["chat"] == mock.stats()["embeddings"] == 0
    assert second.scores.equals(first.scores)
    assert "reused" not in notes(first)
    assert "12 of 12 scores" in str(second)
    assert "a resume, not a replay" in " ".join(str(rk.audit(second)).split())


def test_raising_replays_or_adding_a_metric_asks_only_for_what_is_new(mock, judge):
    rk.evaluate(binary(5, 2), judge, "context_recall", replays=2)
    assert len(rk.evaluate(binary(5, 2), judge, "context_recall", replays=3).runs) == 3
    assert mock.stats()["chat"] == 15
    study = rk.evaluate(binary(5, 2), judge, "context_precision")
    assert (mock.stats()["chat"], list(study.metrics)) == (20, ["context_precision"])
    loaded = rk.load(STORE)
    assert [len(run.scores.columns) for run in loaded.runs] == [2, 1, 1]
    assert not loaded.notes


def test_an_edited_question_is_judged_anew_and_the_earlier_run_stays(mock, judge):
    rk.evaluate(binary(20, 7), judge, "context_recall")
    assert scores(rk.evaluate(binary(20, 8), judge, "context_recall")).sum() == 8
    assert mock.stats()["chat"] == 21
    loaded = rk.load(STORE)
    assert {run.config: run.scores.sum().item() for run in loaded.runs} == {
        "results@1": 7,
        "results": 8,
    }
    assert notes(loaded) == ["earlier"]


@pytest.mark.parametrize(
    "change",
    [{"model": "other"}, {"temperature": 1}, {"prompts": "legacy"}, {"options": {"seed": 1}}],
)
def test_another_judge_reuses_nothing(mock, change):
    first = rk.evaluate(binary(3, 1), rk.Judge(), "context_recall")
    second = rk.evaluate(binary(3, 1), rk.Judge(**change), "context_recall")
    assert mock.stats()["chat"] == 6
    keys = ("model", "prompts", "sampling")
    assert any(first.runs[0].judge[key] != second.runs[0].judge[key] for key in keys)
    assert len(rk.load(STORE).runs) == 2


def test_another_embedding_model_embeds_again(mock):
    for name in ("one", "two"):
        rk.evaluate(varied(3), rk.Judge(embedding_model=name), "answer_relevancy")
    assert (mock.stats()["chat"], mock.stats()["embedded"]) == (3, 12)


def test_an_interrupted_run_loads_as_partial_and_resumes(mock):
    judge = rk.Judge(workers=1)
    mock.reset(fault="hang", only=r"Question 16\?")
    threading.Thread(target=lambda: (wait_for_calls(mock, 16), interrupt_main())).start()
    with pytest.raises(KeyboardInterrupt):
        rk.evaluate(binary(20, 7), judge, "context_recall")
    partial = rk.load(STORE)
    assert (codes(partial), notes(partial)) == (["not_run"] * 5, ["partial"])
    mock.reset()
    assert scores(rk.evaluate(binary(20, 7), judge, "context_recall")).mean() == 0.35
    assert mock.stats()["chat"] == 5


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_resumes_and_repeats_no_more_calls_than_it_has_workers(mock):
    rows, judge = {"a": varied(12), "b": varied(12, seed=1)}, rk.Judge(workers=4)
    expected = scores(rk.evaluate(rows, judge, store=None))
    needed = mock.stats()["chat"]
    for name, config in rows.items():
        Path(f"{name}.json").write_text(json.dumps(config))
    script = "import ragaskit as rk; rk.evaluate(['a.json', 'b.json'], rk.Judge(workers=4))"
    mock.reset(latency_ms=20, embed_latency_ms=0)
    with subprocess.Popen([sys.executable, "-c", script]) as child:
        wait_for_calls(mock, needed // 2)
        child.kill()
    before = STORE.read_bytes()
    assert set(codes(rk.load(STORE))) == {"not_run"}
    assert STORE.read_bytes() == before
    np.testing.assert_array_equal(scores(rk.evaluate(["a.json", "b.json"], judge)), expected)
    assert needed <= mock.stats()["chat"] <= needed + 4
    assert rk.load(STORE).configs == ["a", "b"]


def test_two_runs_can_write_to_one_store_at_once(mock, judge):
    mock.reset(latency_ms=5)
    threads = [
        threading.Thread(target=rk.evaluate, args=({f"c{n}": varied(8, n)}, judge))
        for n in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert rk.load(STORE).scores["score"].count() == 3 * 8 * 4


def test_an_unusable_reply_is_kept_whole(mock, judge):
    mock.reset(fault="truncated")
    rk.evaluate(binary(1, 1), judge, "context_recall")
    with closing(sqlite3.connect(STORE)) as database:
        ((reply,),) = database.execute("SELECT unusable_reply FROM results")
    assert reply.startswith('{"classifications": [{"statement": "Clause c1')


def foreign_database():
    with closing(sqlite3.connect(STORE)) as database:
        database.execute("CREATE TABLE orders (id)")


def later_format():
    rk.evaluate(binary(1, 1), "mock", "context_recall")
    with closing(sqlite3.connect(STORE)) as database:
        database.execute("PRAGMA user_version = 99")


def cut_short():
    rk.evaluate(binary(1, 1), "mock", "context_recall")
    STORE.write_bytes(STORE.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (foreign_database, "another program"),
        (later_format, "upgrade ragaskit"),
        (cut_short, "malformed"),
        (lambda: STORE.write_text("notes"), "ragaskit.db"),
    ],
)
def test_a_file_that_is_no_usable_store_is_refused_and_untouched(judge, make, message):
    make()
    before = STORE.read_bytes()
    for call in (lambda: rk.load(STORE), lambda: rk.evaluate(binary(1, 1), judge)):
        with pytest.raises(rk.RagaskitError, match=message):
            call()
    assert STORE.read_bytes() == before


def test_a_store_may_have_any_name_in_a_new_folder(judge):
    path = Path("新 folder/a?b#c%20.db")
    assert rk.evaluate(varied(1), judge, store=path).scores.equals(rk.load(path).scores)


def test_a_store_of_format_1_opens():
    """The file was written from `binary(2, 1)` by the first release, and must never be remade."""
    study = rk.load(Path(__file__).with_name("format1.sqlite"))
    assert list(scores(study)) == [1, 0]
    assert list(study.verdicts["statement"]) == [row["reference"] for row in binary(2, 1)]
    assert study.runs[0].settings == {"top_k": 1}


def test_a_store_of_format_1_takes_a_new_run_and_keeps_its_own(judge):
    STORE.write_bytes(Path(__file__).with_name("format1.sqlite").read_bytes())
    rk.evaluate({"new": binary(3, 2)}, judge, "context_recall")
    assert list(scores(rk.load(STORE))) == [1, 0, 1, 1, 0]


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: database.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def test_the_upgrade_is_whole_or_nothing_and_reading_never_makes_it(judge, monkeypatch):
    released = Path(__file__).with_name("released.sqlite").read_bytes()
    STORE.write_bytes(released)
    before = contents(STORE)
    rk.audit(STORE)
    rk.preflight(binary(1, 1), judge=judge)
    with monkeypatch.context() as patch:
        # The upgrade's last statement then fails, after its first has been carried out.
        patch.setattr(store_file, "FORMAT", type("Broken", (int,), {"__str__": lambda _: "("})(2))
        with pytest.raises(rk.RagaskitError, match="syntax error"), store_file.open_store(STORE):
            pass
    assert (STORE.read_bytes(), list(Path().iterdir())) == (released, [STORE])
    with store_file.open_store(STORE), closing(sqlite3.connect(STORE)) as upgraded:
        assert upgraded.execute("PRAGMA user_version").fetchone() == (2,)
    assert contents(STORE) == before | {"runs": [(*row, "{}") for row in before["runs"]]}


def test_a_replay_never_takes_the_scores_of_other_rows(judge):
    none, both = (rk.load(binary(2, recalled)).runs[0] for recalled in (0, 2))

    def totals(*given):
        study = rk.Study(tuple(replace(run, replay=n) for n, run in enumerate(given, 1)))
        return [run.scores.sum().item() for run in rk.evaluate(study, judge, "context_recall").runs]

    assert totals(none, none, both) == [0, 0, 2]
    assert totals(none, both, both) == [0, 2, 2]


def test_one_more_table_of_rows_continues_the_configuration(mock, judge):
    for count in (2, 3):
        rk.evaluate({"a": [binary(2, n) for n in range(count)]}, judge, "context_recall")
    assert (rk.load(STORE).configs, mock.stats()["chat"]) == (["a"], 6)


def test_reordered_rows_keep_their_own_scores_at_no_cost(mock, judge):
    mock.reset(flip=0.3)
    first = rk.evaluate(varied(6), judge).runs[0].scores
    calls = mock.stats()["chat"]
    second = rk.evaluate(varied(6)[::-1], judge).runs[0].scores
    np.testing.assert_array_equal(second[::-1], first)
    assert mock.stats()["chat"] == calls


@pytest.mark.parametrize("name", ["study.csv", "study.parquet", STORE])
def test_a_saved_or_stored_study_has_the_same_audit(mock, judge, name):
    mock.reset(flip=0.1, fault="garbage", fault_rate=0.6)
    study = rk.evaluate({"a": varied(5), "b": varied(5, contexts=2)}, judge, replays=2)
    assert codes(study)
    ours = rk.audit(study).to_dict()
    theirs = rk.audit(name if name == STORE else study.save(name)).to_dict()
    assert all(ours[key] == theirs[key] for key in ("levels", "comparisons"))


def test_no_key_reaches_the_store_or_the_report(mock):
    class Reranker:
        def __repr__(self):
            return "Reranker('hunter1')"

    settings = {
        "reranker": Reranker(),
        "servers": [{"api_key": "hunter2"}, "https://me:hunter3@host/v1?key=hunter4"],
        "dify_key": "hunter5",
        "max_token": 512,
    }
    rows = binary(2, 1)
    rows[1]["error"] = "401 for https://host/search?api-key=hunter6"
    judge = rk.Judge("mock", mock.url, options={"fallbacks": [{"api_key": "hunter7"}]})
    study = rk.evaluate(rows, judge, "context_recall", settings={"results": settings})
    with closing(sqlite3.connect(STORE)) as database:
        stored = "".join(database.iterdump())
    exported = rk.load(STORE).save("study.csv").read_text(encoding="utf-8")
    assert "hunter" not in stored + exported + rk.audit(study).to_json() + str(study)
    assert study.runs[0].settings["max_token"] == 512


def test_any_other_column_can_be_stored(judge):
    rows = pd.DataFrame(binary(2, 1)).assign(picture=[b"\xff", None])
    assert list(scores(rk.evaluate(rows, judge, "context_recall"))) == [1, 0]


def test_a_store_of_the_first_release_resumes_without_a_request(mock, monkeypatch):
    """The file was written by that release, through the mock as a proxy. Never make it anew."""
    STORE.write_bytes(Path(__file__).with_name("released.sqlite").read_bytes())
    before = rk.load(STORE)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", mock.url.removesuffix("/v1"))
    rows = {"a": varied(2, contexts=2), "b": varied(2, seed=1, contexts=2)}
    judge = rk.Judge("mock", "http://judge.invalid/v1", "k")
    metrics = list(before.metrics)[:4]
    rubric = rk.Rubric("brevity", {"score1_description": "Rambles."})
    rk.evaluate(rows, judge, [*metrics, rubric], settings={"a": {"top_k": 2}})
    rk.evaluate({"legacy": rows["a"]}, replace(judge, prompts="legacy"), metrics)
    assert rk.load(STORE).scores.equals(before.scores)
    rk.evaluate({"reordered": rows["a"][::-1]}, judge, metrics)
    assert mock.stats()["chat"] == mock.stats()["embeddings"] == 0
    rk.evaluate(binary(1, 1), judge, "context_recall")
    assert mock.stats()["chat"] == 1


def test_two_runs_of_one_call_at_once_pay_once_and_agree(mock, judge):
    mock.reset(latency_ms=20, flip=0.3)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(
            lambda _: rk.evaluate(binary(40, 9), judge, "context_recall"), "ab"
        )
    assert mock.stats()["chat"] == 40
    assert first.scores.equals(second.scores) and first.scores.equals(rk.load(STORE).scores)


def test_a_run_keeps_its_time_commit_and_note_through_a_resume(judge):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]

    def commit():
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Change"], check=True)
        return subprocess.check_output([*git, "rev-parse", "--short=12", "HEAD"], text=True).strip()

    subprocess.run([*git, "init", "-q"], check=True)
    first = commit()
    made = rk.evaluate(binary(2, 1), judge, "context_recall", note="First try").runs[0].provenance
    second = commit()
    rk.evaluate(binary(2, 1), judge, "context_recall")
    rk.evaluate(binary(2, 2), judge, "context_recall")
    earlier, latest = (run.provenance for run in rk.load(STORE).runs)
    assert (made.commit, made.note) == (first, "First try")
    assert earlier == replace(made, version=1, superseded=True)
    assert (latest.commit, latest.note, latest.version) == (second, None, 2)


@pytest.mark.parametrize("baseline", ["app@previous", "app@1"])
def test_the_baseline_can_be_the_last_run_of_the_same_name(mock, judge, baseline):
    rk.evaluate({"app": binary(30, 30)}, judge, "context_recall")
    for _ in range(2):  # a gate that is run again must fail again
        study = rk.evaluate({"app": binary(30, 10)}, judge, "context_recall", baseline=baseline)
        assert study.configs == rk.load(STORE).configs == ["app@1", "app"]
        assert mock.stats()["chat"] == 30 + 20
        assert rk.audit(study, baseline=baseline).failed


def test_the_store_that_a_refused_key_leaves_does_not_spoil_the_estimate(mock, judge):
    mock.reset(api_key="right")
    with pytest.raises(rk.RagaskitError, match="refused the key"):
        rk.evaluate(binary(2, 1), judge, "context_recall")
    assert rk.preflight(binary(2, 1), "context_recall", judge=judge).estimate.calls == 2


def test_only_the_current_version_is_gated(judge):
    for recalled in (0, 30):
        rk.evaluate({"old": binary(30, 30), "new": binary(30, recalled)}, judge, "context_recall")
    assert not rk.audit(STORE, baseline="old").failed


def test_replies_of_an_earlier_version_stay_marked_in_an_export(judge):
    rk.evaluate(binary(4, 1), judge, "context_recall")
    run = rk.load(rk.evaluate(binary(4, 2), judge, "context_recall").save("later.csv")).runs[0]
    assert list(run.shared["context_recall"]) == [True, False, True, True]
    assert run.provenance.replay == 1


def test_the_estimate_leaves_out_what_the_store_has_from_this_judge(mock, judge):
    rows, metrics = varied(4), ["faithfulness", "context_precision"]
    rk.evaluate(rows, judge, metrics)
    rows[0]["retrieved_contexts"][0] = "Another chunk."
    before = STORE.read_bytes()
    estimate = rk.preflight({"b": rows}, metrics, judge=judge, replays=2).estimate
    assert STORE.read_bytes() == before
    assert rk.preflight(rows, metrics, judge="another").estimate.stored_calls == 0
    mock.reset()
    rk.evaluate({"b": rows}, judge, metrics, replays=2)
    assert (estimate.calls, estimate.stored_calls) == (mock.stats()["chat"], 18)


def test_an_earlier_run_never_takes_a_name_that_the_user_chose(judge):
    for name, recalled in [("a", 0), ("a@1", 1), ("a", 2)]:
        rk.evaluate({name: binary(2, recalled)}, judge, "context_recall")
    totals = [(run.config, run.scores.sum().item()) for run in rk.load(STORE).runs]
    assert totals == [("a@1@", 0), ("a", 2), ("a@1", 1)]
