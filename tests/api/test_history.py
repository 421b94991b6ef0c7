from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from runfall.clock import wall_clock
from runfall.source import HistoryError
from tests.support.pipeline import Told
from tests.support.served import Actor, Served
from tests.support.server import wait_for

KEY = "agent:main:chat/42"
BY_KEY = f"/api/servers/home/sessions/{KEY}/messages"


class Gateway(Told):
    """The test answers each fetch itself."""

    name = server_name = "home"

    def __init__(self):
        super().__init__()
        self.fetches = []

    def fetch_history(self, key, native_id, stored=False):
        self.fetches.append((future := Future(), (key, native_id, stored)))
        return future


@pytest.fixture
def gateway():
    return Gateway()


@pytest.fixture
def served(tmp_path, gateway):
    with Served(tmp_path, sources=[gateway]) as server:
        yield server


def ask(served, gateway, path, answer):
    """Returns the response, and what the gateway was asked for."""
    with ThreadPoolExecutor(1) as threads:
        response = threads.submit(served.request, path)
        future, asked = wait_for(lambda: gateway.fetches).pop()
        answer(future)
        return response.result(), asked


def listed(served, name):
    session = Actor(served.pipeline, name, key=KEY, listed=True, updated_ts=wall_clock())
    session.tell()
    return session


@pytest.mark.parametrize("part", ["messages", "runs"])
def test_the_answer_waits_for_the_history(served, gateway, part):
    session = listed(served, "one")

    def answer(future):
        assert served.get("/healthz")["ok"]
        session.prompt("from history")
        future.set_result("one")

    response, asked = ask(served, gateway, f"/api/sessions/{session.id}/{part}", answer)
    assert asked == (KEY, "one", False)
    assert "from history" in response.json()[part][0].values()


def test_a_failed_fetch_is_502_and_never_an_empty_list(served, gateway):
    session = listed(served, "one")
    for path in (f"/api/sessions/{session.id}/messages", f"/api/sessions/{session.id}/runs", BY_KEY):
        response, _ = ask(served, gateway, path, lambda future: future.set_exception(HistoryError("Down.")))
        assert response.status_code == 502
        assert response.json() == {"error": {"code": "history_unavailable", "message": "Down."}}


@pytest.mark.parametrize(("named", "text"), [("older", "older"), (None, "newer")])
def test_a_key_means_the_session_that_the_gateway_names_or_else_the_newest(served, gateway, named, text):
    for lead, name in enumerate(("older", "newer")):
        Actor(served.pipeline, name, key=KEY, at=wall_clock() - 5000 + lead * 1000).prompt(name)
    response, asked = ask(served, gateway, BY_KEY, lambda future: future.set_result(named))
    assert asked == (KEY, None, True)
    assert [message["text"] for message in response.json()["messages"]] == [text]


def test_an_unknown_key_is_404(served, gateway):
    response, _ = ask(served, gateway, BY_KEY, lambda future: future.set_result(None))
    assert response.status_code == 404


def test_no_gateway_is_asked_about_a_session_without_a_key(served, gateway):
    session = Actor(served.pipeline, "plain").run("make")
    assert len(served.get(f"/api/sessions/{session.id}/runs")["runs"]) == 1
    assert gateway.fetches == []
