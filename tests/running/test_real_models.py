"""Runs against real models, on request: `pytest -m real_model -s tests/running`.

The local judge needs the `local` extra. The other test needs `llama-server` on the PATH, and
RAGASKIT_TEST_GGUF set to a chat model's file; the smallest will do.
"""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

import ragaskit as rk
from tests.running.nli_cases import AWKWARD, PLAIN
from tests.running.rows import codes

pytestmark = pytest.mark.real_model


def rows_of(cases):
    return [
        {"question": f"What holds ({n})?", "contexts": [context], "answer": text, "reference": text}
        for n, (context, text, _) in enumerate(cases)
    ]


def agreement(run, cases):
    right = run.scores.round().eq([label for *_, label in cases], axis="index").sum()
    print(f"\nright of {len(cases)}: {right.to_dict()}")
    return right


def test_the_local_judge_is_right_on_plain_prose_and_deterministic():
    study = rk.evaluate(rows_of(PLAIN), "local", replays=2)
    assert agreement(study.runs[0], PLAIN).min() >= 0.85 * len(PLAIN)
    assert study.runs[0].verdicts.equals(study.runs[1].verdicts)
    levels = rk.audit(study).to_dict()["levels"]
    assert [(level["scored"], level["noise_sd"]) for level in levels] == [(len(PLAIN), 0)] * 3


def test_the_local_judge_scores_every_awkward_answer_with_either_family():
    runs = [
        rk.evaluate(rows_of(AWKWARD), rk.Judge("local", prompts=family)).runs[0]
        for family in ("current", "legacy")
    ]
    agreement(runs[0], AWKWARD)
    assert runs[0].scores.notna().all(axis=None)
    assert runs[0].scores.equals(runs[1].scores)


@pytest.fixture
def llama_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", os.environ["RAGASKIT_TEST_GGUF"], "--port", str(port)]
    command += ["--host", "127.0.0.1", "-c", "4096", "-np", "1", "-t", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_replays_of_a_real_model_differ_and_can_be_audited(llama_server):
    judge = rk.Judge(
        "small", llama_server, workers=1, temperature=0.7, reply_format="schema", max_tokens=200
    )
    rows = rows_of(PLAIN[2:6])
    study = rk.evaluate(rows, judge, "context_precision", replays=3)
    print(study, report := rk.audit(study), sep="\n")
    assert set(codes(study)) <= {"truncated", "verdict_out_of_range"}
    assert study.scores["score"].count() >= 6
    assert study.verdicts["reason"].nunique() > len(rows)
    assert report.to_dict()["levels"][0]["noise_sd"] is not None
    assert study.runs[0].judge["tokens"]["prompt"] > 1000
