"""The transcript stays where the reader is, and takes the keys that scroll."""

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.browser import wait_for_draw
from tests.support.server import wait_for
from tests.web.site import section, transcript

PARAGRAPH = "These words flow anew when the panel takes some of the width. " * 12


def top_of(page, element):
    wait_for_draw(page)
    return element.bounding_box()["y"]


@pytest.fixture
def writer(site):
    writer = site.writer()
    writer.prompt("Build")
    for nth in range(12):
        writer.say(PARAGRAPH)
        writer.result(writer.call(Shell(f"make {nth}")), "made")
    writer.say(f"Built by {writer.native_id}")
    return writer


@pytest.fixture
def chat(site, page, writer):
    site.open_chat(page, writer)
    expect(transcript(page).get_by_text("Built by")).to_be_in_viewport()
    return transcript(page)


def test_show_less_stays_under_the_pointer(page, writer, chat):
    writer.prompt("a line\n" * 900)
    writer.say(f"{PARAGRAPH}\n\n" * 14 + "The end")
    expect(chat.get_by_text("The end")).to_be_in_viewport()
    chat.evaluate("(list) => { list.scrollTop -= 900 }")
    chat.get_by_role("button", name="Show all").click()
    expect(chat.get_by_role("button", name="Show less")).to_be_attached()
    wait_for_draw(page)
    button = chat.locator(".message-more:visible")
    button.evaluate("(it) => it.scrollIntoView({ block: 'center' })")
    before = top_of(page, button)
    button.click()
    expect(button).to_contain_text("Show all")
    assert top_of(page, button) == pytest.approx(before, abs=1.5)


@pytest.mark.parametrize("command", ["make 11", "make 10", "make 6"])
def test_a_clicked_badge_stays_as_the_panel_opens_messages_arrive_and_it_closes(page, writer, chat, command):
    badge = chat.locator(".badge", has_text=command)
    badge.scroll_into_view_if_needed()
    before = top_of(page, badge)
    badge.click()
    expect(section(page, "Output")).to_be_visible()
    page.locator(".page-header").evaluate("(it) => { it.style.paddingBottom = '40px' }")  # as when it wraps
    assert top_of(page, badge) == pytest.approx(before, abs=1.5)

    writer.say(f"{PARAGRAPH}\n\n" * 4)
    expect(page.get_by_role("button", name="New messages")).to_be_visible()
    assert top_of(page, badge) == pytest.approx(before, abs=1.5)
    page.keyboard.press("Escape")
    expect(section(page, "Output")).to_be_hidden()
    assert top_of(page, badge) == pytest.approx(before, abs=1.5)

    page.get_by_role("button", name="New messages").click()
    writer.say("The end")
    expect(chat.get_by_text("The end")).to_be_in_viewport()


def test_the_keys_scroll_it_after_its_tab_a_hit_or_the_skip_button(site, page, writer, chat):
    page.get_by_role("tab", name="Monitor").click()
    page.get_by_role("tab", name="Chat").click()
    page.keyboard.press("PageUp")
    expect(chat.get_by_text("Built by")).not_to_be_in_viewport()

    words = f"Built by {writer.native_id}"
    wait_for(lambda: site.get("/api/search", q=words)["hits"], "the reply")
    page.get_by_role("combobox", name="Search").fill(words)
    page.keyboard.press("Enter")
    expect(chat).to_be_focused()

    page.get_by_role("button", name="Skip the session list").press("Enter")
    expect(chat).to_be_focused()
