"""Claude Code: a JSON Lines transcript for each session and subagent, and a status file for each process."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.claude_code.layout import ClaudeCodeLayout
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource

NAME = "claude-code"


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, ClaudeCodeLayout())


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    default_homes=default_homes,
    open_home=open_home,
    records_waiting=True,
    records_liveness=True,
    subagents_inline=True,
)
