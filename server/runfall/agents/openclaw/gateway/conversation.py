"""What is known of one session key on a gateway. No I/O."""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.gateway.history import Fetched
from runfall.agents.openclaw.gateway.log import Log
from runfall.agents.openclaw.sessions import describe
from runfall.events import CallAbandoned, Event, Presence, SessionSeen
from runfall.tail.skips import Skips

_HELD_FRAMES = 200
_OVER = ("done", "failed", "killed", "timeout")
_SILENT_RUN_MS = 60 * 60_000  # then a run that the gateway does not vouch for is taken to be over
_SILENT_START_MS = 5 * 60_000  # the same for a run of which history shows nothing


def is_running(row: Json) -> bool | None:
    """What a session's row says, if its two fields agree: each can lag behind the other."""
    active, status = row.get("hasActiveRun"), row.get("status")
    if active is True and status not in _OVER:
        return True
    return False if active is False and status != "running" else None


class Moment(NamedTuple):
    """How things stood when history was asked for. Events go on arriving until it comes."""

    ts: int
    session: str | None
    updated_ts: int
    gaps: int
    activity: int
    behind: bool


@dataclass(slots=True, eq=False)
class Conversation:
    key: str
    session: str | None = None  # the one that the key names now
    log: Log | None = None
    live: TranscriptDecoder | None = None  # runs ahead of `log`, on events
    updated_ts: int = 0
    heard_ts: int = 0
    active: bool = False
    has_parent: bool = False
    ended_runs: tuple[str, ...] = ()
    held: deque[Json] | None = None  # tool events that wait for history to tell their call
    _activity: int = 0  # counts the changes of `active`
    _gaps: int = 0  # counts the times that something may have been missed
    _gaps_filled: int = 0
    _listed_ts: int = 0
    _facts: SessionSeen | None = None
    _presence: str = "unknown"

    @classmethod
    def restored(cls, key: str, checkpoint: bytes) -> "Conversation":
        try:
            session, log = msgspec.msgpack.decode(checkpoint, type=tuple[str | None, Log | None])
        except msgspec.DecodeError:
            return cls(key)
        return cls(key, session, log and msgspec.structs.replace(log, absent_ts=0))

    def checkpoint(self) -> bytes:
        return msgspec.msgpack.encode((self.session, self.log))

    @property
    def has_gap(self) -> bool:
        return self._gaps > self._gaps_filled

    @property
    def behind(self) -> bool:
        return self.has_gap or self.log is None

    def moment(self, ts: int) -> Moment:
        return Moment(ts, self.session, self.updated_ts, self._gaps, self._activity, self.behind)

    def quiet_ms(self, now: int) -> int:
        return now - max(self.heard_ts, self.log.last_ts if self.log else 0)

    def learn(self, row: Json, ts: int) -> Iterator[Event]:
        """Takes what a list row, a history answer or an event says of the session."""
        session = as_text(row.get("sessionId")) or self.session
        if session is None:
            return
        if session != self.session:
            yield from self.tell_presence(ts, "unknown")
            self.session, self.log, self.live, self._facts, self._listed_ts = session, None, None, None, 0
        self.updated_ts = max(self.updated_ts, epoch_ms(row.get("updatedAt")) or 0)
        facts = describe(session, self.key, row)
        if self._facts is None or facts.title not in (None, self._facts.title):
            self._facts = facts
            yield facts

    def listed(self, row: Json, ts: int) -> Iterator[Event]:
        """A row of the session list, which tells whether something was missed."""
        had_log = self.log is not None
        yield from self.learn(row, ts)
        changed = self.log is None or self.updated_ts > self.log.updated_ts
        unfinished = self.log is not None and self.log.is_open and self._presence == "unknown"
        if is_running(row) or unfinished or (had_log and changed):
            self._gaps += 1
        yield from self.show(row)

    def show(self, row: Json) -> Iterator[Event]:
        """Lists the session though none of its history may have been fetched."""
        if self.session and self.updated_ts > self._listed_ts and (self.log is None or not self._listed_ts):
            self._listed_ts, model = self.updated_ts, as_text(row.get("model")) or None
            yield SessionSeen(session=self.session, listed=True, updated_ts=self.updated_ts, model=model)

    def set_active(self, active: bool) -> None:
        self._activity += active != self.active
        self.active = active

    def tell_presence(
        self, ts: int, state: Literal["busy", "idle", "unknown"] | None = None
    ) -> Iterator[Event]:
        state = state or ("busy" if self.active else "idle")
        if self.session and state != self._presence:
            self._presence = state
            yield Presence(session=self.session, ts=ts, state=state, alive=state == "busy")

    def transcript(self) -> TranscriptDecoder | None:
        """The decoder of its events."""
        if self.live is None and self.session:
            self.live = copy.deepcopy(self.log) or TranscriptDecoder(session=self.session)
            self._gaps += self.log is None
            self._doubt()
        return self.live

    def hold(self, payload: Json) -> None:
        self.held = self.held or deque(maxlen=_HELD_FRAMES)
        self.held.append(payload)

    def lose_track(self) -> None:
        self._gaps += self.active
        self._doubt()

    def read_history(self, fetched: Fetched, asked: Moment, skipped: Skips) -> Iterator[list[Event]]:
        """The events of what was fetched, in short slices. Nothing is noted as read before the last."""
        session = as_text(fetched.answer.get("sessionId")) or asked.session
        if session is None or self.session not in (asked.session, session):
            return  # there is no such session, or an event has told of a newer one meanwhile
        yield list(self.learn(as_dict(fetched.answer.get("sessionInfo")) | {"sessionId": session}, asked.ts))
        if self.log and (fetched.follows_mark or (self.log.mark is None and fetched.complete)):
            log = copy.deepcopy(self.log)
        else:
            log = Log(session=session, turn="ended" if fetched.complete else "unknown")
        yield from log.read(fetched.rows, skipped)
        if self.session == session:
            log.updated_ts, log.absent_ts = asked.updated_ts, asked.ts if self.active else 0
            self.log, self._gaps_filled = log, asked.gaps
            if self.live is None or self.live.last_ts <= log.last_ts or self.live.reply_ts < log.reply_ts:
                self.live = copy.deepcopy(log)

    def judge(self, answer: Json, asked: Moment, booted_ts: int) -> Iterator[Event]:
        """Decides by its history whether a run is active, unless an event has told meanwhile."""
        if self._activity != asked.activity:
            return
        said, log = is_running(as_dict(answer.get("sessionInfo"))), self.log
        is_open = log is not None and log.is_open
        if log and is_open and log.last_ts < booted_ts and self._presence == "unknown":
            yield Presence(session=log.session, ts=booted_ts, state="gone")
            is_open = said is True
        silent = self.quiet_ms(asked.ts) > (_SILENT_RUN_MS if is_open else _SILENT_START_MS)
        if said is False or (said is None and silent):
            self.set_active(False)
        elif is_open and asked.behind and (said or not self.ended_runs):
            self.set_active(True)
        if log and said is False:
            yield from (CallAbandoned(session=log.session, key=ask.key) for ask in log.calls.unanswered())

    def _doubt(self) -> None:
        """The next event may not follow the last one, so it must not be judged by it."""
        if self.live:
            self.live.turn, self.live.run_id, self.live.wake = "unknown", None, None
