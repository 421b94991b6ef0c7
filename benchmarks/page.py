"""The page in headless Chromium, drawn without a GPU."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.figures import Figure, p95
from benchmarks.probes import SAMPLES, LiveSession, pauses, running, until, wait_indexed
from benchmarks.push import LONG_RUN_CALLS, long_run
from tests.support.browser import find_chromium
from tests.support.server import Server

WATCHING_SECONDS = 8
CALLS_PER_SECOND = 5
BROWSER_OPTIONS = (
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,900",
    "--remote-debugging-port=0",
    "about:blank",
)

# Bars are made in an animation frame, so a message posted from there arrives once that frame is painted.
NOTE_PAINTED_BARS = """() => {
  window.painted = {};
  const afterPaint = new MessageChannel();
  afterPaint.port1.onmessage = ({ data }) => data.forEach((id) => (painted[id] ??= Date.now()));
  new MutationObserver(() =>
    afterPaint.port2.postMessage([...document.querySelectorAll(".bar")].map((bar) => bar.dataset.callId)),
  ).observe(document.body, { subtree: true, childList: true, attributeFilter: ["data-call-id"] });
}"""
COUNT_FRAMES = """() => {
  window.frameTimes = [];
  const note = (time) => { frameTimes.push(time); requestAnimationFrame(note); };
  requestAnimationFrame(note);
}"""
COUNT_CHANGES = """() => {
  window.changes = 0;
  new MutationObserver((records) => (changes += records.length))
    .observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
}"""


def measure(scratch: Path) -> Iterator[Figure]:
    home = scratch / "claude"
    small, long = LiveSession(home), long_run(home)
    with Server(scratch, "--claude-code", home) as server, _browser_tab(scratch) as page:
        wait_indexed(server)
        session_id = _visit(page, server, small)
        yield Figure(
            "Append to painted bar, p95", p95(_painted_ms(page, server, small, session_id)), "ms", 60
        )

        _visit(page, server, long)
        name = f"Live run of {LONG_RUN_CALLS:,} calls"
        page.evaluate(COUNT_FRAMES)
        _work_a_while(long)
        times = page.evaluate("frameTimes")
        rate = round((len(times) - 1) * 1000 / (times[-1] - times[0]))
        yield Figure(f"{name} in the page", rate, "frames/s", at_least=60)

        page.context.new_page().bring_to_front()
        page.wait_for_function("() => document.hidden", polling=50)
        page.evaluate(COUNT_CHANGES)
        _work_a_while(long)
        yield Figure(f"{name} in a hidden tab", page.evaluate("changes"), "DOM changes", at_most=0)


@contextmanager
def _browser_tab(scratch: Path) -> Iterator[Page]:
    """In a browser that Playwright launches every tab stays visible, so it only connects to this one."""
    port_file = scratch / "profile" / "DevToolsActivePort"
    with sync_playwright() as playwright:
        command = [find_chromium(playwright), *BROWSER_OPTIONS, f"--user-data-dir={port_file.parent}"]
        with running(command, scratch / "browser"):
            port = until(lambda: port_file.exists() and port_file.read_text().split())[0]
            browser = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}", no_defaults=True)
            yield browser.contexts[0].new_page()


def _visit(page: Page, server: Server, session: LiveSession) -> str:
    session.next_call()
    (row,) = until(lambda: server.get("/api/sessions", native_id=session.transcript.id)["sessions"])
    page.goto(f"{server.url}/#/sessions/{row['id']}/monitor")
    page.wait_for_selector(f'.bar[data-call-id^="{row["id"]}"]')
    page.wait_for_timeout(1000)
    return str(row["id"])


def _painted_ms(page: Page, server: Server, session: LiveSession, session_id: str) -> list[float]:
    page.evaluate(NOTE_PAINTED_BARS)
    written = {}
    for pause in islice(pauses(), SAMPLES):
        now = time.time() * 1000
        written[session.next_call()] = now
        time.sleep(pause)
    page.wait_for_timeout(1000)
    painted = page.evaluate("painted")
    (run,) = server.get(f"/api/sessions/{session_id}/runs")["runs"]
    ids = {call["native_id"]: call["id"] for call in run["tool_calls"]}
    return [painted.get(ids[native_id], math.inf) - ts for native_id, ts in written.items()]


def _work_a_while(session: LiveSession) -> None:
    for _ in range(WATCHING_SECONDS * CALLS_PER_SECOND):
        session.next_call()
        time.sleep(1 / CALLS_PER_SECOND)
