"""Where in its thread a rollout has got to, and the keys and places that follow from that.

Keys are built from the turn and from counts within it, never from times, ordinals or item ids: a fork
stamps its copy anew, and a migration renumbers the lines and the items.
"""

from typing import TypedDict

from msgspec import Struct

from runfall.events import place_at


class Spot(TypedDict):
    """The fields of a `Placed` event."""

    session: str
    key: str
    ts: int
    place: int


class Thread(Struct, kw_only=True, omit_defaults=True):
    id: str
    ordinal: int | None = None
    turn: str = ""
    turn_ts: int = 0
    turn_place: int = 0
    place: int = 0
    counts: dict[str, int] = {}

    def begin_turn(self, turn: str, ts: int) -> None:
        self.turn, self.turn_ts, self.turn_place = turn, ts, self.next_place(ts)
        self.counts = {}

    def turn_spot(self) -> Spot:
        return Spot(session=self.id, key=self.turn, ts=self.turn_ts, place=self.turn_place)

    def key(self, name: str) -> str:
        return f"{self.turn or self.id}/{name}"

    def next_key(self, name: str) -> str:
        """The key of this turn's next thing that is called `name`."""
        self.counts[name] = self.counts.get(name, 0) + 1
        return self.key(name if self.counts[name] == 1 else f"{name}/{self.counts[name]}")

    def next_place(self, ts: int) -> int:
        """The order of the file holds, even if the clock was set back."""
        self.place = max(place_at(ts), self.place + 1)
        return self.place

    def next_spot(self, key: str, ts: int) -> Spot:
        return Spot(session=self.id, key=key, ts=ts, place=self.next_place(ts))
