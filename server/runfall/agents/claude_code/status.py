"""Reads `sessions/<pid>.json`, in which a running Claude Code says whether it works, waits or rests."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from runfall.agents.claude_code import processes
from runfall.events import Event, Presence, Ts, place_at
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


class Claim(msgspec.Struct, rename="camel", omit_defaults=True):
    """One process's word on one session."""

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
        """A menu that the person opened, which is no question to them."""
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
        self._claim: Claim | None = None
        self._running: bool | None = None
        self._place = 0

    def restore(self, saved: bytes) -> None:
        shape = tuple[Claim | None, bool | None, int]
        self._claim, self._running, self._place = msgspec.json.decode(saved, type=shape)

    def poll(self, now: int) -> bool:
        return self._claim is not None and self._claim.is_running() is not self._running

    def read(self, now: int) -> Slice:
        try:
            events, problems = self._observed(self._take(_load(self._path), now), now), []
        except ValueError:  # it is rewritten in place, so it can be caught empty
            mid_write = abs(now - self._path.stat().st_mtime * 1000) < _MID_WRITE_MS
            events, problems = [], [] if mid_write else [skips.problem(self._path, "damaged")]
        self.interval_ms = _LIVENESS_MS if self._running and not problems else None
        saved = msgspec.json.encode((self._claim, self._running, self._place))
        return Slice(events=events, saved=saved, problems=problems)

    def gone(self, now: int) -> Sequence[Event]:
        return self._observed(self._closed(now), now)

    def _observed(self, presences: Iterable[Presence], now: int) -> list[Presence]:
        """Orders them by when they were observed. Their own times go back when another process takes over."""
        presences = list(presences)
        for presence in presences:
            presence.place = self._place = max(place_at(now), self._place + 1)
        return presences

    def _closed(self, now: int) -> Iterable[Presence]:
        return self._left(self._claim, now) if self._claim and self._running is not False else ()

    def _take(self, claim: Claim, now: int) -> Iterator[Presence]:
        old, was_running = self._claim, self._running
        running = claim.is_running()
        if old and (old.session_id, old.started_at) != (claim.session_id, claim.started_at):
            yield from self._closed(now)  # as after /clear
        elif old and running is None and was_running is not None and claim == old:
            running = False  # we saw it, and now do not
        elif old and old.state == "idle" and claim.in_dialog:
            claim = old
        self._claim, self._running = claim, running
        if running is not False:
            yield _presence([(claim, running), *self._others(claim.session_id)], now)
        elif was_running is not False or claim != old:
            yield from self._left(claim, now)

    def _left(self, claim: Claim, now: int) -> Iterator[Presence]:
        """Work that began since another process took up the session may be that one's, so it goes on."""
        others = list(self._others(claim.session_id))
        ts = min((other.started_at for other, _ in others), default=now)
        yield Presence(session=claim.session_id, ts=ts, state="gone")
        if others:
            yield _presence(others, now)

    def _others(self, session: str) -> Iterator[tuple[Claim, bool | None]]:
        """The other processes that have this session open and are not known to be dead."""
        with suppress(OSError):
            for path in sorted(self._path.parent.iterdir()):
                if path != self._path and FILE_NAME.fullmatch(path.name) and path.is_file():
                    with suppress(OSError, ValueError):
                        claim = _load(path)
                        if claim.session_id == session and (running := claim.is_running()) is not False:
                            yield claim, running


def _load(path: Path) -> Claim:
    with path.open("rb") as file:
        claim: Claim = parse(file.read(_MAX_BYTES), Claim)
    return claim


def _presence(claims: list[tuple[Claim, bool | None]], now: int) -> Presence:
    """Of processes that we can see, the most urgent speaks. Of the rest, any but the latest may be dead."""
    if seen := [claim for claim, running in claims if running]:
        claim = max(seen, key=lambda each: (_URGENCY.index(each.state), each.status_updated_at or 0))
    else:
        claim = max(
            (claim for claim, _ in claims), key=lambda each: each.status_updated_at or each.started_at
        )
    return Presence(
        session=claim.session_id,
        ts=claim.status_updated_at or claim.started_at or now,
        state=claim.state,
        waiting_for=claim.waiting_for if claim.state == "waiting" else None,
        alive=bool(seen),
    )
