"""Brings a tmux pane to the front. It only selects: it never sends keys, and runs no shell."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import msgspec

from runfall.model import Process

TIMEOUT_SECONDS = 5

_PANE = re.compile(r"%\d+", re.ASCII)


class Focus(msgspec.Struct, kw_only=True):
    """The pane that is now in front. If it is not `attached`, no terminal shows its tmux server."""

    tmux_pane: str
    tmux_socket: str
    attached: bool


class NoPaneError(Exception):
    """The pane cannot be selected. The message says why."""


def focus(process: Process) -> Focus:
    pane, socket = process.tmux_pane or "", process.tmux_socket or ""
    if not (_PANE.fullmatch(pane) and socket.startswith("/")):
        raise NoPaneError("The agent is not known to be in a tmux pane.")
    leader = _session_leader(process.pid)
    if leader is None:
        raise NoPaneError("The agent's process has ended.")
    answer = _tmux(socket, "display-message", "-p", "-t", pane, "#{pane_pid} #{session_attached}")
    pane_pid, _, clients = (answer or "").partition(" ")
    if pane_pid != str(leader):
        raise NoPaneError(f"The tmux pane {pane} does not hold the agent's process any more.")
    if _tmux(socket, "select-window", "-t", pane, ";", "select-pane", "-t", pane) is None:
        raise NoPaneError(f"The tmux pane {pane} has closed.")
    # If no client shows this tmux session, switch one over from another session.
    attached = clients != "0" or _tmux(socket, "switch-client", "-t", pane) is not None
    return Focus(tmux_pane=pane, tmux_socket=socket, attached=attached)


def _session_leader(pid: int) -> int | None:
    """In tmux, a process's session leader is the first process of its pane. A daemon has its own session."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.getsid(pid)
    return None


def _tmux(socket: str, *arguments: str) -> str | None:
    """Returns what tmux prints, or `None` if it refuses."""
    # If runfall itself runs in tmux, these would make its own pane the current one.
    environment = {name: value for name, value in os.environ.items() if name not in ("TMUX", "TMUX_PANE")}
    try:
        done = subprocess.run(
            ["tmux", "-S", socket, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoPaneError("tmux does not answer.") from None
    except OSError as error:
        raise NoPaneError(f"Cannot run tmux: {error.strerror}. Put it on runfall's PATH.") from None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None
