"""Rows of the database's trajectory table, which have the true times of calls that ran at once."""

from collections.abc import Iterator
from typing import Any

from runfall.agents.fields import epoch_ms
from runfall.agents.openclaw.tools import NESTED_ID, CallDecoder
from runfall.agents.pi_format.records import Record
from runfall.agents.pi_format.results import Result
from runfall.events import CallOutcome, Event, Outcome, Timing, TurnEnded
from runfall.tail.records import parse

_ENDINGS: dict[str, Outcome] = {"success": "ok", "interrupted": "interrupted", "error": "error"}


class _Data(Record):
    tool_call_id: str = ""
    name: str = "unknown"
    args: Any = None
    success: bool | None = None
    status: str | None = None


class TrajectoryRow(Record):
    type: str
    ts: Any
    data: _Data
    run_id: str | None = None


def parse_step(row: bytes) -> TrajectoryRow | None:
    """Parses a row about a call or an end. A bad row is dropped, as the transcript has the same calls."""
    if b'"tool.' not in row and b'"session.ended"' not in row:
        return None
    try:
        step: TrajectoryRow = parse(row, TrajectoryRow)
    except ValueError:
        return None
    step.ts = epoch_ms(step.ts)
    # The transcript has the true times of nested calls.
    return step if step.ts and not step.data.tool_call_id.startswith(NESTED_ID) else None


def decode_step(decoder: CallDecoder, step: TrajectoryRow) -> Iterator[Event]:
    ts, data = step.ts, step.data
    # An end is placed by its time, which after a step back of the clock would put it into another turn.
    if step.type == "session.ended" and data.status in _ENDINGS and not decoder.places.is_ahead:
        yield TurnEnded(
            session=decoder.session, key=f"ended:{step.run_id}", ts=ts, status=_ENDINGS[data.status]
        )
    elif step.type == "tool.call" and (call := decoder.measured(data.tool_call_id, data.name, ts)):
        began = decoder.began(call, data.name, data.args, ts, Timing.MEASURED)
        began.input = None  # a trajectory's copy is truncated and redacted
        yield began
    elif step.type == "tool.result" and (
        call := decoder.measured(data.tool_call_id, data.name, ts, ending=True)
    ):
        status: CallOutcome = (
            "ok" if data.success is not False else "interrupted" if call.abandoned else "error"
        )
        call.answered_ts = call.answered_ts or ts
        yield from decoder.ended(call, Result(status, ""), ts, Timing.MEASURED)
