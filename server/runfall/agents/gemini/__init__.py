"""Gemini CLI: one file for each session or subagent, in JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runfall.agents.fields import as_dicts, as_text, member
from runfall.agents.gemini.layout import GeminiLayout
from runfall.agents.gemini.processes import PROCESSES
from runfall.agents.kit.subjects import questions_asked
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.toolspec import ToolSpec

NAME = "gemini"


def _todo_progress(arguments: Any) -> str:
    todos = as_dicts(member(arguments, "todos"))
    active = [as_text(todo.get("description")) for todo in todos if todo.get("status") == "in_progress"]
    count = f"{sum(todo.get('status') == 'completed' for todo in todos)} of {len(todos)} done"
    return f"{active[0]} ({count})" if active else count


TOOLS = {
    "activate_skill": ToolSpec("other", subject=["name"]),
    "ask_user": ToolSpec("other", subject=questions_asked),
    "google_web_search": ToolSpec("web", subject=["query"]),
    "invoke_agent": ToolSpec("subagent", subject=["prompt"]),
    "list_background_processes": ToolSpec("shell"),
    "list_directory": ToolSpec("search", subject=["dir_path"]),
    "read_background_output": ToolSpec("shell"),
    "replace": ToolSpec("write"),
    "run_shell_command": ToolSpec("shell", fields={"folder": "dir_path"}),
    "update_topic": ToolSpec("other", subject=["title", "strategic_intent"]),
    "web_fetch": ToolSpec("web", subject=["url", "prompt"]),
    "write_todos": ToolSpec("other", subject=_todo_progress),
}


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("GEMINI_CLI_HOME") or home) / ".gemini"]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, GeminiLayout())


AGENT = Agent(
    name=NAME,
    label="Gemini CLI",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    processes=PROCESSES,
    resume=lambda session: ["gemini", "--resume", session.native_id],
)
