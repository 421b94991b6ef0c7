"""Gets the text that a person would want to read out of Codex's content blocks and wrappers."""

import re
from typing import Any

import msgspec

from runfall.agents.fields import attachment_line

_EDITOR_CONTEXT = re.compile(r"\A\s*# .*^## My request(?: for Codex)?:", re.DOTALL | re.MULTILINE)
_DATA_URL = re.compile(r"data:(?P<media>[\w.+/-]+);base64,")
_NOTICES = ("<subagent_notification>", "<turn_aborted>", "<user_shell_command>")


def text_of(content: Any, separator: str = "\n") -> str:
    """`content` is text, or a list of blocks."""
    if not isinstance(content, list):
        return "" if content is None else _block_text(content)
    return separator.join(filter(None, map(_block_text, content)))


def typed_text(prompt: str) -> str:
    """A prompt without the open files and selections that an editor puts before it."""
    return _EDITOR_CONTEXT.sub("", prompt, count=1).strip()


def prompt_of(content: Any) -> str:
    """What was typed, or else what was attached."""
    typed = [block for block in content if isinstance(block, dict) and "text" in block]
    return typed_text(text_of(typed)) or text_of(content)


def error_text(error: Any) -> str:
    return text_of(error.get("message", error) if isinstance(error, dict) else error)


def is_notice(text: str) -> bool:
    """Whether a user-role message tells what happened. The others repeat prompts or set the scene."""
    return text.startswith(_NOTICES)


def agent_note(content: Any) -> tuple[str, str]:
    """The type and the text of a note between agents. Ciphertext gives way to the name of the task."""
    head, _, payload = text_of(content).partition("Payload:\n")
    fields = dict(re.findall(r"^([\w ]+): (.*)$", head, re.MULTILINE))
    text = payload.strip() or fields.get("Task name", head).rpartition("/")[2]
    return fields.get("Message Type", ""), text


def _block_text(block: Any) -> str:
    match block:
        case str():
            return block
        case {"text": str(text)}:
            return text
        case {"encrypted_content": str(text)}:
            return text if " " in text else ""
        case {"image_url": str(url)}:
            inline = _DATA_URL.match(url)
            return (
                attachment_line("image", inline["media"], url[inline.end() :])
                if inline
                else f"[image: {url}]"
            )
        case {"mimeType": str(media), "data": str(data)}:
            return attachment_line(media.partition("/")[0], media, data)
        case {"type": "local_image", "path": str(path)}:
            return f"[image: {path}]"
    return msgspec.json.encode(block).decode()
