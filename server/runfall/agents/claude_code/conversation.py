"""One conversation in a transcript, a session's own or a subagent's: its turns, replies and calls."""

from collections.abc import Iterator

from msgspec import convert, field
from msgspec.structs import replace

from runfall.agents.claude_code import background, prompts, results, server_tools, subagents, tools
from runfall.agents.claude_code.calls import Calls
from runfall.agents.claude_code.plans import Plan
from runfall.agents.claude_code.records import Details, Line, Usage, block_text, blocks_of, digest, message_of
from runfall.agents.claude_code.retries import Retries, error_name
from runfall.agents.fields import Json, as_count, as_dicts, as_text, member
from runfall.agents.kit import Emitter, Spot, TurnTracker
from runfall.agents.kit.emitter import COMPACTED
from runfall.events import (
    CallBegan,
    Event,
    Outcome,
    Said,
    SessionSeen,
    Spawned,
    Speaker,
    Spent,
    TurnEnded,
    Undone,
    Woke,
    place_at,
)
from runfall.model import Notice

_NOTICES: dict[prompts.Kind, Notice] = {"command": "command", "shell": "command", "output": "output"}
_USER_BLOCKS = ("text", "image", "document", "tool_result")
_SYSTEM_LINES = (
    "compact_boundary",
    "informational",
    "local_command",
    "scheduled_task_fire",
    "stop_hook_summary",
)
_FINAL_STOPS = ("end_turn", "stop_sequence", "refusal")
_TOGETHER_MS = 2000  # lines this close in time were sent to the model together
_REWINDABLE_PROMPTS = 24
_RECENT_PARENTS = 4


