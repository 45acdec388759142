import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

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
    assert headings.index("Conclusion") < headings.index("Erratum") < headings.index("Checklist")
    assert page.locator("nav a").all_inner_texts() == headings
    page.locator("nav a", has_text="Checklist").click()
    assert page.locator(":target").inner_text() == "Checklist"


def test_questions_are_folded_until_asked_for(page, saved):
    page.goto(saved["en"])
    fold = page.locator("details", has_text="Question by question: context_recall")
    question = fold.get_by_text("When does an offer lapse?")
    assert not question.is_visible()
    fold.locator("summary").click()
    assert question.is_visible()


@pytest.mark.parametrize(("scheme", "ink"), [("light", "0, 0, 0"), ("dark", "255, 255, 255")])
def test_figures_take_the_pages_colour_and_font(page, saved, scheme, ink):
    page.emulate_media(color_scheme=scheme)
    page.goto(saved["zh"])
    label = page.locator("svg text", has_text="题数").first
    assert style(label, "fill") == style(page.locator("h1"), "color") == f"rgb({ink})"
    assert style(label, "fontFamily") == style(page.locator("h1"), "fontFamily")


def test_figures_share_no_id_and_each_reference_is_to_its_own(page, saved):
    page.goto(saved["en"])
    seen = []
    for markup in page.locator("svg").evaluate_all("all => all.map(svg => svg.outerHTML)"):
        ids = re.findall(r' id="([^"]+)"', markup)
        assert set(re.findall(r'(?:url\(|href=")#(\w+)', markup)) <= set(ids)
        seen += ids
    assert len(seen) == len(set(seen)) > 5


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


def test_users_text_stays_text(page):
    name = "<img src=x>$a$"
    rows = {"question": ["</table><script>x()</script>", "b?"], "faithfulness": [1, None]}
    page.set_content(rk.audit({name: rows}).to_html())
    assert page.locator("img, script").count() == 0
    assert page.locator("svg text", has_text=name).count() > 0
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
