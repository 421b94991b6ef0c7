"""Reads a call's record: its status, its result, and the subagent or background work that it started."""

import re
from typing import NamedTuple

from runfall.agents.fields import as_dict, as_dicts, as_integer, as_text
from runfall.agents.opencode.records import Tool
from runfall.events import CallOutcome

_REFUSED = re.compile(
    r"(Error: )?(The user (rejected permission|declined|dismissed)|Permission(Rejected|Corrected)Error)"
)
_FORBIDDEN = re.compile(r"(Error: )?(The user has specified a rule|PermissionDeniedError)")
_ABORTED = re.compile(r"(Error: )?(Tool execution aborted|Task cancelled|AbortError)")
_FEEDBACK = re.compile("with the following feedback|PermissionCorrectedError")
_ABORTED_SHELL = re.compile(r"User aborted the command\n</\w*metadata>|\(Command was aborted\)")
_REPAIRED = "Tool execution interrupted: "  # with the tool's name; a real abort lacks it

_SUBAGENT_TOOLS = ("task", "subagent")
_CHILD_TITLE = re.compile(r" \(@[^()]+ subagent\)$")
_ANSWER_WRAPPERS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(.*)<task_metadata>\nsession_id: \w+\n</task_metadata>",
        r"task_id: [^\n]*\n\n<task_result>(.*)</task_result>",
        r"<task [^\n]*>\n<task_result>(.*)</task_result>\n</task>",
        r"<subagent [^\n]*>\n(.*)</subagent>",
    )
]
_BUILT_IN = re.compile(r"apply_patch|(plan|lsp|task)_\w+|(list|read)_mcp_\w+")
_SCRIPTED_CALL = re.compile(r"""\btools(?:\.([\w$]++)|\[["']([^"']{1,100})["']\])\.([\w$]++)\(""")
_SCRIPTED_BUILT_INS = ("browser", "opencode")


class Ending(NamedTuple):
    status: CallOutcome
    asked: bool = False  # the person was asked, and said no
    stops_turn: bool = False


def is_repair(tool: Tool) -> bool:
    """Whether the call's error is a placeholder, written after a crash or by an upgrade."""
    return tool.error_type == "tool.interrupted" or tool.error.startswith(_REPAIRED)


def ending(tool: Tool) -> Ending:
    """The call's status. A state of `completed` only means that the tool returned, not that it succeeded."""
    if tool.state == "error":
        return _failure(tool)
    metadata = tool.metadata
    if metadata.get("timeout") is True or metadata.get("error") is True or tool.name == "invalid":
        return Ending("error")
    if "exit" in metadata and metadata["exit"] is None:  # killed, by the person or by its timeout
        aborted = tool.cut_short or _ABORTED_SHELL.search(tool.output[-500:])
        return Ending("interrupted" if aborted else "error")
    return Ending("error" if as_integer(metadata.get("exit")) else "ok")


def _failure(tool: Tool) -> Ending:
    if _REFUSED.match(tool.error):
        return Ending("denied", asked=True, stops_turn=not _FEEDBACK.search(tool.error))
    if tool.error_type == "permission.rejected" or _FORBIDDEN.match(tool.error):
        return Ending("denied")
    if tool.error_type == "aborted" or _ABORTED.match(tool.error) or tool.metadata.get("interrupted") is True:
        return Ending("interrupted")
    return Ending("error")


def result(tool: Tool) -> str:
    """The call's output, followed by its error if it failed."""
    if tool.state != "error":
        return _subagent_answer(tool.output) if tool.name in _SUBAGENT_TOOLS else tool.output
    return "\n".join(filter(None, (tool.output or as_text(tool.metadata.get("output")), tool.error)))


def _subagent_answer(output: str) -> str:
    """Strips the session id and the tags that each release wraps around a subagent's answer."""
    wrapped = next(filter(None, (wrapper.fullmatch(output) for wrapper in _ANSWER_WRAPPERS)), None)
    return wrapped[1].strip() if wrapped else output


def patch(tool: Tool) -> str | None:
    """1.x records one diff for a call, and 2.x one for each file."""
    if files := tool.metadata.get("files"):
        each = (as_text(file.get("patch") or file.get("diff")) for file in as_dicts(files))
        return "".join(each) or as_text(tool.metadata.get("diff")) or None
    return as_text(tool.metadata.get("diff")) or None


def background_task(tool: Tool) -> str | None:
    if tool.metadata.get("status") != "running" and tool.metadata.get("background") is not True:
        return None
    return child(tool) or as_text(tool.metadata.get("shellID")) or None


def child(tool: Tool) -> str | None:
    """The session of the call's subagent, once that is recorded."""
    if tool.name not in _SUBAGENT_TOOLS:
        return None
    return as_text(tool.metadata.get("sessionId") or tool.metadata.get("sessionID")) or None


def call_link_key(session: str, tool: Tool) -> str | None:
    """Equals the `child_link_key` of the subagent that the call started."""
    description = as_text(as_dict(tool.input).get("description")) if tool.name in _SUBAGENT_TOOLS else ""
    return f"{session} {description}" if description else None


def child_link_key(parent: str, title: str) -> str:
    return f"{parent} {_CHILD_TITLE.sub('', title)}"


def mcp_subject(tool: Tool) -> tuple[str | None, str | None]:
    """The call's MCP server, and a summary if its input gives none.

    1.x names such a tool `<server>_<tool>`, so a server's name is cut at its first underscore.
    2.x calls them from a script.
    """
    if tool.name == "execute":
        found = _SCRIPTED_CALL.findall(as_text(as_dict(tool.input).get("code")))
        called = {f"{plain or quoted}.{name}": plain or quoted for plain, quoted, name in found}
        server = next((each for each in called.values() if each not in _SCRIPTED_BUILT_INS), None)
        return server, ", ".join(called) or None
    server, _, name = tool.name.partition("_")
    is_v2 = tool.exec_ts is not None or (tool.input is None and tool.start_ts is not None)
    return (server if server and name and not is_v2 and not _BUILT_IN.fullmatch(tool.name) else None), None
