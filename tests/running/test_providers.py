"""Each stand-in plays what a provider documents, or what its users have reported."""

import json
import time

import pytest

import ragaskit as rk
from ragaskit.running import requests
from ragaskit.running.session import ask
from tests.running.rows import binary, codes, notes, scores
from tests.running.standin import HANG_UP, Handler, refusal, standin

ROWS = binary(4, 3)
RIGHT = [1, 1, 1, 0]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(requests, "FIRST_WAIT", 0.001)


def run(rule, rows=ROWS, metrics="context_recall", path="/v1", **options):
    with standin(rule) as server:
        judge = rk.Judge("judge", server.root + path, "a-test-key", **options)
        return rk.evaluate(rows, judge, metrics), server.calls


def claude_4_5(call):
    if "temperature" in call.body and "top_p" in call.body:
        return refusal(400, "`temperature` and `top_p` cannot both be specified for this model.")
    return None


def claude_4_7(call):
    for name in {"temperature", "top_p"} & call.body.keys():
        return refusal(400, f"`{name}` is deprecated for this model.")
    return None


def gpt_5(call):
    if "max_tokens" in call.body:
        return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if call.body.get("temperature", 1) != 1:
        return refusal(400, "Unsupported value: 'temperature' does not support 0.01.")
    return refusal(400, "Unsupported parameter: 'top_p'.") if "top_p" in call.body else None


def small_vllm(call):
    if call.tokens + call.body.get("max_tokens", 0) > 4096:
        return refusal(400, "This model's maximum context length is 4096 tokens.")
    return None


def qwen_3(call):
    if call.body.get("enable_thinking") is not False:
        return refusal(
            400, "parameter.enable_thinking must be set to false for non-streaming calls"
        )
    return None


OUT = "left out"


@pytest.mark.parametrize(
    ("rule", "adapted"),
    [
        (claude_4_5, {"top_p": OUT}),
        (claude_4_7, {"top_p": OUT, "temperature": OUT}),
        (
            gpt_5,
            {"max_tokens": OUT, "max_completion_tokens": 4096, "temperature": OUT, "top_p": OUT},
        ),
        (small_vllm, {"max_tokens": OUT}),
        (qwen_3, {"enable_thinking": False}),
    ],
)
def test_the_defaults_work_after_adapting_once_and_the_change_is_recorded(rule, adapted):
    study, calls = run(rule, workers=1)
    assert list(scores(study)) == RIGHT
    assert len(calls) <= len(ROWS) + 3
    assert (
        study.runs[0].judge["adapted"] == adapted == rk.load("ragaskit.db").runs[0].judge["adapted"]
    )
    assert "adapted" in notes(study)
    assert list(scores(run(rule, prompts="legacy")[0])) == RIGHT


def test_a_prompt_too_long_for_the_window_changes_nothing_for_the_others():
    rows = [ROWS[0] | {"retrieved_contexts": ["Long. " * 4000]}, ROWS[1]]
    study, calls = run(small_vllm, rows, workers=1, max_tokens=500)
    assert (codes(study), calls[-1].body["max_tokens"]) == (["rejected"], 500)


def test_an_option_is_sent_left_out_when_none_and_never_dropped_in_silence():
    _, calls = run(lambda call: None, options={"seed": 3, "temperature": None})
    assert calls[0].body["seed"] == 3 and "temperature" not in calls[0].body
    with pytest.raises(rk.RagaskitError, match="refuses seed"):
        run(lambda call: refusal(400, "Unknown parameter: seed"), options={"seed": 3})


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_an_azure_deployment_is_reached_by_either_address(ending):
    path = f"/openai/deployments/judge{ending}?api-version=2024-10-21"
    study, calls = run(
        lambda call: None, metrics="answer_relevancy", path=path, embedding_model="e"
    )
    assert not codes(study)
    assert {(call.path, call.headers["api-key"]) for call in calls} == {
        ("/openai/deployments/judge/chat/completions?api-version=2024-10-21", "a-test-key"),
        ("/openai/deployments/e/embeddings?api-version=2024-10-21", "a-test-key"),
    }


QUOTA = "You exceeded your current quota."


