"""Dismissing an alert, and bringing a session's pane to the front."""

import os

import pytest
from msgspec.structs import replace

from runfall.api.access import Access
from runfall.clock import wall_clock
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.events import ProcessSeen
from tests.support.panes import Panes
from tests.support.served import Actor, Served
from tests.support.server import Server, wait_for


@pytest.fixture
def panes():
    with Panes() as server:
        yield server


def seen_in(served, process, name="main"):
    actor = Actor(served.pipeline, name)
    actor.prompt()
    actor.tell(ProcessSeen(session=name, ts=wall_clock(), process=process))
    return actor


def focus(served, actor):
    return served.request(f"/api/sessions/{actor.id}/focus", method="POST")


def test_a_dismissed_alert_ends_for_every_subscriber_and_stays_ended(served):
    actor = Actor(served.pipeline, "main").run("make")
    (alert,) = served.get("/api/alerts")["alerts"]
    path = f"/api/alerts/{alert['id']}/dismiss"
    with served.subscribe() as tab:
        tab.until(lambda: alert["id"] in tab.rows["alerts"])  # a later snapshot would leave it out
        ended = served.request(path, method="POST").json()
        tab.until(lambda: tab.rows["alerts"].get(alert["id"]) == ended)
    assert ended["end_ts"] >= alert["start_ts"]
    with served.down():
        pass
    Actor(served.pipeline, "main", title="Renamed").tell()
    assert served.get("/api/alerts")["alerts"] == []
    assert served.request(path, method="POST").json() == ended
    actor.run("make again")
    assert [each["kind"] for each in served.get("/api/alerts")["alerts"]] == ["finished"]


@pytest.mark.parametrize("path", ["/api/alerts/nope/dismiss", "/api/sessions/nope/focus"])
def test_neither_a_foreign_page_nor_a_client_without_the_token_is_let_in(tmp_path, path):
    with Served(tmp_path, access=Access(token="secret")) as served:
        bearer = {"Authorization": "Bearer secret"}

        def status(headers):
            return served.request(path, method="POST", headers=headers).status_code

        assert status({}) == 401
        assert status(bearer | {"Host": "foreign.example"}) == 403
        for origin in ("https://foreign.example", "null", "http://127.0.0.1:1"):
            assert status(bearer | {"Origin": origin}) == 403
        assert status(bearer | {"Origin": served.url}) == 404


def test_a_get_changes_nothing(served):
    Actor(served.pipeline, "main").run()
    (alert,) = served.get("/api/alerts")["alerts"]
    assert served.request(f"/api/alerts/{alert['id']}/dismiss").is_client_error
    assert served.get("/api/alerts")["alerts"] == [alert]


def test_focus_lands_in_the_right_one_of_several_panes(served, panes):
    window = panes.add("new-window")
    split = panes.add("split-window", "-t", window.tmux_pane)
    for process in (split, panes.first, window):
        answer = focus(served, seen_in(served, process, process.tmux_pane)).json()
        assert panes.front() == answer["tmux_pane"] == process.tmux_pane
        assert not answer["attached"]


def test_a_subagent_has_the_pane_of_its_parent(served, panes):
    window, child = panes.add("new-window"), Actor(served.pipeline, "child", parent="main")
    seen_in(served, window)
    child.prompt()
    assert focus(served, child).is_success
    assert panes.front() == window.tmux_pane


def test_a_subagent_whose_parent_is_not_stored_has_no_pane(served):
    child = Actor(served.pipeline, "child", parent="never-read")
    child.prompt()
    assert focus(served, child).json()["error"]["code"] == "no_pane"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pid": os.getpid()}, "does not hold"),
        ({"tmux_pane": "%99"}, "does not hold"),
        ({"tmux_pane": "desk:1"}, "not known to be in a tmux pane"),
        ({"tmux_pane": None}, "not known to be in a tmux pane"),
        ({"alive": False}, "has ended"),
        ({"alive": None}, "cannot see"),
    ],
)
def test_no_pane_is_better_than_a_wrong_one(served, panes, change, cause):
    response = focus(served, seen_in(served, replace(panes.add("new-window"), **change)))
    assert response.status_code == 409
    assert cause in response.json()["error"]["message"]
    assert panes.front() == panes.first.tmux_pane


def test_a_pane_that_another_machine_names_is_left_alone(served, panes):
    actor = seen_in(served, panes.add("new-window"))
    with served.pipeline.store.writing(wall_clock()) as writer:
        writer.db.execute("UPDATE sessions SET facts = NULL")
    assert "another machine" in focus(served, actor).json()["error"]["message"]
    assert panes.front() == panes.first.tmux_pane


def test_a_wait_that_goes_on_stays_dismissed_after_a_restart(tmp_path):
    session = ClaudeCodeWriter(tmp_path / "agent", cwd="/infra", title="Rotate the keys")
    session.prompt("Rotate them")
    with Server(tmp_path, "--claude-code", tmp_path / "agent") as server:
        session.ask(Shell("kubectl apply"))
        (alert,) = wait_for(lambda: server.get("/api/alerts")["alerts"])
        assert server.request(f"/api/alerts/{alert['id']}/dismiss", method="POST").json()["end_ts"]
        (lane,) = server.restart().wait_indexed().get("/api/board")["sessions"]
    assert (lane["kind"], lane["alerts"]) == ("paused", [])
