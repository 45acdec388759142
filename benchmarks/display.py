"""Times the figures, the HTML report and the notebook displays: python -m benchmarks.display

Each time is the least CPU time of a few repeats, with imports and the audit already done. The heat
map and the forest plot are also drawn as one would with seaborn alone, from the same audit. The
question browser is timed in Chromium, which must be on PATH, by the clock.
"""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import ragaskit as rk

LEGAL = Path(__file__).parents[1] / "data" / "legal"
METRICS = ["context_recall", "faithfulness", "context_precision", "answer_relevancy"]


def random_runs(questions, configs, replays):
    rng = np.random.default_rng(0)
    ease = rng.random((questions, len(METRICS)))

    def run():
        scores = ((ease + rng.normal(0, 0.05, ease.shape)).clip(0, 1) * 3).round() / 3
        scores[rng.random(ease.shape) < 0.02] = np.nan
        asked = [f"What does article {at} require of a seller?" for at in range(questions)]
        return pd.DataFrame(scores, columns=METRICS).assign(question=asked)

    return {f"config_{at}": [run() for _ in range(replays)] for at in range(configs)}


def png(draw, data):
    figure = Figure((8.4, 5), layout="constrained")
    draw(data, ax=figure.add_subplot())
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return out.getvalue()


def seaborn_heat_map(report, ax):
    rows = report.study.select(metric=METRICS[0]).scores
    table = rows.pivot(index=["config", "replay"], columns="question_id", values="score")
    seaborn.heatmap(table, ax=ax)


def seaborn_forest(report, ax):
    """The paired differences of the first configuration and each other, with bootstrap bars."""
    scores = report.study.scores
    means = scores.pivot_table("score", ["metric", "question_id"], "config")
    changes = means.iloc[:, 1:].sub(means.iloc[:, 0], axis=0).stack().rename("change")
    seaborn.pointplot(
        changes.reset_index(), x="change", y="config", hue="metric", linestyle="none", ax=ax
    )


def jobs(report):
    plan = rk.plan(report.study)
    for name in ("denominators", "steps", "replays", "verdicts", "differences"):
        yield f"plot.{name}", partial(png, getattr(rk.plot, name), report)
    yield "plot.power", partial(png, rk.plot.power, plan)
    yield "seaborn.heatmap", partial(png, seaborn_heat_map, report)
    yield "seaborn.pointplot", partial(png, seaborn_forest, report)
    yield "HTML report", lambda: report.to_html().encode()
    shown = {"Study": report.study, "Report": report, "Plan": plan, "Browser": report.explore()}
    for name, result in (shown | {"Question": report.study.question(1)}).items():
        # A notebook asks for both forms.
        yield f"{name} in a cell", lambda r=result: (r._repr_html_() + repr(r)).encode()


def timed(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        output = job()
        times.append(time.process_time() - start)
    return f"{min(times) * 1000:,.0f} ms, {len(output) / 1000:,.0f} kB"


def command_seconds(suffix):
    """Wall time of the whole command on the example, imports included."""
    with tempfile.TemporaryDirectory() as folder:
        audit = ["audit", LEGAL / "results", "--claims", LEGAL / "post.md", "-o", f"report{suffix}"]
        start = time.perf_counter()
        command = [sys.executable, "-m", "ragaskit", *audit]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return time.perf_counter() - start


def with_texts(runs):
    """Give each row a reference, an answer and three contexts, one the same in every run."""
    rng = np.random.default_rng(0)
    words = np.array([f"w{at:04}" for at in range(5000)])

    def texts(count, length):
        return [" ".join(row) for row in words[rng.integers(0, 5000, (count, length))].tolist()]

    count = len(runs["config_0"][0])
    references, chunks = texts(count, 20), texts(count, 80)
    return {
        config: rows.assign(
            reference=references,
            answer=texts(count, 40),
            contexts=[
                [chunks[at], *(chunks[n] for n in rng.integers(0, count, 2))] for at in range(count)
            ],
            category=[f"topic {at % 8}" for at in range(count)],
        )
        for config, (rows,) in runs.items()
    }


# Milliseconds from an action until the frame that shows it.
ACTION = """async (action) => {
    const start = performance.now();
    const find = (selector) => document.querySelector(`.browser ${selector}`);
    const enter = (node, value, event) =>
        Object.assign(node, {value}).dispatchEvent(new Event(event));
    if (action === "filter") find(".filters button[title]").click();
    if (action === "sort") enter(find("[name=order]"), "changed", "change");
    if (action === "search") enter(find("input"), "w001", "input");
    if (action === "question") find("tbody tr").click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def cpu_ms(session):
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(1000 * metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def browser_times(repeats):
    report = rk.audit(with_texts(random_runs(10_000, 4, 1)), baseline="config_0")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for texts in (False, True):
            start = time.process_time()
            path = report.save(Path(folder) / f"{texts}.html", texts=texts)
            saving = time.process_time() - start
            times = []
            for _ in range(repeats):
                page = browser.new_page()
                session = page.context.new_cdp_session(page)
                session.send("Performance.enable")
                page.goto(path.as_uri())
                page.evaluate(ACTION, "nothing")
                opening = {"open": page.evaluate("performance.now()"), "its CPU": cpu_ms(session)}
                actions = ("filter", "sort", "question", "search")
                times.append(opening | {a: page.evaluate(ACTION, a) for a in actions})
                page.close()
            best = pd.DataFrame(times).min().round().to_dict()
            size = path.stat().st_size / 1e6
            print(f"10,000 × 4, texts={texts}: {size:.1f} MB, saved in {saving:.1f} s; ms: {best}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    browser_times(repeats)
    reports = {
        "the example": rk.audit(LEGAL / "results", claims=LEGAL / "post.md"),
        "10,000 questions × 12 configurations × 3 replays": rk.audit(random_runs(10_000, 12, 3)),
    }
    table = {}
    for size, report in reports.items():
        report.to_html()
        table[size] = {name: timed(job, repeats) for name, job in jobs(report)}
    print(pd.DataFrame(table).to_string())
    for suffix in (".md", ".html"):
        seconds = min(command_seconds(suffix) for _ in range(repeats))
        print(f"ragaskit audit -o report{suffix}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
