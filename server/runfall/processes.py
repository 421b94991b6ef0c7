"""How the probe finds an agent's process, the process of each of its calls, and their output.

An agent only describes these. The probe does the looking, and says nothing where it cannot be certain.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from runfall.toolspec import command_line


class ByPidFile(Struct, frozen=True):
    """The agent writes down its pid. `pids(home, session)` gives each pid with the file that names it.

    A process that began after its file was last written has only reused the number, and is left out.
    """

    pids: Callable[[Path, str], Iterable[tuple[int, Path]]]


class ByLock(Struct, frozen=True):
    """The agent locks `file(home, session)` while it has the session open. The probe never takes the lock."""

    file: Callable[[Path, str], Path]


class ByFolder(Struct, frozen=True):
    """The agent works in the session's folder, and `is_agent(arguments)` knows it by its command line.

    If it keeps a database open, name that in `databases(home)`: only a process that has it open then counts.
    """

    is_agent: Callable[[Sequence[str]], bool]
    databases: Callable[[Path], Iterable[Path]] | None = None


class Scripts(Struct, frozen=True):
    """A tool that runs code, whose own commands the agent records only once they have ended.

    The probe announces each one while it runs, as a call of `command_tool` whose key is its `call_variable`.
    If it outlives the script, it becomes background work whose `task` is that key.
    """

    tool: str
    command_tool: str
    command_field: str
    only_runs_commands: Callable[[Any], bool]  # given its input: with no process, it must be waiting


Reason = Literal["approval", "question"]


class Approvals(Protocol):
    """A connection to a running agent that tells which sessions wait for the person. It never blocks."""

    @property
    def waiting(self) -> Mapping[str, Reason | None] | None:
        """What each of its open sessions waits for, if anything. `None` until it has answered or failed."""

    def close(self) -> None: ...


class ProcessSpec(Struct, frozen=True, kw_only=True):
    """`session` is always the agent's own id. Of a process's environment, only what is named here is kept."""

    agent: ByPidFile | ByLock | ByFolder
    # Whether these arguments are a daemon's, which serves any folder and has no terminal of its own.
    is_daemon: Callable[[Sequence[str]], bool] = lambda _arguments: False
    reports_death: bool = False  # the agent's own source sends `Presence(gone)`
    # A session or a command may run elsewhere, as in a sandbox. So the probe only follows the commands
    # that it finds by their text: it says nothing of the agent's process, or of a call that has none.
    commands_only: bool = False
    # Connects to the agent of a home, if it can be asked. The connection is kept only while a run is open.
    approvals: Callable[[Path], Approvals | None] | None = None

    # A call's process is a child of the agent that leads a process group. These tell whose it is.
    call_variable: str | None = None  # holds the call's native id
    session_variable: str | None = None  # holds the id of the session, or of the one at the top
    command: Callable[[Sequence[str]], str] = command_line  # the call's command, from the child's arguments
    # Whether these arguments are a child's that starts commands for the agent.
    is_helper: Callable[[Sequence[str]], bool] | None = None
    scripts: Scripts | None = None
    # It starts a reply's calls only once all are approved, and writes no result until the last has ended.
    runs_in_batches: bool = False

    # Matches the path of a file that takes a command's output. Its stem may be the name of a `task`.
    output: str | None = None
    # The file is not the command's standard output: the agent copies to it, and names such files in order.
    copies_output: bool = False
