"""Claims in Markdown, text and summary files."""

import json
from pathlib import Path
from textwrap import dedent

import openpyxl
import pytest

from ragaskit.claims.parse import DOCUMENT_BYTES
from ragaskit.errors import InputError
from tests.claims.helpers import linked, short

CONFIGS = ["dense", "hybrid", "hybrid_rerank"]
METRICS = ["faithfulness", "context_recall", "mrr"]
LEGAL = Path(__file__).parents[2] / "data" / "legal"
F, R = "faithfulness: ", "context_recall: "
BOTH = [F + "Dense 0.70", F + "Hybrid 0.80"]


@pytest.fixture
def read(tmp_path):
    def read(text, name="README.md", configs=CONFIGS, encoding="utf-8"):
        (tmp_path / name).write_text(dedent(text).lstrip("\n"), encoding=encoding)
        return linked(tmp_path / name, configs, METRICS if configs else [])

    return read


def table(*rows):
    lines = [f"| {row} |" for row in rows]
    return "\n".join([lines[0], "|-" * (rows[0].count("|") + 1) + "|", *lines[1:], "", ""])


@pytest.mark.parametrize(("name", "lines"), [("post.md", [8, 14, 14]), ("post.zh.md", [7, 13, 13])])
def test_the_examples_post(name, lines):
    published = linked(str(LEGAL / name), [*CONFIGS, "dense_30q"], METRICS)
    assert list(map(short, published)) == [
        R + "Hybrid 0.35 -> Hybrid + Rerank 0.400 n=23",
        F + "Hybrid + Rerank 0.802 n=23",
        R + "Hybrid + Rerank 0.800 n=23",
    ]
    assert [claim.source for claim in published] == [f"{name}:{line}" for line in lines]
    assert [q.config for q in published[0].quotes] == ["hybrid", "hybrid_rerank"]
    assert published[1].text == "Hybrid + Rerank | 0.802 | 0.800"


