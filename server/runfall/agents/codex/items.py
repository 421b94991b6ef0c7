"""Reads a completed item: a tool's own record of its work, and the only trace of a nested call."""

from typing import Any

from runfall.agents.codex.records import Completion, Item, LegacyEnd
from runfall.agents.codex.texts import error_text, text_of
from runfall.agents.fields import Json, member
from runfall.events import CallOutcome
from runfall.patches import lines_of
from runfall.toolspec import command_line

TYPES = (
    "CollabAgentToolCall",
    "CommandExecution",
    "FileChange",
    "ImageView",
    "McpToolCall",
    "SubAgentActivity",
    "WebSearch",
)

_KILLED = -1  # the exit code of a process that Codex ended
_STATUSES: dict[str | None, CallOutcome] = {
    "failed": "error",
    "declined": "denied",
    "interrupted": "interrupted",
}
_APPROVAL_MS = 1000  # starting a command takes a few milliseconds: this much means that the person was asked


def status_of(item: Item, *, outlived_call: bool = False) -> CallOutcome:
    if outlived_call and item.exit_code == _KILLED:
        return "interrupted"
    return "error" if item.exit_code else _STATUSES.get(item.status, "ok")


def from_legacy(end: LegacyEnd) -> Completion:
    """Converts a legacy end event to the item that a paginated rollout would have."""
    item = Item("FileChange", end.call_id, end.status, end.duration, changes=end.changes, stdout=end.stdout)
    if call := end.invocation:
        item.type = "McpToolCall"
        item.server, item.tool, item.arguments = call.server, call.tool, call.arguments
        item.result, item.error = end.result.get("Ok"), end.result.get("Err")
    if not end.success or item.error or member(item.result, "isError"):
        item.status = item.status or "failed"
    return Completion(item)


def result_of(item: Item) -> str | None:
    if item.error:
        return error_text(item.error)
    if isinstance(item.result, dict):
        return text_of(item.result.get("content"))
    return item.aggregated_output if item.type == "CommandExecution" else item.stdout or item.stderr


def approved_ts(completion: Completion) -> int | None:
    """When a command began, if it waited for approval. The wait is the item's span minus its duration."""
    item, start, end = completion.item, completion.started_at_ms, completion.completed_at_ms
    if item.type != "CommandExecution" or item.duration is None or start is None or end is None:
        return None
    return end - item.duration.ms if end - item.duration.ms - start > _APPROVAL_MS else None


def request_of(item: Item) -> tuple[str, Any]:
    """The name and the input that the model would have written to call this tool directly."""
    match item.type:
        case "CommandExecution":
            return "exec_command", {"cmd": command_of(item)}
        case "FileChange":
            return "apply_patch", _patch(item.changes or {})
        case "WebSearch":
            return "web_search", {"query": item.query}
        case "ImageView":
            return "view_image", {"path": item.path}
        case "CollabAgentToolCall":
            name = "wait_agent" if item.tool == "wait" else item.tool or item.type
            return name, {"message": item.prompt, "targets": item.receiver_thread_ids}
        case "SubAgentActivity" if item.kind == "started":
            return "spawn_agent", {"task_name": item.agent_path}
    return item.tool or item.type, item.arguments


def command_of(item: Item) -> str:
    return command_line(item.command) if isinstance(item.command, list) else item.command or ""


def patch_of(item: Item) -> str | None:
    return _patch(item.changes, with_deleted_lines=True) if item.changes else None


def child_of(item: Item) -> str | None:
    """The thread that the item's call spawned."""
    if item.tool == "spawn_agent":
        return next(iter(item.receiver_thread_ids), None)
    return item.agent_thread_id if item.kind == "started" else None


def _patch(changes: dict[str, Json], *, with_deleted_lines: bool = False) -> str:
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        kind = text_of(change.get("type"))
        lines.append(f"*** {kind.capitalize()} File: {path}")
        content = lines_of(text_of(change.get("content")))
        if kind == "add":
            lines += (f"+{line}" for line in content)
        elif kind == "delete" and with_deleted_lines:
            lines += (f"-{line}" for line in content)
        elif kind == "update":
            lines.append(text_of(change.get("unified_diff")).removesuffix("\n"))
    return "\n".join([*lines, "*** End Patch\n"])
