"""Gemini CLI: one file for each session or subagent, in JSON Lines."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.gemini.layout import GeminiLayout
from runfall.agents.gemini.processes import PROCESSES
from runfall.agents.kit.planning import json_answers, question_tool, todo_tool
from runfall.source import Agent, Source
from runfall.tail.folder import FolderSource
from runfall.toolspec import ToolSpec

NAME = "gemini"

_FINISHED = re.compile(r"Subagent '.*' finished\.\nTermination Reason: GOAL\nResult:\n")


def _answer(result: str) -> str:
    answer = result[found.end() :] if (found := _FINISHED.match(result)) else result
    return "".join(json_answers(answer, "response")) or answer


TOOLS = {
    "activate_skill": ToolSpec("other", subject=["name"]),
    "ask_user": question_tool(lambda result, _, nth: json_answers(result, "answers", str(nth))),
    "google_web_search": ToolSpec("web", subject=["query"]),
    "invoke_agent": ToolSpec("subagent", subject=["prompt"], answer=_answer),
    "list_background_processes": ToolSpec("shell"),
    "list_directory": ToolSpec("search", subject=["dir_path"]),
    "read_background_output": ToolSpec("shell"),
    "replace": ToolSpec("write"),
    "run_shell_command": ToolSpec("shell", fields={"folder": "dir_path"}),
    "update_topic": ToolSpec("other", subject=["title", "strategic_intent"]),
    "web_fetch": ToolSpec("web", subject=["url", "prompt"]),
    "write_todos": todo_tool("todos", "description"),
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
