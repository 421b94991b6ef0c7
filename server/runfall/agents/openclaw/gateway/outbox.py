"""Carries batches from a gateway's thread to the ingester's."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.clock import wall_clock
from runfall.events import Event
from runfall.source import Batch

_EVENTS_PER_BATCH = 200
_MOST_EVENTS = 20_000
_MOST_BATCHES = 1000


class Outbox:
    """Live events overtake history. Only the gateway's thread puts, and only the ingester's takes."""

    def __init__(self, agent: str, wake: Callable[[], None]) -> None:
        self._agent = agent
        self._wake = wake
        self._live: deque[Event] = deque()
        self._history: deque[Batch] = deque()
        self._commits: dict[str, Future[None]] = {}  # of each key's latest checkpoint

    def pending(self) -> int | None:
        return wall_clock() if self._live or self._history else None

    def put(self, events: Iterable[Event]) -> None:
        if events := list(events):
            self._live.extend(events)
            self._wake()

    def put_history(self, key: str, events: list[Event]) -> None:
        if events:
            self._put(Batch(agent=self._agent, events=events, stream=key, caught_up=False))

    def save(self, conversations: Sequence[Conversation]) -> None:
        """Ends the history that was put for these, with how far it was read."""
        if not conversations:
            return
        commit: Future[None] = Future()
        self._commits.update((each.key, commit) for each in conversations)
        checkpoints = {each.key: each.checkpoint() for each in conversations}
        batch = Batch(agent=self._agent, stream=conversations[0].key, checkpoints=checkpoints)
        batch.committed = lambda: commit.set_result(None)
        self._put(batch)

    def forget(self, key: str) -> None:
        self._commits.pop(key, None)
        self._put(Batch(agent=self._agent, stream=key, checkpoints={key: None}))

    def when_committed(self, key: str, callback: Callable[[], None]) -> None:
        """Calls back once the key's history so far is in the store: at once, or on the ingester's thread."""
        if commit := self._commits.get(key):
            commit.add_done_callback(lambda _: callback())
        else:
            callback()

    async def room(self) -> None:
        """Holds the gateway back while the store takes nothing, as on a full disk."""
        while len(self._live) > _MOST_EVENTS or len(self._history) > _MOST_BATCHES:
            await asyncio.sleep(0.1)

    def take(self) -> Batch:
        if not self._live and self._history:
            return self._history.popleft()
        events = [self._live.popleft() for _ in range(min(len(self._live), _EVENTS_PER_BATCH))]
        return Batch(agent=self._agent, events=events)

    def _put(self, batch: Batch) -> None:
        self._history.append(batch)
        self._wake()
