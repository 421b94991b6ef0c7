"""Follows the process of one top-level session: finds it, names its terminal, and notices its end."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from msgspec.structs import replace

from runfall.events import Event, Presence, ProcessSeen
from runfall.model import Process
from runfall.probe import table
from runfall.probe.finding import Finder, Found, still_owns, was_written_here
from runfall.probe.system import system
from runfall.processes import ProcessSpec
from runfall.store.open_work import Work

AT_WORK_MS = 1_000  # between two checks that it lives
AT_REST_MS = 5_000
LAST_WORDS_MS = 1_500  # an agent that exits in good order has just written the end of its run
SEARCH_AGAIN_MS = 3_000


class SessionWatch:
    def __init__(self, spec: ProcessSpec, homes: Sequence[Path], work: Work, *, same_view: bool) -> None:
        """`same_view` says that a process which the store has seen could be seen now."""
        self.spec, self.work = spec, work
        self.owners: list[psutil.Process] = []  # several, if it is not known which one has the session
        self.due_ts: int | None = 0  # `None` while only a change in the store can tell more
        self._homes = homes
        self._shown = work.row.process if same_view else None
        self._lost_ts: int | None = None
        self._searched_ts = self._confirmed_ts = self._doubt_ts = 0

    def update(self, work: Work) -> None:
        is_news = (work.last_ts, work.is_open) != (self.work.last_ts, self.work.is_open)
        self.work = work
        if is_news and self._lost_ts is None:
            soonest_ts = self._confirmed_ts if self.owners else self._searched_ts + SEARCH_AGAIN_MS
            self.due_ts = min(soonest_ts, self.due_ts or soonest_ts)

    @property
    def is_certain(self) -> bool:
        """Whether its process is known to live. Once one of several has gone, only new work shows that."""
        return bool(self.owners) and self.work.last_ts >= self._doubt_ts

    def is_due(self, now: int) -> bool:
        """A time far ahead means that the clock was set back."""
        return self.due_ts is not None and not now < self.due_ts <= now + AT_REST_MS

    def is_spent(self, now: int) -> bool:
        """Whether there is nothing to follow, and no recent search to remember."""
        return self.due_ts is None and now - self._searched_ts >= SEARCH_AGAIN_MS

    def look(self, finder: Finder, now: int) -> Iterator[Event]:
        if self._lost_ts is not None:
            yield from self._report_loss(self._lost_ts)
        elif self.owners:
            self._check(now)
            if len(self.owners) == 1 and self._doubt_ts and self.is_certain:
                yield from self.settle_on(self.owners[0], now)
        else:
            self._searched_ts = self._confirmed_ts = now
            yield from self._take(finder.find(self.spec, self._homes, self.work), now)
        if self.owners:
            # A death that the agent's own source reports closes the work, and `update` then looks at once.
            is_urgent = self.work.is_open and not self.spec.reports_death
            self.due_ts = now + (AT_WORK_MS if is_urgent else AT_REST_MS)

    def settle_on(self, owner: psutil.Process, now: int) -> Iterator[Event]:
        """`owner` is known to have the session, as it is the only candidate or has run one of its calls."""
        self.owners, self._doubt_ts = [owner], 0
        self._shown = _describe(owner, self.spec)
        yield ProcessSeen(session=self.work.session, ts=now, process=self._shown)

    def _check(self, now: int) -> None:
        before, self.owners = self.owners, list(filter(table.is_alive, self.owners))
        if 0 < len(self.owners) < len(before):
            self._doubt_ts = now
        if abs(now - self._confirmed_ts) >= AT_REST_MS and not self.work.has_open_run:
            self._confirmed_ts, session = now, self.work.row.native_id
            self.owners = [each for each in self.owners if still_owns(self.spec, self._homes, session, each)]
        if not self.owners:
            self._lost_ts, self.due_ts = now, now + LAST_WORDS_MS

    def _report_loss(self, ts: int) -> Iterator[Event]:
        self._lost_ts = None
        self.due_ts = 0 if self.work.last_ts > ts else None  # another process may have resumed it
        yield from self._exited(ts)
        yield from self._gone(ts, watched=True)

    def _take(self, found: Found, now: int) -> Iterator[Event]:
        self.owners, self.due_ts = found.owners, None
        if self.spec.commands_only:
            return
        if found.successor_ts:
            yield from self._gone(found.successor_ts, watched=False)
        if len(found.owners) == 1:
            yield from self.settle_on(found.owners[0], now)
        elif found.successor_ts:
            yield from self._exited(now)
        elif not found.owners and self._is_absent(found):
            yield from self._exited(now)
            yield from self._gone(now, watched=False)

    def _is_absent(self, found: Found) -> bool:
        if shown := self._shown:
            return shown.alive is not False and (bool(found.vacant) or not table.living([shown.pid]))
        if found.vacant is None or not self.work.is_open:
            return False
        return system.sees_all_processes() and was_written_here(found.vacant, self.work)

    def _exited(self, ts: int) -> Iterator[Event]:
        if self._shown and self._shown.alive is not False:
            self._shown = replace(self._shown, alive=False)
            yield ProcessSeen(session=self.work.session, ts=ts, process=self._shown)

    def _gone(self, ts: int, *, watched: bool) -> Iterator[Event]:
        if self.work.is_open and not (self.spec.reports_death or self.spec.commands_only):
            yield Presence(session=self.work.session, ts=ts, state="gone", watched=watched)


def _describe(process: psutil.Process, spec: ProcessSpec) -> Process:
    if spec.is_daemon(table.arguments(process)):  # it has the pane of whichever terminal started it
        return Process(pid=process.pid, alive=True)
    pane, tmux = table.variables(process, "TMUX_PANE", "TMUX")
    socket = tmux.rsplit(",", 2)[0] if tmux and pane else None
    return Process(
        pid=process.pid, alive=True, tty=system.terminal(process), tmux_pane=pane, tmux_socket=socket
    )
