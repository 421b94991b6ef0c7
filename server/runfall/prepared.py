"""Events that another process has decoded, and has taken through the part of the fold that needs no state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import msgspec

from runfall.events import Event, SessionSeen, Unknown

Prepare = Callable[[Sequence[Event]], bytes]  # raises if an event holds an impossible value


class DecodeAgainError(Exception):
    """Prepared events could not be decoded again, so their source must go back to its last commit."""


class Prepared(msgspec.Struct, frozen=True):
    """What crosses between the processes in place of the events, which would double its size."""

    packed: memoryview
    length: int
    sessions: set[str]
    unknown: list[Unknown]  # these are for the source to count, and no part of the rest

    @classmethod
    def of(cls, events: Sequence[Event], prepare: Prepare) -> Self:
        known, unknown = split_unknown(events)
        return cls(memoryview(prepare(known)), len(known), sessions_in(known), unknown)


@dataclass(frozen=True)
class PreparedEvents(Sequence[Event]):
    """The events themselves are decoded again if they are asked for.

    The fold asks only for those of a forgotten session, and to find one that it cannot take.
    """

    prepared: Prepared
    decode_again: Callable[[], Sequence[Event]]

    @cached_property
    def _events(self) -> Sequence[Event]:
        try:
            return split_unknown(self.decode_again())[0]
        except Exception as error:
            raise DecodeAgainError from error

    def __len__(self) -> int:
        return self.prepared.length

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __getitem__(self, index: Any) -> Any:
        return self._events[index]


def split_unknown(events: Sequence[Event]) -> tuple[Sequence[Event], list[Unknown]]:
    if Unknown not in map(type, events):
        return events, []
    unknown = [event for event in events if type(event) is Unknown]
    return [event for event in events if type(event) is not Unknown], unknown


def sessions_in(events: Sequence[Event]) -> set[str]:
    """A subagent's parent counts too, because a subagent that starts later is forgotten with it."""
    if isinstance(events, PreparedEvents):
        return events.prepared.sessions
    named = [getattr(event, "session", None) for event in events]
    named += [event.parent for event in events if type(event) is SessionSeen]
    return {session for session in named if isinstance(session, str)}  # events are not validated yet
