"""A real Chromium for the page's tests. A console error, exception or CSP violation fails the test."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 20_000
BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`));
"""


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
def browser():
    """Playwright keeps an event loop running, so it must be gone before any asyncio test starts."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=find_chromium(playwright), args=["--disable-gpu", "--disable-quic"]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def console_errors():
    """What the page has logged as errors. A test that causes some on purpose checks and clears them."""
    errors = []
    yield errors
    assert not errors, "The page logged errors:\n" + "\n".join(errors)


@pytest.fixture
def page(browser, console_errors):
    context = browser.new_context(viewport={"width": 1400, "height": 800}, locale="en-US", timezone_id="UTC")
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(REPORT_VIOLATIONS)
    tab = context.new_page()

    def note(message):
        if message.type == "error":
            console_errors.append(message.text)

    tab.on("console", note)
    tab.on("pageerror", lambda error: console_errors.append(error.stack or str(error)))
    yield tab
    context.close()
