import base64
import json
import lzma

import msgspec
import pytest

from runfall.relay import wire
from runfall.relay.parts import Parts
from tests.oracle import differences
from tests.relay.machines import Dashboard
from tests.relay.old_forwarders import FOLDER, sessions_on
from tests.support.broker import Broker
from tests.support.server import Server, wait_for

RECORDINGS = sorted(FOLDER.glob("*.json.xz"))


@pytest.fixture(params=RECORDINGS, ids=lambda path: path.name)
def recording(request):
    return json.loads(lzma.decompress(request.param.read_bytes()))


def payload(message):
    return base64.b64decode(message["data"])


def comparable(value):
    """Drops what depends on when a dashboard reads: its revs, and since when a session is stale.

    A machine's goodbye is remembered for a day, after which it is only unreachable.
    """
    if isinstance(value, dict):
        kept = {key: comparable(item) for key, item in value.items() if key not in ("rev", "state_ts")}
        if reason := kept.get("unreachable"):
            kept["unreachable"] = reason.replace("has stopped forwarding", "is unreachable")
        return kept
    return list(map(comparable, value)) if isinstance(value, list) else value


def test_there_is_a_recording():
    assert RECORDINGS


def test_the_dashboard_shows_what_that_of_the_release_did(recording, tmp_path):
    async def replay(jetstream):
        for message in recording["messages"]:
            await jetstream.publish(message["subject"], payload(message), headers=message["headers"])

    with Broker(tmp_path) as broker:
        with Server(tmp_path, "--nats", broker.url) as dashboard:
            wait_for(lambda: broker.ask(lambda jetstream: jetstream.streams_info()), "the stream")
        broker.ask(replay)
        with Server(tmp_path, "--nats", broker.url) as dashboard:
            found = sessions_on(dashboard.wait_indexed())
            (status,) = (each for each in dashboard.get("/api/status")["sources"] if each["name"] == "nats")
    assert (status["state"], status["skipped"]) == ("ok", 0)
    assert found.keys() == recording["sessions"].keys()
    assert list(differences(comparable(recording["sessions"]), comparable(found))) == []


def test_the_alerts_of_a_forwarder_that_is_heard_are_in_force(recording, tmp_path):
    parts = Parts({}, {})
    frames = (parts.add(wire.read_part(each["headers"]), payload(each), 0) for each in recording["messages"])
    with Dashboard(tmp_path) as dashboard:
        alerts = dashboard.take(map(wire.read_batch, filter(None, frames))).alerts()
    assert list(differences(comparable(recording["alerts"]), comparable(msgspec.to_builtins(alerts)))) == []


def test_its_heartbeat_is_heard(recording):
    heartbeat = wire.read_heartbeat(payload(recording["heartbeat"]))
    assert (recording["heartbeat"]["subject"], heartbeat.host) == (wire.HEARTBEATS, "laptop")
    assert recording["messages"][0]["subject"] == f"{wire.ROWS}.{heartbeat.origin}"
