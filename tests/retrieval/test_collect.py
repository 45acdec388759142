import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

import ragaskit as rk
from ragaskit.errors import PreflightError
from ragaskit.retrieval import bm25

MANUAL = Path(__file__).parents[2] / "data" / "manual"
CASES = [
    {"query": "reset", "expected_keywords": "hold", "expected_doc": "Setup"},
    {"query": "clean", "expected_keywords": "wipe", "expected_doc": "Care"},
]
KEY = "sk-" + "a1" * 12


def first_row(study):
    return study.rows.iloc[0]


@pytest.mark.parametrize(
    "results",
    [
        [{"content": "Hold.", "title": "Setup"}],
        [{"text": "Hold.", "metadata": {"source": "Setup"}}],
        [{"document": "Hold.", "metadata": {"title": "Setup"}}],
        [Document("Hold.", metadata={"title": "", "source": "Setup"})],
        [(Document("Hold.", metadata={"title": "Setup"}), 0.9)],
        {"result": [{"content": "Hold.", "title": "Setup"}]},
    ],
)
def test_every_kind_of_result_gives_text_and_title(results):
    row = first_row(rk.collect(CASES, lambda query: results))
    assert (row.retrieved_contexts, row.retrieved_titles) == (["Hold."], ["Setup"])


def test_strings_have_no_titles_and_an_untitled_result_keeps_its_rank():
    assert "retrieved_titles" not in rk.collect(CASES, lambda query: iter(["Hold."])).rows
    study = rk.collect(CASES, lambda query: ["Hold.", {"content": "x", "title": "Setup"}])
    assert first_row(study).retrieved_titles == ["", "Setup"]
    assert rk.ruler(study).table.loc[0, "top1_matches"] == 0


def test_langchain_objects_are_invoked():
    search = RunnableLambda(lambda query: [Document(query)])
    row = first_row(rk.collect(CASES, search, RunnableLambda(lambda query: {"answer": "Yes."})))
    assert (row.retrieved_contexts, row.response) == (["reset"], "Yes.")


def test_the_answer_sees_the_contexts_that_are_recorded():
    study = rk.collect(CASES, lambda q: list("abcd"), lambda q, found: "".join(found), top_k=2)
    assert (first_row(study).retrieved_contexts, first_row(study).response) == (["a", "b"], "ab")
    assert study.runs[0].settings == {"top_k": 2}


def test_queries_overlap_and_keep_their_order():
    together = threading.Barrier(4, timeout=20)

    def search(query):
        together.wait()
        time.sleep(0.01 * (4 - int(query)))
        return [query]

    rows = rk.collect(list("0123"), search, workers=4).rows
    assert rows["retrieved_contexts"].tolist() == [["0"], ["1"], ["2"], ["3"]]
    assert rows["latency"].iloc[0] >= 0.04


def test_async_functions_share_one_loop_even_inside_a_running_one():
    async def search(query):
        return [str(id(asyncio.get_running_loop()))]

    async def notebook():
        return [first_row(rk.collect(CASES, search)).retrieved_contexts for _ in range(2)]

    first, second = asyncio.run(notebook())
    assert first == second
    assert first[0].isdigit()


@pytest.mark.parametrize("workers", [1, 2])
def test_progress_is_shown_unless_switched_off(capsys, monkeypatch, workers):
    monkeypatch.setattr("ragaskit.retrieval.collect._PROGRESS_DELAY", 0)
    rk.collect(CASES, lambda query: [], progress=False, workers=workers)
    assert not capsys.readouterr().err
    rk.collect(CASES, lambda query: [], workers=workers)
    assert "2/2" in capsys.readouterr().err


def test_half_a_character_does_not_lose_the_run():
    row = first_row(rk.collect(CASES, lambda query: ["a\ud83d"], lambda query: "b\ud83d"))
    assert (row.retrieved_contexts, row.response) == (["a?"], "b?")


def flaky(query):
    if query == "clean":
        raise TimeoutError("no reply")
    return [{"content": "Hold.", "title": "Setup"}]


