"""Decodes and itemizes history a few slices ahead in a second process, while the ingester stores the last.

It only saves time. If it fails for any reason, the ingester reads that slice itself and reports any problem.

`ProcessPoolExecutor` would not do. Its spawned worker imports the whole program again, it needs a third
process to track its semaphores, and before Python 3.14 it cannot kill a worker that hangs.
"""

import logging
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

import msgspec

from runfall.checkpoint import Checkpoint
from runfall.events import Event
from runfall.prepared import Prepare, Prepared, PreparedEvents
from runfall.tail.prefetch_worker import Request, read_events
from runfall.tail.reader import Layout, Slice
from runfall.tail.stream import Stream
from runfall.worker import Worker

FILES_AHEAD = 8
PIPE_BYTES = 2**19  # most answers fit, so the process need not wait until they are taken
MIN_BACKLOG_BYTES = 16 * 2**20  # less history than this does not pay for starting a process
MIN_FILE_BYTES = 16 * 2**10
TIMEOUT_SECONDS = 2.0

_decode = msgspec.msgpack.Decoder(tuple[Slice, Prepared | None]).decode

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    """The result is valid while the file still has this signature and this checkpoint."""

    signature: bytes
    checkpoint: Checkpoint
    request: Request
    result: Future[bytes]


class PrefetchPool:
    def __init__(self, layout: Layout, prepare: Prepare | None) -> None:
        self.is_ready = False
        self._layout = layout
        self._prepare = prepare
        self._process: subprocess.Popen[bytes] | None = None
        self._has_started = False
        self._jobs: dict[Stream, _Job] = {}
        self._running: deque[Future[bytes]] = deque()  # in the order in which the process answers

    def submit(self, upcoming: Mapping[Stream, int], backlog_bytes: int, now: int) -> None:
        """Requests the next slice of each upcoming file, which is given with its depth. Drops other jobs."""
        try:
            if not self._has_started and backlog_bytes >= MIN_BACKLOG_BYTES:
                self._start()
            self._jobs = {file: job for file, job in self._jobs.items() if file in upcoming}
            for file, depth in upcoming.items():
                if self.is_ready and file not in self._jobs and len(self._running) < FILES_AHEAD:
                    self._request(file, depth, now)
        except Exception as error:
            self._give_up(error)

    def is_decoding(self, file: Stream) -> bool:
        return file in self._jobs and not self._jobs[file].result.done()

    def take(self, file: Stream) -> Slice | None:
        """The file's next slice, if that was prefetched and the file has not changed since."""
        job = self._jobs.pop(file, None)
        if job is None or (job.signature, job.checkpoint) != (file.signature, file.checkpoint):
            return None
        try:
            answer: tuple[Slice, Prepared | None] = _decode(job.result.result(TIMEOUT_SECONDS))
        except TimeoutError as error:
            self._give_up(error)
            return None
        except msgspec.DecodeError:  # the process has ended, or has left this slice to the ingester
            return None
        file.close()  # any reader that the file still holds is now behind its checkpoint
        piece, prepared = answer
        if prepared:
            return replace(piece, events=PreparedEvents(prepared, partial(self._decode_again, job.request)))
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
        self._send((self._layout, self._prepare))
        Worker("prefetch", partial(self._receive, self._process.stdout)).start()

    def _request(self, file: Stream, depth: int, now: int) -> None:
        is_portable = file.reader is None or file.reader.is_portable
        if is_portable and file.signature and file.unread_bytes >= MIN_FILE_BYTES:
            request = (file.location, depth, file.saved(), now)
            job = self._jobs[file] = _Job(file.signature, file.checkpoint, request, Future())
            self._running.append(job.result)
            self._send(request)

    def _decode_again(self, request: Request) -> Sequence[Event]:
        """If the file has changed in the moment since, the next read takes up what is new."""
        try:
            return read_events(self._layout, *request)
        except OSError as error:
            log.warning("Part of %s was not stored, as it could no longer be read: %s", request[0], error)
            return ()

    def _send(self, request: object) -> None:
        if self._process and self._process.stdin:
            pickle.dump(request, self._process.stdin)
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
