"""Decodes a session's tool calls, from any feed."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import convert, field

from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.kit import remember
from runfall.agents.openclaw.results import (
    PROCESS,
    SPAWN,
    WRAPPER,
    ClawResult,
    command_task,
    read_result,
    unwrap_call,
)
from runfall.agents.pi_format.calls import Call
from runfall.agents.pi_format.decoder import PiDecoder
from runfall.agents.pi_format.records import Message
from runfall.agents.pi_format.results import Result
from runfall.events import CallBegan, Event, Printed, Spawned, TaskEnded, Timing, Waited

NESTED_ID = "tool_search_code:"  # begins the id of a call that a wrapper or a script made

_MCP_TOOL = re.compile(r"(?!mcp__)([\w-]+?)__\w")
_LABEL_CHARS = 60
_REMEMBERED_TASKS = 32


class CallDecoder(PiDecoder):
    """The part of a session's decoder that stored messages, live events and trajectories share."""

    children: dict[str, str] = field(default_factory=dict)  # labels of running subagents, by session key
    commands: dict[str, str] = field(default_factory=dict)  # the keys of calls in the background, by task
    hidden_calls_ts: int = 0  # when the latest reply was complete, if the gateway left out its calls

    def began(self, call: Call, name: str, arguments: Any, ts: int, timing: Timing) -> CallBegan:
        call.wrapped = call.wrapped or name == WRAPPER
        began = super().began(call, *unwrap_call(name, arguments), ts, timing)
        request = as_dict(began.input)
        if call.name == SPAWN:
            call.label = (as_text(request.get("label")) or as_text(request.get("task")))[:_LABEL_CHARS]
        if call.name == PROCESS and (command := as_text(request.get("sessionId"))):
            call.command = command_task(command)
            began.polls = call.command if request.get("action") in ("poll", "log") else None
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
            remember(self.children, result.child_key, call.label, _REMEMBERED_TASKS)
            yield Spawned(session=self.session, key=call.key, token=result.child_key)
        elif result.task:
            remember(self.commands, result.task, call.key, _REMEMBERED_TASKS)
        if result.awaits_approval:
            yield Waited(session=self.session, key=call.key, ts=ts)
        if result.output and (key := self.commands.get(result.task or call.command)):
            yield Printed(session=self.session, key=key, ts=ts, text=result.output)
        if (status := result.command_end) and (task := result.polled_task or call.command):
            self.commands.pop(task, None)
            yield TaskEnded(session=self.session, task=task, ts=ts, status=status, exit_code=result.exit_code)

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

    def running_key(self, call_id: str, ts: int) -> str | None:
        """The key of the row that shows the running call `call_id`, or `None` if that cannot be told yet."""
        if not call_id.startswith(NESTED_ID):
            if call := self.calls.running_at(call_id, ts):
                return call.key
            return call_id if self.calls.is_unique(call_id, "exec") else None
        outer_id = call_id.removeprefix(NESTED_ID).rsplit(":", 2)[0]  # the tool's name and a count follow
        outer = self.calls.running_at(outer_id, ts)
        if outer is None:
            return None
        return outer.key if outer.wrapped else f"{outer.key}/{call_id}"
