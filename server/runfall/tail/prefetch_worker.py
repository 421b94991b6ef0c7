"""The process of `PrefetchPool`. It answers each task with a slice."""

import logging
import pickle
import signal
import sys
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from runfall.prepared import Prepare, Prepared
from runfall.tail.reader import NewReader, Reader, Slice

MAX_RESULT_BYTES = 2 * 2**20  # several results can wait in the ingester's memory

_SERVER_GONE = (EOFError, pickle.UnpicklingError, BrokenPipeError)
_encode = msgspec.msgpack.Encoder().encode


class Task(NamedTuple):
    new_reader: NewReader
    saved: bytes
    now: int


def read_slice(task: Task) -> Slice | None:
    if (reader := resumed(task.new_reader, task.saved)) is None:
        return None
    with closing(reader):
        piece = reader.read(task.now)
        return piece if reader.interval_ms is None else None  # the ingester must keep a reader that is polled


def resumed(new_reader: NewReader, saved: bytes) -> Reader | None:
    reader = new_reader()
    if reader is None or not reader.is_portable:
        return None
    if saved:
        reader.restore(saved)
    return reader


def _answer(prepare: Prepare | None, task: Task) -> bytes:
    """Empty if the ingester must read the slice itself."""
    with suppress(Exception):  # the ingester will meet the same error, and report it
        if piece := read_slice(task):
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
        prepare = pickle.load(sys.stdin.buffer)
        if prepare:
            _warm_up(prepare)
        answers.write(b"ready\n")
        while True:
            answers.flush()
            answer = _answer(prepare, pickle.load(sys.stdin.buffer))
            answers.writelines((b"%d\n" % len(answer), answer))


if __name__ == "__main__":
    main()
