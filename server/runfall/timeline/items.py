"""Items: the merged state of one key in one session. Rows are derived from them.

`merge` is idempotent, commutative and associative, so neither order nor repetition of events shows.
Items are stored as arrays tagged with their class name. Add a field last, with a default, and rename nothing.
"""

from typing import Literal, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from runfall import ids
from runfall.events import CallOutcome, Outcome, Speaker, Timing
from runfall.model import Family, Ground, Notice, Process

NANODOLLARS = 10**9  # costs are summed as integers, so that the order of adding does not show
GRAVITY = ("ok", "error", "interrupted", "denied")
GROUNDS = ("recorded", "observed", "inferred")

ProcessState = Literal["busy", "waiting", "idle", "gone", "unknown", "unreachable"]
DetailName = Literal[
    "native_id",
    "key",
    "title",
    "cwd",
    "git_branch",
    "model",
    "cost_usd",
    "parent",
    "token",
    "records_waiting",
    "phase",
    "gateway",
    "unread",
    "context_window",
    "quota",
]
T = TypeVar("T", int, str)


class Value(Struct, array_like=True, frozen=True, order=True, gc=False):
    pass


class Fingerprint(Value, frozen=True):
    """Stands for a body. The greater one is the fuller."""

    size: int
    checksum: int


# A message's id, its body, and what else decides how that body is stored and searched.
MessageRef = tuple[str, Fingerprint | None, str]


class Tokens(Value, frozen=True):
    output: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanodollars: int = 0
    priced: int = 0  # how many requests had a cost

    def plus(self, other: "Tokens", times: int = 1) -> "Tokens":
        return Tokens(
            self.output + times * other.output,
            self.input + times * other.input,
            self.cache_read + times * other.cache_read,
            self.cache_write + times * other.cache_write,
            self.nanodollars + times * other.nanodollars,
            self.priced + times * other.priced,
        )


class BaseItem(Struct, array_like=True, frozen=True, gc=False, tag=True):
    id: str
    version: int  # of the reader that made it

    def merge(self, new: Self) -> Self:
        """This item with what `new` says. Another version of the reader overrules it."""
        return self._combine(new) if new.version == self.version else new

    def _combine(self, new: Self) -> Self:
        return self

    @property
    def link_key(self) -> str | None:
        """Equal for items that tie their sessions together."""
        return None

    def messages(self) -> list[MessageRef]:
        return []


class Turn(BaseItem, frozen=True):
    """Where the agent began to work. A turn starts the run of its own id, or continues an earlier one."""

    place: int
    ts: int
    prompted: bool
    task: str | None = None  # the background work whose end woke the agent
    ordinal: int | None = None
    prompt: str = ""  # its start
    body: Fingerprint = Fingerprint(0, 0)  # of the whole prompt
    by_person: bool = True

    def _combine(self, new: Self) -> Self:
        first = min(self, new, key=lambda each: (not each.prompted, each.place, each.ts))
        fullest = max(self, new, key=lambda each: (each.body, each.prompt))
        return replace(
            first,
            task=_least(self.task, new.task),
            ordinal=_least(self.ordinal, new.ordinal),
            prompt=fullest.prompt,
            body=fullest.body,
            by_person=self.by_person and new.by_person,
        )

    @property
    def link_key(self) -> str | None:
        """A fork's copy of a prompt has the same key, time and text."""
        return ids.suffix(ids.suffix_of(self.id), f"{self.ts} {self.prompt}") if self.prompted else None


class Text(BaseItem, frozen=True):
    """A prompt, a reply, a thought or injected text."""

    place: int
    ts: int
    role: Speaker
    body: Fingerprint
    turn_id: str | None = None  # the turn that it is the prompt of
    notice: Notice | None = None

    def _combine(self, new: Self) -> Self:
        first = min(self, new, key=lambda each: (not each.turn_id, each.place, each.ts, each.role))
        return replace(first, body=max(self.body, new.body), notice=_least(self.notice, new.notice))

    def messages(self) -> list[MessageRef]:
        return [(self.id, self.body, self.role)]


class TurnEnd(BaseItem, frozen=True):
    place: int
    ts: int
    status: Outcome
    certain: bool
    error: str | None = None

    def _combine(self, new: Self) -> Self:
        latest = new if (new.place, -new.ts) > (self.place, -self.ts) else self
        return replace(latest, error=_least(self.error, new.error))


class Request(BaseItem, frozen=True):
    """One request to the model."""

    place: int
    ts: int
    tokens: Tokens
    model: str | None = None

    def _combine(self, new: Self) -> Self:
        fullest = max(self, new, key=lambda each: (each.tokens, -each.place, -each.ts))
        return replace(fullest, model=_least(self.model, new.model))


