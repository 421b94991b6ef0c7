"""Decodes a chat. A reply is written again, whole and under its id, each time that it changes."""

import re
import zlib
from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from runfall.agents.fields import as_count, as_dict, as_dicts, as_list, as_text, epoch_ms, member
from runfall.agents.gemini.records import KNOWN_PARTS, Line, ToolCall, text_of
from runfall.agents.gemini.reopening import SUMMARY, Reopening
from runfall.agents.gemini.results import read_result
from runfall.agents.kit import CallTracker, Emitter, TrackedCall, TurnTracker, remember
from runfall.events import CallBegan, CallEnded, Event, SessionSeen, Spawned, Spent, Timing, TurnEnded, Undone
from runfall.tail.reader import Decoder

_FOLDER = re.compile(r"\*\*Workspace Directories:\*\*\s+- (.+)")
_HOOK_CONTEXT = re.compile(r"<hook_context>.*?</hook_context>", re.DOTALL)
_OWN_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced[^`]*```\n(.*)\n```", re.DOTALL
)
_INJECTED = ("Please continue.", "System: ")
_REMEMBERED_REPLIES = 8
_REMEMBERED_PROMPTS = 64


class ChatDecoder(Decoder, Emitter):
    record_type: ClassVar[Any] = Line

    parent: str = ""  # for a subagent
    sent: tuple[str, int] = ("", 0)  # the key and the time of the latest message in the user's role
    reopening: Reopening = field(default_factory=Reopening)
    turns: TurnTracker = field(default_factory=TurnTracker)
    calls: CallTracker[TrackedCall] = field(default_factory=CallTracker)
    # The place of each recent reply's text.
    replies: dict[str, int] = field(default_factory=dict)
    # The keys of the recent prompts, for a rewind.
    prompts: list[str] = field(default_factory=list)

    def knows(self, line: Line) -> bool:
        return bool(line.session_id and line.start_time) or line.type == "gemini"

    def decode(self, record: Line) -> Iterator[Event]:
        for line in self.reopening.without_copies(record):
            yield from self._line(line)

    def _line(self, line: Line) -> Iterator[Event]:
        if line.id:
            yield from self._message(line, line.id)
        elif line.session_id:
            self.session = line.session_id
            cwd = as_text(next(iter(as_list(line.directories)), None)) or None
            created_ts, parent = epoch_ms(line.start_time), self.parent or None
            yield SessionSeen(session=self.session, cwd=cwd, created_ts=created_ts, parent=parent)
        elif line.rewind_to:
            yield from self._rewind(line.rewind_to)
        elif line.changes is not None:
            # A subagent's summary is its answer, which its last call holds too.
            if (title := as_text(member(line.changes, "summary"))) and not self.parent:
                yield SessionSeen(session=self.session, title=title)
        elif line.patch is None:
            yield self.unknown("record", line.type)

    def _message(self, line: Line, key: str) -> Iterator[Event]:
        ts = epoch_ms(line.timestamp)
        if ts is None:
            raise ValueError("a message has no time")
        for part in as_dicts(line.content):
            if KNOWN_PARTS.isdisjoint(part):
                yield self.unknown("block", next(iter(part), None))
        if line.type == "user":
            self.sent = (key, ts)
            yield from self._user(key, ts, text_of(line.display_content or line.content))
        elif line.type == "gemini":
            if line.model:  # without one, the CLI made it up to keep the roles alternating
                yield from self._reply(line, key, ts)
        elif line.type == SUMMARY:
            yield self.compacted(key, ts, text_of(line.content))
        elif line.type in ("info", "warning", "error"):
            yield from self._notice(line.type, key, ts, text_of(line.content))
        else:
            yield self.unknown("record", line.type)

    def _user(self, key: str, ts: int, text: str) -> Iterator[Event]:
        """Results are repeated in the user's role. They have no text, so they give nothing here."""
        text = _HOOK_CONTEXT.sub("", text).strip()
        if text.startswith("<session_context>"):
            if folder := _FOLDER.search(text):
                yield SessionSeen(session=self.session, cwd=folder[1])
        elif ran := _OWN_COMMAND.fullmatch(text):
            yield self.notice(key, ts, "command", f"!{ran[1]}")
            yield self.notice(f"{key}:output", ts, "output", ran[2])
        elif text.startswith(_INJECTED):
            yield self.said(key, ts, "system", text)
        elif text:
            yield from self.unknown_wrapper(text)
            if self.parent and not self.prompts:
                yield SessionSeen(session=self.session, token=_token(self.parent, text))
            self.prompts = [*self.prompts, key][-_REMEMBERED_PROMPTS:]
            yield self.turns.prompted(self.turn_at(key, ts), text, by_person=not self.parent)

    def _notice(self, kind: str, key: str, ts: int, text: str) -> Iterator[Event]:
        if text == "Request cancelled." and self.turns.is_open:
            yield self.turns.stopped(self.at(key, ts), "interrupted")
        elif kind == "warning":
            yield self.said(key, ts, "system", text)
        elif kind == "error":
            yield self.notice(key, ts, "error", text)
            if self.turns.is_open:
                yield self.turns.stopped(self.at(key, ts), "error", error=text)

    def _rewind(self, key: str) -> Iterator[Event]:
        if key == self.sent[0] and self.turns.is_open:
            # The CLI takes back a request that failed or was cancelled. Only its interface then says which.
            yield TurnEnded(**self.at(*self.sent), status="error", certain=False)
            return
        first = self.prompts.index(key) if key in self.prompts else len(self.prompts)
        for prompt in self.prompts[first:]:
            yield Undone(session=self.session, key=prompt)
        del self.prompts[first:]

    def _reply(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        text, calls = text_of(line.content, "").strip(), line.tool_calls or []
        if key not in self.replies:
            yield from self._new_reply(line, key, ts, text)
            if text and not calls:  # a reply's calls are added to it a moment after its text
                yield self.turns.stopped(self.at(key, ts), certain=False)
        if tokens := as_dict(line.tokens):
            cached = as_count(tokens.get("cached"))
            yield Spent(
                **self.at(key, ts, self.replies[key]),
                input_tokens=max(as_count(tokens.get("input")) - cached, 0) + as_count(tokens.get("tool")),
                output_tokens=as_count(tokens.get("output")) + as_count(tokens.get("thoughts")),
                cache_read_tokens=cached,
                model=line.model,
            )
        for call in calls:
            is_new = not any(known.reply == key for known in self.calls.with_id(call.id))
            tracked = self.calls.begin(TrackedCall(id=call.id, name=call.name, reply=key))
            if is_new:
                yield from self._began(call, tracked, ts, self.replies[key] if text else None)
            if not tracked.answered_ts:
                yield from self._ended(call, tracked, ts, alone=len(calls) == 1)

    def _new_reply(self, line: Line, key: str, ts: int, text: str) -> Iterator[Event]:
        yield from self.turns.replied(self, key, ts)
        yield from self.use_model(line.model)
        thoughts = (
            f"{as_text(thought.get('subject'))}\n{as_text(thought.get('description'))}".strip()
            for thought in as_dicts(line.thoughts)
        )
        if thinking := "\n\n".join(thoughts):
            yield self.said(f"{key}:thought", ts, "thinking", thinking)
        remember(self.replies, key, self.places.next(ts), _REMEMBERED_REPLIES)
        if text:
            yield self.said(key, ts, "assistant", text, self.replies[key])

    def _began(
        self, call: ToolCall, tracked: TrackedCall, ts: int, text_place: int | None
    ) -> Iterator[Event]:
        self.turns.enter("working")
        yield CallBegan(
            **self.at(tracked.key, ts),
            name=call.name,
            input=call.args,
            native_id=call.id,
            reply_place=text_place,
            mcp_server=call.name.split("_")[1] if call.name.startswith("mcp_") else None,
            asks_person=call.name in ("ask_user", "exit_plan_mode"),
            polls=str(member(call.args, "pid")) if call.name == "read_background_output" else None,
        )
        if call.name == "invoke_agent":  # the subagent's id comes only with the result
            token = _token(self.session, as_text(member(call.args, "prompt")))
            yield Spawned(session=self.session, key=tracked.key, token=token)

    def _ended(self, call: ToolCall, tracked: TrackedCall, asked_ts: int, *, alone: bool) -> Iterator[Event]:
        if (result := read_result(call)) is None:
            return
        ts = tracked.answered_ts = epoch_ms(call.timestamp) or asked_ts
        if call.agent_id:
            yield Spawned(session=self.session, key=tracked.key, child=call.agent_id)
        yield CallEnded(
            **self.at(tracked.key, ts),
            status=result.status,
            result=result.text or None,
            exit_code=result.exit_code,
            task=result.task,
            patch=as_text(member(call.result_display, "fileDiff")) or None,
            timing=Timing.STORED if alone else Timing.INFERRED,
        )
        if call.name == "complete_task" and result.status == "ok":
            yield self.turns.ended(self.at(tracked.key, ts))


def _token(parent: str, prompt: str) -> str:
    return f"{parent}:{zlib.crc32(prompt.strip().encode(errors='replace')):x}"
