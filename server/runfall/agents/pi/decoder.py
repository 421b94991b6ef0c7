"""Adds to the shared format what only pi writes: names, branches, durations and the person's commands."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from msgspec import field
from msgspec.structs import replace

from runfall.agents.fields import as_count, as_text, epoch_ms
from runfall.agents.pi_format import records
from runfall.agents.pi_format.decoder import RESULT, PiDecoder
from runfall.agents.pi_format.results import read_result
from runfall.events import Event, Prompted, RequestFailed, SessionSeen, Spent, Undone

_REMEMBERED_PROMPTS = 64
_FIRST_RETRY_MS = 2_000  # by default; each further pause is twice as long
_MAX_DOUBLINGS = 8


class Message(records.Message):
    duration_ms: Any = None
    # These describe a command that the person ran with `!`.
    command: Any = None
    output: Any = None


class Entry(records.Entry):
    message: Message | None = None
    parent_id: str | None = None  # the entry before it on its branch
    name: Any = None
    content: str | list[records.Block] | None = None
    display: Any = None
    model: str | None = None
    usage: Any = None


class SessionDecoder(PiDecoder):
    record_type: ClassVar[Any] = Entry
    markers: ClassVar[dict[str, str]] = PiDecoder.markers | {"branch_summary": "A branch was left."}
    bookkeeping: ClassVar[tuple[str, ...]] = (
        *PiDecoder.bookkeeping,
        *("context_edit", "custom_message", "label", "session_info", "usage"),
    )

    concurrent: bool = True
    # For each recent prompt, the entry before it and its key.
    prompts: list[tuple[str | None, str]] = field(default_factory=list)
    failure: RequestFailed | None = None  # of the last message
    retries: int = 0  # since the last message that did not fail

    def decode(self, entry: Entry) -> Iterator[Event]:  # type: ignore[override]  # see `record_type`
        if entry.type != "session":
            yield from self._leave_branch(entry.parent_id)
        if entry.type == "context_edit":
            yield from self._retry()
        elif entry.message:
            self.failure = None
        for event in super().decode(entry):
            if isinstance(event, Prompted):
                self.prompts = [*self.prompts, (entry.parent_id, event.key)][-_REMEMBERED_PROMPTS:]
            elif isinstance(event, RequestFailed):
                self.failure = event
            yield event
        if entry.message and not self.failure:
            self.retries = 0
        written = epoch_ms(entry.timestamp)
        if entry.type == "session_info":
            yield SessionSeen(session=self.session, title=as_text(entry.name) or None)
        elif entry.type == "custom_message" and written:
            yield from self.other(
                Message(role="custom", content=entry.content, display=entry.display), written
            )
        elif entry.usage and written:  # of a request that made no reply, such as a compaction
            self.reply_place = self.places.next(written)
            for event in self.usage(Message(model=entry.model, usage=entry.usage), written, written):
                yield replace(event, context_tokens=0) if isinstance(event, Spent) else event

    def other(self, message: records.Message, ts: int) -> Iterable[Event]:
        if message.role == "bashExecution" and isinstance(message, Message):
            return [
                self.notice(f"command:{ts}", ts, "command", f"!{as_text(message.command)}"),
                self.notice(f"output:{ts}", ts, "output", as_text(message.output)),
            ]
        return () if message.role == "system" else super().other(message, ts)

    def result(self, message: records.Message, ts: int) -> Iterator[Event]:
        result = read_result(message)
        if isinstance(message, Message):
            result.duration_ms = as_count(message.duration_ms)
        yield from self.stored_end(self.call_of(message, ts), result, ts, self.places.next(ts, RESULT))

    def _retry(self) -> Iterator[RequestFailed]:
        """pi takes a failed reply out of the context only if it is going to try again."""
        if failure := self.failure:
            pause_ms = _FIRST_RETRY_MS << min(self.retries, _MAX_DOUBLINGS)
            self.retries += 1
            yield replace(failure, retry_ts=failure.ts + pause_ms)

    def _leave_branch(self, parent_id: str | None) -> Iterator[Undone]:
        """An entry that follows the same entry as a prompt takes that prompt's place, as after `/tree`."""
        parents = [parent for parent, _ in self.prompts]
        if parent_id and parent_id in parents:
            first = parents.index(parent_id)
            yield from (Undone(session=self.session, key=key) for _, key in self.prompts[first:])
            del self.prompts[first:]
