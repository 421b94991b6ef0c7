"""A sink sends rows from the store to another program. Each runs on its own thread, so it delays nothing."""

import logging
from typing import Protocol

from runfall.backoff import Backoff
from runfall.health import Health, ProblemError
from runfall.source import SourceStatus
from runfall.store import Reader
from runfall.worker import Worker

INTERVAL_SECONDS = 0.25  # the least time between two deliveries, however busy the store is

log = logging.getLogger(__name__)


class RetryLaterError(ProblemError):
    """The receiver is busy, and may have said for how long."""

    def __init__(self, cause: str, fix: str, seconds: float) -> None:
        super().__init__(cause, fix)
        self.seconds = seconds


class Sink(Protocol):
    health: Health  # the sink counts what was refused for good; its worker sets `failure`

    def deliver(self, reader: Reader) -> bool:
        """Sends what is due. Returns whether more may become due even if the store does not change.

        Raises `ProblemError` to be called again after a backoff.
        """


class SinkWorker:
    """Calls `Sink.deliver` at the start and after each `wake`."""

    def __init__(self, sink: Sink, reader: Reader) -> None:
        self._sink = sink
        self._reader = reader
        self._worker = Worker(sink.health.name, self._run)

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        """Returns at once. A delivery that is cut short is repeated after the next start."""
        self._worker.stop(timeout=0)

    def wake(self, *_: object) -> None:
        self._worker.wake()

    def statuses(self) -> list[SourceStatus]:
        """A sink is listed among the sources only while it has a problem."""
        status = self._sink.health.status()
        return [] if status.state == "ok" else [status]

    def _run(self) -> None:
        backoff = Backoff(1, 30, jitter=True)
        while not self._worker.is_stopping:
            try:
                has_more = self._sink.deliver(self._reader)
            except Exception as error:
                self._report(error)
                asked = error.seconds if isinstance(error, RetryLaterError) else 0
                self._worker.sleep(asked + backoff.next_delay())
            else:
                self._sink.health.failure = None
                backoff.reset()
                self._worker.sleep(INTERVAL_SECONDS)
                if not has_more:
                    self._worker.wait()

    def _report(self, error: Exception) -> None:
        health = self._sink.health
        if not isinstance(error, ProblemError):  # its message could quote a secret
            error = ProblemError(f"Sending failed ({type(error).__name__}).", "It is tried again.")
        if health.failure is None:
            log.warning("%s: %s", health.location, error)
        health.failure = error
