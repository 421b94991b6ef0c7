"""Whether the process that wrote a status file still runs, and how its commands look."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

_HOST_NAMESPACE = "pid:[4026531836]"  # the kernel's number for the initial pid namespace
_CLOCK_SLACK_MS = 5000
_EVAL = re.compile(r"&& eval (.*?)(?: \\?< /dev/null)? && pwd -P ", re.DOTALL)

OUTPUT_FILE = r"[/\\]tasks[/\\][^/\\]+\.output$"


def command_of(arguments: Sequence[str]) -> str:
    """The command, still quoted, from the script that Claude Code wraps around it."""
    wrapped = _EVAL.search(arguments[-1]) if arguments else None
    return wrapped[1] if wrapped else ""


def is_running(pid: int, start: str, domain: str, started_ts: int) -> bool | None:
    """Returns `None` for a process in another container or on another machine, as its pid is not ours."""
    if sys.platform == "linux":
        ticks = _start_ticks(pid)
        if start and ticks == start:
            return True
        if domain != own_domain() and (domain or not own_domain().endswith(_HOST_NAMESPACE)):
            return None
        return ticks is not None and not start
    if domain and not domain.startswith(sys.platform):
        return None
    return started_by(pid, started_ts)


def started_by(pid: int, ts: int) -> bool | None:
    """Whether `pid` runs and began by `ts`. If it began later, the number has been reused."""
    import psutil

    try:
        process = psutil.Process(pid)
        reused = ts and process.create_time() * 1000 > ts + _CLOCK_SLACK_MS
        return not reused and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except (psutil.Error, OverflowError):
        return None


@cache
def own_domain() -> str:
    """This machine and pid namespace, as Claude Code writes them on Linux."""
    machine = namespace = ""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_text().strip()
    with suppress(OSError):
        namespace = os.fspath(Path("/proc/self/ns/pid").readlink())
    return f"linux:{machine}:{namespace}"


def _start_ticks(pid: int) -> str | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return fields[19].decode() if len(fields) > 19 and fields[0] != b"Z" else None
