"""Tracks a rollout's current turn, and builds keys and places from it.

Keys are built from the turn and from counts within it, never from times, ordinals or item ids: a fork
stamps its copy anew, and a migration renumbers the lines and the items.
"""

from msgspec import field

from runfall.agents.kit import Emitter, Spot


class Thread(Emitter, kw_only=True):
    ordinal: int | None = None
    turn: str = ""
    turn_ts: int = 0
    counts: dict[str, int] = field(default_factory=dict)

    def begin_turn(self, turn: str, ts: int) -> None:
        self.turn, self.turn_ts, self.counts = turn, ts, {}
        self.places.turn = self.places.next(ts)

    def turn_spot(self) -> Spot:
        return self.at(self.turn, self.turn_ts, self.places.turn)

    def key(self, name: str) -> str:
        return f"{self.turn or self.session}/{name}"

    def next_key(self, name: str) -> str:
        """Returns a new key in this turn. The second and later uses of `name` are numbered."""
        self.counts[name] = self.counts.get(name, 0) + 1
        return self.key(name if self.counts[name] == 1 else f"{name}/{self.counts[name]}")
