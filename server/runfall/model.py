"""The rows that runfall stores and serves. They are the public contract: fields may be added, never changed.

Times are epoch milliseconds. `rev` orders the versions of a row: the higher one wins.
"""

from typing import Any, Literal

from msgspec import Struct, field

Kind = Literal["sessions", "runs", "calls", "messages", "alerts"]
Family = Literal["shell", "read", "write", "search", "web", "mcp", "subagent", "other"]
Share = Literal["model", "waiting", Family]  # what a moment of a run can go to
SessionState = Literal["working", "waiting", "idle", "stale"]
RunStatus = Literal["open", "ok", "error", "interrupted"]
CallStatus = Literal["open", "ok", "error", "denied", "interrupted"]
Role = Literal["user", "assistant", "thinking", "system", "tool_call", "tool_result"]
Notice = Literal["error", "command", "output", "compaction"]
AlertKind = Literal["waiting", "stuck", "loop", "finished", "failed", "died", "retrying", "conflict"]
Activity = Literal["busy", "sleeping", "input", "lock", "network", "listening", "unknown"]
Ground = Literal["recorded", "observed", "inferred"]  # by the agent, by the probe, from times alone

KINDS: tuple[Kind, ...] = ("sessions", "runs", "calls", "messages", "alerts")
PROMPT_CHARS = 200
PREVIEW_CHARS = 2000
OUTPUT_BYTES = 64 * 1024


class Usage(Struct, kw_only=True):
    """A session's own tokens, without its subagents'. `input_tokens` leaves out the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None


class Context(Struct, kw_only=True):
    """How full the context is: the input of the latest request to the model, with the cache."""

    tokens: int
    window: int | None = None  # if the agent records it


class Quota(Struct, kw_only=True, frozen=True):
    """One limit of the account that the session runs under, as the agent last heard it."""

    window_minutes: int
    used_percent: float
    resets_ts: int | None = None


class Process(Struct, kw_only=True, frozen=True):
    """The agent's process, as it was last seen. `alive` is null while it cannot be seen."""

    pid: int
    alive: bool | None
    tty: str | None = None
    tmux_pane: str | None = None  # like "%2"
    tmux_socket: str | None = None
    tmux_window: str | None = None  # like "desk:1"


class Session(Struct, kw_only=True):
    """One conversation with an agent. A subagent is a session with a `parent_session_id`."""

    id: str
    native_id: str
    agent: str
    key: str | None = None
    host: str | None = None
    parent_session_id: str | None = None
    parent_call_id: str | None = None
    title: str | None = None
    cwd: str | None = None
    git_branch: str | None = None
    model: str | None = None
    state: SessionState
    state_ts: int
    waiting_for: str | None = None
    start_ts: int
    last_ts: int
    run_count: int = 0
    last_run_status: RunStatus | None = None
    usage: Usage = field(default_factory=Usage)
    records_waiting: bool | None = None  # its waits for approval are recorded, not inferred
    process: Process | None = None
    resume_command: str | None = None  # for a POSIX shell, on the session's machine
    unreachable: str | None = None  # why nothing can be known of it now; it is then `stale`, if it had work
    gateway: str | None = None  # the name of the gateway that lists it
    unread: bool = False  # it is listed, but its history has not been fetched yet
    bodies_withheld: bool = False  # its machine forwards it with --no-bodies
    phase: str | None = None  # of the workflow that this subagent is part of
    context: Context | None = None  # null too from a compaction until the next request
    quota: list[Quota] | None = None
    rev: int = 0


class Wait(Struct, kw_only=True):
    """A stretch in which the agent waited for the person."""

    start_ts: int
    end_ts: int | None
    call_id: str | None
    inferred: bool = False  # from times alone


class Interval(Struct, frozen=True):
    start_ts: int
    end_ts: int


class Compaction(Struct, frozen=True):
    """The agent replaced its context with a summary."""

    ts: int


class TimeSpent(Struct, kw_only=True, gc=False):
    """A run's span, split so that no moment counts twice."""

    model_ms: int = 0
    waiting_ms: int = 0
    tools_ms: dict[Family, int] = {}


class Run(Struct, kw_only=True, gc=False):
    """The work that follows one prompt. `end_ts` is its last activity, also while it is open."""

    id: str
    session_id: str
    idx: int
    trigger: Literal["prompt", "wake"]
    user_prompt: str
    start_ts: int
    end_ts: int
    status: RunStatus
    error: str | None = None
    undone: bool = False
    call_count: int = 0
    waits: list[Wait] = []
    time: TimeSpent = field(default_factory=TimeSpent)
    delegated: list[Interval] = []  # the part of that time in which only a background subagent worked
    ongoing: Share | None = None  # while it is open: where the time since `end_ts` goes
    by_person: bool = True  # false if its prompt came from a heartbeat, a schedule or another agent
    compactions: list[Compaction] = []  # during the run, or between it and the next
    rev: int = 0


class Background(Struct, kw_only=True):
    """Work that goes on after a call's result."""

    status: RunStatus
    end_ts: int | None
    exit_code: int | None = None


class Progress(Struct, kw_only=True):
    """What a call, or its background work, is doing. It changes at most once a second."""

    last_line: str | None = None
    output_ts: int | None = None
    activity: Activity = "unknown"
    detail: str | None = None  # such as "held by psql (41872)" or "port 8000"


class Call(Struct, kw_only=True, gc=False):
    """One use of a tool, from when the model asked to when the result came."""

    id: str
    native_id: str
    session_id: str
    run_id: str
    index: int
    name: str
    family: Family
    mcp_server: str | None = None
    summary: str
    command: str | None = None  # of a shell call: its program and subcommand, such as "npm test"
    status: CallStatus
    exit_code: int | None = None
    start_ts: int
    exec_ts: int | None = None
    end_ts: int | None = None
    waiting_ms: int = 0  # once it has ended: the part of its length spent waiting for the person,
    queued_ms: int = 0  # and the part spent behind earlier calls. It ran for the rest.
    dropped_ts: int | None = None  # of a call that will get no result: when the model went on
    approximate: bool = False
    background: Background | None = None
    parent_call_id: str | None = None
    child_session_id: str | None = None  # of several, the first; each has this call as its `parent_call_id`
    usual_ms: int | None = None
    progress: Progress | None = None
    polls_call_id: str | None = None  # it only waits for the background work of that call
    rev: int = 0


class FullCall(Call, kw_only=True):
    """A call with its bodies."""

    input: Any
    result: str | None
    output: str | None = None  # the last 64 KB that it has printed, while it or its background work runs


class Message(Struct, kw_only=True, gc=False):
    """One row of a transcript: a reply with text and N calls is N+1 of them."""

    id: str
    session_id: str
    run_id: str | None
    index: int
    role: Role
    ts: int
    text: str | None = None
    call_id: str | None = None
    tool_name: str | None = None
    tool_input: str | None = None
    parent_message_index: int | None = None
    truncated: bool = False
    notice: Notice | None = None  # for `system`: a fatal error, a compaction, or the person's own command
    rev: int = 0


class Alert(Struct, kw_only=True):
    """Something that wants the person's attention. It is in force until it has an `end_ts`."""

    id: str
    session_id: str
    call_id: str | None
    kind: AlertKind
    text: str
    run_id: str | None = None
    ground: Ground = "recorded"
    failures: int | None = None  # of a loop
    other_session_id: str | None = None  # of a conflict
    start_ts: int
    end_ts: int | None = None
    rev: int = 0


class Removal(Struct, kw_only=True):
    """A row that is gone. Removing a session removes its rows."""

    kind: Kind
    id: str
    rev: int = 0
