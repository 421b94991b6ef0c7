"""Turns a session's messages, in order, into events.

A fork and an upgrade give records new ids but keep their times, so every key is made from a time. All that
a step holds is placed at the step's own time, which keeps it in its run when a prompt came meanwhile.
"""

import re
from collections import Counter
from collections.abc import Iterator
from copy import copy
from typing import Self

from msgspec import field
from msgspec.structs import replace

from runfall import events
from runfall.agents.fields import as_dict, as_integer, as_text
from runfall.agents.kit import Emitter, TurnTracker
from runfall.agents.opencode import calls
from runfall.agents.opencode.records import (
    Compaction,
    Idle,
    Info,
    Message,
    Note,
    Prompt,
    Shell,
    Step,
    Text,
    Tool,
    Usage,
)
from runfall.events import Event, Outcome, Timing
from runfall.model import Notice

# A model request takes this many places: the first half for its parts, the second for their results.
_REQUEST_PLACES = 200
_OWN_COMMAND = re.compile(
    r"The following (?:tool|shell command) was executed by the user"
    r'(?::\n<shell id="\w+" state="\w+" command="(?s:(.*?))">\n)?'
)
_UNTITLED = re.compile(r"(New|Child) [Ss]ession - \d{4}-\d\d-\d\dT")


def describe(info: Info) -> events.SessionSeen:
    return events.SessionSeen(
        session=info.id,
        title=info.title if info.title and not _UNTITLED.match(info.title) else None,
        cwd=info.directory or None,
        created_ts=info.created_ts,
        parent=info.parent or None,
        token=calls.child_link_key(info.parent, info.title) if info.parent else None,
        copied_from=info.forked_from or None,
    )


def task_end(session: str, note: Note) -> Iterator[Event]:
    if note.task:
        yield events.TaskEnded(session=session, task=note.task, ts=note.ts, status=note.outcome)


