import numpy as np
import pytest
from rich.cells import cell_len

import ragaskit as rk
from tests.examples import LEGAL, flowing, passing, rows

METRICS = ["context_recall", "faithfulness", "context_precision", "answer_relevancy", "bleu_score"]


def first(runs, **options):
    return rk.audit(runs, **options).to_dict()["conclusion"][0]


def both(recall, faithful):
    return rows(passing(recall, 40)).assign(faithfulness=passing(faithful, 40))


def crowded(configs):
    rng = np.random.default_rng(0)
    runs = {}
    for at in range(configs):
        scores = rng.binomial(2, 0.2 + 0.7 * at / configs, (len(METRICS), 40)) / 2
        scores[rng.random(scores.shape) < 0.08] = np.nan
        table = rows(scores[0]).assign(**dict(zip(METRICS, scores, strict=True)))
        runs[f"a_rather_long_name_for_a_configuration_in_a_sweep_{at}"] = table
    return runs


@pytest.mark.parametrize(
    ("runs", "baseline", "begins"),
    [
        (
            {"a": both(10, 20), "b": both(30, 20)},
            None,
            "Use b: it wins on context_recall",
        ),
        ({"a": both(10, 20), "b": both(30, 20), "c": both(30, 20)}, None, "Choose among b and c"),
        (
            {"a": both(10, 5), "b": both(30, 30), "c": both(10, 30)},
            None,
            "Use b: it wins on context_recall, and",
        ),
        ({"a": both(10, 30), "b": both(30, 10)}, None, "There is a trade-off"),
        ({"a": both(10, 20), "b": both(11, 20)}, None, "No configuration is shown to be better"),
        ({"a": both(10, 20), "b": both(30, 20)}, "a", "The gate passes"),
        ({"a": rows([1, 0, 1])}, None, "There are too few questions"),
    ],
)
def test_the_first_sentence_is_the_answer(runs, baseline, begins):
    assert first(runs, baseline=baseline).startswith(begins)


def test_a_few_missing_rows_do_not_lead_and_many_do():
    assert first(rows([None, *passing(500, 999)])).startswith("Quote each mean")
    assert "no score on 98 of 100 rows; its mean rests on 2 questions" in first(
        rows([1, 0.7] + [None] * 98)
    )


def test_a_placeholder_is_not_offered_for_quoting():
    assert "Quote each mean" not in flowing(rk.audit(rows([0] * 20, "answer_correctness")))


def test_one_reworded_question_is_only_a_note():
    reworded = rows(passing(50, 60)).replace("Question 60", "Another question")
    report = rk.audit({"a": rows(passing(20, 60)), "b": reworded})
    assert report.findings.query("code == 'testsets_differ'").severity.tolist() == ["note"]
    assert "side by side" not in report.to_text()


def test_changed_references_are_said_beside_the_winner():
    runs = {"a": rows(passing(5), reference="Old"), "b": rows(passing(18), reference="New")}
    choice, doubt, gap, *_ = rk.audit(runs).to_dict()["conclusion"]
    assert "do not choose on that yet" in choice
    assert "The references of 20 questions differ" in doubt
    assert gap.startswith("At face value, b beats a on context_recall by 0.65")


def test_nobody_is_sent_after_a_gap_too_small_to_matter():
    runs = {"a": rows(passing(30, 60)), "b": rows(passing(31, 60))}
    assert "Add questions" not in flowing(rk.audit(runs))
    runs["b"] = rows(passing(33, 60))
    assert "a gap like the 0.05 in context_recall" in flowing(rk.audit(runs))


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("configs", [0, 1, 8, 26])
def test_the_summary_fits_one_screen(monkeypatch, lang, configs):
    monkeypatch.setenv("COLUMNS", "100")
    given = (crowded(configs),) if configs else (LEGAL / "results", LEGAL / "post.md")
    lines = str(rk.audit(*given, lang=lang)).splitlines()
    assert len(lines) <= 60
    assert max(map(cell_len, lines)) <= 100


def test_the_leaders_stay_in_a_table_that_is_cut():
    shown = str(rk.audit(crowded(26))).partition("───")[2].partition("Checklist")[0]
    assert "sweep_25 " in shown
    assert "sweep_0 " not in shown


def test_every_form_opens_the_same_way():
    report = rk.audit({"a": both(10, 20), "b": both(30, 20)})
    assert flowing(report.to_text()).startswith(flowing(report).partition("For the evidence")[0])
    for page in (report._repr_html_(), report.to_markdown(full=False), report.to_markdown()):
        assert page.index("Use b") < page.index("0.75 (40/40)") < page.index("Step size")
    assert "SHA-256" not in str(report)


def test_chinese_glosses_the_metrics():
    assert "faithfulness即忠实度" in "".join(str(rk.audit(both(10, 20), lang="zh")).split())


def test_chinese_lines_fit_and_break_no_name(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    names = [f"no_lexical_search_{n}" for n in range(4)]
    runs = {name: rows(passing(18), response=name) for name in names}
    text = str(rk.audit(runs | {"worst": rows(passing(2), response="worst")}, lang="zh"))
    assert max(map(cell_len, text.splitlines())) <= 60
    assert "".join(text.split()).count("no_lexical_search") == text.count("no_lexical_search") > 4


def test_a_long_name_is_not_cut_through_a_key():
    name = "a_long_name_for_a_run_with sk-proj-Zq7xA1b2C3d4E5f6G7h8"
    assert "E5f6" not in str(rk.audit({name: both(10, 20), "b": both(30, 20)}))


def test_long_names_that_differ_in_the_middle_stay_different_in_the_table_of_means():
    name = "bge-large-en-v1.5_chunk{}_overlap64_rerank_top5"
    scores = {name.format(128): [1, 0, 0, 0], name.format(256): [1, 1, 0, 0]}
    page = rk.audit({config: {"faithfulness": own} for config, own in scores.items()}).to_markdown()
    assert "| Metric | …5_chunk128… | …5_chunk256… |" in page
    assert "| faithfulness | 0.25 (4/4) | 0.50 (4/4) |" in page
