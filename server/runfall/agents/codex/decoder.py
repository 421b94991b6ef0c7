"""Turns the lines of one rollout into events.

Legacy and paginated rollouts differ in their event lines, but hold the same lines for what the model was
sent and what it said. So replies, thoughts and calls are taken from those, and prompts and times from events.
"""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from msgspec import field

from runfall.agents.codex import items, records, subagents, texts
from runfall.agents.codex.calls import Calls
from runfall.agents.codex.history import History, Replay
from runfall.agents.codex.thread import Thread
from runfall.agents.codex.turns import Turns
from runfall.agents.codex.usage import Usage
from runfall.agents.fields import Json, as_text, member
from runfall.agents.kit import ResultFields
from runfall.events import Event, Rewound, SessionSeen, TaskEnded, TurnEnded, Woke
from runfall.tail.reader import TOO_LARGE, Decoder

_LINE_TYPES = ("session_meta", "turn_context", "event_msg", "response_item", "compacted")
# These hold nothing that runfall shows, or only what other lines hold too.
_IGNORED_LINES = (
    "inter_agent_communication_metadata",
    "retained_context",
    "token_usage_record",
    "world_state",
)
_IGNORED_EVENTS = (
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "context_compacted",
    "sub_agent_activity",
)
_IGNORED_MODEL_ITEMS = ("additional_tools",)
_IGNORED_ITEMS = ("AgentMessage", "Reasoning", "ContextCompaction")
_WRITES_CALLS_AT_ONCE = (0, 98)  # the earliest release known to write a call before it has ended
_RESULT_FIELDS = ResultFields(kind=("type", r"\w+_output"), call_id="call_id")


