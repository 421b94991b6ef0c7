"""Each interactive agent is launched once, and plays every scene that it can with only the right alerts."""

from contextlib import ExitStack
from functools import lru_cache

import pytest

from tests.live.desk.agents import AGENTS, CodexScripts
from tests.live.desk.desk import Desk
from tests.live.desk.scenes import SCENES
from tests.live.stage import open_stage

INSTALLS = [agent.install for agent in AGENTS.values()]
PLAYS = [
    pytest.param(agent, scene, id=f"{name}-{scene.__name__}")
    for name, agent in AGENTS.items()
    for scene, needed in SCENES.items()
    if getattr(agent, needed)
]


@pytest.fixture(scope="module")
def desk_of(tmp_path_factory):
    """Gives an agent's desk, which stays open until another agent's is asked for."""
    with ExitStack() as current:

        @lru_cache(maxsize=1)
        def open_desk(agent):
            current.close()
            folder = tmp_path_factory.mktemp(type(agent).__name__)
            return Desk(current.enter_context(open_stage(folder)), agent)

        yield open_desk


@pytest.mark.parametrize(("agent", "scene"), PLAYS)
def test_a_scene_gets_the_right_verdict(desk_of, agent, scene):
    desk = desk_of(agent)
    desk.begin(scene.__name__)
    try:
        expected = scene(desk)
        assert sorted(alert["kind"] for alert in desk.alerts()) == sorted(expected)
    except AssertionError as error:
        print(error, desk.terminal.screen(), desk.stage.calls()[:1], sep="\n")
        raise
    finally:
        print(*(f"{alert['ground']}: {alert['text']}" for alert in desk.alerts()), sep="\n")
        desk.end_work()


@pytest.mark.parametrize("daemon", [False, True], ids=["alone", "daemon"])
def test_a_script_waits_for_each_of_its_commands(desk_of, daemon):
    desk = desk_of(CodexScripts(daemon=daemon))
    desk.begin("twice")
    names = ("first", "second")
    commands = [f"touch {name} && python3 work.py printing {name}" for name in names]
    desk.prompt([desk.agent.script("twice", *commands)])
    for name in names:
        assert desk.see_alert("waiting")["call_id"] == desk.call()["id"]
        desk.terminal.accept(desk.agent.asks)
        desk.see_work(name)
        desk.until(lambda: not desk.in_force("waiting"), "the wait to end")
        desk.end_work(name)
    desk.see_alert("finished")
    assert [alert["kind"] for alert in desk.alerts()] == ["waiting", "waiting", "finished"]
