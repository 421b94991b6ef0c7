"""Browsers other than a current Chromium. WebKit has `check_webkit.py`."""

import re

import pytest
from playwright.sync_api import expect

from runfall.api.page import web_folder
from tests.support.webdriver import Firefox
from tests.web.smoke import sign_in_and_use_now_monitor_and_chat


@pytest.fixture
def own_page(page):
    """A page whose scripts a test may tamper with."""
    own = page.context.browser.new_page()
    yield own
    own.close()


def test_the_page_works_in_firefox(tmp_path):
    with Firefox(tmp_path) as firefox:
        sign_in_and_use_now_monitor_and_chat(firefox, tmp_path)
    # Firefox can log a cancelled request that the page has handled. Chromium's tests catch unhandled ones.
    assert [error for error in firefox.errors if not error.startswith("AbortError")] == []


@pytest.mark.parametrize(
    "ageing", ["delete Map.groupBy", "delete HTMLElement.prototype.popover", "CSS.supports = () => false"]
)
def test_an_old_browser_is_told_which_ones_work(own_page, site, ageing):
    own_page.add_init_script(ageing)
    own_page.goto(site.url)
    expect(own_page.locator("body > :visible")).to_have_text(re.compile("too old.*Firefox 125"))


def test_a_shared_file_tells_an_old_browser_too(own_page, site, tmp_path):
    (session,) = site.get("/api/sessions", agent="opencode", limit=1)["sessions"]
    path = tmp_path / "session.html"
    path.write_bytes(site.request(f"/api/sessions/{session['id']}/export", format="html").content)
    own_page.add_init_script("delete Map.groupBy")
    own_page.goto(path.as_uri())
    expect(own_page.locator("body > :visible")).to_have_text(re.compile("too old.*Firefox 125"))


def test_a_browser_that_cannot_show_a_notification_says_so(own_page, site):
    own_page.add_init_script("""window.Notification = class {
      static permission = "granted";
      static requestPermission = async () => "granted";
      constructor() { throw new TypeError("Illegal constructor."); }
    }""")
    own_page.goto(site.url)
    own_page.get_by_role("button", name="Notifications off").click()
    blocked = own_page.get_by_role("button", name="Notifications blocked")
    expect(blocked).to_have_attribute("title", re.compile("--notify"))


def test_every_user_select_has_the_prefix_that_safari_needs():
    css = "".join(sheet.read_text("utf-8") for sheet in sorted(web_folder().glob("css/*.css")))
    plain = re.findall(r"\suser-select: (\w+)", css)
    assert plain
    assert re.findall(r"-webkit-user-select: (\w+)", css) == plain
