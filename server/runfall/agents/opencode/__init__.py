"""OpenCode, in all four generations of its storage.

`layout` finds the storages of a home. `database` and `tree` notice their changes and fetch records,
`v1` and `v2` bring those into one shape, `decoder` turns that into events, and `position` says where
to resume. `log` adds the failed requests that no record of 1.x holds.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from runfall.agents.kit.planning import question_tool, quoted_answers, todo_tool
from runfall.agents.opencode.layout import DATABASE_PATTERN
from runfall.agents.opencode.processes import PROCESSES
from runfall.agents.opencode.source import OpenCodeSource
from runfall.source import Agent, Source
from runfall.toolspec import Timeout, ToolSpec

NAME = "opencode"

TOOLS = {
    "bash": ToolSpec("shell", timeout=Timeout("timeout", default_ms=120_000)),
    "codesearch": ToolSpec("search"),
    "list": ToolSpec("search"),
    "multiedit": ToolSpec("write"),
    "patch": ToolSpec("write"),
    "question": question_tool(quoted_answers),
    "todowrite": todo_tool("todos", "content"),
}


def default_homes(environment: Mapping[str, str], home: Path) -> Sequence[Path]:
    data = Path(environment.get("XDG_DATA_HOME") or home / ".local" / "share") / "opencode"
    name = environment.get("OPENCODE_DB")
    if not name or name == ":memory:":
        return [data]
    database = data / name
    is_found_anyway = database.parent == data and database.match(DATABASE_PATTERN)
    return [data] if is_found_anyway else [data, database]


def open_home(home: Path) -> Source:
    return OpenCodeSource(NAME, home)


AGENT = Agent(
    name=NAME,
    label="OpenCode",
    default_homes=default_homes,
    open_home=open_home,
    tools=TOOLS,
    processes=PROCESSES,
    resume=lambda session: ["opencode", "--session", session.native_id],
    version=1,
)