def test_a_failed_query_is_missing_with_its_cause_even_after_saving(tmp_path):
    study = rk.collect(CASES, flaky, settings={"mode": "dense"})
    assert "no reply" in str(study)
    summary = rk.ruler(study.save(tmp_path / "rows.csv"))
    assert summary.table.loc[0, ["cases", "scored", "retrieval_score"]].tolist() == [2, 1, 1]
    assert set(summary.study.scores["cause"].dropna()) == {"query_failed: TimeoutError: no reply"}
    assert summary.study.runs[0].settings == {"mode": "dense"}


def test_evaluate_takes_the_rows_and_needs_no_judge():
    scores = rk.evaluate(rk.collect(CASES, flaky), metrics=["retrieval_score"]).scores
    assert scores["score"].fillna(-1).tolist() == [1, -1]
    assert scores["cause"].iloc[1] == "query_failed: TimeoutError: no reply"


@pytest.mark.parametrize(("results", "cause"), [(None, "NoneType"), ([{"id": 7}], "only: id")])
def test_an_unusable_result_is_a_failure_not_an_empty_result(results, cause):
    assert cause in first_row(rk.collect(CASES, lambda query: results)).error


def test_no_key_is_recorded(tmp_path):
    def refused(query):
        raise RuntimeError(f"bad key {KEY} at http://me:hunter2@localhost/?api_key=hunter3")

    settings = {"api_key": "hunter4", "client": {"token": "hunter5"}, "max_tokens": 5, "f": refused}
    study = rk.collect(CASES, refused, settings=settings)
    saved = study.save(tmp_path / "rows.csv").read_text(encoding="utf-8") + str(study)
    assert "hunter" not in saved
    assert KEY not in saved
    assert study.runs[0].settings["max_tokens"] == 5


def test_old_results_in_the_test_set_are_not_carried_over():
    old = [case | {"answer": "old", "error": "old", "faithfulness": 1.0} for case in CASES]
    study = rk.collect(old, lambda query: ["new"])
    assert "response" not in study.rows
    assert study.rows["error"].isna().all()
    assert not study.metrics


def test_a_sweep_changes_one_setting_at_a_time():
    def build(top_k, rerank):
        return lambda query: [{"content": "Hold. Wipe.", "title": "Setup"}]

    study = rk.sweep(
        CASES, build, {"top_k": 3, "rerank": False}, {"top_k": [3, 5], "rerank": [True]}
    )
    assert {run.config: run.settings for run in study.runs} == {
        "baseline": {"top_k": 3, "rerank": False},
        "top_k=5": {"top_k": 5, "rerank": False},
        "rerank=True": {"top_k": 3, "rerank": True},
    }


def test_the_audit_of_a_sweep_names_the_cases_that_regressed():
    def build(top_k):
        found = [{"content": "Hold.", "title": "Setup, Care"}, {"content": "Wipe.", "title": "x"}]
        return lambda query: found[:top_k]

    report = rk.audit(rk.sweep(CASES, build, {"top_k": 2}, {"top_k": [1]}), baseline="baseline")
    changed = {c["metric"]: c["changed"] for c in report.to_dict()["comparisons"]}
    assert changed["retrieval_score"] == ["2"]
    assert "below baseline on question 2" in " ".join(report.to_text().split())


