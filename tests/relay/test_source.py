"""Publisher and source inside the test, a real broker between them, and a quicker heartbeat."""

import shutil

import pytest

from runfall.clock import wall_clock
from runfall.relay import hosts, wire
from runfall.relay.connection import STREAM
from runfall.relay.rows import Origin
from tests.relay.machines import Listener, Machine, publishing
from tests.support.broker import Broker
from tests.support.server import wait_for
from tests.support.story import START, Story, at, calls, named

main = Story()
NOW = -3600  # in a story's seconds


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 0.1)
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def laptop(tmp_path):
    with Machine(tmp_path / "laptop", "laptop") as machine:
        yield machine.tell(main.prompt(NOW), main.call(NOW, "make"), main.presence(NOW, "waiting"))


@pytest.fixture
def desk(tmp_path, broker):
    with Listener(tmp_path / "desk", broker) as listener:
        yield listener.drain()


def test_a_silent_machine_is_unreachable_until_it_is_back(monkeypatch, broker, laptop, desk):
    monkeypatch.setattr(hosts, "SILENCE_MS", 1000)
    with publishing(laptop, broker):
        desk.until(lambda: desk.rows() == laptop.rows())
    desk.until(lambda: named(desk)["state"] == "stale")
    assert "laptop is unreachable" in desk.source("host laptop").detail
    assert desk.alerts() == []
    with publishing(laptop, broker):
        desk.until(lambda: desk.rows() == laptop.rows() and desk.source("host laptop").state == "ok")


def test_a_later_dashboard_never_takes_a_dead_machine_for_alive(tmp_path, broker, laptop):
    with publishing(laptop, broker) as publisher:
        wait_for(lambda: publisher.is_caught_up)
    with Listener(tmp_path / "late", broker) as late:
        in_force = []
        late.ingester.on_commit(lambda _: in_force.extend(late.alerts()))
        assert named(late.drain())["state"] == "stale"
        assert (in_force, late.source("host laptop").state) == ([], "warning")
        assert late.source().detail == "The stream keeps up to 7 days or 1,024 MiB."


@pytest.mark.parametrize("skew_ms", [-600_000, 600_000])
def test_a_skewed_clock_is_corrected(tmp_path, broker, desk, skew_ms):
    began_ts = wall_clock()
    seconds = (began_ts + skew_ms - START) / 1000
    with Machine(tmp_path / "skewed", "skewed", now=at(seconds)) as skewed:
        skewed.tell(main.prompt(seconds), main.call(seconds, "make"))
        with publishing(skewed, broker, clock=lambda: wall_clock() + skew_ms):
            desk.until(lambda: desk.export() and named(desk)["state"] == "working")
    assert calls(named(desk))["make"]["start_ts"] == pytest.approx(began_ts, abs=10_000)
    assert ("ahead" if skew_ms > 0 else "behind") in desk.source("host skewed").detail


def test_a_late_heartbeat_is_not_taken_for_a_slow_clock():
    known = hosts.HostRegistry({}, {}, 0)
    assert known.note_heartbeat(wire.Heartbeat(origin="a", host="laptop", ts=1_000), 9_000)
    assert not known.note_heartbeat(
        wire.Heartbeat(origin="a", host="laptop", ts=9_010, asked_ts=9_000), 15_000
    )
    known.update_silence(15_000, is_behind=False)
    assert known.origins == {"a": Origin(host="laptop", shift_ms=0)}


def test_malformed_messages_are_counted_and_skipped(broker, laptop, desk):
    async def publish(jetstream):
        await jetstream.publish(f"{wire.ROWS}.x", b"no header")
        await jetstream.publish(f"{wire.ROWS}.x", b"no zstd", headers={wire.PART_HEADER: f"{'0' * 16} 1/1"})
        await jetstream.publish(f"{wire.ROWS}.x", b"the end", headers={wire.PART_HEADER: f"{'1' * 16} 2/2"})

    broker.ask(publish)
    with publishing(laptop, broker):
        desk.until(lambda: desk.rows() == laptop.rows())
    assert (desk.source().state, desk.source().skipped) == ("warning", 3)


def test_nothing_is_acknowledged_before_it_is_committed(broker, laptop, desk):
    def unacknowledged():
        (consumer,) = broker.ask(lambda jetstream: jetstream.consumers_info(STREAM))
        return consumer.num_ack_pending

    with publishing(laptop, broker):
        wait_for(unacknowledged)
        assert (desk.rows(), unacknowledged()) == ({}, 1)
        desk.until(lambda: desk.rows() and not unacknowledged())


def test_a_stream_that_is_made_anew_is_filled_again(tmp_path, broker, laptop, desk):
    with publishing(laptop, broker):
        desk.until(desk.rows)
        broker.ask(lambda jetstream: jetstream.delete_stream(STREAM))
        laptop.tell(main.result(NOW + 1, "make"))
        desk.until(lambda: desk.rows() == laptop.rows())
        with Listener(tmp_path / "late", broker) as late:
            late.until(lambda: late.rows() == laptop.rows())


def test_a_store_put_back_from_a_copy_is_not_taken_for_a_repeat(tmp_path, broker, laptop, desk):
    shutil.copytree(tmp_path / "laptop", tmp_path / "copy")
    for nth in range(5):
        laptop.tell(main.spend(NOW + nth, 1))
    with publishing(laptop, broker):
        desk.until(lambda: desk.rows() == laptop.rows())
    shutil.copytree(tmp_path / "laptop/sent", tmp_path / "copy/sent")
    with Machine(tmp_path / "copy", "laptop") as restored, publishing(restored, broker):
        restored.tell(main.spend(NOW, 100))
        desk.until(lambda: named(desk)["usage"]["output_tokens"] == 100)


def test_what_left_the_stream_unread_is_reported(broker, laptop, desk):
    with publishing(laptop, broker):
        desk.until(desk.rows)
    desk.restart()
    for seconds in (1, 2):
        with publishing(laptop.tell(main.say(NOW + seconds)), broker) as publisher:
            wait_for(lambda: publisher.is_caught_up)
    broker.ask(lambda jetstream: jetstream.purge_stream(STREAM, keep=1))
    desk.until(lambda: desk.source().skipped == 1)
    assert "some rows are missing" in desk.source().problems[0].cause
