"""The records in memory, loaded as they are needed, and which of them the current batch has touched."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from runfall import ids
from runfall.model import Kind
from runfall.settings import Settings
from runfall.source import Agent
from runfall.timeline import bodies
from runfall.timeline.facts import SessionFacts, Turn
from runfall.timeline.records import Body, CallRecord, Changes, Gone, Past, RunRecord, SessionRecord

SESSIONS_KEPT = 128
UNUSED_MS = 60_000
PRELUDE = ids.suffix("prelude", "")


@dataclass(slots=True)
class Step:
    """One batch on its way through the fold. Dicts serve as sets that keep their order."""

    now: int = 0
    reread: bool = False
    changes: Changes = field(default_factory=Changes)
    sessions: dict[str, SessionRecord] = field(default_factory=dict)
    runs: dict[str, dict[str, RunRecord]] = field(default_factory=lambda: defaultdict(dict))  # by session
    calls: dict[str, CallRecord] = field(default_factory=dict)
    messages: set[str] = field(default_factory=set)
    bodies: dict[str, Body] = field(default_factory=dict)
    tokens: set[str] = field(default_factory=set)
    prompts: list[Turn] = field(default_factory=list)


class Workspace:
    def __init__(self, past: Past, settings: Settings, news_since: int, agents: Mapping[str, Agent]) -> None:
        self.agents = agents
        self.past = past
        self.settings = settings
        self.news_since = news_since
        self.step = Step()
        self.indexing = True  # not all that was there at the start has been read
        self.alive: set[str] = set()  # sessions whose process we can see
        self.behind: set[str] = set()  # sessions that are still being read
        self.deadlines: dict[str, int] = {}
        self._sessions: dict[str, SessionRecord] = {}
        self._used_ts: dict[str, int] = {}  # least recently used first

    def begin(self, now: int, reread: bool) -> None:
        """Start a step. All of the last one is stored by now, so anything may be let go."""
        last_step, self.step = self.step, Step(now, reread)
        for session in last_step.sessions.values():
            # The session's row is derived from these.
            keep = {*session.run_order[:1], session.turns[-1].run_id, *session.facts.open_runs}
            session.runs = {run_id: run for run_id, run in session.runs.items() if run_id in keep}
        while self._used_ts:
            session_id, used_ts = next(iter(self._used_ts.items()))
            if len(self._sessions) <= SESSIONS_KEPT and abs(now - used_ts) < UNUSED_MS:
                break
            del self._sessions[session_id], self._used_ts[session_id]

    def clear(self) -> None:
        self._sessions.clear()
        self._used_ts.clear()
        self.step = Step()

    def session(self, session_id: str) -> SessionRecord | None:
        session = self._sessions.get(session_id) or self.past.session(session_id)
        return session and self._hold(session)

    def open_session(self, agent: str, native_id: str) -> SessionRecord:
        """The session of that name, a new one if need be."""
        session_id = ids.session_id(agent, native_id)
        if session := self.session(session_id):
            return session
        prelude = Turn(session_id + PRELUDE, session_id + PRELUDE, place=-1, ts=0, prompted=False)
        self.step.changes.turns[prelude.id] = prelude
        facts = SessionFacts(agent, bodies.name(native_id))
        alerts = self.past.alerts(session_id)  # another machine may have sent this session until now
        return self._hold(SessionRecord(session_id, facts, turns=[prelude], alerts=alerts))

    def _hold(self, session: SessionRecord) -> SessionRecord:
        if session.id not in self._sessions:
            self._sessions[session.id] = session
            session.forgotten_until = self.past.forgotten_until(session.id) or -1
        self._used_ts.pop(session.id, None)
        self._used_ts[session.id] = self.step.now
        return session

    def run(self, session: SessionRecord, run_id: str) -> RunRecord:
        if run_id not in session.runs:
            session.runs[run_id] = self.past.run(run_id) or RunRecord(run_id)
        return session.runs[run_id]

    def run_at(self, session: SessionRecord, place: int) -> RunRecord:
        return self.run(session, session.turn_at(place).run_id)

    def find_call(self, session: SessionRecord, call_id: str) -> tuple[RunRecord, CallRecord] | None:
        for run in reversed(session.runs.values()):
            if call := run.calls.get(call_id):
                return run, call
        run_id = self.past.run_of_call(call_id)
        if run_id is None or run_id in session.runs:
            return None
        run = self.run(session, run_id)
        return run, run.calls[call_id]

    def lineage(self, session: SessionRecord) -> list[SessionRecord]:
        """The session and those above it, nearest first."""
        lineage = [session]
        while (parent_id := lineage[-1].parent_id) and (parent := self.session(parent_id)):
            if parent in lineage:
                break
            lineage.append(parent)
        return lineage

    def descendants(self, session: SessionRecord, *, unfinished: bool = False) -> Iterator[SessionRecord]:
        found, todo = {session.id}, [session.id]
        while todo:
            parent_id = todo.pop()
            unstored = [child.id for child in self.step.sessions.values() if child.parent_id == parent_id]
            for child_id in [*self.past.children(parent_id, unfinished=unfinished), *unstored]:
                if child_id not in found and (child := self.session(child_id)):
                    found.add(child_id)
                    todo.append(child_id)
                    yield child

    def touch(self, session: SessionRecord, run: RunRecord | None = None) -> None:
        self.step.sessions[session.id] = session
        if run:
            self.step.runs[session.id][run.id] = run

    def touch_call(self, session: SessionRecord, call_id: str) -> None:
        if found := self.find_call(session, call_id):
            self.touch(session, found[0])
            self.step.calls[call_id] = found[1]

    def set_body(self, message_id: str, body: Body) -> None:
        self.step.bodies[message_id] = body
        self.step.messages.add(message_id)

    def body(self, message_id: str) -> Body | None:
        return self.step.bodies.get(message_id) or self.past.body(message_id)

    def wake_at(self, session: SessionRecord, ts: int) -> None:
        """Settle the session again at `ts`, if nothing else happens to it before."""
        self.deadlines[session.id] = min(ts, self.deadlines.get(session.id, ts))

    def remove(self, session: SessionRecord, kind: Kind, row_id: str) -> None:
        lineage = [member.id for member in self.lineage(session)]
        self.step.changes.gone.append(Gone(kind, row_id, session.facts.agent, lineage))