TABLES = {
    "metrics as rows": (
        table(
            "Metric | Dense | Hybrid | Δ | Target | Notes",
            "**Faithfulness** ↑ | 0.70 ±0.2 | **0.80** +/-0.1 ✅ | 0.10 | 0.90 | 0.5 is poor",
            "Context recall | - | N/A | | 0.9 |",
            "Latency (s) | 0.31 | 0.52 | 0.21 | 1.0 |",
            "Faithfulness std | 0.20 | 0.10 | | |",
        ),
        [*BOTH, F + "Dense 0.70 -> Hybrid 0.80"],
    ),
    "metrics as columns": (
        table(
            "# | Judge | Setup | Faith. | Latency | n",
            "1 | small | Dense | 0.70 | 0.3 | 20",
            "2 | small | Hybrid | 0.80 | 0.5 | 23",
            " | | Average | 0.75 | 0.4 | ",
        ),
        [F + "Dense 0.70 n=20", F + "Hybrid 0.80 n=23"],
    ),
    "a row of counts": (
        table("- | Dense | Hybrid (n=9)", "Questions | 20 |", "MRR | 1 | 0,50"),
        ["mrr: Dense 1 n=20", "mrr: Hybrid 0,50 n=9"],
    ),
    "one row for each score": (
        table("Setup | Metric | Score", "Dense | faithfulness | 0.70", "Hybrid | 忠实度 | 0.80"),
        BOTH,
    ),
    "the configuration after the metric": (
        table(
            "Metric | Setup | Mean", "faithfulness | Dense | 0.70", "faithfulness | Hybrid | 0.80"
        ),
        BOTH,
    ),
    "both in the header": (
        table("Faithfulness (Dense) | Hybrid faithfulness", "0.70 | 0.80"),
        BOTH,
    ),
    "a gloss and a half name": (
        table("指标 | 得分", "Faithfulness（有无编造） | ８５％", "Recall | 0.5", "Recall@5 | 0.9"),
        [F + "85%", R + "0.5"],
    ),
    "percent in the header": (
        table("Setup | Faithfulness (%) | Context recall", "Dense | 85.2 | 61.0"),
        [F + "Dense 85.2%"],
    ),
    "settings as labels": (
        table(
            "chunk_size | top_k | Faithfulness", "256 | 3 | 0.70", "256 | 5 | 0.80", "512 | 5 | 0.9"
        ),
        [
            F + "chunk_size=256 / top_k=3 0.70",
            F + "chunk_size=256 / top_k=5 0.80",
            F + "chunk_size=512 / top_k=5 0.9",
        ],
    ),
    "two test sets": (
        table("Corpus | Setup | Faithfulness", "Law | Dense | 0.70", "Tax | Dense | 0.80"),
        [F + "Law / Dense 0.70", F + "Tax / Dense 0.80"],
    ),
    "a heading names the configuration": (
        "## 2.1 Results for Dense\n"
        + table("Metric | Score", "Faithfulness | 0.70")
        + "**Hybrid**\n\n"
        + table("Faithfulness", "0.80"),
        BOTH,
    ),
    "a heading names the metric": (
        "## Faithfulness\n"
        + table("Setup | Score | Seconds", "Dense | 0.70 | 0.2", "Hybrid | 0.80 | 0.4"),
        BOTH,
    ),
    "categories": (
        table("Category | Faithfulness", "dense text | 0.1", "tables | 0.2", "Overall | 0.15"),
        [F + "[dense text] 0.1", F + "[tables] 0.2", F + "0.15"],
    ),
    "a delta against the baseline": (
        table("Setup | Faithfulness", "Dense | 0.70", "Hybrid | 0.80 (+0.10)", "Big | 0.77 (↑10%)"),
        [
            F + "Dense 0.70",
            F + "Hybrid 0.80",
            F + "Big 0.77",
            F + "Dense 0.70 -> Hybrid 0.80",
            F + "Dense 0.70 -> Big 0.77",
        ],
    ),
    "a delta against nothing in the table": (
        table("Metric | Dense | Hybrid", "Faithfulness | 0.70 | 0.80 (+0.30)"),
        BOTH,
    ),
    "a plain word beside a name": (
        table("Metric | Hybrid | RAG", "Faithfulness | 0.70 | 0.80"),
        [F + "Hybrid 0.70", F + "RAG 0.80"],
    ),
    "names in a column of notes": (
        table("Version | Faithfulness | Like", "v1 | 0.70 | dense", "v2 | 0.80 | hybrid"),
        [F + "v1 0.70", F + "v2 0.80"],
    ),
    "a described frame": (
        "```\n     faithfulness  mrr\ncount  20.0  18.0\nmean  0.7  0.5\n25%  0.1  0.2\n```",
        [F + "0.7 n=20", "mrr: 0.5 n=18"],
    ),
    "a bold winner": (
        table("Setup | Faithfulness", "Dense | 0.70", "Hybrid | **0.80**", "Big | 0.60"),
        [*BOTH, F + "Big 0.60", F + "Dense 0.70 -> Hybrid 0.80"],
    ),
    "bold that marks no winner": (
        table("Setup | Faithfulness", "Dense | **0.70**", "Hybrid | 0.80"),
        BOTH,
    ),
    "a row of deltas": (
        table("Setup | Faithfulness", "Dense | 0.70", "Hybrid | 0.80", "Δ | -0.10"),
        [*BOTH, F + "Hybrid 0.80 -> Dense 0.70"],
    ),
    "a program's subtraction": (
        table("Setup | Faithfulness", "Dense | 0.70", "Hybrid | 0.80", "Δ | 0.100000"),
        BOTH,
    ),
    "initials": (table("Setup | Faith | CR", "Dense | 0.70 | 0.5"), [BOTH[0], R + "Dense 0.5"]),
    "percentages with no sign": (
        table("Setup | Faithfulness", "Dense | 70.1", "Hybrid | 80.2"),
        [F + "Dense 70.1%", F + "Hybrid 80.2%"],
    ),
    "a frame that pandas wrapped": (
        "```\n        faithfulness  \\\nsetup\nDense  0.70\n\n       mrr  n\nDense  0.5  9\n```",
        [BOTH[0], "mrr: Dense 0.5 n=9"],
    ),
    "a correction": (table("Metric | Score", "Faithfulness | ~~0.9~~ 0.70"), [F + "0.70"]),
    "HTML": (
        "<table>\n<tr><th></th><th>Dense<th>Hybrid</tr>\n"
        "<tr><td><b>Faithfulness</b></td><td>0.70</td><td>0.80</td></tr>\n</table>",
        BOTH,
    ),
    "a printed frame": (
        "```\n              Dense  Hybrid\nfaithfulness   0.70    0.80\nlatency  0.1  0.2\n```",
        BOTH,
    ),
    "a box": (
        "```text\n┏━━┳━━┓\n┃ Setup ┃ Faithfulness ┃\n│ Dense │ 0.70 │\n│ Hybrid │ 0.80 │\n```",
        BOTH,
    ),
    "tabs": ("\tDense\tHybrid\nFaithfulness\t0.70\t0.80\n".replace("\t", "Metric\t", 1), BOTH),
}
TEXTS = {
    "a badge": ("![](https://img.shields.io/badge/RAGAS_Faithfulness-0.70-green)", [F + "0.70"]),
    "nested bullets": (
        "- Dense\n  - Faithfulness: 0.70\n- Hybrid\n  - **Faithfulness** 0.80",
        BOTH,
    ),
    "introduced bullets": ("Dense:\n\n- 忠实度：0.70\n\nHybrid:\n\n- 忠实度：0.80", BOTH),
    "bullets under a metric": (
        "### Faithfulness\n- Dense: 0.70\n- Hybrid: 0.80\n- Temperature: 0.1",
        BOTH,
    ),
    "lines": ("Dense\nfaithfulness: 0.70\nHybrid\nfaithfulness: 0.80\n", BOTH),
    "a printed dict": (
        "```python\nlimits = {'faithfulness': 0.5}\nprint(result)\n"
        "# {'faithfulness': 0.8500,\n#  'context_recall': 0.7000}\n```",
        [F + "0.8500", R + "0.7000"],
    ),
    "printed lines": (
        "## Results\n```\n== Dense ==\nfaithfulness: 0.70\n== Hybrid ==\nfaithfulness: 0.80\n```",
        BOTH,
    ),
    "the document's one count": (
        "Date: 2024-01-05  \nSamples: 25 for each setup\n\n## Scores\n- Faithfulness: 0.70",
        [F + "0.70 n=25"],
    ),
    "each section's count": (
        "## Dense\nScored on 20 questions.\n\n- Faithfulness: 0.70\n"
        "## Hybrid\n- Faithfulness: 0.80\n\n评测集共 30 道题。\n## More\nContext recall is 0.5.",
        [F + "Dense 0.70 n=20", F + "Hybrid 0.80 n=30", R + "0.5"],
    ),
    "counts of other things": (
        "We rewrite each question as 3 queries. 4 questions failed. See the worst 5 samples in "
        "the evaluation. There are 90 unit test cases.\n\nFaithfulness is 0.70.",
        [F + "0.70"],
    ),
}


