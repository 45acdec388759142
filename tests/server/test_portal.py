import re

import pytest
from starlette.exceptions import HTTPException

from ragaskit.server.workspace import Workspace
from ragaskit.wording import Wording
from tests.test_browser import browser  # noqa: F401

CHUNKS = """标题,章节,内容
手册,清洗滤网,每月用温水冲洗表面，晾干后装回原位。<script>alert(1)</script>
手册,更换灯管,先断开电源，再旋下灯罩和螺丝。
手册,加水,水位低于刻度线时，从顶部的开口注入清水。
"""


@pytest.fixture
def visitor(server):
    """A signed-in client, and the token of its forms."""
    with server.session() as session:
        home = session.post(f"{server.url}/sign-in", {"key": server.key})
        yield session, re.search(r'name="token" value="([\w-]+)"', home.text)[1]


@pytest.mark.parametrize(("lang", "width"), [("en", 1366), ("zh", 390)])
def test_the_whole_job_in_a_browser(browser, server, tmp_path, lang, width):  # noqa: F811
    say, name, troubles = Wording(lang), f"手册-{lang}", []
    (tmp_path / f"{name}.csv").write_text(CHUNKS, "utf-8")
    with browser.new_context(locale=lang, viewport={"width": width, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("request", lambda sent: troubles.append(sent.url))
        page.on("dialog", lambda dialog: troubles.append(dialog.message))

        def press(key, within="main"):
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            page.locator(within).get_by_role("button", name=say(f"server.{key}")).click()

        def read_and_go_back(title):
            page.wait_for_url("**/reports/*")
            text = page.inner_text("main")
            assert say(f"scorecards.title.{title}") in text
            page.get_by_role("link", name=say("server.back", id=name)).click()
            return text

        page.goto(server.url)
        page.fill("[name=key]", "wrong")
        press("sign_in")
        assert page.inner_text("[role=alert]") == say("server.wrong_key")
        page.fill("[name=key]", server.key)
        press("sign_in")
        page.set_input_files("[name=file]", tmp_path / f"{name}.csv")
        press("upload")

        page.get_by_label(say("server.include_authority")).uncheck()
        press("grade", "#knowledge_base")
        text = read_and_go_back("knowledge_base")
        assert say("scorecards.recommendations") in text
        assert say("scorecards.name.authority") not in text

        (server.folder / "hold").touch()
        (server.folder / "answered").unlink(missing_ok=True)
        page.select_option("#assistant [name=expert_id]", "held")
        page.fill("[name=num_tests]", "3")
        press("grade", "#assistant")
        page.get_by_text(say("server.stage.asking", n=1, total=3)).wait_for()
        (server.folder / "hold").unlink()
        assert "held" in read_and_go_back("assistant")

        page.fill("[name=questions]", "怎么清洗滤网？\n\n怎么加水？")
        press("grade", "#llm_judge")
        text = read_and_go_back("llm_judge")
        assert say("scorecards.name.safety") in text and "2#1 · 怎么加水？" in text

        assert page.locator("#history tr").count() == 1 + 3
        assert say("scorecards.combined.mean", n=3, mean="@").partition("@")[0] in page.inner_text(
            "main"
        )
        page.locator("#history a").last.click()
        with page.expect_download() as download:
            page.get_by_role("link", name="HTML").click()
        assert say("scorecards.name.structure") in download.value.path().read_text("utf-8")

        page.get_by_role("link", name="API").click()
        page.get_by_text("/api/evaluation/llm-judge").first.wait_for()
        page.goto(f"{server.url}/?lang={'zh' if lang == 'en' else 'en'}")
        page.goto(server.url)
        assert page.get_attribute("html", "lang") != lang
        page.locator("nav button").click()
        assert page.goto(server.url).status == 401
    assert [each for each in troubles if not each.startswith((server.url, "data:"))] == []


def test_a_form_without_its_token_and_a_cookie_on_the_api_are_refused(server, visitor):
    session, token = visitor
    for page in ("/evaluations/knowledge_base", "/knowledge", "/sign-out"):
        for sent in ({}, {"token": token[::-1]}):
            form, files = {"kb_id": "example", **sent}, {"file": ("a.txt", b"A.")}
            assert session.post(server.url + page, form, files=files).status_code == 403
    assert session.get(f"{server.url}/api/evaluation/summary/example").status_code == 401


@pytest.mark.parametrize(
    ("form", "name", "content", "status", "cause"),
    [
        ({"name": "../out"}, "a.txt", b"A.", 422, "A name takes"),
        ({}, "bots.py", b"A.", 422, "must end in"),
        ({}, "example.txt", b"A.", 409, "exists already"),
        ({"replace": "true"}, "example.csv", b"a,b\n1,2\n", 422, "example.csv: a chunk needs"),
        ({}, "empty.xlsx", b"", 422, "empty.xlsx"),
        ({}, "large.txt", b"A" * 21 * 2**20, 413, "20 MB"),
    ],
    ids=lambda value: str(value)[:20] if not isinstance(value, bytes) else "",
)
def test_a_bad_upload_is_explained_and_changes_nothing(
    server, visitor, form, name, content, status, cause
):
    def files():
        return {path: path.stat().st_mtime_ns for path in server.folder.glob("knowledge/*")}

    (session, token), before = visitor, files()
    sent = {"file": (name, content)}
    response = session.post(f"{server.url}/knowledge", {"token": token, **form}, files=sent)
    assert (response.status_code, cause in response.text) == (status, True)
    assert files() == before and str(server.folder) not in response.text


def test_an_upload_replaces_its_namesake_only_when_told_to(server, visitor):
    session, token = visitor
    for name, form in (("../my notes.txt", {}), ("my notes.md", {"replace": "true"})):
        sent = {"file": (name, b"Hold Reset.")}
        assert session.post(f"{server.url}/knowledge", {"token": token, **form}, files=sent).ok
    assert [path.name for path in server.folder.glob("knowledge/my*")] == ["my-notes.md"]


def test_of_two_uploads_at_once_the_slower_replaces_nothing(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    quicker = workspace.knowledge / "faq.txt"
    monkeypatch.setattr("ragaskit.server.workspace.read_corpus", lambda _: quicker.write_text("A."))
    with pytest.raises(HTTPException, match="409"):
        workspace.add_knowledge_base("faq", ".txt", b"B.", replace=False)
    assert quicker.read_text() == "A."
