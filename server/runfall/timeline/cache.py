"""The sessions and runs in memory. They are loaded from the store as the fold needs them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from runfall import ids
from runfall.events import Observed
from runfall.model import Call, Kind
from runfall.settings import Settings
from runfall.source import Agent
from runfall.timeline import bodies
from runfall.timeline.changes import StateLoader, Stored, Tombstone
from runfall.timeline.items import CallItem, Copyable, Item, RunItem, Text, TurnEnd
from runfall.timeline.parts import Splitter
from runfall.timeline.run import CachedRun, RunContents
from runfall.timeline.session import CachedSession, SessionFacts, Write
from runfall.timeline.sorted_list import FOREVER
from runfall.timeline.step import Dirty, Step

SESSIONS_KEPT = 128
HISTORY_KEPT = 16  # while indexing; Python seldom gives back the memory that more would take
UNUSED_MS = 60_000


class SessionCache:
    def __init__(
        self, loader: StateLoader, settings: Settings, agents: Mapping[str, Agent], live_since: int
    ) -> None:
        self.loader = loader
        self.settings = settings
        self.agents = agents
        self.live_since = live_since  # what had ended before this is history
        self.step = Step()
        self.finished_kept = HISTORY_KEPT  # past this many sessions, those that are not active go at once
        self.indexing = True  # not all that was there at the start has been read
        # These four hold only while runfall runs, so they are never stored.
        self.alive: set[str] = set()  # sessions whose process says what it is doing, and can be seen
        self.sighted: set[str] = set()  # sessions whose process the probe has seen since the start
        self.observations: dict[str, Observed] = {}  # by call
        self.noticed_ts: dict[str, int] = {}  # when each unfinished call was first judged
        self.behind: set[str] = set()  # sessions that are still being read
        self.writes: dict[str, dict[str, Write]] = {}  # `SessionFacts.writes` of each session with any
        self.deadlines: dict[str, int] = {}
        self._sessions: dict[str, CachedSession] = {}
        self._used_ts: dict[str, int] = {}  # least recently used first

    def begin(self, now: int, reread: bool = False) -> None:
        """Start a step. The last one is stored by now, so what it did not use can be let go."""
        last_step, self.step = self.step, Step(now, reread)
        for session, used in last_step.used_runs.items():
            for run_id in session.runs.keys() - used - session.facts.open_runs:
                self._unload(session, run_id)
        unused: list[str] = []
        for session_id, used_ts in self._used_ts.items():
            count = len(self._sessions) - len(unused)
            is_crowded = count > SESSIONS_KEPT
            if count <= self.finished_kept and abs(now - used_ts) < UNUSED_MS:
                break
            if session_id not in self.behind and (is_crowded or not self._sessions[session_id].is_active):
                unused.append(session_id)
        for session_id in unused:
            del self._sessions[session_id], self._used_ts[session_id]

    def clear(self) -> None:
        """Drop all that can be loaded again. A forgotten session that is being read again cannot be."""
        for session_id, session in list(self._sessions.items()):
            if session.is_stored or not session.is_forgotten:
                del self._sessions[session_id], self._used_ts[session_id]
        self.step = Step()

    def is_alive(self, session: CachedSession) -> bool:
        sighting = session.sighting if session.id in self.sighted else None
        return session.id in self.alive or bool(sighting and sighting.process.alive)

    def believed(self, session: CachedSession, ts: int) -> int:
        """`ts`, or for a time in the future, when the session was last heard from."""
        return session.facts.heard_ts if self.step.is_future(ts) else ts

    def is_live(self, session: CachedSession, was_live: bool, ts: int, *, is_open: bool) -> bool:
        """Finished history is not live, and neither is a re-read. What was live stays so until it ends."""
        if is_open:
            return was_live or ts >= self.live_since or session.id not in self.behind
        return was_live or (ts >= self.live_since and not self.step.reread)

    def reader_version(self, agent: str) -> int:
        return self.splitter(agent).version

    def splitter(self, agent: str) -> Splitter:
        return Splitter.of(self.agents, agent)

    def session(self, session_id: str) -> CachedSession | None:
        session = self._sessions.get(session_id) or self.loader.session(session_id)
        return session and self._hold(session)

    def open_session(self, agent: str, native_id: str) -> CachedSession:
        """The session of that name, a new one if need be."""
        session_id = ids.session_id(agent, native_id)
        if session := self.session(session_id):
            return session
        facts = SessionFacts(agent, bodies.name(native_id), self.reader_version(agent))
        session = CachedSession(session_id, facts)
        session.alerts = self.loader.alerts(session_id)  # another machine may have sent it until now
        return self._hold(session)

    def lineage(self, session: CachedSession) -> list[CachedSession]:
        """The session and those above it, nearest first."""
        lineage = [session]
        while (parent_id := lineage[-1].parent_id) and (parent := self.session(parent_id)):
            if parent in lineage:
                break
            lineage.append(parent)
        return lineage

    def descendants(self, session: CachedSession, active_since: int = 0) -> Iterator[CachedSession]:
        """The subagents at any depth that are unfinished, or were active at or after `active_since`."""
        found, todo = {session.id}, [session.id]
        while todo:
            parent_id = todo.pop()
            unstored = [child.id for child in self.step.sessions.values() if child.parent_id == parent_id]
            for child_id in [*self.loader.children(parent_id, active_since), *unstored]:
                if child_id not in found and (child := self.session(child_id)):
                    found.add(child_id)
                    todo.append(child_id)
                    yield child

    def run(self, session: CachedSession, run_id: str) -> CachedRun:
        """A run with its row, but perhaps without its contents."""
        self.step.used_runs[session].add(run_id)
        if run_id not in session.runs:
            session.runs[run_id] = (
                self.loader.run(run_id) if run_id in session.run_order else CachedRun(run_id)
            )
        return session.runs[run_id]

    def contents(self, session: CachedSession, run: CachedRun) -> RunContents:
        return run.contents or self._load(session, run)

    def prefetch(self, session: CachedSession, wanted: Iterable[tuple[str, type[Copyable]]]) -> None:
        """Look up many items at once, so that `find` need not ask the store for each."""
        fetched, missing = self.step.fetched, defaultdict(list)
        for item_id, kind in wanted:
            if item_id not in session.homes and item_id not in fetched:
                fetched[item_id] = None
                missing[kind].append(item_id)
        for kind, item_ids in missing.items() if session.is_stored else ():
            fetched.update((each.item.id, each) for each in self.loader.items(kind, item_ids))

    def find(self, session: CachedSession, item_id: str, kind: type[Copyable]) -> Stored | None:
        if (run := session.homes.get(item_id)) and run.contents:
            return Stored(run.contents.items[item_id], item_id in run.contents.copies)
        if item_id not in self.step.fetched:
            self.prefetch(session, [(item_id, kind)])
        return self.step.fetched[item_id]

    def find_call(self, session: CachedSession, call_id: str) -> CallItem | None:
        """The call, unless it is unknown or a copy."""
        found = self.find(session, call_id, CallItem)
        return found.item if found and not found.is_copy and isinstance(found.item, CallItem) else None

    def call_row(self, session: CachedSession, call_id: str) -> Call | None:
        call = self.find_call(session, call_id)
        run = self.run(session, self.home(session, call).id) if call else None
        return self.contents(session, run).calls[call_id].row if run else None

    def home(self, session: CachedSession, item: RunItem) -> CachedRun:
        """The run that holds `item`, with its contents loaded."""
        run = session.homes.get(item.id) or self.run(session, session.run_id_of(item))
        self.contents(session, run)
        return run

    def linked(self, link_key: str, ending: str = "") -> list[tuple[CachedSession, Item]]:
        """The items that have this key and whose id has this ending, in the store or in this step."""
        unstored = (each for each in self.step.links.get(link_key, ()) if each.endswith(ending))
        item_ids = {*self.loader.linked(link_key, ending), *unstored}
        owners = ((self.session(ids.session_of(each)), each) for each in sorted(item_ids))
        items = ((session, session.items.get(each)) for session, each in owners if session)
        return [(session, item) for session, item in items if item and item.link_key == link_key]

    def touch(self, session: CachedSession, run: CachedRun | None = None) -> Dirty:
        """Have the session's row derived in this step, and the run's."""
        self.step.sessions[session.id] = session
        dirty = self.step.dirty[session]
        if run:
            dirty.runs[run.id] = run
            self.step.used_runs[session].add(run.id)
        return dirty

    def touch_run(self, session: CachedSession, run_id: str) -> RunContents:
        run = self.run(session, run_id)
        self.touch(session, run)
        return self.contents(session, run)

    def touch_call(self, session: CachedSession, call_id: str) -> None:
        if call := self.find_call(session, call_id):
            self.touch(session, self.home(session, call)).calls[call_id] = None

    def wake_at(self, session: CachedSession, ts: int) -> None:
        """Derive the session again at `ts`, if nothing else happens to it before."""
        self.deadlines[session.id] = min(ts, self.deadlines.get(session.id, ts))

    def withdraw(self, session: CachedSession, kind: Kind, row_id: str) -> None:
        """Tell subscribers that a row is gone."""
        if session.is_stored:
            lineage = [member.id for member in self.lineage(session)]
            self.step.changes.tombstones.append(Tombstone(kind, row_id, session.facts.agent, lineage))

    def _hold(self, session: CachedSession) -> CachedSession:
        if session.id not in self._sessions:
            self._sessions[session.id] = session
            if forgotten := self.loader.forgotten(session.id):
                agent = self.agents.get(session.facts.agent)
                if forgotten.for_good and agent and agent.reuses_sessions:  # as a format 1 store may say
                    forgotten = self.step.changes.forgotten[session.id] = forgotten._replace(for_good=False)
                session.forgotten_until = FOREVER if forgotten.for_good else forgotten.until_ts
        self._used_ts.pop(session.id, None)
        self._used_ts[session.id] = self.step.now
        return session

    def _load(self, session: CachedSession, run: CachedRun) -> RunContents:
        contents = run.contents = RunContents()
        turns = list(session.turns_of(run.id))
        for turn in turns:
            contents.index.toggle_turn(turn, True)
        if not (turns and session.is_stored):
            return contents
        after = session.turn_after(turns[-1])
        first, last = turns[0].place, after.place if after else FOREVER
        for kind in (Text, TurnEnd):
            for stored in self.loader.items_between(kind, session.id, first, last):
                item = stored.item
                is_moved = item.id in session.homes or item.id in self.step.changes.deleted
                if isinstance(item, kind) and not is_moved and session.run_id_of(item) == run.id:
                    contents.add(item, stored.is_copy)
        for stored, call in self.loader.calls(run.id):
            item = stored.item
            assert isinstance(item, CallItem)
            contents.add(item, stored.is_copy)
            contents.calls[item.id] = call
            if call.row:
                contents.index.put_call(call.row, item, session.approval(item.id))
            elif not stored.is_copy:  # its row could not be read
                self.touch(session, run).calls[item.id] = None
        session.homes.update(dict.fromkeys(contents.items, run))
        return contents

    def _unload(self, session: CachedSession, run_id: str) -> None:
        contents = session.runs.pop(run_id).contents
        for item_id in contents.items if contents else ():
            del session.homes[item_id]
