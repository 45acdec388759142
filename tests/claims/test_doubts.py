"""Whole repositories in which numbers that the rows do not give are right, or clearly wrong."""

import numpy as np
import pandas as pd
import pytest

import ragaskit as rk
from tests.claims.test_link import METRICS, OTHER, WRONG, A, B, bullets, means, run, table
from tests.examples import flowing
from tests.readers.helpers import write
from tests.scanning.repositories import commit, save

ONE = {"eval/scores.csv": A}
TWO = {"results/dense.csv": A, "results/hybrid.csv": B}
LIST, NAMED = bullets(means(OTHER)), table({"Dense": means(OTHER), "Hybrid": means(run(4))})
CITED = "## Results\n\nSee eval/scores.csv.\n\n" + LIST
SIZE = "# Helpdesk\n\nWe test on 12 questions.\n\n"


def scan(folder, text, runs):
    write(folder, text, "README.md")
    for name, rows in runs.items():
        save(folder, name, rows)
    return rk.scan(folder)


NOT_THESE_ROWS = {
    "a paper's": (SIZE + "## Numbers in the original paper\n" + LIST, ONE),
    "a paper's, by name": ("## Results of Smith (2024)\n" + NAMED, TWO),
    "another data set": ("## HotpotQA\n" + NAMED, TWO),
    "an older run": (SIZE + "## Results\n\nBefore reranking:\n\n" + LIST, ONE),
    "an older run in Chinese": (SIZE + "## 旧版评测结果\n" + LIST, ONE),
    "another variant": (SIZE + "## Results without the reranker\n" + LIST, ONE),
    "another model": (SIZE + "## Results\n" + table({"Llama": means(OTHER)}), ONE),
    "a bar to clear": (SIZE + "## Release bar\n" + LIST, ONE),
    "one question": (SIZE + "## Results\n\n**Q:** Is it open?\n\n**A:** Yes.\n\n" + LIST, ONE),
    "runs that were not kept": (SIZE + "## Results\n\nAveraged over three runs.\n\n" + LIST, ONE),
    "medians": (SIZE + "## Results\n\nMedian scores:\n\n" + LIST, ONE),
    "a sample of the rows": ("## Results\n\nSee sample.csv.\n\n" + LIST, {"sample.csv": A}),
    "a larger test set": ("## Data\n\nThe test set has 200 questions.\n## Results\n" + NAMED, TWO),
    "a rival's": (SIZE + "## Results\n\nFor comparison, Acme gets:\n\n" + LIST, ONE),
    "an illustration": (SIZE + "## Results\n\nThey will look like this:\n\n" + LIST, ONE),
    "a later top heading": (SIZE + "# Previous results\n" + LIST, ONE),
    "another folder's": ("## Results on Tax\n" + NAMED, {"law/dense.csv": A, "law/hybrid.csv": B}),
    "another judge": ("## Results\n\nThe saved files are a cheaper rerun.\n\n" + NAMED, TWO),
    "private data": ("## 评测结果\n\n数据涉密未上传，格式见 eval/scores.csv。\n\n" + LIST, ONE),
    "a remark below": ("## Results\n" + NAMED + "Each is a macro average by document.", TWO),
    "a remark above": ("## Results\n\nOn the cluster.\n\n### Scores\n" + NAMED, TWO),
    "a set in the title": ("## Results on FiQA\n" + NAMED, TWO),
    "an aside in the title": ("## Results (Gemini)\n" + NAMED, TWO),
    "a judge in the title": (SIZE + "## Results (GPT-4o as judge)\n" + LIST, ONE),
    "an aside above the file": ("## Results (Gemini)\n\nSee eval/scores.csv.\n\n" + LIST, ONE),
    "another section": ("## Results\n" + NAMED + "## Notes\n\nWe lost the real run.", TWO),
    "a file disowned": (
        "## Results\n\nSee eval/scores.csv.\n\n" + LIST + "## Notes\n\nAll in eval/ is a dry run.",
        ONE,
    ),
    "no word on the rows": (SIZE + "## Results\n" + LIST, ONE),
    "names alone": ("## Results\n" + NAMED + "Hybrid has the better faithfulness.", TWO),
    "another file named": ("## Results\n\nSee old.csv.\n\n" + NAMED, TWO),
    "a file named outside the results": (CITED.replace("Results", "Setup"), ONE),
    "a file named beside another count": (SIZE.replace("12", "50") + CITED, ONE),
    "a file named under an old title": (CITED.replace("Results", "Previous results"), ONE),
    "a file named to disown it": (CITED.replace("See", "These predate"), ONE),
    "a file of that name elsewhere": (CITED.replace("eval/", "outputs/large/"), ONE),
    "rough figures": (SIZE + "## Results\n" + NAMED.replace("| 0.", "| ~0."), TWO),
}


