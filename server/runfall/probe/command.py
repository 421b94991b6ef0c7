"""Follows the process tree of one call: whether it makes progress, and what it is doing."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

import psutil

from runfall.events import Event, Observed, Printed
from runfall.probe import table
from runfall.probe.activity import State, waiting_state
from runfall.probe.matching import Child
from runfall.probe.output import OutputFile
from runfall.probe.system import system
from runfall.probe.table import ProcessTable
from runfall.store.open_work import OpenCall

SAMPLE_MS = 2_000
PRINTING_SAMPLE_MS = 30_000  # while it keeps printing, which already shows its progress
PAUSE_MS = 3_000  # with no output for this long, it has stopped printing
REPORT_MS = 1_000
BUSY_SHARE = 0.05  # of one core: a loaded machine gives a busy process little
RECHECK_MS = 10_000  # what a tree waits for is costly to find out, and seldom changes by itself
OUTPUT_SEARCH_MS = 5_000


class _Usage(NamedTuple):
    cpu_ms: int  # with that of the children that it has collected
    io_bytes: int


class Command:
    def __init__(self, call: OpenCall, child: Child, now: int) -> None:
        self.session, self.key = call.session, call.key
        self.child, self.process, self.agent = child, child.process, child.parent
        self.tied_ts = now
        self.output: OutputFile | None = None
        self.ended_ts: int | None = None
        self._stdin = system.open_files(child.process).get(0)
        self._members = {child.process.pid: child.process}  # a member stays one when its parent exits
        self._usage: dict[int, _Usage] = {}
        self._sampled_ts = self._progress_ts = self._checked_ts = self._printed_ts = self._reported_ts = 0
        self._state = State("unknown")
        self._shown: Observed | None = None
        if child.output:
            self.follow_output(child.output)

    def follow_output(self, path: str) -> None:
        self.output = OutputFile(system.path_of(self.agent, path))

    def look(self, processes: ProcessTable, now: int, *, is_open: bool) -> list[Event]:
        """Reports at most once a second. The timeline would hold back more, and lag behind the output."""
        if 0 <= now - self._reported_ts < REPORT_MS:
            return []
        events = [*self._observe(processes, now), *(self._printed(now) if is_open else ())]
        if events:
            self._reported_ts = now
        return events

    def is_printing(self, now: int) -> bool:
        return now - self._printed_ts <= PAUSE_MS

    def _printed(self, now: int) -> Iterator[Event]:
        if self.output and (grown := self.output.read_if_grown(now)):
            self._printed_ts = now
            yield Printed(session=self.session, key=self.key, ts=grown[0], text=grown[1])

    def _observe(self, processes: ProcessTable, now: int) -> Iterator[Event]:
        """Takes a sample if one is due, and reports only a change."""
        if self.ended_ts is not None or 0 <= now - self._sampled_ts < self._interval_ms(now):
            return
        self._sample(processes, now)
        if not self._members:
            self.ended_ts = now
            # Its result is yet to be read. With no observation until then, the clock would call it stuck.
            if self._shown:
                self._shown = Observed(
                    session=self.session, key=self.key, activity="unknown", quiet_since=now
                )
                yield self._shown
        elif self._state.activity != "unknown" and (seen := self._observed()) != self._shown:
            self._shown = seen
            yield seen

    def withdraw(self) -> Iterator[Event]:
        if self._shown:
            self._shown = None
            yield Observed(session=self.session, key=self.key, activity=None)

    def _observed(self) -> Observed:
        return Observed(
            session=self.session,
            key=self.key,
            activity=self._state.activity,
            detail=self._state.detail,
            quiet_since=self._progress_ts if self._is_quiet else None,
            sleep_until=self._state.sleep_until if self._is_quiet else None,
            pid=self.process.pid if self.process.pid in self._members else min(self._members),
        )

    def _sample(self, processes: ProcessTable, now: int) -> None:
        before, elapsed_ms, was_quiet = self._usage, now - self._sampled_ts, self._is_quiet
        self._usage = self._measure(processes)
        self._sampled_ts = now
        if self._usage != before:
            self._progress_ts = now
        if not before:
            return
        used_ms = _total_cpu_ms(self._usage) - _total_cpu_ms(before)
        # A server stays one while it answers a request.
        if used_ms >= BUSY_SHARE * elapsed_ms > 0 and self._state.activity != "listening":
            self._state, self._checked_ts = State("busy"), 0
        elif (
            self._usage.keys() != before.keys()
            or self._is_quiet != was_quiet
            or abs(now - self._checked_ts) >= RECHECK_MS
        ):
            self._state, self._checked_ts = waiting_state(self._members.values(), self._stdin), now

    def _interval_ms(self, now: int) -> int:
        if self._state.activity == "unknown":
            return 0  # it takes two samples to tell that a command is busy
        return PRINTING_SAMPLE_MS if self.is_printing(now) and not self._is_quiet else SAMPLE_MS

    @property
    def _is_quiet(self) -> bool:
        return self._progress_ts != self._sampled_ts

    def _measure(self, processes: ProcessTable) -> dict[int, _Usage]:
        """Brings the members up to date, and gives what each has used so far."""
        usage, unread = {}, list(self._members.values())
        while unread:
            process = unread.pop()
            if (used := _usage_of(process)) is not None:
                usage[process.pid], self._members[process.pid] = used, process
                unread += table.living(processes.children(process.pid) - self._members.keys())
        self._members = {pid: self._members[pid] for pid in usage}
        return usage


def find_copied_output(commands: Iterable[Command], pattern: str, now: int) -> None:
    """Pairs an agent's commands with the output files that it has open, if there are as many of each."""
    running = [each for each in commands if each.ended_ts is None]
    for agent in {
        each.agent for each in running if not each.output and now - each.tied_ts < OUTPUT_SEARCH_MS
    }:
        own = [each for each in running if each.agent == agent]
        taken = {each.output.path.name for each in own if each.output}
        files = {
            PurePath(path).name: path
            for path in system.open_files(agent).values()
            if re.search(pattern, path)
        }
        free = sorted(files.keys() - taken)
        lacking = [each for each in own if not each.output and table.is_alive(each.process)]
        lacking.sort(key=lambda each: (each.child.started_ts, each.process.pid))
        if len(free) == len(lacking):
            for command, name in zip(lacking, free, strict=True):
                command.follow_output(files[name])


def _usage_of(process: psutil.Process) -> _Usage | None:
    """`None` once it has ended."""
    try:
        with process.oneshot():
            if process.status() == psutil.STATUS_ZOMBIE or not process.is_running():
                return None
            return _Usage(round(sum(process.cpu_times()[:4]) * 1000), system.io_bytes(process))
    except psutil.NoSuchProcess:
        return None
    except psutil.Error:
        return _Usage(0, 0)


def _total_cpu_ms(usage: dict[int, _Usage]) -> int:
    return sum(each.cpu_ms for each in usage.values())
