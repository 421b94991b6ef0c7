"""A row with the facts behind it, and the two ends of the fold: what it may ask and what it gives."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Protocol

from msgspec import Struct

from runfall.ids import session_of
from runfall.model import Alert, Call, Kind, Message, Run, Session
from runfall.timeline.facts import CallFacts, End, RunFacts, SessionFacts, Turn

FOR_GOOD = 2**62  # a session that is forgotten until then never comes back

Moment = tuple[int, int]  # a time, and the place that orders what shares it
NEVER: Moment = (-1, -1)

by_place = attrgetter("place")
turn_order = attrgetter("place", "prompted", "id")  # total, so that a tie does not go by arrival


@dataclass(slots=True, eq=False)
class CallRecord:
    id: str
    facts: CallFacts
    row: Call | None = None
    news: bool = False
    likeness: str | None = None


@dataclass(slots=True, eq=False)
class RunRecord:
    """`row` is `None` while there is nothing to show: no prompt of its own and no work."""

    id: str
    facts: RunFacts = field(default_factory=RunFacts)
    row: Run | None = None
    news: bool = False
    calls: dict[str, CallRecord] = field(default_factory=dict)

    @property
    def over_at(self) -> Moment:
        """When a turn of it last ended for certain."""
        ends = (mark for mark in self.facts.marks.values() if type(mark) is End and mark.certain)
        return max(((end.ts, end.place) for end in ends), default=NEVER)


@dataclass(slots=True, eq=False)
class SessionRecord:
    id: str
    facts: SessionFacts
    row: Session | None = None
    turns: list[Turn] = field(default_factory=list)  # by place; the first takes what precedes any prompt
    run_order: list[str] = field(default_factory=list)  # the runs that are shown
    alerts: dict[str, Alert] = field(default_factory=dict)  # in force
    turns_by_id: dict[str, Turn] = field(init=False)
    runs: dict[str, RunRecord] = field(init=False, default_factory=dict)  # those in memory
    forgotten_until: int = field(init=False, default=-1)

    def __post_init__(self) -> None:
        self.turns.sort(key=turn_order)
        self.turns_by_id = {turn.id: turn for turn in self.turns}

    @property
    def launcher_id(self) -> str | None:
        """The call that started this session."""
        launchers = self.facts.launchers
        return min(launchers, key=lambda call_id: (launchers[call_id], call_id)) if launchers else None

    @property
    def parent_id(self) -> str | None:
        launcher_id = self.launcher_id
        return session_of(launcher_id) if launcher_id else self.facts.named_parent

    def saw(self, ts: int, spoke_at: int | None = None) -> None:
        """Note some activity. `spoke_at` is its place, if it was the model's."""
        facts = self.facts
        if ts > facts.last_ts:
            facts.last_ts = ts
        if spoke_at is not None:
            facts.spoke_place = max(facts.spoke_place, spoke_at)
            facts.shown = True

    def was_rewound(self, turn: Turn) -> bool:
        own = turn.ordinal
        return own is not None and any(own >= first and turn.ts < ts for first, ts in self.facts.rewinds)

    def turn_index(self, place: int) -> int:
        return bisect_right(self.turns, place, key=by_place) - 1

    def turn_at(self, place: int) -> Turn:
        last = self.turns[-1]
        return last if place >= last.place else self.turns[self.turn_index(place)]


class Body(Struct, frozen=True, gc=False):
    content: bytes
    words: str | None = None  # what search should find it by, where that is not the content


class Sample(Struct, frozen=True, gc=False):
    """How long a finished call took."""

    call_id: str
    start_ts: int
    duration_ms: int


class Past(Protocol):
    """What was folded before. The timeline holds only what is active and asks for the rest."""

    def session(self, session_id: str) -> SessionRecord | None: ...

    def run(self, run_id: str) -> RunRecord | None: ...

    def alerts(self, session_id: str) -> dict[str, Alert]: ...

    def run_of_call(self, call_id: str) -> str | None: ...

    def body(self, message_id: str) -> Body | None: ...

    def children(self, session_id: str, *, unfinished: bool) -> Iterable[str]: ...

    def runs_started_at(self, ts: int) -> Iterable[str]: ...

    def sessions_with_token(self, token: str) -> Iterable[str]: ...

    def samples(self, likeness: str) -> Iterable[Sample]: ...

    def forgotten_until(self, session_id: str) -> int | None: ...

    def unfinished_sessions(self, stale_before: int) -> Iterable[str]: ...


class MessageChange(Struct, frozen=True, gc=False):
    row: Message  # without its text
    news: bool
    body: Body | None  # None keeps the one that it has


class Gone(NamedTuple):
    kind: Kind
    id: str
    agent: str
    lineage: list[str]


@dataclass(slots=True)
class Changes:
    """What a batch of events changed. A record maps to `True` if its row did, not just its facts."""

    sessions: dict[SessionRecord, bool] = field(default_factory=dict)
    runs: dict[RunRecord, bool] = field(default_factory=dict)
    calls: dict[CallRecord, bool] = field(default_factory=dict)
    turns: dict[str, Turn] = field(default_factory=dict)
    messages: dict[str, MessageChange] = field(default_factory=dict)
    alerts: dict[str, Alert] = field(default_factory=dict)
    gone: list[Gone] = field(default_factory=list)
    tokens: set[tuple[str, str]] = field(default_factory=set)  # token, session id
    relinked: list[str] = field(default_factory=list)  # stored sessions that got another parent
    finished: list[tuple[str, Call]] = field(default_factory=list)  # calls that just ended, with the agent
    refused: list[str] = field(default_factory=list)  # why each event that made no sense was left out
