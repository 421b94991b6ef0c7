"""Carries batches from a gateway's thread to the ingester's, in the order of the shared `Scheduler`."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.events import Event
from runfall.source import LIVE, Batch
from runfall.tail.scheduler import Scheduler

_EVENTS_PER_BATCH = 200
_MAX_LIVE_EVENTS = 20_000
_MAX_HISTORY_EVENTS = 100_000
_FULL_POLL_SECONDS = 0.1
_AWAITED = LIVE - 1  # the rank of history that a request is waiting for


@dataclass(slots=True, eq=False)
class _History:
    """The batches of one key. They stay in order, so that no checkpoint overtakes its events."""

    key: str
    ts: int = 0
    batches: deque[Batch] = field(default_factory=deque)


class Outbox:
    """Live events go first. Each key's history is ranked by when its session was last written, as a file is.

    Only the gateway's thread adds batches, and only the ingester's thread takes them.
    """

    def __init__(self, agent: str, wake: Callable[[], None]) -> None:
        self._agent = agent
        self._wake = wake
        self._live: deque[Event] = deque()
        self._commits: dict[str, Future[None]] = {}  # of each key's latest checkpoint
        self._lock = threading.Lock()  # guards the fields below
        self._scheduler: Scheduler[_History] = Scheduler()
        self._histories: dict[str, _History] = {}
        self._history_events = 0

    def put(self, events: Iterable[Event]) -> None:
        if events := list(events):
            self._live.extend(events)
            self._wake()

    def put_history(self, conversation: Conversation, events: list[Event]) -> None:
        if events:
            batch = Batch(
                agent=self._agent, events=events, stream=conversation.key, caught_up=False, abridged=True
            )
            self._queue(batch, conversation.written_ts)

    def save(self, conversation: Conversation) -> None:
        """Ends the history that was put for a conversation with its checkpoint."""
        key = conversation.key
        commit = self._commits[key] = Future[None]()
        batch = Batch(agent=self._agent, stream=key, checkpoints={key: conversation.checkpoint()})
        batch.committed = lambda: commit.set_result(None)
        self._queue(batch, conversation.written_ts)

    def drop_checkpoint(self, key: str) -> None:
        self._commits.pop(key, None)
        self._queue(Batch(agent=self._agent, stream=key, checkpoints={key: None}), 0)

    def when_committed(self, keys: Sequence[str], callback: Callable[[], None]) -> None:
        """Calls back once these keys' history so far is in the store: at once, or on the ingester's thread.

        A person is waiting for that history, so it moves ahead of all other history.
        """
        with self._lock:
            for history in filter(None, map(self._histories.get, keys)):
                self._schedule(history, _AWAITED)
        self._wake()
        _after_all([self._commits[key] for key in keys if key in self._commits], callback)

    async def room_for_live(self) -> None:
        """Waits while too much is queued, as when a full disk stops the store."""
        while len(self._live) > _MAX_LIVE_EVENTS:
            await asyncio.sleep(_FULL_POLL_SECONDS)

    async def room_for_history(self) -> None:
        while self._history_events > _MAX_HISTORY_EVENTS:
            await asyncio.sleep(_FULL_POLL_SECONDS)

    def pending(self, now: int) -> int | None:
        """See `Source.pending`. History never ranks above `now`, even if the gateway's clock is ahead."""
        if self._live:
            return LIVE
        with self._lock:
            ts = self._scheduler.pending()
        return None if ts is None else min(ts, now)

    def take(self) -> Batch:
        if self._live:
            events = [self._live.popleft() for _ in range(min(len(self._live), _EVENTS_PER_BATCH))]
            return Batch(agent=self._agent, events=events)
        with self._lock:
            history = self._scheduler.pop()
            if history is None:
                return Batch(agent=self._agent)
            batch = history.batches.popleft()
            self._history_events -= len(batch.events)
            if history.batches:
                self._schedule(history, history.ts)
            else:
                del self._histories[history.key]
        return batch

    def _queue(self, batch: Batch, ts: int) -> None:
        with self._lock:
            history = self._histories.setdefault(batch.stream, _History(batch.stream))
            history.batches.append(batch)
            self._history_events += len(batch.events)
            self._schedule(history, ts)
        self._wake()

    def _schedule(self, history: _History, ts: int) -> None:
        history.ts = max(history.ts, ts)
        self._scheduler.add_history(history, history.ts)


def _after_all(commits: list[Future[None]], callback: Callable[[], None]) -> None:
    if waiting := [commit for commit in commits if not commit.done()]:
        waiting[0].add_done_callback(lambda _: _after_all(waiting[1:], callback))
    else:
        callback()