class Conversation(Emitter, kw_only=True):
    turns: TurnTracker = field(default_factory=lambda: TurnTracker(state="ended"))
    calls: Calls = field(default_factory=Calls)
    launches: background.Launches = field(default_factory=background.Launches)
    retries: Retries = field(default_factory=Retries)
    plan: Plan = field(default_factory=Plan)
    goal: str = ""  # a digest of the command that set it; a judge then decides when the turn ends
    has_cwd: bool = False  # the folder has been reported
    branch: str = ""
    turn: str = ""  # the key of the current turn
    state_ts: int = 0  # the time of the latest prompt, reply or end
    reply: str = ""  # the id of the latest reply, whose blocks come one to a line
    reply_place: int | None = None
    reply_tokens: int = -1
    lineage: list[tuple[str, str]] = field(default_factory=list)  # (parent, key) of the latest prompts
    model_place: int = 0  # the place of the model's latest output
    per_ms: dict[int, int] = field(default_factory=dict)  # counts places, for the latest few times
    parents: tuple[str, ...] = ()  # the `parentUuid` of each of the latest lines
    is_late: bool = False  # the current line was written after its own child

    def describe(self, line: Line, ts: int) -> SessionSeen:
        """Reports the branch, and the folder that the session began in, wherever its shell goes later."""
        cwd = None if self.has_cwd else as_text(line.cwd) or None
        self.has_cwd |= cwd is not None
        self.branch = as_text(line.git_branch)
        return SessionSeen(session=self.session, created_ts=ts, cwd=cwd, git_branch=self.branch or None)

    def begin_line(self, line: Line, ts: int) -> str:
        """Notes whether the line was written late, and returns its key."""
        key = as_text(line.uuid) or f"{self.session} {line.type} {ts} {self.per_ms.get(ts, 0)}"
        self.is_late = key in self.parents
        if as_text(line.parent_uuid):
            self.parents = (*self.parents[-_RECENT_PARENTS + 1 :], line.parent_uuid)
        return key

    def _nth(self, ts: int) -> int:
        nth = self.per_ms.get(ts, 0)
        self.per_ms[ts] = nth + 1
        if len(self.per_ms) > 4:
            del self.per_ms[next(iter(self.per_ms))]
        return nth

    def _place_in_order(self, ts: int) -> int:
        """Places the model's output in file order. Results and notes go by time, as they may be late."""
        place = self.places.late(ts, self._nth(ts), not_before=0 if self.is_late else self.model_place)
        if place > self.model_place:
            self.model_place = place
        return place

    def _begin_turn(self, key: str, ts: int) -> Spot:
        self.turn, self.state_ts, self.model_place = digest(key), ts, 0
        return self.turn_at(self.turn, ts, self._nth(ts))

    def note(
        self, key: str, ts: int, text: str, role: Speaker = "system", notice: Notice | None = None
    ) -> Said:
        spot = self.at(key, ts, self.places.late(ts, self._nth(ts)))
        return Said(**spot, role=role, text=text, notice=notice)

    def typed_mid_turn(self, ts: int, text: str) -> Said:
        """The key comes from the text, as the queue and an attachment may both hold it with no shared id."""
        place = self.places.late(ts, self._nth(ts), by_ms=None)
        return self.said(f"{self.turn} {digest(text.strip())}", ts, "user", prompts.unpasted(text), place)

    def set_goal(self, condition: str) -> None:
        self.goal = condition and digest(f"/goal {condition}")

    def reported(self, ts: int, notification: str) -> Iterator[Event]:
        for report in background.reports(notification):
            yield from self.launches.events(self.session, ts, report)

    def requested(self, line: Line, ts: int) -> Iterator[Event]:
        return self.retries.requested(self._after_all(f"request {ts}", ts), line)

    def _after_all(self, key: str, ts: int) -> Spot:
        """A spot for an event that makes no message, so that it need not reserve its place."""
        return self.at(key, ts, max(place_at(ts), self.places.last + 1))

    def user(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        blocks = blocks_of(message_of(line).content)
        others = [block for block in blocks if block.get("type") != "tool_result"]
        answers = len(others) < len(blocks)
        if others:
            yield from self.unknown_blocks(others, _USER_BLOCKS)
        if type(line.tool_use_result) is Details and line.tool_use_result.task:
            self.plan.name_task(line.tool_use_result.task)
        for block in blocks:
            if block.get("type") == "tool_result":
                call = self.calls.answer(as_text(block.get("tool_use_id")), ts)
                spot = self.at(call, ts, self.places.late(ts, self._nth(ts)))
                yield from results.events(spot, line, block, self.launches)
        if not others:
            return
        kind, text = prompts.classify(line, others)
        if kind == "command" and digest(text) == self.goal and self.turns.state != "working":
            kind = "prompt"
        if kind in ("prompt", "brief") and not answers:
            if member(line.origin, "kind") != "human":
                yield from self.unknown_wrapper(text)
            yield from self._prompt(line, key, ts, text, by_person=kind == "prompt")
            if (attached := prompts.attached(others)) and attached != text:
                yield self.note(key, ts, attached, "user")
        elif kind == "notification":
            yield from self._notification(line, key, ts, text)
        elif kind != "noise":
            yield from self._injected(line, kind, key, ts, text)

    def assistant(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        message = message_of(line)
        blocks, model, stop = blocks_of(message.content), as_text(message.model), message.stop_reason
        self.retries.answered()
        if line.is_api_error_message:
            error, is_fatal = "\n".join(map(block_text, blocks)), stop != "tool_use"
            yield self.note(key, ts, error, notice="error" if is_fatal else None)
            if is_fatal:
                yield replace(self._end(key, ts, "error"), error=error or None)
            return
        if model == "<synthetic>":
            return
        if (reply := as_text(message.id) or key) != self.reply:
            self.reply, self.reply_place, self.reply_tokens = reply, None, -1
            yield from self._wake_if_unprompted(key, ts)
        self.turns.enter("working")
        self.state_ts = ts
        if type(message.usage) is Usage and as_count(message.usage.output_tokens) > self.reply_tokens:
            yield from self._spent(message.usage, model, ts)
        for nth, block in enumerate(blocks):
            yield from self._block(line, block, f"{key} {nth}" if nth else key, ts)
        if model != self.model:
            yield from self.use_model(model)
        if stop != "tool_use" and _may_end_turn(blocks):
            certain = stop in _FINAL_STOPS and not self.goal
            # Any text may be the turn's last. Only the latest such end counts, so they share a key.
            end_key = key if certain or not self.turn else self.turn
            yield self.turns.stopped(self.at(end_key, ts, self._place_in_order(ts)), certain=certain)

    def system(self, line: Line, key: str, ts: int) -> Iterator[Event]:
        if line.subtype == "turn_duration":
            if self.turns.state != "ended":
                yield self._end(key, ts, "ok")
        elif line.subtype == "api_error":
            failure = self.retries.failed(self._after_all(key, ts), line)
            yield failure
            yield self.note(key, ts, f"{error_name(line)}; retry {failure.attempt}")
        else:
            if line.subtype and line.subtype not in _SYSTEM_LINES:
                yield self.unknown("record", f"system/{as_text(line.subtype)}")
            kind, text = prompts.plain(as_text(line.content))
            if line.subtype == "compact_boundary":
                yield self.note(key, ts, text or COMPACTED, notice="compaction")
            elif text:
                yield self.note(key, ts, text, notice=_NOTICES.get(kind))

    def _end(self, key: str, ts: int, status: Outcome) -> TurnEnded:
        self.state_ts = ts
        return self.turns.ended(self.at(key, ts, self._place_in_order(ts)), status)

    def _prompt(self, line: Line, key: str, ts: int, text: str, *, by_person: bool) -> Iterator[Event]:
        self.retries.answered()
        yield self.turns.prompted(self._begin_turn(key, ts), text, by_person=by_person)
        parent = "root" if line.parent_uuid is None and by_person else as_text(line.parent_uuid)
        if parent and not self.places.is_replaying:
            yield from self._rewind_to(digest(parent))

    def _rewind_to(self, parent: str) -> Iterator[Event]:
        """A prompt with the same parent as an earlier prompt undoes that one and all after it."""
        parents = [each for each, _ in self.lineage]
        kept = parents.index(parent) if parent in parents else len(parents)
        for _, turn in self.lineage[kept:]:
            if turn != self.turn:
                yield Undone(session=self.session, key=turn)
        self.lineage = [*self.lineage[:kept], (parent, self.turn)][-_REWINDABLE_PROMPTS:]

    def _notification(self, line: Line, key: str, ts: int, text: str) -> Iterator[Event]:
        yield from self.reported(ts, text)
        joins_input = self.turns.state == "prompted" and abs(ts - self.state_ts) < _TOGETHER_MS
        if not joins_input and not (line.is_meta and self.turns.state == "working"):
            self.turns.enter("prompted")
            task = next((report.task for report in background.reports(text)), None)
            yield Woke(**self._begin_turn(key, ts), task=task)
        yield self.note(key, ts, prompts.readable(text))

    def _injected(self, line: Line, kind: prompts.Kind, key: str, ts: int, text: str) -> Iterator[Event]:
        state, pending = self.turns.state, self.turns.pending
        # A command that printed something ran locally, and prompts no reply unless its output begins a turn.
        if pending and kind == "output" and line.turn_origin != "human":
            self.turns.pending = replace(pending, prompt="")
        is_idle = state == "ended" or (state == "stopped" and kind in ("command", "shell"))
        if is_idle and (pending is None or kind == "command" or abs(ts - pending.ts) > _TOGETHER_MS):
            spot = self.at(digest(key), ts, self._place_in_order(ts))
            self.turns.injected(spot, prompt=text if kind == "command" else "")
        if text:
            yield self.note(
                key, ts, text, "user" if kind in ("prompt", "brief") else "system", _NOTICES.get(kind)
            )
        if kind == "interrupt":
            yield self._end(key, ts, "interrupted")

    def _wake_if_unprompted(self, key: str, ts: int) -> Iterator[Event]:
        pending = self.turns.pending
        is_old = ts < min(self.state_ts, pending.ts if pending else self.state_ts)
        if is_old or not self.turns.reply_begins_turn:
            return
        place = None if pending else self._place_in_order(ts)
        for start in self.turns.replied(self, digest(key), ts, place):
            self.turn = start.key
            yield start

    def _spent(self, usage: Usage, model: str, ts: int) -> Iterator[Event]:
        parts = [convert(part, Usage) for part in as_dicts(usage.iterations)] if usage.iterations else []
        # An advisor is another model, whose tokens the reply's totals leave out.
        for nth, part in enumerate(parts):
            if part.type == "advisor_message":
                advice = self._tokens(f"{self.reply} {nth}", ts, part, as_text(part.model))
                yield replace(advice, context_tokens=0)
        spent = self._tokens(self.reply, ts, usage, model)
        self.reply_tokens = spent.output_tokens
        # A reply that took several requests gives their sum, and only the last one shows the context.
        if parts and (requests := [each for each in parts if each.type == "message"]):
            last = requests[-1]
            inputs = last.input_tokens, last.cache_read_input_tokens, last.cache_creation_input_tokens
            spent.context_tokens = sum(map(as_count, inputs))
        yield spent

    def _tokens(self, key: str, ts: int, usage: Usage, model: str) -> Spent:
        return Spent(
            session=self.session,
            key=key,
            ts=ts,
            place=self._place_in_order(ts),
            input_tokens=as_count(usage.input_tokens),
            output_tokens=as_count(usage.output_tokens),
            cache_read_tokens=as_count(usage.cache_read_input_tokens),
            cache_write_tokens=as_count(usage.cache_creation_input_tokens),
            model=model or None,
        )

    def _block(self, line: Line, block: Json, key: str, ts: int) -> Iterator[Event]:
        kind = block.get("type")
        if kind == "tool_use" or kind in server_tools.CALLS:
            yield from self._call(line, block, ts)
        elif server_tools.is_result(block):
            call = self.calls.answer(block["tool_use_id"], ts)
            yield server_tools.ended(self.at(call, ts, self._place_in_order(ts)), block)
        elif kind in ("thinking", "redacted_thinking"):
            if text := as_text(block.get("thinking")):
                yield self.said(key, ts, "thinking", text, self._place_in_order(ts))
        elif (text := block_text(block)).strip():
            if kind != "text":
                yield from self.unknown_blocks(block, ())
            self.reply_place = self._place_in_order(ts)
            yield self.said(key, ts, "assistant", text, self.reply_place)

    def _call(self, line: Line, block: Json, ts: int) -> Iterator[Event]:
        call_id, name, arguments = as_text(block.get("id")), as_text(block.get("name")), block.get("input")
        if not (call_id and name):
            raise ValueError("a call has no id or no name")
        key = self.calls.key_for(call_id, self.reply, name, arguments)
        yield CallBegan(
            session=self.session,
            key=key,
            ts=ts,
            place=self._place_in_order(ts),
            name=name,
            input=arguments,
            native_id=call_id,
            reply_place=self.reply_place,
            mcp_server=as_text(block.get("server_name")) or None,
            summary=self.plan.summary(name, arguments),
            asks_person=name in tools.QUESTIONS,
            polls=tools.polled_task(name, arguments),
        )
        if name in subagents.TOOLS and (prompt := as_text(member(arguments, "prompt"))):
            yield Spawned(
                session=self.session, key=key, token=subagents.link_key(as_text(line.session_id), prompt)
            )


def _may_end_turn(blocks: list[Json]) -> bool:
    kinds = [block.get("type") for block in blocks]
    return "tool_use" not in kinds and ("text" in kinds or not blocks)
