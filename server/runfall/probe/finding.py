"""Finds the process that has a session open, in the way that its agent describes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
from msgspec import Struct

from runfall.mounts import are_local
from runfall.probe import table
from runfall.probe.system import system
from runfall.probe.table import START_SLACK_MS, started_ts
from runfall.processes import ByFolder, ByLock, ByPidFile, ProcessSpec
from runfall.store.open_work import Work


class Found(Struct, frozen=True):
    """With no field set, nothing is known."""

    owners: list[psutil.Process] = []  # one of these has the session
    successor_ts: int | None = None  # the start of a process that came after the one that did the work
    vacant: Path | None = None  # a file or folder that the agent would be using, and no visible process is


class Finder:
    """Serves one round, so that many sessions share each costly look."""

    def __init__(self) -> None:
        self._holders: dict[Path, list[psutil.Process] | None] = {}

    def find(self, spec: ProcessSpec, homes: Sequence[Path], work: Work) -> Found:
        results = [Found()]
        for home in homes:
            with suppress(OSError):  # the file is not in this home
                results.append(self._find_in(spec, home, work))
        return max(results, key=lambda each: (bool(each.owners), bool(each.successor_ts), bool(each.vacant)))

    def _find_in(self, spec: ProcessSpec, home: Path, work: Work) -> Found:
        match spec.agent:
            case ByPidFile(pids):
                named = list(pids(home, work.row.native_id))
                writers = [each for pid, file in named for each in _writer(pid, file)]
                return _judged(writers, work, named[0][1] if named else None)
            case ByLock(file):
                lock = file(home, work.row.native_id)
                holders = self._holders_of(lock)
                return Found() if holders is None else _judged(holders, work, lock)
            case ByFolder():
                return self._find_by_folder(spec, spec.agent, home, work)

    def _find_by_folder(self, spec: ProcessSpec, way: ByFolder, home: Path, work: Work) -> Found:
        if not work.row.cwd:
            return Found()
        cwd = os.path.realpath(work.row.cwd)
        if way.databases is None:
            candidates = self._by_folder.get(cwd, [])
        else:
            holders = [self._holders_of(database) for database in way.databases(home)]
            if not holders or None in holders:
                return Found()
            candidates = list({process for each in holders for process in each or ()})
        agents = [each for each in candidates if way.is_agent(table.arguments(each))]
        earlier = [each for each in _without_launchers(agents, spec) if _began_by(each, work.last_ts)]
        in_folder = [each for each in earlier if table.folder(each) == cwd]
        daemons = [each for each in earlier if spec.is_daemon(table.arguments(each))]
        if in_folder or daemons:
            return Found(list({*in_folder, *daemons}))
        # A session can be resumed from another folder, so only a database shows that nobody has it open.
        if earlier or way.databases is None:
            return Found()
        return Found(successor_ts=min(map(started_ts, agents))) if agents else Found(vacant=home)

    def _holders_of(self, file: Path) -> list[psutil.Process] | None:
        if file not in self._holders:
            pids = system.holders(file)
            self._holders[file] = None if pids is None else table.living(set(pids) - {os.getpid()})
        return self._holders[file]

    @cached_property
    def _by_folder(self) -> dict[str | None, list[psutil.Process]]:
        found: dict[str | None, list[psutil.Process]] = {}
        for process in table.living(psutil.pids()):
            found.setdefault(table.folder(process), []).append(process)
        return found


def still_owns(spec: ProcessSpec, homes: Sequence[Path], session: str, process: psutil.Process) -> bool:
    """Whether a living process has the session still: it may have gone on to another."""
    match spec.agent:
        case ByPidFile(pids):
            return any(pid == process.pid for home in homes for pid, _ in pids(home, session))
        case ByLock(file):
            return any(system.has_open(process, file(home, session)) for home in homes)
        case ByFolder():
            return True


def was_written_here(path: Path, work: Work) -> bool:
    """Whether the agent ran on this machine. A copy's files are all newer than the work that they record."""
    with suppress(OSError):
        entries = [path, *path.iterdir()] if path.is_dir() else [path]
        is_original = min(each.lstat().st_ctime for each in entries) * 1000 <= work.last_ts
        return is_original and Path(work.row.cwd or "").is_dir() and are_local([os.path.realpath(path)])
    return False


def _without_launchers(agents: list[psutil.Process], spec: ProcessSpec) -> list[psutil.Process]:
    """An agent may start itself again with other options, and then only wait for that child."""
    parents = set()
    for each in agents:
        with suppress(psutil.Error):
            if not spec.is_daemon(table.arguments(each)):
                parents.add(each.ppid())
    return [each for each in agents if each.pid not in parents]


def _judged(processes: list[psutil.Process], work: Work, mark: Path | None) -> Found:
    if earlier := [each for each in processes if _began_by(each, work.last_ts)]:
        return Found(earlier)
    if processes:
        return Found(processes, successor_ts=min(map(started_ts, processes)))
    return Found(vacant=mark)


def _writer(pid: int, file: Path) -> list[psutil.Process]:
    written_ts = round(file.stat().st_mtime * 1000)
    return [each for each in table.living([pid]) if _began_by(each, written_ts)]


def _began_by(process: psutil.Process, ts: int) -> bool:
    return started_ts(process) <= ts + START_SLACK_MS
