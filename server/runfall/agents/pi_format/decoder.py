"""Decodes a session's entries. An agent overrides the public methods to add what is its own.

Keys and places come from `message.timestamp`, since the oldest files have no ids.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, ClassVar

from msgspec import field

from runfall.agents.fields import as_count, as_dict, as_dollars, as_text, epoch_ms, member
from runfall.agents.kit import Emitter, ResultFields, TurnTracker
from runfall.agents.kit.emitter import COMPACTED
from runfall.agents.pi_format.calls import Call, Calls, end_among_concurrent, start_in_sequence
from runfall.agents.pi_format.records import Block, Entry, Message, session_id_in, text_of
from runfall.agents.pi_format.results import Result, read_result
from runfall.events import (
    CallBegan,
    CallEnded,
    Event,
    Outcome,
    Prompted,
    RequestFailed,
    Said,
    SessionSeen,
    Spent,
    Timing,
)
from runfall.tail.reader import TOO_LARGE, Decoder

# Within one millisecond, results come first, then a prompt, then the reply to them.
RESULT, PROMPT, REPLY = 0, 400, 500

_QUEUED_MS = 500  # a prompt written this long after it was sent had to wait for its turn
_REMEMBERED_REPLIES = 8
_BLOCKS = ("text", "thinking", "toolCall", "toolResult", "image")
_ENDINGS: dict[str | None, Outcome] = {
    "stop": "ok",
    "length": "ok",
    "aborted": "interrupted",
    "error": "error",
}
_TRANSIENT = re.compile(
    r"\b(?:429|5\d\d)\b|overloaded|rate.?limit|too many requests|unavailable|connection|timed? ?out", re.I
)
_RESULT_FIELDS = ResultFields(kind=("role", "toolResult"), call_id="toolCallId", failed="isError")


class PiDecoder(Decoder, Emitter):
    record_type: ClassVar[Any] = Entry
    markers: ClassVar[dict[str, str]] = {"compaction": COMPACTED}  # by entry type
    bookkeeping: ClassVar[tuple[str, ...]] = ("custom", "label", "model_change", "thinking_level_change")

    turns: TurnTracker = field(default_factory=TurnTracker)
    calls: Calls = field(default_factory=Calls)
    concurrent: bool = False  # this release runs a reply's calls at once, and writes their results together
    replies: tuple[int, ...] = ()  # when the newest replies were requested, in order of time
    reply_ts: int = 0  # when the reply that was read last was requested
    reply_place: int = 0
    last_ts: int = 0

    @property
    def is_open(self) -> bool:
        return self.turns.is_open or self.turns.pending is not None

    def knows(self, entry: Entry) -> bool:
        return entry.type in ("session", "message", *self.markers, *self.bookkeeping)

    def decode(self, entry: Entry) -> Iterable[Event]:
        written = epoch_ms(entry.timestamp)
        if entry.type == "message" and entry.message:
            return self.message(entry.message, written)
        if not self.knows(entry):
            return [self.unknown("record", entry.type)]
        if entry.type == "session":
            self.session = as_text(entry.id) or self.session
            self.turns.state = "ended"
            origin = session_id_in(as_text(entry.parent_session))
            return [SessionSeen(session=self.session, cwd=entry.cwd, created_ts=written, copied_from=origin)]
        if entry.type in self.markers and written:
            return [self.marker(entry.type, written, as_text(entry.summary))]
        return ()

    def refused(self, head: bytes, tail: bytes) -> Iterable[Event]:
        result = _RESULT_FIELDS.recover(head, tail)
        if not (result and result.ts):
            return ()
        message = Message(tool_call_id=result.call_id, content=TOO_LARGE, is_error=result.failed)
        return list(self.result(message, result.ts))

    def message(self, message: Message, written: int | None, guess: int = 0) -> Iterable[Event]:
        """Decodes a message that was stored at `written`. If that is unknown, `guess` is a lower bound."""
        ts = epoch_ms(message.timestamp) or written
        if ts is None:
            raise ValueError("a message has no time")
        done = max(written or guess, ts)
        if written:
            self.places.tick(done)
        if done < self.last_ts:  # the clock stepped back, so an earlier time does not mark a replay
            self.replies = ()
        self.last_ts = done
        blocks = message.content if isinstance(message.content, list) else []
        unknown = [self.unknown("block", block.type) for block in blocks if block.type not in _BLOCKS]
        return chain(unknown, self._by_role(message, ts, done, Timing.STORED if written else Timing.INFERRED))

    def _by_role(self, message: Message, ts: int, done: int, timing: Timing) -> Iterable[Event]:
        if message.role == "assistant":
            return self.reply(message, ts, done, timing)
        if message.role == "toolResult":
            return self.result(message, ts)
        if message.role == "user":
            return self.user(message, ts, done if done - ts > _QUEUED_MS else ts)
        return self.other(message, ts)

    def user(self, message: Message, sent: int, ts: int) -> Iterator[Event]:
        """Decodes a message that was sent at `sent`, and whose turn came at `ts`."""
        yield self.prompt(text_of(message.content), sent, ts)

    def other(self, message: Message, ts: int) -> Iterable[Event]:
        """Decodes a message that is no prompt, reply or result."""
        if message.role != "custom":
            yield self.unknown("record", f"message/{message.role}")
        if (text := text_of(message.content)) and message.display is not False:
            yield self.note(f"note:{ts}", ts, text)

    def prompt(self, text: str, sent: int, ts: int, key: str | None = None) -> Prompted:
        # Some senders stamp whole seconds, so the time alone may name two prompts.
        key = key or f"user:{sent}:{zlib.crc32(text[:20].encode()):x}"
        return self.turns.prompted(self.turn_at(key, ts, PROMPT), text)

    def note(self, key: str, ts: int, text: str) -> Said:
        return self.said(key, ts, "system", text, self.places.next(ts, PROMPT))

    def marker(self, kind: str, ts: int, summary: str | None) -> Said:
        note = self.note(f"{kind}:{ts}", ts, f"{self.markers[kind]}\n\n{summary or ''}".strip())
        note.notice = "compaction" if kind == "compaction" else None
        return note

    def reply(self, message: Message, ts: int, done: int, timing: Timing) -> Iterator[Event]:
        """Decodes a reply that was requested at `ts`, and was complete at `done`."""
        text = text_of(message.content)
        blocks = message.content if isinstance(message.content, list) else []
        call_blocks = [block for block in blocks if block.type == "toolCall"]
        if ts != self.reply_ts or self.turns.state == "prompted":  # a feed may split a reply into two rows
            yield from self._begin_reply(message, ts)
        thought = "\n\n".join(block.thinking for block in blocks if block.thinking)
        text_place = self.reply_place + 1
        if thought:
            yield self.said(f"thought:{ts}", done, "thinking", thought, self.reply_place)
        if text.strip():
            yield self.said(f"reply:{ts}", done, "assistant", text, text_place)
        for began in self._calls(call_blocks, done, timing):
            began.reply_place = text_place if text.strip() else None
            yield began
        yield from self.usage(message, ts, done)
        yield from self._ending(message, done, timing, bool(call_blocks))

    def wake_up(self, message: Message, ts: int) -> Iterable[Event]:
        """Begins a turn if the reply that was requested at `ts` answers no prompt."""
        return self.turns.replied(self, f"wake:{ts}", ts)

    def usage(self, message: Message, ts: int, done: int) -> Iterator[Event]:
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

    def result(self, message: Message, ts: int) -> Iterator[Event]:
        place = self.places.next(ts, RESULT)
        yield from self.stored_end(self.call_of(message, ts), read_result(message), ts, place)

    def call_of(self, result: Message, ts: int) -> Call:
        call = self.calls.match(result.tool_call_id, self.reply_ts)
        return call or self.calls.orphan(result.tool_call_id or "", result.tool_name or "unknown", ts)

    def began(self, call: Call, name: str, arguments: Any, ts: int, timing: Timing) -> CallBegan:
        call.name = name
        return CallBegan(
            session=self.session,
            key=call.key,
            native_id=call.id,
            ts=ts,
            timing=timing,
            name=name,
            input=arguments,
        )

    def ended(
        self, call: Call, result: Result, ts: int, timing: Timing, place: int | None = None
    ) -> Iterator[Event]:
        yield CallEnded(
            session=self.session,
            key=call.key,
            native_id=call.id,
            name=call.name,
            ts=ts,
            place=place,
            timing=timing,
            status=result.status,
            result=result.text or None,
            exit_code=result.exit_code,
            task=result.task,
            patch=result.patch,
        )

    def stored_end(self, call: Call, result: Result, stamp: int, place: int) -> Iterator[Event]:
        """Decodes a stored result. If the reply has several calls, their times are corrected."""
        siblings = self.calls.of_reply(call.reply) if call.reply else []
        end, timing = stamp, Timing.STORED
        if len(siblings) > 1 and self.concurrent:
            end, timing = end_among_concurrent(call, result.duration_ms, stamp)
        elif len(siblings) > 1 and (started := start_in_sequence(call, siblings, result.duration_ms, stamp)):
            yield CallBegan(
                session=self.session,
                key=call.key,
                name=call.name,
                ts=started,
                timing=Timing.INFERRED,  # so that the stored time of the request still wins
                exec_ts=started,
            )
        call.answered_ts = stamp
        yield from self.ended(call, result, end, timing, place)

    def _begin_reply(self, message: Message, ts: int) -> Iterator[Event]:
        """Requests can overlap, so a reply to an earlier one is not always a replay."""
        if not self.replies or ts > self.replies[-1]:
            yield from self.wake_up(message, ts)
        elif ts != self.reply_ts and (ts in self.replies or ts < self.replies[0]):
            self.places.last = 0  # a rewrite appends old entries again, and they keep their places
        self.turns.enter("working")
        self.replies = tuple(sorted({*self.replies, ts})[-_REMEMBERED_REPLIES:])
        self.reply_ts, self.reply_place = ts, self.places.next(ts, REPLY, 2)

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

    def _ending(self, message: Message, done: int, timing: Timing, has_calls: bool) -> Iterator[Event]:
        status, ts = _ENDINGS.get(message.stop_reason), self.reply_ts
        if status is None or (status == "ok" and has_calls):
            return
        if status != "ok":  # the calls of a reply that broke off are never run
            yield from self.calls.abandon(self.session, self.calls.of_reply(ts))
        error = message.error_message or None if status == "error" else None
        if error:
            yield self.notice(f"error:{ts}", done, "error", error, self.places.next(ts, REPLY))
        # Of two ends with one key the later place wins, so a stored time is placed after an inferred one.
        place = self.places.next(ts, REPLY, 2) + (timing is Timing.STORED)
        spot = self.at(f"end:{ts}", done, place)
        if status != "error":
            yield self.turns.ended(spot, status)
            return
        may_retry = bool(error and _TRANSIENT.search(error))
        if may_retry:
            yield RequestFailed(**self.at(f"failure:{ts}", done, place), cause=error)
        yield self.turns.stopped(spot, status, certain=not may_retry, error=error)
