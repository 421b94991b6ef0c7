"""Decodes a transcript: finds the conversation that each line belongs to, and the facts of its session."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from msgspec import Struct, field

from runfall.agents.claude_code import prompts, subagents
from runfall.agents.claude_code.conversation import Conversation
from runfall.agents.claude_code.queue import Queue
from runfall.agents.claude_code.records import Attachment, Line, Progress, content_text
from runfall.agents.fields import as_dollars, as_text, epoch_ms, member
from runfall.agents.kit import ResultFields
from runfall.events import CallBegan, CallEnded, Event, SessionSeen, Spawned, Timing
from runfall.tail.reader import TOO_LARGE, Decoder

_TIMED = ("user", "assistant", "system", "attachment", "progress", "call-started", "queue-operation")
_UNTIMED = ("custom-title", "ai-title", "cost-state")
_WITHOUT_SESSION = ("summary", "file-history-snapshot")
_SIDECHAINS = 32  # at work at once in one file
_TIPS = 12  # how far back in its sidechain a line's parent can be
_HELD = 4

_RESULT = ResultFields(kind=("type", "tool_result"), call_id="tool_use_id", failed="is_error")


class Strand(Struct, kw_only=True, omit_defaults=True):
    """A conversation, and what has been said of its session."""

    talk: Conversation
    agent: str = ""  # a subagent's id
    tips: list[str] = []  # the latest uuids of a subagent that has none
    # A subagent is shown from its prompt or else its first call. Warm-ups have "Warmup", or neither.
    standing: Literal["unknown", "shown", "hidden"] = "shown"
    held: list[Line] = []
    introduced: bool = False
    branch: str = ""


class TranscriptDecoder(Decoder):
    record_type: ClassVar[type] = Line

    file_id: str  # from the file's name
    named: bool = True  # if not, the file was renamed and its lines name the session
    agent: str = ""  # for a subagent's own file
    main: Strand | None = None
    sidechains: list[Strand] = field(default_factory=list)
    queue: Queue = field(default_factory=Queue)
    origins: list[str] = field(default_factory=list)
    titled: bool = False
    ts: int = 0

    def knows(self, record: Line) -> bool:
        return bool(record.session_id) or record.type in _TIMED or record.type in _WITHOUT_SESSION

    def decode(self, record: Line) -> Iterator[Event]:
        line = record
        if line.type in _UNTIMED:
            if not self.agent:
                yield from self._note(line, self._main(line).talk.session)
        elif line.type in _TIMED:
            self.ts = epoch_ms(line.timestamp) or self.ts
            if not self.ts:
                raise ValueError("no line so far has a time")
            if line.is_sidechain or self.agent:
                yield from self._in_sidechain(self._sidechain(line), line)
            else:
                yield from self._in_main(self._main(line), line)

    def refused(self, head: bytes, tail: bytes) -> Iterator[Event]:
        inside = self.agent or b'"isSidechain":true' in head
        strand = self.sidechains[-1] if inside and self.sidechains else self.main
        result = _RESULT.recover(head, tail)
        if result and strand and strand.standing == "shown":
            ts = result.ts or self.ts
            yield CallEnded(
                session=strand.talk.session,
                key=strand.talk.calls.answer(result.call_id, ts),
                ts=ts,
                timing=Timing.STORED if result.ts else Timing.INFERRED,
                status="error" if result.failed else "ok",
                result=TOO_LARGE,
            )

    def _main(self, line: Line) -> Strand:
        session = self.main.talk.session if self.main else self.file_id
        # Release 1 continues a session in a new file. Later ones copy it to a fork, old id and all.
        is_own = line.session_id == self.file_id
        if is_own or as_text(line.version).startswith("1.") or not (self.main or self.named):
            session = as_text(line.session_id) or session
        if self.main is None or self.main.talk.session != session:
            self.main = Strand(talk=Conversation(session=session))
        return self.main

    def _sidechain(self, line: Line) -> Strand:
        agent, parent = as_text(line.agent_id) or self.agent, as_text(line.parent_uuid)
        known = reversed(self.sidechains)
        if agent:
            strand = next((each for each in known if each.agent == agent), None)
        else:
            latest = self.sidechains[-1] if parent and self.sidechains else None
            strand = next((each for each in known if parent in each.tips), latest)
        if strand is None:
            agent = agent or as_text(line.uuid) or str(self.ts)
            talk = Conversation(session=subagents.session_key(as_text(line.session_id), agent))
            errand = agent.startswith(subagents.INTERNAL_IDS)
            strand = Strand(talk=talk, agent=agent, standing="hidden" if errand else "unknown")
            self.sidechains = [*self.sidechains, strand][-_SIDECHAINS:]
        if not (line.agent_id or self.agent):
            strand.tips = [*strand.tips, as_text(line.uuid)][-_TIPS:]
        return strand

    def _in_main(self, strand: Strand, line: Line) -> Iterator[Event]:
        session = strand.talk.session
        for origin in (line.session_id, line.request_session_id, member(line.forked_from, "sessionId")):
            if origin and origin != session and as_text(origin) and origin not in self.origins:
                self.origins = [*self.origins, origin][-_SIDECHAINS:]
                yield SessionSeen(session=session, copied_from=origin)
        turn = strand.talk.turn
        yield from self._line(strand, line, self.ts)
        if strand.talk.turn != turn:
            self.sidechains = [each for each in self.sidechains if not each.tips]

    def _in_sidechain(self, strand: Strand, line: Line) -> Iterator[Event]:
        if strand.standing == "unknown":
            yield from self._vet(strand, line)
        if strand.standing == "shown":
            held, strand.held = strand.held, []
            for earlier in held:
                yield from self._line(strand, earlier, epoch_ms(earlier.timestamp) or self.ts)
            yield from self._line(strand, line, self.ts)

    def _vet(self, strand: Strand, line: Line) -> Iterator[Event]:
        content, root = member(line.message, "content"), as_text(line.session_id)
        prompt = content_text(content) if line.type == "user" and not line.is_meta else None
        calls = isinstance(content, list) and any(member(block, "type") == "tool_use" for block in content)
        if prompt is not None and subagents.is_errand(prompt):
            strand.standing = "hidden"
        elif prompt is not None or calls or len(strand.held) == _HELD:
            strand.standing = "shown"
            yield SessionSeen(
                session=strand.talk.session,
                native_id=strand.agent,
                parent=(self._main(line).talk.session if self.main else root) or None,
                token=subagents.token(root, prompt) if prompt else None,
            )
        elif line.type in ("user", "assistant"):
            strand.held.append(line)

    def _line(self, strand: Strand, line: Line, ts: int) -> Iterator[Event]:
        talk, kind = strand.talk, line.type
        if not strand.introduced or (line.git_branch and line.git_branch != strand.branch):
            yield _introduce(strand, line, ts)
        key = talk.begin_line(line, ts)
        if kind == "assistant":
            yield from talk.assistant(line, key, ts)
        elif kind == "user":
            yield from talk.user(line, key, ts)
        elif kind == "system":
            yield from talk.system(line, key, ts)
        elif kind == "queue-operation":
            yield from self.queue.apply(talk, line, ts)
        elif kind == "attachment":
            yield from _attachment(talk, line, key, ts)
        elif kind == "progress":
            yield from _progress(talk, line, ts)
        elif (call := talk.calls.running(as_text(line.tool_use_id))) and (name := as_text(line.name)):
            yield CallBegan(session=talk.session, key=call, ts=ts, exec_ts=ts, name=name, input=line.input)

    def _note(self, line: Line, session: str) -> Iterator[Event]:
        if title := as_text(line.custom_title):
            self.titled = True
            yield SessionSeen(session=session, title=title)
        elif (title := as_text(line.ai_title)) and not self.titled:
            yield SessionSeen(session=session, title=title)
        # A fork's total includes that of its origin, which would then count twice.
        elif (cost := as_dollars(line.total_cost)) is not None and not self.origins:
            yield SessionSeen(session=session, cost_usd=cost)


def _introduce(strand: Strand, line: Line, ts: int) -> SessionSeen:
    """The folder is the one that the session began in, wherever its shell goes later."""
    cwd = None if strand.introduced else as_text(line.cwd) or None
    strand.introduced |= cwd is not None
    strand.branch = as_text(line.git_branch)
    return SessionSeen(session=strand.talk.session, created_ts=ts, cwd=cwd, git_branch=strand.branch or None)


def _attachment(talk: Conversation, line: Line, key: str, ts: int) -> Iterator[Event]:
    if not isinstance(line.attachment, Attachment) or line.attachment.type != "queued_command":
        return
    words = content_text(line.attachment.prompt)
    if prompts.is_notification(words):
        yield from talk.tasks_ended(ts, words)
        yield talk.note(key, ts, words)
    elif words:
        yield talk.typed_mid_turn(ts, words)


def _progress(talk: Conversation, line: Line, ts: int) -> Iterator[Event]:
    session, data, call = talk.session, line.data, talk.calls.running(as_text(line.parent_call))
    if not (isinstance(data, Progress) and call):
        return
    if data.type == "agent_progress" and (agent := as_text(data.agent_id)):
        yield Spawned(session=session, key=call, child=subagents.session_key(as_text(line.session_id), agent))
    elif data.type == "mcp_progress" and data.status == "started":
        name = f"mcp__{as_text(data.server_name)}__{as_text(data.tool_name)}"
        yield CallBegan(session=session, key=call, ts=ts, exec_ts=ts, name=name)
