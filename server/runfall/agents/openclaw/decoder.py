"""The one decoder of a session's messages: from a file, the database, `session.message` or `chat.history`."""

import re
from collections.abc import Iterable, Iterator
from typing import ClassVar

from runfall.agents.fields import as_dict, as_text, epoch_ms
from runfall.agents.kit import PendingTurn
from runfall.agents.openclaw.prompts import (
    cron_job,
    ended_commands,
    is_from_person,
    typed_text,
    without_envelope,
)
from runfall.agents.openclaw.results import command_task, read_result
from runfall.agents.openclaw.tools import CallDecoder
from runfall.agents.pi_format.decoder import PROMPT, RESULT
from runfall.agents.pi_format.records import Message, text_of
from runfall.events import Event, SessionSeen, TaskEnded, Timing, TurnEnded, Woke

_ANNOUNCE_RUN = re.compile(r"announce:v1:(.+):[^:]+")
_ANNOUNCEMENT = re.compile(r'\[System Message\] \[sessionId: ([\w-]+)\] A [\w ]+ "(.*)')


class TranscriptDecoder(CallDecoder):
    markers: ClassVar[dict[str, str]] = CallDecoder.markers | {"reset": "The session was reset."}

    run_id: str | None = None

    def message(self, message: Message, written: int | None, guess: int = 0) -> Iterable[Event]:
        metadata = message.metadata
        self.concurrent = self.concurrent or bool(metadata or message.idempotency_key)
        written = written or (epoch_ms(metadata.record_timestamp_ms) if metadata else None)
        return super().message(message, written, guess)

    def other(self, message: Message, ts: int) -> Iterable[Event]:
        if message.custom_type == "openclaw.nested-tool.v1":
            return self.stored_nested(as_dict(message.details))
        if message.metadata and (kind := message.metadata.kind) and kind in self.markers:
            return [self.marker(kind, ts, None)]
        return super().other(message, ts)

    def user(self, message: Message, sent: int, ts: int) -> Iterator[Event]:
        text = text_of(message.content)
        typed = typed_text(text, message.provenance)
        for name, status, code in ended_commands(text):
            yield TaskEnded(
                session=self.session, task=command_task(name), ts=ts, status=status, exit_code=code
            )
        if typed is not None:
            prompted = self.prompt(typed, sent, ts, message.idempotency_key)
            prompted.by_person = is_from_person(text, message.provenance)
            yield prompted
            yield from self.unknown_wrapper(typed)
            return
        if self.turns.state == "ended" and not self.replies and (job := cron_job(text)):
            # OpenClaw labels only a job's latest session. A label has a later place, so it wins.
            yield SessionSeen(session=self.session, title=f"Cron: {job}", place=1)
        child = as_text(as_dict(message.provenance).get("sourceSessionKey")) or None
        if announced := _ANNOUNCEMENT.search(text[:1000]):
            labelled = (key for key, label in self.children.items() if announced[2].startswith(label))
            if child := max(labelled, key=lambda key: len(self.children[key]), default=None):
                # OpenClaw drops the child's key when it archives the child, an hour later.
                yield SessionSeen(session=announced[1], key=child, token=child)
        if self.turns.state != "prompted" and self.turns.pending is None:
            self.turns.injected(self.at("", ts, self.places.next(ts, PROMPT - 1)), task=child)
        self.children.pop(child or "", None)
        yield self.note(f"note:{sent}", ts, without_envelope(text))

    def reply(self, message: Message, ts: int, done: int, timing: Timing) -> Iterator[Event]:
        if message.model == "delivery-mirror":  # a copy of what was sent to a channel
            yield self.note(f"note:{ts}", ts, text_of(message.content))
            return
        yield from super().reply(message, ts, done, timing)
        is_relayed = message.metadata is not None and message.metadata.id is not None
        blocks = message.content if isinstance(message.content, list) else []
        has_calls = any(block.type == "toolCall" for block in blocks)
        hides_calls = is_relayed and not has_calls and message.stop_reason in ("toolUse", None)
        self.hidden_calls_ts = done if hides_calls else 0

    def wake_up(self, message: Message, ts: int) -> Iterator[Event]:
        """A reply to no prompt begins a turn. It is keyed by the reply, as history omits some causes."""
        run_id, wake = message.metadata.run_id if message.metadata else None, self.turns.pending
        woken = self.turns.reply_begins_turn
        if run_id and self.run_id:
            woken = run_id != self.run_id
        if woken and self.turns.state != "prompted" and message.model != "gateway-injected":
            announced = _ANNOUNCE_RUN.fullmatch(run_id or "")
            if wake is None:  # only a subagent's end wakes a session without leaving any text
                wake = PendingTurn("", ts, self.places.next(ts, PROMPT), next(reversed(self.children), None))
            task = announced[1] if announced else wake.task
            self.children.pop(task or "", None)
            yield Woke(**self.at(f"wake:{ts}", wake.ts, wake.place), task=task)
        self.run_id = run_id

    def usage(self, message: Message, ts: int, done: int) -> Iterator[Event]:
        if message.model != "gateway-injected":  # a canned answer to a slash command
            yield from super().usage(message, ts, done)

    def result(self, message: Message, ts: int) -> Iterator[Event]:
        call_id, name = message.tool_call_id, message.tool_name or "unknown"
        known = self.calls.match(call_id, self.reply_ts)
        if self.hidden_calls_ts and call_id and (known is None or known.answered_ts):
            call = self.calls.requested(call_id, name, self.reply_ts, self.hidden_calls_ts)
            yield self.began(call, name, None, call.ts, Timing.STORED)
        else:
            call = self.call_of(message, ts)
        result, place = read_result(message), self.places.next(ts, RESULT)
        if not result.placeholder:
            yield from self.stored_end(call, result, ts, place)
        elif not call.answered_ts:
            call.answered_ts = ts
            yield from self.calls.abandon(self.session, [call])
            if call.reply == self.reply_ts and self.turns.state == "working":
                # The turn ends with its call, as the placeholder may have been written days later.
                yield TurnEnded(**self.at(f"cut:{call.key}", call.ts, place), status="interrupted")
