"""The fields that have kept their shape through the generations."""

from typing import Literal

from runfall.agents.opencode.messages import (
    Step,
    Text,
    Tool,
    Usage,
)
from runfall.agents.opencode.values import Json, amount, count, millis, obj, text
from runfall.events import Outcome

OUTCOMES: dict[str, Outcome] = {
    "error": "error",
    "failed": "error",
    "cancelled": "interrupted",
    "interrupted": "interrupted",
}


class UnknownRecordError(ValueError):
    """A record is not one that we know OpenCode to write."""


def created_ts(record: Json) -> int | None:
    return millis(obj(record.get("time") or obj(record.get("metadata")).get("time")).get("created"))


def step_of(ts: int, record: Json, parts: list[Text | Tool], usage: Usage | None) -> Step:
    step = Step(ts=ts, parts=parts, usage=usage, finish=text(record.get("finish")))
    step.end_ts = millis(obj(record.get("time")).get("completed"))
    if error := record.get("error"):
        step.error = error_text(error)
        kind = obj(error).get("name") or obj(error).get("type")
        aborted = kind in ("MessageAbortedError", "aborted") or step.error.startswith("AbortError")
        step.failure = "interrupted" if aborted else "error"
    return step


def text_of(record: Json, ts: int | None) -> Text:
    is_reply = record.get("type") == "text"
    return Text(role="assistant" if is_reply else "thinking", text=text(record.get("text")), ts=ts)


def tool_state(state: Json) -> Literal["open", "completed", "error"]:
    status = state.get("status")
    return "completed" if status == "completed" else "error" if status == "error" else "open"


def error_text(error: object) -> str:
    fields = obj(error)
    return text(error) or text(
        obj(fields.get("data")).get("message") or fields.get("message") or fields.get("name")
    )


def usage_of(record: Json, *, counts_reasoning: bool) -> Usage | None:
    tokens = obj(record.get("tokens"))
    cache = obj(tokens.get("cache"))
    usage = Usage(
        input=count(tokens.get("input")),
        output=count(tokens.get("output")) + (0 if counts_reasoning else count(tokens.get("reasoning"))),
        cache_read=count(cache.get("read")),
        cache_write=count(cache.get("write")),
        cost=amount(record.get("cost")),
    )
    return usage if usage.input or usage.output or usage.cache_read or usage.cache_write else None


def with_files(body: str, blocks: list[Json]) -> str:
    """Adds a line for each block that embeds something other than text."""
    lines = [body] if body else []
    for block in blocks:
        mime, url = text(block.get("mime")), text(block.get("url") or block.get("uri"))
        encoded = url.partition(",")[2] if url.startswith("data:") else text(block.get("data"))
        if encoded and not mime.startswith("text/"):
            kind = "image" if mime.startswith("image/") else "file"
            lines.append(f"[{kind}: {mime}, {len(encoded.rstrip('=')) * 3 // 4} bytes]")
    return "\n".join(lines)