@pytest.mark.parametrize(("text", "expected"), (TABLES | TEXTS).values(), ids=list(TABLES | TEXTS))
def test_markdown(read, text, expected):
    assert list(map(short, read(text))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "We use RAGAS 0.4.3 at temperature 0.1. Faithfulness lies between 0 and 1.",
        "## Targets\n- Faithfulness: 0.9",
        "The build is gated on these thresholds:\n\n- Faithfulness: 0.9",
        "Targets: faithfulness 0.9, context recall 0.8",
        "We want:\n\n- Faithfulness: 0.9",
        "## 按场景分组\n### 合同\n- 忠实度：0.9",
        "## Example output\n```\n{'faithfulness': 0.9}\n```",
        "```yaml\nmetrics:\n  faithfulness: 0.8\n```",
        "## Setup\n```\nfaithfulness: 0.8\n```",
        "## Results\n```\nthresholds:\n  faithfulness: 0.8\n```",
        '```python\ncheck(\n    {"faithfulness": 0.8}\n)\n```',
        '```python\n# minimum scores\n{"faithfulness": 0.8}\n```',
        '```json\n{"answer": "Yes", "faithfulness": 0.8}\n```',
        "<!-- Faithfulness is 0.9 -->",
        "- Faithfulness: 1 LLM call\n- Context recall: step 1",
        table("Metric | Threshold | Weight", "Faithfulness | 0.8 | 0.4"),
        table("Metric | Score", "Faithfulness | > 0.8", "Context recall | 0.7–0.9", "MRR | 0.5 s"),
        table("Metric | Score", "Faithfulness | 0.70 → 0.80"),
        table("Question | Faithfulness", "Who signs | 0.5", "Who pays | 1.0"),
        table("Faithfulness | Context recall", "0.5 | 0.1", "1.0 | 0.2"),
        table("Metric | Score", "Faithfulness | 4.2"),
    ],
)
def test_a_document_with_no_claims_says_so(read, text):
    with pytest.raises(InputError, match=r"README\.md: no claim was found"):
        read(text)


