"""The order in which unread files are read."""

import heapq
import itertools
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Backlog(Generic[T]):
    """Files that just grew take one slice each, in turn. All else waits, and goes newest first."""

    def __init__(self) -> None:
        self._live: dict[T, None] = {}
        self._history: dict[T, int] = {}  # each one's ticket; other entries of the heap are void
        self._heap: list[tuple[int, int, T]] = []
        self._tickets = itertools.count()

    def add_live(self, item: T) -> None:
        self._live[item] = None

    def add(self, item: T, ts: int) -> None:
        # The later ticket goes first, so a file is finished before another of the same age is begun.
        ticket = self._history[item] = -next(self._tickets)
        heapq.heappush(self._heap, (-ts, ticket, item))

    def newest(self, now: int) -> int | None:
        if self._live:
            return now
        self._drop_void()
        return min(-self._heap[0][0], now - 1) if self._heap else None

    def upcoming(self, count: int) -> list[T]:
        """What is likely to be next in history."""
        top = sorted(self._heap[: 2**count])
        return [item for _, ticket, item in top if self._history.get(item) == ticket][:count]

    def pop(self) -> T | None:
        if self._live:
            item = next(iter(self._live))
            del self._live[item]
        else:
            self._drop_void()
            if not self._heap:
                return None
            item = heapq.heappop(self._heap)[2]
        self._history.pop(item, None)
        return item

    def _drop_void(self) -> None:
        while self._heap and self._history.get(self._heap[0][2]) != self._heap[0][1]:
            heapq.heappop(self._heap)
