"""From a line appended on one machine, across a broker, to a subscriber of the dashboard."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, p95
from benchmarks.timing import LiveSession, NotInstalledError, pushes_ms, until
from tests.support.broker import Broker, Forwarder
from tests.support.server import Server


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    if shutil.which("nats-server") is None:
        raise NotInstalledError("nats-server is not on PATH")
    with (
        Broker(scratch) as broker,
        Forwarder(scratch / "laptop", broker.url, "laptop", python=python) as laptop,
        Server(scratch, "--nats", broker.url, python=python) as dashboard,
    ):
        session = LiveSession(laptop.agent_home)
        until(lambda: dashboard.get("/api/sessions")["sessions"])
        pushes = list(pushes_ms(dashboard, session.next_call))
    yield Figure("Append to push across NATS, p95", p95(pushes), "ms")
