"""The readers of cells and tables, against Python's own printers and against noise."""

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
from ragaskit.readers.printed_lists import parse_printed, read_list, read_lists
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
    lambda items: json.dumps(items, indent=2),
    lambda items: json.dumps(items, ensure_ascii=False, separators=(",", ":")),
    lambda items: "[" + "\n ".join(map(repr, items)) + "]",
    lambda items: repr([np.str_(item) for item in items]),
    lambda items: repr([{"id": 1, "text": item} for item in items]),
]
LITERALS = st.recursive(
    AWKWARD | st.none() | st.booleans() | st.integers() | st.floats(-9, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(AWKWARD, inner, max_size=3),
    max_leaves=6,
)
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
@given(st.lists(st.none() | st.lists(AWKWARD, max_size=2), min_size=1, max_size=4), st.data())
def test_cells_that_repeat_come_back_in_their_places(distinct, data):
    lists = data.draw(st.lists(st.sampled_from(distinct), min_size=1))
    column = pd.Series([None if items is None else repr(items) for items in lists], dtype="str")
    assert pa.array(read_lists(column, column)).to_pylist() == lists


@quick
@given(st.dictionaries(AWKWARD, LITERALS, max_size=4), st.sampled_from([repr, json.dumps]))
def test_any_printed_dict_comes_back(fields, printer):
    assert parse_printed(printer(fields)) == fields


@pytest.mark.parametrize(
    "cell", ["['it's', 'he's']", "['a': 1]", "{'a': 1, 'b'}", "['a'}", "['a '<b>' tag']"]
)
def test_a_broken_list_is_refused(cell):
    with pytest.raises(rk.RagaskitError, match=r"broken|cut off"):
        parse_printed(cell)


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
        ("[Document(page_content='a', metadata={'at': datetime.date(2026, 1, 2)})]", ["a"]),
        ("[{'text': 'a', 'kind': <Kind.TEXT: '1'>}]", ["a"]),
        ('[\n  "\\u5408\\u540C a\\/b \\uD83D\\uDE00"\n]', ["合同 a/b 😀"]),
        (r"['caf\xE9 \u540C', '\U0010fffd']", ["café 同", "\U0010fffd"]),
        (r"['C:\users\U0011ffff']", [r"C:\users\U0011ffff"]),
        ("[{'text': 'a', 'page': <NA>, 'type': <class 'str'>}]", ["a"]),
        *((word, None) for word in ("nan", "N/A", "-", "无")),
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


QUESTIONS = st.lists(
    st.tuples(
        st.text("ab ,;'\"|\t\n合é", max_size=8),
        st.lists(AWKWARD, max_size=3),
        st.none() | st.sampled_from([0, 0.25, 1 / 3, 1]),
    ),
    min_size=1,
    max_size=6,
)
SAVERS = {
    "commas.csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons.csv": lambda table, path: table.to_csv(path, sep=";", decimal=","),
    "wide.tsv": lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "columns.json": lambda table, path: table.to_json(path),
    "lines.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "table.parquet": lambda table, path: table.to_parquet(path),
}


@quick
@given(QUESTIONS, st.sampled_from(list(SAVERS)))
def test_a_well_formed_table_is_never_refused_or_misread(tmp_path, drawn, name):
    rows = [(f"Why {at}{text}?", lists, score) for at, (text, lists, score) in enumerate(drawn)]
    rows.append(("And last?", ["a"], 0.5))
    table = pd.DataFrame(rows, columns=["user_input", "retrieved_contexts", "faithfulness"])
    SAVERS[name](table, tmp_path / name)
    (run,) = rk.load(tmp_path / name).runs
    assert run.rows["user_input"].tolist() == table["user_input"].tolist()
    assert run.rows["retrieved_contexts"].tolist() == table["retrieved_contexts"].tolist()
    np.testing.assert_allclose(run.scores["faithfulness"], table["faithfulness"])


def assert_is_sound_or_refused_by_name(path):
    try:
        runs = rk.load(path).runs
    except rk.RagaskitError as error:
        assert path.name in str(error)
        return
    for run in runs:
        assert len(run) == len(run.scores) > 0
        assert run.rows["question_id"].notna().all()
        assert set(run.fingerprints) == {"testset", "retrieval", "answers"}


@quick
@given(st.lists(NAMES, min_size=1, max_size=5), st.lists(st.lists(CELLS, max_size=5), max_size=6))
def test_no_table_gives_a_traceback(tmp_path, header, rows):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *(row[: len(header)] for row in rows)])
    assert_is_sound_or_refused_by_name(tmp_path / "a.csv")


@quick
@given(TREES | st.lists(st.dictionaries(NAMES, TREES, max_size=4), max_size=3))
def test_no_json_gives_a_traceback(tmp_path, tree):
    assert_is_sound_or_refused_by_name(write(tmp_path, json.dumps(tree), "a.json"))
