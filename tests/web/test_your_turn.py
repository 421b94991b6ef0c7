"""From an alert to the session and its terminal: dismissal, keys, filters and notifications."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from runfall.events import ProcessSeen, TurnEnded, Waited
from tests.support.panes import Panes
from tests.support.stage import MINUTE, SECOND, ago
from tests.web.site import lanes, started

# Headless Chromium shows no notifications, so the page's are kept here by tag, as a browser keeps them.
COLLECT_NOTIFICATIONS = """
window.notified = new Map();
window.Notification = class {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title, { body, tag }) { notified.set(tag, Object.assign(this, { title, body, tag })); }
  close() { notified.delete(this.tag); }
};
"""
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def asks(agent, command="deploy"):
    call = agent.call(command)
    agent.tell(Waited(session=agent.name, key=call, ts=agent.ts))
    return call


def names(page):
    return lanes(page).locator(".lane-name")


def test_a_finished_run_stays_with_its_reply_until_it_is_dismissed(page, desk):
    desk.agent("Export", git_branch="csv").finish_now("It works. Excel too?")
    failing = desk.agent("Upgrade")
    failing.catch_up()
    failing.step(TurnEnded, status="error", error="Rate limit: try later")
    page.reload()
    expect(lanes(page, "Your turn")).to_contain_text(
        re.compile(r"shop · csv.*took 1m.*It works. Excel too\?")
    )
    expect(lanes(page, "Needs you")).to_contain_text(re.compile("failed.*Rate limit: try later"))

    lanes(page, "Your turn").get_by_role("button", name="Dismiss").click()
    expect(lanes(page, "Finished last")).to_contain_text("Export")
    page.reload()
    expect(names(page)).to_have_text(["Upgrade"])


def test_seeing_a_session_dismisses_its_end_but_only_in_a_visible_tab(page, desk):
    agent, other = desk.agent("Watched"), desk.agent("Other")
    lanes(page).get_by_role("link", name="Watched", exact=True).click()
    page.evaluate(SET_HIDDEN, True)
    agent.finish_now()
    expect(page).to_have_title("(1) Watched · runfall")
    asks(other)
    expect(page).to_have_title("(2) Watched · runfall")
    page.evaluate(SET_HIDDEN, False)
    expect(page).to_have_title("(1) Watched · runfall")


def test_a_dismissed_wait_is_not_called_working(page, desk):
    asks(desk.agent("Deploy"))
    lanes(page).get_by_role("button", name="Dismiss").click()
    expect(lanes(page)).to_contain_text("still waiting")
    expect(page).to_have_title("runfall")


def test_one_key_visits_each_session_with_an_alert_and_one_returns(page, desk):
    asks(desk.agent("Asks"))
    desk.agent("Hangs", 7 * MINUTE).call()
    desk.agent("Done").finish_now()
    desk.agent("Works")
    expect(names(page)).to_have_text(["Asks", "Hangs", "Done", "Works"])
    for title in ("Asks", "Hangs", "Done", "Asks"):
        page.keyboard.press("a")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
    page.keyboard.press("b")
    expect(page.get_by_role("heading", level=1)).to_have_text("Now")


def test_the_focus_stays_on_a_lane_that_moves(page, desk):
    agent = desk.agent("Mover")
    names(page).focus()
    call = asks(agent)
    expect(lanes(page, "Needs you").locator(".lane-name")).to_be_focused()
    agent.result(call)
    expect(lanes(page, "Working").locator(".lane-name")).to_be_focused()


def test_the_filters_narrow_the_board_and_survive_a_reload(page, desk):
    desk.agent("Cart")
    desk.agent("Search")
    asks(desk.agent("Keys", cwd="/dev/infra"))
    page.get_by_label("Project").select_option("shop")
    page.get_by_label("Filter sessions").fill("cart")
    page.reload()
    expect(names(page)).to_have_text(["Cart"])
    expect(page.get_by_label("Project")).to_have_value("shop")
    expect(page.get_by_text("The filter hides 2 active sessions, 1 with an alert.")).to_be_visible()

    page.get_by_role("button", name="Clear the filter").click()
    expect(names(page)).to_have_count(3)
    expect(page.get_by_label("Filter sessions")).to_be_empty()


def test_a_lane_names_its_gateway_once_there_are_several(page, desk):
    desk.agent("One", gateway="home")
    expect(lanes(page).locator(".lane-where")).to_have_text("test-agent · shop")
    desk.agent("Two", gateway="work")
    expect(lanes(page).locator(".lane-where")).to_have_text(
        ["test-agent · work · shop", "test-agent · home · shop"]
    )


def test_a_jump_brings_the_lanes_own_pane_to_the_front(page, desk):
    with Panes() as panes:
        processes = {title: panes.add("new-window") for title in ("One", "Two")}
        for title, process in processes.items():
            desk.agent(title).tell(ProcessSeen(session=title, ts=ago(0), process=process))
        for title, process in processes.items():
            lanes(page).get_by_role("link", name=title, exact=True).focus()
            expect(page.get_by_role("button", name=process.tmux_pane)).to_be_visible()
            page.keyboard.press("g")
            expect(page.locator(".toast")).to_contain_text(f"{process.tmux_pane} is selected")
            assert panes.front() == process.tmux_pane


def test_on_a_phone_the_menu_has_a_badge_and_nothing_overflows(page, desk):
    page.set_viewport_size({"width": 360, "height": 700})
    agent = desk.agent("A long title " * 5)
    agent.seen(tmux_pane="%1", tmux_window="desk:1")
    asks(agent, "deploy --everywhere " * 9)
    expect(page.locator(".drawer-badge")).to_have_text("1")
    expect(page.get_by_role("button", name="Dismiss")).to_be_in_viewport(ratio=1)
    page.locator(".drawer-badge").click()
    expect(page.get_by_role("navigation")).to_be_visible()


def test_a_jump_that_fails_says_why_and_where_the_agent_is(page, desk, console_errors):
    with Panes() as panes:
        process = replace(panes.first, tmux_pane="%99")
        desk.agent("Moved").tell(ProcessSeen(session="Moved", ts=ago(0), process=process))
        lanes(page).get_by_role("button", name="%99").click()
        expect(lanes(page).get_by_role("alert")).to_contain_text("does not hold")
    expect(lanes(page).get_by_text(f"Last seen: {process.tty} · pid {process.pid}")).to_be_visible()
    assert "Failed to load resource" in console_errors.pop()


def test_without_a_pane_the_header_offers_the_command_to_resume(page, empty_stage):
    writer = started(empty_stage, "Plain", MINUTE)
    empty_stage.visit(page, writer)
    expect(page.get_by_role("button", name="Terminal")).to_be_visible()
    page.keyboard.press("g")
    expect(page.get_by_text(f"claude --resume {writer.native_id}")).to_be_visible()
    expect(page.get_by_role("button", name="Copy the resume command")).to_be_visible()


@pytest.fixture
def notified(page, desk):
    """Turns notifications on, and returns a check of the titles on show."""
    asks(desk.agent("Before"))
    with page.add_init_script(COLLECT_NOTIFICATIONS):
        page.reload()
        expect(page).to_have_title("(1) runfall")
        page.get_by_role("button", name="Notifications off").click()
        expect(page.get_by_role("button", name="Notifications on")).to_be_visible()
        assert page.evaluate("notified.delete('test')")
        yield lambda: page.evaluate("[...notified.values()].map(({ title }) => title)")
        page.evaluate("localStorage.clear()")


def test_an_alert_notifies_once_and_leads_to_its_call(page, desk, notified):
    asks(desk.agent("After"), "second")
    expect(page).to_have_title("(2) runfall")
    assert notified() == ["After · shop · test-agent"]
    page.evaluate("[...notified.values()][0].onclick()")
    expect(page.locator(".row[aria-selected=true]")).to_contain_text("second")

    page.reload()
    expect(page).to_have_title("(2) After · runfall")
    assert notified() == []


def test_a_sessions_alerts_share_a_notification_that_goes_when_they_end(page, desk, notified):
    agent = desk.agent("Hangs", 7 * MINUTE)
    calls = [agent.call("make one"), agent.call("make two")]
    for call in calls:
        agent.observed(call, "input", quiet_since=agent.ts)
    page.wait_for_function("() => [...notified.values()][0]?.body.match(/waiting for input/g)?.length === 2")
    assert len(notified()) == 1

    agent.result(calls[0])
    page.wait_for_function("() => ![...notified.values()][0].body.includes('make one')")
    agent.result(calls[1])
    expect(page).to_have_title("(1) runfall")
    assert notified() == []


def test_only_a_long_run_notifies_that_it_has_finished(page, desk, notified):
    desk.agent("Short", SECOND).finish_now()
    desk.agent("Long", MINUTE).finish_now()
    expect(page).to_have_title("(3) runfall")
    assert notified() == ["Long · shop · test-agent"]
