"""Following an OpenCode database of 1 GB."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import corpora, opencode_db
from benchmarks.figures import Figure, p95
from benchmarks.timing import idle_percent, pushes_ms, wait_indexed
from tests.support.server import Server


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    path = corpora.opencode_gigabyte(scratch / "opencode")
    started = time.perf_counter()
    with (
        closing(opencode_db.Agent(path)) as agent,
        Server(scratch, "--opencode", path.parent, python=python) as server,
    ):
        wait_indexed(server)
        yield Figure("OpenCode, 1 GB: all indexed", time.perf_counter() - started, "s")
        (idle,) = idle_percent(server.process.pid)
        yield Figure("OpenCode, 1 GB: idle CPU", idle, "%")
        pushes = list(pushes_ms(server, agent.commit_call))
        yield Figure("OpenCode, 1 GB: commit to push, p95", p95(pushes), "ms")
