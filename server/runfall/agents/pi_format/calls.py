"""Identifies a call in every feed, and corrects the times of calls that share a reply.

A reply is known by the time of its request, the one fact about it that every feed of every release carries.
Live events and results may come before the reply that holds their call.
"""

from runfall.agents.kit import CallTracker, Reply, TrackedCall
from runfall.events import Timing

_HELD_MS = 500  # a result written this long after its command ended had to wait for its siblings
_STAMP_LAG_MS = 250  # a live result may be stamped this long after the stored one


class Call(TrackedCall, kw_only=True):
    reply: int  # when its reply was requested; 0 until that reply is seen
    ts: int
    wrapped: bool = False  # made through the tool that calls another tool by name
    label: str = ""  # of the subagent that it starts
    command: str = ""  # the background task that it asks about
    orphaned: bool = False  # only its result has been seen

    def belongs_to(self, reply: Reply) -> bool:
        """A result that was written before its call still has a later time than the call's request."""
        return self.reply in (reply, 0) or (self.orphaned and 0 < int(reply) < self.ts)


class Calls(CallTracker[Call]):
    def requested(self, call_id: str, name: str, reply_ts: int, ts: int, nth: int = 0) -> Call:
        """The `nth` call with this id in the reply that was requested at `reply_ts`."""
        call = self.begin(Call(id=call_id, name=name, reply=reply_ts, ts=ts), nth)
        call.reply, call.orphaned = reply_ts, False
        return call

    def orphan(self, call_id: str, name: str, ts: int) -> Call:
        """Makes up a call for a result whose call has not been seen, and may yet turn up."""
        call = self.requested(call_id, name, 0 if self.is_unique(call_id, name) else ts, ts)
        call.orphaned = True
        return call

    def running_at(self, call_id: str, ts: int, *, ending: bool = False) -> Call | None:
        """The call with this id that was running at `ts`, if exactly one can have been."""
        begun = [call for call in self.with_id(call_id) if call.reply <= ts]
        latest = [call for call in begun if call.reply == begun[-1].reply]
        if len(latest) != 1:
            return None
        answered_ts = latest[0].answered_ts
        return latest[0] if not answered_ts or ts <= answered_ts + ending * _STAMP_LAG_MS else None


def end_among_concurrent(call: Call, duration_ms: int, stamp: int) -> tuple[int, Timing]:
    """All results of a reply are stamped when its slowest call ends. Only a command records its duration."""
    if not duration_ms:
        return stamp, Timing.INFERRED
    own_end = call.ts + duration_ms
    return (own_end, Timing.INFERRED) if stamp - own_end > _HELD_MS else (stamp, Timing.STORED)


def start_in_sequence(call: Call, siblings: list[Call], duration_ms: int, stamp: int) -> int | None:
    """The start of a call that had to wait for the one before it."""
    position = siblings.index(call)
    previous = siblings[position - 1].answered_ts if position else 0
    in_turn = not any(later.answered_ts for later in siblings[position + 1 :])
    return previous if in_turn and previous and duration_ms <= stamp - previous else None
