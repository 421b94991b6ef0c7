"""The fields of a transcript line that matter. The rest, which is most of the bytes, is never parsed.

Fields are loosely typed, because a type of line that we do not know may use a name for something else.
"""

from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

from msgspec import Struct, field
from msgspec.json import encode

Other = list[Any] | str | float | bool | None


class Details(Struct, rename="camel", omit_defaults=True, gc=False):
    """What a tool reports beside its result."""

    status: Any = None
    interrupted: Any = None
    agent_id: Any = None
    background_task_id: Any = None
    shell_id: Any = None
    task: Any = None
    stopped_task: Any = field(default=None, name="task_id")
    stopped_shell: Any = field(default=None, name="shell_id")
    message: Any = None


class Progress(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    status: Any = None
    agent_id: Any = None
    server_name: Any = None
    tool_name: Any = None


class Attachment(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    prompt: Any = None


class Line(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = None
    timestamp: Any = None
    session_id: Any = None
    request_session_id: Any = None
    forked_from: Any = None
    is_sidechain: Any = None
    agent_id: Any = None
    version: Any = None
    cwd: Any = None
    git_branch: Any = None

    message: Any = None
    content: Any = None
    origin: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    attachment: Attachment | Other = None
    operation: Any = None

    tool_use_id: Any = None
    name: Any = None
    input: Any = None
    data: Progress | Other = None
    parent_call: Any = field(default=None, name="parentToolUseID")
    tool_use_result: Details | Other = None
    tool_denial_kind: Any = None
    tool_call_ended: Any = None
    permission_decision: Any = None

    error: Any = None
    retry_attempt: Any = None
    custom_title: Any = None
    ai_title: Any = None
    total_cost: Any = field(default=None, name="totalCostUSD")


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def member(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def count(value: object) -> int:
    """A tool that saved the transcript again may have written 16 as 16.0 or "16"."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 13:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0


def millis(stamp: object) -> int | None:
    try:
        moment = datetime.fromisoformat(text(stamp))
    except ValueError:
        return None
    ts = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return ts if 0 < ts < 2**43 else None


def digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=6).hexdigest()


def blocks_of(content: object) -> list[dict[str, Any]]:
    if isinstance(content, list):
        return [block if isinstance(block, dict) else {"type": "text", "text": block} for block in content]
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    raise ValueError("a message has no content")


def content_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(block_text, blocks_of(content))))
    return content if isinstance(content, str) else "" if content is None else encode(content).decode()


def block_text(block: dict[str, Any]) -> str:
    kind = block.get("type")
    if kind == "text":
        return text(block.get("text"))
    if kind == "tool_reference":
        return text(block.get("tool_name"))
    if kind in ("image", "document"):
        source = block.get("source")
        size = len(text(member(source, "data")).rstrip("=")) * 3 // 4
        return f"[{kind}: {text(member(source, 'media_type')) or 'unknown type'}, {size} bytes]"
    return encode(block).decode()
