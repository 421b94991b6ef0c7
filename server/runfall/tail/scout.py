"""Reads history a few slices ahead in a second process, while the ingester folds and stores what came before.

It only saves time. Whatever it has not read, for any reason, the ingester reads itself, and reports on.
"""

import logging
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, NamedTuple

import msgspec

from runfall.tail.reader import Layout, Slice
from runfall.tail.tracked import Tracked
from runfall.tail.tree import Signature

FILES_AHEAD = 4
WORTH_STARTING_BYTES = 16 * 2**20
WORTH_ASKING_BYTES = 16 * 2**10
ANSWER_SECONDS = 2.0

_decode = msgspec.msgpack.Decoder(Slice | None).decode

log = logging.getLogger(__name__)


class _Errand(NamedTuple):
    signature: Signature  # from before the read
    answer: Future[bytes]


class Scout:
    def __init__(self, layout: Layout) -> None:
        self.is_ready = False
        self._layout = layout
        self._process: subprocess.Popen[bytes] | None = None
        self._has_started = False
        self._errands: dict[Tracked, _Errand] = {}
        self._unanswered: deque[Future[bytes]] = deque()

    def look_ahead(self, upcoming: Sequence[Tracked], unread_bytes: int, now: int) -> None:
        """Has the next slice of each of these files read, if `unread_bytes` are enough to pay for that."""
        try:
            if not self._has_started and unread_bytes >= WORTH_STARTING_BYTES:
                self._start()
            self._errands = {file: errand for file, errand in self._errands.items() if file in upcoming}
            for file in upcoming:
                if self.is_ready and file not in self._errands and len(self._unanswered) < FILES_AHEAD:
                    self._ask(file, now)
        except Exception as error:
            self._give_up(error)

    def take(self, file: Tracked) -> Slice | None:
        """The file's next slice, if that was read ahead and the file has not changed since."""
        errand = self._errands.pop(file, None)
        if errand is None or file.node is None or errand.signature != file.node.signature:
            return None
        try:
            piece: Slice | None = _decode(errand.answer.result(ANSWER_SECONDS))
        except TimeoutError as error:
            self._give_up(error)
            return None
        except msgspec.DecodeError:  # the process has ended, or an event holds an impossible value
            return None
        if piece:
            file.release()  # a reader that it kept is behind now
        return piece

    def close(self) -> None:
        process, self._process, self.is_ready = self._process, None, False
        self._errands.clear()
        if process:
            with suppress(OSError), process:
                process.kill()

    def _start(self) -> None:
        self._has_started = True
        # -P keeps the folder that runfall was started in off the import path.
        command = [sys.executable, "-P", "-m", "runfall.tail.scouting"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._send(self._layout)
        threading.Thread(target=self._listen, args=[self._process.stdout], name="scout", daemon=True).start()

    def _ask(self, file: Tracked, now: int) -> None:
        is_portable = file.reader is None or file.reader.is_portable
        if is_portable and file.node and file.node.settled and file.unread_bytes >= WORTH_ASKING_BYTES:
            errand = self._errands[file] = _Errand(file.node.signature, Future())
            self._unanswered.append(errand.answer)
            self._send((file.path, file.depth, file.checkpoint.saved, now))

    def _send(self, request: object) -> None:
        if self._process and self._process.stdin:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _listen(self, answers: IO[bytes]) -> None:
        with suppress(OSError, ValueError):  # `close` has closed the pipe
            self.is_ready = bool(answers.readline())
            while size := answers.readline():
                answer = answers.read(int(size))
                self._unanswered.popleft().set_result(answer)
        self.is_ready = False
        while self._unanswered:
            self._unanswered.popleft().set_result(b"")

    def _give_up(self, error: Exception) -> None:
        log.debug("history is read without a second process", exc_info=error)
        self.close()
