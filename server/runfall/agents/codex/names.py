"""Reads `session_index.jsonl`, the only file that has the threads' names. It gets a line for each naming."""

from collections.abc import Iterator
from typing import Any, ClassVar

from runfall.agents.codex.records import Naming
from runfall.agents.fields import epoch_ms
from runfall.events import SessionSeen, place_at
from runfall.tail.reader import Decoder

FILE_NAME = "session_index.jsonl"


class NameDecoder(Decoder, kw_only=True):
    record_type: ClassVar[Any] = Naming

    place: int = 0

    def decode(self, record: Naming) -> Iterator[SessionSeen]:
        self.place = max(self.place + 1, place_at(epoch_ms(record.updated_at) or 0))
        yield SessionSeen(session=record.id, title=record.thread_name.strip() or None, place=self.place)
