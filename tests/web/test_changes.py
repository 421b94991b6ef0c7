"""A run's changed files, conflicts, the context and the quota."""

from playwright.sync_api import expect

from runfall.clock import wall_clock
from runfall.events import CallBegan, CallEnded, Said, Spent
from runfall.model import Quota
from tests.support.stage import HOUR

PATCH = "@@ -41,2 +41,3 @@\n def total():\n-    return 1\n+    tax = 2\n+    return tax"


def edit(agent, path="cart.py", patch=PATCH):
    call = agent.step(CallBegan, name="edit", input={"path": path, "old_string": "a", "new_string": "b"})
    agent.step(CallEnded, key=call, status="ok", patch=patch)


def visit(page, desk, agent, view="monitor"):
    page.goto(f"{desk.url}/#/sessions/{agent.id}/{view}")


def test_a_run_lists_its_files_and_keeps_their_diffs_current(page, desk):
    edit(agent := desk.agent("Tax"))
    visit(page, desk, agent)
    page.get_by_role("button", name="1 file, +2 \u22121").click()
    panel = page.locator(".changes")
    expect(panel).to_contain_text("Shell commands may have changed more")
    panel.get_by_text("cart.py").click()
    expect(panel.locator("del")).to_have_attribute("data-line", "42")
    edit(agent, patch=None)
    expect(panel.locator("summary")).to_have_text("cart.py+3\u22122")
    panel.get_by_role("link", name="Edit 2 of 2").click()
    expect(page.locator(".rows .row").nth(1)).to_have_attribute("aria-selected", "true")


def test_an_edit_that_cannot_be_listed_is_counted(page, desk):
    agent = desk.agent("Redacted")
    agent.result(agent.step(CallBegan, name="apply_patch", input="[removed]"))
    visit(page, desk, agent)
    page.get_by_role("button", name="Changes").click()
    expect(page.locator(".changes")).to_contain_text("Not listed: 1 edit whose file was not recorded")


def test_a_patch_that_a_command_applied_is_listed_while_the_run_is_open(page, desk):
    edit(agent := desk.agent("Tax"))
    visit(page, desk, agent)
    expect(page.get_by_role("button", name="1 file, +2 \u22121")).to_be_visible()
    call = agent.call("cd api && apply_patch <<EOF")
    agent.step(CallEnded, key=call, status="ok", patch=f"--- a/x\n+++ b/x\n{PATCH}")
    expect(page.get_by_role("button", name="2 files, +4 \u22122")).to_be_visible()


def test_a_finished_lane_sums_up_its_changes(page, desk):
    edit(agent := desk.agent("Tax"))
    agent.finish_now()
    expect(page.locator(".lane-reason")).to_contain_text("1 file, +2 \u22121")


def test_a_conflict_outranks_finished_and_names_the_file_and_the_other_session(page, desk):
    for agent in desk.agent("Tax"), desk.agent("Coupons"):
        agent.catch_up()
        edit(agent)
        agent.finish_now()
    lanes = page.get_by_role("list", name="Needs you").locator(".lane")
    expect(lanes.locator(".pill")).to_contain_text(["in conflict"] * 2)
    expect(lanes.get_by_text("cart.py, also written by “Coupons”")).to_be_visible()


def test_the_header_shows_the_context_and_a_lane_does_once_it_is_high(page, desk):
    low, high = desk.agent("Low"), desk.agent("High", context_window=200_000)
    low.step(Spent, input_tokens=184_000)
    high.step(Spent, input_tokens=2_000, cache_read_tokens=170_000)
    expect(page.locator(".lane-context:visible")).to_have_text(["context 86%"])
    for agent, words in (low, "context 184k tokens"), (high, "context 86% of 200k"):
        visit(page, desk, agent)
        expect(page.locator(".session-limits")).to_have_text(words)


def test_the_top_bar_shows_the_fullest_limit_that_has_not_been_reset(page, desk):
    limits = [(60, 99, -HOUR), (300, 61, HOUR), (10_080, 6, 90 * HOUR)]
    quota = [
        Quota(window_minutes=m, used_percent=used, resets_ts=wall_clock() + ms) for m, used, ms in limits
    ]
    desk.agent("Busy", quota=quota)
    expect(page.locator(".quota")).to_contain_text("5-hour limit 61% · resets ")
    assert "weekly limit 6%" in page.locator(".quota").get_attribute("title")


def test_a_compaction_is_marked_in_the_waterfall_and_the_chat(page, desk):
    edit(agent := desk.agent("Long"))
    agent.step(Said, role="system", text="So far: tax", notice="compaction")
    visit(page, desk, agent)
    expect(page.get_by_role("img", name="Context compacted")).to_be_visible()
    visit(page, desk, agent, "chat")
    page.get_by_text("Context compacted", exact=True).click()
    expect(page.locator("[data-notice=compaction] .prose")).to_have_text("So far: tax")
