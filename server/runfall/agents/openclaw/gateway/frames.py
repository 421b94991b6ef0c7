"""Turns a gateway's event frames into runfall's events, and collects the requests that they call for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from runfall.agents.fields import Json, as_count, as_dict, as_list, as_text, epoch_ms
from runfall.agents.openclaw.gateway.calls import decode_call_event, is_call_event
from runfall.agents.openclaw.gateway.conversation import Conversation, is_running
from runfall.agents.openclaw.sessions import describe, is_incognito
from runfall.agents.pi_format.records import Message
from runfall.events import Event, Outcome, RequestFailed, SessionSeen, TurnEnded
from runfall.source import UnknownCount
from runfall.tail.records import check_depth

_SESSION_EVENTS = ("agent", "chat", "session.tool", "session.message", "sessions.changed")
_REMEMBERED_RUNS = 8


@dataclass(slots=True)
class PendingRequests:
    """What to ask the gateway for, because of the frames decoded so far."""

    listing: bool = False
    subscriptions: set[str] = field(default_factory=set)
    history_now: set[str] = field(default_factory=set)
    history_soon: set[str] = field(default_factory=set)


class FrameDecoder:
    """Decodes frames without I/O. It outlives a connection, and holds the state of every key."""

    def __init__(self, conversations: dict[str, Conversation], name: str | None = None) -> None:
        self.name = name  # of the gateway
        self.conversations = conversations
        self.requests = PendingRequests()
        self.polled = False  # the gateway has no subscriptions, so calls come only from polling history
        self.clock = 0  # the time of the gateway's latest event
        self.unknown: tuple[UnknownCount, ...] = ()  # what history has held since runfall started
        self._seq: int | None = None

    def connected(self, ts: int, *, polled: bool) -> None:
        self.clock, self.polled, self.requests, self._seq = ts, polled, PendingRequests(), None

    def take_requests(self) -> PendingRequests:
        requests, self.requests = self.requests, PendingRequests()
        return requests

    def disconnected(self) -> Iterator[Event]:
        """The connection was lost. Most come back at once, so nothing is called unreachable yet."""
        for conversation in self.conversations.values():
            conversation.note_gap()
            conversation.set_active(False)
            conversation.ended_runs = ()
            if not conversation.is_unreachable:
                yield from conversation.presence(self.clock, "unknown")

    def frame_lost(self) -> None:
        """Note a dropped or unreadable frame. The session list will show which sessions changed."""
        self.requests.listing = True
        for conversation in self.conversations.values():
            conversation.note_gap()

    def conversation(self, key: str) -> Conversation:
        if key not in self.conversations:
            self.conversations[key] = Conversation(key, gateway=self.name)
        return self.conversations[key]

    def listed(self, rows: list[Any]) -> tuple[list[Conversation], list[Event]]:
        by_key = {row["key"]: row for row in map(as_dict, rows) if as_text(row.get("key"))}
        listed = [self.conversation(key) for key in by_key if not is_incognito(key)]
        events = [event for each in listed for event in each.listed(by_key[each.key], self.clock)]
        events += (event for each in listed for event in self._parentage(each, by_key[each.key]))
        return listed, events

    def decode(self, frame: Json | None) -> list[Event]:
        """Decode one frame. Raises `ValueError` if it could not be parsed or makes no sense."""
        if frame is None:
            raise ValueError("not JSON")
        name, payload, seq = frame.get("event"), as_dict(frame.get("payload")), frame.get("seq")
        if isinstance(seq, int) and not self.polled:  # a polled gateway has one counter for all its clients
            if self._seq is not None and seq != self._seq + 1:
                self.frame_lost()
            self._seq = seq
        self.clock = epoch_ms(payload.get("ts")) or self.clock
        key = as_text(payload.get("sessionKey")) or None
        if name not in _SESSION_EVENTS or key is None:
            self.requests.listing |= name == "sessions.changed"
            return []
        if is_incognito(key):
            return []
        self.requests.listing |= self.polled and key not in self.conversations
        self.requests.subscriptions.add(key)
        conversation = self.conversation(key)
        conversation.heard_ts = self.clock
        return list(self._session_event(conversation, name, payload))

    def replay_tool_events(self, conversation: Conversation, answer: Json) -> Iterator[Event]:
        """Decode the tool events that were held for history, and those that its `answer` repeats."""
        missed = as_dict(answer.get("inFlightRun")).get("events")
        payloads = [*map(as_dict, as_list(missed)), *(conversation.held or ())]
        conversation.held = None
        for payload in payloads:
            if is_call_event(payload) and (live := conversation.live_decoder()):
                with suppress(ValueError):  # history has the same call
                    yield from conversation.with_approvals(decode_call_event(live, payload) or ())

    def _parentage(self, child: Conversation, row: Json) -> Iterator[Event]:
        """Name a subagent's parent from its row, since the spawning call may never be fetched."""
        parent = self.conversations.get(as_text(row.get("spawnedBy")))
        if parent and parent.session and child.session and not child.has_parent:
            child.has_parent = True
            yield describe(child.session, child.key, {}, parent.session)

    def _session_event(self, conversation: Conversation, name: Any, payload: Json) -> Iterator[Event]:
        run_id, data = as_text(payload.get("runId")) or None, as_dict(payload.get("data"))
        is_lifecycle = payload.get("stream") == "lifecycle"
        if is_lifecycle and data.get("phase") == "start":  # a run that is tried again keeps its id
            conversation.ended_runs = tuple(each for each in conversation.ended_runs if each != run_id)
        if run_id not in conversation.ended_runs:  # a late frame may name a session that was reset since
            yield from conversation.learn(payload, self.clock)
        if name == "sessions.changed":
            yield from self._changed(conversation, payload, run_id)
        elif name == "session.message":
            yield from self._message(conversation, payload)
        elif name == "chat":
            if payload.get("state") in ("final", "aborted", "error"):  # at times the only sign of an end
                yield from self._run_ended(conversation, run_id)
        elif is_lifecycle and data.get("phase") in ("end", "error"):
            yield from self._turn_ended(conversation, payload, data)
            yield from self._run_ended(conversation, run_id)
        elif payload.get("stream") == "run_status" and data.get("phase") == "retrying":
            yield from self._retrying(conversation, run_id, data)
        elif is_call_event(payload):
            yield from self._running(conversation, run_id)
            yield from self._tool(conversation, payload)
        elif self.polled or (is_lifecycle and data.get("phase") == "start"):
            yield from self._running(conversation, run_id)

    def _changed(self, conversation: Conversation, payload: Json, run_id: str | None) -> Iterator[Event]:
        self.requests.listing |= payload.get("reason") == "delete"
        yield from conversation.show(payload)
        yield from self._parentage(conversation, payload)
        if payload.get("phase") in ("end", "error"):
            yield from self._run_ended(conversation, run_id)
        elif payload.get("phase") == "start":
            yield from self._running(conversation, run_id)
        elif conversation.active and is_running(payload) is False:
            yield from self._run_ended(conversation, None)

    def _running(self, conversation: Conversation, run_id: str | None) -> Iterator[Event]:
        if conversation.active or run_id in conversation.ended_runs:
            return
        conversation.set_active(True)
        urgent = self.polled or conversation.behind
        (self.requests.history_now if urgent else self.requests.history_soon).add(conversation.key)
        if not self.polled:  # on a polled gateway, only history tells which session the key names
            yield from conversation.presence(self.clock)
            if conversation.session:
                yield SessionSeen(session=conversation.session, records_waiting=True)

    def _run_ended(self, conversation: Conversation, run_id: str | None) -> Iterator[Event]:
        if run_id in conversation.ended_runs:  # a repeated end, perhaps after the next run began
            self.requests.history_soon.add(conversation.key)
            return
        if run_id:
            conversation.ended_runs = (*conversation.ended_runs[-_REMEMBERED_RUNS:], run_id)
        conversation.set_active(False)
        self.requests.history_now.add(conversation.key)
        if self.polled:  # an aborted run's last rows are written after this
            self.requests.history_soon.add(conversation.key)
        else:
            yield from conversation.presence(self.clock)

    def _turn_ended(self, conversation: Conversation, payload: Json, data: Json) -> Iterator[Event]:
        session, ts = as_text(payload.get("sessionId")) or conversation.session, epoch_ms(payload.get("ts"))
        # An end is placed by its time, which after a step back of the clock would put it into another turn.
        clock_stepped_back = conversation.live and conversation.live.places.is_ahead
        if session and ts and not self.polled and not clock_stepped_back:
            status: Outcome = (
                "interrupted" if data.get("aborted") else "error" if data["phase"] == "error" else "ok"
            )
            error = as_text(data.get("error")) or None if status == "error" else None
            key = f"ended:{payload.get('runId')}"
            yield TurnEnded(session=session, key=key, ts=ts, status=status, error=error)

    def _retrying(self, conversation: Conversation, run_id: str | None, data: Json) -> Iterator[Event]:
        if conversation.session:
            attempt = as_count(data.get("retryAttempt"))
            yield RequestFailed(
                session=conversation.session,
                key=f"retry:{run_id}:{self.clock}",
                ts=self.clock,
                attempt=attempt or None,
                cause=as_text(data.get("reason")).replace("_", " ") or None,
                retry_ts=self.clock + as_count(data.get("delayMs")),
            )

    def _message(self, conversation: Conversation, payload: Json) -> Iterator[Event]:
        # These events leave out results, and part of a reply that has both text and calls.
        self.requests.history_soon.add(conversation.key)
        live = conversation.live_decoder()
        check_depth(payload.get("message"))
        message = msgspec.convert(as_dict(payload.get("message")), Message)
        ts = epoch_ms(message.timestamp)
        if live is None or ts is None:
            return
        if message.role == "user":  # it is stamped when it was sent, which may be long before its turn
            ts = epoch_ms(message.metadata and message.metadata.record_timestamp_ms) or max(ts, self.clock)
        if ts > live.reply_ts:  # otherwise history has delivered it already
            yield from live.message(message, None, self.clock)

    def _tool(self, conversation: Conversation, payload: Json) -> Iterator[Event]:
        live = conversation.live_decoder()
        events = decode_call_event(live, payload) if live else None
        if events is None:
            conversation.hold(payload)
            self.requests.history_now.add(conversation.key)
        yield from conversation.with_approvals(events or ())
