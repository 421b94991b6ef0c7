"""Decodes the events of one session or subagent.

What Copilot calls a turn is one request to the model, with its calls. Here that is a step.
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec import field
from msgspec.structs import replace

from runfall.agents.copilot.calls import CallDecoder, result_text
from runfall.agents.fields import Json, as_count, as_dict, as_dicts, as_text, member
from runfall.agents.kit import TurnTracker
from runfall.events import Event, Outcome, Rewound, Spent


class Conversation(CallDecoder):
    turns: TurnTracker = field(default_factory=TurnTracker)
    prompts: int = 0
    last_reply: str = ""  # in this step: "answer" or "calls"

    def finished(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        """Decodes the end of a subagent's work. One that gave an answer has ended its turn already."""
        if error := as_text(data.get("error")):
            yield from self._stop(key, ts, "error", error)
        elif self.turns.state != "stopped":
            yield from self._stop(key, ts, "interrupted" if data.get("cancelled") else "ok")

    def user(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        text, source = as_text(data.get("content")), as_text(data.get("source"))
        if data.get("isAutopilotContinuation") or source.startswith(("skill", "system")):
            yield self.said(key, ts, "system", text)
        elif data.get("delivery") == "steering" and self.turns.is_open:
            yield self.said(key, ts, "user", text)
        else:
            yield from self.unknown_wrapper(text)
            self.prompts += 1
            by_person = not source.startswith(("agent", "schedule"))
            prompted = self.turns.prompted(self.turn_at(key, ts), text, by_person=by_person)
            yield replace(prompted, ordinal=self.prompts)

    def step_began(self, key: str, ts: int, data: Json) -> Iterable[Event]:
        self.last_reply = ""
        return self.turns.replied(self, key, ts)

    def step_ended(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        if self.last_reply == "answer":
            yield self.turns.stopped(self.at(key, ts))

    def reasoning(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        yield self.said(key, ts, "thinking", as_text(data.get("content")))

    def reply(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        yield from self.turns.replied(self, key, ts)
        yield from self.use_model(as_text(data.get("model")))
        if thought := as_text(data.get("reasoningText")):
            yield self.said(f"{key}:thought", ts, "thinking", thought)
        text_place = None
        if text := as_text(data.get("content")).strip():
            yield (said := self.said(key, ts, "assistant", text))
            text_place = said.place
        requests = as_dicts(data.get("toolRequests"))
        for request in requests:
            yield from self.requested(request, key, ts, text_place)
        self.last_reply = "calls" if requests else self.last_reply or "answer"

    def own_command(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        yield self.notice(key, ts, "command", "!" + as_text(member(data.get("arguments"), "command")))

    def result(self, key: str, ts: int, data: Json) -> Iterable[Event]:
        if data.get("isUserRequested"):
            return [self.notice(key, ts, "output", result_text(data))]
        self.last_reply = ""  # Copilot reads an ended shell by itself, within the step that then answers
        return self.ended(data, ts)

    def abort(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        return self._stop(key, ts, "interrupted")

    def error(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        return self._stop(key, ts, "error", as_text(data.get("message")))

    def task_complete(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        return self._stop(key, ts, "ok")

    def info(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        """A rewind cuts the file back, so the prompts that it undid are those beyond the end."""
        if data.get("infoType") == "rewind":
            yield Rewound(session=self.session, ordinal=self.prompts + 1, ts=ts)

    def usage(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        usage = as_dict(data.get("usage"))
        yield from self._spent(key, ts, usage)
        yield from self.use_window(as_count(usage.get("maxPromptTokens")))

    def notification(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        kind = as_dict(data.get("kind"))
        shell = as_text(kind.get("shellId"))
        task = self.shells.get(shell) or as_text(kind.get("agentId")) or None
        yield from self.shell_ended(shell, ts, kind.get("exitCode"))
        if self.turns.state in ("stopped", "ended") and not self.turns.pending:
            self.turns.injected(self.at(key, ts), task=task)
        text = as_text(data.get("content")).removeprefix("<system_notification>")
        yield self.said(key, ts, "system", text.removesuffix("</system_notification>").strip())

    def compaction(self, key: str, ts: int, data: Json) -> Iterator[Event]:
        if data.get("success"):
            yield self.compacted(key, ts, as_text(data.get("summaryContent")))
        yield from self._spent(key, ts, as_dict(data.get("compactionTokensUsed")), is_aside=True)

    def _stop(self, key: str, ts: int, status: Outcome, error: str = "") -> Iterator[Event]:
        if error:
            yield self.notice(key, ts, "error", error)
        if status == "interrupted":
            yield from self.aborted(ts)
        if self.turns.is_open:
            yield self.turns.stopped(self.at(key, ts), status, error=error or None)

    def _spent(self, key: str, ts: int, usage: Json, *, is_aside: bool = False) -> Iterator[Event]:
        """Its `cost` counts premium requests, not dollars."""
        read, written = as_count(usage.get("cacheReadTokens")), as_count(usage.get("cacheWriteTokens"))
        if usage:
            yield Spent(
                **self.at(key, ts),
                input_tokens=max(as_count(usage.get("inputTokens")) - read - written, 0),
                output_tokens=as_count(usage.get("outputTokens")),
                cache_read_tokens=read,
                cache_write_tokens=written,
                model=as_text(usage.get("model")) or None,
                context_tokens=0 if is_aside else None,
            )


# By the type of the event. Each takes its id, its time and its data.
HANDLERS: dict[str, Callable[[Conversation, str, int, Json], Iterable[Event]]] = {
    "abort": Conversation.abort,
    "assistant.message": Conversation.reply,
    "assistant.reasoning": Conversation.reasoning,
    "assistant.turn_end": Conversation.step_ended,
    "assistant.turn_start": Conversation.step_began,
    "permission.completed": Conversation.answered,
    "permission.requested": Conversation.asked,
    "session.compaction_complete": Conversation.compaction,
    "session.error": Conversation.error,
    "session.info": Conversation.info,
    "session.task_complete": Conversation.task_complete,
    "session.usage_record": Conversation.usage,
    "system.notification": Conversation.notification,
    "tool.execution_complete": Conversation.result,
    "tool.execution_start": Conversation.started,
    "tool.user_requested": Conversation.own_command,
    "user.message": Conversation.user,
}
