"""Joins the up to three records of a call: the model's request, the tool's item and the model's output."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from runfall.agents.codex import items, subagents
from runfall.agents.codex.background import Background, Work
from runfall.agents.codex.records import Completion, Item, Request
from runfall.agents.codex.results import PLACEHOLDER, Output, polled_handle, process_handle, read_output
from runfall.agents.codex.scripts import SCRIPT_TOOL, Script, script_label, script_that_ran
from runfall.agents.codex.texts import text_of
from runfall.agents.codex.thread import Thread
from runfall.agents.fields import json_object, member
from runfall.agents.kit import CallTracker, Spot, TrackedCall
from runfall.events import (
    CallAbandoned,
    CallBegan,
    CallEnded,
    CallOutcome,
    Event,
    Spawned,
    TaskEnded,
    Timing,
    place_at,
)
from runfall.tail.places import LATE_MS

_NESTED_ID = "exec-"
_RANDOM_ID_CHARS = 24
_KEPT_SCRIPTS = 8
_COMMAND_CHARS = 100
_HELD_BACK_MS = 1000  # an output written this long after its command ended was waiting for another
_UNCOUNTED_MS = 150  # a command's wall time leaves out its first moments


class Call(TrackedCall, kw_only=True):
    ts: int
    place: int
    command: str = ""  # labels the calls that poll it
    queued: bool = False  # its output will be written after that of an earlier call
    completed: bool = False  # its item has been read
    polls: str | None = None  # the handle that it polls


class Calls(CallTracker[Call], kw_only=True):
    """Tracks a call until its output has been read. Work that goes on then passes to `background`."""

    limit: ClassVar[int] = 256

    written_late: bool = False  # early releases wrote a request only once its tool had ended
    reply: int = 1  # counts the replies that had calls
    background: Background = field(default_factory=Background)
    scripts: list[Script] = field(default_factory=list)

    def requested(self, thread: Thread, request: Request, ts: int) -> Iterator[Event]:
        if request.call_id:
            yield from self._give_up(thread, self.release_id(request.call_id, self.reply), ts)
        name = request.name or request.type.removesuffix("_call")
        arguments = _arguments(request)
        is_random = len(request.call_id or "") >= _RANDOM_ID_CHARS
        key = thread.key(request.call_id or name) if is_random else thread.next_key(request.call_id or name)
        spot = thread.at(key, ts)
        polls = polled_handle(name, arguments)
        polled = self.background.find(polls)
        label = f"… {polled.command}" if polled and not member(arguments, "chars") else None
        if name == SCRIPT_TOOL and isinstance(arguments, str):
            label = label or script_label(arguments)
            script = Script(key=key, label=label, place=spot["place"], start_ts=ts)
            self.scripts = [*self.scripts, script][-_KEPT_SCRIPTS:]
        yield CallBegan(
            **spot,
            name=name,
            input=arguments,
            native_id=request.call_id,
            timing=Timing.INFERRED if self.written_late or not request.call_id else Timing.STORED,
            mcp_server=_mcp_server(request.namespace),
            summary=label,
            asks_person=name == "request_user_input",
            polls=polled.key if polled else None,
        )
        if request.call_id:
            call = Call(id=request.call_id, reply=self.reply, key=key, name=name, ts=ts, place=spot["place"])
            call.queued, call.polls = bool(self.open_calls()), polls
            call.command = label or _command(arguments)
            self.add(call)
        else:  # the provider ran this tool, and the request is written once it has ended
            yield CallEnded(**spot, status="error" if request.status == "failed" else "ok")

    def answered(self, thread: Thread, call_id: str, content: Any, ts: int) -> Iterator[Event]:
        self.end_reply()
        call = self.match(call_id)
        if call:
            self.calls.remove(call)
        key = call.key if call else thread.key(call_id)
        if content == PLACEHOLDER:
            yield CallAbandoned(session=thread.session, key=key)
            return
        output = read_output(content)
        ended = CallEnded(
            **thread.at(key, ts),
            status=output.status,
            result=output.text,
            exit_code=output.exit_code,
            duration_ms=output.wall_ms,
            native_id=call_id,
            waited=output.status == "denied" and "user" in output.text,
        )
        if call and not call.abandoned:
            yield from _correct_times(thread, call, output, ended, self.written_late)
            yield from self._follow_background(thread, call, output, ended)
        yield ended

    def completed(
        self, thread: Thread, completion: Completion, ts: int, *, late: bool = False
    ) -> Iterator[Event]:
        """Decodes a tool's item. A `late` one is from an earlier turn, and can only end background work."""
        item = completion.item
        end_ts = completion.completed_at_ms or ts
        call = None if late else _owner(item, self.open_calls())
        if work := self._work_ended_by(item, call):
            status = items.status_of(item, outlived_call=True)
            self._close_script(work.key, end_ts)
            yield self.background.end(thread.session, work, end_ts, status, item.exit_code)
        if item.id.startswith(_NESTED_ID) and not call:
            yield from self._nested(thread, completion, end_ts)
        elif call and not work:
            call.completed = True
            exec_ts = items.approved_ts(completion) or completion.started_at_ms
            if item.type == "CommandExecution" and item.duration and exec_ts:
                yield CallBegan(**_spot(thread, call), name=call.name, native_id=call.id, exec_ts=exec_ts)
            yield from _item_ended(thread.at(call.key, end_ts), completion, items.status_of(item))

    def end_reply(self) -> None:
        """The requests of one reply are written in a row. Any other line ends that row."""
        if self.calls and self.calls[-1].reply == self.reply:
            self.reply += 1

    def end_turn(self, thread: Thread, ts: int) -> list[CallAbandoned]:
        """Abandons the open calls. Those abandoned before are then forgotten, as their ids may be reused."""
        self.end_reply()
        self.calls = self.open_calls() or self.calls
        return self._give_up(thread, self.calls, ts)

    def _give_up(self, thread: Thread, calls: list[Call], ts: int) -> list[CallAbandoned]:
        still_open = [call for call in calls if call.is_open]
        for call in still_open:
            self._close_script(call.key, ts)
        return self.abandon(thread.session, still_open)

    def _follow_background(self, thread: Thread, call: Call, output: Output, ended: CallEnded) -> list[Event]:
        if call.name == subagents.SPAWN_TOOL:
            return subagents.launched(ended, linked=call.completed)
        if call.name == subagents.WAIT_TOOL:
            return [*subagents.reported_ends(thread.session, output.text, ended.ts)]
        if not output.handle:
            self._close_script(call.key, ended.ts)
        work = self.background.find(call.polls or output.passed_on_handle)
        if work is None and not (call.polls or call.completed) and self.background.goes_on(output):
            work = self.background.begin(Work(key=call.key, call_id=call.id, command=call.command))
            ended.task = call.key
        if work is None:
            return []
        events = list(self.background.update(thread.session, work, output, ended.ts))
        if not work.cell:
            self._close_script(work.key, ended.ts)
        return events

    def _work_ended_by(self, item: Item, call: Call | None) -> Work | None:
        """The background work that an item ends. Where ids are reused, the item may be `call`'s instead."""
        if item.id.startswith(_NESTED_ID):
            return self.background.note_exit(process_handle(item.process_id)) if item.process_id else None
        command = items.command_of(item)[:_COMMAND_CHARS]
        same_id = (work for work in self.background.running if work.call_id == item.id)
        work = min(same_id, key=lambda work: work.command != command, default=None)
        if work and call and not call.completed and (call.command == command or work.command != command):
            return None
        return work

    def _close_script(self, key: str, ts: int) -> None:
        for script in self.scripts:
            if script.key == key and script.end_ts is None:
                script.end_ts = ts

    def _nested(self, thread: Thread, completion: Completion, end_ts: int) -> Iterator[Event]:
        item = completion.item
        start_ts = completion.started_at_ms or end_ts - (item.duration.ms if item.duration else 0)
        script = script_that_ran(self.scripts, start_ts, items.command_of(item))
        if thread.places.is_ahead or end_ts > thread.places.clock + LATE_MS:  # its times cannot order it
            place = thread.places.next(thread.places.clock)
        else:
            place = script.next_place(start_ts) if script else place_at(start_ts)
        name, arguments = items.request_of(item)
        yield CallBegan(
            **thread.at(item.id, start_ts, place),
            name=name,
            input=arguments,
            timing=Timing.MEASURED,
            exec_ts=items.approved_ts(completion),
            parent_key=script.key if script else None,
            mcp_server=item.server,
        )
        outlived_script = script is None or script.end_ts is not None or not self.open_calls()
        spot = thread.at(item.id, end_ts, max(place, place_at(end_ts)))
        status = items.status_of(item, outlived_call=outlived_script)
        yield from _item_ended(spot, completion, status)
        if outlived_script and status != "denied":  # the probe may have shown it as background work
            yield TaskEnded(session=thread.session, task=item.id, ts=end_ts, status=status)


