"""Starting on a history: with no store, and with the store of the last time."""

import json
import re
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx

from benchmarks import corpora
from benchmarks.corpus import transcripts
from benchmarks.figures import Figure
from benchmarks.timing import cpu_seconds, peaks_mb, resident_mb, running, until, wait_indexed
from tests.support.server import Server

WARM_STARTS = 3
SETTLING_SECONDS = 1
FIRST_LIST = "First session list, cold"
INDEXED = "All indexed"
IDLE_MEMORY = "Memory, idle, all processes"
PEAK_MEMORY = "Memory, peak, all processes"

BARE_APP = """
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

uvicorn.run(Starlette(routes=[Route("/", lambda request: JSONResponse([]))]), host="127.0.0.1", port=0)
"""


class Start(NamedTuple):
    listed_s: float
    indexed_s: float
    cpu_s: float
    idle_mb: float
    peak_mb: float


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    corpora.history(scratch / "claude")
    cold = yield from cold_figures(scratch, python)
    yield Figure(f"{INDEXED}, CPU time", cold.cpu_s, "s")
    warm = warm_start(scratch, python)
    yield Figure("First session list, warm", warm.listed_s, "s")
    yield Figure("All files checked, warm", warm.indexed_s, "s")
    yield Figure("All files checked, warm, CPU time", warm.cpu_s, "s")


def cold_figures(folder: Path, python: str, prefix: str = "") -> Generator[Figure, None, Start]:
    """Yields the figures of a first start in `folder`, and returns that start."""
    parsing_s, bare_s = _parsing_seconds(folder / "claude"), _bare_app_seconds(folder / "bare")
    cold = start_once(folder, python)
    listed, indexed = prefix + FIRST_LIST, prefix + INDEXED
    yield Figure(listed, cold.listed_s, "s")
    yield Figure(f"{listed}, against a bare Starlette app", cold.listed_s / bare_s, "times", at_most=1.5)
    yield Figure(indexed, cold.indexed_s, "s")
    yield Figure(f"{indexed}, against `json.loads` alone", cold.indexed_s / parsing_s, "times", at_most=3)
    yield Figure(prefix + IDLE_MEMORY, cold.idle_mb, "MB", at_most=70)
    yield Figure(prefix + PEAK_MEMORY, cold.peak_mb, "MB", at_most=120)
    return cold


def warm_start(folder: Path, python: str) -> Start:
    """The medians of several starts."""
    starts = [start_once(folder, python) for _ in range(WARM_STARTS)]
    return Start(*map(median, zip(*starts, strict=True)))


def start_once(folder: Path, python: str) -> Start:
    """Starts on the history in `folder`, and leaves the store there."""
    server = Server(folder, "--claude-code", folder / "claude", python=python)
    started = time.perf_counter()
    with server:
        pid = server.process.pid
        until(lambda: server.get("/api/sessions")["sessions"])
        listed = time.perf_counter()
        peaks: dict[int, float] = {}  # workers end with the indexing, so they are weighed meanwhile
        wait_indexed(server, meanwhile=lambda: peaks.update(peaks_mb(pid)))
        indexed = time.perf_counter()
        time.sleep(SETTLING_SECONDS)
        peak = sum((peaks | peaks_mb(pid)).values())
        return Start(listed - started, indexed - started, cpu_seconds(pid), resident_mb(pid), peak)


def _bare_app_seconds(home: Path) -> float:
    """From its launch to its first answer."""
    with httpx.Client(trust_env=False) as client:
        started = time.perf_counter()
        with running([sys.executable, "-c", BARE_APP], home):
            url = until(lambda: re.search(r"(http://\S+)\s", (home / "output").read_text()))[1]
            client.get(url).raise_for_status()
            return time.perf_counter() - started


def _parsing_seconds(home: Path) -> float:
    """CPU time, so that a busy machine does not flatter the ratio."""
    seconds = 0.0
    for path in transcripts(home):
        with path.open("rb") as file:
            while lines := file.readlines(2**20):
                started = time.thread_time()
                for line in lines:
                    json.loads(line)
                seconds += time.thread_time() - started
    return seconds
