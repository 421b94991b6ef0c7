"""Events that another process has decoded, with the part of the fold that it could do beforehand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec

from runfall.events import Event, SessionSeen

Prepare = Callable[[Sequence[Event]], bytes]

_unpack = msgspec.msgpack.Decoder(list[Event]).decode


@dataclass(frozen=True)
class PreparedEvents(Sequence[Event]):
    """The fold seldom needs more than `prepared`, so the events are unpacked only if they are asked for."""

    prepared: bytes
    packed: bytes
    length: int
    sessions: set[str]

    @classmethod
    def of(cls, events: Sequence[Event], prepare: Prepare) -> Self:
        """Raises if an event holds an impossible value."""
        packed = msgspec.msgpack.encode(events)
        valid = _unpack(packed)
        return cls(prepare(valid), packed, len(valid), sessions_in(valid))

    @cached_property
    def _events(self) -> list[Event]:
        return _unpack(self.packed)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __getitem__(self, index: Any) -> Any:
        return self._events[index]


def sessions_in(events: Sequence[Event]) -> set[str]:
    """A subagent's parent counts too, because a subagent that starts later is forgotten with it."""
    if isinstance(events, PreparedEvents):
        return events.sessions
    named = [getattr(event, "session", None) for event in events]
    named += [event.parent for event in events if isinstance(event, SessionSeen)]
    return {session for session in named if isinstance(session, str)}  # events are not validated yet
