"""The shapes of a transcript's entries, which are the same in files, in the database and on the gateway."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, field

_EARLIEST_MS = 10**11  # in 1973; a smaller number counts seconds, or is no time at all
_LATEST_MS = 2**43  # in the 23rd century
_MOST_TOKENS = 2**40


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
    bytes: Any = None  # of an image that the gateway left out


class Marks(Record):
    """What newer releases add to a message."""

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
    marks: Marks | None = field(default=None, name="__openclaw")


class Entry(Record):
    type: str = ""
    id: Any = None
    timestamp: Any = None  # when it was written
    cwd: str | None = None
    message: Message | None = None
    summary: Any = None
    parent_session: Any = None  # the transcript that this one was forked from


def epoch_ms(stamp: Any) -> int | None:
    """A time given in milliseconds or as ISO text, or `None` if it is neither."""
    if isinstance(stamp, str):
        try:
            moment = datetime.fromisoformat(stamp)
            stamp = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
        except (ValueError, OverflowError):
            return None
    return int(stamp) if type(stamp) in (int, float) and _EARLIEST_MS < stamp < _LATEST_MS else None


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def as_count(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 < value < _MOST_TOKENS else 0


def text_of(content: str | list[Block] | None) -> str:
    """What a person would read of a message, with a line for each image."""
    if not isinstance(content, list):
        return content or ""
    parts = (_image_line(block) if block.type == "image" else block.text for block in content)
    return "\n".join(part for part in parts if part)


def _image_line(block: Block) -> str:
    size = len(block.data.rstrip("=")) * 3 // 4 if isinstance(block.data, str) else as_count(block.bytes)
    return f"[image: {block.mime_type or 'unknown'}, {size} bytes]"
