"""Claude Code's tools: their families, what a call is about, and which calls only poll background work."""

import re
from textwrap import dedent
from typing import Any

from runfall.agents.claude_code import plans
from runfall.agents.fields import as_text, member
from runfall.agents.kit.planning import question_tool, quoted_answers, todo_tool
from runfall.toolspec import Timeout, ToolSpec

QUESTIONS = ("AskUserQuestion", "ExitPlanMode")

_TASK_FIELDS = {"BashOutput": "bash_id", "TaskOutput": "task_id", "AgentOutputTool": "agentId"}
_OUTPUT_FILE = re.compile(r"[/\\]tasks[/\\]([\w-]+)\.output\b")
_READS_A_FILE = re.compile(r"(?:sleep [\d.]+ ?(?:&&|;) ?)?(?:cat|tail|head|grep|wc) [^;&\n]*")
_META_FIELD = re.compile(r"""\b(name|description)["']?: *(["'`])(.{1,300}?)\2""")
_LAUNCHED = ("Async agent launched successfully", "Spawned successfully")
_HAND_BACK = "[Subagent hand-back]"
_HOW_TO_RESUME = re.compile(r"^agentId: \S+ \(", re.MULTILINE)


def polled_task(name: str, arguments: Any) -> str | None:
    """The background task whose output a call reads, if it does nothing else."""
    if name in _TASK_FIELDS:
        return as_text(member(arguments, _TASK_FIELDS[name])) or None
    text = ""
    if name == "Read":
        text = as_text(member(arguments, "file_path"))
    elif name == "Bash" and _READS_A_FILE.fullmatch(command := as_text(member(arguments, "command"))):
        text = command
    return found[1] if (found := _OUTPUT_FILE.search(text)) else None


def _workflow(arguments: Any) -> str:
    """A script opens with `export const meta = {name, description}`. A saved one is given by name or path."""
    meta: dict[str, str] = {}
    for field, _, value in _META_FIELD.findall(as_text(member(arguments, "script"))[:2000]):
        meta.setdefault(field, value)
    described = ": ".join(filter(None, (meta.get("name"), meta.get("description"))))
    return described or as_text(member(arguments, "name")) or as_text(member(arguments, "scriptPath"))


def _answer(result: str) -> str:
    """Leaves out the lines before and after the answer, which are meant for the model."""
    if result.startswith(_LAUNCHED):
        return ""
    answer = result[: max((found.start() for found in _HOW_TO_RESUME.finditer(result)), default=None)]
    return (dedent(answer.partition("\n")[2]) if answer.startswith(_HAND_BACK) else answer).rstrip()


TOOLS = {
    "Agent": ToolSpec("subagent", answer=_answer),
    "AskUserQuestion": question_tool(quoted_answers),
    "Bash": ToolSpec("shell", timeout=Timeout("timeout", default_ms=120_000)),
    "ExitPlanMode": ToolSpec("other", plans.plan_title),
    "KillBash": ToolSpec("shell"),
    "KillShell": ToolSpec("shell"),
    "MultiEdit": ToolSpec("write"),
    "NotebookEdit": ToolSpec("write"),
    "NotebookRead": ToolSpec("read"),
    "ScheduleWakeup": ToolSpec("other", ["reason", "prompt"]),
    "SendMessage": ToolSpec("other", ["summary", "message"]),
    "Task": ToolSpec("subagent", answer=_answer),
    "TaskCreate": ToolSpec("other", todos=plans.created_task),
    "TaskGet": ToolSpec("other", plans.task_change),
    "TaskList": ToolSpec("other", todos=plans.listed_tasks),
    "TaskUpdate": ToolSpec("other", plans.task_change, todos=plans.changed_task),
    "TodoWrite": todo_tool("todos", "content"),
    "ToolSearch": ToolSpec("search"),
    "Workflow": ToolSpec("subagent", _workflow, answer=str.strip),
    "tool_search_tool_bm25": ToolSpec("search"),
    "tool_search_tool_regex": ToolSpec("search"),
}
