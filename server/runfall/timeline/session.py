"""A session in memory: its few items, its turns in order, and what is kept beside its row."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from runfall import ids
from runfall.events import Outcome
from runfall.model import Alert, Session
from runfall.timeline.items import (
    Approval,
    CallItem,
    Copyable,
    Detail,
    DetailName,
    Origin,
    Output,
    ProcessReport,
    RequestFailure,
    Rewind,
    SessionItem,
    Sighting,
    Spawn,
    TaskEnd,
    Text,
    Tokens,
    Turn,
    Undo,
)
from runfall.timeline.process import ProcessHistory
from runfall.timeline.run import CachedRun
from runfall.timeline.sorted_list import FOREVER, toggle

PRELUDE = ids.suffix("prelude", "")  # the turn that takes whatever comes before the first prompt

turn_order = attrgetter("place", "prompted", "id")
_place = attrgetter("place")


class Ending(Struct, array_like=True, frozen=True, order=True):
    """Word from outside a session that the work it had begun is over."""

    ts: int
    status: Outcome
    watched: bool = False  # the work was seen to go on until then


class Extent(Struct, array_like=True):
    """A session's earliest and latest times and places, over all its events."""

    created_ts: int | None = None
    last_ts: int = 0
    latest: tuple[int, int] = (0, 0)  # the place and time of the last thing in the transcript
    spoke_place: int = 0  # of the model's last word or call
    shown: bool = False
    spoke_ts: int = 0  # the time that goes with `spoke_place`
    context: tuple[int, int] = (-1, 0)  # the place and size of the last request; a compaction has size 0

    def include(self, other: "Extent") -> None:
        self.created_ts = min(filter(None, (self.created_ts, other.created_ts)), default=None)
        self.last_ts = max(self.last_ts, other.last_ts)
        self.latest = max(self.latest, other.latest)
        self.note_word(other.spoke_place, other.spoke_ts)
        self.shown |= other.shown
        self.context = max(self.context, other.context)

    def note_word(self, place: int, ts: int) -> None:
        self.spoke_place, self.spoke_ts = max((self.spoke_place, self.spoke_ts), (place, ts))


class Reread(Struct, array_like=True):
    """What a new version of the reader has seen of a session so far."""

    version: int
    extent: Extent = field(default_factory=Extent)
    ranges: dict[str, tuple[int, int]] = {}  # the first and last place by stream, until they are swept


class Write(Struct, array_like=True, frozen=True, order=True):
    """A session's latest edit of one file."""

    ts: int
    call_id: str
    run_start_ts: int


class Overlap(Struct, array_like=True, frozen=True):
    """The files that a session and one other have both written."""

    first_ts: int
    last_ts: int
    paths: tuple[str, ...]
    call_id: str  # this session's latest edit of one of them


class SessionFacts(Struct, omit_defaults=True):
    """Sums and links that would be slow to work out from the items again. Its size follows the open work."""

    agent: str
    native_id: str
    version: int  # of the oldest reader whose items it may hold
    extent: Extent = field(default_factory=Extent)
    reread: Reread | None = None
    tokens: Tokens = field(default_factory=Tokens)
    heard_ts: int = 0  # its last activity, leaving out times in the future
    life_ts: int = 0  # the last sign of life, from its process and its subagents too
    open_runs: set[str] = set()
    delegations: set[str] = set()  # calls whose subagent is at work
    background: dict[str, int] = {}  # calls whose command runs in the background, and when it was last polled
    background_end_ts: int = 0  # of the last of those to end
    launchers: dict[str, int] = {}  # the place of each call that started this session
    fork_group: list[str] = []  # the sessions that share history, best claim first
    writes: dict[str, Write] = {}  # of the last minutes, by path
    overlaps: dict[str, Overlap] = {}  # by the other session
    # The evidence that its rows were last derived from.
    ancestors: list[str] = []
    endings: list[Ending] = []


