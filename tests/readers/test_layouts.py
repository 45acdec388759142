"""Several configurations, replays or metrics in one table."""

import itertools

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from tests.readers.helpers import ROWS, layout, only_run, scores, write

QUESTIONS = [f"Question {n}?" for n in range(10)]


def crossed(**settings):
    combinations = itertools.product(QUESTIONS, *settings.values())
    table = pd.DataFrame(combinations, columns=["question", *settings])
    return table.assign(faithfulness=np.random.default_rng(0).random(len(table)))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"config": ["b", "a"]}, [("b", 1), ("a", 1)]),
        ({"whatever": ["x", "y"]}, [("x", 1), ("y", 1)]),
        ({"category": ["x", "y"]}, [("x", 1), ("y", 1)]),
        ({"judge": ["x", "y"]}, [("x", 1), ("y", 1)]),
        ({"mix": [0.3, 0.7]}, [("mix=0.3", 1), ("mix=0.7", 1)]),
        ({"run": [1, 2]}, [("results", 1), ("results", 2)]),
        ({"run": ["old", "new"]}, [("old", 1), ("new", 1)]),
        ({"system": ["a"], "seed": [42, 7]}, [("results", 1), ("results", 2)]),
        (
            {"llm": ["m"], "top_k": [3, 5], "trial": [1, 2]},
            [("top_k=3", 1), ("top_k=3", 2), ("top_k=5", 1), ("top_k=5", 2)],
        ),
        ({"retriever": ["dense"], "reranker": ["bge", None]}, [("bge", 1), ("results", 1)]),
    ],
)
def test_a_long_table(settings, expected):
    study = rk.load(crossed(**settings))
    assert layout(study) == [(config, replay, 10) for config, replay in expected]
    assert list(study.metrics) == ["faithfulness"]


def test_each_run_of_a_long_table_gets_its_own_scores_in_replay_order():
    table = crossed(config=["a", "b"], replay=["run10", "run2"])
    run = rk.load(table).runs[2]
    expected = table.query("config == 'b' and replay == 'run2'")["faithfulness"]
    assert run.scores["faithfulness"].tolist() == expected.tolist()
    assert run.rows["question_id"].tolist() == [str(n) for n in range(1, 11)]


def test_a_kind_of_question_is_not_a_configuration():
    assert len(only_run(crossed().assign(method=["lookup", "reasoning"] * 5))) == 10


def test_duplicates_are_not_split_by_a_column_that_varies_by_chance():
    twice = pd.concat([crossed()] * 2).assign(sources=np.random.default_rng(1).integers(3, 5, 20))
    assert len(only_run(twice)) == 20


def test_merged_cells_name_a_block_once():
    table = pd.concat([crossed()] * 2).assign(config=["a", *[None] * 9, "b", *[None] * 9])
    assert layout(rk.load(table)) == [("a", 1, 10), ("b", 1, 10)]


def test_a_long_table_without_questions():
    table = crossed(model=["x", "y"]).drop(columns="question")
    assert layout(rk.load(table)) == [("x", 1, 10), ("y", 1, 10)]


@pytest.mark.parametrize("form", ["{config}_{name}", "{name} ({config})", "{config}.{name}"])
def test_a_wide_table(form):
    cells = {"hybrid": ("A", 0.5), "hybrid_rerank": ("B", 0.25)}
    row = {"question": "Who?"} | {
        form.format(config=config, name=name): cell
        for config, own in cells.items()
        for name, cell in zip(["answer", "context_recall"], own, strict=True)
    }
    runs = rk.load([row]).runs
    assert {r.config: (r.rows["response"][0], r.scores["context_recall"][0]) for r in runs} == cells


def test_chinese_names_run_together_in_a_wide_table():
    runs = rk.load([{"问题": "谁？", "基线忠实度": 0.5, "优化后忠实度得分": 1}]).runs
    assert {run.config: run.scores["faithfulness"][0] for run in runs} == {"基线": 0.5, "优化后": 1}


def test_frames_concatenated_under_their_names():
    bare = pd.DataFrame({"faithfulness": [1, 0]})
    for axis in ("index", "columns"):
        study = rk.load(pd.concat({"dense": bare, "hybrid": bare}, axis=axis))
        assert layout(study) == [("dense", 1, 2), ("hybrid", 1, 2)]


def test_wide_replays_and_an_unlabelled_column():
    row = {"question": "Who?", "faithfulness_run1": 1, "faithfulness_run2": 0}
    assert layout(rk.load([row])) == [("results", 1, 1), ("results", 2, 1)]
    row = {"question": "Who?", "faithfulness": 0.5, "faithfulness_a": 1, "faithfulness_b": 0}
    assert [run.scores["faithfulness"][0] for run in rk.load([row]).runs] == [0.5, 1, 0]


def test_one_row_per_score_with_a_gap_and_a_setting():
    wide = crossed(top_k=[3, 5]).assign(context_recall=0.5, latency=2.5)
    stacked = wide.melt(["question", "top_k"], var_name="metric", value_name="score").drop(index=0)
    study = rk.load(stacked.assign(passed=stacked["score"] > 0.4))
    by_config = {run.config: run for run in study.runs}
    assert list(study.metrics) == ["faithfulness", "context_recall"]
    assert by_config["top_k=3"].scores.count().tolist() == [9, 10]
    assert (
        by_config["top_k=5"].scores["faithfulness"].tolist() == wide["faithfulness"][1::2].tolist()
    )


def test_a_row_per_metric_and_a_column_per_configuration(tmp_path):
    text = "id,metric,dense,hybrid\n1,faithfulness,0,1\n1,context_recall,0.5,0.25\n"
    study = rk.load(write(tmp_path, text))
    assert study.configs == ["dense", "hybrid"]
    assert scores(study.runs[1]) == {"faithfulness": [1], "context_recall": [0.25]}


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ({"results": {"a": ROWS, "b": ROWS}}, [("a", 1, 3), ("b", 1, 3)]),
        ([{"name": "a", "rows": ROWS}, {"name": "b", "rows": ROWS}], [("a", 1, 3), ("b", 1, 3)]),
        ({"a": [ROWS, ROWS], "b": ROWS}, [("a", 1, 3), ("a", 2, 3), ("b", 1, 3)]),
        ({"run_1": ROWS, "run_2": ROWS}, [("file", 1, 3), ("file", 2, 3)]),
        (
            [
                {"question": q, "tried": [{"system": s, "faithfulness": 1} for s in "ab"]}
                for q in QUESTIONS
            ],
            [("a", 1, 10), ("b", 1, 10)],
        ),
        (
            [
                {"question": q, "a": {"faithfulness": 1}, "b": {"faithfulness": 0}}
                for q in QUESTIONS
            ],
            [("a", 1, 10), ("b", 1, 10)],
        ),
    ],
)
def test_configurations_in_json(tmp_path, tree, expected):
    assert layout(rk.load(write(tmp_path, tree, "file.json"))) == expected
