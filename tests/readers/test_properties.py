"""The readers of cells and tables, against Python's own printers and against noise."""

import contextlib
import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ragaskit as rk
from ragaskit.readers.cells import read_scores
from ragaskit.readers.printed_lists import read_list, read_lists, split_plain_lists
from tests.readers.helpers import write

quick = settings(
    max_examples=100,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
AWKWARD = st.text("ab '\"\\,[]\n\tn合\xa0😀", max_size=8)
PRINTERS = [
    repr,
    json.dumps,
    lambda items: json.dumps(items, ensure_ascii=False, separators=(",", ":")),
    lambda items: "[" + "\n ".join(map(repr, items)) + "]",
    lambda items: repr([np.str_(item) for item in items]),
    lambda items: repr([{"id": 1, "text": item} for item in items]),
]
HEADER = (
    "id,question,answer,contexts,reference,faithfulness,a_faithfulness,b_faithfulness,config,run,"
    "metric,score,error,judge,category,rows,mean,q1,q2,0,1,inputs,ragaskit_run,replay,"
)
NAMES = st.sampled_from(HEADER.split(","))
CELLS = NAMES | st.sampled_from(
    ["0.5", "1", "50%", "Why?", "['a']", "['a", "pass", " ", '{"a":1}', "Total"]
)
TREES = st.recursive(
    CELLS | st.none() | st.booleans() | st.sampled_from([0, 0.5, 7, float("nan"), 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=15,
)


@quick
@given(st.lists(st.tuples(st.lists(AWKWARD, max_size=4), st.sampled_from(PRINTERS)), min_size=1))
def test_any_printed_list_comes_back(cases):
    column = pd.Series([printer(items) for items, printer in cases], dtype="str")
    assert read_lists(column, column).tolist() == [items for items, _ in cases]


@quick
@given(
    st.lists(st.none() | AWKWARD | st.text("'\", \\na", max_size=9).map("[{}]".format), min_size=2)
)
def test_the_quick_split_agrees_with_the_careful_one(cells):
    lists = split_plain_lists(pa.array(cells, pa.large_string())[1:]).to_pylist()
    for cell, items in zip(cells[1:], lists, strict=True):
        assert items is None or items == read_list(cell)


@quick
@given(st.lists(AWKWARD, min_size=1, max_size=3), st.data())
def test_a_cut_off_list_is_never_read_as_a_shorter_one(items, data):
    printed = repr(items)
    with pytest.raises(ValueError, match="cut off"):
        read_list(printed[: data.draw(st.integers(1, len(printed) - 1))])


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ("[1] The lease ends.", ["[1] The lease ends."]),
        ("[Source: a.pdf] text", ["[Source: a.pdf] text"]),
        ("[3, 14]", ["3", "14"]),
        ("[['a', 'b'], None]", ["a", "b", ""]),
        ('["a"，"b，c"、"d"]', ["a", "b，c", "d"]),
        ("array(['a', 'b'], dtype=object)", ["a", "b"]),
        ("[Document(metadata={'text': 'x'}, page_content='a')]", ["a"]),
        ("[{'content': 'a', 'score': np.float32(0.5)}]", ["a"]),
        ("[__import__('os').getcwd()]", ["[__import__('os').getcwd()]"]),
        ("nan", None),
    ],
)
def test_other_cells(cell, items):
    assert read_list(cell) == items


@quick
@given(st.lists(st.floats(0, 1), min_size=1), st.sampled_from([".", ","]))
def test_any_printed_score_comes_back(numbers, point):
    cells = pd.Series([*(repr(number).replace(".", point) for number in numbers), "N/A"])
    assert read_scores(cells).known.tolist() == numbers


@quick
@given(st.lists(st.none() | st.text("0159.,%e-/ n[]٣１", max_size=7), min_size=1))
def test_a_score_cell_is_a_finite_number_or_missing(cells):
    scores = read_scores(pd.Series(cells, dtype="str"))
    assert np.isfinite(scores.known).all()
    assert np.isnan(scores.values[scores.unreadable.index.to_numpy(int)]).all()


def assert_is_sound_or_refused(path):
    with contextlib.suppress(rk.RagaskitError):
        for run in rk.load(path).runs:
            assert len(run) == len(run.scores) > 0
            assert run.rows["question_id"].notna().all()
            assert set(run.fingerprints) == {"testset", "retrieval", "answers"}


@quick
@given(st.lists(NAMES, min_size=1, max_size=5), st.lists(st.lists(CELLS, max_size=5), max_size=6))
def test_no_table_gives_a_traceback(tmp_path, header, rows):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *(row[: len(header)] for row in rows)])
    assert_is_sound_or_refused(tmp_path / "a.csv")


@quick
@given(TREES | st.lists(st.dictionaries(NAMES, TREES, max_size=4), max_size=3))
def test_no_json_gives_a_traceback(tmp_path, tree):
    assert_is_sound_or_refused(write(tmp_path, json.dumps(tree), "a.json"))
