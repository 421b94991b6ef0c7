"""The events that decoders make from their agent's records, and that the timeline folds into rows.

Events may repeat, and may come in any order or from several feeds. Those with the same `session` and `key`
describe one thing, and the better time and the fuller body win. So a key must come from the record itself,
and a record that a fork copied must get the key it had before.

An event's `place` is its sort key within its session. It decides the order of the transcript, and the run
that the event belongs to: the one whose turn began last before it. By default it follows from the time.
"""

from enum import IntEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from runfall.model import Activity, Ground, Notice, Process, Quota

PLACES_PER_MS = 1000

# The timeline refuses, and counts, an event whose fields are not of these types and sizes.
Ts = Annotated[int, Meta(ge=0, lt=2**53 // PLACES_PER_MS)]  # epoch milliseconds
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Dollars = Annotated[float, Meta(ge=0, lt=1e9)]
ExitCode = Annotated[int, Meta(gt=-(2**53), lt=2**53)]
Outcome = Literal["ok", "error", "interrupted"]
CallOutcome = Literal["ok", "error", "denied", "interrupted"]
UnknownKind = Literal["record", "block", "wrapper"]
Speaker = Literal["user", "assistant", "thinking", "system"]


def place_at(ts: int, nth: int = 0) -> int:
    """The place of the `nth` thing that happened in the millisecond `ts`."""
    return ts * PLACES_PER_MS + (nth if nth < PLACES_PER_MS else PLACES_PER_MS - 1)


class Timing(IntEnum):
    """How far a time can be trusted. The higher one wins; among equals, the earlier time."""

    INFERRED = 1  # shown as approximate
    STORED = 2  # stamped when the record was written
    MEASURED = 3  # stamped as it happened


class About(Struct, kw_only=True, tag=True):
    session: str  # unique among this agent's sessions; use the agent's own id if that is unique


class SessionSeen(About, kw_only=True):
    """Facts about a session. `None` changes nothing; otherwise the value with the latest `place` wins."""

    place: Count | None = None  # without one, the facts are current and overrule all earlier ones
    native_id: str | None = None  # if it differs from `session`
    key: str | None = None
    title: str | None = None  # without one, the launching call or the first prompt names the session
    cwd: str | None = None
    git_branch: str | None = None
    model: str | None = None
    created_ts: Ts | None = None  # the earliest wins; of two sessions, the older owns what they share
    updated_ts: Ts | None = None  # last activity, for a session whose records have not been read
    cost_usd: Dollars | None = None  # a running total, for agents that record no cost per request
    parent: str | None = None  # holds until a call is linked to this session
    token: str | None = None  # matches a `Spawned.token`
    copied_from: str | None = None  # a session that this one's records name as their origin
    listed: bool = False  # show it though it has no run yet
    records_waiting: bool | None = (
        None  # where this release of the agent differs from `Agent.records_waiting`
    )
    phase: str | None = None  # of the workflow that this subagent is part of
    gateway: str | None = None  # the name of the gateway that lists it
    unread: bool | None = None  # whether its history is still to be fetched
    context_window: Count | None = None  # in tokens
    quota: list[Quota] | None = None


class Placed(About, kw_only=True):
    key: str
    ts: Ts
    place: Count | None = None

    @property
    def position(self) -> int:
        """The place that was given, or else the one that follows from the time."""
        return place_at(self.ts) if self.place is None else self.place


class Prompted(Placed, kw_only=True):
    """A person or a parent agent began a run. `text` is what they typed, without wrappers."""

    text: str
    ordinal: Count | None = None  # the agent's own number for its record, which `Rewound` refers to
    by_person: bool = True  # false for a heartbeat, a schedule or another agent: nobody waits for its end


class Woke(Placed, kw_only=True):
    """A turn began with no prompt. If the end of a subagent's `task` caused it, it continues that run."""

    task: str | None = None


class Said(Placed, kw_only=True):
    """Text that begins no run: a reply, a thought, something typed mid-run or injected (`system`)."""

    role: Speaker
    text: str
    notice: Notice | None = None  # for `system`: a fatal error, a compaction, or the person's own command


class TurnEnded(Placed, kw_only=True):
    """The agent stopped working. Work with a later place reopens the turn."""

    status: Outcome = "ok"
    certain: bool = True  # if not, it only counts once silence has followed
    error: str | None = None  # what went wrong, in the agent's words


class Spent(Placed, kw_only=True):
    """The tokens of one model request. Of several with one key, the largest output counts."""

    input_tokens: Count = 0  # without the cache
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost_usd: Dollars | None = None
    model: str | None = None  # without one, the session's model is assumed
    context_tokens: Count | None = None  # if not the sum of its input; 0 if it is no part of the dialogue


class CallBegan(Placed, kw_only=True):
    """The model asked for a tool. A given `place` beats one that follows from a time."""

    name: str
    input: Any = None
    native_id: str | None = None  # if it differs from `key`
    timing: Timing = Timing.STORED
    exec_ts: Ts | None = None
    reply_place: Count | None = None  # the place of the text in the reply that holds this call
    parent_key: str | None = None  # the script that made this call
    mcp_server: str | None = None  # if the name does not show it
    summary: str | None = None  # if none can be made from the input
    asks_person: bool = False  # a question: the whole call is a wait
    polls: str | None = None  # it only waits for, or reads the output of, this background `task`


class CallEnded(Placed, kw_only=True):
    """A call's result. Where feeds disagree on the status, the more severe one wins."""

    status: CallOutcome
    result: str | None = None
    exit_code: ExitCode | None = None
    timing: Timing = Timing.STORED
    name: str | None = None  # shown if the call itself never turns up
    native_id: str | None = None
    waited: bool = False  # the person was asked to approve it, until `exec_ts` or until they denied it
    task: str | None = None  # names work that goes on in the background
    duration_ms: Count | None = None  # how long it ran, if its result says so
    is_answer: bool = False  # `result` comes from that work, and replaces the result of its launch
    patch: str | None = None  # the agent's own record of what it changed: a unified diff, or an envelope


class CallAbandoned(About, kw_only=True):
    """Evidence that a call will get no result, such as a placeholder. A real result overrides it."""

    key: str


class TaskEnded(About, kw_only=True):
    """Background work of this session or of one below it ended. A linked subagent's own end counts too."""

    task: str
    ts: Ts
    status: Outcome = "ok"
    exit_code: ExitCode | None = None
    certain: bool = True  # false if only its process was seen to go: the agent's own word then overrules it


class Spawned(About, kw_only=True):
    """The call `key` started a subagent: exactly `child`, or else the session that shows the same `token`.

    Tokens are compared across all of the agent's sessions. Equal ones pair up by nearness in time.
    With `several`, the call takes all sessions that show its token, until a later call shows it too.
    """

    key: str
    child: str | None = None
    token: str | None = None
    several: bool = False


class Undone(About, kw_only=True):
    """The person reverted the run that the prompt `key` began, or took that back."""

    key: str
    undone: bool = True
    place: Count | None = None  # as for `SessionSeen`


class Rewound(About, kw_only=True):
    """At `ts` the person reverted every earlier run whose prompt has this `ordinal` or a higher one."""

    ordinal: Count
    ts: Ts


class Presence(About, kw_only=True):
    """The state of the agent's process since `ts`. `gone` ends all work that began before then."""

    ts: Ts
    state: Literal["busy", "waiting", "idle", "gone", "unknown", "unreachable"]
    waiting_for: str | None = None  # or, if `unreachable`, why: "The gateway is unreachable"
    alive: bool = False  # the process is visible; a restart forgets this, so report it again then
    place: Count | None = None  # orders a session's presences; without one, `ts` does
    watched: bool = False  # for `gone`: it was seen alive until now, so its open run lasted until now


class ProcessSeen(About, kw_only=True):
    """The agent's process and its terminal. The latest wins. After a restart, say it again if it is alive."""

    ts: Ts
    process: Process


class Waited(About, kw_only=True):
    """The call `key` waits for the person's approval from `ts`, until `end_ts` or until its result."""

    key: str
    ts: Ts
    end_ts: Ts | None = None
    ground: Ground = "recorded"
    nth: Count = 0  # how many approvals of this call came before


class Printed(About, kw_only=True):
    """The end of what the call `key`, or its background work, has printed by `ts`. The latest wins."""

    key: str
    ts: Ts
    text: str  # raw, with colours and carriage returns; the last 64 KB are kept


class Observed(About, kw_only=True):
    """What the processes of the call `key` are doing. Send it when that changes, and again after a restart.

    Progress is new output, processor time, I/O or a new process. `activity=None` says that the call can no
    longer be observed.
    """

    key: str
    activity: Activity | None
    detail: str | None = None
    quiet_since: Ts | None = None  # its last progress, or `None` while it is making progress
    sleep_until: Ts | None = None  # the end of a plain `sleep`
    pid: Count | None = None


class RequestFailed(Placed, kw_only=True):
    """A request to the model failed, and the agent will try again."""

    attempt: Count | None = None
    cause: str | None = None
    retry_ts: Ts | None = None  # when it means to try again


class ReplyBegan(Placed, kw_only=True):
    """The model is answering, though none of its words are recorded yet. So its requests no longer fail."""


class Unknown(About, kw_only=True):
    """The decoder met something that it does not know. Its source counts it, and it makes no row."""

    kind: UnknownKind
    name: str  # its type or its tag, never its content
    release: str = ""  # of the agent that wrote it


Event = (
    SessionSeen
    | Prompted
    | Woke
    | Said
    | TurnEnded
    | Spent
    | CallBegan
    | CallEnded
    | CallAbandoned
    | TaskEnded
    | Spawned
    | Undone
    | Rewound
    | Presence
    | ProcessSeen
    | Waited
    | Printed
    | Observed
    | RequestFailed
    | ReplyBegan
    | Unknown
)
