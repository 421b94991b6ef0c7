"""Builds transcripts line by line."""

import json
from datetime import UTC, datetime

SESSION = "11111111-2222-4333-8444-555555555555"
START = 1_800_000_000_000
IMAGE = {"type": "image", "source": {"media_type": "image/png", "data": "AAAAAA=="}}


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def reply(text="Done.", stop="end_turn", **fields):
    return {"type": "assistant", "message": {"content": text, "stop_reason": stop}, **fields}


def call(key, name="Bash", arguments=None, **fields):
    return reply(
        [{"type": "tool_use", "id": key, "name": name, "input": arguments or {}}], "tool_use", **fields
    )


def result(key, content="", failed=False, **fields):
    return user(
        [{"type": "tool_result", "tool_use_id": key, "content": content, "is_error": failed}], **fields
    )


def transcript(*lines):
    """Each line follows the one before, a second later, unless it says otherwise."""
    for nth, line in enumerate(lines):
        stamp = datetime.fromtimestamp(START / 1000 + nth, UTC).isoformat()
        usual = {"uuid": f"u{nth}", "parentUuid": f"u{nth - 1}", "sessionId": SESSION}
        yield json.dumps({**usual, **line, "timestamp": stamp}, separators=(",", ":")).encode() + b"\n"


def runs_of(sessions, *fields):
    runs = sorted(sessions[0]["runs"], key=lambda run: run["idx"])
    return [tuple(run[field] for field in fields) for run in runs]
