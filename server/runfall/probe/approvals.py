"""Reports the waits for approval that a running agent tells of when it is asked."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import get_args

from runfall.events import Presence
from runfall.probe.session import SessionWatch
from runfall.processes import Approvals, ProcessSpec, Reason


class ApprovalWatch:
    """It compares the agent's word with the store's, so it has nothing to remember across a restart."""

    def __init__(self, spec: ProcessSpec, homes: Sequence[Path]) -> None:
        self.connections: dict[Path, Approvals] = {}
        self.told: Mapping[str, Reason | None] = {}  # for each session of which the agent has spoken
        self._spec, self._homes = spec, homes

    def look(self, sessions: Collection[SessionWatch], now: int) -> Iterator[Presence]:
        if self._spec.approvals is None:
            return
        at_work = [session.work for session in sessions if session.owners and session.work.has_open_run]
        if not at_work:
            self.close()
            return
        for home in self._homes:
            if home not in self.connections and (connection := self._spec.approvals(home)):
                self.connections[home] = connection
        answers = [connection.waiting for connection in self.connections.values()]
        if None in answers:
            return
        self.told = {name: reason for answer in answers if answer for name, reason in answer.items()}
        for work in at_work:
            for name, waiting_for in work.waiting_for.items():
                reason = self.told.get(name)
                if reason and reason != waiting_for:
                    yield Presence(session=name, ts=now, state="waiting", waiting_for=reason)
                elif not reason and waiting_for in get_args(Reason):
                    yield Presence(session=name, ts=now, state="unknown")

    def close(self) -> None:
        for connection in self.connections.values():
            connection.close()
        self.connections, self.told = {}, {}
