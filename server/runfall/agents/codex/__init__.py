"""Codex: one rollout file for each thread, in JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.codex.layout import CodexLayout
from runfall.agents.codex.processes import PROCESSES
from runfall.agents.fields import Json, as_text
from runfall.agents.kit.planning import json_answers, question_tool, todo_tool
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.toolspec import Timeout, ToolSpec

NAME = "codex"


def _answers(result: str, question: Json, _nth: int) -> list[str]:
    return json_answers(result, "answers", as_text(question.get("id")), "answers")


TOOLS = {
    "exec_command": ToolSpec("shell", timeout=Timeout("yield_time_ms", max_ms=30_000)),
    "local_shell": ToolSpec("shell"),
    "request_user_input": question_tool(_answers),
    "spawn_agent": ToolSpec("subagent", subject=["task_name"]),
    "tool_search": ToolSpec("search"),
    "update_plan": todo_tool("plan", "step", {"plan": "explanation"}),
    "wait": ToolSpec("shell"),
    "wait_agent": ToolSpec("subagent"),
}


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    return [Path(environment.get("CODEX_HOME") or home / ".codex")]


def open_home(home: Path) -> Source:
    return FolderSource(NAME, home, CodexLayout())


AGENT = Agent(
    name=NAME,
    label="Codex",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    processes=PROCESSES,
    resume=lambda session: ["codex", "resume", session.native_id],
    version=2,
)
