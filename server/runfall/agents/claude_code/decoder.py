"""Decodes a transcript: finds the conversation that each line belongs to, and the facts of its session."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from runfall.agents.claude_code import background, prompts, releases, subagents
from runfall.agents.claude_code.conversation import Conversation
from runfall.agents.claude_code.queue import Queue
from runfall.agents.claude_code.records import (
    Attachment,
    Line,
    Message,
    Progress,
    blocks_of,
    content_text,
    message_of,
)
from runfall.agents.fields import as_dollars, as_text, epoch_ms, member
from runfall.agents.kit import ResultFields
from runfall.events import CallBegan, CallEnded, Event, SessionSeen, Spawned, Timing, Unknown, place_at
from runfall.tail.reader import TOO_LARGE, Decoder

_TIMED = ("user", "assistant", "system", "attachment", "progress", "call-started", "queue-operation")
_UNTIMED = ("custom-title", "ai-title", "cost-state")
_WITHOUT_SESSION = ("summary", "file-history-snapshot")
_BOOKKEEPING = (
    *_WITHOUT_SESSION,
    "agent-name",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "declined-call",
    "file-history-delta",
    "last-prompt",
    "mode",
    "permission-mode",
    "tools-used",
)
_MAX_SIDECHAINS = 32  # running at once in one file
_MAX_ORIGINS = 32
_RECENT_UUIDS = 12  # how far back in its sidechain a line's parent can be
_MAX_HELD_LINES = 4
_FORKED = "Forked from its parent, with the conversation so far"

_RESULT_FIELDS = ResultFields(kind=("type", "tool_result"), call_id="tool_use_id", failed="is_error")


class Sidechain(Struct, kw_only=True, omit_defaults=True):
    """A subagent's lines. Claude Code also runs subagents for itself, such as warm-ups, which stay hidden."""

    conversation: Conversation
    agent: str  # its id
    recent_uuids: list[str] = []  # where lines have no agent id, `parentUuid` ties them together
    visibility: Literal["unknown", "shown", "hidden"] = "unknown"
    held: list[Line] = []  # read while its visibility was unknown


