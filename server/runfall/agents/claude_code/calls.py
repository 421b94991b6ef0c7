"""Gives each use of a tool id its own key. Behind a proxy, a provider may number each reply's calls anew."""

import re
from typing import Any, ClassVar

from runfall.agents.claude_code.records import digest
from runfall.agents.kit import CallTracker, TrackedCall

_UNIQUE = re.compile(r"toolu_\w{20}")  # Anthropic's own ids never repeat, so they need no tracking


class Call(TrackedCall, kw_only=True):
    first_signature: str  # of the first call with this id, which has the bare id as its key


class Calls(CallTracker[Call]):
    limit: ClassVar[int] = 64

    def key_for(self, call_id: str, reply: str, name: str, arguments: Any) -> str:
        """Tracks a call and returns its key. That depends on its content, as lines may be written again."""
        if _UNIQUE.match(call_id):
            return call_id
        signature = digest(ascii((reply, name, arguments)))
        first = next((call.first_signature for call in self.with_id(call_id)), signature)
        key = call_id if signature == first else f"{call_id} {signature}"
        self.release_id(call_id, reply)
        if all(call.key != key for call in self.calls):
            self.add(Call(id=call_id, reply=reply, key=key, first_signature=first))
        return key

    def running(self, call_id: str) -> str | None:
        """The key of the running call with this id. `None` if all have ended: its line is yet to come."""
        call = self.match(call_id)
        if call is None:
            return call_id
        return call.key if call.is_open else None
