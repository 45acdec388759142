"""`Study.save` writes a table that `load` reads back whole."""

import csv
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ragaskit as rk
from ragaskit.study.run import VERDICT_COLUMNS
from tests.readers.helpers import frame

ENDINGS = [".csv", ".parquet"]


@pytest.fixture
def study():
    rich = frame().assign(
        id=["007", "=1+1", "甲"],
        user_input=["=HYPERLINK('x')", "'quoted'", "Average"],
        response=["-1", "", "合同应当\r\n包含标的。"],
        category=["@lease", "sale", None],
        latency=[0.5, 1.5, None],
        year=[2020, 2021, 2022],
        is_hard=[True, False, True],
        **{"=rating": [5, 4, 30]},
    )
    first, second, bare = rk.load({
        "+dense": [rich, rich.assign(faithfulness=[0.1 + 0.2, 1e-12, 1])],
        "512": {"context_recall": [0, 1]},
    }).runs  # fmt: skip
    first = replace(
        first,
        causes=pd.DataFrame({"context_recall": [None, "timeout", None]}),
        shared=pd.DataFrame({"faithfulness": [True, False, True]}),
        verdicts=pd.DataFrame([(2, "faithfulness", "标的", 0, "=no")], columns=VERDICT_COLUMNS),
        judge={"model": "m", "sampling": {"temperature": 0}},
        settings={"top_k": 5},
    )
    return rk.Study((first, second, bare))


def cells(table):
    return {
        name: [
            cell if isinstance(cell, list) or pd.notna(cell) else None for cell in column.tolist()
        ]
        for name, column in table.items()
    }


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_study_comes_back_whole(study, tmp_path, ending):
    again = rk.load(study.save(tmp_path / f"study{ending}"))
    for before, after in zip(study.runs, again.runs, strict=True):
        for field in ("config", "replay", "judge", "settings", "fingerprints"):
            assert getattr(after, field) == getattr(before, field)
        for table in ("rows", "scores", "causes", "shared", "verdicts"):
            assert cells(getattr(after, table)) == cells(getattr(before, table))
    assert "question_id" not in again.runs[2].origin.columns  # its rows still pair by position
    assert len(again.select("+dense", year=2021).runs[0]) == 1


def test_no_cell_of_a_csv_file_starts_like_a_formula(study, tmp_path):
    with study.save(tmp_path / "study.csv").open(encoding="utf-8-sig", newline="") as file:
        starts = {cell[:1] for row in csv.reader(file) for cell in row}
    assert not starts & set("=+-@\t\r")


def test_a_trip_through_a_spreadsheet(study, tmp_path):
    table = pd.read_csv(study.save(tmp_path / "study.csv"), dtype={"question_id": str})
    table.to_csv(tmp_path / "european.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    table.to_excel(tmp_path / "book.xlsx", index=False)
    for name in ("european.csv", "book.xlsx"):
        again = rk.load(tmp_path / name)
        assert [run.fingerprints for run in again.runs] == [run.fingerprints for run in study.runs]
        assert again.runs[0].scores.equals(study.runs[0].scores)


def test_blank_rows_in_an_export_are_passed_over(study, tmp_path):
    path = study.save(tmp_path / "study.csv")
    path.write_bytes(path.read_bytes() + b"\r\n  \r\n,,,\r\n")
    assert cells(rk.load(path).scores) == cells(study.scores)


def test_a_column_added_to_an_export_can_be_named(study, tmp_path):
    table = pd.read_csv(study.save(tmp_path / "study.csv")).assign(mine=0.5)
    again = rk.load(table, {"mine": "politeness", "faithfulness": "ignore"})
    assert list(again.runs[2].scores) == ["context_recall", "politeness"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('""format"": 1', '""format"": 2', "export format 2; upgrade"),
        ('""metrics""', '""other""', "is damaged"),
        ('""causes"": {', '""causes"": [', "is damaged"),
        ("ragaskit_row", "other", "'ragaskit_row' is gone"),
    ],
)
def test_a_damaged_or_newer_export_is_refused(study, tmp_path, old, new, cause):
    path = study.save(tmp_path / "study.csv")
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(rk.RagaskitError, match=cause):
        rk.load(path)


def test_saving_never_overwrites_an_input_or_guesses_a_format(tmp_path):
    frame().to_csv(tmp_path / "in.csv")
    study = rk.load(tmp_path / "in.csv")
    for name, cause in [("in.csv", "one of the inputs"), ("out.xlsx", "must be one of")]:
        with pytest.raises(rk.RagaskitError, match=cause):
            study.save(tmp_path / name)


TEXT = st.text("a=+-@'\", ;\r\n\t\\[#合😀", min_size=1, max_size=5)


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(TEXT, st.lists(TEXT, max_size=2)), min_size=1, max_size=4))
def test_any_text_comes_back(tmp_path, rows):
    study = rk.load([{"question": "Why?", "answer": a, "contexts": c} for a, c in rows])
    for ending in ENDINGS:
        again = rk.load(study.save(tmp_path / f"study{ending}"))
        assert cells(again.rows) == cells(study.rows)