class TranscriptDecoder(Decoder):
    record_type: ClassVar[type] = Line

    file_id: str  # from the file's name
    named: bool = True  # if not, the file was renamed and its lines name the session
    agent: str = ""  # the subagent's id, if this is a subagent's own file
    workflow: str = ""  # the run of the workflow that this subagent is part of
    is_fork: bool = False  # this subagent goes on from its parent's conversation
    release: str = ""
    main: Conversation | None = None
    sidechains: list[Sidechain] = field(default_factory=list)
    queue: Queue = field(default_factory=Queue)
    origins: list[str] = field(default_factory=list)  # the sessions that this one was forked from
    has_custom_title: bool = False
    ts: int = 0  # of the latest line that had one

    def knows(self, line: Line) -> bool:
        return bool(line.session_id) or line.type in _TIMED or line.type in _WITHOUT_SESSION

    def decode(self, line: Line) -> Iterable[Event]:
        if line.version != self.release:
            self.release = as_text(line.version) or self.release
        if line.type in _TIMED:
            self.ts = epoch_ms(line.timestamp) or self.ts
            if not self.ts:
                raise ValueError("no line so far has a time")
            if line.is_sidechain or self.agent:
                return self._in_sidechain(self._sidechain(line), line)
            return self._in_main(self._main(line), line)
        if line.type in _UNTIMED:
            return () if self.agent else self._title_or_cost(line, self._main(line).session)
        if line.type == "api-request":
            return self._request(line)
        if line.type == "fork-context-ref":
            self.is_fork = True
        elif line.type not in _BOOKKEEPING and (self.ts or line.session_id):
            name = as_text(line.type) or "(unnamed)"
            return [Unknown(session=self.file_id, kind="record", name=name, release=self.release)]
        return ()

    def refused(self, head: bytes, tail: bytes) -> Iterator[Event]:
        conversation = self.main
        if self.sidechains and (self.agent or b'"isSidechain":true' in head):
            latest = self.sidechains[-1]
            conversation = latest.conversation if latest.visibility == "shown" else None
        if conversation and (result := _RESULT_FIELDS.recover(head, tail)):
            ts = result.ts or self.ts
            yield CallEnded(
                session=conversation.session,
                key=conversation.calls.answer(result.call_id, ts),
                ts=ts,
                timing=Timing.STORED if result.ts else Timing.INFERRED,
                status="error" if result.failed else "ok",
                result=TOO_LARGE,
            )

    def _request(self, line: Line) -> Iterator[Event]:
        conversation = None
        if agent := as_text(line.agent_id) or self.agent:
            shown = (each for each in self.sidechains if each.visibility == "shown")
            conversation = next((each.conversation for each in shown if each.agent == agent), None)
        else:
            conversation = self._main(line)
        if conversation and (ts := epoch_ms(line.timestamp)):
            yield from conversation.requested(line, ts)

    def _main(self, line: Line) -> Conversation:
        if self.main and self.main.session == line.session_id:
            return self.main
        session = self.main.session if self.main else self.file_id
        # Release 1 continues a session in a new file. Later ones copy its lines to a fork, with the old id.
        is_own = line.session_id == self.file_id
        if is_own or as_text(line.version).startswith("1.") or not (self.main or self.named):
            session = as_text(line.session_id) or session
        if self.main is None or self.main.session != session:
            self.main = Conversation(session=session)
        return self.main

    def _sidechain(self, line: Line) -> Sidechain:
        agent, parent = as_text(line.agent_id) or self.agent, as_text(line.parent_uuid)
        known = reversed(self.sidechains)
        if agent:
            sidechain = next((each for each in known if each.agent == agent), None)
        else:
            latest = self.sidechains[-1] if parent and self.sidechains else None
            sidechain = next((each for each in known if parent in each.recent_uuids), latest)
        if sidechain is None:
            sidechain = _new_sidechain(as_text(line.session_id), agent or as_text(line.uuid) or str(self.ts))
            self.sidechains = [*self.sidechains, sidechain][-_MAX_SIDECHAINS:]
        if not (line.agent_id or self.agent):
            sidechain.recent_uuids = [*sidechain.recent_uuids, as_text(line.uuid)][-_RECENT_UUIDS:]
        return sidechain

    def _in_main(self, main: Conversation, line: Line) -> list[Event]:
        names_other = line.session_id != main.session or line.request_session_id or line.forked_from
        events, turn = list(self._origins(main, line)) if names_other else [], main.turn
        events += self._line(main, line, self.ts)
        if main.turn != turn:  # a subagent without an id does not outlive its turn
            self.sidechains = [each for each in self.sidechains if not each.recent_uuids]
        return events

    def _origins(self, main: Conversation, line: Line) -> Iterator[Event]:
        for origin in (line.session_id, line.request_session_id, member(line.forked_from, "sessionId")):
            if origin != main.session and as_text(origin) and origin not in self.origins:
                self.origins = [*self.origins, origin][-_MAX_ORIGINS:]
                yield SessionSeen(session=main.session, copied_from=origin)

    def _in_sidechain(self, sidechain: Sidechain, line: Line) -> Iterator[Event]:
        if sidechain.visibility == "unknown":
            content = message_of(line).content
            if self.workflow and content_text(content).startswith(prompts.RELAYED_PROMPT):
                return
            if self.is_fork and line.type == "assistant":  # a copy of the call that started it
                yield sidechain.conversation.note(f"fork {self.agent}", self.ts, _FORKED)
                return
            if self.is_fork and line.type == "user":
                own = [block for block in blocks_of(content) if block.get("type") != "tool_result"]
                line = replace(line, message=Message(content=own))
            yield from self._classify(sidechain, line)
        if sidechain.visibility == "shown":
            held, sidechain.held = sidechain.held, []
            for earlier in held:
                yield from self._line(sidechain.conversation, earlier, epoch_ms(earlier.timestamp) or self.ts)
            yield from self._line(sidechain.conversation, line, self.ts)

    def _classify(self, sidechain: Sidechain, line: Line) -> Iterator[Event]:
        """Shows a sidechain at its first real prompt or call. A warm-up has neither."""
        content, root = message_of(line).content, as_text(line.session_id)
        prompt = content_text(content) if line.type == "user" and not line.is_meta else None
        calls = isinstance(content, list) and any(member(block, "type") == "tool_use" for block in content)
        if prompt is not None and subagents.is_internal_prompt(prompt):
            sidechain.visibility = "hidden"
        elif prompt is not None or calls or len(sidechain.held) == _MAX_HELD_LINES:
            sidechain.visibility = "shown"
            yield SessionSeen(
                session=sidechain.conversation.session,
                native_id=sidechain.agent,
                parent=(self._main(line).session if self.main else root) or None,
                token=self._token(root, prompt),
            )
        elif line.type in ("user", "assistant"):
            sidechain.held.append(line)

    def _token(self, root: str, prompt: str | None) -> str | None:
        if self.workflow:
            return subagents.workflow_key(self.workflow)
        return subagents.link_key(root, prompts.readable(prompt)) if prompt else None

    def _line(self, conversation: Conversation, line: Line, ts: int) -> Iterator[Event]:
        if not conversation.has_cwd or (line.git_branch and line.git_branch != conversation.branch):
            yield conversation.describe(line, ts)
        if conversation.release != self.release:
            conversation.release = self.release
            records_waiting = releases.records_waiting(self.release)
            yield SessionSeen(
                session=conversation.session, place=place_at(ts), records_waiting=records_waiting
            )
        key = conversation.begin_line(line, ts)
        match line.type:
            case "assistant":
                yield from conversation.assistant(line, key, ts)
            case "user":
                yield from conversation.user(line, key, ts)
            case "system":
                yield from conversation.system(line, key, ts)
            case "queue-operation":
                yield from self.queue.apply(conversation, line, ts)
            case "attachment":
                yield from _attachment(conversation, line, key, ts)
            case "progress":
                yield from _progress(conversation, line, ts)
            case "call-started":
                yield from _call_started(conversation, line, ts)

    def _title_or_cost(self, line: Line, session: str) -> Iterator[Event]:
        if title := as_text(line.custom_title):
            self.has_custom_title = True
            yield SessionSeen(session=session, title=title)
        elif (title := as_text(line.ai_title)) and not self.has_custom_title:
            yield SessionSeen(session=session, title=title)
        # A fork's total includes that of its origin, which would then count twice.
        elif (cost := as_dollars(line.total_cost)) is not None and not self.origins:
            yield SessionSeen(session=session, cost_usd=cost)


