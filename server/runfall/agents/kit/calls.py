"""Gives calls their keys, and pairs results with them.

Most providers make ids that are unique. Some count from zero in every reply, so that one id names many calls.
A result then belongs to the latest reply that used its id, and within that reply first in, first out.
"""

import re
from collections.abc import Iterable
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

from runfall.events import CallAbandoned

_COUNTER = re.compile(r"[_:.-]?\d{0,4}\Z")

Reply = int | str  # identifies a reply of the model within its session, such as its id or its time


class TrackedCall(Struct, kw_only=True, omit_defaults=True):
    """What later records need to know of a call. Subclass it to remember more."""

    id: str  # the provider's
    reply: Reply
    name: str = ""
    key: str = ""
    answered_ts: int = 0
    abandoned: bool = False

    @property
    def is_open(self) -> bool:
        return not (self.answered_ts or self.abandoned)

    def belongs_to(self, reply: Reply) -> bool:
        return self.reply == reply


Call = TypeVar("Call", bound=TrackedCall)


class CallTracker(Struct, Generic[Call], kw_only=True, omit_defaults=True):
    """The recent calls of one session, oldest first."""

    limit: ClassVar[int] = 32  # how many calls of earlier replies are remembered

    calls: list[Call] = []

    def begin(self, call: Call, nth: int = 0) -> Call:
        """Gives a key to the `nth` call with this id in its reply. A call seen before is returned as it was.

        A unique id is the key, so a feed that joins halfway arrives at the same one.
        """
        known = [each for each in self.with_id(call.id) if each.belongs_to(call.reply)]
        if nth < len(known):
            return known[nth]
        call.key = call.id if self.is_unique(call.id, call.name) else f"{call.id}@{call.reply}#{nth}"
        self.add(call)
        return call

    def add(self, call: Call) -> None:
        """Remembers a call that has its key. The calls of its own reply are all kept, however many."""
        while len(self.calls) > self.limit and not (call.reply and self.calls[0].reply == call.reply):
            del self.calls[0]
        self.calls.append(call)

    def answer(self, call_id: str, ts: int) -> str:
        """Pairs a result with its call, and returns the key. For an unknown call that is the id."""
        call = self.match(call_id)
        if call is None:
            return call_id
        call.answered_ts = ts
        return call.key

    def match(self, call_id: str | None, reply: Reply | None = None) -> Call | None:
        """The call that a result belongs to. If all have theirs, it is a repeat of the last one's.

        The calls of `reply` are preferred. A result without an id matches any call.
        """
        same_id = self.calls if call_id is None else self.with_id(call_id)
        if not same_id:
            return None
        if all(call.reply != reply for call in same_id):
            reply = same_id[-1].reply
        candidates = [call for call in same_id if call.reply == reply]
        return next((call for call in candidates if not call.answered_ts), candidates[-1])

    def abandon(self, session: str, calls: Iterable[Call]) -> list[CallAbandoned]:
        """Reports that no result is expected for `calls`. One that comes all the same is still paired."""
        events = []
        for call in calls:
            call.abandoned = True
            events.append(CallAbandoned(session=session, key=call.key))
        return events

    def release_id(self, call_id: str, reply: Reply) -> list[Call]:
        """Forgets and returns the calls of other replies with this id, as `reply` now uses it."""
        released = [call for call in self.with_id(call_id) if call.reply != reply]
        for call in released:
            self.calls.remove(call)
        return released

    def is_unique(self, call_id: str, name: str) -> bool:
        """Whether the id is unused, and is no counter like `0`, `call_0`, `exec0` or `functions.exec:0`."""
        stem = _COUNTER.sub("", call_id, count=1).removeprefix("functions").removeprefix(".")
        return stem not in ("", "call", "tool", "tool_call", "toolcall", name) and not self.with_id(call_id)

    def with_id(self, call_id: str) -> list[Call]:
        return [call for call in self.calls if call.id == call_id]

    def of_reply(self, reply: Reply) -> list[Call]:
        return [call for call in self.calls if call.reply == reply]

    def open_calls(self) -> list[Call]:
        return [call for call in self.calls if call.is_open]
