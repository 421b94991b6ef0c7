"""The process of `PrefetchPool`. It receives a layout, then requests, and answers each with a slice."""

import pickle
import signal
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from runfall.tail.reader import Layout, Slice

MAX_RESULT_BYTES = 2 * 2**20  # several results can wait in the ingester's memory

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


def _answer(layout: Layout, request: tuple[str, int, bytes, int]) -> bytes:
    with suppress(Exception):  # the ingester will meet the same error, and report it
        answer = _encode(read_slice(layout, *request))
        if len(answer) <= MAX_RESULT_BYTES:
            return answer
    return _encode(None)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # this process ends when the server closes its input
    with suppress(*_SERVER_GONE), sys.stdout.buffer as answers:
        layout = pickle.load(sys.stdin.buffer)
        answers.write(b"ready\n")
        while True:
            answers.flush()
            answer = _answer(layout, pickle.load(sys.stdin.buffer))
            answers.write(b"%d\n%b" % (len(answer), answer))


if __name__ == "__main__":
    main()
