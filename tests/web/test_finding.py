"""Finding a run among the tabs, and a call in the waterfall."""

import pytest
from playwright.sync_api import expect

from runfall.events import CallBegan
from tests.support.stage import HOUR, MINUTE, SECOND
from tests.web.test_changes import visit

WHOLE_PARTS = """(name) => [...name.querySelectorAll("span:not(:has(*))")]
    .filter((part) => part.scrollWidth <= part.clientWidth && part.clientWidth > 0)
    .filter((part) => part.getBoundingClientRect().right <= name.getBoundingClientRect().right + 1)
    .filter((part) => part.getBoundingClientRect().bottom <= name.getBoundingClientRect().bottom + 1)
    .map((part) => part.textContent)"""


def twelve_runs(desk):
    agent = desk.agent("Many", since=HOUR)
    for nth in range(1, 13):
        with agent:
            if nth > 1:
                agent.prompt()
            agent.result(agent.call(), status="error" if nth in (1, 11) else "ok", after=nth * SECOND)
            agent.finish()
    return agent


def spread_out(desk, count):
    """Brief calls, a minute apart."""
    with desk.agent("Sparse", since=5 * HOUR) as agent:
        for nth in range(count):
            agent.result(agent.step(CallBegan, name="bash", input={"command": f"step {nth}."}, after=MINUTE))
        agent.finish()
    return agent


def bars_in_sight(page):
    return page.locator(".row-scroller").evaluate("""(list) => {
        const { top, bottom } = list.getBoundingClientRect();
        const bars = [...list.querySelectorAll(".bar:not([hidden])")];
        const boxes = bars.map((bar) => bar.getBoundingClientRect());
        return boxes.filter((box) => box.top >= top && box.bottom <= bottom).length;
    }""")


def test_tabs_show_length_and_failures_and_take_arrow_keys(page, desk):
    visit(page, desk, twelve_runs(desk))
    tabs = page.get_by_role("tablist", name="Runs").get_by_role("tab")
    expect(tabs.nth(1).locator(".run-figure")).to_have_text(["11.0s", "1 failed"])
    tabs.first.focus()
    for key, run in ("ArrowRight", 11), ("End", 3), ("ArrowLeft", 4):
        page.keyboard.press(key)
        expect(page.locator(".run-heading h2")).to_contain_text(f"Run #{run} ")


def test_older_shows_them_too_and_takes_arrow_keys(page, desk):
    visit(page, desk, twelve_runs(desk))
    page.get_by_role("button", name="Older runs").click()
    expect(page.locator(".older-runs a").nth(1)).to_contain_text("1 failed")
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".run-heading h2")).to_contain_text("Run #1 ")


def test_zooming_keeps_a_bar_in_sight(page, desk):
    visit(page, desk, spread_out(desk, 120))
    expect(page.locator(".run-heading h2")).to_contain_text("120 calls")
    for _ in range(12):
        page.get_by_role("button", name="Zoom in").click()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert bars_in_sight(page) > 0


def test_a_link_to_a_call_passes_the_filter_and_the_zoom(page, desk):
    visit(page, desk, agent := spread_out(desk, 20))
    first = page.locator(".rows .row").first.get_attribute("data-row-id")
    page.get_by_label("Filter calls").fill("step 19.")
    expect(page.locator(".rows .row")).to_have_count(1)
    page.get_by_role("button", name="Zoom in").click(click_count=3)
    visit(page, desk, agent, f"monitor?call={first}")
    expect(page.locator(f".rows [data-call-id='{first}']")).to_be_in_viewport()
    expect(page.get_by_label("Filter calls")).to_have_value("")


def test_a_fold_does_not_show_through_a_label(page, desk):
    visit(page, desk, spread_out(desk, 3))
    page.get_by_role("button", name="Fold idle time").click()
    expect(page.locator(".bar-label").first).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")


@pytest.mark.parametrize("width", [1400, 390])
def test_an_mcp_name_loses_its_server_first_and_keeps_its_end(page, desk, width):
    agent = desk.agent("Review")
    for tool in ("list_workflows", "get_the_pull_requests_of_a_branch_and_their_reviews"):
        agent.result(agent.step(CallBegan, name=f"mcp__the-code-host-of-the-company__{tool}"))
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, desk, agent)
    names = page.locator(".tool-name")
    expect(names.first).to_have_text("the-code-host-of-the-company: list_workflows")
    assert [name.evaluate(WHOLE_PARTS) for name in names.all()] == [["list_", "workflows"], ["reviews"]]
