"""A place that holds many sessions, such as a database, and how changes to them are detected.

Each session has a *version*, which is cheap to list for all sessions. Where an agent rewrites recent
records without moving the version, an active session also has a *tail hash*, which covers those records.
A session is read when either differs from what its checkpoint holds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from runfall.events import Event
from runfall.source import Problem
from runfall.tail.skips import Reason
from runfall.tail.timers import is_due

_MAX_WATCHED = 64
_LINGER_MS = 60_000  # a prompt can move its session's version before its own records are written
_QUIET_PER_WAIT = 100  # the poll interval is the quiet time divided by this
_DORMANT_MS = 2 * 3_600_000
_DORMANT_INTERVAL_MS = 10_000  # under the last of `sqlite.RECHECKS_S`, so a check follows every commit

T = TypeVar("T")
SkipCounts = dict[Reason, int]


class Progress(msgspec.Struct, array_like=True):
    """How a session looked when it was last read to its end. The default matches no session."""

    version: str = ""
    tail_hash: str = ""  # empty if every write moves the version
    active_ts: int = 0
    working: bool = False

    def is_active(self, now: int) -> bool:
        return self.working or abs(now - self.active_ts) < _LINGER_MS


class SessionSlice(NamedTuple):
    """About 20 ms of reading in one session."""

    events: Sequence[Event]
    saved: bytes  # commits with the events, and is passed to the session's next read
    skipped: SkipCounts  # in the whole session so far
    progress: Progress | None  # None if there is more to read
    from_start: bool = False  # as in `Slice`


def restored(saved: bytes, kind: type[T]) -> T | None:
    """Decodes what a slice saved. Returns `None` if that is empty or damaged."""
    try:
        return msgspec.msgpack.decode(saved, type=kind)
    except ValueError:
        return None


Reopen = Callable[[Path], "Storage"]  # makes a storage in the prefetch process, so it must pickle


class Storage(ABC):
    """Finds the sessions that changed, and reads them. Making one must be cheap and touch no disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.formats: list[str] = []
        self.problems: list[Problem] = []  # parts of it that cannot be read
        self.is_listed = False  # all of its sessions have been listed at least once
        self.has_events = False  # its source is woken when one of its files is written
        self.reopen: Reopen | None = None  # without it, the storage is not prefetched
        self.updated: dict[str, int] = {}  # every session in it, with about when that last changed
        self._progress: dict[str, Progress] = {}
        self._active_ts = 0  # the latest of any session
        self._watched: dict[str, int] = {}  # the active sessions, with when each tail hash was last checked

    @abstractmethod
    def changed(self, now: int) -> list[str] | None:
        """Return the sessions to read, deleted ones included, or `None` if there was no reason to look."""

    @abstractmethod
    def wait_ms(self, now: int) -> int:
        """How long until `changed` should be called again."""

    @abstractmethod
    def read(self, session: str, saved: bytes, now: int) -> SessionSlice | None:
        """Read on from `saved`, which may be empty or damaged. Returns `None` if the session is gone."""

    def close(self) -> None:  # noqa: B027 - not every storage holds something open
        """Release what is open."""

    def remember(self, session: str, progress: Progress | None, now: int) -> None:
        """Record how far a session has been read. `None` drops the session."""
        self._watched.pop(session, None)
        if progress is None:
            self._progress.pop(session, None)
            self.updated.pop(session, None)
            return
        self._progress[session] = progress
        self._active_ts = min(max(self._active_ts, progress.active_ts), now)
        if progress.tail_hash and progress.is_active(now):
            self._watched[session] = 0
            if len(self._watched) > _MAX_WATCHED:
                del self._watched[min(self._watched, key=lambda each: self._progress[each].active_ts)]

    def _poll_ms(self, now: int, fastest_ms: int, slowest_ms: int) -> int:
        """A poll interval that grows while the storage is quiet, since waking is most of the idle cost."""
        return min(max(abs(now - self._active_ts) // _QUIET_PER_WAIT, fastest_ms), slowest_ms)

    def _compare_versions(self, versions: Mapping[str, str]) -> list[str]:
        """Given the versions of all sessions, return the sessions that are new, changed or deleted."""
        self.is_listed, unread = True, Progress()
        changed = [each for each in versions if self._progress.get(each, unread).version != versions[each]]
        return changed + [each for each in self._progress if each not in versions]

    def _compare_tails(self, tail_hash: Callable[[str, str], str], now: int, slowest_ms: int) -> list[str]:
        """Return the active sessions whose `tail_hash(session, last_hash)` changed.

        The longer a session has been quiet, the less often it is checked.
        """
        changed = []
        for session, checked_ts in list(self._watched.items()):
            progress = self._progress[session]
            quiet_ms = abs(now - progress.active_ts)
            interval_ms = min(quiet_ms // _QUIET_PER_WAIT, slowest_ms)
            if not is_due(checked_ts, _DORMANT_INTERVAL_MS if quiet_ms > _DORMANT_MS else interval_ms, now):
                continue
            if tail_hash(session, progress.tail_hash) != progress.tail_hash:
                changed.append(session)
            elif progress.is_active(now):
                self._watched[session] = now
            else:
                del self._watched[session]
        return changed
