import json
import re
import shlex
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import ragaskit as rk
from ragaskit.wording import LANGUAGES
from tests.examples import LEGAL, full_rows, passing, rows

PROMISED = {
    "runs": "config replay rows empty_references fingerprints metrics",
    "levels": "config metric questions scored mean low high step noise_sd",
    "comparisons": "metric a b paired delta low high p same_verdicts changed verdict",
    "claims": "text kind metric config value verdict cite_as",
    "findings": "code severity message config metric questions",
}
HOSTILE = "<script>x</script> [a](http://b) **c** `d` | $e$ [red]f[/red] {g} \x1b[2J www.h.org"


def random_study(seed):
    """Small and awkward: gaps, repeats, blanks, missing columns and uneven test sets."""
    rng = np.random.default_rng(seed)

    def run():
        n = rng.choice([1, 2, 8, 8, 8])
        asked = rng.integers(0, 9, n) if rng.random() < 0.3 else range(n)
        inputs = {
            "user_input": [f"Question {at}" for at in asked],
            "reference": rng.choice(["a, b and c", ""], n, p=[0.9, 0.1]),
            "response": rng.choice(["yes", "I don't know"], n),
            "retrieved_contexts": [[] if rng.random() < 0.1 else ["c"] for _ in range(n)],
        }
        table = pd.DataFrame(inputs).loc[:, rng.random(4) < 0.85]
        kinds = [[0, 1, 1], [0, 1, 0.5], [0.31, 1, np.nan], [np.nan] * 3, [1.5, 0, 1]]
        for metric in ("context_recall", "answer_relevancy", "noise_sensitivity"):
            if metric == "context_recall" or rng.random() < 0.6:
                table[metric] = rng.choice(rng.choice(kinds), n)
        return table

    return {
        f"c{at}": [run() for _ in range(rng.integers(1, 4))] for at in range(rng.integers(1, 4))
    }


@pytest.mark.parametrize("seed", range(16))
def test_any_study_renders_in_every_language(seed):
    source = random_study(seed)
    claims = ["context_recall: c0 0.50 n=8", f"context_recall: c0 0.25 -> {list(source)[-1]} 0.75"]
    report = rk.audit(source, claims, baseline="c0" if seed % 2 else None)
    for lang in LANGUAGES:
        assert json.loads(report.to_json(lang))["format"] == 1
        assert "nan" not in report.to_markdown(lang).replace("(", " ").replace(",", " ").split()
    assert "c0" in str(report)
    assert "c0" in report._repr_html_()


@pytest.mark.parametrize("seed", range(10))
def test_row_order_changes_no_figure(seed):
    rng = np.random.default_rng(seed)
    runs = {
        name: [full_rows(rng.choice([0, 0.5, 1, np.nan], 15)) for _ in range(2)] for name in "ab"
    }
    shuffled = {name: [run.sample(frac=1, random_state=rng) for run in runs[name]] for name in runs}
    first, second = rk.audit(runs), rk.audit(shuffled)
    pd.testing.assert_frame_equal(first.runs, second.runs)
    pd.testing.assert_frame_equal(first.levels, second.levels)
    assert first.comparisons.p.tolist() == pytest.approx(second.comparisons.p.tolist())


def test_the_json_has_the_promised_fields():
    data = rk.audit(LEGAL / "results", LEGAL / "post.md").to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    for key, fields in PROMISED.items():
        assert set(fields.split()) <= set(data[key][0])
    assert {type(row["fragility"]) for row in data["comparisons"]} == {int, type(None)}


@pytest.fixture
def hostile():
    table = rows([1, None], id=["1", HOSTILE], user_input=[HOSTILE, "b"])
    return rk.audit({HOSTILE: table})


def test_text_stays_text_in_html(hostile):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(hostile.to_html())
    assert [tag for tag, _ in tags].count("script") == 2  # the browser and its data
    assert all(attributes["href"].startswith("#") for tag, attributes in tags if tag == "a")
    assert "&lt;script&gt;x" in hostile.to_html()


def test_text_stays_text_in_markdown(hostile):
    html = MarkdownIt("commonmark").enable("table").render(hostile.to_markdown())
    assert "&lt;script&gt;x&lt;/script&gt; [a](http://b) **c** `d` | $e$" in html
    assert not any(tag in html for tag in ("<script", "<a ", "<code>d", "<strong>c<"))


def test_text_stays_text_in_the_terminal(hostile):
    assert "[red]f[/red]" in str(hostile)
    assert "\x1b" not in str(hostile)


def test_saving_never_overwrites_an_input(tmp_path):
    (post := tmp_path / "post.md").write_text("context_recall: 0.35")
    with pytest.raises(rk.RagaskitError, match="one of the inputs"):
        rk.audit(rows(passing(7)), post).save(post)
    assert post.read_text() == "context_recall: 0.35"


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    report = rk.audit(rows(passing(7)))
    before = report.save(tmp_path / "report.md").read_bytes()
    monkeypatch.setattr(rk.Report, "_outline", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        report.save(tmp_path / "report.md")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_no_report_names_the_home_folder(tmp_path, monkeypatch):
    (home := tmp_path / "alice.smith").mkdir()
    monkeypatch.setenv("HOME", str(home))
    rows([1, 0]).to_csv(home / "a.csv")
    (home / "post.md").write_text("context_recall: 0.50")
    report = rk.audit(home / "a.csv", home / "post.md")
    assert "~/a.csv" in report.to_dict()["record"]["command"]
    assert "alice" not in json.dumps(report.to_dict()) + report.to_markdown()


def test_tab_shows_only_what_a_user_wants():
    shown = {name for name in dir(rk.audit(rows([1, 0]))) if not name.startswith("_")}
    assert {"levels", "comparisons", "failed", "save"} <= shown
    assert not shown & {"panels", "findings_of", "checkable", "published", "request"}


def test_an_unknown_check_is_refused():
    with pytest.raises(rk.RagaskitError, match="nosie"):
        rk.audit(rows([1, 0]))._evidence.findings_of("nosie")


def test_the_record_has_no_command_for_a_slice(monkeypatch):
    monkeypatch.chdir(LEGAL)
    study = rk.load({"old": LEGAL / "results" / "dense.csv"})
    words = shlex.split(rk.audit(study).to_dict()["record"]["command"])
    assert words == ["ragaskit", "audit", "old=results/dense.csv"]
    assert rk.audit(study.select(metric="faithfulness")).to_dict()["record"]["command"] is None


@pytest.mark.parametrize("columns", [20, 60, 120])
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_terminal_text_fits_the_terminal(monkeypatch, columns, lang):
    monkeypatch.setenv("COLUMNS", str(columns))
    report = rk.audit({"稠密检索": rows([1, 0, None]), "hybrid": rows([1, 1, 0])}, lang=lang)
    assert max(map(cell_len, str(report).splitlines())) <= columns


def test_every_json_key_and_field_is_documented():
    report = rk.audit(LEGAL / "results", LEGAL / "post.md")
    page = (LEGAL.parent.parent / "docs" / "report.md").read_text(encoding="utf-8")
    entries = page.split("\n- **")[1:]
    for key, value in report.to_dict().items():
        (entry,) = [entry for entry in entries if re.search(rf"(^\[?|\*\*)`{key}`", entry)]
        if isinstance(value, list) and key != "conclusion":
            value = value[0] if value else getattr(report, key).columns
        fields = [] if key in ("format", "conclusion") else list(value)
        assert [field for field in fields if f"`{field}`" not in entry] == [], key
