"""The process table, and careful reads of one process: it may vanish at any moment, or deny the read."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import psutil

START_SLACK_MS = 2_000  # a start time is counted from the boot time, which is known only to the second
_OUTDATED_MS = 10_000  # after this long unread, a pid may have gone and come back


class ProcessTable:
    """Who started whom. It is read on demand, once a round, and only a new process costs a read."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}
        self._children: defaultdict[int, set[int]] = defaultdict(set)
        self._now = self._read_ts = 0

    def begin_round(self, now: int) -> None:
        self._now = now

    def children(self, pid: int) -> set[int]:
        if self._read_ts != self._now:
            self._read()
        return self._children.get(pid, set())

    def _read(self) -> None:
        if abs(self._now - self._read_ts) > _OUTDATED_MS:
            self._parents.clear()
            self._children.clear()
        self._read_ts = self._now
        pids = set(psutil.pids())
        for pid in self._parents.keys() - pids:
            self._children.get(self._parents.pop(pid), set()).discard(pid)
            self._children.pop(pid, None)
        for pid in pids - self._parents.keys():
            with suppress(psutil.Error):
                self._parents[pid] = parent = psutil.Process(pid).ppid()
                self._children[parent].add(pid)


def living(pids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with suppress(psutil.Error, ValueError, OverflowError):
            process = psutil.Process(pid)
            process.create_time()  # psutil keeps it, so `started_ts` cannot fail later
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def is_alive(process: psutil.Process) -> bool:
    """False once it has exited, also if its parent has not collected it or its pid is in use again."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.Error:
        return True


def started_ts(process: psutil.Process) -> int:
    return round(process.create_time() * 1000)


def arguments(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def folder(process: psutil.Process) -> str | None:
    with suppress(psutil.Error):
        return process.cwd()
    return None


def variables(process: psutil.Process, *names: str | None) -> list[str | None]:
    """The values of these variables. An environment holds secrets, so nothing else of it is kept."""
    environment: dict[str, str] = {}
    if any(names):
        with suppress(psutil.Error, OSError):
            environment = process.environ()
    return [environment.get(name) if name else None for name in names]
