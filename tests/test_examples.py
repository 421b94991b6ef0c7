import json
import sys
from pathlib import Path

import playwright
import pytest

from runfall.api.access import Access
from runfall.events import Presence
from tests.support.served import Actor, Served
from tests.support.server import DEADLINE, Program

EXAMPLES = Path(__file__).parent.parent / "examples"
NODE = Path(playwright.__file__).parent / "driver" / "node"  # current, whatever the machine has


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path / "data", access=Access(token="secret")) as server:
        yield server


@pytest.mark.parametrize(
    ("interpreter", "name"), [(sys.executable, "follow.py"), (NODE, "follow.mjs")], ids=["python", "node"]
)
def test_a_follower_misses_nothing_across_a_restart(tmp_path, served, interpreter, name):
    session = Actor(served.pipeline, "session").run("first")
    session.prompt()
    command = [interpreter, EXAMPLES / name, f"{served.url}/"]  # as runfall prints it
    with Program(tmp_path, command, RUNFALL_TOKEN="secret") as follower:
        follower.lines(1)
        with served.down():
            session.call("second")
        lines = follower.lines(2)
    assert [json.loads(line) for line in lines] == [["ok", "bash", "first"], ["open", "bash", "second"]]


def test_the_shell_script_returns_when_the_agent_has_finished(tmp_path, served):
    session = Actor(served.pipeline, "session")
    session.prompt()
    with Program(tmp_path, ["sh", EXAMPLES / "until-idle.sh", served.url], RUNFALL_TOKEN="secret") as script:
        assert script.lines(1)[0] == "An agent is working."
        session.finish()
        assert script.process.wait(DEADLINE) == 0


def test_the_shell_script_does_not_take_a_wait_for_approval_for_the_end(tmp_path, served):
    session = Actor(served.pipeline, "session")
    session.prompt()
    session.call("make deploy")
    session.tell(Presence(session=session.name, ts=session.ts, state="waiting"))
    command = ["sh", EXAMPLES / "until-idle.sh", f"{served.url}/"]
    with Program(tmp_path, command, RUNFALL_TOKEN="secret") as script:
        assert script.lines(1)[0] == "An agent is waiting."
