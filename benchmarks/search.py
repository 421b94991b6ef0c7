"""Search in the history: for a word that is everywhere, for one in a single old call, and for a phrase."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import corpora
from benchmarks.corpus.scenes import NEEDLE
from benchmarks.figures import Figure
from benchmarks.timing import cpu_seconds, wait_indexed
from tests.support.server import Server

ROUNDS = 5
NEWEST_MS = 300
WHOLE_SCAN_MS = 2000
# The history has each of these words in most bodies, so few are ruled out, but it never has this phrase.
ABSENT_PHRASE = "webhook worker retry user token route schema session"


def measure(scratch: Path, python: str) -> Iterator[Figure]:
    corpora.history(scratch / "claude")
    with Server(scratch, "--claude-code", scratch / "claude", python=python) as server:
        wait_indexed(server)
        yield from _figures(server, "common word", "webhook", NEWEST_MS)
        yield from _figures(server, "rare word", NEEDLE, WHOLE_SCAN_MS)
        yield from _figures(server, "absent phrase of common words", ABSENT_PHRASE, WHOLE_SCAN_MS)


def _figures(server: Server, kind: str, text: str, target_ms: int) -> Iterator[Figure]:
    cpu_before = cpu_seconds(server.process.pid)
    worst = max(_first_page_ms(server, text) for _ in range(ROUNDS))
    cpu_ms = (cpu_seconds(server.process.pid) - cpu_before) * 1000 / ROUNDS
    yield Figure(f"Search, {kind}, worst of {ROUNDS}", worst, "ms", at_most=target_ms)
    yield Figure(f"Search, {kind}, CPU time", cpu_ms, "ms", at_most=target_ms)


def _first_page_ms(server: Server, text: str) -> float:
    started = time.perf_counter()
    hits = server.get("/api/search", q=text)["hits"]
    if bool(hits) == (text == ABSENT_PHRASE):
        raise RuntimeError(f"Search gave {len(hits)} hits for {text}.")
    return (time.perf_counter() - started) * 1000
