"""The page in headless Chromium, drawn without a GPU."""

import math
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.figures import Figure, p95
from benchmarks.push import LONG_RUN_CALLS, long_run
from benchmarks.tab import Tab, open_tab
from benchmarks.timing import SAMPLES, LiveSession, pauses, until, wait_indexed
from tests.support.server import Server

WATCHING_SECONDS = 8
CALLS_PER_SECOND = 5
LANES = 20

# Bars are made in an animation frame, so a message posted from there arrives once that frame is painted.
NOTE_PAINTED_BARS = """{
  window.painted = {};
  const afterPaint = new MessageChannel();
  afterPaint.port1.onmessage = ({ data }) => data.forEach((id) => (painted[id] ??= Date.now()));
  new MutationObserver(() =>
    afterPaint.port2.postMessage([...document.querySelectorAll(".bar")].map((bar) => bar.dataset.callId)),
  ).observe(document.body, { subtree: true, childList: true, attributeFilter: ["data-call-id"] });
}"""
COUNT_FRAMES = """{
  window.frameTimes = [];
  const note = (time) => { frameTimes.push(time); requestAnimationFrame(note); };
  requestAnimationFrame(note);
}"""
COUNT_CHANGES = """{
  window.changes = 0;
  new MutationObserver((records) => (changes += records.length))
    .observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
}"""


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    home = scratch / "claude"
    small, long = LiveSession(home), long_run(home)
    with (
        Server(scratch, "--claude-code", home, python=python) as server,
        open_tab(scratch / "browser") as page,
    ):
        wait_indexed(server)
        session_id = _visit(page, server, small)
        painted = _painted_ms(page, server, small, session_id)
        yield Figure("Append to painted bar, p95", p95(painted), "ms", max_ratio=1 / 2)

        _visit(page, server, long)
        name = f"Live run of {LONG_RUN_CALLS:,} calls"
        yield Figure(f"{name} in the page", _frame_rate(page, [long]), "frames/s", at_least=60)

        page.hide()
        page.evaluate(COUNT_CHANGES)
        _work_a_while([long])
        yield Figure(f"{name} in a hidden tab", page.evaluate("changes"), "DOM changes", at_most=0)
    yield Figure(f"{LANES} live lanes", _lanes_frame_rate(scratch / "lanes", python), "frames/s", at_least=60)


def _lanes_frame_rate(scratch: Path, python: str) -> int:
    home = scratch / "claude"
    sessions = [LiveSession(home, seed) for seed in range(LANES)]
    with (
        Server(scratch, "--claude-code", home, python=python) as server,
        open_tab(scratch / "browser") as page,
    ):
        page.visit(server.url)
        until(
            lambda: page.evaluate("document.querySelectorAll('.lane[data-session-id]').length") == LANES, 0.1
        )
        time.sleep(1)
        return _frame_rate(page, sessions, calls_per_second=LANES)


def _frame_rate(page: Tab, sessions: list[LiveSession], calls_per_second: int = CALLS_PER_SECOND) -> int:
    page.evaluate(COUNT_FRAMES)
    _work_a_while(sessions, calls_per_second)
    times = page.evaluate("frameTimes")
    return round((len(times) - 1) * 1000 / (times[-1] - times[0]))


def _visit(page: Tab, server: Server, session: LiveSession) -> str:
    session.next_call()
    (row,) = until(lambda: server.get("/api/sessions", native_id=session.transcript.id)["sessions"])
    page.visit(f"{server.url}/#/sessions/{row['id']}/monitor")
    until(lambda: page.evaluate(f"""!!document.querySelector('.bar[data-call-id^="{row["id"]}"]')"""), 0.1)
    time.sleep(1)
    return str(row["id"])


def _painted_ms(page: Tab, server: Server, session: LiveSession, session_id: str) -> list[float]:
    page.evaluate(NOTE_PAINTED_BARS)
    written = {}
    for pause in islice(pauses(), SAMPLES):
        now = time.time() * 1000
        written[session.next_call()] = now
        time.sleep(pause)
    time.sleep(1)
    painted = page.evaluate("painted")
    (run,) = server.get(f"/api/sessions/{session_id}/runs")["runs"]
    ids = {call["native_id"]: call["id"] for call in run["tool_calls"]}
    return [painted.get(ids[native_id], math.inf) - ts for native_id, ts in written.items()]


def _work_a_while(sessions: list[LiveSession], calls_per_second: int = CALLS_PER_SECOND) -> None:
    """The sessions take turns to make a call."""
    for session in islice(cycle(sessions), WATCHING_SECONDS * calls_per_second):
        session.next_call()
        time.sleep(1 / calls_per_second)
