import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import expect, sync_playwright

import ragaskit as rk

LEGAL = Path(__file__).parents[1] / "data" / "legal"
PAPER = 688  # the pixels between the margins of A4


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}, offline=True) as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    report = rk.audit(LEGAL / "results", claims=LEGAL / "post.md")
    return {lang: report.save(folder / f"{lang}.html", lang).as_uri() for lang in ("en", "zh")}


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def style(locator, name):
    return locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)


@pytest.mark.parametrize(("lang", "verdict"), [("en", "Withdraw"), ("zh", "撤回")])
def test_the_verdict_is_on_the_first_screen_and_nothing_is_fetched(page, saved, lang, verdict):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(saved[lang])
    conclusion = page.locator(".points").first
    assert verdict in conclusion.inner_text()
    box = conclusion.bounding_box()
    assert box["y"] + box["height"] < 768
    assert requests == [saved[lang]] and messages == []
    assert page.locator("html").get_attribute("lang") == lang


def test_the_erratum_precedes_the_checklist_and_each_heading_has_a_link(page, saved):
    page.goto(saved["en"])
    headings = page.locator("h2").all_inner_texts()
    assert headings.index("Erratum") < headings.index("Checklist")
    assert page.locator("nav a").all_inner_texts() == headings
    page.locator("nav a", has_text="Checklist").click()
    assert page.locator(":target").inner_text() == "Checklist"


@pytest.mark.parametrize(("scheme", "ink"), [("light", "0, 0, 0"), ("dark", "255, 255, 255")])
def test_figures_take_the_pages_colour_and_font(page, saved, scheme, ink):
    page.emulate_media(color_scheme=scheme)
    page.goto(saved["zh"])
    label = page.locator("figure .axis", has_text="题数").first
    assert style(label, "color") == style(page.locator("h1"), "color") == f"rgb({ink})"
    assert style(label, "fontFamily") == style(page.locator("h1"), "fontFamily")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


