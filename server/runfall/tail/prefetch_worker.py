"""The process of `PrefetchPool`. It receives a layout, then requests, and answers each with a slice."""

import logging
import pickle
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from runfall.events import Event
from runfall.prepared import Prepare, Prepared
from runfall.tail.reader import Layout, Reader, Slice

MAX_RESULT_BYTES = 2 * 2**20  # several results can wait in the ingester's memory

_SERVER_GONE = (EOFError, pickle.UnpicklingError, BrokenPipeError)
_encode = msgspec.msgpack.Encoder().encode


Request = tuple[str, int, bytes, int]  # a file, its depth, its reader's saved state, and the time


def read_slice(layout: Layout, path: str, depth: int, saved: bytes, now: int) -> Slice | None:
    if (reader := _resumed(layout, path, depth, saved)) is None:
        return None
    piece = reader.read(now)
    return piece if reader.interval_ms is None else None  # the ingester must keep a reader that is polled


def read_events(layout: Layout, path: str, depth: int, saved: bytes, now: int) -> Sequence[Event]:
    reader = _resumed(layout, path, depth, saved)
    return reader.read(now).events if reader else ()


def _resumed(layout: Layout, path: str, depth: int, saved: bytes) -> Reader | None:
    reader = layout.reader(Path(path), depth)
    if reader is None or not reader.is_portable:
        return None
    if saved:
        reader.restore(saved)
    return reader


def _answer(layout: Layout, prepare: Prepare | None, request: Request) -> bytes:
    """Empty if the ingester must read the slice itself."""
    with suppress(Exception):  # the ingester will meet the same error, and report it
        if piece := read_slice(layout, *request):
            prepared = Prepared.of(piece.events, prepare) if prepare else None
            answer = _encode((replace(piece, events=()) if prepared else piece, prepared))
            if len(answer) <= MAX_RESULT_BYTES:
                return answer
    return b""


def _warm_up(prepare: Prepare) -> None:
    """Its first call loads the agents. The server has already warned of any that is broken."""
    logging.disable()
    prepare(())
    logging.disable(logging.NOTSET)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # this process ends when the server closes its input
    with suppress(*_SERVER_GONE), sys.stdout.buffer as answers:
        layout, prepare = pickle.load(sys.stdin.buffer)
        if prepare:
            _warm_up(prepare)
        answers.write(b"ready\n")
        while True:
            answers.flush()
            answer = _answer(layout, prepare, pickle.load(sys.stdin.buffer))
            answers.writelines((b"%d\n" % len(answer), answer))


if __name__ == "__main__":
    main()
