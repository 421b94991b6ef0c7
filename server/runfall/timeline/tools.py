"""Describes a call from its tool's name and its input: its family, what it is about, and its signature."""

from collections.abc import Iterable, Mapping
from typing import Any
from zlib import crc32

import msgspec

from runfall import commands, ids, patches
from runfall.guard import guarded
from runfall.model import Family
from runfall.timeline.bodies import NAME_CHARS, one_line
from runfall.toolspec import ToolSpec, command_line, mcp_server_of, spec_of

SUMMARY_CHARS = 200
SUBJECT_CHARS = 10_000

# A command is the same call however the model describes it this time, and however long it means to wait.
_NOT_IN_SIGNATURE = frozenset(
    ("description", "justification", "timeout", "timeout_ms", "yieldMs", "yield_time_ms", "max_output_tokens")
)

_sorted_json = msgspec.json.Encoder(order="sorted").encode


class ToolUse(msgspec.Struct, frozen=True, gc=False):
    family: Family
    mcp_server: str | None
    subject: str  # the command, file, pattern or URL that the call is about
    summary: str  # the subject, cut to one line
    signature: str  # equal for the same tool and input
    timeout_ms: int | None
    default_timeout_ms: int | None
    command: commands.Command | None
    paths: tuple[str, ...]  # the files that it writes


def describe(
    tools: Mapping[str, ToolSpec], name: str, tool_input: Any, mcp_server: str | None, summary: str | None
) -> ToolUse:
    """Describe a call. `mcp_server` and `summary` are the decoder's, and win over the name and the input."""
    spec = spec_of(name, tools)
    family = spec.family
    if mcp_server:
        family = "mcp"
    elif family == "mcp":
        mcp_server = mcp_server_of(name)
    elif family == "write" and isinstance(tool_input, dict) and tool_input.get("command") == "view":
        family = "read"  # an editor tool that only looks
    subject = summary or _subject(name, spec, family, tool_input)
    signature = _signature(name, family, tool_input)
    timeout_ms = spec.timeout.limit_in(tool_input) if spec.timeout else None
    default_ms = spec.timeout.default_ms if spec.timeout else None
    command = commands.parse(subject) if family == "shell" and _has_command(spec, tool_input) else None
    return ToolUse(
        family,
        mcp_server or None,
        subject,
        one_line(subject, SUMMARY_CHARS),
        signature,
        timeout_ms,
        default_ms,
        command,
        _written_paths(spec, tool_input) if family == "write" else (),
    )


def _written_paths(spec: ToolSpec, tool_input: Any) -> tuple[str, ...]:
    if path := _field_text(tool_input, spec.field_names("path")):
        return (path[:NAME_CHARS],)
    patch = tool_input if isinstance(tool_input, str) else _field_text(tool_input, spec.field_names("patch"))
    return tuple(path[:NAME_CHARS] for path in patches.enveloped_paths(patch))


def _has_command(spec: ToolSpec, tool_input: Any) -> bool:
    """A poll or a script is a shell call too, but has no command line."""
    return isinstance(tool_input, dict) and any(name in tool_input for name in spec.field_names("command"))


def _subject(name: str, spec: ToolSpec, family: Family, tool_input: Any) -> str:
    text = (
        _own_subject(name, spec, tool_input)
        or _field_text(tool_input, _usual_subject_fields(spec, family))
        or _first_text(tool_input)
    )
    if family == "write" and (patched := patches.enveloped_paths(text)):
        text = ", ".join(patched)
    return text[:SUBJECT_CHARS]


def _own_subject(name: str, spec: ToolSpec, tool_input: Any) -> str:
    if not callable(spec.subject):
        return _field_text(tool_input, spec.subject)
    with guarded(f"The summary function of the tool {name!r}"):
        return _as_text(spec.subject(tool_input))
    return ""


def _usual_subject_fields(spec: ToolSpec, family: Family) -> tuple[str, ...]:
    match family:
        case "shell":
            return *spec.field_names("command"), "script", "code", "chars"
        case "read" | "write":
            return spec.field_names("path")
        case "search":
            return "pattern", "query", "regex", "glob", *spec.field_names("path")
        case "web":
            return "url", "query"
        case "subagent":
            return "description", "task", "message", *spec.field_names("prompt")
    about = "subject", "title", "query", "url", "command", "question", "name", "description"
    return *about, *spec.field_names("path")


def _signature(name: str, family: Family, tool_input: Any) -> str:
    if family == "shell" and isinstance(tool_input, dict):
        tool_input = {key: value for key, value in tool_input.items() if key not in _NOT_IN_SIGNATURE}
    content = _sorted_json(tool_input)
    return ids.digest(f"{name}\n{len(content)} {crc32(content)}")


def _field_text(tool_input: Any, names: Iterable[str]) -> str:
    if isinstance(tool_input, dict):
        for name in names:
            if name in tool_input and (text := _as_text(tool_input[name])):
                return text
    return ""


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return command_line(value, " ".join)
    return ""


def _first_text(value: Any, depth: int = 3) -> str:
    if isinstance(value, str):
        return value
    if not depth or not isinstance(value, dict | list):
        return ""
    items = value.values() if isinstance(value, dict) else value
    return next(filter(None, (_first_text(item, depth - 1) for item in items)), "")