@pytest.mark.parametrize("width", [390, 1366])
def test_a_mark_stands_over_its_value_on_the_axis(page, saved, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(saved["en"])
    rulers = page.locator("figure", has_text="the values that the mean can take")
    left, right = (middle(rulers.locator(".ticks span", has_text=tick)) for tick in ("0.2", "0.8"))
    dense = rulers.locator(".chart > svg").first.locator("path")
    assert middle(dense) == pytest.approx(left + (right - left) * (0.35 - 0.2) / 0.6, abs=1)


@pytest.mark.parametrize("width", [800, 1366])
def test_a_line_of_the_history_ends_on_the_next_run_when_labels_wrap(page, width):
    scores = {"hybrid_bge_large_top_5": [1, 0, 0, 0], "hybrid_bge_large_top_9": [1, 1, 1, 0]}
    study = rk.load({name: {"faithfulness": own} for name, own in scores.items()})
    runs = []
    for day, run in enumerate(study.runs, 1):
        made = replace(run.provenance, made_at=f"2026-05-0{day}", note="with a much longer prompt")
        runs.append(replace(run, provenance=made))
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(rk.audit(replace(study, runs=tuple(runs))).to_html())
    history = page.locator("figure", has_text="run by run")
    line, dot = history.locator(".link line"), history.locator(".chart path").last
    end = line.evaluate("line => line.getBoundingClientRect().bottom")
    box = dot.bounding_box()
    assert end == pytest.approx(box["y"] + box["height"] / 2, abs=1)


def test_a_few_ids_under_a_heat_map_stand_in_one_tier(page):
    page.set_viewport_size({"width": 375, "height": 800})
    rows = {"id": [f"lease-{n}" for n in range(20)], "faithfulness": [1, 0] * 10}
    page.set_content(rk.audit(rows).to_html())
    ids = [span.bounding_box() for span in page.locator(".ticks.columns span").all()]
    assert len(ids) == 20
    assert all(a["y"] == b["y"] and a["x"] + a["width"] <= b["x"] for a, b in pairwise(ids))


def test_without_its_style_sheet_each_answer_stands_beside_its_label(page):
    # JupyterLab removes an untrusted output's style sheet, and floats the terms by its own.
    theirs = (
        "<style>dt { float: left; width: 20% } dd { float: left; width: 80%; margin: 0 }</style>"
    )
    shown = rk.load(LEGAL / "results").question(11)._repr_html_()
    page.set_viewport_size({"width": 900, "height": 800})
    page.set_content(theirs + re.sub(r"(?s)<(style|script).*?</\1>", "", shown))
    labels, texts = ([n.bounding_box() for n in page.locator(tag).all()] for tag in ("dt", "dd"))
    assert len(labels) == 4
    assert [box["y"] for box in labels] == [box["y"] for box in texts]


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_it_fits_a_phone(page, saved, lang):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(saved[lang])
    assert overflow(page) == 0


def test_it_prints_in_black_within_the_paper_even_with_12_configurations(page, tmp_path):
    rows = pd.read_csv(LEGAL / "results" / "dense.csv")
    runs = {f"hybrid_bge_large_chunk_{size}": [rows, rows] for size in range(100, 1300, 100)}
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": PAPER, "height": 1000})
    page.goto(rk.audit(runs).save(tmp_path / "wide.html").as_uri())
    page.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")
    assert overflow(page) == 0
    assert style(page.locator("h1"), "color") == "rgb(0, 0, 0)"
    assert not page.locator("nav").is_visible()


@pytest.mark.parametrize("width", [375, PAPER, 1100])
def test_the_ids_under_a_full_heat_map_do_not_overlap(page, width):
    rows = {"faithfulness": [1, 0] * 100}
    page.set_viewport_size({"width": width, "height": 800})
    page.set_content(rk.audit({"hybrid_bge_large_with_reranker": rows}).to_html())
    ids = [span.bounding_box() for span in page.locator(".ticks.columns span").all()]
    ids.sort(key=lambda box: (box["y"], box["x"]))
    assert len(ids) == 50
    assert all(a["y"] < b["y"] or a["x"] + a["width"] <= b["x"] for a, b in pairwise(ids))


def test_users_text_stays_text(page):
    name = "<img src=x>$a$"
    rows = {"question": ["</table><script>x()</script>", "b?"], "faithfulness": [1, None]}
    page.set_content(rk.audit({name: rows}).to_html())
    assert page.locator("img").count() == 0
    assert page.locator("figure .name", has_text=name).count() > 0
    assert page.locator("td", has_text=rows["question"][0]).count() > 0


def test_a_notebook_display_leaves_the_page_around_it_alone(page):
    around = '<h2>x</h2><p class="muted error">x</p><table><tr><td class="n">x</td></tr></table>'
    styles = """() => [...document.querySelectorAll("#around *")].map(node => {
        const style = getComputedStyle(node);
        return [...style].map(name => style.getPropertyValue(name)).join()
    })"""
    page.set_content(f'<div id="around">{around}</div>')
    before = page.evaluate(styles)
    page.set_content(f'<div id="around">{around}</div>{rk.load(LEGAL / "results")._repr_html_()}')
    assert page.evaluate(styles) == before
    assert page.locator(".ragaskit :is(h1, h2, h3)").count() == 0


def test_figures_are_legible_on_a_phone(page, saved):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(saved["en"])
    texts = page.locator("figure :is(span, b, text):visible")
    boxes = texts.evaluate_all("all => all.map(text => text.getBoundingClientRect().toJSON())")
    assert len(boxes) > 50
    assert all(box["left"] >= 0 and box["right"] <= 390 for box in boxes)
    sizes = texts.evaluate_all(
        "all => all.map(text => parseFloat(getComputedStyle(text).fontSize))"
    )
    assert min(sizes) >= 10


# The question browser ---------------------------------------------------------------------------

FILLER = "This paragraph is about something else. " * 12


def worse_retrieval():
    """Twelve constructed questions. `new` loses the right context on the first ten."""
    numbers = range(1, 13)
    rows = pd.DataFrame({
        "question": [f"How long is warranty {n}?" for n in numbers],
        "reference": [f"Warranty {n} lasts for two years." for n in numbers],
        "category": ["home", "car"] * 6,
    })  # fmt: skip
    right = [[f"{FILLER}Warranty {n} lasts for two years. The end.", "Shared."] for n in numbers]
    wrong = [["Shared.", "Nothing of use."]] * 10 + right[10:]
    old = rows.assign(contexts=right, answer="It is two years.", context_recall=1.0)
    new = rows.assign(
        contexts=wrong, answer="It is not known.", context_recall=[0] * 10 + [1, None]
    )
    return rk.audit({"old": old, "new": new}, baseline="old")


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    return worse_retrieval().save(tmp_path_factory.mktemp("page") / "r.html", texts=True).as_uri()


def listed(scope):
    return scope.locator(".list td.id").all_inner_texts()


def follow_a_finding_to_its_contexts(page):
    page.locator("li", has_text="worse on").first.get_by_role("link", name="3", exact=True).click()
    dialog = page.locator("dialog[open]")
    expect(dialog.locator(".asked")).to_have_text("How long is warranty 3?")
    old, new = dialog.locator("section", has_text="Phrases of the").locator(".side").all()
    assert old.locator("u").first.inner_text() == "Warranty 3 lasts for two years"
    assert "100%" in old.inner_text() and "only here" in old.inner_text()
    assert "\n0%" in new.inner_text() and "rank 2 in the other" in new.inner_text()
    old.locator("summary").click()
    expect(old.get_by_text(f"{FILLER}Warranty 3 lasts for two years. The end.")).to_be_visible()
    return dialog


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [1366, 390])
def test_two_clicks_lead_from_a_finding_to_the_contexts(page, explored, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(explored)
    dialog = follow_a_finding_to_its_contexts(page)
    assert dialog.locator(".text mark").all_inner_texts() == ["two years", "not known"]
    assert style(dialog, "color") != style(dialog, "backgroundColor") != "rgba(0, 0, 0, 0)"
    page.keyboard.press("ArrowRight")
    expect(dialog.locator("header")).to_contain_text("4 / 10")
    page.keyboard.press("Escape")
    assert dialog.count() == 0 and overflow(page) == 0
    last = page.locator(".list td.score").last.bounding_box()
    assert last["x"] + last["width"] <= width


def test_the_list_filters_searches_and_sorts(page, explored):
    page.goto(explored)
    page.get_by_role("link", name="2 more").first.click()
    assert listed(page) == [str(n) for n in range(1, 11)]
    page.get_by_role("button", name="Named by the finding").click()
    for name, kept in (("Missing", 1), ("Failed", 10), ("Changed", 10)):
        page.get_by_role("button", name=f"{name} {kept}").click()
        assert len(listed(page)) == kept
        page.get_by_role("button", name=f"{name} {kept}").click()
    page.get_by_role("button", name="retrieval missed").click()
    assert len(listed(page)) == 10
    page.get_by_role("button", name="retrieval missed").click()
    page.get_by_label("Category").select_option("car")
    page.get_by_label("Search").fill("NOTHING of use")
    assert listed(page) == ["2", "4", "6", "8", "10"]
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="new", exact=True).click(click_count=2)
    assert listed(page)[-1] == "12" and page.locator("[aria-sort=descending]").count() == 1


