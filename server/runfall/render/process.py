"""The server's end of the process that renders."""

import logging
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

ANSWER_SECONDS = 10.0
IDLE_SECONDS = 120.0
GAVE_UP = b"null\n"

log = logging.getLogger(__name__)


class Worker:
    """It starts when first needed, and ends when idle or when it hangs."""

    def __init__(self, *, answer_seconds: float = ANSWER_SECONDS, idle_seconds: float = IDLE_SECONDS) -> None:
        self._answer_seconds = answer_seconds
        self._idle_seconds = idle_seconds
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def ask(self, request: bytes) -> bytes | None:
        """The process's answer, or `None` if it could not be asked."""
        with self._lock:
            if self._idle:
                self._idle.cancel()
            try:
                answer = self._exchange(self._running(), request)
            except OSError as error:
                log.warning("Showing plain text, as the process that formats it cannot be reached: %s", error)
                self.stop()
                return None
            if not answer.endswith(b"\n"):
                log.warning("Showing plain text, as the process that formats it hung or ended.")
                self.stop()
                return GAVE_UP
            self._idle = _after(self._idle_seconds, self.stop)
            return answer

    def stop(self) -> None:
        with self._lock:
            if self._idle:
                self._idle.cancel()
            if process := self._process:
                self._process = None
                with suppress(OSError), process:
                    process.kill()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            # -P keeps the folder that runfall was started in off the import path.
            command = [sys.executable, "-P", "-m", "runfall.render.worker"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self._process

    def _exchange(self, process: subprocess.Popen[bytes], request: bytes) -> bytes:
        assert process.stdin
        assert process.stdout
        watchdog = _after(self._answer_seconds, process.kill)
        try:
            process.stdin.write(request + b"\n")
            process.stdin.flush()
            return process.stdout.readline()
        finally:
            watchdog.cancel()


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer
