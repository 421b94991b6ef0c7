"""One conversation in a transcript, a session's own or a subagent's: its turns, replies and calls."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from runfall.agents.claude_code import prompts, results, subagents
from runfall.agents.claude_code.call_keys import CallKeys
from runfall.agents.claude_code.records import Line, block_text, blocks_of, digest
from runfall.agents.fields import Json, as_count, as_text, member
from runfall.events import (
    CallBegan,
    Event,
    Outcome,
    Prompted,
    Said,
    SessionSeen,
    Spawned,
    Speaker,
    Spent,
    TaskEnded,
    TurnEnded,
    Undone,
    Woke,
    place_at,
)

_QUESTIONS = ("AskUserQuestion", "ExitPlanMode")
_FINAL_STOPS = ("end_turn", "stop_sequence", "refusal")
_TOGETHER_MS = 2000  # lines this close came to the model as one input
_REWINDABLE = 24  # prompts


class Cue(Struct, array_like=True):
    """A line that begins a turn only if the model answers it."""

    key: str
    ts: int
    place: int
    command: str = ""


class Conversation(Struct, kw_only=True, omit_defaults=True):
    session: str
    # `stopped` may go on, as when a hook objects. After `closed`, any reply belongs to a new turn.
    phase: Literal["asked", "working", "stopped", "closed"] = "closed"
    phase_ts: int = 0
    turn: str = ""
    cue: Cue | None = None
    model: str = ""
    reply: str = ""  # the id of the latest reply, whose blocks come one to a line
    reply_place: int | None = None
    reply_tokens: int = -1
    lineage: list[tuple[str, str]] = []  # the latest prompts, each with the line that it followed
    prompt_ts: int = 0
    calls: CallKeys = field(default_factory=CallKeys)
    stamps: dict[int, int] = {}  # how many places each of the latest milliseconds has given out

    def place(self, ts: int) -> int:
        nth = self.stamps.get(ts, 0)
        self.stamps[ts] = nth + 1
        if len(self.stamps) > 4:
            del self.stamps[next(iter(self.stamps))]
        return place_at(ts, nth)

    def say(self, key: str, ts: int, role: Speaker, words: str) -> Said:
        return Said(session=self.session, key=key, ts=ts, place=self.place(ts), role=role, text=words)

    def typed_mid_turn(self, ts: int, words: str) -> Said:
        """The queue and an attachment may both tell of it, and share no id."""
        return self.say(f"{self.turn} {digest(words.strip())}", ts, "user", words)

    def tasks_ended(self, ts: int, notification: str) -> Iterator[Event]:
        for task, status in prompts.notices(notification):
            if status:
                yield TaskEnded(session=self.session, task=task, ts=ts, status=status)

    def user(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        blocks = blocks_of(member(line.message, "content"))
        others = [block for block in blocks if block.get("type") != "tool_result"]
        answers = len(others) < len(blocks)
        for block in blocks:
            if block.get("type") == "tool_result":
                call = self.calls.answered(as_text(block.get("tool_use_id")))
                yield from results.events(self.session, call, line, block, ts, self.place(ts))
        if not others:
            return
        kind, words = prompts.classify(line, others)
        if kind == "prompt" and not answers:
            yield from self._prompt(line, key, ts, words)
            if (attached := prompts.attached(others)) and attached != words:
                yield self.say(key, ts, "user", attached)
        elif kind == "notification":
            yield from self._notification(line, key, ts, words)
        elif kind != "noise":
            yield from self._aside(kind, key, ts, words)

    def assistant(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        message = line.message
        blocks = blocks_of(member(message, "content"))
        model, stop = as_text(message.get("model")), message.get("stop_reason")
        if line.is_api_error_message:
            yield self.say(key, ts, "system", "\n".join(map(block_text, blocks)))
            if stop != "tool_use":
                yield self._end(key, ts, "error")
            return
        if model == "<synthetic>":
            return
        if (reply := as_text(message.get("id")) or key) != self.reply:
            self.reply, self.reply_place, self.reply_tokens = reply, None, -1
            yield from self._wake_if_unprompted(key, ts)
        if model and model != self.model:
            self.model = model
            yield SessionSeen(session=self.session, model=model)
        self._enter("working", ts)
        if isinstance(usage := message.get("usage"), dict):
            yield from self._spent(usage, ts)
        for nth, block in enumerate(blocks):
            yield from self._block(line, block, f"{key} {nth}" if nth else key, ts)
        kinds = [block.get("type") for block in blocks]
        if stop != "tool_use" and "tool_use" not in kinds and ("text" in kinds or not blocks):
            self._enter("stopped", ts)
            certain = stop in _FINAL_STOPS
            yield TurnEnded(session=self.session, key=key, ts=ts, place=self.place(ts), certain=certain)

    def system(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        if line.subtype == "turn_duration":
            if self.phase != "closed":
                yield self._end(key, ts, "ok")
        elif line.subtype == "api_error":
            status = as_count(member(line.error, "status"))
            words = f"API error {status}" if status else "The API did not answer"
            yield self.say(key, ts, "system", f"{words}; retry {as_count(line.retry_attempt) or 1}")
        elif words := prompts.plain(as_text(line.content)):
            yield self.say(key, ts, "system", words)

    def _enter(self, phase: Literal["asked", "working", "stopped", "closed"], ts: int) -> None:
        self.phase, self.phase_ts, self.cue = phase, ts, None

    def _end(self, key: str, ts: int, status: Outcome) -> TurnEnded:
        self._enter("closed", ts)
        return TurnEnded(session=self.session, key=key, ts=ts, place=self.place(ts), status=status)

    def _prompt(self, line: Line, key: str, ts: int, words: str) -> Iterator[Event]:
        self.turn = digest(key)
        self._enter("asked", ts)
        yield Prompted(session=self.session, key=self.turn, ts=ts, place=self.place(ts), text=words)
        if ts > self.prompt_ts and (parent := as_text(line.parent_uuid)):
            self.prompt_ts = ts
            yield from self._rewind_to(digest(parent))

    def _rewind_to(self, parent: str) -> Iterator[Event]:
        """A prompt that follows the same line as an earlier one replaces that one and all since."""
        parents = [each for each, _ in self.lineage]
        kept = parents.index(parent) if parent in parents else len(parents)
        for _, turn in self.lineage[kept:]:
            if turn != self.turn:
                yield Undone(session=self.session, key=turn)
        self.lineage = [*self.lineage[:kept], (parent, self.turn)][-_REWINDABLE:]

    def _notification(self, line: Line, key: str, ts: int, words: str) -> Iterator[Event]:
        yield from self.tasks_ended(ts, words)
        joins_input = self.phase == "asked" and ts - self.phase_ts < _TOGETHER_MS
        if not joins_input and not (line.is_meta and self.phase == "working"):
            task = next((task for task, _ in prompts.notices(words)), None)
            self.turn = digest(key)
            self._enter("asked", ts)
            yield Woke(session=self.session, key=self.turn, ts=ts, place=self.place(ts), task=task)
        yield self.say(key, ts, "system", words)

    def _aside(self, kind: prompts.Kind, key: str, ts: int, words: str) -> Iterator[Event]:
        if self.cue and kind == "output":
            self.cue.command = ""  # it ran here, so a reply is no answer to it
        at_rest = self.phase == "closed" or (self.phase == "stopped" and kind in ("command", "shell"))
        if at_rest and (self.cue is None or kind == "command" or ts - self.cue.ts > _TOGETHER_MS):
            self.cue = Cue(key, ts, self.place(ts), words if kind == "command" else "")
        if words:
            yield self.say(key, ts, "user" if kind == "prompt" else "system", words)
        if kind == "interrupt":
            yield self._end(key, ts, "interrupted")

    def _wake_if_unprompted(self, key: str, ts: int) -> Iterator[Event]:
        if ts < self.phase_ts or not (self.cue or self.phase == "closed"):
            return
        cue = self.cue or Cue(key, ts, self.place(ts))
        self.turn = digest(cue.key)
        if cue.command:
            yield Prompted(session=self.session, key=self.turn, ts=cue.ts, place=cue.place, text=cue.command)
        else:
            yield Woke(session=self.session, key=self.turn, ts=cue.ts, place=cue.place)

    def _spent(self, usage: Json, ts: int) -> Iterator[Event]:
        if (output := as_count(usage.get("output_tokens"))) > self.reply_tokens:
            self.reply_tokens = output
            yield Spent(
                session=self.session,
                key=self.reply,
                ts=ts,
                place=self.place(ts),
                input_tokens=as_count(usage.get("input_tokens")),
                output_tokens=output,
                cache_read_tokens=as_count(usage.get("cache_read_input_tokens")),
                cache_write_tokens=as_count(usage.get("cache_creation_input_tokens")),
            )

    def _block(self, line: Line, block: Json, key: str, ts: int) -> Iterator[Event]:
        kind = block.get("type")
        if kind == "tool_use":
            yield from self._call(line, block, ts)
        elif kind in ("thinking", "redacted_thinking"):
            if words := as_text(block.get("thinking")):
                yield self.say(key, ts, "thinking", words)
        elif (words := block_text(block)).strip():
            said = self.say(key, ts, "assistant", words)
            self.reply_place = said.place
            yield said

    def _call(self, line: Line, block: Json, ts: int) -> Iterator[Event]:
        call_id, name, arguments = as_text(block.get("id")), as_text(block.get("name")), block.get("input")
        if not (call_id and name):
            raise ValueError("a call has no id or no name")
        key = self.calls.asked(call_id, self.reply, name, arguments)
        yield CallBegan(
            session=self.session,
            key=key,
            ts=ts,
            place=self.place(ts),
            name=name,
            input=arguments,
            native_id=call_id,
            reply_place=self.reply_place,
            asks_person=name in _QUESTIONS,
        )
        if name in subagents.TOOLS and (prompt := as_text(member(arguments, "prompt"))):
            yield Spawned(
                session=self.session, key=key, token=subagents.token(as_text(line.session_id), prompt)
            )