def test_each_claim_has_its_line(read):
    claims = read("""
        # Notes

        This is long enough to wrap, and it does so here, well before the end of the
        sentence. Faithfulness is
        0.70. Context recall is 0.60.

        ```
        $ python score.py
        {'mrr': 0.5}
        ```
    """)
    assert [(claim.source, claim.text) for claim in claims] == [
        ("README.md:4", "Faithfulness is 0.70."),
        ("README.md:5", "Context recall is 0.60."),
        ("README.md:9", "{'mrr': 0.5}"),
    ]


def test_sections_that_disagree_are_not_all_the_only_configuration(read):
    text = "## Last spring\n- Faithfulness: 0.60\n## Results\n- Faithfulness: 0.80"
    quotes = [claim.quotes[0] for claim in read(text, configs=["mine"])]
    assert [quote.config for quote in quotes] == [None, "mine"]


def test_a_remark_on_some_other_figure_is_not_the_only_configurations(read):
    text = table("Metric | Score", "Faithfulness | 0.80") + "Its faithfulness of 0.0 is odd."
    assert [claim.quotes[0].config for claim in read(text, configs=["mine"])] == ["mine", None]


def test_with_no_rows_columns_stay_as_labels(read):
    text = table("Metric | Dense", "Context recall | 0.5")
    assert list(map(short, read(text, configs=[]))) == [R + "Dense 0.5"]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", ",Dense,Hybrid,Std\nfaithfulness,0.70,0.80,0.10\n", "utf-8"),
        (
            "a.csv",
            "Scores,,\n\nMetric,Dense,Hybrid\nmrr,-,-\nfaithfulness,0.70 ±0.1,0.80\n",
            "utf-16",
        ),
        ("a.CSV", "配置;忠实度;耗时（秒）\r\nDense;0.70;1\r\n\r\nHybrid;0.80;2\r\n", "gbk"),
        ("a.csv", "setup,topic,faithfulness\nDense,,7.0E-01\nHybrid,,0.80\nTotal,,0.9", "utf-8"),
        (
            "a.json",
            '{"Dense": {"name": "Dense", "faithfulness": 0.70}, "Hybrid": {"faithfulness": 0.80}}',
            "utf-8",
        ),
        ("a.csv", "Dense,Hybrid,Metric\n0.70,0.80,faithfulness", "utf-8"),
        ("a.csv", "n,faithfulness,setup\n,0.70,Dense\n,0.80,Hybrid", "utf-8"),
        ("a.tsv", "\tsetup\tfaithfulness\n0\tDense\t0.70\n1\tHybrid\t0.80\n", "utf-8-sig"),
        ("a.txt", "\tDense\tHybrid\nfaithfulness\t0.70\t0.80\n", "utf-16"),
        ("a.json", '{"Dense": {"faithfulness": 0.70}, "Hybrid": {"faithfulness": 0.80}}', "utf-8"),
        (
            "a.json",
            '{"faithfulness": {"Dense": 0.70, "Hybrid": {"mean": 0.80, "std": 0.1}}}',
            "utf-8",
        ),
        (
            "a.json",
            '[{"faithfulness": 0.70, "setup": "Dense"}, {"faithfulness": 0.80, "setup": "Hybrid"}]',
            "utf-8",
        ),
        (
            "a.json",
            '{"runs": [{"name": "Dense", "scores": {"faithfulness": 0.70}},'
            '{"name": "Hybrid", "scores": {"avg_faithfulness": 0.80}}]}',
            "utf-8",
        ),
    ],
)
def test_summary_files(read, name, text, encoding):
    assert list(map(short, read(text, name, encoding=encoding))) == BOTH


