"""The common form that the records of every release are converted to."""

from typing import Any, Literal

from msgspec import Struct

from runfall.agents.fields import Json
from runfall.events import Outcome, UnknownKind

ToolState = Literal["open", "completed", "error"]


class Info(Struct, kw_only=True):
    """A session's own record."""

    id: str
    parent: str = ""
    forked_from: str = ""
    title: str = ""
    directory: str = ""
    version: str = ""  # of the OpenCode that created it
    created_ts: int | None = None
    updated_ts: int | None = None
    reverted_from: str = ""  # the first message of a revert that can still be taken back


class Text(Struct, kw_only=True):
    role: Literal["assistant", "thinking"]
    text: str
    ts: int | None
    request: int = 0  # 0.x keeps all model requests of a run in one message


class Tool(Struct, kw_only=True):
    id: str
    name: str
    input: Any = None
    state: ToolState
    output: str = ""
    error: str = ""
    error_type: str = ""
    metadata: Json = {}
    seen_ts: int | None = None  # when its record was made, which for a fork's copy is much later
    start_ts: int | None = None
    exec_ts: int | None = None
    end_ts: int | None = None
    updated_ts: int | None = None  # when its record was last written
    cut_short: bool = False  # the person aborted the request that it belongs to
    request: int = 0
    unrecognized: bool = False  # its status or one of its times has an unknown form


class Usage(Struct, kw_only=True):
    input: int
    output: int  # with reasoning
    cache_read: int
    cache_write: int
    cost: float | None


class Retry(Struct, kw_only=True):
    """The request failed, and is to be made again."""

    attempt: int | None  # the one that failed
    ts: int | None
    error: str


class Message(Struct, kw_only=True):
    ts: int
    unknown: list[tuple[UnknownKind, str]] = []  # the types in it that we have no rule for


class Prompt(Message, kw_only=True):
    text: str
    context: str = ""  # what OpenCode added to it


class Note(Message, kw_only=True):
    """Text that nobody typed. A step that follows it in an idle session was woken by it."""

    text: str
    task: str = ""  # the background work whose end it reports
    outcome: Outcome = "ok"
    wakes: bool = True


class Step(Message, kw_only=True):
    """A reply of the model."""

    parts: list[Text | Tool]
    end_ts: int | None = None
    finish: str = ""
    failure: Literal["error", "interrupted"] | None = None
    error: str = ""
    is_summary: bool = False
    model: str = ""
    directory: str = ""
    usage: Usage | None = None
    retry: Retry | None = None


class Compaction(Message, kw_only=True):
    """A compaction of the context. In 1.x this is only the request, and a `Step` with the summary follows."""

    automatic: bool
    overflowed: bool = False  # the provider refused a request as too long
    running: bool = False
    summary: str = ""
    model: str = ""
    usage: Usage | None = None


class Shell(Message, kw_only=True):
    """A command that the person ran."""

    tool: Tool


class Idle(Message, kw_only=True):
    outcome: Outcome
    error: str = ""


class Blank(Message, kw_only=True):
    """Bookkeeping, or a message whose parts are not written yet."""
