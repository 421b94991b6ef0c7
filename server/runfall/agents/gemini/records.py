"""The shapes of a chat's lines: a header, messages, and changes to what came before."""

from typing import Any

from msgspec import Struct, field

from runfall.agents.fields import as_text, attachment_line
from runfall.agents.kit import block_text, content_text

# A part has no type. It is known by the field that holds its data.
KNOWN_PARTS = frozenset({"text", "inlineData", "fileData", "functionCall", "functionResponse"})


class ToolCall(Struct, rename="camel", gc=False):
    id: str = ""
    name: str = ""
    args: Any = None
    status: str = ""
    timestamp: Any = None  # when it was asked for; later, when the last call of its reply ended
    result: Any = None
    result_display: Any = None
    agent_id: str | None = None  # of the subagent that it ran


class Line(Struct, rename="camel", gc=False):
    session_id: str | None = None
    start_time: Any = None
    directories: Any = None

    id: str | None = None
    type: str = ""
    timestamp: Any = None
    content: Any = None
    display_content: Any = None  # what was typed, where `content` has files added to it
    thoughts: Any = None
    tokens: Any = None
    model: str | None = None
    tool_calls: list[ToolCall] | None = None

    changes: Any = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")
    patch: Any = field(default=None, name="$patch")  # edits what the model will see, not what happened


def text_of(content: Any, separator: str = "\n") -> str:
    return content_text(content, _part_text, separator)


def _part_text(part: Any) -> str | None:
    match part:
        case {"thought": True} | {"functionCall": _} | {"functionResponse": _}:
            return None
        case {"text": text}:
            return as_text(text)
        case {"inlineData": {"mimeType": str(media_type), "data": data}}:
            return attachment_line(media_type.partition("/")[0], media_type, data)
    return block_text(part)