class SessionDecoder(Emitter, kw_only=True):
    """Decodes one session. `copy` takes a snapshot, from which a rewritten message is decoded again."""

    turns: TurnTracker = field(default_factory=TurnTracker)
    open_calls: tuple[str, ...] = ()  # their keys; a call's record holds its result, so none need pairing
    summary_key: str = ""  # of a compaction whose summary is still to come
    overflowed: bool = False  # that compaction follows a request that was too long
    replay_ts: int | None = None  # the next prompt from this time on is OpenCode's copy of the last one
    own_command: tuple[str, int, int] | None = None  # a note's key, time and place, until a call names it
    last_ts: int = 0
    same_ms: tuple[str, ...] = ()  # the kinds of the keys made for `last_ts`

    def __copy__(self) -> Self:
        return replace(self, places=copy(self.places), turns=copy(self.turns))

    def decode(self, message: Message) -> list[Event]:
        place = self.places.next(message.ts, count=_REQUEST_PLACES)
        match message:
            case Step():
                return list(self._step(message, place))
            case Prompt():
                return list(self._prompt(message, place))
            case Note():
                return list(self._note(message, place))
            case Compaction():
                return list(self._compaction(message, place))
            case Shell():
                return list(self._shell(message, place))
            case Idle():
                return list(self._idle(message, place))
            case _:
                return []

    def unknown_in(self, message: Message) -> list[events.Unknown]:
        found = [self.unknown(kind, name) for kind, name in message.unknown]
        return found + self.unknown_wrapper(message.text) if isinstance(message, Prompt) else found

    def _key(self, kind: str, ts: int) -> str:
        earlier = self.same_ms if ts == self.last_ts else ()
        self.last_ts, self.same_ms = ts, (*earlier, kind)
        return f"{kind}-{ts}-{earlier.count(kind)}"

    def _system(
        self, key: str, ts: int, place: int, text: str, notice: Notice | None = None
    ) -> Iterator[Event]:
        if text:
            yield replace(self.said(key, ts, "system", text, place), notice=notice)

    def _prompt(self, prompt: Prompt, place: int) -> Iterator[Event]:
        if self.replay_ts is not None and prompt.ts >= self.replay_ts:
            self.replay_ts = None
            return
        self.summary_key, self.own_command = "", None
        yield self.turns.prompted(self.at(self._key("prompt", prompt.ts), prompt.ts, place), prompt.text)
        if prompt.context:
            yield from self._system(self._key("note", prompt.ts), prompt.ts, place + 1, prompt.context)

    def _note(self, note: Note, place: int) -> Iterator[Event]:
        key, self.replay_ts = self._key("note", note.ts), None
        if note.wakes and not self.turns.is_open:
            self.turns.injected(self.at(key, note.ts, place), task=note.task or None)
        yield from task_end(self.session, note)
        # The person's own command is recorded as a call too, which has its output.
        own = _OWN_COMMAND.match(note.text)
        if not own:
            yield from self._system(key, note.ts, place + 1, note.text)
        elif own[1]:
            yield from self._system(key, note.ts, place + 1, f"! {own[1]}", "command")
        else:
            self.own_command = key, note.ts, place + 1

    def _compaction(self, compaction: Compaction, place: int) -> Iterator[Event]:
        key = self._key("summary", compaction.ts)
        self.summary_key, self.overflowed = key, compaction.overflowed
        if compaction.automatic:  # the run goes on after it
            self.turns.enter("working")
        yield from self._summarized(key, compaction.ts, place, compaction.summary)
        yield from self._spent(key, compaction.ts, place, compaction.usage, compaction.model, is_aside=True)

    def _shell(self, shell: Shell, place: int) -> Iterator[Event]:
        key = self._key("shell", shell.ts)
        if not self.turns.is_open:
            yield events.Woke(**self.at(key, shell.ts, place))
        yield from self._call(key, shell.tool, place + 1, shell.ts, None)
        if not self.turns.is_open and shell.tool.end_ts:
            yield events.TurnEnded(**self.at(key, shell.tool.end_ts, self.places.last))

    def _idle(self, idle: Idle, place: int) -> Iterator[Event]:
        key = self._key("idle", idle.ts)
        if self.turns.is_open:
            yield from self._system(key, idle.ts, place, idle.error, "error")
            yield events.TurnEnded(
                **self.at(key, idle.ts, place + 1), status=idle.outcome, error=idle.error or None
            )
        self.turns.enter("ended")

    def _step(self, step: Step, place: int) -> Iterator[Event]:
        key = self._key("step", step.ts)
        for call in self.open_calls:
            yield events.CallAbandoned(session=self.session, key=call)
        self.open_calls, self.replay_ts = (), None
        if step.is_summary:
            yield from self._summary(key, step, place)
            return
        yield from self.turns.replied(self, key, step.ts, place)
        if step.model or step.directory:
            model, cwd = step.model or None, step.directory or None
            yield events.SessionSeen(session=self.session, place=place, model=model, cwd=cwd)
        yield from self._spent(key, step.end_ts or step.ts, place, step.usage, step.model)
        yield from self._parts(key, step, place)
        if retry := step.retry:
            spot = self.at(key, step.ts, self.places.last)
            yield events.RequestFailed(
                **spot, attempt=retry.attempt, cause=retry.error or None, retry_ts=retry.ts
            )
        yield from self._step_end(key, step)

    def _summary(self, key: str, step: Step, place: int) -> Iterator[Event]:
        text = "\n\n".join(p.text for p in step.parts if isinstance(p, Text) and p.role == "assistant")
        yield from self._summarized(self.summary_key or key, step.ts, place, text)
        yield from self._spent(key, step.ts, place, step.usage, step.model, is_aside=True)
        if step.failure and self.turns.is_open:
            yield from self._step_end(key, step)
        elif self.overflowed and not step.failure:
            self.replay_ts = step.end_ts

    def _summarized(self, key: str, ts: int, place: int, summary: str) -> Iterator[Event]:
        if summary:
            yield events.Said(**self.at(key, ts, place), role="system", text=summary, notice="compaction")

    def _spent(
        self, key: str, ts: int, place: int, usage: Usage | None, model: str, *, is_aside: bool = False
    ) -> Iterator[Event]:
        if usage:
            yield events.Spent(
                **self.at(key, ts, place),
                input_tokens=usage.input,
                output_tokens=usage.output,
                cache_read_tokens=usage.cache_read,
                cache_write_tokens=usage.cache_write,
                cost_usd=usage.cost,
                model=model or None,
                context_tokens=0 if is_aside else None,
            )

    def _parts(self, step_key: str, step: Step, step_place: int) -> Iterator[Event]:
        names: Counter[str] = Counter()
        taken: Counter[int] = Counter()
        reply_places: dict[int, int] = {}
        known_ts = step.ts  # stands in where a part has no time
        for part in step.parts:
            name = part.role if isinstance(part, Text) else f"call-{part.id}"
            key = f"{step_key}-{name}-{names[name]}"
            names[name] += 1
            taken[part.request] += 1
            first_place = step_place + part.request * _REQUEST_PLACES
            self.places.last = first_place + _REQUEST_PLACES - 1
            place = first_place + min(taken[part.request], _REQUEST_PLACES // 2 - 3)
            if isinstance(part, Tool):
                yield from self._call(key, part, place, known_ts, reply_places.get(part.request))
                self.open_calls += (key,) if part.state == "open" else ()
                known_ts = max(known_ts, part.end_ts or 0)
            elif part.text.strip():
                known_ts = part.ts or known_ts
                yield self.said(key, known_ts, part.role, part.text, place)
                if part.role == "assistant":
                    reply_places[part.request] = place
            elif not step.end_ts:  # a text is stored empty as it begins, and whole as it ends
                yield events.ReplyBegan(**self.at(key, part.ts or known_ts, place))

    def _call(self, key: str, tool: Tool, place: int, known_ts: int, reply: int | None) -> Iterator[Event]:
        if self.own_command and (command := as_text(as_dict(tool.input).get("command"))):
            yield from self._system(*self.own_command, f"! {command}", "command")
            self.own_command = None
        ending = None if tool.state == "open" or calls.is_repair(tool) else calls.ending(tool)
        start_ts, timing = tool.start_ts, Timing.STORED
        is_erased = ending and ending.status == "interrupted" and start_ts == tool.end_ts
        if start_ts is None or is_erased:
            start_ts, timing = tool.seen_ts or known_ts, Timing.INFERRED
            start_ts = min(start_ts, tool.end_ts or start_ts)
        server, summary = calls.mcp_subject(tool)
        yield events.CallBegan(
            **self.at(key, start_ts, place),
            name=tool.name or "unknown",
            input=tool.input,
            native_id=tool.id or None,
            timing=timing,
            exec_ts=tool.exec_ts,
            reply_place=reply,
            mcp_server=server,
            summary=as_text(as_dict(tool.input).get("tool")) if tool.name == "invalid" else summary,
            asks_person=tool.name == "question",
        )
        child, token = calls.child(tool), calls.call_link_key(self.session, tool)
        if child or (token and (ending is None or ending.status != "denied")):
            yield events.Spawned(session=self.session, key=key, child=child, token=None if child else token)
        if ending:
            yield events.CallEnded(
                **self.at(key, tool.end_ts or start_ts, place + _REQUEST_PLACES // 2),
                status=ending.status,
                result=calls.result(tool),
                exit_code=as_integer(tool.metadata.get("exit")),
                timing=Timing.STORED if tool.end_ts else Timing.INFERRED,
                waited=ending.asked,
                task=calls.background_task(tool),
                patch=calls.patch(tool),
            )
        elif tool.state != "open":
            yield events.CallAbandoned(session=self.session, key=key)
        elif output := as_text(tool.metadata.get("output")):
            yield events.Printed(session=self.session, key=key, ts=tool.updated_ts or start_ts, text=output)

    def _step_end(self, key: str, step: Step) -> Iterator[Event]:
        """Infers the end of a run. Only 2.x records one, and not after a refusal."""
        tools = [part for part in step.parts if isinstance(part, Tool)]
        if not step.failure and any(map(calls.is_repair, tools)):
            # The process died after its last recorded time, perhaps long before the repair was written.
            times = (ts or 0 for call in tools for ts in (call.start_ts, call.exec_ts))
            yield self.turns.stopped(self.at(key, max(step.ts, *times), self.places.last), "interrupted")
            return
        if not (step.end_ts or step.failure):
            return
        refused = any(call.state == "error" and calls.ending(call).stops_turn for call in tools)
        status: Outcome = step.failure or ("interrupted" if refused else "ok")
        is_void = not (step.finish or step.parts)  # as after an overflow, which a compaction follows
        if status == "ok" and (step.finish == "tool-calls" or is_void):
            return
        # Some providers report a stop though they ask for tools, and OpenCode goes on all the same.
        certain = status != "ok" or not (step.finish == "unknown" or (step.finish and tools))
        self.turns.enter("stopped" if certain else "working")
        end_ts = step.end_ts or step.ts
        error = step.error if status == "error" else ""
        yield from self._system(f"{key}-error", end_ts, self.places.last - 1, error, "error")
        yield events.TurnEnded(
            **self.at(key, end_ts, self.places.last), status=status, certain=certain, error=error or None
        )
