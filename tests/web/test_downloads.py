"""The page downloads a message's text once, and only for a view that shows it."""

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.transcript import Shell
from tests.support.browser import leave, listening
from tests.web.site import section, transcript

PADDING = "Some words. " * 20  # puts a marker past the preview, which an entry has beside its tree


@pytest.fixture
def downloads_of(page):
    """Counts how often a text has reached a new page, over WebSockets and HTTP together."""
    frames, requests = [], []

    def count(text):
        bodies = [request.response().text() for request in list(requests) if "/api/" in request.url]
        return sum(payload.count(text) for payload in [*frames, *bodies])

    leave(page)
    with (
        listening(page, "websocket", lambda socket: socket.on("framereceived", lambda it: frames.append(it))),
        listening(page, "requestfinished", lambda request: requests.append(request)),
    ):
        yield count


def test_chat_downloads_each_message_once(site, page, downloads_of):
    writer = site.writer()
    writer.prompt("Talk")
    writer.say(PADDING + "OLD REPLY")
    site.open_chat(page, writer)
    expect(transcript(page)).to_contain_text("OLD REPLY")
    for reply in ("NEW REPLY", "LAST REPLY"):
        writer.say(PADDING + reply)
        expect(transcript(page)).to_contain_text(reply)
    assert (downloads_of("OLD REPLY"), downloads_of("NEW REPLY")) == (1, 1)


def test_the_waterfall_downloads_no_message_until_a_call_is_opened(site, page, downloads_of):
    writer = site.writer()
    writer.prompt("Build")
    writer.say("OLD REPLY")
    writer.result(writer.call(Shell("make")), "OLD RESULT")
    site.visit(page, writer)
    expect(page.locator(".rows .row")).to_have_count(1)
    writer.say("NEW REPLY")
    writer.result(writer.call(Shell("make test")), "NEW RESULT")
    writer.call(Shell("make install"))
    expect(page.locator(".rows .row")).to_have_count(3)
    assert [downloads_of(text) for text in ("OLD REPLY", "OLD RESULT", "NEW REPLY", "NEW RESULT")] == [0] * 4

    page.locator(".rows .row").nth(1).click()
    expect(section(page, "Output")).to_contain_text("NEW RESULT")
    assert downloads_of("NEW RESULT") > 0
