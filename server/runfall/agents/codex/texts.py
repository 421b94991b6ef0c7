"""Gets the text that a person would want to read out of Codex's content blocks and wrappers."""

import re
from typing import Any, NamedTuple

from runfall.agents.kit import block_text, content_text

KNOWN_BLOCKS = frozenset(
    ("input_text", "output_text", "reasoning_text", "text", "input_image", "encrypted_content")
)
KNOWN_TAGS = frozenset(
    (
        "codex_internal_context",
        "environment_context",
        "goal_context",
        "subagent_notification",
        "turn_aborted",
        "user_instructions",
        "user_shell_command",
    )
)

_EDITOR_CONTEXT = re.compile(r"\A\s*# .*^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
_OWN_COMMAND = re.compile(
    r"<user_shell_command>\n<command>\n(?>(.*?)\n</command>\n<result>\n)Exit code: (-?\d+)\n"
    r"Duration: [^\n]*\nOutput:\n(.*)</result>\n</user_shell_command>",
    re.DOTALL,
)
_NOTICES = ("<subagent_notification>", "<turn_aborted>", "<user_shell_command>")


class OwnCommand(NamedTuple):
    command: str
    output: str


def text_of(content: Any, separator: str = "\n") -> str:
    return content_text(content, _block_text, separator)


def typed_text(prompt: str) -> str:
    """A prompt without the open files and selections that an editor puts before it."""
    return _EDITOR_CONTEXT.sub("", prompt, count=1).strip()


def prompt_of(content: Any) -> str:
    """The typed text of a prompt, or its attachments if it has no text."""
    typed = [block for block in content if isinstance(block, dict) and "text" in block]
    return typed_text(text_of(typed)) or text_of(content)


def error_text(error: Any) -> str:
    return text_of(error.get("message", error) if isinstance(error, dict) else error)


def is_notice(text: str) -> bool:
    """Whether a user-role message reports an event. The others repeat a prompt or give context."""
    return text.startswith(_NOTICES)


def own_command(text: str) -> OwnCommand | None:
    """The command that the person ran with `!`, if a user-role message reports one."""
    found = _OWN_COMMAND.match(text)
    if not found:
        return None
    failure = "" if found[2] == "0" else f"Exit code {found[2]}\n"
    return OwnCommand(found[1], (failure + found[3]).rstrip())


def agent_note(content: Any) -> tuple[str, str]:
    """The type and the text of a note between agents. An encrypted note shows the task's name."""
    head, _, payload = text_of(content).partition("Payload:\n")
    fields = dict(re.findall(r"^([\w ]+): (.*)$", head, re.MULTILINE))
    text = payload.strip() or fields.get("Task name", head).rpartition("/")[2]
    return fields.get("Message Type", ""), text


def _block_text(block: Any) -> str:
    match block:
        case {"text": str(text)}:
            return text
        case {"encrypted_content": str(text)}:  # some providers put plain text here
            return text if " " in text else ""
        case {"type": "local_image", "path": str(path)}:
            return f"[image: {path}]"
    return block_text(block)