def test_decimal_commas_and_lines_in_a_csv(read):
    claims = read("variant;n;Fidelidad\n\ndense;50;0,70\n", "a.csv")
    assert [(short(c), c.source) for c in claims] == [(F + "dense 0,70 n=50", "a.csv:3")]


def test_json_keeps_only_the_means(read):
    summary = {
        "stats": {"num_questions": 6, "average_metrics": {"faithfulness": 0.75}},
        "thresholds": {"faithfulness": 0.5},
        "min_faithfulness": 0.25,
        "by_category": {"leases": {"faithfulness": 0.1}},
        "results": [{"question": "Who signs?", "metrics": {"faithfulness": 1.0}}],
    }
    (claim,) = read(json.dumps(summary), "a.json")
    assert short(claim) == F + "0.75 n=6"
    assert claim.source == "a.json: stats.average_metrics.faithfulness"


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Scored on 20 questions"], [], ["Metric", "Dense"], ["Faithfulness", 0.75]):
        book.active.append(row)
    sheet = book.create_sheet("Hybrid")
    sheet.append(["faithfulness", "80%"])
    book.save(tmp_path / "a.xlsx")
    claims = linked([tmp_path / "a.xlsx"], CONFIGS, METRICS)
    assert [(short(claim), claim.source) for claim in claims] == [
        (F + "Dense 0.75 n=20", "a.xlsx, Sheet:4"),
        (F + "Hybrid 80% n=20", "a.xlsx, Hybrid:1"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "{'faithfulness': ", "not valid JSON"),
        ("a.json", "[" * 100_000, "nesting is over the limit"),
        ("a.json", '{"a":' * 40 + "1" + "}" * 40, "nesting is over the limit"),
        ("a.xlsx", "faithfulness: 0.5", "not a readable xlsx"),
        ("a.odt", "faithfulness: 0.5", "copy its table"),
        ("a.md", "x" * (DOCUMENT_BYTES + 1), "over the limit of 1 MB"),
        ("a.csv", "a," * 1000 + "\nfaithfulness,0.5" * 1000, "cells in a table is over the limit"),
        ("a.csv", "question,faithfulness\nWho?,0.5\nWhen?,1.0\n", "no claim was found"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_named_with_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(text, name)


def test_missing_files_and_folders(tmp_path):
    for absent in ("REDME.md", tmp_path / "absent", str(tmp_path / "my notes.txt")):
        with pytest.raises(InputError, match=r"(?i)no such file"):
            linked(absent, [], [])
    with pytest.raises(InputError, match="folder"):
        linked(tmp_path, [], [])
