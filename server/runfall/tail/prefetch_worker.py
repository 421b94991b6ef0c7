"""The process of `PrefetchPool`. It receives a layout, then requests, and answers each with a slice."""

import logging
import pickle
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from runfall.events import Unknown
from runfall.prepared import Prepare, PreparedEvents
from runfall.tail.reader import Layout, Slice

MAX_RESULT_BYTES = 4 * 2**20  # several results can wait in the ingester's memory

_SERVER_GONE = (EOFError, pickle.UnpicklingError, BrokenPipeError)
_encode = msgspec.msgpack.Encoder().encode


def read_slice(layout: Layout, path: str, depth: int, saved: bytes, now: int) -> Slice | None:
    reader = layout.reader(Path(path), depth)
    if reader is None or not reader.is_portable:
        return None
    if saved:
        reader.restore(saved)
    piece = reader.read(now)
    return piece if reader.interval_ms is None else None  # the ingester must keep a reader that is polled


def with_prepared(piece: Slice, prepare: Prepare) -> Slice:
    unknown = [event for event in piece.events if type(event) is Unknown]
    known = [event for event in piece.events if type(event) is not Unknown]
    return replace(piece, events=unknown, prepared=PreparedEvents.of(known, prepare))


def _answer(layout: Layout, prepare: Prepare | None, request: tuple[str, int, bytes, int]) -> bytes:
    """Empty if the ingester must read the slice itself."""
    with suppress(Exception):  # the ingester will meet the same error, and report it
        if piece := read_slice(layout, *request):
            answer = _encode(with_prepared(piece, prepare) if prepare else piece)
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
            answers.write(b"%d\n%b" % (len(answer), answer))


if __name__ == "__main__":
    main()
