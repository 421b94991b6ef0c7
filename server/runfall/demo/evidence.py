"""Stands in for the probe, as the demo's sessions have no processes to look at."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

from runfall.events import Event
from runfall.source import LIVE, Batch, Context, SourceStatus

_POLL_MS = 60_000


class MadeUpEvidence:
    name = "demo"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._batches: deque[Batch] = deque()
        self._wake: Callable[[], None] = lambda: None

    def send(self, agent: str, event: Event) -> None:
        """Any thread may call it."""
        self._batches.append(Batch(agent=agent, events=[event]))
        self._wake()

    def start(self, context: Context) -> None:
        self._wake = context.wake

    def poll(self, now: int) -> int:
        return now + _POLL_MS

    def pending(self) -> int | None:
        return LIVE if self._batches else None

    def read(self) -> Batch:
        return self._batches.popleft()

    def indexing(self) -> bool:
        return False

    def status(self) -> SourceStatus:
        return SourceStatus(
            name=self.name, location=str(self._folder), state="ok", detail="Made-up processes."
        )

    def close(self) -> None:
        pass
