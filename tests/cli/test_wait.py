import math

import pytest

from runfall.cli.wait import Waiter
from runfall.client import Client
from runfall.events import Presence, TurnEnded
from tests.support.served import Actor


@pytest.fixture(autouse=True)
def endless_grace(monkeypatch):
    monkeypatch.setattr("runfall.cli.wait.GRACE_SECONDS", math.inf)


@pytest.mark.parametrize(("status", "exit_code"), [("ok", 0), ("error", 1), ("interrupted", 1)])
def test_it_waits_for_a_prompt_that_is_not_recorded_yet(served, status, exit_code):
    actor, waiter = Actor(served.pipeline, "main").run("before"), Waiter(Client(served.url), "main")
    assert waiter.look() is None
    actor.prompt()
    actor.say("On it.")
    assert waiter.look() is None
    actor.step(TurnEnded, status=status)
    assert waiter.look().exit_code == exit_code


def test_it_waits_for_a_folders_new_session_and_then_keeps_to_it(served):
    waiter = Waiter(Client(served.url), "/src/shop")
    assert waiter.look() is None
    first = Actor(served.pipeline, "first", cwd="/src/shop")
    first.prompt()
    assert waiter.look() is None
    Actor(served.pipeline, "second", cwd="/src/shop").run("make")
    assert waiter.look() is None
    first.finish()
    assert waiter.look().exit_code == 0


def test_a_session_at_rest_gives_its_last_outcome_after_the_grace(served, ask, monkeypatch):
    monkeypatch.setattr("runfall.cli.wait.GRACE_SECONDS", 0)
    Actor(served.pipeline, "main").run("make")
    assert (ask("wait", "main").exit_code, ask("wait", "other").exit_code) == (0, 2)


@pytest.mark.parametrize(("state", "exit_code"), [("busy", 124), ("waiting", 3), ("gone", 1)])
def test_the_exit_code_says_how_an_open_run_stands(served, ask, state, exit_code):
    actor = Actor(served.pipeline, "main")
    actor.prompt()
    actor.call("deploy")
    actor.tell(Presence(session="main", ts=actor.ts + 1, state=state))
    assert ask("wait", "main", "--timeout", "1ms").exit_code == exit_code


def test_a_death_is_told_from_an_interruption(served):
    actor, waiter = Actor(served.pipeline, "main"), Waiter(Client(served.url), "main")
    actor.prompt()
    actor.call("deploy")
    assert waiter.look() is None
    actor.tell(Presence(session="main", ts=actor.ts + 1, state="gone", watched=True))
    assert waiter.look() == (1, "The agent died during a call: bash deploy")
