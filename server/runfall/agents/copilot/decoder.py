"""Decodes `events.jsonl`, which holds a session and all of its subagents."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from msgspec import Struct, field

from runfall.agents.copilot.conversation import HANDLERS, Conversation
from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.kit import ResultFields
from runfall.events import Event, Presence, SessionSeen, Spawned
from runfall.tail.reader import TOO_LARGE, Decoder

_RESULT_FIELDS = ResultFields(kind=("type", r"tool\.execution_complete"), call_id="toolCallId")
_FAMILIES = ("session.", "user.", "assistant.", "tool.")
# The events that add nothing to what others say. Each entry is the start of a type.
_BOOKKEEPING = """
    assistant.fusion_ external_tool. hook. human_response. mcp. model. permission. skill. system.message
    session.auto session.binary_asset session.canvas. session.compaction_start session.completion_receipt
    session.fusion_ session.mode session.permission session.plan_changed session.remote_ session.request_
    session.schedule_ session.session_limits session.truncation session.usage_checkpoint session.workspace_
    session.warning subagent.configured subagent.deselected subagent.selected tool_search.
"""
_IGNORED = tuple(_BOOKKEEPING.split())


class Record(Struct, rename="camel", gc=False):
    type: str = ""
    id: str = ""
    timestamp: Any = None
    agent_id: str | None = None  # of the subagent that the event belongs to
    data: Any = None


class EventDecoder(Decoder):
    record_type: ClassVar[Any] = Record

    session: str
    release: str = ""
    cwd: str | None = None
    # Those of the session and of its working subagents.
    conversations: dict[str, Conversation] = field(default_factory=dict)

    def knows(self, record: Record) -> bool:
        return record.type.startswith(_FAMILIES) and isinstance(record.data, dict)

    def decode(self, record: Record) -> Iterator[Event]:
        if not (self.session or self.knows(record)):
            return
        data, ts = as_dict(record.data), epoch_ms(record.timestamp)
        if record.type == "session.start":
            self.session = self.session or as_text(data.get("sessionId"))
            self.release = as_text(data.get("copilotVersion"))
        if not (ts and record.id and self.session):
            raise ValueError("an event has no time, no id or no session")
        conversation = self._conversation(record.agent_id or self.session)
        match record.type:
            case "session.start":
                yield self._context(self.session, as_dict(data.get("context")), created_ts=ts)
            case "session.resume":
                yield self._context(self.session, as_dict(data.get("context")))
                yield Presence(session=self.session, ts=ts, state="unknown")
            case "session.context_changed":
                yield self._context(conversation.session, data)
            case "session.shutdown":
                yield Presence(session=self.session, ts=ts, state="gone")
            case "subagent.started" if record.agent_id:
                yield from self._spawned(record.agent_id, data, ts)
            case "subagent.completed" | "subagent.failed" if record.agent_id:
                yield from self.conversations.pop(record.agent_id).finished(record.id, ts, data)
            case kind if kind in HANDLERS:
                yield from HANDLERS[kind](conversation, record.id, ts, data)
            case kind if not kind.startswith(_IGNORED):
                yield conversation.unknown("record", kind)

    def refused(self, head: bytes, tail: bytes) -> Iterable[Event]:
        result = _RESULT_FIELDS.recover(head, tail)
        if not (result and result.ts and self.session):
            return ()
        data = {
            "toolCallId": result.call_id,
            "success": b'"success":false' not in head,
            "result": {"content": TOO_LARGE},
        }
        return list(self._caller(result.call_id).ended(data, result.ts))

    def _conversation(self, session: str) -> Conversation:
        if session not in self.conversations:
            self.conversations[session] = Conversation(session=session, release=self.release)
        return self.conversations[session]

    def _caller(self, call_id: str) -> Conversation:
        """The conversation in which this call is open."""
        for conversation in reversed(self.conversations.values()):
            if any(call.is_open for call in conversation.calls.with_id(call_id)):
                return conversation
        return self._conversation(self.session)

    def _spawned(self, child: str, data: Json, ts: int) -> Iterator[Event]:
        call_id = as_text(data.get("toolCallId"))
        parent = self._caller(call_id)
        yield SessionSeen(session=child, parent=parent.session, cwd=self.cwd, created_ts=ts)
        if call := parent.calls.match(call_id):
            call.task = child if data.get("executionMode") == "background" else None
            yield Spawned(session=parent.session, key=call.key, child=child)

    def _context(self, session: str, context: Json, created_ts: int | None = None) -> SessionSeen:
        self.cwd, branch = as_text(context.get("cwd")) or self.cwd, as_text(context.get("branch")) or None
        return SessionSeen(session=session, cwd=self.cwd, git_branch=branch, created_ts=created_ts)
