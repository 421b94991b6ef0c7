"""Converts the records of 0.x and 1.x to the types in `records`.

In 0.1 a message holds its parts, and its calls are `tool-invocation`s. In later releases each part is a
record of its own, with the same shape in a file and in a row.
"""

import re

from runfall.agents.fields import Json, as_count, as_dict, as_dicts, as_text, epoch_ms
from runfall.agents.kit.content import block_types
from runfall.agents.opencode.common import (
    OUTCOMES,
    UnknownRecordError,
    created_ts,
    is_unrecognized,
    step_of,
    text_of,
    tool_state,
    usage_of,
    with_files,
)
from runfall.agents.opencode.records import Blank, Compaction, Info, Message, Note, Prompt, Step, Text, Tool

_PART_TYPES = (
    *("compaction", "file", "reasoning", "step-start", "subtask", "text", "tool"),
    *("agent", "patch", "snapshot", "step-finish"),  # these hold nothing that runfall shows
)
_ID_TIME = re.compile("[a-z]+_([0-9a-f]{9})")
_ID_TIME_RANGE = 2**36
_DRIFTING_VERSION = re.compile(r"1\.(\d|1[0-8])\.")  # seen up to 1.17.0, and no longer in 1.19.5
_REPORT_PROGRESS = ("bash", "task")
_START_LAG_MS = 250
_TASK_REPORT = re.compile(r'<task id="([^"]+)" state="(\w+)">')


def session_from_file(session: str, record: Json) -> Info:
    time = as_dict(record.get("time"))
    return Info(
        id=session,
        parent=as_text(record.get("parentID")),
        title=as_text(record.get("title")),
        directory=as_text(record.get("directory")),
        version=as_text(record.get("version")),
        created_ts=epoch_ms(time.get("created")),
        updated_ts=epoch_ms(time.get("updated")),
        reverted_from=as_text(as_dict(record.get("revert")).get("messageID")),
    )


def from_v0(record: Json, info: Info) -> Message:
    metadata = as_dict(record.get("metadata"))
    parts = as_dicts(record.get("parts"))
    lifted = {**metadata, **as_dict(metadata.get("assistant")), "role": record.get("role")}
    message = from_v1(lifted, [_v0_part(part, as_dict(metadata.get("tool"))) for part in parts], info)
    if isinstance(message, Step) and message.failure == "interrupted":
        for part in message.parts:
            if isinstance(part, Tool):
                part.cut_short = part.request == message.parts[-1].request
    return message


def _v0_part(part: Json, results: Json) -> Json:
    if part.get("type") != "tool-invocation":
        return part
    call = as_dict(part.get("toolInvocation"))
    metadata = as_dict(results.get(as_text(call.get("toolCallId"))))
    status = "running" if call.get("state") != "result" else "error" if metadata.get("error") else "completed"
    state = {
        "status": status,
        "input": call.get("args"),
        "error" if status == "error" else "output": call.get("result"),
        "metadata": metadata,
        "time": metadata.get("time"),
    }
    return {"type": "tool", "callID": call.get("toolCallId"), "tool": call.get("toolName"), "state": state}


def from_v1(record: Json, parts: list[Json], info: Info, stored_ts: int | None = None) -> Message:
    ts = created_ts(record) or stored_ts
    if ts is None or record.get("role") not in ("user", "assistant"):
        raise UnknownRecordError
    message = _user(ts, parts) if record["role"] == "user" else _step(ts, record, parts, info)
    message.unknown = [("block", kind) for kind in block_types(parts) if kind not in _PART_TYPES]
    return message


def _step(ts: int, record: Json, parts: list[Json], info: Info) -> Step:
    step = step_of(
        ts, record, _parts(ts, parts), usage_of(record, counts_reasoning=_counts_reasoning(record))
    )
    step.model = as_text(record.get("modelID"))
    step.directory = as_text(as_dict(record.get("path")).get("cwd"))
    step.is_summary = record.get("summary") is True
    if _DRIFTING_VERSION.match(info.version):
        _forget_drifted_starts(step)
    return step


def _forget_drifted_starts(step: Step) -> None:
    """Drops start times that these releases overwrote on progress. The record's own time is used instead."""
    for part in step.parts:
        if isinstance(part, Tool) and part.name in _REPORT_PROGRESS and part.start_ts and part.seen_ts:
            part.start_ts = None if part.start_ts - part.seen_ts > _START_LAG_MS else part.start_ts


def _counts_reasoning(record: Json) -> bool:
    """Whether `output` includes the reasoning tokens. The versions without a total all included them."""
    tokens = as_dict(record.get("tokens"))
    cache = as_dict(tokens.get("cache"))
    counts = (tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write"))
    return as_count(tokens.get("total")) <= sum(map(as_count, counts))


def _user(ts: int, parts: list[Json]) -> Message:
    typed: list[str] = []
    added: list[str] = []
    files = []
    for part in parts:
        match part.get("type"):
            case "compaction":
                return Compaction(
                    ts=ts, automatic=part.get("auto") is True, overflowed=part.get("overflow") is True
                )
            case "text" if not part.get("ignored"):
                (added if part.get("synthetic") else typed).append(as_text(part.get("text")))
            case "subtask":
                command = as_text(part.get("command"))
                typed.append(f"/{command}" if command else as_text(part.get("prompt")))
            case "file":
                files.append(part)
    context = "\n\n".join(added)
    if prompt := with_files("\n\n".join(typed), files):
        return Prompt(ts=ts, text=prompt, context=context)
    if report := _TASK_REPORT.match(context):
        return Note(ts=ts, text=context, task=report[1], outcome=OUTCOMES.get(report[2], "ok"))
    return Note(ts=ts, text=context) if context else Blank(ts=ts)


def _parts(ts: int, records: list[Json]) -> list[Text | Tool]:
    parts: list[Text | Tool] = []
    request = 0
    for record in records:
        kind = record.get("type")
        if kind == "step-start" and parts:
            request += 1
        elif kind in ("text", "reasoning"):
            parts.append(text_of(record, epoch_ms(as_dict(record.get("time")).get("start"))))
            parts[-1].request = request
        elif kind == "tool":
            parts.append(_tool(ts, record))
            parts[-1].request = request
    return parts


def _tool(step_ts: int, record: Json) -> Tool:
    state = as_dict(record.get("state"))
    time = as_dict(state.get("time"))
    return Tool(
        id=as_text(record.get("callID")),
        name=as_text(record.get("tool")),
        input=None if state.get("status") == "pending" else state.get("input"),
        state=tool_state(state),
        output=with_files(as_text(state.get("output")), as_dicts(state.get("attachments"))),
        error=as_text(state.get("error")),
        metadata=as_dict(state.get("metadata")),
        seen_ts=_time_in_id(as_text(record.get("id")), step_ts) or epoch_ms(record.get("stored_ts")),
        start_ts=epoch_ms(time.get("start")),
        end_ts=epoch_ms(time.get("end")),
        # The releases that keep parts in files move the start whenever a command prints.
        updated_ts=epoch_ms(record.get("updated_ts")) or epoch_ms(time.get("start")),
        unrecognized=is_unrecognized(state, time),
    )


def _time_in_id(record_id: str, not_before: int) -> int | None:
    """An id holds only the low bits of its time, so the rest is taken from a time shortly before."""
    match = _ID_TIME.match(record_id)
    later_ms = (int(match[1], 16) - not_before) % _ID_TIME_RANGE if match else None
    return not_before + later_ms if later_ms is not None and later_ms < 86_400_000 else None
