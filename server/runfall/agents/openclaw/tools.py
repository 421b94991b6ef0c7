"""Decodes a session's tool calls, from any feed."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import convert, field

from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.openclaw.results import SPAWN, WRAPPER, ClawResult, read_result, unwrap_call
from runfall.agents.pi_format.calls import Call
from runfall.agents.pi_format.decoder import PiDecoder
from runfall.agents.pi_format.records import Message
from runfall.agents.pi_format.results import Result
from runfall.events import CallBegan, Event, Spawned, TaskEnded, Timing

NESTED_ID = "tool_search_code:"  # begins the id of a call that a wrapper or a script made

_MCP_TOOL = re.compile(r"(?!mcp__)([\w-]+?)__\w")
_LABEL_CHARS = 60
_REMEMBERED_CHILDREN = 32


class CallDecoder(PiDecoder):
    """The part of a session's decoder that stored messages, live events and trajectories share."""

    children: dict[str, str] = field(default_factory=dict)  # labels of running subagents, by session key
    hidden_calls_ts: int = 0  # when the latest reply was complete, if the gateway left out its calls

    def began(self, call: Call, name: str, arguments: Any, ts: int, timing: Timing) -> CallBegan:
        call.wrapped = call.wrapped or name == WRAPPER
        began = super().began(call, *unwrap_call(name, arguments), ts, timing)
        request = as_dict(began.input)
        if call.name == SPAWN:
            call.label = (as_text(request.get("label")) or as_text(request.get("task")))[:_LABEL_CHARS]
        server = _MCP_TOOL.match(call.name) if "__" in call.name else None
        began.mcp_server, began.asks_person = server[1] if server else None, call.name == "ask_user"
        return began

    def ended(
        self, call: Call, result: Result, ts: int, timing: Timing, place: int | None = None
    ) -> Iterator[Event]:
        yield from super().ended(call, result, ts, timing, place)
        if not isinstance(result, ClawResult):
            return
        if result.child_key:
            self.children[result.child_key] = call.label
            if len(self.children) > _REMEMBERED_CHILDREN:
                del self.children[next(iter(self.children))]
            yield Spawned(session=self.session, key=call.key, token=result.child_key)
        if task := result.ended_task:
            yield TaskEnded(
                session=self.session, task=task, ts=ts, status="error" if result.exit_code else "ok"
            )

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
