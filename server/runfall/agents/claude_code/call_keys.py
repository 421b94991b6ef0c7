"""Gives each use of a tool id its own key. Behind a proxy, a provider may number each reply's calls anew."""

import re
from typing import Any

from msgspec import Struct

from runfall.agents.claude_code.records import digest

_UNIQUE = re.compile(r"toolu_\w{20}")  # Anthropic's own ids never repeat
_REMEMBERED = 64


class Uses(Struct, array_like=True):
    """Of one id: what its first call looked like, and its calls in the latest reply that had any."""

    first: str
    reply: str = ""
    keys: list[str] = []
    answered: int = 0


class CallKeys(Struct, omit_defaults=True):
    uses: dict[str, Uses] = {}

    def asked(self, call_id: str, reply: str, name: str, arguments: Any) -> str:
        """A call that is written again gets the key that it had."""
        if _UNIQUE.match(call_id):
            return call_id
        likeness = digest(ascii((reply, name, arguments)))
        uses = self.uses[call_id] = self.uses.pop(call_id, Uses(likeness))
        if len(self.uses) > _REMEMBERED:
            del self.uses[next(iter(self.uses))]
        if uses.reply != reply:
            uses.reply, uses.keys, uses.answered = reply, [], 0
        key = call_id if likeness == uses.first else f"{call_id} {likeness}"
        if key not in uses.keys:
            uses.keys.append(key)
        return key

    def running(self, call_id: str) -> str | None:
        """`None` if all calls of this id have their results: the one that is meant is not on disk yet."""
        uses = self.uses.get(call_id)
        return call_id if uses is None else next(iter(uses.keys[uses.answered :]), None)

    def answered(self, call_id: str) -> str:
        """Results pair with calls first in, first out."""
        uses = self.uses.get(call_id)
        if uses is None:
            return call_id
        uses.answered = min(uses.answered + 1, len(uses.keys))
        return uses.keys[uses.answered - 1]
