"""From a frame sent by an OpenClaw gateway to the frame that tells a subscriber."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.figures import Figure, p95
from benchmarks.timing import pushes_ms, wait_indexed
from runfall.clock import wall_clock
from runfall.demo.writers.transcript import Json
from tests.support.gateway import TOKEN, Gateway, call_event
from tests.support.server import Server

RELEASE = "2026.9.6"
RECORDED_CALL = "toolu_a1"


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    """The recording plays until its first call runs; that call's frames are then sent again under new ids."""
    with Gateway(RELEASE) as gateway:
        start, result = (
            next(frame for _, frame in gateway.frames if call_event(RECORDED_CALL, phase)(frame))
            for phase in ("start", "result")
        )
        numbers = count()

        def send(frame: Json, call_id: str) -> None:
            payload = frame["payload"]
            data = payload["data"] | {"toolCallId": call_id}
            gateway.send(frame["event"], payload | {"data": data, "ts": wall_clock()})

        def next_call() -> str:
            number = next(numbers)
            send(result, f"toolu_{number - 1}" if number else RECORDED_CALL)
            send(start, f"toolu_{number}")
            return f"toolu_{number}"

        with Server(scratch, "--gateway", gateway.url, "--gateway-token", TOKEN, python=python) as server:
            gateway.wait_watched()
            wait_indexed(server)
            gateway.play(until=call_event(RECORDED_CALL, "start"))
            yield Figure("Gateway frame to push, p95", p95(list(pushes_ms(server, next_call))), "ms")
