"""Reads `sessions/<pid>.json`, in which a running Claude Code says whether it is busy, waiting or idle."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from runfall.agents.claude_code import processes
from runfall.events import Event, Presence, Ts, place_at
from runfall.files import open_shared
from runfall.tail import skips
from runfall.tail.reader import Reader, Slice
from runfall.tail.records import parse

FILE_NAME = re.compile(r"\d+\.json")  # the folder also holds keys, which are never opened

State = Literal["busy", "waiting", "idle", "unknown"]

_STATES: dict[str | None, State] = {"busy": "busy", "waiting": "waiting", "idle": "idle", "shell": "idle"}
_URGENCY = ("unknown", "idle", "busy", "waiting")
_MAX_BYTES = 64 * 1024
_LIVENESS_MS = 1000
_MID_WRITE_MS = 1000
_WATCHED_MS = 5000  # a process that was alive so recently is known to have gone just now


class Status(msgspec.Struct, rename="camel", omit_defaults=True):
    """What one process reports about its session."""

    pid: int
    session_id: str
    pid_domain: str | None = None
    proc_start: str | int | None = None
    started_at: Ts = 0
    status: str | None = None
    waiting_for: str | None = None
    status_updated_at: Ts | None = None

    @property
    def in_dialog(self) -> bool:
        """Whether the person has opened a menu. That is reported as waiting, but asks nothing of them."""
        return self.status == "waiting" and self.waiting_for == "dialog open"

    @property
    def state(self) -> State:
        return "unknown" if self.in_dialog else _STATES.get(self.status, "unknown")

    def is_running(self) -> bool | None:
        start = str(self.proc_start or "")
        return processes.is_running(self.pid, start, self.pid_domain or "", self.started_at)


class StatusReader(Reader):
    format = "status files"

    def __init__(self, path: Path) -> None:
        self.interval_ms = _LIVENESS_MS
        self._path = path
        self._status: Status | None = None
        self._running: bool | None = None
        self._place = 0
        self._alive_ts = 0  # never saved, as nobody watched while runfall was down

    def restore(self, saved: bytes) -> None:
        shape = tuple[Status | None, bool | None, int]
        self._status, self._running, self._place = msgspec.json.decode(saved, type=shape)

    def poll(self, now: int) -> bool:
        return self._status is not None and self._look(self._status, now) is not self._running

    def read(self, now: int) -> Slice:
        try:
            events, problems = self._observed(self._take(_load(self._path), now), now), []
        except ValueError:  # it is rewritten in place, so it can be caught empty
            mid_write = abs(now - self._path.stat().st_mtime * 1000) < _MID_WRITE_MS
            events, problems = [], [] if mid_write else [skips.problem(self._path, "damaged")]
        self.interval_ms = _LIVENESS_MS if self._running and not problems else None
        saved = msgspec.json.encode((self._status, self._running, self._place))
        return Slice(events=events, saved=saved, problems=problems)

    def gone(self, now: int) -> Sequence[Event]:
        return self._observed(self._closed(now), now)

    def _look(self, status: Status, now: int) -> bool | None:
        running = status.is_running()
        if running:
            self._alive_ts = now
        return running

    def _observed(self, presences: Iterable[Presence], now: int) -> list[Presence]:
        """Places presences by the time of reading, as their own times go back when a process takes over."""
        presences = list(presences)
        for presence in presences:
            presence.place = self._place = max(place_at(now), self._place + 1)
        return presences

    def _closed(self, now: int) -> Iterable[Presence]:
        return self._left(self._status, now) if self._status and self._running is not False else ()

    def _take(self, status: Status, now: int) -> Iterator[Presence]:
        old, was_running = self._status, self._running
        is_replaced = old and (old.session_id, old.started_at) != (status.session_id, status.started_at)
        if is_replaced:  # as after /clear, which is no death
            self._alive_ts = 0
            yield from self._closed(now)
        running = self._look(status, now)
        if old and not is_replaced and running is None and was_running is not None and status == old:
            running = False  # it was visible before, so it has exited
        elif old and not is_replaced and old.state == "idle" and status.in_dialog:
            status = old
        self._status, self._running = status, running
        if running is not False:
            yield _presence([(status, running), *self._others(status.session_id)], now)
        elif was_running is not False or status != old:
            yield from self._left(status, now)

    def _left(self, status: Status, now: int) -> Iterator[Presence]:
        """Reports a process as gone. Work that began after another one opened the session stays open."""
        others = list(self._others(status.session_id))
        ts = min((other.started_at for other, _ in others), default=now)
        watched = not others and 0 <= now - self._alive_ts <= _WATCHED_MS
        yield Presence(session=status.session_id, ts=ts, state="gone", watched=watched)
        if others:
            yield _presence(others, now)

    def _others(self, session: str) -> Iterator[tuple[Status, bool | None]]:
        """The other processes that have this session open and are not known to be dead."""
        with suppress(OSError):
            for path in sorted(self._path.parent.iterdir()):
                if path != self._path and FILE_NAME.fullmatch(path.name) and path.is_file():
                    with suppress(OSError, ValueError):
                        status = _load(path)
                        if status.session_id == session and (running := status.is_running()) is not False:
                            yield status, running


def pids_of(home: Path, session: str) -> Iterator[tuple[int, Path]]:
    """The running processes that have the session open, each with its status file."""
    for path in (home / "sessions").glob("*.json"):
        with suppress(OSError, ValueError):
            status = _load(path) if FILE_NAME.fullmatch(path.name) and path.is_file() else None
            if status and status.session_id == session and status.is_running():
                yield status.pid, path


def _load(path: Path) -> Status:
    with open_shared(path) as file:
        status: Status = parse(file.read(_MAX_BYTES), Status)
    return status


def _presence(statuses: list[tuple[Status, bool | None]], now: int) -> Presence:
    """Reports the most urgent visible process, or else the latest one, since the older ones may be dead."""
    if seen := [status for status, running in statuses if running]:
        status = max(seen, key=lambda each: (_URGENCY.index(each.state), each.status_updated_at or 0))
    else:
        status = max(
            (status for status, _ in statuses), key=lambda each: each.status_updated_at or each.started_at
        )
    return Presence(
        session=status.session_id,
        ts=status.status_updated_at or status.started_at or now,
        state=status.state,
        waiting_for=status.waiting_for if status.state == "waiting" else None,
        alive=bool(seen),
    )
