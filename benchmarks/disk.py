"""What the server writes to its files for one short line, when lines come at an agent's pace."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.timing import process_tree, wait_indexed
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from tests.support.server import Server

EARLIER_RUNS = 300
CALLS = 12
PAUSE_SECONDS = 0.5


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    home = scratch / "claude"
    writer = ClaudeCodeWriter(home)
    for number in range(EARLIER_RUNS):
        writer.prompt(f"Do step {number}")
        writer.finish("Done.")
    writer.prompt("Run the tests")
    with Server(scratch, "--claude-code", home, python=python) as server, server.subscribe():
        wait_indexed(server)
        time.sleep(1)
        size_before, written_before = writer.path.stat().st_size, _written_bytes(server)
        for _ in range(CALLS):
            call = writer.call(Shell("make test"))
            time.sleep(PAUSE_SECONDS)
            writer.result(call, "ok")
            time.sleep(PAUSE_SECONDS)
        written = _written_bytes(server) - written_before
    appended = writer.path.stat().st_size - size_before
    yield Figure("Disk writes for one line", written / (2 * CALLS) / 1000, "KB")
    yield Figure("Disk writes for one line, against the line", written / appended, "times", at_most=100)


def _written_bytes(server: Server) -> int:
    return sum(process.io_counters().write_chars for process in process_tree(server.process.pid))
