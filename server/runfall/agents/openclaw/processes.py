"""How OpenClaw's commands are found: its gateway names itself in a lock file, and starts them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from runfall.processes import ByPidFile, ProcessSpec
from runfall.toolspec import command_line

_PID = re.compile(rb'"pid":\s*(\d{1,9})')
_SET_UP = re.compile(r"\A(?:.*\neval ')?(?:export PATH=[^\n]*?; unset OPENCLAW_PREPEND_PATH; )?", re.DOTALL)


def _pids(home: Path, _session: str) -> Iterator[tuple[int, Path]]:
    for file in home.glob("tmp/openclaw*/gateway.state.lock"):
        if named := _PID.search(file.read_bytes()):
            yield int(named[1]), file


def _is_broker(arguments: Sequence[str]) -> bool:
    return any("spawn-broker" in word for word in arguments[1:])


def _command(arguments: Sequence[str]) -> str:
    """The command, without what OpenClaw has its shell do first."""
    return _SET_UP.sub("", arguments[-1] if "-c" in arguments[-2:-1] else command_line(arguments))


PROCESSES = ProcessSpec(agent=ByPidFile(_pids), commands_only=True, is_helper=_is_broker, command=_command)
