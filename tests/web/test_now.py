import re

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.stage import HOUR, MINUTE, SECOND, ago, timed_call
from tests.web.site import lanes, panel, started

ADD_REMOTE_SESSIONS = """async () => {
  const { rows } = (await import("./data/overview.js")).overview;
  const [local] = rows.sessions.of(null);
  const on = (host) => ({ ...local, id: host, host, title: `On ${host}` });
  rows.apply({ sessions: [on("laptop"), on("ci")] });
}"""
# Real indexing is over too soon, or too late, for a test to catch it at a known point.
REPORT_PROGRESS = """async ({ indexing, ...progress }) => {
  const { status } = await import("./data/status.js");
  status.update({ ...status.latest, indexing, sources: [{ ...status.latest.sources[0], ...progress }] });
}"""


def test_the_board_names_each_call_and_puts_the_urgent_first(page, empty_stage):
    working = started(empty_stage, "Working", 4 * MINUTE)
    for number in range(3):
        timed_call(working, Shell("pytest"), ago((200 - 30 * number) * SECOND), 22 * SECOND)
    working.call(Shell("pytest"), at=ago(5 * SECOND))
    looping = started(empty_stage, "Looping", 2 * MINUTE)
    for number in range(3):
        timed_call(looping, Shell("make migrate"), ago((90 - 20 * number) * SECOND), SECOND, exit_code=2)
    stuck = started(empty_stage, "Stuck", 9 * MINUTE)
    stuck.delegate("Helper", "Install", at=ago(8 * MINUTE)).call(Shell("npm install"), at=ago(7 * MINUTE))
    waiting = started(empty_stage, "Waiting", 3 * MINUTE)
    asked = waiting.ask(Shell("kubectl apply"), at=ago(2 * MINUTE))
    page.goto(empty_stage.url)

    expect(lanes(page)).to_have_text(
        [
            re.compile(r"Waiting.*needs you · 2m.*kubectl apply"),
            re.compile(r"Stuck.*looks stuck · 7m.*npm install · in Helper"),
            re.compile(r"Looping.*same call failed 3 times.*make migrate"),
            re.compile(r"Working.*working · \d+susually 22s.*pytest"),
        ]
    )
    expect(page.locator(".page-header p")).to_have_text("1 needs you · 1 stuck · 1 failing · 1 working")
    expect(page).to_have_title("(3) runfall")
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", re.compile("^data:.*%3E3%3C"))

    waiting.deny(asked)
    expect(page).to_have_title("(2) runfall")
    expect(lanes(page, "Finished last")).to_contain_text(["Waiting"])

    page.get_by_role("main").get_by_role("link", name="npm install").press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    expect(page.locator(".row[aria-selected=true]")).to_contain_text(re.compile("looks stuck.*npm install"))


@pytest.mark.usefixtures("separate_modules")
def test_from_nothing_found_to_all_quiet_and_the_list(page, empty_stage):
    page.goto(empty_stage.url)
    expect(page.locator(".notice")).to_contain_text(str(empty_stage.agent_home))
    expect(page.locator(".notice")).to_contain_text("runfall demo")
    expect(page.locator(".notice")).to_contain_text("the agent's own folder")
    page.evaluate(REPORT_PROGRESS, {"indexing": True, "bytes_read": 30, "bytes_total": 120})
    expect(page.locator(".banner")).to_have_text("Indexing history, newest first: 25%")
    expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    expect(page.locator(".notice")).to_have_text("Looking for sessions…")
    page.evaluate(REPORT_PROGRESS, {"indexing": False})
    expect(page.locator(".banner")).to_be_hidden()

    old = started(empty_stage, "Old <b>work</b>", 30 * 24 * HOUR)
    old.finish("Done", at=ago(30 * 24 * HOUR - SECOND))
    parent = started(empty_stage, "Parent", MINUTE)
    expect(lanes(page)).to_have_text([re.compile(r"working · \w+.*Please: Parent")])
    expect(page.get_by_role("region", name="Working")).to_contain_text("shop · working")
    parent.delegate("Helper", "Help", at=ago(50 * SECOND)).finish("Helped", at=ago(40 * SECOND))
    parent.finish("Done")
    names = page.locator(".session-name")
    expect(names).to_have_text(["Parent", "Old <b>work</b>"])
    lanes(page, "Your turn").get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("All quiet")).to_be_visible()
    expect(lanes(page, "Finished last")).to_contain_text(["Parent", "Old <b>work</b>"])

    page.get_by_role("button", name="1 subagent").click()
    expect(names).to_have_text(["Parent", "Helper", "Old <b>work</b>"])
    page.get_by_label("Filter sessions").fill("helper")
    expect(names).to_have_text(["Parent", "Helper"])

    page.get_by_label("Filter sessions").clear()
    expect(page.get_by_label("Host")).to_be_hidden()
    page.evaluate(ADD_REMOTE_SESSIONS)
    page.get_by_label("Host").select_option("laptop")
    expect(names).to_have_text(["On laptop"])

    with old.path.open("a") as transcript:
        transcript.write('this is not JSON\n{"type": "hologram"}\n')
    page.get_by_role("button", name="1 to check").click()
    expect(page.locator(".sources")).to_contain_text(re.compile(rf"1 skipped.*{old.path.name}.*Fix:"))
    expect(page.locator(".sources")).to_contain_text("record hologram")


def test_the_drawer_opens_at_the_session_on_screen_and_escape_closes_only_it(page, empty_stage):
    oldest = started(empty_stage, "Oldest", HOUR)
    timed_call(oldest, Shell("make"), ago(HOUR - SECOND), SECOND)
    oldest.finish("Done", at=ago(HOUR - MINUTE))
    for number in range(10):
        started(empty_stage, f"Newer {number}", MINUTE)
    page.set_viewport_size({"width": 1000, "height": 400})
    empty_stage.visit(page, oldest)
    page.locator(".rows .row").click()
    expect(page.locator(".session-item")).to_have_count(11)

    button = page.get_by_role("button", name="Sessions", exact=True)
    button.click()
    expect(page.get_by_role("navigation").get_by_role("link", name="Oldest")).to_be_in_viewport()
    page.get_by_label("Filter sessions").press("Escape")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(button).to_be_focused()
    expect(panel(page)).to_be_visible()
