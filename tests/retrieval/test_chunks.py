import json

import pandas as pd
import pytest

import ragaskit as rk
from ragaskit.retrieval.chunks import read_corpus

TABLE = pd.DataFrame(
    {
        "Title": ["安装", "Care"],
        "Section": ["Error", "Input"],
        "Page": [0, 2],
        "Content": ["长按。", "Wipe."],
    }
)
EXPECTED = [["长按。", "安装", "Error", "0"], ["Wipe.", "Care", "Input", "2"]]


def fields(source):
    return read_corpus(source)[["content", "title", "section", "page"]].to_numpy().tolist()


def test_files_give_the_same_chunks(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", sep=";", index=False, encoding="utf-16")
    TABLE.to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    TABLE.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    TABLE.to_parquet(tmp_path / "a.parquet")
    assert [fields(path) for path in tmp_path.iterdir()] == [EXPECTED] * 4


def test_metadata_may_be_nested_or_packed_in_a_cell(tmp_path):
    rows = [
        {"page_content": text, "metadata": {"source": title, "section": section, "page": int(page)}}
        for text, title, section, page in EXPECTED
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    assert fields(rows) == fields(tmp_path / "a.json") == fields(tmp_path / "a.csv") == EXPECTED


def test_a_folder_is_cut_at_headings_and_paragraphs(tmp_path):
    (tmp_path / "a.md").write_text("# Guide\n\n## Reset\nHold.\n```\n# code\n```\n## Care\nWipe.\n")
    (tmp_path / "b.txt").write_text("One.\n\nTwo.\n")
    assert fields(tmp_path) == [
        ["# Guide\n\n## Reset\nHold.\n```\n# code\n```", "a.md", "Reset", ""],
        ["## Care\nWipe.", "a.md", "Care", ""],
        ["One.", "b.txt", "", ""],
        ["Two.", "b.txt", "", ""],
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "at least one"),
        ([{"words": "x"}], "only: words"),
        (7, "not int"),
        ("absent.csv", "No such"),
    ],
)
def test_an_unusable_corpus_is_explained(source, message):
    with pytest.raises(rk.RagaskitError, match=message):
        read_corpus(source)


@pytest.mark.parametrize(
    "data",
    [
        ["长按。", "Wipe."],
        {"chunks": ["长按。", "Wipe."]},
        {"files": [{"id": 1, "name": "a"}], "chunks": [{"text": "长按。"}, {"text": "Wipe."}]},
    ],
)
def test_chunks_may_be_plain_texts_or_under_a_name(tmp_path, data):
    (tmp_path / "a.json").write_text(json.dumps(data))
    (tmp_path / "a.jsonl").write_text('"长按。"\n"Wipe."\n', encoding="utf-8")
    for source in (data, *tmp_path.iterdir()):
        assert read_corpus(source)["content"].tolist() == ["长按。", "Wipe."]


def test_a_file_with_no_chunks_says_where_they_belong(tmp_path):
    (tmp_path / "a.json").write_text('{"size": 3}')
    with pytest.raises(rk.RagaskitError, match=r"a\.json: it must hold a list.*chunks"):
        read_corpus(tmp_path / "a.json")


def test_a_metadata_cell_of_plain_text_is_no_broken_list(tmp_path):
    (tmp_path / "a.csv").write_text("content,metadata\nHold Reset.,[draft] v2\n")
    assert fields(tmp_path / "a.csv") == [["Hold Reset.", "", "", ""]]


@pytest.mark.parametrize("row", [",Total", "合计,", ",(no.)", "```,", "---,---"])
def test_a_total_unit_or_rule_at_either_end_of_a_table_is_no_chunk(tmp_path, row):
    lines = ["content,page", row, "Hold.,1", ",2", "Total recall.,3", row]
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    assert read_corpus(tmp_path / "a.csv")["content"].tolist() == ["Hold.", "", "Total recall."]
    [warning] = rk.scorecards.knowledge_base(tmp_path / "a.csv").warnings
    assert "empty chunk (chunk 2)" in warning
