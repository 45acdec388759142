import numpy as np
import pytest
from scipy import stats

import ragaskit as rk
from ragaskit.stats.subgroups import Grouped, outliers
from tests.examples import flowing, passing, rows

KINDS = ["billing"] * 8 + ["setup"] * 16 + ["errors"] * 16
WEAK = passing(1, 8) + passing(15, 16) + passing(14, 16)


def said(report, lang="en"):
    return " ".join(report.to_dict(lang)["conclusion"])


def test_a_category_that_is_behind_is_named_with_its_figures():
    report = rk.audit(rows(WEAK, category=KINDS))
    assert "“billing” are really behind" in said(report)
    assert "0.12 over those 8, against 0.91 over the other 32" in said(report)
    assert "“billing”的题确实落后" in said(report, "zh")
    first = report.to_dict()["categories"][0]
    alone = rk.audit(report.study.select(category="billing")).to_dict()["levels"][0]
    assert (first["by"], first["category"], first["mean"]) == ("category", "billing", 1 / 8)
    assert all(first[key] == alone[key] for key in ("scored", "mean", "low", "high"))


def test_the_lowest_of_many_is_not_named_by_chance():
    report = rk.audit(rows(passing(4, 8) + passing(13, 16) * 2, category=KINDS))
    assert "billing" not in said(report)
    assert "None is shown to be behind" in flowing(report.to_text())


@pytest.mark.parametrize(
    ("scale", "words"), [((1, 0), "are really behind"), ((0, 1), None), (None, "really differ")]
)
def test_behind_follows_the_direction(scale, words):
    high_in_billing = [1 - score for score in passing(0, 8) + passing(16, 16) * 2]
    table = rows(high_in_billing, "refusal_rate", category=KINDS)
    conclusion = said(rk.audit(table, scales=scale and {"refusal_rate": scale}))
    assert f"“billing” {words}" in conclusion if words else "“billing” are" not in conclusion


def test_a_change_that_falls_on_one_category_is_named():
    old, new = rows(passing(40, 40), category=KINDS), rows(passing(1, 8) + passing(32, 32))
    report = rk.audit({"old": old, "new": new[::-1]}, baseline="old")
    assert "moves by -0.88 on the 8 questions whose category is “billing”" in said(report)
    assert report.category_changes.delta.tolist() == [-7 / 8, 0, 0]
    # The run that was saved without the column takes it from the other, question by question.
    assert report.categories.query("config == 'new'")["mean"].tolist() == [1 / 8, 1, 1]
    assert set(report.changes.category) == set(report.failures.category) == {"billing"}
    assert report.outcomes.groupby("category").size().tolist() == [16, 32, 32]


def test_any_column_can_group_and_numbers_are_cut_into_quarters():
    table = rows(
        WEAK, question_type=[*KINDS[:-1], " "], length=range(1, 41), hard=[True, False] * 20
    )
    groups = {by: rk.audit(table, by=by).to_dict()["categories"] for by in table.columns[1:4]}
    names = {by: [row["category"] for row in found] for by, found in groups.items()}
    assert names == {
        "question_type": ["billing", "setup", "errors", None],
        "length": ["1–10", "11–20", "21–30", "31–40"],
        "hard": ["True", "False"],
    }
    assert rk.load(table).scores.category[0] == "billing"


def test_a_slip_in_by_is_refused_and_no_column_gives_an_empty_table():
    with pytest.raises(rk.RagaskitError, match=r"by must be one of .*'category'"):
        rk.audit(rows(WEAK, category=KINDS), by="topic")
    with pytest.raises(rk.RagaskitError, match="the limit is 200"):
        rk.audit(rows([1] * 300), by="user_input").to_dict()
    assert rk.audit(rows(WEAK)).to_dict()["categories"] == []


def test_for_two_groups_the_p_value_is_fishers():
    scores = np.array(passing(3, 10) + passing(14, 20))
    (found,) = outliers([Grouped(scores, np.array([0] * 10 + [-1] * 20), -1)], alpha=0.5)
    exact = stats.fisher_exact([[3, 7], [14, 6]], alternative="less").pvalue
    assert found.p == pytest.approx(exact, abs=0.03)


def test_a_large_study_takes_a_bound_that_is_never_below_the_exact_chance():
    scores = np.array(passing(10, 30) + passing(20_000, 25_000))
    (found,) = outliers([Grouped(scores, np.array([0] * 30 + [-1] * 25_000), -1)], alpha=0.01)
    assert found.p >= stats.hypergeom.cdf(10, 25_030, 20_010, 30)


def test_where_no_category_differs_one_is_seldom_named():
    from benchmarks.categories import named, simulated

    random = np.random.default_rng(1)
    false = sum(bool(named(simulated(random, 48, [1] * 6, 0.1))) for _ in range(100))
    assert false <= 5
    assert "0" in named(simulated(random, 60, [1] * 4, 0, drop=0.75))


def test_the_figure_marks_the_category_that_is_behind():
    from matplotlib.figure import Figure

    ax = rk.plot.categories(rows(WEAK, category=KINDS), ax=Figure().add_subplot())
    drawn = {line.get_label(): line.get_xdata().tolist() for line in ax.lines}
    assert drawn == {"Mean of the group": [14 / 16, 15 / 16], "Really behind": [1 / 8]}


def test_paraphrases_of_two_bad_questions_do_not_condemn_their_category():
    table = rows(passing(0, 8) + passing(28, 32), category=KINDS)
    assert "billing" in said(rk.audit(table))
    assert "billing" not in said(rk.audit(table.assign(group=np.arange(40) // 4)))


def test_the_ruler_has_the_same_figures_and_names_the_same_category():
    found = [["Hold Reset." if score else "Other."] for score in WEAK]
    table = rows(WEAK, category=KINDS, expected_keywords=["reset"] * 40, retrieved_contexts=found)
    summary = rk.ruler(table.drop(columns="context_recall"))
    audited = rk.audit(summary.study).categories
    assert summary.by_category.keyword_hit_rate.tolist() == audited["mean"].tolist()
    assert "“billing” are really behind" in flowing(summary)
