from playwright.sync_api import expect

from runfall.events import CallBegan
from tests.support.stage import HOUR, MINUTE, SECOND


def test_a_row_leads_to_its_calls_and_a_call_to_its_bar(page, desk):
    for title, project, since in (("Fix the cart", "shop", HOUR), ("Old post", "blog", 20 * 24 * HOUR)):
        agent = desk.agent(title, since, cwd=f"/dev/{project}")
        agent.result(agent.call("npm test -- <b>cart</b>"), status="error", after=2 * MINUTE)
        agent.finish()
    page.get_by_role("link", name="Insights").click()
    expect(page.locator(".insights > header")).to_contain_text("1 run in 1 session")
    expect(page.locator(".day")).to_have_count(7)
    page.get_by_role("button", name="30 days").click()
    expect(page.locator(".headline")).to_contain_text("4magents at work")
    expect(page.get_by_role("button", name="30 days")).to_be_focused()
    page.get_by_label("Only one project").select_option("blog")
    expect(page.locator(".headline")).to_contain_text("2magents at work")

    page.get_by_label("Commands that fail the most").get_by_role("link", name="npm test").click()
    expect(page.locator(".call-list td").nth(1)).to_have_text("Old post")
    page.locator(".call-list").get_by_role("link", name="npm test -- <b>cart</b>").click()
    expect(page.locator(".rows .row")).to_have_attribute("aria-selected", "true")


def test_an_inferred_wait_is_drawn_and_worded_as_inferred(page, desk):
    agent = desk.agent("Edit", HOUR)
    agent.result(agent.step(CallBegan, name="edit"), after=45 * SECOND)
    agent.finish()
    page.goto(f"{desk.url}/#/sessions/{agent.id}/monitor")
    expect(page.locator(".run-summary")).to_contain_text("Likely waiting for you 40.0s")
    expect(page.locator(".bar-wait[data-inferred]")).to_be_visible()
    page.get_by_role("link", name="Insights").click()
    expect(page.locator(".headline")).to_contain_text("40swaiting for your approval, all inferred")


def test_totals_keep_up_while_open_and_f_finds_a_subagents_failure(page, desk):
    parent, child = desk.agent("Lead"), desk.agent("Helper")
    parent.adopt(child)
    page.goto(f"{desk.url}/#/sessions/{parent.id}/chat")
    page.get_by_role("button", name="Totals").click()
    expect(page.locator(".totals")).to_contain_text("so far")
    child.result(child.call("pytest"), status="error")
    expect(page.locator(".totals h2")).to_have_text("1 run · 1 subagent · 2 calls · 1 failed")
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(page.locator(".detail-head")).to_contain_text("failed")
