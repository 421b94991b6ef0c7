"""What crosses the broker. A batch is MessagePack in one zstd frame, cut into parts that fit a message.

Nothing that is received is trusted: it is bounded and checked here, or else it is a `MalformedError`.
"""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runfall.compat import zstd
from runfall.ids import SESSION_ID_CHARS, session_of
from runfall.model import KINDS, Removal, Session
from runfall.relay.rows import RowBatch, Sent
from runfall.timeline.bodies import BODY_LIMIT

ROWS = "runfall.rows"  # followed by the origin; only these are kept in the stream
DASHBOARDS = "runfall.dashboards"  # not under _INBOX, which every forwarder may subscribe to
HEARTBEATS = "runfall.beats"
CLOCK_PROBE = "runfall.roll"  # asks all forwarders, or only one if its origin follows
HEARTBEAT_SECONDS = 5.0

PART_HEADER = "Runfall-Part"
PART_BYTES = 256 * 1024
HEADER_BYTES = 256
BATCH_BYTES = 16 * 1024 * 1024
FIELD_CHARS = 20_000
HOST_CHARS = 100
MAX_SALVAGED_ROWS = 10_000  # far more than a forwarder puts in a batch
MAX_TROUBLES = 20
TROUBLE_CHARS = 500

# A dashboard of release 0.1.0 drops a whole batch if `alerts` holds any other kind. It ignores unknown
# fields, so those alerts are sent in `newer_alerts`.
FIRST_ALERT_KINDS = ("waiting", "stuck", "loop")

_PART = re.compile(r"([0-9a-f]{16}) (\d{1,5})/(\d{1,5})")
_ID = re.compile(r"[0-9a-f]{16}[0-9a-z]{0,32}")
_LARGEST_TS = 2**52
_LARGEST_INT = 2**63 - 1


class MalformedError(ValueError):
    """A message cannot be used. The error's text never quotes it."""


class Trouble(msgspec.Struct, kw_only=True):
    """One of a forwarder's sources that needs attention."""

    agent: str | None
    location: str
    is_down: bool  # nothing of it is read
    detail: str
    fix: str