class CallPart(Value, frozen=True):
    """What a call's start and its result have in common."""

    version: int
    ts: int
    timing: int
    place: int
    placed: bool  # the decoder gave the place
    native_id: str | None

    def _best_timed(self, old: Self, new: Self) -> Self:
        timed = min(old, new, key=lambda each: (-each.timing, each.ts))
        placed = min(old, new, key=lambda each: (not each.placed, each.place))
        return replace(
            self,
            ts=timed.ts,
            timing=timed.timing,
            place=placed.place,
            placed=placed.placed,
            native_id=_least(old.native_id, new.native_id),
        )

    def _overruled_by(self, new: Self) -> Self:
        """A time that was measured live is kept, as no re-read can give it again."""
        keeps_time = self.timing == Timing.MEASURED and new.timing != Timing.MEASURED
        return replace(new, ts=self.ts, timing=self.timing) if keeps_time else new


class CallStart(CallPart, frozen=True):
    body: Fingerprint
    name: str
    family: Family
    mcp_server: str | None
    summary: str
    signature: str  # equal for the same tool and input
    exec_ts: int | None
    reply_place: int | None
    parent_suffix: str | None
    asks_person: bool
    polls: str | None = None
    timeout_ms: int | None = None
    default_timeout_ms: int | None = None
    command: str | None = None  # its program and subcommand
    is_alone: bool = False  # nothing but that command runs
    paths: tuple[str, ...] = ()  # the files that it writes, as its input names them
    is_quick: bool = False  # the command is as quick as a local read or edit

    def merge(self, new: Self) -> Self:
        if new.version != self.version:
            return self._overruled_by(new)
        fullest = max(self, new, key=lambda each: (each.body, each.name, each.mcp_server or "", each.summary))
        return replace(
            fullest._best_timed(self, new),
            exec_ts=_least(self.exec_ts, new.exec_ts),
            reply_place=_least(self.reply_place, new.reply_place),
            parent_suffix=_least(self.parent_suffix, new.parent_suffix),
            asks_person=self.asks_person or new.asks_person,
            polls=_least(self.polls, new.polls),
        )


class CallResult(CallPart, frozen=True):
    body: Fingerprint | None
    status: CallOutcome
    exit_code: int | None
    name: str | None
    waited: bool
    task: str | None
    duration_ms: int | None = None
    tests_ms: int | None = None  # the length that a test run printed as its last line
    is_answer: bool = False

    def merge(self, new: Self) -> Self:
        if new.version != self.version:
            return replace(self._overruled_by(new), body=new.body or self.body)
        is_answer = self.is_answer or new.is_answer
        bodies = (each.body for each in (self, new) if each.is_answer == is_answer)
        exit_codes = (each.exit_code for each in (self, new) if each.exit_code is not None)
        return replace(
            self._best_timed(self, new),
            body=max(filter(None, bodies), default=None),
            status=max(self.status, new.status, key=GRAVITY.index),
            exit_code=max(exit_codes, key=lambda code: (abs(code), code), default=None),
            name=_least(self.name, new.name),
            waited=self.waited or new.waited,
            duration_ms=_least(self.duration_ms, new.duration_ms),
            tests_ms=_least(self.tests_ms, new.tests_ms),
            task=_least(self.task, new.task),
            is_answer=is_answer,
        )


class CallItem(BaseItem, frozen=True):
    """A call's start, its result, or both. Its `version` is that of the older one."""

    key: str
    start: CallStart | None
    result: CallResult | None

    def merge(self, new: Self) -> Self:
        start = self.start.merge(new.start) if self.start and new.start else self.start or new.start
        result = self.result.merge(new.result) if self.result and new.result else self.result or new.result
        version = min(start.version, result.version) if start and result else new.version
        return type(self)(self.id, version, new.key, start, result)

    def messages(self) -> list[MessageRef]:
        found: list[MessageRef] = []
        if self.start:
            found.append((ids.input_id(self.id), self.start.body, self.start.summary))
        if self.result:
            found.append((ids.result_id(self.id), self.result.body, ""))
        return found

    @property
    def first(self) -> CallStart | CallResult:
        """The start, or the result of a call whose start is unknown."""
        first = self.start or self.result
        assert first is not None
        return first

    @property
    def place(self) -> int:
        return self.start.place if self.start else self.first.place

    @property
    def task(self) -> str | None:
        return self.result.task if self.result else None


class Abandonment(BaseItem, frozen=True):
    """Evidence that a call will get no result."""