@pytest.mark.parametrize(
    "fault",
    [
        refusal(429, "Allocated quota exceeded.", code="insufficient_quota"),
        refusal(429, f"{QUOTA} See error-code#token-limit", code="insufficient_quota"),
        refusal(402, "Retry after in-flight requests settle.", {"Retry-After": 0}, code=402),
        (200, {"error": {"code": 429, "message": "Provider returned error"}}, {}),
        (200, {"choices": [{"finish_reason": "error", "error": {"code": 502}}]}, {}),
        HANG_UP,
    ],
)
def test_a_passing_fault_is_waited_out_even_on_the_first_request(fault):
    study, calls = run(lambda call: fault if call.number == 1 else None, workers=1)
    assert (list(scores(study)), len(calls)) == (RIGHT, 5)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (refusal(429, QUOTA, code="insufficient_quota"), "no credit"),
        (refusal(429, "Free allocated quota exceeded.", code="insufficient_quota"), "no credit"),
        (refusal(429, "余额不足，请充值。", code="1113"), "no credit"),
        (refusal(400, "Your credit balance is too low."), "no credit"),
        ((400, [{"error": {"message": "Please pass a valid API key"}}], {}), "refused the key"),
    ],
)
def test_a_final_fault_stops_the_run_at_once(fault, message):
    seen = []
    with pytest.raises(rk.RagaskitError, match=message):
        run(lambda call: seen.append(call) or fault, binary(50, 3), workers=1)
    assert len(seen) <= 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda call: refusal(403, "Your input was flagged"), "rejected: HTTP 403: Your input"),
        (lambda call: call.says(None, finish_reason="content_filter"), "rejected: stopped by"),
        (lambda call: call.says(None, message={"refusal": "I can't."}), "rejected: I can't."),
        (
            lambda call: (
                200,
                {"error": {"code": 400, "message": "No", "metadata": {"raw": "long"}}},
                {},
            ),
            "rejected: HTTP 400: No: long",
        ),
    ],
)
def test_one_refused_row_is_only_that_row_and_keeps_the_servers_cause(answer, cause):
    study, calls = run(lambda call: answer(call) if call.number == 1 else None, workers=1)
    assert study.scores["cause"][0].startswith(cause)
    assert (list(scores(study)[1:]), len(calls)) == (RIGHT[1:], 4)


def test_thinking_that_is_counted_only_in_the_total_is_paid_for_too():
    study, _ = run(lambda call: call.says(call.ruling, {"total_tokens": call.tokens + 950}))
    assert study.runs[0].judge["tokens"]["completion"] == 4 * 950


@pytest.mark.parametrize(
    ("window", "counted"), [(4096, 4096), (4096, 2050), (2048, 1026), (3000, 3000)]
)
def test_a_prompt_that_the_server_cut_gets_no_score(window, counted):
    def ollama(call):
        return call.says(call.ruling, {"prompt_tokens": counted}) if call.tokens > window else None

    rows = [ROWS[0] | {"retrieved_contexts": ["It is so. " * 1500]}, ROWS[1]]
    study, _ = run(ollama, rows)
    assert list(study.scores["cause"].fillna("")) == [f"prompt_cut: {counted:,} tokens", ""]
    assert "context length" in " ".join(rk.audit(study).to_text().split())


def test_a_prompt_that_merely_has_the_size_of_a_window_is_scored():
    first = []

    def counting(call):
        first.append(call.tokens)
        return call.says(call.ruling, {"prompt_tokens": 2048 + call.tokens - first[0]})

    assert list(scores(run(counting, ROWS[:1])[0])) == [1]


@pytest.mark.parametrize("metric", ["faithfulness", "context_recall"])
def test_a_verdict_repeated_in_place_of_another_gives_no_score(metric):
    def repeating(call):
        ((name, entries),) = json.loads(call.ruling).items()
        if isinstance(entries[0], dict):
            entries = [entries[0]] * len(entries)
        return call.says(json.dumps({name: entries}))

    def row(text):
        return {"question": text, "answer": text, "reference": text, "contexts": ["Cats purr."]}

    study, _ = run(repeating, [row("Cats purr. Dogs fly."), row("Cats purr. Cats purr.")], metric)
    assert (codes(study), scores(study)[1]) == (["verdicts_repeated"], 1)


