"""What version 0.2.0 wrote still opens whole, and resumes without a call to the judge.

That version wrote the files in `files/0.2.0` by running `evaluate_all` against the mock judge.
`expected.json` is the `contents` that it read back from each. Never write them again.
"""

import json
import shutil
import socket
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import pytest
from ragas import metrics as legacy
from ragas.llms.base import InstructorBaseRagasLLM

import ragaskit as rk
from tests.running.rows import binary, varied

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

FILES = Path(__file__).parent / "files" / "0.2.0"
NAMED = [
    *("faithfulness", "answer_relevancy", "context_precision", "context_recall"),
    *("answer_correctness", "factual_correctness_recall", "answer_accuracy", "exact_match"),
]
LONGEST = 150


# The source of these two is part of their identity in the store.
def is_short(answer):
    return len(answer) < LONGEST


class Lenient(InstructorBaseRagasLLM):
    def __init__(self):
        self.model, self.temperature, self.calls = "lenient", 0.5, 0

    async def agenerate(self, prompt, response_model):
        self.calls += 1
        return response_model(reason="As always.", verdict=1)

    generate = None


def evaluate_all(url, own_llm, step=1):
    """Run each kind of judge and metric. A `step` of -1 reverses the rows."""
    judge = rk.Judge("mock", url, "none", workers=1)
    options = {"store": "study.db", "progress": False}
    first, second = varied(2, contexts=2)
    rows = [first | {"id": "a"}, second | {"id": "b"}][::step]
    rubric = rk.Rubric("brevity", {"score1_description": "Rambles."})
    rk.evaluate({"app": [first]}, judge, "context_recall", note="First", **options)
    settings = {"app": {"top_k": 2}}
    metrics = [*NAMED, rubric, is_short]
    rk.evaluate({"app": rows}, judge, metrics, replays=2, settings=settings, **options)

    strict = legacy.ContextRecall()
    strict.context_recall_prompt.instruction += " Be strict."
    warm = replace(judge, temperature=0.5, options={"seed": 1})
    rk.evaluate({"legacy": rows}, warm, [*NAMED[:3], strict], exclude=["a"], **options)
    rk.evaluate({"own": rows}, own_llm, "context_precision", **options)

    pair = {"old": binary(42, 4)[::step], "new": binary(42, 40)[::step]}
    rk.evaluate(pair, judge, "context_recall", baseline="old", until="settled", **options)


def contents(study):
    runs = {}
    for run in study.runs:
        found = {name: getattr(run, name) for name in ("judge", "settings", "fingerprints")}
        for name in ("scores", "causes", "shared", "verdicts"):
            table = getattr(run, name)
            found[name] = json.loads(table.to_json(orient="split", index=False))
        found["provenance"] = asdict(run.provenance)
        found["stopping"] = {metric: asdict(rule) for metric, rule in run.stopping.items()}
        found["scales"] = {name: [scale.low, scale.high] for name, scale in run.scales.items()}
        runs[f"{run.config} {run.replay}"] = found
    return runs


@pytest.fixture
def expected(tmp_path, monkeypatch):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("study.sqlite").rename("study.db")
    return json.loads(Path("expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ["study.db", "study.csv", "study.parquet"])
def test_a_store_and_its_exports_open_whole(expected, name):
    assert contents(rk.load(name)) == expected[name]


@pytest.mark.skipif(version("ragas") != "0.4.3", reason="another RAGAS is another judge")
def test_a_store_resumes_without_paying_again(expected, monkeypatch):
    def refuse(*arguments):
        raise rk.RagaskitError("the judge was called")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    own_llm = Lenient()
    evaluate_all(expected["url"], own_llm)
    assert contents(rk.load("study.db")) == expected["study.db"]

    # Reversed rows are new runs, which find each reply and embedding by its key.
    evaluate_all(expected["url"], own_llm, step=-1)
    assert rk.load("study.db").select("app").scores["score"].notna().all()
    assert own_llm.calls == 0
