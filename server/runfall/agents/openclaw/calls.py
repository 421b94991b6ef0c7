"""Gives each call the same key in every feed, and pairs results with calls.

Most providers make ids that are unique, and such an id is the key: a feed that joins halfway needs nothing
else. Some count from zero in every reply. Such an id, and any other that is seen again, is qualified by the
time of its reply's request, the one fact about a reply that every feed of every release carries.
"""

import re

from msgspec import Struct

from runfall.agents.openclaw.results import WRAPPER

_REMEMBERED = 32  # calls from before the latest reply
_COUNTER = re.compile(r"[_:.-]?\d{0,4}\Z")
_STAMP_LAG_MS = 250  # a live result may be stamped this long after the stored one


class Ask(Struct, array_like=True, omit_defaults=True):
    """A call, as far as later records need it."""

    id: str
    key: str
    name: str
    reply_ts: int  # 0 until its reply is seen
    ts: int
    answered_ts: int = 0
    abandoned: bool = False
    wrapped: bool = False
    label: str = ""  # of the subagent that it asks for
    orphaned: bool = False  # only its result has been seen

    def may_be_of(self, reply_ts: int) -> bool:
        """A result that was written before its call still bears a later time than the call's request."""
        return self.reply_ts in (reply_ts, 0) or (self.orphaned and 0 < reply_ts < self.ts)


class Calls(Struct, omit_defaults=True):
    """The recent calls of one session, oldest first."""

    asks: list[Ask] = []

    def ask(self, call_id: str, name: str, reply_ts: int, ts: int, nth: int = 0) -> Ask:
        """The `nth` call with this id in the reply that was requested at `reply_ts`."""
        namesakes = [ask for ask in self.asks if ask.id == call_id]
        known = [ask for ask in namesakes if ask.may_be_of(reply_ts)]
        if nth < len(known):
            known[nth].reply_ts, known[nth].orphaned = reply_ts, False
            return known[nth]
        key = call_id
        if namesakes or _is_counter(call_id, name):
            key += f"@{reply_ts}#{nth}"
        while len(self.asks) > _REMEMBERED and not (reply_ts and self.asks[0].reply_ts == reply_ts):
            del self.asks[0]
        self.asks.append(ask := Ask(call_id, key, name, reply_ts, ts, wrapped=name == WRAPPER))
        return ask

    def orphan(self, call_id: str, name: str, ts: int) -> Ask:
        """For a result whose call has not been seen, and may yet turn up."""
        ask = self.ask(call_id, name, 0 if self.is_new(call_id, name) else ts, ts)
        ask.orphaned = True
        return ask

    def of_reply(self, reply_ts: int) -> list[Ask]:
        return [ask for ask in self.asks if ask.reply_ts == reply_ts]

    def unanswered(self) -> list[Ask]:
        return [ask for ask in self.asks if not ask.answered_ts]

    def answered_by(self, call_id: str | None, reply_ts: int) -> Ask | None:
        """Whose stored result this is: first in, first out, in this reply or else the last to use the id."""
        namesakes = [ask for ask in self.asks if call_id in (ask.id, None)]
        if namesakes and all(ask.reply_ts != reply_ts for ask in namesakes):
            reply_ts = namesakes[-1].reply_ts
        latest = [ask for ask in namesakes if ask.reply_ts == reply_ts]
        return next((ask for ask in latest if not ask.answered_ts), latest[-1] if latest else None)

    def running_at(self, call_id: str, ts: int, *, ending: bool = False) -> Ask | None:
        """The one call with this id that can have been running at `ts`."""
        namesakes = [ask for ask in self.asks if ask.id == call_id and ask.reply_ts <= ts]
        latest = [ask for ask in namesakes if ask.reply_ts == namesakes[-1].reply_ts]
        if len(latest) != 1:
            return None
        answered_ts = latest[0].answered_ts
        return latest[0] if not answered_ts or ts <= answered_ts + ending * _STAMP_LAG_MS else None

    def is_new(self, call_id: str, name: str) -> bool:
        """Whether the id is a key by itself, with no need to know its reply."""
        return not _is_counter(call_id, name) and all(ask.id != call_id for ask in self.asks)


def _is_counter(call_id: str, name: str) -> bool:
    """Such as `0`, `call_0`, `exec0` and `functions.exec:0`."""
    stem = _COUNTER.sub("", call_id, count=1).removeprefix("functions").removeprefix(".")
    return stem in ("", "call", "tool", "tool_call", "toolcall", name)
