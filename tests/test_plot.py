import html
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import ragaskit as rk
from ragaskit.report.charts import short_names

LEGAL = Path(__file__).parents[1] / "data" / "legal"
OF_STUDIES = ["denominators", "steps", "replays", "verdicts", "differences"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def report():
    return rk.audit(LEGAL / "results", claims=LEGAL / "post.md")


def recall(*scores):
    return pd.DataFrame({"context_recall": scores}, dtype=float)


def random_study(questions, configs, replays, name="config {}"):
    rng = np.random.default_rng(0)
    return rk.load({
        name.format(config): [
            recall(*rng.choice([0, 0.5, 1, np.nan], questions, p=[0.4, 0.15, 0.4, 0.05]))
            for _ in range(replays)
        ]
        for config in range(configs)
    })  # fmt: skip


def points(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return line.get_xydata()


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def notes(ax):
    return [text.get_text() for text in ax.texts]


def charts_of(page):
    return re.findall("<figure.*?</figure>", page, flags=re.DOTALL)


def ruler_ticks(ax):
    """Where the first ruler has its long ticks."""
    return [x for (x, top), _ in ax.collections[1].get_segments() if top < 0]


def test_denominators_stack_scored_missing_and_excluded():
    rows = {
        "question": list("abcdef"),
        "reference": ["r", "r", "r", "r", "r", ""],
        "context_recall": [1, 0, 1, None, None, None],
    }
    ax = rk.plot.denominators(rows)
    bars = {bars.get_label(): (bars[0].get_x(), bars[0].get_width()) for bars in ax.containers}
    assert bars == {"Scored": (0, 3), "Missing": (3, 2), "Excluded": (5, 1)}
    assert notes(ax) == ["3 of 6"]


def test_configurations_with_equal_counts_share_a_bar(report):
    ax = rk.plot.denominators(report, "context_recall")
    assert row_labels(ax) == ["context_recall", "dense, hybrid, hybrid_rerank", "dense_30q"]
    assert notes(ax) == ["20 of 23", "30 of 30"]


def test_a_shared_bar_never_hides_which_configurations_lack_scores():
    gappy, whole = recall(1, None), recall(1, 0)
    names = ["without_reranker", "without_lexical_search", "baseline_all_on", "with_longer_context"]
    ax = rk.plot.denominators(dict(zip(names, [gappy, gappy, whole, whole], strict=True)))
    assert row_labels(ax)[1:] == [*names[:2], "baseline_all_on and 1 more"]
    assert row_labels(rk.plot.denominators(dict.fromkeys(names, gappy))) == ["context_recall"]


def test_the_ruler_ticks_every_attainable_mean():
    ax = rk.plot.steps(rk.audit(recall(1, 1, 0, 0, 0), "context_recall: 0.50"))
    ticks = ruler_ticks(ax)
    assert ticks == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1])
    assert points(ax, "Measured")[:, 0] == pytest.approx([0.4])
    assert points(ax, "Published")[:, 0] == pytest.approx([0.5])
    assert notes(ax) == ["step 0.2", "0.50"]


def test_a_crowded_ruler_says_how_many_questions_a_tick_is():
    ax = rk.plot.steps({"a": recall(*[1, 0] * 5000), "b": recall(*[1, 0, 0, 0] * 2500)})
    ticks = ruler_ticks(ax)
    assert np.diff(ticks) == pytest.approx(100 / 10_000)
    assert "100 questions" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_metric_keeps_its_own_scale():
    ax = rk.plot.steps({"rubrics_score": [5, 4, 4, 2]})
    assert points(ax, "Measured")[:, 0] == pytest.approx([3.75])
    assert ax.get_xlim() == pytest.approx((1, 5), abs=0.05)


def test_replays_show_each_mean_the_band_and_the_claim(report):
    ax = rk.plot.replays(report)
    means = [7 / 20, 24 / 30, (7 + 2 / 3) / 20, 7 / 20, 7 / 20]
    assert points(ax, "One run")[:, 0] == pytest.approx(means)
    (band,) = ax.patches
    tabled = report.noise.set_index(["config", "metric"]).loc["hybrid", "context_recall"]
    assert band.get_center()[0] == pytest.approx((7 + 1 / 3) / 20)
    assert band.get_width() == pytest.approx(2 * tabled["band"])
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx([0.35, 0.4])
    assert notes(ax).count("noise unmeasured") == 3


def test_an_effect_starts_from_the_replayed_mean():
    runs = {"once": recall(0, 0), "twice": [recall(1, 0), recall(1, 1)]}
    arrow = rk.plot.replays(runs, effect=-0.1).collections[0].get_segments()[0]
    assert arrow[:, 0] == pytest.approx([0.75, 0.65])


