"""The constructed example holds the totals that the README and the notebooks quote."""

import ast
import itertools
import runpy
from pathlib import Path

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.references import compound_points

DATA = Path(__file__).parent.parent / "data"
LEGAL = DATA / "legal"
INPUTS = ["user_input", "retrieved_contexts", "response", "reference", "category"]
METRICS = ["context_recall", "context_precision", "faithfulness", "answer_relevancy"]
SAME_QUESTIONS = ["dense", "hybrid/run1", "hybrid/run2", "hybrid_rerank"]
PASSED = [1, 4, 6, 9, 12, 15, 19]


def results(name):
    table = pd.read_csv(LEGAL / "results" / f"{name}.csv")
    return table.set_axis(table.index + 1)


def tables_in(folder):
    return {
        path.relative_to(folder): path.read_bytes().replace(b"\r\n", b"\n")
        for path in folder.rglob("*.csv")
    }


def test_the_generator_makes_the_committed_files(tmp_path):
    runpy.run_path(str(DATA / "make_legal.py"))["main"](tmp_path)
    assert tables_in(tmp_path) == tables_in(LEGAL)


@pytest.mark.parametrize(
    ("name", "recall", "precision"),
    [
        ("dense", "0.3500", "0.292"),
        ("hybrid/run1", "0.3833", "0.39"),
        ("hybrid/run2", "0.3500", "0.41"),
        ("hybrid_rerank", "0.3500", "0.380"),
    ],
)
def test_totals_of_the_23_questions(name, recall, precision):
    table = results(name)
    assert list(table.columns) == INPUTS + METRICS
    assert f"{table.context_recall.mean():.4f}" == recall
    assert f"{table.context_precision.mean():.{len(precision) - 2}f}" == precision
    assert table.index[table.context_recall == 1].tolist() == PASSED
    assert table.index[table.context_recall.isna()].tolist() == [21, 22, 23]
    assert table.index[table.reference.isna()].tolist() == [21, 22, 23]
    assert table.context_precision.loc[21:].tolist() == [0, 0, 0]


def test_the_hybrid_runs_differ_only_in_the_judge():
    first, second = results("hybrid/run1"), results("hybrid/run2")
    assert first[INPUTS].equals(second[INPUTS])
    moved = (second[METRICS].mean() - first[METRICS].mean()).abs().round(3)
    assert (moved.faithfulness, moved.answer_relevancy) == (0.043, 0.040)
    partial = first.context_recall[first.context_recall.between(0, 1, inclusive="neither")]
    assert partial.tolist() == [2 / 3]


def test_configurations_share_no_contexts_or_answers():
    tables = map(results, ["dense", "hybrid/run1", "hybrid_rerank"])
    for a, b in itertools.combinations(tables, 2):
        assert (a.retrieved_contexts != b.retrieved_contexts).all()
        assert (a.response != b.response).all()


def test_precision_is_attainable_for_five_contexts():
    attainable = {
        sum(sum(hits[: k + 1]) / (k + 1) * hits[k] for k in range(5)) / (sum(hits) + 1e-10)
        for hits in itertools.product([0, 1], repeat=5)
    }
    for table in map(results, [*SAME_QUESTIONS, "dense_30q"]):
        assert {len(ast.literal_eval(cell)) for cell in table.retrieved_contexts} == {5}
        assert set(table.context_precision) <= attainable


def test_17_references_are_compound():
    assert sum(bool(compound_points(text)) for text in results("dense").reference.dropna()) == 17


def test_the_posts_table_can_only_come_from_the_other_test_set():
    other = results("dense_30q")
    assert other.user_input.nunique() == 30
    assert not set(other.user_input) & set(results("dense").user_input)
    assert (round(other.faithfulness.mean(), 3), other.context_recall.sum()) == (0.802, 24)
    for name in SAME_QUESTIONS:
        assert not {0.802, 0.8, 0.4} & set(results(name)[METRICS].mean().round(3))


def test_the_test_set_is_hybrids_inputs():
    testset = pd.read_csv(LEGAL / "testset.csv")
    assert testset.equals(results("hybrid/run1")[INPUTS].reset_index(drop=True))


def test_question_4_flips_once_with_the_same_reason():
    study = rk.load(LEGAL / "replays.csv")
    assert [run.scores.context_recall.sum() for run in study.runs] == [7, 7, 6, 7, 7]
    assert len(study.verdicts) == 5 * 20
    assert set(study.scores.cause.dropna()) == {"empty_reference"}
    rulings = study.question(4).verdicts
    assert (rulings.verdict.tolist(), rulings.reason.nunique()) == ([1, 1, 0, 1, 1], 1)
    first = rk.load(LEGAL / "results" / "hybrid" / "run1.csv").runs[0]
    assert all(run.fingerprints == first.fingerprints for run in study.runs)
