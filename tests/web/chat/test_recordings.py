"""Each feature of the Chat view, on what each agent really wrote."""

import re
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from tests.web.site import badge, panel, section, transcript


class Recording(NamedTuple):
    agent: str
    prompt: str  # its first
    failing_output: str  # of the command that exits with 3
    added_line: str  # by its edit
    file_line: str | None  # of the first file that it read with a tool
    subagent_prompt: str
    subagents: int


RECORDINGS = [
    Recording(
        "claude-code",
        "Add tax to the cart total",
        "broken",
        "sum(items) * 1.2",
        "def total(items):",
        "Review the tax module",
        3,
    ),
    Recording("codex", "Set up the notes file", "oops", "gamma", None, "List the project files slowly", 1),
    Recording(
        "openclaw",
        "Wait three seconds, then read the notes.",
        "check failed",
        "# Plan",
        "water the plants",
        "List the workspace and read the plan.",
        1,
    ),
    Recording(
        "opencode", "Set up the notes file", "oops", "gamma", "# Demo", "List the project files slowly", 1
    ),
]


@pytest.fixture(params=RECORDINGS, ids=lambda recording: recording.agent)
def recording(request):
    return request.param


@pytest.fixture
def session_id(site, recording):
    hits = site.get("/api/search", q=recording.prompt)["hits"]
    ids = {hit["session_id"] for hit in hits if hit["agent"] == recording.agent and hit["role"] == "user"}
    (found,) = (id for id in ids if site.get("/api/sessions", parent=id)["sessions"])
    return found


def test_the_transcript_and_the_details_of_each_kind_of_call(site, page, recording, session_id):
    page.set_viewport_size({"width": 1400, "height": 2400})
    site.open(page, session_id)
    messages = site.get_all(f"/api/sessions/{session_id}/messages", "messages")
    calls = site.calls(session_id)
    rows = transcript(page).locator(".message, .badge")
    expected = [m["call_id"] or m["id"] for m in messages if m["role"] != "tool_result"]
    expect(rows).to_have_count(len(expected))
    assert rows.evaluate_all("(rows) => rows.map((it) => it.dataset.call ?? it.dataset.message)") == expected
    expect(rows.first).to_have_text(recording.prompt)

    failed = next(call for call in calls if call["exit_code"] == 3)
    expect(badge(page, failed)).to_have_text(re.compile(rf"⚡{failed['name']}.*exit 3✕ ~?[\d.]+m?s$"))
    badge(page, failed).click()
    expect(panel(page).locator(".pill")).to_have_text("failed · exit 3")
    expect(section(page, "Command").locator("pre")).to_have_text(failed["summary"])
    expect(section(page, "Output")).to_contain_text(recording.failing_output)
    section(page, "Raw input").get_by_text("Raw input").click()
    expect(section(page, "Raw input").locator("pre")).to_contain_text("exit 3")

    edit = [call for call in calls if call["family"] == "write" and call["status"] == "ok"][1]
    badge(page, edit).click()
    expect(panel(page).locator("ins")).to_have_text(recording.added_line)
    expect(panel(page).locator("del")).to_have_count(1)
    expect(panel(page)).to_contain_text(edit["summary"])

    if recording.file_line:
        badge(page, next(call for call in calls if call["family"] == "read")).click()
        expect(section(page, "Content").locator("pre")).to_contain_text(recording.file_line)
    page.keyboard.press("Escape")
    expect(panel(page)).to_be_hidden()

    page.get_by_role("link", name="Waterfall of run 1", exact=True).click()
    expect(page.get_by_role("tabpanel", name="Monitor")).to_contain_text("Run #1 ")


def test_the_subagent_tree_leads_to_the_child_and_back(site, page, recording, session_id):
    launch = next(call for call in site.calls(session_id) if call["child_session_id"])
    site.open(page, session_id)
    page.get_by_role("button", name=f"Subagents ({recording.subagents})").click()
    node = page.get_by_role("treeitem").first
    expect(node).to_have_text(re.compile(rf"{launch['summary']}ok~?[\d.]+m?s"))
    node.click()
    if recording.agent == "claude-code":
        expect(badge(page, launch)).to_be_in_viewport()
        panel(page).get_by_role("link", name="View session").click()
    expect(page).to_have_url(re.compile(f"{launch['child_session_id']}/chat"))
    expect(transcript(page).locator("[data-role=user]").first).to_contain_text(recording.subagent_prompt)
    expect(page.get_by_role("button", name="Subagents (")).to_be_hidden()

    page.locator(".parent-link").click()
    expect(section(page, "Prompt")).to_contain_text(recording.subagent_prompt)
    expect(section(page, "Result")).to_be_visible()
    expect(section(page, "Result")).not_to_contain_text("<task")
    expect(badge(page, launch)).to_contain_text("🔀Subagent")


def test_search_and_keys_lead_to_calls_in_both_views(site, page, recording, session_id):
    calls = site.calls(session_id)
    at = next(nth for nth, call in enumerate(calls) if call["exit_code"] == 3)
    page.goto(f"{site.url}/#/")
    expect(page.get_by_role("combobox", name="Search")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(">&2; EXIT 3")
    page.locator(f"[role=option][href*='{calls[at]['id']}']").click()
    expect(badge(page, calls[at])).to_be_in_viewport()
    expect(section(page, "Output")).to_contain_text(recording.failing_output)

    failures = [call for call in calls[at + 1 :] + calls[: at + 1] if call["status"] == "error"]
    for key, call in [("n", calls[at + 1]), ("p", calls[at]), ("f", failures[0])]:
        page.keyboard.press(key)
        expect(badge(page, call)).to_have_attribute("aria-current", "true")

    panel(page).get_by_role("link", name="Show in waterfall").click()
    expect(page.locator(f"[data-call-id='{failures[0]['id']}']")).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.locator(f"[data-call-id='{calls[at]['id']}']").locator("..").click()
    expect(panel(page).locator(".pill")).to_have_text("failed · exit 3")
    panel(page).get_by_role("link", name="Show in chat").click()
    expect(badge(page, calls[at])).to_have_attribute("aria-current", "true")
    expect(badge(page, calls[at])).to_be_in_viewport()
