"""Reads a tool's result: its status, and the subagents and background work that it names."""

import re
from collections.abc import Iterator

from runfall.agents.claude_code import background, releases, subagents
from runfall.agents.claude_code.background import TASK_OUTCOMES, Launches, Report
from runfall.agents.claude_code.prompts import INTERRUPTED
from runfall.agents.claude_code.records import Details, Line, content_text
from runfall.agents.fields import Json, as_count, as_dicts, as_integer, as_list, as_text, member
from runfall.agents.kit import Spot
from runfall.events import CallAbandoned, CallEnded, CallOutcome, Event, Spawned

_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})\b")
_DENIED_BY_PERSON = "The user doesn't want to proceed"
_DENIED = re.compile(
    r"(?:<tool_use_error>)?(?:"
    rf"{_DENIED_BY_PERSON}"
    r"|Claude requested permissions to "
    r"|Permission (?:to use |for this )"
    r"|This (?:Bash )?command (?:requires approval|contains multiple operations)"
    r"|.{1,300} was blocked\. For security, Claude Code"
    r"|(?:Hook )?PreToolUse:"
    r")"
)
# A line that reads as if a person typed it. A program's error has a colon, and none of these words.
_TYPED = re.compile(r"(?!<|.*: ).*\b(?:I|[Ww]e|please|[Ll]et's|[Dd]on't|instead)\b.*")
_TYPED_CHARS = 1000
_CANCELLED = re.compile(
    r"(?:<tool_use_error>)?(?:"
    r"The user doesn't want to take this action"
    r"|Sibling tool call errored"
    r"|Cancelled: parallel tool call"
    r"|(?:MCP error -?\d+: )?AbortError"
    r")"
)


def events(spot: Spot, line: Line, block: Json, launches: Launches) -> Iterator[Event]:
    if not spot["key"]:
        raise ValueError("a result names no call")
    if line.tool_call_ended == "end_unknown":  # a placeholder, stamped when the session was resumed
        yield CallAbandoned(session=spot["session"], key=spot["key"])
        return
    result = content_text(block.get("content"))
    failed = bool(block.get("is_error"))
    exited = _EXIT_CODE.match(result) if failed else None
    exit_code = int(exited[1]) if exited else None
    status = _failure(line, result, exit_code) if failed else "ok"
    decision = line.permission_decision
    approved = decision is not None and as_text(member(decision, "source")).startswith("user")
    ended = CallEnded(
        **spot,
        status=status,
        result=result,
        exit_code=exit_code,
        waited=approved or (status == "denied" and result.startswith(_DENIED_BY_PERSON)),
    )
    if isinstance(details := line.tool_use_result, Details):
        ended.duration_ms = details.ran_ms
        if details.structured_patch:
            ended.patch = _patch(as_dicts(details.structured_patch))
        ended.task = as_text(details.background_task_id) or None
        if details.status:
            yield from _spawned(ended, details, as_text(line.session_id))
            if task := _delegated_task(details):
                ended.task = task
                launches.add(ended)
        if details.interrupted is True and not ended.task and status != "denied":
            ended.status = "interrupted"
        if (details.shell_id or details.task or details.message) and (report := _polled(details)):
            yield from launches.events(ended.session, ended.ts, report)
    yield ended


def _failure(line: Line, result: str, exit_code: int | None) -> CallOutcome:
    """Classifies a failed call. Fields go before text, since Esc and a denial have the same text."""
    if line.tool_call_ended == "stopped_during_run" or line.tool_denial_kind in ("interrupted", "cancelled"):
        return "interrupted"
    if line.tool_denial_kind:
        return "denied"
    if member(line.permission_decision, "decision") == "accept":
        return "error"
    if _DENIED.match(result):
        return "denied"
    exited_by_itself = exit_code is not None and 0 <= exit_code < 128
    if _CANCELLED.match(result) or (INTERRUPTED in result and not exited_by_itself):
        return "interrupted"
    may_be_typed = exit_code is None and releases.writes_bare_refusals(as_text(line.version))
    return "denied" if may_be_typed and len(result) < _TYPED_CHARS and _TYPED.fullmatch(result) else "error"


def _patch(hunks: list[Json]) -> str:
    lines = []
    for hunk in hunks:
        numbers = (as_count(hunk.get(name)) for name in ("oldStart", "oldLines", "newStart", "newLines"))
        lines.append("@@ -{},{} +{},{} @@".format(*numbers))
        lines += map(as_text, as_list(hunk.get("lines")))
    return "\n".join(lines)


def _spawned(ended: CallEnded, details: Details, root: str) -> Iterator[Spawned]:
    if agent := as_text(details.agent_id):
        yield Spawned(session=ended.session, key=ended.key, child=subagents.session_key(root, agent))
    elif details.task_id and (run := as_text(details.run_id)):
        yield Spawned(session=ended.session, key=ended.key, token=subagents.workflow_key(run), several=True)


def _delegated_task(details: Details) -> str:
    """Names the work of a subagent, a workflow or a teammate that goes on after the result."""
    if details.status == "teammate_spawned":
        return background.teammate_task(as_text(details.name))
    return as_text(details.agent_id or details.task_id) if details.status == "async_launched" else ""


def _polled(details: Details) -> Report | None:
    """A call that polls or stops background work may be the only record of that work's end."""
    task, status, exit_code, answer = details.shell_id, details.status, details.exit_code, None
    if details.task:
        fields = ("task_id", "status", "exitCode", "result")
        task, status, exit_code, answer = (member(details.task, name) for name in fields)
    elif as_text(details.message).startswith(("Successfully killed", "Successfully stopped")):
        task, status = details.stopped_task or details.stopped_shell, "killed"
    if as_text(task) and (outcome := TASK_OUTCOMES.get(as_text(status))):
        return Report(task, outcome, as_integer(exit_code), as_text(answer))
    return None
