"""One table and one sentence, in every kind of document, give the same claims."""

import sys
import zipfile

import pytest
from matplotlib.figure import Figure
from pptx import Presentation

import ragaskit as rk
from ragaskit.documents import to_markdown
from tests.readers.helpers import write
from tests.scanning.repositories import METRICS, notebook, printed, rows, save, shown

TABLE = [
    ["System", "Faithfulness", "Context recall"],
    ["Dense", "0.710", "0.650"],
    ["Hybrid search", "0.820", "0.600"],
]
SENTENCE = "The answer relevancy of Dense was 0.91."
CLAIMS = {
    ("faithfulness", "0.710"),
    ("faithfulness", "0.820"),
    ("context_recall", "0.650"),
    ("context_recall", "0.600"),
    ("answer_relevancy", "0.91"),
}
LATEX = r"""\section{Results}
% An older run had a faithfulness of 0.55.
\begin{table}[t]
\centering
\begin{tabular}{l|p{2cm}c} \toprule
System & Faithfulness & \makecell{Context\\recall} \\ \midrule
Dense & 0.710 & \textbf{0.650} \\
Hybrid~search & $\mathbf{0.820}$ & 0.600 \\[2pt] \bottomrule
\end{tabular}
\caption{Means on \emph{our} questions.}\label{tab:a}
\end{table}

The answer relevancy of \texttt{Dense}
was $0.91$.
"""


def html_table():
    rows = ("".join(f"<td>{cell}</td>" for cell in row) for row in TABLE)
    return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def as_latex(folder):
    return write(folder, LATEX, "paper.tex")


def as_html(folder):
    return write(folder, f"<script>x = 1.5</script>{html_table()}<p>{SENTENCE}</p>", "page.html")


def as_notebook(folder):
    table = printed("")
    table["outputs"] = [{"data": {"text/html": html_table(), "text/plain": "<Table>"}}]
    prose = {"cell_type": "markdown", "source": [SENTENCE]}
    return notebook(
        folder, "eval.ipynb", printed("", "goal = {'faithfulness': 0.95}"), table, prose
    )


def as_word(folder):
    def paragraph(text):
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    rows = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in TABLE)
    body = f"<w:tbl><w:tr>{'</w:tr><w:tr>'.join(rows)}</w:tr></w:tbl>{paragraph(SENTENCE)}"
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(folder / "report.docx", "w") as archive:
        text = f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", text)
    return folder / "report.docx"


def as_slides(folder):
    deck = Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Results", SENTENCE
    table = slide.shapes.add_table(3, 3, 0, 0, 900, 900).table
    for down, row in enumerate(TABLE):
        for across, cell in enumerate(row):
            table.cell(down, across).text = cell
    deck.save(folder / "talk.pptx")
    return folder / "talk.pptx"


def as_pdf(folder):
    """A table with no lines, whose header is broken over two."""
    page = Figure((6, 3))
    lines = [["", "Faithful-", "Context"], ["System", "ness", "recall"], *TABLE[1:]]
    page.text(0.1, 0.9, "Table 1: Means of both systems on the whole test set")
    for down, row in enumerate(lines):
        for across, cell in enumerate(row):
            page.text(0.1 + 0.25 * across, 0.8 - 0.06 * down, cell)
    page.text(0.1, 0.3, SENTENCE)
    page.savefig(folder / "paper.pdf")
    return folder / "paper.pdf"


@pytest.mark.parametrize("convert", [as_latex, as_html, as_notebook, as_word, as_slides, as_pdf])
def test_every_kind_of_document(tmp_path, convert):
    path = convert(tmp_path)
    for report in (rk.audit(claims=path), rk.scan(tmp_path)):
        levels = report.claims.query("kind == 'level'")
        assert sorted(zip(levels["metric"], levels["value"], strict=True)) == sorted(CLAIMS)


