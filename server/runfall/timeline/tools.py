"""What kind of tool a name stands for, and what a call to it is about, in one line."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from runfall import ids
from runfall.model import Family
from runfall.timeline.bodies import one_line

SUMMARY_CHARS = 200
SUBJECT_CHARS = 10_000

# Tried in order, on the name in snake case. A trailing `*` allows more words after it.
_NAMES: dict[Family, str] = {
    "subagent": "task agent subagent sessions_spawn spawn_agent wait_agent",
    "web": "fetch* http* web* curl* webfetch websearch browser*",
    "shell": "bash* sh shell* exec* execute* run* local_shell* powershell power_shell process wait "
    "write_stdin kill_shell kill_bash bashoutput killshell killbash",
    "read": "read* view* get_file* notebook_read notebookread",
    "write": "write* create* edit* str_replace* apply_patch patch multi_edit multiedit notebook_edit "
    "notebookedit",
    "search": "search* grep* find* glob* ls list list_dir list_files codesearch tool_search* toolsearch "
    "memory_search",
}
_PATTERNS = {
    family: re.compile("|".join(name.replace("*", "(_.*)?") for name in names.split()))
    for family, names in _NAMES.items()
}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)

_PATH_FIELDS = ("file_path", "filePath", "path", "notebook_path", "file", "filename")
_SUBJECT_FIELDS: dict[Family, tuple[str, ...]] = {
    "shell": ("command", "cmd", "script", "code", "chars"),
    "read": _PATH_FIELDS,
    "write": _PATH_FIELDS,
    "search": ("pattern", "query", "regex", "glob", *_PATH_FIELDS),
    "web": ("url", "query"),
    "subagent": ("description", "label", "task_name", "task", "message", "prompt"),
}
_ANY_SUBJECT = (
    "subject",
    "title",
    "query",
    "url",
    "command",
    "question",
    "name",
    "description",
    *_PATH_FIELDS,
)
# A command is the same call however the model describes it this time, and however long it means to wait.
_REMARKS = frozenset(
    ("description", "justification", "timeout", "timeout_ms", "yieldMs", "yield_time_ms", "max_output_tokens")
)

_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Tool(NamedTuple):
    family: Family
    mcp_server: str | None


def identify(name: str, tool_input: Any = None, mcp_server: str | None = None) -> Tool:
    if mcp_server:
        return Tool("mcp", mcp_server)
    tool = _by_name(name)
    if tool.family == "write" and isinstance(tool_input, dict) and tool_input.get("command") == "view":
        return Tool("read", None)  # an editor tool that only looks
    return tool


@lru_cache(maxsize=512)
def _by_name(name: str) -> Tool:
    if name.lower().startswith("mcp__"):
        return Tool("mcp", name.split("__")[1] or None)
    spellings = (name.lower(), _WORD_BOUNDARY.sub("_", name).lower())
    for family, pattern in _PATTERNS.items():
        if any(map(pattern.fullmatch, spellings)):
            return Tool(family, None)
    return Tool("other", None)


def subject_of(family: Family, tool_input: Any) -> str:
    """The command, file, pattern or URL that a call is about, in full."""
    text = _named_subject(family, tool_input) or _first_text(tool_input)
    if family == "write" and (patched := _PATCHED_FILE.findall(text)):
        text = ", ".join(patched)
    return text[:SUBJECT_CHARS]


def signature(name: str, family: Family, tool_input: Any) -> str:
    """Equal for the same tool and input."""
    if family == "shell" and isinstance(tool_input, dict):
        tool_input = {key: value for key, value in tool_input.items() if key not in _REMARKS}
    content = _sorted_json(tool_input)
    return ids.digest(f"{name}\n{len(content)} {crc32(content)}")


def summary_of(subject: str) -> str:
    return one_line(subject, SUMMARY_CHARS)


def _named_subject(family: Family, tool_input: Any) -> str:
    if isinstance(tool_input, dict):
        for name in _SUBJECT_FIELDS.get(family, _ANY_SUBJECT):
            if name in tool_input and (text := _as_text(tool_input[name])):
                return text
    return ""


def _as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        is_wrapped = len(value) == 3 and value[1] in ("-c", "-lc")
        return str(value[2]) if is_wrapped else " ".join(value)
    return value if isinstance(value, str) else ""


def _first_text(value: Any, depth: int = 3) -> str:
    if isinstance(value, str):
        return value
    if not depth or not isinstance(value, dict | list):
        return ""
    items = value.values() if isinstance(value, dict) else value
    return next(filter(None, (_first_text(item, depth - 1) for item in items)), "")