class SocksHandler(Handler):
    """Agrees to any connection, and then plays the server behind it too."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.server.host = self.rfile.read(self.rfile.read(5)[4] + 2)[:-2]
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()


@pytest.fixture
def through(monkeypatch):
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def evaluate(variable, scheme, proxy):
        monkeypatch.setenv(variable, f"{scheme}127.0.0.1:{proxy.server_port}")
        judge = rk.Judge("m", "http://judge.invalid/v1")
        return rk.evaluate(ROWS, judge, "context_recall", store=None)

    return evaluate


@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "http://"), ("HTTP_PROXY", "")])
def test_a_proxy_is_used(through, variable, scheme):
    with standin() as proxy:
        assert list(scores(through(variable, scheme, proxy))) == RIGHT
    assert proxy.calls[0].path == "http://judge.invalid/v1/chat/completions"


def test_a_socks_proxy_is_used_and_an_unknown_kind_is_refused(through):
    with standin() as proxy:
        proxy.RequestHandlerClass = SocksHandler
        assert list(scores(through("ALL_PROXY", "socks5://", proxy))) == RIGHT
        assert proxy.host == b"judge.invalid"
        with pytest.raises(rk.RagaskitError, match="or socks5://"):
            through("ALL_PROXY", "socks://", proxy)


@pytest.mark.parametrize("status", [200, 500])
def test_a_reply_over_the_limit_is_not_read(monkeypatch, status):
    def endless(call):
        return (status, {"text": "x" * 2**20}, {}) if "Question 1?" in call.prompt else None

    monkeypatch.setattr("ragaskit.running.clients.REPLY_BYTES", 2**20)
    study, _ = run(endless)
    assert study.scores["cause"][0] == "rejected: the reply is over the limit of 1 MB"
    assert list(scores(study)[1:]) == RIGHT[1:]


def test_generated_questions_are_kept_and_another_script_is_a_warning():
    def english(call):
        asked = {"question": "What is an API key?", "noncommittal": 0}
        return None if "input" in call.body else call.says(json.dumps(asked))

    rows = [{"question": q, "answer": "A secret."} for q in ("什么是 API key？", "What is a key?")]
    study, _ = run(english, rows, "answer_relevancy")
    assert list(study.verdicts["statement"]) == ["What is an API key?"] * 6
    assert "What is an API key?" in str(study.question(1))
    found = rk.audit(study.save("study.csv")).findings.set_index("code")
    assert found.loc["questions_in_another_script", "questions"] == ["1"]


def test_plain_prompts_get_their_replies_in_order():
    def echo(call):
        time.sleep(0.05 if call.prompt == "a" else 0)
        return refusal(400, "No.") if call.prompt == "b" else call.says(call.prompt.upper())

    with standin(echo) as server:
        assert ask(rk.Judge("m", server.url), ["a", "b", "c"]) == ["A", None, "C"]


@pytest.mark.parametrize("family", ["current", "legacy"])
def test_a_text_that_cannot_be_embedded_costs_only_its_own_row(family):
    def picky(call):
        is_refused = any("c2" in text for text in call.body.get("input", ()))
        return refusal(400, "The text is too long.") if is_refused else None

    study, _ = run(picky, metrics="answer_similarity", prompts=family)
    assert list(study.scores["cause"].notna()) == [False, True, False, False]
    assert codes(study) == ["rejected"]


def test_embeddings_that_keep_failing_give_each_row_the_cause():
    study, _ = run(lambda call: refusal(500, "Down."), metrics="answer_similarity", retries=1)
    assert codes(study) == ["server_error"] * len(ROWS)


def test_a_schema_is_sent_when_asked_for_and_never_dropped():
    _, calls = run(lambda call: None, reply_format="schema")
    assert calls[0].body["response_format"]["type"] == "json_schema"
    with pytest.raises(rk.RagaskitError, match="refuses response_format"):
        run(lambda call: refusal(400, "Unknown parameter: response_format"), reply_format="schema")