class RolloutDecoder(Decoder, kw_only=True):
    record_type: ClassVar[Any] = records.Line

    thread: Thread
    follows_revert: bool = False  # from the file's name, the only sign of a revert of the first turn
    is_hidden: bool = False
    history: History = field(default_factory=History)
    turns: Turns = field(default_factory=Turns)
    calls: Calls = field(default_factory=Calls)
    usage: Usage = field(default_factory=Usage)
    replay: Replay = field(default_factory=Replay)

    def format(self) -> str:
        return self.history.format

    def decode(self, record: records.Line) -> Iterable[Event]:
        events = list(self._decode(record))
        if self.is_hidden:  # empty turns are not shown, and they replace the rows of an older reader
            return [event for event in events if isinstance(event, Woke | TurnEnded)]
        return events

    def refused(self, head: bytes, tail: bytes) -> Iterable[Event]:
        result = _RESULT_FIELDS.recover(head, tail)
        if not (result and result.ts and self.thread.session) or self.history.skipping or self.is_hidden:
            return ()
        return self.calls.answered(self.thread, result.call_id, TOO_LARGE, result.ts)

    def _decode(self, record: records.Line) -> Iterable[Event]:
        payload, ts = record.payload, record.ts
        if record.type == "session_meta":
            return self._header(records.read(payload, records.Header), record)
        if not self.thread.session or not (self.history.format or record.type in _LINE_TYPES):
            raise ValueError("not a line of a rollout")
        if record.type not in _LINE_TYPES:
            return () if record.type in _IGNORED_LINES else [self.thread.unknown("record", record.type)]
        self.thread.ordinal = record.ordinal
        if self.history.is_inherited(record):
            self.usage.inherit(payload)
            return ()
        if self.replay.repeats(record, ts):
            return ()
        self.thread.places.tick(ts)
        if record.type == "event_msg":
            return self._event(payload, ts)
        if record.type == "response_item":
            return self._model_item(payload, ts)
        if record.type == "compacted":
            return [self.thread.compacted(self.thread.next_key("system"), ts)]
        context = records.read(payload, records.TurnContext)
        self.thread.model = context.model or self.thread.model
        return [SessionSeen(session=self.thread.session, model=context.model, cwd=context.cwd)]

    def _header(self, header: records.Header, line: records.Line) -> Iterator[Event]:
        """The first header describes the file. A later one begins history that was copied into it."""
        self.turns.origin = header.id
        if self.history.format:
            self.history.note_copy(header)
            return
        self.thread.session, self.thread.release = header.id, header.cli_version
        self.history.begin(header, line)
        self.is_hidden, self.turns.delegated = header.is_reviewer, header.is_delegated
        self.calls.written_late = (header.release or _WRITES_CALLS_AT_ONCE) < _WRITES_CALLS_AT_ONCE
        self.usage.continues = bool(header.forked_from_id or header.history_base or header.parent)
        path = header.spawn_fact("agent_path")
        yield SessionSeen(
            session=header.id,
            cwd=header.cwd,
            git_branch=header.git.branch if header.git else None,
            created_ts=line.ts,
            parent=header.parent,
            token=subagents.link_key(header.parent, path) if header.parent and path else None,
            copied_from=None if header.parent else header.forked_from_id,
        )
        if line.ordinal is not None and (header.history_base or self.follows_revert):
            yield Rewound(session=header.id, ordinal=line.ordinal, ts=line.ts)

    def _event(self, payload: Json, ts: int) -> Iterator[Event]:
        thread = self.thread
        match payload["type"]:
            case "token_count":
                self.calls.end_reply()
                yield from self.usage.counted(thread, payload, ts, self.turns.answered, self.history.migrated)
            case "item_completed":
                yield from self._item(payload, ts)
            case "task_started" | "turn_started":
                yield from self.calls.end_turn(thread, ts)
                yield from self.turns.started(thread, records.read(payload, records.TurnMarker), ts)
            case "task_complete" | "turn_complete" | "turn_aborted":
                yield from self.calls.end_turn(thread, ts)
                yield from self.turns.ended(thread, records.read(payload, records.TurnMarker), ts)
            case "user_message":
                yield from self._prompt(texts.typed_text(payload["message"]), ts)
            case "patch_apply_end" | "mcp_tool_call_end":
                completion = items.from_legacy(records.read(payload, records.LegacyEnd))
                yield from self.calls.completed(thread, completion, ts)
            case "thread_rolled_back":
                yield from self.turns.roll_back(thread, records.read(payload, records.Rollback).num_turns)
            case "thread_settings_applied":  # a compaction may use the model before any `turn_context`
                thread.model = as_text(member(payload.get("thread_settings"), "model")) or thread.model
            case "thread_goal_updated":
                self.turns.goal.update(payload.get("goal"), between_turns=not self.turns.marked)
            case "thread_name_updated":
                yield SessionSeen(
                    session=thread.session, title=texts.text_of(payload.get("thread_name")) or None
                )
            case kind if kind not in _IGNORED_EVENTS:
                yield thread.unknown("record", f"event_msg/{kind}")

    def _item(self, payload: Json, ts: int) -> Iterable[Event]:
        match payload["item"]:
            case {"type": "UserMessage", "content": content}:
                return self._prompt(texts.prompt_of(content), ts)
            case {"type": "SubAgentActivity", "kind": "completed", "agent_path": str(path)}:
                return [TaskEnded(session=self.thread.session, task=path, ts=ts)]
            case {"type": kind} if kind in _IGNORED_ITEMS:
                return ()
        completion = records.read(payload, records.Completion)
        late = self.turns.marked and completion.turn_id not in (None, self.thread.turn)
        events = list(self.calls.completed(self.thread, completion, ts, late=late))
        if completion.item.type not in items.TYPES:
            events.append(self.thread.unknown("record", f"item_completed/{completion.item.type}"))
        return events

    def _prompt(self, text: str, ts: int) -> Iterator[Event]:
        if not self.turns.marked:  # without markers, only a prompt shows that the last turn is over
            yield from self.calls.end_turn(self.thread, ts)
        yield from self.turns.prompt(self.thread, text, ts)

    def _model_item(self, payload: Json, ts: int) -> Iterable[Event]:
        kind: str = payload["type"]
        if kind.endswith("_call"):
            self.turns.answered = True
            return self.calls.requested(self.thread, records.read(payload, records.Request), ts)
        if kind.endswith("_output"):
            answer = records.read(payload, records.Response)
            output = answer.tools if answer.output is None else answer.output
            self.turns.goal.note_output(output)
            return self.calls.answered(self.thread, answer.call_id, output, ts) if answer.call_id else ()
        if kind in ("message", "reasoning", "agent_message"):
            self.calls.end_reply()
            return self.turns.message(self.thread, records.read(payload, records.Message), ts)
        return (
            () if kind in _IGNORED_MODEL_ITEMS else [self.thread.unknown("record", f"response_item/{kind}")]
        )
