"""The probe as a source. It learns from the store what is open, and sleeps while nothing is."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from runfall.events import Event
from runfall.health import Health
from runfall.probe.approvals import ApprovalWatch
from runfall.probe.calls import CallWatch
from runfall.probe.finding import Finder
from runfall.probe.session import SessionWatch
from runfall.probe.system import system
from runfall.probe.table import ProcessTable
from runfall.source import LIVE, PROBE, Agent, Batch, Context, Problem, SourceStatus
from runfall.store import Store, open_work

ROUND_MS = 510  # two rounds outlast the second for which the timeline would hold back new progress
FIRST_LOOK_MS = 3_000  # to find a call's process, and to sample it twice
MANY_PRINTING = 5  # from this many commands on, rounds are twice as long, and they share one commit
RECENT_MS = 86_400_000  # an agent may be at its prompt still, after this long without work
SESSIONS_PER_ROUND = 32

log = logging.getLogger(__name__)

_FIX = "Its files are still read. Please report this; --no-probe turns the probe off."
_ASLEEP_MS = 3_600_000
_NAMESPACE = "namespace"  # the checkpoint: where the processes that the store names were seen

# Gives whether history is still being read, and the statuses of all sources.
IngestStatus = Callable[[], tuple[bool, Sequence[SourceStatus]]]


class Probe:
    name = PROBE

    def __init__(self, store: Store, agents: Mapping[str, Agent], status: IngestStatus) -> None:
        """It looks only at the homes that the other sources read."""
        self._store, self._agents, self._status = store, agents, status
        self._health = Health(self.name, "this machine's processes")
        self._wake: Callable[[], None] = lambda: None
        self._is_asleep = False
        self._approvals: dict[str, ApprovalWatch] = {}

    def start(self, context: Context) -> None:
        self.close()
        self._wake = context.wake
        self._same_view = context.checkpoints.get(_NAMESPACE) == system.namespace().encode()
        self._homes: dict[str, list[Path]] = {}
        _, statuses = self._status()
        for status in statuses:
            if (agent := self._agents.get(status.agent or "")) and agent.processes:
                self._homes.setdefault(agent.name, []).append(Path(status.location))
        self._processes = ProcessTable()
        self._calls: dict[str, CallWatch] = {}
        for name, agent in self._agents.items():
            if agent.processes and name in self._homes:
                self._calls[name] = CallWatch(agent, agent.processes, self._processes)
                self._approvals[name] = ApprovalWatch(agent.processes, self._homes[name])
        self._sessions: dict[str, SessionWatch] = {}
        self._unread: dict[str, None] = {}  # the sessions to load from the store, in order
        self._batches: deque[Batch] = deque()
        self._rev = self._round_ts = self._next_round_ts = 0

    def notice_commit(self, _commit: object) -> None:
        if self._is_asleep:
            self._is_asleep = False
            self._wake()

    def poll(self, now: int) -> int:
        if not self._round_ts <= now < self._next_round_ts:
            self._round_ts = now
            self._read_store(now)
            self._look(now)
            commands = (each for calls in self._calls.values() for each in calls.commands.values())
            is_crowded = sum(each.is_printing(now) for each in commands) >= MANY_PRINTING
            self._next_round_ts = now + (2 * ROUND_MS if is_crowded else ROUND_MS)
        next_round_ts = self._next_round_ts
        due_ts = next_round_ts if self._has_work() else max(next_round_ts, self._next_check_ts(now))
        self._is_asleep = due_ts > next_round_ts
        return due_ts

    def pending(self) -> int | None:
        return LIVE if self._batches else None

    def read(self) -> Batch:
        return self._batches.popleft()

    def indexing(self) -> bool:
        return False

    def status(self) -> SourceStatus:
        return self._health.status()

    def close(self) -> None:
        self._is_asleep = False
        for approvals in self._approvals.values():
            approvals.close()

    def _read_store(self, now: int) -> None:
        if self._rev == self._store.rev and not self._unread:
            return
        with self._store.reader.transaction() as db:
            changed = open_work.changed_sessions(db, self._rev, self._homes, now - RECENT_MS)
            self._rev = self._store.rev
            watched = {each: None for each in changed if each in self._sessions}
            self._unread = watched | {each: None for each in changed if changed[each]} | self._unread
            for session_id in list(islice(self._unread, SESSIONS_PER_ROUND)):
                del self._unread[session_id]
                watch = self._sessions.get(session_id)
                self._update(session_id, open_work.load_work(db, session_id, watch.work if watch else None))

    def _update(self, session_id: str, work: open_work.Work | None) -> None:
        spec = self._agents[work.row.agent].processes if work else None
        if work is None or spec is None or (spec.commands_only and not work.calls):
            self._sessions.pop(session_id, None)
        elif session_id in self._sessions:
            self._sessions[session_id].update(work)
        else:
            homes = self._homes[work.row.agent]
            self._sessions[session_id] = SessionWatch(spec, homes, work, same_view=self._same_view)

    def _look(self, now: int) -> None:
        finder = Finder()
        self._processes.begin_round(now)
        for agent in self._calls:
            events: list[Event] = []
            try:
                events.extend(self._look_at(agent, finder, now))
                self._health.unblock(agent)
            except Exception as error:  # an agent's own description can be at fault
                log.debug("cannot look at the processes of %s", agent, exc_info=True)
                cause = f"Looking at its processes failed ({type(error).__name__})."
                self._health.block(agent, Problem(where=self._agents[agent].label, cause=cause, fix=_FIX))
            if events:
                checkpoints = {} if self._same_view else {_NAMESPACE: system.namespace().encode()}
                self._batches.append(Batch(agent=agent, events=events, checkpoints=checkpoints))
        self._sessions = {key: each for key, each in self._sessions.items() if not each.is_spent(now)}

    def _look_at(self, agent: str, finder: Finder, now: int) -> Iterator[Event]:
        sessions = [each for each in self._sessions.values() if each.work.row.agent == agent]
        for session in sessions:
            if session.is_due(now):
                yield from session.look(finder, now)
        indexing, _ = self._status()
        approvals = self._approvals[agent]
        yield from approvals.look(sessions, now)
        yield from self._calls[agent].look(sessions, now, indexing=indexing, told=approvals.told)

    def _has_work(self) -> bool:
        return (
            bool(self._unread)
            or self._rev != self._store.rev
            or any(approvals.connections for approvals in self._approvals.values())
            or any(calls.commands for calls in self._calls.values())
            or any(each.owners and each.work.calls for each in self._sessions.values())
        )

    def _next_check_ts(self, now: int) -> int:
        due_times = (each.due_ts for each in self._sessions.values() if each.due_ts is not None)
        return min(due_times, default=now + _ASLEEP_MS)