def test_a_finding_lists_its_questions_on_its_own_metric(page):
    rows = pd.DataFrame({"question": [f"{n}?" for n in range(12)], "answer_relevancy": 0.9})
    runs = {name: rows.assign(context_recall=1, faithfulness=1) for name in ("a", "b")}
    runs["c"] = runs["a"].assign(faithfulness=[None] * 10 + [1, 1])
    page.set_content(rk.audit(runs).explore()._repr_html_())
    expect(page.get_by_label("Metric")).to_have_value("answer_relevancy")
    page.get_by_role("link", name="2 more").first.click()
    expect(page.get_by_label("Metric")).to_have_value("faithfulness")
    assert page.locator(".list .chip.gap").count() == 10


def test_without_scripts_a_link_leads_to_a_table_and_the_texts_can_be_read(browser, explored):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto(explored)
        page.get_by_role("link", name="3", exact=True).first.click()
        assert page.locator("tr:target").inner_text().split("\t") == [
            "3", "How long is warranty 3?", "1.00", "0.00",
        ]  # fmt: skip
        page.get_by_text("The first of these questions in full").click()
        page.locator("summary", has_text=re.compile("^Question 3$")).click()
        assert page.get_by_text(f"{FILLER}Warranty 3 lasts").is_visible()


def test_the_judges_verdicts_stand_side_by_side_and_a_flip_is_found(page):
    page.set_content(rk.load(LEGAL / "replays.csv").explore()._repr_html_())
    page.get_by_role("button", name="Flipped 1").click()
    page.locator(".list td.id").click()
    section = page.locator("dialog section", has_text="The judge on context_recall")
    assert sorted(section.locator(".verdict > b").all_inner_texts()) == ["✓", "✗"]
    assert section.locator("mark").count() == 2


