"""The shapes of a transcript's entries, with the fields that OpenClaw adds."""

from typing import Any

from msgspec import Struct, field

from runfall.agents.fields import UUID, attachment_line
from runfall.agents.kit import content_text


class Record(Struct, rename="camel", gc=False):
    """Every field is optional, and one whose type has varied is `Any`."""


class Block(Record):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    mime_type: str | None = None
    data: Any = None
    bytes: Any = None  # the size of an image whose data the gateway left out


class Metadata(Record):
    """What newer releases of OpenClaw add to a message."""

    id: Any = None  # only on the gateway
    run_id: str | None = None
    record_timestamp_ms: Any = None
    kind: str | None = None


class Message(Record):
    role: str = ""
    content: str | list[Block] | None = None
    timestamp: Any = None  # for a reply, when its request began
    model: str | None = None
    usage: Any = None
    stop_reason: str | None = None
    error_message: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    details: Any = None
    is_error: Any = None
    idempotency_key: str | None = None
    provenance: Any = None
    custom_type: str | None = None
    display: Any = None
    metadata: Metadata | None = field(default=None, name="__openclaw")


class Entry(Record):
    type: str = ""
    id: Any = None
    timestamp: Any = None  # when it was written
    cwd: str | None = None
    message: Message | None = None
    summary: Any = None
    parent_session: Any = None  # the transcript that this one was forked from


def session_id_in(path: str) -> str | None:
    return next(reversed(UUID.findall(path)), None)


def text_of(content: str | list[Block] | None) -> str:
    """What a person would read of a message, with a line for each image."""
    return content_text(content, _block_text)


def _block_text(block: Block) -> str | None:
    if block.type == "image":
        return attachment_line("image", block.mime_type, block.data or block.bytes)
    return block.text
