"""Reads the rows of `chat.history` as a growing log. No I/O."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runfall.agents.fields import as_dict, epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.records import Message
from runfall.events import Event
from runfall.tail import skips

_ROWS_PER_SLICE = 50


class Log(TranscriptDecoder):
    """How far a session's history has been read. It is what a checkpoint holds."""

    mark: str | None = None  # names the last row
    updated_ts: int = 0  # the session's, when that row was asked for
    absent_ts: int = 0  # when the rows after it were last seen not to exist

    def read(self, rows: list[Any], skipped: skips.Skips) -> Iterator[list[Event]]:
        """The rows' events, in short slices."""
        pairs = list(zip(rows, [*rows[1:], None], strict=False))
        for start in range(0, len(pairs), _ROWS_PER_SLICE):
            some = pairs[start : start + _ROWS_PER_SLICE]
            yield [event for pair in some for event in skips.decode(self, pair, skipped)]

    def decode(self, pair: Any) -> Iterable[Event]:
        row, following = pair
        self.mark = mark_of(row)
        message = msgspec.convert(row, Message)
        # February's history says when a reply was requested, but not when it was complete and its calls
        # began. The last poll that lacked the reply is a better guess than the request.
        guess = min(self.absent_ts, epoch_ms(as_dict(following).get("timestamp")) or self.absent_ts)
        return self.message(message, None, guess if message.role == "assistant" else 0)


def mark_of(row: Any) -> str:
    fields = as_dict(row)
    return " ".join(str(fields.get(name)) for name in ("role", "timestamp", "toolCallId", "stopReason"))
