"""Ten times the history: time may grow with it, while memory, warm start and latency may not."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.figures import Figure, p95
from benchmarks.start import cold_figures, start_once, warm_start
from benchmarks.timing import LiveSession, pushes_ms, wait_indexed
from tests.support.server import Server

SLACK = 1.2  # what a ratio of two timings may be off by


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    usual, large = scratch / "usual", scratch / "large"
    corpora.history(usual / "claude")
    longest = corpora.history(large / "claude", large=True)
    usual_cold = start_once(usual, python)
    cold = yield from cold_figures(large, python, prefix="2 GB: ")
    yield Figure("2 GB: All indexed, against 200 MB", cold.indexed_s / usual_cold.indexed_s, "times", 10)
    warm, usual_warm = warm_start(large, python), warm_start(usual, python)
    listed, checked = warm.listed_s / usual_warm.listed_s, warm.indexed_s / usual_warm.indexed_s
    yield Figure("2 GB: First session list, warm, against 200 MB", listed, "times", at_most=SLACK)
    yield Figure("2 GB: All files checked, warm, against 200 MB", checked, "times", at_most=SLACK)
    with Server(large, "--claude-code", large / "claude", python=python) as server:
        wait_indexed(server)
        pushes = list(pushes_ms(server, LiveSession(longest).next_call))
        if python == sys.executable:  # the release has no Insights
            first, second = _insights_seconds(server), _insights_seconds(server)
            yield Figure("2 GB: Insights of all history, first answer", first, "s", at_most=1)
            yield Figure("2 GB: Insights of all history, second answer", second, "s", at_most=1)
    yield Figure("2 GB: Append to push, p95, 500 MB session", p95(pushes), "ms", max_ratio=1 / 2)


def _insights_seconds(server: Server) -> float:
    started = time.perf_counter()
    server.get("/api/insights")
    return time.perf_counter() - started
