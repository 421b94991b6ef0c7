"""Publisher and source inside the test, a real broker between them, and a quicker heartbeat."""

import shutil
from functools import partial

import pytest

from runfall.clock import wall_clock
from runfall.events import ProcessSeen
from runfall.ingest import ingester
from runfall.model import Process
from runfall.relay import hosts, wire
from runfall.relay.connection import STREAM
from runfall.relay.rows import Origin, RowBatch
from tests.relay.machines import Listener, Machine, publishing
from tests.support.broker import Broker
from tests.support.server import DEADLINE, wait_for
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
    laptop.tell(ProcessSeen(session="main", ts=at(1), process=Process(pid=7, alive=True)))
    with publishing(laptop, broker):
        desk.until(lambda: desk.rows() == laptop.rows())
    desk.until(lambda: named(desk)["state"] == "stale")
    assert "laptop is unreachable" in desk.source("host laptop").detail
    assert (desk.alerts(), named(desk)["process"]["alive"]) == ([], None)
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


def test_a_machine_that_said_goodbye_is_not_listed_until_it_is_back(tmp_path, broker, laptop, desk):
    with publishing(laptop, broker) as publisher:
        desk.until(lambda: desk.source("host laptop"))
        publisher.say_goodbye(DEADLINE)
    desk.until(lambda: desk.source("host laptop") is None)
    with Listener(tmp_path / "late", broker) as late:
        assert named(late.drain())["unreachable"] == "laptop has stopped forwarding"
        assert late.source("host laptop") is None
    with publishing(laptop, broker):
        assert desk.until(lambda: desk.source("host laptop")).state == "ok"


def test_a_goodbye_in_the_backlog_is_stored_before_indexing_ends(tmp_path, broker, laptop, monkeypatch):
    monkeypatch.setattr(ingester, "READ_SECONDS", 0)  # a commit for each batch
    with publishing(laptop, broker) as publisher:
        wait_for(lambda: publisher.is_caught_up)
        publisher.say_goodbye(DEADLINE)
    with Listener(tmp_path / "late", broker) as late:
        wait_for(lambda: late.ingester._poll(force=True) or late.relay.pending())
        while late.relay.indexing():
            late.ingester._poll(force=True)
            late.ingester._work()
        assert named(late)["unreachable"] == "laptop has stopped forwarding"


@pytest.mark.parametrize(("later_ms", "is_listed"), [(-1, False), (1, True)])
@pytest.mark.parametrize("order", [list, reversed])
def test_the_later_of_a_goodbye_and_a_heartbeat_counts_in_either_order(later_ms, is_listed, order):
    registry, sender = hosts.HostRegistry({}, {}, START), {"origin": "0" * 16, "host": "ci"}
    goodbye = partial(registry.note_rows, RowBatch(**sender, ts=START, goodbye=True))
    heartbeat = partial(registry.note_heartbeat, wire.Heartbeat(**sender, ts=START + later_ms))
    for arrive in order([goodbye, heartbeat]):
        arrive(START + 2)
    assert bool(registry.statuses()) == is_listed


def test_a_stream_that_is_edited_between_restarts_is_not_filled_again(broker, laptop):
    async def lengthen(jetstream):
        config = (await jetstream.stream_info(STREAM)).config
        await jetstream.update_stream(config, max_age=2 * config.max_age)

    def messages_after_a_visit():
        with publishing(laptop, broker) as publisher:
            publisher.say_goodbye(DEADLINE)
        return broker.ask(lambda jetstream: jetstream.stream_info(STREAM)).state.last_seq

    before = messages_after_a_visit()
    broker.stop()
    broker.start().ask(lengthen)
    broker.stop()
    broker.start()
    assert messages_after_a_visit() == before + 1  # the second goodbye
