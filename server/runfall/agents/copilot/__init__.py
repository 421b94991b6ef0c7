"""Copilot CLI: one folder for each session, with its events in JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.copilot.layout import CopilotLayout
from runfall.agents.copilot.processes import PROCESSES
from runfall.agents.copilot.questions import questions_asked
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.toolspec import ToolSpec

NAME = "copilot"

TOOLS = {
    "ask_user": ToolSpec("other", subject=["message", "question"], questions=questions_asked),
    "fetch_copilot_cli_documentation": ToolSpec("read"),
    "list_agents": ToolSpec("subagent"),
    "read_agent": ToolSpec("subagent", subject=["agent_id"]),
    "rg": ToolSpec("search"),
    "skill": ToolSpec("other", subject=["skill"]),
    "write_agent": ToolSpec("subagent", subject=["message"]),
    **{
        f"{verb}_{shell}": ToolSpec("shell", subject=["shellId"])
        for verb in ("list", "read", "stop", "write")
        for shell in ("bash", "powershell")
    },
}


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("COPILOT_HOME") or home / ".copilot")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, CopilotLayout())


AGENT = Agent(
    name=NAME,
    label="Copilot CLI",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    records_waiting=True,
    processes=PROCESSES,
    resume=lambda session: ["copilot", f"--resume={session.native_id}"],
)