def test_a_sweep_refuses_bad_cases_before_it_asks_anything():
    with pytest.raises(PreflightError):
        rk.sweep([CASES[0] | {"expected_doc": ""}], pytest.fail, {}, {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a retriever"),
        ({"retriever": "x"}, "function"),
        ({"answer": str, "workers": 0}, "workers"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(rk.RagaskitError, match=message):
        rk.collect(CASES, **arguments)


def test_bm25_keeps_three_results_and_finds_chinese():
    assert len(bm25.Retriever(MANUAL / "chunks.csv")("pump")) == 3
    search = bm25.Retriever(["每月清洗一次滤网。", "长按按钮即可恢复出厂设置。"])
    assert [chunk["content"] for chunk in search("怎么清洗滤网？")] == ["每月清洗一次滤网。"]
    assert search("什么") == []


def test_bm25_settings_take_effect():
    corpus = [{"content": "It paired. It blinked. It slept.", "section": "Network"}]
    assert (
        bm25.Retriever(corpus, chunk_size=22)("pairing")[0]["content"] == "It paired. It blinked."
    )
    assert bm25.Retriever(corpus, stem=False)("pairing") == []
    assert bm25.Retriever(corpus)("network")
    assert bm25.Retriever(corpus, headings=False)("network") == []


def test_with_no_retriever_an_answer_gets_the_test_sets_contexts():
    cases = [{"query": "reset", "contexts": ["Hold.", "Wait."]}]
    row = first_row(rk.collect(cases, answer=lambda question, contexts: contexts[1]))
    assert (row.response, row.retrieved_contexts) == ("Wait.", ["Hold.", "Wait."])


def test_settings_that_differ_are_recorded_as_different():
    mode = Enum("Mode", {"DENSE": "dense", "HYBRID": "hybrid"})
    vary = {"mode": [mode.HYBRID], "max_token": [256]}
    study = rk.sweep(CASES, lambda **_: flaky, {"mode": mode.DENSE, "max_token": 512}, vary)
    assert study.configs == ["baseline", "mode=hybrid", "max_token=256"]


def test_a_key_in_a_recorded_error_stays_out_of_the_summary():
    rows = [case | {"contexts": [], "error": "401 at /search?key=hunter2"} for case in CASES]
    summary = rk.ruler(rows)
    assert "hunter" not in summary.to_json() + rk.audit(summary.study).to_json()


def test_a_setting_that_only_looks_like_a_key_is_kept():
    study = rk.sweep(CASES, lambda **_: flaky, {"sort_key": "date"}, {"sort_key": ["score"]})
    assert study.configs == ["baseline", "sort_key=score"]
    assert study.runs[0].settings == {"sort_key": "date"}


FOUND = [{"content": "Hold.", "title": "Setup"}]


@pytest.mark.parametrize("role", ["retriever", "answer"])
@pytest.mark.parametrize(
    "reply",
    [
        {"answer": "Yes.", "contexts": FOUND},
        ("Yes.", FOUND),
        (FOUND, "Yes."),
        {"result": "Yes.", "source_documents": [Document("Hold.", metadata={"source": "Setup"})]},
        SimpleNamespace(response="Yes.", source_nodes=FOUND),
        {"answer": "Yes.", "metadata": {"retriever_resources": FOUND}},
    ],
)
def test_one_function_gives_both_answer_and_contexts(role, reply):
    row = first_row(rk.collect(CASES, **{role: lambda question: reply}))
    assert (row.response, row.retrieved_contexts) == ("Yes.", ["Hold."])
    assert row.retrieved_titles == ["Setup"]


def test_neither_half_is_made_up():
    assert "response" not in rk.collect(CASES, lambda query: {"content": "Hold."}).rows
    assert first_row(rk.collect(CASES, lambda query: ("a", "b"))).retrieved_contexts == ["a", "b"]
    tokens = rk.collect(CASES, answer=lambda query: {"response": "Yes.", "context": [1, 2]})
    assert first_row(tokens).response == "Yes."
    assert "retrieved_contexts" not in tokens.rows


class Rag(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_known = self.headers["Authorization"] == "Bearer open-sesame"
        reply = {"data": {"texts": [body["ask"]["text"]], "sources": FOUND}}
        self.send_response(200 if is_known else 401)
        self.end_headers()
        self.wfile.write(json.dumps(reply if is_known else {"detail": str(self.headers)}).encode())

    def log_message(self, *arguments):
        pass


def test_a_service_is_asked_over_http():
    with ThreadingHTTPServer(("127.0.0.1", 0), Rag) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def ask(**changed):
            options = {
                "answer": "data.texts.0",
                "contexts": "data.sources",
                "api_key": "open-sesame",
            }
            url, body = f"http://127.0.0.1:{server.server_port}", {"ask": {"text": "Q: {question}"}}
            service = rk.Service(url, body, **options | changed)
            return first_row(rk.collect(['怎么"重置"\\{question}？'], service))

        row, refused, astray = ask(), ask(api_key="wrong-sesame"), ask(answer="data.text")
        server.shutdown()
    assert (row.response, row.retrieved_titles) == ('Q: 怎么"重置"\\{question}？', ["Setup"])
    assert "HTTP 401" in refused.error and "sesame" not in refused.error
    assert "the reply has no data.text" in astray.error


def test_a_reply_that_is_cut_short_in_an_error_shows_no_part_of_the_key(monkeypatch):
    monkeypatch.setattr(rk.Service, "_post", lambda self, body: (200, "x " * 94 + "open-sesame-42"))
    service = rk.Service("http://localhost/ask", answer="text", api_key="open-sesame-42")
    assert "open-" not in first_row(rk.collect(["Why?"], service)).error


@pytest.mark.parametrize(
    "headers", [{"X-API-Key": "first-sesame"}, {"Authorization": "Token second-sesame"}]
)
def test_a_key_in_a_header_is_not_recorded_when_the_server_repeats_it(monkeypatch, headers):
    key = next(iter(headers.values())).split()[-1]
    monkeypatch.setattr(rk.Service, "_post", lambda self, body: (401, f"acme does not know {key}"))
    service = rk.Service("http://localhost/ask", headers=headers | {"X-Tenant": "acme"})
    assert first_row(rk.collect(["Why?"], service)).error == "HTTP 401: acme does not know [key]"


def test_a_configuration_that_cannot_be_built_loses_no_other():
    def build(top_k):
        if top_k == 2:
            raise ConnectionError("index down")
        return flaky

    study = rk.sweep(CASES, build, {"top_k": 1}, {"top_k": [2, 3]})
    assert study.configs == ["baseline", "top_k=3"]
    assert "index down" in str(study)
    with pytest.raises(ConnectionError):
        rk.sweep(CASES, build, {"top_k": 2}, {})


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stopped_sweep_resumes_with_only_what_is_left(tmp_path, monkeypatch, workers):
    monkeypatch.chdir(tmp_path)
    asked, stops = [], [(2, "clean")]

    def build(top_k):
        def system(query):
            if (top_k, query) in stops:
                time.sleep(0.2)
                raise KeyboardInterrupt
            asked.append((top_k, query))
            return query, [{"content": "Hold.", "title": "Setup", "id": top_k}]

        return system

    arguments = (CASES, build, {"top_k": 1}, {"top_k": [2, 3]})
    with pytest.raises(KeyboardInterrupt):
        rk.sweep(*arguments, workers=workers)
    [kept] = tmp_path.iterdir()
    stops.clear()
    asked.clear()
    resumed = rk.sweep(*arguments, resume=kept)
    assert sorted(asked) == [(2, "clean"), (3, "clean"), (3, "reset")]
    assert resumed.rows.drop(columns="latency").equals(
        rk.sweep(*arguments).rows.drop(columns="latency")
    )
    with pytest.raises(rk.RagaskitError, match="cannot be resumed"):
        rk.sweep(CASES, build, {"top_k": 9}, {}, resume=kept)


def test_resuming_asks_the_failed_questions_again():
    study = rk.collect(CASES, lambda query: ["new"], resume=rk.collect(CASES, flaky))
    assert study.rows["retrieved_contexts"].tolist() == [["Hold."], ["new"]]


def test_ctrl_c_does_not_wait_for_calls_in_flight(tmp_path):
    script = """
import signal, time, ragaskit as rk
signal.signal(signal.SIGINT, signal.default_int_handler)
def search(query):
    if query == "slow":
        time.sleep(0.5)
        print("waiting", flush=True)
        time.sleep(600)
    return [query]
rk.collect(["quick", "slow"], search)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    [kept] = tmp_path.iterdir()
    assert kept.name in said
    assert rk.load(kept).rows["error"].isna().tolist() == [True, False]
