from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import ragaskit as rk
from ragaskit.study import Provenance
from tests.examples import flowing, full_rows, passing


@pytest.fixture
def stored():
    """Four runs of one name. The third has another judge, and the fourth a longer test set."""
    runs = []
    for version, (passes, asked, judge) in enumerate(
        [(8, 20, "a"), (12, 20, "a"), (9, 20, "b"), (15, 25, "b")], 1
    ):
        (run,) = rk.load(full_rows(passing(passes, asked))).runs
        made = Provenance(f"2026-0{version}-01T08:00:00+00:00", f"{version}" * 12, f"try {version}")
        made = replace(made, version=version, superseded=version < 4)
        config = f"bot@{version}" if made.superseded else "bot"
        runs.append(replace(run, config=config, judge={"model": judge}, provenance=made))
    return rk.Study(tuple(reversed(runs)))


def test_history_is_in_order_of_time_and_says_what_changed(stored):
    report = rk.audit(stored)
    columns = ["config", "mean", "testset_changed", "judge_changed"]
    assert report.history[columns].values.tolist() == [
        ["bot@1", 0.4, False, False],
        ["bot@2", 0.6, False, False],
        ["bot@3", 0.45, False, True],
        ["bot", 0.6, True, False],
    ]
    assert "bot@3 2026-03-01 08:00 333333333333 try 3 Judge changed" in flowing(report.to_text())
    assert rk.audit(full_rows([1, 0])).history.empty


def test_the_figure_joins_only_runs_that_can_be_compared(stored):
    ax = rk.plot.history(stored, ax=Figure(figsize=(9, 5), layout="constrained").add_subplot())
    assert [line.get_xdata().tolist() for line in ax.lines] == [[0.4, 0.6, 0.45, 0.6], [0.4, 0.6]]
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert {"Test set changed", "Judge changed"} <= set(legend)


def test_categories_are_drawn_for_the_latest_run_alone(stored):
    runs = [replace(run, rows=run.rows.assign(category="all")) for run in stored.runs]
    ax = rk.plot.categories(rk.Study(tuple(runs)), ax=Figure().add_subplot())
    assert ax.lines[0].get_xdata().tolist() == [0.6]


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("bot@1", "bot@1"),
        ("bot@4", "bot"),
        ("bot@previous", "bot@3"),
        ("2" * 7, "bot@2"),
        ("bot@" + "1" * 40, "bot@1"),
    ],
)
def test_a_baseline_is_any_run_of_the_store(stored, name, config):
    assert rk.audit(stored, baseline=name).to_dict()["record"]["baseline"] == config


@pytest.mark.parametrize("name", ["bot@9", "222", "other@previous"])
def test_a_baseline_that_is_not_there_is_refused(stored, name):
    with pytest.raises(rk.RagaskitError, match="'bot@1'"):
        rk.audit(stored, baseline=name)


def test_a_larger_top_k_does_not_look_free():
    def run(passes, k):
        contexts = [[f"第{n}条{'字' * 97}" for n in range(k)]] * 40
        return full_rows(
            passing(passes, 40), retrieved_contexts=contexts, latency=[k / 10] * 39 + [99]
        )

    report = rk.audit({"top3": run(10, 3), "top9": run(35, 9)})
    (row,) = report.to_dict()["comparisons"]
    costs = [row[key] for key in ("latency_a", "latency_b", "context_chars_a", "context_chars_b")]
    assert costs == [0.3, 0.9, 300, 900]
    assert "900 characters of context against 300 and 0.900 s against 0.300 s" in flowing(report)
    assert "not free" not in flowing(rk.audit({"top3": run(35, 3), "top9": run(10, 9)}))