def cells(ax, label):
    (painted,) = [cells for cells in ax.collections if cells.get_label() == label]
    return {tuple(path.vertices[:4].mean(0).round()) for path in painted.get_paths()}


def test_the_heat_map_tells_missing_from_zero_and_marks_the_odd_replay():
    ax = rk.plot.verdicts({"a": [recall(1, 0, None), recall(1, 0, 0.5), recall(0, 0, 0.5)]})
    assert cells(ax, "Full") == {(0, 0), (0, 1)}
    assert cells(ax, "Zero") == {(0, 2), (1, 0), (1, 1), (1, 2)}
    assert cells(ax, "Partial") == {(2, 1), (2, 2)}
    assert points(ax, "Missing").tolist() == [[2, 0]]
    assert points(ax, "Flips between replays").tolist() == [[0, 2]]
    assert notes(ax) == ["1 of 2 full", "1 of 3 full", "0 of 3 full"]


def test_the_heat_map_pairs_by_question_not_by_position():
    rows = pd.DataFrame({"question": ["a?", "b?", "c?"], "context_recall": [1, 0, 0]})
    ax = rk.plot.verdicts({"old": rows, "new": rows[::-1]})
    assert cells(ax, "Full") == {(0, 0), (0, 1)}


def test_the_heat_map_keeps_to_one_test_set_and_says_so(report):
    ax = rk.plot.verdicts(report)
    assert row_labels(ax) == ["dense", "hybrid #1", "hybrid #2", "hybrid_rerank"]
    assert "4 of 5" in ax.get_title("left")


def test_a_long_heat_map_keeps_the_rare_flip_and_the_rare_gap():
    first, second = np.ones((2, 10_000))
    second[7000], first[9000] = 0, np.nan
    runs = {"a": [recall(*first), recall(*second)], "b": recall(*[0] * 5000, *[1] * 5000)}
    ax = rk.plot.verdicts(runs)
    assert {"1", "7001", "9001"} <= {label.get_text() for label in ax.get_xticklabels()}
    assert ax.get_xlabel().startswith("50 of 10,000 questions")
    chosen = rk.plot.verdicts(runs, questions=[9001, "3"])
    assert [label.get_text() for label in chosen.get_xticklabels()] == ["9001", "3"]


def test_the_forest_draws_the_reports_intervals(report):
    ax = rk.plot.differences(report)
    rows = report.comparisons.query("verdict != 'uncheckable'")
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert ends == pytest.approx(rows[["low", "high"]].to_numpy())
    assert points(ax, "No difference shown")[:, 0] == pytest.approx(rows["delta"].to_numpy())


def test_a_claim_made_the_other_way_round_is_turned():
    runs = {"old": recall(*[0] * 30), "new": recall(*[1] * 24, *[0] * 6)}
    ax = rk.plot.differences(rk.audit(runs, "context_recall: new 0.90 -> old 0.00"))
    assert points(ax, "Difference shown")[:, 0] == pytest.approx([0.8])
    assert points(ax, "Claimed change")[:, 0] == pytest.approx([0.9])


def test_categories_can_be_drawn_by_another_column_than_the_reports():
    rows = recall(1, 1, 0, 1).assign(id=list("1234"), category="all", region=list("nnss"))
    ax = rk.plot.categories(rk.audit(rows), by="region")
    assert row_labels(ax) == ["s", "n"]
    assert points(ax, "Mean of the group")[:, 0] == pytest.approx([0.5, 1])


def test_the_axis_reaches_down_to_a_negative_cosine_beside_peoples_labels():
    rows = {"answer_relevancy": [-0.2, -0.1] * 5, "human_answer_relevancy": [0, 1] * 5}
    ax = rk.plot.agreement(rows)
    assert ax.get_xlim()[0] < rk.audit(rows).levels["low"][0] < 0


def test_large_counts_on_the_axis_have_commas():
    ax = rk.plot.denominators(recall(*[1, 0] * 6000))
    assert "10,000" in [label.get_text() for label in ax.get_xticklabels()]


def test_an_undecided_difference_looks_hollow_in_a_dark_style():
    with pyplot.style.context("dark_background"):
        ax = rk.plot.differences({"old": recall(1, 0, 0), "new": recall(1, 1, 0)})
    assert ax.lines[0].get_markerfacecolor() == ax.get_facecolor() == (0, 0, 0, 1)


