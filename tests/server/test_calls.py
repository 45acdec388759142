import re
import subprocess
import sys

import pytest

import ragaskit as rk
from ragaskit.cli.launch import serve
from ragaskit.cli.options import Parser
from ragaskit.server.workspace import Workspace, chat_assistant

KB = {"kb_id": "example"}
DIALOGUES = {"test_dialogues": [{"question": "How do I clean the tank?", "context": "法律咨询"}]}


def names(card):
    return [dimension["name"] for dimension in card["dimensions"]]


def test_a_knowledge_base_is_graded_as_in_python_and_kept(server):
    card = server.call("knowledge-base", KB).json()
    own = rk.scorecards.knowledge_base(server.folder / "knowledge" / "example.csv")
    assert (card["overall_score"], card["target_id"]) == (own.overall_score, "example")
    assert server.call(f"report/{card['evaluation_id']}").json() == card
    chinese = server.call(f"report/{card['evaluation_id']}", params={"lang": "zh-CN"}).json()
    assert names(chinese) == ["权威性", "内容质量", "结构完整性"]
    less = {"include_authority": False, "include_quality": False}
    assert names(server.call("knowledge-base", KB | less).json()) == ["structure"]


def test_the_built_in_assistant_is_graded_and_named(server):
    card = server.call("expert?lang=zh", KB).json()
    report = card["raw_data"]["quality_report"]
    assert names(card) == ["相关性", "完整性", "准确性", "响应速度"]
    assert (card["questions"], "BM25" in card["summary"]) == (20, True)
    assert report["pass_rate"] == 100 * card["measures"]["pass_rate"] > 80


@pytest.mark.parametrize("expert", ["quoting", "chat"])
def test_a_function_or_a_chat_endpoint_is_asked(server, expert):
    card = server.call("expert", KB | {"expert_id": expert, "num_tests": 3}).json()
    assert (card["scored"], card["measures"]["expert_id"]) == (3, expert)
    if expert == "quoting":
        assert card["raw_data"]["quality_report"]["avg_response_time_ms"] >= 10


def test_questions_are_answered_and_judged_and_the_summary_combines_all(server):
    judged = server.call("llm-judge?lang=zh", KB | DIALOGUES).json()
    assert names(judged) == ["准确性", "相关性", "同理心", "可行性", "完整性", "安全性"]
    assert {dimension["max_score"] for dimension in judged["dimensions"]} == {100}
    (server.folder / "knowledge" / "手册").mkdir()
    (server.folder / "knowledge" / "手册" / "a.md").write_text("# 保养\n每月清洗滤网。", "utf-8")
    assert server.call("summary/手册").status_code == 404
    base = server.call("knowledge-base", {"kb_id": "手册"}).json()["overall_score"]
    assert server.call("summary/手册").json()["expert_quality"]["score"] is None
    expert = server.call("expert", {"kb_id": "手册"}).json()["overall_score"]
    summary = server.call("summary/手册").json()
    assert [summary[name]["score"] for name in ("knowledge_base", "expert_quality")] == [
        base,
        expert,
    ]
    assert summary["overall_score"] == pytest.approx((base + expert) / 2)


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("knowledge-base", {"kb_id": "absent"}, 404, "example"),
        ("knowledge-base", {"kb_id": "../knowledge/example"}, 404, "no knowledge base"),
        ("report/..%2Fassistants", None, 404, "nothing at"),
        ("report/assistant-20250101-0123abcd", None, 404, "no report"),
        ("expert", KB | {"expert_id": "bots:quoting"}, 404, "names no assistant"),
        ("expert", KB | {"num_tests": 201}, 422, "200"),
        ("expert", KB | {"base_url": "x"}, 422, "base_url"),
        ("llm-judge", KB | {"test_dialogues": [{"question": " "}]}, 422, "question"),
        ("knowledge-base", {"kb_id": "x" * 2**21}, 413, "1 MB"),
        ("expert", KB | {"expert_id": "broken"}, 502, "ConnectionError: no index in index"),
        ("llm-judge", KB | DIALOGUES | {"expert_id": "broken"}, 502, "ConnectionError"),
        ("llm-judge", KB | DIALOGUES | {"expert_id": "situated"}, 502, "told 法律咨询"),
        ("expert", KB | {"expert_id": "absent"}, 502, "cannot be loaded"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_is_json_with_its_cause(server, route, body, status, cause):
    response = server.call(route, body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_a_broken_or_endless_body_is_refused(server):
    headers = {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json"}
    for data, status in ((b"{", 422), (b"\xff\xfe{", 422), (iter([b" " * 2**20] * 3), 413)):
        assert server.call("expert", data=data, headers=headers).status_code == status


def test_a_judge_that_fails_is_a_502(server, mock):
    mock.reset(api_key="another")
    try:
        response = server.call("llm-judge", KB | DIALOGUES)
    finally:
        mock.reset()
    assert (response.status_code, "refused the key" in response.json()["detail"]) == (502, True)


def test_a_judge_that_cannot_write_the_questions_is_a_502_with_the_cause(server, mock):
    mock.reset(fault="400")
    try:
        response = server.call("expert", KB | {"num_tests": 1})
    finally:
        mock.reset()
    assert (response.status_code, "injected" in response.json()["detail"]) == (502, True)


def test_a_chat_endpoint_gets_the_situation_in_its_system_message(monkeypatch):
    def post(self, body):
        return 200, {
            "choices": [{"message": {"content": [m["content"] for m in body["messages"]]}}]
        }

    monkeypatch.setattr("ragaskit.retrieval.service.Service._post", post)
    answer = chat_assistant({"base_url": "http://127.0.0.1/v1", "model": "m", "system": "Help."})
    assert answer("Why?")["answer"] == ["Help.", "Why?"]
    assert answer("Why?", "法律咨询")["answer"] == ["Help.\n\n法律咨询", "Why?"]


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer wrong", "Bearer é", "Basic {key}"])
def test_every_call_and_page_needs_the_key(server, given):
    headers = {"Authorization": given.format(key=server.key)}
    response = server.call("knowledge-base", KB, headers=headers)
    assert (response.status_code, "key" in response.json()["detail"]) == (401, True)
    with server.session() as session:
        for page in ("/", "/docs", "/openapi.json", "/knowledge/example", f"/?key={server.key}"):
            assert session.get(server.url + page, headers=headers).status_code == 401


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {server.key}", "--seed", "0", "--max-examples", "10"]
    command += ["--checks", "not_a_server_error,response_schema_conformance"]
    command += ["--phases", "examples,fuzzing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Tested: 5", done.stdout)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[a", "not valid TOML"),
        ('a = "b"', "a table"),
        ('[a]\nmodel = "m"', "either base_url and model"),
        ('[a]\napi_key = "k"', "api_key_env"),
        ('[a]\nmodel = "m"\nbase_url = "localhost"', "http://"),
    ],
)
def test_a_slip_in_the_settings_stops_the_start(tmp_path, settings, message):
    (tmp_path / "assistants.toml").write_text(settings)
    with pytest.raises(rk.RagaskitError, match=message):
        Workspace(tmp_path)


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "ragaskit.server.app", raising=False)
    monkeypatch.delattr("ragaskit.server.app", raising=False)
    with pytest.raises(rk.RagaskitError, match=r"pip install .*\[server\]") as raised:
        serve(Parser("", "", [str(tmp_path)]))
    assert "/" in str(raised.value)