class CachedSession:
    def __init__(
        self,
        session_id: str,
        facts: SessionFacts,
        items: Iterable[SessionItem] = (),
        launches: Iterable[CallItem] = (),
    ) -> None:
        self.id = session_id
        self.facts = facts
        self.row: Session | None = None
        self.alerts: dict[str, Alert] = {}  # in force
        self.is_stored = False
        self.forgotten_until = -1

        self.items: dict[str, SessionItem] = {}
        self.details: dict[DetailName, Any] = {}
        self.origins: set[str] = set()
        self.rewinds: set[Rewind] = set()
        self.failures: list[tuple[int, str]] = []  # of requests: place, id
        self.sighting: Sighting | None = None
        self.throttled: set[str] = set()  # calls whose row is behind their progress
        self.launches: dict[str, dict[str, CallItem]] = {}  # the calls that began each task, by id
        prelude = Turn(session_id + PRELUDE, facts.version, place=-1, ts=0, prompted=False)
        for item in items:
            self.replace_item(None, item)
        self.process = ProcessHistory(item for item in self.items.values() if type(item) is ProcessReport)
        turns = (item for item in self.items.values() if type(item) is Turn)
        self.turns = sorted([prelude, *turns], key=turn_order)
        for call in launches:
            self.replace_launch(None, call)
        self.run_ids: dict[str, str] = {}  # by turn
        for index, turn in enumerate(self.turns):
            self.run_ids[turn.id] = self.run_id_for(index)

        self.run_order: list[str] = []  # of the runs that are shown
        self.runs: dict[str, CachedRun] = {}  # those in memory
        self.homes: dict[str, CachedRun] = {}  # the run of each run item in memory

    @property
    def launcher_id(self) -> str | None:
        """The first call that started this session."""
        launchers = self.facts.launchers
        return min(launchers, key=lambda call_id: (launchers[call_id], call_id)) if launchers else None

    @property
    def parent_id(self) -> str | None:
        launcher_id = self.launcher_id
        return ids.session_of(launcher_id) if launcher_id else self.details.get("parent")

    @property
    def is_forgotten(self) -> bool:
        """Whether it was removed from the store, and nothing has happened in it since."""
        return self.forgotten_until >= self.facts.extent.last_ts

    @property
    def is_active(self) -> bool:
        return self.row is not None and self.row.state in ("working", "waiting")

    def replace_launch(self, old: CallItem | None, new: CallItem | None) -> None:
        if old and old.task:
            del self.launches[old.task][old.id]
            if not self.launches[old.task]:
                del self.launches[old.task]
        if new and new.task:
            self.launches.setdefault(new.task, {})[new.id] = new

    def replace_item(self, old: SessionItem | None, new: SessionItem | None) -> None:
        if old:
            self._remove_item(old)
        if new:
            self._add_item(new)

    def _remove_item(self, old: SessionItem) -> None:
        del self.items[old.id]
        match old:
            case Detail():
                del self.details[old.name]
            case Origin():
                self.origins.remove(old.session_id)
            case Rewind():
                self.rewinds.remove(old)
            case RequestFailure():
                toggle(self.failures, (old.place, old.id), False)
            case Sighting():
                self.sighting = None

    def _add_item(self, new: SessionItem) -> None:
        self.items[new.id] = new
        match new:
            case Detail():
                self.details[new.name] = new.value
            case Origin():
                self.origins.add(new.session_id)
            case Rewind():
                self.rewinds.add(new)
            case RequestFailure():
                toggle(self.failures, (new.place, new.id), True)
            case Sighting():
                self.sighting = new

    def spawn(self, call_id: str) -> Spawn | None:
        return item if type(item := self.items.get(ids.spawn_id(call_id))) is Spawn else None

    def approval(self, call_id: str) -> Approval | None:
        return item if type(item := self.items.get(ids.approval_id(call_id))) is Approval else None

    def output(self, call_id: str) -> Output | None:
        return item if type(item := self.items.get(ids.output_id(call_id))) is Output else None

    def launch_of(self, task: str, place: int) -> CallItem | None:
        """The last call before `place` that began `task`."""
        earlier = (call for call in self.launches.get(task, {}).values() if call.place < place)
        return max(earlier, key=attrgetter("place", "id"), default=None)

    def task_end(self, task: str) -> TaskEnd | None:
        item = self.items.get(self.id + ids.suffix("task", task))
        return item if isinstance(item, TaskEnd) else None

    def is_undone(self, turn: Turn) -> bool:
        if isinstance(undo := self.items.get(ids.undo_id(turn.id)), Undo) and undo.undone:
            return True
        return any(rewind.undoes(turn) for rewind in self.rewinds)

    def turn(self, turn_id: str) -> Turn:
        return item if isinstance(item := self.items.get(turn_id), Turn) else self.turns[0]

    def index_of(self, turn: Turn) -> int:
        return bisect_left(self.turns, turn_order(turn), key=turn_order)

    def index_at(self, place: int) -> int:
        """The index of the turn that began last, at or before `place`."""
        last = len(self.turns) - 1
        return last if place >= self.turns[last].place else bisect_right(self.turns, place, key=_place) - 1

    def run_id_of(self, item: Copyable) -> str:
        """A prompt is in its own run, even if another turn begins at the same place."""
        if type(item) is Text and item.turn_id in self.run_ids:
            return self.run_ids[item.turn_id]
        return self.run_ids[self.turns[self.index_at(item.place)].id]

    def turn_after(self, turn: Turn) -> Turn | None:
        return None if turn.id == self.turns[-1].id else self.turns[self.index_of(turn) + 1]

    def next_turn_ts(self, turn: Turn) -> int:
        return after.ts if (after := self.turn_after(turn)) else FOREVER

    def turns_during(self, ts: int) -> Iterator[Turn]:
        """The turn that was the latest at `ts`. After a clock has stepped back, there can be several."""
        return (turn for turn in self.turns if turn.ts <= ts < self.next_turn_ts(turn))

    def turns_of(self, run_id: str) -> Iterator[Turn]:
        """The turn that began a run, and those that continue it."""
        for index in range(self.index_of(self.turn(run_id)), len(self.turns)):
            turn = self.turns[index]
            if self.run_ids[turn.id] == run_id:
                yield turn
            elif turn.prompted and self.run_ids[turn.id] == turn.id:
                return

    def run_id_for(self, index: int) -> str:
        """The run that a turn belongs in: its own, unless the end of that run's subagent woke it."""
        turn = self.turns[index]
        launches = self.launches.get(turn.task, {}).values() if turn.task and not turn.prompted else ()
        places = [call.place for call in launches if call.place < turn.place and self._is_subagent(call)]
        if not places:
            return turn.id
        launched_in = self.index_at(max(places))
        run_id = self.run_ids[self.turns[launched_in].id]
        for between in range(index - 1, launched_in, -1):
            if self.turns[between].prompted:
                return turn.id
            if self.run_ids[self.turns[between].id] == run_id:
                break
        return run_id

    def _is_subagent(self, call: CallItem) -> bool:
        return bool(self.spawn(call.id) or (call.start and call.start.family == "subagent"))
