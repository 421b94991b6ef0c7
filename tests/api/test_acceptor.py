"""The way that connections are accepted on Windows, which works on any system."""

import socket

import pytest

from runfall.api import server
from tests.support.served import Served


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "ACCEPTS_ON_THREAD", True)
    with Served(tmp_path) as served:
        yield served


def test_requests_and_subscribers_are_served_also_after_a_restart(served):
    assert served.get("/api/sessions")["sessions"] == []
    with served.down():
        pass
    with served.subscribe() as subscriber:
        assert subscriber.receive()["type"] == "snapshot"


def test_a_client_that_aborts_during_the_accept_stops_no_other(served, monkeypatch):
    accept, failures = socket.socket.accept, [OSError("The specified network name is no longer available")]

    def accept_or_fail(listener):
        if failures:
            raise failures.pop()
        return accept(listener)

    monkeypatch.setattr(socket.socket, "accept", accept_or_fail)
    assert served.get("/api/sessions")["sessions"] == []
    assert not failures
