"""Transcript entries for tests. Times are milliseconds after `T0`."""

import json
from datetime import UTC, datetime

import msgspec

from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.pi_format.records import Entry
from tests.support.pipeline import fold

T0 = 1_790_000_000_000
SESSION = "11111111-2222-3333-4444-555555555555"


def iso(at):
    return datetime.fromtimestamp((T0 + at) / 1000, UTC).isoformat(timespec="milliseconds")


def header(session=SESSION):
    return {"type": "session", "id": session, "timestamp": iso(0), "cwd": "/srv/shop"}


def message(at, role, content, *, began=None, **fields):
    stamp = T0 + (at if began is None else began)
    return {
        "type": "message",
        "timestamp": iso(at),
        "message": {"role": role, "content": content, "timestamp": stamp, **fields},
    }


def text(words):
    return {"type": "text", "text": words}


def prompt(at, words="Go", **fields):
    return message(at, "user", [text(words)], **fields)


def call(call_id, name="exec", **arguments):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}


def asks(at, *blocks, **fields):
    return message(at, "assistant", list(blocks), **{"began": at - 100, "stopReason": "toolUse", **fields})


def answer(at, words="Done.", **fields):
    return asks(at, text(words), **{"stopReason": "stop", **fields})


def result(at, call_id, words="ok", name="exec", **fields):
    return message(at, "toolResult", [text(words)], toolCallId=call_id, toolName=name, **fields)


def as_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def decoded(*entries):
    transcript = TranscriptDecoder(session="unnamed")
    return [event for entry in entries for event in transcript.decode(msgspec.convert(entry, Entry))]


def session_of(*entries):
    (session,) = fold(decoded(header(), *entries), agent="openclaw", now=T0 + 600_000)
    return session


def outline(session):
    """Each run's prompt and status, and the native ids of its calls."""
    return [
        (run["user_prompt"], run["status"], [each["native_id"] for each in run["tool_calls"]])
        for run in session["runs"]
    ]


def span(row):
    return row["start_ts"] - T0, row["end_ts"] and row["end_ts"] - T0
