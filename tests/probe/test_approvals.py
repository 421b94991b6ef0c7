"""Waits for approval, as a stand-in for Codex's daemon tells them over a real socket."""

import json
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from websockets.sync.server import unix_serve

from runfall.events import CallBegan, CallEnded, TurnEnded
from tests.probe.desk import Codex


class Daemon:
    def __init__(self, desk):
        self.flags, self.received, self.connections = {"main": [], "unloaded": None}, [], set()
        socket = Path(desk.cleanup.enter_context(TemporaryDirectory())) / "socket"
        (desk.home / "app-server-control").mkdir()
        (desk.home / "app-server-control/app-server-control.sock").symlink_to(socket)
        self.server = desk.cleanup.enter_context(unix_serve(self.serve, str(socket)))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def serve(self, connection):
        self.connections.add(connection)
        for request in map(json.loads, connection):
            self.received.append(request.get("method"))
            if "id" in request:
                connection.send(json.dumps({"id": request["id"], "method": "item/requestApproval"}))
                connection.send(json.dumps({"id": request["id"], **self.answer(request)}))
        self.connections.remove(connection)

    def answer(self, request):
        if request["method"] != "thread/read":
            return {"result": {"data": list(self.flags)}}
        flags = self.flags[request["params"]["threadId"]]
        status = {"type": "active", "activeFlags": flags}
        return (
            {"error": {"message": "Not loaded"}}
            if flags is None
            else {"result": {"thread": {"status": status}}}
        )

    def announce(self, thread, *flags):
        self.flags[thread] = flags
        params = {"threadId": thread, "status": {"type": "active", "activeFlags": flags}}
        self.send(json.dumps({"method": "thread/status/changed", "params": params}))

    def send(self, message):
        for connection in list(self.connections):
            connection.send(message)


@pytest.fixture
def daemon(desk):
    return Daemon(desk)


def until_state(desk, state, session="main"):
    desk.until(lambda: desk.session(session)["state"] == state)


def waiting_agent(desk, daemon):
    daemon.announce("main", "waitingOnApproval")
    agent = Codex(desk).prompt().tell(CallBegan, "a", name="mcp__shop__refund", input={"query": "order 7"})
    until_state(desk, "waiting")
    return agent


def test_a_wait_lasts_from_the_daemons_word_until_the_answer(desk, daemon):
    agent = waiting_agent(desk, daemon)
    (alert,) = desk.alerts()
    assert (alert.ground, alert.call_id) == ("recorded", desk.call("a")["id"])

    daemon.announce("main")
    until_state(desk, "working")
    agent.tell(CallEnded, "a", status="ok").tell(TurnEnded)
    desk.until(lambda: not daemon.connections)
    assert daemon.received == [
        "initialize",
        "initialized",
        "thread/loaded/list",
        "thread/read",
        "thread/read",
    ]


def test_a_question_that_follows_an_approval_at_once_is_a_wait_too(desk, daemon):
    agent = waiting_agent(desk, daemon).tell(CallEnded, "a", status="ok")
    agent.tell(CallBegan, "ask", name="request_user_input", asks_person=True)
    daemon.announce("main", "waitingOnUserInput")
    desk.until(lambda: desk.session()["waiting_for"] == "question")
    assert [alert.call_id for alert in desk.alerts() if not alert.end_ts] == [desk.call("ask")["id"]]


def test_an_alert_still_names_its_call_if_the_result_comes_before_the_daemons_word(desk, daemon):
    agent = waiting_agent(desk, daemon)
    before = desk.texts()
    agent.tell(CallEnded, "a", status="ok")
    assert desk.texts() == before


def test_a_wait_that_ended_while_runfall_was_down_ends(desk, daemon):
    waiting_agent(desk, daemon)
    daemon.flags["main"] = []
    until_state(desk.restart(), "working")


def test_a_wait_ends_when_the_daemon_talks_nonsense(desk, daemon):
    waiting_agent(desk, daemon)
    daemon.flags["main"] = []
    daemon.send("not JSON")
    until_state(desk, "working")


def test_the_daemon_overrules_a_missing_process_and_names_the_subagent_that_waits(desk, daemon):
    daemon.announce("helper", "waitingOnApproval")
    agent = Codex(desk).prompt().subagent("helper").ask("b", "make", session="helper")
    until_state(desk, "waiting", "helper")
    agent.ask("a", "make")
    assert desk.look(10).session()["state"] == "working"
