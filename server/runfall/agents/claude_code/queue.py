"""Follows the input queue, the earliest record of background work and of text typed mid-turn."""

from collections.abc import Iterator

from msgspec import Struct

from runfall.agents.claude_code import background, subagents
from runfall.agents.claude_code.conversation import Conversation
from runfall.agents.claude_code.records import Line, content_text
from runfall.agents.fields import as_text, json_object
from runfall.events import Event, Spawned

_MAX_WAITING = 16


class Queue(Struct, omit_defaults=True):
    waiting: list[tuple[int, str]] = []  # (time, text); the text is empty if nobody typed it

    def apply(self, main: Conversation, line: Line, ts: int) -> Iterator[Event]:
        text = content_text(line.content)
        if line.operation == "enqueue":
            yield from self._enqueue(main, line, ts, text)
        elif line.operation == "popAll":
            self.waiting.clear()
        elif self.waiting:
            named = _typed(text)
            nth = next((n for n, (_, each) in enumerate(self.waiting) if text and each == named), 0)
            typed_ts, typed = self.waiting.pop(nth)
            # Dequeued text is written again as a prompt. Removed text went into the running turn.
            if typed and line.operation == "remove":
                yield main.typed_mid_turn(typed_ts, typed)

    def _enqueue(self, main: Conversation, line: Line, ts: int, text: str) -> Iterator[Event]:
        self.waiting = [*self.waiting, (ts, _typed(text))][-_MAX_WAITING:]
        if background.is_notification(text):
            yield from main.reported(ts, text)
        elif _is_launch(text):
            launch = json_object(text)
            call, agent = as_text(launch.get("tool_use_id")), as_text(launch.get("task_id"))
            if call and agent and launch.get("task_type") == "local_agent":
                child = subagents.session_key(as_text(line.session_id), agent)
                yield Spawned(session=main.session, key=call, child=child)


def _is_launch(text: str) -> bool:
    return text.startswith('{"task_id":')


def _typed(text: str) -> str:
    return "" if _is_launch(text) or background.is_notification(text) else text
