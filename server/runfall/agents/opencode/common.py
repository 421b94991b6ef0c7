"""Reads the fields that have the same shape in every release."""

from runfall.agents.fields import Json, as_count, as_dict, as_dollars, as_text, attachment_line, epoch_ms
from runfall.agents.opencode.records import Step, Text, Tool, ToolState, Usage
from runfall.events import Outcome

OUTCOMES: dict[str, Outcome] = {
    "error": "error",
    "failed": "error",
    "cancelled": "interrupted",
    "interrupted": "interrupted",
}
_TOOL_STATES: dict[str, ToolState] = {
    "pending": "open",
    "streaming": "open",
    "running": "open",
    "completed": "completed",
    "error": "error",
}
_TOOL_TIMES = ("start", "end", "created", "ran", "completed")


class UnknownRecordError(ValueError):
    """A record is not one that we know OpenCode to write."""


def created_ts(record: Json) -> int | None:
    return epoch_ms(as_dict(record.get("time") or as_dict(record.get("metadata")).get("time")).get("created"))


def step_of(ts: int, record: Json, parts: list[Text | Tool], usage: Usage | None) -> Step:
    step = Step(ts=ts, parts=parts, usage=usage, finish=as_text(record.get("finish")))
    step.end_ts = epoch_ms(as_dict(record.get("time")).get("completed"))
    if error := record.get("error"):
        step.error = error_text(error)
        kind = as_dict(error).get("name") or as_dict(error).get("type")
        aborted = kind in ("MessageAbortedError", "aborted") or step.error.startswith("AbortError")
        step.failure = "interrupted" if aborted else "error"
    return step


def text_of(record: Json, ts: int | None) -> Text:
    is_reply = record.get("type") == "text"
    return Text(role="assistant" if is_reply else "thinking", text=as_text(record.get("text")), ts=ts)


def tool_state(state: Json) -> ToolState:
    return _TOOL_STATES.get(as_text(state.get("status")), "open")


def is_unrecognized(state: Json, time: Json) -> bool:
    """Whether a call's status or one of its times has an unknown form."""
    unreadable = any(stamp and not epoch_ms(stamp) for name, stamp in time.items() if name in _TOOL_TIMES)
    return unreadable or as_text(state.get("status")) not in _TOOL_STATES


def error_text(error: object) -> str:
    fields = as_dict(error)
    return as_text(error) or as_text(
        as_dict(fields.get("data")).get("message") or fields.get("message") or fields.get("name")
    )


def usage_of(record: Json, *, counts_reasoning: bool) -> Usage | None:
    tokens = as_dict(record.get("tokens"))
    cache = as_dict(tokens.get("cache"))
    usage = Usage(
        input=as_count(tokens.get("input")),
        output=as_count(tokens.get("output"))
        + (0 if counts_reasoning else as_count(tokens.get("reasoning"))),
        cache_read=as_count(cache.get("read")),
        cache_write=as_count(cache.get("write")),
        cost=as_dollars(record.get("cost")),
    )
    return usage if usage.input or usage.output or usage.cache_read or usage.cache_write else None


def with_files(body: str, blocks: list[Json]) -> str:
    """Adds a line for each block that embeds something other than text."""
    lines = [body] if body else []
    for block in blocks:
        mime, url = as_text(block.get("mime")), as_text(block.get("url") or block.get("uri"))
        encoded = url.partition(",")[2] if url.startswith("data:") else as_text(block.get("data"))
        if encoded and not mime.startswith("text/"):
            kind = "image" if mime.startswith("image/") else "file"
            lines.append(attachment_line(kind, mime, encoded))
    return "\n".join(lines)
