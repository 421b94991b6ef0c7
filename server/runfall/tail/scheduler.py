"""The order in which a source reads its streams: growing ones first, then history, newest first."""

import heapq
import itertools
from collections.abc import Hashable
from typing import Generic, TypeVar

from runfall.source import LIVE

T = TypeVar("T", bound=Hashable)


class Scheduler(Generic[T]):
    """A queue of streams that have unread data. Each is in it at most once. It is not thread-safe.

    A source answers `Source.pending` with `pending`, and reads one slice of what `pop` gives. If that stream
    has more, it goes back in with `add_history`, so a large append cannot hold up other live streams.
    """

    def __init__(self) -> None:
        self._live: dict[T, None] = {}
        self._tickets: dict[T, int] = {}  # a heap entry counts only while its ticket is here
        self._heap: list[tuple[int, int, T]] = []
        self._counter = itertools.count()

    def add_live(self, stream: T) -> None:
        """Queues a stream that has just grown. These take turns."""
        self._live[stream] = None

    def add_history(self, stream: T, ts: int) -> None:
        """Queues a stream whose unread data was written at `ts`, which must not be in the future."""
        # The later ticket goes first, so a stream is finished before another of the same age is begun.
        ticket = self._tickets[stream] = -next(self._counter)
        heapq.heappush(self._heap, (-ts, ticket, stream))

    def discard(self, stream: T) -> None:
        self._live.pop(stream, None)
        self._tickets.pop(stream, None)

    def pending(self) -> int | None:
        """`LIVE`, or when the next history was written, or `None` if the queue is empty."""
        if self._live:
            return LIVE
        while self._heap and self._tickets.get(self._heap[0][2]) != self._heap[0][1]:
            heapq.heappop(self._heap)
        return -self._heap[0][0] if self._heap else None

    def pop(self) -> T | None:
        if self.pending() is None:
            return None
        stream = next(iter(self._live)) if self._live else heapq.heappop(self._heap)[2]
        self.discard(stream)
        return stream

    def upcoming(self, count: int) -> list[T]:
        """The history that is likely to be read next."""
        top: list[tuple[int, int, T]] = []
        while self._heap and len(top) < count:
            _, ticket, stream = entry = heapq.heappop(self._heap)
            if self._tickets.get(stream) == ticket:
                top.append(entry)
        for entry in top:
            heapq.heappush(self._heap, entry)
        return [stream for _, _, stream in top]
