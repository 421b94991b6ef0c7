"""What an agent gives to `FolderSource`: a layout, readers for its files and decoders for their records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from runfall.events import Event
from runfall.source import Problem

UNKNOWN_FORMAT = "unknown"
NOT_LINES_FORMAT = "not JSON Lines"  # a transcript that some tool has saved in another form
TOO_LARGE = "[This result is past runfall's limits. It is in the agent's own file.]"


@dataclass(slots=True, kw_only=True)
class Slice:
    """About 20 ms of reading."""

    events: Sequence[Event] = ()
    saved: bytes = b""  # commits with the events, and comes back through `Reader.restore`
    signature: bytes | None = None  # of the stream as it was read, if the source could not tell beforehand
    more: bool = False  # call `read` again
    more_ts: int | None = None  # when the rest was written, if the file's own time does not tell
    unread_bytes: int = 0
    stream: str | None = None  # what was read, if it is only a part of the file
    caught_up: bool | None = None  # whether that part is finished, if `more` does not tell
    format: str = ""  # if the content tells more than `Reader.format`
    problems: Sequence[Problem] = ()  # all of this file's: they replace those of the slice before
    from_start: bool = False  # the stream is read from its start, so earlier `Unknown`s no longer count


class Reader(ABC):
    """Reads one file. Making one must be cheap and touch no disk.

    It is made when its file has changed, and dropped once there is no `more`, so whatever it must remember
    belongs in `Slice.saved`. One that has an `interval_ms` is kept instead, and is read once at every start.
    """

    format = ""  # names this kind of file in the source's status
    interval_ms: int | None = None  # how often to `poll`; it may change
    is_portable = False  # it holds nothing open and restores at once, so another process may read a slice

    @abstractmethod
    def restore(self, saved: bytes) -> None:
        """Resumes from an earlier `Slice.saved`. If this raises, a new reader starts from nothing."""

    @abstractmethod
    def read(self, now: int) -> Slice:
        """Reads what is new, if anything. An exception is reported, and a new reader tries again later."""

    def poll(self, now: int) -> bool:
        """Whether to `read` though the file looks the same. Also asked when a file beside it changes."""
        return False

    def gone(self, now: int) -> Sequence[Event]:
        """The events that follow from the file's removal, even if runfall was not running at the time."""
        return ()

    def close(self) -> None:  # noqa: B027 - most readers hold nothing
        """Closes whatever the reader holds open."""


NewReader = Callable[[], Reader | None]


class Layout(Protocol):
    """Which of an agent's files matter. `depth` is 0 for the source itself and 1 for what lies in it.

    The source may be the agent's home, any folder below it or a single file, so judge by names.
    """

    def enters(self, folder: Path, depth: int) -> bool: ...

    def reader(self, file: Path, depth: int) -> Reader | None: ...


class Decoder(Struct, kw_only=True, omit_defaults=True):
    """Turns one file's records into events, with no I/O. Its fields are its state, saved as JSON."""

    record_type: ClassVar[Any] = dict  # or a Struct: the fields that it leaves out are skipped quickly

    def decode(self, record: Any) -> Iterable[Event]:
        """If this raises, the record is counted as skipped and the next one is read."""
        raise NotImplementedError

    def knows(self, record: Any) -> bool:
        """Whether this agent writes such records. A file without any is of an `UNKNOWN_FORMAT`."""
        return True

    def refused(self, head: bytes, tail: bytes) -> Iterable[Event]:
        """The events that the two ends of an oversize line give. Use `TOO_LARGE` as their text."""
        return ()

    def format(self) -> str:
        """A name for this kind of file, if its records tell more than its path."""
        return ""
