"""Many busy sessions and many subscribers at once."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from functools import cache
from pathlib import Path

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosedOK

from benchmarks.figures import Figure, p95
from benchmarks.timing import LiveSession, cpu_seconds, until
from tests.support.server import Server

SESSIONS = 50
LINES_PER_SECOND = 10
SUBSCRIBERS = 200
SECONDS = 10
SILENCE_SECONDS = 3  # what has not come when the feed has been silent this long is missed

Line = tuple[str, bool]  # a call, and whether this is its end
Arrival = tuple[float, bytes]


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    home = scratch / "claude"
    sessions = [LiveSession(home, seed) for seed in range(SESSIONS)]
    with Server(scratch, "--claude-code", home, python=python) as server:
        until(lambda: len(server.get("/api/sessions")["sessions"]) == SESSIONS)
        cpu_before = cpu_seconds(server.process.pid)
        written, heard = asyncio.run(_play(f"ws://127.0.0.1:{server.port}/ws", sessions))
        cpu_s = cpu_seconds(server.process.pid) - cpu_before
    delays = [
        (arrived - written[line]) * 1000 for frames in heard for line, arrived in _first_heard(frames).items()
    ]
    name = f"{SESSIONS} sessions at {LINES_PER_SECOND} lines/s, {SUBSCRIBERS} subscribers"
    yield Figure(f"{name}: p95", p95(delays), "ms", max_ratio=1 / 5)
    yield Figure(f"{name}: CPU time", cpu_s, "s")
    yield Figure(f"{name}: missed", len(written) * SUBSCRIBERS - len(delays), "lines", at_most=0)


async def _play(url: str, sessions: list[LiveSession]) -> tuple[dict[Line, float], list[list[Arrival]]]:
    heard: list[list[Arrival]] = [[] for _ in range(SUBSCRIBERS)]
    # Most frames go to everyone, and are kept once. Their length and cursor tell them apart.
    copies: dict[tuple[int, bytes], bytes] = {}

    async def listen(socket: ClientConnection, arrivals: list[Arrival]) -> None:
        with suppress(ConnectionClosedOK):
            while frame := await socket.recv(decode=False):
                arrivals.append((time.perf_counter(), copies.setdefault((len(frame), frame[:100]), frame)))

    async with asyncio.TaskGroup() as listeners, AsyncExitStack() as sockets:
        for arrivals in heard:
            socket = await sockets.enter_async_context(connect(url, proxy=None))
            arrivals.append((time.perf_counter(), await socket.recv(decode=False)))
            listeners.create_task(listen(socket, arrivals))
        written = await asyncio.to_thread(_write, sessions)
        while time.perf_counter() - max(arrivals[-1][0] for arrivals in heard) < SILENCE_SECONDS:
            await asyncio.sleep(0.5)
    return written, heard


def _write(sessions: list[LiveSession]) -> dict[Line, float]:
    """Each session in turn begins a call or ends it, at an even pace. Returns when each line was written."""
    written: dict[Line, float] = {}
    open_calls: dict[LiveSession, str] = {}
    started = time.perf_counter()
    for number, session in enumerate(sessions * LINES_PER_SECOND * SECONDS):
        time.sleep(max(0, started + number / (SESSIONS * LINES_PER_SECOND) - time.perf_counter()))
        now = time.perf_counter()
        if session in open_calls:
            session.end_call()
            written[open_calls.pop(session), True] = now
        else:
            open_calls[session] = session.begin_call()
            written[open_calls[session], False] = now
    return written


def _first_heard(arrivals: list[Arrival]) -> dict[Line, float]:
    return {line: arrived for arrived, frame in reversed(arrivals) for line in _lines_in(frame)}


@cache
def _lines_in(frame: bytes) -> list[Line]:
    """The feed carries latest state, so a call that has ended tells of its beginning too."""
    calls = json.loads(frame)["calls"]
    ended = [(call["native_id"], True) for call in calls if call["end_ts"]]
    return [(call["native_id"], False) for call in calls] + ended
