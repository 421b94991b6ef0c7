"""Converts the messages of 2.x to the types in `records`. Each holds its own `content`."""

import re

from runfall.agents.fields import Json, as_count, as_dict, as_dicts, as_integer, as_text, epoch_ms
from runfall.agents.kit.content import block_types
from runfall.agents.opencode.common import (
    OUTCOMES,
    UnknownRecordError,
    created_ts,
    error_text,
    is_unrecognized,
    step_of,
    text_of,
    tool_state,
    usage_of,
    with_files,
)
from runfall.agents.opencode.records import (
    Blank,
    Compaction,
    Idle,
    Info,
    Message,
    Note,
    Prompt,
    Retry,
    Shell,
    Step,
    Tool,
)
from runfall.events import Outcome

_BLOCK_TYPES = ("text", "reasoning", "tool")
_EARLY_VERSION = re.compile(r"0\.[1-9]|1\.[0-2]\.")
_SUBAGENT_PREAMBLE = "You are a subagent spawned by another session.\n"


def from_v2(kind: str, record: Json, stored_ts: int | None, info: Info) -> Message:
    ts = created_ts(record) or stored_ts
    if ts is None:
        raise UnknownRecordError
    match kind:
        case "assistant":
            return _step(ts, record, info)
        case "user":
            typed = as_text(record.get("text"))
            typed = typed.removeprefix(_SUBAGENT_PREAMBLE) if info.parent else typed
            return Prompt(ts=ts, text=with_files(typed, as_dicts(record.get("files"))))
        case "idle":
            outcome = OUTCOMES.get(as_text(record.get("outcome")), "ok")
            return Idle(ts=ts, outcome=outcome, error=error_text(record.get("error")))
        case "synthetic":
            return note(ts, record)
        case "system":
            return Note(ts=ts, text=as_text(record.get("text")), wakes=False)
        case "compaction":
            return Compaction(
                ts=ts,
                automatic=record.get("reason") == "auto",
                running=record.get("status") == "running",
                summary=as_text(record.get("summary")),
                model=_model(record),
                usage=usage_of(record, counts_reasoning=False),
            )
        case "shell":
            return Shell(ts=ts, tool=_shell(ts, record))
        case _ if kind.endswith("-switched"):
            return Blank(ts=ts)
        case _:
            return Blank(ts=ts, unknown=[("record", kind)])


def _step(ts: int, record: Json, info: Info) -> Step:
    if not isinstance(record.get("content"), list):
        raise UnknownRecordError
    parts = [
        _tool(part) if part["type"] == "tool" else text_of(part, created_ts(part))
        for part in as_dicts(record["content"])
        if part.get("type") in _BLOCK_TYPES
    ]
    is_imported = "streamed" not in as_dict(record.get("time"))
    counts_reasoning = is_imported and bool(_EARLY_VERSION.match(info.version))
    step = step_of(ts, record, parts, usage_of(record, counts_reasoning=counts_reasoning))
    step.model = _model(record)
    step.retry = _retry(as_dict(record.get("retry")))
    step.unknown = [("block", kind) for kind in block_types(record["content"]) if kind not in _BLOCK_TYPES]
    return step


def _retry(record: Json) -> Retry | None:
    """The record numbers the attempt that is to come."""
    if not record:
        return None
    coming = as_count(record.get("attempt"))
    failed = coming - 1 if coming > 1 else None
    return Retry(attempt=failed, ts=epoch_ms(record.get("at")), error=error_text(record.get("error")))


def _model(record: Json) -> str:
    return as_text(as_dict(record.get("model")).get("id"))


def _tool(record: Json) -> Tool:
    state = as_dict(record.get("state"))
    time = as_dict(record.get("time"))
    content = as_dicts(state.get("content"))
    texts = [as_text(block.get("text")) for block in content if block.get("type") == "text"]
    return Tool(
        id=as_text(record.get("id")),
        name=as_text(record.get("name")),
        input=None if state.get("status") == "streaming" else state.get("input"),
        state=tool_state(state),
        output=with_files("\n".join(texts), content),
        error=error_text(state.get("error")),
        error_type=as_text(as_dict(state.get("error")).get("type")),
        metadata=as_dict(state.get("metadata")),
        start_ts=epoch_ms(time.get("created")),
        exec_ts=epoch_ms(time.get("ran")),
        end_ts=epoch_ms(time.get("completed")),
        unrecognized=is_unrecognized(state, time),
    )


def _shell(ts: int, record: Json) -> Tool:
    status = record.get("status")
    return Tool(
        id=as_text(record.get("shellID")),
        name="shell",
        input={"command": as_text(record.get("command"))},
        state="open" if status == "running" else "error" if status == "killed" else "completed",
        error_type="aborted" if status == "killed" else "",
        output=as_text(as_dict(record.get("output")).get("output")),
        metadata={"exit": record.get("exit")},
        start_ts=ts,
        end_ts=epoch_ms(as_dict(record.get("time")).get("completed")),
    )


def note(ts: int, record: Json) -> Note:
    metadata = as_dict(record.get("metadata"))
    usual: Outcome = "error" if as_integer(metadata.get("exit")) else "ok"
    return Note(
        ts=ts,
        text=as_text(record.get("text")),
        task=as_text(metadata.get("childID") or metadata.get("shellID")),
        outcome=OUTCOMES.get(as_text(metadata.get("state")), usual),
    )