def test_latex_keeps_bold_captions_and_places(tmp_path):
    markdown = to_markdown(as_latex(tmp_path))
    assert "<!-- at line 5 -->\n\nMeans on our questions:\n\n| System |" in markdown
    assert "| Hybrid search | **0.820** | 0.600 |" in markdown
    assert "<!-- at line 13 -->\n\nThe answer" in markdown


def test_merged_latex_cells_are_repeated(tmp_path):
    source = r"""\begin{tabular}{llcc}
    & & \multicolumn{2}{c}{Faithfulness} \\ \cmidrule(lr){3-4}
    Model & k & Dense & Hybrid \\
    \multirow{2}{*}{Small} & 3 & 71.0\% & 0{,}82 \\
    & 5 & 0.5 & 0.6
    \end{tabular}"""
    lines = to_markdown(write(tmp_path, source, "a.tex")).splitlines()
    assert lines[-4] == "| Model | k | Faithfulness Dense | Faithfulness Hybrid |"
    assert lines[-2:] == ["| Small | 3 | 71.0% | 0,82 |", "| Small | 5 | 0.5 | 0.6 |"]


def test_a_table_that_a_cell_shows_is_a_programs_output(tmp_path):
    save(tmp_path, "dense.csv", rows(1))
    means = rows(2)[METRICS].mean().to_frame("score")
    notebook(tmp_path, "eval.ipynb", shown(means, "pd.read_csv('dense.csv').mean()"))
    assert rk.scan(tmp_path).claims.verdict.tolist() == ["uncheckable"] * len(METRICS)


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.pptx", "a.ipynb"])
def test_a_damaged_document_is_refused_by_name(tmp_path, name):
    with pytest.raises(rk.RagaskitError, match=f"{name}: it is not a"):
        rk.audit(claims=write(tmp_path, "[1, 2]", name))


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    path = as_word(tmp_path)
    monkeypatch.setitem(sys.modules, "mammoth", None)
    with pytest.raises(rk.RagaskitError, match=r"pip install .*\[documents\]"):
        rk.audit(claims=path)
    assert "[documents]" in " ".join(rk.scan(tmp_path).to_dict()["conclusion"])


def values_in(path):
    return rk.audit(claims=path).claims.query("kind == 'level'")["value"].tolist()


@pytest.mark.parametrize("name", ["README.md", "page.html"])
@pytest.mark.parametrize(
    ("cell", "values"),
    [
        ("0.710<sup>1</sup>", ["0.710"]),
        ("0.710<br>(n=30)", ["0.710"]),
        ("0.710<br>30", []),
        ("<del>0.710</del>", []),
        ("<s>0.5</s> 0.710", ["0.710"]),
        ("0.710<!-- was <td>0.5</td> -->", ["0.710"]),
    ],
)
def test_markup_in_an_html_cell_adds_no_digits(tmp_path, name, cell, values):
    path = write(tmp_path, html_table().replace("0.710", cell), name)
    assert values_in(path) == [*values, "0.650", "0.820", "0.600"]


@pytest.mark.parametrize(
    ("cell", "values"),
    [
        (r"0.710\textsuperscript{1}", ["0.710"]),
        (r"0.710\tnote{1}", ["0.710"]),
        (r"0.71\phantom{0}", ["0.71"]),
        (r"\sout{0.710}", []),
    ],
)
def test_markup_in_a_latex_cell_adds_no_digits(tmp_path, cell, values):
    path = write(tmp_path, LATEX.replace("0.710", cell), "paper.tex")
    assert values_in(path) == [*values, "0.650", "0.820", "0.600", "0.91"]


@pytest.mark.parametrize("name", ["README.md", "page.html"])
def test_a_table_with_a_cell_across_rows_is_passed_over(tmp_path, name):
    table = html_table().replace("<td>0.710", '<td rowspan="2">0.710').replace("<td>0.820</td>", "")
    assert values_in(write(tmp_path, f"{table}\n\n{SENTENCE}", name)) == ["0.91"]
