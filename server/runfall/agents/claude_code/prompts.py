"""Tells what a person typed from what Claude Code wrote in the user's role."""

import re
from typing import Literal

from runfall.agents.claude_code import background
from runfall.agents.claude_code.records import Line, block_text
from runfall.agents.fields import Json, member

# A "brief" is a prompt from another agent. A "notification" begins a turn, and is no prompt.
Kind = Literal[
    "prompt", "brief", "command", "shell", "output", "interrupt", "notification", "injected", "noise"
]

INTERRUPTED = "[Request interrupted by user"
RELAYED_PROMPT = "[Workflow harness — user request]"  # the person's prompt, copied to a workflow's agent

_WORKFLOW_TASK = "[Workflow harness — computed task]"
_FORK_START, _FORK_END = "<fork-boilerplate>", "</fork-boilerplate>"
_PASTE_TAG = re.compile(r'\n{0,2}<pasted_content id="\w+">\n|\n</pasted_content id="\w+">\n{0,2}')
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
    if origin == "task-notification" or line.turn_origin == "scheduled":
        return "notification", whole
    if origin != "human" and (found := _from_agent(line, typed, whole)):
        return found
    if line.is_meta or line.is_compact_summary or not typed:
        return "injected" if whole and not whole.startswith(_CAVEATS) else "noise", whole
    if found := _command(typed):
        return found[0], unpasted(found[1])
    if origin == "human":
        return "prompt", unpasted(typed)
    if typed.startswith(INTERRUPTED):
        return "interrupt", typed
    if typed.startswith(_INJECTED) or (origin and not line.is_sidechain):
        return "injected", whole
    return ("brief", _brief(typed)) if line.is_sidechain else ("prompt", unpasted(typed))


def unpasted(text: str) -> str:
    """Strips the tags, and their line breaks, that Claude Code puts around a long paste."""
    return _PASTE_TAG.sub("", text)


def readable(text: str) -> str:
    """Teammates' messages without their tags. Any other text stays as it is."""
    return "\n\n".join(map(str, background.team_messages(text))) or text


def attached(blocks: list[Json]) -> str:
    """The images and documents that came with a prompt."""
    return "\n".join(block_text(block) for block in blocks if block.get("type") != "text")


def plain(text: str) -> tuple[Kind, str]:
    """The kind of a `system` line, and its text without the tags of a local command."""
    return _command(text) or ("injected", text)


def _from_agent(line: Line, typed: str, whole: str) -> tuple[Kind, str] | None:
    if messages := background.team_messages(typed):
        if line.is_sidechain or background.is_from_lead(messages):
            return "brief", readable(typed)
        return "notification", typed
    return ("notification", whole) if typed.startswith(background.NOTIFICATION) else None


def _brief(text: str) -> str:
    """A subagent's task, without the framing that a fork or a workflow adds."""
    if text.startswith(_FORK_START) and _FORK_END in text:
        return text.partition(_FORK_END)[2].strip().removeprefix("Your directive:").strip()
    if text.startswith(_WORKFLOW_TASK):
        return "\n".join(each.removeprefix("  ") for each in text.split("\n")[1:]) or text
    return text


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