class Heartbeat(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A forwarder's sign of life. In answer to a clock probe, `asked_ts` repeats the probe's time."""

    origin: str
    host: str
    ts: int
    asked_ts: int | None = None
    troubles: list[Trouble] = []


class Part(NamedTuple):
    batch: str
    number: int  # from 1
    of: int


def is_host_name(text: str) -> bool:
    return 0 < len(text) <= HOST_CHARS and text.isprintable()


def parts_of(batch: RowBatch, max_payload: int) -> Iterator[tuple[dict[str, str], bytes]]:
    """The headers and the payload of each message."""
    first = [alert for alert in batch.alerts if alert.kind in FIRST_ALERT_KINDS]
    newer = [alert for alert in batch.alerts if alert.kind not in FIRST_ALERT_KINDS]
    frame = zstd.compress(msgspec.msgpack.encode(replace(batch, alerts=first, newer_alerts=newer)))
    size = min(PART_BYTES, max_payload - HEADER_BYTES)
    name, starts = secrets.token_hex(8), range(0, len(frame), size)
    for number, start in enumerate(starts, 1):
        yield {PART_HEADER: f"{name} {number}/{len(starts)}"}, frame[start : start + size]


def read_part(headers: Mapping[str, str] | None) -> Part:
    match = _PART.fullmatch((headers or {}).get(PART_HEADER, ""))
    if match is None or not 1 <= int(match[2]) <= int(match[3]):
        raise MalformedError(f"it has no valid {PART_HEADER} header")
    return Part(match[1], int(match[2]), int(match[3]))


def read_batch(frame: bytes, on_skip: Callable[[str], None] = lambda _: None) -> RowBatch:
    """Decodes and checks a batch. `on_skip` is given the kind of each row that could not be read whole."""
    decompressor = zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 24})
    try:
        packed = decompressor.decompress(frame, BATCH_BYTES)
        if not decompressor.eof:
            raise MalformedError("it is cut short, or too large")
        try:
            batch = msgspec.msgpack.decode(packed, type=RowBatch)
        except msgspec.ValidationError:
            batch = _salvage(packed, on_skip)
    except (zstd.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError):
        raise MalformedError("it is not in a format that this version reads") from None
    batch.alerts, batch.newer_alerts = batch.alerts + batch.newer_alerts, []
    _check_sender(batch)
    for each in (*batch.sessions, *batch.runs, *batch.calls, *batch.messages, *batch.alerts):
        _check_row(each.row if isinstance(each, Sent) else each)
    for removal in batch.removals:
        _check_row(removal)
    for message in batch.messages:
        _check_body(message.content, message.words, is_json=message.row.role == "tool_call")
    for call in batch.calls:
        _check_body(call.content, call.words, is_json=False)
    return batch


def read_heartbeat(payload: bytes) -> Heartbeat:
    try:
        heartbeat = msgspec.json.decode(payload, type=Heartbeat)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise MalformedError("it is no heartbeat") from None
    _check_sender(heartbeat)
    _check_value("heartbeat", heartbeat)
    del heartbeat.troubles[MAX_TROUBLES:]
    return heartbeat


def _salvage(packed: bytes, on_skip: Callable[[str], None]) -> RowBatch:
    """Decodes a batch row by row. A newer forwarder may send a value that this version does not know."""
    fields = msgspec.msgpack.decode(packed, type=dict[str, Any])
    lists = {kind: msgspec.convert(fields.pop(kind, []), list) for kind in (*KINDS, "removals")}
    lists["alerts"] += msgspec.convert(fields.pop("newer_alerts", []), list)
    if sum(map(len, lists.values())) > MAX_SALVAGED_ROWS:
        raise MalformedError("it has too many rows")
    sender = {name: fields.get(name) for name in ("origin", "host", "ts")}
    batch, session_ids = msgspec.convert(sender, RowBatch), set()
    for kind, rows in lists.items():  # sessions come first
        for raw in rows:
            try:
                (each,) = getattr(msgspec.convert({**sender, kind: [raw]}, RowBatch), kind)
            except msgspec.ValidationError:
                on_skip(kind)
                if kind != "sessions" or (each := _without_unknown_values(raw)) is None:
                    continue
            row = each.row if isinstance(each, Sent) else each
            if kind == "sessions":
                session_ids.add(row.id)
            if kind == "removals" or session_of(row.id) in session_ids:
                getattr(batch, kind).append(each)
            else:
                on_skip(kind)
    return batch


def _without_unknown_values(raw: object) -> Session | None:
    """The readable part of a session, since to skip it would lose all its rows. An unknown state is stale."""
    if not isinstance(raw, dict):
        return None
    known = {"state": "stale"}
    for field in msgspec.structs.fields(Session):
        with suppress(KeyError, msgspec.ValidationError):
            msgspec.convert(raw[field.name], field.type)
            known[field.name] = raw[field.name]
    with suppress(msgspec.ValidationError):
        return msgspec.convert(known, Session)
    return None


def _check_sender(sent: RowBatch | Heartbeat) -> None:
    _check_value("ts", sent.ts)
    if not (_ID.fullmatch(sent.origin) and is_host_name(sent.host)):
        raise MalformedError("its sender has no valid name")


def _check_row(row: Any) -> None:
    _check_value("row", row)
    is_session = isinstance(row, Session) or (isinstance(row, Removal) and row.kind == "sessions")
    if is_session != (len(row.id) == SESSION_ID_CHARS):
        raise MalformedError("an id is of the wrong kind")
    if getattr(row, "session_id", None) not in (None, session_of(row.id)):
        raise MalformedError("a row is not of its session")


def _check_value(name: str, value: object) -> None:
    if isinstance(value, str):
        is_id = name == "id" or (name.endswith("_id") and name != "native_id")
        if len(value) > FIELD_CHARS or (is_id and not _ID.fullmatch(value)):
            raise MalformedError(f"its {name} is impossible")
    elif isinstance(value, int):
        if abs(value) > (_LARGEST_TS if name == "ts" or name.endswith("_ts") else _LARGEST_INT):
            raise MalformedError(f"its {name} is impossible")
    elif isinstance(value, msgspec.Struct):
        for field in value.__struct_fields__:
            _check_value(field, getattr(value, field))
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            _check_value(name, each)


def _check_body(content: str | None, words: str | None, *, is_json: bool) -> None:
    if len(content or "") > 2 * BODY_LIMIT or len(words or "") > FIELD_CHARS:
        raise MalformedError("a body is too long")
    if is_json and content is not None:
        try:
            msgspec.json.decode(content)
        except (msgspec.DecodeError, RecursionError):
            raise MalformedError("a call's input is not JSON") from None
