"""Any system but Linux: what psutil can tell there. That leaves out waits for locks and for input."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil


def namespace() -> str:
    return sys.platform


def sees_all_processes() -> bool:
    return True


def holders(file: Path) -> list[int] | None:
    """The user's processes that have `file` open, which stands in for holding its lock."""
    user = psutil.Process().username()
    own = (each for each in psutil.process_iter(["username"]) if each.info["username"] == user)
    return [each.pid for each in own if has_open(each, file)]


def has_open(process: psutil.Process, file: Path) -> bool:
    return os.path.realpath(file) in open_files(process).values()


def path_of(process: psutil.Process, path: str) -> Path:
    return Path(path)


def open_files(process: psutil.Process) -> dict[int, str]:
    with suppress(psutil.Error):  # Windows gives no descriptors, so its files get numbers below 0
        return {each.fd if each.fd >= 0 else -n: each.path for n, each in enumerate(process.open_files(), 1)}
    return {}


def terminal(process: psutil.Process) -> str | None:
    if sys.platform != "win32":
        with suppress(psutil.Error):
            return process.terminal()
    return None


def leads_group(pid: int) -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError):
        return os.getpgid(pid) == pid
    return False


def io_bytes(process: psutil.Process) -> int:
    if sys.platform != "darwin":
        with suppress(psutil.AccessDenied, AttributeError):  # some other systems lack the counters too
            counters = process.io_counters()
            return counters.read_bytes + counters.write_bytes
    return 0


def may_have_sockets(process: psutil.Process) -> bool:
    return True


def awaited_lock(processes: Collection[psutil.Process]) -> int | None:
    return None


def reads_input(process: psutil.Process, stdin: str | None) -> bool:
    return False