class Spawn(BaseItem, frozen=True):
    """A call started a subagent, or several."""

    named: str | None  # the session that the records name
    token: str | None
    matched: str | None = None  # the session that the token was paired with
    several: bool = False
    matched_later: tuple[str, ...] = ()  # with `several`, the other sessions, oldest first

    def merge(self, new: Self) -> Self:
        return replace(super().merge(new), matched=self.matched, matched_later=self.matched_later)

    def _combine(self, new: Self) -> Self:
        return replace(
            self,
            named=_least(self.named, new.named),
            token=_least(self.token, new.token),
            several=self.several or new.several,
        )

    @property
    def children(self) -> tuple[str, ...]:
        if self.named:
            return (self.named,)
        return (self.matched, *self.matched_later) if self.matched else ()

    @property
    def link_key(self) -> str | None:
        return None if self.named else self.token


class TaskEnd(BaseItem, frozen=True):
    """Background work ended."""

    task: str
    ts: int
    status: Outcome
    exit_code: int | None = None
    certain: bool = True

    def _combine(self, new: Self) -> Self:
        first = min(self, new, key=lambda each: (not each.certain, each.ts, -GRAVITY.index(each.status)))
        return replace(first, exit_code=_least(self.exit_code, new.exit_code))


class Approval(BaseItem, frozen=True):
    """The last time that a call waited for the person."""

    ts: int
    end_ts: int | None
    ground: Ground
    nth: int = 0
    earlier: "tuple[Approval, ...]" = ()

    def _combine(self, new: Self) -> Self:
        by_nth: dict[int, Approval] = {}
        approvals: list[Approval] = [*self.earlier, self, *new.earlier, new]
        for each in approvals:
            known = by_nth.get(each.nth, each)
            first = min(known, each, key=lambda one: (GROUNDS.index(one.ground), one.ts))
            by_nth[each.nth] = replace(first, end_ts=_least(known.end_ts, each.end_ts), earlier=())
        *earlier, last = (by_nth[nth] for nth in sorted(by_nth))
        return type(self)(last.id, last.version, last.ts, last.end_ts, last.ground, last.nth, tuple(earlier))


class Output(BaseItem, frozen=True):
    """What a running call has printed. It is dropped when the call has ended."""

    ts: int
    body: Fingerprint
    last_line: str | None

    def _combine(self, new: Self) -> Self:
        return max(self, new, key=lambda each: (each.ts, each.body))


class RequestFailure(BaseItem, frozen=True):
    place: int
    ts: int
    attempt: int | None
    cause: str | None
    retry_ts: int | None

    def _combine(self, new: Self) -> Self:
        return replace(
            min(self, new, key=lambda each: (each.place, each.ts)),
            attempt=_least(self.attempt, new.attempt),
            cause=_least(self.cause, new.cause),
            retry_ts=_least(self.retry_ts, new.retry_ts),
        )


class Sighting(BaseItem, frozen=True):
    """The agent's process as it was last seen."""

    ts: int
    process: Process

    def _combine(self, new: Self) -> Self:
        return max(self, new, key=lambda each: (each.ts, each.process.alive is False, repr(each.process)))


class Undo(BaseItem, frozen=True):
    place: int
    undone: bool

    def _combine(self, new: Self) -> Self:
        return max(self, new, key=lambda each: (each.place, each.undone))


class Rewind(BaseItem, frozen=True):
    ordinal: int
    ts: int

    def undoes(self, turn: Turn) -> bool:
        return turn.ordinal is not None and turn.ordinal >= self.ordinal and turn.ts < self.ts


class ProcessReport(BaseItem, frozen=True):
    """What the agent's process said of itself."""

    place: int
    ts: int
    state: ProcessState
    waiting_for: str | None
    watched: bool = False

    def _combine(self, new: Self) -> Self:
        return replace(self, place=max(self.place, new.place), watched=self.watched or new.watched)


class Detail(BaseItem, frozen=True):
    """One fact about a session, such as its title."""

    place: int
    name: DetailName
    value: str | float

    def _combine(self, new: Self) -> Self:
        return max(self, new, key=lambda each: (each.place, each.value))

    @property
    def link_key(self) -> str | None:
        return str(self.value) if self.name == "token" else None


class Origin(BaseItem, frozen=True):
    """A session that this one was forked from, by its own records."""

    session_id: str

    @property
    def link_key(self) -> str | None:
        return self.session_id


# These are loaded with their run.
RunItem = Text | TurnEnd | CallItem
# These count once, though a fork copies them.
Copyable = RunItem | Request
# These are few, and are loaded with their session.
CallNote = Abandonment | Approval | Output | Spawn
SessionItem = (
    Turn | CallNote | TaskEnd | Undo | Rewind | ProcessReport | Sighting | RequestFailure | Detail | Origin
)
Item = Copyable | SessionItem


AnyItem = TypeVar("AnyItem", bound=Item)


def merge(old: AnyItem, new: AnyItem) -> AnyItem:
    return old.merge(new)  # type: ignore[arg-type, return-value]  # items with one id have one type


def _least(one: T | None, other: T | None) -> T | None:
    return other if one is None else one if other is None else min(one, other)
