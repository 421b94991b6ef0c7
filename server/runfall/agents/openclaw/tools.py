"""Decodes a session's tool calls, from any feed."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import convert, field

from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.kit import Emitter
from runfall.agents.openclaw.calls import Call, Calls
from runfall.agents.openclaw.records import Message
from runfall.agents.openclaw.results import SPAWN, Result, command_task, read_result, unwrap_call
from runfall.events import CallBegan, CallEnded, Event, Spawned, TaskEnded, Timing
from runfall.tail.reader import Decoder

NESTED_ID = "tool_search_code:"  # begins the id of a call that a wrapper or a script made

_MCP_TOOL = re.compile(r"(?!mcp__)([\w-]+?)__\w")
_HELD_MS = 500  # a result written this long after its command ended had to wait for its siblings
_LABEL_CHARS = 60
_REMEMBERED_CHILDREN = 32


class CallDecoder(Decoder, Emitter):
    """The part of a session's decoder that stored messages, live events and trajectories share."""

    calls: Calls = field(default_factory=Calls)
    children: dict[str, str] = field(default_factory=dict)  # labels of running subagents, by session key
    concurrent: bool = False  # this release runs a reply's calls at once, and writes their results together
    reply_ts: int = 0  # when the latest reply was requested
    hidden_calls_ts: int = 0  # when that reply was complete, if the gateway left out its calls

    def began(self, call: Call, name: str, arguments: Any, ts: int, timing: Timing) -> CallBegan:
        call.name, given = unwrap_call(name, arguments)
        if call.name == SPAWN:
            request = as_dict(given)
            call.label = (as_text(request.get("label")) or as_text(request.get("task")))[:_LABEL_CHARS]
        server = _MCP_TOOL.match(call.name) if "__" in call.name else None
        return CallBegan(
            session=self.session,
            key=call.key,
            native_id=call.id,
            ts=ts,
            timing=timing,
            name=call.name,
            input=given,
            mcp_server=server[1] if server else None,
            asks_person=call.name == "ask_user",
        )

    def ended(
        self, call: Call, result: Result, ts: int, timing: Timing, place: int | None = None
    ) -> Iterator[Event]:
        task = result.child_key or (
            command_task(result.background_command) if result.background_command else None
        )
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
            task=task,
        )
        if result.child_key:
            self.children[result.child_key] = call.label
            if len(self.children) > _REMEMBERED_CHILDREN:
                del self.children[next(iter(self.children))]
            yield Spawned(session=self.session, key=call.key, token=result.child_key)
        if result.command_ended:
            task = command_task(result.command_ended)
            yield TaskEnded(
                session=self.session, task=task, ts=ts, status="error" if result.exit_code else "ok"
            )

    def stored_end(self, call: Call, result: Result, stamp: int, place: int) -> Iterator[Event]:
        """Decodes a stored result. If the reply has several calls, their times are corrected."""
        siblings = self.calls.of_reply(call.reply) if call.reply else []
        end, timing = stamp, Timing.STORED
        if len(siblings) > 1 and self.concurrent:
            end, timing = _end_among_concurrent(call, result, stamp)
        elif len(siblings) > 1 and (started := _start_in_sequence(call, siblings, result, stamp)):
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

    def stored_nested(self, details: Json) -> Iterator[Event]:
        call_id, parent_id = as_text(details.get("toolCallId")), as_text(details.get("parentToolCallId"))
        started, finished = epoch_ms(details.get("startedAt")), epoch_ms(details.get("timestamp"))
        name = as_text(details.get("toolName"))
        if not (call_id and parent_id and name and started and finished):
            return
        if found := self.nested(call_id, parent_id, name, started):
            call, parent_key = found
            began = self.began(call, name, details.get("input"), started, Timing.MEASURED)
            began.parent_key = parent_key
            began.place = self.places.next(started) if self.places.is_ahead else None
            yield began
            answer = convert(as_dict(details.get("result")), Message)
            answer.tool_name, answer.is_error = name, details.get("isError")
            yield from self.ended(call, read_result(answer), finished, Timing.MEASURED)

    def measured(self, call_id: str, name: str, ts: int, *, ending: bool = False) -> Call | None:
        """The call that a live event or a trajectory row is about, or `None` if that cannot be told yet."""
        if call := self.calls.running_at(call_id, ts, ending=ending):
            return call
        if self.calls.is_unique(call_id, name):
            return self.calls.requested(call_id, name, 0, ts)
        if self.hidden_calls_ts and self.reply_ts <= ts:
            siblings = self.calls.of_reply(self.reply_ts)
            if not any(call.id == call_id for call in siblings):
                return self.calls.requested(call_id, name, self.reply_ts, ts)
        return None

    def nested(self, call_id: str, parent_id: str, name: str, ts: int) -> tuple[Call, str] | None:
        """Returns a script's nested call and the script's key. A wrapper's inner call gets no row."""
        parent = self.calls.running_at(parent_id, ts, ending=True)
        if parent is None or parent.wrapped:
            return None
        key = f"{parent.key}/{call_id}"
        return Call(id=call_id, key=key, name=name, reply=parent.reply, ts=ts), parent.key


def _end_among_concurrent(call: Call, result: Result, stamp: int) -> tuple[int, Timing]:
    """All results of a reply are stamped when its slowest call ends. Only a command records its duration."""
    if not result.duration_ms:
        return stamp, Timing.INFERRED
    own_end = call.ts + result.duration_ms
    return (own_end, Timing.INFERRED) if stamp - own_end > _HELD_MS else (stamp, Timing.STORED)


def _start_in_sequence(call: Call, siblings: list[Call], result: Result, stamp: int) -> int | None:
    """The start of a call that had to wait for the one before it."""
    position = siblings.index(call)
    previous = siblings[position - 1].answered_ts if position else 0
    in_turn = not any(later.answered_ts for later in siblings[position + 1 :])
    return previous if in_turn and previous and result.duration_ms <= stamp - previous else None
