import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import ragaskit as rk

KEY, DATASET = "dataset-secret", "c42e2a6e-40b3-4330-96f8-f1e4d768e8c9"
REQUIRED = {"search_method", "reranking_enable", "top_k", "score_threshold_enabled"}
LIMITED = (403, "forbidden", "Sorry, you have reached the knowledge base request rate limit.")
CASE = {"query": "怎么重置？", "expected_keywords": "长按，五秒", "expected_doc": "安装"}


class KnowledgeApi(BaseHTTPRequestHandler):
    """The retrieve endpoint as Dify's published API describes it."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        status, reply = 200, {"query": {"content": body["query"]}, "records": self.records()}
        if refusal := self.refusal(body):
            status, reply = (
                refusal[0],
                dict(zip(("status", "code", "message"), refusal, strict=True)),
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def refusal(self, body):
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return 401, "unauthorized", f"Invalid: {self.headers['Authorization']}"
        if self.path != f"/v1/datasets/{DATASET}/retrieve":
            return 404, "not_found", "Dataset not found."
        if len(body["query"]) > 250 or REQUIRED - set(body.get("retrieval_model", REQUIRED)):
            return 400, "invalid_param", "Invalid."
        return self.server.refusals.pop(0) if self.server.refusals else None

    def records(self):
        calls = len(self.server.requests)
        link = f"![](/files/1/file-preview?timestamp={calls}&nonce=a{calls}&sign=b-{calls}=)"
        document = {"id": "d", "name": "安装指南.md", "doc_metadata": None}
        segments = [
            {"content": f"长按。{link}", "answer": None},
            {"content": "多久？", "answer": "五秒。"},
        ]
        return [
            {"score": 1 / calls, "segment": segment | {"hit_count": calls, "document": document}}
            for segment in segments
        ]

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), KnowledgeApi) as server:
        server.requests, server.refusals = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def retriever(server, **options):
    return rk.dify.Retriever(DATASET, **{"base_url": server.url, "api_key": KEY} | options)


def test_stored_settings_apply_when_none_is_given(server):
    assert rk.ruler(rk.collect([CASE], retriever(server))).table.loc[0, "retrieval_score"] == 1
    assert server.requests == [{"query": "怎么重置？"}]


def test_any_setting_sends_the_four_that_are_required(server):
    model = {"reranking_provider_name": "p", "reranking_model_name": "m"}
    retriever(server, search_method="keyword_search")("q")
    retriever(server, search_method="hybrid_search", score_threshold=0, reranking_model=model)("q")
    plain, reranked = (request["retrieval_model"] for request in server.requests)
    assert plain == {
        "search_method": "keyword_search",
        "top_k": 3,
        "reranking_enable": False,
        "score_threshold_enabled": False,
    }
    assert reranked["reranking_enable"] is reranked["score_threshold_enabled"] is True
    assert reranked["reranking_mode"] == "reranking_model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 5}, "search_method too"),
        ({"topk": 5}, "'top_k'"),
        ({"search_method": "x"}, "hybrid"),
        ({"search_method": "semantic_search", "weights": {}}, "ignores weights"),
        ({"search_method": "keyword_search", "score_threshold": 0.5}, "ignores score_threshold"),
        ({"search_method": "full_text_search", "score_threshold": 0.5}, "ignores score_threshold"),
        ({"search_method": "hybrid_search", "reranking_model": {"model": "m"}}, "without"),
    ],
)
def test_settings_that_would_mislead_are_refused(server, options, message):
    with pytest.raises(rk.RagaskitError, match=message):
        retriever(server, **options)


def test_a_long_query_fails_rather_than_being_cut(server):
    errors = rk.collect(["问" * 250, "问" * 251], retriever(server)).rows["error"]
    assert errors.isna().tolist() == [True, False]
    assert "250" in errors[1]
    assert len(server.requests) == 1


def test_the_rate_limit_is_waited_out_but_disabled_access_is_not(server):
    server.refusals = [LIMITED]
    assert len(retriever(server, patience=2)("q")) == 2
    server.refusals = [(403, "forbidden", "Dataset api access is not enabled.")]
    with pytest.raises(rk.dify.DifyError, match="API access"):
        retriever(server, patience=2)("q")
    assert len(server.requests) == 3


def test_patience_runs_out(server):
    server.refusals = [LIMITED] * 20
    assert "rate limit" in rk.collect([CASE], retriever(server, patience=0.1)).rows["error"][0]


def test_a_server_error_is_tried_three_times(server):
    server.refusals = [(500, "internal_server_error", "Oops.")] * 4
    with pytest.raises(rk.dify.DifyError, match="500"):
        retriever(server)("q")
    assert len(server.requests) == 3


def test_a_wrong_key_is_explained_and_never_shown(server):
    search = retriever(server, api_key="app-wrong")
    study = rk.collect([CASE], search)
    assert "knowledge key" in study.rows["error"][0]
    assert (
        "app-wrong" not in f"{search!r} {study} {study.rows['error'][0]} {study.runs[0].settings}"
    )


def test_hit_counts_scores_and_signatures_stay_out_of_the_fingerprint(server):
    first, second = rk.collect([CASE], retriever(server), replays=2).runs
    assert len(server.requests) == 2
    assert first.fingerprints["retrieval"] == second.fingerprints["retrieval"]


NODE = [
    {
        "content": "长按。![](/files/1/file-preview)",
        "title": "安装指南.md",
        "metadata": {"score": 0.9},
    },
    {
        "content": "question:多久？ \nanswer:五秒。",
        "title": "安装指南.md",
        "metadata": {"position": 2},
    },
]


def test_the_node_and_the_api_give_the_same_chunks(server):
    assert rk.dify.chunks(json.dumps({"result": NODE})) == retriever(server)("q")
    assert rk.dify.chunks([{"content": None, "title": "a"}]) == [{"content": "", "title": "a"}]


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_a_file_of_node_results_is_scored(tmp_path, ending):
    results = {"found": NODE, "empty": [], "absent": None}
    rows = [CASE | {"query": query, "result": result} for query, result in results.items()]
    path = tmp_path / f"run.{ending}"
    path.write_text(
        json.dumps(rows) if ending == "json" else pd.DataFrame(rows).to_csv(index=False), "utf-8"
    )
    scores = rk.ruler(rk.dify.load(path)).study.runs[0].scores["retrieval_score"]
    assert scores.fillna(-1).tolist() == [1, 0, -1]


def test_a_local_dify_is_not_reached_through_a_proxy(server, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), KnowledgeApi) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "example.invalid")
        assert len(retriever(server, timeout=2)("q")) == 2


def test_it_can_be_called_from_an_async_function(server):
    async def search(query):
        return retriever(server)(query)

    assert rk.ruler(rk.collect([CASE], search)).table.loc[0, "retrieval_score"] == 1


def test_more_results_than_top_k_are_cut(server):
    assert len(retriever(server, search_method="hybrid_search", top_k=1)("q")) == 1


def test_a_segment_keeps_its_id():
    record = {"segment": {"id": "s1", "content": "A.", "document": {"id": "d1", "name": "a"}}}
    node = {"content": "A.", "title": "a", "metadata": {"segment_id": "s1", "document_id": "d1"}}
    assert rk.dify.chunks([record, node]) == [{"content": "A.", "title": "a", "id": "s1"}] * 2