def test_not_asked_and_not_scored_look_different(page):
    old = {"question": ["a?", "b?"], "faithfulness": [1, None]}
    new = {"question": ["c?", "a?"], "faithfulness": [0.5, 1]}
    page.set_content(rk.load({"old": old, "new": new}).explore()._repr_html_())
    rows = [row.locator("td").all_inner_texts() for row in page.locator(".list tbody tr").all()]
    assert rows == [
        ["1", "a?", "1.00", "1.00"],
        ["2", "b?", "no score", "not asked"],
        ["new:1", "c?", "not asked", "0.50"],
    ]


def test_browsers_in_one_notebook_keep_to_themselves(page):
    report = worse_retrieval()
    outputs = [report.explore(), report.study.question(2), report.study.explore(), report]
    page.set_content("".join(output._repr_html_() for output in outputs))
    first, question, second, glance = page.locator(".ragaskit").all()
    second.get_by_label("Search").fill("warranty 12")
    assert (len(listed(first)), listed(second)) == (12, ["12"])
    assert question.locator(".asked").inner_text() == "How long is warranty 2?"
    glance.get_by_role("link", name="3", exact=True).first.click()
    assert page.locator("dialog[open]").count() == 1
    assert "report.explore()" in glance.locator("dialog[open]").inner_text()


def test_text_in_the_embedded_data_stays_text(page):
    odd = "</script><!--<script><img src=x>\u2028\"'&amp;{id}"
    rows = {"id": [odd, "__proto__"], "question": [odd, "b?"], "category": [odd, "c"]}
    rows |= {"answer": [odd] * 2, "contexts": [[odd]] * 2, "faithfulness": [None, 1]}
    errors = []
    page.on("pageerror", errors.append)
    page.set_content(rk.audit({odd: rows, "constructor": rows}).to_html(texts=True))
    page.locator("a[data-id]").first.click()
    assert page.locator("dialog .text").all_text_contents() == [odd, odd]
    assert page.locator("img").count() == 0 and errors == []


def test_it_works_inside_jupyterlab(browser, tmp_path, monkeypatch):
    for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    shown = {"text/html": worse_retrieval().explore()._repr_html_()}
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", shown)])
    notebook = nbformat.v4.new_notebook(cells=[cell])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "a.ipynb")
    notary = NotebookNotary()
    notary.sign(notebook)
    notary.store.close()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        f"--port={port}", "--IdentityProvider.token=t", "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]  # fmt: skip
    with subprocess.Popen(command, cwd=tmp_path) as server, browser.new_context() as context:
        try:
            deadline = time.monotonic() + 90
            while not list((tmp_path / "jupyter").glob("jpserver-*.json")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            context.set_default_timeout(90_000)
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token=t")
            # In a notebook, a, b and d would otherwise add and delete cells.
            page.locator(".browser").get_by_label("Search").press_sequentially("add b")
            assert page.locator(".jp-Cell").count() == 1 and listed(page) == []
            follow_a_finding_to_its_contexts(page)
        finally:
            server.terminate()
