"""Finds where turns begin, for agents that do not record it.

Agents write much in the user's name that nobody typed: reminders, hook output, notices of background work.
Such injected text begins a turn only if the model replies to it, which is not known until the reply comes.
"""

from typing import Literal

from msgspec import Struct

from runfall.agents.kit.emitter import Emitter, Spot
from runfall.events import Outcome, Prompted, TurnEnded, Woke

# A reply continues a turn that has `stopped`, as after a retry or a hook. After `ended` it begins a new one.
TurnState = Literal["unknown", "prompted", "working", "stopped", "ended"]


class PendingTurn(Struct, frozen=True, omit_defaults=True):
    """Injected text that has had no reply yet."""

    key: str
    ts: int
    place: int
    task: str | None = None  # the background work whose end the text reports
    prompt: str = ""  # what the person typed to cause the text, such as a slash command


class TurnTracker(Struct, kw_only=True, omit_defaults=True):
    """Follows the turns of one session. Tell it of each prompt, injected text, reply and end."""

    state: TurnState = "unknown"
    pending: PendingTurn | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("prompted", "working")

    @property
    def reply_begins_turn(self) -> bool:
        return self.pending is not None or self.state == "ended"

    def enter(self, state: TurnState) -> None:
        self.state, self.pending = state, None

    def prompted(self, spot: Spot, text: str, *, by_person: bool = True) -> Prompted:
        """Begins a turn. `spot` comes from `Emitter.turn_at`."""
        self.enter("prompted")
        return Prompted(**spot, text=text, by_person=by_person)

    def injected(self, spot: Spot, *, task: str | None = None, prompt: str = "") -> None:
        """Notes text that begins a turn if a reply follows. Leave out text that joins a running turn."""
        self.pending = PendingTurn(spot["key"], spot["ts"], spot["place"], task, prompt)

    def replied(self, emit: Emitter, key: str, ts: int, place: int | None = None) -> list[Prompted | Woke]:
        """Returns the start of the turn that a reply begins, if any. Call it before placing the reply."""
        begins_turn, pending = self.reply_begins_turn, self.pending
        self.enter("working")
        if not begins_turn:
            return []
        spot = emit.at(pending.key, pending.ts, pending.place) if pending else emit.at(key, ts, place)
        emit.places.turn = spot["place"]
        if pending and pending.prompt:
            return [Prompted(**spot, text=pending.prompt)]
        return [Woke(**spot, task=pending.task if pending else None)]

    def ended(self, spot: Spot, status: Outcome = "ok") -> TurnEnded:
        """Ends the turn for good."""
        self.enter("ended")
        return TurnEnded(**spot, status=status)

    def stopped(
        self, spot: Spot, status: Outcome = "ok", *, certain: bool = True, error: str | None = None
    ) -> TurnEnded:
        """Ends the turn, unless the model goes on."""
        self.enter("stopped")
        return TurnEnded(**spot, status=status, certain=certain, error=error)
