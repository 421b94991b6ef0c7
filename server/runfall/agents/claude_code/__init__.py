"""Claude Code: a JSON Lines transcript for each session and subagent, and a status file for each process."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.claude_code import processes, status
from runfall.agents.claude_code.layout import ClaudeCodeLayout
from runfall.agents.claude_code.tools import TOOLS
from runfall.processes import ByPidFile, ProcessSpec
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource

__all__ = ["AGENT", "NAME", "TOOLS"]

NAME = "claude-code"

PROCESSES = ProcessSpec(
    agent=ByPidFile(status.pids_of),
    reports_death=True,
    session_variable="CLAUDE_CODE_SESSION_ID",
    command=processes.command_of,
    output=processes.OUTPUT_FILE,
)


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, ClaudeCodeLayout())


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    processes=PROCESSES,
    version=2,
    resume=lambda session: ["claude", "--resume", session.native_id],
    records_waiting=True,
    records_liveness=True,
    subagents_inline=True,
)
