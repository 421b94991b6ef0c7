"""The route table, and views that are handed their navigation and their time scale."""

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.browser import leave
from tests.support.stage import SECOND, ago, timed_call

PARSE = """async (hash) => {
  const { Router } = await import("./lib/router.js");
  const { ROUTES } = await import("./routes.js");
  const router = new Router({ ...ROUTES, report: { path: "/report", query: ["since"] } });
  history.replaceState(null, "", hash);
  return [router.current, router.href(router.current)];
}"""

# Puts a Monitor for each session on the page, each with a route of its own and a scale of 100 s.
SIDE_BY_SIDE = """async (ids) => {
  const { OpenSession } = await import("./data/open-session.js");
  const { Listeners } = await import("./lib/listeners.js");
  const { TimeScale } = await import("./lib/time-scale.js");
  const { MonitorView } = await import("./monitor/view.js");
  const fixedScale = ({ start }, options) => new TimeScale({ start, end: start + 100_000 }, options);
  const views = ids.map((session) => {
    const navigation = {
      current: { view: "monitor", session },
      changes: new Listeners(),
      href: () => "#/",
      go(route) {
        this.current = route;
        view.show(route, false);
      },
    };
    const view = new MonitorView(new OpenSession(session), navigation, fixedScale);
    view.show(navigation.current, false);
    view.element.style.height = "50%";
    return view.element;
  });
  document.querySelector("main").replaceChildren(...views);
}"""


@pytest.fixture
def own_page(page):
    """A page that the test may take apart, as no later test gets its document."""
    yield page
    leave(page)


@pytest.mark.parametrize(
    ("fragment", "route", "link"),
    [
        ("#/", {"view": "now"}, "#/"),
        ("#/no/such/view", {"view": "now"}, "#/"),
        ("#/sessions/a.b/chat", {"view": "now"}, "#/"),
        ("#/sessions/s", {"view": "monitor", "session": "s"}, "#/sessions/s/monitor"),
        ("#/sessions/s/", {"view": "monitor", "session": "s"}, "#/sessions/s/monitor"),
        ("#/sessions/s/other", {"view": "monitor", "session": "s"}, "#/sessions/s/monitor"),
        (
            "#/sessions/s/chat?call=a%26b&view=now&run=r",
            {"view": "chat", "session": "s", "run": "r", "call": "a&b"},
            "#/sessions/s/chat?run=r&call=a%26b",
        ),
        ("#/report?since=7d", {"view": "report", "since": "7d"}, "#/report?since=7d"),
    ],
)
def test_the_table_turns_a_url_into_a_route_and_back(site, own_page, fragment, route, link):
    own_page.goto(site.url)
    assert own_page.evaluate(PARSE, fragment) == [route, link]


def session_with_one_call(site, seconds):
    """The model works for 10 s before the call, and for 10 s after it."""
    writer, start = site.writer(), ago(200 * SECOND)
    writer.prompt("Build", at=start)
    timed_call(writer, Shell("make"), start + 10 * SECOND, seconds * SECOND)
    writer.finish("Done", at=start + (20 + seconds) * SECOND)
    return site.session_id(writer)


def test_two_waterfalls_share_a_screen_and_a_scale_and_navigate_apart(site, own_page):
    page = own_page
    sessions = [session_with_one_call(site, seconds) for seconds in (10, 40)]
    page.goto(f"{site.url}/#/")
    page.evaluate(SIDE_BY_SIDE, sessions)
    bars, models = page.locator(".monitor .bar"), page.locator(".monitor .bands.model path")
    expect(bars).to_have_count(2)
    width = page.locator(".ruler").first.bounding_box()["width"]

    def shares(locator):
        return [each.bounding_box()["width"] / width for each in locator.all()]

    assert shares(bars) == pytest.approx([0.1, 0.4], abs=0.02)
    assert shares(models) == pytest.approx([0.3, 0.6], abs=0.02), "The Model lane ends with its run."

    rows = page.locator(".monitor .rows .row")
    rows.last.click()
    expect(rows.last).to_have_attribute("aria-selected", "true")
    expect(rows.first).to_have_attribute("aria-selected", "false")
    assert page.url == f"{site.url}/#/"


def test_the_page_asks_for_its_modules_as_one_script(page, site):
    leave(page)
    page.goto(site.url)
    expect(page.get_by_role("heading", name="Now")).to_be_visible()
    loaded = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    assert {url.rpartition("/")[2] for url in loaded if url.endswith(".js")} == {"boot.js", "bundle.js"}
