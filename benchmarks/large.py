"""Ten times the history: time may grow with it, while memory, warm start and latency may not."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.figures import Figure, p95
from benchmarks.probes import LiveSession, pushes_ms, wait_indexed
from benchmarks.start import ROUNDS, against_json_loads, cold_starts, warm_starts
from tests.support.server import Server

SLACK = 1.2  # what a ratio of two timings may be off by


def measure(scratch: Path) -> Iterator[Figure]:
    usual, large = scratch / "usual", scratch / "large"
    corpora.history(usual / "claude")
    longest = corpora.history(large / "claude", large=True)
    usual_cold, _ = cold_starts(usual, usual / "claude", ROUNDS)
    cold, baseline = cold_starts(large, large / "claude", rounds=1)
    yield Figure("2 GB: first session list, cold", cold.listed_s, "s", at_most=0.6)
    yield from against_json_loads("2 GB: all indexed", cold, baseline)
    yield Figure("2 GB: all indexed, against 200 MB", cold.indexed_s / usual_cold.indexed_s, "times", 10)
    warm, usual_warm = warm_starts(large, large / "claude"), warm_starts(usual, usual / "claude")
    listed, checked = warm.listed_s / usual_warm.listed_s, warm.indexed_s / usual_warm.indexed_s
    yield Figure("2 GB: first session list, warm, against 200 MB", listed, "times", at_most=SLACK)
    yield Figure("2 GB: all files checked, warm, against 200 MB", checked, "times", at_most=SLACK)
    yield Figure("2 GB: memory, idle", cold.idle_mb, "MB", at_most=80)
    yield Figure("2 GB: memory, peak", cold.peak_mb, "MB", at_most=150)
    with Server(large, "--claude-code", large / "claude") as server:
        wait_indexed(server)
        pushes = list(pushes_ms(server, LiveSession(longest).next_call))
    yield Figure("2 GB: append to push, p95, 500 MB session", p95(pushes), "ms", at_most=20)
