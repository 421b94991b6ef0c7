"""The nearest peer, on the same history, under the names of runfall's measures."""

import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks import corpora, push, start
from benchmarks.figures import Figure, p95
from benchmarks.timing import (
    INDEXING_SECONDS,
    LiveSession,
    NotInstalledError,
    peaks_mb,
    resident_mb,
    running,
    until,
)
from tests.support.server import DEADLINE

SAMPLES = 5  # each takes seconds
PROGRAM = shutil.which(os.environ.get("RUNFALL_BENCH_AGENTSVIEW") or "agentsview")
OPTIONS = ("--no-browser", "--no-update-check", "--host", "127.0.0.1", "--port", "0")


def measure_start(scratch: Path) -> Iterator[Figure]:
    corpora.history(scratch / ".claude")
    started = time.perf_counter()
    with _serving(scratch) as (pid, api):
        until(lambda: api.get("sessions").json()["sessions"], patience=INDEXING_SECONDS)
        yield Figure(start.FIRST_LIST, time.perf_counter() - started, "s")
        _wait_indexed(api)
        yield Figure(start.INDEXED, time.perf_counter() - started, "s")
        time.sleep(start.SETTLING_SECONDS)
        yield Figure(start.IDLE_MEMORY, resident_mb(pid), "MB")
        yield Figure(start.PEAK_MEMORY, sum(peaks_mb(pid).values()), "MB")


def measure_push(scratch: Path) -> Iterator[Figure]:
    longest = corpora.history(scratch / ".claude")
    small = LiveSession(scratch / ".claude")
    small.begin_call()
    with _serving(scratch) as (_, api):
        _wait_indexed(api)
        for name, session in ((push.SMALL, small), (push.LONG, LiveSession(longest, seed=1))):
            yield Figure(name, p95(list(_pushes_ms(api, session))), "ms")


def _wait_indexed(api: httpx.Client) -> None:
    until(lambda: not api.get("sync/status").json()["startup_pending"], patience=INDEXING_SECONDS)


@contextmanager
def _serving(home: Path) -> Iterator[tuple[int, httpx.Client]]:
    if PROGRAM is None:
        raise NotInstalledError("it is not on PATH, nor named in RUNFALL_BENCH_AGENTSVIEW")
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))  # a proxy that refuses, should it ask the internet for anything
        proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        variables = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        with running([PROGRAM, "serve", *OPTIONS], home, **variables) as process:

            def announced() -> re.Match[str] | None:
                output = (home / "output").read_text()
                if process.poll() is not None:
                    raise RuntimeError(f"agentsview ended: {output}")
                return re.search(r"listening at (\S+)\s", output)

            url = until(announced, patience=INDEXING_SECONDS)[1]
            with httpx.Client(base_url=f"{url}/api/v1/", trust_env=False, timeout=DEADLINE) as api:
                yield process.pid, api


def _pushes_ms(api: httpx.Client, session: LiveSession) -> Iterator[float]:
    """Its events carry no calls, so a push is the first event after which the call can be fetched."""
    path = f"sessions/{session.transcript.id}"
    with api.stream("GET", f"{path}/watch") as stream:
        events = (line for line in stream.iter_lines() if line.startswith("event:"))
        next(events)
        for _ in range(SAMPLES):
            time.sleep(1)
            started, call_id = time.perf_counter(), session.next_call()
            for _ in events:
                seconds = time.perf_counter() - started
                if call_id in api.get(f"{path}/messages", params={"direction": "desc", "limit": 20}).text:
                    break
                if seconds > DEADLINE:
                    raise TimeoutError(f"The call {call_id} was never pushed.")
            else:
                raise RuntimeError("agentsview closed its event stream.")
            yield seconds * 1000
