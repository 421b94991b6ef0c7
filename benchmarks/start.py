"""Starting on a history: with no store, and with the store of the last time."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import corpora
from benchmarks.corpus import transcripts
from benchmarks.figures import Figure
from benchmarks.probes import children_peaks_mb, memory_mb, until, wait_indexed
from tests.support.server import Server

ROUNDS = 3
WARM_ROUNDS = 9
FIRST_LIST = "First session list, cold"
INDEXED = "All indexed"
IDLE_MEMORY = "Memory, idle"
PEAK_MEMORY = "Memory, peak"


class Start(NamedTuple):
    listed_s: float
    indexed_s: float
    idle_mb: float
    peak_mb: float


class Baseline(NamedTuple):
    """CPU time, so that a busy machine does not flatter the ratio."""

    parsing_s: float
    with_reading_s: float


def measure(scratch: Path) -> Iterator[Figure]:
    home = scratch / "claude"
    corpora.history(home)
    cold, baseline = cold_starts(scratch, home, ROUNDS)
    yield Figure(FIRST_LIST, cold.listed_s, "s", at_most=0.6)
    yield Figure(INDEXED, cold.indexed_s, "s")
    yield from against_json_loads(INDEXED, cold, baseline)
    warm = warm_starts(scratch, home)
    yield Figure("First session list, warm", warm.listed_s, "s")
    yield Figure("All files checked, warm", warm.indexed_s, "s")
    yield Figure(IDLE_MEMORY, cold.idle_mb, "MB", at_most=80)
    yield Figure(PEAK_MEMORY, cold.peak_mb, "MB", at_most=150)


def against_json_loads(name: str, cold: Start, baseline: Baseline) -> Iterator[Figure]:
    yield Figure(
        f"{name}, against reading and `json.loads`", cold.indexed_s / baseline.with_reading_s, "times", 4
    )
    yield Figure(f"{name}, against `json.loads` alone", cold.indexed_s / baseline.parsing_s, "times", 4)


def cold_starts(folder: Path, home: Path, rounds: int) -> tuple[Start, Baseline]:
    """The medians, with those of the baselines that are taken in between. The last store is left."""
    starts, baselines = [], []
    for _ in range(rounds):
        server = Server(folder, "--claude-code", home)
        shutil.rmtree(server.data_dir, ignore_errors=True)
        baselines.append(_baseline(home))
        starts.append(_start(server))
    return Start(*_medians(starts)), Baseline(*_medians(baselines))


def warm_starts(folder: Path, home: Path) -> Start:
    return Start(*_medians([_start(Server(folder, "--claude-code", home)) for _ in range(WARM_ROUNDS)]))


def _medians(rounds: Iterable[tuple[float, ...]]) -> Iterator[float]:
    return map(median, zip(*rounds, strict=True))


def _start(server: Server) -> Start:
    started = time.perf_counter()
    with server:
        until(lambda: server.get("/api/sessions")["sessions"])
        listed = time.perf_counter()
        helpers: dict[int, float] = {}  # each ends with the indexing, so it is weighed meanwhile
        wait_indexed(server, meanwhile=lambda: helpers.update(children_peaks_mb(server.process.pid)))
        indexed = time.perf_counter()
        resident, peak = memory_mb(server.process.pid)
        return Start(listed - started, indexed - started, resident, peak + sum(helpers.values()))


def _baseline(home: Path) -> Baseline:
    seconds, began = 0.0, time.thread_time()
    for path in transcripts(home):
        with path.open("rb") as file:
            while lines := file.readlines(2**20):
                started = time.thread_time()
                for line in lines:
                    json.loads(line)
                seconds += time.thread_time() - started
    return Baseline(seconds, time.thread_time() - began)