def test_the_power_figure_wraps_its_title_on_narrow_axes():
    figure = Figure(figsize=(3, 3), layout="constrained")
    ax = rk.plot.power(rk.plan(gain=0.05), ax=figure.add_subplot())
    assert ax.get_title("left") == "The chance of showing a\ngain of 0.05"


def test_power_follows_the_normal_approximation():
    ax = rk.plot.power(rk.plan(gain=0.1, questions=20, changed=0.2, flip_rate=0.1))
    for line, replays in zip(ax.lines, (1, 2, 5), strict=False):
        n, power = line.get_xydata().T
        error = np.sqrt(n * (0.2 - 0.1**2 + 0.1 / replays) + 2) / n
        assert power == pytest.approx(stats.norm.cdf(0.1 / error - stats.norm.ppf(0.975)))
    assert ax.lines[-1].get_xdata().tolist() == [20]


@pytest.mark.parametrize("name", [*OF_STUDIES, "power"])
def test_a_figure_draws_on_the_given_axes_and_changes_nothing_else(report, name):
    data = rk.plan(LEGAL / "results", lang="zh") if name == "power" else report
    figure = Figure(figsize=(5, 4))
    given, other = figure.subplots(2)
    before = matplotlib.rcParams.copy()
    assert getattr(rk.plot, name)(data, ax=given) is given
    assert given.has_data() and not other.has_data()
    assert figure.get_size_inches().tolist() == [5, 4]
    assert not pyplot.get_fignums()
    assert dict.items(matplotlib.rcParams) == dict.items(before)


@pytest.mark.parametrize("size", [(5, 1, 1), (5, 12, 1), (10_000, 1, 2), (10_000, 12, 4)], ids=str)
def test_no_text_overlaps_or_leaves_the_figure(size):
    report = rk.audit(random_study(*size, name="{} bge-large-en with a cross-encoder reranker"))
    for name in OF_STUDIES if size[1] > 1 else OF_STUDIES[:-1]:
        ax = getattr(rk.plot, name)(report)
        ax.figure.draw_without_rendering()
        low, high = ax.get_xlim()
        ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
        texts = [*ticks, *ax.get_yticklabels(), *ax.texts, ax.xaxis.label, ax.get_legend()]
        boxes = [text.get_window_extent() for text in texts]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes), name
        assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes), name
        assert ax.bbox.width > 4 * ax.figure.dpi and ax.figure.get_figheight() < 11, name


