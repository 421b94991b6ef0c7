import random
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from runfall.model import Alert, AlertKind, CallStatus, Family, Role, RunStatus, SessionState, Usage
from runfall.relay import wire
from runfall.relay.address import Address, urls_in
from runfall.relay.parts import ABANDONED_SECONDS, Parts
from tests.relay.machines import Dashboard, Machine
from tests.support.story import Story, at

main = Story()


@pytest.fixture
def batch(tmp_path):
    with Machine(tmp_path / "laptop", "laptop", now=at(10)) as laptop:
        return laptop.tell(main.prompt(0), *main.whole_call(1, 2, "make")).batches()[0]


def framed(value):
    return wire.zstd.compress(msgspec.msgpack.encode(value))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda batch: setattr(batch, "host", "two\nlines"),
        lambda batch: setattr(batch, "origin", "a.>"),
        lambda batch: setattr(batch.sessions[0], "id", "../x"),
        lambda batch: setattr(batch.sessions[0], "id", "a" * 32),
        lambda batch: setattr(batch.sessions[0], "title", "x" * 100_000),
        lambda batch: setattr(batch, "ts", "noon"),
        lambda batch: setattr(batch, "calls", [None] * 100_000),
        lambda batch: setattr(batch.sessions[0], "last_ts", 2**60),
        lambda batch: setattr(batch.calls[0].row, "index", 2**63),
        lambda batch: setattr(batch.calls[0].row, "session_id", "0" * 16),
        lambda batch: setattr(batch.messages[1], "content", "{not JSON"),
        lambda batch: setattr(batch.messages[0], "content", "x" * 3_000_000),
        lambda batch: setattr(batch, "sessions", batch.sessions * 100_000),
    ],
)
def test_an_impossible_batch_is_malformed(batch, spoil):
    assert wire.read_batch(framed(batch)) == batch
    spoil(batch)
    with pytest.raises(wire.MalformedError):
        wire.read_batch(framed(batch))


def test_a_row_with_an_unknown_value_costs_only_that_row(batch):
    skipped = []
    newer = replace(batch.calls[0], row=replace(batch.calls[0].row, family="skill"))
    assert wire.read_batch(framed(replace(batch, calls=[newer, *batch.calls])), skipped.append) == batch
    assert skipped == ["calls"]


@pytest.mark.parametrize(
    ("field", "instead"), [("state", "stale"), ("last_run_status", None), ("usage", Usage())]
)
def test_a_session_with_an_unknown_value_loses_only_that_value(batch, field, instead):
    skipped, (session,) = [], batch.sessions
    newer = replace(batch, sessions=[replace(session, **{field: "unheard of"})])
    read = wire.read_batch(framed(newer), skipped.append)
    assert read == replace(batch, sessions=[replace(session, **{field: instead})])
    assert skipped == ["sessions"]


def test_a_session_that_cannot_be_read_at_all_costs_only_its_own_rows(tmp_path):
    with Machine(tmp_path / "laptop", "laptop", now=at(10)) as laptop:
        other = Story("other")
        (batch,) = laptop.tell(main.prompt(0), main.say(1), other.prompt(2), other.say(3)).batches()
    skipped, (newer, known) = [], batch.sessions
    newer.start_ts = "at dawn"
    read = wire.read_batch(framed(batch), skipped.append)
    assert (read.sessions, [run.row.session_id for run in read.runs]) == ([known], [known.id])
    assert skipped == ["sessions", "runs", "messages", "messages"]


def test_a_damaged_batch_is_either_malformed_or_can_be_stored(tmp_path, batch):
    packed, chance, readable = msgspec.msgpack.encode(batch), random.Random(1), []
    for _ in range(300):
        damaged = bytearray(packed)
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            readable.append(wire.read_batch(wire.zstd.compress(damaged)))
        except wire.MalformedError:
            continue
    assert 0 < len(readable) < 300
    with Dashboard(tmp_path / "desk", now=at(10)) as desk:
        assert desk.take(readable).rows()


def test_parts_outlive_a_restart_and_abandoned_ones_go(batch):
    *first, (headers, last) = wire.parts_of(batch, wire.HEADER_BYTES + 100)
    saved = {}
    parts = Parts({}, saved)
    parts.add(wire.Part("0" * 16, 1, 2), b"abandoned", 0)
    assert [parts.add(wire.read_part(each), data, ABANDONED_SECONDS) for each, data in first] == [None] * len(
        first
    )
    restarted = Parts({key: state for key, state in saved.items() if state}, saved)
    assert wire.read_batch(restarted.add(wire.read_part(headers), last, ABANDONED_SECONDS)) == batch
    assert set(saved.values()) == {None}


@pytest.mark.parametrize(
    ("text", "location"),
    [
        ("hub", "nats://hub:4222"),
        ("tls://ann:SECRET@hub:1", "tls://hub:1"),
        ("nats://SECRET@[::1], nats://ann:SE@CRET@b/", "nats://[::1]:4222,nats://b:4222"),
    ],
)
def test_an_address_shows_no_secret(text, location):
    address = Address(urls=urls_in(text))
    assert address.location == location
    assert "CRET" not in repr(address)


@pytest.mark.parametrize(
    "text", ["", "http://SECRET@hub", "nats://ann:SECRET", "nats://SECRET/x@hub", "nats://SECRET,x@hub"]
)
def test_a_bad_url_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match="write it like") as refusal:
        urls_in(text)
    assert "SECRET" not in str(refusal.value)


def test_the_first_dashboards_are_sent_no_alert_of_a_kind_that_they_do_not_know(batch):
    session_id = batch.sessions[0].id
    batch.alerts = [
        Alert(id=session_id + kind, session_id=session_id, call_id=None, kind=kind, text="", start_ts=0)
        for kind in get_args(AlertKind)
    ]
    ((_, frame),) = wire.parts_of(batch, 100_000)
    sent = msgspec.msgpack.decode(wire.zstd.decompress(frame))
    assert [alert["kind"] for alert in sent["alerts"]] == ["waiting", "stuck", "loop"]
    assert wire.read_batch(frame) == batch

    sent["newer_alerts"][-1]["kind"] = "unheard of"
    assert wire.read_batch(framed(sent)).alerts == batch.alerts[:-1]


@pytest.mark.parametrize(
    ("enumeration", "known"),
    [
        (Family, "shell read write search web mcp subagent other"),
        (SessionState, "working waiting idle stale"),
        (RunStatus, "open ok error interrupted"),
        (CallStatus, "open ok error denied interrupted"),
        (Role, "user assistant thinking system tool_call tool_result"),
    ],
)
def test_no_other_value_is_sent_for_which_the_first_dashboards_would_drop_a_batch(enumeration, known):
    """A new value must travel in a field that they ignore, as `newer_alerts` does."""
    assert set(get_args(enumeration)) == set(known.split())
