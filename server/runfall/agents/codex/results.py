"""Reads the outcome of a call from the text that the model was given. It carries no error flag."""

import re
from dataclasses import dataclass
from typing import Any

from runfall.agents.codex.scripts import polled_process
from runfall.agents.codex.texts import text_of
from runfall.agents.fields import as_integer, as_list, as_text, json_object, member
from runfall.events import CallOutcome
from runfall.tail.records import parse

PLACEHOLDER = "aborted"  # what Codex fills in for a call that never got a result

# Some releases repeat the command first, and it may have several lines.
_COMMAND = re.compile(r"Command: .*?\n(?=Chunk ID: |Wall time)", re.DOTALL)
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Process|Exit code|Script|Original token|Total output|Warning)\b.*\n)+"
    r"Output:(?:\n|\Z)"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^(?:Process|Script) running with (session|cell) ID (\S+)", re.MULTILINE)
_WALL_TIME = re.compile(r"^Wall time:? (\d{1,9}(?:\.\d+)?) seconds", re.MULTILINE)
_SCRIPT_ENDS: dict[str, CallOutcome] = {"Script failed": "error", "Script terminated": "interrupted"}

# These are matched only at the start of an output that has no header, so never in what a command printed.
_ABORT = re.compile(r"(?:Wall time: .*\n)?aborted by user")
_REFUSAL = re.compile(
    r"(?:exec command|patch) rejected|\w+ failed\b.*Rejected\(|user (?:rejected|cancelled) MCP"
    r"|[\w :]{0,40}rejected by user\W*\Z",
    re.DOTALL,
)
_FAILURE = re.compile(
    r"\w+ (?:verification )?failed\b|unsupported (?:custom tool )?call|failed in sandbox"
    r"|execution error|tool call error|[a-z_/]+(?: [a-z_/]+){0,2} failed:|(?:failed|unable) to [a-z]"
    r"|[a-z_]+ is (?:unavailable|not allowed)\b"
)


@dataclass(slots=True)
class Output:
    text: str
    status: CallOutcome = "ok"
    exit_code: int | None = None
    wall_ms: int | None = None
    has_header: bool = False  # so the text is the tool's output, not a message from Codex
    handle: str | None = None  # by which the model can poll a process or a script that still runs
    is_script: bool = False
    passed_on: "Output | None" = None  # what a script's last command returned, if the script printed it whole

    @property
    def passed_on_handle(self) -> str | None:
        return self.passed_on.handle if self.passed_on else None


def read_output(output: Any) -> Output:
    text = text_of(output)
    command = _COMMAND.match(text)
    if header := _HEADER.match(text, command.end() if command else 0):
        body = text[header.end() :]
        body = body.removeprefix("\n") if isinstance(output, list) else _without_block_list(body)
        result = _with_header(header[0], body)
        result.passed_on = _last_command(as_list(output))
        return result
    if text.startswith("{") and '"exit_code"' in text and (wrapped := _from_json(text)):
        return wrapped
    if _ABORT.match(text):
        return Output(text, "interrupted")
    if _REFUSAL.match(text):
        return Output(text, "denied")
    return Output(text, "error" if _FAILURE.match(text) else "ok")


def polled_handle(tool: str, arguments: Any) -> str | None:
    """The `Output.handle` that a call polls."""
    match tool, arguments:
        case "write_stdin", {"session_id": int() | str() as number}:
            return process_handle(number)
        case "wait", {"cell_id": int() | str() as number}:
            return f"cell {number}"
        case "exec", str(source) if process := polled_process(source):
            return process_handle(process)
    return None


def process_handle(number: int | str) -> str:
    return f"session {number}"


def _last_command(blocks: list[Any]) -> Output | None:
    """A script gets each command's result as an object, and prints it as a block of JSON."""
    texts = (as_text(member(block, "text")) for block in reversed(blocks))
    last = next((text for text in texts if text.startswith('{"chunk_id"')), "")
    match json_object(last):
        case {"output": str(body), "session_id": int(number)}:
            return Output(body, has_header=True, handle=process_handle(number))
        case {"output": str(body), "exit_code": int(code)}:
            return Output(body, "error" if code else "ok", as_integer(code), has_header=True)
    return None


def _with_header(header: str, body: str) -> Output:
    output = Output(body, _SCRIPT_ENDS.get(header.partition("\n")[0], "ok"), has_header=True)
    output.is_script = header.startswith("Script")
    if code := _EXIT_CODE.search(header):
        output.exit_code = int(code[1])
        output.status = "error" if output.exit_code else "ok"
    if seconds := _WALL_TIME.search(header):
        output.wall_ms = round(float(seconds[1]) * 1000)
    if running := _STILL_RUNNING.search(header):
        output.handle = f"{running[1]} {running[2]}"
    return output


def _from_json(text: str) -> Output | None:
    match json_object(text):
        case {"output": str(body), "metadata": {"exit_code": int(code)} as facts}:
            seconds = facts.get("duration_seconds")
            wall_ms = round(seconds * 1000) if isinstance(seconds, int | float) else None
            return Output(body, "error" if code else "ok", code, wall_ms)
    return None


def _without_block_list(body: str) -> str:
    """Unpacks an MCP tool's content blocks, which older releases write as JSON text."""
    if not body.startswith('[{"type":"text"'):
        return body
    try:
        return text_of(parse(body.encode(), list))
    except ValueError:
        return body
