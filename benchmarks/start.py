"""Starting on a history: with no store, and with the store of the last time."""

import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import corpora
from benchmarks.corpus import transcripts
from benchmarks.figures import Figure
from benchmarks.probes import cpu_seconds, memory_mb, until, wait_indexed
from tests.support.server import Server

ROUNDS = 3
FIRST_LIST = "First session list, cold"
INDEXED = "All indexed"
IDLE_MEMORY = "Memory, idle"
PEAK_MEMORY = "Memory, peak"


class Start(NamedTuple):
    listed_s: float
    indexed_s: float
    cpu_s: float
    idle_mb: float
    peak_mb: float


def measure(scratch: Path) -> Iterator[Figure]:
    home = scratch / "claude"
    corpora.history(home)
    cold, parsing_s = cold_starts(scratch, home, ROUNDS)
    yield Figure(FIRST_LIST, cold.listed_s, "s", at_most=0.6)
    yield Figure(INDEXED, cold.indexed_s, "s")
    yield Figure("All indexed, against `json.loads`", cold.indexed_s / parsing_s, "times", at_most=4)
    yield Figure("All indexed, CPU time against `json.loads`", cold.cpu_s / parsing_s, "times")
    yield Figure("Warm start", warm_start_s(scratch, home), "s")
    yield Figure(IDLE_MEMORY, cold.idle_mb, "MB", at_most=80)
    yield Figure(PEAK_MEMORY, cold.peak_mb, "MB", at_most=150)


def cold_starts(folder: Path, home: Path, rounds: int) -> tuple[Start, float]:
    """The medians, and that of the seconds that `json.loads` took in between. The last store is left."""
    starts, parsings = [], []
    for _ in range(rounds):
        server = Server(folder, "--claude-code", home)
        shutil.rmtree(server.data_dir, ignore_errors=True)
        parsings.append(_json_loads_s(home))
        starts.append(_start(server))
    return Start(*map(median, zip(*starts, strict=True))), median(parsings)


def warm_start_s(folder: Path, home: Path) -> float:
    return median(_start(Server(folder, "--claude-code", home)).indexed_s for _ in range(ROUNDS))


def _start(server: Server) -> Start:
    started = time.perf_counter()
    with server:
        until(lambda: server.get("/api/sessions")["sessions"])
        listed = time.perf_counter()
        wait_indexed(server)
        indexed, pid = time.perf_counter(), server.process.pid
        return Start(listed - started, indexed - started, cpu_seconds(pid), *memory_mb(pid))


def _json_loads_s(home: Path) -> float:
    """CPU time, without reading the files, so a busy machine does not flatter the ratio."""
    seconds = 0.0
    for path in transcripts(home):
        with path.open("rb") as file:
            while lines := file.readlines(2**20):
                started = time.thread_time()
                for line in lines:
                    json.loads(line)
                seconds += time.thread_time() - started
    return seconds
