"""Input past a limit is refused before the work."""

import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ragaskit as rk
from ragaskit import limits
from tests.readers.helpers import ROWS, frame, write

LONG = "x" * (limits.CELL_BYTES + 1)
TEXTS = {
    "deep.json": (lambda: "[" * 100_000, "nesting"),
    "deep_keys.json": (lambda: '{"a":' * 40 + "1" + "}" * 40, "nesting"),
    "deep_cell.json": (
        lambda: '[{"question":"Q?","contexts":' + "[" * 40 + "]" * 40 + "}]",
        "nesting",
    ),
    "deep_cell.csv": (
        lambda: "question,contexts\nQ?," + "[" * 9999 + "]" * 9999,
        "nested too deeply",
    ),
    "wide.csv": (lambda: "question," + "a," * 500_000 + "\nQ?\n", "number of columns"),
    "long.csv": (lambda: f"question,faithfulness\n{LONG},1\n", "over the limit of 8 MB"),
    "long.json": (lambda: [{"question": "Q?", "contexts": [LONG]}], "over the limit of 8 MB"),
    "tables.json": (lambda: {f"k{n}": [{"query": "Q"}] for n in range(1001)}, "number of tables"),
    "runs.csv": (lambda: "config,question\n" + "".join(f"c{n},Q?\n" for n in range(1001)), "1,000"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_past_a_limit(tmp_path, name):
    content, cause = TEXTS[name]
    with pytest.raises(rk.RagaskitError, match=f"{name}: .*{cause}"):
        rk.load(write(tmp_path, content(), name))


def test_the_size_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 100)
    for path in (write(tmp_path, frame().to_csv()), write(tmp_path, ROWS, "a.jsonl")):
        with pytest.raises(rk.RagaskitError, match="its size is over the limit of 100"):
            rk.load(path)


def test_a_list_that_contains_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(rk.RagaskitError, match="nesting"):
        rk.load({"dense": loop})


def test_a_workbook_with_one_far_away_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "question", "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(rk.RagaskitError, match="row 1,048,576 and column 16,384"):
        rk.load(tmp_path / "a.xlsx")
    with pytest.raises(rk.RagaskitError, match="row 1,048,576 and column 16,384"):
        rk.audit(claims=tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TREE_BYTES", limits.MB)
    parts = {
        "padded.xlsx": {"xl/worksheets/sheet1.xml": " " * 2 * limits.MB},
        "repeated.xlsx": {
            "xl/sharedStrings.xml": f"<sst><si><t>{'x' * 30_000}</t></si></sst>",
            "xl/worksheets/sheet1.xml": "<s>" + '<row><c t="s"><v>0</v></c></row>' * 100 + "</s>",
        },
    }
    for name, contents in parts.items():
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for part, text in contents.items():
                archive.writestr(part, text)
        with pytest.raises(rk.RagaskitError, match="its unpacked size is over"):
            rk.load(tmp_path / name)


def test_parquet_that_unpacks_to_too_much(tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * limits.MB])
    columns = {
        "unpacked size": [repeated, pa.ListArray.from_arrays([0, 5000], repeated)],
        "number of rows": [pa.nulls(limits.ROWS + 1)],
    }
    for cause, bombs in columns.items():
        for cells in bombs:
            pq.write_table(
                pa.table({"question": cells}), tmp_path / "a.parquet", store_schema=False
            )
            with pytest.raises(rk.RagaskitError, match=cause):
                rk.load(tmp_path / "a.parquet")
