"""The page when it is hidden, behind a proxy, or cut off from the server, its store or a gateway."""

import re
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from tests.support.browser import forget_restart, leave, listening, visited
from tests.support.disk import NO_BYTECODE, leave_room
from tests.support.gateway import TOKEN, Gateway
from tests.support.server import Server
from tests.support.stage import MINUTE, SECOND, ago, timed_call
from tests.web.site import PREFIX, section, started

# A driven browser never hides a tab, so this does what hiding does: it withholds animation frames.
HIDE = """() => {
  const [request, due] = [window.requestAnimationFrame, []];
  window.requestAnimationFrame = (callback) => due.push(callback);
  window.show = () => {
    window.requestAnimationFrame = request;
    for (const callback of due) requestAnimationFrame(callback);
  };
  return new Promise((done) => request(() => request(() => done(document.body.innerHTML))));
}"""


def test_a_hidden_tab_keeps_its_title_up_but_draws_nothing_until_it_is_shown(page, site):
    writer = started(site, "Build", 4 * MINUTE)
    call = writer.call(Shell("make"))
    site.visit(page, writer)
    expect(page.locator(".bar[data-growing]")).to_be_visible()
    expect(page).to_have_title(re.compile("Build · runfall$"))

    title, drawn = page.title(), page.evaluate(HIDE)
    try:
        writer.result(call, "built")
        writer.ask(Shell("make deploy"))
        expect(page).not_to_have_title(title)
        assert page.evaluate("document.body.innerHTML") == drawn
    finally:
        page.evaluate("show()")
    expect(page.locator(".rows .row").last).to_contain_text(re.compile("needs you.*make deploy"))


def test_under_a_path_prefix_every_request_stays_inside_it(page, site):
    writer, urls = started(site, "Build", 4 * MINUTE), []
    timed_call(writer, Shell("make"), ago(SECOND), 10)
    leave(page)
    with (
        listening(page, "request", lambda request: urls.append(request.url)),
        listening(page, "websocket", lambda socket: urls.append(socket.url)),
    ):
        page.goto(f"{site.url}{PREFIX}#/sessions/{site.session_id(writer)}")
        page.locator(".rows .row").click()
        expect(section(page, "Output")).to_contain_text("done")
    page.get_by_role("button", name="Export").click()
    urls.append(page.get_by_role("link", name="JSON").get_attribute("href"))
    assert {urlsplit(url).scheme for url in urls} == {"http", "ws"}
    assert [url for url in urls if not urlsplit(url).path.startswith(PREFIX)] == []


def test_a_lost_server_is_marked_and_the_page_catches_up(page, empty_stage, console_errors):
    writer = started(empty_stage, "Build", 4 * MINUTE)
    call = writer.call(Shell("make"))
    empty_stage.visit(page, writer)
    expect(page.locator(".bar[data-growing]")).to_be_visible()

    empty_stage.stop()
    expect(page.locator(".connection")).to_have_text("Disconnected")
    expect(page.locator(".banner")).to_contain_text("catches up")
    writer.result(call, "built")
    writer.call(Shell("make test"))
    empty_stage.start()

    expect(page.locator(".connection")).to_have_text("Live")
    expect(page.locator(".banner")).to_be_hidden()
    expect(page.locator(".bar[data-status=ok]")).to_have_count(1)
    expect(page.locator(".row:has(.bar[data-growing])")).to_contain_text("make test")
    leave(page)
    forget_restart(console_errors)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")
def test_a_full_disk_is_limit_in_place_of_the_progress_of_indexing(page, tmp_path, console_errors):
    home = tmp_path / "claude"
    ClaudeCodeWriter(home, title="Build").prompt("Build it")
    server, banner = Server(tmp_path, "--claude-code", home, env=NO_BYTECODE), page.locator(".banner")
    server.before_exec = lambda: leave_room(0, False)
    with server:
        page.goto(server.url)
        expect(banner).to_contain_text(re.compile("^Cannot open the store.*Make room"))
        expect(page.get_by_role("progressbar")).to_be_hidden()
        expect(page.locator(".notice")).to_have_text("Waiting for the store…")

        leave_room(server.process.pid, True)
        expect(page.locator(".lane-name")).to_have_text("Build")
        expect(banner).to_be_hidden()

        leave_room(server.process.pid, False)
        ClaudeCodeWriter(home, title="Later").prompt("Test it")
        expect(banner).to_contain_text(re.compile("^Cannot write to the store.*Make room"))
        leave(page)
    forget_restart(console_errors)


def test_a_gateways_session_is_fetched_when_opened_and_its_loss_is_explained(page, tmp_path):
    with Gateway("2026.9.6") as gateway:
        gateway.play()
        with visited(Server(tmp_path, "--gateway", gateway.url, "--gateway-token", TOKEN), page) as server:
            page.goto(server.url)
            page.get_by_role("region", name="Agent main").get_by_role("link").first.click()
            expect(page.locator(".bar").first).to_be_visible()

            gateway.stop()
            page.get_by_role("button", name="1 to check").click()
            expect(page.locator(".sources li").first).to_contain_text(re.compile(f"{gateway.url}.*Fix:"))
