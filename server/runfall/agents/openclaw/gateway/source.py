"""A gateway as a source. Its client runs on a worker with an event loop of its own, so it needs no server."""

from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.client import Client
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from runfall.async_worker import AsyncWorker
from runfall.health import Health
from runfall.source import Batch, Context, HistoryError, SourceStatus

_POLL_MS = 60_000  # the worker calls `wake`, so polling finds nothing
_CLOSING_SECONDS = 3


class GatewaySource:
    def __init__(
        self, agent: str, server_name: str, address: Address, data_dir: Path, timeouts: Timeouts | None = None
    ) -> None:
        self.name = f"gateway:{server_name}"
        self.server_name = server_name
        self._agent, self._address, self._data_dir = agent, address, data_dir
        self._timeouts = timeouts or Timeouts()
        self._prepare(Context(checkpoints={}, reread=False, wake=lambda: None, follow=True))

    def start(self, context: Context) -> None:
        self.close()
        self._prepare(context)
        self._worker.start()

    def poll(self, now: int) -> int:
        self._now = now
        return now + _POLL_MS

    def pending(self) -> int | None:
        return self._outbox.pending(self._now)

    def read(self) -> Batch:
        return self._outbox.take()

    def indexing(self) -> bool:
        return not self._follow and (not self._client.finished or self.pending() is not None)

    def status(self) -> SourceStatus:
        """All text is censored here, since a gateway or a library may quote a token."""
        status, censor = self._client.status(), self._address.censor
        problems = [
            replace(each, where=censor(each.where), cause=censor(each.cause), fix=censor(each.fix))
            for each in status.problems
        ]
        fix = status.fix and censor(status.fix)
        return replace(status, detail=censor(status.detail), fix=fix, problems=problems)

    def close(self) -> None:
        self._worker.stop(_CLOSING_SECONDS)

    def fetch_history(self, key: str, native_id: str | None, stored: bool = False) -> Future[str | None]:
        answer: Future[str | None] = Future()
        answer.set_running_or_notify_cancel()  # so that a caller who gives up cannot cancel it
        if self._worker.submit(self._client.fetch_history(key, native_id, stored, answer)):
            return answer
        if stored:
            answer.set_result(None)
        else:
            answer.set_exception(HistoryError("runfall is starting or stopping. Try again in a moment."))
        return answer

    def _prepare(self, context: Context) -> None:
        health = Health(self.name, self._address.shown, self._agent)
        self._follow = context.follow
        self._now = 0  # as of the last poll
        self._outbox = Outbox(self._agent, context.wake)
        self._client = Client(
            self.server_name, self._address, self._data_dir, context, self._outbox, health, self._timeouts
        )
        self._worker = AsyncWorker(
            self.name, self._client.follow if context.follow else self._client.fetch_once
        )
