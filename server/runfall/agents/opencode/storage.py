"""What a database and a tree of JSON files have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import Struct

from runfall.agents.fields import Json
from runfall.agents.opencode.records import Info, Message
from runfall.source import Problem
from runfall.tail.records import LimitError, parse
from runfall.tail.skips import Reason
from runfall.tail.timers import is_due

PULSE_MESSAGES = 4  # an open step, and the prompts that were sent while it runs
_MAX_WATCHED = 64
_LINGER_MS = 60_000  # a prompt moves its session's stamp before its own records are written
_QUIET_PER_WAIT = 100  # news is late by at most a hundredth of the quiet before it
_DORMANT_MS = 2 * 3_600_000
_DORMANT_INTERVAL_MS = 10_000  # under the last of `LATER_LOOKS_S`, so that a pulse follows every commit


class Mark(Struct, array_like=True):
    """How a session looked when it was last read to its end."""

    stamp: str = ""  # cheap to get for all sessions, and moved by each prompt at least
    pulse: str = ""  # of its last few messages, and moved by each write to them
    active_ts: int = 0
    working: bool = False


class Transcript(ABC):
    """One session, open for reading. Its stamp and pulse are from before anything else was read."""

    def __init__(self, info: Info, layout: str, stamp: str, pulse: str) -> None:
        self.info = info
        self.layout = layout  # positions in one layout mean nothing in another
        self.stamp = stamp
        self.pulse = pulse
        self.size = 0  # how many bytes were read
        self.flaws: list[Reason] = []  # one for each record that could not be used

    @abstractmethod
    def ids(self, start: int, limit: int) -> list[str]:
        """Of its messages, in order."""

    @abstractmethod
    def message(self, message_id: str) -> Message | None:
        """`None` if it is gone or has a flaw. Raises `UnknownRecordError`."""

    def _parse(self, data: bytes) -> Json | None:
        self.size += len(data)
        try:
            record: Json = parse(data)
        except ValueError as error:
            self.flaws.append("limit" if isinstance(error, LimitError) else "damaged")
            return None
        return record


class Storage(ABC):
    """Tells which of its sessions differ from their marks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.formats: list[str] = []
        self.problems: list[Problem] = []
        self.updated: dict[str, int] = {}  # each session that it holds, and about when it last changed
        self._marks: dict[str, Mark] = {}
        self._active_ts = 0  # of the session that was active last
        self._watched: dict[str, int] = {}  # when each one's pulse was last taken

    @abstractmethod
    def changed(self, now: int) -> list[str] | None:
        """The sessions to read, those that are gone included, or `None` if there was no reason to look."""

    @abstractmethod
    def wait_ms(self, now: int) -> int:
        """How long until `changed` should be called again."""

    @abstractmethod
    def open(self, session: str) -> AbstractContextManager[Transcript | None]:
        """`None` if the session is gone."""

    def distrust(self, session: str) -> None:
        """A read of it has failed, so `changed` must name it again, also if it is gone by then."""
        self._watched.pop(session, None)
        self._marks[session] = Mark()

    def close(self) -> None:  # noqa: B027 - files are not held open
        """Let go of what is open."""

    def remember(self, session: str, mark: Mark | None, now: int) -> None:
        self._watched.pop(session, None)
        if mark is None:
            self._marks.pop(session, None)
            self.updated.pop(session, None)
            return
        self._marks[session] = mark
        self._active_ts = min(max(self._active_ts, mark.active_ts), now)
        if mark.pulse and _is_lively(mark, now):
            self._watched[session] = 0
            if len(self._watched) > _MAX_WATCHED:
                del self._watched[min(self._watched, key=lambda each: self._marks[each].active_ts)]

    def _paced(self, now: int, fastest_ms: int, slowest_ms: int) -> int:
        """Waking up is most of the cost of being idle, so polls thin out as the storage stays quiet."""
        return min(max(abs(now - self._active_ts) // _QUIET_PER_WAIT, fastest_ms), slowest_ms)

    def _differing(self, stamps: dict[str, str]) -> list[str]:
        """Given the stamps of all sessions."""
        unknown = Mark()
        moved = [
            session for session, stamp in stamps.items() if self._marks.get(session, unknown).stamp != stamp
        ]
        return moved + [session for session in self._marks if session not in stamps]

    def _pulses_due(self, now: int, max_interval_ms: int) -> Iterator[tuple[str, str]]:
        """Sessions that may change while their stamp stays, with their last pulse. Quiet ones come rarely."""
        for session, taken_ts in list(self._watched.items()):
            mark = self._marks[session]
            quiet_ms = abs(now - mark.active_ts)
            interval = (
                _DORMANT_INTERVAL_MS
                if quiet_ms > _DORMANT_MS
                else min(quiet_ms // _QUIET_PER_WAIT, max_interval_ms)
            )
            if is_due(taken_ts, interval, now):
                self._watched[session] = now
                if not _is_lively(mark, now):
                    del self._watched[session]
                yield session, mark.pulse


def _is_lively(mark: Mark, now: int) -> bool:
    return mark.working or abs(now - mark.active_ts) < _LINGER_MS