def _item_ended(spot: Spot, completion: Completion, status: CallOutcome) -> Iterator[Event]:
    item = completion.item
    child = items.child_of(item)
    if child:
        yield Spawned(session=spot["session"], key=spot["key"], child=child)
    yield CallEnded(
        **spot,
        status=status,
        result=items.result_of(item),
        exit_code=None if status == "interrupted" else item.exit_code,
        timing=Timing.MEASURED,
        waited=items.approved_ts(completion) is not None,
        task=child and (item.agent_path or child),
        patch=items.patch_of(item),
    )


def _correct_times(
    thread: Thread, call: Call, output: Output, ended: CallEnded, written_late: bool
) -> Iterator[Event]:
    """Corrects the start or the end of a call that has no item, from the wall time in its output."""
    if output.wall_ms is None or call.completed:
        return
    if written_late:
        spot = _spot(thread, call)
        spot["ts"] = max(ended.ts - output.wall_ms, thread.turn_ts)
        yield CallBegan(**spot, name=call.name, native_id=call.id, timing=Timing.INFERRED)
    elif call.queued and call.name == "exec_command" and call.ts + output.wall_ms + _HELD_BACK_MS < ended.ts:
        ended.ts, ended.timing = call.ts + _UNCOUNTED_MS + output.wall_ms, Timing.INFERRED


def _owner(item: Item, calls: list[Call]) -> Call | None:
    """Finds an item's call by id. It prefers a call that has no item yet, then one with the same command."""
    command = items.command_of(item)[:_COMMAND_CHARS]
    same_id = (call for call in calls if call.id == item.id)
    return min(same_id, key=lambda call: (call.completed, call.command != command), default=None)


def _spot(thread: Thread, call: Call) -> Spot:
    return thread.at(call.key, call.ts, call.place)


def _arguments(request: Request) -> Any:
    if isinstance(request.arguments, str):
        text = request.arguments
        return json_object(text) or ({} if text.strip() in ("", "{}") else text)
    return request.arguments or request.input or request.action or request.revised_prompt


def _command(arguments: Any) -> str:
    return text_of(member(arguments, "cmd"))[:_COMMAND_CHARS]


def _mcp_server(namespace: str | None) -> str | None:
    if namespace and namespace.startswith("mcp__"):
        return namespace.removeprefix("mcp__").removesuffix("__")
    return None
