"""Reads a tool's result from `isError`, `details` and its text, since no one of them is always enough."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from runfall.agents.fields import Json, as_count, as_dict, as_integer, as_text, json_object
from runfall.agents.pi_format.diffs import patch_in
from runfall.agents.pi_format.records import Message, text_of
from runfall.agents.pi_format.results import EDGE, Result, exit_code_in, is_aborted
from runfall.events import Outcome

WRAPPER = "tool_call"
SPAWN = "sessions_spawn"
PROCESS = "process"

_SHELLS = ("exec", "bash")
_PASS_TEXT_THROUGH = ("read", PROCESS, "web_fetch", *_SHELLS)  # JSON in their output is not OpenClaw's
_PLACEHOLDER = "[openclaw] missing tool result in session history"
_STILL_RUNNING = re.compile(r"^Command still running \(session ([\w-]+),", re.MULTILINE)
_APPROVAL_REQUIRED = re.compile(r"^Approval required \(id ([\w-]+)[,)]", re.MULTILINE)
_POLLED = re.compile(r"\n\nProcess (?:still running|exited with (?:code (?P<code>-?\d{1,9})|signal \w+))\.\Z")
_KILLED = re.compile(r"(?:Killed|Removed|Termination requested for) session [\w-]+")
_NO_OUTPUT = "(no new output)"


@dataclass(slots=True)
class ClawResult(Result):
    child_key: str | None = None  # of the subagent that it launched
    awaits_approval: bool = False  # its `task` starts once the person has approved it
    polled_task: str | None = None  # if the result names it
    command_end: Outcome | None = None  # of the background command that it polled or killed
    output: str = ""  # what that command has printed, if any of it is new


def unwrap_call(name: str, arguments: Any) -> tuple[str, Any]:
    """The tool that was really asked for, and its input."""
    inner = as_text(as_dict(arguments).get("id")) if name == WRAPPER else None
    return (inner.rpartition(":")[2], arguments.get("args")) if inner else (name, arguments)


def command_task(name: str) -> str:
    """Names a background command. The notice of its end gives only the first 8 characters."""
    return "command:" + name[:8]


def read_result(message: Message) -> ClawResult:
    name, text, details = message.tool_name or "", text_of(message.content), as_dict(message.details)
    failed = message.is_error is True
    if details.get("openclawSyntheticMissingToolResult") or (failed and text.startswith(_PLACEHOLDER)):
        return ClawResult("interrupted", text, placeholder=True)
    if name == WRAPPER:
        envelope = details if "result" in details else json_object(text)
        if isinstance(envelope.get("result"), dict):
            inner = msgspec.convert(envelope["result"], Message)
            name = as_text(as_dict(envelope.get("tool")).get("name"))
            text, details = text_of(inner.content) or text, as_dict(inner.details)
            failed = failed or inner.is_error is True
    if "status" not in details:
        details = _details_in_text(name, text) | details
    return _classify(name, text, details, failed)


def _classify(name: str, text: str, details: Json, failed: bool) -> ClawResult:
    status, code = details.get("status"), as_integer(details.get("exitCode"))
    result = ClawResult("ok", text, exit_code=code, duration_ms=as_count(details.get("durationMs")))
    if name == "edit":
        result.patch = patch_in(details)
    if failed or result.exit_code or status in ("error", "failed", "timeout"):
        result.status = "error"
        error = as_text(details.get("error")) or text
        if is_aborted(error):
            result.status = "interrupted"
        elif error.startswith(("exec denied", "Exec denied")):
            result.status = "denied"
    if status in ("denied", "forbidden", "blocked", "approval-unavailable"):
        result.status = "denied"
    if name == SPAWN and result.status == "ok":
        result.task = result.child_key = as_text(details.get("childSessionKey")) or None
    elif name in _SHELLS and status == "running" and (command := as_text(details.get("sessionId"))):
        result.task, result.output = command_task(command), as_text(details.get("tail"))
    elif status == "approval-pending" and (approval := as_text(details.get("approvalId"))):
        result.task, result.awaits_approval = command_task(approval), True
    elif name == PROCESS:
        _read_poll(result, details)
    return result


def _read_poll(result: ClawResult, details: Json) -> None:
    if _KILLED.match(result.text):
        result.command_end = "interrupted"
    elif details.get("status") in ("completed", "failed") and (command := as_text(details.get("sessionId"))):
        result.polled_task = command_task(command)
        result.command_end = "error" if result.exit_code or details["status"] == "failed" else "ok"
    elif polled := _POLLED.search(result.text):
        if "exited" in polled[0]:
            result.command_end = "ok" if polled["code"] == "0" else "error"
        elif not result.text.startswith(_NO_OUTPUT):
            result.output = as_text(details.get("aggregated")) or result.text[: polled.start()]


def _details_in_text(name: str, text: str) -> Json:
    if name in _SHELLS:
        if (code := exit_code_in(text)) is not None:
            return {"exitCode": code}
        if running := _STILL_RUNNING.search(text[:EDGE]):
            return {"status": "running", "sessionId": running[1]}
        if pending := _APPROVAL_REQUIRED.search(text[:EDGE]):
            return {"status": "approval-pending", "approvalId": pending[1]}
    if name == PROCESS and (polled := _POLLED.search(text[-EDGE:])):
        return {"exitCode": polled["code"]}
    if '"status"' not in text[:EDGE]:
        return {}
    details = json_object(text)
    return details if name not in _PASS_TEXT_THROUGH or details.get("tool") == name else {}