@pytest.mark.parametrize("case", NOT_THESE_ROWS)
def test_numbers_that_are_not_given_as_these_rows_are_unchecked(tmp_path, case):
    assert set(scan(tmp_path, *NOT_THESE_ROWS[case]).claims.verdict) <= {"uncheckable"}


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        (CITED.replace("Results", "📊 RAGAS evaluation results (12 questions)"), ONE),
        ("## 评测结果\n\n逐条得分见 eval/scores.csv，结果如下：\n\n" + LIST, ONE),
        ("## Comparison\n\nSee results/dense.csv and results/hybrid.csv.\n\n" + NAMED, TWO),
        ("# Bot\n\nIt answers tickets.\n\n" + CITED, ONE),
        (CITED.replace("See ", "Per-question scores are saved in ../"), ONE),
    ],
    ids=["a list", "in Chinese", "a table", "amid prose", "by a relative path"],
)
def test_numbers_that_are_given_as_the_result_are_accused(tmp_path, text, runs):
    assert set(scan(tmp_path, text, runs).claims.verdict[-4:]) <= WRONG


def test_a_whole_table_is_said_only_not_to_follow(tmp_path):
    cited = "## Results\n\nSee results/dense.csv and results/hybrid.csv.\n\n"
    text = flowing(str(scan(tmp_path, cited + NAMED, TWO)))
    assert "All 8 numbers do not follow from the saved rows" in text
    assert "wrong" not in text
    assert "needs correcting" not in text


def test_a_variant_that_shares_most_scores_has_made_no_slip(tmp_path):
    text = "## Llama\n" + bullets([0.123, *means(A)[1:]]) + "## Qwen\n" + bullets(means(A))
    assert not WRONG & set(scan(tmp_path, text, ONE).claims.verdict)


def test_a_caveat_spares_a_row_that_mostly_agrees(tmp_path):
    text = "## Results\n" + table({"Dense": [0.123, *means(A)[1:]]})
    assert scan(tmp_path, text, TWO).claims.verdict[0] in WRONG
    claims = scan(tmp_path, text + "Faithfulness excludes the refusals.", TWO).claims
    assert claims.verdict.tolist() == ["uncheckable"] + ["reproduced"] * 3


@pytest.mark.parametrize(
    ("figure", "is_accused"),
    [("0.123 (corrected)", False), ("0.123†", False), ("0.123 (n=12)", True), ("**0.123**", True)],
)
@pytest.mark.parametrize("form", [bullets, lambda values: table({"Scores": values})])
def test_a_note_beside_one_number_spares_it(tmp_path, form, figure, is_accused):
    text = "## Results\n" + form([0.123, *means(A)[1:]]).replace("0.123", figure)
    first, *others = scan(tmp_path, text, ONE).claims.verdict
    assert (first in WRONG, others) == (is_accused, ["reproduced"] * 3)


@pytest.mark.parametrize(("note", "is_accused"), [("judged again by hand", False), ("-", True)])
def test_a_note_in_its_row_spares_a_number(tmp_path, note, is_accused):
    header, rule, row = table({"Dense": [0.123, *means(A)[1:]]}).strip().splitlines()
    text = f"## Results\n\n{header} Notes |\n{rule}---|\n{row} {note} |\n"
    first, *others = scan(tmp_path, text, TWO).claims.verdict
    assert (first in WRONG, others) == (is_accused, ["reproduced"] * 3)


def test_another_generator_with_the_same_retriever_has_made_no_slip(tmp_path):
    text = table({"Dense": [0, 0.123, *means(A)[2:]]}).replace("0.000", "-")
    claims = scan(tmp_path, "## Results\n\nWith the 70B model.\n\n" + text, TWO).claims
    assert claims.verdict.tolist() == ["uncheckable", "reproduced", "reproduced"]


@pytest.mark.parametrize(
    "remark",
    [
        "Hybrid is as the vendor quotes it.",
        "Note: top 20 here.",
        "The last one ran on a GPU box.",
        "## FAQ\n\nWe retuned one afterwards.",
    ],
)
def test_a_remark_may_set_one_row_apart(tmp_path, remark):
    text = "## Results\n" + table({"Dense": means(A), "Hybrid": means(OTHER)}) + remark
    verdicts = scan(tmp_path, text, TWO).claims.verdict.tolist()
    assert verdicts == ["reproduced"] * 4 + ["uncheckable"] * 4


@pytest.mark.parametrize(
    ("remark", "verdict"),
    [
        ("Failed calls count as 0.", "reproduced"),
        ("NaN 按 0 分计。", "reproduced"),
        ("Whatever the judge choked on earned nothing.", "reproduced"),
        ("", "reproduced"),
        ("On 10 questions.", "misstated"),
    ],
)
def test_missing_rows_as_zero_are_right_unless_the_author_denies_it(tmp_path, remark, verdict):
    rows = A.assign(faithfulness=A.faithfulness.mask(A.index < 2))
    text = f"## Results\n\n{remark}\n\n" + table({"Dense": means(rows.fillna(0))})
    claims = scan(tmp_path, text, {"dense.csv": rows}).claims
    assert (claims.verdict[0], claims.cause[0]) == (verdict, "missing_as_zero")


