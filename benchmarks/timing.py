"""Ways to time and weigh a running server."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from typing import TypeVar

import psutil

from benchmarks.corpus import calls
from benchmarks.corpus.transcript import Transcript
from tests.support.server import DEADLINE, Server, Subscriber, scratch_environment

INDEXING_SECONDS = 900
SAMPLES = 200
IDLE_SECONDS = 20
SETTLING_SECONDS = 5

T = TypeVar("T")


class NotInstalledError(Exception):
    """A program that a benchmark needs is missing."""


class LiveSession:
    """A Claude Code session in the middle of a run: a new one in a home, or a transcript taken up again."""

    def __init__(self, where: Path, seed: int = 0, age_seconds: float = 0) -> None:
        chance, start = Random(f"live {seed}"), time.time() - age_seconds
        if where.is_file():
            self.transcript = Transcript.resume(where, start, chance)
        else:
            self.transcript = Transcript(where, "/srv/code/shop", start, chance)
        self.transcript.prompt("Keep going")
        self.transcript.flush()
        self._open: tuple[str, calls.Call] | None = None

    def begin_call(self, call: calls.Call | None = None) -> str:
        """Returns its `native_id`."""
        call = call or calls.any_call(self.transcript.chance)
        self.transcript.time = time.time()
        (call_id,) = self.transcript.ask(call)
        self.transcript.flush()
        self._open = call_id, call
        return call_id

    def end_call(self) -> None:
        if self._open:
            self.transcript.time = time.time()
            self.transcript.answer(*self._open)
            self.transcript.flush()
            self._open = None

    def next_call(self) -> str:
        self.end_call()
        return self.begin_call()


@contextmanager
def running(command: Sequence[str], home: Path, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    """Another program, with `home` as its HOME. What it prints goes to the file `output` there."""
    env = scratch_environment(home, **variables)
    with (
        (home / "output").open("w") as output,
        subprocess.Popen(command, env=env, cwd=home, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def until(condition: Callable[[], T | None], pause: float = 0.01, patience: float = DEADLINE) -> T:
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing happened for {patience} s.")
        time.sleep(pause)
    return value


def is_indexing(server: Server) -> bool:
    return bool(server.get("/api/status")["indexing"])


def wait_indexed(server: Server, meanwhile: Callable[[], None] = lambda: None) -> None:
    def is_done() -> bool:
        meanwhile()
        return not is_indexing(server)

    until(is_done, pause=0.05, patience=INDEXING_SECONDS)
    troubled = [
        each for each in server.get("/api/status")["sources"] if each["state"] in ("warning", "error")
    ]
    if troubled:
        raise RuntimeError(f"Not all of the input was read: {troubled}")


def pauses() -> Iterator[float]:
    """Uneven, so that they fall in step with none of the server's timers."""
    chance = Random(0)
    while True:
        yield chance.uniform(0.02, 0.08)


def push_ms(subscriber: Subscriber, begin_call: Callable[[], str]) -> float:
    """From just before a call is written until the frame that has it arrives."""
    started = time.perf_counter()
    call_id = begin_call()
    while time.perf_counter() - started < DEADLINE:
        frame = subscriber.socket.recv(DEADLINE)
        arrived = time.perf_counter()
        if any(call["native_id"] == call_id for call in json.loads(frame)["calls"]):
            return (arrived - started) * 1000
    raise TimeoutError(f"The call {call_id} was never pushed.")


def pushes_ms(server: Server, begin_call: Callable[[], str]) -> Iterator[float]:
    """`SAMPLES` of them, to a subscriber to everything, in a session that is already at work."""
    with server.subscribe() as subscriber:
        push_ms(subscriber.catch_up(), begin_call)
        for _, pause in zip(range(SAMPLES), pauses(), strict=False):
            time.sleep(pause)
            yield push_ms(subscriber, begin_call)


def process_tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, those that have ended included."""
    seconds = 0.0
    for process in process_tree(pid):
        with suppress(psutil.NoSuchProcess, OSError):
            times = process.cpu_times()
            seconds += (
                time.clock_gettime(_cpu_clock(process.pid)) + times.children_user + times.children_system
            )
    return seconds


def _cpu_clock(pid: int) -> int:
    """What `clock_getcpuclockid` gives on Linux. psutil counts in steps of 10 ms, which is too coarse."""
    return ~pid << 3 | 2


def idle_percent(*pids: int) -> list[float]:
    """Of one core, for each process."""
    time.sleep(SETTLING_SECONDS)
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(IDLE_SECONDS)
    return [(cpu_seconds(pid) - used) / IDLE_SECONDS * 100 for pid, used in zip(pids, before, strict=True)]


def resident_mb(pid: int) -> float:
    """Of a process and its descendants."""
    return sum(_memory_mb(pid, "VmRSS").values())


def peaks_mb(pid: int) -> dict[int, float]:
    """The peak resident memory of a process and of each descendant, by process id."""
    return _memory_mb(pid, "VmHWM")


def _memory_mb(pid: int, field: str) -> dict[int, float]:
    megabytes = {}
    for process in process_tree(pid):
        with suppress(OSError, KeyError):  # it has just ended
            kilobytes = dict(re.findall(r"(Vm\w+):\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
            megabytes[process.pid] = int(kilobytes[field]) * 1024 / 1e6
    return megabytes
