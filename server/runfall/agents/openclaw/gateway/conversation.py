"""The state of one session key on a gateway. No I/O."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from runfall.agents.fields import Json, as_count, as_dict, as_text, epoch_ms
from runfall.agents.kit import TurnTracker
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.gateway.history import Fetched, HistoryDecoder
from runfall.agents.openclaw.sessions import describe
from runfall.events import CallAbandoned, CallEnded, Event, Presence, Printed, SessionSeen, Spawned, Waited
from runfall.tail.places import Places
from runfall.tail.skips import Skips

_LISTED, _READ = 1, 2  # the places of `unread=True` and `unread=False`, so that the second wins
_HELD_FRAMES = 200
_OVER = ("done", "failed", "killed", "timeout")
_SILENT_RUN_MS = 60 * 60_000  # a run this quiet is over, unless the gateway says that it is active
_SILENT_START_MS = 5 * 60_000  # the same for a run of which history shows nothing


def is_running(row: Json) -> bool | None:
    """Whether a session's row shows an active run. `None` if its two fields disagree, as either can lag."""
    active, status = row.get("hasActiveRun"), row.get("status")
    if active is True and status not in _OVER:
        return True
    return False if active is False and status != "running" else None


class _Saved(msgspec.Struct, array_like=True):
    session: str | None
    history: HistoryDecoder | None
    maybe_unreachable: bool = False
    presence_place: int = 0


class Snapshot(NamedTuple):
    """A conversation's state when its history was requested. Events may change it before the answer."""

    ts: int
    session: str | None
    updated_ts: int
    gaps: int
    activity: int
    behind: bool


