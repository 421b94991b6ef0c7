"""Recognizes a tool's result from the two ends of a line that is too large to parse, so that its call ends.

Quotes inside a JSON string are escaped, so the text of a result cannot pass for one of these fields.
"""

import re
from typing import NamedTuple

from msgspec import Struct

from runfall.agents.fields import epoch_ms

_STRING = r'"([^"\\]{1,200})"'
_STRING_OR_NUMBER = r'"?([\w:.+-]{10,40})'


class OversizeResult(NamedTuple):
    call_id: str
    ts: int | None
    failed: bool


class ResultFields(Struct, frozen=True, kw_only=True):
    """Names the fields of an agent's result line. The first match counts, at whatever depth."""

    kind: tuple[str, str]  # a field near the start, and a pattern for the value that marks a result
    call_id: str
    time: str = "timestamp"
    failed: str | None = None  # a boolean

    def recover(self, head: bytes, tail: bytes) -> OversizeResult | None:
        """Takes the arguments of `Decoder.refused`. Returns `None` if the line is no result."""
        start, end = head.decode(errors="replace"), tail.decode(errors="replace")
        field, pattern = self.kind
        call_id = _find(self.call_id, _STRING, start, end)
        if not (call_id and _find(field, f'"({pattern})"', start)):
            return None
        ts = epoch_ms(_find(self.time, _STRING_OR_NUMBER, start, end))
        return OversizeResult(call_id, ts, bool(self.failed and _find(self.failed, "(true)", start, end)))


def _find(field: str, value_pattern: str, *texts: str) -> str | None:
    pattern = re.compile(f'"{re.escape(field)}": ?{value_pattern}')
    return next((found[1] for text in texts if (found := pattern.search(text))), None)
