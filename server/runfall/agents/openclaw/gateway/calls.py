"""Decodes what a gateway says of a running call: its start, its approval, its output and its result."""

import msgspec

from runfall.agents.fields import Json, as_dict, as_text, epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.results import read_result
from runfall.agents.openclaw.tools import NESTED_ID
from runfall.agents.pi_format.records import Message, text_of
from runfall.events import Event, Printed, Timing, Waited
from runfall.tail.records import check_depth

_ASKED, _ANSWERED = "waiting-approval", "approval-resolved"


def is_call_event(payload: Json) -> bool:
    stream, data = payload.get("stream", "tool"), as_dict(payload.get("data"))
    if stream == "approval":
        return data.get("status") == "pending"
    return stream == "tool" or (stream == "lifecycle" and data.get("phase") in (_ASKED, _ANSWERED))


def decode_call_event(live: TranscriptDecoder, payload: Json) -> list[Event] | None:
    """Returns `None` if the call cannot be identified yet."""
    data, ts = as_dict(payload.get("data")), epoch_ms(payload.get("ts"))
    phase = data.get("phase")
    if phase not in ("start", "result", "update", "requested", _ASKED, _ANSWERED):
        return []
    check_depth(data)
    if ts is None:
        raise ValueError("a tool event has no time")
    if phase in ("start", "result"):
        return _start_or_end(live, data, ts)
    key = live.running_key(as_text(data.get("toolCallId")), ts)
    if phase == "update":  # each holds all the output so far, so the next makes up for one that is dropped
        text = text_of(_as_message(data.get("partialResult")).content)
        return [Printed(session=live.session, key=key, ts=ts, text=text)] if key and text else []
    if key is None:
        # The second form follows the call's result, which says the same.
        return [] if phase == "requested" else None
    return [Waited(session=live.session, key=key, ts=ts, end_ts=ts if phase == _ANSWERED else None)]


def _start_or_end(live: TranscriptDecoder, data: Json, ts: int) -> list[Event] | None:
    call_id, name = as_text(data.get("toolCallId")), as_text(data.get("name")) or "unknown"
    ending = data["phase"] == "result"
    if parent_id := as_text(data.get("parentToolCallId")):
        if (nested := live.nested(call_id, parent_id, name, ts)) is None:
            return []
        call, parent_key = nested
    elif call_id.startswith(NESTED_ID):  # the events that history repeats name no parent
        return []
    elif found := live.measured(call_id, name, ts, ending=ending):
        call, parent_key = found, None
    else:
        return None
    if not ending:
        began = live.began(call, name, data.get("args"), ts, Timing.MEASURED)
        began.parent_key = parent_key
        return [began]
    message = _as_message(data.get("result"))
    message.tool_name, message.is_error = name, data.get("isError")
    call.answered_ts = call.answered_ts or ts
    return list(live.ended(call, read_result(message), ts, Timing.MEASURED))


def _as_message(result: object) -> Message:
    return msgspec.convert(result if isinstance(result, dict) else {"content": as_text(result)}, Message)
