"""The fields of a transcript line that matter. The rest, which is most of the bytes, is never parsed.

Fields are loosely typed, because a type of line that we do not know may use a name for something else.
"""

from hashlib import blake2b
from typing import Any

from msgspec import Struct, field

from runfall.agents import kit
from runfall.agents.fields import Json, as_text, member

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
    duration_ms: Any = None
    duration_seconds: Any = None
    exit_code: Any = None
    name: Any = None
    task_id: Any = None
    run_id: Any = None
    structured_patch: Any = None

    @property
    def ran_ms(self) -> int | None:
        """How long the tool ran, which leaves out any wait for approval."""
        for value, unit_ms in ((self.duration_ms, 1), (self.duration_seconds, 1000)):
            if value is not None and isinstance(value, int | float) and 0 <= value < 2**32:
                return round(value * unit_ms)
        return None


class Progress(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    status: Any = None
    agent_id: Any = None
    server_name: Any = None
    tool_name: Any = None


class Attachment(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    prompt: Any = None
    met: Any = None
    condition: Any = None


class Usage(Struct, omit_defaults=True, gc=False):
    """The tokens of a reply, or of one of its `iterations`, which also have a type and a model."""

    input_tokens: Any = 0
    output_tokens: Any = 0
    cache_read_input_tokens: Any = 0
    cache_creation_input_tokens: Any = 0
    iterations: Any = None
    type: Any = None
    model: Any = None


class Message(Struct, omit_defaults=True, gc=False):
    id: Any = None
    model: Any = None
    content: Any = None
    stop_reason: Any = None
    usage: Usage | Other = None


class Line(Struct, rename="camel", omit_defaults=True, gc=False):
    type: Any = None
    subtype: Any = None
    uuid: Any = None
    parent_uuid: Any = ""  # null for the first line of a conversation
    timestamp: Any = None
    session_id: Any = None
    request_session_id: Any = None
    forked_from: Any = None
    is_sidechain: Any = None
    agent_id: Any = None
    version: Any = None
    cwd: Any = None
    git_branch: Any = None

    message: Message | Other = None
    content: Any = None
    origin: Any = None
    turn_origin: Any = None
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
    retry_in_ms: Any = None
    request_digest: Any = None
    custom_title: Any = None
    ai_title: Any = None
    total_cost: Any = field(default=None, name="totalCostUSD")


def message_of(line: Line) -> Message:
    return line.message if type(line.message) is Message else Message()


def digest(value: str) -> str:
    return blake2b(value.encode(), digest_size=6).hexdigest()


def blocks_of(content: object) -> list[Json]:
    if isinstance(content, list):
        return [block if isinstance(block, dict) else {"type": "text", "text": block} for block in content]
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    raise ValueError("a message has no content")


def content_text(content: object) -> str:
    return kit.content_text(content, block_text)


def block_text(block: object) -> str:
    if member(block, "type") == "tool_reference":
        return as_text(member(block, "tool_name"))
    return kit.block_text(block)
