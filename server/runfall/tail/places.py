"""Allocates places: sort keys that follow the order of a file, even where its clock does not.

A place is a time in microseconds, so that files and feeds agree on it without knowing of each other. When a
clock steps back, or one record is stamped in the future, places count on from the highest so far until the
clock has caught up with them. The events' times stay as they were recorded.
"""

import zlib
from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec import Struct

from runfall.events import (
    PLACES_PER_MS,
    CallBegan,
    Event,
    Placed,
    Prompted,
    Said,
    SessionSeen,
    TurnEnded,
    Undone,
    Woke,
    place_at,
)

LATE_MS = 10_000  # a record may be written this long after one with a later time
_JITTER_MS = 1000  # the times that one writer or two feeds give to one moment differ by less
_REMEMBERED_TURNS = 32
_REMEMBERED_SESSIONS = 32


class Places(Struct, kw_only=True, omit_defaults=True):
    """The places of one session, as far as one file or feed has been read."""

    gap: ClassVar[int] = 1  # the least distance between two places from `next`

    last: int = 0  # the highest place so far; while history is replayed, the highest in the replay
    turn: int = 0  # where the current turn began
    clock: int = 0  # the time of the latest record, for decoders that call `tick`
    fact: int = 0  # the latest place from `next_fact`
    resume_after: int = 0  # what `last` was when a replay began
    turns: dict[int, int] = {}  # by a checksum of its start, how far each turn lies after its time

    @property
    def is_replaying(self) -> bool:
        return self.last < self.resume_after

    @property
    def is_ahead(self) -> bool:
        """Whether the clock has stepped back and not yet caught up, so that no time can serve as a place."""
        return self.last >= place_at(self.clock + _JITTER_MS) and self.clock > 0

    def next(self, ts: int, nth: int = 0, count: int = 1) -> int:
        """Reserves `count` places after all earlier ones, and returns the first."""
        own = place_at(ts, nth)
        first = own if own >= self.last + self.gap else self.last + 1
        self.last = first + count - 1
        return first

    def next_fact(self) -> int:
        """Places a `SessionSeen` or an `Undone`. These rise strictly, and reserve no place."""
        self.fact = max(self.fact + 1, self.last)
        return self.fact

    def late(self, ts: int, nth: int = 0, *, not_before: int = 0, by_ms: int | None = LATE_MS) -> int:
        """Places a record that may have been written up to `by_ms` late. `None` sets no limit.

        The record keeps the place of its time, unless that lies before the turn or before `not_before`.
        """
        own = place_at(ts, nth)
        if own < self.turn or own < not_before or (by_ms and own < self.last - by_ms * PLACES_PER_MS):
            own = self.last + 1
        if own > self.last:
            self.last = own
        return own

    def begin_turn(self, key: str, ts: int, nth: int = 0) -> int:
        """Places the start of a turn. A turn that is written again gets its old places back."""
        checksum = zlib.crc32(f"{key} {ts}".encode(errors="replace"))
        if checksum in self.turns:
            self.resume_after = max(self.resume_after, self.last)
            self.turn = self.last = place_at(ts) + self.turns[checksum]
            return self.turn
        if place_at(ts, nth) < self.last:
            self.last = max(self.last, self.resume_after)
        self.turn = self.next(ts, nth)
        self.turns[checksum] = self.turn - place_at(ts)
        if len(self.turns) > _REMEMBERED_TURNS:
            del self.turns[list(self.turns)[1]]  # the first stays, as most replays begin with it
        return self.turn

    def tick(self, written_ts: int) -> None:
        """Notes when a record was written. Only a decoder that places some events by time alone needs this.

        After a step back, new places must then lie beyond every time that the old clock gave.
        """
        if written_ts < self.clock - _JITTER_MS:
            self.last = max(self.last, place_at(self.clock + _JITTER_MS))
        self.clock = written_ts


class _DefaultPlaces(Places):
    """Places the events of a decoder that gives none. While the clock is sane, each is that of its time."""

    gap: ClassVar[int] = 0

    worked: int = 0  # the highest place of a reply or a call
    ended: int = 0  # the place of the latest end of a turn

    def of(self, event: Placed, record_ts: int) -> int:
        if isinstance(event, Prompted | Woke):
            place = self.begin_turn(event.key, event.ts)
            self.worked = self.ended = 0
            return place
        # A time before that of its record was worked out afterwards, like the start of a finished call.
        by_ms = None if event.ts < record_ts else LATE_MS
        if isinstance(event, TurnEnded):
            self.ended = self.late(event.ts, not_before=self.worked, by_ms=by_ms)
            return self.ended
        if isinstance(event, CallBegan) or (isinstance(event, Said) and event.role == "assistant"):
            place = self.late(event.ts, not_before=self.ended, by_ms=by_ms)
            self.worked = max(self.worked, place)
            return place
        return self.late(event.ts, by_ms=by_ms)


class FileOrder(Struct, kw_only=True, omit_defaults=True):
    """Fills in the places that the decoder of a growing file leaves out.

    `SessionSeen` and `Undone` get places that rise strictly, and lie no earlier than the file's latest time.
    Other events get theirs only until the decoder gives a place itself, as it then knows its format better.
    """

    latest: int = 0
    decoder_places: bool = False
    sessions: dict[str, _DefaultPlaces] = {}

    def stamp(self, events: Iterable[Event]) -> Sequence[Event]:
        """Takes the events of one record. An invalid event is left as it is, for the fold to refuse."""
        events = events if isinstance(events, list) else list(events)
        unplaced: list[Placed] = []
        facts: list[SessionSeen | Undone] = []
        for event in events:
            if isinstance(event, Placed):
                if event.place is None:
                    unplaced.append(event)
                elif _is_place(event.place):
                    self.decoder_places = True
                    if event.place > self.latest:
                        self.latest = event.place
            elif isinstance(event, (SessionSeen, Undone)):
                facts.append(event)
        if unplaced and not self.decoder_places:
            self._place([event for event in unplaced if type(event.session) is str and _is_time(event.ts)])
        for fact in facts:
            if fact.place is not None:
                self.latest = max(self.latest, fact.place if _is_place(fact.place) else 0)
                continue
            times = (fact.created_ts, fact.updated_ts) if isinstance(fact, SessionSeen) else ()
            places = (place_at(ts) for ts in times if ts and _is_time(ts))
            fact.place = self.latest = max((self.latest + 1, *places))
        return events

    def _place(self, events: list[Placed]) -> None:
        record_ts = max((event.ts for event in events), default=0)
        for event in events:
            places = self.sessions[event.session] = self.sessions.pop(event.session, _DefaultPlaces())
            event.place = places.of(event, record_ts)
            self.latest = max(self.latest, event.place)
            if len(self.sessions) > _REMEMBERED_SESSIONS:
                del self.sessions[next(iter(self.sessions))]


def _is_place(place: object) -> bool:
    return type(place) is int and 0 <= place < 2**53


def _is_time(ts: object) -> bool:
    return type(ts) is int and 0 <= ts < 2**53 // PLACES_PER_MS
