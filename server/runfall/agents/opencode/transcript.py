"""One session, open for reading, whether it is in a database or in JSON files."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from runfall.agents.fields import Json
from runfall.agents.opencode.records import Info, Message, Note
from runfall.tail.records import LimitError, parse
from runfall.tail.skips import Reason
from runfall.tail.storage import SessionSlice

TAIL_MESSAGES = 4  # a tail hash covers an open step, and the prompts that were sent while it runs


class Transcript(ABC):
    """A session's messages. The version and tail hash are taken first, so a later write is noticed."""

    def __init__(self, info: Info, layout: str, version: str, tail_hash: str) -> None:
        self.info = info
        self.layout = layout  # positions in one layout mean nothing in another
        self.version = version
        self.tail_hash = tail_hash
        self.size = 0  # how many bytes were read
        self.skipped: list[Reason] = []  # one for each record that could not be used

    @abstractmethod
    def ids(self, start: int, limit: int) -> list[str]:
        """The ids of the session's messages, in order."""

    @abstractmethod
    def message(self, message_id: str) -> Message | None:
        """Returns `None` if the message is gone or was skipped. Raises `UnknownRecordError`."""

    def queued_notes(self) -> list[Note]:
        """The notes that become messages only when the current step is over."""
        return []

    def _parse(self, data: bytes) -> Json | None:
        self.size += len(data)
        try:
            record: Json = parse(data)
        except ValueError as error:
            self.skipped.append("limit" if isinstance(error, LimitError) else "damaged")
            return None
        return record


ReadSession = Callable[[Transcript, bytes], SessionSlice]  # reads on from a saved position
