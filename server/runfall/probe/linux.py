"""Linux: what /proc tells and psutil does not. A process that is gone or denied gives an empty answer."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil

assert sys.platform == "linux"  # mypy skips the rest for other systems

_HOST_NAMESPACE = "pid:[4026531836]"  # the kernel's number for the initial pid namespace
_LOCK = re.compile(r"^(\d+): +(-> +)?\w+ +\w+ +\w+ +(-?\d+) +\w+:\w+:(\d+) ", re.MULTILINE)
_EPOLL_TARGET = re.compile(r"^tfd: +(\d+) events: +([0-9a-f]+)", re.MULTILINE)
_EPOLLIN = 1
_MAX_THREADS = 64
_TERMINALS = ("/dev/pts/", "/dev/tty")

# Parts of the names of the kernel functions in which a process can sleep.
_LOCK_WAITS = ("lock_inode_wait", "lock_file_wait", "fcntl_setlk", "flock")
_READ_WAITS = ("wait_woken", "tty_read", "pipe_read", "pipe_wait", "unix_stream")
_SELECT_WAITS = ("do_select", "poll_schedule_timeout")
_EPOLL_WAITS = ("ep_poll", "epoll_wait")


class _Lock(NamedTuple):
    number: int  # a waiter has that of the lock that it waits for
    is_waiter: bool
    pid: int  # below 1 if the kernel does not name it
    inode: int


def namespace() -> str:
    """Names the set of processes that can be seen from here."""
    return _link("/proc/self/ns/pid") or ""


def sees_all_processes() -> bool:
    return namespace() == _HOST_NAMESPACE


def holders(file: Path) -> list[int] | None:
    """The visible processes that hold a lock on `file`, or `None` if one cannot be named.

    Some file systems show another device in /proc/locks than in `stat`, so only the inodes are compared,
    and the process's open files decide.
    """
    inode = file.stat().st_ino
    pids = {lock.pid for lock in _locks() if lock.inode == inode and not lock.is_waiter}
    return [pid for pid in pids if _has_open(pid, file)] if all(map(_descriptors, pids)) else None


def has_open(process: psutil.Process, file: Path) -> bool:
    return _has_open(process.pid, file)


def path_of(process: psutil.Process, path: str) -> Path:
    """A way to the file that `process` calls `path`, also if one of us is in a container."""
    return Path(f"/proc/{process.pid}/root{path}")


def open_files(process: psutil.Process) -> dict[int, str]:
    """What each descriptor leads to. psutil leaves out terminals, pipes and sockets."""
    return _descriptors(process.pid)


def terminal(process: psutil.Process) -> str | None:
    """psutil lists the terminals once, so it misses those that are opened later."""
    links = (_link(f"/proc/{process.pid}/fd/{fd}") for fd in range(3))
    return next((link for link in links if link and link.startswith(_TERMINALS)), None)


def leads_group(pid: int) -> bool:
    with suppress(OSError):
        return os.getpgid(pid) == pid
    return False


def io_bytes(process: psutil.Process) -> int:
    with suppress(psutil.AccessDenied, AttributeError):  # a kernel can be built without the counters
        counters = process.io_counters()
        return counters.read_chars + counters.write_chars
    return 0


def may_have_sockets(process: psutil.Process) -> bool:
    """A cheap test before psutil reads the socket tables. Agents give sockets as standard streams."""
    return any(fd > 2 and target.startswith("socket:") for fd, target in open_files(process).items())


def awaited_lock(processes: Collection[psutil.Process]) -> int | None:
    """If one of them waits for a file lock: the pid of its holder, or 0 if that is unknown."""
    waiters = {each.pid for each in processes if _is_in(_wait_channels(each), _LOCK_WAITS)}
    if not waiters:
        return None
    locks = list(_locks())
    awaited = {lock.number for lock in locks if lock.is_waiter and lock.pid in waiters}
    return next((max(lock.pid, 0) for lock in locks if lock.number in awaited and not lock.is_waiter), 0)


def reads_input(process: psutil.Process, stdin: str | None) -> bool:
    """Whether it is blocked on a terminal, or on `stdin`, which is what its agent gave its command."""
    channel = _text(f"/proc/{process.pid}/wchan")
    if not _is_in(channel, (*_READ_WAITS, *_SELECT_WAITS, *_EPOLL_WAITS)):
        return False
    files = open_files(process)
    targets = (files.get(fd, "") for fd in _awaited_descriptors(process, channel, files))
    return any(
        target.startswith(_TERMINALS) or (target == stdin and target.startswith(("pipe:", "socket:")))
        for target in targets
    )


def _awaited_descriptors(process: psutil.Process, channel: str, files: dict[int, str]) -> list[int]:
    if _is_in(channel, _EPOLL_WAITS):
        if may_have_sockets(process):  # a server that also takes keys is not waiting for them
            return []
        epolls = (fd for fd, target in files.items() if target == "anon_inode:[eventpoll]")
        watched = (_EPOLL_TARGET.findall(_text(f"/proc/{process.pid}/fdinfo/{fd}")) for fd in epolls)
        return [int(fd) for each in watched for fd, events in each if int(events, 16) & _EPOLLIN]
    call = _text(f"/proc/{process.pid}/syscall").split()
    first_argument = int(call[1], 16) if len(call) > 3 else None
    if _is_in(channel, _SELECT_WAITS):
        return [0] if first_argument == 1 else []  # `select` on one descriptor, as readline does
    if first_argument is not None:
        return [first_argument]
    # Many systems let only a debugger read the system call. A socket's reader sleeps in the same function.
    if _is_in(channel, ("wait_woken", "tty_read")) and not may_have_sockets(process):
        return [fd for fd, target in files.items() if target.startswith(_TERMINALS)]
    return []


def _locks() -> Iterator[_Lock]:
    for number, arrow, pid, inode in _LOCK.findall(Path("/proc/locks").read_text()):
        yield _Lock(int(number), bool(arrow), int(pid), int(inode))


def _has_open(pid: int, file: Path) -> bool:
    """The process may know the file under another folder, as when one of us is in a container."""
    name = "/" + file.resolve().name
    for fd, target in _descriptors(pid).items():
        with suppress(OSError):
            if target.endswith(name) and file.samefile(f"/proc/{pid}/fd/{fd}"):
                return True
    return False


def _descriptors(pid: int) -> dict[int, str]:
    folder = f"/proc/{pid}/fd"
    with suppress(OSError):
        links = {int(name): _link(f"{folder}/{name}") for name in os.listdir(folder)}  # noqa: PTH208
        return {fd: link for fd, link in links.items() if link}
    return {}


def _wait_channels(process: psutil.Process) -> str:
    """Where each of its threads sleeps."""
    with suppress(OSError):
        threads = islice(Path(f"/proc/{process.pid}/task").iterdir(), _MAX_THREADS)
        return " ".join(_text(f"{thread}/wchan") for thread in threads)
    return ""


def _is_in(channel: str, functions: tuple[str, ...]) -> bool:
    return any(function in channel for function in functions)


def _link(path: str) -> str | None:
    with suppress(OSError):
        return os.readlink(path)  # noqa: PTH115 - a Path costs more than the call
    return None


def _text(path: str) -> str:
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123 - as above
        return file.read().decode(errors="replace")
    return ""
