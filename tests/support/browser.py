"""A real Chromium for the page's tests. A console error, exception or CSP violation fails the test."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 20_000
VIEWPORT = {"width": 1400, "height": 800}
BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`));
"""
# Leaving a session drops all of its state. Whatever else a test has left behind needs a new document.
RETURN_HOME = """() => {
  if (!location.protocol.startsWith("http")) return true;
  const typed = [...document.querySelectorAll("body > :not(main) input")].some(({ value }) => value);
  const open = document.querySelector(":modal, :popover-open");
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
    """One for all tests, as a new one costs more than most tests do.

    Playwright keeps an event loop running, so it must be gone before any asyncio test starts.
    """
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=find_chromium(playwright), args=["--disable-gpu", "--disable-quic"]
        )
        tab = chromium.new_page(viewport=VIEWPORT, reduced_motion="reduce", locale="en-US", timezone_id="UTC")
        tab.set_default_timeout(PATIENCE_MS)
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
    """It stays loaded for the next test, unless that goes to another server or to a URL without a `#`."""
    yield tab
    if not tab.evaluate(RETURN_HOME):
        leave(tab)
    tab.mouse.move(0, 0)
    tab.emulate_media(color_scheme="light", reduced_motion="reduce")
    if tab.viewport_size != VIEWPORT:
        tab.set_viewport_size(VIEWPORT)


def leave(page):
    page.goto("about:blank")


@contextmanager
def visited(server, page):
    """Runs a server. The page leaves before it stops, or it would log that the server has gone."""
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


def settle(page):
    """Lets the page draw what is due."""
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
