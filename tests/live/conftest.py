import os
import shutil
import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.live.stage import Stage


@pytest.fixture
def stage(tmp_path):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Real agents run only where loopback is the only network. Use scripts/live.")
    with sync_playwright() as playwright, ExitStack() as cleanup:
        executable = os.environ.get("RUNFALL_TEST_BROWSER") or shutil.which("chromium")
        browser = cleanup.enter_context(playwright.chromium.launch(executable_path=executable))
        yield Stage(tmp_path, browser.new_page(viewport={"width": 1400, "height": 900}), cleanup)
