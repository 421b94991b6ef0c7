"""How Codex's processes are found: by the lock on each open thread, and by its commands' variables."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runfall.agents.codex.scripts import SCRIPT_TOOL
from runfall.processes import Approvals, ByLock, ProcessSpec, Scripts

_TOOL_CALL = re.compile(r"\btools\.(\w+)")


def _top(home: Path) -> Path:
    return home.parent if home.name == "sessions" else home


def _lock_file(home: Path, thread: str) -> Path:
    return _top(home) / "thread-writer-locks" / f"{Path(thread).name}.lock"


def _ask_daemon(home: Path) -> Approvals | None:
    socket = _top(home) / "app-server-control" / "app-server-control.sock"
    if not socket.is_socket():
        return None
    from runfall.agents.codex.daemon import Daemon

    return Daemon(socket)


def _is_daemon(arguments: Sequence[str]) -> bool:
    return "app-server" in arguments


def _only_runs_commands(source: Any) -> bool:
    is_plain = isinstance(source, str) and "setTimeout" not in source
    return is_plain and set(_TOOL_CALL.findall(source)) == {"exec_command"}


PROCESSES = ProcessSpec(
    agent=ByLock(_lock_file),
    is_daemon=_is_daemon,
    call_variable="CODEX_TOOL_CALL_ID",
    session_variable="CODEX_THREAD_ID",
    scripts=Scripts(SCRIPT_TOOL, "exec_command", "cmd", _only_runs_commands),
    approvals=_ask_daemon,
)
