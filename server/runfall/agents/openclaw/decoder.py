"""The one decoder of a session's messages: from a file, the database, `session.message` or `chat.history`.

Keys and places come from `message.timestamp`, since the oldest files and 2026.2's history have no ids.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from msgspec import field

from runfall.agents.fields import as_count, as_dict, as_dollars, as_text, epoch_ms, member
from runfall.agents.kit import PendingTurn, ResultFields, TurnTracker
from runfall.agents.openclaw.prompts import ended_commands, typed_text, without_envelope
from runfall.agents.openclaw.records import Block, Entry, Message, text_of
from runfall.agents.openclaw.results import command_task, read_result
from runfall.agents.openclaw.sessions import session_id_in
from runfall.agents.openclaw.tools import CallDecoder
from runfall.events import (
    CallBegan,
    Event,
    Outcome,
    Said,
    SessionSeen,
    Spent,
    TaskEnded,
    Timing,
    TurnEnded,
    Woke,
)
from runfall.tail.reader import TOO_LARGE

# Within one millisecond, results come first, then a prompt, then the reply to them.
_RESULT, _PROMPT, _REPLY = 0, 400, 500
_QUEUED_MS = 500  # a prompt written this long after it was sent had to wait for its turn
_MARKERS = {"compaction": "The context was compacted.", "reset": "The session was reset."}
_ENTRY_TYPES = ("session", "message", "custom", "model_change", "thinking_level_change", *_MARKERS)
_ENDINGS: dict[str | None, Outcome] = {
    "stop": "ok",
    "length": "ok",
    "aborted": "interrupted",
    "error": "error",
}
_ANNOUNCE_RUN = re.compile(r"announce:v1:(.+):[^:]+")
_ANNOUNCEMENT = re.compile(r'\[System Message\] \[sessionId: ([\w-]+)\] A [\w ]+ "(.*)')
_RESULT_FIELDS = ResultFields(kind=("role", "toolResult"), call_id="toolCallId", failed="isError")


class TranscriptDecoder(CallDecoder):
    record_type: ClassVar[Any] = Entry

    turns: TurnTracker = field(default_factory=TurnTracker)
    run_id: str | None = None
    newest_reply_ts: int = 0
    reply_place: int = 0
    last_ts: int = 0

    @property
    def is_open(self) -> bool:
        return self.turns.state in ("prompted", "working") or self.turns.pending is not None

    def knows(self, entry: Entry) -> bool:
        return entry.type in _ENTRY_TYPES

    def decode(self, entry: Entry) -> Iterable[Event]:
        written = epoch_ms(entry.timestamp)
        if entry.type == "message" and entry.message:
            return self.message(entry.message, written)
        if entry.type == "session":
            self.session = as_text(entry.id) or self.session
            self.turns.state = "ended"
            origin = session_id_in(as_text(entry.parent_session))
            return [SessionSeen(session=self.session, cwd=entry.cwd, created_ts=written, copied_from=origin)]
        if entry.type in _MARKERS and written:
            return [self._marker(entry.type, written, as_text(entry.summary))]
        return ()

    def refused(self, head: bytes, tail: bytes) -> Iterable[Event]:
        result = _RESULT_FIELDS.recover(head, tail)
        if not (result and result.ts):
            return ()
        message = Message(tool_call_id=result.call_id, content=TOO_LARGE, is_error=result.failed)
        return list(self._result(message, result.ts))

    def message(self, message: Message, written: int | None, guess: int = 0) -> Iterable[Event]:
        """Decodes a message that was stored at `written`. If that is unknown, `guess` is a lower bound."""
        metadata = message.metadata
        written = written or (epoch_ms(metadata.record_timestamp_ms) if metadata else None)
        ts = epoch_ms(message.timestamp) or written
        if ts is None:
            raise ValueError("a message has no time")
        self.concurrent = self.concurrent or bool(metadata or message.idempotency_key)
        done = max(written or guess, ts)
        if written:
            self.places.tick(done)
        if done < self.last_ts:  # the clock stepped back, so an earlier time does not mark a replay
            self.newest_reply_ts = 0
        self.last_ts = done
        if message.role == "assistant":
            return self._reply(message, ts, done, Timing.STORED if written else Timing.INFERRED)
        if message.role == "toolResult":
            return self._result(message, ts)
        if message.role == "user":
            return self._user(message, ts, done if done - ts > _QUEUED_MS else ts)
        if message.custom_type == "openclaw.nested-tool.v1":
            return self.stored_nested(as_dict(message.details))
        if metadata and metadata.kind and metadata.kind in _MARKERS:
            return [self._marker(metadata.kind, ts, None)]
        text = text_of(message.content)
        return [self._note(f"note:{ts}", ts, text)] if text and message.display is not False else ()

    def _note(self, key: str, ts: int, text: str) -> Said:
        return self.said(key, ts, "system", text, self.places.next(ts, _PROMPT))

    def _marker(self, kind: str, ts: int, summary: str | None) -> Said:
        return self._note(f"{kind}:{ts}", ts, f"{_MARKERS[kind]}\n\n{summary or ''}".strip())

    def _user(self, message: Message, sent: int, ts: int) -> Iterator[Event]:
        text = text_of(message.content)
        typed = typed_text(text, message.provenance)
        for name, succeeded in ended_commands(text):
            status: Outcome = "ok" if succeeded else "error"
            yield TaskEnded(session=self.session, task=command_task(name), ts=ts, status=status)
        if typed is not None:
            # Channels stamp whole seconds, so the time alone may name two prompts.
            key = message.idempotency_key or f"user:{sent}:{zlib.crc32(typed[:20].encode()):x}"
            yield self.turns.prompted(self.turn_at(key, ts, _PROMPT), typed)
            return
        child = as_text(as_dict(message.provenance).get("sourceSessionKey")) or None
        if announced := _ANNOUNCEMENT.search(text[:1000]):
            labelled = (key for key, label in self.children.items() if announced[2].startswith(label))
            if child := max(labelled, key=lambda key: len(self.children[key]), default=None):
                # OpenClaw drops the child's key when it archives the child, an hour later.
                yield SessionSeen(session=announced[1], key=child, token=child)
        if self.turns.state != "prompted" and self.turns.pending is None:
            self.turns.injected(self.at("", ts, self.places.next(ts, _PROMPT - 1)), task=child)
        self.children.pop(child or "", None)
        yield self._note(f"note:{sent}", ts, without_envelope(text))

    def _reply(self, message: Message, ts: int, done: int, timing: Timing) -> Iterator[Event]:
        text = text_of(message.content)
        if message.model == "delivery-mirror":  # a copy of what was sent to a channel
            yield self._note(f"note:{ts}", ts, text)
            return
        blocks = message.content if isinstance(message.content, list) else []
        call_blocks = [block for block in blocks if block.type == "toolCall"]
        if ts != self.reply_ts or self.turns.state == "prompted":  # history may split a reply into two rows
            if ts > self.newest_reply_ts:
                yield from self._wake_up(message, ts)
            elif ts != self.reply_ts:  # a rewrite appends old entries again, and they keep their places
                self.places.last = 0
            self.turns.enter("working")
            self.newest_reply_ts = max(ts, self.newest_reply_ts)
            self.reply_ts, self.reply_place = ts, self.places.next(ts, _REPLY, 2)
        thought = "\n\n".join(block.thinking for block in blocks if block.thinking)
        text_place = self.reply_place + 1
        if thought:
            yield self.said(f"thought:{ts}", done, "thinking", thought, self.reply_place)
        if text.strip():
            yield self.said(f"reply:{ts}", done, "assistant", text, text_place)
        for began in self._calls(call_blocks, done, timing):
            began.reply_place = text_place if text.strip() else None
            yield began
        is_relayed = message.metadata is not None and message.metadata.id is not None
        hides_calls = is_relayed and not call_blocks and message.stop_reason in ("toolUse", None)
        self.hidden_calls_ts = done if hides_calls else 0
        yield from self._usage(message, ts, done)
        yield from self._ending(message, done, timing, bool(call_blocks))

    def _wake_up(self, message: Message, ts: int) -> Iterator[Event]:
        """A reply to no prompt begins a turn. It is keyed by the reply, as history omits some causes."""
        run_id, wake = message.metadata.run_id if message.metadata else None, self.turns.pending
        woken = self.turns.reply_begins_turn
        if run_id and self.run_id:
            woken = run_id != self.run_id
        if woken and self.turns.state != "prompted" and message.model != "gateway-injected":
            announced = _ANNOUNCE_RUN.fullmatch(run_id or "")
            if wake is None:  # only a subagent's end wakes a session without leaving any text
                wake = PendingTurn("", ts, self.places.next(ts, _PROMPT), next(reversed(self.children), None))
            task = announced[1] if announced else wake.task
            self.children.pop(task or "", None)
            yield Woke(**self.at(f"wake:{ts}", wake.ts, wake.place), task=task)
        self.run_id = run_id

    def _calls(self, blocks: list[Block], done: int, timing: Timing) -> Iterator[CallBegan]:
        seen: Counter[str] = Counter()
        for position, block in enumerate(blocks):
            call_id, name = block.id or "", block.name or "unknown"
            call = self.calls.requested(call_id, name, self.reply_ts, done, seen[call_id])
            seen[call_id] += 1
            began = self.began(call, name, block.arguments, done, timing)
            began.place = self.reply_place + 2 + position
            self.places.last = max(self.places.last, began.place)
            yield began

    def _usage(self, message: Message, ts: int, done: int) -> Iterator[Event]:
        if message.model == "gateway-injected":  # a canned answer to a slash command
            return
        yield from self.use_model(message.model)
        if usage := as_dict(message.usage):
            yield Spent(
                **self.at(f"request:{ts}", done, self.reply_place),
                input_tokens=as_count(usage.get("input")),
                output_tokens=as_count(usage.get("output")),
                cache_read_tokens=as_count(usage.get("cacheRead")),
                cache_write_tokens=as_count(usage.get("cacheWrite")),
                cost_usd=as_dollars(member(usage.get("cost"), "total")) or None,
                model=message.model or None,
            )

    def _ending(self, message: Message, done: int, timing: Timing, has_calls: bool) -> Iterator[Event]:
        status, ts = _ENDINGS.get(message.stop_reason), self.reply_ts
        if status is None or (status == "ok" and has_calls):
            return
        if status != "ok":  # the calls of a reply that broke off are never run
            yield from self.calls.abandon(self.session, self.calls.of_reply(ts))
        if status == "error" and message.error_message:
            yield self.said(
                f"error:{ts}", done, "system", message.error_message, self.places.next(ts, _REPLY)
            )
        # Of two ends with one key the later place wins, so a stored time is placed after an inferred one.
        place = self.places.next(ts, _REPLY, 2) + (timing is Timing.STORED)
        end = self.turns.stopped if status == "error" else self.turns.ended  # a request may be tried again
        yield end(self.at(f"end:{ts}", done, place), status)

    def _result(self, message: Message, ts: int) -> Iterator[Event]:
        call_id, name = message.tool_call_id, message.tool_name or "unknown"
        call = self.calls.match(call_id, self.reply_ts)
        if self.hidden_calls_ts and call_id and (call is None or call.answered_ts):
            call = self.calls.requested(call_id, name, self.reply_ts, self.hidden_calls_ts)
            yield self.began(call, name, None, call.ts, Timing.STORED)
        call = call or self.calls.orphan(call_id or "", name, ts)
        result, place = read_result(message), self.places.next(ts, _RESULT)
        if not result.placeholder:
            yield from self.stored_end(call, result, ts, place)
        elif not call.answered_ts:
            call.answered_ts = ts
            yield from self.calls.abandon(self.session, [call])
            if call.reply == self.reply_ts and self.turns.state == "working":
                # The turn ends with its call, as the placeholder may have been written days later.
                yield TurnEnded(**self.at(f"cut:{call.key}", call.ts, place), status="interrupted")
