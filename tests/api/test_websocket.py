import contextlib
import json
import random
import socket

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from runfall.events import Undone
from tests.support.served import Actor, Served
from tests.support.server import Replica


def reach(served, subscriber):
    """Read until the subscriber has all that is stored. An unrelated change sends it nothing, so ask anew."""
    subscriber.close()
    return subscriber.connect().catch_up()


def test_a_call_is_pushed_as_it_opens_and_as_it_closes(served):
    with served.subscribe() as subscriber:
        assert subscriber.receive()["type"] == "snapshot"
        session = Actor(served.pipeline, "session")
        session.prompt()
        key = session.call("make")
        (opened,) = subscriber.until(lambda: subscriber.frames[-1]["calls"])
        session.result(key)
        subscriber.until(lambda: subscriber.rows["calls"][opened["id"]]["status"] == "ok")
    assert (opened["status"], opened["summary"], opened["end_ts"]) == ("open", "make", None)
    assert {frame["type"] for frame in subscriber.frames[1:]} == {"delta"}


def test_the_status_comes_first_and_whenever_it_changes(served):
    with served.subscribe(status=1) as subscriber:
        assert subscriber.receive()["status"]["indexing"] is True
        served.pipeline.drain()
        assert subscriber.receive()["status"] == served.get("/api/status")
        Actor(served.pipeline, "session").prompt()
        assert "status" not in subscriber.receive()


def test_a_stalled_reader_delays_no_one_and_then_catches_up(served):
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    narrow.connect(("127.0.0.1", served.port))
    session, replica, count = Actor(served.pipeline, "session"), Replica(), 800
    url = f"ws://127.0.0.1:{served.port}/ws"
    with connect(url, sock=narrow, max_queue=1) as stalled, served.subscribe() as prompt:
        replica.apply(json.loads(stalled.recv()))
        prompt.receive()
        with session:
            session.prompt()
            for _ in range(count):
                session.say("\x01" * 2000)  # 12 KB in a frame, so all of it is more than a socket holds
        session.result(key := session.call())
        prompt.until(lambda: [call for call in prompt.rows["calls"].values() if call["status"] == "ok"])
        while replica.rows != prompt.rows:
            replica.apply(json.loads(stalled.recv(60)))
    assert len(replica.rows["messages"]) == count + 3
    seen = [call["status"] for frame in replica.frames for call in frame["calls"] if call["native_id"] == key]
    assert seen == ["ok"], "nothing was queued for it, so it skipped the state in between"


class Crowd:
    """Sessions that do things at random."""

    def __init__(self, pipeline, chance):
        self._pipeline, self._chance = pipeline, chance
        self._born = 0
        self._orphans, self._open = [], []
        self.root = self._newcomer("a")
        self._actors = [self.root]

    def _newcomer(self, agent):
        self._born += 1
        actor = Actor(self._pipeline, f"s{self._born}", agent=agent)
        actor.agent = agent
        self._prompt(actor)
        return actor

    def _prompt(self, actor):
        """With a call, as a snapshot leaves out finished runs that have none."""
        with actor:
            actor.last_prompt = actor.prompt()
            self._open.append((actor, actor.call()))

    def act(self):
        chance = self._chance
        actor = chance.choice(self._actors)
        match chance.choice(["born", "prompt", "call", "call", "result", "say", "undo", "adopt", "forget"]):
            case "born":
                self._actors.append(self._newcomer(chance.choice("aab")))
                self._orphans.append(self._actors[-1])
            case "prompt":
                actor.finish()
                self._prompt(actor)
            case "call":
                self._open.append((actor, actor.call()))
            case "result" if self._open:
                owner, key = self._open.pop(chance.randrange(len(self._open)))
                owner.result(key, status=chance.choice(["ok", "error"]))
            case "undo":
                actor.tell(Undone(session=actor.name, key=actor.last_prompt))
            case "adopt" if self._orphans and self._orphans[0].agent == "a":
                self.root.adopt(self._orphans.pop(0))
            case "forget" if actor is not self.root and chance.random() < 0.5:
                actor.forget()
                self._actors.remove(actor)
                self._orphans = [each for each in self._orphans if each is not actor]
            case _:
                actor.say("text")


@pytest.mark.parametrize("seed", [1, 2])
def test_snapshot_plus_deltas_equals_a_fresh_snapshot_through_disconnects_and_restarts(tmp_path, seed):
    chance = random.Random(seed)
    with Served(tmp_path) as served:
        crowd = Crowd(served.pipeline, chance)
        filters = [{}, {"session": crowd.root.id}, {"agent": "b"}, {"kinds": "calls,alerts"}]
        subscribers = [served.subscribe(**each).catch_up() for each in filters]
        for step in range(90):
            crowd.act()
            subscriber = chance.choice(subscribers)
            if chance.random() < 0.3:
                take_some(subscriber, chance.randrange(4))
                subscriber.close()
                subscriber.connect()
            if step % 40 == 39:
                with served.down():
                    crowd.act()
                for subscriber in subscribers:
                    take_some(subscriber, chance.randrange(4))
                    subscriber.close()
                    subscriber.connect()
        for each, subscriber in zip(filters, subscribers, strict=True):
            with reach(served, subscriber), served.subscribe(**each) as fresh:
                fresh.catch_up()
            if "session" not in each:  # a snapshot of everything has no transcripts
                subscriber.rows["messages"] = {}
            alerts = subscriber.rows["alerts"].values()  # a snapshot has only those in force
            subscriber.rows["alerts"] = {alert["id"]: alert for alert in alerts if alert["end_ts"] is None}
            if each == {}:
                assert all(fresh.rows[kind] for kind in ("sessions", "runs", "calls"))
            assert subscriber.rows == fresh.rows, each
            assert [frame["type"] for frame in subscriber.frames].count("snapshot") == 1


def take_some(subscriber, count):
    """Apply up to `count` of the frames that have arrived. The others are lost with the connection."""
    with contextlib.suppress(TimeoutError, ConnectionClosed):
        for _ in range(count):
            subscriber.apply(json.loads(subscriber.socket.recv(0)))