@pytest.mark.parametrize("name", OF_STUDIES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"figsize": (4, 3), "layout": "constrained"},
        {"figsize": (9, 3), "layout": "constrained"},
    ],
    ids=["default", "small", "low"],
)
def test_a_figure_is_legible_on_any_axes(name, options):
    study = random_study(120, 6, 2, name="{} bge-large with reranker")
    ax = getattr(rk.plot, name)(study, ax=pyplot.subplots(**options)[1])
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
    texts = [*ticks, *ax.get_yticklabels(), *ax.texts, ax.get_legend()]
    boxes = [text.get_window_extent() for text in texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert any("reranker" in text for text in [*notes(ax), *row_labels(ax)])


def test_shortened_names_stay_different():
    rng = np.random.default_rng(0)
    for _ in range(200):
        words = ["_", "chunk", "检索" * 9, "512", " ", "x" * 30]
        names = list({"".join(rng.choice(words, rng.integers(1, 7))) for _ in range(6)})
        labels = short_names(names).values()
        assert len(set(labels)) == len(names) and max(map(len, labels)) <= 34


@pytest.mark.parametrize("name", OF_STUDIES)
def test_a_name_is_text_not_maths_or_markup(name):
    odd = r"$\x$ <b>&#000000 1.2345"
    runs = {odd: recall(1, None, 0, 1), "_b": recall(0, 0, 0, 1)}
    ax = getattr(rk.plot, name)(runs)
    ax.figure.savefig(io.BytesIO(), format="png")
    assert any(odd in text for text in row_labels(ax))
    assert all(html.escape(odd) in chart for chart in charts_of(rk.audit(runs).to_html()))


def test_labels_follow_the_reports_language():
    report = rk.audit(recall(1, 0), lang="zh")
    assert rk.plot.steps(report).get_xlabel() == "均值"
    assert rk.plot.steps(report, lang="en").get_xlabel() == "Mean"


@pytest.mark.filterwarnings("error:Glyph")
def test_a_font_is_found_for_characters_that_the_usual_one_lacks():
    # matplotlib ships this letter in STIX but not in DejaVu Sans, so any machine can test it.
    ax = rk.plot.steps({"\u210a": recall(1, 0)})
    ax.figure.savefig(io.BytesIO(), format="png")
    assert len(ax.get_yticklabels()[0].get_fontfamily()) == 2


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("name", OF_STUDIES)
def test_chinese_is_drawn_with_an_installed_font(name):
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("no Noto CJK font is installed")
    ax = getattr(rk.plot, name)({"稠密": recall(1, 0, None), "混合": recall(1, 1, 0)}, lang="zh")
    ax.figure.savefig(io.BytesIO(), format="png")
    assert all("CJK" in t.get_fontfamily()[-1] for t in ax.findobj(Text) if "稠" in t.get_text())


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: rk.plot.steps(recall(1, 0), "recal"), "one of 'context_recall', not 'recal'"),
        (lambda: rk.plot.steps(recall(1, 0), lang="fr"), "lang must be one of"),
        (lambda: rk.plot.steps(rk.audit(claims="faithfulness: 0.8")), "only claims"),
        (lambda: rk.plot.differences(recall(1, 0)), "two configurations"),
        (lambda: rk.plot.replays(recall(1, 0), effect="5%"), "effect must be a number"),
        (lambda: rk.plot.verdicts(recall(1, 0), questions=[3]), "no question has the id '3'"),
        (lambda: rk.plot.verdicts(recall(1, 0), questions=[]), "1 to 50 ids"),
        (lambda: rk.plot.power(recall(1, 0)), "rk.plan"),
    ],
)
def test_what_cannot_be_drawn_is_explained_and_leaves_no_empty_figure(draw, message):
    with pytest.raises(rk.RagaskitError, match=message):
        draw()
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_any_ragged_study_has_a_page(seed):
    rng = np.random.default_rng(seed)
    scales = {"context_recall": [0, 1], "answer_relevancy": [-0.2, 0.731], "rubrics_score": [1, 4]}

    def run():
        asked = rng.integers(0, 9, rng.integers(1, 8))  # some repeat, and runs ask different ones
        metrics = rng.choice(list(scales), rng.integers(1, 4), replace=False).tolist()
        scores = {name: rng.choice([*scales[name], np.nan], len(asked)) for name in metrics}
        references = np.where(asked % 4, "Yes, it is.", "")
        return pd.DataFrame(
            {"question": [f"{q}?" for q in asked], "reference": references} | scores
        )

    runs = {name: [run() for _ in range(rng.integers(1, 4))] for name in "abc"[: seed % 3 + 1]}
    page = rk.audit(runs, ["context_recall: a 0.10 -> b 0.85", "rubrics_score: a 4.5"]).to_html()
    assert charts_of(page) and not any("nan" in chart for chart in charts_of(page))


def test_a_metric_with_no_scores_still_has_a_report():
    report = rk.audit({"question": ["a?", "b?"], "faithfulness": [None, None]})
    assert "0 of 2" in report.to_html()
    with pytest.raises(rk.RagaskitError, match="faithfulness has none"):
        rk.plot.steps(report)


def test_the_page_is_the_same_in_another_process_and_needs_no_matplotlib(report):
    script = (
        "import sys, ragaskit as rk\n"
        f"report = rk.audit({str(LEGAL / 'results')!r}, claims={str(LEGAL / 'post.md')!r})\n"
        "str(report), report.to_markdown(), report.to_json(), report._repr_html_()\n"
        "sys.stdout.buffer.write(report.to_html().encode())\n"
        "assert 'matplotlib' not in sys.modules\n"
    )
    env = os.environ | {"PYTHONHASHSEED": "1"}
    other = subprocess.check_output([sys.executable, "-P", "-c", script], env=env).decode()
    own = charts_of(report.to_html())
    assert len(own) >= 5 and own == charts_of(other)


def test_a_report_on_10000_questions_is_small_and_has_few_figures():
    rng = np.random.default_rng(0)
    metrics = ["context_recall", "faithfulness", "context_precision", "answer_relevancy"]
    questions = [f"{at} {'问' * 120}" for at in range(10_000)]

    def run():
        scores = rng.integers(0, 4, (10_000, 4)) / 3
        scores[0] = np.nan
        return pd.DataFrame(scores, columns=metrics).assign(question=questions)

    runs = {"c0": [run(), run()]} | {f"c{at}": run() for at in range(1, 12)}
    page = rk.audit(runs, [f"{metric}: c0 0.10 -> c1 0.90" for metric in metrics]).to_html()
    assert page.count("<figure") == 8
    assert len(page.encode()) < 10_000_000  # the questions are 3.6 MB, and the scores 2.7
