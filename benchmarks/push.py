"""From a line appended to a transcript to the frame that tells a subscriber."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpus.calls import any_call
from benchmarks.figures import Figure, p95
from benchmarks.timing import SAMPLES, LiveSession, cpu_seconds, is_indexing, push_ms, pushes_ms, wait_indexed
from tests.support.server import Server

SMALL = "Append to push, p95, small session"
LONG = "Append to push, p95, 30 MB session"
LONG_RUN_CALLS = 5000
SAMPLES_WHILE_INDEXING = 100
QUIET_SECONDS = 5
QUIET_SAMPLES = 5


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    home = scratch / "claude"
    longest = corpora.history(home)
    small = LiveSession(home)
    indexing = _while_indexing(scratch, python, home, small)
    yield Figure("Append to push, p95, while indexing", p95(indexing), "ms", max_ratio=1 / 2)
    with Server(scratch, "--claude-code", home, python=python) as server:
        wait_indexed(server)
        cpu_before = cpu_seconds(server.process.pid)
        in_small_run = p95(list(pushes_ms(server, small.next_call)))
        cpu_ms = (cpu_seconds(server.process.pid) - cpu_before) * 1000
        yield Figure(SMALL, in_small_run, "ms", max_ratio=1 / 2)
        yield Figure("Append to push, CPU time, small session", cpu_ms / SAMPLES, "ms")
        in_long_session = p95(list(pushes_ms(server, LiveSession(longest, seed=1).next_call)))
        yield Figure(LONG, in_long_session, "ms", max_ratio=1 / 2)
        worst = max(_after_quiet(server, small))
        yield Figure(
            f"Append to push after {QUIET_SECONDS} s of quiet, worst of {QUIET_SAMPLES}", worst, "ms"
        )
        in_long_run = p95(list(pushes_ms(server, long_run(home).next_call)))
        name = f"Append to push, p95, in a run of {LONG_RUN_CALLS:,} calls"
        yield Figure(name, in_long_run, "ms")
        yield Figure(f"{name}, against a small run", in_long_run / in_small_run, "times", at_most=1.5)


def long_run(home: Path) -> LiveSession:
    """A run that has made `LONG_RUN_CALLS` calls in the last hours, and goes on."""
    session = LiveSession(home, seed=2, age_seconds=LONG_RUN_CALLS * 2)
    for _ in range(LONG_RUN_CALLS):
        session.transcript.step(1.5, replace(any_call(session.transcript.chance), seconds=0.4))
    session.transcript.flush()
    return session


def _while_indexing(scratch: Path, python: str, home: Path, session: LiveSession) -> list[float]:
    """One cold start is too short for a percentile, so there are as many as it takes."""
    samples: list[float] = []
    while len(samples) < SAMPLES_WHILE_INDEXING:
        with Server(scratch, "--claude-code", home, python=python) as server:
            during = list(takewhile(lambda _: is_indexing(server), pushes_ms(server, session.next_call)))
        shutil.rmtree(server.data_dir)
        if not during:
            raise RuntimeError("Indexing was over before a second call had been pushed.")
        samples += during
    return samples


def _after_quiet(server: Server, session: LiveSession) -> Iterator[float]:
    with server.subscribe() as subscriber:
        subscriber.catch_up()
        for _ in range(QUIET_SAMPLES):
            time.sleep(QUIET_SECONDS)
            yield push_ms(subscriber, session.next_call)