def _new_sidechain(root: str, agent: str) -> Sidechain:
    return Sidechain(
        conversation=Conversation(session=subagents.session_key(root, agent)),
        agent=agent,
        visibility="hidden" if agent.startswith(subagents.INTERNAL_IDS) else "unknown",
    )


def _attachment(conversation: Conversation, line: Line, key: str, ts: int) -> Iterator[Event]:
    if not isinstance(attachment := line.attachment, Attachment):
        return
    if attachment.type == "goal_status":
        conversation.set_goal(as_text(attachment.condition) if attachment.met is False else "")
    text = content_text(attachment.prompt) if attachment.type == "queued_command" else ""
    if background.is_notification(text) or background.team_messages(text):
        yield from conversation.reported(ts, text)
        yield conversation.note(key, ts, prompts.readable(text))
    elif text:
        yield conversation.typed_mid_turn(ts, text)


def _call_started(conversation: Conversation, line: Line, ts: int) -> Iterator[Event]:
    call, name = conversation.calls.running(as_text(line.tool_use_id)), as_text(line.name)
    if call and name:
        yield CallBegan(
            session=conversation.session, key=call, ts=ts, exec_ts=ts, name=name, input=line.input
        )


def _progress(conversation: Conversation, line: Line, ts: int) -> Iterator[Event]:
    session, data = conversation.session, line.data
    call = conversation.calls.running(as_text(line.parent_call))
    if not (isinstance(data, Progress) and call):
        return
    if data.type == "agent_progress" and (agent := as_text(data.agent_id)):
        yield Spawned(session=session, key=call, child=subagents.session_key(as_text(line.session_id), agent))
    elif data.type == "mcp_progress" and data.status == "started":
        name = f"mcp__{as_text(data.server_name)}__{as_text(data.tool_name)}"
        yield CallBegan(session=session, key=call, ts=ts, exec_ts=ts, name=name)