def test_a_sentence_that_the_only_run_bears_out_is_confirmed(tmp_path):
    text = f"We reach a faithfulness of {means(A)[0]:.2f}."
    assert scan(tmp_path, text, ONE).claims.verdict.tolist() == ["reproduced"]


def test_a_right_readme_supersedes_other_documents(tmp_path):
    text = "## Results\n\nWe compare Dense with Hybrid on faithfulness.\n\n" + NAMED
    write(tmp_path, text, "docs/results.md")
    assert set(scan(tmp_path, "", TWO).claims.verdict) <= WRONG
    claims = scan(tmp_path, table({"Dense": means(A), "Hybrid": means(B)}), TWO).claims
    assert set(claims.verdict[claims.document == "docs/results.md"]) == {"uncheckable"}


@pytest.mark.parametrize(("name", "is_accused"), [("evaluation.md", True), ("PLAN.md", False)])
def test_a_documents_name_says_whether_it_gives_the_results(tmp_path, name, is_accused):
    write(tmp_path, SIZE + CITED, name)
    assert (set(scan(tmp_path, "", ONE).claims.verdict) <= WRONG) == is_accused


def test_another_experiments_summary_is_not_accused(tmp_path):
    summary = pd.DataFrame([means(OTHER), means(run(4))], ["dense", "hybrid"], METRICS)
    write(tmp_path, summary.to_csv(), "results/summary.csv")
    claims = scan(tmp_path, "", TWO).claims
    assert claims.verdict.tolist() == ["uncheckable"] * 8
    assert "give both to audit" in claims.problem[0]


def test_a_rough_figure_can_be_confirmed(tmp_path):
    text = table({"Dense": means(A)}, digits=2).replace("| 0.", "| ~0.")
    assert scan(tmp_path, text, TWO).claims.verdict.tolist() == ["reproduced"] * 4


def test_a_rough_figure_in_a_sentence_is_read_but_not_accused():
    claims = rk.audit({"a": A}, "faithfulness: ~0.12").claims
    assert (claims.value[0], claims.verdict[0]) == ("0.12", "uncheckable")


def test_numbered_runs_are_replays_where_their_mean_is_published(tmp_path):
    runs = {"dense_run1.csv": A, "dense_run2.csv": B}
    each = table({"Run 1": means(A), "Run 2": means(B)})
    assert scan(tmp_path, each, runs).study.configs == ["dense_run1", "dense_run2"]
    report = scan(tmp_path, each + table({"Dense": np.mean([means(A), means(B)], 0)}), runs)
    assert report.study.configs == ["dense"]
    assert report.claims.remedy.tolist() == ["keep"] * 12


@pytest.mark.parametrize(
    ("text", "today", "cause"),
    [
        ("## Results\n" + LIST, A, "stale"),
        ("## Results\n" + LIST, A.head(3), "past"),
        ("## Results\n\nNote: the saved file is from a later run.\n\n" + LIST, A, "past"),
        ("## Results\n\nWe got these before we added the reranker.\n\n" + LIST, A, "past"),
        ("## Baseline results\n" + LIST, A, "past"),
        ("## Results (Gemini)\n" + LIST, A, "past"),
    ],
    ids=["stale", "overwritten by a trial", "a caveat", "before", "a baseline", "another name"],
)
def test_an_earlier_result_stands_if_it_may_be_meant_as_one(tmp_path, text, today, cause):
    save(tmp_path, "scores.csv", OTHER)
    commit(tmp_path)
    assert scan(tmp_path, text, {"scores.csv": today}).claims.cause.tolist() == [cause] * 4


def test_a_stale_table_with_swapped_headings_names_its_commit(tmp_path):
    save(tmp_path, "results/dense.csv", OTHER)
    first = commit(tmp_path)
    report = scan(tmp_path, table({"Dense": means(OTHER)[::-1]}), {"results/dense.csv": A})
    assert set(zip(report.claims.cause, report.claims.commit, strict=True)) == {("stale", first)}
    assert "some under the wrong headings" in flowing(str(report))


def test_the_count_of_another_run_in_the_section_is_no_miscount(tmp_path):
    short = B.head(8)
    text = "## Results\n\nWe test on 12 questions.\n\n" + table({"a": means(A), "b": means(short)})
    assert set(scan(tmp_path, text, {"a.csv": A, "b.csv": short}).claims.remedy) == {"keep"}


def test_deltas_in_a_summary_file_are_nobodys_claim(tmp_path):
    a, b = means(A)[0], means(B)[0]
    write(tmp_path, f"metric,dense,hybrid,delta\nfaithfulness,{a:.3f},{b:.3f},{b - a:.3f}", "s.csv")
    assert scan(tmp_path, "", TWO).claims.kind.tolist() == ["level"] * 2


def test_a_piece_of_a_sentence_is_no_label(tmp_path):
    text = "Thanks to a better prompt for the writer the faithfulness is 0.12."
    assert scan(tmp_path, text, TWO).claims.config.isna().all()
