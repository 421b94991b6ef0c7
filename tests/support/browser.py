"""A real Chromium for the page's tests. A console error, exception or CSP violation fails the test."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 20_000
VIEWPORT = {"width": 1400, "height": 800}
BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`));
"""
# Goes to the home route, which drops a session's state. Returns false if typed text or an open dialog
# remains, in which case the page must be reloaded.
RETURN_HOME = """() => {
  if (!location.protocol.startsWith("http")) return true;
  const typed = [...document.querySelectorAll("body > :not(main) input")].some(({ value }) => value);
  const open = document.querySelector(":modal, :popover-open");
  sessionStorage.clear();
  history.replaceState(null, "", "#/");
  dispatchEvent(new HashChangeEvent("hashchange"));
  return !typed && !open;
}"""


def find_chromium(playwright):
    if named := os.environ.get("RUNFALL_TEST_BROWSER"):
        return named
    own = playwright.chromium.executable_path
    if Path(own).exists():
        return own
    for name in BROWSER_NAMES:
        if path := shutil.which(name):
            return path
    pytest.fail("No Chromium found. Run `playwright install chromium`, or put one on PATH.")


@pytest.fixture(scope="package")
def tab():
    """One browser tab for all tests, because opening one takes longer than most tests do.

    Playwright keeps an event loop running, so it must stop before any asyncio test starts.
    """
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=find_chromium(playwright), args=["--disable-gpu", "--disable-quic"]
        )
        tab = chromium.new_page(viewport=VIEWPORT, reduced_motion="reduce", locale="en-US", timezone_id="UTC")
        tab.set_default_timeout(TIMEOUT_MS)
        tab.add_init_script(REPORT_VIOLATIONS)
        yield tab
        chromium.close()


@pytest.fixture
def console_errors(tab):
    """What the page has logged as errors. A test that causes some on purpose checks and clears them."""
    errors = []
    with (
        listening(tab, "console", lambda message: message.type == "error" and errors.append(message.text)),
        listening(tab, "pageerror", lambda error: errors.append(error.stack or str(error))),
    ):
        yield errors
    assert not errors, "The page logged errors:\n" + "\n".join(errors)


@pytest.fixture
def page(tab, console_errors):
    """The shared tab, reset after the test. A `goto` that changes only the `#` part does not reload it."""
    yield tab
    if not tab.evaluate(RETURN_HOME):
        leave(tab)
    tab.mouse.move(0, 0)
    tab.emulate_media(color_scheme="light", reduced_motion="reduce")
    if tab.viewport_size != VIEWPORT:
        tab.set_viewport_size(VIEWPORT)


def leave(page):
    page.goto("about:blank")


def forget_restart(console_errors):
    """Drops what a restart makes the browser log. A server that is just back answers `POST /ws` with 426."""
    expected = ("net::ERR_CONNECTION", "426 (Upgrade Required)")
    console_errors[:] = [error for error in console_errors if not any(each in error for each in expected)]


@contextmanager
def visited(server, page):
    """Runs a server. The page is unloaded before the server stops, or it would log connection errors."""
    with server:
        try:
            yield server.wait_indexed()
        finally:
            leave(page)


@contextmanager
def listening(page, event, listener):
    page.on(event, listener)
    try:
        yield
    finally:
        page.remove_listener(event, listener)


@contextmanager
def opened_offline(page, path):
    """Opens a file from disk with the network off, and checks that it asks for nothing else."""
    requests = []
    leave(page)
    page.context.set_offline(True)
    try:
        with (
            listening(page, "request", lambda request: requests.append(request.url)),
            listening(page, "websocket", lambda socket: requests.append(socket.url)),
        ):
            page.goto(path.as_uri())
            yield
    finally:
        leave(page)
        page.context.set_offline(False)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def wait_for_draw(page):
    """Waits two animation frames, so that pending changes are drawn."""
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
