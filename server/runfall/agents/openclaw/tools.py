"""Turns what any feed says of a session's calls into events."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import field

from runfall.agents.openclaw.calls import Ask, Calls
from runfall.agents.openclaw.records import as_dict, as_text
from runfall.agents.openclaw.results import SPAWN, Result, command_task, unwrap_call
from runfall.events import CallBegan, CallEnded, Event, Spawned, TaskEnded, Timing
from runfall.tail.reader import Decoder

_MCP_TOOL = re.compile(r"(?!mcp__)([\w-]+?)__\w")
_LABEL_CHARS = 60
_REMEMBERED_CHILDREN = 32


class Tools(Decoder):
    """The part of a session's decoder that stored messages, live events and trajectories share."""

    session: str
    calls: Calls = field(default_factory=Calls)
    children: dict[str, str] = field(default_factory=dict)  # labels by key, until each reports back
    reply_ts: int = 0  # when the latest reply was requested
    hidden_calls_ts: int = 0  # when that reply was complete, if the gateway left out its calls

    def began(self, ask: Ask, name: str, arguments: Any, ts: int, timing: Timing) -> CallBegan:
        ask.name, given = unwrap_call(name, arguments)
        ask.wrapped = ask.name != name
        if ask.name == SPAWN:
            wish = as_dict(given)
            ask.label = (as_text(wish.get("label")) or as_text(wish.get("task")) or "")[:_LABEL_CHARS]
        server = _MCP_TOOL.match(ask.name) if "__" in ask.name else None
        return CallBegan(
            session=self.session,
            key=ask.key,
            native_id=ask.id,
            ts=ts,
            timing=timing,
            name=ask.name,
            input=given,
            mcp_server=server[1] if server else None,
            asks_person=ask.name == "ask_user",
        )

    def ended(
        self, ask: Ask, result: Result, ts: int, timing: Timing, place: int | None = None
    ) -> Iterator[Event]:
        task = result.child_key or (command_task(result.command_left) if result.command_left else None)
        yield CallEnded(
            session=self.session,
            key=ask.key,
            native_id=ask.id,
            name=ask.name,
            ts=ts,
            place=place,
            timing=timing,
            status=result.status,
            result=result.text or None,
            exit_code=result.exit_code,
            task=task,
        )
        if result.child_key:
            self.children[result.child_key] = ask.label
            if len(self.children) > _REMEMBERED_CHILDREN:
                del self.children[next(iter(self.children))]
            yield Spawned(session=self.session, key=ask.key, token=result.child_key)
        if result.command_ended:
            task = command_task(result.command_ended)
            yield TaskEnded(
                session=self.session, task=task, ts=ts, status="error" if result.exit_code else "ok"
            )

    def measured(self, call_id: str, name: str, ts: int, *, ending: bool = False) -> Ask | None:
        """The call that a live event or a trajectory row is about, or `None` if that cannot be told yet."""
        if ask := self.calls.running_at(call_id, ts, ending=ending):
            return ask
        if self.calls.is_new(call_id, name):
            return self.calls.ask(call_id, name, 0, ts)
        if self.hidden_calls_ts and self.reply_ts <= ts:
            siblings = self.calls.of_reply(self.reply_ts)
            if not any(ask.id == call_id for ask in siblings):
                return self.calls.ask(call_id, name, self.reply_ts, ts)
        return None

    def nested(self, call_id: str, parent_id: str, name: str, ts: int) -> tuple[Ask, str] | None:
        """A call that a script made, and the script's key. What a mere wrapper calls is the wrapper's own."""
        parent = self.calls.running_at(parent_id, ts, ending=True)
        if parent is None or parent.wrapped:
            return None
        return Ask(call_id, f"{parent.key}/{call_id}", name, parent.reply_ts, ts), parent.key
