"""Reads a call's result. Gemini CLI calls a command that failed a success, so the text decides."""

import re
from typing import Any, NamedTuple

from msgspec.json import encode

from runfall.agents.fields import as_dict, as_dicts, as_text, member
from runfall.agents.gemini.records import ToolCall, text_of
from runfall.events import CallOutcome

_EDGE = 400  # the CLI's own words are within this many characters of an end of the text
_OUTCOMES: dict[str, CallOutcome] = {"success": "ok", "error": "error", "cancelled": "interrupted"}
_DENIED = re.compile(r"\[Operation Cancelled\] Reason: User denied|Tool execution .*denied by policy")
_TIMED_OUT = "Command was automatically cancelled"
_CANCELLED = "Command was cancelled by user"
_BACKGROUND = re.compile(r"Command (?:moved to background \(|is running in background\. )PID: (\d+)")
_SHELL_FOOTER = re.compile(
    r"(?:\nExit Code: (?P<code>-?\d{1,9}))?(?:\nSignal: (?P<signal>\w+))?"
    r"(?:\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+\Z"
)


class Result(NamedTuple):
    status: CallOutcome
    text: str
    exit_code: int | None = None
    task: str | None = None  # the pid of a command that goes on in the background


def read_result(call: ToolCall) -> Result | None:
    """Returns `None` while the call has not ended."""
    status = _OUTCOMES.get(call.status)
    if status is None:
        return None
    text = _result_text(call.result)
    if status != "ok":
        return Result("denied" if _DENIED.match(text[:_EDGE]) else status, text)
    return _shell_result(text) if call.name == "run_shell_command" else Result(status, text)


def _shell_result(text: str) -> Result:
    if text.startswith((_TIMED_OUT, _CANCELLED)):
        return Result("error" if text.startswith(_TIMED_OUT) else "interrupted", text)
    if background := _BACKGROUND.match(text):
        return Result("ok", text, task=background[1])
    footer = _SHELL_FOOTER.search(text, max(len(text) - _EDGE, 0))
    if footer is None:
        return Result("ok", text)
    output = text[: footer.start()].removeprefix("Output: ")
    if footer["signal"]:
        return Result("error", f"{output}\nSignal: {footer['signal']}")
    exit_code = int(footer["code"] or 0)
    return Result("error" if exit_code else "ok", output, exit_code)


def _result_text(result: Any) -> str:
    responses = [as_dict(member(part.get("functionResponse"), "response")) for part in as_dicts(result)]
    texts = [
        as_text(response.get("error") or response.get("output")) or encode(response).decode()
        for response in filter(None, responses)
    ]
    text = "\n".join(filter(None, [*texts, text_of(result)]))
    return text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
