"""Decodes and itemizes history a few slices ahead in a second process, while the ingester stores the last.

It only saves time. If it fails for any reason, the ingester reads that slice itself and reports any problem.

`ProcessPoolExecutor` would not do. Its spawned worker imports the whole program again, it needs a third
process to track its semaphores, and before Python 3.14 it cannot kill a worker that hangs.
"""

import logging
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

import msgspec

from runfall.checkpoint import Checkpoint
from runfall.events import Event
from runfall.prepared import Prepare, Prepared, PreparedEvents
from runfall.tail.prefetch_worker import Task, resumed
from runfall.tail.reader import Slice
from runfall.tail.stream import Stream
from runfall.worker import Worker

STREAMS_AHEAD = 8
PIPE_BYTES = 2**19  # most answers fit, so the process need not wait until they are taken
TIMEOUT_SECONDS = 2.0

_decode = msgspec.msgpack.Decoder(tuple[Slice, Prepared | None]).decode

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    checkpoint: Checkpoint  # the result is valid only while the stream is still at this one
    task: Task
    result: Future[bytes]
    asked_time: float  # on the monotonic clock


class PrefetchPool:
    def __init__(self, prepare: Prepare | None) -> None:
        self.is_ready = False
        self._prepare = prepare
        self._process: subprocess.Popen[bytes] | None = None
        self._has_started = False
        self._jobs: dict[Stream, _Job] = {}
        self._running: deque[Future[bytes]] = deque()  # in the order in which the process answers

    def submit(self, upcoming: Sequence[Stream], now: int) -> None:
        """Asks for the next slice of each stream, and drops other jobs. The first call starts the process."""
        try:
            if not self._has_started and any(stream.portable_reader() for stream in upcoming):
                self._start()
            self._jobs = {stream: job for stream, job in self._jobs.items() if stream in upcoming}
            for stream in upcoming:
                if self.is_ready and stream not in self._jobs and len(self._running) < STREAMS_AHEAD:
                    self._ask(stream, now)
        except Exception as error:
            self._give_up(error)

    def drop(self, stream: Stream) -> None:
        """Call this when the stream has changed."""
        self._jobs.pop(stream, None)

    def is_decoding(self, stream: Stream) -> bool:
        """False once the answer is overdue, so that `take` finds out whether the process hangs."""
        job = self._jobs.get(stream)
        return bool(job and not job.result.done() and time.monotonic() - job.asked_time < TIMEOUT_SECONDS)

    def take(self, stream: Stream) -> Slice | None:
        """The stream's next slice, if that was prefetched."""
        job = self._jobs.pop(stream, None)
        if job is None or job.checkpoint != stream.checkpoint:
            return None
        try:
            answer: tuple[Slice, Prepared | None] = _decode(job.result.result(TIMEOUT_SECONDS))
        except TimeoutError as error:
            self._give_up(error)
            return None
        except msgspec.DecodeError:  # the process has ended, or has left this slice to the ingester
            return None
        stream.close()  # any reader that it still holds is now behind its checkpoint
        piece, prepared = answer
        if prepared:
            return replace(piece, events=PreparedEvents(prepared, partial(_decode_again, stream, job.task)))
        return piece

    def close(self) -> None:
        process, self._process, self.is_ready = self._process, None, False
        self._jobs.clear()
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        self._has_started = True
        # -P keeps the folder that runfall was started in off the import path.
        command = [sys.executable, "-P", "-m", "runfall.tail.prefetch_worker"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=PIPE_BYTES
        )
        assert self._process.stdout
        self._send(self._prepare)
        Worker("prefetch", partial(self._receive, self._process.stdout)).start()

    def _ask(self, stream: Stream, now: int) -> None:
        if new_reader := stream.portable_reader():
            task = Task(new_reader, stream.saved(), now)
            job = self._jobs[stream] = _Job(stream.checkpoint, task, Future(), time.monotonic())
            self._running.append(job.result)
            self._send(job.task)

    def _send(self, message: object) -> None:
        if self._process and self._process.stdin:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self, results: IO[bytes]) -> None:
        with suppress(OSError, ValueError):  # `close` has closed the pipe
            self.is_ready = bool(results.readline())
            while size := results.readline():
                result = results.read(int(size))
                self._running.popleft().set_result(result)
        self.is_ready = False
        while self._running:
            self._running.popleft().set_result(b"")

    def _give_up(self, error: Exception) -> None:
        log.debug("history is read without a second process", exc_info=error)
        self.close()


def _decode_again(stream: Stream, task: Task) -> Sequence[Event]:
    """If the stream has changed in the moment since, the next read takes up what is new."""
    reader = resumed(stream.new_reader, task.saved)
    assert reader  # the same call made one in the process
    return reader.read(task.now).events
