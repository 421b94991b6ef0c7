"""A gateway as a source. It has a thread and an event loop of its own, so it needs no server."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.client import Client
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.report import Report
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from runfall.clock import wall_clock
from runfall.source import Batch, Context, HistoryError, SourceStatus

_POLL_MS = 60_000  # its thread calls `wake`, so there is nothing to look for
_CLOSING_SECONDS = 3


class GatewaySource:
    def __init__(
        self, agent: str, server_name: str, address: Address, data_dir: Path, timeouts: Timeouts | None = None
    ) -> None:
        self.name = f"gateway:{server_name}"
        self.server_name = server_name
        self._agent, self._address, self._data_dir, self._timeouts = (
            agent,
            address,
            data_dir,
            timeouts or Timeouts(),
        )
        self._report = Report(address)
        self._outbox = Outbox(agent, lambda: None)
        self._running: tuple[threading.Thread, asyncio.Task[None], Client] | None = None
        self._follow, self._finished = True, False

    def start(self, context: Context) -> None:
        self.close()
        self._outbox, self._report.on_change = Outbox(self._agent, context.wake), context.wake
        self._follow, self._finished = context.follow, False
        client = Client(
            self._address, self._data_dir, context.checkpoints, self._outbox, self._report, self._timeouts
        )
        task = asyncio.new_event_loop().create_task(
            client.follow() if context.follow else client.fetch_once()
        )
        thread = threading.Thread(target=self._run, args=(task, context), name=self.name, daemon=True)
        self._running = thread, task, client
        thread.start()

    def poll(self, now: int) -> int:
        return now + _POLL_MS

    def pending(self) -> int | None:
        return wall_clock() if self._outbox else None

    def read(self) -> Batch:
        return self._outbox.take()

    def indexing(self) -> bool:
        return not self._follow and (not self._finished or bool(self._outbox))

    def status(self) -> SourceStatus:
        return self._report.status(self.name, self._agent)

    def close(self) -> None:
        if self._running:
            (thread, task, _), self._running = self._running, None
            with suppress(RuntimeError):  # its loop has ended already
                task.get_loop().call_soon_threadsafe(task.cancel)
            thread.join(_CLOSING_SECONDS)

    def fetch_history(self, key: str, native_id: str | None, stored: bool = False) -> Future[str | None]:
        answer: Future[str | None] = Future()
        answer.set_running_or_notify_cancel()  # so that a caller who gives up cannot cancel it
        running = self._running
        if running and not running[1].done():
            asyncio.run_coroutine_threadsafe(
                running[2].fetch_history(key, native_id, stored, answer), running[1].get_loop()
            )
        elif stored:
            answer.set_result(None)
        else:
            answer.set_exception(HistoryError("runfall is starting or stopping. Try again in a moment."))
        return answer

    def _run(self, task: asyncio.Task[None], context: Context) -> None:
        try:
            with asyncio.Runner(loop_factory=task.get_loop) as runner, suppress(asyncio.CancelledError):
                runner.get_loop().run_until_complete(task)
        finally:
            self._finished = True
            context.wake()
