"""How Copilot CLI's processes are found: each names itself in the folder of its open session."""

import re
from collections.abc import Iterator
from pathlib import Path

from runfall.processes import ByPidFile, ProcessSpec

_LOCK_NAME = re.compile(r"inuse\.(\d{1,9})\.lock")


def _pids(home: Path, session: str) -> Iterator[tuple[int, Path]]:
    sessions = home if home.name == "session-state" else home / "session-state"
    for file in (sessions / Path(session).name).glob("inuse.*.lock"):
        if named := _LOCK_NAME.fullmatch(file.name):
            yield int(named[1]), file


PROCESSES = ProcessSpec(agent=ByPidFile(_pids), session_variable="COPILOT_AGENT_SESSION_ID")
