"""The parts of a rollout's records that runfall reads."""

import re
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, convert

from runfall.agents.fields import Json, as_count, as_text, epoch_ms, member
from runfall.events import Count, ExitCode, Ts

T = TypeVar("T")


def read(payload: Any, shape: type[T]) -> T:
    """Converts a payload, accepting 16.0 or "16" for 16. Raises `ValueError` if it has another shape."""
    return convert(payload, shape, strict=False)


class Line(Struct):
    """Any JSON object is a valid line, so that a foreign file is reported as unknown and not as damaged."""

    timestamp: Any = None  # when it was written
    type: str = ""
    payload: Any = None
    ordinal: Any = None  # only in paginated rollouts

    def __post_init__(self) -> None:
        if self.ordinal is not None:
            self.ordinal = as_count(self.ordinal)

    @property
    def ts(self) -> int:
        if (ts := epoch_ms(self.timestamp)) is None:
            raise ValueError("a line has no time")
        return ts


class Git(Struct):
    branch: str | None = None


class Header(Struct):
    id: Annotated[str, Meta(min_length=1)]
    cwd: str | None = None
    git: Git | None = None
    cli_version: str = ""
    source: Any = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: Any = None
    subagent_history_start_ordinal: int | None = None

    @property
    def release(self) -> tuple[int, int] | None:
        match = re.match(r"(\d{1,4})\.(\d{1,4})", self.cli_version)
        return (int(match[1]), int(match[2])) if match else None

    @property
    def parent(self) -> str | None:
        """The parent thread of a subagent. A fork has none."""
        return self.spawn_fact("parent_thread_id") or self.parent_thread_id

    @property
    def is_delegated(self) -> bool:
        """Whether Codex started the thread, and not a person."""
        return member(self.source, "subagent") is not None

    @property
    def is_reviewer(self) -> bool:
        """Whether the thread is one in which Codex judges another thread's requests for approval."""
        return as_text(member(member(self.source, "subagent"), "other")) == "guardian"

    def spawn_fact(self, name: str) -> str | None:
        """What a subagent's header says of how it was spawned."""
        spawn = member(member(self.source, "subagent"), "thread_spawn")
        return as_text(member(spawn, name)) or None


class TurnContext(Struct):
    model: str | None = None
    cwd: str | None = None


class TurnMarker(Struct):
    type: str
    turn_id: str | None = None
    error: Any = None
    turn_attribution: Any = None

    @property
    def is_scheduled(self) -> bool:
        trigger = as_text(member(self.turn_attribution, "turn_trigger"))
        return trigger.startswith("automation") and trigger.endswith("scheduled")


class Naming(Struct):
    """A line of the index of thread names."""

    id: Annotated[str, Meta(min_length=1)]
    thread_name: str
    updated_at: Any = None


class Rollback(Struct):
    num_turns: Count


class Message(Struct):
    """A message, a thought, or a note from one agent to another."""

    type: str
    role: str | None = None
    author: str | None = None
    content: Any = None
    summary: Any = None


class Request(Struct):
    """The model asks for a tool."""

    type: str
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    status: str | None = None
    revised_prompt: str | None = None


class Response(Struct):
    """A tool's output, as it was sent to the model."""

    call_id: str | None = None
    output: Any = None
    tools: Any = None


class Duration(Struct):
    secs: Count
    nanos: Count

    @property
    def ms(self) -> int:
        return self.secs * 1000 + self.nanos // 1_000_000


class Item(Struct):
    """A tool's own record of its work. Which fields it has depends on its `type`."""

    type: str
    id: str
    status: str | None = None
    duration: Duration | None = None
    command: list[str] | str | None = None
    exit_code: ExitCode | None = None
    process_id: str | int | None = None
    aggregated_output: str | None = None
    changes: dict[str, Json] | None = None
    stdout: str | None = None
    stderr: str | None = None
    server: str | None = None
    tool: str | None = None
    arguments: Any = None
    result: Any = None
    error: Any = None
    prompt: str | None = None
    query: str | None = None
    path: str | None = None
    kind: str | None = None
    agent_path: str | None = None
    agent_thread_id: str | None = None
    receiver_thread_ids: list[str] = []


class Completion(Struct):
    item: Item
    started_at_ms: Ts | None = None
    completed_at_ms: Ts | None = None
    turn_id: str | None = None


class Invocation(Struct):
    server: str
    tool: str
    arguments: Any = None


class LegacyEnd(Struct):
    """The end of a patch or of an MCP call, in a legacy rollout."""

    call_id: str
    status: str | None = None
    success: bool = True
    duration: Duration | None = None
    changes: dict[str, Json] | None = None
    stdout: str | None = None
    invocation: Invocation | None = None
    result: Json = {}


class Tokens(Struct, omit_defaults=True):
    input_tokens: Count = 0  # with the cache
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0


class TokenInfo(Struct):
    total_token_usage: Tokens
    last_token_usage: Tokens | None = None
    model_context_window: Any = None
