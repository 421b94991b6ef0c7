"""A tab in headless Chromium, over the DevTools protocol. Under Playwright a tab can never be hidden."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import sync_playwright
from websockets.sync.client import ClientConnection, connect

from benchmarks.timing import running, until
from tests.support.browser import find_chromium
from tests.support.server import DEADLINE

OPTIONS = (
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,900",
    "--remote-debugging-port=0",
)


class Tab:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = count(1)

    def visit(self, url: str) -> None:
        self._ask("Page.navigate", url=url)

    def evaluate(self, script: str) -> Any:
        answer = self._ask("Runtime.evaluate", expression=script, returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["result"])
        return answer["result"].get("value")

    def hide(self) -> None:
        self._ask("Target.createTarget", url="about:blank")
        until(lambda: self.evaluate("document.hidden"))

    def _ask(self, method: str, **params: object) -> Any:
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while "id" not in (answer := json.loads(self._socket.recv(DEADLINE))):
            pass
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer["result"]


@contextmanager
def open_tab(folder: Path) -> Iterator[Tab]:
    with sync_playwright() as playwright:
        chromium = find_chromium(playwright)
    port_file = folder / "profile" / "DevToolsActivePort"
    with running([chromium, *OPTIONS, f"--user-data-dir={port_file.parent}", "about:blank"], folder):
        port = until(lambda: port_file.read_text().split() if port_file.exists() else None)[0]
        tab = httpx.put(f"http://127.0.0.1:{port}/json/new", trust_env=False, timeout=DEADLINE).json()
        with connect(tab["webSocketDebuggerUrl"], proxy=None) as socket:
            yield Tab(socket)
