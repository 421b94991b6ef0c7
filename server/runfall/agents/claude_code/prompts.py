"""Tells what a person typed from what Claude Code wrote in the user's role."""

import re
from collections.abc import Iterator
from typing import Literal

from runfall.agents.claude_code.records import Line, block_text
from runfall.agents.fields import Json, member
from runfall.events import Outcome

Kind = Literal["prompt", "command", "shell", "output", "interrupt", "notification", "injected", "noise"]

INTERRUPTED = "[Request interrupted by user"
TASK_OUTCOMES: dict[str, Outcome] = {
    "completed": "ok",
    "failed": "error",
    "killed": "interrupted",
    "stopped": "interrupted",
}

_NOTIFICATION = "<task-notification>"
_OUTPUT_TAGS = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
_OUTPUTS = tuple(f"<{tag}>" for tag in _OUTPUT_TAGS)
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below were generated")
_INJECTED = (
    "<user-prompt-submit-hook>",
    "<user-memory-input>",
    "This session is being continued from a previous conversation",
)
_WRAPPER = re.compile(r"\s*<(ide_\w+|system-reminder)>")
_REMINDER_LINE, _REMINDER_END = "\n<system-reminder>", "</system-reminder>"


def classify(line: Line, blocks: list[Json]) -> tuple[Kind, str]:
    """The kind of a `user` line that holds no result, and its text as it should be shown."""
    whole = "\n".join(map(block_text, blocks)).strip()
    texts = (_unwrapped(block_text(block)) for block in blocks if block.get("type") == "text")
    typed = "\n".join(filter(None, texts)) or attached(blocks)
    origin = member(line.origin, "kind")
    if origin == "task-notification" or (origin != "human" and typed.startswith(_NOTIFICATION)):
        return "notification", whole
    if line.is_meta or line.is_compact_summary or not typed:
        return "injected" if whole and not whole.startswith(_CAVEATS) else "noise", whole
    if found := _command(typed):
        return found
    if origin == "human":
        return "prompt", typed
    if typed.startswith(INTERRUPTED):
        return "interrupt", typed
    if typed.startswith(_INJECTED) or (origin and not line.is_sidechain):
        return "injected", whole
    return "prompt", typed


def attached(blocks: list[Json]) -> str:
    """The images and documents that came with a prompt."""
    return "\n".join(block_text(block) for block in blocks if block.get("type") != "text")


def plain(text: str) -> str:
    """A local command or its output, without the tags."""
    found = _command(text)
    return found[1] if found else text


def notices(text: str) -> Iterator[tuple[str, Outcome | None]]:
    """The background tasks that a notification names, and how each ended if it has."""
    for notice in text.split(_NOTIFICATION)[1:]:
        if task := _inside(notice, "task-id"):
            yield task, TASK_OUTCOMES.get(_inside(notice, "status"))


def is_notification(text: str) -> bool:
    return text.lstrip().startswith((_NOTIFICATION, "[SYSTEM NOTIFICATION"))


def _command(typed: str) -> tuple[Kind, str] | None:
    if typed.startswith(("<command-message>", "<command-name>")):
        name = _inside(typed, "command-name") or _inside(typed, "command-message")
        shown = f"/{name.removeprefix('/')} {_inside(typed, 'command-args')}".strip()
        return "prompt" if typed.startswith("<command-message>") else "command", shown
    if typed.startswith("<bash-input>"):
        return "shell", f"! {_inside(typed, 'bash-input')}"
    if typed.startswith(_OUTPUTS):
        return "output", "\n".join(filter(None, (_inside(typed, tag) for tag in _OUTPUT_TAGS)))
    return None


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _unwrapped(text: str) -> str:
    """Strips the editor's context and the reminders from both ends of a prompt."""
    start = 0
    while wrapper := _WRAPPER.match(text, start):
        closing = f"</{wrapper[1]}>"
        end = text.find(closing, wrapper.end())
        if end < 0:
            break
        start = end + len(closing)
    typed = text[start:].strip()
    while typed.endswith(_REMINDER_END) and (end := typed.rfind(_REMINDER_LINE)) > 0:
        typed = typed[:end].rstrip()
    return typed
