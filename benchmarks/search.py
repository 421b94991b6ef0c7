"""Search in the history: for a word that is everywhere, and for one that a single old call has."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpus.scenes import NEEDLE
from benchmarks.figures import Figure
from benchmarks.timing import wait_indexed
from tests.support.server import Server

ROUNDS = 5


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    corpora.history(scratch / "claude")
    with Server(scratch, "--claude-code", scratch / "claude", python=python) as server:
        wait_indexed(server)
        for kind, text in (("rare", NEEDLE), ("common", "webhook")):
            worst = max(_first_hits_ms(server, text) for _ in range(ROUNDS))
            yield Figure(f"Search, first hits, {kind} word, worst of {ROUNDS}", worst, "ms")


def _first_hits_ms(server: Server, text: str) -> float:
    started = time.perf_counter()
    if not server.get("/api/search", q=text)["hits"]:
        raise RuntimeError(f"Search did not find {text}.")
    return (time.perf_counter() - started) * 1000
