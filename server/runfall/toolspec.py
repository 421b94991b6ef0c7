"""What a tool is and how to read its input: an agent's own table first, then the names that agents share."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct, field

from runfall.model import Family

Role = Literal["path", "command", "folder", "script", "content", "old", "new", "patch", "prompt", "plan"]

# The names that agents commonly give to the field with each role. They also serve for the calls of an
# agent that is not installed here, which another machine may forward.
_COMMON_FIELDS: dict[Role, tuple[str, ...]] = {
    "path": ("file_path", "filePath", "path", "notebook_path", "file", "filename"),
    "command": ("command", "cmd"),
    "folder": ("workdir", "cwd"),
    "script": ("code", "script", "input"),
    "content": ("content", "file_text", "new_source", "text"),
    "old": ("old_string", "oldString", "oldText", "old_str", "old_text"),
    "new": ("new_string", "newString", "newText", "new_str", "new_text"),
    "patch": ("patch", "patchText", "input", "diff"),
    "prompt": ("prompt", "task", "message"),
    "plan": ("plan",),
}

# Tried in order, on the name in snake case. A trailing `*` allows more words after it.
_COMMON_NAMES: dict[Family, str] = {
    "subagent": "task agent subagent",
    "web": "fetch* http* web* curl* webfetch websearch browser*",
    "shell": "bash* sh shell* exec* execute* run* powershell power_shell write_stdin",
    "read": "read* view* get_file*",
    "write": "write* create* edit* str_replace* apply_patch",
    "search": "search* grep* find* glob* ls list_dir list_files",
}
_PATTERNS = {
    family: re.compile("|".join(name.replace("*", "(_.*)?") for name in names.split()))
    for family, names in _COMMON_NAMES.items()
}
_POWERSHELL = re.compile(r"(^|[\\/])(powershell|pwsh)(\.exe)? -c(ommand)?$", re.IGNORECASE)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]")


class Timeout(Struct, frozen=True):
    """Where a tool's input says how long it may run. A call that took longer must have waited."""

    field: str
    unit_ms: int = 1
    default_ms: int | None = None  # the person's settings may have raised it
    max_ms: int | None = None  # it holds whatever the settings are

    def limit_in(self, tool_input: Any) -> int | None:
        """In milliseconds, if the input gives a sound one, or else `max_ms`."""
        given = tool_input.get(self.field) if isinstance(tool_input, dict) else None
        with suppress(TypeError, ValueError):
            if given is not None and 0 < float(given) < 2**32:
                return round(float(given) * self.unit_ms)
        return self.max_ms


class Todo(NamedTuple):
    text: str
    status: str = "pending"  # or "in_progress", "completed" or "cancelled"
    detail: str = ""


class Question(NamedTuple):
    text: str
    options: Mapping[str, str]  # the description of each label
    answers: Sequence[str] = ()  # the chosen labels, or the person's own words


class ToolSpec(Struct, frozen=True):
    """One tool of an agent.

    `subject` says what a call is about, and its first line or so becomes the summary. It lists the input
    fields to try, or is a function of the input. If it gives no text, the family's usual fields are tried.

    `fields` names the input field that has a role, where the tool does not use a common name for it.

    `todos` and `questions` read a to-do list, or what the person was asked, from a call's input and result.

    `answer` takes a subagent's answer out of a call's result, or returns "" if that only confirms a launch.
    Without it, the result is the answer unless the subagent works in the background.
    """

    family: Family
    subject: Sequence[str] | Callable[[Any], str] = ()
    fields: Mapping[Role, str] = field(default_factory=dict)
    timeout: Timeout | None = None
    todos: Callable[[Any, str], Sequence[Todo]] | None = None
    questions: Callable[[Any, str], Sequence[Question]] | None = None
    answer: Callable[[str], str] | None = None

    def __post_init__(self) -> None:
        if self.family not in get_args(Family):
            raise ValueError(f"{self.family!r} is no family. Use one of: {', '.join(get_args(Family))}")
        if isinstance(self.subject, str):
            raise TypeError(f"A subject is a list of fields, like [{self.subject!r}], or a function")
        if not set(self.fields) <= _COMMON_FIELDS.keys():
            raise ValueError(f"The keys of `fields` are roles: {', '.join(_COMMON_FIELDS)}")

    def field_names(self, role: Role) -> tuple[str, ...]:
        """The input fields that may have `role`, in the order to try them."""
        common = _COMMON_FIELDS[role]
        return (self.fields[role], *common) if role in self.fields else common


def spec_of(name: str, tools: Mapping[str, ToolSpec]) -> ToolSpec:
    """The entry for `name` in an agent's table, or else what the name commonly means."""
    return tools.get(name) or _common_spec(name)


def mcp_server_of(name: str) -> str | None:
    """The server in a name like `mcp__SERVER__TOOL`."""
    return (name.split("__")[1] or None) if _is_mcp(name) else None


def command_line(words: Sequence[object], join: Callable[[Iterable[str]], str] = shlex.join) -> str:
    """A command that was given as a list of words. Of `bash -lc` or `pwsh -Command`, only the script."""
    match words:
        case [str(), "-c" | "-lc", str(script)]:
            return script
        case [str(shell), *_, str(flag), str(script)] if _POWERSHELL.search(f"{shell} {flag}"):
            return script
    return join(map(str, words))


@lru_cache(maxsize=512)
def _common_spec(name: str) -> ToolSpec:
    if _is_mcp(name):
        return ToolSpec("mcp")
    spellings = (name.lower(), _WORD_BOUNDARY.sub("_", name).lower())
    for family, pattern in _PATTERNS.items():
        if any(map(pattern.fullmatch, spellings)):
            return ToolSpec(family)
    return ToolSpec("other")


def _is_mcp(name: str) -> bool:
    return name.lower().startswith("mcp__")