@dataclass(slots=True, eq=False)
class Conversation:
    key: str
    session: str | None = None  # the session that the key names now
    history: HistoryDecoder | None = None  # None until history has been fetched
    live: TranscriptDecoder | None = None  # a copy of `history` that runs ahead on event frames
    gateway: str | None = None  # its gateway's name
    subagents: set[str] = field(default_factory=set)  # the keys that the last fetch of its history spawned
    updated_ts: int = 0
    heard_ts: int = 0
    active: bool = False
    has_parent: bool = False
    ended_runs: tuple[str, ...] = ()
    held: deque[Json] | None = None  # tool events that wait for history to identify their call
    _activity: int = 0  # counts the changes of `active`
    _gaps: int = 0  # counts the times that something may have been missed
    _gaps_filled: int = 0
    _listed_ts: int = 0
    _described: SessionSeen | None = None
    _awaited: set[str] = field(default_factory=set)  # the keys of calls that wait for approval
    _presence: str | None = "unknown"  # the last that was reported; `None` if that may be "unreachable"
    _presence_places: Places = field(default_factory=Places)

    @classmethod
    def restored(cls, key: str, checkpoint: bytes, gateway: str | None = None) -> "Conversation":
        try:
            saved = msgspec.msgpack.decode(checkpoint, type=_Saved)
        except msgspec.DecodeError:
            return cls(key, gateway=gateway)
        return cls(
            key,
            saved.session,
            saved.history and msgspec.structs.replace(saved.history, absent_ts=0),
            gateway=gateway,
            _presence=None if saved.maybe_unreachable else "unknown",
            _presence_places=Places(last=saved.presence_place),
        )

    def checkpoint(self) -> bytes:
        saved = _Saved(self.session, self.history, self.is_unreachable, self._presence_places.last)
        return msgspec.msgpack.encode(saved)

    @property
    def is_unreachable(self) -> bool:
        return self._presence in (None, "unreachable")

    @property
    def is_unread(self) -> bool:
        return self.session is not None and self.history is None

    @property
    def _is_unwatched(self) -> bool:
        return self._presence not in ("busy", "idle")

    @property
    def has_gap(self) -> bool:
        return self._gaps > self._gaps_filled

    @property
    def behind(self) -> bool:
        return self.has_gap or self.history is None

    @property
    def written_ts(self) -> int:
        """About when the session last changed."""
        return max(self.updated_ts, self.heard_ts)

    def snapshot(self, ts: int) -> Snapshot:
        return Snapshot(ts, self.session, self.updated_ts, self._gaps, self._activity, self.behind)

    def quiet_ms(self, now: int) -> int:
        return now - max(self.heard_ts, self.history.last_ts if self.history else 0)

    def learn(self, row: Json, ts: int) -> Iterator[Event]:
        """Take the session's id, time and title from a list row, a history answer or an event."""
        session = as_text(row.get("sessionId")) or self.session
        if session is None:
            return
        if session != self.session:
            yield from self.presence(ts, "unknown")
            self.session, self._listed_ts = session, 0
            self.history = self.live = self._described = None
        self.updated_ts = max(self.updated_ts, epoch_ms(row.get("updatedAt")) or 0)
        described = describe(session, self.key, row)
        described.gateway = self.gateway
        described.context_window = as_count(row.get("contextTokens")) or None
        if (
            self._described is None
            or described.title not in (None, self._described.title)
            or described.context_window not in (None, self._described.context_window)
        ):
            self._described = described
            yield described

    def listed(self, row: Json, ts: int) -> Iterator[Event]:
        """Take a row of the session list, and note a gap if it shows that something was missed."""
        had_history = self.history is not None
        yield from self.learn(row, ts)
        changed = self.history is None or self.updated_ts > self.history.updated_ts
        unfinished = self.history is not None and self.history.is_open and self._is_unwatched
        if is_running(row) or unfinished or (had_history and changed):
            self._gaps += 1
        yield from self.show(row)
        # With a gap, the session stays unreachable until its history has been fetched.
        if self.is_unreachable and not self.has_gap:
            yield from self.presence(ts, "unknown")

    def show(self, row: Json) -> Iterator[Event]:
        """Make the session appear, even if none of its history has been fetched."""
        if (
            self.session
            and self.updated_ts > self._listed_ts
            and (self.history is None or not self._listed_ts)
        ):
            self._listed_ts, model = self.updated_ts, as_text(row.get("model")) or None
            yield SessionSeen(session=self.session, listed=True, updated_ts=self.updated_ts, model=model)
            if self.is_unread:
                yield SessionSeen(session=self.session, unread=True, place=_LISTED)

    def set_active(self, active: bool) -> None:
        self._activity += active != self.active
        self.active = active

    def presence(self, ts: int, state: Literal["busy", "idle", "unknown"] | None = None) -> Iterator[Event]:
        """Yield a `Presence` event if the state differs from the last one given."""
        state = state or ("busy" if self.active else "idle")
        if self.session and state != self._presence:
            self._presence = state
            place = self._presence_places.next(ts)
            yield Presence(session=self.session, ts=ts, place=place, state=state, alive=state == "busy")

    def unreachable(self, ts: int, why: str) -> list[Event]:
        """Say that nothing can be known of the session since `ts`, unless that has been said."""
        if self.session is None or self._presence == "unreachable":
            return []
        self._presence, ts = "unreachable", max(ts, self.written_ts)
        place = self._presence_places.next(ts)
        return [Presence(session=self.session, ts=ts, place=place, state="unreachable", waiting_for=why)]

    def dropped(self, ts: int) -> Iterator[Event]:
        """The gateway answers and no longer lists the key, so its history will never be read."""
        if self.is_unreachable:
            yield from self.presence(ts, "unknown")
        if self.session and self.is_unread:
            yield SessionSeen(session=self.session, unread=False, place=_READ)

    def with_approvals(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass a call's events on. Output ends its wait for approval, in case the answer was missed."""
        for event in events:
            if isinstance(event, Waited) and event.end_ts is None:
                self._awaited.add(event.key)
            elif isinstance(event, Waited | Printed | CallEnded) and event.key in self._awaited:
                self._awaited.remove(event.key)
                if isinstance(event, Printed):
                    yield Waited(session=event.session, key=event.key, ts=event.ts, end_ts=event.ts)
            yield event

    def live_decoder(self) -> TranscriptDecoder | None:
        """The decoder for event frames, or `None` while the session's id is unknown."""
        if self.live is None and self.session:
            self.live = copy.deepcopy(self.history) or TranscriptDecoder(session=self.session)
            self._gaps += self.history is None
            self._reset_turn()
        return self.live

    def hold(self, payload: Json) -> None:
        self.held = self.held or deque(maxlen=_HELD_FRAMES)
        self.held.append(payload)

    def note_gap(self) -> None:
        self._gaps += self.active
        self._reset_turn()

    def read_history(self, fetched: Fetched, asked: Snapshot, skipped: Skips) -> Iterator[list[Event]]:
        """Yield the fetched rows' events in short slices. They count as read only after the last slice."""
        session = as_text(fetched.answer.get("sessionId")) or asked.session
        if session is None or self.session not in (asked.session, session):
            return  # there is no such session, or an event has named a newer one meanwhile
        yield list(self.learn(as_dict(fetched.answer.get("sessionInfo")) | {"sessionId": session}, asked.ts))
        if self.history and (fetched.continues or (self.history.last_row is None and fetched.complete)):
            history = copy.deepcopy(self.history)
        else:
            turns = TurnTracker(state="ended" if fetched.complete else "unknown")
            history = HistoryDecoder(session=session, turns=turns)
        self.subagents = set()
        for events in history.read(fetched.rows, skipped):
            self.subagents.update(each.token for each in events if isinstance(each, Spawned) and each.token)
            yield events
        if self.history is None:
            yield [SessionSeen(session=session, unread=False, place=_READ)]
        if self.session == session:
            history.updated_ts, history.absent_ts = asked.updated_ts, asked.ts if self.active else 0
            self.history, self._gaps_filled = history, asked.gaps
            if (
                self.live is None
                or self.live.last_ts <= history.last_ts
                or self.live.reply_ts < history.reply_ts
            ):
                self.live = copy.deepcopy(history)

    def infer_activity(self, answer: Json, asked: Snapshot, booted_ts: int) -> Iterator[Event]:
        """Decide from history whether a run is active, unless an event has settled that meanwhile."""
        if self._activity != asked.activity:
            return
        said, history = is_running(as_dict(answer.get("sessionInfo"))), self.history
        is_open = history is not None and history.is_open
        if history and is_open and history.last_ts < booted_ts and self._is_unwatched:
            place = self._presence_places.next(booted_ts)
            yield Presence(session=history.session, ts=booted_ts, place=place, state="gone")
            is_open = said is True
        silent = self.quiet_ms(asked.ts) > (_SILENT_RUN_MS if is_open else _SILENT_START_MS)
        if said is False or (said is None and silent):
            self.set_active(False)
        elif is_open and asked.behind and (said or not self.ended_runs):
            self.set_active(True)
        if history and said is False:
            yield from (
                CallAbandoned(session=history.session, key=call.key) for call in history.calls.open_calls()
            )

    def _reset_turn(self) -> None:
        """Forget the turn in progress, since frames may be missing before the next one."""
        if self.live:
            self.live.turns, self.live.run_id = TurnTracker(), None
