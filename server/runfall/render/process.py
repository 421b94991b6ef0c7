"""Runs the child process that renders. `runfall.render.child` is its other end.

`anyio.to_process` would not do. It keeps an idle process, and so its memory, until the next call. It also
starts Python without -P, which lets the folder that runfall was started in supply modules.
"""

import asyncio
import logging
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

ANSWER_SECONDS = 10.0
IDLE_SECONDS = 120.0
GAVE_UP = b"null\n"

log = logging.getLogger(__name__)


class RenderProcess:
    """The process starts when it is first needed, and is ended when it idles or hangs."""

    def __init__(self, *, answer_seconds: float = ANSWER_SECONDS, idle_seconds: float = IDLE_SECONDS) -> None:
        self._answer_seconds = answer_seconds
        self._idle_seconds = idle_seconds
        self._lock = asyncio.Lock()
        self._process: Process | None = None
        self._idle: asyncio.Task[None] | None = None
        self._is_closed = False

    async def ask(self, request: bytes) -> bytes | None:
        """Returns the process's answer, or `None` if this is closed or no process could be started."""
        async with self._lock:
            if self._is_closed:
                return None
            if self._idle:
                self._idle.cancel()
            try:
                answer = await self._exchange(request)
            except (TimeoutError, asyncio.IncompleteReadError):
                if not self._is_closed:
                    log.warning("Showing plain text, as the process that formats it hung or ended.")
                return GAVE_UP
            except OSError as error:
                log.warning("Showing plain text, as the process that formats it cannot be reached: %s", error)
                return None
            self._idle = asyncio.create_task(self._end_when_idle())
            return answer

    async def close(self) -> None:
        """Leaves no request starting a process. Cancelling that as the event loop ends can hang asyncio."""
        self._is_closed = True
        await self._end_process()
        async with self._lock:
            await self._end_process()

    async def _end_process(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()  # not `communicate`, as a request may still be reading its output

    async def _exchange(self, request: bytes) -> bytes:
        if self._process is None or self._process.returncode is not None:
            command = [sys.executable, "-P", "-m", "runfall.render.child"]
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=sys.maxsize
            )
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(request + b"\n")
        try:
            async with asyncio.timeout(self._answer_seconds):
                return await self._process.stdout.readuntil(b"\n")
        except BaseException:  # also a cancellation, or the next request would get this one's answer
            await self._end_process()
            raise

    async def _end_when_idle(self) -> None:
        await asyncio.sleep(self._idle_seconds)
        await self._end_process()
